/* A balanced k-d tree with a bounding box per node, for each cloud of a batch, in host memory.
 *
 * Building reorders the points of each cloud, so that every node is a range of positions. A node
 * is split on the widest axis of its box, at the median rounded to whole leaves: the depth is
 * logarithmic even if all points coincide, and every leaf but a cloud's last is full. Within a
 * leaf, and among points that coincide, indices ascend. The tree depends on neither thread count
 * nor instruction set. */
#ifndef SURE_ALGO_KD_TREE_H
#define SURE_ALGO_KD_TREE_H

#include "check/clouds.h"
#include "runtime/isa.h"

enum {
  SURE_KD_MAX_DEPTH = 32,
  SURE_KD_SURFACE_WIDTH = 4, /* Cost models take a surface among wider points to be this wide. */
  SURE_KD_PADDING = 16, /* Zeros after each column, so that a whole vector can be read anywhere. */
};

/* Indices count from the cloud's first row, and stay below this. */
#define SURE_KD_MAX_POINTS INT32_MAX

/* All arrays are scratch memory. Cloud c of `clouds` has positions [start[c], start[c + 1]). */
typedef struct {
  const sure_clouds *clouds;
  int64_t width;
  int leaf_bits;  /* A leaf holds 1 << leaf_bits points. */
  int64_t stride; /* Of `columns`. */
  void *columns;  /* sure_real [width][stride]: the coordinates at each position. */
  void *index;    /* sure_int [stride]: which point of its cloud is at each position. */
  int64_t *root;  /* [clouds->count + 1]: each cloud's first node; the last entry counts them. */
  void *boxes;    /* sure_real [nodes][2][width]: the least, then the greatest coordinates. */
  int32_t *least; /* [nodes]: the least index. */
} sure_kd_tree;

/* Nodes are numbered in preorder. */
typedef struct {
  int64_t id, first, count; /* It holds positions [first, first + count). */
} sure_kd_node;

/* Builds the trees of finite `points` [rows, width >= 1], of any real dtype and strides, in
 * `dtype`: SURE_F32 or SURE_F64. `leaf_size` is a power of two. `clouds` must outlive the tree. A
 * cloud of over SURE_KD_MAX_POINTS is refused under `name`. */
SURE_MUST_CHECK sure_status sure_kd_build(sure_context *ctx, const char *name,
                                          const sure_tensor *points, const sure_clouds *clouds,
                                          sure_dtype dtype, int64_t leaf_size, sure_kd_tree *tree);

/* Wide points often lie near a surface or in clusters, and then a tree prunes as it does in few
 * dimensions. This tells whether to try one, if building it takes the share `stake` of the time
 * that the work would take without. `points` are contiguous, and float32 or float64. */
bool sure_kd_worth_trying(const sure_tensor *points, const sure_clouds *clouds, double stake);

/* The squared distance from row i of `a` to row j of `b`, which are as above. For estimates. */
double sure_rough_d2(const sure_tensor *a, int64_t i, const sure_tensor *b, int64_t j);

/* Sample i of a low-discrepancy sequence over [0, count) x [0, other count), along `axis` 0 or 1:
 * the fractional parts of i / p and i / p^2, for the plastic ratio p. */
SURE_INLINE int64_t sure_spread_sample(uint32_t i, int axis, int64_t count) {
  return (int64_t)((double)((i + 1) * (axis ? 2447445414U : 3242174889U)) * 0x1p-32 *
                   (double)count);
}

/* Checks only that no cloud has over SURE_KD_MAX_POINTS. */
SURE_MUST_CHECK sure_status sure_check_cloud_sizes(sure_context *ctx, const char *name,
                                                   const sure_clouds *clouds);

/* Transposes the points without building a tree: sets only `width`, `stride` and `columns`. */
SURE_MUST_CHECK sure_status sure_kd_columns(sure_context *ctx, const sure_tensor *points,
                                            sure_dtype dtype, sure_kd_tree *tree);

SURE_INLINE sure_kd_node sure_kd_root(const sure_kd_tree *tree, int64_t c) {
  return (sure_kd_node){tree->root[c], tree->clouds->start[c], sure_cloud_size(tree->clouds, c)};
}

SURE_INLINE int64_t sure_kd_leaves(const sure_kd_tree *tree, int64_t points) {
  return ((points - 1) >> tree->leaf_bits) + 1;
}

SURE_INLINE bool sure_kd_is_leaf(const sure_kd_tree *tree, sure_kd_node node) {
  return node.count <= INT64_C(1) << tree->leaf_bits;
}

/* The children of a node that is not a leaf. The left one is never the smaller. */
SURE_INLINE sure_kd_node sure_kd_left(const sure_kd_tree *tree, sure_kd_node node) {
  const int64_t leaves = (sure_kd_leaves(tree, node.count) + 1) >> 1;
  return (sure_kd_node){node.id + 1, node.first, leaves << tree->leaf_bits};
}

SURE_INLINE sure_kd_node sure_kd_right(const sure_kd_tree *tree, sure_kd_node node) {
  const int64_t skipped = sure_kd_left(tree, node).count;
  return (sure_kd_node){node.id + 2 * (skipped >> tree->leaf_bits), node.first + skipped,
                        node.count - skipped};
}

/* The kernels of sure_kd_build(). */
typedef struct {
  /* Sets a root's indices to [0, count). */
  void (*init_indices)(const sure_kd_tree *tree, sure_kd_node root);
  /* Finds a node's box and splits it; with `descend`, all below it too. `spare` is one column. */
  void (*split)(const sure_kd_tree *tree, sure_kd_node node, void *spare, bool descend);
} sure_kd_tree_kernels;

extern sure_variants sure_kd_tree_variants;

#endif
