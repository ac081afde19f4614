/* Keeps sampling away from the points near the origin. See sure_fps_origin_kernels. A block owns a
 * cloud. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/sampling/kernels.h"
}

namespace sure {
namespace {

template <class Real>
sure_status hide_as(sure_context *ctx, const sure_fps_problem *problem, int64_t *firsts) {
  Real *rows = (Real *)problem->points.data;
  const int64_t width = problem->points.shape[1];
  const sure_fps_cloud *clouds;
  SURE_TRY(upload(ctx, &clouds, problem->clouds, problem->cloud_count));
  return for_each_block(ctx, problem->cloud_count, [=] __device__(int64_t c) {
    Real *points = rows + clouds[c].first_row * width;
    const int64_t size = clouds[c].size;
    int64_t first = size;
    for (int64_t i = threadIdx.x; i < size; i += BLOCK) {
      Real d2 = 0;
      for (int64_t a = 0; a < width; a++)
        d2 += points[i * width + a] * points[i * width + a];
      const bool hidden = (double)d2 <= SURE_FPS_ORIGIN_D2;
      first = hidden ? first : sure_min(first, i);
      for (int64_t a = 0; hidden && i > 0 && a < width; a++)
        points[i * width + a] = points[a];
    }
    first = block_reduce(first, minimum());
    if (threadIdx.x == 0)
      firsts[c] = first == size ? 0 : first;
  });
}

sure_status hide(sure_context *ctx, const sure_fps_problem *problem, int64_t *firsts) {
  return SURE_BY_FLOAT(problem->points.dtype, hide_as, ctx, problem, firsts);
}

sure_status replace_repeats(sure_context *ctx, const sure_fps_problem *problem,
                            const int64_t *firsts) {
  const sure_tensor out = problem->out;
  const sure_fps_cloud *clouds;
  SURE_TRY(upload(ctx, &clouds, problem->clouds, problem->cloud_count));
  return for_each_block(ctx, problem->cloud_count, [=] __device__(int64_t c) {
    const sure_fps_cloud cloud = clouds[c];
    for (int64_t i = 1 + threadIdx.x; firsts[c] > 0 && i < cloud.count; i += BLOCK)
      if (sure_index(&out, cloud.first_sample + i) == cloud.base)
        store<int64_t>(out, cloud.first_sample + i, cloud.base + firsts[c]);
  });
}

const sure_fps_origin_kernels kernels = {hide, replace_repeats};
SURE_CUDA_KERNELS(fps_origin, kernels);

} // namespace
} // namespace sure
