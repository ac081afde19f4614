/* The entry points of sureops/flow.h. Each checks its arguments, allocates its results and calls
 * one kernel. */
#include "check/shapes.h"
#include "ops/flow/check.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status gradient_output(sure_context *ctx, const char *name, sure_tensor *grad,
                                   const sure_tensor *of) {
  return grad ? sure_output(ctx, name, grad, of->dtype, of->ndim, of->shape) : SURE_OK;
}

sure_status sure_correlation(sure_context *ctx, const sure_tensor *input1,
                             const sure_tensor *input2, const int64_t kernel_size[],
                             int64_t kernel_size_count, const int64_t patch_size[],
                             int64_t patch_size_count, const int64_t stride[], int64_t stride_count,
                             const int64_t padding[], int64_t padding_count,
                             const int64_t dilation[], int64_t dilation_count,
                             const int64_t dilation_patch[], int64_t dilation_patch_count,
                             bool mean, sure_tensor *out) {
  SURE_BEGIN(ctx, "correlation");
  const sure_correlation_arguments call = {input1,
                                           input2,
                                           {kernel_size, kernel_size_count},
                                           {patch_size, patch_size_count},
                                           {stride, stride_count},
                                           {padding, padding_count},
                                           {dilation, dilation_count},
                                           {dilation_patch, dilation_patch_count},
                                           mean};
  sure_correlation_problem problem;
  int64_t shape[5];
  SURE_TRY(sure_check_correlation(ctx, &call, &problem, shape));
  SURE_TRY(sure_output(ctx, "out", out, input1->dtype, 5, shape));
  if (sure_numel(input1) == 0)
    return sure_zero(ctx, out);
  const sure_dtype dtype = sure_working_dtype(input1->dtype);
  return SURE_KERNELS(ctx, correlation, dtype)->forward(ctx, &problem, out);
}

sure_status sure_correlation_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *input1,
    const sure_tensor *input2, const int64_t kernel_size[], int64_t kernel_size_count,
    const int64_t patch_size[], int64_t patch_size_count, const int64_t stride[],
    int64_t stride_count, const int64_t padding[], int64_t padding_count, const int64_t dilation[],
    int64_t dilation_count, const int64_t dilation_patch[], int64_t dilation_patch_count, bool mean,
    sure_tensor *grad_input1, sure_tensor *grad_input2) {
  SURE_BEGIN(ctx, "correlation_backward");
  const sure_correlation_arguments call = {input1,
                                           input2,
                                           {kernel_size, kernel_size_count},
                                           {patch_size, patch_size_count},
                                           {stride, stride_count},
                                           {padding, padding_count},
                                           {dilation, dilation_count},
                                           {dilation_patch, dilation_patch_count},
                                           mean};
  sure_correlation_problem problem;
  int64_t shape[5];
  SURE_TRY(sure_check_correlation(ctx, &call, &problem, shape));
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "input1", input1, 5, shape));
  SURE_TRY(gradient_output(ctx, "grad_input1", grad_input1, input1));
  SURE_TRY(gradient_output(ctx, "grad_input2", grad_input2, input2));
  if (sure_numel(input1) == 0 || !(grad_input1 || grad_input2))
    return SURE_OK;
  return SURE_KERNELS(ctx, correlation, sure_working_dtype(input1->dtype))
      ->backward(ctx, &problem, grad_output, grad_input1, grad_input2);
}

/* Copies `input` if an int32 cannot hold the offsets within a plane. */
static sure_status make_warp_problem(sure_context *ctx, const sure_tensor *input,
                                     const sure_tensor *flow, bool nearest,
                                     sure_warp_problem *problem) {
  *problem = (sure_warp_problem){*input, *flow, nearest};
  int64_t reach = 0;
  for (int d = 2; d < 4; d++) {
    if (input->shape[d] == 1)
      problem->input.stride[d] = 0;
    reach += (input->shape[d] - 1) * sure_magnitude(problem->input.stride[d]);
  }
  return reach > INT32_MAX ? sure_pack(ctx, input, input->dtype, &problem->input) : SURE_OK;
}

sure_status sure_warp(sure_context *ctx, const sure_tensor *input, const sure_tensor *flow,
                      bool nearest, sure_tensor *out) {
  SURE_BEGIN(ctx, "warp");
  SURE_TRY(sure_check_warp(ctx, input, flow));
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 4, input->shape));
  if (sure_numel(input) == 0)
    return SURE_OK;
  sure_warp_problem problem;
  SURE_TRY(make_warp_problem(ctx, input, flow, nearest, &problem));
  return SURE_KERNELS(ctx, warp, input->dtype)->forward(ctx, &problem, out);
}

sure_status sure_warp_backward(sure_context *ctx, const sure_tensor *grad_output,
                               const sure_tensor *input, const sure_tensor *flow, bool nearest,
                               sure_tensor *grad_input, sure_tensor *grad_flow) {
  SURE_BEGIN(ctx, "warp_backward");
  SURE_TRY(sure_check_warp(ctx, input, flow));
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "input", input, 4, input->shape));
  SURE_TRY(gradient_output(ctx, "grad_input", grad_input, input));
  SURE_TRY(gradient_output(ctx, "grad_flow", grad_flow, flow));
  const bool is_empty = sure_numel(input) == 0, has_slope = !nearest && !is_empty;
  if (!is_empty && (grad_input || (grad_flow && has_slope))) {
    sure_warp_problem problem;
    sure_tensor staged;
    SURE_TRY(make_warp_problem(ctx, input, flow, nearest, &problem));
    if (grad_input)
      SURE_TRY(sure_stage(ctx, grad_input, sure_working_dtype(input->dtype), &staged));
    SURE_TRY(SURE_KERNELS(ctx, warp, input->dtype)
                 ->backward(ctx, &problem, grad_output, grad_input ? &staged : NULL,
                            has_slope ? grad_flow : NULL));
    if (grad_input)
      SURE_TRY(sure_unstage(ctx, grad_input, &staged));
  }
  return grad_flow && !has_slope ? sure_zero(ctx, grad_flow) : SURE_OK;
}

sure_status sure_channel_norm(sure_context *ctx, const sure_tensor *input, sure_tensor *out) {
  SURE_BEGIN(ctx, "channel_norm");
  SURE_TRY(sure_check_input(ctx, "input", input, 4, SURE_FLOATS));
  const int64_t shape[4] = {input->shape[0], 1, input->shape[2], input->shape[3]};
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 4, shape));
  if (sure_numel(input) == 0)
    return sure_zero(ctx, out);
  const sure_dtype dtype = sure_working_dtype(input->dtype);
  return SURE_KERNELS(ctx, channel_norm, dtype)->forward(ctx, input, out);
}

sure_status sure_channel_norm_backward(sure_context *ctx, const sure_tensor *grad_output,
                                       const sure_tensor *input, const sure_tensor *output,
                                       sure_tensor *grad_input) {
  SURE_BEGIN(ctx, "channel_norm_backward");
  SURE_TRY(sure_check_input(ctx, "input", input, 4, SURE_FLOATS));
  const int64_t shape[4] = {input->shape[0], 1, input->shape[2], input->shape[3]};
  SURE_TRY(sure_check_companion(ctx, "output", output, "input", input, 4, shape));
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "input", input, 4, shape));
  SURE_TRY(gradient_output(ctx, "grad_input", grad_input, input));
  if (!grad_input || sure_numel(input) == 0)
    return SURE_OK;
  return SURE_KERNELS(ctx, channel_norm, sure_working_dtype(input->dtype))
      ->backward(ctx, grad_output, input, output, grad_input);
}
