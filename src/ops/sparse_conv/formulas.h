/* The geometry of grids and kernels, for both the CPU and CUDA. */
#ifndef SURE_OPS_SPARSE_CONV_FORMULAS_H
#define SURE_OPS_SPARSE_CONV_FORMULAS_H

#include "runtime/tensor.h"

/* Kernels see three axes. A grid with fewer gets leading ones of extent 1. */
enum { SURE_GRID_AXES = 3, SURE_MAX_AXIS_TAPS = 128 };

typedef struct {
  int64_t extent, kernel_size, stride, padding, dilation, out_extent;
  int stride_shift; /* log2(stride), or -1 if that is no integer. */
} sure_grid_axis;

typedef struct {
  sure_grid_axis axis[SURE_GRID_AXES];
  int64_t batch_size, taps;
  int axes; /* Those that the caller gave. */
  bool transposed;
} sure_voxel_grid;

typedef struct {
  int32_t sample, at[SURE_GRID_AXES];
} sure_voxel;

/* The bound on a column of `indices`. */
SURE_INLINE int64_t sure_column_extent(const sure_voxel_grid *grid, int column) {
  return column ? grid->axis[SURE_GRID_AXES - grid->axes + column - 1].extent : grid->batch_size;
}

/* A voxel's key: the row-major number of its cell, with the output's extents. Those of a
 * submanifold convolution have a margin, so that a tap adds a constant to any key and never wraps
 * round to an occupied cell. */
SURE_INLINE int64_t sure_voxel_key(const sure_voxel_grid *grid, sure_voxel voxel) {
  int64_t key = voxel.sample;
  SURE_UNROLL for (int a = 0; a < SURE_GRID_AXES; a++) {
    key = key * grid->axis[a].out_extent + voxel.at[a];
  }
  return key;
}

/* The inverse, as a row of `indices`. */
SURE_INLINE void sure_write_voxel(const sure_voxel_grid *grid, int64_t key, int32_t *row) {
  for (int column = grid->axes; column > 0; column--) {
    const int64_t extent = grid->axis[SURE_GRID_AXES - grid->axes + column - 1].out_extent;
    row[column] = (int32_t)(key % extent);
    key /= extent;
  }
  row[0] = (int32_t)key;
}

/* The constant that a submanifold tap adds to a key. */
SURE_INLINE int64_t sure_tap_offset(const sure_voxel_grid *grid, int64_t tap) {
  int64_t offset = 0, pitch = 1;
  int rest = (int)tap;
  SURE_UNROLL for (int a = SURE_GRID_AXES - 1; a >= 0; a--) {
    const sure_grid_axis *axis = &grid->axis[a];
    const int size = (int)axis->kernel_size;
    offset += (rest % size - size / 2) * axis->dilation * pitch;
    rest /= size;
    pitch *= axis->out_extent;
  }
  return offset;
}

/* The output coordinate that `tap` links to the input coordinate `at`, or -1. */
SURE_INLINE int64_t sure_linked_output(const sure_grid_axis *axis, bool transposed, int64_t at,
                                       int64_t tap) {
  const int64_t reach = tap * axis->dilation - axis->padding;
  int64_t out = at * axis->stride + reach;
  if (!transposed) {
    out =
        axis->stride_shift >= 0 ? (at - reach) >> axis->stride_shift : (at - reach) / axis->stride;
    out = out * axis->stride == at - reach ? out : -1;
  }
  return (uint64_t)out < (uint64_t)axis->out_extent ? out : -1;
}

/* Where a voxel's first channel is in a view [batch, channels, axis 0, axis 1, axis 2]. */
SURE_INLINE int64_t sure_dense_offset(const sure_tensor *dense, sure_voxel voxel) {
  return voxel.sample * dense->stride[0] + voxel.at[0] * dense->stride[2] +
         voxel.at[1] * dense->stride[3] + voxel.at[2] * dense->stride[4];
}

#endif
