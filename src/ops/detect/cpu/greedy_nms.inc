/* Greedy NMS of one list of boxes sorted by score, with a Hilbert-packed R-tree for long lists.
 *
 *     for each box i that is not suppressed, best first:
 *       keep i, and suppress every later box j with iou(i, j) > threshold
 *
 * Only kept boxes start a search. In a short list they are compared with all later boxes. In a
 * long one they query an R-tree, whose leaves are sorted by size class and then along a Hilbert
 * curve. While each kept box removes a good share of the list, the tree is not yet built.
 *
 * A list with an extreme box (see sure_is_extreme()) rescales each pair, and its tree does not
 * prune by area. Part of nms.c. */

#include "algo/radix_sort.h"
#include "ops/detect/cpu/matrix.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/compress.h"

enum {
  FANOUT = 16, /* Children of a node, and boxes of a leaf. */
  NODE_TILES = FANOUT / SURE_LANES,
  MAX_LEVELS = 8,
  MAX_BRUTE_FORCE = 64 * SURE_LANES, /* Longer lists use the tree. */
  BATCH = 32,                        /* Boxes that query the tree together. */
};

/* An inner node. For each child: its bounding box, and the least and greatest area of the boxes
 * under it. The least is kept in `bounds[].area`. */
typedef struct {
  sure_boxes bounds[NODE_TILES];
  sure_vec max_area[NODE_TILES];
} inner_node;

/* One worker's memory. The caller fills `boxes`, and may use `items` and `spare` until then. */
typedef struct {
  sure_boxes *boxes;
  sure_sort_item *items, *spare;
  int32_t *kept;
  uint16_t *pending; /* Per tile, a bit for each box that the linear passes left undecided. */
  uint16_t *alive;   /* Per node, a bit for each child with boxes neither kept nor suppressed. */
  sure_boxes *leaves;
  inner_node *inner;
  sure_int *queue;
} nms_workspace;

/* One allocation for all: malloc keeps a single block for the next call, but would return many
 * small ones to the system. */
static sure_status new_workspaces(sure_context *ctx, int workers, int64_t capacity,
                                  nms_workspace **workspaces) {
  const int64_t padded = sure_round_up(capacity, FANOUT);
  const int64_t leaves = capacity > MAX_BRUTE_FORCE ? padded / FANOUT : 0;
  const int64_t inner = leaves ? leaves / (FANOUT - 1) + MAX_LEVELS : 0;
  enum { BOXES, ITEMS, KEPT, PENDING, ALIVE, LEAVES, INNER, QUEUE, PARTS };
  const size_t bytes[PARTS] = {
      [BOXES] = padded / SURE_LANES * sizeof(sure_boxes),
      [ITEMS] = 2 * padded * sizeof(sure_sort_item),
      [KEPT] = padded * sizeof(int32_t),
      [PENDING] = leaves * NODE_TILES * sizeof(uint16_t),
      [ALIVE] = (leaves + inner) * sizeof(uint16_t),
      [LEAVES] = leaves * NODE_TILES * sizeof(sure_boxes),
      [INNER] = inner * sizeof(inner_node),
      [QUEUE] = (leaves + inner + 1) * BATCH * sizeof(sure_int),
  };
  int64_t at[PARTS + 1] = {0};
  for (int part = 0; part < PARTS; part++)
    at[part + 1] = at[part] + sure_round_up((int64_t)bytes[part], SURE_CACHE_LINE);
  char *block;
  SURE_TRY(SURE_SCRATCH(ctx, *workspaces, workers));
  SURE_TRY(SURE_SCRATCH(ctx, block, workers * at[PARTS]));
  for (int worker = 0; worker < workers; worker++, block += at[PARTS])
    (*workspaces)[worker] = (nms_workspace){.boxes = (sure_boxes *)(block + at[BOXES]),
                                            .items = (sure_sort_item *)(block + at[ITEMS]),
                                            .spare = (sure_sort_item *)(block + at[ITEMS]) + padded,
                                            .kept = (int32_t *)(block + at[KEPT]),
                                            .pending = (uint16_t *)(block + at[PENDING]),
                                            .alive = (uint16_t *)(block + at[ALIVE]),
                                            .leaves = (sure_boxes *)(block + at[LEAVES]),
                                            .inner = (inner_node *)(block + at[INNER]),
                                            .queue = (sure_int *)(block + at[QUEUE])};
  return SURE_OK;
}

