/* Voxel-grid clustering. A reduction finds the bounding box, then a thread owns one point.
 *
 *     id = sum over axes a of trunc((x[a] - start[a]) / size[a]) * stride[a]
 */
#include "cuda/elements.cuh"
#include "cuda/points.cuh"
extern "C" {
#include "ops/cluster/kernels.h"
}

namespace sure {
namespace {

template <class Real>
sure_status find_bounds_as(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes) {
  const int64_t width = points->shape[1];
  SURE_SCRATCH_SCOPE(ctx);
  const Real *corners;
  Real *on_host;
  SURE_TRY(find_corners(ctx, (const Real *)points->data, points->shape[0], width, &corners));
  SURE_TRY(SURE_SCRATCH(ctx, on_host, 2 * width));
  SURE_TRY(download(ctx, on_host, corners, 2 * width));
  for (int64_t a = 0; a < width; a++) {
    axes[a].least = on_host[a];
    axes[a].greatest = on_host[width + a];
  }
  return SURE_OK;
}

sure_status find_bounds(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes) {
  return SURE_BY_FLOAT(points->dtype, find_bounds_as, ctx, points, axes);
}

/* Only grids of about 2^62 voxels need this, and it takes 128-bit integers, so the host does it. */
sure_status find_overflow(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                          int64_t *row) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_tensor copy;
  SURE_TRY(sure_on_host(ctx, points, &copy));
  const host_scope on_host(ctx);
  return SURE_KERNELS(ctx, grid, copy.dtype)->find_overflow(ctx, &copy, axes, row);
}

/* The sum may wrap on its way to a result that fits. */
template <class Real>
sure_status voxel_ids_as(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                         int64_t *out) {
  const Real *rows = (const Real *)points->data;
  const int64_t width = points->shape[1];
  SURE_TRY(upload(ctx, &axes, axes, width));
  return for_each(ctx, points->shape[0], [=] __device__(int64_t i) {
    uint64_t id = 0;
    for (int64_t a = 0; a < width; a++) {
      const Real cells = (rows[i * width + a] - (Real)axes[a].start) / (Real)axes[a].size;
      id += (uint64_t)(int64_t)cells * (uint64_t)axes[a].stride;
    }
    out[i] = (int64_t)id;
  });
}

sure_status voxel_ids(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                      bool, const sure_tensor *out) {
  return SURE_BY_FLOAT(points->dtype, voxel_ids_as, ctx, points, axes, (int64_t *)out->data);
}

const sure_grid_kernels kernels = {find_bounds, find_overflow, voxel_ids};
SURE_CUDA_KERNELS(grid, kernels);

} // namespace
} // namespace sure
