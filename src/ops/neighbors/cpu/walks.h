/* The three ways to offer a cloud's points to a collector. See sure_walk. */
#ifndef SURE_OPS_NEIGHBORS_CPU_WALKS_H
#define SURE_OPS_NEIGHBORS_CPU_WALKS_H

#include "ops/neighbors/cpu/collector.h"
#include "simd/compress.h"

enum { SIFT_CHUNK = 256 };

/* For walks by ascending index: whether no lane can want `next` or any later point. */
SURE_INLINE bool satisfied(const collector *c, int64_t next) {
  return !sure_bits(might_want(c, sure_splat(0), next));
}

static void offer_listed(collector *c, packet *p, const sure_int *index, int64_t count) {
  measure_listed(p, index, count, next_block(c));
  collect(c, p, index, count);
}

static void walk_all(collector *c, packet *p) {
  const int64_t points = p->point_count;
  for (int64_t first = 0; first < points && !satisfied(c, first); first += BLOCK) {
    sure_int index[BLOCK];
    const sure_ivec last = sure_splat_int((sure_int)(points - 1 - first));
    for (int j = 0; j < BLOCK; j += SURE_LANES)
      sure_store_int(index + j, sure_vmin_int(sure_iota() + j, last) + (sure_int)first);
    offer_listed(c, p, index, sure_min(BLOCK, points - first));
    if (sure_must_stop(&p->pace, BLOCK * p->width))
      return;
  }
}

/* Lists the points in [begin, end) that are within `reach` of the box. */
SURE_INLINE int64_t sift(const packet *p, int64_t width, const sure_real *low,
                         const sure_real *high, sure_real reach, int64_t begin, int64_t end,
                         sure_int *kept) {
  const sure_real *columns = (const sure_real *)p->plan->points.data + p->first_point;
  const int64_t stride = p->plan->points.axis_stride;
  sure_ivec index = sure_iota() + (sure_int)begin;
  int64_t count = 0;
  for (int64_t i = begin; i < end; i += SURE_LANES, index += SURE_LANES) {
    sure_vec sum = squared_gap(sure_load_real(columns + i), low[0], high[0]);
    for (int64_t a = 1; a < width; a++)
      sum += squared_gap(sure_load_real(columns + a * stride + i), low[a], high[a]);
    count += sure_store_kept(kept + count, index, sure_le(sum, sure_splat(reach)));
  }
  while (count > 0 && kept[count - 1] >= end)
    count--;
  return count;
}

/* Looks at the first `points` only. */
static void walk_sifting(collector *c, packet *p, int64_t points) {
  sure_real low[SURE_FEW_DIMENSIONS] = {0}, high[SURE_FEW_DIMENSIONS] = {0};
  for (int64_t a = 0; a < p->width; a++) {
    low[a] = sure_fold_min(p->query[a])[0];
    high[a] = sure_fold_max(p->query[a])[0];
  }
  const sure_real reach = (sure_real)p->plan->search->ball.reach;
  sure_int kept[SIFT_CHUNK + 2 * BLOCK] = {0};
  int64_t count = 0;
  for (int64_t begin = 0; begin < points; begin += SIFT_CHUNK) {
    const int64_t end = sure_min(begin + SIFT_CHUNK, points);
    count += p->width == 3 ? sift(p, 3, low, high, reach, begin, end, kept + count)
                           : sift(p, p->width, low, high, reach, begin, end, kept + count);
    const int64_t ready = end == points ? count : count & -BLOCK;
    memset(kept + count, 0, TILE * sizeof *kept);
    for (int64_t first = 0; first < ready; first += BLOCK) {
      if (satisfied(c, kept[first]))
        return;
      offer_listed(c, p, kept + first, sure_min(BLOCK, ready - first));
    }
    count -= ready;
    memmove(kept, kept + ready, BLOCK * sizeof *kept);
    if (sure_must_stop(&p->pace, SIFT_CHUNK))
      return;
  }
}

static void offer_node(collector *c, packet *p, int64_t first, int64_t count) {
  const sure_int *index = p->plan->tree.index;
  for (const int64_t end = first + count; first < end; first += BLOCK) {
    const int64_t n = sure_min(BLOCK, end - first);
    measure_run(p, first, n, next_block(c));
    collect(c, p, index + first, n);
    if (sure_must_stop(&p->pace, BLOCK * p->width))
      return;
  }
}

/* Takes each lane down to the nearest subtree that can fill it, and offers those first. So all
 * have a bound before the walk proper, however far apart they are. Returns each lane's subtree. */
