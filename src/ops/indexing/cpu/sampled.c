/* out[i] = left[left_index[i]] op right[right_index[i]], without a gathered copy of either side.
 *
 *     spans    A vector loop along each row. The random reads bound it, so rows are prefetched.
 *     narrow   Rows of a few channels are gathered a batch at a time, and combined as one array. */
#include "check/values.h"
#include "ops/indexing/kernels.h"
#include "runtime/parallel.h"
#include "runtime/prefetch.h"
#include "simd/simd.h"

/* A work item is up to SPAN channels of one row. Rows of up to NARROW would fill little of a
 * vector. */
enum { SPAN = 4096, NARROW = 4, BATCH = 64, AHEAD = 12, PREFETCHED_BYTES = 512 };

typedef struct {
  sure_sampled_rows left, right;
  sure_arithmetic op;
  sure_elem *out;
  int64_t count, width, spans;
} sampled_job;

SURE_INLINE const sure_elem *row_at(const sure_sampled_rows *side, int64_t e) {
  if (side->index.dtype)
    e = sure_clamp_index(sure_read_index(&side->index, e * side->index.stride[0]),
                         side->rows.shape[0]);
  return (const sure_elem *)side->rows.data + e * side->rows.stride[0];
}

SURE_INLINE void prefetch_row(const sure_sampled_rows *side, int64_t e, int64_t bytes) {
  if (side->index.dtype && side->rows.stride[1] == 1)
    sure_prefetch(row_at(side, e), bytes);
}

SURE_INLINE sure_vec apply(sure_arithmetic op, sure_vec a, sure_vec b) {
  if (op == SURE_ARITHMETIC_ADD)
    return sure_add(a, b);
  if (op == SURE_ARITHMETIC_SUB)
    return SURE_IS_FLOAT ? a - b : (sure_vec)((sure_uvec)a - (sure_uvec)b);
  return SURE_IS_FLOAT && op == SURE_ARITHMETIC_DIV ? a / b : sure_mul(a, b);
}

static void combine_spans(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sampled_job job = *(const sampled_job *)arg;
  const int64_t a_stride = job.left.rows.stride[1], b_stride = job.right.rows.stride[1];
  const int64_t bytes = sure_min(job.width * (int64_t)sizeof(sure_elem), PREFETCHED_BYTES);
  int64_t e = begin / job.spans, c = begin % job.spans * SPAN;
  for (int64_t item = begin; item < end; item++) {
    prefetch_row(&job.left, sure_min(e + AHEAD, job.count - 1), bytes);
    prefetch_row(&job.right, sure_min(e + AHEAD, job.count - 1), bytes);
    const sure_elem *a = row_at(&job.left, e), *b = row_at(&job.right, e);
    sure_elem *out = job.out + e * job.width;
    const int64_t last = sure_min(c + SPAN, job.width);
    for (; a_stride == 1 && b_stride == 1 && c + SURE_LANES <= last; c += SURE_LANES)
      sure_store(out + c, apply(job.op, sure_load(a + c), sure_load(b + c)));
    for (; c < last; c += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, last - c);
      sure_store_n(out + c,
                   apply(job.op, sure_load_strided(a + c * a_stride, a_stride, n),
                         sure_load_strided(b + c * b_stride, b_stride, n)),
                   n);
    }
    if (last == job.width)
      e++, c = 0;
  }
}

/* Copies the rows [first, first + count) one after another. `width` is a constant. */
SURE_INLINE void gather_rows(const sure_sampled_rows *given, int64_t first, int64_t count,
                             int64_t width, sure_elem *restrict to) {
  for (int64_t i = 0; i < count; i++) {
    const sure_elem *row = row_at(given, first + i);
    for (int64_t c = 0; c < width; c++)
      to[i * width + c] = row[c * given->rows.stride[1]];
  }
}

static void gather_narrow(const sure_sampled_rows *side, int64_t first, int64_t count,
                          sure_elem *restrict to) {
  SURE_UNROLL for (int64_t width = 1; width <= NARROW; width++) {
    if (side->rows.shape[1] == width)
      gather_rows(side, first, count, width, to);
  }
}

static void combine_narrow(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sampled_job *job = arg;
  sure_elem a[BATCH * NARROW] = {0}, b[BATCH * NARROW] = {0};
  for (int64_t first = begin; first < end; first += BATCH) {
    const int64_t count = sure_min(BATCH, end - first), size = count * job->width;
    gather_narrow(&job->left, first, count, a);
    gather_narrow(&job->right, first, count, b);
    for (int64_t i = 0; i < size; i += SURE_LANES)
      sure_store_strided(job->out + first * job->width + i, 1,
                         apply(job->op, sure_load(a + i), sure_load(b + i)),
                         sure_min(SURE_LANES, size - i));
  }
}

static sure_status combine(sure_context *ctx, const sure_sampled_rows *left,
                           const sure_sampled_rows *right, sure_arithmetic op,
                           const sure_tensor *out) {
  const int64_t count = out->shape[0], width = out->shape[1];
  const sampled_job job = {*left, *right, op, out->data, count, width, sure_ceil_div(width, SPAN)};
  return sure_parallel_for(ctx, count * job.spans, 5 + (double)sure_min(width, SPAN) / 2,
                           width <= NARROW ? combine_narrow : combine_spans, &job);
}

const sure_sampled_op_kernels SURE_VARIANT(sampled_op) = {.combine = combine};
