/* How the CPU runs a search. Queries go in packets, one to a vector lane, and every point that is
 * looked at is measured against the whole packet. No result depends on the plan. */
#ifndef SURE_OPS_NEIGHBORS_PLAN_H
#define SURE_OPS_NEIGHBORS_PLAN_H

#include "algo/kd_tree.h"
#include "ops/neighbors/kernels.h"

/* How a packet comes by the points that it measures. */
typedef enum {
  SURE_WALK_ALL,  /* Each in turn. */
  SURE_WALK_SIFT, /* Those within reach of the packet's box, in turn. */
  SURE_WALK_TREE, /* Through a k-d tree. */
} sure_walk;

/* The most points of a cloud that is sifted, or whose members are listed by 16-bit index. */
enum { SURE_SMALL_CLOUD = 1 << 16 };

/* Coordinates in the compute type. */
typedef struct {
  const void *data;
  int64_t row_stride, axis_stride;
} sure_coordinates;

typedef struct {
  const sure_search *search;
  sure_walk walk;
  int64_t width, packets;
  int64_t largest;  /* The most points that a query can see. */
  double packet_ns; /* A rough time. */

  /* For each listed cloud of queries. */
  int64_t *partner;      /* Where its points are listed, or -1. */
  int64_t *first_packet; /* With a last entry for the total. */

  sure_kd_tree tree;        /* Of the points, with SURE_WALK_TREE. */
  sure_coordinates points;  /* In the order of the tie rule. Absent if the tree is enough. */
  const int64_t *row_of;    /* With `order`: the row of each of those points. */
  sure_coordinates queries; /* In the order of the packets, which is spatial if there is a tree. */
  const void *query_index;  /* Then sure_int: which query of its cloud each one is. */
} sure_plan;

/* `needs_points` asks for `points` even beside a tree. */
SURE_MUST_CHECK sure_status sure_make_plan(sure_context *ctx, const sure_search *search,
                                           int64_t lanes, bool needs_points, sure_plan *plan);

/* How many points the queries of listed cloud `c` see. */
SURE_INLINE int64_t sure_visible_points(const sure_plan *plan, int64_t c) {
  const int64_t partner = plan->partner[c];
  return partner < 0 ? 0 : sure_cloud_size(&plan->search->points.clouds, partner);
}

#endif
