/* Checks of a graph, given as an edge list (COO) or in CSR form. */
#ifndef SURE_CHECK_CSR_H
#define SURE_CHECK_CSR_H

#include "algo/csr.h"
#include "check/values.h"

/* The dtypes that a vector of indices may have. An empty list becomes a vector of floats. */
static inline unsigned sure_index_dtypes(const sure_tensor *t) {
  return t && t->ndim == 1 && t->shape[0] == 0 ? SURE_REALS : SURE_INDICES;
}

/* `t` is such a vector. `view` is `t` with an index dtype. */
SURE_MUST_CHECK sure_status sure_check_index_vector(sure_context *ctx, const char *name,
                                                    const sure_tensor *t, sure_tensor *view);

/* A graph's `rowptr` is a vector of at least one index. */
SURE_MUST_CHECK sure_status sure_check_rowptr_view(sure_context *ctx, const sure_tensor *rowptr);

/* Checks dtypes and shapes, and fills `graph`. An edge list without `num_nodes` has a
 * `node_count` of -1 until sure_check_graph_values() infers it. */
SURE_MUST_CHECK sure_status sure_check_graph_views(sure_context *ctx, const sure_tensor *row,
                                                   const sure_tensor *rowptr,
                                                   const sure_tensor *col, const int64_t *num_nodes,
                                                   sure_graph *graph);

/* Checks that `rowptr` rises from 0 to the number of edges, and that every node id is in range.
 * `start`, a checked view or NULL, holds further node ids. If `sorted_advice` is given, an edge
 * list must be sorted by row, and the message ends with that advice.
 *
 * `start` and the graph's `rowptr` are replaced by snapshots. `row` and `col` are too large for
 * that, so whatever follows them must check on use: see check/values.h. */
SURE_MUST_CHECK sure_status sure_check_graph_values(sure_context *ctx, sure_graph *graph,
                                                    sure_tensor *start, const char *sorted_advice);

/* For a CSR graph: checks a snapshot of `start` and the ends of `rowptr`, in time that is
 * independent of the graph's size. */
SURE_MUST_CHECK sure_status sure_check_graph_ends(sure_context *ctx, sure_graph *graph,
                                                  sure_tensor *start);

/* For offsets that do not run from 0 to `entries`. */
SURE_MUST_CHECK sure_status sure_refuse_ends(sure_context *ctx, const sure_csr_names *names,
                                             int64_t first, int64_t last, int64_t entries);

/* For `rowptr` and `col`. */
extern const sure_csr_names sure_usual_csr_names;

/* The rules and a message of those checks, for a kernel that makes them itself. */
sure_index_rule sure_node_rule(const sure_graph *graph);
sure_index_rule sure_rowptr_rule(int64_t edges);
SURE_MUST_CHECK sure_status sure_refuse_rowptr_ends(sure_context *ctx, int64_t first, int64_t last,
                                                    int64_t edges);

/* `t` is 1-D, with an entry for each of `col`. */
SURE_MUST_CHECK sure_status sure_check_per_edge(sure_context *ctx, const char *name,
                                                const sure_tensor *t, unsigned dtypes,
                                                const sure_tensor *col);

#endif
