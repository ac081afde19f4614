/* The plan of a CPU search: its strategy, and the points and queries laid out for it. Queries
 * are searched in packets, one query per SIMD lane. No result depends on the plan. */
#ifndef SURE_OPS_NEIGHBORS_CPU_PLAN_H
#define SURE_OPS_NEIGHBORS_CPU_PLAN_H

#include "algo/kd_tree.h"
#include "ops/neighbors/formulas.h"

/* How a packet finds its candidate points. */
typedef enum {
  SURE_BRUTE_FORCE, /* Every point of the cloud. */
  SURE_BOX_FILTER,  /* Those within the radius of the packet's bounding box. */
  SURE_KD_SEARCH,   /* The leaves of a k-d tree that its bounds cannot prune. */
} sure_search_strategy;

/* The largest cloud for the box filter, and for hit lists, which store 16-bit indices. */
enum { SURE_SMALL_CLOUD = 1 << 16 };

/* Coordinates in the compute type. */
typedef struct {
  const void *data;
  int64_t row_stride, axis_stride;
} sure_coordinates;

typedef struct {
  const sure_search *search;
  sure_search_strategy strategy;
  bool adaptive;    /* The tree may prune too little, so packets can turn to brute force. */
  bool one_nearest; /* Rows of one slot in few dimensions, which nearest.inc fills. */
  sure_ball ball;
  int64_t width, packets;
  int64_t max_points; /* Of any cloud that has queries. */
  double packet_ns;   /* Estimated time for one packet. */

  /* For each non-empty cloud of queries. */
  int64_t *point_cloud;  /* The matching entry of `points.clouds`, or -1. */
  int64_t *first_packet; /* With a last entry for the total. */

  sure_kd_tree tree;        /* Of the points, with SURE_KD_SEARCH. */
  sure_coordinates points;  /* By row, or in `order`. */
  const int64_t *row_of;    /* With `order`: the row of each of those points. */
  sure_coordinates queries; /* In the order of the packets, which is spatial if there is a tree. */
  const void *query_index;  /* With a tree, sure_int: the index of each query in its cloud. */
} sure_search_plan;

SURE_MUST_CHECK sure_status sure_plan_search(sure_context *ctx, const sure_search *search,
                                             int64_t lanes, bool padded, sure_search_plan *plan);

/* The number of points in the cloud that matches query cloud `c`. */
SURE_INLINE int64_t sure_visible_points(const sure_search_plan *plan, int64_t c) {
  const int64_t point_cloud = plan->point_cloud[c];
  return point_cloud < 0 ? 0 : sure_cloud_size(&plan->search->points.clouds, point_cloud);
}

#endif
