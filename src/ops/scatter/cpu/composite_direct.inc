/* The direct strategy of composite.c, for narrow rows. It does not sort: each pass reads one
 * channel in order, CHUNK rows at a time, and updates tables with an entry for each slot. */
#include "ops/scatter/cpu/composite.h"
#include "runtime/memory.h"
#include "runtime/rows.h"

enum { CHUNK = 256, POLL_CHUNKS = 64 };

/* One channel of a group of batches, whose rows and slots are numbered through the group. Its
 * worker's tables are padded to whole vectors. */
typedef struct {
  const composite_job *job;
  int worker;
  sure_offsets start;
  const sure_batch_groups *groups;
  int64_t rows, slots;
  sure_real *center; /* The maximum or mean, and at last a slot's result. */
  sure_real *count;  /* The softmaxes need none, and keep sure_softmax_norm() here. */
  double *sum;
} column;

typedef struct {
  const composite_job *job;
  sure_batch_groups groups;
  int64_t table_size;
  sure_real *centers, *counts;
  double *sums;
} columns_job;

typedef enum { COUNT_AND_ADD, FIND_MAXIMUM, ADD_TERMS, WRITE_SOFTMAX } pass;

/* Reads or writes `n` <= CHUNK entries of the column, from `first` on, in the tensor `t`, which is
 * `operand`. */
static __attribute__((noinline)) void transfer(const column *c, const sure_tensor *t, int operand,
                                               int64_t first, int64_t n, sure_real *values,
                                               bool writes) {
  const sure_slot_layout *layout = &c->job->layout;
  const int64_t length = t->shape[layout->problem->axis], stride = layout->along.stride[operand];
  sure_elem *data = (sure_elem *)t->data + c->start.of[operand];
  if (sure_group_is_flat(layout, c->groups, operand, length))
    return writes ? sure_write_row(data + first * stride, stride, values, n)
                  : sure_read_row(values, data + first * stride, stride, n);
  const int64_t batch_stride = c->groups->axis.stride[operand];
  sure_elem buffer[CHUNK];
  if (writes)
    sure_write_row(buffer, 1, values, n);
  for (int64_t i = 0, batch = first / length, e = first % length; i < n; i++) {
    sure_elem *element = data + batch * batch_stride + e * stride;
    if (writes)
      *element = buffer[i];
    else
      buffer[i] = *element;
    if (++e == length)
      e = 0, batch++;
  }
  if (!writes)
    sure_read_row(values, buffer, 1, n);
}

/* The slots of `n` rows from `first` on. Each pass reads them anew, and so clamps them. */
static void read_slots(const column *c, int64_t first, int64_t n, int64_t *restrict slot) {
  const sure_slot_problem *problem = c->job->layout.problem;
  const sure_tensor index = {.data = problem->index.data, .dtype = problem->index.dtype};
  const int64_t length = problem->length, slots = problem->slot_count;
  const int64_t stride = c->job->layout.along.stride[INDEX];
  if (c->rows ==
      length) { /* One batch: two vector loops, of which the second sees only the copy. */
    SURE_KERNELS(c->job->ctx, rows, index.dtype)
        ->read_indices((const char *)index.data +
                           (c->start.of[INDEX] + first * stride) * sure_dtype_size(index.dtype),
                       stride, n, SURE_I64, slot);
    for (int64_t i = 0; i < n; i++)
      slot[i] = sure_clamp_index(slot[i], slots);
    return;
  }
  for (int64_t i = 0, batch = first / length, e = first % length; i < n; batch++, e = 0) {
    const int64_t start = c->start.of[INDEX] + batch * c->groups->axis.stride[INDEX];
    for (const int64_t last = sure_min(n, i + length - e); i < last; i++, e++)
      slot[i] =
          batch * slots + sure_clamp_index(sure_read_index(&index, start + e * stride), slots);
  }
}

static __attribute__((noinline)) void run_pass(const column *c, pass kind) {
  const sure_slot_layout *layout = &c->job->layout;
  const sure_slot_problem *problem = layout->problem;
  const sure_composite op = c->job->op;
  sure_real *restrict center = c->center, *restrict count = c->count;
  double *restrict sum = c->sum;
  sure_real x[CHUNK], norm[CHUNK];
  int64_t slot[CHUNK];
  for (int64_t first = 0; first < c->rows; first += CHUNK) {
    if (first / CHUNK % POLL_CHUNKS == POLL_CHUNKS - 1 && sure_cancelled(c->job->ctx, c->worker))
      return;
    const int64_t n = sure_min(CHUNK, c->rows - first);
    transfer(c, &problem->src, SRC, first, n, x, false);
    read_slots(c, first, n, slot);

    if (kind == COUNT_AND_ADD) {
      for (int64_t i = 0; i < n; i++) {
        sum[slot[i]] += x[i];
        count[slot[i]] += 1;
      }
    } else if (kind == FIND_MAXIMUM) {
      for (int64_t i = 0; i < n; i++) {
        center[slot[i]] = x[i] > center[slot[i]] ? x[i] : center[slot[i]];
        if (op == SURE_LOGSUMEXP) /* The count also carries a NaN, which the maximum drops. */
          count[slot[i]] += isnan(x[i]) ? x[i] : 1;
      }
    } else {
      for (int64_t i = 0; i < n; i++)
        x[i] -= center[slot[i]];
      for (int64_t i = 0; kind == WRITE_SOFTMAX && i < n; i++)
        norm[i] = count[slot[i]];
      for (int64_t i = 0; i < n; i += SURE_LANES) {
        const int64_t used = sure_min(SURE_LANES, n - i);
        const sure_vec v = sure_load_real_n(x + i, used);
        sure_store_real(x + i,
                        kind == WRITE_SOFTMAX
                            ? sure_softmax_of(c->job->op, v, sure_load_real_n(norm + i, used))
                        : op == SURE_STD ? v * v
                                         : sure_exp(v));
      }
      for (int64_t i = 0; kind == ADD_TERMS && i < n; i++)
        sum[slot[i]] += x[i];
      if (kind == WRITE_SOFTMAX)
        transfer(c, &problem->out, OUT, first, n, x, true);
    }
  }
}

