/* Bucket-based FPS, which is exact. The buckets are the leaves of a k-d tree, one block each.
 * Every subtree stores its farthest point, and a new sample skips a subtree if
 *
 *   d2(sample, the subtree's box) >= the distance of its farthest point
 *
 * since then none of its distances can fall.
 *
 * The binary tree is collapsed into wide nodes of FANOUT children, as in a wide BVH, so that
 * SIMD tests them together. Each level is an array: child slot s of one level is wide node s of
 * the level below, or at level 0 a leaf. */
#include "algo/kd_tree.h"
#include "runtime/bits.h"
#include "runtime/prefetch.h"

enum {
  FANOUT_BITS = SURE_LANES >= 8 ? 5
  : SURE_LANES == 4             ? 4
                                : 3,
  FANOUT = 1 << FANOUT_BITS,
  MAX_LEVELS = SURE_KD_MAX_DEPTH / FANOUT_BITS + 1,
};

typedef struct {
  sure_real distance[FANOUT]; /* Of each subtree's farthest point; EMPTY_SLOT; or infinity before
                                 the first sample. */
  sure_int position[FANOUT];  /* That point's position in the blocks. */
  sure_int leaf[FANOUT];      /* At the bottom level, its block. */
  sure_real box[];            /* For each axis, FANOUT least and FANOUT greatest coordinates. */
} wide_node;

typedef struct {
  sure_real *blocks;
  const sure_int *rows; /* Of the point in each slot of the blocks; ascending within one. */
  sure_real *levels[MAX_LEVELS];
  int top;                   /* The level of the root. */
  double nodes_per_position; /* At the bottom level, where the leaves are spread about evenly. */
} buckets;

SURE_INLINE int64_t wide_node_length(int64_t width) { return (3 + 2 * width) * FANOUT; }

SURE_INLINE wide_node *wide_node_at(const buckets *cloud, int level, int64_t number,
                                    int64_t width) {
  return (wide_node *)(cloud->levels[level] + number * wide_node_length(width));
}

/* Leaves lie at this depth, or one above. */
static int tree_depth(int64_t size) {
  const int64_t leaves = sure_ceil_div(size, BLOCK);
  return sure_bit_width((uint64_t)leaves - 1);
}

static int64_t wide_nodes_at_depth(int depth) { return sure_ceil_div(INT64_C(1) << depth, FANOUT); }

/* The memory that build_buckets() needs, in reals. */
static int64_t buckets_length(int64_t size, int64_t width) {
  const int64_t wide_nodes = 2 * wide_nodes_at_depth(tree_depth(size));
  return sure_ceil_div(size, BLOCK) * block_length(width) + wide_nodes * wide_node_length(width);
}

/* Descends by the lowest `depth` bits of `path`, 1 for right. False if there is no such node. */
static bool descend(const sure_kd_tree *tree, sure_kd_node *node, int64_t path, int depth) {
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
  for (int64_t slot = 0; slot < wide_nodes_at_depth(depth) * FANOUT; slot++) {
    sure_kd_node node = root;
    const bool exists = slot >> depth == 0 && descend(tree, &node, slot, depth);
    const sure_real *box = (const sure_real *)tree->boxes + node.id * 2 * width;
    wide_node *to = wide_node_at(cloud, level, slot / FANOUT, width);
    const int64_t i = slot % FANOUT;
    to->distance[i] = exists ? SURE_REAL_TOP : EMPTY_SLOT;
    to->position[i] = 0;
    to->leaf[i] = (sure_int)((node.first - root.first) / BLOCK);
    for (int64_t a = 0; a < width; a++) {
      to->box[2 * a * FANOUT + i] = box[a];
      to->box[(2 * a + 1) * FANOUT + i] = box[width + a];
    }
  }
}

static buckets build_buckets(const sure_kd_tree *tree, sure_kd_node root, sure_real *memory) {
  buckets cloud = {.blocks = memory, .rows = (const sure_int *)tree->index + root.first};
  for (int64_t first = 0; first < root.count; first += BLOCK) {
    fill_block(memory, (const sure_real *)tree->columns + root.first + first, 1, tree->stride,
               sure_min(BLOCK, root.count - first), tree->width);
    memory += block_length(tree->width);
  }
  cloud.nodes_per_position =
      (double)wide_nodes_at_depth(tree_depth(root.count)) / (double)root.count;
  for (int depth = tree_depth(root.count);; depth -= FANOUT_BITS, cloud.top++) {
    cloud.levels[cloud.top] = memory;
    memory += wide_nodes_at_depth(depth) * wide_node_length(tree->width);
    fill_level(&cloud, cloud.top, tree, root, depth);
    if (depth <= FANOUT_BITS)
      return cloud;
  }
}

/* A bit for each child whose distances the sample may change. The distance to a box is finite, and
 * rounded as in update_block(); rounding is monotonic, so it is a lower bound. A NaN, which another
 * thread can put in the points, affects no child, and so no empty slot. */
