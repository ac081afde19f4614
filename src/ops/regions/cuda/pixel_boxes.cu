/* What pixel_nms does before and after the detect family's NMS. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/regions/kernels.h"
}

namespace sure::regions {
namespace {

template <class Real> sure_status grow(sure_context *ctx, void *boxes, int64_t count) {
  return for_each(ctx, 2 * count,
                  [=] __device__(int64_t i) { ((Real *)boxes)[i / 2 * 4 + 2 + i % 2] += 1; });
}

sure_status include_last_pixel(sure_context *ctx, const sure_tensor *boxes) {
  return SURE_BY_FLOAT(boxes->dtype, grow, ctx, boxes->data, boxes->shape[0]);
}

sure_status sort_indices(sure_context *ctx, const sure_tensor *indices, int64_t bound) {
  const int64_t *order;
  return sort_keys(ctx, (uint64_t *)indices->data, indices->shape[0], (uint64_t)bound - 1, &order);
}

const sure_pixel_boxes_kernels kernels = {include_last_pixel, sort_indices};
SURE_CUDA_KERNELS(pixel_boxes, kernels);

} // namespace
} // namespace sure::regions
