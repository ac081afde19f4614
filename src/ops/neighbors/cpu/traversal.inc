/* The three strategies that feed a cloud's points to a collector:
 *
 *   brute_force_search  every point, by ascending index
 *   box_filter_search   the points within the radius of the packet's bounding box, likewise
 *   kd_tree_search      depth-first branch and bound, with the whole packet on one stack
 */
#include "simd/compress.h"

enum {
  FILTER_CHUNK = 256,
  NODE_WORK = 8,    /* Testing a node's two boxes takes as long as measuring this many points. */
  MAX_FAILURES = 6, /* So a tree that never prunes is tried for one packet in 64. */
};

/* For scans by ascending index: whether no lane can accept `next` or any later point. */
SURE_INLINE bool all_lanes_done(const collector *c, int64_t next) {
  return !sure_bits(may_accept(c, sure_splat(0), next));
}

static void visit_points(collector *c, packet *p, const sure_int *index, int64_t count) {
  indexed_distances(p, index, count, next_block(c));
  collect(c, p, index, count);
}

static void brute_force_search(collector *c, packet *p) {
  const int64_t points = p->point_count;
  for (int64_t first = 0; first < points && !all_lanes_done(c, first); first += BLOCK) {
    sure_int index[BLOCK];
    const sure_ivec last = sure_splat_int((sure_int)(points - 1 - first));
    for (int j = 0; j < BLOCK; j += SURE_LANES)
      sure_store_int(index + j, sure_vmin_int(sure_iota() + j, last) + (sure_int)first);
    visit_points(c, p, index, sure_min(BLOCK, points - first));
    if (sure_must_stop(&p->pace, BLOCK * p->width))
      return;
  }
}

/* Lists the points in [begin, end) that are within `max_d2` of the box. */
SURE_INLINE int64_t filter_by_box(const packet *p, int64_t width, const sure_real *low,
                                  const sure_real *high, sure_real max_d2, int64_t begin,
                                  int64_t end, sure_int *kept) {
  const sure_real *columns = (const sure_real *)p->plan->points.data + p->first_point;
  const int64_t stride = p->plan->points.axis_stride;
  sure_ivec index = sure_iota() + (sure_int)begin;
  int64_t count = 0;
  for (int64_t i = begin; i < end; i += SURE_LANES, index += SURE_LANES) {
    sure_vec sum = interval_d2(sure_load_real(columns + i), low[0], high[0]);
    for (int64_t a = 1; a < width; a++)
      sum += interval_d2(sure_load_real(columns + a * stride + i), low[a], high[a]);
    count += sure_store_kept(kept + count, index, sure_le(sum, sure_splat(max_d2)));
  }
  while (count > 0 && kept[count - 1] >= end)
    count--;
  return count;
}

/* Scans points [0, points). Survivors are carried from chunk to chunk, to fill whole blocks. */
static void box_filter_search(collector *c, packet *p, int64_t points) {
  sure_real low[SURE_LOW_DIMENSIONS] = {0}, high[SURE_LOW_DIMENSIONS] = {0};
  for (int64_t a = 0; a < p->width; a++) {
    low[a] = sure_fold_min(p->query[a])[0];
    high[a] = sure_fold_max(p->query[a])[0];
  }
  const sure_real max_d2 = (sure_real)p->plan->ball.max_d2;
  sure_int kept[FILTER_CHUNK + 2 * BLOCK] = {0};
  int64_t count = 0;
  for (int64_t begin = 0; begin < points; begin += FILTER_CHUNK) {
    const int64_t end = sure_min(begin + FILTER_CHUNK, points);
    count += p->width == 3
                 ? filter_by_box(p, 3, low, high, max_d2, begin, end, kept + count)
                 : filter_by_box(p, p->width, low, high, max_d2, begin, end, kept + count);
    const int64_t ready = end == points ? count : count & -BLOCK;
    memset(kept + count, 0, TILE * sizeof *kept);
    for (int64_t first = 0; first < ready; first += BLOCK) {
      if (all_lanes_done(c, kept[first]))
        return;
      visit_points(c, p, kept + first, sure_min(BLOCK, ready - first));
    }
    count -= ready;
    memmove(kept, kept + ready, BLOCK * sizeof *kept);
    if (sure_must_stop(&p->pace, FILTER_CHUNK))
      return;
  }
}

static void visit_node(collector *c, packet *p, int64_t first, int64_t count) {
  const sure_int *index = p->plan->tree.index;
  for (const int64_t end = first + count; first < end; first += BLOCK) {
    const int64_t n = sure_min(BLOCK, end - first);
    leaf_distances(p, first, n, next_block(c));
    collect(c, p, index + first, n);
    if (sure_must_stop(&p->pace, BLOCK * p->width))
      return;
  }
}

/* The first descent of a k-NN search. Each lane goes to its nearest subtree that has k points,
 * and those are visited first. So every lane has a finite bound before backtracking starts,
 * however far apart the queries are. Returns the subtrees, as node numbers from the root. */
