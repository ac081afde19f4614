/* Matchings between two batches of clouds, and their costs. See README.md. */
#include "check/shapes.h"
#include "ops/matching/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static bool is_empty(const sure_cloud_pairs *pairs) {
  return pairs->clouds == 0 || pairs->n == 0 || pairs->m == 0;
}

sure_status sure_approximate_match(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                   const sure_host_tensor *lengths_x,
                                   const sure_host_tensor *lengths_y, sure_tensor *match) {
  SURE_BEGIN(ctx, "approximate_match");
  sure_cloud_pairs pairs;
  SURE_TRY(sure_check_cloud_pairs(ctx, x, y, lengths_x, lengths_y, &pairs));
  SURE_TRY(sure_output(ctx, "match", match, pairs.dtype, 3,
                       (const int64_t[]){pairs.clouds, pairs.m, pairs.n}));
  if (is_empty(&pairs))
    return SURE_OK;
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, match, pairs.dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, transport, pairs.dtype)->match(ctx, &pairs, staged.data));
  return sure_unstage(ctx, match, &staged);
}

sure_status sure_match_cost(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_tensor *match, const sure_host_tensor *lengths_x,
                            const sure_host_tensor *lengths_y, sure_tensor *cost) {
  SURE_BEGIN(ctx, "match_cost");
  sure_cloud_pairs pairs;
  sure_tensor masses, staged;
  SURE_TRY(sure_check_cloud_pairs(ctx, x, y, lengths_x, lengths_y, &pairs));
  SURE_TRY(sure_check_match(ctx, match, &pairs, &masses));
  SURE_TRY(sure_output(ctx, "cost", cost, pairs.dtype, 1, &pairs.clouds));
  if (is_empty(&pairs))
    return sure_zero(ctx, cost);
  SURE_TRY(sure_stage(ctx, cost, pairs.dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, transport, pairs.dtype)->cost(ctx, &pairs, masses.data, staged.data));
  return sure_unstage(ctx, cost, &staged);
}

sure_status sure_match_cost_backward(sure_context *ctx, const sure_tensor *grad,
                                     const sure_tensor *x, const sure_tensor *y,
                                     const sure_tensor *match, const sure_host_tensor *lengths_x,
                                     const sure_host_tensor *lengths_y, sure_tensor *grad_x,
                                     sure_tensor *grad_y) {
  SURE_BEGIN(ctx, "match_cost_backward");
  sure_cloud_pairs pairs;
  sure_tensor masses, factors, staged_x, staged_y;
  SURE_TRY(sure_check_cloud_pairs(ctx, x, y, lengths_x, lengths_y, &pairs));
  SURE_TRY(sure_check_match(ctx, match, &pairs, &masses));
  SURE_TRY(sure_check_input(ctx, "grad", grad, 1, SURE_FLOATS));
  SURE_TRY(sure_check_shape(ctx, "grad", grad, 1, &pairs.clouds));
  SURE_TRY(sure_output(ctx, "grad_x", grad_x, x->dtype, 3, x->shape));
  SURE_TRY(sure_output(ctx, "grad_y", grad_y, y->dtype, 3, y->shape));
  if (is_empty(&pairs)) {
    SURE_TRY(sure_zero(ctx, grad_x));
    return sure_zero(ctx, grad_y);
  }
  SURE_TRY(sure_pack(ctx, grad, pairs.dtype, &factors));
  SURE_TRY(sure_stage(ctx, grad_x, pairs.dtype, &staged_x));
  SURE_TRY(sure_stage(ctx, grad_y, pairs.dtype, &staged_y));
  SURE_TRY(
      SURE_KERNELS(ctx, transport, pairs.dtype)
          ->differentiate(ctx, &pairs, masses.data, factors.data, staged_x.data, staged_y.data));
  SURE_TRY(sure_unstage(ctx, grad_x, &staged_x));
  return sure_unstage(ctx, grad_y, &staged_y);
}

sure_status sure_auction_match(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                               const sure_host_tensor *lengths, double eps, int64_t iterations,
                               bool int32, sure_tensor *distance, sure_tensor *assignment) {
  SURE_BEGIN(ctx, "auction_match");
  sure_cloud_pairs pairs;
  SURE_TRY(sure_check_equal_pairs(ctx, x, y, lengths, &pairs));
  SURE_TRY(sure_check_auction(ctx, eps, iterations));
  SURE_TRY(sure_output(ctx, "distance", distance, pairs.dtype, 2, x->shape));
  SURE_TRY(sure_output(ctx, "assignment", assignment, int32 ? SURE_I32 : SURE_I64, 2, x->shape));
  if (is_empty(&pairs))
    return SURE_OK;
  sure_tensor distances, partners;
  SURE_TRY(sure_stage(ctx, distance, pairs.dtype, &distances));
  SURE_TRY(sure_stage(ctx, assignment, SURE_I32, &partners));
  SURE_TRY(SURE_KERNELS(ctx, auction, pairs.dtype)
               ->assign(ctx, &pairs, eps, iterations, distances.data, partners.data));
  SURE_TRY(sure_unstage(ctx, distance, &distances));
  return sure_unstage(ctx, assignment, &partners);
}

sure_status sure_mean_distance(sure_context *ctx, const sure_tensor *distance,
                               const sure_host_tensor *lengths, sure_tensor *mean) {
  SURE_BEGIN(ctx, "mean_distance");
  SURE_TRY(sure_check_input(ctx, "distance", distance, 2, SURE_FLOATS));
  sure_batch batch = {.name = "distance",
                      .points = *distance,
                      .count = distance->shape[0],
                      .slots = distance->shape[1]};
  SURE_TRY(sure_check_lengths(ctx, "lengths", lengths, &batch));
  const sure_dtype dtype = sure_working_dtype(distance->dtype);
  sure_tensor packed, staged;
  SURE_TRY(sure_pack(ctx, distance, dtype, &packed));
  SURE_TRY(sure_output(ctx, "mean", mean, dtype, 1, &batch.count));
  if (sure_numel(distance) == 0)
    return sure_zero(ctx, mean);
  SURE_TRY(sure_stage(ctx, mean, dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, transport, dtype)->mean(ctx, &packed, batch.lengths, staged.data));
  return sure_unstage(ctx, mean, &staged);
}
