/* The kernel tables that the CPU and CUDA back ends fill in. */
#ifndef SURE_OPS_SPARSE_CONV_KERNELS_H
#define SURE_OPS_SPARSE_CONV_KERNELS_H

#include "ops/sparse_conv/formulas.h"
#include "runtime/isa.h"
#include "sureops/sparse_conv.h"

/* The results of a search for links. Its kernel learns their sizes, and calls sure_open_links() to
 * get the contiguous arrays that it then fills. */
typedef struct {
  bool is_strided;                  /* Else there is no out_indices. */
  sure_tensor *given[4], staged[4]; /* In the order of the arrays. */
  int32_t *out_indices, *source, *target, *ptr;
} sure_link_results;

/* Reached by SURE_KERNELS(ctx, sparse_grid, SURE_I64). Each kernel checks the values of `indices`
 * before it writes, and reports a bad one with sure_refuse_voxel(). */
typedef struct {
  sure_status (*submanifold_links)(sure_context *ctx, const sure_voxel_grid *grid,
                                   const sure_tensor *indices, sure_link_results *results);
  sure_status (*strided_links)(sure_context *ctx, const sure_voxel_grid *grid,
                               const sure_tensor *indices, sure_link_results *results);
  /* Copies between `rows` [n, channels] and `dense` [batch, channels, axis 0, axis 1, axis 2],
   * which have one dtype and any strides. The rest of the destination becomes 0. */
  sure_status (*copy_voxels)(sure_context *ctx, const sure_voxel_grid *grid,
                             const sure_tensor *indices, const sure_tensor *rows,
                             const sure_tensor *dense, bool to_dense);
} sure_sparse_grid_kernels;

/* Checked links, contiguous and safe from other threads. */
typedef struct {
  const int32_t *source, *target, *ptr;
  int64_t count, taps;
} sure_links;

SURE_INLINE sure_links sure_reversed_links(sure_links links) {
  const sure_links reversed = {links.target, links.source, links.ptr, links.count, links.taps};
  return reversed;
}

/* Below, tensors have any strides and any dtype that computes in the table's, and results have
 * elements. A weight is [out, taps, in]. */
typedef struct {
  /* With reversed links and a transposed weight, this gives the features' gradient. */
  sure_status (*convolve)(sure_context *ctx, const sure_links *links, const sure_tensor *features,
                          const sure_tensor *weight, const sure_tensor *bias,
                          const sure_tensor *out);
  /* `grad_weight` is contiguous. */
  sure_status (*weight_gradient)(sure_context *ctx, const sure_links *links,
                                 const sure_tensor *features, const sure_tensor *grad_output,
                                 const sure_tensor *grad_weight);
  sure_status (*bias_gradient)(sure_context *ctx, const sure_tensor *grad_output,
                               const sure_tensor *grad_bias);
} sure_sparse_conv_kernels;

typedef struct {
  sure_status (*forward)(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                         const sure_tensor *features, const sure_tensor *out);
  /* `output` is NULL unless `reduce` is a maximum. */
  sure_status (*backward)(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                          const sure_tensor *features, const sure_tensor *output,
                          const sure_tensor *grad_output, const sure_tensor *grad_features);
} sure_sparse_pool_kernels;

SURE_INLINE bool sure_pools_maximum(sure_pooling reduce) {
  return reduce == SURE_POOLING_MAX || reduce == SURE_POOLING_RECTIFIED_MAX;
}

extern sure_variants sure_sparse_grid_variants, sure_sparse_conv_variants,
    sure_sparse_pool_variants;

#endif
