/* Sparse convolution as an indirect GEMM.
 *
 * A work item is a tile of output rows by a panel of channels, whose sums stay in cache. For each
 * tap, the GEMM reads the linked input rows and adds to the linked sums, both through pointers. */
#include "algo/gemm.h"
#include "ops/sparse_conv/cpu/tiles.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/parallel.h"
#include "runtime/prefetch.h"
#include "simd/simd.h"
#include "simd/transpose.h"

/* One GEMM takes up to BATCH links. PANEL is a multiple of the micro-kernel's width. */
enum { BATCH = 8 * SURE_GEMM_MR, PANEL = 128 };

/* A rough time for this many multiply-adds. */
static double product_ns(double products) { return products / (4.0 * SURE_LANES); }

typedef struct {
  sure_context *ctx;
  const sure_gemm_kernels *gemm;
  const sure_links *links;
  sure_link_tiles tiles;
  sure_tensor features, weight, out; /* In sure_real. All but `weight` are contiguous. */
  int64_t in, width, panels, sums_stride;
  sure_real *packed; /* For each tap, a packed matrix [in, width]. */
  sure_real *bias;   /* Padded to whole panels. */
  sure_real *sums;   /* A tile for each worker. */
} conv_job;

static sure_gemm_matrix packed_tap(const conv_job *job, int64_t tap) {
  return sure_gemm_packed(job->packed + tap * sure_gemm_packed_size(job->in, job->width), job->in,
                          job->width);
}

/* Packs one vector's worth of output channels of a tap. */
static void pack_columns(const conv_job *job, int64_t tap, int64_t column) {
  const int64_t out_stride = job->weight.stride[0], in_stride = job->weight.stride[2];
  const int64_t lanes = sure_min(SURE_LANES, job->width - column);
  const sure_real *from =
      (const sure_real *)job->weight.data + column * out_stride + tap * job->weight.stride[1];
  const sure_gemm_matrix matrix = packed_tap(job, tap);
  sure_real *to = sure_gemm_at(matrix, 0, column);
  int64_t k = 0;
  for (; in_stride == 1 && lanes == SURE_LANES && k + SURE_LANES <= job->in; k += SURE_LANES) {
    sure_vec square[SURE_LANES];
    SURE_UNROLL for (int64_t i = 0; i < SURE_LANES; i++) {
      square[i] = sure_load_real(from + i * out_stride + k);
    }
    sure_transpose(square);
    SURE_UNROLL for (int64_t i = 0; i < SURE_LANES; i++) {
      sure_store_real(to + (k + i) * matrix.row_stride, square[i]);
    }
  }
  for (; k < job->in; k++)
    sure_store_real(to + k * matrix.row_stride,
                    sure_load_strided(from + k * in_stride, out_stride, lanes));
}

static void pack_weight(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const conv_job *job = arg;
  const int64_t vectors = sure_ceil_div(job->width, SURE_LANES);
  for (int64_t item = begin; item < end; item++) {
    const int64_t tap = item / vectors;
    if (job->links->ptr[tap] < job->links->ptr[tap + 1])
      pack_columns(job, tap, item % vectors * SURE_LANES);
  }
}

/* Adds the products of one tile and tap to `sums`, whose first row is the tile's. */
static bool add_tap(const conv_job *job, int64_t tile, int64_t tap, int64_t column, sure_real *sums,
                    sure_pacer *pacer) {
  const int32_t *bounds = sure_tile_bounds(&job->tiles, tile, tap);
  const sure_real *features = job->features.data, *a_rows[BATCH];
  sure_real *c_rows[BATCH];
  const int64_t first_row = tile << job->tiles.shift, in = job->in, stride = job->sums_stride;
  sure_gemm_args args = {.n = sure_min(PANEL, job->width - column),
                         .k = in,
                         .a_column_stride = 1,
                         .b = packed_tap(job, tap),
                         .accumulate = true,
                         .a_rows = a_rows,
                         .c_rows = c_rows};
  args.b.data = sure_gemm_at(args.b, 0, column);
  for (int64_t first = bounds[0]; first < bounds[1]; first += BATCH) {
    const sure_link *links = job->tiles.links + first;
    args.m = sure_min(BATCH, bounds[1] - first);
    for (int64_t i = 0; i < args.m; i++) {
      a_rows[i] = features + links[i].source * in;
      c_rows[i] = sums + (links[i].target - first_row) * stride;
      sure_prefetch(a_rows[i], sure_min(in * (int64_t)sizeof(sure_real), 4 * SURE_CACHE_LINE));
    }
    job->gemm->multiply(&args);
    if (sure_must_stop(pacer, args.m * (1 + in * args.n / 64)))
      return false;
  }
  return true;
}

