/* The entry points of sureops/sparse_conv.h. Each checks its arguments, then dispatches. */
#include "check/shapes.h"
#include "ops/sparse_conv/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

#define LIST(name) ((sure_per_axis){name, name##_count})

sure_status sure_submanifold_links(sure_context *ctx, const sure_tensor *indices,
                                   const int64_t spatial_shape[], int64_t spatial_shape_count,
                                   int64_t batch_size, const int64_t kernel_size[],
                                   int64_t kernel_size_count, const int64_t dilation[],
                                   int64_t dilation_count, sure_tensor *source, sure_tensor *target,
                                   sure_tensor *ptr) {
  SURE_BEGIN(ctx, "submanifold_links");
  sure_voxel_grid grid;
  SURE_TRY(sure_check_voxel_grid(ctx, indices, LIST(spatial_shape), batch_size, &grid));
  SURE_TRY(sure_check_submanifold_kernel(ctx, LIST(kernel_size), LIST(dilation), &grid));
  sure_link_results results = {.given = {NULL, source, target, ptr}};
  SURE_TRY(
      SURE_KERNELS(ctx, sparse_grid, SURE_I64)->submanifold_links(ctx, &grid, indices, &results));
  return sure_close_links(ctx, &results);
}

sure_status sure_strided_links(sure_context *ctx, const sure_tensor *indices,
                               const int64_t spatial_shape[], int64_t spatial_shape_count,
                               int64_t batch_size, const int64_t kernel_size[],
                               int64_t kernel_size_count, const int64_t stride[],
                               int64_t stride_count, const int64_t padding[], int64_t padding_count,
                               const int64_t dilation[], int64_t dilation_count, bool transposed,
                               sure_tensor *out_indices, sure_tensor *source, sure_tensor *target,
                               sure_tensor *ptr) {
  SURE_BEGIN(ctx, "strided_links");
  sure_voxel_grid grid;
  SURE_TRY(sure_check_voxel_grid(ctx, indices, LIST(spatial_shape), batch_size, &grid));
  SURE_TRY(sure_check_strided_kernel(ctx, LIST(kernel_size), LIST(stride), LIST(padding),
                                     LIST(dilation), transposed, &grid));
  sure_link_results results = {.is_strided = true, .given = {out_indices, source, target, ptr}};
  SURE_TRY(SURE_KERNELS(ctx, sparse_grid, SURE_I64)->strided_links(ctx, &grid, indices, &results));
  return sure_close_links(ctx, &results);
}

/* Views a weight as [out, taps, in], if its axes of taps can be merged. */
static bool merge_taps(const sure_tensor *weight, sure_tensor *merged) {
  const int last = weight->ndim - 1;
  int64_t taps = 1, stride = 0;
  for (int d = last - 1; d > 0; d--) {
    if (taps == 1)
      stride = weight->stride[d];
    else if (weight->shape[d] != 1 && weight->stride[d] != sure_size_mul(taps, stride))
      return false;
    taps *= weight->shape[d];
  }
  *merged = (sure_tensor){.data = weight->data,
                          .dtype = weight->dtype,
                          .device = weight->device,
                          .ndim = 3,
                          .shape = {weight->shape[0], taps, weight->shape[last]},
                          .stride = {weight->stride[0], stride, weight->stride[last]}};
  return true;
}

/* The same, through a copy if need be. */
static sure_status weight_by_tap(sure_context *ctx, const sure_tensor *weight,
                                 sure_tensor *merged) {
  if (merge_taps(weight, merged))
    return SURE_OK;
  sure_tensor copy;
  SURE_TRY(sure_scratch_tensor(ctx, weight->dtype, weight->ndim, weight->shape, &copy));
  (void)merge_taps(&copy, merged);
  return sure_copy(ctx, &copy, weight);
}

static sure_tensor with_axes_swapped(sure_tensor t, int a, int b) {
  const int64_t size = t.shape[a], stride = t.stride[a];
  t.shape[a] = t.shape[b];
  t.stride[a] = t.stride[b];
  t.shape[b] = size;
  t.stride[b] = stride;
  return t;
}

