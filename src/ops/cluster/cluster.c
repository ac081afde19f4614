/* Voxel-grid clustering, Graclus matching, random walks and neighbour sampling: checks, then
 * dispatch. */
#include "sureops/cluster.h"

#include "check/csr.h"
#include "check/flat_points.h"
#include "ops/cluster/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/precision.h"

sure_status sure_grid_cluster(sure_context *ctx, const sure_tensor *pos,
                              const sure_host_tensor *size, const sure_host_tensor *start,
                              const sure_host_tensor *end, sure_tensor *out) {
  SURE_BEGIN(ctx, "grid_cluster");
  SURE_TRY(sure_check_flat_points(ctx, "pos", pos));
  sure_tensor points;
  SURE_TRY(sure_pack_flat_points(ctx, "pos", pos, &points));
  sure_grid_parameters grid = {.width = points.shape[1], .dtype = points.dtype};
  if (pos->ndim == 1 && pos->shape[0] == 0) { /* An empty list has points of any width. */
    SURE_TRY(sure_check_host_input(ctx, "size", size, SURE_ANY_RANK, SURE_REALS));
    grid.width = sure_numel(size);
  }
  SURE_TRY(sure_check_grid(ctx, size, start, end, &grid));
  if (points.shape[0] == 0)
    return sure_output(ctx, "out", out, SURE_I64, 1, points.shape);

  const sure_grid_kernels *kernels = SURE_KERNELS(ctx, grid, points.dtype);
  sure_grid_axis *axes;
  sure_grid_extent extent;
  SURE_TRY(SURE_SCRATCH(ctx, axes, grid.width));
  SURE_TRY(kernels->find_bounds(ctx, &points, axes));
  SURE_TRY(sure_check_grid_axes(ctx, &grid, axes, &extent));
  if (extent.id >= 0x1p62)
    SURE_TRY(sure_check_voxel_ids(ctx, &points, axes));

  sure_tensor staged;
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, points.shape));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(kernels->voxel_ids(ctx, &points, axes, extent.cell <= INT32_MAX, &staged));
  return sure_unstage(ctx, out, &staged);
}

static sure_status count_non_loops(sure_context *ctx, const sure_graph *graph, int64_t *count) {
  int64_t loops;
  SURE_TRY(SURE_KERNELS(ctx, csr, SURE_I64)->count_self_loops(ctx, graph, &loops));
  *count = graph->edge_count - loops;
  return SURE_OK;
}

sure_status sure_graclus_sizes(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                               const sure_tensor *col, const sure_tensor *weight,
                               const int64_t *num_nodes, sure_tensor *out) {
  SURE_BEGIN(ctx, "graclus_sizes");
  sure_graph graph;
  SURE_TRY(sure_check_graclus_graph(ctx, row, rowptr, col, weight, num_nodes, &graph));
  /* The caller will allocate a permutation next, so refuse now a graph too large to match. */
  sure_tensor trial;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 2, (int64_t[]){4, graph.node_count}, &trial));
  int64_t sizes[] = {graph.node_count, 0};
  if (row && !weight)
    SURE_TRY(count_non_loops(ctx, &graph, &sizes[1]));
  const sure_tensor result = sure_view(sizes, SURE_I64, 1, (int64_t[]){2});
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, result.shape));
  return sure_copy(ctx, out, &result);
}

static sure_status to_csr(sure_context *ctx, const sure_graph *graph, bool weighted,
                          const sure_tensor *edge_order, sure_csr *csr) {
  const sure_csr_kernels *kernels = SURE_KERNELS(ctx, csr, SURE_I64);
  *csr = (sure_csr){.rowptr = graph->rowptr, .col = graph->col};
  if (!edge_order)
    return sure_is_edge_list(graph) ? kernels->sort_by_row(ctx, graph, csr) : SURE_OK;
  if (weighted || !sure_is_edge_list(graph))
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{edge_order} was given, but only an edge list without {weight} takes one");
  int64_t count;
  SURE_TRY(count_non_loops(ctx, graph, &count));
  SURE_TRY(sure_check_graclus_order(ctx, "edge_order", edge_order, count, NULL));
  return kernels->permute_and_sort(ctx, graph, edge_order, csr);
}

