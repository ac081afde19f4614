/* The checks of the shift family. Positions may have any value, so only dtypes and shapes count. */
#include "ops/shift/check.h"

#include "check/shapes.h"

sure_status sure_shift_check_dtypes(sure_context *ctx, const sure_tensor *input,
                                    const sure_tensor *xpos, const sure_tensor *ypos) {
  SURE_TRY(sure_check_input(ctx, "input", input, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_precision(ctx, "xpos", xpos, "input", input));
  return sure_check_precision(ctx, "ypos", ypos, "input", input);
}

sure_status sure_shift_check_shapes(sure_context *ctx, const sure_tensor *input,
                                    const sure_tensor *xpos, const sure_tensor *ypos,
                                    int64_t stride, int64_t out_shape[4]) {
  if (input->ndim != 4)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s; expected 4-D: (batch, channels, frames, joints)%s",
                     sure_shape_text(input).text,
                     input->ndim == 5 ? ", with people folded into the batch" : "");
  SURE_TRY(sure_check_at_least(ctx, "stride", stride, 1));
  SURE_TRY(sure_check_shape(ctx, "xpos", xpos, 1, &input->shape[1]));
  SURE_TRY(sure_check_shape(ctx, "ypos", ypos, 1, &input->shape[1]));
  for (int d = 0; d < 4; d++)
    out_shape[d] = input->shape[d] / (d == 2 ? stride : 1);
  return SURE_OK;
}