sure_status sure_sparse_conv(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *weight, const sure_tensor *source,
                             const sure_tensor *target, const sure_tensor *ptr, int64_t rows,
                             const sure_tensor *bias, sure_tensor *out) {
  SURE_BEGIN(ctx, "sparse_conv");
  int64_t taps;
  sure_links links;
  SURE_TRY(sure_check_voxel_rows(ctx, "features", features, NULL));
  SURE_TRY(sure_check_sparse_weight(ctx, features, weight, bias, &taps));
  SURE_TRY(sure_check_row_count(ctx, rows));
  SURE_TRY(sure_check_links(ctx, features, source, target, ptr, taps, rows, "{rows} is", &links));
  SURE_TRY(sure_output(ctx, "out", out, features->dtype, 2, (int64_t[]){rows, weight->shape[0]}));
  if (sure_numel(out) == 0)
    return SURE_OK;
  sure_tensor by_tap;
  SURE_TRY(weight_by_tap(ctx, weight, &by_tap));
  return SURE_KERNELS(ctx, sparse_conv, sure_working_dtype(features->dtype))
      ->convolve(ctx, &links, features, &by_tap, bias, out);
}

static sure_status gradient_output(sure_context *ctx, const char *name, sure_tensor *grad,
                                   const sure_tensor *of) {
  if (grad && !of)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} was asked for, but its tensor was not given", name);
  return grad ? sure_output(ctx, name, grad, of->dtype, of->ndim, of->shape) : SURE_OK;
}

static bool has_elements(const sure_tensor *t) { return t && sure_numel(t) > 0; }

sure_status sure_sparse_conv_backward(sure_context *ctx, const sure_tensor *grad_output,
                                      const sure_tensor *features, const sure_tensor *weight,
                                      const sure_tensor *source, const sure_tensor *target,
                                      const sure_tensor *ptr, const sure_tensor *bias,
                                      sure_tensor *grad_features, sure_tensor *grad_weight,
                                      sure_tensor *grad_bias) {
  SURE_BEGIN(ctx, "sparse_conv_backward");
  int64_t taps;
  sure_links links;
  SURE_TRY(sure_check_voxel_rows(ctx, "features", features, NULL));
  SURE_TRY(sure_check_sparse_weight(ctx, features, weight, bias, &taps));
  SURE_TRY(sure_check_voxel_rows(ctx, "grad_output", grad_output, features));
  const int64_t shape[] = {grad_output->shape[0], weight->shape[0]};
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, 2, shape));
  SURE_TRY(sure_check_links(ctx, features, source, target, ptr, taps, shape[0],
                            "the length of {grad_output} is", &links));
  SURE_TRY(gradient_output(ctx, "grad_features", grad_features, features));
  SURE_TRY(gradient_output(ctx, "grad_weight", grad_weight, weight));
  SURE_TRY(gradient_output(ctx, "grad_bias", grad_bias, bias));

  const sure_sparse_conv_kernels *kernels =
      SURE_KERNELS(ctx, sparse_conv, sure_working_dtype(features->dtype));
  sure_tensor by_tap, staged;
  if (has_elements(grad_features)) {
    const sure_links reversed = sure_reversed_links(links);
    SURE_TRY(weight_by_tap(ctx, weight, &by_tap));
    by_tap = with_axes_swapped(by_tap, 0, 2);
    SURE_TRY(kernels->convolve(ctx, &reversed, grad_output, &by_tap, NULL, grad_features));
  }
  if (has_elements(grad_weight)) {
    SURE_TRY(sure_stage(ctx, grad_weight, grad_weight->dtype, &staged));
    (void)merge_taps(&staged, &by_tap);
    SURE_TRY(kernels->weight_gradient(ctx, &links, features, grad_output, &by_tap));
    SURE_TRY(sure_unstage(ctx, grad_weight, &staged));
  }
  return has_elements(grad_bias) ? kernels->bias_gradient(ctx, grad_output, grad_bias) : SURE_OK;
}

sure_status sure_sparse_pool(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *source, const sure_tensor *target,
                             const sure_tensor *ptr, int64_t rows, sure_pooling reduce,
                             sure_tensor *out) {
  SURE_BEGIN(ctx, "sparse_pool");
  sure_links links;
  SURE_TRY(sure_check_voxel_rows(ctx, "features", features, NULL));
  SURE_TRY(sure_check_row_count(ctx, rows));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_POOLING_RECTIFIED_MAX + 1));
  SURE_TRY(sure_check_links(ctx, features, source, target, ptr, -1, rows, "{rows} is", &links));
  SURE_TRY(sure_output(ctx, "out", out, features->dtype, 2, (int64_t[]){rows, features->shape[1]}));
  if (sure_numel(out) == 0)
    return SURE_OK;
  return SURE_KERNELS(ctx, sparse_pool, sure_working_dtype(features->dtype))
      ->forward(ctx, &links, reduce, features, out);
}

