/* Greedy suppression of one list of boxes, which comes best first.
 *
 * A box that survives strikes out all that it overlaps too much, so the others cost nothing. A
 * short list is swept whole. A long one is packed into a tree of hulls, by size and then place. */
#ifndef SURE_OPS_DETECT_CPU_SUPPRESSION_H
#define SURE_OPS_DETECT_CPU_SUPPRESSION_H

#include "ops/detect/cpu/matrix.h"
#include "ops/detect/ranking.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/compress.h"

enum { SURE_FAN = 16, SURE_FAN_TILES = SURE_FAN / SURE_LANES, SURE_MAX_LEVELS = 8 };
enum { SURE_SWEEP_LIMIT = 64 * SURE_LANES, SURE_BATCH = 32 };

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
  sure_int *queue;
} sure_suppressor;

/* All in one block, which malloc keeps for the next call where it would give back many. */
static sure_status sure_new_suppressors(sure_context *ctx, int workers, int64_t capacity,
                                        sure_suppressor **suppressors) {
  const int64_t padded = sure_round_up(capacity, SURE_FAN);
  const int64_t leaves = capacity > SURE_SWEEP_LIMIT ? padded / SURE_FAN : 0;
  const int64_t branches = leaves ? leaves / (SURE_FAN - 1) + SURE_MAX_LEVELS : 0;
  enum { BOXES, ITEMS, KEPT, ALIVE, LEAVES, BRANCHES, QUEUE, PARTS };
  const size_t bytes[PARTS] = {
      [BOXES] = padded / SURE_LANES * sizeof(sure_boxes),
      [ITEMS] = 2 * padded * sizeof(sure_ranked),
      [KEPT] = padded * sizeof(int32_t),
      [ALIVE] = (leaves + branches) * sizeof(uint16_t),
      [LEAVES] = leaves * SURE_FAN_TILES * sizeof(sure_boxes),
      [BRANCHES] = branches * sizeof(sure_branch),
      [QUEUE] = (leaves + branches + 1) * SURE_BATCH * sizeof(sure_int),
  };
  int64_t at[PARTS + 1] = {0};
  for (int part = 0; part < PARTS; part++)
    at[part + 1] = at[part] + sure_round_up((int64_t)bytes[part], SURE_CACHE_LINE);
  char *block;
  SURE_TRY(SURE_SCRATCH(ctx, *suppressors, workers));
  SURE_TRY(SURE_SCRATCH(ctx, block, workers * at[PARTS]));
  for (int worker = 0; worker < workers; worker++, block += at[PARTS])
    (*suppressors)[worker] = (sure_suppressor){.boxes = (sure_boxes *)(block + at[BOXES]),
                                               .items = (sure_ranked *)(block + at[ITEMS]),
                                               .spare = (sure_ranked *)(block + at[ITEMS]) + padded,
                                               .kept = (int32_t *)(block + at[KEPT]),
                                               .alive = (uint16_t *)(block + at[ALIVE]),
                                               .leaves = (sure_boxes *)(block + at[LEAVES]),
                                               .branches = (sure_branch *)(block + at[BRANCHES]),
                                               .queue = (sure_int *)(block + at[QUEUE])};
  return SURE_OK;
}

SURE_INLINE unsigned sure_struck(const sure_boxes *box, const sure_boxes *tile,
                                 sure_real threshold) {
  return sure_bits(sure_lt(sure_splat(threshold), sure_iou(box, tile)));
}

static int64_t sure_sweep(const sure_boxes *boxes, int64_t count, sure_real threshold,
                          int32_t *survivors) {
  const int64_t tiles = sure_ceil_div(count, SURE_LANES);
  unsigned struck[SURE_SWEEP_LIMIT / SURE_LANES] = {0};
  int64_t kept = 0;
  for (int64_t t = 0; t < tiles; t++) {
    unsigned left = ~struck[t] & ((1U << sure_lanes_left(t * SURE_LANES, count)) - 1);
    while (left) {
      const int64_t i = t * SURE_LANES + __builtin_ctz(left);
      const sure_boxes box = sure_splat_box(boxes, i);
      survivors[kept++] = (int32_t)i;
      left &= (left - 1) & ~sure_struck(&box, &boxes[t], threshold);
      for (int64_t later = t + 1; later < tiles; later++)
        struck[later] |= sure_struck(&box, &boxes[later], threshold);
    }
  }
  return kept;
}

