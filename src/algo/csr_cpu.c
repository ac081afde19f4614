/* COO to CSR on the CPU. Sorted rows only need compressing to offsets. Others take one stable
 * counting sort by row, after one by column if neighbours must ascend. With far more nodes than
 * edges, a histogram of the nodes would cost most, so a radix sort takes its place. */
#include "algo/bisect.h"
#include "algo/counting_sort.h"
#include "algo/csr.h"
#include "algo/radix_sort.h"
#include "check/csr.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { POLL_EVERY = 1 << 16, RUN = 16, PERMUTE_BLOCK = 1024 };

/* Edges as contiguous int64. They may be the caller's, and so change: see check/values.h. */
typedef struct {
  int64_t count;
  int64_t *row, *col;
} edge_list;

static sure_status pack(sure_context *ctx, const sure_graph *graph, edge_list *edges) {
  sure_tensor row, col;
  SURE_TRY(sure_pack(ctx, &graph->row, SURE_I64, &row));
  SURE_TRY(sure_pack(ctx, &graph->col, SURE_I64, &col));
  *edges = (edge_list){graph->edge_count, row.data, col.data};
  return SURE_OK;
}

static sure_status new_edges(sure_context *ctx, int64_t count, edge_list *edges) {
  edges->count = count;
  SURE_TRY(SURE_SCRATCH(ctx, edges->row, count));
  return SURE_SCRATCH(ctx, edges->col, count);
}

typedef struct {
  const int64_t *values;
  int64_t count, nodes;
  sure_tensor order;
  int64_t *out;
} permute_job;

static void permute_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const permute_job job = *(const permute_job *)arg;
  /* Clamping is kept out of the loop that misses the cache, so that more of its misses overlap. */
  for (int64_t first = begin; first < end; first += PERMUTE_BLOCK) {
    const int64_t last = sure_min(first + PERMUTE_BLOCK, end);
    for (int64_t i = first; i < last; i++)
      job.out[i] =
          sure_clamp_index(sure_read_index(&job.order, i * job.order.stride[0]), job.count);
    for (int64_t i = first; i < last; i++)
      job.out[i] = SURE_READ_ONCE(job.values + job.out[i]);
    for (int64_t i = first; i < last; i++)
      job.out[i] = sure_clamp_index(job.out[i], job.nodes);
  }
}

/* Replaces the `count` node ids in `*values` by a new array that holds values[order[i]]. Clamping
 * makes it as good as a snapshot. */
static sure_status permute(sure_context *ctx, int64_t **values, int64_t count, int64_t nodes,
                           const sure_tensor *order) {
  permute_job job = {.values = *values, .count = count, .nodes = nodes, .order = *order};
  SURE_TRY(SURE_SCRATCH(ctx, job.out, order->shape[0]));
  *values = job.out;
  return sure_parallel_for(ctx, order->shape[0], 2, permute_entries, &job);
}

/* CSR by a stable counting sort on `row`, which is private memory. */
static sure_status sort_to_csr(sure_context *ctx, sure_tensor row, int64_t *col, int64_t nodes,
                               sure_csr *csr) {
  const int64_t count = row.shape[0];
  int64_t *rowptr, *edge_ids;
  SURE_TRY(SURE_SCRATCH(ctx, rowptr, sure_size_add(nodes, 1)));
  SURE_TRY(SURE_SCRATCH(ctx, edge_ids, count));
  const sure_keys keys = {
      .index = &row, .length = count, .stride = row.stride[0], .key_count = nodes};
  SURE_TRY(sure_counting_sort(ctx, &keys, rowptr, edge_ids));
  *csr = (sure_csr){.rowptr = sure_indices_view(ctx, rowptr, nodes + 1),
                    .edge_ids = sure_indices_view(ctx, edge_ids, count)};
  SURE_TRY(permute(ctx, &col, count, nodes, &csr->edge_ids));
  csr->col = sure_indices_view(ctx, col, count);
  return SURE_OK;
}

/* The same for a snapshot of the caller's `keys`. */
static sure_status snapshot_and_sort(sure_context *ctx, const char *name, const sure_tensor *keys,
                                     int64_t *values, int64_t nodes, sure_csr *csr) {
  const sure_index_rule rule = {.greatest = nodes - 1};
  sure_tensor copy;
  SURE_TRY(sure_snapshot_indices(ctx, name, keys, &rule, SURE_NO_DTYPE, &copy, NULL));
  return sort_to_csr(ctx, copy, values, nodes, csr);
}

/* Conversions between sorted rows and their offsets. */
typedef struct {
  int64_t *rows, *rowptr;
  int64_t edge_count;
} offsets_job;