/* A bit for each box of `tile` that `box` suppresses. */
SURE_INLINE unsigned suppression_bits(const sure_boxes *box, const sure_boxes *tile,
                                      sure_real threshold, bool extreme) {
  return sure_bits(sure_lt(sure_splat(threshold), sure_tile_iou(box, tile, extreme)));
}

SURE_INLINE int64_t compare_all(const sure_boxes *boxes, int64_t count, sure_real threshold,
                                bool extreme, int32_t *survivors) {
  const int64_t tiles = sure_ceil_div(count, SURE_LANES);
  unsigned suppressed[MAX_BRUTE_FORCE / SURE_LANES] = {0};
  int64_t kept = 0;
  for (int64_t t = 0; t < tiles; t++) {
    unsigned left = ~suppressed[t] & ((1U << sure_lanes_left(t * SURE_LANES, count)) - 1);
    while (left) {
      const int64_t i = t * SURE_LANES + __builtin_ctz(left);
      const sure_boxes box = sure_splat_box(boxes, i);
      survivors[kept++] = (int32_t)i;
      left &= (left - 1) & ~suppression_bits(&box, &boxes[t], threshold, extreme);
      for (int64_t later = t + 1; later < tiles; later++)
        suppressed[later] |= suppression_bits(&box, &boxes[later], threshold, extreme);
    }
  }
  return kept;
}

/* Greedy NMS of up to MAX_BRUTE_FORCE boxes. Lists the kept ones, and returns how many. */
static int64_t nms_brute_force(const sure_boxes *boxes, int64_t count, sure_real threshold,
                               bool extreme, int32_t *survivors) {
  return extreme ? compare_all(boxes, count, threshold, true, survivors)
                 : compare_all(boxes, count, threshold, false, survivors);
}

/* Below 0, only an IoU of 0 / 0 spares a box, which takes two areas that add up to 0. So the kept
 * boxes are two at most, or all empty, and testing against the first and the last is enough. */
static int64_t nms_below_zero(const sure_boxes *boxes, int64_t count, sure_real threshold,
                              bool extreme, int32_t *survivors) {
  int64_t kept = 1;
  const sure_boxes first = sure_splat_box(boxes, survivors[0] = 0);
  for (int64_t t = 0; t * SURE_LANES < count; t++) {
    unsigned left = ~suppression_bits(&first, &boxes[t], threshold, extreme) & (t ? ~0U : ~1U);
    for (left &= (1U << sure_lanes_left(t * SURE_LANES, count)) - 1; left; left &= left - 1) {
      const sure_boxes last = sure_splat_box(boxes, survivors[kept - 1]);
      if (!(suppression_bits(&last, &boxes[t], threshold, extreme) >> __builtin_ctz(left) & 1))
        survivors[kept++] = (int32_t)(t * SURE_LANES + __builtin_ctz(left));
    }
  }
  return kept;
}

SURE_INLINE void copy_box(sure_boxes *to, uint64_t slot, const sure_boxes *from, uint64_t i) {
  to += slot / SURE_LANES;
  from += i / SURE_LANES;
  to->x1[slot % SURE_LANES] = from->x1[i % SURE_LANES];
  to->y1[slot % SURE_LANES] = from->y1[i % SURE_LANES];
  to->x2[slot % SURE_LANES] = from->x2[i % SURE_LANES];
  to->y2[slot % SURE_LANES] = from->y2[i % SURE_LANES];
  to->area[slot % SURE_LANES] = from->area[i % SURE_LANES];
}

/* The area's biased exponent divided by 4. Sides within a class differ by about a factor of 4. */
SURE_INLINE sure_uvec size_class(sure_vec area) {
  return (sure_uvec)sure_abs(area) >> (SURE_FRACTION_BITS + 2);
}

