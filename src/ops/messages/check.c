/* The checks of the messages family. */
#include "ops/messages/check.h"

#include "check/csr.h"
#include "check/shapes.h"

sure_status sure_messages_check_features(sure_context *ctx, const char *name, const sure_tensor *t,
                                         int rank) {
  SURE_TRY(sure_check_input(ctx, name, t, rank, SURE_FLOATS));
  for (int d = 1; d < rank; d++)
    if (t->shape[d] == 0)
      return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; only its first axis may be empty",
                       name, sure_shape_text(t).text);
  return SURE_OK;
}

sure_status sure_messages_check_graph(sure_context *ctx, const sure_tensor *rowptr,
                                      const sure_tensor *col, const char *owner,
                                      const sure_tensor *features, sure_message_graph *graph) {
  SURE_TRY(sure_check_rowptr_view(ctx, rowptr));
  SURE_TRY(sure_check_input(ctx, "col", col, 1, SURE_INDICES));
  const int64_t sources = features->shape[0], edges = col->shape[0];
  const sure_index_rule offset_rule = sure_rowptr_rule(edges);
  const sure_index_rule source_rule = {
      .greatest = sources - 1, .owner = owner, .amount = sources, .unit = " rows"};
  sure_tensor offsets, ids;
  SURE_TRY(sure_snapshot_indices(ctx, "rowptr", rowptr, &offset_rule, SURE_I64, &offsets, NULL));
  SURE_TRY(sure_snapshot_indices(ctx, "col", col, &source_rule, SURE_I64, &ids, NULL));
  *graph = (sure_message_graph){rowptr->shape[0] - 1, sources, edges, offsets.data, ids.data};
  /* The GPU's kernels clamp every index, so a backward pass can save this launch. */
  if (ctx->device.type != SURE_CPU && ctx->faults == SURE_FAULTS_CHECKED)
    return SURE_OK;
  return SURE_KERNELS(ctx, csr, SURE_I64)
      ->check_ends(ctx, &sure_usual_csr_names, graph->rowptr, graph->targets, edges);
}

sure_status sure_messages_check_attention(sure_context *ctx, const sure_tensor *rowptr,
                                          const sure_tensor *col, const sure_tensor *query,
                                          const sure_tensor *key, const sure_tensor *edge,
                                          const sure_tensor *att, sure_edge_problem *problem) {
  SURE_TRY(sure_messages_check_features(ctx, "query", query, 3));
  SURE_TRY(sure_check_input(ctx, "key", key, 3, SURE_FLOATS));
  int64_t shape[] = {key->shape[0], query->shape[1], query->shape[2]};
  SURE_TRY(sure_check_companion(ctx, "key", key, "query", query, 3, shape));
  if (att)
    SURE_TRY(sure_check_companion(ctx, "att", att, "query", query, 2, shape + 1));
  SURE_TRY(sure_check_enum(ctx, "score", (int)problem->score, SURE_EDGE_SCORE_ADDITIVE + 1));
  SURE_TRY(sure_check_number(ctx, "scale", problem->scale));
  SURE_TRY(sure_check_number(ctx, "negative_slope", problem->negative_slope));
  SURE_TRY(sure_messages_check_graph(ctx, rowptr, col, "{key} has", key, &problem->graph));
  if (problem->graph.targets != query->shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{rowptr} has %" PRId64 " offsets, but {query} has %" PRId64
                     " rows; expected one more offset than rows",
                     rowptr->shape[0], query->shape[0]);
  shape[0] = problem->graph.edges;
  if (edge)
    SURE_TRY(sure_check_companion(ctx, "edge", edge, "query", query, 3, shape));
  const sure_tensor absent = {0};
  problem->in = (sure_edge_tensors){*query, *key, edge ? *edge : absent, att ? *att : absent};
  problem->heads = shape[1];
  problem->channels = shape[2];
  return SURE_OK;
}
