/* The checks of a deformable convolution's arguments, for every back end. */
#include "ops/deform/check.h"

#include "check/shapes.h"
#include "runtime/precision.h"

enum { MAX_CHANNELS = 1 << 24, MAX_CELLS = 1 << 30 };

static sure_status check_dtype(sure_context *ctx, const char *name, const sure_tensor *t,
                               const sure_tensor *input) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_FLOATS));
  if ((t->dtype == SURE_F64) == (input->dtype == SURE_F64))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_DTYPE,
                   "{%s} has dtype %s, but {input} has %s; float64 mixes with no other dtype", name,
                   sure_dtype_name(t->dtype), sure_dtype_name(input->dtype));
}

/* As in torchvision, any bias will do that does not widen the result. */
static sure_status check_bias_dtype(sure_context *ctx, const sure_tensor *bias,
                                    const sure_tensor *input) {
  return bias->dtype == SURE_F64 ? check_dtype(ctx, "bias", bias, input)
                                 : sure_check_input(ctx, "bias", bias, SURE_ANY_RANK, SURE_REALS);
}

static sure_status check_rank(sure_context *ctx, const char *name, const sure_tensor *t, int rank,
                              bool batched) {
  if (t->ndim != rank)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} is %d-D, with shape %s; expected %d-D", name,
                     (int)t->ndim, sure_shape_text(t).text, rank);
  for (int d = batched; d < rank; d++)
    if (t->shape[d] == 0)
      return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; only the batch may have size 0",
                       name, sure_shape_text(t).text);
  return SURE_OK;
}

sure_status sure_check_deform_tensors(sure_context *ctx, const sure_deform_arguments *call) {
  if (call->axes < 2 || call->axes > SURE_DEFORM_AXES)
    return sure_fail(ctx, SURE_BAD_VALUE, "{axes} is %" PRId64 "; expected 2 or 3", call->axes);
  const sure_deform_tensors *given = &call->given;
  const int rank = (int)call->axes + 2;
  const struct {
    const char *name;
    const sure_tensor *view;
    int rank;
    bool needed, batched;
  } tensors[] = {{"input", given->input, rank, true, true},
                 {"weight", given->weight, rank, true, false},
                 {"offset", given->offset, rank, true, true},
                 {"mask", given->mask, rank, false, true},
                 {"grad_output", call->grad_output, rank, call->backward, true}};
  for (int i = 0; i < SURE_COUNT_OF(tensors); i++)
    if (tensors[i].view || tensors[i].needed)
      SURE_TRY(check_dtype(ctx, tensors[i].name, tensors[i].view, given->input));
  if (given->bias)
    SURE_TRY(check_bias_dtype(ctx, given->bias, given->input));
  for (int i = 0; i < SURE_COUNT_OF(tensors); i++)
    if (tensors[i].view)
      SURE_TRY(
          check_rank(ctx, tensors[i].name, tensors[i].view, tensors[i].rank, tensors[i].batched));
  return SURE_OK;
}

static sure_status check_count(sure_context *ctx, const char *name, sure_per_axis list,
                               int64_t axes) {
  if (!list.values)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  if (list.count < 0 || list.count > SURE_MAX_DIMS)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} has %" PRId64 " values; expected one for each of %" PRId64 " axes", name,
                     list.count, axes);
  if (list.count != axes)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} is %s; expected one value for each of %" PRId64 " axes", name,
                     sure_sizes_text((int)list.count, list.values).text, axes);
  return SURE_OK;
}

static sure_status check_per_axis(sure_context *ctx, const char *name, sure_per_axis list,
                                  int64_t axes, int minimum) {
  SURE_TRY(check_count(ctx, name, list, axes));
  for (int a = 0; a < axes; a++)
    if (list.values[a] < minimum)
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s[%d]} is %" PRId64 "; it must be at least %d", name,
                       a, list.values[a], minimum);
  return SURE_OK;
}

