/* The same functions without sorting, for narrow rows: each pass goes over one channel in order and
 * updates a table of slots. Part of moments.c. */
#ifndef SURE_OPS_SCATTER_CPU_MOMENTS_DIRECT_H
#define SURE_OPS_SCATTER_CPU_MOMENTS_DIRECT_H

#include "ops/scatter/cpu/moments.h"
#include "runtime/memory.h"

enum { BATCH = 256, POLL_BATCHES = 64 };

/* One channel of one lane, with its worker's tables, which are padded to whole vectors. */
typedef struct {
  const moments_job *job;
  int worker;
  sure_offsets start;
  sure_real *centre, *size;
  double *sum;
} column;

typedef struct {
  const moments_job *job;
  int64_t table_size;
  sure_real *centres, *sizes;
  double *sums;
} columns_job;

typedef enum { COUNT_AND_ADD, COUNT_AND_MAXIMISE, ADD_TERMS, WRITE_SOFTMAX } pass;

static void run_pass(const column *c, pass kind) {
  const sure_slot_layout *layout = &c->job->layout;
  const sure_slot_problem *problem = layout->problem;
  const sure_moment moment = c->job->moment;
  const sure_axis along = layout->along;
  const sure_tensor index = problem->index;
  sure_real *restrict centre = c->centre, *restrict size = c->size;
  double *restrict sum = c->sum;
  sure_real x[BATCH], norm[BATCH];
  int64_t slot[BATCH];
  for (int64_t first = 0; first < along.size; first += BATCH) {
    if (first / BATCH % POLL_BATCHES == POLL_BATCHES - 1 && sure_cancelled(c->job->ctx, c->worker))
      return;
    const int64_t n = sure_min(BATCH, along.size - first);
    sure_read_row(
        x, (const sure_elem *)problem->src.data + c->start.of[SRC] + first * along.stride[SRC],
        along.stride[SRC], n);
    for (int64_t i = 0; i < n; i++)
      slot[i] = sure_index_at(&index, c->start.of[INDEX] + (first + i) * along.stride[INDEX]);

    if (kind == COUNT_AND_ADD) {
      for (int64_t i = 0; i < n; i++) {
        sum[slot[i]] += x[i];
        size[slot[i]] += 1;
      }
    } else if (kind == COUNT_AND_MAXIMISE) {
      for (int64_t i = 0; i < n; i++) {
        centre[slot[i]] = x[i] > centre[slot[i]] ? x[i] : centre[slot[i]];
        if (moment == SURE_LOGSUMEXP) /* NaN, once the slot has one; else at least 1. */
          size[slot[i]] += isnan(x[i]) ? x[i] : 1;
      }
    } else {
      for (int64_t i = 0; i < n; i++)
        x[i] -= centre[slot[i]];
      for (int64_t i = 0; kind == WRITE_SOFTMAX && i < n; i++)
        norm[i] = size[slot[i]];
      for (int64_t i = 0; i < n; i += SURE_LANES) {
        const int64_t lanes = sure_min(SURE_LANES, n - i);
        const sure_vec v = sure_load_real_n(x + i, lanes);
        sure_store_real(x + i,
                        kind == WRITE_SOFTMAX
                            ? sure_softmax_of(c->job->moment, v, sure_load_real_n(norm + i, lanes))
                        : moment == SURE_STD ? v * v
                                             : sure_exp(v));
      }
      for (int64_t i = 0; kind == ADD_TERMS && i < n; i++)
        sum[slot[i]] += x[i];
      if (kind == WRITE_SOFTMAX)
        sure_write_row((sure_elem *)problem->out.data + c->start.of[OUT] +
                           first * along.stride[OUT],
                       along.stride[OUT], x, n);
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
  const sure_slot_layout *layout = &c->job->layout;
  const sure_elem *initial = layout->problem->initial.data;
  const int64_t stride = layout->along.stride[INITIAL];
  return initial ? sure_load_strided(initial + c->start.of[INITIAL] + slot * stride, stride,
                                     sure_min(SURE_LANES, layout->problem->slot_count - slot))
                 : sure_splat(filler);
}

static void compute_column(const column *c, int64_t table_size) {
  const moments_job *job = c->job;
  const sure_slot_problem *problem = job->layout.problem;
  const int64_t slots = problem->slot_count, stride = job->layout.along.stride[OUT];
  for (int64_t slot = 0; slot < table_size; slot++) {
    c->centre[slot] = SURE_REAL_BOTTOM;
    c->size[slot] = 0;
    c->sum[slot] = 0;
  }
  run_pass(c, job->moment == SURE_STD ? COUNT_AND_ADD : COUNT_AND_MAXIMISE);
  for (int64_t slot = 0; slot < slots; slot += SURE_LANES) {
    const sure_vec greatest = sure_load_real(c->centre + slot),
                   size = sure_load_real(c->size + slot);
    sure_vec centre = sure_softmax_centre(greatest);
    if (job->moment == SURE_STD) {
      centre = load_sums(c, slot) / sure_vmax(size, sure_splat(1));
      memset(c->sum + slot, 0, SURE_LANES * sizeof *c->sum);
    } else if (job->moment == SURE_LOGSUMEXP) {
      centre = sure_logsumexp_centre(sure_select(sure_eq(size, size), greatest, size),
                                     load_initial(c, slot, SURE_REAL_BOTTOM));
    }
    sure_store_real(c->centre + slot, centre);
  }
  run_pass(c, ADD_TERMS);

  for (int64_t slot = 0; slot < slots; slot += SURE_LANES) {
    const sure_vec sum = load_sums(c, slot), size = sure_load_real(c->size + slot);
    if (sure_is_softmax(job->moment)) { /* The sizes make way for the norms. */
      sure_store_real(c->size + slot, sure_softmax_norm(job->moment, job->parameter, sum));
      continue;
    }
    const sure_vec old = load_initial(c, slot, 0);
    const sure_vec result =
        job->moment == SURE_STD
            ? sure_deviation_of(job->parameter, sum + old, size)
            : sure_select(sure_eq(size, sure_splat(0)), old,
                          sure_logsumexp_of(has_initial(job), job->parameter,
                                            sure_load_real(c->centre + slot), sum,
                                            load_initial(c, slot, SURE_REAL_BOTTOM)));
    sure_store_strided((sure_elem *)problem->out.data + c->start.of[OUT] + slot * stride, stride,
                       result, sure_min(SURE_LANES, slots - slot));
  }
  if (sure_is_softmax(job->moment))
    run_pass(c, WRITE_SOFTMAX);
}

static void compute_columns(const void *arg, int64_t begin, int64_t end, int worker) {
  const columns_job *columns = arg;
  const sure_slot_layout *layout = &columns->job->layout;
  const int64_t table = worker * columns->table_size;
  for (int64_t item = begin; item < end; item++) {
    column c = {columns->job,
                worker,
                sure_loop_offsets(&layout->lanes, item / layout->channel.size),
                columns->centres + table,
                columns->sizes + table,
                columns->sums + table};
    for (int i = 0; i < SURE_LOOP_OPERANDS; i++)
      c.start.of[i] += item % layout->channel.size * layout->channel.stride[i];
    compute_column(&c, columns->table_size);
  }
}

static sure_status compute_directly(sure_context *ctx, const moments_job *job) {
  const sure_slot_layout *layout = &job->layout;
  const int64_t slots = layout->problem->slot_count;
  const int64_t items = sure_loop_count(&layout->lanes) * layout->channel.size;
  const double item_ns = 50 + 3 * ((double)layout->along.size + (double)slots);
  columns_job columns = {.job = job, .table_size = sure_size_add(slots, 15) / 16 * 16};
  const int64_t cells = sure_size_mul(columns.table_size, sure_workers(ctx, items, item_ns));
  SURE_TRY(SURE_SCRATCH(ctx, columns.sums, cells));
  SURE_TRY(SURE_SCRATCH(ctx, columns.centres, cells));
  SURE_TRY(SURE_SCRATCH(ctx, columns.sizes, cells));
  return sure_parallel_for(ctx, items, item_ns, compute_columns, &columns);
}

#endif
