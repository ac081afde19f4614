/* A packet of queries, one to a lane, and its distances to points and boxes. */
#ifndef SURE_OPS_NEIGHBORS_CPU_PACKET_H
#define SURE_OPS_NEIGHBORS_CPU_PACKET_H

#include "ops/neighbors/plan.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum {
  TILE = 8,   /* Points that are measured at once. */
  BLOCK = 16, /* The most points that a collector is offered at once. A leaf has no more. */
  NO_INDEX = INT32_MAX,
};

/* Spare lanes repeat the first query. Indices of points count from `first_point`. */
typedef struct {
  sure_ivec skip;  /* The point that a lane may not take, or -1. */
  sure_vec *query; /* [width] */
  const sure_plan *plan;
  int64_t width, cloud, first_point, point_count;
  int lanes;
  int64_t row[SURE_LANES];
  sure_pacer pace;
} packet;

static void load_packet(packet *p, int64_t number) {
  const sure_plan *plan = p->plan;
  const sure_search *search = plan->search;
  const sure_clouds *clouds = &search->queries.clouds;
  while (plan->first_packet[p->cloud + 1] <= number)
    p->cloud++;
  const int64_t start = clouds->start[p->cloud];
  const int64_t first = start + (number - plan->first_packet[p->cloud]) * SURE_LANES;
  p->lanes = (int)sure_min(SURE_LANES, clouds->start[p->cloud + 1] - first);
  p->point_count = sure_visible_points(plan, p->cloud);
  p->first_point = p->point_count ? search->points.clouds.start[plan->partner[p->cloud]] : 0;

  const sure_coordinates *queries = &plan->queries;
  const sure_mask used = sure_first_lanes(p->lanes);
  for (int64_t a = 0; a < p->width; a++) {
    const sure_real *from =
        (const sure_real *)queries->data + first * queries->row_stride + a * queries->axis_stride;
    p->query[a] = sure_select(used, sure_load_strided(from, queries->row_stride, p->lanes),
                              sure_splat(*from));
  }
  const sure_int *index = plan->query_index;
  for (int lane = 0; lane < p->lanes; lane++)
    p->row[lane] = index ? start + index[first + lane] : first + lane;
  p->skip = sure_splat_int(-1);
  for (int lane = 0; search->skip_same && lane < SURE_LANES; lane++) {
    const int64_t same = p->row[lane < p->lanes ? lane : 0] - p->first_point;
    p->skip[lane] = same >= 0 && same < p->point_count ? (sure_int)same : -1;
  }
}

typedef enum { UNFUSED, FUSED, COSINE } metric;

SURE_INLINE metric metric_of(const sure_plan *plan) {
  if (plan->search->cosine)
    return COSINE;
  return plan->width > SURE_FEW_DIMENSIONS ? FUSED : UNFUSED;
}

/* The distances to TILE points, the j-th of which starts at `base + offset[j]`. */
SURE_INLINE void measure_tile(const packet *p, metric how, const sure_real *base,
                              const int64_t *offset, int64_t axis_stride, sure_vec *to) {
  sure_vec sum[TILE];
  SURE_UNROLL for (int j = 0; j < TILE; j++) {
    const sure_vec gap = p->query[0] - base[offset[j]];
    sum[j] = how == COSINE ? p->query[0] * base[offset[j]] : gap * gap;
  }
  for (int64_t a = 1; a < p->width; a++) {
    const sure_vec query = p->query[a];
    base += axis_stride;
    SURE_UNROLL for (int j = 0; j < TILE; j++) {
      const sure_vec point = sure_splat(base[offset[j]]), gap = query - point;
      if (how == UNFUSED)
        sum[j] += gap * gap;
      else
        sum[j] = how == FUSED ? sure_fma(gap, gap, sum[j]) : sure_fma(query, point, sum[j]);
    }
  }
  SURE_UNROLL for (int j = 0; j < TILE; j++) to[j] =
      how == COSINE ? sure_vmax(1 - sum[j], sure_splat(0)) : sum[j];
}

/* The distances to `count` points of the tree. It writes whole tiles. */
SURE_INLINE void measure_run(const packet *p, int64_t position, int64_t count, sure_vec *to) {
  static const int64_t adjacent[TILE] = {0, 1, 2, 3, 4, 5, 6, 7};
  const sure_kd_tree *tree = &p->plan->tree;
  for (int64_t j = 0; j < count; j += TILE)
    measure_tile(p, UNFUSED, (const sure_real *)tree->columns + position + j, adjacent,
                 tree->stride, to + j);
}

SURE_INLINE void measure_listed_by(const packet *p, metric how, const sure_int *index,
                                   int64_t count, sure_vec *to) {
  const sure_coordinates *points = &p->plan->points;
  const sure_real *base = (const sure_real *)points->data + p->first_point * points->row_stride;
  for (int64_t first = 0; first < count; first += TILE) {
    int64_t offset[TILE];
    SURE_UNROLL for (int j = 0; j < TILE; j++) offset[j] = index[first + j] * points->row_stride;
    measure_tile(p, how, base, offset, how == UNFUSED ? points->axis_stride : 1, to + first);
  }
}

/* The same for points by index. The list goes on with valid indices to the end of the tile. */
static void measure_listed(const packet *p, const sure_int *index, int64_t count, sure_vec *to) {
  const metric how = metric_of(p->plan);
  if (how == UNFUSED)
    measure_listed_by(p, UNFUSED, index, count, to);
  else if (how == FUSED)
    measure_listed_by(p, FUSED, index, count, to);
  else
    measure_listed_by(p, COSINE, index, count, to);
}

SURE_INLINE sure_vec squared_gap(sure_vec value, sure_real low, sure_real high) {
  const sure_vec gap = value - sure_vmin(sure_vmax(value, sure_splat(low)), sure_splat(high));
  return gap * gap;
}

/* The distances to a node's box. Rounding is monotonic, so no point in it measures less. */
SURE_INLINE sure_vec measure_box(const packet *p, int64_t node) {
  const sure_real *low = (const sure_real *)p->plan->tree.boxes + node * 2 * p->width;
  const sure_real *high = low + p->width;
  sure_vec sum = squared_gap(p->query[0], low[0], high[0]);
  for (int64_t a = 1; a < p->width; a++)
    sum += squared_gap(p->query[a], low[a], high[a]);
  return sum;
}

#endif
