/* The operators of two-stage and dense detectors: RoIAlign, RoIPool, soft non-maximum suppression,
 * boxes that include their last pixel, and the sigmoid focal loss.
 *
 * Arithmetic is float64 if the first tensor is, else float32. Float results have its dtype.
 *
 * A region of interest (RoI) is a row (image, x1, y1, x2, y2) of `rois` [K, 5], which may have any
 * real dtype. Its values must be finite, and `image` a whole number in [0, N). Multiplied by
 * `spatial_scale`, the corners are in pixels of `input` [N, C, H, W]. Each RoI is divided into
 * PH x PW bins, which `output_size` gives, and the result is [K, C, PH, PW]. N, C, H, W and K may
 * be 0.
 *
 * Limits: 2^20 for H and W, 2^30 for H * W, 2^15 for PH and PW, and 2^10 for `sampling_ratio`. */
#ifndef SUREOPS_REGIONS_H
#define SUREOPS_REGIONS_H

#include "sureops/core.h"

/** Joins one tensor [k, 4] of boxes for each image into `rois`. They are float64 if the first is,
 *  else float32. */
SURE_API sure_status sure_boxes_to_rois(sure_context *ctx, const sure_tensor boxes[],
                                        int64_t boxes_count, sure_tensor *rois);

/** Averages bilinear samples in each bin, as torchvision's roi_align does. On each axis, bin p has
 *  g samples, at start + p * bin + (s + 0.5) * bin / g, where bin = size / PW.
 *
 * A sample beyond [-1, W] is 0 but counts. Any other is clamped to [0, W - 1]. A bin without
 * samples is 0.
 *
 * @param sampling_ratio g if it is positive; otherwise g = ceil(bin).
 * @param aligned        If set, both ends move by -0.5 after scaling. If not, size is at least 1.
 */
SURE_API sure_status sure_roi_align(sure_context *ctx, const sure_tensor *input,
                                    const sure_tensor *rois, const int64_t output_size[],
                                    int64_t output_size_count, double spatial_scale,
                                    int64_t sampling_ratio, bool aligned, sure_tensor *out);

/** The gradient of sure_roi_align() for an input of `input_shape`. */
SURE_API sure_status sure_roi_align_backward(sure_context *ctx, const sure_tensor *grad_output,
                                             const sure_tensor *rois, const int64_t input_shape[],
                                             int64_t input_shape_count, const int64_t output_size[],
                                             int64_t output_size_count, double spatial_scale,
                                             int64_t sampling_ratio, bool aligned,
                                             sure_tensor *grad_input);

/** sure_roi_align() with the first greatest sample of each bin, in row order, in place of their
 *  mean. NaN never wins. A bin whose samples are all NaN or -infinity gives the lowest finite
 * number.
 *
 * @param argmax_y, argmax_x In the shape of `out`, and the dtype of the arithmetic: the winner's
 *                           position before it is clamped, or (-1, -1) if there is none. A winner
 * at that very place gets the next greater x.
 */
SURE_API sure_status sure_roi_align_max(sure_context *ctx, const sure_tensor *input,
                                        const sure_tensor *rois, const int64_t output_size[],
                                        int64_t output_size_count, double spatial_scale,
                                        int64_t sampling_ratio, bool aligned, sure_tensor *out,
                                        sure_tensor *argmax_y, sure_tensor *argmax_x);

/** The gradient of sure_roi_align_max() for an input of `input_shape`. The winners' positions are
 *  floats of any dtype and value. */
SURE_API sure_status sure_roi_align_max_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *rois,
    const sure_tensor *argmax_y, const sure_tensor *argmax_x, const int64_t input_shape[],
    int64_t input_shape_count, const int64_t output_size[], int64_t output_size_count,
    sure_tensor *grad_input);

/** Takes the maximum of each bin: the first in row order, and never a NaN. An empty bin gives 0. In
 *  one whose pixels are all NaN or -infinity, none wins, and it gives the lowest finite number.
 *
 * @param rounded If set, as in torchvision: both ends are rounded, halves away from 0, and bin p is
 *                start + [floor(p * bin), ceil((p + 1) * bin)), where bin = max(end - start + 1, 1)
 *                / PW. If not, as in mmcv: bin = ((x2 + 1) * scale - start) / PW, and bin p is
 *                [floor(p * bin + start), ceil((p + 1) * bin + start)), or empty unless bin > 0.
 * @param argmax  int32, in the shape of `out`: the winner's y * W + x, or -1.
 */
SURE_API sure_status sure_roi_pool(sure_context *ctx, const sure_tensor *input,
                                   const sure_tensor *rois, const int64_t output_size[],
                                   int64_t output_size_count, double spatial_scale, bool rounded,
                                   sure_tensor *out, sure_tensor *argmax);

/** The gradient of sure_roi_pool() for an input of `input_shape`, given its `argmax`, which may
 *  also be int64. */
SURE_API sure_status sure_roi_pool_backward(sure_context *ctx, const sure_tensor *grad_output,
                                            const sure_tensor *rois, const sure_tensor *argmax,
                                            const int64_t input_shape[], int64_t input_shape_count,
                                            const int64_t output_size[], int64_t output_size_count,
                                            sure_tensor *grad_input);

typedef enum sure_keep_order {
  SURE_KEEP_ORDER_SCORE, /**< The best box first. */
  SURE_KEEP_ORDER_INDEX, /**< Ascending. */
} sure_keep_order;

/** sure_nms() for boxes that include the pixel (x2, y2): it adds 1 to both of those. */
SURE_API sure_status sure_pixel_nms(sure_context *ctx, const sure_tensor *boxes,
                                    const sure_tensor *scores, const sure_tensor *idxs,
                                    double iou_threshold, sure_keep_order order, sure_tensor *keep);

