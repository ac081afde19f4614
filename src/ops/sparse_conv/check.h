/* The checks of the sparse_conv family, for both the CPU and CUDA. */
#ifndef SURE_OPS_SPARSE_CONV_CHECK_H
#define SURE_OPS_SPARSE_CONV_CHECK_H

#include "ops/sparse_conv/kernels.h"
#include "runtime/error.h"

/* An argument with a value for each axis. */
typedef struct {
  const int64_t *values;
  int64_t count;
} sure_per_axis;

/* `indices` has the shape and dtype for this grid. Starts `grid`, with a kernel of one tap. */
SURE_MUST_CHECK sure_status sure_check_voxel_grid(sure_context *ctx, const sure_tensor *indices,
                                                  sure_per_axis spatial_shape, int64_t batch_size,
                                                  sure_voxel_grid *grid);

/* Each of these adds a kernel to `grid`. */
SURE_MUST_CHECK sure_status sure_check_submanifold_kernel(sure_context *ctx,
                                                          sure_per_axis kernel_size,
                                                          sure_per_axis dilation,
                                                          sure_voxel_grid *grid);
SURE_MUST_CHECK sure_status sure_check_strided_kernel(sure_context *ctx, sure_per_axis kernel_size,
                                                      sure_per_axis stride, sure_per_axis padding,
                                                      sure_per_axis dilation, bool transposed,
                                                      sure_voxel_grid *grid);

/* The error for indices[row, column], which is outside the grid. */
sure_status sure_refuse_voxel(sure_context *ctx, const sure_voxel_grid *grid, int64_t row,
                              int column, int64_t value);

SURE_MUST_CHECK sure_status sure_check_link_count(sure_context *ctx, const sure_voxel_grid *grid,
                                                  int64_t links);

/* See sure_link_results. sure_close_links() follows once the arrays are filled. */
SURE_MUST_CHECK sure_status sure_open_links(sure_context *ctx, const sure_voxel_grid *grid,
                                            int64_t out_rows, int64_t links,
                                            sure_link_results *results);
SURE_MUST_CHECK sure_status sure_close_links(sure_context *ctx, const sure_link_results *results);

/* `t` is a float matrix within the limits. If `features` is not NULL, they compute in one dtype. */
SURE_MUST_CHECK sure_status sure_check_voxel_rows(sure_context *ctx, const char *name,
                                                  const sure_tensor *t,
                                                  const sure_tensor *features);

/* `weight` is [out, kernel..., in] for these features, and `bias` is [out] or NULL. */
SURE_MUST_CHECK sure_status sure_check_sparse_weight(sure_context *ctx, const sure_tensor *features,
                                                     const sure_tensor *weight,
                                                     const sure_tensor *bias, int64_t *taps);

/* The links lead from the rows of `features` to `rows` rows, which `owner` sets: "{rows} is".
 * `taps` is what the weight has, or -1 without one. */
SURE_MUST_CHECK sure_status sure_check_links(sure_context *ctx, const sure_tensor *features,
                                             const sure_tensor *source, const sure_tensor *target,
                                             const sure_tensor *ptr, int64_t taps, int64_t rows,
                                             const char *owner, sure_links *links);

/* `rows` is a count of rows within the limit. */
SURE_MUST_CHECK sure_status sure_check_row_count(sure_context *ctx, int64_t rows);

#endif
