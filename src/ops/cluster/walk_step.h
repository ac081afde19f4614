/* One step of a walk, on any device. The file that includes this defines keep_going() and
 * leads_to(). */
#ifndef SURE_OPS_CLUSTER_WALK_STEP_H
#define SURE_OPS_CLUSTER_WALK_STEP_H

#include <math.h>

#include "ops/cluster/kernels.h"
#include "ops/cluster/walk_random.h"

enum { SHORT_LIST = 32, LEAST_TRIES = 8 };

/* Where an edge leads, as seen from the node before. */
typedef enum { BACK, NEAR, FAR, KINDS } edge_kind;

/* One task's view of the graph. Reads that are out of range clear `sound`, and give an answer that
 * is safe to go on with. */
typedef struct {
  sure_tensor rowptr, col;
  int64_t node_count, edge_count;
  double cost[KINDS];   /* The inverse of each kind's weight. */
  double chance[KINDS]; /* Of accepting a proposed edge. The greatest is 1. */
  bool biased, ascending, sound;
} explorer;

typedef struct {
  int64_t first, degree;
} edge_range;

typedef struct {
  int64_t before, at, edge;
  edge_range edges;
  uint64_t stream;
} walker;

/* Counts some work, and says whether the call is still wanted. */
SURE_INLINE bool keep_going(explorer *graph, int64_t work);

/* Whether one of these edges has the target `to`. */
SURE_INLINE bool leads_to(explorer *graph, edge_range range, int64_t to);

static inline explorer explorer_for(const sure_walk_problem *problem) {
  const sure_csr *csr = &problem->graph;
  const double p = problem->p, q = problem->q, cheapest = fmin(fmin(p, q), 1);
  const explorer graph = {csr->rowptr,
                          csr->col,
                          csr->rowptr.shape[0] - 1,
                          csr->col.shape[0],
                          {p, 1, q},
                          {cheapest / p, cheapest, cheapest / q},
                          p != 1 || q != 1,
                          problem->neighbors_ascend || csr->col.stride[0] == 0,
                          true};
  return graph;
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

SURE_INLINE bool has_edge(explorer *graph, int64_t from, int64_t to) {
  const sure_tensor *col = &graph->col;
  edge_range range = edges_of(graph, from);
  for (; graph->ascending && range.degree > SHORT_LIST; range.degree -= range.degree / 2)
    range.first += sure_index(col, range.first + range.degree / 2) <= to ? range.degree / 2 : 0;
  return leads_to(graph, range, to);
}

SURE_INLINE edge_kind kind_of(explorer *graph, int64_t before, int64_t edge) {
  const int64_t target = target_of(graph, edge);
  if (target == before)
    return BACK;
  return graph->cost[FAR] == 1 || has_edge(graph, target, before) ? NEAR : FAR;
}

/* Weighs every edge. The weights are relative to the heaviest that is there, so that extreme
 * values of p and q cannot make them all 0. */
SURE_INLINE int64_t choose_by_weighing(explorer *graph, walker *walk) {
  const double *cost = graph->cost;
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
SURE_INLINE int64_t choose_with_bias(explorer *graph, walker *walk) {
  const double *chance = graph->chance;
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
}

/* Follows the proposed edge, or the one that the bias puts in its place. */
SURE_INLINE void advance(explorer *graph, walker *walk, bool is_first) {
  if (graph->biased && !is_first && walk->edges.degree > 1)
    walk->edge = choose_with_bias(graph, walk);
  walk->before = walk->at;
  walk->at = walk->edge < 0 ? walk->at : target_of(graph, walk->edge);
}

#endif
