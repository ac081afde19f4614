/* A thread takes each walk, with the same random choices as on the CPU. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/cluster/walk_step.h"

SURE_INLINE bool keep_going(explorer *, int64_t) { return true; }

SURE_INLINE bool leads_to(explorer *graph, edge_range range, int64_t to) {
  for (int64_t i = 0; i < range.degree; i++)
    if (sure_index(&graph->col, range.first + i) == to)
      return true;
  return false;
}
}

namespace sure {
namespace {

SURE_DEVICE bool take_walk(const sure_walk_problem &p, explorer graph, int64_t i) {
  const float *draws = (const float *)p.draws.data;
  int64_t *nodes = (int64_t *)p.nodes.data + i * (p.length + 1), *edges = (int64_t *)p.edges.data;
  walker walk = {};
  walk.at = nodes[0] = sure_index(&p.start, i);
  walk.stream = sure_walk_stream(p.seed, i);
  for (int64_t step = 0; step < p.length; step++) {
    propose(&graph, &walk,
            draws ? draws + i * p.draws.stride[0] + step * p.draws.stride[1] : nullptr);
    advance(&graph, &walk, step == 0);
    nodes[step + 1] = walk.at;
    if (edges)
      edges[i * p.length + step] = walk.edge;
  }
  return graph.sound;
}

sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *sound) {
  const sure_walk_problem p = *problem;
  const explorer graph = explorer_for(problem);
  int64_t first_unsound;
  SURE_TRY(find_first(ctx, p.start.shape[0], &first_unsound,
                      [=] __device__(int64_t i) { return !take_walk(p, graph, i); }));
  *sound = first_unsound == p.start.shape[0];
  return SURE_OK;
}

const sure_walk_kernels kernels = {walk};
SURE_CUDA_KERNELS(walk, kernels, "random_walk");

} // namespace
} // namespace sure
