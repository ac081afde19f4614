/* The arithmetic of boxes and of the MultiBox loss, shared by the CPU and CUDA kernels.
 *
 * On the CPU each lane of a sure_vec holds one box. cuda/common.cuh includes this file with a
 * scalar sure_vec. */
#ifndef SURE_OPS_DETECT_FORMULAS_H
#define SURE_OPS_DETECT_FORMULAS_H

#ifndef __cplusplus
#include <math.h>

#include "simd/simd.h"
#include "sureops/detect.h"

/* cuda/common.cuh has scalar forms of these two. */
SURE_INLINE bool sure_any(sure_mask mask) { return sure_bits(mask) != 0; }

/* 2^-floor(log2(x)) for x >= 0, clamped to the normal numbers whose inverses are normal. */
SURE_INLINE sure_vec sure_inverse_power_of_2(sure_vec x) {
  const sure_real most = (sure_real)(sizeof(sure_real) == 4 ? 0x1p126 : 0x1p1022);
  const sure_vec clamped = sure_vmax(sure_vmin(x, sure_splat(most)), sure_splat(1 / most));
  return (sure_vec)((2 * SURE_EXPONENT_BIAS - ((sure_uvec)clamped >> SURE_FRACTION_BITS))
                    << SURE_FRACTION_BITS);
}
#endif

/* Four columns: a box's (x1, y1, x2, y2), a prior's (cx, cy, w, h), or encoded offsets. */
typedef struct {
  sure_vec of[4];
} sure_quads;

typedef struct {
  sure_vec x1, y1, x2, y2, area;
} sure_boxes;

SURE_INLINE sure_boxes sure_boxes_at(sure_vec x1, sure_vec y1, sure_vec x2, sure_vec y2) {
  return (sure_boxes){x1, y1, x2, y2, (x2 - x1) * (y2 - y1)};
}

SURE_INLINE sure_boxes sure_boxes_from(sure_quads q) {
  return sure_boxes_at(q.of[0], q.of[1], q.of[2], q.of[3]);
}

/* From (cx, cy, w, h) to corners. */
SURE_INLINE sure_boxes sure_prior_boxes(sure_quads prior) {
  const sure_vec cx = prior.of[0], cy = prior.of[1], w = prior.of[2], h = prior.of[3];
  return sure_boxes_at(cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2);
}

/* The overlap of [a1, a2] and [b1, b2], negative if they are disjoint. */
SURE_INLINE sure_vec sure_interval_overlap(sure_vec a1, sure_vec a2, sure_vec b1, sure_vec b2) {
  return sure_vmin(a2, b2) - sure_vmax(a1, b1);
}

SURE_INLINE sure_mask sure_bounds_overlap(const sure_boxes *a, const sure_boxes *b) {
  return sure_lt(a->x1, b->x2) & sure_lt(b->x1, a->x2) & sure_lt(a->y1, b->y2) &
         sure_lt(b->y1, a->y2);
}

SURE_INLINE sure_vec sure_intersection(const sure_boxes *a, const sure_boxes *b) {
  return sure_vmax(sure_splat(0), sure_interval_overlap(a->x1, a->x2, b->x1, b->x2)) *
         sure_vmax(sure_splat(0), sure_interval_overlap(a->y1, a->y2, b->y1, b->y2));
}

SURE_INLINE sure_vec sure_iou(const sure_boxes *a, const sure_boxes *b) {
  const sure_vec intersection = sure_intersection(a, b);
  return intersection / ((a->area + b->area) - intersection);
}

/* Whether a box is so large or so small that products of its sides may overflow or underflow.
 * NaN counts as extreme, and an empty box does not. */
SURE_INLINE sure_mask sure_is_extreme(const sure_boxes *box) {
  const sure_real most = (sure_real)(sizeof(sure_real) == 4 ? 0x1p80 : 0x1p900);
  const sure_vec area = sure_abs(box->area);
  const sure_mask is_empty = sure_eq(box->x1, box->x2) | sure_eq(box->y1, box->y2);
  return sure_not(sure_le(area, sure_splat(most)) &
                  (sure_le(sure_splat(1 / most), area) | is_empty));
}

/* A pair of boxes, with each axis multiplied by a power of 2 that brings its greatest coordinate
 * near 1. That is exact, and leaves the IoU as it is. The factors are 1 unless a box is extreme. */
