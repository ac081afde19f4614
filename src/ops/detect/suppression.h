/* Greedy suppression of one list of boxes, which comes best first.
 *
 * A box that survives strikes out all that it overlaps too much, so the others cost nothing. A
 * short list is swept whole. A long one is packed into a tree of hulls, by size and then place. */
#ifndef SURE_OPS_DETECT_SUPPRESSION_H
#define SURE_OPS_DETECT_SUPPRESSION_H

#include "core/memory.h"
#include "core/parallel.h"
#include "ops/detect/matrix.h"
#include "ops/detect/ranking.h"

enum { SURE_FAN = 16, SURE_FAN_TILES = SURE_FAN / SURE_LANES, SURE_MAX_LEVELS = 8 };
enum { SURE_SWEEP_LIMIT = 64 * SURE_LANES };

/* SURE_FAN children: the hull of each, with its least area as the hull's, and its greatest area. */
typedef struct {
  sure_boxes hulls[SURE_FAN_TILES];
  sure_vec greatest[SURE_FAN_TILES];
} sure_branch;

/* One worker's memory. The caller fills `boxes`, and may use `items` and `spare` until then. */
typedef struct {
  sure_boxes *boxes;
  sure_ranked *items, *spare;
  int32_t *kept;
  uint16_t *alive; /* Per node of the tree, a bit for each child that is still undecided. */
  sure_boxes *leaves;
  sure_branch *branches;
} sure_suppressor;

static sure_status sure_new_suppressors(sure_context *ctx, int workers, int64_t capacity,
                                        sure_suppressor **suppressors) {
  const int64_t leaves = sure_ceil_div(capacity, SURE_FAN);
  const int64_t branches = leaves / (SURE_FAN - 1) + SURE_MAX_LEVELS;
  SURE_TRY(SURE_SCRATCH(ctx, *suppressors, workers));
  for (sure_suppressor *s = *suppressors; s < *suppressors + workers; s++) {
    *s = (sure_suppressor){0};
    SURE_TRY(SURE_SCRATCH(ctx, s->boxes, leaves * SURE_FAN_TILES));
    SURE_TRY(SURE_SCRATCH(ctx, s->items, 2 * capacity));
    s->spare = s->items + capacity;
    SURE_TRY(SURE_SCRATCH(ctx, s->kept, capacity));
    if (capacity <= SURE_SWEEP_LIMIT)
      continue;
    SURE_TRY(SURE_SCRATCH(ctx, s->alive, leaves + branches));
    SURE_TRY(SURE_SCRATCH(ctx, s->leaves, leaves * SURE_FAN_TILES));
    SURE_TRY(SURE_SCRATCH(ctx, s->branches, branches));
  }
  return SURE_OK;
}

SURE_INLINE unsigned sure_struck(const sure_boxes *box, const sure_boxes *tile,
                                 sure_real threshold) {
  return sure_bits(sure_lt(sure_splat(threshold), sure_iou(box, tile)));
}

static int64_t sure_sweep(const sure_suppressor *s, int64_t count, sure_real threshold) {
  const int64_t tiles = sure_ceil_div(count, SURE_LANES);
  unsigned struck[SURE_SWEEP_LIMIT / SURE_LANES] = {0};
  int64_t kept = 0;
  for (int64_t t = 0; t < tiles; t++) {
    unsigned left = ~struck[t] & ((1U << sure_lanes_left(t * SURE_LANES, count)) - 1);
    while (left) {
      const int64_t i = t * SURE_LANES + __builtin_ctz(left);
      const sure_boxes box = sure_splat_box(s->boxes, i);
      s->kept[kept++] = (int32_t)i;
      left &= (left - 1) & ~sure_struck(&box, &s->boxes[t], threshold);
      for (int64_t later = t + 1; later < tiles; later++)
        struck[later] |= sure_struck(&box, &s->boxes[later], threshold);
    }
  }
  return kept;
}

/* Puts a 0 between each two of the low 24 bits. */
SURE_INLINE uint64_t sure_spread_bits(uint64_t bits) {
  bits &= 0xFFFFFF;
  bits = (bits | bits << 16) & 0x0000FFFF0000FFFF;
  bits = (bits | bits << 8) & 0x00FF00FF00FF00FF;
  bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F;
  bits = (bits | bits << 2) & 0x3333333333333333;
  return (bits | bits << 1) & 0x5555555555555555;
}

/* Boxes of like area share a grid with cells of about a quarter of their side, so outliers and
 * units change nothing. The key is that grid, then the cell's place on a Z curve. Any key would be
 * correct, which lets far cells wrap around. */
