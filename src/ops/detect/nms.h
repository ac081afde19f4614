/* The two steps of sure_nms(), for other families' forms of it. */
#ifndef SURE_OPS_DETECT_NMS_H
#define SURE_OPS_DETECT_NMS_H

#include "runtime/context.h"

SURE_MUST_CHECK sure_status sure_check_nms(sure_context *ctx, const sure_tensor *boxes,
                                           const sure_tensor *scores, const sure_tensor *idxs,
                                           double iou_threshold);

/* Points `found` at the kept boxes' indices, best first: contiguous int64 in scratch memory. */
SURE_MUST_CHECK sure_status sure_find_kept_boxes(sure_context *ctx, const sure_tensor *boxes,
                                                 const sure_tensor *scores, const sure_tensor *idxs,
                                                 double iou_threshold, sure_tensor *found);

#endif