/* The position of cell (x, y) on a Hilbert curve over their low HILBERT_BITS bits. It does not fit
 * a 32-bit lane, so index[0] gets its low HILBERT_BITS bits and index[1] the rest. */
enum { HILBERT_BITS = 20 };
SURE_INLINE void hilbert_index(sure_uvec x, sure_uvec y, sure_uvec index[2]) {
  index[0] = index[1] = (sure_uvec){0};
  SURE_UNROLL for (int bit = HILBERT_BITS - 1; bit >= 0; bit--) {
    const int half = bit / (HILBERT_BITS / 2);
    const sure_uvec right = -(x >> bit & 1), low = (y >> bit & 1) - 1;
    index[half] = index[half] << 2 | ((right & 3) ^ (~low & 1));
    /* A lower quadrant swaps x and y, and the lower right one also reflects them. */
    const sure_uvec flip = (x ^ y ^ right) & low;
    x ^= flip;
    y ^= flip;
  }
}

/* The Morton code of the sides' logarithms, in half octaves. */
enum { SHAPE_BITS = 6 };
SURE_INLINE sure_uvec shape_class(sure_vec width, sure_vec height) {
  const sure_uvec w = (sure_uvec)width >> (SURE_FRACTION_BITS - 1);
  const sure_uvec h = (sure_uvec)height >> (SURE_FRACTION_BITS - 1);
  return (w & 4) << 3 | (h & 4) << 2 | (w & 2) << 2 | (h & 2) << 1 | (w & 1) << 1 | (h & 1);
}

/* The keys that order the leaves: the size class, then the Hilbert index of the box's centre. The
 * shape goes before that index's last step, so that in a crowd a leaf holds boxes that are alike.
 *
 * Each size class has its own grid, whose cells are half its least side, so neither outliers nor
 * the unit of length matter. Keys affect only speed, so far cells may wrap around. */
static void packing_keys(const sure_boxes *tile, uint64_t keys[SURE_LANES]) {
  const sure_uvec size = size_class(tile->area);
  /* A power of 2 near 1 / sqrt(the least area of the class). */
  const sure_vec scale = (sure_vec)((SURE_EXPONENT_BIAS * 3 / 2 - 2 * size) << SURE_FRACTION_BITS);
  /* Adding SURE_ROUNDER leaves the cell in the low bits. The origin goes a third of the way across
   * the grid: at its edge, cells -1 and 0 would be far apart on the curve. */
  const sure_real origin = SURE_ROUNDER + (1 << HILBERT_BITS) / 3;
  sure_uvec index[2];
  hilbert_index((sure_uvec)((tile->x1 + tile->x2) * scale + origin),
                (sure_uvec)((tile->y1 + tile->y2) * scale + origin), index);
  const sure_uvec shape = shape_class((tile->x2 - tile->x1) * scale, (tile->y2 - tile->y1) * scale);
  const sure_uvec low = (index[0] >> 2 << SHAPE_BITS | shape) << 2 | (index[0] & 3);
  for (int i = 0; i < SURE_LANES; i++)
    keys[i] =
        ((uint64_t)size[i] << HILBERT_BITS | index[1][i]) << (HILBERT_BITS + SHAPE_BITS) | low[i];
}

/* Level 0 holds the leaves, and the top level has one node. */
typedef struct {
  int top;
  uint16_t *alive[MAX_LEVELS];
  inner_node *inner[MAX_LEVELS];
  const sure_boxes *leaves;
} r_tree;

/* An empty or inverted box can neither suppress nor be suppressed, and so is not in the tree. */
enum { NOT_IN_TREE = -1, SUPPRESSED = -2 };

/* Sorts the pending boxes into the leaves, and returns how many went in. Sets slots[i] for each
 * box from `next` on: to its position, or to one of the above. */
