/* Message passing on a GPU. A thread owns one channel of one node, so a warp reads its neighbours'
 * rows whole. Gradients of sources come from sorting the edges by source; no sum is atomic. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/messages/kernels.h"
}

namespace sure::messages {
namespace {

/* Backward passes skip the checks, so whatever becomes an address is clamped. */
struct graph_view : sure_message_graph {
  explicit graph_view(const sure_message_graph &graph) : sure_message_graph(graph) {
    edges = targets && sources ? edges : 0;
  }
  SURE_DEVICE int64_t start(int64_t i) const { return sure_min(sure_max(rowptr[i], 0), edges); }
  SURE_DEVICE int64_t source(int64_t e) const { return sure_clamp_index(col[e], sources); }
  SURE_DEVICE int64_t target(int64_t e) const {
    const int64_t *ends = rowptr + 1;
    return partition_point(targets - 1, [=](int64_t i) { return ends[i] <= e; });
  }
};

/* Source j has the edges ids[p], for p in [offsets[j], offsets[j + 1]). Edge e goes to target[e].
 */
struct transposed {
  const int64_t *offsets, *ids, *target;
};

sure_status transpose(sure_context *ctx, const graph_view &graph, transposed *t) {
  uint64_t *keys;
  int64_t *target;
  SURE_TRY(scratch(ctx, &keys, graph.edges));
  SURE_TRY(scratch(ctx, &target, graph.edges));
  SURE_TRY(for_each(ctx, graph.edges, [=] __device__(int64_t e) {
    keys[e] = (uint64_t)graph.source(e);
    target[e] = graph.target(e);
  }));
  t->target = target;
  return group_by_key(ctx, keys, graph.edges, graph.sources, &t->offsets, &t->ids);
}

/* One channel d of the edge e from j to i: its term of the score, and that term's derivatives. */
template <class Real> struct scorer {
  const Real *query, *key, *edge, *att;
  int64_t width;
  Real scale, slope;
  bool is_dot;

  struct term {
    Real value, by_query, by_key; /* That by the edge's features is that by the key. */
  };

  explicit scorer(const sure_edge_problem &p)
      : query((const Real *)p.in.query.data), key((const Real *)p.in.key.data),
        edge((const Real *)p.in.edge.data), att((const Real *)p.in.att.data),
        width(p.heads * p.channels), scale((Real)p.scale), slope((Real)p.negative_slope),
        is_dot(p.score == SURE_EDGE_SCORE_DOT) {}

  SURE_DEVICE Real coefficient(int64_t d) const { return scale * (att ? att[d] : 1); }
  SURE_DEVICE term at(int64_t i, int64_t j, int64_t e, int64_t d) const {
    const Real q = query[i * width + d], k = key[j * width + d], x = edge ? edge[e * width + d] : 0;
    if (is_dot)
      return {q * (k + x), k + x, q};
    const Real z = q + k + x, rise = z > 0 ? 1 : slope;
    return {z * rise, rise, rise};
  }
};

template <class Real> sure_status attention_as(sure_context *ctx, const sure_edge_problem &p) {
  const graph_view graph(p.graph);
  const scorer<Real> f(p);
  const int64_t heads = p.heads, channels = p.channels, scores = graph.edges * heads;
  Real *weights = (Real *)p.weights.data;
  int team = 1; /* The lanes that share one score. */
  while (team < sure_min(channels, WARP))
    team *= 2;
  SURE_TRY(for_each_warp(ctx, sure_ceil_div(scores, WARP / team), [=] __device__(int64_t warp) {
    const int64_t at = warp * (WARP / team) + lane_id() / team, e = at / heads;
    Real sum = 0;
    if (at < scores) {
      const int64_t i = graph.target(e), j = graph.source(e), first = at % heads * channels;
      for (int64_t d = first + lane_id() % team; d < first + channels; d += team)
        sum = fma(f.at(i, j, e, d).value, f.coefficient(d), sum);
    }
    sum = warp_reduce(sum, plus(), team);
    if (at < scores && lane_id() % team == 0)
      weights[at] = sum;
  }));
  return for_each_warp(ctx, graph.targets * heads, [=] __device__(int64_t block) {
    const int64_t i = block / heads, step = WARP * heads, end = graph.start(i + 1) * heads;
    const int64_t first = (graph.start(i) + lane_id()) * heads + block % heads;
    Real top = -(Real)INFINITY, sum = 0;
    for (int64_t at = first; at < end; at += step)
      top = weights[at] > top ? weights[at] : top;
    top = warp_reduce(top, sure::maximum());
    for (int64_t at = first; at < end; at += step)
      sum += exp(weights[at] - top);
    sum = warp_reduce(sum, plus());
    for (int64_t at = first; at < end; at += step)
      weights[at] = exp(weights[at] - top) / sum;
  });
}

