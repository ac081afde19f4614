/* What detect.c asks of a back end. Tables are chosen by the dtype of the arithmetic, called
 * "real" here. Inputs may have any dtype and strides, and results are contiguous and real, unless
 * stated. */
#ifndef SURE_OPS_DETECT_KERNELS_H
#define SURE_OPS_DETECT_KERNELS_H

#include "runtime/isa.h"

enum { SURE_MAX_BOXES = 1 << 26, SURE_MAX_CLASSES = 1 << 20 };

/* All images' boxes to match, in one table. */
typedef struct {
  sure_tensor table;     /* [rows, 5], contiguous float64, so that labels are as given. */
  const int64_t *starts; /* In host memory: each image's first row, then the number of rows. */
} sure_targets;

typedef struct {
  int64_t row; /* -1 if none is at fault. */
  unsigned faults;
  double values[5];
} sure_offender;

typedef struct {
  sure_status (*iou)(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                     const sure_tensor *out);
  /* The gradient of `own`, where `grad` is [own, others]. */
  sure_status (*iou_backward)(sure_context *ctx, const sure_tensor *own, const sure_tensor *others,
                              const sure_tensor *grad, const sure_tensor *out);
  sure_status (*survey_priors)(sure_context *ctx, sure_dtype real, const sure_tensor *priors,
                               bool *normalised, sure_offender *first);
  /* `faults` is contiguous uint8, or NULL. */
  sure_status (*survey_targets)(sure_context *ctx, sure_dtype real, const sure_tensor *table,
                                int64_t last_label, bool normalised, const sure_tensor *faults,
                                sure_offender *first);
} sure_boxes_kernels;

typedef struct {
  sure_tensor loc, conf, priors; /* Matching alone has only `priors`. */
  sure_targets targets;
  double variances[2], overlap_threshold, neg_pos_ratio;
} sure_multibox_problem;

typedef struct {
  /* There is one image, with at least one box. `classes` is int64. */
  sure_status (*match)(sure_context *ctx, const sure_multibox_problem *problem,
                       const sure_tensor *offsets, const sure_tensor *classes);
} sure_match_kernels;

typedef struct {
  /* Each prior's cross-entropy as background, into [B, P], and whether all predictions are finite.
   * `loc` is contiguous and real. */
  sure_status (*rate_background)(sure_context *ctx, const sure_multibox_problem *problem,
                                 const sure_tensor *background, bool *finite);
  /* May overwrite `background`. The losses are real and `selection` is int32. */
  sure_status (*loss)(sure_context *ctx, const sure_multibox_problem *problem,
                      const sure_tensor *background, bool finite, const sure_tensor *loc_loss,
                      const sure_tensor *conf_loss, const sure_tensor *selection);
} sure_multibox_kernels;

typedef struct {
  /* `selection` is contiguous, and `seeds` holds the two losses' real gradients. The results have
   * any float dtype and strides. */
  sure_status (*backward)(sure_context *ctx, const sure_multibox_problem *problem,
                          const sure_tensor *selection, const sure_tensor seeds[2],
                          const sure_tensor *grad_loc, const sure_tensor *grad_conf);
} sure_multibox_gradient_kernels;

typedef struct {
  sure_tensor loc, scores, priors;
  double variances[2], conf_threshold, nms_threshold;
} sure_detection_problem;

typedef struct {
  /* `keep` is int64 [N], of which the first `*kept` get filled. `idxs` may be NULL. */
  sure_status (*nms)(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                     const sure_tensor *idxs, double threshold, const sure_tensor *keep,
                     int64_t *kept);
  /* `out` starts as zeros. */
  sure_status (*detect)(sure_context *ctx, const sure_detection_problem *problem,
                        const sure_tensor *out);
} sure_suppress_kernels;

extern sure_variants sure_boxes_variants, sure_match_variants, sure_multibox_variants,
    sure_multibox_gradient_variants, sure_suppress_variants;

#endif
