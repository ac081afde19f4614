/* Arithmetic that the CPU and CUDA share: L2 normalisation, x / |x|, which turns the cosine
 * distance into 1 - x.y. A row of zeros stays zero. */
#ifndef SURE_OPS_NEIGHBORS_FORMULAS_H
#define SURE_OPS_NEIGHBORS_FORMULAS_H

#include <math.h>

#include "runtime/base.h"

/* Squares of float32 can neither overflow nor vanish in float64. */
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
