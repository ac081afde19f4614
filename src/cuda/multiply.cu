/* Batched GEMM: the host program's if it gave one (sure_set_multiplier), else a kernel with
 * shared-memory tiles and register blocking. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"

namespace sure {
namespace {

/* A block computes 64 x 64 results, and each of its 16 x 16 threads holds 4 x 4 in registers. */
constexpr int THREADS_ACROSS = 16, THREAD_TILE = 4, BLOCK_TILE = THREADS_ACROSS * THREAD_TILE,
              TILE_K = 16;
static_assert(THREADS_ACROSS * THREADS_ACROSS == BLOCK, "the threads form a square");

/* Fills tile[k][i] from a matrix whose axis `inner` is summed over; 0 past its edges. */
template <class Real>
SURE_DEVICE void load_tile(Real (*tile)[BLOCK_TILE + 1], const sure_tensor &t, int inner,
                           int64_t batch, int64_t first, int64_t first_k) {
  const int outer = 3 - inner;
  const bool along_k = t.stride[inner] == 1;
  for (int n = (int)threadIdx.x; n < TILE_K * BLOCK_TILE; n += BLOCK) {
    const int k = along_k ? n % TILE_K : n / BLOCK_TILE, i = along_k ? n / TILE_K : n % BLOCK_TILE;
    const bool inside = first + i < t.shape[outer] && first_k + k < t.shape[inner];
    tile[k][i] = inside ? load<Real>(t, batch * t.stride[0] + (first + i) * t.stride[outer] +
                                            (first_k + k) * t.stride[inner])
                        : 0;
  }
}

template <class Real>
SURE_DEVICE void multiply_tile(const sure_tensor &out, const sure_tensor &a, const sure_tensor &b,
                               bool accumulate, int64_t batch, int64_t top, int64_t left) {
  __shared__ Real a_tile[TILE_K][BLOCK_TILE + 1], b_tile[TILE_K][BLOCK_TILE + 1];
  const int y = (int)threadIdx.x / THREADS_ACROSS, x = (int)threadIdx.x % THREADS_ACROSS;
  const bool idle = top + y >= out.shape[1] || left + x >= out.shape[2];
  Real sums[THREAD_TILE * THREAD_TILE] = {};
  for (int64_t first_k = 0; first_k < a.shape[2]; first_k += TILE_K) {
    load_tile(a_tile, a, 2, batch, top, first_k);
    load_tile(b_tile, b, 1, batch, left, first_k);
    __syncthreads();
    for (int k = 0; k < TILE_K && !idle; k++) {
      SURE_UNROLL for (int n = 0; n < THREAD_TILE * THREAD_TILE; n++) {
        sums[n] = fma(a_tile[k][y + n / THREAD_TILE * THREADS_ACROSS],
                      b_tile[k][x + n % THREAD_TILE * THREADS_ACROSS], sums[n]);
      }
    }
    __syncthreads();
  }
  SURE_UNROLL for (int n = 0; n < THREAD_TILE * THREAD_TILE; n++) {
    const int64_t row = top + y + n / THREAD_TILE * THREADS_ACROSS;
    const int64_t column = left + x + n % THREAD_TILE * THREADS_ACROSS;
    if (row < out.shape[1] && column < out.shape[2]) {
      const int64_t at = batch * out.stride[0] + row * out.stride[1] + column * out.stride[2];
      store<Real>(out, at, accumulate ? load<Real>(out, at) + sums[n] : sums[n]);
    }
  }
}

template <class Real>
sure_status multiply_tiled(sure_context *ctx, const sure_tensor &out, const sure_tensor &a,
                           const sure_tensor &b, bool accumulate) {
  const int64_t down = sure_ceil_div(out.shape[1], BLOCK_TILE),
                across = sure_ceil_div(out.shape[2], BLOCK_TILE);
  return for_each_block(ctx, out.shape[0] * down * across, [=] __device__(int64_t tile) {
    multiply_tile<Real>(out, a, b, accumulate, tile / across / down,
                        tile / across % down * BLOCK_TILE, tile % across * BLOCK_TILE);
  });
}

bool has_no_negative_stride(const sure_tensor &t) {
  return t.stride[0] >= 0 && t.stride[1] >= 0 && t.stride[2] >= 0;
}

sure_status call_host_gemm(sure_context *ctx, const sure_tensor &out, const sure_tensor &a,
                           const sure_tensor &b, bool accumulate) {
  if (ctx->multiply(ctx->multiply_user, &out, &a, &b, accumulate))
    return SURE_OK;
  return sure_fail(ctx, SURE_DEVICE_ERROR, "the host's matrix product failed");
}

} // namespace

sure_status multiply(sure_context *ctx, const sure_tensor &out, const sure_tensor &a,
                     const sure_tensor &b, bool accumulate) {
  if (sure_numel(&out) == 0)
    return SURE_OK;
  if (!ctx->multiply || a.shape[2] == 0 || !has_no_negative_stride(out) ||
      !has_no_negative_stride(a) || !has_no_negative_stride(b))
    return SURE_BY_FLOAT(out.dtype, multiply_tiled, ctx, out, a, b, accumulate);
  if (!may_be_faulty(ctx))
    return call_host_gemm(ctx, out, a, b, accumulate);
  /* The host's kernel does not pass the gate, so it may not write `out` itself. */
  SURE_SCRATCH_SCOPE(ctx);
  sure_tensor staged;
  SURE_TRY(sure_scratch_tensor(ctx, out.dtype, 3, out.shape, &staged));
  if (accumulate)
    SURE_TRY(sure_copy(ctx, &staged, &out));
  SURE_TRY(call_host_gemm(ctx, staged, a, b, accumulate));
  return sure_copy(ctx, &out, &staged);
}

} // namespace sure
