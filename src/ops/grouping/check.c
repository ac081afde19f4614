/* The checks of the grouping family, and its rule for the dtype of a result. */
#include "ops/grouping/check.h"

#include <math.h>

#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

sure_dtype sure_result_dtype(const sure_tensor *a, const sure_tensor *b, const sure_tensor *c,
                             bool widen) {
  const unsigned dtypes =
      SURE_ONLY(a->dtype) | (b ? SURE_ONLY(b->dtype) : 0) | (c ? SURE_ONLY(c->dtype) : 0);
  if (!widen && dtypes == SURE_ONLY(a->dtype) && (dtypes & SURE_FLOATS))
    return a->dtype;
  return dtypes & SURE_ONLY(SURE_F64) ? SURE_F64 : SURE_F32;
}

sure_status sure_check_agree(sure_context *ctx, const char *what, const char *a_name,
                             const sure_tensor *a, int a_axis, const char *b_name,
                             const sure_tensor *b, int b_axis) {
  if (a->shape[a_axis] == b->shape[b_axis])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s, but {%s} has shape %s; they need the same number of %s",
                   a_name, sure_shape_text(a).text, b_name, sure_shape_text(b).text, what);
}

sure_status sure_pack_checked_index(sure_context *ctx, const char *name, const sure_tensor *index,
                                    int64_t least, const char *owner, int64_t rows,
                                    sure_tensor *packed) {
  const sure_index_rule rule = {
      .least = least, .greatest = rows - 1, .owner = owner, .amount = rows, .unit = " rows"};
  /* The narrower copy pays for itself in the kernels' reads. A GPU makes no copy. */
  const bool narrows = index->device.type == SURE_CPU && rows < INT32_MAX;
  return sure_snapshot_indices(ctx, name, index, &rule, narrows ? SURE_I32 : index->dtype, packed,
                               NULL);
}

sure_status sure_optional_output(sure_context *ctx, const char *name, sure_tensor *out,
                                 sure_dtype dtype, int ndim, const int64_t *shape) {
  return out ? sure_output(ctx, name, out, dtype, ndim, shape) : SURE_OK;
}

static sure_status check_coordinates(sure_context *ctx, const sure_tensor *features,
                                     const sure_tensor *index, const sure_tensor *points,
                                     const sure_tensor *centers) {
  SURE_TRY(sure_check_input(ctx, "points", points, 2, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "centers", centers, 2, SURE_FLOATS));
  if (features)
    SURE_TRY(sure_check_agree(ctx, "rows", "features", features, 0, "points", points, 0));
  SURE_TRY(sure_check_agree(ctx, "rows", "index", index, 0, "centers", centers, 0));
  return sure_check_agree(ctx, "columns", "centers", centers, 1, "points", points, 1);
}

sure_status sure_check_grouping(sure_context *ctx, const sure_tensor *features,
                                const sure_tensor *index, const sure_tensor *points,
                                const sure_tensor *centers) {
  if (centers && !points)
    return sure_fail(ctx, SURE_BAD_VALUE, "{points} is needed, since {centers} was given");
  if (!features && !points)
    return sure_fail(ctx, SURE_BAD_VALUE, "{features} is needed, but was not given");
  if (features)
    SURE_TRY(sure_check_input(ctx, "features", features, 2, SURE_REALS | SURE_ONLY(SURE_BOOL)));
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  if (points)
    SURE_TRY(check_coordinates(ctx, features, index, points, centers));
  return SURE_OK;
}

