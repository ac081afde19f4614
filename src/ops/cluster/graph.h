/* Checks of a graph in either form. */
#ifndef SURE_OPS_CLUSTER_GRAPH_H
#define SURE_OPS_CLUSTER_GRAPH_H

#include "check/values.h"
#include "ops/cluster/kernels.h"

/* Checks the views. Until sure_check_graph_values(), an edge list without `num_nodes` has a
 * `node_count` of -1. */
SURE_MUST_CHECK sure_status sure_check_graph_views(sure_context *ctx, const sure_tensor *row,
                                                   const sure_tensor *rowptr,
                                                   const sure_tensor *col, const int64_t *num_nodes,
                                                   sure_graph *graph);

/* `start`, a checked view or NULL, names further nodes. If `sorted_advice` is given, an edge list
 * must be sorted by row. */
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
