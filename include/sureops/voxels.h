/* Sorting points into the cells (voxels) of a regular grid, for sparse convolution or pillars.
 *
 * `points` is [N, F], of any real dtype, with N < 2^31. Its first D columns are coordinates, where
 * D, from 1 to 4, is the length of `voxel_size`. Arithmetic and `voxels` are float64 if the points
 * are, else float32.
 *
 * `point_range` is the D least coordinates, then the D greatest. It and `voxel_size` are rounded to
 * float32. An axis has (greatest - least) / size cells, rounded half up: at least 1, below 2^31,
 * and at most 2^62 in the whole grid. Memory follows the points, not the grid.
 *
 * A point is in cell floor((p - least) / size), by a true division. One that is outside the grid,
 * or not finite, is in no cell. Cells are written with their axes reversed: z, y, x. */
#ifndef SUREOPS_VOXELS_H
#define SUREOPS_VOXELS_H

#include "sureops/core.h"

/** Each point's cell, also known as dynamic voxelisation.
 *
 * @param cells [N, D], int32. A point in no cell gets -1 on every axis.
 */
SURE_API sure_status sure_voxel_cells(sure_context *ctx, const sure_tensor *points,
                                      const double voxel_size[], int64_t voxel_size_count,
                                      const double point_range[], int64_t point_range_count,
                                      sure_tensor *cells);

/** Groups points by cell, also known as hard voxelisation. The M voxels are numbered in the order
 *  of their first points, and the data decide M.
 *
 * @param max_points    At least 1. A voxel stores its first so many points.
 * @param max_voxels    At least 1. Once there are so many, points only join existing voxels.
 * @param pad_with_mean Whether unused rows get the mean of the stored points, instead of zeros.
 * @param voxels        [M, max_points, F]: the stored points.
 * @param cells         [M, D], int32.
 * @param counts        [M], int32: the number of stored points.
 * @param ids           [N], int64: each point's voxel, even if that was full, or -1. May be NULL.
 */
SURE_API sure_status sure_voxelize(sure_context *ctx, const sure_tensor *points,
                                   const double voxel_size[], int64_t voxel_size_count,
                                   const double point_range[], int64_t point_range_count,
                                   int64_t max_points, int64_t max_voxels, bool pad_with_mean,
                                   sure_tensor *voxels, sure_tensor *cells, sure_tensor *counts,
                                   sure_tensor *ids);

typedef enum sure_voxel_reduce {
  SURE_VOXEL_REDUCE_SUM,
  SURE_VOXEL_REDUCE_MEAN,
  SURE_VOXEL_REDUCE_MAX, /**< NaN never wins. Without a winner it is -infinity. */
} sure_voxel_reduce;

/** Reduces the features of the points that share a cell, also known as dynamic scatter. The M
 * voxels are the distinct rows of `cells` that have no negative entry, in lexicographic order.
 *
 * @param features    [N, C], floats.
 * @param cells       [N, D], int32 or int64, with D from 1 to 1,024.
 * @param reduced     [M, C], dtype of `features`.
 * @param out_cells   [M, D], dtype of `cells`.
 * @param ids         [N], int32: each point's voxel, or -1.
 * @param counts      [M], int32: each voxel's number of points.
 */
SURE_API sure_status sure_scatter_voxels(sure_context *ctx, const sure_tensor *features,
                                         const sure_tensor *cells, sure_voxel_reduce reduce,
                                         sure_tensor *reduced, sure_tensor *out_cells,
                                         sure_tensor *ids, sure_tensor *counts);

/** The gradient of sure_scatter_voxels(). That of a maximum goes to the first point that has it.
 *
 * @param grad_reduced      [M, C], floats.
 * @param features, reduced Those of the forward call. Only a maximum needs them.
 * @param ids               [N], int32 or int64, in [-1, M).
 * @param grad_features     [N, C], dtype of `grad_reduced`.
 */
SURE_API sure_status sure_scatter_voxels_backward(sure_context *ctx,
                                                  const sure_tensor *grad_reduced,
                                                  const sure_tensor *features,
                                                  const sure_tensor *reduced,
                                                  const sure_tensor *ids, sure_voxel_reduce reduce,
                                                  sure_tensor *grad_features);

#endif