sure_status sure_check_grouping_grad(sure_context *ctx, const sure_tensor *grad, int rank,
                                     const sure_tensor *index, int64_t rows, sure_tensor *packed) {
  SURE_TRY(sure_check_input(ctx, "grad", grad, rank, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  SURE_TRY(sure_check_agree(ctx, "rows", "grad", grad, 0, "index", index, 0));
  if (rank == 3)
    SURE_TRY(sure_check_agree(ctx, "neighbours", "grad", grad, 1, "index", index, 1));
  SURE_TRY(sure_check_at_least(ctx, "rows", rows, 0));
  return sure_pack_checked_index(ctx, "index", index, -1, "the table has", rows, packed);
}

sure_status sure_check_interpolation(sure_context *ctx, const sure_tensor *index,
                                     const sure_tensor *distances, double power) {
  SURE_TRY(sure_check_input(ctx, "distances", distances, 2, SURE_FLOATS));
  SURE_TRY(sure_check_agree(ctx, "rows", "distances", distances, 0, "index", index, 0));
  SURE_TRY(sure_check_agree(ctx, "neighbours", "distances", distances, 1, "index", index, 1));
  if (!isfinite(power) || power < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{power} is %g; it must be finite and at least 0", power);
  return SURE_OK;
}

static sure_status check_per_edge(sure_context *ctx, const char *name, const sure_tensor *t,
                                  const sure_tensor *index) {
  SURE_TRY(sure_check_input(ctx, name, t, 3, SURE_REALS));
  SURE_TRY(sure_check_agree(ctx, "rows", name, t, 0, "index", index, 0));
  return sure_check_agree(ctx, "neighbours", name, t, 1, "index", index, 1);
}

sure_status sure_check_aggregation(sure_context *ctx, const sure_tensor *features,
                                   const sure_tensor *position, const sure_tensor *weight,
                                   const sure_tensor *index, sure_aggregation_inputs *inputs) {
  SURE_TRY(sure_check_input(ctx, "features", features, 2, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  if (position) {
    SURE_TRY(check_per_edge(ctx, "position", position, index));
    SURE_TRY(sure_check_agree(ctx, "channels", "features", features, 1, "position", position, 2));
  }
  SURE_TRY(check_per_edge(ctx, "weight", weight, index));
  if (weight->shape[2] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{weight} has shape %s; each neighbour needs at least one weight",
                     sure_shape_text(weight).text);
  *inputs =
      (sure_aggregation_inputs){.features = *features, .weight = *weight, .position = position};
  return sure_pack_checked_index(ctx, "index", index, -1, "{features} has", features->shape[0],
                                 &inputs->index);
}

sure_status sure_check_edge_lists(sure_context *ctx, const sure_tensor *target,
                                  const sure_tensor *source) {
  SURE_TRY(sure_check_input(ctx, "target", target, 1, SURE_INDICES));
  SURE_TRY(sure_check_input(ctx, "source", source, 1, SURE_INDICES));
  return sure_check_agree(ctx, "edges", "target", target, 0, "source", source, 0);
}

sure_status sure_check_relation(sure_context *ctx, const sure_tensor *query, const sure_tensor *key,
                                const sure_tensor *weight, const sure_tensor *target,
                                const sure_tensor *source, sure_relation_inputs *inputs) {
  SURE_TRY(sure_check_input(ctx, "query", query, 3, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "key", key, 3, SURE_REALS));
  SURE_TRY(sure_check_agree(ctx, "heads", "query", query, 1, "key", key, 1));
  SURE_TRY(sure_check_agree(ctx, "channels", "query", query, 2, "key", key, 2));
  if (weight) {
    SURE_TRY(sure_check_input(ctx, "weight", weight, 1, SURE_REALS));
    SURE_TRY(sure_check_agree(ctx, "channels", "weight", weight, 0, "query", query, 2));
  }
  SURE_TRY(sure_check_edge_lists(ctx, target, source));
  *inputs = (sure_relation_inputs){.query = *query, .key = *key, .weight = weight};
  SURE_TRY(sure_pack_checked_index(ctx, "target", target, 0, "{query} has", query->shape[0],
                                   &inputs->target));
  return sure_pack_checked_index(ctx, "source", source, 0, "{key} has", key->shape[0],
                                 &inputs->source);
}
