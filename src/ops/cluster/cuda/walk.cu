/* Random walks, uniform or node2vec. A thread owns one walk, and draws the same random numbers
 * as the CPU kernel. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/cluster/formulas.h"

SURE_INLINE bool keep_going(walk_graph *, int64_t) { return true; }

SURE_INLINE bool leads_to(walk_graph *graph, edge_range range, int64_t to) {
  for (int64_t i = 0; i < range.degree; i++)
    if (sure_index(&graph->col, range.first + i) == to)
      return true;
  return false;
}
}

namespace sure {
namespace {

SURE_DEVICE bool take_walk(const sure_walk_problem &p, walk_graph graph, int64_t i) {
  const float *draws = (const float *)p.draws.data;
  int64_t *nodes = (int64_t *)p.nodes.data + i * (p.length + 1), *edges = (int64_t *)p.edges.data;
  walker walk = {};
  walk.current = nodes[0] = sure_index(&p.start, i);
  walk.stream = sure_random_stream(p.seed, i);
  for (int64_t step = 0; step < p.length; step++) {
    propose(&graph, &walk,
            draws ? draws + i * p.draws.stride[0] + step * p.draws.stride[1] : nullptr);
    advance(&graph, &walk, step == 0);
    nodes[step + 1] = walk.current;
    if (edges)
      edges[i * p.length + step] = walk.edge;
  }
  return graph.in_bounds;
}

sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *in_bounds) {
  const sure_walk_problem p = *problem;
  const walk_graph graph = walk_graph_of(problem);
  int64_t first_invalid;
  SURE_TRY(find_first(ctx, p.start.shape[0], &first_invalid,
                      [=] __device__(int64_t i) { return !take_walk(p, graph, i); }));
  *in_bounds = first_invalid == p.start.shape[0];
  return SURE_OK;
}

const sure_walk_kernels kernels = {walk};
SURE_CUDA_KERNELS(walk, kernels);

} // namespace
} // namespace sure
