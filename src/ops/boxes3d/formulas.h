/* The geometry of rotated boxes, shared by the CPU and CUDA kernels. README.md derives it.
 *
 * On the CPU each lane of a sure_vec holds one box or point. cuda/common.cuh includes this file
 * with a scalar sure_vec. */
#ifndef SURE_OPS_BOXES3D_FORMULAS_H
#define SURE_OPS_BOXES3D_FORMULAS_H

#ifndef __cplusplus
#include "ops/boxes3d/kernels.h"
#include "simd/simd.h"
#endif

typedef struct {
  sure_vec x, y, z;
} sure_xyz;

typedef struct {
  sure_xyz centre, half; /* Half the sizes. */
  sure_vec cos, sin;     /* Of the heading. */
} sure_box3d;

/* An axis-aligned rectangle round a footprint. */
typedef struct {
  sure_vec x1, y1, x2, y2;
} sure_envelope;

SURE_INLINE sure_vec sure_clamp_around_0(sure_vec x, sure_vec limit) {
  return sure_vmin(sure_vmax(x, -limit), limit);
}

SURE_INLINE sure_vec sure_footprint_area(const sure_box3d *box) {
  return (box->half.x * 2) * (box->half.y * 2);
}

/* The area, for a box that sure_solid_box() has made 1 high. */
SURE_INLINE sure_vec sure_box_volume(const sure_box3d *box) {
  return sure_footprint_area(box) * (box->half.z * 2);
}

/* The box as overlaps see it. One that overlaps nothing becomes a point at the origin, and without
 * `volumes` all others become 1 high at z = 0. */
SURE_INLINE sure_box3d sure_solid_box(sure_box3d box, bool volumes) {
  const sure_vec zero = sure_splat(0);
  if (!volumes) {
    box.centre.z = zero;
    box.half.z = sure_splat((sure_real)0.5);
  }
  /* x * 0 is 0 for a finite x, and NaN for any other. */
  const sure_vec zero_if_finite = box.centre.x * 0 + box.centre.y * 0 + box.centre.z * 0 +
                                  box.cos * 0 + sure_box_volume(&box) * 0;
  const sure_mask valid = sure_eq(zero_if_finite, zero) &
                          sure_lt(zero, sure_vmin(sure_vmin(box.half.x, box.half.y), box.half.z));
  const sure_box3d solid = {
      {sure_select(valid, box.centre.x, zero), sure_select(valid, box.centre.y, zero),
       sure_select(valid, box.centre.z, zero)},
      {sure_select(valid, box.half.x, zero), sure_select(valid, box.half.y, zero),
       sure_select(valid, box.half.z, zero)},
      sure_select(valid, box.cos, zero),
      sure_select(valid, box.sin, zero)};
  return solid;
}

/* Rounded outwards, so it may rule out pairs and points before the exact formulas see them. It is
 * inverted, and so meets nothing, unless both sizes are positive. */
SURE_INLINE sure_envelope sure_envelope_of(const sure_box3d *box) {
  const sure_real slack = (sure_real)(sizeof(sure_real) == 4 ? 0x1p-20 : 0x1p-49);
  const sure_vec c = sure_abs(box->cos), s = sure_abs(box->sin), top = sure_splat(SURE_REAL_TOP);
  const sure_vec sides = box->half.x + box->half.y;
  const sure_vec reach_x =
      c * box->half.x + s * box->half.y + (sure_abs(box->centre.x) + sides) * slack;
  const sure_vec reach_y =
      s * box->half.x + c * box->half.y + (sure_abs(box->centre.y) + sides) * slack;
  const sure_mask has_area =
      sure_lt(sure_splat(0), box->half.x) & sure_lt(sure_splat(0), box->half.y);
  /* A NaN, as from 0 times an infinite size, gives way to the infinity. */
  const sure_envelope envelope = {
      sure_select(has_area, sure_vmax(box->centre.x - reach_x, -top), top),
      sure_select(has_area, sure_vmax(box->centre.y - reach_y, -top), top),
      sure_select(has_area, sure_vmin(box->centre.x + reach_x, top), -top),
      sure_select(has_area, sure_vmin(box->centre.y + reach_y, top), -top)};
  return envelope;
}

SURE_INLINE sure_mask sure_envelopes_meet(const sure_envelope *a, const sure_envelope *b) {
  return sure_lt(a->x1, b->x2) & sure_lt(b->x1, a->x2) & sure_lt(a->y1, b->y2) &
         sure_lt(b->y1, a->y2);
}

/* `point` in the frame of `box`. Subtracting first keeps the precision far from the origin. */
SURE_INLINE sure_xyz sure_in_frame_of(const sure_box3d *box, const sure_xyz *point) {
  const sure_vec x = point->x - box->centre.x, y = point->y - box->centre.y;
  const sure_xyz local = {x * box->cos + y * box->sin, y * box->cos - x * box->sin,
                          point->z - box->centre.z};
  return local;
}

/* The integral of -y dx along the edge from (x0, y0) to (x1, y1), after clamping each of its
 * points to the rectangle |x| <= half->x, |y| <= half->y. */