SURE_INLINE uint64_t sure_place_key(double x, double y, double area) {
  enum { BIAS = 1023, OCTAVES_PER_GRID = 4 };
  const double rounder = 0x1.8p52 + 0x555555; /* The odd part keeps carries short around 0. */
  uint64_t bits, column, row;
  memcpy(&bits, &area, sizeof bits);
  const uint64_t grid = (bits >> 52 & 0x7FF) / OCTAVES_PER_GRID;
  const uint64_t scale_bits = (BIAS + BIAS / 2 + 1 - grid * OCTAVES_PER_GRID / 2) << 52;
  double scale;
  memcpy(&scale, &scale_bits, sizeof scale);
  x = x * scale + rounder;
  y = y * scale + rounder;
  memcpy(&column, &x, sizeof x);
  memcpy(&row, &y, sizeof y);
  return grid << 48 | sure_spread_bits(row) << 1 | sure_spread_bits(column);
}

/* Level 0 holds the leaves, and the top level has one node. */
typedef struct {
  int top;
  uint16_t *alive[SURE_MAX_LEVELS];
  sure_branch *branches[SURE_MAX_LEVELS];
  const sure_boxes *leaves;
} sure_box_tree;

/* Only a box with a positive, finite area can strike or be struck. The others get slot -1. */
static int64_t sure_fill_leaves(sure_context *ctx, int worker, const sure_suppressor *s,
                                int64_t count, int32_t *slots) {
  int64_t placed = 0;
  for (int64_t i = 0; i < count; i++) {
    const sure_boxes *tile = &s->boxes[i / SURE_LANES];
    const int64_t lane = i % SURE_LANES;
    const double x1 = tile->x1[lane], x2 = tile->x2[lane], area = tile->area[lane];
    const double y = ((double)tile->y1[lane] + tile->y2[lane]) / 2;
    slots[i] = -1;
    if (x1 < x2 && area > 0 && area < INFINITY)
      s->items[placed++] = (sure_ranked){sure_place_key((x1 + x2) / 2, y, area), i};
  }
  sure_rank(ctx, worker, s->items, s->spare, placed);
  /* The last box also fills the rest of its leaf, where it leaves the hull as it is. */
  for (int64_t slot = sure_round_up(placed, SURE_FAN) - 1; slot >= 0; slot--) {
    const int64_t i = s->items[sure_min(slot, placed - 1)].number;
    const sure_boxes *from = &s->boxes[i / SURE_LANES];
    sure_boxes *to = &s->leaves[slot / SURE_LANES];
    to->x1[slot % SURE_LANES] = from->x1[i % SURE_LANES];
    to->y1[slot % SURE_LANES] = from->y1[i % SURE_LANES];
    to->x2[slot % SURE_LANES] = from->x2[i % SURE_LANES];
    to->y2[slot % SURE_LANES] = from->y2[i % SURE_LANES];
    to->area[slot % SURE_LANES] = from->area[i % SURE_LANES];
    slots[i] = (int32_t)slot;
  }
  return placed;
}

/* Describes node `child` of the level below as entry `slot` of `level`. */
static void sure_enclose(const sure_box_tree *tree, int level, int64_t child, int64_t slot) {
  const sure_branch *below = level > 1 ? &tree->branches[level - 1][child] : NULL;
  const sure_boxes *tiles = below ? below->hulls : tree->leaves + child * SURE_FAN_TILES;
  sure_boxes hull = tiles[0];
  sure_vec greatest = hull.area;
  for (int t = 0; t < SURE_FAN_TILES; t++) {
    hull = (sure_boxes){sure_vmin(hull.x1, tiles[t].x1), sure_vmin(hull.y1, tiles[t].y1),
                        sure_vmax(hull.x2, tiles[t].x2), sure_vmax(hull.y2, tiles[t].y2),
                        sure_vmin(hull.area, tiles[t].area)};
    greatest = sure_vmax(greatest, below ? below->greatest[t] : tiles[t].area);
  }
  sure_branch *branch = &tree->branches[level][slot / SURE_FAN];
  const int64_t t = slot % SURE_FAN / SURE_LANES, lane = slot % SURE_LANES;
  branch->hulls[t].x1[lane] = sure_fold_min(hull.x1)[0];
  branch->hulls[t].y1[lane] = sure_fold_min(hull.y1)[0];
  branch->hulls[t].x2[lane] = sure_fold_max(hull.x2)[0];
  branch->hulls[t].y2[lane] = sure_fold_max(hull.y2)[0];
  branch->hulls[t].area[lane] = sure_fold_min(hull.area)[0];
  branch->greatest[t][lane] = sure_fold_max(greatest)[0];
}

