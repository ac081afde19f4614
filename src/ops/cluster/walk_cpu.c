/* A step waits for memory twice: for its node's offsets, then for the edge. So a team of walks
 * advances together, each asking early for what it needs next. */
#include "core/parallel.h"
#include "core/simd.h"
#include "ops/cluster/kernels.h"
#include "ops/cluster/walk_random.h"

enum { TEAM = 32, SHORT_LIST = 32, LEAST_TRIES = 8, POLL_EVERY = 1 << 18 };

/* Where an edge leads, as seen from the node before. */
typedef enum { BACK, NEAR, FAR, KINDS } edge_kind;

typedef struct {
  sure_context *ctx;
  const sure_walk_problem *problem;
  double cost[KINDS];   /* The inverse of each kind's weight. */
  double chance[KINDS]; /* Of accepting a proposed edge. The greatest is 1. */
  bool *sound;
} walk_job;

/* One task's view of the graph. Reads that are out of range clear `sound`, and give an answer that
 * is safe to go on with. */
typedef struct {
  const walk_job *job;
  sure_tensor rowptr, col;
  int64_t node_count, edge_count;
  int64_t work; /* Since the last poll. */
  int worker;
  bool sound, cancelled;
} explorer;

typedef struct {
  int64_t first, degree;
} edge_range;

typedef struct {
  int64_t before, at, edge;
  edge_range edges;
  uint64_t stream;
} walker;

SURE_INLINE bool keep_going(explorer *graph, int64_t work) {
  graph->work += work;
  if (SURE_UNLIKELY(graph->work > POLL_EVERY)) {
    graph->work = 0;
    graph->cancelled = sure_cancelled(graph->job->ctx, graph->worker);
  }
  return !graph->cancelled;
}

SURE_INLINE edge_range edges_of(explorer *graph, int64_t node) {
  const int64_t first = sure_index(&graph->rowptr, node),
                end = sure_index(&graph->rowptr, node + 1);
  if (SURE_LIKELY(0 <= first && first <= end && end <= graph->edge_count))
    return (edge_range){first, end - first};
  graph->sound = false;
  return (edge_range){0, 0};
}

SURE_INLINE int64_t target_of(explorer *graph, int64_t edge) {
  const int64_t node = sure_index(&graph->col, edge);
  if (SURE_LIKELY((uint64_t)node < (uint64_t)graph->node_count))
    return node;
  graph->sound = false;
  return 0;
}