static int64_t fill_leaves(sure_context *ctx, int worker, const nms_workspace *s, int64_t next,
                           int64_t count, int32_t *slots) {
  int64_t placed = 0;
  for (int64_t first = next - next % SURE_LANES; first < count; first += SURE_LANES) {
    const sure_boxes *tile = &s->boxes[first / SURE_LANES];
    const unsigned pending = s->pending[first / SURE_LANES];
    const unsigned has_area =
        pending & sure_bits(sure_lt(tile->x1, tile->x2) & sure_lt(tile->y1, tile->y2));
    uint64_t keys[SURE_LANES];
    packing_keys(tile, keys);
    for (int64_t lane = sure_max(next - first, 0); lane < sure_lanes_left(first, count); lane++) {
      slots[first + lane] = pending >> lane & 1 ? NOT_IN_TREE : SUPPRESSED;
      s->items[placed] = (sure_sort_item){keys[lane], first + lane};
      placed += has_area >> lane & 1;
    }
  }
  sure_radix_sort(ctx, worker, s->items, s->spare, placed);
  /* Copies of the last box pad its leaf, which leaves the bounding box unchanged. */
  for (int64_t slot = sure_round_up(placed, FANOUT) - 1; slot >= 0; slot--) {
    const int64_t i = s->items[sure_min(slot, placed - 1)].index;
    copy_box(s->leaves, slot, s->boxes, i);
    slots[i] = (int32_t)slot;
  }
  return placed;
}

/* Computes the bounds of node `child` of the level below, as entry `slot` of `level`. */
static void bound_child(const r_tree *tree, int level, int64_t child, int64_t slot) {
  const inner_node *below = level > 1 ? &tree->inner[level - 1][child] : NULL;
  const sure_boxes *tiles = below ? below->bounds : tree->leaves + child * NODE_TILES;
  sure_boxes bound = tiles[0];
  sure_vec max_area = bound.area;
  for (int t = 0; t < NODE_TILES; t++) {
    bound = (sure_boxes){sure_vmin(bound.x1, tiles[t].x1), sure_vmin(bound.y1, tiles[t].y1),
                         sure_vmax(bound.x2, tiles[t].x2), sure_vmax(bound.y2, tiles[t].y2),
                         sure_vmin(bound.area, tiles[t].area)};
    max_area = sure_vmax(max_area, below ? below->max_area[t] : tiles[t].area);
  }
  inner_node *parent = &tree->inner[level][slot / FANOUT];
  const int64_t t = slot % FANOUT / SURE_LANES, lane = slot % SURE_LANES;
  parent->bounds[t].x1[lane] = sure_fold_min(bound.x1)[0];
  parent->bounds[t].y1[lane] = sure_fold_min(bound.y1)[0];
  parent->bounds[t].x2[lane] = sure_fold_max(bound.x2)[0];
  parent->bounds[t].y2[lane] = sure_fold_max(bound.y2)[0];
  parent->bounds[t].area[lane] = sure_fold_min(bound.area)[0];
  parent->max_area[t][lane] = sure_fold_max(max_area)[0];
}

/* Packs the tree bottom-up, over the `children` boxes that are in the leaves. */
static r_tree build_tree(const nms_workspace *s, int64_t children) {
  r_tree tree = {.alive = {s->alive}, .inner = {NULL, s->inner}, .leaves = s->leaves};
  for (;; tree.top++) {
    const int64_t nodes = sure_ceil_div(children, FANOUT);
    for (int64_t node = 0; node < nodes; node++)
      tree.alive[tree.top][node] =
          (uint16_t)((1U << sure_min(FANOUT, children - node * FANOUT)) - 1);
    for (int64_t slot = 0; tree.top > 0 && slot < nodes * FANOUT; slot++)
      bound_child(&tree, tree.top, sure_min(slot, children - 1), slot);
    if (nodes <= 1)
      return tree;
    tree.alive[tree.top + 1] = tree.alive[tree.top] + nodes;
    if (tree.top > 0)
      tree.inner[tree.top + 1] = tree.inner[tree.top] + nodes;
    children = nodes;
  }
}

