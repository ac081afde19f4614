/* The checks of cluster.c. Those of a graph are in check/csr.h. */
#ifndef SURE_OPS_CLUSTER_CHECK_H
#define SURE_OPS_CLUSTER_CHECK_H

#include "ops/cluster/kernels.h"

/* `size`, `start` and `end`, rounded to the dtype that the points compute in. */
typedef struct {
  int64_t width;
  sure_dtype dtype;
  double *size, *start, *end; /* The last two may be NULL. */
} sure_grid_parameters;

/* Upper bounds on the magnitude of the points' cell indices and voxel ids. */
typedef struct {
  double cell, id;
} sure_grid_extent;

/* Reads the three arguments into `grid`, whose `width` and `dtype` are set. They must be finite,
 * with size > 0 and start <= end. */
SURE_MUST_CHECK sure_status sure_check_grid(sure_context *ctx, const sure_host_tensor *size,
                                            const sure_host_tensor *start,
                                            const sure_host_tensor *end,
                                            sure_grid_parameters *grid);

/* Completes `axes`, which hold the points' bounds. The number of voxels and every cell index
 * must fit int64. */
SURE_MUST_CHECK sure_status sure_check_grid_axes(sure_context *ctx,
                                                 const sure_grid_parameters *grid,
                                                 sure_grid_axis *axes, sure_grid_extent *extent);

/* Every point's voxel id fits int64. */
SURE_MUST_CHECK sure_status sure_check_voxel_ids(sure_context *ctx, const sure_tensor *points,
                                                 const sure_grid_axis *axes);

/* The graph and its weights, which may be NULL. Fills `graph`. */
SURE_MUST_CHECK sure_status sure_check_graclus_graph(sure_context *ctx, const sure_tensor *row,
                                                     const sure_tensor *rowptr,
                                                     const sure_tensor *col,
                                                     const sure_tensor *weight,
                                                     const int64_t *num_nodes, sure_graph *graph);

/* `order` has `length` entries in [0, length). Repeats are not looked for. `snapshot` may be
 * NULL. */
SURE_MUST_CHECK sure_status sure_check_graclus_order(sure_context *ctx, const char *name,
                                                     const sure_tensor *order, int64_t length,
                                                     sure_tensor *snapshot);

/* `start`, `draws`, and the length, p and q in `problem`, which receives the two views. */
SURE_MUST_CHECK sure_status sure_check_walk_arguments(sure_context *ctx, const sure_tensor *start,
                                                      const sure_tensor *draws,
                                                      sure_walk_problem *problem);

/* The sampler's arguments. `nodes` receives a snapshot of `start`. */
SURE_MUST_CHECK sure_status sure_check_sampler_arguments(sure_context *ctx,
                                                         const sure_host_tensor *start,
                                                         const sure_host_tensor *rowptr,
                                                         int64_t count, double fraction,
                                                         sure_tensor *nodes);

/* Always fails, for a row of `node` whose offsets are negative or decrease. */
SURE_MUST_CHECK sure_status sure_refuse_sample_row(sure_context *ctx, int64_t node,
                                                   const sure_sample_row *row);

#endif
