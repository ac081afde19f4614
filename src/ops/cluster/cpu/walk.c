/* Random walks, uniform or node2vec, with group prefetching.
 *
 * A step misses the cache twice: on rowptr[node], then on col[edge]. So GROUP walks advance in
 * lockstep, and each prefetches its next read while the others take their turn. */
#include "check/csr.h"
#include "ops/cluster/formulas.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum { GROUP = 32 };

typedef struct {
  sure_context *ctx;
  const sure_walk_problem *problem;
  bool *in_bounds;
} walk_job;

/* `graph` comes first, so that the two functions below can cast their argument back to this. */
typedef struct {
  walk_graph graph;
  sure_pacer pace;
} walk_task;

SURE_INLINE bool keep_going(walk_graph *graph, int64_t work) {
  return !sure_must_stop(&((walk_task *)graph)->pace, work);
}

SURE_INLINE bool leads_to(walk_graph *graph, edge_range range, int64_t to) {
  const sure_tensor *col = &graph->col;
  ((walk_task *)graph)->pace.work += range.degree;
  int64_t e = range.first, left = range.degree;
  if (col->dtype == SURE_I64 && col->stride[0] == 1) {
    /* Whole vectors, even past the node's edges, as long as they lie within `col`. */
    for (; left > 0 && e + SURE_LANES <= graph->edge_count; e += SURE_LANES, left -= SURE_LANES) {
      const sure_vec targets = sure_load_real((const int64_t *)col->data + e);
      if (sure_bits(sure_eq(targets, sure_splat(to))) & ((1U << sure_min(left, SURE_LANES)) - 1))
        return true;
    }
  }
  for (; left > 0; e++, left--)
    if (sure_index(col, e) == to)
      return true;
  return false;
}

SURE_INLINE void walk_group(walk_graph *graph, const sure_walk_problem *problem, int64_t first,
                            int64_t size, walker *restrict group) {
  const int64_t length = problem->length, *draw_stride = problem->draws.stride;
  const float *draws = problem->draws.data;
  int64_t *restrict nodes = problem->nodes.data, *restrict edges = problem->edges.data;
  for (int64_t i = 0; i < size; i++) {
    group[i].current = sure_index(&problem->start, first + i);
    group[i].stream = draws ? 0 : sure_random_stream(problem->seed, first + i);
    nodes[(first + i) * (length + 1)] = group[i].current;
  }
  for (int64_t step = 0; step < length && keep_going(graph, 4 * size); step++) {
    for (int64_t i = 0; i < size; i++) {
      propose(graph, &group[i],
              draws ? draws + (first + i) * draw_stride[0] + step * draw_stride[1] : NULL);
      if (group[i].edge >= 0)
        sure_prefetch_index(&graph->col, group[i].edge);
    }
    for (int64_t i = 0; i < size; i++) {
      walker *walk = &group[i];
      advance(graph, walk, step == 0);
      sure_prefetch_index(&graph->rowptr, walk->current);
      nodes[(first + i) * (length + 1) + step + 1] = walk->current;
      if (edges)
        edges[(first + i) * length + step] = walk->edge;
    }
  }
}

/* The copy of the problem is one that stores to the results cannot alias. */
SURE_INLINE void walk_range(const walk_job *job, int64_t begin, int64_t end, int worker,
                            bool biased, bool contiguous) {
  const sure_walk_problem copy = *job->problem, *problem = &copy;
  walk_task task = {.graph = walk_graph_of(problem), .pace = {.ctx = job->ctx, .worker = worker}};
  task.graph.biased = biased;
  if (contiguous)
    task.graph.rowptr.stride[0] = task.graph.col.stride[0] = 1;
  walker group[GROUP] = {0};
  for (int64_t first = begin * GROUP; first < end * GROUP && !task.pace.stopped; first += GROUP) {
    const int64_t size = sure_min(GROUP, problem->start.shape[0] - first);
    if (size == 1 && !biased) /* A lone walk is bound by latency, so it stays in registers. */
      walk_group(&task.graph, problem, first, 1, &(walker){0});
    else
      walk_group(&task.graph, problem, first, size, group);
  }
  if (!task.graph.in_bounds)
    __atomic_store_n(job->in_bounds, false, __ATOMIC_RELAXED);
}

static void biased_walks(const void *arg, int64_t begin, int64_t end, int worker) {
  walk_range(arg, begin, end, worker, true, false);
}

static void uniform_walks(const void *arg, int64_t begin, int64_t end, int worker) {
  const sure_csr *graph = &((const walk_job *)arg)->problem->graph;
  if (graph->rowptr.stride[0] == 1 && graph->col.stride[0] == 1)
    walk_range(arg, begin, end, worker, false, true);
  else
    walk_range(arg, begin, end, worker, false, false);
}

static sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *in_bounds) {
  const walk_job job = {ctx, problem, in_bounds};
  const bool uniform = problem->p == 1 && problem->q == 1;
  const double step_ns = uniform ? 5 : 40;
  *in_bounds = true;
  return sure_parallel_for(ctx, sure_ceil_div(problem->start.shape[0], GROUP),
                           GROUP * step_ns * ((double)problem->length + 1),
                           uniform ? uniform_walks : biased_walks, &job);
}

static sure_status check_csr(sure_context *ctx, sure_graph *graph, sure_walk_problem *problem) {
  return problem->unchecked ? sure_check_graph_ends(ctx, graph, &problem->start)
                            : sure_check_graph_values(ctx, graph, &problem->start, NULL);
}

const sure_walk_kernels SURE_VARIANT(walk) = {.check_csr = check_csr, .walk = walk};
