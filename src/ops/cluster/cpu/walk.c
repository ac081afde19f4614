/* A step waits for memory twice: for its node's offsets, then for the edge. So a team of walks
 * advances together, each asking early for what it needs next. */
#include "ops/cluster/walk_step.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum { TEAM = 32 };

typedef struct {
  sure_context *ctx;
  const sure_walk_problem *problem;
  bool *sound;
} walk_job;

/* Every explorer here is the first member of one of these. */
typedef struct {
  explorer graph;
  sure_pacer pace;
} walk_task;

SURE_INLINE bool keep_going(explorer *graph, int64_t work) {
  return !sure_must_stop(&((walk_task *)graph)->pace, work);
}

SURE_INLINE bool leads_to(explorer *graph, edge_range range, int64_t to) {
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

static void walk_team(explorer *graph, const sure_walk_problem *problem, int64_t first,
                      int64_t size) {
  const int64_t length = problem->length, *draw_stride = problem->draws.stride;
  const float *draws = problem->draws.data;
  int64_t *restrict nodes = problem->nodes.data, *restrict edges = problem->edges.data;
  walker team[TEAM];
  for (int64_t i = 0; i < size; i++) {
    team[i] = (walker){.at = sure_index(&problem->start, first + i),
                       .stream = sure_walk_stream(problem->seed, first + i)};
    nodes[(first + i) * (length + 1)] = team[i].at;
  }
  for (int64_t step = 0; step < length && keep_going(graph, 4 * size); step++) {
    for (int64_t i = 0; i < size; i++) {
      propose(graph, &team[i],
              draws ? draws + (first + i) * draw_stride[0] + step * draw_stride[1] : NULL);
      if (team[i].edge >= 0)
        sure_prefetch_index(&graph->col, team[i].edge);
    }
    for (int64_t i = 0; i < size; i++) {
      walker *walk = &team[i];
      advance(graph, walk, step == 0);
      sure_prefetch_index(&graph->rowptr, walk->at);
      nodes[(first + i) * (length + 1) + step + 1] = walk->at;
      if (edges)
        edges[(first + i) * length + step] = walk->edge;
    }
  }
}

static void take_walks(const void *arg, int64_t begin, int64_t end, int worker) {
  const walk_job *job = arg;
  const sure_walk_problem *problem = job->problem;
  walk_task task = {.graph = explorer_for(problem), .pace = {.ctx = job->ctx, .worker = worker}};
  for (int64_t team = begin; team < end && !task.pace.stopped; team++)
    walk_team(&task.graph, problem, team * TEAM,
              sure_min(TEAM, problem->start.shape[0] - team * TEAM));
  if (!task.graph.sound)
    __atomic_store_n(job->sound, false, __ATOMIC_RELAXED);
}

static sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *sound) {
  const walk_job job = {ctx, problem, sound};
  const double step_ns = problem->p == 1 && problem->q == 1 ? 5 : 40;
  *sound = true;
  return sure_parallel_for(ctx, sure_ceil_div(problem->start.shape[0], TEAM),
                           TEAM * step_ns * ((double)problem->length + 1), take_walks, &job);
}

const sure_walk_kernels SURE_VARIANT(walk) = {.walk = walk};
