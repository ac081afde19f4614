/* A packet of queries, one per SIMD lane as in packet ray tracing, and its distance kernels:
 *
 *   to a point   d2 = sum_a (q[a] - x[a])^2, or max(1 - q.x, 0) for unit rows (cosine)
 *                or sum_a |q[a] - x[a]| (manhattan)
 *   to a box     d2 = sum_a (q[a] - clamp(q[a], low[a], high[a]))^2
 */
#include "ops/neighbors/cpu/plan.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum {
  TILE = 8,   /* Points per call of tile_distances(). */
  BLOCK = 16, /* The most points per call of collect(), and per leaf. */
  NO_INDEX = INT32_MAX,
};

/* Exponential back-off from a tree that does not prune. Each worker has its own. */
typedef struct {
  int64_t credit; /* Points to scan by brute force before the tree is tried again. */
  int failures;   /* In a row. */
} backoff;

/* Spare lanes repeat the first query. Indices of points count from `first_point`. */
typedef struct {
  sure_ivec skip;  /* The point that each lane excludes, or -1. */
  sure_vec *query; /* [width] */
  const sure_search_plan *plan;
  int64_t width, cloud, first_point, point_count;
  int lanes;
  int64_t row[SURE_LANES];
  sure_pacer pace;
  backoff *tree_backoff;
  bool scans; /* By brute force, whatever the strategy. */
} packet;