SURE_INLINE uint32_t affected_children(const wide_node *parent, const sure_real *sample,
                                       int64_t width) {
  uint32_t affected = 0;
  SURE_UNROLL for (int64_t i = 0; i < FANOUT; i += SURE_LANES) {
    sure_vec sum = {0};
    for (int64_t a = 0; a < width; a++) {
      const sure_vec x = sure_splat(sample[a]);
      const sure_real *low = parent->box + 2 * a * FANOUT + i;
      const sure_vec diff =
          x - sure_vmin(sure_vmax(x, sure_load_real(low)), sure_load_real(low + FANOUT));
      sum = a ? sum + diff * diff : diff * diff;
    }
    affected |= sure_bits(sure_lt(sum, sure_load_real(parent->distance + i))) << i;
  }
  return affected;
}

/* Rows are looked up only to break ties, which spares most steps a cache miss. */
typedef struct {
  sure_real distance;
  int64_t position;
} tree_candidate;

SURE_INLINE tree_candidate farthest_of(const buckets *cloud, const wide_node *parent) {
  sure_vec top = sure_load_real(parent->distance);
  SURE_UNROLL for (int64_t i = SURE_LANES; i < FANOUT; i += SURE_LANES) top =
      sure_vmax(top, sure_load_real(parent->distance + i));
  top = sure_fold_max(top);
  uint32_t tied = 0;
  SURE_UNROLL for (int64_t i = 0; i < FANOUT; i += SURE_LANES) tied |=
      sure_bits(sure_eq(sure_load_real(parent->distance + i), top)) << i;
  int64_t position = parent->position[tied ? __builtin_ctz(tied) : 0];
  while (tied &= tied - 1) {
    const int64_t other = parent->position[__builtin_ctz(tied)];
    position = cloud->rows[other] < cloud->rows[position] ? other : position;
  }
  return (tree_candidate){top[0], position};
}

SURE_INLINE void set_farthest(wide_node *parent, int64_t slot, tree_candidate farthest) {
  parent->distance[slot] = farthest.distance;
  parent->position[slot] = (sure_int)farthest.position;
}

SURE_INLINE void prefetch_block(const buckets *cloud, int64_t leaf, int64_t width) {
  sure_prefetch(cloud->blocks + leaf * block_length(width),
                block_length(width) * (int64_t)sizeof(sure_real));
}

/* The farthest point of a subtree at the top will be a sample within a few steps. */
SURE_INLINE void prefetch_around(const buckets *cloud, int64_t position, int64_t width) {
  const int64_t number = (int64_t)((double)position * cloud->nodes_per_position);
  prefetch_block(cloud, position / BLOCK, width);
  sure_prefetch(wide_node_at(cloud, 0, number, width),
                wide_node_length(width) * (int64_t)sizeof(sure_real));
}

SURE_INLINE tree_candidate update_leaves(const buckets *cloud, wide_node *leaves,
                                         const sure_real *sample, int64_t width, int64_t *visited) {
  const uint32_t affected = affected_children(leaves, sample, width);
  for (uint32_t left = cloud->top > 1 ? affected : 0; left; left &= left - 1)
    prefetch_block(cloud, leaves->leaf[__builtin_ctz(left)], width);
  for (uint32_t left = affected; left; left &= left - 1) {
    const int64_t slot = __builtin_ctz(left), leaf = leaves->leaf[slot];
    sure_real *block = cloud->blocks + leaf * block_length(width);
    const sure_vec top = sure_fold_max(update_block(block, sample, width));
    set_farthest(leaves, slot, (tree_candidate){top[0], leaf * BLOCK + first_slot_at(block, top)});
    ++*visited;
  }
  return farthest_of(cloud, leaves);
}

/* Updates the distances for a new sample, depth first, and returns the farthest point. Adds the
 * number of updated blocks to `visited`. */
SURE_INLINE tree_candidate update_buckets(const buckets *cloud, const sure_real *sample,
                                          int64_t width, int64_t *visited) {
  uint32_t pending[MAX_LEVELS];
  int64_t number = 0;
  for (int level = cloud->top;;) {
    wide_node *parent = wide_node_at(cloud, level, number, width);
    pending[level] = level ? affected_children(parent, sample, width) : 0;
    while (!pending[level]) {
      const tree_candidate farthest =
          level ? farthest_of(cloud, parent) : update_leaves(cloud, parent, sample, width, visited);
      if (level == cloud->top)
        return farthest;
      parent = wide_node_at(cloud, ++level, number >> FANOUT_BITS, width);
      set_farthest(parent, number & (FANOUT - 1), farthest);
      if (level == cloud->top && level > 1) /* Smaller clouds stay in the cache. */
        prefetch_around(cloud, farthest.position, width);
      number >>= FANOUT_BITS;
      pending[level] &= pending[level] - 1;
    }
    number = number * FANOUT + __builtin_ctz(pending[level--]);
  }
}

/* Updates the distances for `sample`, and overwrites it with the next sample. */
SURE_INLINE candidate next_by_buckets(const buckets *cloud, sure_real *sample, int64_t width,
                                      int64_t *visited) {
  const tree_candidate next = update_buckets(cloud, sample, width, visited);
  const sure_real *block = cloud->blocks + next.position / BLOCK * block_length(width);
  for (int64_t a = 0; a < width; a++)
    sample[a] = block[(a + 1) * BLOCK + next.position % BLOCK];
  return (candidate){next.distance, cloud->rows[next.position]};
}
