/* The entry points that compare boxes with boxes: checks, then one dispatch. */
#include "check/values.h"
#include "ops/boxes3d/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_rotated_iou(sure_context *ctx, const sure_tensor *boxes1,
                             const sure_tensor *boxes2, bool volumes, bool aligned,
                             sure_overlap_mode mode, double eps, sure_tensor *out) {
  SURE_BEGIN(ctx, "rotated_iou");
  SURE_TRY(sure_check_rotated_boxes(ctx, "boxes1", boxes1, !volumes));
  SURE_TRY(sure_check_rotated_boxes(ctx, "boxes2", boxes2, !volumes));
  SURE_TRY(sure_check_sizes_agree(ctx, "boxes2", boxes2, "boxes1", boxes1, 1, "columns"));
  if (aligned)
    SURE_TRY(sure_check_sizes_agree(ctx, "boxes2", boxes2, "boxes1", boxes1, 0, "rows"));
  SURE_TRY(sure_check_enum(ctx, "mode", (int)mode, SURE_OVERLAP_MODE_INTERSECTION + 1));
  SURE_TRY(sure_check_overlap_eps(ctx, eps));
  const sure_dtype real = sure_real_of(boxes1, boxes2);
  const int64_t shape[] = {boxes1->shape[0], boxes2->shape[0]};
  SURE_TRY(sure_output_or(ctx, "out", out, real, SURE_FLOATS, aligned ? 1 : 2, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  const sure_overlap_rule rule = {.volumes = volumes, .mode = mode, .eps = eps};
  sure_tensor a, b, staged;
  SURE_TRY(sure_pack(ctx, boxes1, real, &a));
  SURE_TRY(sure_pack(ctx, boxes2, real, &b));
  SURE_TRY(sure_stage(ctx, out, real, &staged));
  SURE_TRY(SURE_KERNELS(ctx, rotated_iou, real)->iou(ctx, &a, &b, rule, &staged));
  return sure_unstage(ctx, out, &staged);
}

sure_status sure_rotated_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                             double iou_threshold, bool ignore_heading, double eps,
                             sure_tensor *keep) {
  SURE_BEGIN(ctx, "rotated_nms");
  SURE_TRY(sure_check_rotated_boxes(ctx, "boxes", boxes, true));
  if (scores) {
    SURE_TRY(sure_check_input(ctx, "scores", scores, 1, SURE_REALS));
    SURE_TRY(sure_check_sizes_agree(ctx, "scores", scores, "boxes", boxes, 0, "rows"));
  }
  SURE_TRY(sure_check_number(ctx, "iou_threshold", iou_threshold));
  SURE_TRY(sure_check_overlap_eps(ctx, eps));
  if (scores)
    SURE_TRY(sure_check_not_nan(ctx, "scores", scores));

  const sure_dtype real = sure_working_dtype(boxes->dtype);
  const sure_overlap_rule rule = {.ignore_heading = ignore_heading, .eps = eps};
  sure_tensor packed, found;
  int64_t kept = 0;
  SURE_TRY(sure_pack(ctx, boxes, real, &packed));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, boxes->shape, &found));
  if (boxes->shape[0] > 0)
    SURE_TRY(SURE_KERNELS(ctx, rotated_nms, real)
                 ->nms(ctx, &packed, scores, rule, iou_threshold, found.data, &kept));
  found.shape[0] = kept;
  SURE_TRY(sure_output(ctx, "keep", keep, SURE_I64, 1, &kept));
  return sure_copy(ctx, keep, &found);
}
