/* Splits a k-d tree's node: bounding box, median selection on the widest axis, and a stable SIMD
 * partition of every column.
 *
 * Selection searches the range of values instead of moving them as quickselect does: it
 * interpolates a pivot, counts the values below it, and narrows the range. */
#include "algo/kd_tree.h"
#include "simd/compress.h"
#include "simd/simd.h"

enum {
  INTERPOLATION_STEPS = 6, /* After these, every other pivot bisects the range of bit patterns. */
  MAX_PIVOTS = 160,        /* Enough for all of float64. Only a NaN could use them up. */
  MIN_COMPACTED = 8 * SURE_LANES,
};

/* Values below `pivot` go left, and so do those equal to it at positions below `tie_end`. */
typedef struct {
  sure_real pivot;
  int64_t tie_end;
} split_plane;

/* Another task may own what follows the last element, so that is not read. */
SURE_INLINE sure_vec load_tail(const sure_real *from, int64_t n, sure_real filler) {
  return sure_select(sure_first_lanes(n), sure_load_real_n(from, n), sure_splat(filler));
}

SURE_INLINE void find_range(const sure_real *values, int64_t count, sure_real *low,
                            sure_real *high) {
  const int64_t whole = count & -SURE_LANES;
  sure_vec least =
      whole < count ? load_tail(values + whole, count - whole, values[0]) : sure_load_real(values);
  sure_vec greatest = least;
  for (int64_t i = 0; i < whole; i += SURE_LANES) {
    least = sure_vmin(least, sure_load_real(values + i));
    greatest = sure_vmax(greatest, sure_load_real(values + i));
  }
  *low = sure_fold_min(least)[0];
  *high = sure_fold_max(greatest)[0];
}

/* How many values are below a pivot, and the nearest value on each side. */
typedef struct {
  int64_t below;
  sure_vec greatest_below, least_above;
} pivot_counts;

SURE_INLINE void count_vector(pivot_counts *counts, sure_vec values, sure_vec pivot) {
  const sure_mask below = sure_lt(values, pivot);
  counts->below += sure_count_lanes(below);
  counts->greatest_below =
      sure_vmax(counts->greatest_below, sure_select(below, values, sure_splat(SURE_REAL_BOTTOM)));
  counts->least_above =
      sure_vmin(counts->least_above, sure_select(below, sure_splat(SURE_REAL_TOP), values));
}

SURE_INLINE pivot_counts count_around_pivot(const sure_real *values, int64_t count,
                                            sure_real pivot) {
  pivot_counts counts = {0, sure_splat(SURE_REAL_BOTTOM), sure_splat(SURE_REAL_TOP)};
  int64_t i = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES)
    count_vector(&counts, sure_load_real(values + i), sure_splat(pivot));
  if (i < count)
    count_vector(&counts, load_tail(values + i, count - i, SURE_REAL_TOP), sure_splat(pivot));
  return counts;
}

/* Copies the values in [low, high] to `to`, which may be `values`. */
static int64_t compact_range(const sure_real *values, int64_t count, sure_real low, sure_real high,
                             sure_real *to) {
  int64_t i = 0, kept = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES) {
    const sure_vec v = sure_load_real(values + i);
    kept += sure_store_kept(to + kept, (sure_ivec)v,
                            sure_le(sure_splat(low), v) & sure_le(v, sure_splat(high)));
  }
  for (; i < count; i++) {
    const sure_real value = values[i];
    to[kept] = value;
    kept += (low <= value) & (value <= high);
  }
  return kept;
}

/* The midpoint of two floats in units in the last place, which bounds the steps of bisection. */
static sure_real middle_float(sure_real low, sure_real high) {
  union {
    sure_real real;
    sure_int bits;
  } a = {(sure_real)fabs((double)low)}, b = {(sure_real)fabs((double)high)}, middle;
  const sure_int sum = (low < 0 ? -a.bits : a.bits) / 2 + (high < 0 ? -b.bits : b.bits) / 2;
  middle.bits = sum < 0 ? -sum : sum;
  return sum < 0 ? -middle.real : middle.real;
}

/* The position after the first `ties` values that equal `pivot`. */
static int64_t end_of_ties(const sure_real *values, int64_t count, sure_real pivot, int64_t ties) {
  int64_t i = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES) {
    const int64_t here = sure_count_lanes(sure_eq(sure_load_real(values + i), sure_splat(pivot)));
    if (here >= ties)
      break;
    ties -= here;
  }
  for (; i < count && ties > 0; i++)
    ties -= values[i] == pivot;
  return i;
}

