/* The CPU's kernels for gradients: the operands of a transposed product, and the gradients of a
 * minimum or maximum. */
#include "ops/spmm/formulas.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum {
  AHEAD = 64,  /* Entries. */
  DELAY = 512, /* Additions between the prefetch of a target and its update. */
  STRIP = SURE_CACHE_LINE / sizeof(sure_real),
};

/* All that one random read fetches of an entry. With several heads, `number` is what divides their
 * values; with one, it is the quotient. */
typedef struct {
  int32_t row;
  sure_real number;
} entry_record;

typedef struct {
  const sure_transposition *problem;
  entry_record *records; /* In the old order. */
} transpose_job;

static void write_records(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const transpose_job *job = arg;
  const sure_transposition p = *job->problem;
  const sure_real *value = p.heads == 1 ? p.value : NULL;
  entry_record *records = job->records;
  for (int64_t row = sure_row_of(&p.pattern, begin), e = begin; e < end; row++) {
    const int64_t *bounds = p.pattern.rowptr + row;
    const sure_real divisor = p.mean ? (sure_real)sure_max(bounds[1] - bounds[0], 1) : 1;
    const sure_real shared = p.heads == 1 ? 1 / divisor : divisor;
    for (const int64_t stop = sure_min(bounds[1], end); e < stop; e++)
      records[e] = (entry_record){(int32_t)row, value ? value[e] / divisor : shared};
  }
}

static void gather_records(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const transpose_job *job = arg;
  const sure_transposition p = *job->problem;
  const entry_record *records = job->records;
  const sure_real *value = p.value;
  sure_real *out = p.out_value;
  for (int64_t k = begin; k < end; k++) {
    const int64_t e = sure_index(&p.order, k);
    const int64_t next = sure_index(&p.order, sure_min(k + AHEAD, end - 1));
    __builtin_prefetch(records + next, 0, 2);
    p.out_row[k] = records[e].row;
    if (p.heads > 1) {
      __builtin_prefetch(value + next * p.heads, 0, 2);
      for (int64_t h = 0; h < p.heads; h += SURE_LANES) {
        const int64_t n = sure_min(p.heads - h, SURE_LANES);
        const sure_vec values = sure_load_n(value + e * p.heads + h, n);
        sure_store_n(out + k * p.heads + h, p.mean ? values / records[e].number : values, n);
      }
    } else if (out) {
      out[k] = records[e].number;
    }
  }
}

static sure_status transpose(sure_context *ctx, const sure_transposition *problem) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t entries = problem->pattern.entries;
  transpose_job job = {.problem = problem};
  SURE_TRY(SURE_SCRATCH(ctx, job.records, entries));
  const double rows_per_entry = (double)problem->pattern.rows / (double)(entries + 1);
  SURE_TRY(sure_parallel_for(ctx, entries, 1 + rows_per_entry, write_records, &job));
  return sure_parallel_for(ctx, entries, 4 + (double)problem->heads, gather_records, &job);
}

typedef struct {
  sure_context *ctx;
  const sure_winners_problem *problem;
  int64_t strips, strip_width;
} winners_job;

/* Whether `entry` lies in [first, last), for any value. */
SURE_INLINE bool is_within(int64_t entry, int64_t first, int64_t last) {
  return (uint64_t)entry - (uint64_t)first < (uint64_t)(last - first);
}

/* An item is a row, which owns the gradients of its entries' values. */
static void add_to_values(const void *arg, int64_t begin, int64_t end, int worker) {
  const winners_job *job = arg;
  const sure_winners_problem p = *job->problem;
  const int64_t heads = p.sizes.heads, channels = p.sizes.channels, width = heads * channels;
  const int32_t *col = p.pattern.col.data;
  const sure_real *grad = p.grad;
  sure_real *out = p.grad_value;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    const int64_t first = p.pattern.rowptr[row], last = p.pattern.rowptr[row + 1];
    for (int64_t batch = 0; first < last && batch < p.sizes.batches; batch++) {
      const int64_t offset = (batch * p.pattern.rows + row) * width;
      const sure_real *mat = (const sure_real *)p.mat + batch * p.pattern.columns * width;
      for (int64_t head = 0, c = 0; head < heads; head++) {
        for (; c < (head + 1) * channels; c++) {
          const int64_t e = sure_read_index(&p.arg, offset + c);
          if (is_within(e, first, last))
            out[e * heads + head] += grad[offset + c] * mat[col[e] * width + c];
        }
      }
      if (sure_must_stop(&pace, width))
        return;
    }
  }
}

