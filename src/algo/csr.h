/* Graphs as edge lists (COO) and in compressed sparse row form (CSR), and conversion from the
 * first to the second. check/csr.h checks both forms.
 *
 *     COO: edge e runs from row[e] to col[e]
 *     CSR: node v has the neighbours col[rowptr[v]], ..., col[rowptr[v + 1] - 1]
 */
#ifndef SURE_ALGO_CSR_H
#define SURE_ALGO_CSR_H

#include "runtime/isa.h"
#include "runtime/prefetch.h"

/* A graph as the caller gave it: with `row` or with `rowptr`. The other is zeroed. */
typedef struct {
  int64_t node_count, edge_count;
  sure_tensor row, rowptr, col;
  bool row_is_sorted;
} sure_graph;

SURE_INLINE bool sure_is_edge_list(const sure_graph *graph) { return graph->row.ndim == 1; }

/* A graph in CSR form. The views are 1-D, int32 or int64, with any stride. */
typedef struct {
  sure_tensor rowptr, col;
  sure_tensor edge_ids; /* From sort_by_row(): each edge's old position. Zeroed if none moved. */
} sure_csr;

/* Prefetches entry i of such a view in host memory. */
SURE_INLINE void sure_prefetch_index(const sure_tensor *t, int64_t i) {
  sure_prefetch_index_at(t, i * t->stride[0], 1);
}

/* A view of int64 indices on the call's device. */
static inline sure_tensor sure_indices_view(const sure_context *ctx, const int64_t *indices,
                                            int64_t count) {
  sure_tensor view = sure_view(indices, SURE_I64, 1, &count);
  view.device = ctx->device;
  return view;
}

/* What messages call a vector of offsets and the entries that it cuts up. It must be static, since
 * a GPU may report a fault after its call has returned. */
typedef struct {
  const char *ptr, *index;
  const char *owner, *unit; /* As in sure_index_rule, for the number of entries. */
} sure_csr_names;

/* Reached by SURE_KERNELS(ctx, csr, SURE_I64). A `graph` is a checked edge list, and the arrays
 * made for `csr` are scratch memory, except that `col` may still be the caller's. If the graph
 * changes meanwhile, offsets stay within [0, edges] but may decrease. */
typedef struct {
  /* Counts the edges with row[e] == col[e]. */
  sure_status (*count_self_loops)(sure_context *ctx, const sure_graph *graph, int64_t *loops);
  /* Both sorts are stable. */
  sure_status (*sort_by_row)(sure_context *ctx, const sure_graph *graph, sure_csr *csr);
  sure_status (*sort_by_row_and_col)(sure_context *ctx, const sure_graph *graph, sure_csr *csr);
  /* Drops self-loops, permutes the remaining edges by `order`, then sorts stably by row. */
  sure_status (*permute_and_sort)(sure_context *ctx, const sure_graph *graph,
                                  const sure_tensor *order, sure_csr *csr);
  /* Whether each node lists its neighbours in ascending order. */
  sure_status (*neighbors_sorted)(sure_context *ctx, const sure_csr *csr, bool *sorted);
  /* Fails unless ptr[0] is 0 and ptr[rows] is `entries`. */
  sure_status (*check_ends)(sure_context *ctx, const sure_csr_names *names, const int64_t *ptr,
                            int64_t rows, int64_t entries);
} sure_csr_kernels;

extern sure_variants sure_csr_variants;

#endif