static sure_box_tree sure_grow_tree(const sure_suppressor *s, int64_t children) {
  sure_box_tree tree = {.alive = {s->alive}, .branches = {NULL, s->branches}, .leaves = s->leaves};
  for (;; tree.top++) {
    const int64_t nodes = sure_ceil_div(children, SURE_FAN);
    for (int64_t node = 0; node < nodes; node++)
      tree.alive[tree.top][node] =
          (uint16_t)((1U << sure_min(SURE_FAN, children - node * SURE_FAN)) - 1);
    for (int64_t slot = 0; tree.top > 0 && slot < nodes * SURE_FAN; slot++)
      sure_enclose(&tree, tree.top, sure_min(slot, children - 1), slot);
    if (nodes <= 1)
      return tree;
    tree.alive[tree.top + 1] = tree.alive[tree.top] + nodes;
    if (tree.top > 0)
      tree.branches[tree.top + 1] = tree.branches[tree.top] + nodes;
    children = nodes;
  }
}

/* Marks boxes of a leaf as decided, and drops the nodes that this empties. */
SURE_INLINE void sure_retire(const sure_box_tree *tree, uint32_t node, unsigned bits) {
  for (int level = 0; !(tree->alive[level][node] &= (uint16_t)~bits) && level < tree->top;
       level++) {
    bits = 1U << node % SURE_FAN;
    node /= SURE_FAN;
  }
}

/* The children that may hold a box to strike. An IoU above t needs a shared area above t times
 * either box's own; `slack` is a little below t, for the rounding of the union. */
SURE_INLINE unsigned sure_within_reach(const sure_boxes *box, const sure_branch *branch,
                                       sure_real slack) {
  unsigned bits = 0;
  SURE_UNROLL for (int t = 0; t < SURE_FAN_TILES; t++) {
    const sure_boxes *hull = &branch->hulls[t];
    const sure_vec most = sure_vmin(sure_shared_area(box, hull), branch->greatest[t]);
    const sure_vec needed = slack * sure_vmax(box->area, hull->area);
    bits |= sure_bits(sure_le(needed, most) & sure_lt(sure_splat(0), most)) << t * SURE_LANES;
  }
  return bits;
}

/* Goes down a level at a time, so that the tests of one level overlap in the processor. */
SURE_INLINE int64_t sure_strike(const sure_box_tree *tree, const sure_boxes *box,
                                sure_real threshold, uint32_t *queue) {
  const sure_real slack = threshold * (1 - 8 * SURE_REAL_EPSILON);
  int64_t head = 0, tail = 1;
  queue[0] = 0;
  for (int level = tree->top; level > 0; level--) {
    for (const int64_t end = tail; head < end; head++) {
      const uint32_t node = queue[head];
      unsigned bits =
          sure_within_reach(box, &tree->branches[level][node], slack) & tree->alive[level][node];
      for (; bits; bits &= bits - 1)
        queue[tail++] = node * SURE_FAN + (uint32_t)__builtin_ctz(bits);
    }
  }
  for (; head < tail; head++) {
    const sure_boxes *leaf = tree->leaves + (int64_t)queue[head] * SURE_FAN_TILES;
    unsigned bits = 0;
    SURE_UNROLL for (int t = 0; t < SURE_FAN_TILES; t++) {
      bits |= sure_struck(box, &leaf[t], threshold) << t * SURE_LANES;
    }
    sure_retire(tree, queue[head], bits);
  }
  return tail;
}

static int64_t sure_search(sure_context *ctx, int worker, const sure_suppressor *s, int64_t count,
                           sure_real threshold) {
  enum { NODES_PER_POLL = 1 << 16 };
  int32_t *slots = s->kept; /* Each is read before its place is needed. */
  const sure_box_tree tree = sure_grow_tree(s, sure_fill_leaves(ctx, worker, s, count, slots));
  int64_t kept = 0, visited = 0;
  for (int64_t i = 0; i < count; i++) {
    if (slots[i] >= 0) {
      const uint32_t leaf = (uint32_t)slots[i] / SURE_FAN;
      const unsigned bit = 1U << (uint32_t)slots[i] % SURE_FAN;
      if (!(tree.alive[0][leaf] & bit))
        continue;
      sure_retire(&tree, leaf, bit);
      const sure_boxes box = sure_splat_box(s->boxes, i);
      visited += sure_strike(&tree, &box, threshold, (uint32_t *)s->spare);
    }
    s->kept[kept++] = (int32_t)i;
    if (visited > NODES_PER_POLL) {
      visited = 0;
      if (sure_cancelled(ctx, worker))
        break;
    }
  }
  return kept;
}

/* Lists the survivors among the first `count` of `s->boxes` in `s->kept`, and counts them. */
static int64_t sure_suppress(sure_context *ctx, int worker, const sure_suppressor *s, int64_t count,
                             sure_real threshold) {
  if (threshold >= 1) { /* No IoU is greater. */
    for (int64_t i = 0; i < count; i++)
      s->kept[i] = (int32_t)i;
    return count;
  }
  return count <= SURE_SWEEP_LIMIT ? sure_sweep(s, count, threshold)
                                   : sure_search(ctx, worker, s, count, threshold);
}

#endif