/** The factor by which soft NMS lowers the score of a box, from its IoU with a kept one. */
typedef enum sure_decay {
  SURE_DECAY_NAIVE,    /**< 0 if IoU >= iou_threshold, else 1. */
  SURE_DECAY_LINEAR,   /**< 1 - IoU if IoU >= iou_threshold, else 1. */
  SURE_DECAY_GAUSSIAN, /**< exp(-IoU^2 / sigma). */
} sure_decay;

/** Soft non-maximum suppression. It repeatedly keeps the best box that is left, lowers the scores
 *  of the others, and drops those that are then below `min_score`.
 *
 * Of equal scores the first in the list wins. As in mmcv, the list's first box takes the place of a
 * kept one, and its last box that of a dropped one. Boxes that share no area have an IoU of 0.
 * Arithmetic is float64 if `boxes` or `scores` is. The time grows with the square of a group's
 * size.
 *
 * @param boxes, idxs As for sure_nms(). Each group is a list of its own.
 * @param scores      [N], finite.
 * @param sigma       Positive, if `method` uses it.
 * @param pixels      Whether boxes include their last pixel, as for sure_pixel_nms().
 * @param keep        int64: the boxes in the order in which they were kept. With `idxs`, they are
 *                    by descending final score, and then by descending group.
 * @param kept_scores Their final scores, in the dtype of the arithmetic.
 */
SURE_API sure_status sure_soft_nms(sure_context *ctx, const sure_tensor *boxes,
                                   const sure_tensor *scores, const sure_tensor *idxs,
                                   double iou_threshold, sure_decay method, double sigma,
                                   double min_score, bool pixels, sure_tensor *keep,
                                   sure_tensor *kept_scores);

/** What the area that two boxes share is divided by. */
typedef enum sure_overlap_base {
  SURE_OVERLAP_BASE_UNION, /**< The area of their union, which gives the IoU. */
  SURE_OVERLAP_BASE_FIRST, /**< That of the first box. */
} sure_overlap_base;

/** The overlap of each pair of boxes: intersection / max(base, p), where p is 1 with `pixels`, else
 *  0, and is added to every width and height. Values are not checked; 0 / 0 is NaN.
 *
 * @param boxes1, boxes2 [N, 4] and [M, 4], of any real dtype; or [0] for no boxes.
 * @param aligned        Compares only boxes1[i] with boxes2[i].
 * @param out            [N, M], or [N] if `aligned`, in the dtype of the arithmetic.
 */
SURE_API sure_status sure_box_overlaps(sure_context *ctx, const sure_tensor *boxes1,
                                       const sure_tensor *boxes2, sure_overlap_base base,
                                       bool aligned, bool pixels, sure_tensor *out);

/** The result of a loss has the shape of its input, or else is 0-D. */
typedef enum sure_loss_reduction {
  SURE_LOSS_REDUCTION_NONE,
  SURE_LOSS_REDUCTION_SUM,
  SURE_LOSS_REDUCTION_MEAN, /**< Over all elements; NaN if there are none. */
} sure_loss_reduction;

/** The focal loss of logits x with targets t. With p = sigmoid(x), an element costs
 *
 *     (alpha * t + (1 - alpha) * (1 - t)) * (t * (1 - p) + (1 - t) * p)^gamma
 *         * -(t * log(p) + (1 - t) * log(1 - p))
 *
 * @param inputs  Floats of any shape.
 * @param targets The same shape: numbers in [0, 1], which is not checked, or bools.
 * @param alpha   Finite. If it is negative, the first factor is left out.
 * @param gamma   Finite, and at least 0.
 */
SURE_API sure_status sure_sigmoid_focal_loss(sure_context *ctx, const sure_tensor *inputs,
                                             const sure_tensor *targets, double alpha, double gamma,
                                             sure_loss_reduction reduction, sure_tensor *out);

/** The gradients of sure_sigmoid_focal_loss(). Each has the shape and dtype of its tensor, and may
 *  be NULL. Only float `targets` have one. */
SURE_API sure_status sure_sigmoid_focal_loss_backward(sure_context *ctx, const sure_tensor *inputs,
                                                      const sure_tensor *targets, double alpha,
                                                      double gamma, sure_loss_reduction reduction,
                                                      const sure_tensor *grad_output,
                                                      sure_tensor *grad_inputs,
                                                      sure_tensor *grad_targets);

/** sure_sigmoid_focal_loss() with a class for each row, in place of one-hot targets.
 *
 * @param inputs      [n, C].
 * @param targets     [n], int32 or int64, at most C.
 * @param weight      [C], floats that scale each row by its class, which it must have; or NULL.
 * @param first_class The target that stands for column 0. With 0, as in mmcv, C and negative
 *                    targets are the background. With 1, as in maskrcnn-benchmark, 0 is the
 *                    background, and a row with a negative target costs nothing.
 */
SURE_API sure_status sure_class_focal_loss(sure_context *ctx, const sure_tensor *inputs,
                                           const sure_tensor *targets, const sure_tensor *weight,
                                           double alpha, double gamma, int64_t first_class,
                                           sure_loss_reduction reduction, sure_tensor *out);

/** The gradient of sure_class_focal_loss(), with the shape and dtype of `inputs`. */
SURE_API sure_status sure_class_focal_loss_backward(
    sure_context *ctx, const sure_tensor *inputs, const sure_tensor *targets,
    const sure_tensor *weight, double alpha, double gamma, int64_t first_class,
    sure_loss_reduction reduction, const sure_tensor *grad_output, sure_tensor *grad_inputs);

#endif