static sure_ivec seed_bounds(collector *c, packet *p, sure_kd_node root) {
  const sure_kd_tree *tree = &p->plan->tree;
  const int64_t needed = c->k + p->plan->search->skip_same;
  struct {
    sure_mask lanes;
    sure_kd_node node;
  } stack[SURE_LANES];
  sure_ivec seeds = {0};
  stack[0].lanes = sure_first_lanes(SURE_LANES);
  stack[0].node = root;
  for (int depth = 1; depth-- > 0;) {
    sure_mask lanes = stack[depth].lanes;
    sure_kd_node node = stack[depth].node;
    while (!sure_kd_is_leaf(tree, node) && sure_kd_left(tree, node).count >= needed) {
      const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
      const child_bounds bound = lower_bounds(p, left.id, right.id);
      const sure_mask go_right = lanes & sure_lt(bound.right, bound.left);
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
    seeds = sure_select_int(lanes, sure_splat_int((sure_int)(node.id - root.id)), seeds);
    visit_node(c, p, node.first, node.count);
  }
  flush_pending(c, p);
  return seeds;
}

/* A node is pruned if no lane may accept a point of its box. The child that is nearer to most
 * lanes goes first, or in a search by index the one with the lowest index. Returns the work done,
 * in points. */
static int64_t kd_tree_search(collector *c, packet *p) {
  const sure_kd_tree *tree = &p->plan->tree;
  const sure_kd_node root = sure_kd_root(tree, p->plan->point_cloud[p->cloud]);
  const bool nearest = p->plan->search->selection == SURE_SELECT_NEAREST;
  const sure_ivec seeds = nearest ? seed_bounds(c, p, root) : sure_splat_int(-1);
  struct {
    sure_vec d2;
    sure_kd_node node;
  } stack[SURE_KD_MAX_DEPTH + 1];
  int64_t work = 0;
  stack[0].d2 = sure_splat(0);
  stack[0].node = root;
  for (int depth = 1; depth-- > 0 && !p->pace.stopped;) {
    sure_vec d2 = stack[depth].d2;
    sure_kd_node node = stack[depth].node;
    for (sure_mask lanes; sure_bits(lanes = may_accept(c, d2, tree->least[node.id]));) {
      if (sure_bits(sure_eq_int(seeds, sure_splat_int((sure_int)(node.id - root.id)))))
        break;
      if (sure_kd_is_leaf(tree, node)) {
        visit_node(c, p, node.first, node.count);
        work += node.count;
        break;
      }
      work += NODE_WORK;
      const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
      const child_bounds bound = lower_bounds(p, left.id, right.id);
      const sure_vec left_d2 = bound.left, right_d2 = bound.right;
      const bool right_first =
          c->mode == TOP_K_BY_INDEX
              ? tree->least[right.id] < tree->least[left.id]
              : 2 * sure_count_lanes(lanes & sure_lt(right_d2, left_d2)) > sure_count_lanes(lanes);
      stack[depth].d2 = right_first ? left_d2 : right_d2;
      stack[depth++].node = right_first ? left : right;
      d2 = right_first ? right_d2 : left_d2;
      node = right_first ? right : left;
    }
  }
  return work;
}

/* After the n-th tree search in a row that did more work than a scan, 2^n - 1 packets scan. */
SURE_INLINE void back_off(const packet *p, int64_t work) {
  backoff *state = p->tree_backoff;
  state->failures = work > p->point_count ? (int)sure_min(state->failures + 1, MAX_FAILURES) : 0;
  state->credit = ((INT64_C(1) << state->failures) - 1) * p->point_count;
}

/* Low indices are spread over all leaves, so in a dense cloud a tree prunes few of them. */
SURE_INLINE bool scan_beats_tree(const packet *p, int64_t k, int64_t index_limit) {
  const int64_t scan_speed = p->width <= SURE_LOW_DIMENSIONS ? 2 * SURE_LANES : 2;
  return index_limit < p->point_count &&
         index_limit / scan_speed / k < sure_min(p->point_count / index_limit, 4 * BLOCK);
}

/* Searches the points below `index_limit` of the packet's cloud, which has at least k >= 1. */
static void search_below_index(collector *c, packet *p, collector_mode mode, int64_t k,
                               sure_int index_limit) {
  reset_collector(c, p, mode, k, index_limit);
  const sure_search_strategy strategy = p->scans ? SURE_BRUTE_FORCE : p->plan->strategy;
  if (strategy == SURE_KD_SEARCH && !scan_beats_tree(p, k, index_limit)) {
    const int64_t work = kd_tree_search(c, p);
    if (p->plan->adaptive)
      back_off(p, work);
  } else if (strategy == SURE_BRUTE_FORCE || p->width > SURE_LOW_DIMENSIONS) {
    brute_force_search(c, p);
  } else {
    box_filter_search(c, p, sure_min(index_limit, p->point_count));
  }
  flush_pending(c, p);
}

SURE_INLINE void search_packet(collector *c, packet *p, collector_mode mode, int64_t k) {
  search_below_index(c, p, mode, k, NO_INDEX);
}

/* Finds the k hits with the lowest indices. Where balls hold many more than k, the k-th index is
 * low, and similar from one packet to the next. So this first searches below `index_guess`,
 * which prunes most of a tree, and searches again without it if a lane comes up short. Returns
 * the next packet's guess. */
static sure_int search_lowest_indices(collector *c, packet *p, int64_t k, sure_int index_guess) {
  search_below_index(c, p, TOP_K_BY_INDEX, k, index_guess);
  if (index_guess != NO_INDEX &&
      sure_bits(sure_eq_int(c->index_limit, sure_splat_int(index_guess))))
    search_packet(c, p, TOP_K_BY_INDEX, k);
  const int64_t last = -sure_fold_min_int(-c->index_limit)[0];
  return last < p->point_count / 4 ? (sure_int)(last + last / 2 + BLOCK) : NO_INDEX;
}