static void compress_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const offsets_job *job = arg;
  int64_t e = sure_count_at_most(job->rows, job->edge_count, begin - 1);
  const int64_t *rows = job->rows, count = job->edge_count;
  int64_t *rowptr = job->rowptr;
  for (int64_t node = begin; node < end;) {
    while (e < count && rows[e] < node)
      e++;
    rowptr[node++] = e;
    const int64_t next = e < count ? sure_min(SURE_READ_ONCE(rows + e), end) : end;
    for (; node < next; node++) /* Nodes without edges. */
      rowptr[node] = e;
  }
}

static void expand_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const offsets_job *job = arg;
  for (int64_t node = begin; node < end; node++)
    for (int64_t e = job->rowptr[node], last = job->rowptr[node + 1]; e < last; e++)
      job->rows[e] = node;
}

static double ns_per_node(int64_t nodes, int64_t edges) {
  return 0.3 + (double)edges / ((double)nodes + 1);
}

/* CSR of edges that are sorted by row: rowptr[v] counts the edges with row < v. */
static sure_status sorted_to_csr(sure_context *ctx, edge_list edges, int64_t nodes, sure_csr *csr) {
  offsets_job job = {.rows = edges.row, .edge_count = edges.count};
  SURE_TRY(SURE_SCRATCH(ctx, job.rowptr, sure_size_add(nodes, 1)));
  *csr = (sure_csr){.rowptr = sure_indices_view(ctx, job.rowptr, nodes + 1),
                    .col = sure_indices_view(ctx, edges.col, edges.count)};
  return sure_parallel_for(ctx, nodes + 1, ns_per_node(nodes, edges.count), compress_rows, &job);
}

static bool has_few_edges(int64_t nodes, int64_t edges) {
  return edges < nodes / 8 && edges < INT32_MAX;
}

/* Sorts `items` stably by the node in `ends` of each one's edge. */
static sure_status radix_sort_edges(sure_context *ctx, const int64_t *ends, int64_t count,
                                    int64_t nodes, sure_sort_item *items) {
  for (int64_t i = 0; i < count; i++)
    items[i].key = (uint64_t)sure_clamp_index(SURE_READ_ONCE(ends + items[i].index), nodes);
  sure_radix_sort(ctx, 0, items, items + count, count);
  return sure_poll(ctx);
}

/* CSR by a radix sort on `row`, after one on `col` if `by_col`. */
static sure_status few_edges_to_csr(sure_context *ctx, edge_list edges, int64_t nodes, bool by_col,
                                    sure_csr *csr) {
  sure_sort_item *items;
  int64_t *edge_ids;
  edge_list sorted;
  SURE_TRY(SURE_SCRATCH(ctx, items, 2 * edges.count));
  SURE_TRY(SURE_SCRATCH(ctx, edge_ids, edges.count));
  SURE_TRY(new_edges(ctx, edges.count, &sorted));
  for (int64_t e = 0; e < edges.count; e++)
    items[e].index = e;
  if (by_col)
    SURE_TRY(radix_sort_edges(ctx, edges.col, edges.count, nodes, items));
  SURE_TRY(radix_sort_edges(ctx, edges.row, edges.count, nodes, items));
  for (int64_t e = 0; e < edges.count; e++) {
    edge_ids[e] = items[e].index;
    sorted.row[e] = (int64_t)items[e].key;
    sorted.col[e] = edges.col[edge_ids[e]];
  }
  SURE_TRY(sorted_to_csr(ctx, sorted, nodes, csr));
  csr->edge_ids = sure_indices_view(ctx, edge_ids, edges.count);
  return SURE_OK;
}

/* An integer count over two index arrays. Atomic adds give the same total in any order. */
typedef struct {
  const sure_tensor *a, *b;
  int64_t *total;
} count_job;

static void count_equal(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const count_job *job = arg;
  const sure_tensor row = *job->a, col = *job->b;
  int64_t count = 0;
  for (int64_t e = begin; e < end; e++)
    count += sure_index(&row, e) == sure_index(&col, e);
  __atomic_add_fetch(job->total, count, __ATOMIC_RELAXED);
}

static sure_status count_self_loops(sure_context *ctx, const sure_graph *graph, int64_t *loops) {
  *loops = 0;
  const count_job job = {&graph->row, &graph->col, loops};
  return sure_parallel_for(ctx, graph->edge_count, 0.5, count_equal, &job);
}

