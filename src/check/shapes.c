/* Checks of views and plain parameters. The context remembers each checked view, so that results
 * can be tested for overlap with it. */
#include "check/shapes.h"

#include <math.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/memory.h"

static sure_status check_geometry(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (t->ndim < 0 || t->ndim > SURE_MAX_DIMS)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has %d dimensions, but the limit is %d", name,
                     (int)t->ndim, SURE_MAX_DIMS);
  for (int d = 0; d < t->ndim; d++)
    if (t->shape[d] < 0)
      return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; no size may be negative", name,
                       sure_shape_text(t).text);
  /* Strides that no element uses are bounded too, so that kernels may multiply any of them. */
  bool fits = sure_sizes_fit(t);
  for (int d = 0; d < t->ndim; d++)
    fits &= t->stride[d] >= -SURE_MAX_ELEMENTS && t->stride[d] <= SURE_MAX_ELEMENTS;
  int64_t least, greatest;
  if (!fits || !sure_reach(t, &least, &greatest))
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{%s} has shape %s and strides %s, which pass the limit of 2^56 elements",
                     name, sure_shape_text(t).text, sure_sizes_text(t->ndim, t->stride).text);
  return SURE_OK;
}

static sure_status check_view(sure_context *ctx, const char *name, const sure_tensor *t,
                              unsigned dtypes) {
  if (!t)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  if (!sure_dtype_in(t->dtype, dtypes))
    return sure_fail(ctx, SURE_BAD_DTYPE, "{%s} has dtype %s; expected %s", name,
                     sure_dtype_name(t->dtype), sure_dtypes_text(dtypes).text);
  SURE_TRY(check_geometry(ctx, name, t));
  if (sure_numel(t) == 0)
    return SURE_OK;
  if (!t->data)
    return sure_fail(ctx, SURE_BAD_LAYOUT, "{%s} has shape %s but no memory: its data is NULL",
                     name, sure_shape_text(t).text);
  const int alignment = (int)sure_dtype_size(t->dtype) >> sure_dtype_in(t->dtype, SURE_COMPLEX);
  if ((uintptr_t)t->data & (uintptr_t)(alignment - 1))
    return sure_fail(ctx, SURE_BAD_LAYOUT,
                     "{%s} starts at an address that is not a multiple of %d, as %s needs; copy it",
                     name, alignment, sure_dtype_name(t->dtype));
  return SURE_OK;
}

static sure_status check_rank(sure_context *ctx, const char *name, const sure_tensor *t, int rank) {
  if (rank == SURE_ANY_RANK || t->ndim == rank)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} is %d-D, with shape %s; expected %d-D", name,
                   (int)t->ndim, sure_shape_text(t).text, rank);
}

static sure_status check_device(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (!ctx->device_owner) {
    if (t->device.type != SURE_CPU)
      SURE_TRY(sure_enter_device(ctx, name, t->device));
    ctx->device = t->device;
    ctx->device_owner = name;
  }
  if (sure_same_device(t->device, ctx->device))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_DEVICE, "{%s} is on %s, but {%s} is on %s; use one device", name,
                   sure_device_text(t->device).text, ctx->device_owner,
                   sure_device_text(ctx->device).text);
}

/* Half the entries are kept for results, so that a long list of inputs cannot crowd them out. */
static void remember_input(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (ctx->argument_count < SURE_MAX_ARGUMENTS / 2)
    ctx->arguments[ctx->argument_count++] = (sure_argument){name, t, false};
}

sure_status sure_check_input(sure_context *ctx, const char *name, const sure_tensor *t, int rank,
                             unsigned dtypes) {
  SURE_TRY(check_view(ctx, name, t, dtypes));
  SURE_TRY(check_device(ctx, name, t));
  remember_input(ctx, name, t);
  return check_rank(ctx, name, t, rank);
}

sure_status sure_check_host_input(sure_context *ctx, const char *name, const sure_host_tensor *t,
                                  int rank, unsigned dtypes) {
  SURE_TRY(check_view(ctx, name, t, dtypes));
  if (t->device.type != SURE_CPU)
    return sure_fail(ctx, SURE_BAD_DEVICE, "{%s} is on %s; expected cpu", name,
                     sure_device_text(t->device).text);
  remember_input(ctx, name, t);
  return check_rank(ctx, name, t, rank);
}

