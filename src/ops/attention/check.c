/* The checks of the attention family. Locations and offsets may have any value. */
#include "ops/attention/check.h"

#include <math.h>

#include "check/shapes.h"
#include "runtime/precision.h"

enum { MAX_PIXELS = 1 << 30, MAX_CHANNELS = 1 << 24, MAX_SAMPLES = 1 << 20, MAX_AXIS = 1 << 30 };

static sure_status check_rank(sure_context *ctx, const char *name, const sure_tensor *t, int rank,
                              const char *axes) {
  if (t->ndim == rank)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected %d-D: (%s)", name,
                   sure_shape_text(t).text, rank, axes);
}

/* `t` has the shape that follows from `other`. */
static sure_status check_agrees(sure_context *ctx, const char *name, const sure_tensor *t, int ndim,
                                const int64_t *shape, const char *other_name,
                                const sure_tensor *other, const char *advice) {
  if (sure_has_shape(t, ndim, shape))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s, but {%s} has shape %s; expected %s%s",
                   name, sure_shape_text(t).text, other_name, sure_shape_text(other).text,
                   sure_sizes_text(ndim, shape).text, advice);
}

static sure_status check_limits(sure_context *ctx, const char *value_name, const char *samples_name,
                                const sure_attention_problem *p) {
  SURE_TRY(sure_check_amount(ctx, value_name, p->pixels, "pixels in an image", MAX_PIXELS));
  SURE_TRY(sure_check_amount(ctx, value_name, p->channels, "channels in a head", MAX_CHANNELS));
  return sure_check_amount(ctx, samples_name, p->samples, "samples for a head", MAX_SAMPLES);
}

sure_status
sure_check_attention(sure_context *ctx, const sure_tensor *value, const sure_tensor *spatial_shapes,
                     const sure_tensor *level_start_index, const sure_tensor *sampling_locations,
                     const sure_tensor *attention_weights, sure_attention_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "value", value, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "spatial_shapes", spatial_shapes, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(
      sure_check_input(ctx, "level_start_index", level_start_index, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(sure_check_precision(ctx, "sampling_locations", sampling_locations, "value", value));
  SURE_TRY(sure_check_precision(ctx, "attention_weights", attention_weights, "value", value));
  SURE_TRY(check_rank(ctx, "value", value, 4, "batch, pixels, heads, channels"));
  SURE_TRY(check_rank(ctx, "sampling_locations", sampling_locations, 6,
                      "batch, queries, heads, levels, points, 2"));

  const int64_t *given = sampling_locations->shape;
  const int64_t shape[] = {value->shape[0], given[1], value->shape[2], given[3], given[4], 2};
  const int64_t levels[] = {given[3], 2};
  SURE_TRY(
      check_agrees(ctx, "sampling_locations", sampling_locations, 6, shape, "value", value, ""));
  SURE_TRY(check_agrees(ctx, "attention_weights", attention_weights, 5, shape, "sampling_locations",
                        sampling_locations, ""));
  SURE_TRY(check_agrees(ctx, "spatial_shapes", spatial_shapes, 2, levels, "sampling_locations",
                        sampling_locations, ", a height and a width for each level"));
  SURE_TRY(check_agrees(ctx, "level_start_index", level_start_index, 1, levels, "spatial_shapes",
                        spatial_shapes, ""));
  *problem = (sure_attention_problem){.images = value->shape[0],
                                      .pixels = value->shape[1],
                                      .queries = given[1],
                                      .heads = value->shape[2],
                                      .channels = value->shape[3],
                                      .samples = given[3] * given[4],
                                      .has_levels = true,
                                      .levels = given[3],
                                      .points_per_level = given[4]};
  SURE_TRY(sure_check_amount(ctx, "spatial_shapes", problem->levels, "levels", MAX_SAMPLES));
  return check_limits(ctx, "value", "sampling_locations", problem);
}

sure_status sure_refuse_level(sure_context *ctx, int64_t number, sure_level level, int64_t pixels) {
  const sure_text size = sure_sizes_text(2, level.size);
  if (level.size[0] < 1 || level.size[1] < 1)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{spatial_shapes}[%" PRId64 "] is %s; level %" PRId64
                     " needs a height and a width of at least 1, within the %" PRId64
                     " rows of {value}",
                     number, size.text, number, pixels);
  const int64_t end = sure_level_end(level);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{spatial_shapes}[%" PRId64 "] is %s and {level_start_index}[%" PRId64
                   "] is %" PRId64 ", so level %" PRId64 " ends %s row %" PRId64
                   "; it must lie within the %" PRId64 " rows of {value}",
                   number, size.text, number, level.start, number, end == INT64_MAX ? "past" : "at",
                   end, pixels);
}

static sure_status check_pair(sure_context *ctx, const char *name, const int64_t *values,
                              int64_t count, int least) {
  if (!values || count != 2)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} has %" PRId64 " values; expected 2, for the height and the width", name,
                     values ? count : 0);
  if (sure_min(values[0], values[1]) < least)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %s; both must be at least %d", name,
                     sure_sizes_text(2, values).text, least);
  if (sure_max(values[0], values[1]) > MAX_AXIS)
    return sure_fail(ctx, SURE_TOO_LARGE, "{%s} is %s, but the limit is %d", name,
                     sure_sizes_text(2, values).text, MAX_AXIS);
  return SURE_OK;
}