sure_status sure_check_deform_settings(sure_context *ctx, const sure_deform_arguments *call) {
  SURE_TRY(check_per_axis(ctx, "stride", call->stride, call->axes, 1));
  SURE_TRY(check_per_axis(ctx, "padding", call->padding, call->axes, 0));
  SURE_TRY(check_per_axis(ctx, "dilation", call->dilation, call->axes, 1));
  if (call->groups)
    SURE_TRY(sure_check_at_least(ctx, "groups", *call->groups, 1));
  if (call->offset_groups)
    SURE_TRY(sure_check_at_least(ctx, "offset_groups", *call->offset_groups, 1));
  if (call->kernel.count == 0)
    return SURE_OK;
  SURE_TRY(check_count(ctx, "kernel", call->kernel, call->axes));
  const sure_tensor *weight = call->given.weight;
  for (int a = 0; a < call->axes; a++)
    if (call->kernel.values[a] != weight->shape[2 + a])
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{kernel[%d]} is %" PRId64 ", but {weight} has shape %s; expected %" PRId64,
                       a, call->kernel.values[a], sure_shape_text(weight).text,
                       weight->shape[2 + a]);
  return SURE_OK;
}

static sure_status check_groups(sure_context *ctx, const sure_deform_arguments *call,
                                sure_deform_problem *problem) {
  const sure_tensor *input = call->given.input, *weight = call->given.weight;
  const int64_t channels = input->shape[1], per_group = weight->shape[1];
  if (call->groups && channels != sure_size_mul(*call->groups, per_group))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s and {weight} has shape %s; with {groups} = %" PRId64
                     ", expected %" PRId64 " input channels",
                     sure_shape_text(input).text, sure_shape_text(weight).text, *call->groups,
                     sure_size_mul(*call->groups, per_group));
  if (channels % per_group)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s and {weight} has shape %s; expected %" PRId64
                     " input channels, or with groups a multiple of that",
                     sure_shape_text(input).text, sure_shape_text(weight).text, per_group);
  problem->groups = channels / per_group;
  if (problem->filters % problem->groups)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s and {weight} has shape %s, which makes %" PRId64
                     " groups; their number must divide the %" PRId64 " output channels",
                     sure_shape_text(input).text, sure_shape_text(weight).text, problem->groups,
                     problem->filters);
  if (call->offset_groups && channels % *call->offset_groups)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{offset_groups} is %" PRId64 "; it must divide the %" PRId64
                     " channels of {input}",
                     *call->offset_groups, channels);
  return SURE_OK;
}

static sure_status check_axes(sure_context *ctx, const sure_deform_arguments *call,
                              sure_deform_problem *problem) {
  const sure_tensor *input = call->given.input, *weight = call->given.weight;
  int64_t extent[SURE_DEFORM_AXES];
  for (int a = 0; a < problem->axes; a++)
    extent[a] = sure_size_add(sure_size_mul(call->dilation.values[a], weight->shape[2 + a] - 1), 1);
  problem->cells = problem->positions = problem->taps = 1;
  for (int a = 0; a < problem->axes; a++) {
    sure_deform_axis *axis = &problem->axis[a];
    *axis = (sure_deform_axis){.size = input->shape[2 + a],
                               .kernel = weight->shape[2 + a],
                               .stride = call->stride.values[a],
                               .padding = call->padding.values[a],
                               .dilation = call->dilation.values[a]};
    const int64_t padded = sure_size_add(axis->size, sure_size_mul(2, axis->padding));
    if (padded > MAX_CELLS || padded < extent[a]) {
      const sure_text padding = sure_sizes_text(problem->axes, call->padding.values);
      if (padded > MAX_CELLS)
        return sure_fail(ctx, SURE_TOO_LARGE,
                         "{input} has shape %s and {padding} is %s; the limit for a padded axis is "
                         "2^30",
                         sure_shape_text(input).text, padding.text);
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{input} has shape %s; with {padding} %s it must be at least as large as "
                       "the dilated kernel, which spans %s",
                       sure_shape_text(input).text, padding.text,
                       sure_sizes_text(problem->axes, extent).text);
    }
    axis->out = (padded - extent[a]) / axis->stride + 1;
    problem->cells *= axis->size;
    problem->taps *= axis->kernel;
    problem->positions = sure_size_mul(problem->positions, axis->out);
  }
  return SURE_OK;
}

/* Whether `offset` has the size of a convolution that leaves out the dilation. */
static bool ignores_dilation(const sure_deform_problem *problem) {
  bool differs = false;
  for (int a = 0; a < problem->axes; a++) {
    const sure_deform_axis *axis = &problem->axis[a];
    const int64_t plain = (axis->size + 2 * axis->padding - axis->kernel) / axis->stride + 1;
    if (problem->given.offset->shape[2 + a] != plain)
      return false;
    differs |= plain != axis->out;
  }
  return differs;
}