/* Loads packet `number`. Numbers must ascend, since `p->cloud` only moves forwards. */
static void load_packet(packet *p, int64_t number) {
  const sure_search_plan *plan = p->plan;
  const sure_search *search = plan->search;
  const sure_clouds *clouds = &search->queries.clouds;
  while (plan->first_packet[p->cloud + 1] <= number)
    p->cloud++;
  const int64_t start = clouds->start[p->cloud];
  const int64_t first = start + (number - plan->first_packet[p->cloud]) * SURE_LANES;
  p->lanes = (int)sure_min(SURE_LANES, clouds->start[p->cloud + 1] - first);
  p->point_count = sure_visible_points(plan, p->cloud);
  p->first_point = p->point_count ? search->points.clouds.start[plan->point_cloud[p->cloud]] : 0;
  p->scans = p->tree_backoff->credit >= p->point_count;
  p->tree_backoff->credit -= p->scans ? p->point_count : 0;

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

typedef enum { UNFUSED, FUSED, COSINE, MANHATTAN } metric;

SURE_INLINE metric metric_of(const sure_search_plan *plan) {
  if (plan->search->cosine)
    return COSINE;
  if (plan->search->manhattan)
    return MANHATTAN;
  return plan->width > SURE_LOW_DIMENSIONS ? FUSED : UNFUSED;
}

/* What one axis adds to an unfused distance. */
SURE_INLINE sure_vec axis_term(metric kind, sure_vec diff) {
  return kind == MANHATTAN ? sure_abs(diff) : diff * diff;
}

/* The distances to TILE points, the j-th of which starts at `base + offset[j]`. */
SURE_INLINE void tile_distances(const packet *p, metric kind, const sure_real *base,
                                const int64_t *offset, int64_t axis_stride, sure_vec *to) {
  sure_vec sum[TILE];
  SURE_UNROLL for (int j = 0; j < TILE; j++) {
    const sure_vec diff = p->query[0] - base[offset[j]];
    sum[j] = kind == COSINE ? p->query[0] * base[offset[j]] : axis_term(kind, diff);
  }
  for (int64_t a = 1; a < p->width; a++) {
    const sure_vec query = p->query[a];
    base += axis_stride;
    SURE_UNROLL for (int j = 0; j < TILE; j++) {
      const sure_vec point = sure_splat(base[offset[j]]), diff = query - point;
      if (kind == UNFUSED || kind == MANHATTAN)
        sum[j] += axis_term(kind, diff);
      else
        sum[j] = kind == FUSED ? sure_fma(diff, diff, sum[j]) : sure_fma(query, point, sum[j]);
    }
  }
  SURE_UNROLL for (int j = 0; j < TILE; j++) to[j] =
      kind == COSINE ? sure_vmax(1 - sum[j], sure_splat(0)) : sum[j];
}

SURE_INLINE void indexed_distances_as(const packet *p, metric kind, const sure_int *index,
                                      int64_t count, sure_vec *to) {
  const sure_coordinates *points = &p->plan->points;
  const sure_real *base = (const sure_real *)points->data + p->first_point * points->row_stride;
  for (int64_t first = 0; first < count; first += TILE) {
    int64_t offset[TILE];
    SURE_UNROLL for (int j = 0; j < TILE; j++) offset[j] = index[first + j] * points->row_stride;
    tile_distances(p, kind, base, offset, kind == UNFUSED ? points->axis_stride : 1, to + first);
  }
}

/* The distances to the points in `index`, which is padded with valid indices to whole tiles. */
static void indexed_distances(const packet *p, const sure_int *index, int64_t count, sure_vec *to) {
  const metric kind = metric_of(p->plan);
  if (kind == UNFUSED)
    indexed_distances_as(p, UNFUSED, index, count, to);
  else if (kind == FUSED)
    indexed_distances_as(p, FUSED, index, count, to);
  else if (kind == COSINE)
    indexed_distances_as(p, COSINE, index, count, to);
  else
    indexed_distances_as(p, MANHATTAN, index, count, to);
}

/* The distances to `count` points of the tree. It writes whole tiles. Wide points are read by row,
 * as their columns would take a cache line for each axis. */
SURE_INLINE void leaf_distances(const packet *p, int64_t position, int64_t count, sure_vec *to) {
  static const int64_t adjacent[TILE] = {0, 1, 2, 3, 4, 5, 6, 7};
  const sure_kd_tree *tree = &p->plan->tree;
  if (metric_of(p->plan) != UNFUSED) {
    sure_int index[BLOCK] = {0};
    memcpy(index, (const sure_int *)tree->index + position, (size_t)count * sizeof *index);
    indexed_distances(p, index, count, to);
    return;
  }
  for (int64_t j = 0; j < count; j += TILE)
    tile_distances(p, UNFUSED, (const sure_real *)tree->columns + position + j, adjacent,
                   tree->stride, to + j);
}

SURE_INLINE sure_vec interval_gap(sure_vec value, sure_real low, sure_real high) {
  return value - sure_vmin(sure_vmax(value, sure_splat(low)), sure_splat(high));
}

/* The squared distance to the interval [low, high]. */
SURE_INLINE sure_vec interval_d2(sure_vec value, sure_real low, sure_real high) {
  const sure_vec gap = interval_gap(value, low, high);
  return gap * gap;
}

typedef struct {
  sure_vec left, right;
} child_bounds;

SURE_INLINE child_bounds box_distances(const packet *p, metric kind, int64_t left, int64_t right) {
  const int64_t width = p->width;
  const sure_real *l = (const sure_real *)p->plan->tree.boxes + left * 2 * width;
  const sure_real *r = (const sure_real *)p->plan->tree.boxes + right * 2 * width;
  const bool fused = kind == FUSED;
  child_bounds sum = {axis_term(kind, interval_gap(p->query[0], l[0], l[width])),
                      axis_term(kind, interval_gap(p->query[0], r[0], r[width]))};
  for (int64_t a = 1; a < width; a++) {
    const sure_vec to_left = interval_gap(p->query[a], l[a], l[width + a]);
    const sure_vec to_right = interval_gap(p->query[a], r[a], r[width + a]);
    sum.left = fused ? sure_fma(to_left, to_left, sum.left) : sum.left + axis_term(kind, to_left);
    sum.right =
        fused ? sure_fma(to_right, to_right, sum.right) : sum.right + axis_term(kind, to_right);
  }
  return sum;
}

/* Lower bounds on the distances to the points of two nodes. The distance to a box is rounded as
 * that to a point is, and rounding is monotonic. For unit rows 1 - q.x = |q - x|^2 / 2, but the
 * two round differently, so that bound is lowered by their greatest errors. */
SURE_INLINE child_bounds lower_bounds(const packet *p, int64_t left, int64_t right) {
  const metric kind = metric_of(p->plan);
  if (SURE_LIKELY(kind == UNFUSED))
    return box_distances(p, UNFUSED, left, right);
  if (kind == MANHATTAN)
    return box_distances(p, MANHATTAN, left, right);
  const child_bounds d2 = box_distances(p, FUSED, left, right);
  if (kind == FUSED)
    return d2;
  const sure_real slack = 3 * (sure_real)(p->width + 4) * SURE_REAL_EPSILON;
  return (child_bounds){sure_vmax(d2.left / 2 - slack, sure_splat(0)),
                        sure_vmax(d2.right / 2 - slack, sure_splat(0))};
}
