/* The CPU's kernels for gradients: the operands of a transposed product, and the gradients of a
 * minimum or maximum. */
#include "ops/spmm/formulas.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "simd/simd.h"

enum {
  AHEAD = 32,  /* Entries. */
  DELAY = 128, /* Additions between the prefetch of a target and its update. */
  STRIP = SURE_CACHE_LINE / sizeof(sure_real),
};

typedef struct {
  const sure_transposition *problem;
  const int32_t *rows; /* Of the entries, in their old order. */
} transpose_job;

static void gather_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const transpose_job *job = arg;
  const sure_transposition p = *job->problem;
  const sure_real *value = p.value;
  sure_real *out = p.out_value;
  for (int64_t k = begin; k < end; k++) {
    const int64_t e = sure_index(&p.order, k),
                  next = sure_index(&p.order, sure_min(k + AHEAD, end - 1));
    __builtin_prefetch(job->rows + next);
    p.out_row[k] = job->rows[e];
    if (!value)
      continue;
    __builtin_prefetch(value + next * p.heads);
    if (p.heads == 1)
      out[k] = value[e];
    else
      sure_copy_row(out + k * p.heads, 1, value + e * p.heads, 1, p.heads);
  }
  /* A pass of its own, since these addresses depend on the loads above. */
  for (int64_t k = begin; p.mean && k < end; k++) {
    const int64_t *bounds = p.pattern.rowptr + p.out_row[k];
    const sure_real length = (sure_real)(bounds[1] - bounds[0]);
    if (!value)
      out[k] = 1 / length;
    for (int64_t h = 0; value && h < p.heads; h++)
      out[k * p.heads + h] /= length;
  }
}

static sure_status transpose(sure_context *ctx, const sure_transposition *problem) {
  SURE_SCRATCH_SCOPE(ctx);
  const sure_pattern *pattern = &problem->pattern;
  sure_tensor rows;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I32, 1, &pattern->entries, &rows));
  SURE_TRY(SURE_KERNELS(ctx, sparse_structure, SURE_I64)
               ->expand(ctx, pattern->rowptr, pattern->rows, &rows));
  const transpose_job job = {problem, rows.data};
  return sure_parallel_for(ctx, pattern->entries, 4 + (double)problem->heads, gather_entries, &job);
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
          __builtin_prefetch(ring.targets[slot]);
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
