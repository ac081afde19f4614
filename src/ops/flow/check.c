/* The checks of the flow family. Elements may have any value, so only dtypes and sizes count. */
#include "ops/flow/check.h"

#include "check/shapes.h"

enum { MAX_SIZE = 1 << 30, MAX_WARPED_SIDE = 1 << 24 };

static sure_status check_pair(sure_context *ctx, const char *name, sure_flow_list list,
                              int64_t count, int64_t least) {
  if (!list.values)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  if (list.count != count)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} has %" PRId64 " values; expected 2, for the height and the width", name,
                     list.count);
  for (int i = 0; i < count; i++)
    if (list.values[i] < least || list.values[i] > MAX_SIZE)
      return sure_fail(ctx, list.values[i] < least ? SURE_BAD_VALUE : SURE_TOO_LARGE,
                       "{%s[%d]} is %" PRId64 "; it must lie in [%" PRId64 ", 2^30]", name, i,
                       list.values[i], least);
  return SURE_OK;
}

static sure_status check_settings(sure_context *ctx, const sure_correlation_arguments *call) {
  const bool by_edge = call->padding.count == 4;
  SURE_TRY(check_pair(ctx, "kernel_size", call->kernel_size, 2, 1));
  SURE_TRY(check_pair(ctx, "patch_size", call->patch_size, 2, 1));
  SURE_TRY(check_pair(ctx, "stride", call->stride, 2, 1));
  SURE_TRY(check_pair(ctx, "padding", call->padding, by_edge ? 4 : 2, by_edge ? -MAX_SIZE : 0));
  SURE_TRY(check_pair(ctx, "dilation", call->dilation, 2, 1));
  return check_pair(ctx, "dilation_patch", call->dilation_patch, 2, 1);
}

/* Its `out` is 0 if no window fits. */
static sure_correlation_axis axis_of(const sure_correlation_arguments *call, int a) {
  const bool by_edge = call->padding.count == 4;
  sure_correlation_axis axis = {.size = call->input1->shape[2 + a],
                                .kernel = call->kernel_size.values[a],
                                .stride = call->stride.values[a],
                                .padding = call->padding.values[by_edge ? 2 * a : a],
                                .dilation = call->dilation.values[a],
                                .patch = call->patch_size.values[a],
                                .step = call->dilation_patch.values[a]};
  const int64_t padded = axis.size + axis.padding + call->padding.values[by_edge ? 2 * a + 1 : a];
  axis.out = sure_max(0, sure_ceil_div(padded - axis.dilation * (axis.kernel - 1), axis.stride));
  return axis;
}

sure_status sure_check_correlation(sure_context *ctx, const sure_correlation_arguments *call,
                                   sure_correlation_problem *problem, int64_t out_shape[5]) {
  const sure_tensor *input1 = call->input1;
  SURE_TRY(sure_check_input(ctx, "input1", input1, 4, SURE_FLOATS));
  SURE_TRY(sure_check_companion(ctx, "input2", call->input2, "input1", input1, 4, input1->shape));
  SURE_TRY(check_settings(ctx, call));
  if (sure_max(input1->shape[2], input1->shape[3]) > MAX_SIZE)
    return sure_fail(ctx, SURE_TOO_LARGE, "{input1} has shape %s; the limit for a side is 2^30",
                     sure_shape_text(input1).text);
  const sure_correlation_axis y = axis_of(call, 0), x = axis_of(call, 1);
  if (y.out == 0 || x.out == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input1} has shape %s; with {kernel_size} %s, {dilation} %s and {padding} %s "
                     "no output pixel is left",
                     sure_shape_text(input1).text,
                     sure_sizes_text(2, call->kernel_size.values).text,
                     sure_sizes_text(2, call->dilation.values).text,
                     sure_sizes_text((int)call->padding.count, call->padding.values).text);
  const double terms = (double)sure_max(1, input1->shape[1]) * (double)(y.kernel * x.kernel);
  *problem = (sure_correlation_problem){*input1, *call->input2, y, x, call->mean ? 1 / terms : 1};
  const int64_t shape[5] = {input1->shape[0], y.patch, x.patch, y.out, x.out};
  for (int d = 0; d < 5; d++)
    out_shape[d] = shape[d];
  return SURE_OK;
}

sure_status sure_check_warp(sure_context *ctx, const sure_tensor *input, const sure_tensor *flow) {
  SURE_TRY(sure_check_input(ctx, "input", input, 4, SURE_FLOATS));
  const int64_t height = input->shape[2], width = input->shape[3];
  const int64_t flow_shape[4] = {input->shape[0], 2, height, width};
  SURE_TRY(sure_check_companion(ctx, "flow", flow, "input", input, 4, flow_shape));
  if (sure_max(height, width) > MAX_WARPED_SIDE || height * width > MAX_SIZE)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{input} has shape %s; the limits are 2^24 for a side and 2^30 pixels",
                     sure_shape_text(input).text);
  return SURE_OK;
}
