#include "check/csr.h"

#include "check/shapes.h"
#include "runtime/memory.h"

sure_status sure_check_index_vector(sure_context *ctx, const char *name, const sure_tensor *t,
                                    sure_tensor *view) {
  SURE_TRY(sure_check_input(ctx, name, t, 1, sure_index_dtypes(t)));
  *view = *t;
  view->dtype = sure_dtype_in(t->dtype, SURE_INDICES) ? t->dtype : SURE_I64;
  return SURE_OK;
}

static sure_status check_edge_count(sure_context *ctx, const char *name, const sure_tensor *t,
                                    const sure_tensor *col) {
  if (t->shape[0] == col->shape[0])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has %" PRId64 " entries, but {col} has %" PRId64
                   "; both need one for each edge",
                   name, t->shape[0], col->shape[0]);
}

sure_status sure_check_per_edge(sure_context *ctx, const char *name, const sure_tensor *t,
                                unsigned dtypes, const sure_tensor *col) {
  SURE_TRY(sure_check_input(ctx, name, t, 1, dtypes));
  return check_edge_count(ctx, name, t, col);
}

sure_status sure_check_rowptr_view(sure_context *ctx, const sure_tensor *rowptr) {
  SURE_TRY(sure_check_input(ctx, "rowptr", rowptr, 1, SURE_INDICES));
  if (rowptr->shape[0] > 0)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{rowptr} is empty; N nodes need N + 1 offsets, so pass [0] for none");
}

sure_status sure_check_graph_views(sure_context *ctx, const sure_tensor *row,
                                   const sure_tensor *rowptr, const sure_tensor *col,
                                   const int64_t *num_nodes, sure_graph *graph) {
  if (row && rowptr)
    return sure_fail(ctx, SURE_BAD_VALUE, "{row} and {rowptr} were both given; expected one");
  *graph = (sure_graph){0};
  SURE_TRY(sure_check_index_vector(ctx, "col", col, &graph->col));
  graph->edge_count = col->shape[0];
  if (!rowptr) {
    SURE_TRY(sure_check_index_vector(ctx, "row", row, &graph->row));
    SURE_TRY(check_edge_count(ctx, "row", row, col));
    graph->node_count = num_nodes ? *num_nodes : -1;
    return num_nodes ? sure_check_at_least(ctx, "num_nodes", *num_nodes, 0) : SURE_OK;
  }
  SURE_TRY(sure_check_rowptr_view(ctx, rowptr));
  graph->rowptr = *rowptr;
  graph->node_count = rowptr->shape[0] - 1;
  return SURE_OK;
}

sure_index_rule sure_node_rule(const sure_graph *graph) {
  const int64_t nodes = graph->node_count;
  if (nodes < 0)
    return (sure_index_rule){.greatest = INT64_MAX};
  if (sure_is_edge_list(graph))
    return (sure_index_rule){.greatest = nodes - 1, .owner = "{num_nodes} is", .amount = nodes};
  return (sure_index_rule){
      .greatest = nodes - 1, .owner = "{rowptr} describes", .amount = nodes, .unit = " nodes"};
}

sure_index_rule sure_rowptr_rule(int64_t edges) {
  return (sure_index_rule){
      .greatest = edges, .owner = "{col} has", .amount = edges, .unit = " entries", .sorted = true};
}

const sure_csr_names sure_usual_csr_names = {"rowptr", "col", "{col} has", " entries"};

sure_status sure_refuse_ends(sure_context *ctx, const sure_csr_names *names, int64_t first,
                             int64_t last, int64_t entries) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{%s} runs from %" PRId64 " to %" PRId64 ", but %s %" PRId64
                   "%s; it must start at 0 and end at %" PRId64,
                   names->ptr, first, last, names->owner, entries, names->unit, entries);
}

sure_status sure_refuse_rowptr_ends(sure_context *ctx, int64_t first, int64_t last, int64_t edges) {
  return sure_refuse_ends(ctx, &sure_usual_csr_names, first, last, edges);
}

static sure_status check_rowptr(sure_context *ctx, sure_graph *graph) {
  const int64_t edges = graph->edge_count;
  const sure_index_rule rule = sure_rowptr_rule(edges);
  sure_index_summary found;
  SURE_TRY(sure_snapshot_indices(ctx, "rowptr", &graph->rowptr, &rule, SURE_NO_DTYPE,
                                 &graph->rowptr, &found));
  if (found.least == 0 && found.greatest == edges)
    return SURE_OK;
  return sure_refuse_rowptr_ends(ctx, found.least, found.greatest, edges);
}

sure_status sure_check_graph_values(sure_context *ctx, sure_graph *graph, sure_tensor *start,
                                    const char *sorted_advice) {
  const sure_index_rule rule = sure_node_rule(graph);
  sure_index_summary rows = {0, -1, true}, cols, starts = rows;
  if (sure_is_edge_list(graph)) {
    sure_index_rule row_rule = rule;
    row_rule.sorted = sorted_advice != NULL;
    row_rule.advice = sorted_advice;
    SURE_TRY(sure_queue_indices(ctx, "row", &graph->row, &row_rule, &rows));
  } else {
    SURE_TRY(check_rowptr(ctx, graph));
  }
  SURE_TRY(sure_queue_indices(ctx, "col", &graph->col, &rule, &cols));
  if (start)
    SURE_TRY(sure_snapshot_indices(ctx, "start", start, &rule, SURE_NO_DTYPE, start, &starts));
  SURE_TRY(sure_await_checks(ctx));
  graph->row_is_sorted = rows.sorted;
  if (graph->node_count < 0) {
    const int64_t greatest = sure_max(sure_max(rows.greatest, cols.greatest), starts.greatest);
    graph->node_count = sure_size_add(greatest, 1);
    sure_blame_size(ctx, "the greatest node", greatest);
  } else if (sure_is_edge_list(graph)) {
    sure_blame_size(ctx, "{num_nodes}", graph->node_count);
  }
  return SURE_OK;
}

sure_status sure_check_graph_ends(sure_context *ctx, sure_graph *graph, sure_tensor *start) {
  sure_tensor ends = graph->rowptr;
  ends.shape[0] = 2;
  ends.stride[0] *= graph->node_count;
  const sure_index_rule any = {.least = INT64_MIN, .greatest = INT64_MAX},
                        rule = sure_node_rule(graph);
  sure_index_summary found;
  SURE_TRY(sure_check_indices(ctx, "rowptr", &ends, &any, &found));
  if (!found.sorted || found.least != 0 || found.greatest != graph->edge_count)
    SURE_TRY(check_rowptr(ctx, graph));
  return sure_snapshot_indices(ctx, "start", start, &rule, SURE_NO_DTYPE, start, NULL);
}
