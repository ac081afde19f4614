/* SSD's priors, matching, loss and decoding; non-maximum suppression; a checked gather.
 *
 * A box is (x1, y1, x2, y2) and a prior is (cx, cy, w, h). Inputs may have any real dtype.
 * Arithmetic and float results are float64 if the first tensor is, else float32, and thresholds
 * are rounded to that type. Every back end rounds each step of
 *
 *     iou = intersection / ((area(a) + area(b)) - intersection)
 *
 * so all agree on ties. A pair whose areas might overflow or underflow is first scaled by powers of
 * 2. A list of no boxes may have the shape [0].
 *
 * `variances` is two positive numbers (v0, v1), with which a box is encoded
 * against a prior as ((its centre - cx) / (v0 * w), the same in y, log(its width / w) / v1, the
 * same in y).
 *
 * Priors must be finite with w, h > 0, and there must be at least one. Boxes to match must be free
 * of every sure_fault. A call takes at most 2^26 priors, 2^26 boxes to match or suppress, and
 * 2^20 classes. */
#ifndef SUREOPS_DETECT_H
#define SUREOPS_DETECT_H

#include "sureops/core.h"

/** Makes SSD's priors: for each level, row and column, a square of side `min_sizes`, one of side
 *  sqrt(min_sizes * max_sizes), and for each aspect ratio a wide and a tall box of the first area.
 *  Everything is divided by `image_size`. The first five lists have one entry per level.
 *
 * @param ratio_counts  How many of `aspect_ratios` belong to each level.
 * @param clip          Whether to clamp all four columns to [0, 1].
 * @param out           [P, 4], float32, on the CPU.
 */
SURE_API sure_status sure_ssd_priors(sure_context *ctx, double image_size,
                                     const int64_t feature_maps[], int64_t feature_maps_count,
                                     const double steps[], int64_t steps_count,
                                     const double min_sizes[], int64_t min_sizes_count,
                                     const double max_sizes[], int64_t max_sizes_count,
                                     const int64_t ratio_counts[], int64_t ratio_counts_count,
                                     const double aspect_ratios[], int64_t aspect_ratios_count,
                                     bool clip, sure_tensor *out);

/** out[..., i, j] is the IoU of boxes1[..., i] and boxes2[..., j], where the leading batch axes
 *  broadcast. Values are not checked; 0 / 0 is NaN. */
SURE_API sure_status sure_box_iou(sure_context *ctx, const sure_tensor *boxes1,
                                  const sure_tensor *boxes2, sure_tensor *out);

/** The gradients of sure_box_iou(). Each has the shape and dtype of its boxes, but the batch axes
 *  of `grad`; or is NULL to skip it. Where a coordinate of two boxes is equal, each box gets half
 *  of its gradient. */
SURE_API sure_status sure_box_iou_backward(sure_context *ctx, const sure_tensor *boxes1,
                                           const sure_tensor *boxes2, const sure_tensor *grad,
                                           sure_tensor *grad_boxes1, sure_tensor *grad_boxes2);

/** What can be wrong with a box to match and its label. Bit 1 << fault stands for each. */
typedef enum sure_fault {
  SURE_FAULT_LABEL,      /**< Not a whole number in [0, classes - 2]. */
  SURE_FAULT_NOT_FINITE, /**< If set, the two below are not tested. */
  SURE_FAULT_NO_AREA,    /**< x2 <= x1 or y2 <= y1. */
  SURE_FAULT_PIXELS,     /**< A coordinate is outside [-4, 4], but no prior's centre exceeds 2. */
} sure_fault;

/** Finds the faults that sure_multibox_loss() would refuse in float32.
 *
 * @param targets     As for sure_multibox_loss().
 * @param num_classes At least 2; it counts the background.
 * @param pixels      Whether the priors will be in pixels, so that the boxes may be.
 * @param faults      uint8, one set of bits for each row of each target in turn.
 */
SURE_API sure_status sure_target_faults(sure_context *ctx, const sure_tensor targets[],
                                        int64_t targets_count, int64_t num_classes, bool pixels,
                                        sure_tensor *faults);

/** Gives each prior the box that it overlaps most, and calls it positive if that IoU reaches
 *  `overlap_threshold`. Then each box in turn takes over its own best prior, which becomes
 *  positive. The first wins every tie. With no boxes both results are 0.
 *
 * @param boxes   [G, 4].
 * @param labels  [G], whole numbers in [0, 2^31).
 * @param priors  [P, 4].
 * @param offsets [P, 4]: each prior's box, encoded.
 * @param classes [P], int64: label + 1 for a positive prior, else 0.
 */
