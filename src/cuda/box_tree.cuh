/* An implicit 32-ary bounding volume hierarchy (BVH) over a batch of low-dimensional clouds.
 *
 * Each cloud is sorted by Morton code, stably. Those positions are level 0. Node i of each
 * further level is the bounding box of nodes [32 i, 32 i + 32) of the level below, so a warp
 * tests all of a node's children at once. A node may span several clouds, which only loosens its
 * bounds. */
#ifndef SURE_CUDA_BOX_TREE_CUH
#define SURE_CUDA_BOX_TREE_CUH

#include "cuda/points.cuh"
extern "C" {
#include "check/clouds.h"
#include "runtime/bits.h"
}

namespace sure {

constexpr int TREE_WIDTH = 8; /* In more dimensions, boxes exclude too little. */
constexpr int LEVEL_BITS = 5;

/* The sort takes a pass for each 8 bits of a key, which is a cloud's number and then a Morton code
 * of at least CODE_BITS. Any more that fit keep a few far points from crowding the rest together.
 */
constexpr int KEY_BITS = 40, CODE_BITS = 30;

/* A point of up to TREE_WIDTH coordinates. Loops over it are unrolled, to keep it in registers. */
template <class Real> struct small_point {
  Real of[TREE_WIDTH];
};

template <class Real> SURE_DEVICE small_point<Real> load_point(const Real *row, int width) {
  small_point<Real> point;
  SURE_UNROLL for (int a = 0; a < TREE_WIDTH; a++) point.of[a] = a < width ? row[a] : 0;
  return point;
}

template <class Real> struct box_tree {
  int width;
  int64_t points, nodes;
  const Real *columns; /* [width][points] */
  const int *index;    /* [points]: which point of its cloud is at each position. */
  Real *low, *high;    /* [width][nodes], from level 1 up. */
  int *least;          /* [nodes]: the least index. */

  /* Where a level above 0 starts among the nodes. */
  __host__ __device__ int64_t start_of(int level) const {
    int64_t start = 0;
    for (int below = 1; below < level; below++)
      start += ((points - 1) >> (LEVEL_BITS * below)) + 1;
    return start;
  }

  /* The squared distance to the point at `position`. */
  SURE_DEVICE Real to_point(const small_point<Real> &from, int64_t position) const {
    Real sum = 0;
    SURE_UNROLL for (int a = 0; a < TREE_WIDTH; a++) {
      if (a < width) {
        const Real gap = from.of[a] - columns[a * points + position];
        sum += gap * gap;
      }
    }
    return sum;
  }

  /* A lower bound on to_point() over a node's box, or with FAR an upper bound. It holds after
   * rounding too, since rounding is monotonic. */
  template <bool FAR = false>
  SURE_DEVICE Real to_box(const small_point<Real> &from, int64_t node) const {
    Real sum = 0;
    SURE_UNROLL for (int a = 0; a < TREE_WIDTH; a++) {
      if (a < width) {
        const Real below = low[a * nodes + node] - from.of[a];
        const Real above = from.of[a] - high[a * nodes + node];
        const Real gap =
            FAR ? minimum()(below, above) : maximum()(maximum()(below, above), Real(0));
        sum += gap * gap;
      }
    }
    return sum;
  }
};

/* Quantises to cubic cells, with `bits` < 24 bits per axis, and interleaves the bits. Coordinates
 * are halved so that their differences cannot overflow. */
template <class Real>
SURE_DEVICE uint64_t morton_code(const Real *point, const Real *corners, int width, int bits) {
  Real side = 0;
  for (int a = 0; a < width; a++)
    side = maximum()(side, corners[width + a] / 2 - corners[a] / 2);
  uint64_t code = 0;
  for (int a = 0; a < width && side > 0; a++) {
    const Real share = (point[a] / 2 - corners[a] / 2) / side;
    const int cell = (int)((share > 0 ? minimum()(share, Real(1)) : 0) * (Real)((1 << bits) - 1));
    for (int bit = 0; bit < bits; bit++)
      code |= (uint64_t)(cell >> bit & 1) << (bit * width + a);
  }
  return code;
}

/* Where `count` clouds of `points` rows in all start, in host memory or else in the device's. */
struct cloud_starts {
  int64_t count, points;
  const int64_t *on_host, *on_device;
};

inline cloud_starts starts_of(const sure_clouds &clouds) {
  return {clouds.count, clouds.start[clouds.count], clouds.start, nullptr};
}

template <class Real>
SURE_MUST_CHECK sure_status sort_along_curve(sure_context *ctx, const Real *rows,
                                             const cloud_starts &clouds, box_tree<Real> *tree) {
  const int64_t count = clouds.count, points = tree->points, *start = clouds.on_device, *order;
  const int width = tree->width, cloud_bits = sure_bit_width(2 * (uint64_t)count - 1) - 1;
  const int code_bits = (int)sure_min(sure_max(KEY_BITS - cloud_bits, CODE_BITS), 63 - cloud_bits);
  const int bits = (int)sure_min(23, code_bits / width), shift = bits * width;
  const Real *corners;
  uint64_t *keys;
  int *index;
  Real *columns;
  if (count > 1 && !start)
    SURE_TRY(upload(ctx, &start, clouds.on_host, count));
  SURE_TRY(find_corners(ctx, rows, points, width, &corners));
  SURE_TRY(scratch(ctx, &keys, points));
  SURE_TRY(for_each(ctx, points, [=] __device__(int64_t row) {
    keys[row] = (uint64_t)(start ? sure_last_at_most(start, count, row) : 0) << shift |
                morton_code(rows + row * width, corners, width, bits);
  }));
  SURE_TRY(sort_keys(ctx, keys, points, ((uint64_t)count << shift) - 1, &order));
  SURE_TRY(scratch(ctx, &index, points));
  SURE_TRY(scratch(ctx, &columns, points * width));
  tree->index = index;
  tree->columns = columns;
  return for_each(ctx, points, [=] __device__(int64_t position) {
    const int64_t row = order[position];
    index[position] = (int)(row - (start ? start[keys[position] >> shift] : 0));
    for (int a = 0; a < width; a++)
      columns[a * points + position] = rows[row * width + a];
  });
}

template <class T, class Merge> SURE_DEVICE T merge_run(const T *run, int count, Merge merge) {
  T value = run[0];
  for (int i = 1; i < count; i++)
    value = merge(value, run[i]);
  return value;
}

/* Computes the boxes of one level from those of the level below. */
template <class Real>
SURE_MUST_CHECK sure_status bound_level(sure_context *ctx, const box_tree<Real> tree, int level) {
  const bool leaves = level == 1;
  const int64_t start = tree.start_of(level), count = tree.start_of(level + 1) - start;
  const int64_t first_child = tree.start_of(level - 1);
  const int64_t end = leaves ? tree.points : start, stride = leaves ? tree.points : tree.nodes;
  const Real *low = leaves ? tree.columns : tree.low, *high = leaves ? tree.columns : tree.high;
  const int *least = leaves ? tree.index : tree.least;
  return for_each(ctx, count * tree.width, [=] __device__(int64_t i) {
    const int64_t a = i / count, node = start + i % count, child = first_child + i % count * WARP;
    const int children = (int)sure_min(WARP, end - child);
    tree.low[a * tree.nodes + node] = merge_run(low + a * stride + child, children, minimum());
    tree.high[a * tree.nodes + node] = merge_run(high + a * stride + child, children, maximum());
    if (a == 0)
      tree.least[node] = merge_run(least + child, children, minimum());
  });
}

/* Builds levels 0 to `top` over `rows`, which has at least one cloud, and none of 2^31 points. */
template <class Real>
SURE_MUST_CHECK sure_status build_tree(sure_context *ctx, const Real *rows, int64_t width,
                                       const cloud_starts &clouds, int top, box_tree<Real> *tree) {
  tree->width = (int)width;
  tree->points = clouds.points;
  tree->nodes = tree->start_of(top + 1);
  /* The keys and their order, each twice for the sort, and a margin for its counts and the boxes.
   */
  SURE_TRY(reserve_scratch(ctx, tree->points * (48 + (width + 1) * (int64_t)sizeof(Real))));
  SURE_TRY(sort_along_curve(ctx, rows, clouds, tree));
  SURE_TRY(scratch(ctx, &tree->low, width * tree->nodes));
  SURE_TRY(scratch(ctx, &tree->high, width * tree->nodes));
  SURE_TRY(scratch(ctx, &tree->least, tree->nodes));
  for (int level = 1; level <= top; level++)
    SURE_TRY(bound_level(ctx, *tree, level));
  return SURE_OK;
}

} // namespace sure

#endif