/* Removes the boxes `bits` from leaf `node`, and every node that this leaves empty. */
SURE_INLINE void remove_boxes(const r_tree *tree, uint32_t node, unsigned bits) {
  for (int level = 0; !(tree->alive[level][node] &= (uint16_t)~bits) && level < tree->top;
       level++) {
    bits = 1U << node % FANOUT;
    node /= FANOUT;
  }
}

/* Which children may hold a box that `box` suppresses. iou > t needs an intersection above t
 * times either area, and the intersection is at most the overlap with the child's bounds, and at
 * most its greatest area. `safe_threshold` is a little below t, to allow for rounding. */
SURE_INLINE sure_mask may_overlap(const sure_boxes *box, const sure_boxes *bounds,
                                  sure_vec max_area, sure_real safe_threshold) {
  const sure_vec max_intersection = sure_vmin(sure_intersection(box, bounds), max_area);
  return sure_le(safe_threshold * sure_vmax(box->area, bounds->area), max_intersection) &
         sure_lt(sure_splat(0), max_intersection);
}

/* Removes from the tree every box that the queries in `batch` suppress, and returns the number
 * of nodes visited. An entry of `queue` is node * BATCH + query; it starts with `tail` at
 * the root.
 *
 * The search is breadth-first over all queries at once. That has no branch to mispredict, and
 * lets cache misses overlap. */
SURE_INLINE int64_t suppress_overlaps(const r_tree *tree, const sure_boxes *batch,
                                      sure_real threshold, bool extreme, sure_int *queue,
                                      int64_t tail) {
  const sure_real safe_threshold = threshold * (1 - 8 * SURE_REAL_EPSILON);
  const sure_ivec lane_bits = sure_splat_int(1) << sure_iota();
  int64_t head = 0;
  for (int level = tree->top; level > 0; level--) {
    for (const int64_t end = tail; head < end; head++) {
      const sure_int node = (sure_int)((sure_uint)queue[head] / BATCH);
      const sure_int query = queue[head] & (BATCH - 1);
      const sure_boxes box = sure_splat_box(batch, query);
      const inner_node *parent = &tree->inner[level][node];
      SURE_UNROLL for (int t = 0; t < NODE_TILES; t++) {
        const sure_ivec alive = lane_bits & (tree->alive[level][node] >> t * SURE_LANES);
        const sure_mask descend =
            (extreme ? sure_bounds_overlap(&box, &parent->bounds[t])
                     : may_overlap(&box, &parent->bounds[t], parent->max_area[t], safe_threshold)) &
            sure_lt_int(sure_splat_int(0), alive);
        const sure_int first = (node * FANOUT + t * SURE_LANES) * BATCH + query;
        tail += sure_store_kept(queue + tail, sure_iota() * BATCH + first, descend);
      }
    }
  }
  for (; head < tail; head++) {
    const uint32_t node = (uint32_t)queue[head] / BATCH;
    const sure_boxes box = sure_splat_box(batch, queue[head] & (BATCH - 1));
    const sure_boxes *leaf = tree->leaves + (int64_t)node * NODE_TILES;
    unsigned bits = 0;
    SURE_UNROLL for (int t = 0; t < NODE_TILES; t++) {
      bits |= suppression_bits(&box, &leaf[t], threshold, extreme) << t * SURE_LANES;
    }
    remove_boxes(tree, node, bits);
  }
  return tail;
}

/* Starts greedy NMS with one pass over the list for each kept box. A pass costs about a hundredth
 * of putting the list in the tree, so it goes on while passes remove more than that share. Sets
 * `s->pending`, and `*next` to the first pending box or `count`. Returns how many it kept. */
