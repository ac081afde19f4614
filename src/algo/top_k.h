/* Top-k selection on the CPU, without sorting: bisection on the bits of a float finds the k-th
 * greatest value, with one vectorised count for each step. For kernels of a float dtype. */
#ifndef SURE_ALGO_TOP_K_H
#define SURE_ALGO_TOP_K_H

#include "simd/simd.h"

/* Maps a float's bits to an integer that sorts as the float does, and back again. */
SURE_INLINE sure_int sure_flip_negative(sure_int bits) {
  return bits < 0 ? (sure_int)((sure_uint)bits ^ ((sure_uint)-1 >> 1)) : bits;
}

SURE_INLINE sure_int sure_float_to_ordered(sure_real value) {
  return sure_flip_negative(((sure_ivec)sure_splat(value))[0]);
}

SURE_INLINE sure_real sure_ordered_to_float(sure_int ordered) {
  return ((sure_vec)sure_splat_int(sure_flip_negative(ordered)))[0];
}

SURE_INLINE int64_t sure_count_above(const sure_real *values, int64_t count, sure_real cutoff) {
  enum { ACCUMULATORS = 4 };
  sure_ivec counts[ACCUMULATORS] = {{0}};
  int64_t i = 0, above = 0;
  for (; i + ACCUMULATORS * SURE_LANES <= count; i += ACCUMULATORS * SURE_LANES) {
    SURE_UNROLL for (int c = 0; c < ACCUMULATORS; c++) {
      counts[c] -= sure_load_real(values + i + c * SURE_LANES) > cutoff; /* True is -1. */
    }
  }
  const sure_ivec lane_counts = (counts[0] + counts[1]) + (counts[2] + counts[3]);
  for (int lane = 0; lane < SURE_LANES; lane++)
    above += lane_counts[lane];
  for (; i < count; i++)
    above += values[i] > cutoff;
  return above;
}

/* Writes the positions of the `k` greatest values above `floor` to `indices`, in ascending order
 * of position, and returns how many there are. Ties go to the lower position. `count` must fit
 * int32. */
static __attribute__((unused, noinline)) int64_t sure_top_k(const sure_real *values, int64_t count,
                                                            sure_real floor, int64_t k,
                                                            int32_t *indices) {
  sure_real cutoff = floor;
  int64_t ties = 0;
  if (sure_count_above(values, count, floor) > k) {
    /* Invariant: more than `k` values lie above `low`, and `k - ties` above `high`. */
    sure_int low = sure_float_to_ordered(floor), high = sure_float_to_ordered(SURE_REAL_TOP);
    for (ties = k; ties > 0 && low + 1 < high;) {
      const sure_int middle = low + (sure_int)(((sure_uint)high - (sure_uint)low) / 2);
      const int64_t above = sure_count_above(values, count, sure_ordered_to_float(middle));
      if (above > k) {
        low = middle;
      } else {
        high = middle;
        ties = k - above;
      }
    }
    cutoff = sure_ordered_to_float(high);
  }
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const int64_t n = sure_min(SURE_LANES, count - first);
    const sure_vec v = sure_load_strided(values + first, 1, n);
    const sure_mask passes = ties ? sure_le(sure_splat(cutoff), v) : sure_lt(sure_splat(cutoff), v);
    for (unsigned bits = sure_bits(passes) & ((1U << n) - 1); bits; bits &= bits - 1) {
      const int64_t i = first + __builtin_ctz(bits);
      const bool tied = values[i] == cutoff;
      if (total == k || (tied && ties == 0))
        continue;
      ties -= tied;
      indices[total++] = (int32_t)i;
    }
  }
  return total;
}

#endif