typedef struct {
  sure_boxes a, b;
  sure_vec scale[2];
} sure_scaled_pair;

SURE_INLINE sure_vec sure_axis_scale(sure_mask extreme, sure_vec a1, sure_vec a2, sure_vec b1,
                                     sure_vec b2) {
  const sure_vec greatest =
      sure_vmax(sure_vmax(sure_abs(a1), sure_abs(a2)), sure_vmax(sure_abs(b1), sure_abs(b2)));
  return sure_select(extreme, sure_inverse_power_of_2(greatest), sure_splat(1));
}

SURE_INLINE sure_scaled_pair sure_rescale(const sure_boxes *a, const sure_boxes *b) {
  const sure_mask extreme = sure_is_extreme(a) | sure_is_extreme(b);
  if (!sure_any(extreme))
    return (sure_scaled_pair){*a, *b, {sure_splat(1), sure_splat(1)}};
  const sure_vec x = sure_axis_scale(extreme, a->x1, a->x2, b->x1, b->x2);
  const sure_vec y = sure_axis_scale(extreme, a->y1, a->y2, b->y1, b->y2);
  return (sure_scaled_pair){sure_boxes_at(a->x1 * x, a->y1 * y, a->x2 * x, a->y2 * y),
                            sure_boxes_at(b->x1 * x, b->y1 * y, b->x2 * x, b->y2 * y),
                            {x, y}};
}

/* sure_iou() for boxes of any size. It gives the same bits if neither is extreme. */
SURE_INLINE sure_vec sure_scaled_iou(const sure_boxes *a, const sure_boxes *b) {
  const sure_scaled_pair pair = sure_rescale(a, b);
  return sure_iou(&pair.a, &pair.b);
}

/* The part of the gradient of min(a, b) that goes to `a`. A tie splits it evenly, as in PyTorch. */
SURE_INLINE sure_vec sure_min_backward(sure_vec a, sure_vec b, sure_vec grad) {
  return sure_select(sure_lt(a, b), grad, sure_select(sure_eq(a, b), grad / 2, sure_splat(0)));
}

/* The backward pass of iou = I / U for one pair, where U = area(a) + area(b) - I:
 *
 *     d iou / d I = 1 / U + I / U^2        d iou / d area(a) = -I / U^2
 *
 * Adds the gradient through I to the corners of `sum`, and the other to its `area`. */
SURE_INLINE void sure_iou_backward_add(const sure_boxes *a, const sure_boxes *b, sure_vec grad,
                                       sure_boxes *sum) {
  const sure_vec zero = sure_splat(0);
  const sure_vec overlap_x = sure_interval_overlap(a->x1, a->x2, b->x1, b->x2);
  const sure_vec overlap_y = sure_interval_overlap(a->y1, a->y2, b->y1, b->y2);
  const sure_vec width = sure_vmax(zero, overlap_x), height = sure_vmax(zero, overlap_y);
  const sure_vec intersection = width * height, inverse = 1 / ((a->area + b->area) - intersection);
  const sure_vec minus_grad_area = grad * inverse * (intersection * inverse);
  const sure_vec grad_intersection = grad * inverse + minus_grad_area;
  const sure_vec grad_width =
      sure_select(sure_le(zero, overlap_x), grad_intersection * height, zero);
  const sure_vec grad_height =
      sure_select(sure_le(zero, overlap_y), grad_intersection * width, zero);
  sum->x1 -= sure_min_backward(b->x1, a->x1, grad_width);
  sum->y1 -= sure_min_backward(b->y1, a->y1, grad_height);
  sum->x2 += sure_min_backward(a->x2, b->x2, grad_width);
  sum->y2 += sure_min_backward(a->y2, b->y2, grad_height);
  sum->area -= minus_grad_area;
}

/* The gradient of the corners of `own`, once `sum` has all its pairs: the gradient of the area
 * is passed on through area = (x2 - x1) * (y2 - y1). */
SURE_INLINE sure_quads sure_corner_gradients(const sure_boxes *own, const sure_boxes *sum) {
  const sure_vec grad_x = sum->area * (own->y2 - own->y1), grad_y = sum->area * (own->x2 - own->x1);
  return (sure_quads){{sum->x1 - grad_x, sum->y1 - grad_y, sum->x2 + grad_x, sum->y2 + grad_y}};
}

