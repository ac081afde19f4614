/* The entry point of box_overlaps, with its checks. */
#include "ops/detect/check.h"
#include "ops/regions/kernels.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

sure_status sure_box_overlaps(sure_context *ctx, const sure_tensor *boxes1,
                              const sure_tensor *boxes2, sure_overlap_base base, bool aligned,
                              bool pixels, sure_tensor *out) {
  SURE_BEGIN(ctx, "box_overlaps");
  SURE_TRY(sure_check_boxes(ctx, "boxes1", boxes1));
  SURE_TRY(sure_check_boxes(ctx, "boxes2", boxes2));
  SURE_TRY(sure_check_enum(ctx, "base", (int)base, SURE_OVERLAP_BASE_FIRST + 1));
  const int64_t shape[] = {boxes1->shape[0], boxes2->shape[0]};
  if (aligned && shape[0] != shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{boxes1} has %" PRId64 " boxes and {boxes2} has %" PRId64
                     "; with {aligned} they must be as many",
                     shape[0], shape[1]);
  const sure_dtype real = sure_working_dtype(boxes1->dtype);
  SURE_TRY(sure_output(ctx, "out", out, real, aligned ? 1 : 2, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  sure_overlaps_problem problem = {.base = base, .pixels = pixels};
  sure_tensor transposed = *boxes2;
  for (int axis = 0; axis < 2; axis++) {
    transposed.shape[axis] = boxes2->shape[1 - axis];
    transposed.stride[axis] = boxes2->stride[1 - axis];
  }
  SURE_TRY(sure_pack(ctx, boxes1, real, &problem.rows));
  SURE_TRY(sure_pack(ctx, &transposed, real, &problem.columns));
  SURE_TRY(sure_stage(ctx, out, real, &problem.out));
  SURE_TRY(SURE_KERNELS(ctx, overlaps, real)->compare(ctx, &problem));
  return sure_unstage(ctx, out, &problem.out);
}