SURE_INLINE void sure_copy_box(sure_boxes *to, uint64_t slot, const sure_boxes *from, uint64_t i) {
  to += slot / SURE_LANES;
  from += i / SURE_LANES;
  to->x1[slot % SURE_LANES] = from->x1[i % SURE_LANES];
  to->y1[slot % SURE_LANES] = from->y1[i % SURE_LANES];
  to->x2[slot % SURE_LANES] = from->x2[i % SURE_LANES];
  to->y2[slot % SURE_LANES] = from->y2[i % SURE_LANES];
  to->area[slot % SURE_LANES] = from->area[i % SURE_LANES];
}

/* Boxes of like area share a grid with cells of a fraction of their side, so outliers and units
 * change nothing. A key is that grid, then the cell's place on a Hilbert curve. Any key would be
 * correct, which lets far cells wrap around. */
static void sure_place_keys(const sure_boxes *tile, uint64_t keys[SURE_LANES]) {
  enum { HALF = 10 }; /* Of the bits of a row or column. */
  const sure_uvec grid = (sure_uvec)sure_abs(tile->area) >> (SURE_FRACTION_BITS + 2);
  const sure_vec scale = (sure_vec)((SURE_EXPONENT_BIAS * 3 / 2 - 2 * grid) << SURE_FRACTION_BITS);
  const sure_real rounder = SURE_ROUNDER + 0x55555; /* Which keeps carries short around 0. */
  sure_uvec x = (sure_uvec)((tile->x1 + tile->x2) * scale + rounder);
  sure_uvec y = (sure_uvec)((tile->y1 + tile->y2) * scale + rounder);
  sure_uvec place[2] = {{0}};
  SURE_UNROLL for (int bit = 2 * HALF - 1; bit >= 0; bit--) {
    const sure_uvec right = -(x >> bit & 1), low = (y >> bit & 1) - 1;
    place[bit / HALF] = place[bit / HALF] << 2 | ((right & 3) ^ (~low & 1));
    const sure_uvec turn = (x ^ y ^ right) & low;
    x ^= turn;
    y ^= turn;
  }
  for (int i = 0; i < SURE_LANES; i++)
    keys[i] = (uint64_t)grid[i] << 4 * HALF | (uint64_t)place[1][i] << 2 * HALF | place[0][i];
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
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const sure_boxes *tile = &s->boxes[first / SURE_LANES];
    const unsigned proper =
        sure_bits(sure_lt(tile->x1, tile->x2) & sure_lt(sure_splat(0), tile->area) &
                  sure_lt(tile->area, sure_splat(SURE_REAL_TOP)));
    uint64_t keys[SURE_LANES];
    sure_place_keys(tile, keys);
    for (int64_t lane = 0; lane < sure_lanes_left(first, count); lane++) {
      slots[first + lane] = -1;
      s->items[placed] = (sure_ranked){keys[lane], first + lane};
      placed += proper >> lane & 1;
    }
  }
  sure_rank(ctx, worker, s->items, s->spare, placed);
  /* The last box also fills the rest of its leaf, where it leaves the hull as it is. */
  for (int64_t slot = sure_round_up(placed, SURE_FAN) - 1; slot >= 0; slot--) {
    const int64_t i = s->items[sure_min(slot, placed - 1)].number;
    sure_copy_box(s->leaves, slot, s->boxes, i);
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

/* Whether children may hold a box to strike. An IoU above t needs a shared area above t times
 * either box's own; `slack` is a little below t, for the rounding of the union. */
SURE_INLINE sure_mask sure_within_reach(const sure_boxes *box, const sure_boxes *hulls,
                                        sure_vec greatest, sure_real slack) {
  const sure_vec most = sure_vmin(sure_shared_area(box, hulls), greatest);
  return sure_le(slack * sure_vmax(box->area, hulls->area), most) & sure_lt(sure_splat(0), most);
}

/* Strikes out all that the boxes of `batch` overlap too much. An entry of `queue` is a node times
 * SURE_BATCH plus a box. Going down a level at a time for many boxes leaves the processor no branch
 * to guess and lets its cache misses overlap. Returns the number of nodes visited. */
static int64_t sure_strike(const sure_box_tree *tree, const sure_boxes *batch, sure_real threshold,
                           sure_int *queue, int64_t tail) {
  const sure_real slack = threshold * (1 - 8 * SURE_REAL_EPSILON);
  const sure_ivec lane_bits = sure_splat_int(1) << sure_iota();
  int64_t head = 0;
  for (int level = tree->top; level > 0; level--) {
    for (const int64_t end = tail; head < end; head++) {
      const sure_int node = (sure_int)((sure_uint)queue[head] / SURE_BATCH);
      const sure_int member = queue[head] & (SURE_BATCH - 1);
      const sure_boxes box = sure_splat_box(batch, member);
      const sure_branch *branch = &tree->branches[level][node];
      SURE_UNROLL for (int t = 0; t < SURE_FAN_TILES; t++) {
        const sure_ivec alive = lane_bits & (tree->alive[level][node] >> t * SURE_LANES);
        const sure_mask wanted =
            sure_within_reach(&box, &branch->hulls[t], branch->greatest[t], slack) &
            sure_lt_int(sure_splat_int(0), alive);
        const sure_int first = (node * SURE_FAN + t * SURE_LANES) * SURE_BATCH + member;
        tail += sure_store_kept(queue + tail, sure_iota() * SURE_BATCH + first, wanted);
      }
    }
  }
  for (; head < tail; head++) {
    const uint32_t node = (uint32_t)queue[head] / SURE_BATCH;
    const sure_boxes box = sure_splat_box(batch, queue[head] & (SURE_BATCH - 1));
    const sure_boxes *leaf = tree->leaves + (int64_t)node * SURE_FAN_TILES;
    unsigned bits = 0;
    SURE_UNROLL for (int t = 0; t < SURE_FAN_TILES; t++) {
      bits |= sure_struck(&box, &leaf[t], threshold) << t * SURE_LANES;
    }
    sure_retire(tree, node, bits);
  }
  return tail;
}

/* Takes the next SURE_BATCH undecided boxes, which first settle matters among themselves. */
static int64_t sure_search(sure_context *ctx, int worker, const sure_suppressor *s, int64_t count,
                           sure_real threshold) {
  enum { NODES_PER_POLL = 1 << 16 };
  int32_t *slots = s->kept; /* Each is read before its place is needed. */
  const sure_box_tree tree = sure_grow_tree(s, sure_fill_leaves(ctx, worker, s, count, slots));
  sure_boxes batch[SURE_BATCH / SURE_LANES] = {0};
  int64_t kept = 0, visited = 0;
  for (int64_t next = 0; next < count;) {
    int32_t members[SURE_BATCH], survivors[SURE_BATCH];
    int64_t size = 0, searching = 0;
    for (; next < count && size < SURE_BATCH; next++) {
      const uint32_t slot = (uint32_t)slots[next];
      members[size] = (int32_t)next;
      size += slots[next] < 0 || (tree.alive[0][slot / SURE_FAN] >> slot % SURE_FAN & 1);
    }
    for (int64_t i = 0; i < size; i++) {
      const uint32_t slot = (uint32_t)slots[members[i]];
      sure_copy_box(batch, i, s->boxes, members[i]);
      if (slots[members[i]] >= 0)
        sure_retire(&tree, slot / SURE_FAN, 1U << slot % SURE_FAN);
    }
    size = sure_sweep(batch, size, threshold, survivors);
    for (int64_t i = 0; i < size; i++) {
      s->queue[searching] = survivors[i];
      searching += slots[members[survivors[i]]] >= 0;
      s->kept[kept++] = members[survivors[i]];
    }
    visited += sure_strike(&tree, batch, threshold, s->queue, searching);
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
  return count <= SURE_SWEEP_LIMIT ? sure_sweep(s->boxes, count, threshold, s->kept)
                                   : sure_search(ctx, worker, s, count, threshold);
}

#endif
