/* The shared MLP layer on the CPU. Rows go through all stages a tile at a time, so neither the
 * activations nor, with pooling, the linear map's output reach main memory. This file has what
 * the passes share. */
#include "algo/counting_sort.h"
#include "algo/gemm_pack.h"
#include "check/values.h"
#include "ops/pooling/kernels.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "runtime/workspaces.h"
#include "simd/ragged.h"
#include "simd/simd.h"

enum {
  /* Pooling takes four vectors of channels at once, and a tile's rows are padded to that. */
  STRIP_VECTORS = 4,
  STRIP = STRIP_VECTORS * SURE_LANES,
  MOST_TILE_ROWS = 16 * SURE_GEMM_MR,
  /* Sums over rows are made of blocks, whose bounds do not depend on the thread count. */
  MOST_BLOCKS = 64,
  LEAST_BLOCK_ROWS = 4 * MOST_TILE_ROWS,
  WORKSPACE_BUDGET = 256 << 20,
};

/* z = (x - mean) * scale + shift. The vectors are padded, and there even without batch norm. */
typedef struct {
  sure_context *ctx;
  const sure_mlp_layer *layer;
  int64_t in_stride, out_stride, tile_rows;
  sure_real *mean, *scale, *shift;
  const sure_gemm_kernels *gemm;
} tiling;

static sure_status zeroed_reals(sure_context *ctx, sure_real **array, int64_t count) {
  SURE_TRY(SURE_SCRATCH(ctx, *array, count));
  memset(*array, 0, (size_t)count * sizeof **array);
  return SURE_OK;
}

static double inverse_deviation(const sure_mlp_layer *layer, int64_t channel) {
  return 1 / sqrt((double)((const sure_real *)layer->variance.data)[channel] + layer->eps);
}

static sure_status plan_tiles(sure_context *ctx, const sure_mlp_layer *layer, tiling *t) {
  *t = (tiling){.ctx = ctx,
                .layer = layer,
                .in_stride = sure_round_up(layer->in_channels, STRIP),
                .out_stride = sure_round_up(layer->out_channels, STRIP),
                .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE)};
  /* A GEMM wants many rows for each pass over its weights. Without one, a tile fits in L1. */
  const int64_t fit = (layer->weight.dtype ? 1 << 17 : 1 << 13) / (t->in_stride + t->out_stride);
  t->tile_rows = sure_min(sure_max(fit / SURE_GEMM_MR, 1) * SURE_GEMM_MR, MOST_TILE_ROWS);

  SURE_TRY(zeroed_reals(ctx, &t->mean, 3 * t->in_stride));
  t->scale = t->mean + t->in_stride;
  t->shift = t->scale + t->in_stride;
  const sure_real *mean = layer->mean.data, *gain = layer->norm_weight.data;
  const sure_real *shift = layer->norm_bias.data;
  for (int64_t k = 0; k < layer->in_channels; k++) {
    t->mean[k] = mean ? mean[k] : 0;
    t->scale[k] =
        mean ? (sure_real)(inverse_deviation(layer, k) * (gain ? (double)gain[k] : 1)) : 1;
    t->shift[k] = shift ? shift[k] : 0;
  }
  return SURE_OK;
}

/* The time of one row in a pass with this many matrix products. */
static double row_ns(const sure_mlp_layer *layer, int products) {
  const double in = (double)layer->in_channels, out = (double)layer->out_channels;
  return 4 + (in + out) / 4 + (layer->weight.dtype ? products * in * out / (2 * SURE_LANES) : 0);
}

static int64_t rows_per_block(int64_t rows, int64_t most_blocks) {
  return sure_round_up(sure_max(sure_ceil_div(rows, most_blocks), LEAST_BLOCK_ROWS),
                       MOST_TILE_ROWS);
}

/* `v` times the activation's slope at z. NaN is treated as in PyTorch: ReLU's gradient lets it
 * pass, and leaky ReLU's does not. */
SURE_INLINE sure_vec times_slope(sure_vec v, sure_vec z, sure_real slope) {
  const sure_vec zero = sure_splat(0);
  return slope == 0 ? sure_select(sure_le(z, zero), zero, v)
                    : sure_select(sure_lt(zero, z), v, v * slope);
}

/* Fills `tile` with the activations of `count` rows from position `first` of `order`, or of the
 * input if that is NULL. */
static void activate_rows(const tiling *t, const int64_t *order, int64_t first, int64_t count,
                          sure_real *tile) {
  enum { AHEAD = 8 };
  const int64_t channels = t->layer->in_channels, stride = t->in_stride, rows = t->layer->rows;
  const sure_real *input = t->layer->input.data, slope = (sure_real)t->layer->negative_slope;
  const sure_real *mean = t->mean, *scale = t->scale, *shift = t->shift;
  for (int64_t p = first; p < first + count; p++, tile += stride) {
    const int64_t later = sure_min(p + AHEAD, rows - 1);
    const sure_real *x = input + (order ? order[p] : p) * channels;
    const sure_real *next = input + (order ? order[later] : later) * channels;
    for (int64_t k = 0; k < channels; k += SURE_LANES) {
      __builtin_prefetch(next + k);
      const sure_vec centred = sure_load_up_to(x + k, channels - k) - sure_load_real(mean + k);
      const sure_vec z = sure_fma(centred, sure_load_real(scale + k), sure_load_real(shift + k));
      sure_store_real(tile + k, times_slope(z, z, slope));
    }
  }
}

/* The weights as a GEMM's B: [K, C] if `transposed`, else [C, K]. */
static sure_status pack_weight(const tiling *t, bool transposed, sure_gemm_matrix *packed) {
  const int64_t in = t->layer->in_channels, out = t->layer->out_channels;
  const int64_t rows = transposed ? in : out, columns = transposed ? out : in;
  const int64_t row_step = transposed ? 1 : in, column_step = transposed ? in : 1;
  const sure_real *weight = t->layer->weight.data;
  sure_real *data;
  SURE_TRY(SURE_SCRATCH(t->ctx, data, sure_gemm_packed_size(rows, columns)));
  *packed = sure_gemm_packed(data, rows, columns);
  for (int64_t j = 0; j < columns; j += SURE_LANES) {
    const sure_gemm_matrix strip =
        sure_gemm_row_major(sure_gemm_at(*packed, 0, j), packed->row_stride);
    sure_gemm_pack(strip, weight + j * column_step, row_step, column_step, rows,
                   sure_min(SURE_LANES, columns - j));
    SURE_TRY(sure_poll(t->ctx));
  }
  return SURE_OK;
}

/* The bits of the last word of `winners` that stand for channels. */
static uint64_t last_word_mask(const sure_mlp_layer *layer) {
  return UINT64_MAX >> (layer->words * SURE_WINNERS_PER_WORD - layer->out_channels);
}

#include "ops/pooling/cpu/backward.inc"
#include "ops/pooling/cpu/forward.inc"
#include "ops/pooling/cpu/moments.inc"

const sure_pooling_kernels SURE_VARIANT(pooling) = {moments, forward, backward};
