/* Deformable convolution: the checks, then one dispatch. README.md describes the kernels. */
#include "check/shapes.h"
#include "ops/deform/check.h"
#include "runtime/copy.h"

static const sure_tensor *as_vector(const sure_tensor *bias, sure_tensor *vector) {
  if (!bias)
    return NULL;
  *vector = sure_deform_bias_vector(bias);
  return vector;
}

sure_status sure_deform_conv(sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
                             const sure_tensor *weight, const sure_tensor *bias,
                             const sure_tensor *mask, int64_t axes, const int64_t stride[],
                             int64_t stride_count, const int64_t padding[], int64_t padding_count,
                             const int64_t dilation[], int64_t dilation_count,
                             const int64_t kernel[], int64_t kernel_count, const int64_t *groups,
                             const int64_t *offset_groups, sure_tensor *out) {
  SURE_BEGIN(ctx, "deform_conv");
  const sure_deform_arguments call = {.given = {input, offset, weight, bias, mask},
                                      .axes = axes,
                                      .stride = {stride, stride_count},
                                      .padding = {padding, padding_count},
                                      .dilation = {dilation, dilation_count},
                                      .kernel = {kernel, kernel_count},
                                      .groups = groups,
                                      .offset_groups = offset_groups};
  sure_deform_problem problem;
  SURE_TRY(sure_check_deform_tensors(ctx, &call));
  SURE_TRY(sure_check_deform_settings(ctx, &call));
  SURE_TRY(sure_check_deform_shapes(ctx, &call, &problem));
  SURE_TRY(sure_check_deform_limits(ctx, &problem));
  const sure_deform_shape shape = sure_deform_result_shape(&problem, problem.filters);
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, shape.ndim, shape.sizes));
  if (problem.images == 0)
    return SURE_OK;
  sure_tensor vector;
  problem.given.bias = as_vector(bias, &vector);
  return SURE_KERNELS(ctx, deform, problem.dtype)->forward(ctx, &problem, out);
}

static sure_status gradient_output(sure_context *ctx, const char *name, sure_tensor *grad,
                                   const sure_tensor *of) {
  if (grad && !of)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} was asked for, but its tensor was not given", name);
  if (grad && !sure_dtype_in(of->dtype, SURE_FLOATS))
    return sure_fail(ctx, SURE_BAD_DTYPE, "{%s} was asked for, but its tensor has dtype %s", name,
                     sure_dtype_name(of->dtype));
  return grad ? sure_output(ctx, name, grad, of->dtype, of->ndim, of->shape) : SURE_OK;
}

sure_status sure_deform_conv_backward(
    sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
    const sure_tensor *weight, const sure_tensor *bias, const sure_tensor *mask, int64_t axes,
    const int64_t stride[], int64_t stride_count, const int64_t padding[], int64_t padding_count,
    const int64_t dilation[], int64_t dilation_count, const int64_t kernel[], int64_t kernel_count,
    const int64_t *groups, const int64_t *offset_groups, const sure_tensor *grad_output,
    sure_rim rim, sure_tensor *grad_input, sure_tensor *grad_offset, sure_tensor *grad_weight,
    sure_tensor *grad_bias, sure_tensor *grad_mask) {
  SURE_BEGIN(ctx, "deform_conv_backward");
  const sure_deform_arguments call = {.given = {input, offset, weight, bias, mask},
                                      .axes = axes,
                                      .stride = {stride, stride_count},
                                      .padding = {padding, padding_count},
                                      .dilation = {dilation, dilation_count},
                                      .kernel = {kernel, kernel_count},
                                      .groups = groups,
                                      .offset_groups = offset_groups,
                                      .grad_output = grad_output,
                                      .backward = true};
  sure_deform_problem problem;
  SURE_TRY(sure_check_deform_tensors(ctx, &call));
  SURE_TRY(sure_check_deform_settings(ctx, &call));
  SURE_TRY(sure_check_deform_shapes(ctx, &call, &problem));
  SURE_TRY(sure_check_deform_limits(ctx, &problem));
  SURE_TRY(sure_check_enum(ctx, "rim", (int)rim, SURE_RIM_OUTSIDE + 1));
  problem.rim = rim;
  SURE_TRY(gradient_output(ctx, "grad_input", grad_input, input));
  SURE_TRY(gradient_output(ctx, "grad_offset", grad_offset, offset));
  SURE_TRY(gradient_output(ctx, "grad_weight", grad_weight, weight));
  SURE_TRY(gradient_output(ctx, "grad_bias", grad_bias, bias));
  SURE_TRY(gradient_output(ctx, "grad_mask", grad_mask, mask));
  if (problem.images == 0) {
    SURE_TRY(grad_weight ? sure_zero(ctx, grad_weight) : SURE_OK);
    return grad_bias ? sure_zero(ctx, grad_bias) : SURE_OK;
  }
  sure_tensor vector, grad_vector;
  problem.given.bias = as_vector(bias, &vector);
  const sure_deform_tensors grads = {grad_input, grad_offset, grad_weight,
                                     as_vector(grad_bias, &grad_vector), grad_mask};
  return SURE_KERNELS(ctx, deform, problem.dtype)->backward(ctx, &problem, grad_output, &grads);
}
