/* Exact pruning. The blocks are the leaves of a k-d tree, and a sample visits only the subtrees
 * whose box is nearer to it than their own farthest point is to the samples before.
 *
 * Several levels of the tree are merged into one, so that a vector tests a group of FAN subtrees.
 * The groups of a level form an array: slot s of one level is group s of the level below, and at
 * the bottom it is a leaf. */
#ifndef SURE_OPS_SAMPLING_CPU_FPS_BUCKETS_H
#define SURE_OPS_SAMPLING_CPU_FPS_BUCKETS_H

#include "algo/kd_tree.h"
#include "ops/sampling/cpu/fps_blocks.h"
#include "runtime/prefetch.h"

enum {
  FAN_BITS = SURE_LANES >= 8 ? 5
  : SURE_LANES == 4          ? 4
                             : 3,
  FAN = 1 << FAN_BITS,
  MOST_LEVELS = SURE_KD_MAX_DEPTH / FAN_BITS + 1,
};

typedef struct {
  sure_real distance[FAN]; /* Of each subtree's farthest point; VACANT; or at first NaN. */
  sure_int place[FAN];     /* That point's position in the blocks. */
  sure_int leaf[FAN];      /* At the bottom level, its block. */
  sure_real box[];         /* For each axis, FAN least and FAN greatest coordinates. */
} group;

typedef struct {
  sure_real *blocks;
  const sure_int *rows; /* Of the point in each slot of the blocks; ascending within one. */
  sure_real *levels[MOST_LEVELS];
  int top;                 /* The level that is one group. */
  double groups_per_place; /* At the bottom level, where the leaves are spread about evenly. */
} buckets;

SURE_INLINE int64_t group_length(int64_t width) { return (3 + 2 * width) * FAN; }

SURE_INLINE group *group_at(const buckets *cloud, int level, int64_t number, int64_t width) {
  return (group *)(cloud->levels[level] + number * group_length(width));
}

/* Leaves lie at this depth, or one above. */
static int tree_depth(int64_t size) {
  const int64_t leaves = sure_ceil_div(size, BLOCK);
  return leaves == 1 ? 0 : 64 - __builtin_clzll((uint64_t)leaves - 1);
}

static int64_t groups_at_depth(int depth) { return sure_ceil_div(INT64_C(1) << depth, FAN); }

/* The memory that arrange_buckets() needs, in reals. */
static int64_t buckets_length(int64_t size, int64_t width) {
  const int64_t groups = 2 * groups_at_depth(tree_depth(size));
  return sure_ceil_div(size, BLOCK) * block_length(width) + groups * group_length(width);
}

/* Goes down from `node` by the lowest `depth` bits of `path`. False if there is nothing there. */
static bool follow(const sure_kd_tree *tree, sure_kd_node *node, int64_t path, int depth) {
  while (depth-- > 0) {
    const bool right = path >> depth & 1;
    if (sure_kd_is_leaf(tree, *node))
      return !right;
    *node = right ? sure_kd_right(tree, *node) : sure_kd_left(tree, *node);
  }
  return true;
}

static void fill_level(const buckets *cloud, int level, const sure_kd_tree *tree, sure_kd_node root,
                       int depth) {
  const int64_t width = tree->width;
  for (int64_t slot = 0; slot < groups_at_depth(depth) * FAN; slot++) {
    sure_kd_node node = root;
    const bool exists = slot >> depth == 0 && follow(tree, &node, slot, depth);
    const sure_real *box = (const sure_real *)tree->boxes + node.id * 2 * width;
    group *to = group_at(cloud, level, slot / FAN, width);
    const int64_t i = slot % FAN;
    to->distance[i] = exists ? (sure_real)NAN : VACANT;
    to->place[i] = 0;
    to->leaf[i] = (sure_int)((node.first - root.first) / BLOCK);
    for (int64_t a = 0; a < width; a++) {
      to->box[2 * a * FAN + i] = box[a];
      to->box[(2 * a + 1) * FAN + i] = box[width + a];
    }
  }
}

static buckets arrange_buckets(const sure_kd_tree *tree, sure_kd_node root, sure_real *memory) {
  buckets cloud = {.blocks = memory, .rows = (const sure_int *)tree->index + root.first};
  for (int64_t first = 0; first < root.count; first += BLOCK) {
    fill_block(memory, (const sure_real *)tree->columns + root.first + first, 1, tree->stride,
               sure_min(BLOCK, root.count - first), tree->width);
    memory += block_length(tree->width);
  }
  cloud.groups_per_place = (double)groups_at_depth(tree_depth(root.count)) / (double)root.count;
  for (int depth = tree_depth(root.count);; depth -= FAN_BITS, cloud.top++) {
    cloud.levels[cloud.top] = memory;
    memory += groups_at_depth(depth) * group_length(tree->width);
    fill_level(&cloud, cloud.top, tree, root, depth);
    if (depth <= FAN_BITS)
      return cloud;
  }
}

/* A bit for each subtree that the sample may change, or that has had none yet. The sum is rounded
 * as in lower_block(), and rounding keeps order, so it is never above that of a point in the box.
 */
