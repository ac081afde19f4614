/* A node2vec step by rejection sampling, shared by the CPU and CUDA kernels.
 *
 * After a step t -> v, an edge v -> x has the weight
 *
 *     1 / p  if x = t               (RETURN)
 *     1      if x -> t is an edge   (NEIGHBOR)
 *     1 / q  otherwise              (OUTWARD)
 *
 * A uniformly proposed edge is accepted with probability weight / greatest weight. After
 * max(MIN_TRIES, degree) rejections the step samples exactly, from all of the node's edges.
 *
 * The file that includes this defines keep_going() and leads_to(). */
#ifndef SURE_OPS_CLUSTER_FORMULAS_H
#define SURE_OPS_CLUSTER_FORMULAS_H

#include <math.h>

#include "algo/random.h"
#include "check/values.h"
#include "ops/cluster/kernels.h"

/* Binary search stops at SHORT_LIST neighbours, which are then scanned. */
enum { SHORT_LIST = 32, MIN_TRIES = 8 };

/* The three cases above. */
typedef enum { RETURN, NEIGHBOR, OUTWARD, KINDS } edge_kind;

/* One task's view of the graph, whose values may be unchecked. Reading an invalid entry clears
 * `in_bounds`, and yields a value that is safe to go on with. */
typedef struct {
  sure_tensor rowptr, col;
  int64_t node_count, edge_count;
  double inverse_weight[KINDS]; /* p, 1 and q. */
  double acceptance[KINDS];     /* Probabilities. The greatest is 1. */
  bool biased, ascending, in_bounds;
} walk_graph;

typedef struct {
  int64_t first, degree;
} edge_range;

typedef struct {
  int64_t previous, current, edge;
  edge_range edges;
  uint64_t stream;
} walker;

/* Counts `work` towards the next poll, and returns false if the call was cancelled. */
SURE_INLINE bool keep_going(walk_graph *graph, int64_t work);

/* Whether one of these edges ends at node `to`, by linear search. */
SURE_INLINE bool leads_to(walk_graph *graph, edge_range range, int64_t to);

static inline walk_graph walk_graph_of(const sure_walk_problem *problem) {
  const sure_csr *csr = &problem->graph;
  const double p = problem->p, q = problem->q, least_inverse = fmin(fmin(p, q), 1);
  const walk_graph graph = {csr->rowptr,
                            csr->col,
                            csr->rowptr.shape[0] - 1,
                            csr->col.shape[0],
                            {p, 1, q},
                            {least_inverse / p, least_inverse, least_inverse / q},
                            p != 1 || q != 1,
                            problem->neighbors_sorted || csr->col.stride[0] == 0,
                            true};
  return graph;
}

SURE_INLINE edge_range edges_of(walk_graph *graph, int64_t node) {
  const int64_t first = sure_read_index(&graph->rowptr, node * graph->rowptr.stride[0]);
  const int64_t end = sure_read_index(&graph->rowptr, (node + 1) * graph->rowptr.stride[0]);
  if (SURE_LIKELY(0 <= first && first <= end && end <= graph->edge_count))
    return (edge_range){first, end - first};
  graph->in_bounds = false;
  return (edge_range){0, 0};
}

SURE_INLINE int64_t target_of(walk_graph *graph, int64_t edge) {
  const int64_t node = sure_read_index(&graph->col, edge * graph->col.stride[0]);
  if (SURE_LIKELY(sure_in_range(node, graph->node_count)))
    return node;
  graph->in_bounds = false;
  return 0;
}

SURE_INLINE bool has_edge(walk_graph *graph, int64_t from, int64_t to) {
  const sure_tensor *col = &graph->col;
  edge_range range = edges_of(graph, from);
  for (; graph->ascending && range.degree > SHORT_LIST; range.degree -= range.degree / 2)
    range.first += sure_index(col, range.first + range.degree / 2) <= to ? range.degree / 2 : 0;
  return leads_to(graph, range, to);
}