/* Additions wait in a ring while their targets are fetched, and keep their order. */
typedef struct {
  sure_real *targets[DELAY];
  sure_real terms[DELAY];
} delayed_additions;

/* An item is a strip of channels in one batch. It walks all rows in order, so the bits do not
 * depend on where the strips are cut. */
static void add_to_operand(const void *arg, int64_t begin, int64_t end, int worker) {
  const winners_job *job = arg;
  const sure_winners_problem p = *job->problem;
  const int64_t heads = p.sizes.heads, channels = p.sizes.channels, width = heads * channels;
  const int32_t *col = p.pattern.col.data;
  const sure_real *grad = p.grad, *value = p.value;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  sure_real unused = 0;
  delayed_additions ring;
  for (int i = 0; i < DELAY; i++)
    ring.targets[i] = &unused, ring.terms[i] = 0;
  uint64_t added = 0;
  for (int64_t item = begin; item < end; item++) {
    const int64_t batch = item / job->strips, left = item % job->strips * job->strip_width;
    const int64_t right = sure_min(left + job->strip_width, width), first_head = left / channels;
    sure_real *out = (sure_real *)p.grad_mat + batch * p.pattern.columns * width;
    for (int64_t row = 0; row < p.pattern.rows && !sure_must_stop(&pace, right - left); row++) {
      const int64_t first = p.pattern.rowptr[row], last = p.pattern.rowptr[row + 1];
      const int64_t offset = (batch * p.pattern.rows + row) * width;
      for (int64_t head = first_head, c = left; first < last && c < right; head++) {
        for (const int64_t stop = sure_min((head + 1) * channels, right); c < stop; c++) {
          const int64_t e = sure_read_index(&p.arg, offset + c);
          if (SURE_UNLIKELY(!is_within(e, first, last)))
            continue;
          const uint64_t slot = added++ % DELAY;
          *ring.targets[slot] += ring.terms[slot];
          ring.targets[slot] = out + col[e] * width + c;
          ring.terms[slot] = value ? grad[offset + c] * value[e * heads + head] : grad[offset + c];
          __builtin_prefetch(ring.targets[slot], 0, 2);
        }
      }
    }
  }
  for (int i = 0; i < DELAY; i++, added++)
    *ring.targets[added % DELAY] += ring.terms[added % DELAY];
}

static sure_status winners_backward(sure_context *ctx, const sure_winners_problem *problem) {
  const int64_t batches = problem->sizes.batches, rows = problem->pattern.rows;
  const int64_t width = problem->sizes.heads * problem->sizes.channels;
  winners_job job = {.ctx = ctx, .problem = problem};
  job.strip_width =
      sure_round_up(sure_ceil_div(width, sure_ceil_div(ctx->threads, batches)), STRIP);
  job.strips = sure_ceil_div(width, job.strip_width);
  if (problem->grad_value)
    SURE_TRY(sure_parallel_for(ctx, rows, 3 * (double)(batches * width), add_to_values, &job));
  if (!problem->grad_mat)
    return SURE_OK;
  const double strip_ns = 3 * (double)rows * (double)sure_min(job.strip_width, width);
  return sure_parallel_for(ctx, batches * job.strips, strip_ns, add_to_operand, &job);
}

const sure_spmm_adjoint_kernels SURE_VARIANT(spmm_adjoint) = {.transpose = transpose,
                                                              .winners_backward = winners_backward};
