/* The entry point of soft NMS, with its checks. */
#include "check/shapes.h"
#include "check/values.h"
#include "ops/detect/nms.h"
#include "ops/regions/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_soft_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                          const sure_tensor *idxs, double iou_threshold, sure_decay method,
                          double sigma, double min_score, bool pixels, sure_tensor *keep,
                          sure_tensor *kept_scores) {
  SURE_BEGIN(ctx, "soft_nms");
  SURE_TRY(sure_check_nms(ctx, boxes, scores, idxs, iou_threshold));
  SURE_TRY(sure_check_finite(ctx, "scores", scores));
  SURE_TRY(sure_check_enum(ctx, "method", (int)method, SURE_DECAY_GAUSSIAN + 1));
  SURE_TRY(sure_check_number(ctx, "min_score", min_score));
  const sure_dtype real = scores->dtype == SURE_F64 ? SURE_F64 : sure_working_dtype(boxes->dtype);
  if (method == SURE_DECAY_GAUSSIAN && !(sure_rounded(sigma, real) > 0))
    return sure_fail(ctx, SURE_BAD_VALUE, "{sigma} is %g; it must be positive", sigma);

  sure_soft_nms_problem p = {.method = method,
                             .iou_threshold = iou_threshold,
                             .sigma = sigma,
                             .min_score = min_score,
                             .pixels = pixels};
  if (idxs) {
    p.idxs = *idxs;
    p.idxs.dtype = idxs->dtype == SURE_BOOL ? SURE_U8 : idxs->dtype;
  }
  sure_tensor found, lowered;
  int64_t kept = 0;
  SURE_TRY(sure_pack(ctx, boxes, real, &p.boxes));
  SURE_TRY(sure_pack(ctx, scores, real, &p.scores));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, scores->shape, &found));
  SURE_TRY(sure_scratch_tensor(ctx, real, 1, scores->shape, &lowered));
  if (scores->shape[0] > 0)
    SURE_TRY(SURE_KERNELS(ctx, soft_nms, real)->suppress(ctx, &p, found.data, lowered.data, &kept));
  found.shape[0] = lowered.shape[0] = kept;
  SURE_TRY(sure_output(ctx, "keep", keep, SURE_I64, 1, &kept));
  SURE_TRY(sure_output(ctx, "kept_scores", kept_scores, real, 1, &kept));
  SURE_TRY(sure_copy(ctx, keep, &found));
  return sure_copy(ctx, kept_scores, &lowered);
}
