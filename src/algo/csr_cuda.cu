/* COO to CSR on a GPU. Sorted rows need one binary search per node. Others take one stable radix
 * sort by row, after one by column if neighbours must ascend. */
#include "cuda/arrays.cuh"
extern "C" {
#include "check/csr.h"
}

namespace sure {
namespace {

/* out[i] = from[edge_ids[i]] as int64, or from[i] if `edge_ids` is null. */
sure_status gather_int64(sure_context *ctx, const sure_tensor from, const int64_t *edge_ids,
                         int64_t count, int64_t **out) {
  SURE_TRY(scratch(ctx, out, count));
  int64_t *to = *out;
  return for_each(ctx, count, [=] __device__(int64_t i) {
    to[i] = sure_index(&from, edge_ids ? edge_ids[i] : i);
  });
}

/* CSR by a stable sort on the row of the `count` edges in `edge_ids`, or of all if it is null. */
sure_status sort_to_csr(sure_context *ctx, const sure_graph *graph, const int64_t *edge_ids,
                        int64_t count, sure_csr *csr) {
  const sure_tensor col = graph->col;
  const int64_t *rowptr, *order;
  int64_t *keys;
  SURE_TRY(gather_int64(ctx, graph->row, edge_ids, count, &keys));
  SURE_TRY(group_by_key(ctx, (uint64_t *)keys, count, graph->node_count, &rowptr, &order));
  int64_t *targets = keys;
  *csr = {sure_indices_view(ctx, rowptr, graph->node_count + 1),
          sure_indices_view(ctx, targets, count),
          {}};
  if (!edge_ids)
    csr->edge_ids = sure_indices_view(ctx, order, count);
  return for_each(ctx, count, [=] __device__(int64_t i) {
    targets[i] = sure_index(&col, edge_ids ? edge_ids[order[i]] : order[i]);
  });
}

/* CSR of edges that are sorted by row: rowptr[v] counts the edges with row < v. */
sure_status sorted_to_csr(sure_context *ctx, const sure_graph graph, sure_csr *csr) {
  int64_t *rowptr;
  SURE_TRY(scratch(ctx, &rowptr, sure_size_add(graph.node_count, 1)));
  *csr = {sure_indices_view(ctx, rowptr, graph.node_count + 1), graph.col, {}};
  return for_each(ctx, graph.node_count + 1, [=] __device__(int64_t node) {
    rowptr[node] = partition_point(graph.edge_count,
                                   [&](int64_t e) { return sure_index(&graph.row, e) < node; });
  });
}

/* ranks[e] counts the edges before e that are not self-loops, for e up to `edge_count`. */
sure_status rank_non_loops(sure_context *ctx, const sure_graph graph, int64_t **ranks) {
  SURE_TRY(scratch(ctx, ranks, graph.edge_count + 1));
  int64_t *kept = *ranks;
  SURE_TRY(for_each(ctx, graph.edge_count, [=] __device__(int64_t e) {
    kept[e] = sure_index(&graph.row, e) != sure_index(&graph.col, e);
  }));
  return exclusive_sum(ctx, kept, graph.edge_count);
}

sure_status count_self_loops(sure_context *ctx, const sure_graph *graph, int64_t *loops) {
  SURE_SCRATCH_SCOPE(ctx);
  int64_t *ranks, others;
  SURE_TRY(rank_non_loops(ctx, *graph, &ranks));
  SURE_TRY(download(ctx, &others, ranks + graph->edge_count));
  *loops = graph->edge_count - others;
  return SURE_OK;
}

/* col[e - 1] > col[e] is allowed only where a node's edges begin. */
sure_status neighbors_sorted(sure_context *ctx, const sure_csr *csr, bool *sorted) {
  const sure_tensor rowptr = csr->rowptr, col = csr->col;
  int64_t first;
  SURE_TRY(find_first(ctx, col.shape[0], &first, [=] __device__(int64_t e) {
    if (e == 0 || sure_index(&col, e - 1) <= sure_index(&col, e))
      return false;
    const int64_t node =
        partition_point(rowptr.shape[0] - 1, [&](int64_t i) { return sure_index(&rowptr, i) < e; });
    return sure_index(&rowptr, node) != e;
  }));
  *sorted = first == col.shape[0];
  return SURE_OK;
}

sure_status sort_by_row(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  return graph->row_is_sorted ? sorted_to_csr(ctx, *graph, csr)
                              : sort_to_csr(ctx, graph, nullptr, graph->edge_count, csr);
}

sure_status sort_by_row_and_col(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  const int64_t count = graph->edge_count, *by_col;
  if (graph->row_is_sorted) {
    bool done;
    SURE_TRY(sorted_to_csr(ctx, *graph, csr));
    SURE_TRY(neighbors_sorted(ctx, csr, &done));
    if (done)
      return SURE_OK;
  }
  int64_t *keys;
  SURE_TRY(gather_int64(ctx, graph->col, nullptr, count, &keys));
  SURE_TRY(sort_keys(ctx, (uint64_t *)keys, count, (uint64_t)graph->node_count, &by_col));
  return sort_to_csr(ctx, graph, by_col, count, csr);
}

sure_status permute_and_sort(sure_context *ctx, const sure_graph *graph, const sure_tensor *given,
                             sure_csr *csr) {
  const sure_tensor order = *given;
  const int64_t edges = graph->edge_count, count = order.shape[0];
  int64_t *ranks, *edge_ids;
  SURE_TRY(rank_non_loops(ctx, *graph, &ranks));
  SURE_TRY(scratch(ctx, &edge_ids, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    const int64_t rank = sure_index(&order, i);
    edge_ids[i] = partition_point(edges - 1, [&](int64_t e) { return ranks[e + 1] <= rank; });
  }));
  return sort_to_csr(ctx, graph, edge_ids, count, csr);
}

sure_status refuse_ends(sure_context *ctx, const fault_details &details) {
  const int64_t *found = details.integers;
  return sure_refuse_ends(ctx, (const sure_csr_names *)(uintptr_t)found[3], found[0], found[1],
                          found[2]);
}

/* It rides along with the queued checks. An end that is out of range is left to those. */
sure_status check_ends(sure_context *ctx, const sure_csr_names *names, const int64_t *ptr,
                       int64_t rows, int64_t entries) {
  refusal refuse = refuse_ends; /* If it were const, nvcc would name the function in the kernel. */
  const int64_t address = (int64_t)(uintptr_t)names;
  return for_each_block_checking(ctx, sure_max(detail::blocks_to_check(ctx), 1),
                                 [=] __device__(int64_t block, const fault_recorder &faults) {
                                   if (block > 0 || threadIdx.x > 0)
                                     return;
                                   const int64_t first = ptr[0], last = ptr[rows];
                                   if (0 <= first && first <= last && last <= entries &&
                                       last - first < entries)
                                     faults.record(refuse, {{first, last, entries, address}, {}});
                                 });
}

const sure_csr_kernels kernels = {count_self_loops, sort_by_row,      sort_by_row_and_col,
                                  permute_and_sort, neighbors_sorted, check_ends};
SURE_CUDA_KERNELS(csr, kernels);

} // namespace
} // namespace sure
