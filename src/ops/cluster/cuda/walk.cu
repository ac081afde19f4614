/* Random walks, uniform or node2vec. A thread owns one walk, and draws the same random numbers
 * as the CPU kernel. */
#include "cuda/arrays.cuh"
extern "C" {
#include "check/csr.h"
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

/* The rules of a CSR graph as one check, in the CPU's order: each entry of `rowptr`, its two ends,
 * then each entry of `col`. */
struct csr_rule {
  sure_tensor rowptr, col;
  int64_t nodes, edges, size;

  SURE_DEVICE bool has_bad_ends() const {
    return sure_index(&rowptr, 0) != 0 || sure_index(&rowptr, nodes) != edges;
  }

  SURE_DEVICE bool is_bad(int64_t i) const {
    if (i > nodes + 1)
      return !sure_in_range(sure_index(&col, i - nodes - 2), nodes);
    if (i > nodes)
      return has_bad_ends();
    const int64_t offset = sure_index(&rowptr, i);
    return !sure_in_range(offset, edges + 1) || offset < sure_index(&rowptr, i - (i > 0));
  }

  /* The integers are i, two values and `nodes`. `edges` is exact as a real. */
  SURE_DEVICE fault_details describe(int64_t i) const {
    const int64_t value =
        i > nodes + 1 ? sure_index(&col, i - nodes - 2) : sure_index(&rowptr, sure_min(i, nodes));
    return {{i, value, sure_index(&rowptr, i > nodes ? 0 : i - (i > 0)), nodes}, {(double)edges}};
  }
};

sure_status refuse_csr(sure_context *ctx, const fault_details &found) {
  const auto [i, value, earlier, nodes] = found.integers;
  const int64_t edges = (int64_t)found.reals[0];
  if (i == nodes + 1)
    return sure_refuse_rowptr_ends(ctx, earlier, value, edges);
  const bool in_col = i > nodes;
  const int64_t length = in_col ? edges : nodes + 1;
  const sure_tensor t = sure_view(nullptr, SURE_I64, 1, &length);
  const sure_graph graph = {nodes, edges};
  const sure_index_rule rule = in_col ? sure_node_rule(&graph) : sure_rowptr_rule(edges);
  return sure_refuse_index(ctx, in_col ? "col" : "rowptr", &t, &rule, in_col ? i - nodes - 2 : i,
                           value, earlier);
}

/* A broadcast `col` has one value to check. */
csr_rule rule_for(const sure_tensor &rowptr, const sure_tensor &col) {
  const int64_t nodes = rowptr.shape[0] - 1, edges = col.shape[0];
  return {rowptr, col, nodes, edges, nodes + 2 + (col.stride[0] ? edges : sure_min(edges, 1))};
}

sure_status check_csr(sure_context *ctx, sure_graph *graph, sure_walk_problem *problem) {
  const csr_rule rule = rule_for(graph->rowptr, graph->col);
  SURE_TRY(check_each(
      ctx, problem->unchecked ? 0 : rule.size, refuse_csr,
      [=] __device__(int64_t i) { return rule.is_bad(i); },
      [=] __device__(int64_t i) { return rule.describe(i); }));
  const sure_index_rule of_start = sure_node_rule(graph);
  SURE_TRY(sure_check_indices(ctx, "start", &problem->start, &of_start, nullptr));
  return launch_checks(ctx); /* The walks must not start from a bad node. */
}

/* Called by a whole block once the graph is known to be bad: finds and reports its first fault. */
SURE_DEVICE void report_first_fault(const csr_rule &rule, refusal refuse,
                                    const fault_recorder &faults) {
  int64_t first = threadIdx.x;
  for (int64_t start = 0; start < rule.size; start += 64 * BLOCK) {
    while (first < sure_min(start + 64 * BLOCK, rule.size) && !rule.is_bad(first))
      first += BLOCK;
    if (__syncthreads_or(first < sure_min(start + 64 * BLOCK, rule.size)))
      break;
  }
  first = block_reduce(first, minimum());
  if (threadIdx.x == 0)
    faults.record(refuse, rule.describe(sure_min(first, rule.size - 1)));
}

sure_status walk_unchecked(sure_context *ctx, const sure_walk_problem p, const walk_graph graph) {
  const csr_rule rule = rule_for(graph.rowptr, graph.col);
  const int64_t walks = p.start.shape[0], blocks = sure_max(sure_ceil_div(walks, BLOCK), 1);
  refusal refuse = refuse_csr; /* Not const: nvcc would name the host function in the kernel. */
  return for_each_block_checking(
      ctx, blocks, [=] __device__(int64_t block, const fault_recorder &faults) {
        const int64_t i = block * BLOCK + threadIdx.x;
        if ((i < walks && !take_walk(p, graph, i)) || (i == 0 && rule.has_bad_ends()))
          faults.note_bad(0);
        if (__syncthreads_or(faults.is_last(blocks) && faults.first_bad() >= 0))
          report_first_fault(rule, refuse, faults);
      });
}

sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *in_bounds) {
  const sure_walk_problem p = *problem;
  const walk_graph graph = walk_graph_of(problem);
  *in_bounds = true;
  if (ctx->capturing && p.draws.ndim == 0)
    return sure_fail(ctx, SURE_UNSUPPORTED,
                     "a CUDA graph would repeat the same walks at every replay; only uniform ones "
                     "with their draws on the GPU can be captured");
  if (p.unchecked)
    return walk_unchecked(ctx, p, graph);
  return for_each(ctx, p.start.shape[0], [=] __device__(int64_t i) { take_walk(p, graph, i); });
}

const sure_walk_kernels kernels = {check_csr, walk};
SURE_CUDA_KERNELS(walk, kernels);

} // namespace
} // namespace sure
