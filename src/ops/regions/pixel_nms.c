/* NMS of boxes that include their last pixel, on the kernels of the detect family. */
#include "check/shapes.h"
#include "ops/detect/nms.h"
#include "ops/regions/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_pixel_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                           const sure_tensor *idxs, double iou_threshold, sure_keep_order order,
                           sure_tensor *keep) {
  SURE_BEGIN(ctx, "pixel_nms");
  SURE_TRY(sure_check_nms(ctx, boxes, scores, idxs, iou_threshold));
  SURE_TRY(sure_check_enum(ctx, "order", (int)order, SURE_KEEP_ORDER_INDEX + 1));
  const sure_dtype real = sure_working_dtype(boxes->dtype);
  const sure_pixel_boxes_kernels *kernels = SURE_KERNELS(ctx, pixel_boxes, real);

  sure_tensor grown, found;
  SURE_TRY(sure_scratch_tensor(ctx, real, boxes->ndim, boxes->shape, &grown));
  SURE_TRY(sure_copy(ctx, &grown, boxes));
  if (boxes->shape[0] > 0)
    SURE_TRY(kernels->include_last_pixel(ctx, &grown));
  SURE_TRY(sure_find_kept_boxes(ctx, &grown, scores, idxs, iou_threshold, &found));
  if (order == SURE_KEEP_ORDER_INDEX && found.shape[0] > 1)
    SURE_TRY(kernels->sort_indices(ctx, &found, boxes->shape[0]));
  SURE_TRY(sure_output(ctx, "keep", keep, SURE_I64, 1, found.shape));
  return sure_copy(ctx, keep, &found);
}