SURE_INLINE uint32_t within_reach(const group *subtrees, const sure_real *sample, int64_t width) {
  uint32_t reached = 0;
  SURE_UNROLL for (int64_t i = 0; i < FAN; i += SURE_LANES) {
    sure_vec sum = {0};
    for (int64_t a = 0; a < width; a++) {
      const sure_vec x = sure_splat(sample[a]);
      const sure_real *low = subtrees->box + 2 * a * FAN + i;
      const sure_vec gap =
          x - sure_vmin(sure_vmax(x, sure_load_real(low)), sure_load_real(low + FAN));
      sum = a ? sum + gap * gap : gap * gap;
    }
    reached |= sure_bits(sure_not(sure_le(sure_load_real(subtrees->distance + i), sum))) << i;
  }
  return reached;
}

/* Rows are looked up only to break ties, which spares most steps a cache miss. */
typedef struct {
  sure_real distance;
  int64_t place;
} placed_point;

SURE_INLINE placed_point farthest_of(const buckets *cloud, const group *subtrees) {
  sure_vec top = sure_load_real(subtrees->distance);
  SURE_UNROLL for (int64_t i = SURE_LANES; i < FAN; i += SURE_LANES) top =
      sure_vmax(top, sure_load_real(subtrees->distance + i));
  top = sure_fold_max(top);
  uint32_t tied = 0;
  SURE_UNROLL for (int64_t i = 0; i < FAN; i += SURE_LANES) tied |=
      sure_bits(sure_eq(sure_load_real(subtrees->distance + i), top)) << i;
  int64_t place = subtrees->place[tied ? __builtin_ctz(tied) : 0];
  while (tied &= tied - 1) {
    const int64_t other = subtrees->place[__builtin_ctz(tied)];
    place = cloud->rows[other] < cloud->rows[place] ? other : place;
  }
  return (placed_point){top[0], place};
}

SURE_INLINE void record(group *subtrees, int64_t slot, placed_point farthest) {
  subtrees->distance[slot] = farthest.distance;
  subtrees->place[slot] = (sure_int)farthest.place;
}

SURE_INLINE void prefetch_block(const buckets *cloud, int64_t leaf, int64_t width) {
  sure_prefetch(cloud->blocks + leaf * block_length(width),
                block_length(width) * (int64_t)sizeof(sure_real));
}

/* The farthest point of a subtree at the top will be a sample within a few steps. */
SURE_INLINE void prefetch_around(const buckets *cloud, int64_t place, int64_t width) {
  const int64_t number = (int64_t)((double)place * cloud->groups_per_place);
  prefetch_block(cloud, place / BLOCK, width);
  sure_prefetch(group_at(cloud, 0, number, width),
                group_length(width) * (int64_t)sizeof(sure_real));
}

SURE_INLINE placed_point lower_leaves(const buckets *cloud, group *leaves, const sure_real *sample,
                                      int64_t width, int64_t *visited) {
  const uint32_t reached = within_reach(leaves, sample, width);
  for (uint32_t left = cloud->top > 1 ? reached : 0; left; left &= left - 1)
    prefetch_block(cloud, leaves->leaf[__builtin_ctz(left)], width);
  for (uint32_t left = reached; left; left &= left - 1) {
    const int64_t slot = __builtin_ctz(left), leaf = leaves->leaf[slot];
    sure_real *block = cloud->blocks + leaf * block_length(width);
    const sure_vec top = sure_fold_max(lower_block(block, sample, width));
    record(leaves, slot, (placed_point){top[0], leaf * BLOCK + first_slot_at(block, top)});
    ++*visited;
  }
  return farthest_of(cloud, leaves);
}

/* Lowers the distances for a new sample, and returns the farthest point. Counts the blocks that
 * it visits. */
SURE_INLINE placed_point lower_buckets(const buckets *cloud, const sure_real *sample, int64_t width,
                                       int64_t *visited) {
  uint32_t waiting[MOST_LEVELS];
  int64_t number = 0;
  for (int level = cloud->top;;) {
    group *subtrees = group_at(cloud, level, number, width);
    waiting[level] = level ? within_reach(subtrees, sample, width) : 0;
    while (!waiting[level]) {
      const placed_point farthest = level ? farthest_of(cloud, subtrees)
                                          : lower_leaves(cloud, subtrees, sample, width, visited);
      if (level == cloud->top)
        return farthest;
      subtrees = group_at(cloud, ++level, number >> FAN_BITS, width);
      record(subtrees, number & (FAN - 1), farthest);
      if (level == cloud->top && level > 1) /* Smaller clouds stay in the cache. */
        prefetch_around(cloud, farthest.place, width);
      number >>= FAN_BITS;
      waiting[level] &= waiting[level] - 1;
    }
    number = number * FAN + __builtin_ctz(waiting[level--]);
  }
}

/* Takes `sample` and replaces it with the next. */
SURE_INLINE candidate next_by_buckets(const buckets *cloud, sure_real *sample, int64_t width,
                                      int64_t *visited) {
  const placed_point next = lower_buckets(cloud, sample, width, visited);
  const sure_real *block = cloud->blocks + next.place / BLOCK * block_length(width);
  for (int64_t a = 0; a < width; a++)
    sample[a] = block[(a + 1) * BLOCK + next.place % BLOCK];
  return (candidate){next.distance, cloud->rows[next.place]};
}

#endif