/* Only whether the total is 0 matters, so tasks stop at the first unsorted node. */
static void count_descents(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const count_job *job = arg;
  const sure_tensor rowptr = *job->a, col = *job->b;
  int64_t count = __atomic_load_n(job->total, __ATOMIC_RELAXED);
  for (int64_t node = begin; node < end && count == 0; node++) {
    const int64_t first = sure_index(&rowptr, node), last = sure_index(&rowptr, node + 1);
    /* Nodes without edges come in runs, if they are many. */
    if (first == last && node + RUN < end && sure_index(&rowptr, node + RUN) == first)
      node += RUN - 1;
    for (int64_t e = first + 1; e < last; e++)
      count += sure_index(&col, e) < sure_index(&col, e - 1);
  }
  if (count)
    __atomic_store_n(job->total, count, __ATOMIC_RELAXED);
}

static sure_status neighbors_sorted(sure_context *ctx, const sure_csr *csr, bool *sorted) {
  int64_t descents = 0;
  const int64_t nodes = csr->rowptr.shape[0] - 1;
  const count_job job = {&csr->rowptr, &csr->col, &descents};
  SURE_TRY(
      sure_parallel_for(ctx, nodes, ns_per_node(nodes, csr->col.shape[0]), count_descents, &job));
  *sorted = descents == 0;
  return SURE_OK;
}

static sure_status sort_by_row(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  edge_list edges;
  SURE_TRY(pack(ctx, graph, &edges));
  if (!graph->row_is_sorted && has_few_edges(graph->node_count, edges.count))
    return few_edges_to_csr(ctx, edges, graph->node_count, false, csr);
  return graph->row_is_sorted
             ? sorted_to_csr(ctx, edges, graph->node_count, csr)
             : snapshot_and_sort(ctx, "row", &graph->row, edges.col, graph->node_count, csr);
}

static sure_status sort_by_row_and_col(sure_context *ctx, const sure_graph *graph, sure_csr *csr) {
  const int64_t nodes = graph->node_count;
  edge_list edges;
  SURE_TRY(pack(ctx, graph, &edges));
  if (has_few_edges(nodes, edges.count))
    return few_edges_to_csr(ctx, edges, nodes, true, csr);
  if (graph->row_is_sorted) {
    bool done;
    SURE_TRY(sorted_to_csr(ctx, edges, nodes, csr));
    SURE_TRY(neighbors_sorted(ctx, csr, &done));
    if (done)
      return SURE_OK;
  }
  sure_csr by_col;
  SURE_TRY(snapshot_and_sort(ctx, "col", &graph->col, edges.row, nodes, &by_col));
  offsets_job cols = {.rowptr = by_col.rowptr.data};
  SURE_TRY(SURE_SCRATCH(ctx, cols.rows, edges.count));
  SURE_TRY(sure_parallel_for(ctx, nodes, ns_per_node(nodes, edges.count), expand_rows, &cols));
  return sort_to_csr(ctx, by_col.col, cols.rows, nodes, csr);
}

static sure_status drop_loops(sure_context *ctx, edge_list *edges, int64_t remaining) {
  const edge_list all = *edges;
  SURE_TRY(new_edges(ctx, remaining, edges));
  int64_t kept = 0;
  for (int64_t e = 0; e < all.count && kept < remaining; e++) {
    if (e % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    edges->row[kept] = all.row[e];
    edges->col[kept] = all.col[e];
    kept += all.row[e] != all.col[e];
  }
  for (; kept < remaining; kept++) /* Loops have appeared since they were counted. */
    edges->row[kept] = edges->col[kept] = 0;
  return SURE_OK;
}

static sure_status permute_and_sort(sure_context *ctx, const sure_graph *graph,
                                    const sure_tensor *order, sure_csr *csr) {
  edge_list edges;
  SURE_TRY(pack(ctx, graph, &edges));
  if (order->shape[0] < edges.count)
    SURE_TRY(drop_loops(ctx, &edges, order->shape[0]));
  SURE_TRY(permute(ctx, &edges.row, edges.count, graph->node_count, order));
  SURE_TRY(permute(ctx, &edges.col, edges.count, graph->node_count, order));
  if (has_few_edges(graph->node_count, edges.count))
    return few_edges_to_csr(ctx, edges, graph->node_count, false, csr);
  return sort_to_csr(ctx, sure_indices_view(ctx, edges.row, edges.count), edges.col,
                     graph->node_count, csr);
}

static sure_status check_ends(sure_context *ctx, const sure_csr_names *names, const int64_t *ptr,
                              int64_t rows, int64_t entries) {
  if (ptr[0] == 0 && ptr[rows] == entries)
    return SURE_OK;
  return sure_refuse_ends(ctx, names, ptr[0], ptr[rows], entries);
}

const sure_csr_kernels SURE_VARIANT(csr) = {.count_self_loops = count_self_loops,
                                            .sort_by_row = sort_by_row,
                                            .sort_by_row_and_col = sort_by_row_and_col,
                                            .permute_and_sort = permute_and_sort,
                                            .neighbors_sorted = neighbors_sorted,
                                            .check_ends = check_ends};