static sure_status check_offset(sure_context *ctx, const sure_deform_arguments *call,
                                sure_deform_problem *problem) {
  const sure_tensor *offset = call->given.offset;
  const int64_t per_group = problem->taps * problem->axes, implied = offset->shape[1] / per_group;
  problem->offset_groups = call->offset_groups ? *call->offset_groups : sure_max(implied, 1);
  const sure_deform_shape shape =
      sure_deform_result_shape(problem, sure_size_mul(problem->offset_groups, per_group));
  if (!sure_has_shape(offset, shape.ndim, shape.sizes))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{offset} has shape %s; expected %s: the result's batch and size, and %" PRId64
                     " channels for each offset group%s",
                     sure_shape_text(offset).text, sure_sizes_text(shape.ndim, shape.sizes).text,
                     per_group,
                     ignores_dilation(problem)
                         ? ". Does the convolution that predicts it lack the same dilation?"
                         : "");
  if (problem->channels % problem->offset_groups)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{offset} has shape %s, which makes %" PRId64
                     " offset groups; their number must divide the %" PRId64 " channels of {input}",
                     sure_shape_text(offset).text, implied, problem->channels);
  return SURE_OK;
}

static sure_status check_like_result(sure_context *ctx, const char *name, const sure_tensor *t,
                                     const sure_deform_problem *problem, int64_t channels) {
  const sure_deform_shape shape = sure_deform_result_shape(problem, channels);
  return t ? sure_check_shape(ctx, name, t, shape.ndim, shape.sizes) : SURE_OK;
}

sure_tensor sure_deform_bias_vector(const sure_tensor *bias) {
  sure_tensor vector = {bias->data, bias->dtype, bias->device, 1, {1}, {1}};
  for (int d = 0; d < bias->ndim; d++)
    if (bias->shape[d] != 1) {
      vector.shape[0] = bias->shape[d];
      vector.stride[0] = bias->stride[d];
    }
  return vector;
}

static sure_status check_bias_shape(sure_context *ctx, const sure_tensor *bias, int64_t filters) {
  if (sure_numel(bias) == filters && sure_deform_bias_vector(bias).shape[0] == filters)
    return SURE_OK;
  return sure_check_shape(ctx, "bias", bias, 1, &filters);
}

sure_status sure_check_deform_limits(sure_context *ctx, const sure_deform_problem *problem) {
  if (problem->channels > MAX_CHANNELS || problem->cells > MAX_CELLS)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{input} has shape %s; the limits are 2^24 channels and 2^30 cells in each",
                     sure_shape_text(problem->given.input).text);
  if (problem->filters > MAX_CHANNELS ||
      sure_size_mul(problem->channels, problem->taps) > MAX_CELLS)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{weight} has shape %s; the limits are 2^24 output channels, and 2^30 for "
                     "input channels times taps",
                     sure_shape_text(problem->given.weight).text);
  return SURE_OK;
}

sure_status sure_check_deform_shapes(sure_context *ctx, const sure_deform_arguments *call,
                                     sure_deform_problem *problem) {
  const sure_deform_tensors *given = &call->given;
  *problem = (sure_deform_problem){.given = *given,
                                   .dtype = sure_working_dtype(given->input->dtype),
                                   .axes = (int)call->axes,
                                   .images = given->input->shape[0],
                                   .channels = given->input->shape[1],
                                   .filters = given->weight->shape[0]};
  SURE_TRY(check_groups(ctx, call, problem));
  SURE_TRY(check_axes(ctx, call, problem));
  SURE_TRY(check_offset(ctx, call, problem));
  SURE_TRY(
      check_like_result(ctx, "mask", given->mask, problem, problem->offset_groups * problem->taps));
  if (given->bias)
    SURE_TRY(check_bias_shape(ctx, given->bias, problem->filters));
  return check_like_result(ctx, "grad_output", call->grad_output, problem, problem->filters);
}

sure_deform_shape sure_deform_result_shape(const sure_deform_problem *problem, int64_t channels) {
  sure_deform_shape shape = {problem->axes + 2, {problem->images, channels}};
  for (int a = 0; a < problem->axes; a++)
    shape.sizes[2 + a] = problem->axis[a].out;
  return shape;
}