/* A dtype that holds every weight exactly. */
static sure_dtype weight_dtype(const sure_tensor *weight) {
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
  SURE_TRY(sure_check_graclus_graph(ctx, row, rowptr, col, weight, num_nodes, &graph));
  sure_tensor order;
  if (node_order)
    SURE_TRY(sure_check_graclus_order(ctx, "node_order", node_order, graph.node_count, &order));
  sure_csr csr;
  SURE_TRY(to_csr(ctx, &graph, weight != NULL, edge_order, &csr));
  const sure_dtype dtype = weight_dtype(weight);
  sure_tensor packed, staged;
  if (weight)
    SURE_TRY(sure_pack(ctx, weight, dtype, &packed));
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, &graph.node_count));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(SURE_KERNELS(ctx, graclus, dtype)
               ->match(ctx, &csr, weight ? &packed : NULL, node_order ? &order : NULL, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* node2vec takes many small batches of walks from one large graph, and checking all of it each
 * time would cost more than the walks. Beyond this many nodes plus edges, the kernel checks only
 * the entries that it reads. */
enum { ALWAYS_CHECKED = 1 << 16, CHECKED_PER_STEP = 4 };

static bool too_large_to_check(const sure_graph *graph, const sure_walk_problem *problem) {
  const int64_t steps = sure_size_mul(problem->start.shape[0], problem->length);
  return (graph->node_count + graph->edge_count - ALWAYS_CHECKED) / CHECKED_PER_STEP > steps;
}

static sure_status check_and_make_csr(sure_context *ctx, sure_graph *graph, bool sort,
                                      sure_walk_problem *problem) {
  const sure_csr_kernels *kernels = SURE_KERNELS(ctx, csr, SURE_I64);
  const char *advice = sort ? NULL : "or let the call sort it, with {sort}";
  SURE_TRY(sure_is_edge_list(graph)
               ? sure_check_graph_values(ctx, graph, &problem->start, advice)
               : SURE_KERNELS(ctx, walk, SURE_I64)->check_csr(ctx, graph, problem));
  if (problem->unchecked)
    return SURE_OK;
  problem->graph.rowptr = graph->rowptr;
  if (sure_is_edge_list(graph) && sort) {
    problem->neighbors_sorted = true;
    return kernels->sort_by_row_and_col(ctx, graph, &problem->graph);
  }
  if (sure_is_edge_list(graph))
    SURE_TRY(kernels->sort_by_row(ctx, graph, &problem->graph));
  if (problem->q == 1 || problem->graph.col.stride[0] == 0) /* Their order will not matter. */
    return SURE_OK;
  return kernels->neighbors_sorted(ctx, &problem->graph, &problem->neighbors_sorted);
}

static sure_status stage_walk_output(sure_context *ctx, const char *name, sure_tensor *result,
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
  SURE_TRY(sure_check_walk_arguments(ctx, start, draws, &problem));
  /* The kernel finds a bad entry only after writing, which must not happen to a caller's view. */
  problem.unchecked =
      rowptr && sure_is_new(nodes) && sure_is_new(edges) && too_large_to_check(&graph, &problem);
  SURE_TRY(check_and_make_csr(ctx, &graph, sort, &problem));

  const int64_t walks = start->shape[0];
  sure_blame_size(ctx, "{walk_length}", walk_length);
  SURE_TRY(
      stage_walk_output(ctx, "nodes", nodes, walks, sure_size_add(walk_length, 1), &problem.nodes));
  if (edges)
    SURE_TRY(stage_walk_output(ctx, "edges", edges, walks, walk_length, &problem.edges));
  bool in_bounds;
  SURE_TRY(SURE_KERNELS(ctx, walk, SURE_I64)->walk(ctx, &problem, &in_bounds));
  /* The full check finds the bad entry, and names it. */
  if (!in_bounds) {
    SURE_TRY(sure_check_graph_values(ctx, &graph, &problem.start, NULL));
    return sure_fail(ctx, SURE_BAD_VALUE, "{col} changed while it was being read");
  }
  SURE_TRY(sure_unstage(ctx, nodes, &problem.nodes));
  return edges ? sure_unstage(ctx, edges, &problem.edges) : SURE_OK;
}

/* Sets each row's offset, and that of a last row after them, which is the total. */
static sure_status count_samples(sure_context *ctx, const sure_tensor *nodes, int64_t count,
                                 double fraction, sure_sample_row *rows) {
  enum { POLL_EVERY = 1 << 18 };
  int64_t total = 0;
  for (int64_t i = 0; i < nodes->shape[0]; i++) {
    if (i % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    if (rows[i].first < 0 || rows[i].end < rows[i].first)
      return sure_refuse_sample_row(ctx, sure_index(nodes, i), &rows[i]);
    int64_t kept = rows[i].end - rows[i].first;
    if (fraction < 1) {
      const double share = fraction * (double)kept;
      kept = sure_min(kept, (int64_t)share + ((double)(int64_t)share < share));
    }
    rows[i].offset = total;
    total = sure_size_add(total, sure_min(kept, count));
  }
  rows[nodes->shape[0]].offset = total;
  return SURE_OK;
}

sure_status sure_neighbor_sampler(sure_context *ctx, const sure_host_tensor *start,
                                  const sure_host_tensor *rowptr, int64_t count, double fraction,
                                  int64_t seed, sure_tensor *out) {
  SURE_BEGIN(ctx, "neighbor_sampler");
  sure_tensor nodes, staged;
  SURE_TRY(sure_check_sampler_arguments(ctx, start, rowptr, count, fraction, &nodes));
  sure_sample_row *rows;
  SURE_TRY(SURE_SCRATCH(ctx, rows, nodes.shape[0] + 1));
  SURE_TRY(sure_read_sample_rows(ctx, &nodes, rowptr, rows));
  SURE_TRY(count_samples(ctx, &nodes, count, fraction, rows));
  if (!sure_is_new(out) && out->device.type != SURE_CPU)
    return sure_fail(ctx, SURE_BAD_DEVICE, "{out} is on %s; expected cpu",
                     sure_device_text(out->device).text);
  sure_blame_size(ctx, "the number of samples", rows[nodes.shape[0]].offset);
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, 1, &rows[nodes.shape[0]].offset));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(sure_sample_rows(ctx, rows, nodes.shape[0], (uint64_t)seed, staged.data));
  return sure_unstage(ctx, out, &staged);
}
