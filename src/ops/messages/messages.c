/* The entry points of sureops/messages.h. Each checks its arguments, allocates its results, and
 * calls one kernel on contiguous tensors of the working dtype. */
#include "check/shapes.h"
#include "ops/messages/check.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status pack_inputs(sure_context *ctx, sure_edge_tensors *in, sure_dtype dtype) {
  sure_tensor *tensors[] = {&in->query, &in->key, &in->edge, &in->att};
  for (int i = 0; i < SURE_COUNT_OF(tensors); i++)
    if (tensors[i]->dtype)
      SURE_TRY(sure_pack(ctx, tensors[i], dtype, tensors[i]));
  return SURE_OK;
}

sure_status sure_edge_attention(sure_context *ctx, const sure_tensor *rowptr,
                                const sure_tensor *col, const sure_tensor *query,
                                const sure_tensor *key, const sure_tensor *edge,
                                const sure_tensor *att, sure_edge_score score, double scale,
                                double negative_slope, sure_tensor *out) {
  SURE_BEGIN(ctx, "edge_attention");
  sure_edge_problem p = {.score = score, .scale = scale, .negative_slope = negative_slope};
  SURE_TRY(sure_messages_check_attention(ctx, rowptr, col, query, key, edge, att, &p));
  SURE_TRY(sure_output(ctx, "out", out, query->dtype, 2, (int64_t[]){p.graph.edges, p.heads}));
  if (p.graph.edges == 0)
    return SURE_OK;

  const sure_dtype dtype = sure_working_dtype(query->dtype);
  SURE_TRY(pack_inputs(ctx, &p.in, dtype));
  SURE_TRY(sure_stage(ctx, out, dtype, &p.weights));
  SURE_TRY(SURE_KERNELS(ctx, messages, dtype)->attention(ctx, &p));
  return sure_unstage(ctx, out, &p.weights);
}

sure_status sure_edge_attention_backward(sure_context *ctx, const sure_tensor *grad_output,
                                         const sure_tensor *output, const sure_tensor *rowptr,
                                         const sure_tensor *col, const sure_tensor *query,
                                         const sure_tensor *key, const sure_tensor *edge,
                                         const sure_tensor *att, sure_edge_score score,
                                         double scale, double negative_slope,
                                         sure_tensor *grad_query, sure_tensor *grad_key,
                                         sure_tensor *grad_edge, sure_tensor *grad_att) {
  SURE_BEGIN(ctx, "edge_attention_backward");
  sure_edge_problem p = {.score = score, .scale = scale, .negative_slope = negative_slope};
  SURE_TRY(sure_messages_check_attention(ctx, rowptr, col, query, key, edge, att, &p));
  const int64_t shape[] = {p.graph.edges, p.heads};
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "query", query, 2, shape));
  SURE_TRY(sure_check_companion(ctx, "output", output, "query", query, 2, shape));

  sure_edge_tensors staged = {0};
  const struct gradient {
    const char *name;
    const sure_tensor *of;
    sure_tensor *given, *staged;
  } grads[] = {{"grad_query", query, grad_query, &staged.query},
               {"grad_key", key, grad_key, &staged.key},
               {"grad_edge", edge, grad_edge, &staged.edge},
               {"grad_att", att, grad_att, &staged.att}},
    *end = grads + SURE_COUNT_OF(grads);
  for (const struct gradient *g = grads; g < end; g++) {
    if (g->given && !g->of)
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s} was asked for, but {%s} was not given", g->name,
                       g->name + sizeof "grad");
    if (g->given)
      SURE_TRY(sure_output(ctx, g->name, g->given, g->of->dtype, g->of->ndim, g->of->shape));
  }

  const sure_dtype dtype = sure_working_dtype(query->dtype);
  sure_tensor grad_weights;
  SURE_TRY(pack_inputs(ctx, &p.in, dtype));
  SURE_TRY(sure_pack(ctx, output, dtype, &p.weights));
  SURE_TRY(sure_pack(ctx, grad_output, dtype, &grad_weights));
  for (const struct gradient *g = grads; g < end; g++)
    if (g->given)
      SURE_TRY(sure_stage(ctx, g->given, dtype, g->staged));
  SURE_TRY(SURE_KERNELS(ctx, messages, dtype)->attention_backward(ctx, &p, &grad_weights, &staged));
  for (const struct gradient *g = grads; g < end; g++)
    if (g->given)
      SURE_TRY(sure_unstage(ctx, g->given, g->staged));
  return SURE_OK;
}

static sure_status check_maximum(sure_context *ctx, const sure_tensor *rowptr,
                                 const sure_tensor *col, const sure_tensor *input,
                                 sure_max_problem *p) {
  SURE_TRY(sure_messages_check_features(ctx, "input", input, 2));
  p->channels = input->shape[1];
  return sure_messages_check_graph(ctx, rowptr, col, "{input} has", input, &p->graph);
}

sure_status sure_neighbor_max(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                              const sure_tensor *input, bool zero_ties, sure_tensor *out,
                              sure_tensor *counts) {
  SURE_BEGIN(ctx, "neighbor_max");
  sure_max_problem p = {.zero_ties = zero_ties};
  SURE_TRY(check_maximum(ctx, rowptr, col, input, &p));
  const sure_dtype dtype = sure_working_dtype(input->dtype);
  const int64_t shape[] = {p.graph.targets, p.channels};
  SURE_TRY(sure_output(ctx, "out", out, input->dtype, 2, shape));
  SURE_TRY(sure_output(ctx, "counts", counts, dtype, 2, shape));

  SURE_TRY(sure_pack(ctx, input, dtype, &p.input));
  SURE_TRY(sure_stage(ctx, out, dtype, &p.out));
  SURE_TRY(sure_stage(ctx, counts, dtype, &p.counts));
  SURE_TRY(SURE_KERNELS(ctx, messages, dtype)->maximum(ctx, &p));
  SURE_TRY(sure_unstage(ctx, out, &p.out));
  return sure_unstage(ctx, counts, &p.counts);
}

sure_status sure_neighbor_max_backward(sure_context *ctx, const sure_tensor *grad_output,
                                       const sure_tensor *output, const sure_tensor *counts,
                                       const sure_tensor *rowptr, const sure_tensor *col,
                                       const sure_tensor *input, sure_tensor *grad_input) {
  SURE_BEGIN(ctx, "neighbor_max_backward");
  sure_max_problem p = {0};
  SURE_TRY(check_maximum(ctx, rowptr, col, input, &p));
  const int64_t shape[] = {p.graph.targets, p.channels};
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "input", input, 2, shape));
  SURE_TRY(sure_check_companion(ctx, "output", output, "input", input, 2, shape));
  SURE_TRY(sure_check_companion(ctx, "counts", counts, "input", input, 2, shape));
  SURE_TRY(sure_output(ctx, "grad_input", grad_input, input->dtype, 2, input->shape));

  const sure_dtype dtype = sure_working_dtype(input->dtype);
  sure_tensor grad_out, staged;
  SURE_TRY(sure_pack(ctx, input, dtype, &p.input));
  SURE_TRY(sure_pack(ctx, output, dtype, &p.out));
  SURE_TRY(sure_pack(ctx, counts, dtype, &p.counts));
  SURE_TRY(sure_pack(ctx, grad_output, dtype, &grad_out));
  SURE_TRY(sure_stage(ctx, grad_input, dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, messages, dtype)->maximum_backward(ctx, &p, &grad_out, &staged));
  return sure_unstage(ctx, grad_input, &staged);
}
