#include "check/shapes.h"
#include "ops/shift/kernels.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status check_companion(sure_context *ctx, const char *name, const sure_tensor *t,
                                   const sure_tensor *input) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_FLOATS));
  if (sure_working_dtype(t->dtype) == sure_working_dtype(input->dtype))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_DTYPE,
                   "{%s} has dtype %s, but {input} has %s; use float64 for all tensors or for none",
                   name, sure_dtype_name(t->dtype), sure_dtype_name(input->dtype));
}

static sure_status check_dtypes(sure_context *ctx, const sure_tensor *input,
                                const sure_tensor *xpos, const sure_tensor *ypos) {
  SURE_TRY(sure_check_input(ctx, "input", input, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(check_companion(ctx, "xpos", xpos, input));
  return check_companion(ctx, "ypos", ypos, input);
}

/* Also gives the result's shape. */
static sure_status check_shapes(sure_context *ctx, const sure_tensor *input,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                int64_t shape[4]) {
  if (input->ndim != 4)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s; expected 4-D: (batch, channels, frames, joints)%s",
                     sure_shape_text(input).text,
                     input->ndim == 5 ? ", with people folded into the batch" : "");
  SURE_TRY(sure_check_at_least(ctx, "stride", stride, 1));
  SURE_TRY(sure_check_shape(ctx, "xpos", xpos, 1, &input->shape[1]));
  SURE_TRY(sure_check_shape(ctx, "ypos", ypos, 1, &input->shape[1]));
  for (int d = 0; d < 4; d++)
    shape[d] = input->shape[d] / (d == 2 ? stride : 1);
  return SURE_OK;
}

static sure_status pose(sure_context *ctx, const sure_tensor *input, const sure_tensor *xpos,
                        const sure_tensor *ypos, int64_t stride, bool half_frame,
                        sure_shift_problem *problem) {
  problem->input = *input;
  problem->stride = sure_min(stride, input->shape[2] + 1);
  problem->adds_half = half_frame && stride != 1;
  SURE_TRY(sure_pack(ctx, xpos, sure_working_dtype(input->dtype), &problem->xpos));
  return sure_pack(ctx, ypos, sure_working_dtype(input->dtype), &problem->ypos);
}

sure_status sure_shift(sure_context *ctx, const sure_tensor *input, const sure_tensor *xpos,
                       const sure_tensor *ypos, int64_t stride, bool half_frame, sure_tensor *out) {
  SURE_BEGIN(ctx, "shift");
  int64_t shape[4];
  SURE_TRY(check_dtypes(ctx, input, xpos, ypos));
  SURE_TRY(check_shapes(ctx, input, xpos, ypos, stride, shape));
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 4, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  sure_shift_problem problem;
  sure_tensor staged;
  SURE_TRY(pose(ctx, input, xpos, ypos, stride, half_frame, &problem));
  SURE_TRY(sure_stage(ctx, out, input->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, shift, input->dtype)->forward(ctx, &problem, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* A gradient that the caller may have left out. */
typedef struct {
  const char *name;
  const sure_tensor *of;
  sure_tensor *result, *staged;
} gradient;

sure_status sure_shift_backward(sure_context *ctx, const sure_tensor *grad_output,
                                const sure_tensor *input, const sure_tensor *output,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                bool half_frame, sure_position_grad position_grad,
                                sure_tensor *grad_input, sure_tensor *grad_xpos,
                                sure_tensor *grad_ypos) {
  SURE_BEGIN(ctx, "shift_backward");
  int64_t shape[4];
  SURE_TRY(check_dtypes(ctx, input, xpos, ypos));
  SURE_TRY(check_companion(ctx, "grad_output", grad_output, input));
  if (output)
    SURE_TRY(check_companion(ctx, "output", output, input));
  SURE_TRY(check_shapes(ctx, input, xpos, ypos, stride, shape));
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, 4, shape));
  if (output)
    SURE_TRY(sure_check_shape(ctx, "output", output, 4, shape));
  SURE_TRY(sure_check_enum(ctx, "position_grad", (int)position_grad, SURE_POSITION_GRAD_EXACT + 1));

  sure_shift_gradients grads = {.grad_output = *grad_output, .kind = position_grad};
  const gradient all[] = {{"grad_input", input, grad_input, &grads.input},
                          {"grad_xpos", xpos, grad_xpos, &grads.xpos},
                          {"grad_ypos", ypos, grad_ypos, &grads.ypos}};
  const gradient *const end = all + SURE_COUNT_OF(all);
  for (const gradient *g = all; g < end; g++)
    if (g->result)
      SURE_TRY(sure_output(ctx, g->name, g->result, g->of->dtype, g->of->ndim, g->of->shape));
  if (shape[1] == 0)
    return SURE_OK;

  sure_shift_problem problem;
  SURE_TRY(pose(ctx, input, xpos, ypos, stride, half_frame, &problem));
  const sure_dtype dtype = grad_output->dtype == input->dtype ? input->dtype : SURE_F32;
  if (input->dtype != dtype)
    SURE_TRY(sure_pack(ctx, input, dtype, &problem.input));
  if (grad_output->dtype != dtype)
    SURE_TRY(sure_pack(ctx, grad_output, dtype, &grads.grad_output));
  for (const gradient *g = all; g < end; g++)
    if (g->result)
      SURE_TRY(sure_stage(ctx, g->result, g == all ? dtype : sure_working_dtype(input->dtype),
                          g->staged));
  SURE_TRY(SURE_KERNELS(ctx, shift, dtype)->backward(ctx, &problem, &grads));
  for (const gradient *g = all; g < end; g++)
    if (g->result)
      SURE_TRY(sure_unstage(ctx, g->result, g->staged));
  return SURE_OK;
}
