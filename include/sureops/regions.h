/* The operators of two-stage and dense detectors: RoIAlign, RoIPool, non-maximum suppression of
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