static int64_t linear_passes(sure_context *ctx, int worker, const nms_workspace *s, int64_t count,
                             sure_real threshold, bool extreme, int64_t *next) {
  enum { LEAST_SHARE = 64, MAX_POOR_PASSES = 3, LONG_LIST = 1 << 16 };
  const int64_t tiles = sure_ceil_div(count, SURE_LANES);
  for (int64_t t = 0; t < tiles; t++)
    s->pending[t] = (uint16_t)((1U << sure_lanes_left(t * SURE_LANES, count)) - 1);
  for (int64_t kept = 0, poor_passes = 0, first = 0, left = count;; kept++) {
    while (first < tiles && !s->pending[first])
      first++;
    *next = first < tiles ? first * SURE_LANES + __builtin_ctz(s->pending[first]) : count;
    if (*next == count || poor_passes == MAX_POOR_PASSES ||
        (count > LONG_LIST && sure_cancelled(ctx, worker)))
      return kept;
    const sure_boxes box = sure_splat_box(s->boxes, s->kept[kept] = (int32_t)*next);
    s->pending[first] &= s->pending[first] - 1;
    int64_t removed = 0;
    for (int64_t t = first; t < tiles; t++) {
      if (!s->pending[t])
        continue;
      const unsigned bits =
          s->pending[t] & suppression_bits(&box, &s->boxes[t], threshold, extreme);
      s->pending[t] ^= (uint16_t)bits;
      removed += __builtin_popcount(bits);
    }
    poor_passes += removed * LEAST_SHARE < sure_max(left, count / SURE_LANES);
    left -= removed + 1;
  }
}

/* Greedy NMS with the tree. Each round takes the next BATCH boxes that are not suppressed,
 * runs NMS among them, and queries the tree with those that it keeps. */
static int64_t nms_with_tree(sure_context *ctx, int worker, const nms_workspace *s, int64_t count,
                             sure_real threshold, bool extreme) {
  enum { NODES_PER_POLL = 1 << 16 };
  int32_t *slots = s->kept; /* Shared: an entry is read before `kept` grows over it. */
  int64_t next, kept = linear_passes(ctx, worker, s, count, threshold, extreme, &next), visited = 0;
  if (next == count)
    return kept;
  const r_tree tree = build_tree(s, fill_leaves(ctx, worker, s, next, count, slots));
  sure_boxes batch[BATCH / SURE_LANES] = {0};
  while (next < count) {
    int32_t members[BATCH], survivors[BATCH];
    int64_t size = 0, queries = 0;
    for (; next < count && size < BATCH; next++) {
      const uint32_t slot = (uint32_t)slots[next];
      members[size] = (int32_t)next;
      size += slots[next] < 0 ? slots[next] == NOT_IN_TREE
                              : tree.alive[0][slot / FANOUT] >> slot % FANOUT & 1;
    }
    for (int64_t i = 0; i < size; i++) {
      const uint32_t slot = (uint32_t)slots[members[i]];
      copy_box(batch, i, s->boxes, members[i]);
      if (slots[members[i]] >= 0)
        remove_boxes(&tree, slot / FANOUT, 1U << slot % FANOUT);
    }
    size = nms_brute_force(batch, size, threshold, extreme, survivors);
    for (int64_t i = 0; i < size; i++) {
      s->queue[queries] = survivors[i];
      queries += slots[members[survivors[i]]] >= 0;
      s->kept[kept++] = members[survivors[i]];
    }
    visited += extreme ? suppress_overlaps(&tree, batch, threshold, true, s->queue, queries)
                       : suppress_overlaps(&tree, batch, threshold, false, s->queue, queries);
    if (visited > NODES_PER_POLL) {
      visited = 0;
      if (sure_cancelled(ctx, worker))
        break;
    }
  }
  return kept;
}

/* NMS of the first `count` of `s->boxes`. Lists the kept ones in `s->kept`, and returns how
 * many. */
static int64_t greedy_nms(sure_context *ctx, int worker, const nms_workspace *s, int64_t count,
                          sure_real threshold) {
  if (threshold >= 1) { /* No IoU is greater. */
    for (int64_t i = 0; i < count; i++)
      s->kept[i] = (int32_t)i;
    return count;
  }
  const bool extreme = sure_has_extreme(s->boxes, sure_ceil_div(count, SURE_LANES));
  if (threshold < 0 && count > 0)
    return nms_below_zero(s->boxes, count, threshold, extreme, s->kept);
  return count <= MAX_BRUTE_FORCE ? nms_brute_force(s->boxes, count, threshold, extreme, s->kept)
                                  : nms_with_tree(ctx, worker, s, count, threshold, extreme);
}
