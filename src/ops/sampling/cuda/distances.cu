/* Farthest point sampling from a matrix of distances. A block owns a cloud, and each thread the
 * least distances of every BLOCK-th point. */
#include "cuda/argmax.cuh"
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/sampling/kernels.h"
}

namespace sure {
namespace {

template <class Real>
sure_status sample_as(sure_context *ctx, const sure_tensor matrix, const sure_tensor out) {
  const int64_t n = matrix.shape[1], count = out.shape[1];
  Real *all_least;
  SURE_TRY(scratch(ctx, &all_least, out.shape[0] * n));
  return for_each_block(ctx, out.shape[0], [=] __device__(int64_t cloud) {
    Real *least = all_least + cloud * n;
    ranked<Real> best = {0, 0};
    for (int64_t s = 0; s < count; s++) {
      if (threadIdx.x == 0)
        store<int64_t>(out, cloud * count + s, best.index);
      if (s + 1 == count)
        break;
      const int64_t row = cloud * matrix.stride[0] + best.index * matrix.stride[1];
      best = {-(Real)INFINITY, 0};
      for (int i = (int)threadIdx.x; i < n; i += BLOCK) {
        const Real given = load<Real>(matrix, row + i * matrix.stride[2]);
        const Real before = s == 0 ? (Real)INFINITY : least[i];
        const Real lowered = given < before ? given : before;
        least[i] = lowered;
        best = first_greatest()(best, ranked<Real>{lowered, i});
      }
      best = block_reduce(best, first_greatest());
    }
  });
}

sure_status sample(sure_context *ctx, const sure_tensor *distances, const sure_tensor *out) {
  return SURE_BY_FLOAT(distances->dtype, sample_as, ctx, *distances, *out);
}

const sure_fps_distances_kernels kernels = {sample};
SURE_CUDA_KERNELS(fps_distances, kernels);

} // namespace
} // namespace sure
