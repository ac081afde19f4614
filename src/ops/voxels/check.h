/* The checks that voxels.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_VOXELS_CHECK_H
#define SURE_OPS_VOXELS_CHECK_H

#include "check/shapes.h"
#include "ops/voxels/kernels.h"

/* The two lists describe a grid within the limits of sureops/voxels.h. Sets `grid`. */
SURE_MUST_CHECK sure_status sure_make_voxel_grid(sure_context *ctx, const double *voxel_size,
                                                 int64_t axes, const double *point_range,
                                                 int64_t range_count, sure_voxel_grid *grid);

/* `points` is [N, F], with a column for each axis of the grid. */
SURE_MUST_CHECK sure_status sure_check_voxel_points(sure_context *ctx, const sure_tensor *points,
                                                    const sure_voxel_grid *grid);

#endif
