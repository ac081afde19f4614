/* The entry points of sureops/voxels.h: checks, then the kernels. */
#include "ops/voxels/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_voxel_cells(sure_context *ctx, const sure_tensor *points,
                             const double voxel_size[], int64_t voxel_size_count,
                             const double point_range[], int64_t point_range_count,
                             sure_tensor *cells) {
  SURE_BEGIN(ctx, "voxel_cells");
  sure_voxel_problem problem = {0};
  SURE_TRY(sure_make_voxel_grid(ctx, voxel_size, voxel_size_count, point_range, point_range_count,
                                &problem.grid));
  SURE_TRY(sure_check_voxel_points(ctx, points, &problem.grid));
  const int64_t shape[] = {points->shape[0], problem.grid.axes};
  SURE_TRY(sure_output(ctx, "cells", cells, SURE_I32, 2, shape));
  if (shape[0] == 0)
    return SURE_OK;

  const sure_dtype real = sure_working_dtype(points->dtype);
  const bool is_dense = points->dtype == real && sure_is_contiguous(points);
  const sure_tensor needed = is_dense ? *points : sure_narrow(points, 1, 0, shape[1]);
  sure_tensor staged;
  SURE_TRY(sure_pack(ctx, &needed, real, &problem.points));
  SURE_TRY(sure_stage(ctx, cells, SURE_I32, &staged));
  SURE_TRY(SURE_KERNELS(ctx, voxels, real)->locate(ctx, &problem, staged.data));
  return sure_unstage(ctx, cells, &staged);
}

/* Runs the last kernel on contiguous stand-ins for the results, of which the last may be NULL. */
static sure_status fill_results(sure_context *ctx, const sure_voxel_problem *problem,
                                const sure_voxel_assignment *assignment,
                                const sure_tensor *const results[4]) {
  sure_tensor staged[4] = {{0}};
  for (int i = 0; i < 4 && results[i]; i++)
    SURE_TRY(sure_stage(ctx, results[i], results[i]->dtype, &staged[i]));
  const sure_voxel_results out = {staged[0].data, staged[1].data, staged[2].data, staged[3].data};
  SURE_TRY(SURE_KERNELS(ctx, voxels, problem->points.dtype)->fill(ctx, problem, assignment, &out));
  for (int i = 0; i < 4 && results[i]; i++)
    SURE_TRY(sure_unstage(ctx, results[i], &staged[i]));
  return SURE_OK;
}

sure_status sure_voxelize(sure_context *ctx, const sure_tensor *points, const double voxel_size[],
                          int64_t voxel_size_count, const double point_range[],
                          int64_t point_range_count, int64_t max_points, int64_t max_voxels,
                          bool pad_with_mean, sure_tensor *voxels, sure_tensor *cells,
                          sure_tensor *counts, sure_tensor *ids) {
  SURE_BEGIN(ctx, "voxelize");
  sure_voxel_problem problem = {.max_points = max_points, .pad_with_mean = pad_with_mean};
  SURE_TRY(sure_make_voxel_grid(ctx, voxel_size, voxel_size_count, point_range, point_range_count,
                                &problem.grid));
  SURE_TRY(sure_check_voxel_points(ctx, points, &problem.grid));
  SURE_TRY(sure_check_at_least(ctx, "max_points", max_points, 1));
  SURE_TRY(sure_check_at_least(ctx, "max_voxels", max_voxels, 1));

  const sure_dtype real = sure_working_dtype(points->dtype);
  const int64_t rows = points->shape[0];
  problem.max_voxels = sure_min(sure_min(max_voxels, rows), problem.grid.total_cells);
  sure_voxel_assignment assignment = {0};
  SURE_TRY(sure_pack(ctx, points, real, &problem.points));
  if (rows > 0)
    SURE_TRY(SURE_KERNELS(ctx, voxels, real)->assign(ctx, &problem, &assignment));

  const int64_t count = assignment.voxels;
  sure_blame_size(ctx, "{max_points}", max_points);
  SURE_TRY(sure_output(ctx, "voxels", voxels, real, 3,
                       (int64_t[]){count, max_points, points->shape[1]}));
  sure_blame_size(ctx, NULL, 0);
  SURE_TRY(sure_output(ctx, "cells", cells, SURE_I32, 2, (int64_t[]){count, problem.grid.axes}));
  SURE_TRY(sure_output(ctx, "counts", counts, SURE_I32, 1, &count));
  if (ids)
    SURE_TRY(sure_output(ctx, "ids", ids, SURE_I64, 1, &rows));
  const sure_tensor *const results[] = {voxels, cells, counts, ids};
  return rows > 0 ? fill_results(ctx, &problem, &assignment, results) : SURE_OK;
}