SURE_INLINE sure_vec sure_clamped_edge_integral(const sure_xyz *half, sure_vec x0, sure_vec y0,
                                                sure_vec x1, sure_vec y1) {
  const sure_real one_half = (sure_real)0.5;
  const sure_vec from = sure_clamp_around_0(x0, half->x), to = sure_clamp_around_0(x1, half->x);
  const sure_vec run = x1 - x0, rise = y1 - y0;
  /* The heights at the ends of the part that lies between the rectangle's sides. */
  const sure_vec a = y0 + (from - x0) / run * rise, b = y1 + (to - x1) / run * rise;
  const sure_vec clamped_a = sure_clamp_around_0(a, half->y);
  const sure_vec clamped_b = sure_clamp_around_0(b, half->y);
  const sure_vec middle = (clamped_a + clamped_b) * one_half;
  const sure_vec share_inside = (clamped_b - clamped_a) / (b - a);
  const sure_vec mean_height = sure_select(sure_eq(clamped_a, clamped_b), middle,
                                           middle + share_inside * ((a + b) * one_half - middle));
  return sure_select(sure_eq(from, to), sure_splat(0), (from - to) * mean_height);
}

/* The area that two footprints share, by Green's theorem in the frame of the first. */
SURE_INLINE sure_vec sure_shared_area(const sure_box3d *a, const sure_box3d *b) {
  const sure_vec zero = sure_splat(0);
  const sure_xyz at = sure_in_frame_of(a, &b->centre);
  /* The turn from a to b. cos^2 + sin^2 is only near 1, and equal boxes must give exactly 1. */
  const sure_vec s = b->sin * a->cos - b->cos * a->sin;
  const sure_vec c =
      sure_select(sure_eq(s, zero), sure_splat(1), a->cos * b->cos + a->sin * b->sin);
  /* From b's centre to two adjacent corners. The other two are opposite. */
  const sure_vec ux = c * b->half.x, uy = s * b->half.x, vx = -s * b->half.y, vy = c * b->half.y;
  /* Separating axes. The integrals of disjoint boxes cancel only up to rounding. */
  const sure_vec abs_c = sure_abs(c), abs_s = sure_abs(s);
  const sure_mask touch =
      sure_lt(sure_abs(at.x), a->half.x + sure_abs(ux) + sure_abs(vx)) &
      sure_lt(sure_abs(at.y), a->half.y + sure_abs(uy) + sure_abs(vy)) &
      sure_lt(sure_abs(at.x * c + at.y * s), b->half.x + abs_c * a->half.x + abs_s * a->half.y) &
      sure_lt(sure_abs(at.y * c - at.x * s), b->half.y + abs_s * a->half.x + abs_c * a->half.y);
  const sure_vec most =
      sure_select(touch, sure_vmin(sure_footprint_area(a), sure_footprint_area(b)), zero);
  const sure_vec x[] = {at.x + (ux + vx), at.x - (ux - vx), at.x - (ux + vx), at.x + (ux - vx)};
  const sure_vec y[] = {at.y + (uy + vy), at.y - (uy - vy), at.y - (uy + vy), at.y + (uy - vy)};
  sure_vec edges[4];
  SURE_UNROLL for (int i = 0; i < 4; i++) {
    edges[i] = sure_clamped_edge_integral(&a->half, x[i], y[i], x[(i + 1) % 4], y[(i + 1) % 4]);
  }
  return sure_vmin(sure_vmax((edges[0] + edges[2]) + (edges[1] + edges[3]), zero), most);
}

/* The result of sure_rotated_iou() for two results of sure_solid_box(). */
SURE_INLINE sure_vec sure_overlap_of(const sure_box3d *a, const sure_box3d *b,
                                     sure_overlap_mode mode, sure_real eps) {
  const sure_vec zero = sure_splat(0);
  const sure_vec height = sure_vmin(a->half.z + b->half.z - sure_abs(a->centre.z - b->centre.z),
                                    sure_vmin(a->half.z, b->half.z) * 2);
  const sure_vec shared = sure_shared_area(a, b) * sure_vmax(height, zero);
  if (mode == SURE_OVERLAP_MODE_INTERSECTION)
    return shared;
  const sure_vec whole = mode == SURE_OVERLAP_MODE_IOF
                             ? sure_box_volume(a)
                             : sure_box_volume(a) + (sure_box_volume(b) - shared);
  return sure_select(sure_lt(zero, shared), shared / sure_vmax(whole, sure_splat(eps)), zero);
}

/* The box with the margin added to its footprint, as sure_is_inside() takes it. */
SURE_INLINE sure_box3d sure_widened_box(sure_box3d box, sure_real margin) {
  box.half.x += margin;
  box.half.y += margin;
  return box;
}

/* `local` is a point in the box's frame. */
SURE_INLINE sure_mask sure_is_inside(const sure_box3d *widened, const sure_xyz *local) {
  return sure_lt(sure_abs(local->x), widened->half.x) &
         sure_lt(sure_abs(local->y), widened->half.y) &
         sure_le(sure_abs(local->z), widened->half.z);
}

SURE_INLINE sure_mask sure_holds_point(const sure_box3d *widened, const sure_xyz *point) {
  const sure_xyz local = sure_in_frame_of(widened, point);
  return sure_is_inside(widened, &local);
}

/* Which of `cells` equal parts of [-half, half] holds `local`, once this is truncated. */
SURE_INLINE sure_vec sure_cell_along(sure_vec local, sure_vec half, sure_real cells) {
  const sure_vec zero = sure_splat(0), cell = (local + half) / (half * 2 / cells);
  return sure_select(sure_eq(half, zero), zero,
                     sure_vmin(sure_vmax(cell, zero), sure_splat(cells - 1)));
}

/* Whether a later point's `value` replaces a cell's maximum so far. */
SURE_INLINE bool sure_beats_maximum(sure_real value, sure_real best) {
  return !(value <= best) & (best == best);
}

#endif
