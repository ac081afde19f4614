/* Edge lists to CSR, by stable radix sorts. Matching is serial, so the host does it. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/cluster/kernels.h"
}

namespace sure {
namespace {

sure_tensor view_of(const sure_context *ctx, const int64_t *values, int64_t count) {
  sure_tensor view = sure_view(values, SURE_I64, 1, &count);
  view.device = ctx->device;
  return view;
}

/* Entry picks[i] of `from` for each i, or with null `picks` its first entries. */
sure_status take(sure_context *ctx, const sure_tensor from, const int64_t *picks, int64_t count,
                 int64_t **taken) {
  SURE_TRY(scratch(ctx, taken, count));
  int64_t *to = *taken;
  return for_each(ctx, count,
                  [=] __device__(int64_t i) { to[i] = sure_index(&from, picks ? picks[i] : i); });
}

/* The graph of `count` edges, taken in the order `picks`. */
sure_status group(sure_context *ctx, const sure_graph *graph, const int64_t *picks, int64_t count,
                  sure_csr *csr) {
  const sure_tensor col = graph->col;
  const int64_t *rowptr, *order;
  int64_t *keys;
  SURE_TRY(take(ctx, graph->row, picks, count, &keys));
  SURE_TRY(group_by_key(ctx, (uint64_t *)keys, count, graph->node_count, &rowptr, &order));
  int64_t *targets = keys;
  *csr = {view_of(ctx, rowptr, graph->node_count + 1), view_of(ctx, targets, count), {}};
  if (!picks)
    csr->origin = view_of(ctx, order, count);
  return for_each(ctx, count, [=] __device__(int64_t i) {
    targets[i] = sure_index(&col, picks ? picks[order[i]] : order[i]);
  });
}

sure_status compress(sure_context *ctx, const sure_graph graph, sure_csr *csr) {
  int64_t *rowptr;
  SURE_TRY(scratch(ctx, &rowptr, sure_size_add(graph.node_count, 1)));
  *csr = {view_of(ctx, rowptr, graph.node_count + 1), graph.col, {}};
  return for_each(ctx, graph.node_count + 1, [=] __device__(int64_t node) {
    rowptr[node] = partition_point(graph.edge_count,
                                   [&](int64_t e) { return sure_index(&graph.row, e) < node; });
  });
}

/* For each edge and for the end, how many edges before it are no loops. */
sure_status rank_edges(sure_context *ctx, const sure_graph graph, int64_t **ranks) {
  SURE_TRY(scratch(ctx, ranks, graph.edge_count + 1));
  int64_t *kept = *ranks;
  SURE_TRY(for_each(ctx, graph.edge_count, [=] __device__(int64_t e) {
    kept[e] = sure_index(&graph.row, e) != sure_index(&graph.col, e);
  }));
  return exclusive_sum(ctx, kept, graph.edge_count);
}

sure_status count_loops(sure_context *ctx, const sure_graph *graph, int64_t *loops) {
  SURE_SCRATCH_SCOPE(ctx);
  int64_t *ranks, others;
  SURE_TRY(rank_edges(ctx, *graph, &ranks));
  SURE_TRY(download(ctx, &others, ranks + graph->edge_count));
  *loops = graph->edge_count - others;
  return SURE_OK;
}

/* A descent is allowed only where a node's edges begin. */
sure_status neighbors_ascend(sure_context *ctx, const sure_csr *csr, bool *ascend) {
  const sure_tensor rowptr = csr->rowptr, col = csr->col;
  int64_t first;
  SURE_TRY(find_first(ctx, col.shape[0], &first, [=] __device__(int64_t e) {
    if (e == 0 || sure_index(&col, e - 1) <= sure_index(&col, e))
      return false;
    const int64_t node =
        partition_point(rowptr.shape[0] - 1, [&](int64_t i) { return sure_index(&rowptr, i) < e; });
    return sure_index(&rowptr, node) != e;
  }));
  *ascend = first == col.shape[0];
  return SURE_OK;
}

sure_status sort_by_row(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  return graph->row_is_sorted ? compress(ctx, *graph, csr)
                              : group(ctx, graph, nullptr, graph->edge_count, csr);
}

sure_status sort_by_row_and_col(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  const int64_t count = graph->edge_count, *by_col;
  if (graph->row_is_sorted) {
    bool done;
    SURE_TRY(compress(ctx, *graph, csr));
    SURE_TRY(neighbors_ascend(ctx, csr, &done));
    if (done)
      return SURE_OK;
  }
  int64_t *keys;
  SURE_TRY(take(ctx, graph->col, nullptr, count, &keys));
  SURE_TRY(sort_keys(ctx, (uint64_t *)keys, count, (uint64_t)graph->node_count, &by_col));
  return group(ctx, graph, by_col, count, csr);
}

sure_status shuffle_edges(sure_context *ctx, const sure_graph *graph, const sure_tensor *given,
                          sure_csr *csr) {
  const sure_tensor order = *given;
  const int64_t edges = graph->edge_count, count = order.shape[0];
  int64_t *ranks, *picks;
  SURE_TRY(rank_edges(ctx, *graph, &ranks));
  SURE_TRY(scratch(ctx, &picks, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    const int64_t rank = sure_index(&order, i);
    picks[i] = partition_point(edges - 1, [&](int64_t e) { return ranks[e + 1] <= rank; });
  }));
  return group(ctx, graph, picks, count, csr);
}

sure_status match(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                  const sure_tensor *order, const sure_tensor *out) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_csr graph = {};
  sure_tensor weights = {}, turns = {}, labels;
  SURE_TRY(sure_on_host(ctx, &csr->rowptr, &graph.rowptr));
  SURE_TRY(sure_on_host(ctx, &csr->col, &graph.col));
  if (weight)
    SURE_TRY(sure_on_host(ctx, weight, &weights));
  if (weight && csr->origin.data)
    SURE_TRY(sure_on_host(ctx, &csr->origin, &graph.origin));
  if (order)
    SURE_TRY(sure_on_host(ctx, order, &turns));
  {
    const host_scope on_host(ctx);
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, out->shape, &labels));
    SURE_TRY(
        SURE_KERNELS(ctx, graclus, weight ? weight->dtype : SURE_I64)
            ->match(ctx, &graph, weight ? &weights : nullptr, order ? &turns : nullptr, &labels));
  }
  return sure_copy(ctx, out, &labels);
}

const sure_edges_kernels edges_kernels = {count_loops, sort_by_row, sort_by_row_and_col,
                                          shuffle_edges, neighbors_ascend};
const sure_graclus_kernels graclus_kernels = {match};
SURE_CUDA_KERNELS(edges, edges_kernels, "graclus_sizes");
SURE_CUDA_KERNELS(graclus, graclus_kernels, "graclus");

} // namespace
} // namespace sure
