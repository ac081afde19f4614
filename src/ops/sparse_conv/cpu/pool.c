/* Pooling along links. A thread owns a tile of result rows, and folds each linked row into it. The
 * backward pass is the same walk over the reversed links. */
#include "ops/sparse_conv/cpu/tiles.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

/* What a link does to its row of the result. */
typedef enum {
  ADD,
  KEEP_GREATER,
  ADD_SHARE,   /* The backward pass of a mean: divides by the links of the row that it reads. */
  ADD_IF_EQUAL /* That of a maximum. */
} fold;

typedef struct {
  sure_context *ctx;
  sure_link_tiles tiles;
  int64_t taps;
  fold kind;
  sure_pooling reduce;
  sure_tensor values, result;   /* Contiguous. */
  sure_tensor features, output; /* For ADD_IF_EQUAL. */
  int32_t *counts;              /* The links of each output row, for a mean or a plain maximum. */
} pool_job;

SURE_INLINE void fold_lanes(const pool_job *job, fold kind, sure_link link, int64_t c,
                            int64_t lanes) {
  const int64_t width = job->result.shape[1];
  const int64_t from = link.source * width + c, to = link.target * width + c;
  sure_real *result = (sure_real *)job->result.data + to;
  const sure_vec old = sure_load_strided(result, 1, lanes);
  sure_vec value = sure_load_strided((const sure_real *)job->values.data + from, 1, lanes);
  if (kind == ADD_SHARE)
    value /= (sure_real)job->counts[link.source];
  if (kind == ADD_IF_EQUAL) {
    const sure_vec input = sure_load_strided((const sure_real *)job->features.data + to, 1, lanes);
    const sure_vec best = sure_load_strided((const sure_real *)job->output.data + from, 1, lanes);
    value = sure_select(sure_eq(input, best), value, sure_splat(0));
  }
  if (kind == KEEP_GREATER)
    value = sure_select(sure_eq(value, value), sure_vmax(value, old), value);
  else
    value += old;
  sure_store_strided(result, 1, value, lanes);
}

/* `kind` is a constant. Returns false if the call was cancelled. */
SURE_INLINE bool fold_tile(const pool_job *job, fold kind, int64_t tile, sure_pacer *pacer) {
  const int64_t width = job->result.shape[1];
  for (int64_t tap = 0; tap < job->taps; tap++) {
    const int32_t *bounds = sure_tile_bounds(&job->tiles, tile, tap);
    for (int64_t e = bounds[0]; e < bounds[1]; e++) {
      const sure_link link = job->tiles.links[e];
      int64_t c = 0;
      for (; c + SURE_LANES <= width; c += SURE_LANES)
        fold_lanes(job, kind, link, c, SURE_LANES);
      if (c < width)
        fold_lanes(job, kind, link, c, width - c);
      if (sure_must_stop(pacer, 1 + width / 8))
        return false;
    }
  }
  return true;
}

static void start_row(const pool_job *job, int64_t row) {
  const int64_t width = job->result.shape[1];
  const bool has_no_floor =
      job->kind == KEEP_GREATER && job->reduce == SURE_POOLING_MAX && job->counts[row] > 0;
  const sure_real start = has_no_floor ? SURE_REAL_BOTTOM : 0;
  sure_copy_row((sure_real *)job->result.data + row * width, 1, &start, 0, width);
}

static void divide_row(const pool_job *job, int64_t row) {
  const int64_t width = job->result.shape[1];
  const sure_real count = (sure_real)sure_max(job->counts[row], 1);
  sure_real *sums = (sure_real *)job->result.data + row * width;
  for (int64_t c = 0; c < width; c++)
    sums[c] /= count;
}

static void pool_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const pool_job job = *(const pool_job *)arg;
  sure_pacer pacer = {.ctx = job.ctx, .worker = worker};
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t first = tile << job.tiles.shift;
    const int64_t last = sure_min((tile + 1) << job.tiles.shift, job.result.shape[0]);
    for (int64_t row = first; row < last; row++)
      start_row(&job, row);
    const bool goes_on = job.kind == ADD            ? fold_tile(&job, ADD, tile, &pacer)
                         : job.kind == KEEP_GREATER ? fold_tile(&job, KEEP_GREATER, tile, &pacer)
                         : job.kind == ADD_SHARE    ? fold_tile(&job, ADD_SHARE, tile, &pacer)
                                                    : fold_tile(&job, ADD_IF_EQUAL, tile, &pacer);
    if (!goes_on)
      return;
    for (int64_t row = first; job.kind == ADD && job.counts && row < last; row++)
      divide_row(&job, row);
  }
}

static sure_status count_links(sure_context *ctx, const sure_links *links, int64_t rows,
                               pool_job *job) {
  SURE_TRY(SURE_SCRATCH(ctx, job->counts, rows));
  memset(job->counts, 0, (size_t)rows * sizeof *job->counts);
  for (int64_t e = links->ptr[0]; e < links->ptr[links->taps]; e++)
    job->counts[links->target[e]]++;
  return SURE_OK;
}

static sure_status run(sure_context *ctx, const sure_links *links, const sure_tensor *values,
                       const sure_tensor *result, pool_job *job) {
  const int64_t rows = result->shape[0], width = result->shape[1];
  const int shift = sure_tile_shift(ctx, rows, width * (int64_t)sizeof(sure_real), 1);
  job->ctx = ctx;
  job->taps = links->taps;
  SURE_TRY(sure_tile_links(ctx, links, rows, shift, &job->tiles));
  SURE_TRY(sure_pack(ctx, values, SURE_REAL_DTYPE, &job->values));
  SURE_TRY(sure_stage(ctx, result, SURE_REAL_DTYPE, &job->result));
  const double total_ns = (double)(links->count + rows) * (2 + (double)width / 8);
  const double tile_ns = total_ns / (double)job->tiles.count + (double)links->taps;
  SURE_TRY(sure_parallel_for(ctx, job->tiles.count, tile_ns, pool_tiles, job));
  return sure_unstage(ctx, result, &job->result);
}

static sure_status forward(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                           const sure_tensor *features, const sure_tensor *out) {
  pool_job job = {.kind = sure_pools_maximum(reduce) ? KEEP_GREATER : ADD, .reduce = reduce};
  if (reduce == SURE_POOLING_MEAN || reduce == SURE_POOLING_MAX)
    SURE_TRY(count_links(ctx, links, out->shape[0], &job));
  return run(ctx, links, features, out, &job);
}

static sure_status backward(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                            const sure_tensor *features, const sure_tensor *output,
                            const sure_tensor *grad_output, const sure_tensor *grad_features) {
  pool_job job = {.kind = ADD, .reduce = reduce};
  if (reduce == SURE_POOLING_MEAN) {
    job.kind = ADD_SHARE;
    SURE_TRY(count_links(ctx, links, grad_output->shape[0], &job));
  } else if (output) {
    job.kind = ADD_IF_EQUAL;
    SURE_TRY(sure_pack(ctx, features, SURE_REAL_DTYPE, &job.features));
    SURE_TRY(sure_pack(ctx, output, SURE_REAL_DTYPE, &job.output));
  }
  const sure_links reversed = sure_reversed_links(*links);
  return run(ctx, &reversed, grad_output, grad_features, &job);
}

const sure_sparse_pool_kernels SURE_VARIANT(sparse_pool) = {.forward = forward,
                                                            .backward = backward};
