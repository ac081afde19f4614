#include <math.h>

#include "check/flat_points.h"
#include "ops/cluster/kernels.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/cluster.h"

/* `size`, `start` and `end`, rounded to the dtype that the points compute in. */
typedef struct {
  int64_t width;
  sure_dtype dtype;
  double *size, *start, *end; /* The last two may be NULL. */
} grid_parameters;

static sure_status read_per_axis(sure_context *ctx, const char *name, const sure_host_tensor *t,
                                 const grid_parameters *grid, double **values) {
  SURE_TRY(sure_check_host_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS));
  if (sure_numel(t) != grid->width)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries, but a point of {pos} has %" PRId64
                     " coordinates; give one for each",
                     name, sure_numel(t), grid->width);
  SURE_TRY(SURE_SCRATCH(ctx, *values, grid->width));
  const sure_tensor copy = sure_view(*values, SURE_F64, t->ndim, t->shape);
  SURE_TRY(sure_copy(ctx, &copy, t));
  for (int64_t a = 0; a < grid->width; a++) {
    const double given = (*values)[a];
    (*values)[a] = sure_rounded(given, grid->dtype);
    if (!isfinite((*values)[a]))
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s}[%" PRId64 "] is %g; its values must be finite%s",
                       name, a, isnan(given) ? fabs(given) : given,
                       isfinite(given) ? " in float32, in which {pos} computes" : "");
  }
  return SURE_OK;
}

static sure_status check_parameters(sure_context *ctx, const grid_parameters *grid) {
  for (int64_t a = 0; a < grid->width; a++) {
    if (grid->size[a] <= 0)
      return sure_fail(ctx, SURE_BAD_VALUE, "{size}[%" PRId64 "] is %g; it must be positive", a,
                       grid->size[a]);
    if (grid->start && grid->end && grid->end[a] < grid->start[a])
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{end}[%" PRId64 "] is %.7g, but {start}[%" PRId64
                       "] is %.7g; a grid cannot end before it starts",
                       a, grid->end[a], a, grid->start[a]);
  }
  return SURE_OK;
}

/* A float32 difference or quotient is the same when it is rounded from float64. */
static double cell_of(const grid_parameters *grid, const sure_grid_axis *axis, double x) {
  return trunc(sure_rounded(sure_rounded(x - axis->start, grid->dtype) / axis->size, grid->dtype));
}

static bool fits_int64(double whole) { return whole >= -0x1p63 && whole < 0x1p63; }

/* How far the points' cells and numbers can lie from 0. */
typedef struct {
  double cell, number;
} grid_reach;

static sure_status lay_out(sure_context *ctx, const grid_parameters *grid, sure_grid_axis *axes,
                           grid_reach *reach) {
  int64_t voxels = 1;
  *reach = (grid_reach){0, 0};
  for (int64_t a = 0; a < grid->width; a++) {
    sure_grid_axis *axis = &axes[a];
    axis->start = grid->start ? grid->start[a] : axis->least;
    axis->size = grid->size[a];
    axis->step = voxels;
    const double end = grid->end ? grid->end[a] : axis->greatest, last = cell_of(grid, axis, end);
    if (!fits_int64(last) || __builtin_mul_overflow(voxels, (int64_t)last + 1, &voxels))
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{size}[%" PRId64 "] is %g for coordinates from %g to %g, which makes the "
                       "number of voxels overflow int64; use a larger {size}",
                       a, axis->size, axis->start, end);
    const double low = cell_of(grid, axis, axis->least), high = cell_of(grid, axis, axis->greatest);
    if (!fits_int64(low) || !fits_int64(high))
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{size}[%" PRId64 "] is %g and the grid starts at %g, so the voxel of a "
                       "point at %g would overflow int64",
                       a, axis->size, axis->start, fits_int64(low) ? axis->greatest : axis->least);
    const double farthest = fmax(fabs(low), fabs(high));
    reach->cell = fmax(reach->cell, farthest);
    reach->number += farthest * fabs((double)axis->step);
  }
  return SURE_OK;
}

static sure_status check_numbers(sure_context *ctx, const sure_tensor *points,
                                 const sure_grid_axis *axes) {
  int64_t row;
  SURE_TRY(SURE_KERNELS(ctx, voxels, points->dtype)->find_overflow(ctx, points, axes, &row));
  if (row == points->shape[0])
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "{pos}[%" PRId64 "] lies so far outside the bounds that its voxel's number "
                   "would overflow int64; use a larger {size}",
                   row);
}

sure_status sure_grid_cluster(sure_context *ctx, const sure_tensor *pos,
                              const sure_host_tensor *size, const sure_host_tensor *start,
                              const sure_host_tensor *end, sure_tensor *out) {
  SURE_BEGIN(ctx, "grid_cluster");
  SURE_TRY(sure_check_flat_points(ctx, "pos", pos));
  sure_tensor points;
  SURE_TRY(sure_pack_flat_points(ctx, "pos", pos, &points));
  grid_parameters grid = {.width = points.shape[1], .dtype = points.dtype};
  SURE_TRY(read_per_axis(ctx, "size", size, &grid, &grid.size));
  if (start)
    SURE_TRY(read_per_axis(ctx, "start", start, &grid, &grid.start));
  if (end)
    SURE_TRY(read_per_axis(ctx, "end", end, &grid, &grid.end));
  SURE_TRY(check_parameters(ctx, &grid));
  if (points.shape[0] == 0)
    return sure_output(ctx, "out", out, SURE_I64, 1, points.shape);

  const sure_voxels_kernels *kernels = SURE_KERNELS(ctx, voxels, points.dtype);
  sure_grid_axis *axes;
  grid_reach reach;
  SURE_TRY(SURE_SCRATCH(ctx, axes, grid.width));
  SURE_TRY(kernels->bound(ctx, &points, axes));
  SURE_TRY(lay_out(ctx, &grid, axes, &reach));
  if (reach.number >= 0x1p62)
    SURE_TRY(check_numbers(ctx, &points, axes));

  sure_tensor staged;
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, points.shape));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(kernels->number(ctx, &points, axes, reach.cell <= INT32_MAX, &staged));
  return sure_unstage(ctx, out, &staged);
}
