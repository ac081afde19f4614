/* Rotated boxes: their exact overlap, non-maximum suppression, and the points inside them.
 *
 * A 3D box is (x, y, z, dx, dy, dz, heading): its centre, its full sizes, and the angle in radians
 * from +x towards +y of its dx side. Its footprint is the rectangle (x, y, dx, dy, heading).
 *
 * Boxes and points may have any real dtype, and any values. Arithmetic is float64 if any of them or
 * the features is, else float32. A float result that the caller supplies may have any float dtype,
 * and a bool one may be int32. A call takes at most 2^26 boxes and 2^31 - 1 points a cloud. */
#ifndef SUREOPS_BOXES3D_H
#define SUREOPS_BOXES3D_H

#include "sureops/core.h"

/** What to make of the area or volume that two boxes share. */
typedef enum sure_overlap_mode {
  SURE_OVERLAP_MODE_IOU,          /**< Divide it by that of their union. */
  SURE_OVERLAP_MODE_IOF,          /**< Divide it by that of the first box. */
  SURE_OVERLAP_MODE_INTERSECTION, /**< Leave it as it is. */
} sure_overlap_mode;

/** The exact overlap of each pair of footprints, or of 3D boxes.
 *
 * A box overlaps nothing if a size is not positive, or if a value, or its area or volume, is not
 * finite. Without `volumes`, z and dz play no part.
 *
 * @param boxes1, boxes2 [N, 7] and [M, 7]. Without `volumes`, both may be footprints [N, 5].
 * @param aligned        Compares only boxes1[i] with boxes2[i].
 * @param eps            At least 0. A smaller divisor is replaced by it.
 * @param out            [N, M], or [N] if `aligned`.
 */
SURE_API sure_status sure_rotated_iou(sure_context *ctx, const sure_tensor *boxes1,
                                      const sure_tensor *boxes2, bool volumes, bool aligned,
                                      sure_overlap_mode mode, double eps, sure_tensor *out);

/** Greedy non-maximum suppression. Visits boxes by descending score, the first among equals, and
 *  keeps each one unless the IoU of its footprint with a kept one is above `iou_threshold`.
 *
 * @param boxes          [N, 7] or [N, 5].
 * @param scores         [N], without NaN; or NULL to visit the boxes in order.
 * @param iou_threshold  Any number. It is rounded to the dtype of the arithmetic.
 * @param ignore_heading Takes every heading as 0.
 * @param eps            As for sure_rotated_iou().
 * @param keep           int64: the kept boxes in the order of their visits. The data decide its
 *                       length.
 */
SURE_API sure_status sure_rotated_nms(sure_context *ctx, const sure_tensor *boxes,
                                      const sure_tensor *scores, double iou_threshold,
                                      bool ignore_heading, double eps, sure_tensor *keep);

/** For each point, the first box that holds it, or -1.
 *
 * A point at (u, v, w) in a box's own frame is inside if |u| < dx / 2 + margin,
 * |v| < dy / 2 + margin and |w| <= dz / 2. A NaN is never inside.
 *
 * @param points, boxes [P, 3] and [N, 7], or batches [B, P, 3] and [B, N, 7].
 * @param margin        Not NaN.
 * @param out           [P] or [B, P], int64.
 */
SURE_API sure_status sure_points_in_boxes(sure_context *ctx, const sure_tensor *points,
                                          const sure_tensor *boxes, double margin,
                                          sure_tensor *out);

/** The same for every pair: `out` is bool, [N, P] or [B, N, P]. */
SURE_API sure_status sure_points_in_boxes_mask(sure_context *ctx, const sure_tensor *points,
                                               const sure_tensor *boxes, double margin,
                                               sure_tensor *out);

typedef enum sure_cell_reduce {
  SURE_CELL_REDUCE_MAX, /**< The first point wins a tie, and a NaN beats any number. */
  SURE_CELL_REDUCE_MEAN,
} sure_cell_reduce;

/** RoI-aware pooling (Part-A2): divides each box into a grid, and pools the features of the first
 *  `max_points` points in each cell. An empty cell gets 0.
 *
 * A point inside a box, as for sure_points_in_boxes(), is in cell trunc((u + dx / 2) / (dx / X))
 * along x, clamped to [0, X - 1], or 0 if dx is; and likewise along y and z.
 *
 * @param points, features, boxes [P, 3], floats [P, C], and [N, 7].
 * @param grid       (X, Y, Z). Each lies in [1, 2^20], and their product is below 2^31.
 * @param max_points At least 0.
 * @param pooled     [N, X, Y, Z, C], dtype of `features`.
 * @param argmax     The same shape, int32; or NULL. The point that has each maximum, else -1.
 * @param lists      [N, X, Y, Z, 1 + max_points], int32; or NULL. For each cell the number of its
 *                   pooled points, then those in ascending order, then zeros.
 */
SURE_API sure_status sure_roiaware_pool3d(sure_context *ctx, const sure_tensor *points,
                                          const sure_tensor *features, const sure_tensor *boxes,
                                          const int64_t grid[], int64_t grid_count,
                                          int64_t max_points, double margin,
                                          sure_cell_reduce reduce, sure_tensor *pooled,
                                          sure_tensor *argmax, sure_tensor *lists);

/** The gradient of sure_roiaware_pool3d() for its features. A maximum needs only `argmax`, and a
 *  mean only `lists`; the other is ignored.
 *
 * @param features      It is checked, but never read.
 * @param grad_features Its shape and dtype.
 */
SURE_API sure_status sure_roiaware_pool3d_backward(
    sure_context *ctx, const sure_tensor *grad_pooled, const sure_tensor *argmax,
    const sure_tensor *lists, const sure_tensor *features, sure_cell_reduce reduce,
    sure_tensor *grad_features);

/** Point cloud region pooling (PointRCNN): gathers `num_samples` points of each box. With `count`
 *  points inside, in ascending order, sample s is number s % count. An empty box gets zeros.
 *
 * @param points, features, boxes [P, 3], floats [P, C], and [N, 7]; or batches [B, ...] of them.
 * @param num_samples At least 1.
 * @param pooled      [N, num_samples, 3 + C], or [B, ...]: each sample's coordinates and features.
 * @param empty       [N] or [B, N], bool: whether the box holds no point.
 */
SURE_API sure_status sure_roipoint_pool3d(sure_context *ctx, const sure_tensor *points,
                                          const sure_tensor *features, const sure_tensor *boxes,
                                          int64_t num_samples, double margin, sure_tensor *pooled,
                                          sure_tensor *empty);

#endif
