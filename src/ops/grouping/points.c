/* The entry points of the channels-first gather, with or without weights. */
#include "check/values.h"
#include "ops/grouping/batch_kernels.h"
#include "ops/grouping/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "sureops/grouping.h"

/* Checks `index` and `weight` against `values`, which is (B, c, ...), and describes the call. */
static sure_status check_edges(sure_context *ctx, const char *name, const sure_tensor *values,
                               const sure_tensor *index, const sure_tensor *weight, int64_t points,
                               sure_point_gather *problem) {
  SURE_TRY(sure_check_input(ctx, "index", index, weight ? 3 : SURE_ANY_RANK, SURE_INDICES));
  if (index->ndim != 2 && index->ndim != 3)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{index} has shape %s; expected (clouds, queries) or (clouds, queries, k)",
                     sure_shape_text(index).text);
  SURE_TRY(sure_check_agree(ctx, "clouds", "index", index, 0, name, values, 0));
  if (weight) {
    SURE_TRY(sure_check_input(ctx, "weight", weight, 3, SURE_FLOATS));
    SURE_TRY(sure_check_shape(ctx, "weight", weight, 3, index->shape));
  }
  SURE_TRY(sure_check_amount(ctx, "features", points, "points in a cloud", INT32_MAX - 1));
  const int64_t k = index->ndim == 3 ? index->shape[2] : 1;
  *problem = (sure_point_gather){.clouds = values->shape[0],
                                 .channels = values->shape[1],
                                 .points = points,
                                 .queries = index->shape[1] * (weight ? 1 : k),
                                 .k = weight ? k : 1};
  const sure_index_rule rule = {.greatest = points - 1,
                                .owner = "a cloud of {features} has",
                                .amount = points,
                                .unit = " points"};
  return sure_snapshot_indices(ctx, "index", index, &rule, ctx->backend ? index->dtype : SURE_I32,
                               &problem->index, NULL);
}

/* The shape of the gathered values. Returns their rank. */
static int gathered_shape(const sure_tensor *index, const sure_tensor *weight, int64_t channels,
                          int64_t shape[4]) {
  shape[0] = index->shape[0];
  shape[1] = channels;
  shape[2] = index->shape[1];
  shape[3] = index->ndim == 3 ? index->shape[2] : 1;
  return weight ? 3 : index->ndim + 1;
}

static sure_status run(sure_context *ctx, sure_point_gather *problem, bool backward,
                       const sure_tensor *from, const sure_tensor *weight, const sure_tensor *to) {
  if (sure_numel(to) == 0 || sure_numel(from) == 0 || problem->k == 0)
    return sure_zero(ctx, to);
  sure_tensor packed, staged;
  problem->dtype = sure_working_dtype(to->dtype);
  SURE_TRY(sure_pack(ctx, from, problem->dtype, &packed));
  problem->from = packed.data;
  if (weight) {
    SURE_TRY(sure_pack(ctx, weight, problem->dtype, &packed));
    problem->weight = packed.data;
  }
  SURE_TRY(sure_stage(ctx, to, problem->dtype, &staged));
  problem->to = staged.data;
  const sure_point_gather_kernels *kernels = SURE_KERNELS(ctx, point_gather, problem->dtype);
  SURE_TRY(backward ? kernels->scatter(ctx, problem) : kernels->gather(ctx, problem));
  return sure_unstage(ctx, to, &staged);
}

sure_status sure_gather_points(sure_context *ctx, const sure_tensor *features,
                               const sure_tensor *index, const sure_tensor *weight, bool widen,
                               sure_tensor *out) {
  SURE_BEGIN(ctx, "gather_points");
  sure_point_gather problem;
  SURE_TRY(sure_check_input(ctx, "features", features, 3, SURE_REALS));
  SURE_TRY(check_edges(ctx, "features", features, index, weight, features->shape[2], &problem));
  int64_t shape[4];
  const int rank = gathered_shape(index, weight, problem.channels, shape);
  SURE_TRY(
      sure_output(ctx, "out", out, sure_result_dtype(features, weight, NULL, widen), rank, shape));
  return run(ctx, &problem, false, features, weight, out);
}

sure_status sure_gather_points_backward(sure_context *ctx, const sure_tensor *grad,
                                        const sure_tensor *index, const sure_tensor *weight,
                                        int64_t points, bool widen, sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "gather_points_backward");
  sure_point_gather problem;
  SURE_TRY(sure_check_input(ctx, "grad", grad, SURE_ANY_RANK, SURE_FLOATS));
  if (grad->ndim < 3)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{grad} has shape %s; expected (clouds, channels, ...)",
                     sure_shape_text(grad).text);
  SURE_TRY(sure_check_at_least(ctx, "points", points, 0));
  SURE_TRY(check_edges(ctx, "grad", grad, index, weight, points, &problem));
  int64_t shape[4];
  const int rank = gathered_shape(index, weight, problem.channels, shape);
  SURE_TRY(sure_check_shape(ctx, "grad", grad, rank, shape));
  shape[2] = points;
  sure_blame_size(ctx, "{points}", points);
  SURE_TRY(sure_output(ctx, "grad_features", grad_features,
                       sure_result_dtype(grad, weight, NULL, widen), 3, shape));
  return run(ctx, &problem, true, grad, weight, grad_features);
}
