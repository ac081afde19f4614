/* The CUDA kernels of rescale.h. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "algo/rescale.h"
}

namespace sure {
namespace {

constexpr int TILE = 16 * BLOCK;

struct merge_magnitudes {
  SURE_DEVICE sure_magnitudes operator()(sure_magnitudes a, sure_magnitudes b) const {
    return {maximum()(a.greatest, b.greatest), maximum()(a.negated_least, b.negated_least)};
  }
};

/* A block reduces a tile. `Bits` is the unsigned integer that is as wide as an element. */
template <class Bits>
sure_status measure_as(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found) {
  const Bits *values = (const Bits *)t->data;
  const int64_t count = sure_numel(t);
  return for_each_block(ctx, sure_ceil_div(count, TILE), [=] __device__(int64_t tile) {
    const int64_t end = sure_min((tile + 1) * TILE, count);
    sure_magnitudes seen = {0, 0};
    for (int64_t i = tile * TILE + threadIdx.x; i < end; i += BLOCK) {
      const uint64_t bits = values[i] & (~Bits(0) >> 1);
      seen = merge_magnitudes()(seen, {bits, 0 - bits});
    }
    seen = block_reduce(seen, merge_magnitudes());
    if (threadIdx.x == 0) {
      atomic_max(&found->greatest, seen.greatest);
      atomic_max(&found->negated_least, seen.negated_least);
    }
  });
}

sure_status measure(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found) {
  return t->dtype == SURE_F32 ? measure_as<uint32_t>(ctx, t, found)
                              : measure_as<uint64_t>(ctx, t, found);
}

template <class Real>
sure_status scale_as(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                     sure_scale scale) {
  Real *scaled = (Real *)to->data;
  const Real *values = (const Real *)from->data;
  return for_each(ctx, sure_numel(to), [=] __device__(int64_t i) {
    scaled[i] = values[i] * (Real)sure_scale_factor(scale);
  });
}

sure_status scale_points(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                         sure_scale scale) {
  return SURE_BY_FLOAT(to->dtype, scale_as, ctx, to, from, scale);
}

sure_status choose_factor(sure_context *ctx, const sure_magnitudes *found, int64_t width,
                          sure_dtype dtype, double *factor) {
  return for_each(ctx, 1, [=] __device__(int64_t) {
    *factor = sure_choose_factor(sure_safe_shifts(*found, width, dtype));
  });
}

const sure_rescale_kernels kernels = {measure, scale_points, choose_factor};
SURE_CUDA_KERNELS(rescale, kernels);

} // namespace
} // namespace sure