/* Both steps for one pair of any size: adds the gradient of the corners of `a` to `sum`. */
SURE_INLINE void sure_scaled_iou_backward_add(const sure_boxes *a, const sure_boxes *b,
                                              sure_vec grad, sure_quads *sum) {
  const sure_scaled_pair pair = sure_rescale(a, b);
  const sure_vec zero = sure_splat(0);
  sure_boxes parts = {zero, zero, zero, zero, zero};
  sure_iou_backward_add(&pair.a, &pair.b, grad, &parts);
  const sure_quads corners = sure_corner_gradients(&pair.a, &parts);
  for (int c = 0; c < 4; c++)
    sum->of[c] += corners.of[c] * pair.scale[c % 2];
}

/* SSD's box coding. For x, and likewise for y:
 *
 *     offset of the centre = (centre - cx) / (v0 * w)
 *     offset of the size   = log(width / w) / v1
 */
SURE_INLINE sure_quads sure_encode(sure_quads box, sure_quads prior, const double variances[2]) {
  sure_quads offsets;
  for (int axis = 0; axis < 2; axis++) {
    const sure_vec low = box.of[axis], high = box.of[axis + 2], size = prior.of[axis + 2];
    offsets.of[axis] = ((low + high) / 2 - prior.of[axis]) / ((sure_real)variances[0] * size);
    offsets.of[axis + 2] = sure_log((high - low) / size) / (sure_real)variances[1];
  }
  return offsets;
}

/* The inverse of sure_encode(). */
SURE_INLINE sure_quads sure_decode(sure_quads offsets, sure_quads prior,
                                   const double variances[2]) {
  sure_quads box;
  for (int axis = 0; axis < 2; axis++) {
    const sure_vec size = prior.of[axis + 2];
    const sure_vec length = size * sure_exp(offsets.of[axis + 2] * (sure_real)variances[1]);
    box.of[axis] =
        (prior.of[axis] + offsets.of[axis] * (sure_real)variances[0] * size) - length / 2;
    box.of[axis + 2] = box.of[axis] + length;
  }
  return box;
}

/* The bits of sure_fault for one target, (x1, y1, x2, y2, label). */
SURE_INLINE unsigned sure_faults_of_target(const double row[5], int64_t last_label,
                                           bool normalised) {
  const double label = row[4];
  const bool is_integer = label >= 0 && label < 0x1p62 && label == (double)(int64_t)label;
  const unsigned faults = (unsigned)!(is_integer && (int64_t)label <= last_label)
                          << SURE_FAULT_LABEL;
  sure_real box[4];
  bool finite = true, in_pixels = false;
  for (int i = 0; i < 4; i++) {
    box[i] = (sure_real)row[i];
    finite &= isfinite(box[i]) != 0;
    in_pixels |= box[i] < -4 || box[i] > 4;
  }
  if (!finite)
    return faults | 1U << SURE_FAULT_NOT_FINITE;
  return faults | (unsigned)(box[2] <= box[0] || box[3] <= box[1]) << SURE_FAULT_NO_AREA |
         (unsigned)(in_pixels && normalised) << SURE_FAULT_PIXELS;
}

/* How many hard negatives an image gets: min(ceil(ratio * positives), its other priors). The
 * product is rounded to float32. */
SURE_INLINE int64_t sure_hard_negative_count(double ratio, int64_t positives, int64_t priors) {
  const double wanted = positives ? ceilf((float)ratio * (float)positives) : 0;
  return wanted < (double)(priors - positives) ? (int64_t)wanted : priors - positives;
}

/* The Huber loss with beta = 1: x^2 / 2 if |x| < 1, else |x| - 1 / 2. */
SURE_INLINE sure_vec sure_smooth_l1(sure_vec error) {
  const sure_vec d = sure_abs(error);
  return sure_select(sure_lt(d, sure_splat(1)), d * d / 2, d - (sure_real)0.5);
}

SURE_INLINE sure_vec sure_smooth_l1_derivative(sure_vec error) {
  return sure_vmin(sure_splat(1), sure_vmax(sure_splat(-1), error));
}

#endif