SURE_API sure_status sure_match_priors(sure_context *ctx, const sure_tensor *boxes,
                                       const sure_tensor *labels, const sure_tensor *priors,
                                       double overlap_threshold, const double variances[],
                                       int64_t variances_count, sure_tensor *offsets,
                                       sure_tensor *classes);

/** Entries of `selection`. An entry g + 1 > 0 marks a positive prior, whose box is row g of all
 *  targets concatenated. NEGATIVE is a hard negative. DIVERGED fills it if the losses are NaN. */
enum { SURE_PRIOR_DIVERGED = -2, SURE_PRIOR_UNUSED = -1, SURE_PRIOR_NEGATIVE = 0 };

/** SSD's loss. In an image with n positive priors, `loc_loss` sums their smooth L1 distances from
 *  their offsets. `conf_loss` sums their cross-entropies and the ceil(neg_pos_ratio * n) greatest
 *  among the other priors. Both are divided by the batch's positives, if it has any.
 *
 * @param loc          [B, P, 4], floats.
 * @param conf         [B, P, C], float logits, with C >= 2. Class 0 is the background.
 * @param targets      B tensors [G, 5] of box and label, or of any shape without elements.
 * @param check_finite Whether NaN or infinity in `loc` or `conf` is refused. If not, it makes both
 *                     losses and all gradients NaN.
 * @param loc_loss, conf_loss 0-D.
 * @param selection    [B, P], int32, for the backward pass; or NULL.
 */
SURE_API sure_status sure_multibox_loss(sure_context *ctx, const sure_tensor *loc,
                                        const sure_tensor *conf, const sure_tensor *priors,
                                        const sure_tensor targets[], int64_t targets_count,
                                        const double variances[], int64_t variances_count,
                                        double overlap_threshold, double neg_pos_ratio,
                                        bool check_finite, sure_tensor *loc_loss,
                                        sure_tensor *conf_loss, sure_tensor *selection);

/** The gradients of sure_multibox_loss(), with the shapes and dtypes of `loc` and `conf`, given
 *  its `selection` and the 0-D gradients of the two losses. */
SURE_API sure_status sure_multibox_loss_backward(
    sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf, const sure_tensor *priors,
    const sure_tensor targets[], int64_t targets_count, const double variances[],
    int64_t variances_count, const sure_tensor *selection, const sure_tensor *grad_loc_loss,
    const sure_tensor *grad_conf_loss, sure_tensor *grad_loc, sure_tensor *grad_conf);

/** Greedy non-maximum suppression. Visits boxes by descending score, the first among equals, and
 *  keeps each one unless its IoU with a kept box of its group is above `iou_threshold`. Empty and
 *  inverted boxes are legal.
 *
 * @param boxes  [N, 4], finite.
 * @param scores [N], without NaN, compared in their own dtype.
 * @param idxs   [N], numbers or bools that name groups; or NULL for one group.
 * @param iou_threshold Any number. From 1 up all boxes stay; below 0 disjoint ones compete too.
 * @param keep   int64: the kept boxes in the order of their visits. The data decide its length.
 */
SURE_API sure_status sure_nms(sure_context *ctx, const sure_tensor *boxes,
                              const sure_tensor *scores, const sure_tensor *idxs,
                              double iou_threshold, sure_tensor *keep);

/** For each image and class but 0, decodes the `top_k` best priors that score above
 *  `conf_threshold`, and then suppresses as sure_nms() does.
 *
 * @param loc    [B, P, 4], finite floats.
 * @param scores [B, P, C], floats without NaN.
 * @param out    [B, C, top_k, 5]: rows of score and box, best first, then zeros.
 */
SURE_API sure_status sure_ssd_detect(sure_context *ctx, const sure_tensor *loc,
                                     const sure_tensor *scores, const sure_tensor *priors,
                                     int64_t top_k, double conf_threshold, double nms_threshold,
                                     const double variances[], int64_t variances_count,
                                     sure_tensor *out);

/** out[i, j, ...] = src[index[i, j, ...], j, ...] for `dim` 0, and so on, for any dtype.
 *
 * @param index int32 or int64, of the rank of `src`, and no larger on any axis but `dim`.
 * @param out   The shape of `index`. sure_reduce_slots() sums its gradient.
 */
SURE_API sure_status sure_gather(sure_context *ctx, const sure_tensor *src, int64_t dim,
                                 const sure_tensor *index, sure_tensor *out);

#endif
