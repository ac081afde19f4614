/* The checks of the filters family. Elements may have any value, so only dtypes and sizes count. */
#include "ops/filters/check.h"

#include <math.h>

#include "check/shapes.h"

enum { MAX_SIZE = 1 << 30, MAX_TAPS = 1 << 24 };

static sure_status check_settings(sure_context *ctx, const char *const names[4],
                                  sure_fir_settings given) {
  const int64_t values[4] = {given.up, given.down, given.pad0, given.pad1};
  for (int i = 0; i < 4; i++) {
    if (i < 2)
      SURE_TRY(sure_check_at_least(ctx, names[i], values[i], 1));
    if (values[i] > MAX_SIZE || values[i] < -MAX_SIZE)
      return sure_fail(ctx, SURE_TOO_LARGE, "{%s} is %" PRId64 "; the limit is 2^30 in magnitude",
                       names[i], values[i]);
  }
  return SURE_OK;
}

static sure_status check_axis(sure_context *ctx, const char *const names[4],
                              sure_fir_settings given, const sure_tensor *input, int64_t size,
                              const sure_tensor *kernel, int64_t taps, sure_fir_axis *axis) {
  SURE_TRY(check_settings(ctx, names, given));
  if (size < 1 || size > MAX_SIZE)
    return sure_fail(ctx, size < 1 ? SURE_BAD_SHAPE : SURE_TOO_LARGE,
                     "{input} has shape %s; its height and width must lie in [1, 2^30]",
                     sure_shape_text(input).text);
  const int64_t room = size * given.up + given.pad0 + given.pad1 - taps;
  if (room < 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{input} has shape %s and {kernel} has shape %s; with {%s} = %" PRId64
                     ", {%s} = %" PRId64 " and {%s} = %" PRId64 " no output pixel is left",
                     sure_shape_text(input).text, sure_shape_text(kernel).text, names[0], given.up,
                     names[2], given.pad0, names[3], given.pad1);
  *axis = (sure_fir_axis){size, room / given.down + 1, taps, given.up, given.down, given.pad0};
  return SURE_OK;
}

sure_status sure_check_upfirdn(sure_context *ctx, const sure_tensor *input,
                               const sure_tensor *kernel, sure_fir_settings x, sure_fir_settings y,
                               bool channels_last, sure_upfirdn_problem *problem) {
  static const char *const x_names[4] = {"up_x", "down_x", "pad_x0", "pad_x1"};
  static const char *const y_names[4] = {"up_y", "down_y", "pad_y0", "pad_y1"};
  SURE_TRY(sure_check_input(ctx, "input", input, 4, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "kernel", kernel, 2, SURE_FLOATS));
  const int64_t taps = sure_numel(kernel), *sizes = input->shape + (channels_last ? 1 : 2);
  if (taps < 1 || taps > MAX_TAPS)
    return sure_fail(ctx, taps < 1 ? SURE_BAD_SHAPE : SURE_TOO_LARGE,
                     "{kernel} has shape %s; it must have from 1 to 2^24 elements",
                     sure_shape_text(kernel).text);
  SURE_TRY(check_axis(ctx, x_names, x, input, sizes[1], kernel, kernel->shape[1], &problem->x));
  return check_axis(ctx, y_names, y, input, sizes[0], kernel, kernel->shape[0], &problem->y);
}

sure_status sure_check_activation(sure_context *ctx, const char *name, const sure_tensor *t,
                                  double negative_slope, double scale) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_FLOATS));
  if (t->ndim < 2)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has shape %s; expected at least 2-D: (batch, channels, ...)", name,
                     sure_shape_text(t).text);
  if (!isfinite(negative_slope))
    return sure_fail(ctx, SURE_BAD_VALUE, "{negative_slope} is %g; it must be finite",
                     negative_slope);
  if (!isfinite(scale))
    return sure_fail(ctx, SURE_BAD_VALUE, "{scale} is %g; it must be finite", scale);
  return SURE_OK;
}