static bool has_edge(explorer *graph, int64_t from, int64_t to) {
  const sure_tensor *col = &graph->col;
  edge_range range = edges_of(graph, from);
  if (graph->job->problem->neighbors_ascend || col->stride[0] == 0) {
    for (; range.degree > SHORT_LIST; range.degree -= range.degree / 2)
      range.first += sure_index(col, range.first + range.degree / 2) <= to ? range.degree / 2 : 0;
  }
  graph->work += range.degree;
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

static edge_kind kind_of(explorer *graph, int64_t before, int64_t edge) {
  const int64_t target = target_of(graph, edge);
  if (target == before)
    return BACK;
  return graph->job->cost[FAR] == 1 || has_edge(graph, target, before) ? NEAR : FAR;
}

/* Weighs every edge. The weights are relative to the heaviest that is there, so that extreme
 * values of p and q cannot make them all 0. */
static int64_t choose_by_weighing(explorer *graph, walker *walk) {
  const double *cost = graph->job->cost;
  int64_t seen[KINDS] = {0}, pick[KINDS] = {0};
  for (int64_t i = 0; i < walk->edges.degree && keep_going(graph, 8); i++) {
    const edge_kind kind = kind_of(graph, walk->before, walk->edges.first + i);
    pick[kind] = sure_walk_choice(&walk->stream, ++seen[kind]) == 0 ? i : pick[kind];
  }
  double cheapest = INFINITY, total = 0;
  for (int kind = 0; kind < KINDS; kind++)
    cheapest = seen[kind] && cost[kind] < cheapest ? cost[kind] : cheapest;
  int64_t chosen = 0;
  for (int kind = 0; kind < KINDS; kind++) {
    const double weight = seen[kind] ? (double)seen[kind] * (cheapest / cost[kind]) : 0;
    total += weight;
    chosen = sure_walk_fraction(&walk->stream) * total < weight ? pick[kind] : chosen;
  }
  return walk->edges.first + chosen;
}

/* Accepts the uniformly proposed `edge` by its weight, or else proposes others. */
static int64_t choose_with_bias(explorer *graph, walker *walk) {
  const double *chance = graph->job->chance;
  int64_t edge = walk->edge;
  const int64_t tries = sure_max(LEAST_TRIES, walk->edges.degree);
  for (int64_t i = 0; i < tries && keep_going(graph, 8); i++) {
    const int64_t target = target_of(graph, edge);
    const double draw = sure_walk_fraction(&walk->stream);
    const bool if_near = draw < chance[NEAR], if_far = draw < chance[FAR];
    if (target == walk->before ? draw < chance[BACK]
        : if_near == if_far    ? if_near
                               : has_edge(graph, target, walk->before) == if_near)
      return edge;
    edge = walk->edges.first + sure_walk_choice(&walk->stream, walk->edges.degree);
  }
  return choose_by_weighing(graph, walk);
}

SURE_INLINE void propose(explorer *graph, walker *walk, const float *draw) {
  walk->edges = edges_of(graph, walk->at);
  walk->edge = -1;
  if (walk->edges.degree == 0)
    return;
  walk->edge = walk->edges.first + (draw ? sure_walk_drawn_choice(*draw, walk->edges.degree)
                                         : sure_walk_choice(&walk->stream, walk->edges.degree));
  sure_prefetch_index(&graph->col, walk->edge);
}

static void walk_team(explorer *graph, int64_t first, int64_t size) {
  const sure_walk_problem *problem = graph->job->problem;
  const int64_t length = problem->length, *draw_stride = problem->draws.stride;
  const bool biased = problem->p != 1 || problem->q != 1;
  const float *draws = problem->draws.data;
  int64_t *restrict nodes = problem->nodes.data, *restrict edges = problem->edges.data;
  walker team[TEAM];
  for (int64_t i = 0; i < size; i++) {
    team[i] = (walker){.at = sure_index(&problem->start, first + i),
                       .stream = sure_walk_stream(problem->seed, first + i)};
    nodes[(first + i) * (length + 1)] = team[i].at;
  }
  for (int64_t step = 0; step < length && keep_going(graph, 4 * size); step++) {
    for (int64_t i = 0; i < size; i++)
      propose(graph, &team[i],
              draws ? draws + (first + i) * draw_stride[0] + step * draw_stride[1] : NULL);
    for (int64_t i = 0; i < size; i++) {
      walker *walk = &team[i];
      if (biased && step > 0 && walk->edges.degree > 1)
        walk->edge = choose_with_bias(graph, walk);
      walk->before = walk->at;
      walk->at = walk->edge < 0 ? walk->at : target_of(graph, walk->edge);
      sure_prefetch_index(&graph->rowptr, walk->at);
      nodes[(first + i) * (length + 1) + step + 1] = walk->at;
      if (edges)
        edges[(first + i) * length + step] = walk->edge;
    }
  }
}

static void take_walks(const void *arg, int64_t begin, int64_t end, int worker) {
  const walk_job *job = arg;
  const sure_csr *csr = &job->problem->graph;
  explorer graph = {.job = job,
                    .rowptr = csr->rowptr,
                    .col = csr->col,
                    .node_count = csr->rowptr.shape[0] - 1,
                    .edge_count = csr->col.shape[0],
                    .worker = worker,
                    .sound = true};
  for (int64_t team = begin; team < end && !graph.cancelled; team++)
    walk_team(&graph, team * TEAM, sure_min(TEAM, job->problem->start.shape[0] - team * TEAM));
  if (!graph.sound)
    __atomic_store_n(job->sound, false, __ATOMIC_RELAXED);
}

static sure_status walk(sure_context *ctx, const sure_walk_problem *problem, bool *sound) {
  const double p = problem->p, q = problem->q, cheapest = fmin(fmin(p, q), 1);
  const walk_job job = {ctx, problem, {p, 1, q}, {cheapest / p, cheapest, cheapest / q}, sound};
  const double step_ns = p == 1 && q == 1 ? 5 : 40;
  *sound = true;
  return sure_parallel_for(ctx, sure_ceil_div(problem->start.shape[0], TEAM),
                           TEAM * step_ns * ((double)problem->length + 1), take_walks, &job);
}

const sure_walk_kernels SURE_VARIANT(walk) = {.walk = walk};
