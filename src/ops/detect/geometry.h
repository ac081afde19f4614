/* The arithmetic of boxes, one to a lane. geometry.cuh reads it too, with a thread for a lane. */
#ifndef SURE_OPS_DETECT_GEOMETRY_H
#define SURE_OPS_DETECT_GEOMETRY_H

#ifndef __cplusplus
#include "simd/simd.h"
#endif

/* Four columns: a box's corners, a prior's (cx, cy, w, h), or offsets. */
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

SURE_INLINE sure_boxes sure_prior_boxes(sure_quads prior) {
  const sure_vec cx = prior.of[0], cy = prior.of[1], w = prior.of[2], h = prior.of[3];
  return sure_boxes_at(cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2);
}

/* The length that two intervals share, negative if they are apart. */
SURE_INLINE sure_vec sure_shared_length(sure_vec a1, sure_vec a2, sure_vec b1, sure_vec b2) {
  return sure_vmin(a2, b2) - sure_vmax(a1, b1);
}

SURE_INLINE sure_vec sure_shared_area(const sure_boxes *a, const sure_boxes *b) {
  return sure_vmax(sure_splat(0), sure_shared_length(a->x1, a->x2, b->x1, b->x2)) *
         sure_vmax(sure_splat(0), sure_shared_length(a->y1, a->y2, b->y1, b->y2));
}

SURE_INLINE sure_vec sure_iou(const sure_boxes *a, const sure_boxes *b) {
  const sure_vec shared = sure_shared_area(a, b);
  return shared / ((a->area + b->area) - shared);
}

/* All of `grad` where `a` is below `b`, and half of it where they tie. */
SURE_INLINE sure_vec sure_share_if_less(sure_vec a, sure_vec b, sure_vec grad) {
  return sure_select(sure_lt(a, b), grad, sure_select(sure_eq(a, b), grad / 2, sure_splat(0)));
}

/* Adds one pair's gradients for the corners of `a` through the shared area, and for its area. */
SURE_INLINE void sure_add_pair(const sure_boxes *a, const sure_boxes *b, sure_vec grad,
                               sure_boxes *sum) {
  const sure_vec zero = sure_splat(0);
  const sure_vec across = sure_shared_length(a->x1, a->x2, b->x1, b->x2);
  const sure_vec down = sure_shared_length(a->y1, a->y2, b->y1, b->y2);
  const sure_vec width = sure_vmax(zero, across), height = sure_vmax(zero, down);
  const sure_vec shared = width * height, inverse = 1 / ((a->area + b->area) - shared);
  const sure_vec of_union = grad * inverse * (shared * inverse);
  const sure_vec of_shared = grad * inverse + of_union;
  const sure_vec of_width = sure_select(sure_le(zero, across), of_shared * height, zero);
  const sure_vec of_height = sure_select(sure_le(zero, down), of_shared * width, zero);
  sum->x1 -= sure_share_if_less(b->x1, a->x1, of_width);
  sum->y1 -= sure_share_if_less(b->y1, a->y1, of_height);
  sum->x2 += sure_share_if_less(a->x2, b->x2, of_width);
  sum->y2 += sure_share_if_less(a->y2, b->y2, of_height);
  sum->area -= of_union;
}

/* The gradient of the corners of `own`, from the sum over its pairs. */
SURE_INLINE sure_quads sure_corner_gradients(const sure_boxes *own, const sure_boxes *sum) {
  const sure_vec of_x = sum->area * (own->y2 - own->y1), of_y = sum->area * (own->x2 - own->x1);
  return (sure_quads){{sum->x1 - of_x, sum->y1 - of_y, sum->x2 + of_x, sum->y2 + of_y}};
}

SURE_INLINE sure_quads sure_encode(sure_quads box, sure_quads prior, const double variances[2]) {
  sure_quads offsets;
  for (int axis = 0; axis < 2; axis++) {
    const sure_vec low = box.of[axis], high = box.of[axis + 2], size = prior.of[axis + 2];
    offsets.of[axis] = ((low + high) / 2 - prior.of[axis]) / ((sure_real)variances[0] * size);
    offsets.of[axis + 2] = sure_log((high - low) / size) / (sure_real)variances[1];
  }
  return offsets;
}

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

#endif
