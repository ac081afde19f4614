/* What the CPU and CUDA kernels share: the pieces of the uniform B-splines, and the axes' rules. */
#ifndef SURE_OPS_SPLINE_FORMULAS_H
#define SURE_OPS_SPLINE_FORMULAS_H

#include "ops/spline/kernels.h"

/* The basis function of a cell's control point j, at the fraction v of that cell, is
 * c[0] + c[1] u + c[2] u^2 + c[3] u^3 with u = start + sign v. The falling pieces are mirror images
 * of the rising ones, which keeps them accurate, and not negative, as they reach 0. */
typedef struct {
  double start, sign, c[4];
} sure_spline_piece;

SURE_INLINE sure_spline_piece sure_spline_piece_of(int64_t degree, int64_t j) {
  const bool falls = 2 * j < degree, is_outer = j == 0 || j == degree;
  sure_spline_piece piece = {falls ? 1.0 : 0.0, falls ? -1.0 : 1.0, {0, 0, 0, 0}};
  if (degree == 1) {
    piece.c[1] = 1;
  } else if (degree == 2) {
    piece.c[0] = is_outer ? 0 : 0.5;
    piece.c[1] = is_outer ? 0 : 1;
    piece.c[2] = is_outer ? 0.5 : -1;
  } else {
    piece.c[0] = is_outer ? 0 : 1.0 / 6;
    piece.c[1] = piece.c[2] = is_outer ? 0 : 0.5;
    piece.c[3] = is_outer ? 1.0 / 6 : -0.5;
  }
  return piece;
}

SURE_INLINE int64_t sure_spline_size(const sure_spline_points *points, int64_t axis) {
  return sure_index_at(&points->kernel_size, axis);
}

SURE_INLINE bool sure_spline_is_open(const sure_spline_points *points, int64_t axis) {
  const int64_t size = sure_dtype_size(points->is_open.dtype);
  bool is_open = false;
  for (int64_t byte = 0; byte < size; byte++)
    is_open |= ((const uint8_t *)points->is_open.data)[axis * size + byte] != 0;
  return is_open;
}

SURE_INLINE int64_t sure_spline_least_size(const sure_spline_points *points, int64_t axis) {
  return sure_spline_is_open(points, axis) ? points->degree : 1;
}

/* The number of cells that [0, 1] is cut into. */
SURE_INLINE int64_t sure_spline_cells(const sure_spline_points *points, int64_t axis) {
  return sure_spline_size(points, axis) - (sure_spline_is_open(points, axis) ? points->degree : 0);
}

/* The number of control points. It saturates. */
SURE_INLINE int64_t sure_spline_volume(const sure_spline_points *points) {
  int64_t volume = 1;
  for (int64_t axis = 0; axis < points->kernel_size.shape[0]; axis++)
    volume = sure_size_mul(volume, sure_spline_size(points, axis));
  return volume;
}

SURE_INLINE bool sure_spline_has_too_many(const sure_spline_points *points, int64_t matrices) {
  return sure_spline_volume(points) > (matrices < 0 ? (int64_t)SURE_SPLINE_MAX_MATRICES : matrices);
}

#endif
