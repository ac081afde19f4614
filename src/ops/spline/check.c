/* The checks of the spline family. */
#include "ops/spline/check.h"

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status check_per_axis(sure_context *ctx, const char *name, const sure_tensor *t,
                                  unsigned dtypes, const sure_tensor *pseudo) {
  const int64_t axes = sure_as_columns(pseudo).shape[1];
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, dtypes));
  if (sure_has_shape(t, 1, &axes))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s, but {pseudo} has shape %s; expected (%" PRId64
                   ",), an entry for each axis",
                   name, sure_shape_text(t).text, sure_shape_text(pseudo).text, axes);
}

static sure_status check_term_count(sure_context *ctx, const char *name, int64_t edges,
                                    int64_t support) {
  return sure_check_amount(ctx, name, sure_size_mul(edges, support),
                           "pairs of an edge and a control point", SURE_SPLINE_MAX_COUNT);
}

sure_status sure_check_spline(sure_context *ctx, const sure_tensor *pseudo,
                              const sure_tensor *kernel_size, const sure_tensor *is_open_spline,
                              int64_t degree, sure_spline_points *points) {
  SURE_TRY(check_per_axis(ctx, "kernel_size", kernel_size, SURE_INDICES, pseudo));
  SURE_TRY(check_per_axis(ctx, "is_open_spline", is_open_spline,
                          SURE_INTEGERS | SURE_ONLY(SURE_BOOL), pseudo));
  if (degree < 1 || degree > 3)
    return sure_fail(ctx, SURE_BAD_VALUE, "{degree} is %" PRId64 "; expected 1, 2 or 3", degree);
  *points = (sure_spline_points){*pseudo, *kernel_size, *is_open_spline, degree, 1, NULL};
  if (points->is_open.dtype == SURE_BOOL)
    points->is_open.dtype = SURE_U8;
  for (int64_t axis = 0; axis < kernel_size->shape[0]; axis++) {
    points->support *= degree + 1;
    if (points->support > SURE_SPLINE_MAX_SUPPORT)
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{pseudo} has %" PRId64 " axes, but the limit at {degree} %" PRId64
                       " is %" PRId64 ", for 2^16 control points to an edge",
                       kernel_size->shape[0], degree, axis);
  }
  return check_term_count(ctx, "pseudo", pseudo->shape[0], points->support);
}

sure_status sure_check_spline_values(sure_context *ctx, sure_spline_points *points,
                                     int64_t matrices) {
  const int rank = points->pseudo.ndim;
  const sure_tensor pseudo = sure_as_columns(&points->pseudo);
  const sure_dtype working = sure_working_dtype(pseudo.dtype);
  SURE_TRY(sure_pack(ctx, &pseudo, working, &points->pseudo));
  SURE_TRY(
      sure_snapshot(ctx, &points->kernel_size, points->kernel_size.dtype, &points->kernel_size));
  SURE_TRY(sure_snapshot(ctx, &points->is_open, points->is_open.dtype, &points->is_open));
  return SURE_KERNELS(ctx, spline_basis, working)->check(ctx, points, matrices, rank);
}

static sure_status check_weight(sure_context *ctx, const sure_tensor *weight,
                                const sure_tensor *x) {
  const int64_t channels = sure_as_columns(x).shape[1];
  SURE_TRY(sure_check_precision(ctx, "weight", weight, "x", x));
  if (weight->ndim != 3 || weight->shape[1] != channels)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{weight} has shape %s, but {x} has shape %s; expected (matrices, %" PRId64
                     ", out_channels)",
                     sure_shape_text(weight).text, sure_shape_text(x).text, channels);
  return sure_check_amount(ctx, "weight", weight->shape[0], "matrices", SURE_SPLINE_MAX_MATRICES);
}