template <class Real>
sure_status attention_backward_as(sure_context *ctx, const sure_edge_problem &p,
                                  const Real *grad_weights, const sure_edge_tensors &grads) {
  const graph_view graph(p.graph);
  const scorer<Real> f(p);
  const int64_t heads = p.heads, channels = p.channels, width = f.width;
  const Real *weights = (const Real *)p.weights.data;
  Real *grad_query = (Real *)grads.query.data, *grad_key = (Real *)grads.key.data;
  Real *grad_edge = (Real *)grads.edge.data, *grad_att = (Real *)grads.att.data;
  Real *grad_scores, *att_terms = nullptr;
  SURE_TRY(scratch(ctx, &grad_scores, graph.edges * heads));
  if (grad_att)
    SURE_TRY(scratch(ctx, &att_terms, graph.targets * width));
  SURE_TRY(for_each_warp(ctx, graph.targets * heads, [=] __device__(int64_t block) {
    const int64_t i = block / heads, step = WARP * heads, end = graph.start(i + 1) * heads;
    const int64_t first = (graph.start(i) + lane_id()) * heads + block % heads;
    Real mean = 0;
    for (int64_t at = first; at < end; at += step)
      mean = fma(weights[at], grad_weights[at], mean);
    mean = warp_reduce(mean, plus());
    for (int64_t at = first; at < end; at += step)
      grad_scores[at] = weights[at] * (grad_weights[at] - mean);
  }));
  SURE_TRY(for_each(ctx, graph.targets * width, [=] __device__(int64_t at) {
    const int64_t i = at / width, d = at % width, head = d / channels, end = graph.start(i + 1);
    const Real coefficient = f.coefficient(d);
    Real sum = 0, att_sum = 0;
    for (int64_t e = graph.start(i); e < end; e++) {
      const auto term = f.at(i, graph.source(e), e, d);
      const Real grad_score = grad_scores[e * heads + head];
      sum = fma(grad_score * coefficient, term.by_query, sum);
      att_sum = fma(grad_score, term.value, att_sum);
      if (grad_edge)
        grad_edge[e * width + d] = grad_score * coefficient * term.by_key;
    }
    if (grad_query)
      grad_query[at] = sum;
    if (att_terms)
      att_terms[at] = att_sum;
  }));
  SURE_TRY(for_each_block(ctx, grad_att ? width : 0, [=] __device__(int64_t d) {
    double sum = 0;
    for (int64_t i = threadIdx.x; i < graph.targets; i += BLOCK)
      sum += (double)att_terms[i * width + d];
    sum = block_reduce(sum, plus());
    if (threadIdx.x == 0)
      grad_att[d] = (Real)sum * f.scale;
  }));
  if (!grad_key)
    return SURE_OK;
  transposed t;
  SURE_TRY(transpose(ctx, graph, &t));
  return for_each(ctx, graph.sources * width, [=] __device__(int64_t at) {
    const int64_t j = at / width, d = at % width, head = d / channels;
    const Real coefficient = f.coefficient(d);
    Real sum = 0;
    for (int64_t place = t.offsets[j]; place < t.offsets[j + 1]; place++) {
      const int64_t e = t.ids[place];
      sum =
          fma(grad_scores[e * heads + head] * coefficient, f.at(t.target[e], j, e, d).by_key, sum);
    }
    grad_key[at] = sum;
  });
}

template <class Real> sure_status maximum_as(sure_context *ctx, const sure_max_problem &p) {
  const graph_view graph(p.graph);
  const int64_t channels = p.channels;
  const Real *input = (const Real *)p.input.data;
  Real *out = (Real *)p.out.data, *counts = (Real *)p.counts.data;
  const bool zero_ties = p.zero_ties;
  return for_each(ctx, graph.targets * channels, [=] __device__(int64_t at) {
    const int64_t i = at / channels, c = at % channels, end = graph.start(i + 1);
    Real top = graph.start(i) < end ? -(Real)INFINITY : 0;
    int64_t count = 0;
    for (int64_t e = graph.start(i); e < end; e++) {
      const Real value = input[graph.source(e) * channels + c];
      if (value > top || value != value)
        top = value, count = 0;
      count += value == top;
    }
    out[at] = top;
    counts[at] = (Real)(count + (zero_ties && top == 0));
  });
}

template <class Real>
sure_status maximum_backward_as(sure_context *ctx, const sure_max_problem &p,
                                const sure_tensor &grad_out, const sure_tensor &grad_input) {
  const int64_t channels = p.channels;
  const Real *input = (const Real *)p.input.data, *out = (const Real *)p.out.data;
  const Real *counts = (const Real *)p.counts.data, *grad = (const Real *)grad_out.data;
  Real *grad_x = (Real *)grad_input.data;
  transposed t;
  SURE_TRY(transpose(ctx, graph_view(p.graph), &t));
  return for_each(ctx, p.graph.sources * channels, [=] __device__(int64_t at) {
    const int64_t j = at / channels, c = at % channels;
    Real sum = 0;
    for (int64_t place = t.offsets[j]; place < t.offsets[j + 1]; place++) {
      const int64_t from = t.target[t.ids[place]] * channels + c;
      sum += (Real)(input[at] == out[from]) * (grad[from] / counts[from]);
    }
    grad_x[at] = sum;
  });
}

sure_status attention(sure_context *ctx, const sure_edge_problem *p) {
  return SURE_BY_FLOAT(p->weights.dtype, attention_as, ctx, *p);
}

sure_status attention_backward(sure_context *ctx, const sure_edge_problem *p,
                               const sure_tensor *grad_weights, const sure_edge_tensors *grads) {
  skip_repeated_checks(ctx);
  return grad_weights->dtype == SURE_F64
             ? attention_backward_as(ctx, *p, (const double *)grad_weights->data, *grads)
             : attention_backward_as(ctx, *p, (const float *)grad_weights->data, *grads);
}

sure_status neighbor_max(sure_context *ctx, const sure_max_problem *p) {
  return SURE_BY_FLOAT(p->input.dtype, maximum_as, ctx, *p);
}

sure_status neighbor_max_backward(sure_context *ctx, const sure_max_problem *p,
                                  const sure_tensor *grad_out, const sure_tensor *grad_input) {
  skip_repeated_checks(ctx);
  return SURE_BY_FLOAT(p->input.dtype, maximum_backward_as, ctx, *p, *grad_out, *grad_input);
}

const sure_messages_kernels kernels = {attention, attention_backward, neighbor_max,
                                       neighbor_max_backward};
SURE_CUDA_KERNELS(messages, kernels);

} // namespace
} // namespace sure::messages
