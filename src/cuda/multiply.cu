/* Batched GEMM: the host program's if it gave one (sure_set_multiplier), else a kernel with
 * shared-memory tiles and register blocking. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
#include "cuda/gemm_tile.cuh"

namespace sure {
namespace {

template <class Real>
SURE_DEVICE void multiply_tile(const sure_tensor &out, const sure_tensor &a, const sure_tensor &b,
                               bool accumulate, int64_t batch, int64_t top, int64_t left) {
  const auto offset = [&](const sure_tensor &t, int64_t row, int64_t column) {
    return batch * t.stride[0] + row * t.stride[1] + column * t.stride[2];
  };
  gemm_tile<Real> tile(out.shape[1] - top, out.shape[2] - left);
  tile.add(
      a.shape[2], [&](int i, int64_t k) { return load<Real>(a, offset(a, top + i, k)); },
      a.stride[2] == 1, [&](int j, int64_t k) { return load<Real>(b, offset(b, k, left + j)); },
      b.stride[1] == 1);
  tile.each([&](int i, int j, Real sum) {
    const int64_t at = offset(out, top + i, left + j);
    store<Real>(out, at, accumulate ? load<Real>(out, at) + sum : sum);
  });
}

template <class Real>
sure_status multiply_tiled(sure_context *ctx, const sure_tensor &out, const sure_tensor &a,
                           const sure_tensor &b, bool accumulate) {
  const int64_t down = sure_ceil_div(out.shape[1], GEMM_TILE),
                across = sure_ceil_div(out.shape[2], GEMM_TILE);
  return for_each_block(ctx, out.shape[0] * down * across, [=] __device__(int64_t tile) {
    multiply_tile<Real>(out, a, b, accumulate, tile / across / down,
                        tile / across % down * GEMM_TILE, tile % across * GEMM_TILE);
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
