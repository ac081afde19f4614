/* The arithmetic of bilinear and trilinear sampling that the CPU and CUDA share.
 *
 * With fraction f = coordinate - floor(coordinate), a corner's weight is the product over the axes
 * of f on the high side and 1 - f on the low side. Corners are numbered in row-major order: the
 * top bit is the side on axis 0. */
#ifndef SURE_ALGO_BILINEAR_FORMULAS_H
#define SURE_ALGO_BILINEAR_FORMULAS_H

#ifdef __cplusplus
#include "cuda/scalar.cuh"
#define SURE_BILINEAR_FMA fma
#else
#include "simd/simd.h"
#define SURE_GENERIC SURE_INLINE
#define SURE_BILINEAR_FMA sure_fma
#endif

enum { SURE_BILINEAR_AXES = 3, SURE_BILINEAR_CORNERS = 1 << SURE_BILINEAR_AXES };

/* The derivative of the interpolated value by its coordinate on `axis`: high - low on that axis,
 * interpolated on the others. With `axis` = `axes` it is the value itself. */
SURE_GENERIC sure_vec sure_bilinear_derivative(const sure_vec *corners, const sure_vec *fraction,
                                               int axes, int axis) {
  sure_vec v[SURE_BILINEAR_CORNERS];
  SURE_UNROLL for (int e = 0; e < 1 << axes; e++) v[e] = corners[e];
  SURE_UNROLL for (int a = axes - 1; a >= 0; a--) {
    SURE_UNROLL for (int e = 0; e < 2 << a; e += 2) {
      v[e / 2] = a == axis ? v[e + 1] - v[e]
                           : SURE_BILINEAR_FMA(fraction[a], v[e + 1], (1 - fraction[a]) * v[e]);
    }
  }
  return v[0];
}

#endif
