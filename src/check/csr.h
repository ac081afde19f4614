/* Checks of a graph, given as an edge list (COO) or in CSR form. */
#ifndef SURE_CHECK_CSR_H
#define SURE_CHECK_CSR_H

#include "algo/csr.h"
#include "check/values.h"

/* Checks dtypes and shapes, and fills `graph`. An edge list without `num_nodes` has a
 * `node_count` of -1 until sure_check_graph_values() infers it. */
SURE_MUST_CHECK sure_status sure_check_graph_views(sure_context *ctx, const sure_tensor *row,
                                                   const sure_tensor *rowptr,
                                                   const sure_tensor *col, const int64_t *num_nodes,
                                                   sure_graph *graph);

/* Checks that `rowptr` rises from 0 to the number of edges, and that every node id is in range.
 * `start`, a checked view or NULL, holds further node ids. If `sorted_advice` is given, an edge
 * list must be sorted by row, and the message ends with that advice. */
SURE_MUST_CHECK sure_status sure_check_graph_values(sure_context *ctx, sure_graph *graph,
                                                    const sure_tensor *start,
                                                    const char *sorted_advice);

/* For a CSR graph: checks `start` and the ends of `rowptr`, in time that is independent of the
 * graph's size. */
SURE_MUST_CHECK sure_status sure_check_graph_ends(sure_context *ctx, sure_graph *graph,
                                                  const sure_tensor *start);

/* `t` is 1-D, with an entry for each of `col`. */
SURE_MUST_CHECK sure_status sure_check_per_edge(sure_context *ctx, const char *name,
                                                const sure_tensor *t, unsigned dtypes,
                                                const sure_tensor *col);

#endif
