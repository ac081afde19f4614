/* The entry points of sureops/shift.h. Each checks its arguments, allocates its results and
 * calls one kernel. */
#include "check/shapes.h"
#include "check/values.h"
#include "ops/shift/check.h"
#include "ops/shift/kernels.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

/* Puts checked arguments in the form that kernels.h describes. */
static sure_status make_problem(sure_context *ctx, const sure_tensor *input,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                bool half_frame, sure_shift_problem *problem) {
  problem->input = *input;
  /* Any greater stride also gives no frames, and might overflow an offset. */
  problem->stride = sure_min(stride, input->shape[2] + 1);
  problem->adds_half = half_frame && stride != 1;
  SURE_TRY(sure_snapshot(ctx, xpos, sure_working_dtype(input->dtype), &problem->xpos));
  return sure_snapshot(ctx, ypos, sure_working_dtype(input->dtype), &problem->ypos);
}

sure_status sure_shift(sure_context *ctx, const sure_tensor *input, const sure_tensor *xpos,
                       const sure_tensor *ypos, int64_t stride, bool half_frame, sure_tensor *out) {
  SURE_BEGIN(ctx, "shift");
  int64_t out_shape[4];
  SURE_TRY(sure_shift_check_dtypes(ctx, input, xpos, ypos));
  SURE_TRY(sure_shift_check_shapes(ctx, input, xpos, ypos, stride, out_shape));
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 4, out_shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  sure_shift_problem problem;
  sure_tensor staged;
  SURE_TRY(make_problem(ctx, input, xpos, ypos, stride, half_frame, &problem));
  SURE_TRY(sure_stage(ctx, out, input->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, shift, input->dtype)->forward(ctx, &problem, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* Kernels take `input` and `grad_output` in one dtype, so a mix is converted to float32. */
static sure_status unify_dtypes(sure_context *ctx, sure_tensor *input, sure_tensor *grad_output) {
  if (input->dtype == grad_output->dtype)
    return SURE_OK;
  if (input->dtype != SURE_F32)
    SURE_TRY(sure_pack(ctx, input, SURE_F32, input));
  if (grad_output->dtype != SURE_F32)
    SURE_TRY(sure_pack(ctx, grad_output, SURE_F32, grad_output));
  return SURE_OK;
}

/* Runs the backward kernel on contiguous stand-ins for the gradients that are not NULL. */
static sure_status run_backward(sure_context *ctx, const sure_shift_problem *problem,
                                sure_shift_gradients *grads, const sure_tensor *grad_input,
                                const sure_tensor *grad_xpos, const sure_tensor *grad_ypos) {
  const sure_dtype dtype = problem->input.dtype;
  if (grad_input)
    SURE_TRY(sure_stage(ctx, grad_input, dtype, &grads->input));
  if (grad_xpos)
    SURE_TRY(sure_stage(ctx, grad_xpos, sure_working_dtype(dtype), &grads->xpos));
  if (grad_ypos)
    SURE_TRY(sure_stage(ctx, grad_ypos, sure_working_dtype(dtype), &grads->ypos));
  SURE_TRY(SURE_KERNELS(ctx, shift, dtype)->backward(ctx, problem, grads));
  if (grad_input)
    SURE_TRY(sure_unstage(ctx, grad_input, &grads->input));
  if (grad_xpos)
    SURE_TRY(sure_unstage(ctx, grad_xpos, &grads->xpos));
  if (grad_ypos)
    SURE_TRY(sure_unstage(ctx, grad_ypos, &grads->ypos));
  return SURE_OK;
}

sure_status sure_shift_backward(sure_context *ctx, const sure_tensor *grad_output,
                                const sure_tensor *input, const sure_tensor *output,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                bool half_frame, sure_position_grad position_grad,
                                sure_tensor *grad_input, sure_tensor *grad_xpos,
                                sure_tensor *grad_ypos) {
  SURE_BEGIN(ctx, "shift_backward");
  int64_t out_shape[4];
  SURE_TRY(sure_shift_check_dtypes(ctx, input, xpos, ypos));
  SURE_TRY(sure_check_precision(ctx, "grad_output", grad_output, "input", input));
  if (output)
    SURE_TRY(sure_check_precision(ctx, "output", output, "input", input));
  SURE_TRY(sure_shift_check_shapes(ctx, input, xpos, ypos, stride, out_shape));
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, 4, out_shape));
  if (output)
    SURE_TRY(sure_check_shape(ctx, "output", output, 4, out_shape));
  SURE_TRY(sure_check_enum(ctx, "position_grad", (int)position_grad, SURE_POSITION_GRAD_EXACT + 1));
  if (grad_input)
    SURE_TRY(sure_output(ctx, "grad_input", grad_input, input->dtype, 4, input->shape));
  if (grad_xpos)
    SURE_TRY(sure_output(ctx, "grad_xpos", grad_xpos, xpos->dtype, 1, xpos->shape));
  if (grad_ypos)
    SURE_TRY(sure_output(ctx, "grad_ypos", grad_ypos, ypos->dtype, 1, ypos->shape));
  if (input->shape[1] == 0) /* With any other size 0, the positions still have gradients. */
    return SURE_OK;

  sure_shift_problem problem;
  sure_shift_gradients grads = {.grad_output = *grad_output, .kind = position_grad};
  SURE_TRY(make_problem(ctx, input, xpos, ypos, stride, half_frame, &problem));
  SURE_TRY(unify_dtypes(ctx, &problem.input, &grads.grad_output));
  return run_backward(ctx, &problem, &grads, grad_input, grad_xpos, grad_ypos);
}