static sure_status check_settings(sure_context *ctx, const sure_dcnv3_settings *s,
                                  sure_dtype dtype) {
  SURE_TRY(check_pair(ctx, "kernel_size", s->kernel_size.values, s->kernel_size.count, 1));
  SURE_TRY(check_pair(ctx, "stride", s->stride.values, s->stride.count, 1));
  SURE_TRY(check_pair(ctx, "padding", s->padding.values, s->padding.count, 0));
  SURE_TRY(check_pair(ctx, "dilation", s->dilation.values, s->dilation.count, 1));
  SURE_TRY(sure_check_at_least(ctx, "groups", s->groups, 1));
  if (s->group_channels)
    SURE_TRY(sure_check_at_least(ctx, "group_channels", *s->group_channels, 1));
  if (!isfinite(sure_rounded(s->offset_scale, sure_working_dtype(dtype))))
    return sure_fail(ctx, SURE_BAD_VALUE, "{offset_scale} is %g; it must be finite in %s",
                     s->offset_scale, sure_dtype_name(sure_working_dtype(dtype)));
  if (s->remove_center != 0 && s->remove_center != 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{remove_center} is %" PRId64 "; expected 0 or 1",
                     s->remove_center);
  return SURE_OK;
}

static sure_status check_groups(sure_context *ctx, const sure_tensor *input,
                                const sure_dcnv3_settings *s) {
  const int64_t channels = input->shape[3];
  if (s->group_channels && sure_size_mul(s->groups, *s->group_channels) != channels)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s, but {groups} is %" PRId64
                     " and {group_channels} is %" PRId64
                     "; expected their product as its last size, with channels last",
                     sure_shape_text(input).text, s->groups, *s->group_channels);
  if (channels == 0 || channels % s->groups)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s, but {groups} is %" PRId64
                     "; expected a positive multiple of that as its last size, with channels last",
                     sure_shape_text(input).text, s->groups);
  return SURE_OK;
}

static sure_status check_window(sure_context *ctx, const sure_tensor *input,
                                const sure_dcnv3_settings *s, int a, sure_window_axis *axis) {
  *axis = (sure_window_axis){.size = input->shape[1 + a],
                             .kernel = s->kernel_size.values[a],
                             .stride = s->stride.values[a],
                             .padding = s->padding.values[a],
                             .dilation = s->dilation.values[a]};
  const int64_t padded = axis->size + 2 * axis->padding;
  const int64_t reach = axis->dilation * (axis->kernel - 1) + 1;
  SURE_TRY(sure_check_amount(ctx, "input", padded, "pixels on an axis with its padding", MAX_AXIS));
  if (reach > padded)
    return sure_fail(
        ctx, SURE_BAD_SHAPE,
        "{input} has shape %s, so {kernel_size} %s with {dilation} %s and {padding} %s "
        "leaves no output pixel",
        sure_shape_text(input).text, sure_sizes_text(2, s->kernel_size.values).text,
        sure_sizes_text(2, s->dilation.values).text, sure_sizes_text(2, s->padding.values).text);
  axis->out_size = (padded - reach) / axis->stride + 1;
  return SURE_OK;
}

/* `t` has `per_tap` channels for each tap of each group, at every output pixel. */
static sure_status check_per_tap(sure_context *ctx, const char *name, const sure_tensor *t,
                                 int per_tap, const sure_tensor *input,
                                 const sure_attention_problem *p) {
  const int64_t height = p->window[SURE_ATTENTION_Y].out_size;
  const int64_t width = p->window[SURE_ATTENTION_X].out_size;
  const int64_t channels = sure_size_mul(p->heads, p->samples * per_tap);
  const bool is_planar = sure_has_shape(t, 4, (int64_t[]){p->images, channels, height, width});
  return check_agrees(ctx, name, t, 4, (int64_t[]){p->images, height, width, channels}, "input",
                      input, is_planar ? ", with channels last" : "");
}

sure_status sure_check_dcnv3(sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
                             const sure_tensor *mask, const sure_dcnv3_settings *settings,
                             sure_attention_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "input", input, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_precision(ctx, "offset", offset, "input", input));
  SURE_TRY(sure_check_precision(ctx, "mask", mask, "input", input));
  SURE_TRY(check_rank(ctx, "input", input, 4, "batch, height, width, channels"));
  SURE_TRY(check_settings(ctx, settings, input->dtype));
  SURE_TRY(check_groups(ctx, input, settings));

  *problem = (sure_attention_problem){.images = input->shape[0],
                                      .pixels = input->shape[1] * input->shape[2],
                                      .heads = settings->groups,
                                      .channels = input->shape[3] / settings->groups,
                                      .offset_scale = settings->offset_scale};
  sure_window_axis *y = &problem->window[SURE_ATTENTION_Y], *x = &problem->window[SURE_ATTENTION_X];
  SURE_TRY(check_window(ctx, input, settings, SURE_ATTENTION_Y, y));
  SURE_TRY(check_window(ctx, input, settings, SURE_ATTENTION_X, x));
  problem->queries = y->out_size * x->out_size;
  problem->samples = y->kernel * x->kernel - settings->remove_center;
  problem->removed_tap =
      settings->remove_center ? x->kernel / 2 * y->kernel + y->kernel / 2 : INT64_MAX;
  SURE_TRY(check_limits(ctx, "input", "kernel_size", problem));
  SURE_TRY(check_per_tap(ctx, "offset", offset, 2, input, problem));
  return check_per_tap(ctx, "mask", mask, 1, input, problem);
}
