/* The entry points for Point Transformer's aggregation, and for the two steps of edge attention:
 * relation, a sampled dense-dense product (SDDMM), and fusion, a sparse-dense product (SpMM). */
#include "ops/grouping/check.h"
#include "ops/grouping/edge_sum.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "sureops/grouping.h"

static sure_status pack_aggregation(sure_context *ctx, sure_aggregation_inputs *inputs,
                                    sure_dtype dtype) {
  SURE_TRY(sure_pack(ctx, &inputs->features, dtype, &inputs->features));
  return sure_pack(ctx, &inputs->weight, dtype, &inputs->weight);
}

sure_status sure_aggregation(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *position, const sure_tensor *weight,
                             const sure_tensor *index, bool widen, sure_tensor *out) {
  SURE_BEGIN(ctx, "aggregation");
  sure_aggregation_inputs inputs;
  SURE_TRY(sure_check_aggregation(ctx, features, position, weight, index, &inputs));
  SURE_TRY(sure_output(ctx, "out", out, sure_result_dtype(features, position, weight, widen), 2,
                       (int64_t[]){index->shape[0], features->shape[1]}));
  SURE_TRY(pack_aggregation(ctx, &inputs, sure_working_dtype(out->dtype)));
  const sure_edge_sum sum = {.edges = sure_numel(index),
                             .k = index->shape[1],
                             .source = &inputs.index,
                             .table = &inputs.features,
                             .values = position,
                             .weight = &inputs.weight,
                             .repeat = 1,
                             .keeps_padding = position != NULL};
  return sure_sum_edges(ctx, &sum, out);
}

/* Aggregation's gradients that have a row for each edge. Those not wanted are NULL. */
static sure_status edge_gradients(sure_context *ctx, const sure_aggregation_inputs *inputs,
                                  const sure_tensor *grad, const sure_tensor *grad_position,
                                  const sure_tensor *grad_weight) {
  if (!grad_position && !grad_weight)
    return SURE_OK;
  if (grad->shape[1] == 0)
    return sure_zero(ctx, grad_weight);
  sure_tensor position, weight;
  if (grad_position)
    SURE_TRY(sure_stage(ctx, grad_position, grad->dtype, &position));
  if (grad_weight)
    SURE_TRY(sure_stage(ctx, grad_weight, grad->dtype, &weight));
  SURE_TRY(SURE_KERNELS(ctx, edge_product, grad->dtype)
               ->aggregation_gradients(ctx, inputs, grad, grad_position ? &position : NULL,
                                       grad_weight ? &weight : NULL));
  if (grad_position)
    SURE_TRY(sure_unstage(ctx, grad_position, &position));
  return grad_weight ? sure_unstage(ctx, grad_weight, &weight) : SURE_OK;
}

sure_status sure_aggregation_backward(sure_context *ctx, const sure_tensor *grad,
                                      const sure_tensor *features, const sure_tensor *position,
                                      const sure_tensor *weight, const sure_tensor *index,
                                      sure_tensor *grad_features, sure_tensor *grad_position,
                                      sure_tensor *grad_weight) {
  SURE_BEGIN(ctx, "aggregation_backward");
  SURE_TRY(sure_check_input(ctx, "grad", grad, 2, SURE_FLOATS));
  sure_aggregation_inputs inputs;
  SURE_TRY(sure_check_aggregation(ctx, features, position, weight, index, &inputs));
  const int64_t m = index->shape[0], k = index->shape[1], c = features->shape[1];
  SURE_TRY(sure_check_shape(ctx, "grad", grad, 2, (int64_t[]){m, c}));
  SURE_TRY(
      sure_optional_output(ctx, "grad_features", grad_features, grad->dtype, 2, features->shape));
  SURE_TRY(sure_optional_output(ctx, "grad_position", grad_position, grad->dtype, 3,
                                (int64_t[]){m, k, c}));
  SURE_TRY(sure_optional_output(ctx, "grad_weight", grad_weight, grad->dtype, 3, weight->shape));

  sure_tensor table;
  SURE_TRY(sure_pack(ctx, grad, sure_working_dtype(grad->dtype), &table));
  SURE_TRY(pack_aggregation(ctx, &inputs, table.dtype));
  const sure_edge_sum sum = {
      m * k, k, .target = &inputs.index, .table = &table, .weight = &inputs.weight, .repeat = 1};
  SURE_TRY(sure_sum_edges(ctx, &sum, grad_features));
  return edge_gradients(ctx, &inputs, &table, sure_is_wanted(grad_position) ? grad_position : NULL,
                        sure_is_wanted(grad_weight) ? grad_weight : NULL);
}

