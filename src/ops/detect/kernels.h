/* The kernel tables that detect.c and iou.c dispatch to, on the CPU or a GPU.
 *
 * A table is chosen by the dtype of the arithmetic, float32 or float64, called "real" here.
 * Unless stated, inputs have any dtype and strides, and results are contiguous and real. */
#ifndef SURE_OPS_DETECT_KERNELS_H
#define SURE_OPS_DETECT_KERNELS_H

#include "runtime/isa.h"

enum { SURE_MAX_BOXES = 1 << 26, SURE_MAX_CLASSES = 1 << 20 };

/* The ground truth of all images, concatenated. A row is (x1, y1, x2, y2, label). */
typedef struct {
  sure_tensor table;     /* [rows, 5], contiguous float64, so that labels are exact. */
  const int64_t *starts; /* In host memory: each image's first row, then the number of rows. */
  const int64_t *device_starts; /* The same on a GPU, from join_targets(). NULL for one image. */
  int64_t images;
} sure_targets;

/* The greatest label. `classes` counts the background, and is 0 if the operator has none. */
SURE_INLINE int64_t sure_last_label(int64_t classes) { return classes ? classes - 2 : INT32_MAX; }

typedef struct {
  sure_status (*iou)(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                     const sure_tensor *out);
  /* The gradient of `own`, where `grad` is [own, others]. */
  sure_status (*iou_backward)(sure_context *ctx, const sure_tensor *own, const sure_tensor *others,
                              const sure_tensor *grad, const sure_tensor *out);
  /* Copies `targets`, whose shapes are checked, to the rows that `joined` has for them. */
  sure_status (*join_targets)(sure_context *ctx, const sure_tensor *targets, sure_targets *joined);
  /* Refuses the first invalid prior, else the first invalid row of `targets`, which may be NULL.
   * Priors are normalised, and so must boxes be, if no centre lies beyond 2. A GPU only queues
   * this, as it does the checks of check/values.h. */
  sure_status (*check_matching)(sure_context *ctx, sure_dtype real, const sure_tensor *priors,
                                const sure_targets *targets, int64_t classes);
  /* `faults`, contiguous uint8, gets each row's bits of sure_fault, found in float32. */
  sure_status (*target_faults)(sure_context *ctx, const sure_tensor *table, int64_t last_label,
                               bool normalised, const sure_tensor *faults);
} sure_boxes_kernels;

typedef struct {
  sure_tensor loc, conf, priors; /* Matching alone has only `priors`. */
  sure_targets targets;
  double variances[2], overlap_threshold, neg_pos_ratio;
  bool check_finite;
} sure_multibox_problem;

typedef struct {
  /* There is one image, with at least one box. `classes` is int64. */
  sure_status (*match)(sure_context *ctx, const sure_multibox_problem *problem,
                       const sure_tensor *offsets, const sure_tensor *classes);
  /* background[b, p] = the cross-entropy of conf[b, p] against class 0, by which hard negatives
   * are ranked. Also finds whether all predictions are finite. `loc` is contiguous and real.
   * A GPU does not wait to know, and says that they are: it fails the call later if `check_finite`,
   * and otherwise leaves NaN in `background` for loss() to find. */
  sure_status (*background_loss)(sure_context *ctx, const sure_multibox_problem *problem,
                                 const sure_tensor *background, bool *finite);
  /* May overwrite `background`. The losses are real and `selection` is int32. */
  sure_status (*loss)(sure_context *ctx, const sure_multibox_problem *problem,
                      const sure_tensor *background, bool finite, const sure_tensor *loc_loss,
                      const sure_tensor *conf_loss, const sure_tensor *selection);
  /* `selection` is contiguous. `grad_losses` holds the real gradients of loc_loss and conf_loss.
   * The results have any float dtype and strides. */
  sure_status (*backward)(sure_context *ctx, const sure_multibox_problem *problem,
                          const sure_tensor *selection, const sure_tensor grad_losses[2],
                          const sure_tensor *grad_loc, const sure_tensor *grad_conf);
} sure_multibox_kernels;

typedef struct {
  sure_tensor loc, scores, priors;
  double variances[2], conf_threshold, nms_threshold;
} sure_detection_problem;

typedef struct {
  /* `keep` is int64 [N], and its first `*kept` entries are filled. `idxs` may be NULL. */
  sure_status (*nms)(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                     const sure_tensor *idxs, double threshold, const sure_tensor *keep,
                     int64_t *kept);
  /* `out` starts as zeros. */
  sure_status (*detect)(sure_context *ctx, const sure_detection_problem *problem,
                        const sure_tensor *out);
} sure_nms_kernels;

extern sure_variants sure_boxes_variants, sure_multibox_variants, sure_nms_variants;

#endif