sure_status sure_check_writable(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (sure_overlaps_itself(t))
    return sure_fail(ctx, SURE_BAD_LAYOUT,
                     "{%s} has shape %s and strides %s, so its elements overlap; each needs "
                     "memory of its own",
                     name, sure_shape_text(t).text, sure_sizes_text(t->ndim, t->stride).text);
  for (int i = 0; i < ctx->argument_count; i++) {
    const sure_argument *other = &ctx->arguments[i];
    const bool itself = other->view == t && strcmp(other->name, name) == 0;
    if (!itself && sure_overlap(t, other->view))
      return sure_fail(ctx, SURE_BAD_LAYOUT, "{%s} overlaps {%s}; it needs memory of its own", name,
                       other->name);
  }
  return SURE_OK;
}

sure_status sure_output(sure_context *ctx, const char *name, sure_tensor *out, sure_dtype dtype,
                        int ndim, const int64_t *shape) {
  if (ctx->argument_count == SURE_MAX_ARGUMENTS)
    return sure_fail(ctx, SURE_UNSUPPORTED, "{%s} is one result more than a call may have", name);
  const bool allocate = out && out->dtype == SURE_NO_DTYPE;
  if (allocate) {
    SURE_TRY(sure_new_result(ctx, name, dtype, ndim, shape, out));
  } else {
    SURE_TRY(check_view(ctx, name, out, SURE_ONLY(dtype)));
    SURE_TRY(check_device(ctx, name, out));
    SURE_TRY(sure_check_shape(ctx, name, out, ndim, shape));
    SURE_TRY(sure_check_writable(ctx, name, out));
  }
  ctx->arguments[ctx->argument_count++] = (sure_argument){name, out, allocate};
  return SURE_OK;
}

sure_status sure_check_shape(sure_context *ctx, const char *name, const sure_tensor *t, int ndim,
                             const int64_t *shape) {
  if (sure_has_shape(t, ndim, shape))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected %s", name,
                   sure_shape_text(t).text, sure_sizes_text(ndim, shape).text);
}

sure_status sure_check_same_dtype(sure_context *ctx, const char *name, const sure_tensor *t,
                                  const char *other_name, const sure_tensor *other) {
  if (t->dtype == other->dtype)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_DTYPE, "{%s} has dtype %s, but {%s} has %s; they must match", name,
                   sure_dtype_name(t->dtype), other_name, sure_dtype_name(other->dtype));
}

sure_status sure_check_precision(sure_context *ctx, const char *name, const sure_tensor *t,
                                 const char *other_name, const sure_tensor *other) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_FLOATS));
  if ((t->dtype == SURE_F64) == (other->dtype == SURE_F64))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_DTYPE,
                   "{%s} has dtype %s, but {%s} has %s; use float64 for all tensors or for none",
                   name, sure_dtype_name(t->dtype), other_name, sure_dtype_name(other->dtype));
}

sure_status sure_check_axis(sure_context *ctx, const char *name, int64_t dim,
                            const char *tensor_name, const sure_tensor *t, int *axis) {
  const int rank = t->ndim;
  if (rank == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape (); expected at least one axis",
                     tensor_name);
  if (dim < -rank || dim >= rank)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} is %" PRId64 ", but {%s} has rank %d; it must lie in [%d, %d]", name,
                     dim, tensor_name, rank, -rank, rank - 1);
  *axis = (int)(dim < 0 ? dim + rank : dim);
  return SURE_OK;
}

sure_status sure_check_companion(sure_context *ctx, const char *name, const sure_tensor *t,
                                 const char *other_name, const sure_tensor *other, int ndim,
                                 const int64_t *shape) {
  SURE_TRY(sure_check_precision(ctx, name, t, other_name, other));
  if (sure_has_shape(t, ndim, shape))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s, but {%s} has shape %s; expected %s",
                   name, sure_shape_text(t).text, other_name, sure_shape_text(other).text,
                   sure_sizes_text(ndim, shape).text);
}

sure_status sure_check_at_least(sure_context *ctx, const char *name, int64_t value, int64_t least) {
  if (value >= least)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %" PRId64 "; it must be at least %" PRId64, name,
                   value, least);
}

sure_status sure_check_amount(sure_context *ctx, const char *name, int64_t amount, const char *what,
                              int64_t limit) {
  if (amount <= limit)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{%s} has %s%" PRId64 " %s, but the limit is %" PRId64,
                   name, amount == INT64_MAX ? "over " : "", amount, what, limit);
}

sure_status sure_check_number(sure_context *ctx, const char *name, double value) {
  return isnan(value) ? sure_fail(ctx, SURE_BAD_VALUE, "{%s} is nan; expected a number", name)
                      : SURE_OK;
}

sure_status sure_check_enum(sure_context *ctx, const char *name, int value, int count) {
  if (value >= 0 && value < count)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %d, which is not a member of its enum", name,
                   value);
}
