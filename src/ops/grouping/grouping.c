/* The entry points for grouping, subtraction, interpolation and dilation. The gradients, and
 * interpolation itself, are each a sure_edge_sum. */
#include "sureops/grouping.h"
#include "ops/grouping/check.h"
#include "ops/grouping/edge_sum.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

static sure_status pack_features(sure_context *ctx, const sure_tensor *features, sure_dtype dtype,
                                 sure_tensor *packed) {
  *packed = *features;
  if (packed->dtype == SURE_BOOL)
    packed->dtype = SURE_U8;
  return sure_pack(ctx, packed, dtype, packed);
}

sure_status sure_grouping(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                          const sure_tensor *points, const sure_tensor *centers, bool widen,
                          sure_tensor *out) {
  SURE_BEGIN(ctx, "grouping");
  const bool relative = points;
  SURE_TRY(sure_check_grouping(ctx, features, index, points, centers));
  const sure_tensor *table = features ? features : points;
  sure_tensor rows;
  SURE_TRY(sure_pack_checked_index(ctx, "index", index, -1,
                                   features ? "{features} has" : "{points} has", table->shape[0],
                                   &rows));

  const sure_dtype dtype =
      relative || widen ? sure_result_dtype(table, points, centers, true) : table->dtype;
  const int64_t width = (relative ? points->shape[1] : 0) + (features ? features->shape[1] : 0);
  SURE_TRY(
      sure_output(ctx, "out", out, dtype, 3, (int64_t[]){index->shape[0], index->shape[1], width}));
  if (!sure_is_wanted(out))
    return SURE_OK;

  sure_tensor result = *out, staged, values, from, to;
  result.dtype = dtype == SURE_BOOL ? SURE_U8 : dtype;
  if (features)
    SURE_TRY(pack_features(ctx, features, result.dtype, &values));
  if (relative) {
    SURE_TRY(sure_pack(ctx, points, dtype, &to));
    SURE_TRY(sure_pack(ctx, centers, dtype, &from));
  }
  SURE_TRY(sure_stage(ctx, &result, result.dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, edge_gather, sure_working_dtype(dtype))
               ->group(ctx, features ? &values : NULL, &rows, relative ? &to : NULL,
                       relative ? &from : NULL, &staged));
  return sure_unstage(ctx, &result, &staged);
}

sure_status sure_grouping_backward(sure_context *ctx, const sure_tensor *grad,
                                   const sure_tensor *index, int64_t rows, int64_t dims,
                                   sure_tensor *grad_features, sure_tensor *grad_points,
                                   sure_tensor *grad_centers) {
  SURE_BEGIN(ctx, "grouping_backward");
  sure_tensor packed;
  SURE_TRY(sure_check_grouping_grad(ctx, grad, 3, index, rows, &packed));
  if (dims < 0 || dims > grad->shape[2])
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{dims} is %" PRId64 ", but {grad} has shape %s; it must lie in [0, %" PRId64
                     "]",
                     dims, sure_shape_text(grad).text, grad->shape[2]);
  const int64_t channels = grad->shape[2] - dims, edges = sure_numel(index), k = index->shape[1];
  SURE_TRY(sure_optional_output(ctx, "grad_centers", grad_centers, grad->dtype, 2,
                                (int64_t[]){index->shape[0], dims}));
  sure_blame_size(ctx, "{rows}", rows);
  SURE_TRY(sure_optional_output(ctx, "grad_features", grad_features, grad->dtype, 2,
                                (int64_t[]){rows, channels}));
  SURE_TRY(sure_optional_output(ctx, "grad_points", grad_points, grad->dtype, 2,
                                (int64_t[]){rows, dims}));

  const sure_tensor grad_of_offsets = sure_narrow(grad, 2, 0, dims);
  const sure_tensor grad_of_features = sure_narrow(grad, 2, dims, channels);
  sure_edge_sum sum = {.edges = edges, .k = k, .target = &packed, .values = &grad_of_features};
  SURE_TRY(sure_sum_edges(ctx, &sum, grad_features));
  sum.values = &grad_of_offsets;
  SURE_TRY(sure_sum_edges(ctx, &sum, grad_points));
  sum = (sure_edge_sum){edges, k, .source = &packed, .values = &grad_of_offsets, .negated = true};
  return sure_sum_edges(ctx, &sum, grad_centers);
}