static sure_ivec offer_homes(collector *c, packet *p, sure_kd_node root) {
  const sure_kd_tree *tree = &p->plan->tree;
  const int64_t needed = c->k + p->plan->search->skip_same;
  struct {
    sure_mask lanes;
    sure_kd_node node;
  } stack[SURE_LANES];
  sure_ivec homes = {0};
  stack[0].lanes = sure_first_lanes(SURE_LANES);
  stack[0].node = root;
  for (int depth = 1; depth-- > 0;) {
    sure_mask lanes = stack[depth].lanes;
    sure_kd_node node = stack[depth].node;
    while (!sure_kd_is_leaf(tree, node) && sure_kd_left(tree, node).count >= needed) {
      const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
      const sure_mask go_right = lanes & sure_lt(measure_box(p, right.id), measure_box(p, left.id));
      if (sure_bits(go_right) == sure_bits(lanes)) {
        if (right.count < needed)
          break;
        node = right;
        continue;
      }
      if (sure_bits(go_right)) {
        if (right.count < needed)
          break;
        stack[depth].lanes = go_right;
        stack[depth++].node = right;
        lanes &= sure_not(go_right);
      }
      node = left;
    }
    homes = sure_select_int(lanes, sure_splat_int((sure_int)(node.id - root.id)), homes);
    offer_node(c, p, node.first, node.count);
  }
  merge_all(c, p);
  return homes;
}

static void walk_tree(collector *c, packet *p) {
  const sure_kd_tree *tree = &p->plan->tree;
  const sure_kd_node root = sure_kd_root(tree, p->plan->partner[p->cloud]);
  const bool nearest = p->plan->search->pick == SURE_PICK_NEAREST;
  const sure_ivec homes = nearest ? offer_homes(c, p, root) : sure_splat_int(-1);
  struct {
    sure_vec d2;
    sure_kd_node node;
  } stack[SURE_KD_MAX_DEPTH + 1];
  stack[0].d2 = sure_splat(0);
  stack[0].node = root;
  for (int depth = 1; depth-- > 0 && !p->pace.stopped;) {
    sure_vec d2 = stack[depth].d2;
    sure_kd_node node = stack[depth].node;
    for (sure_mask lanes; sure_bits(lanes = might_want(c, d2, tree->least[node.id]));) {
      if (sure_bits(sure_eq_int(homes, sure_splat_int((sure_int)(node.id - root.id)))))
        break;
      if (sure_kd_is_leaf(tree, node)) {
        offer_node(c, p, node.first, node.count);
        break;
      }
      const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
      const sure_vec left_d2 = measure_box(p, left.id), right_d2 = measure_box(p, right.id);
      const bool right_first =
          c->aim == KEEP_LOWEST
              ? tree->least[right.id] < tree->least[left.id]
              : 2 * sure_count_lanes(lanes & sure_lt(right_d2, left_d2)) > sure_count_lanes(lanes);
      stack[depth].d2 = right_first ? left_d2 : right_d2;
      stack[depth++].node = right_first ? left : right;
      d2 = right_first ? right_d2 : left_d2;
      node = right_first ? right : left;
    }
  }
}

/* Low indices are spread over all leaves, so in a dense cloud a tree prunes few of them. */
SURE_INLINE bool sifting_beats_tree(const packet *p, int64_t k, int64_t limit) {
  return limit < p->point_count &&
         limit / (2 * SURE_LANES) / k < sure_min(p->point_count / limit, 4 * BLOCK);
}

/* Runs one search of the packet's cloud, which has at least k >= 1 points. */
static void walk_below(collector *c, packet *p, goal aim, int64_t k, sure_int limit) {
  start_collecting(c, p, aim, k, limit);
  if (p->plan->walk == SURE_WALK_ALL)
    walk_all(c, p);
  else if (p->plan->walk == SURE_WALK_SIFT || sifting_beats_tree(p, k, limit))
    walk_sifting(c, p, sure_min(limit, p->point_count));
  else
    walk_tree(c, p);
  merge_all(c, p);
}

SURE_INLINE void walk(collector *c, packet *p, goal aim, int64_t k) {
  walk_below(c, p, aim, k, NO_INDEX);
}

/* Overfull balls fill up with low indices, and about as soon as those of the packet before. So this
 * first looks only below `guess`, which prunes most of a tree. Returns the next packet's guess. */
static sure_int walk_lowest(collector *c, packet *p, int64_t k, sure_int guess) {
  walk_below(c, p, KEEP_LOWEST, k, guess);
  if (guess != NO_INDEX && sure_bits(sure_eq_int(c->limit, sure_splat_int(guess))))
    walk(c, p, KEEP_LOWEST, k);
  const int64_t last = -sure_fold_min_int(-c->limit)[0];
  return last < p->point_count / 4 ? (sure_int)(last + last / 2 + BLOCK) : NO_INDEX;
}

#endif