/* The plane that sends `rank` of the values, which span [low, high], to the left. */
static split_plane select_median(const sure_real *column, int64_t size, int64_t rank, sure_real low,
                                 sure_real high, sure_real *spare) {
  const sure_real *values = column;
  /* Of the `count` values, `first` are below `low` and `last` are at most `high`. */
  int64_t count = size, first = 0, last = size;
  for (int step = 0; low < high && step < MAX_PIVOTS; step++) {
    /* Aiming a little past the rank makes the range shrink from both ends. */
    const sure_real share = 0.1F + 0.8F * (float)(rank - first) / (float)(last - first);
    sure_real pivot = step < INTERPOLATION_STEPS || step % 2 ? low * (1 - share) + high * share
                                                             : middle_float(low, high);
    pivot = pivot > low && pivot < high ? pivot : high;
    const pivot_counts counts = count_around_pivot(values, count, pivot);
    if (counts.below == rank)
      return (split_plane){pivot, 0};
    if (counts.below < rank) {
      first = counts.below;
      low = sure_fold_min(counts.least_above)[0];
    } else {
      last = counts.below;
      high = sure_fold_max(counts.greatest_below)[0];
    }
    if (count > MIN_COMPACTED && 4 * (last - first) <= count) {
      last = count = compact_range(values, count, low, high, spare);
      values = spare;
      rank -= first;
      first = 0;
    }
  }
  return (split_plane){low, end_of_ties(column, size, low, rank - first)};
}

SURE_INLINE sure_mask goes_left(sure_vec keys, int64_t position, split_plane at, bool has_ties) {
  const sure_vec pivot = sure_splat(at.pivot);
  if (!has_ties)
    return sure_lt(keys, pivot);
  const sure_mask early =
      sure_lt_int(sure_iota(), sure_splat_int((sure_int)(at.tie_end - position)));
  return sure_lt(keys, pivot) | (sure_eq(keys, pivot) & early);
}

/* A stable partition of coordinates or indices. The left part moves down in place, and the right
 * one waits in `spare`. Neither store gets ahead of the loads. */
SURE_INLINE void partition(void *column, const sure_real *keys, int64_t count, split_plane at,
                           bool has_ties, sure_real *spare) {
  sure_real *values = column;
  int64_t i = 0, left = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES) {
    const sure_mask mask = goes_left(sure_load_real(keys + i), i, at, has_ties);
    const sure_ivec v = (sure_ivec)sure_load_real(values + i);
    (void)sure_store_kept(spare + (i - left), v, sure_not(mask));
    left += sure_store_kept(values + left, v, mask);
  }
  for (; i < count; i++) {
    const bool is_left = keys[i] < at.pivot || (keys[i] == at.pivot && i < at.tie_end);
    memmove(is_left ? values + left : spare + (i - left), values + i, sizeof *values);
    left += is_left;
  }
  const int64_t right = count - left;
  for (i = 0; i + SURE_LANES <= right; i += SURE_LANES)
    sure_store_real(values + left + i, sure_load_real(spare + i));
  if (i < right)
    sure_store_real_n(values + left + i, sure_load_real_n(spare + i, right - i), right - i);
}

SURE_INLINE void partition_node(const sure_kd_tree *tree, sure_kd_node node, int64_t axis,
                                split_plane at, bool has_ties, sure_real *spare) {
  sure_real *columns = (sure_real *)tree->columns + node.first;
  sure_real *keys = columns + axis * tree->stride;
  for (int64_t a = 0; a < tree->width; a++) {
    void *column = a == axis ? (void *)((sure_int *)tree->index + node.first)
                             : (void *)(columns + a * tree->stride);
    partition(column, keys, node.count, at, has_ties, spare);
  }
  partition(keys, keys, node.count, at, has_ties, spare);
}

static void split_one(const sure_kd_tree *tree, sure_kd_node node, sure_real *spare) {
  const sure_real *columns = (const sure_real *)tree->columns + node.first;
  sure_real *low = (sure_real *)tree->boxes + node.id * 2 * tree->width, *high = low + tree->width;
  int64_t axis = 0;
  sure_real widest = 0;
  for (int64_t a = 0; a < tree->width; a++) {
    find_range(columns + a * tree->stride, node.count, &low[a], &high[a]);
    axis = high[a] - low[a] > widest ? a : axis;
    widest = high[a] - low[a] > widest ? high[a] - low[a] : widest;
  }
  /* Indices ascend until the node is split. */
  tree->least[node.id] = (int32_t)((const sure_int *)tree->index)[node.first];
  if (sure_kd_is_leaf(tree, node) || widest == 0)
    return;
  const split_plane at =
      select_median(columns + axis * tree->stride, node.count, sure_kd_left(tree, node).count,
                    low[axis], high[axis], spare);
  if (at.tie_end > 0)
    partition_node(tree, node, axis, at, true, spare);
  else
    partition_node(tree, node, axis, at, false, spare);
}

static void split(const sure_kd_tree *tree, sure_kd_node node, void *spare, bool descend) {
  /* The whole subtree reuses the start of this node's part of `spare`, which stays in the cache. */
  sure_real *share = (sure_real *)spare + node.first;
  sure_kd_node stack[SURE_KD_MAX_DEPTH + 1];
  stack[0] = node;
  for (int count = 1; count > 0;) {
    node = stack[--count];
    split_one(tree, node, share);
    if (descend && !sure_kd_is_leaf(tree, node)) {
      stack[count++] = sure_kd_right(tree, node);
      stack[count++] = sure_kd_left(tree, node);
    }
  }
}

static void init_indices(const sure_kd_tree *tree, sure_kd_node root) {
  sure_int *index = (sure_int *)tree->index + root.first;
  for (int64_t i = 0; i < root.count; i++)
    index[i] = (sure_int)i;
}

const sure_kd_tree_kernels SURE_VARIANT(kd_tree) = {.init_indices = init_indices, .split = split};