SURE_INLINE sure_vec load_sums(const column *c, int64_t slot) {
  sure_real sums[SURE_LANES];
  for (int i = 0; i < SURE_LANES; i++)
    sums[i] = (sure_real)c->sum[slot + i];
  return sure_load_real(sums);
}

/* `filler` where there is no `initial`. */
static sure_vec load_initial(const column *c, int64_t slot, sure_real filler) {
  const sure_tensor *initial = &c->job->layout.problem->initial;
  if (!initial->data)
    return sure_splat(filler);
  sure_real values[SURE_LANES] = {0};
  transfer(c, initial, INITIAL, slot, sure_min(SURE_LANES, c->slots - slot), values, false);
  return sure_load_real(values);
}

static void compute_column(const column *c, int64_t table_size) {
  const composite_job *job = c->job;
  const sure_slot_problem *problem = job->layout.problem;
  const int64_t slots = c->slots;
  for (int64_t slot = 0; slot < table_size; slot++) {
    c->center[slot] = SURE_REAL_BOTTOM;
    c->count[slot] = 0;
    c->sum[slot] = 0;
  }
  run_pass(c, job->op == SURE_STD ? COUNT_AND_ADD : FIND_MAXIMUM);
  for (int64_t slot = 0; slot < slots; slot += SURE_LANES) {
    const sure_vec greatest = sure_load_real(c->center + slot),
                   count = sure_load_real(c->count + slot);
    sure_vec center = sure_softmax_shift(greatest);
    if (job->op == SURE_STD) {
      center = load_sums(c, slot) / sure_vmax(count, sure_splat(1));
      memset(c->sum + slot, 0, SURE_LANES * sizeof *c->sum);
    } else if (job->op == SURE_LOGSUMEXP) {
      center = sure_logsumexp_shift(sure_select(sure_eq(count, count), greatest, count),
                                    load_initial(c, slot, SURE_REAL_BOTTOM));
    }
    sure_store_real(c->center + slot, center);
  }
  run_pass(c, ADD_TERMS);

  for (int64_t slot = 0; slot < slots; slot += SURE_LANES) {
    const sure_vec sum = load_sums(c, slot), count = sure_load_real(c->count + slot);
    if (sure_is_softmax(job->op)) {
      sure_store_real(c->count + slot, sure_softmax_norm(job->op, job->parameter, sum));
      continue;
    }
    const sure_vec initial_value = load_initial(c, slot, 0);
    const sure_vec result =
        job->op == SURE_STD
            ? sure_std_of(job->parameter, sum + initial_value, count)
            : sure_select(sure_eq(count, sure_splat(0)), initial_value,
                          sure_logsumexp_of(has_initial(job), job->parameter,
                                            sure_load_real(c->center + slot), sum,
                                            load_initial(c, slot, SURE_REAL_BOTTOM)));
    sure_store_real(c->center + slot, result);
  }
  if (sure_is_softmax(job->op))
    return run_pass(c, WRITE_SOFTMAX);
  for (int64_t slot = 0; slot < slots; slot += CHUNK)
    transfer(c, &problem->out, OUT, slot, sure_min(CHUNK, slots - slot), c->center + slot, true);
}

static void compute_columns(const void *arg, int64_t begin, int64_t end, int worker) {
  const columns_job *columns = arg;
  const sure_slot_layout *layout = &columns->job->layout;
  const int64_t table = worker * columns->table_size;
  for (int64_t item = begin; item < end; item++) {
    int64_t batches;
    const sure_offsets start =
        sure_group_at(layout, &columns->groups, item / layout->channel.size, &batches);
    column c = {.job = columns->job,
                .worker = worker,
                .start = start,
                .rows = batches * layout->along.size,
                .slots = batches * layout->problem->slot_count,
                .groups = &columns->groups,
                .center = columns->centers + table,
                .count = columns->counts + table,
                .sum = columns->sums + table};
    for (int i = 0; i < SURE_LOOP_OPERANDS; i++)
      c.start.of[i] += item % layout->channel.size * layout->channel.stride[i];
    compute_column(&c, columns->table_size);
  }
}

static sure_status compute_direct(sure_context *ctx, const composite_job *job) {
  const sure_slot_layout *layout = &job->layout;
  const int64_t slots = layout->problem->slot_count;
  const sure_batch_groups groups =
      sure_group_batches(layout, sure_size_add(layout->along.size, slots));
  const int64_t items = groups.count * layout->channel.size;
  const double item_ns =
      50 + 3 * (double)groups.size * ((double)layout->along.size + (double)slots);
  columns_job columns = {
      .job = job, .groups = groups, .table_size = sure_size_add(groups.size * slots, 15) / 16 * 16};
  const int64_t cells = sure_size_mul(columns.table_size, sure_workers(ctx, items, item_ns));
  SURE_TRY(SURE_SCRATCH(ctx, columns.sums, cells));
  SURE_TRY(SURE_SCRATCH(ctx, columns.centers, cells));
  SURE_TRY(SURE_SCRATCH(ctx, columns.counts, cells));
  return sure_parallel_for(ctx, items, item_ns, compute_columns, &columns);
}
