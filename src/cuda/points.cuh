/* Transposition and the bounding box of points, which are contiguous rows [count][width] in the
 * compute type. */
#ifndef SURE_CUDA_POINTS_CUH
#define SURE_CUDA_POINTS_CUH

#include "cuda/arrays.cuh"

namespace sure {

/* The same points as [width][count], so that neighbouring lanes read neighbouring elements. */
template <class Real>
SURE_MUST_CHECK sure_status to_columns(sure_context *ctx, const Real *rows, int64_t count,
                                       int64_t width, const Real **columns) {
  Real *to;
  SURE_TRY(scratch(ctx, &to, count * width));
  *columns = to;
  return for_each(ctx, count * width,
                  [=] __device__(int64_t i) { to[i] = rows[i % count * width + i / count]; });
}

/* The bounding box of at least one point, as two rows: the least and the greatest coordinates.
 * Each pass reduces a run of points to the two corners of its box. */
template <class Real>
SURE_MUST_CHECK sure_status find_corners(sure_context *ctx, const Real *rows, int64_t count,
                                         int64_t width, const Real **corners) {
  constexpr int64_t RUN = 32 * WARP;
  const int64_t runs = sure_ceil_div(count, RUN);
  Real *found;
  SURE_TRY(scratch(ctx, &found, 2 * runs * width));
  *corners = found;
  SURE_TRY(for_each_warp(ctx, runs * width, [=] __device__(int64_t i) {
    const int64_t run = i / width, axis = i % width, end = sure_min((run + 1) * RUN, count);
    Real low = rows[run * RUN * width + axis], high = low;
    for (int64_t row = run * RUN + lane_id(); row < end; row += WARP) {
      low = minimum()(low, rows[row * width + axis]);
      high = maximum()(high, rows[row * width + axis]);
    }
    low = warp_reduce(low, minimum());
    high = warp_reduce(high, maximum());
    if (lane_id() < 2)
      found[(2 * run + lane_id()) * width + axis] = lane_id() ? high : low;
  }));
  return runs == 1 ? SURE_OK : find_corners<Real>(ctx, found, 2 * runs, width, corners);
}

} // namespace sure

#endif