sure_status sure_subtraction(sure_context *ctx, const sure_tensor *centers,
                             const sure_tensor *features, const sure_tensor *index, bool widen,
                             sure_tensor *out) {
  SURE_BEGIN(ctx, "subtraction");
  SURE_TRY(sure_check_input(ctx, "centers", centers, 2, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "features", features, 2, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  SURE_TRY(sure_check_agree(ctx, "channels", "centers", centers, 1, "features", features, 1));
  SURE_TRY(sure_check_agree(ctx, "rows", "centers", centers, 0, "index", index, 0));
  sure_tensor rows, from, table, staged;
  SURE_TRY(sure_pack_checked_index(ctx, "index", index, -1, "{features} has", features->shape[0],
                                   &rows));
  SURE_TRY(sure_output(ctx, "out", out, sure_result_dtype(centers, features, NULL, widen), 3,
                       (int64_t[]){index->shape[0], index->shape[1], features->shape[1]}));
  if (!sure_is_wanted(out))
    return SURE_OK;

  const sure_dtype dtype = sure_working_dtype(out->dtype);
  SURE_TRY(sure_pack(ctx, centers, dtype, &from));
  SURE_TRY(sure_pack(ctx, features, dtype, &table));
  SURE_TRY(sure_stage(ctx, out, dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, edge_gather, dtype)->subtract(ctx, &from, &table, &rows, &staged));
  return sure_unstage(ctx, out, &staged);
}

sure_status sure_subtraction_backward(sure_context *ctx, const sure_tensor *grad,
                                      const sure_tensor *index, int64_t rows,
                                      sure_tensor *grad_centers, sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "subtraction_backward");
  sure_tensor packed;
  SURE_TRY(sure_check_grouping_grad(ctx, grad, 3, index, rows, &packed));
  SURE_TRY(sure_optional_output(ctx, "grad_centers", grad_centers, grad->dtype, 2,
                                (int64_t[]){index->shape[0], grad->shape[2]}));
  sure_blame_size(ctx, "{rows}", rows);
  SURE_TRY(sure_optional_output(ctx, "grad_features", grad_features, grad->dtype, 2,
                                (int64_t[]){rows, grad->shape[2]}));

  sure_edge_sum sum = {.edges = sure_numel(index), .k = index->shape[1], .values = grad};
  SURE_TRY(sure_sum_edges(ctx, &sum, grad_centers));
  sum.target = &packed;
  sum.negated = true;
  return sure_sum_edges(ctx, &sum, grad_features);
}

/* Checks `distances`, and turns them into normalised inverse-distance weights (m, k, 1). `index`
 * is checked and contiguous. */
static sure_status idw_weights(sure_context *ctx, const sure_tensor *index,
                               const sure_tensor *distances, double power, sure_dtype result,
                               sure_tensor *weight) {
  SURE_TRY(sure_check_interpolation(ctx, index, distances, power));
  const sure_dtype dtype = sure_working_dtype(result);
  SURE_TRY(
      sure_scratch_tensor(ctx, dtype, 3, (int64_t[]){index->shape[0], index->shape[1], 1}, weight));
  if (!sure_is_wanted(weight))
    return SURE_OK;
  sure_tensor packed;
  SURE_TRY(sure_pack(ctx, distances, sure_working_dtype(distances->dtype), &packed));
  return SURE_KERNELS(ctx, edge_gather, dtype)->idw_weights(ctx, index, &packed, power, weight);
}

sure_status sure_interpolation(sure_context *ctx, const sure_tensor *features,
                               const sure_tensor *index, const sure_tensor *distances, double power,
                               bool widen, sure_tensor *out) {
  SURE_BEGIN(ctx, "interpolation");
  SURE_TRY(sure_check_input(ctx, "features", features, 2, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  sure_tensor rows, weight, table;
  SURE_TRY(sure_pack_checked_index(ctx, "index", index, -1, "{features} has", features->shape[0],
                                   &rows));
  const sure_dtype dtype = sure_result_dtype(features, NULL, NULL, widen);
  SURE_TRY(idw_weights(ctx, &rows, distances, power, dtype, &weight));
  SURE_TRY(
      sure_output(ctx, "out", out, dtype, 2, (int64_t[]){index->shape[0], features->shape[1]}));

  SURE_TRY(sure_pack(ctx, features, weight.dtype, &table));
  const sure_edge_sum sum = {sure_numel(index), index->shape[1],   .source = &rows,
                             .table = &table,   .weight = &weight, .repeat = 1};
  return sure_sum_edges(ctx, &sum, out);
}

sure_status sure_interpolation_backward(sure_context *ctx, const sure_tensor *grad,
                                        const sure_tensor *index, const sure_tensor *distances,
                                        double power, int64_t rows, sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "interpolation_backward");
  sure_tensor packed, weight, table;
  SURE_TRY(sure_check_grouping_grad(ctx, grad, 2, index, rows, &packed));
  SURE_TRY(idw_weights(ctx, &packed, distances, power, grad->dtype, &weight));
  sure_blame_size(ctx, "{rows}", rows);
  SURE_TRY(sure_optional_output(ctx, "grad_features", grad_features, grad->dtype, 2,
                                (int64_t[]){rows, grad->shape[1]}));

  SURE_TRY(sure_pack(ctx, grad, weight.dtype, &table));
  const sure_edge_sum sum = {sure_numel(index), index->shape[1],   .target = &packed,
                             .table = &table,   .weight = &weight, .repeat = 1};
  return sure_sum_edges(ctx, &sum, grad_features);
}

sure_status sure_dilate_neighbors(sure_context *ctx, const sure_tensor *index, int64_t k,
                                  int64_t dilation, sure_tensor *out) {
  SURE_BEGIN(ctx, "dilate_neighbors");
  SURE_TRY(sure_check_input(ctx, "index", index, 2, SURE_INDICES));
  SURE_TRY(sure_check_at_least(ctx, "k", k, 1));
  SURE_TRY(sure_check_at_least(ctx, "dilation", dilation, 0));
  sure_tensor packed, staged;
  SURE_TRY(sure_pack(ctx, index, index->dtype, &packed));
  sure_blame_size(ctx, "{k}", k);
  SURE_TRY(sure_output(ctx, "out", out, index->dtype, 2, (int64_t[]){index->shape[0], k}));
  if (!sure_is_wanted(out))
    return SURE_OK;
  SURE_TRY(sure_stage(ctx, out, out->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, edge_gather, SURE_F32)->dilate(ctx, &packed, dilation, &staged));
  return sure_unstage(ctx, out, &staged);
}