/* Converts the values to contiguous `dtype`. `weight` is storage for the view of the packed
 * weight. */
static sure_status pack_relation(sure_context *ctx, sure_relation_inputs *inputs, sure_dtype dtype,
                                 sure_tensor *weight) {
  if (inputs->weight) {
    SURE_TRY(sure_pack(ctx, inputs->weight, dtype, weight));
    inputs->weight = weight;
  }
  SURE_TRY(sure_pack(ctx, &inputs->query, dtype, &inputs->query));
  return sure_pack(ctx, &inputs->key, dtype, &inputs->key);
}

sure_status sure_attention_relation(sure_context *ctx, const sure_tensor *query,
                                    const sure_tensor *key, const sure_tensor *weight,
                                    const sure_tensor *target, const sure_tensor *source,
                                    bool widen, sure_tensor *out) {
  SURE_BEGIN(ctx, "attention_relation");
  sure_relation_inputs inputs;
  SURE_TRY(sure_check_relation(ctx, query, key, weight, target, source, &inputs));
  SURE_TRY(sure_output(ctx, "out", out, sure_result_dtype(query, key, weight, widen), 2,
                       (int64_t[]){target->shape[0], query->shape[1]}));
  if (!sure_is_wanted(out) || query->shape[2] == 0)
    return sure_zero(ctx, out);

  sure_tensor factors, staged;
  SURE_TRY(sure_stage(ctx, out, sure_working_dtype(out->dtype), &staged));
  SURE_TRY(pack_relation(ctx, &inputs, staged.dtype, &factors));
  SURE_TRY(SURE_KERNELS(ctx, edge_product, staged.dtype)->edge_dot(ctx, &inputs, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* out[target[r], h] += weight[r, h] * value[source[r], h] */
static sure_edge_sum fusion(const sure_tensor *weight, const sure_tensor *value,
                            const sure_tensor *target, const sure_tensor *source) {
  return (sure_edge_sum){.edges = target->shape[0],
                         .k = 1,
                         .target = target,
                         .source = source,
                         .table = value,
                         .weight = weight,
                         .repeat = value->shape[2]};
}

/* With F = fusion(grad, key):
 *
 *     grad_query = F * weight,  grad_weight[j] = sum of F[..., j] * query[..., j]
 *
 * Either may be NULL. Swapping query with key, and target with source, gives grad_key. */
static sure_status query_gradients(sure_context *ctx, const sure_relation_inputs *inputs,
                                   const sure_tensor *grad, const sure_tensor *grad_query,
                                   const sure_tensor *grad_weight) {
  if (!sure_is_wanted(grad_query) && !sure_is_wanted(grad_weight))
    return SURE_OK;
  if (sure_numel(&inputs->query) == 0)
    return sure_zero(ctx, grad_weight);
  SURE_SCRATCH_SCOPE(ctx);
  const sure_edge_product_kernels *kernels = SURE_KERNELS(ctx, edge_product, grad->dtype);
  sure_tensor fused, staged;
  SURE_TRY(grad_query ? sure_stage(ctx, grad_query, grad->dtype, &fused)
                      : sure_scratch_tensor(ctx, grad->dtype, 3, inputs->query.shape, &fused));
  const sure_edge_sum sum = fusion(grad, &inputs->key, &inputs->target, &inputs->source);
  SURE_TRY(sure_sum_edges(ctx, &sum, &fused));
  if (grad_weight) {
    SURE_TRY(sure_stage(ctx, grad_weight, grad->dtype, &staged));
    SURE_TRY(kernels->dot_columns(ctx, &fused, &inputs->query, &staged));
    SURE_TRY(sure_unstage(ctx, grad_weight, &staged));
  }
  if (!grad_query)
    return SURE_OK;
  if (inputs->weight)
    SURE_TRY(kernels->scale_columns(ctx, &fused, inputs->weight));
  return sure_unstage(ctx, grad_query, &fused);
}

sure_status sure_attention_relation_backward(sure_context *ctx, const sure_tensor *grad,
                                             const sure_tensor *query, const sure_tensor *key,
                                             const sure_tensor *weight, const sure_tensor *target,
                                             const sure_tensor *source, sure_tensor *grad_query,
                                             sure_tensor *grad_key, sure_tensor *grad_weight) {
  SURE_BEGIN(ctx, "attention_relation_backward");
  SURE_TRY(sure_check_input(ctx, "grad", grad, 2, SURE_FLOATS));
  sure_relation_inputs inputs;
  SURE_TRY(sure_check_relation(ctx, query, key, weight, target, source, &inputs));
  SURE_TRY(sure_check_shape(ctx, "grad", grad, 2, (int64_t[]){target->shape[0], query->shape[1]}));
  SURE_TRY(sure_optional_output(ctx, "grad_query", grad_query, grad->dtype, 3, query->shape));
  SURE_TRY(sure_optional_output(ctx, "grad_key", grad_key, grad->dtype, 3, key->shape));
  SURE_TRY(sure_optional_output(ctx, "grad_weight", grad_weight, grad->dtype, 1, &query->shape[2]));

  sure_tensor packed, factors;
  SURE_TRY(sure_pack(ctx, grad, sure_working_dtype(grad->dtype), &packed));
  SURE_TRY(pack_relation(ctx, &inputs, packed.dtype, &factors));
  SURE_TRY(query_gradients(ctx, &inputs, &packed, grad_query, grad_weight));
  const sure_relation_inputs mirrored = {inputs.key, inputs.query, inputs.source, inputs.target,
                                         inputs.weight};
  return query_gradients(ctx, &mirrored, &packed, grad_key, NULL);
}

sure_status sure_attention_fusion(sure_context *ctx, const sure_tensor *weight,
                                  const sure_tensor *value, const sure_tensor *target,
                                  const sure_tensor *source, const int64_t *rows, bool widen,
                                  sure_tensor *out) {
  SURE_BEGIN(ctx, "attention_fusion");
  SURE_TRY(sure_check_input(ctx, "weight", weight, 2, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "value", value, 3, SURE_REALS));
  SURE_TRY(sure_check_agree(ctx, "heads", "weight", weight, 1, "value", value, 1));
  SURE_TRY(sure_check_edge_lists(ctx, target, source));
  SURE_TRY(sure_check_agree(ctx, "edges", "weight", weight, 0, "target", target, 0));
  const int64_t shape[] = {rows ? *rows : value->shape[0], value->shape[1], value->shape[2]};
  SURE_TRY(sure_check_at_least(ctx, "rows", shape[0], 0));
  sure_tensor to, from, factors, table;
  SURE_TRY(sure_pack_checked_index(ctx, "target", target, 0,
                                   rows ? "the result has" : "{value} has", shape[0], &to));
  SURE_TRY(
      sure_pack_checked_index(ctx, "source", source, 0, "{value} has", value->shape[0], &from));
  if (rows)
    sure_blame_size(ctx, "{rows}", *rows);
  SURE_TRY(sure_output(ctx, "out", out, sure_result_dtype(weight, value, NULL, widen), 3, shape));

  SURE_TRY(sure_pack(ctx, weight, sure_working_dtype(out->dtype), &factors));
  SURE_TRY(sure_pack(ctx, value, factors.dtype, &table));
  const sure_edge_sum sum = fusion(&factors, &table, &to, &from);
  return sure_sum_edges(ctx, &sum, out);
}
