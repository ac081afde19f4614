/* Where samples lie, for both the CPU and CUDA. On each axis of either operator,
 *
 *     position = (origin - shift) + (tap + point) * factor
 *
 * `origin` and `shift` belong to the query, `tap` and `factor` to the sample's number, and `point`
 * is the caller's location or offset. Each step is rounded, so all back ends pick the same pixels.
 */
#ifndef SURE_OPS_ATTENTION_FORMULAS_H
#define SURE_OPS_ATTENTION_FORMULAS_H

#include "ops/attention/kernels.h"

/* The rows of `value` that hold one map. */
typedef struct {
  int64_t size[2], start;
} sure_level;

SURE_INLINE sure_level sure_level_at(const sure_attention_problem *p, int64_t level) {
  const sure_level found = {{p->level_shapes[2 * level], p->level_shapes[2 * level + 1]},
                            p->level_starts[level]};
  return found;
}

SURE_INLINE int64_t sure_level_end(sure_level level) {
  return sure_size_add(level.start, sure_size_mul(level.size[0], level.size[1]));
}

SURE_INLINE bool sure_level_fits(sure_level level, int64_t pixels) {
  return level.size[0] > 0 && level.size[1] > 0 && level.start >= 0 &&
         sure_level_end(level) <= pixels;
}

typedef struct {
  sure_level level;
  int32_t tap[2];
} sure_sample_place;

/* What sample k of every query has in common. */
SURE_INLINE sure_sample_place sure_place_of_sample(const sure_attention_problem *p, int32_t k) {
  if (p->has_levels) {
    const sure_sample_place place = {sure_level_at(p, k / (int32_t)p->points_per_level), {0, 0}};
    return place;
  }
  const sure_window_axis *y = &p->window[SURE_ATTENTION_Y], *x = &p->window[SURE_ATTENTION_X];
  const int32_t tap = k + (k >= p->removed_tap), column = tap / (int32_t)y->kernel;
  const sure_sample_place place = {
      {{y->size, x->size}, 0},
      {(int32_t)((tap - column * y->kernel) * y->dilation), (int32_t)(column * x->dilation)}};
  return place;
}

/* The distance from a kernel's first tap to the point about which offset_scale stretches it. */
SURE_INLINE int64_t sure_window_centre(const sure_window_axis *axis) {
  return axis->dilation * (axis->kernel - 1) / 2;
}

SURE_INLINE int64_t sure_window_origin(const sure_window_axis *axis, int64_t output) {
  return output * axis->stride - axis->padding + sure_window_centre(axis);
}

/* `origin - shift` and `factor`, in the float type `real`. */
#define SURE_QUERY_ORIGIN(real, p, axis, output)                                                   \
  ((p)->has_levels ? (real) - 0.5                                                                  \
                   : (real)sure_window_origin(&(p)->window[axis], output) -                        \
                         (real)sure_window_centre(&(p)->window[axis]) * (real)(p)->offset_scale)
#define SURE_SAMPLE_FACTOR(real, p, axis, place)                                                   \
  ((p)->has_levels ? (real)(place).level.size[axis] : (real)(p)->offset_scale)

#endif
