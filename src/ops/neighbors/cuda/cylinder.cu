/* The cylinder query on CUDA. A warp owns a centre, and tests 32 points at a time until its row is
 * full. */
#include "cuda/packs.cuh"
extern "C" {
#include "ops/neighbors/formulas.h"
}

namespace sure {
namespace {

template <class Real> sure_status query_as(sure_context *ctx, const sure_cylinder_problem *given) {
  const sure_cylinder_problem p = *given;
  const int64_t points = p.x.shape[1], k = p.index.shape[2];
  const Real r2 = (Real)p.r2, low = (Real)p.low, high = (Real)p.high;
  return for_each_warp(ctx, p.y.shape[0] * p.y.shape[1], [=] __device__(int64_t row) {
    const Real *cloud = (const Real *)p.x.data + row / p.y.shape[1] * points * 3;
    Real centre[3], rotation[9];
    SURE_UNROLL for (int a = 0; a < 3; a++) centre[a] = ((const Real *)p.y.data)[3 * row + a];
    SURE_UNROLL for (int a = 0; a < 9; a++) rotation[a] =
        ((const Real *)p.rotation.data)[9 * row + a];
    int64_t found = 0, first = -1;
    for (int64_t start = 0; start < points && found < k; start += WARP) {
      const int64_t j = start + lane_id();
      Real offset[3], v[3];
      SURE_UNROLL for (int a = 0; a < 3; a++) offset[a] =
          read_only(cloud + 3 * sure_min(j, points - 1) + a) - centre[a];
      SURE_UNROLL for (int a = 0; a < 3; a++) v[a] =
          offset[0] * rotation[a] + offset[1] * rotation[3 + a] + offset[2] * rotation[6 + a];
      const bool inside = j < points && v[1] * v[1] + v[2] * v[2] < r2 && low < v[0] && v[0] < high;
      const unsigned votes = ballot(inside);
      const int64_t slot = found + __popc(votes & lanes_below());
      if (inside && slot < k)
        store<int64_t>(p.index, row * k + slot, j);
      first = found == 0 && votes ? start + __ffs((int)votes) - 1 : first;
      found += __popc(votes);
    }
    for (int64_t slot = found + lane_id(); slot < k; slot += WARP)
      store<int64_t>(p.index, row * k + slot, sure_filler(p.fill, slot, 0, first));
  });
}

sure_status query(sure_context *ctx, const sure_cylinder_problem *problem) {
  return SURE_BY_FLOAT(problem->x.dtype, query_as, ctx, problem);
}

const sure_cylinder_kernels kernels = {query};
SURE_CUDA_KERNELS(cylinder, kernels);

} // namespace
} // namespace sure