static void convolve_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const conv_job *job = arg;
  const int64_t height = INT64_C(1) << job->tiles.shift, stride = job->sums_stride;
  sure_real *sums = job->sums + worker * height * stride;
  sure_pacer pacer = {.ctx = job->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t tile = item / job->panels, column = item % job->panels * PANEL;
    const int64_t rows = sure_min(height, job->out.shape[0] - tile * height);
    const int64_t columns = sure_min(PANEL, job->width - column);
    for (int64_t row = 0; row < rows; row++) {
      for (int64_t c = 0; c < columns; c += SURE_LANES)
        sure_store_real(sums + row * stride + c, sure_load_real(job->bias + column + c));
    }
    for (int64_t tap = 0; job->in && tap < job->links->taps; tap++) {
      if (!add_tap(job, tile, tap, column, sums, &pacer))
        return;
    }
    sure_real *out = (sure_real *)job->out.data + tile * height * job->width + column;
    for (int64_t row = 0; row < rows; row++)
      sure_copy_row(out + row * job->width, 1, sums + row * stride, 1, columns);
  }
}

static sure_status pad_bias(sure_context *ctx, const sure_tensor *bias, conv_job *job) {
  SURE_TRY(SURE_SCRATCH(ctx, job->bias, job->panels * PANEL));
  memset(job->bias, 0, (size_t)(job->panels * PANEL) * sizeof *job->bias);
  const sure_tensor padded = sure_view(job->bias, SURE_REAL_DTYPE, 1, &job->width);
  return bias ? sure_copy(ctx, &padded, bias) : SURE_OK;
}

static sure_status convolve(sure_context *ctx, const sure_links *links, const sure_tensor *features,
                            const sure_tensor *weight, const sure_tensor *bias,
                            const sure_tensor *out) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t rows = out->shape[0], width = out->shape[1], in = features->shape[1];
  conv_job job = {.ctx = ctx,
                  .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE),
                  .links = links,
                  .weight = *weight,
                  .in = in,
                  .width = width,
                  .panels = sure_ceil_div(width, PANEL),
                  .sums_stride = sure_min(PANEL, sure_round_up(width, SURE_LANES))};
  const int shift =
      sure_tile_shift(ctx, rows, job.sums_stride * (int64_t)sizeof(sure_real), job.panels);
  SURE_TRY(
      SURE_SCRATCH(ctx, job.packed, sure_size_mul(links->taps, sure_gemm_packed_size(in, width))));
  SURE_TRY(sure_tile_links(ctx, links, rows, shift, &job.tiles));
  SURE_TRY(sure_pack(ctx, features, SURE_REAL_DTYPE, &job.features));
  if (weight->dtype != SURE_REAL_DTYPE)
    SURE_TRY(sure_pack(ctx, weight, SURE_REAL_DTYPE, &job.weight));
  SURE_TRY(pad_bias(ctx, bias, &job));
  SURE_TRY(sure_stage(ctx, out, SURE_REAL_DTYPE, &job.out));

  const int64_t items = job.tiles.count * job.panels;
  const double products = ((double)links->count * (double)(in + 8) + 8.0 * (double)rows) *
                          (double)(job.sums_stride * job.panels);
  const double item_ns = product_ns(products) / (double)items + 10.0 * (double)links->taps;
  SURE_TRY(
      SURE_SCRATCH(ctx, job.sums, sure_workers(ctx, items, item_ns) * job.sums_stride << shift));
  SURE_TRY(sure_parallel_for(ctx, in ? links->taps * sure_ceil_div(width, SURE_LANES) : 0,
                             3.0 * (double)in, pack_weight, &job));
  SURE_TRY(sure_parallel_for(ctx, items, item_ns, convolve_tiles, &job));
  return sure_unstage(ctx, out, &job.out);
}

#include "ops/sparse_conv/cpu/weight_gradient.inc"

const sure_sparse_conv_kernels SURE_VARIANT(sparse_conv) = {
    .convolve = convolve,
    .weight_gradient = weight_gradient,
    .bias_gradient = bias_gradient,
};
