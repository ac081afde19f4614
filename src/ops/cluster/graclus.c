#include "check/shapes.h"
#include "ops/cluster/graph.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/cluster.h"

static sure_status check_graph(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                               const sure_tensor *col, const sure_tensor *weight,
                               const int64_t *num_nodes, sure_graph *graph) {
  SURE_TRY(sure_check_graph_views(ctx, row, rowptr, col, num_nodes, graph));
  if (weight)
    SURE_TRY(sure_check_per_edge(ctx, "weight", weight, SURE_REALS, col));
  /* Refuses a broadcast edge list of absurd length, which would otherwise take for ever. */
  SURE_SCRATCH_SCOPE(ctx);
  sure_tensor room;
  if (col->stride[0] == 0)
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, col->shape, &room));
  return sure_check_graph_values(ctx, graph, NULL, NULL);
}

static sure_status count_shuffled(sure_context *ctx, const sure_graph *graph, int64_t *count) {
  int64_t loops;
  SURE_TRY(SURE_KERNELS(ctx, edges, SURE_I64)->count_loops(ctx, graph, &loops));
  *count = graph->edge_count - loops;
  return SURE_OK;
}

sure_status sure_graclus_sizes(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                               const sure_tensor *col, const sure_tensor *weight,
                               const int64_t *num_nodes, sure_tensor *out) {
  SURE_BEGIN(ctx, "graclus_sizes");
  sure_graph graph;
  SURE_TRY(check_graph(ctx, row, rowptr, col, weight, num_nodes, &graph));
  /* The caller is about to make a permutation, so refuse now what could never be matched. */
  sure_tensor room;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 2, (int64_t[]){4, graph.node_count}, &room));
  int64_t sizes[] = {graph.node_count, 0};
  if (row && !weight)
    SURE_TRY(count_shuffled(ctx, &graph, &sizes[1]));
  const sure_tensor result = sure_view(sizes, SURE_I64, 1, (int64_t[]){2});
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, result.shape));
  return sure_copy(ctx, out, &result);
}

static sure_status check_order(sure_context *ctx, const char *name, const sure_tensor *order,
                               int64_t length) {
  SURE_TRY(sure_check_input(ctx, name, order, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, name, order, 1, &length));
  return sure_check_indices(ctx, name, order, &(sure_index_rule){.greatest = length - 1}, NULL);
}

static sure_status to_csr(sure_context *ctx, const sure_graph *graph, bool weighted,
                          const sure_tensor *edge_order, sure_csr *csr) {
  const sure_edges_kernels *kernels = SURE_KERNELS(ctx, edges, SURE_I64);
  *csr = (sure_csr){.rowptr = graph->rowptr, .col = graph->col};
  if (!edge_order)
    return sure_is_edge_list(graph) ? kernels->sort_by_row(ctx, graph, csr) : SURE_OK;
  if (weighted || !sure_is_edge_list(graph))
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{edge_order} was given, but only an edge list without {weight} takes one");
  int64_t count;
  SURE_TRY(count_shuffled(ctx, graph, &count));
  SURE_TRY(check_order(ctx, "edge_order", edge_order, count));
  return kernels->shuffle(ctx, graph, edge_order, csr);
}

/* A dtype that holds every weight exactly. */
static sure_dtype comparing_dtype(const sure_tensor *weight) {
  if (!weight || sure_dtype_in(weight->dtype, SURE_INTEGERS))
    return SURE_I64;
  return sure_working_dtype(weight->dtype);
}

sure_status sure_graclus(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                         const sure_tensor *col, const sure_tensor *weight,
                         const int64_t *num_nodes, const sure_tensor *node_order,
                         const sure_tensor *edge_order, sure_tensor *out) {
  SURE_BEGIN(ctx, "graclus");
  sure_graph graph;
  SURE_TRY(check_graph(ctx, row, rowptr, col, weight, num_nodes, &graph));
  if (node_order)
    SURE_TRY(check_order(ctx, "node_order", node_order, graph.node_count));
  sure_csr csr;
  SURE_TRY(to_csr(ctx, &graph, weight != NULL, edge_order, &csr));
  const sure_dtype dtype = comparing_dtype(weight);
  sure_tensor packed, staged;
  if (weight)
    SURE_TRY(sure_pack(ctx, weight, dtype, &packed));
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, &graph.node_count));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(SURE_KERNELS(ctx, graclus, dtype)
               ->match(ctx, &csr, weight ? &packed : NULL, node_order, &staged));
  return sure_unstage(ctx, out, &staged);
}
