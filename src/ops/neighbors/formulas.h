/* Arithmetic that the CPU and CUDA share: the bounds of a ball, and L2 normalisation. */
#ifndef SURE_OPS_NEIGHBORS_FORMULAS_H
#define SURE_OPS_NEIGHBORS_FORMULAS_H

#include <math.h>

#include "ops/neighbors/kernels.h"
#include "runtime/precision.h"

/* A ball query keeps the points this close to its centre, whatever the radii. */
#define SURE_CENTRE_D2 1e-5

/* A point is a hit if d2 <= max_d2 && (d2 >= min_d2 || d2 <= centre_d2). All three are exact in
 * the compute type. */
typedef struct {
  double max_d2, min_d2, centre_d2;
} sure_ball;

/* The greatest d2 that is strictly below r * r, once that is rounded to the compute type. If it
 * underflows, that is 0, since no other d2 is so small. */
SURE_INLINE double sure_just_inside(double r, sure_dtype dtype) {
  return dtype == SURE_F32 ? (double)nextafterf((float)(r * r), 0.0F) : nextafter(r * r, 0.0);
}

/* The ball among points that have been multiplied by `factor`, a power of two. */
SURE_INLINE sure_ball sure_ball_of(sure_radii radii, double factor, sure_dtype dtype) {
  sure_ball ball = {INFINITY, 0, 0};
  if (radii.kind == SURE_OPEN_BALL)
    ball.max_d2 = radii.outer > 0 ? sure_just_inside(radii.outer * factor, dtype) : -1;
  if (radii.kind == SURE_SHELL) {
    const double inner = sure_rounded(radii.inner * factor, dtype);
    const double outer = sure_rounded(radii.outer * factor, dtype);
    ball.centre_d2 = radii.exact_centre ? 0 : sure_rounded(SURE_CENTRE_D2 * factor * factor, dtype);
    ball.min_d2 = sure_rounded(inner * inner, dtype);
    ball.max_d2 = fmax(sure_just_inside(outer, dtype), ball.centre_d2);
  }
  return ball;
}

/* What an empty slot holds. `start` is the index of the cloud's first point, and `first` that of
 * the row's first neighbour, or -1. */
SURE_INLINE int64_t sure_filler(sure_fill fill, int64_t slot, int64_t start, int64_t first) {
  if (fill == SURE_FILL_NONE || (fill == SURE_FILL_MARK && slot == 0))
    return -1;
  return fill == SURE_FILL_START || first < 0 ? start : first;
}

/* x / |x|, which turns the cosine distance into 1 - x.y. A row of zeros stays zero. Squares of
 * float32 can neither overflow nor vanish in float64. */
SURE_INLINE void sure_normalize_f32(float *to, const float *from, int64_t width) {
  double sum = 0;
  for (int64_t a = 0; a < width; a++)
    sum += (double)from[a] * from[a];
  const double scale = sum > 0 ? 1 / sqrt(sum) : 0;
  for (int64_t a = 0; a < width; a++)
    to[a] = (float)(from[a] * scale);
}

/* Divides by the greatest magnitude first, so that the sum of squares stays in range. */
SURE_INLINE void sure_normalize_f64(double *to, const double *from, int64_t width) {
  double greatest = 0, sum = 0;
  for (int64_t a = 0; a < width; a++)
    greatest = fabs(from[a]) > greatest ? fabs(from[a]) : greatest;
  for (int64_t a = 0; a < width; a++) {
    to[a] = greatest > 0 ? from[a] / greatest : 0;
    sum += to[a] * to[a];
  }
  const double scale = sum > 0 ? 1 / sqrt(sum) : 0;
  for (int64_t a = 0; a < width; a++)
    to[a] *= scale;
}

SURE_INLINE void sure_normalize_row(sure_dtype dtype, void *to, const void *from, int64_t width) {
  if (dtype == SURE_F32)
    sure_normalize_f32((float *)to, (const float *)from, width);
  else
    sure_normalize_f64((double *)to, (const double *)from, width);
}

#endif
