/* The kernel table that the CPU and CUDA back ends fill in, for float32 and float64. */
#ifndef SURE_OPS_VOXELS_KERNELS_H
#define SURE_OPS_VOXELS_KERNELS_H

#include "runtime/isa.h"
#include "sureops/voxels.h"

enum { SURE_MAX_VOXEL_AXES = 4 };

/* In the order of the points' columns. */
typedef struct {
  int axes;
  float least[SURE_MAX_VOXEL_AXES], size[SURE_MAX_VOXEL_AXES], cells[SURE_MAX_VOXEL_AXES];
  int64_t total_cells;
} sure_voxel_grid;

typedef struct {
  sure_tensor points; /* Contiguous, in the table's dtype, with at least one row. */
  sure_voxel_grid grid;
  int64_t max_points, max_voxels; /* The second is at most the number of points. */
  bool pad_with_mean;
} sure_voxel_problem;

/* What `assign` leaves for `fill`. */
typedef struct {
  int64_t voxels;
  const void *plan; /* The back end's own, in scratch memory. */
} sure_voxel_assignment;

/* Contiguous. `ids` may be NULL. */
typedef struct {
  void *voxels;
  int32_t *cells, *counts;
  int64_t *ids;
} sure_voxel_results;

typedef struct {
  sure_status (*locate)(sure_context *ctx, const sure_voxel_problem *problem, int32_t *cells);
  sure_status (*assign)(sure_context *ctx, const sure_voxel_problem *problem,
                        sure_voxel_assignment *assignment);
  /* Allocates nothing. */
  sure_status (*fill)(sure_context *ctx, const sure_voxel_problem *problem,
                      const sure_voxel_assignment *assignment, const sure_voxel_results *out);
} sure_voxels_kernels;

extern sure_variants sure_voxels_variants;

#endif
