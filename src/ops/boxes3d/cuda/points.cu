/* Which boxes hold which points. A thread owns a point, and its block keeps a tile of boxes, with
 * their sines and cosines, in shared memory. */
#include "ops/boxes3d/cuda/common.cuh"

namespace sure::boxes3d {
namespace {

constexpr int MASK_TILE = 32;

/* Loads up to TILE boxes of a cloud from `first` on, and calls visit(number, whether it holds
 * `point`) for each until that returns false. All threads of the block must call it. */
template <class Real, int TILE, class Visit>
SURE_DEVICE void visit_tile(const sure_scenes &scenes, int64_t cloud, int64_t first,
                            const xyz<Real> &point, Visit visit) {
  __shared__ box3d<Real> boxes[TILE];
  const int64_t count = scenes.boxes.shape[1];
  const int size = (int)sure_min(TILE, count - first);
  if ((int)threadIdx.x < size) {
    const box3d<Real> box = widened_box<Real>(scenes, cloud * count + first + threadIdx.x);
    boxes[threadIdx.x] = box;
  }
  __syncthreads();
  for (int b = 0; b < size; b++)
    if (!visit(first + b, formulas<Real>::sure_holds_point(&boxes[b], &point)))
      break;
  __syncthreads();
}

template <class Real>
sure_status first_box_as(sure_context *ctx, const sure_scenes scenes, int64_t *out) {
  const int64_t count = scenes.points.shape[1], blocks = sure_ceil_div(count, BLOCK);
  return for_each_block(ctx, scenes.points.shape[0] * blocks, [=] __device__(int64_t block) {
    const int64_t cloud = block / blocks, i = block % blocks * BLOCK + threadIdx.x;
    const xyz<Real> point = point_at<Real>(scenes.points, cloud, i);
    int64_t found = -1;
    for (int64_t first = 0; first < scenes.boxes.shape[1]; first += BLOCK)
      visit_tile<Real, BLOCK>(scenes, cloud, first, point, [&](int64_t box, bool inside) {
        found = found < 0 && inside ? box : found;
        return found < 0;
      });
    if (i < count)
      out[cloud * count + i] = found;
  });
}

template <class Real>
sure_status mask_as(sure_context *ctx, const sure_scenes scenes, uint8_t *out) {
  const int64_t count = scenes.points.shape[1], blocks = sure_ceil_div(count, BLOCK);
  const int64_t boxes = scenes.boxes.shape[1], tiles = sure_ceil_div(boxes, MASK_TILE);
  return for_each_block(ctx, scenes.points.shape[0] * tiles * blocks, [=] __device__(int64_t item) {
    const int64_t cloud = item / blocks / tiles, i = item % blocks * BLOCK + threadIdx.x;
    visit_tile<Real, MASK_TILE>(scenes, cloud, item / blocks % tiles * MASK_TILE,
                                point_at<Real>(scenes.points, cloud, i),
                                [&](int64_t box, bool inside) {
                                  if (i < count)
                                    out[(cloud * boxes + box) * count + i] = inside;
                                  return true;
                                });
  });
}

sure_status first_box(sure_context *ctx, const sure_scenes *scenes, int64_t *out) {
  return SURE_BY_FLOAT(scenes->boxes.dtype, first_box_as, ctx, *scenes, out);
}

sure_status mask(sure_context *ctx, const sure_scenes *scenes, uint8_t *out) {
  return SURE_BY_FLOAT(scenes->boxes.dtype, mask_as, ctx, *scenes, out);
}

const sure_box_points_kernels kernels = {first_box, mask};
SURE_CUDA_KERNELS(box_points, kernels);

} // namespace
} // namespace sure::boxes3d