SURE_INLINE edge_kind kind_of(walk_graph *graph, int64_t previous, int64_t edge) {
  const int64_t target = target_of(graph, edge);
  if (target == previous)
    return RETURN;
  return graph->inverse_weight[OUTWARD] == 1 || has_edge(graph, target, previous) ? NEIGHBOR
                                                                                  : OUTWARD;
}

/* Exact sampling in one pass: reservoir sampling keeps one edge of each kind, then a kind is
 * drawn by its total weight. Weights are relative to the heaviest kind present, so that extreme
 * p and q cannot make them all underflow. */
SURE_INLINE int64_t sample_exactly(walk_graph *graph, walker *walk) {
  const double *inverse_weight = graph->inverse_weight;
  int64_t count[KINDS] = {0}, reservoir[KINDS] = {0};
  for (int64_t i = 0; i < walk->edges.degree && keep_going(graph, 8); i++) {
    const edge_kind kind = kind_of(graph, walk->previous, walk->edges.first + i);
    reservoir[kind] = sure_random_below(&walk->stream, ++count[kind]) == 0 ? i : reservoir[kind];
  }
  double least_inverse = INFINITY, total = 0;
  for (int kind = 0; kind < KINDS; kind++)
    least_inverse =
        count[kind] && inverse_weight[kind] < least_inverse ? inverse_weight[kind] : least_inverse;
  int64_t chosen = 0;
  for (int kind = 0; kind < KINDS; kind++) {
    const double weight =
        count[kind] ? (double)count[kind] * (least_inverse / inverse_weight[kind]) : 0;
    total += weight;
    chosen = sure_random_uniform(&walk->stream) * total < weight ? reservoir[kind] : chosen;
  }
  return walk->edges.first + chosen;
}

/* Rejection sampling, from the proposal in `walk->edge` on. has_edge() is the costly part, and
 * is skipped when the draw gives NEIGHBOR and OUTWARD the same verdict. */
SURE_INLINE int64_t sample_by_rejection(walk_graph *graph, walker *walk) {
  const double *acceptance = graph->acceptance;
  int64_t edge = walk->edge;
  const int64_t tries = sure_max(MIN_TRIES, walk->edges.degree);
  for (int64_t i = 0; i < tries && keep_going(graph, 8); i++) {
    const int64_t target = target_of(graph, edge);
    const double draw = sure_random_uniform(&walk->stream);
    const bool if_neighbor = draw < acceptance[NEIGHBOR], if_outward = draw < acceptance[OUTWARD];
    if (target == walk->previous    ? draw < acceptance[RETURN]
        : if_neighbor == if_outward ? if_neighbor
                                    : has_edge(graph, target, walk->previous) == if_neighbor)
      return edge;
    edge = walk->edges.first + sure_random_below(&walk->stream, walk->edges.degree);
  }
  return sample_exactly(graph, walk);
}

/* trunc(draw * count) in float32, clamped to [0, count) whatever the draw, even NaN. */
SURE_INLINE int64_t index_from_draw(float draw, int64_t count) {
  const float clamped = draw > 0 ? draw : 0;
  return sure_min((int64_t)((clamped < 1 ? clamped : 1) * (float)count), count - 1);
}

/* The first half of a step: picks an edge uniformly, or -1 if the node has none. */
SURE_INLINE void propose(walk_graph *graph, walker *walk, const float *draw) {
  walk->edges = edges_of(graph, walk->current);
  walk->edge = -1;
  if (walk->edges.degree == 0)
    return;
  walk->edge = walk->edges.first + (draw ? index_from_draw(*draw, walk->edges.degree)
                                         : sure_random_below(&walk->stream, walk->edges.degree));
}

/* The second half: follows the proposed edge, or the one that rejection sampling prefers. */
SURE_INLINE void advance(walk_graph *graph, walker *walk, bool is_first) {
  if (graph->biased && !is_first && walk->edges.degree > 1)
    walk->edge = sample_by_rejection(graph, walk);
  walk->previous = walk->current;
  walk->current = walk->edge < 0 ? walk->current : target_of(graph, walk->edge);
}

#endif