sure_status sure_sparse_pool_backward(sure_context *ctx, const sure_tensor *grad_output,
                                      const sure_tensor *features, const sure_tensor *output,
                                      const sure_tensor *source, const sure_tensor *target,
                                      const sure_tensor *ptr, sure_pooling reduce,
                                      sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "sparse_pool_backward");
  sure_links links;
  SURE_TRY(sure_check_voxel_rows(ctx, "features", features, NULL));
  SURE_TRY(sure_check_voxel_rows(ctx, "grad_output", grad_output, features));
  const int64_t shape[] = {grad_output->shape[0], features->shape[1]};
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, 2, shape));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_POOLING_RECTIFIED_MAX + 1));
  if (output || sure_pools_maximum(reduce)) {
    SURE_TRY(sure_check_voxel_rows(ctx, "output", output, features));
    SURE_TRY(sure_check_shape(ctx, "output", output, 2, shape));
  }
  SURE_TRY(sure_check_links(ctx, features, source, target, ptr, -1, shape[0],
                            "the length of {grad_output} is", &links));
  SURE_TRY(sure_output(ctx, "grad_features", grad_features, features->dtype, 2, features->shape));
  if (sure_numel(grad_features) == 0)
    return SURE_OK;
  return SURE_KERNELS(ctx, sparse_pool, sure_working_dtype(features->dtype))
      ->backward(ctx, &links, reduce, features, sure_pools_maximum(reduce) ? output : NULL,
                 grad_output, grad_features);
}

/* A dense tensor as [batch, channels, axis 0, axis 1, axis 2]. */
static sure_tensor as_three_axes(sure_tensor dense, bool channels_first) {
  for (int d = dense.ndim - 1; !channels_first && d > 1; d--)
    dense = with_axes_swapped(dense, d, d - 1);
  while (dense.ndim < 2 + SURE_GRID_AXES)
    dense = sure_unsqueeze(&dense, 2);
  return dense;
}

sure_status sure_sparse_to_dense(sure_context *ctx, const sure_tensor *features,
                                 const sure_tensor *indices, const int64_t spatial_shape[],
                                 int64_t spatial_shape_count, int64_t batch_size,
                                 bool channels_first, sure_tensor *out) {
  SURE_BEGIN(ctx, "sparse_to_dense");
  sure_voxel_grid grid;
  SURE_TRY(sure_check_voxel_rows(ctx, "features", features, NULL));
  SURE_TRY(sure_check_voxel_grid(ctx, indices, LIST(spatial_shape), batch_size, &grid));
  if (features->shape[0] != indices->shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{features} has %" PRId64 " rows, but {indices} has %" PRId64
                     "; each voxel needs a row in both",
                     features->shape[0], indices->shape[0]);
  int64_t shape[2 + SURE_GRID_AXES] = {batch_size};
  for (int column = 1; column <= grid.axes; column++)
    shape[column + channels_first] = sure_column_extent(&grid, column);
  shape[channels_first ? 1 : 1 + grid.axes] = features->shape[1];
  SURE_TRY(sure_output(ctx, "out", out, features->dtype, 2 + grid.axes, shape));
  const sure_tensor dense = as_three_axes(*out, channels_first);
  return SURE_KERNELS(ctx, sparse_grid, SURE_I64)
      ->copy_voxels(ctx, &grid, indices, features, &dense, true);
}

sure_status sure_sparse_to_dense_backward(sure_context *ctx, const sure_tensor *grad_output,
                                          const sure_tensor *indices, bool channels_first,
                                          sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "sparse_to_dense_backward");
  SURE_TRY(sure_check_input(ctx, "grad_output", grad_output, SURE_ANY_RANK, SURE_FLOATS));
  const int axes = grad_output->ndim - 2;
  if (axes < 1 || axes > SURE_GRID_AXES)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{grad_output} has shape %s; expected a batch, channels and 1 to 3 axes",
                     sure_shape_text(grad_output).text);
  const sure_tensor dense = as_three_axes(*grad_output, channels_first);
  const sure_per_axis spatial_shape = {dense.shape + dense.ndim - axes, axes};
  sure_voxel_grid grid;
  SURE_TRY(sure_check_voxel_grid(ctx, indices, spatial_shape, dense.shape[0], &grid));
  const int64_t shape[] = {indices->shape[0], dense.shape[1]};
  SURE_TRY(sure_output(ctx, "grad_features", grad_features, dense.dtype, 2, shape));
  return SURE_KERNELS(ctx, sparse_grid, SURE_I64)
      ->copy_voxels(ctx, &grid, indices, grad_features, &dense, false);
}
