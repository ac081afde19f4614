/* The checks of the voxels family. Points may have any values. */
#include "ops/voxels/check.h"

#include <math.h>

static sure_status check_axis(sure_context *ctx, int axis, float size, float least, float greatest,
                              sure_voxel_grid *grid) {
  if (!(size > 0 && isfinite(size)))
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{voxel_size}[%d] is %g; it must be positive and finite in float32", axis,
                     (double)size);
  const float cells = roundf((greatest - least) / size);
  if (!(cells >= 1 && isfinite(least) && isfinite(greatest)))
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{point_range} runs from %g to %g on axis %d; it must be finite, and hold a "
                     "voxel of size %g. List all minima, then all maxima",
                     (double)least, (double)greatest, axis, (double)size);
  if (cells >= 0x1p31F)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{voxel_size}[%d] is %g, which makes %g cells of {point_range}, but the limit "
                     "is %d",
                     axis, (double)size, (double)cells, INT32_MAX);
  grid->least[axis] = least;
  grid->size[axis] = size;
  grid->cells[axis] = cells;
  grid->total_cells = sure_size_mul(grid->total_cells, (int64_t)cells);
  return SURE_OK;
}

sure_status sure_make_voxel_grid(sure_context *ctx, const double *voxel_size, int64_t axes,
                                 const double *point_range, int64_t range_count,
                                 sure_voxel_grid *grid) {
  if (!voxel_size || axes < 1 || axes > SURE_MAX_VOXEL_AXES)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{voxel_size} has length %" PRId64
                     "; expected a size for each of 1 to %d axes",
                     voxel_size ? axes : 0, SURE_MAX_VOXEL_AXES);
  if (!point_range || range_count != 2 * axes)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{point_range} has length %" PRId64 ", but {voxel_size} has %" PRId64
                     "; expected %" PRId64 " numbers: all minima, then all maxima",
                     point_range ? range_count : 0, axes, 2 * axes);
  *grid = (sure_voxel_grid){.axes = (int)axes, .total_cells = 1};
  for (int axis = 0; axis < axes; axis++)
    SURE_TRY(check_axis(ctx, axis, (float)voxel_size[axis], (float)point_range[axis],
                        (float)point_range[axes + axis], grid));
  return sure_check_amount(ctx, "point_range", grid->total_cells, "cells", INT64_C(1) << 62);
}

sure_status sure_check_voxel_points(sure_context *ctx, const sure_tensor *points,
                                    const sure_voxel_grid *grid) {
  SURE_TRY(sure_check_input(ctx, "points", points, SURE_ANY_RANK, SURE_REALS));
  if (points->ndim != 2 || points->shape[1] < grid->axes)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{points} has shape %s; expected (points, columns), with at least %d columns",
                     sure_shape_text(points).text, grid->axes);
  return sure_check_amount(ctx, "points", points->shape[0], "rows", INT32_MAX);
}
