/* The entry points of the channels-last gather from a batch of clouds. The index is turned into
 * rows of the whole batch, and the kernels of sure_grouping() do the rest. */
#include "algo/batch.h"
#include "check/values.h"
#include "ops/grouping/batch_kernels.h"
#include "ops/grouping/check.h"
#include "ops/grouping/edge_sum.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "sureops/grouping.h"

static sure_status check_index(sure_context *ctx, const sure_tensor *index, bool stacked) {
  SURE_TRY(sure_check_input(ctx, "index", index, SURE_ANY_RANK, SURE_INDICES));
  if (index->ndim + stacked == 2 || index->ndim + stacked == 3)
    return SURE_OK;
  return sure_fail(
      ctx, SURE_BAD_SHAPE, "{index} has shape %s; expected %s", sure_shape_text(index).text,
      stacked ? "(queries,) or (queries, k)" : "(clouds, queries) or (clouds, queries, k)");
}

static sure_status check_stack(sure_context *ctx, const sure_tensor *index,
                               const sure_host_tensor *lengths,
                               const sure_host_tensor *index_lengths, sure_local_index *local) {
  sure_batch points = {.name = "features", .stacked = true, .slots = local->points, .width = 1};
  sure_batch queries = {.name = "index", .stacked = true, .slots = index->shape[0], .width = 1};
  points.points = (sure_tensor){.ndim = 1, .shape = {local->points}};
  queries.points = *index;
  SURE_TRY(sure_check_lengths(ctx, "lengths", lengths, &points));
  SURE_TRY(sure_check_lengths(ctx, "index_lengths", index_lengths, &queries));
  SURE_TRY(sure_check_paired_batches(ctx, &points, &queries));
  int64_t *starts;
  const int64_t clouds = local->clouds = points.count;
  SURE_TRY(SURE_SCRATCH(ctx, starts, 2 * (clouds + 1)));
  int64_t *edges = starts + clouds + 1;
  starts[0] = edges[0] = 0;
  for (int64_t b = 0; b < clouds; b++) {
    starts[b + 1] = starts[b] + points.lengths[b];
    edges[b + 1] = edges[b] + queries.lengths[b] * local->k;
  }
  local->starts = starts;
  return sure_pack(ctx, index, index->dtype, &local->index);
}

/* Makes `rows` (edges, 1), which index all `points` of a stack, or B times that many. */
static sure_status find_rows(sure_context *ctx, const sure_tensor *index,
                             const sure_host_tensor *lengths, const sure_host_tensor *index_lengths,
                             int64_t points, sure_tensor *rows) {
  const bool stacked = lengths || index_lengths;
  sure_local_index local = {.k = index->ndim + stacked == 3 ? index->shape[index->ndim - 1] : 1,
                            .points = points};
  if (stacked) {
    SURE_TRY(check_stack(ctx, index, lengths, index_lengths, &local));
  } else {
    const sure_index_rule rule = {.least = -1,
                                  .greatest = points - 1,
                                  .owner = "a cloud of {features} has",
                                  .amount = points,
                                  .unit = " points"};
    local.clouds = index->shape[0];
    local.edges = index->shape[1] * local.k;
    SURE_TRY(sure_snapshot_indices(ctx, "index", index, &rule, index->dtype, &local.index, NULL));
  }
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 2, (const int64_t[]){sure_numel(index), 1}, rows));
  if (sure_numel(index) == 0)
    return SURE_OK;
  return SURE_KERNELS(ctx, batch_rows, SURE_F32)->to_rows(ctx, &local, rows->data);
}

/* The shape of `index`, and then `channels`. */
static sure_tensor gathered_shape(const sure_tensor *index, int64_t channels) {
  sure_tensor gathered = sure_unsqueeze(index, index->ndim);
  gathered.shape[index->ndim] = channels;
  return gathered;
}

/* Contiguous `t` as (edges, 1, c). */
static sure_tensor by_edge(const sure_tensor *t) {
  const sure_tensor rows = sure_as_rows(t);
  return sure_unsqueeze(&rows, 1);
}

sure_status sure_gather_rows(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *index, const sure_host_tensor *lengths,
                             const sure_host_tensor *index_lengths, bool widen, sure_tensor *out) {
  SURE_BEGIN(ctx, "gather_rows");
  const bool stacked = lengths || index_lengths;
  SURE_TRY(sure_check_input(ctx, "features", features, stacked ? 2 : 3, SURE_REALS));
  SURE_TRY(check_index(ctx, index, stacked));
  if (!stacked)
    SURE_TRY(sure_check_agree(ctx, "clouds", "index", index, 0, "features", features, 0));
  sure_tensor rows, table, staged;
  SURE_TRY(
      find_rows(ctx, index, lengths, index_lengths, features->shape[features->ndim - 2], &rows));
  const sure_dtype dtype = sure_result_dtype(features, NULL, NULL, widen);
  const sure_tensor gathered = gathered_shape(index, features->shape[features->ndim - 1]);
  SURE_TRY(sure_output(ctx, "out", out, dtype, gathered.ndim, gathered.shape));
  if (!sure_is_wanted(out))
    return SURE_OK;
  SURE_TRY(sure_pack(ctx, features, dtype, &table));
  SURE_TRY(sure_stage(ctx, out, dtype, &staged));
  const sure_tensor from = sure_as_rows(&table), to = by_edge(&staged);
  SURE_TRY(SURE_KERNELS(ctx, edge_gather, sure_working_dtype(dtype))
               ->group(ctx, &from, &rows, NULL, NULL, &to));
  return sure_unstage(ctx, out, &staged);
}

sure_status sure_gather_rows_backward(sure_context *ctx, const sure_tensor *grad,
                                      const sure_tensor *index, const sure_host_tensor *lengths,
                                      const sure_host_tensor *index_lengths, int64_t points,
                                      bool widen, sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "gather_rows_backward");
  const bool stacked = lengths || index_lengths;
  SURE_TRY(check_index(ctx, index, stacked));
  SURE_TRY(sure_check_input(ctx, "grad", grad, index->ndim + 1, SURE_FLOATS));
  const int64_t channels = grad->shape[index->ndim];
  SURE_TRY(sure_check_shape(ctx, "grad", grad, grad->ndim, gathered_shape(index, channels).shape));
  SURE_TRY(sure_check_at_least(ctx, "points", points, 0));
  const int64_t shape[] = {index->shape[0], points, channels};
  if (!stacked && sure_size_mul(shape[0], points) > SURE_MAX_ELEMENTS)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{points} is %" PRId64 ", so the batch passes the limit of 2^56 elements",
                     points);
  sure_tensor rows, packed, staged;
  SURE_TRY(find_rows(ctx, index, lengths, index_lengths, points, &rows));
  const sure_dtype dtype = sure_result_dtype(grad, NULL, NULL, widen);
  sure_blame_size(ctx, "{points}", points);
  SURE_TRY(sure_output(ctx, "grad_features", grad_features, dtype, 3 - stacked, shape + stacked));
  if (!sure_is_wanted(grad_features))
    return SURE_OK;
  SURE_TRY(sure_pack(ctx, grad, grad->dtype, &packed));
  SURE_TRY(sure_stage(ctx, grad_features, dtype, &staged));
  const sure_tensor values = by_edge(&packed), to = sure_as_rows(&staged);
  const sure_edge_sum sum = {.edges = rows.shape[0], .k = 1, .target = &rows, .values = &values};
  SURE_TRY(sure_sum_edges(ctx, &sum, &to));
  return sure_unstage(ctx, grad_features, &staged);
}
