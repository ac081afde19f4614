#include <math.h>

#include "check/shapes.h"
#include "ops/cluster/graph.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "sureops/cluster.h"

/* node2vec takes many small batches of walks from one large graph. Checking all of it each time
 * would cost more than they do. */
enum { ALWAYS_CHECKED = 1 << 16, CHECKED_PER_STEP = 4 };

static sure_status check_bias(sure_context *ctx, const char *name, double value) {
  if (value > 0 && isfinite(value))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %g; it must be positive and finite", name, value);
}

static sure_status check_steps(sure_context *ctx, const sure_tensor *start,
                               const sure_tensor *draws, sure_walk_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "start", start, 1, SURE_INDICES));
  SURE_TRY(sure_check_at_least(ctx, "walk_length", problem->length, 0));
  SURE_TRY(check_bias(ctx, "p", problem->p));
  SURE_TRY(check_bias(ctx, "q", problem->q));
  problem->start = *start;
  if (!draws)
    return SURE_OK;
  if (problem->p != 1 || problem->q != 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{draws} was given, but needs {p} and {q} to be 1");
  SURE_TRY(sure_check_input(ctx, "draws", draws, 2, SURE_ONLY(SURE_F32)));
  problem->draws = *draws;
  return sure_check_shape(ctx, "draws", draws, 2, (int64_t[]){start->shape[0], problem->length});
}

static bool dwarfs_the_walks(const sure_graph *graph, const sure_walk_problem *problem) {
  const int64_t steps = sure_size_mul(problem->start.shape[0], problem->length);
  return (graph->node_count + graph->edge_count - ALWAYS_CHECKED) / CHECKED_PER_STEP > steps;
}

static sure_status check_and_arrange(sure_context *ctx, sure_graph *graph, bool sort,
                                     sure_walk_problem *problem) {
  const sure_edges_kernels *kernels = SURE_KERNELS(ctx, edges, SURE_I64);
  const char *advice = sort ? NULL : "or let the call sort it, with {sort}";
  SURE_TRY(sure_check_graph_values(ctx, graph, &problem->start, advice));
  if (sure_is_edge_list(graph) && sort) {
    problem->neighbors_ascend = true;
    return kernels->sort_by_row_and_col(ctx, graph, &problem->graph);
  }
  if (sure_is_edge_list(graph))
    SURE_TRY(kernels->sort_by_row(ctx, graph, &problem->graph));
  if (problem->q == 1 || problem->graph.col.stride[0] == 0) /* No neighbour will be searched. */
    return SURE_OK;
  return kernels->neighbors_ascend(ctx, &problem->graph, &problem->neighbors_ascend);
}

static sure_status stage_steps(sure_context *ctx, const char *name, sure_tensor *result,
                               int64_t walks, int64_t columns, sure_tensor *staged) {
  SURE_TRY(sure_output(ctx, name, result, SURE_I64, 2, (int64_t[]){walks, columns}));
  return sure_stage(ctx, result, SURE_I64, staged);
}

sure_status sure_random_walk(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                             const sure_tensor *col, const sure_tensor *start, int64_t walk_length,
                             double p, double q, bool sort, const int64_t *num_nodes,
                             const sure_tensor *draws, int64_t seed, sure_tensor *nodes,
                             sure_tensor *edges) {
  SURE_BEGIN(ctx, "random_walk");
  sure_graph graph;
  SURE_TRY(sure_check_graph_views(ctx, row, rowptr, col, num_nodes, &graph));
  sure_walk_problem problem = {.graph = {.rowptr = graph.rowptr, .col = graph.col},
                               .length = walk_length,
                               .p = p,
                               .q = q,
                               .seed = (uint64_t)seed};
  SURE_TRY(check_steps(ctx, start, draws, &problem));
  /* A fault that the walks find comes too late to spare a caller's view. */
  if (rowptr && sure_is_new(nodes) && sure_is_new(edges) && dwarfs_the_walks(&graph, &problem))
    SURE_TRY(sure_check_graph_ends(ctx, &graph, start));
  else
    SURE_TRY(check_and_arrange(ctx, &graph, sort, &problem));

  const int64_t walks = start->shape[0];
  sure_blame_size(ctx, "{walk_length}", walk_length);
  SURE_TRY(stage_steps(ctx, "nodes", nodes, walks, sure_size_add(walk_length, 1), &problem.nodes));
  if (edges)
    SURE_TRY(stage_steps(ctx, "edges", edges, walks, walk_length, &problem.edges));
  bool sound;
  SURE_TRY(SURE_KERNELS(ctx, walk, SURE_I64)->walk(ctx, &problem, &sound));
  if (!sound) {
    SURE_TRY(sure_check_graph_values(ctx, &graph, start, NULL));
    return sure_fail(ctx, SURE_BAD_VALUE, "{col} changed while it was being read");
  }
  SURE_TRY(sure_unstage(ctx, nodes, &problem.nodes));
  return edges ? sure_unstage(ctx, edges, &problem.edges) : SURE_OK;
}