sure_status sure_check_weighting(sure_context *ctx, const sure_tensor *x, const sure_tensor *weight,
                                 const sure_tensor *basis, const sure_tensor *weight_index) {
  SURE_TRY(sure_check_input(ctx, "x", x, 2, SURE_FLOATS));
  SURE_TRY(check_weight(ctx, weight, x));
  SURE_TRY(sure_check_precision(ctx, "basis", basis, "x", x));
  if (basis->ndim != 2 || basis->shape[0] != x->shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{basis} has shape %s, but {x} has shape %s; expected 2-D, with a row for "
                     "each of its rows",
                     sure_shape_text(basis).text, sure_shape_text(x).text);
  SURE_TRY(sure_check_input(ctx, "weight_index", weight_index, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "weight_index", weight_index, 2, basis->shape));
  return check_term_count(ctx, "basis", basis->shape[0], basis->shape[1]);
}

static sure_status snapshot(sure_context *ctx, const char *name, const sure_tensor *t,
                            const char *owner, int64_t count, const char *unit,
                            const int32_t **values) {
  const sure_index_rule rule = {
      .greatest = count - 1, .owner = owner, .amount = count, .unit = unit};
  sure_tensor copy;
  SURE_TRY(sure_snapshot_indices(ctx, name, t, &rule, SURE_I32, &copy, NULL));
  *values = copy.data;
  return SURE_OK;
}

sure_status sure_check_weight_index(sure_context *ctx, const sure_tensor *weight_index,
                                    int64_t matrices, const int32_t **index) {
  return snapshot(ctx, "weight_index", weight_index, "{weight} has", matrices, " matrices", index);
}

sure_status sure_check_edge_index(sure_context *ctx, const sure_tensor *edge_index, int64_t nodes,
                                  const int32_t **ends) {
  return snapshot(ctx, "edge_index", edge_index, "{x} has", nodes, " rows", ends);
}

static sure_status check_has_rows(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (t->ndim == 1 || t->ndim == 2)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected 1-D or 2-D", name,
                   sure_shape_text(t).text);
}

sure_status sure_check_spline_conv(sure_context *ctx, const sure_spline_conv_arguments *given,
                                   sure_spline_points *points) {
  const sure_tensor *x = given->x, *pseudo = given->pseudo, *weight = given->weight;
  SURE_TRY(sure_check_input(ctx, "x", x, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(check_has_rows(ctx, "x", x));
  SURE_TRY(sure_check_amount(ctx, "x", x->shape[0], "rows", SURE_SPLINE_MAX_COUNT));
  SURE_TRY(sure_check_input(ctx, "edge_index", given->edge_index, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(sure_check_precision(ctx, "pseudo", pseudo, "x", x));
  SURE_TRY(check_has_rows(ctx, "pseudo", pseudo));
  if (!sure_has_shape(given->edge_index, 2, (int64_t[]){2, pseudo->shape[0]}))
    return sure_fail(
        ctx, SURE_BAD_SHAPE,
        "{edge_index} has shape %s, but {pseudo} has shape %s; expected (2, %" PRId64 ")",
        sure_shape_text(given->edge_index).text, sure_shape_text(pseudo).text, pseudo->shape[0]);
  SURE_TRY(check_weight(ctx, weight, x));
  if (given->root_weight)
    SURE_TRY(sure_check_companion(ctx, "root_weight", given->root_weight, "weight", weight, 2,
                                  &weight->shape[1]));
  if (given->bias)
    SURE_TRY(
        sure_check_companion(ctx, "bias", given->bias, "weight", weight, 1, &weight->shape[2]));
  return sure_check_spline(ctx, pseudo, given->kernel_size, given->is_open_spline, given->degree,
                           points);
}

sure_status sure_spline_gradient(sure_context *ctx, const char *name, sure_tensor *gradient,
                                 const sure_tensor *t) {
  if (!gradient)
    return SURE_OK;
  if (!t)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is asked for, but its tensor was not given", name);
  return sure_output(ctx, name, gradient, t->dtype, t->ndim, t->shape);
}
