/* The entry points of sureops/filters.h. Each checks its arguments, allocates its results and calls
 * one kernel. */
#include "check/shapes.h"
#include "ops/filters/check.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

/* A view as [N, C, H, W]. */
static sure_tensor channels_first(const sure_tensor *t, bool channels_last) {
  sure_tensor view = *t;
  for (int d = 1; channels_last && d < 4; d++) {
    view.shape[d] = t->shape[d == 1 ? 3 : d - 1];
    view.stride[d] = t->stride[d == 1 ? 3 : d - 1];
  }
  return view;
}

static sure_tensor flipped(const sure_tensor *kernel) {
  sure_tensor view = *kernel;
  for (int d = 0; d < 2; d++) {
    if (view.shape[d] == 1)
      continue;
    view.data =
        (char *)view.data + (view.shape[d] - 1) * view.stride[d] * sure_dtype_size(view.dtype);
    view.stride[d] = -view.stride[d];
  }
  return view;
}

sure_status sure_upfirdn2d(sure_context *ctx, const sure_tensor *input, const sure_tensor *kernel,
                           int64_t up_x, int64_t up_y, int64_t down_x, int64_t down_y,
                           int64_t pad_x0, int64_t pad_x1, int64_t pad_y0, int64_t pad_y1,
                           bool flip, bool channels_last, sure_tensor *out) {
  SURE_BEGIN(ctx, "upfirdn2d");
  const sure_fir_settings x = {up_x, down_x, pad_x0, pad_x1}, y = {up_y, down_y, pad_y0, pad_y1};
  sure_upfirdn_problem problem;
  SURE_TRY(sure_check_upfirdn(ctx, input, kernel, x, y, channels_last, &problem));
  int64_t shape[4] = {input->shape[0], input->shape[1], 0, input->shape[3]};
  shape[channels_last ? 1 : 2] = problem.y.out;
  shape[channels_last ? 2 : 3] = problem.x.out;
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 4, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  const sure_tensor planes = channels_first(out, channels_last);
  sure_tensor staged;
  problem.input = channels_first(input, channels_last);
  problem.taps = flip ? flipped(kernel) : *kernel;
  if (problem.x.size > 1 && problem.input.stride[3] != 1)
    SURE_TRY(sure_pack(ctx, &problem.input, input->dtype, &problem.input));
  SURE_TRY(sure_stage(ctx, &planes, input->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, upfirdn, input->dtype)->run(ctx, &problem, &staged));
  return sure_unstage(ctx, &planes, &staged);
}

/* Brings checked tensors into the form that kernels.h describes, and runs the kernel. A mix of
 * dtypes goes to float32, since narrowing the reference could lose its sign. */
static sure_status activate(sure_context *ctx, const sure_tensor *input, const sure_tensor *bias,
                            const sure_tensor *reference, double negative_slope, double scale,
                            const sure_tensor *out, const sure_tensor *sums) {
  if (sure_numel(input) == 0)
    return sums ? sure_zero(ctx, sums) : SURE_OK;
  const sure_dtype dtype = reference && reference->dtype != input->dtype ? SURE_F32 : input->dtype;
  const sure_dtype real = sure_working_dtype(dtype);
  sure_tensor packed[3] = {{0}}, staged[2] = {{0}};
  SURE_TRY(sure_pack(ctx, input, dtype, &packed[0]));
  SURE_TRY(reference ? sure_pack(ctx, reference, dtype, &packed[1]) : SURE_OK);
  SURE_TRY(bias ? sure_pack(ctx, bias, real, &packed[2]) : SURE_OK);
  SURE_TRY(out ? sure_stage(ctx, out, dtype, &staged[0]) : SURE_OK);
  SURE_TRY(sums ? sure_stage(ctx, sums, real, &staged[1]) : SURE_OK);
  const int64_t outer = input->shape[0], channels = input->shape[1];
  const sure_bias_act_problem problem = {.input = packed[0].data,
                                         .reference = packed[1].data,
                                         .bias = packed[2].data,
                                         .out = staged[0].data,
                                         .sums = staged[1].data,
                                         .dtype = dtype,
                                         .outer = outer,
                                         .channels = channels,
                                         .inner = sure_numel(input) / (outer * channels),
                                         .positive = scale,
                                         .negative = scale * negative_slope};
  SURE_TRY(SURE_KERNELS(ctx, bias_act, dtype)->run(ctx, &problem));
  SURE_TRY(out ? sure_unstage(ctx, out, &staged[0]) : SURE_OK);
  return sums ? sure_unstage(ctx, sums, &staged[1]) : SURE_OK;
}

sure_status sure_bias_act(sure_context *ctx, const sure_tensor *input, const sure_tensor *bias,
                          const sure_tensor *reference, double negative_slope, double scale,
                          sure_tensor *out) {
  SURE_BEGIN(ctx, "bias_act");
  SURE_TRY(sure_check_activation(ctx, "input", input, negative_slope, scale));
  if (bias)
    SURE_TRY(sure_check_companion(ctx, "bias", bias, "input", input, 1, &input->shape[1]));
  if (reference)
    SURE_TRY(sure_check_companion(ctx, "reference", reference, "input", input, input->ndim,
                                  input->shape));
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, input->ndim, input->shape));
  return activate(ctx, input, bias, reference, negative_slope, scale, out, NULL);
}

sure_status sure_bias_act_backward(sure_context *ctx, const sure_tensor *grad_output,
                                   const sure_tensor *reference, double negative_slope,
                                   double scale, sure_tensor *grad_input, sure_tensor *grad_bias) {
  SURE_BEGIN(ctx, "bias_act_backward");
  const sure_tensor *grad = grad_output;
  SURE_TRY(sure_check_activation(ctx, "grad_output", grad, negative_slope, scale));
  SURE_TRY(sure_check_companion(ctx, "reference", reference, "grad_output", grad, grad->ndim,
                                grad->shape));
  if (grad_input)
    SURE_TRY(sure_output(ctx, "grad_input", grad_input, grad->dtype, grad->ndim, grad->shape));
  if (grad_bias)
    SURE_TRY(sure_output(ctx, "grad_bias", grad_bias, sure_working_dtype(grad->dtype), 1,
                         &grad->shape[1]));
  if (!grad_input && !grad_bias)
    return SURE_OK;
  return activate(ctx, grad, NULL, reference, negative_slope, scale, grad_input, grad_bias);
}
