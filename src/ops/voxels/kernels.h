/* The kernel tables that the CPU and CUDA back ends fill in, for float32 and float64. */
#ifndef SURE_OPS_VOXELS_KERNELS_H
#define SURE_OPS_VOXELS_KERNELS_H

#include "runtime/isa.h"
#include "sureops/voxels.h"

/* A longer sum is taken in blocks of so many points, and merged in float64, or it would stall. */
enum { SURE_VOXEL_BLOCK = 1024 };

enum { SURE_MAX_VOXEL_AXES = 4, SURE_MAX_CELL_COLUMNS = 1 << 10 };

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

/* Voxel v has the points order[offsets[v]], ..., order[offsets[v + 1] - 1], which rise. The arrays
 * are scratch memory. */
typedef struct {
  int64_t voxels;
  const int64_t *offsets, *order;
} sure_point_groups;

/* Tensors are contiguous, and floats have the table's dtype. There is at least one point. */
typedef struct {
  sure_tensor features, cells; /* The second is a snapshot. */
  sure_voxel_reduce reduce;
  sure_tensor reduced, out_cells, ids, counts;
} sure_voxel_scatter_problem;

/* Likewise. `ids` is an int64 snapshot, and `grad_features` has elements. */
typedef struct {
  sure_tensor grad_reduced, features, reduced, ids, grad_features;
  sure_voxel_reduce reduce;
} sure_voxel_scatter_gradients;

typedef struct {
  sure_status (*group)(sure_context *ctx, const sure_tensor *cells, sure_point_groups *groups);
  /* Allocates nothing. */
  sure_status (*reduce)(sure_context *ctx, const sure_voxel_scatter_problem *problem,
                        const sure_point_groups *groups);
  sure_status (*backward)(sure_context *ctx, const sure_voxel_scatter_gradients *grads);
} sure_voxel_scatter_kernels;

extern sure_variants sure_voxels_variants, sure_voxel_scatter_variants;

#endif
