/* Finds the greatest values of an array without sorting it. */
#ifndef SURE_OPS_DETECT_CPU_GREATEST_H
#define SURE_OPS_DETECT_CPU_GREATEST_H

#include "ops/detect/cpu/matrix.h"

/* Floats and their places in the order of all floats. The map is its own inverse. */
SURE_INLINE sure_int sure_flip_negative(sure_int bits) {
  return bits < 0 ? (sure_int)((sure_uint)bits ^ ((sure_uint)-1 >> 1)) : bits;
}

SURE_INLINE sure_int sure_place_of(sure_real value) {
  return sure_flip_negative(((sure_ivec)sure_splat(value))[0]);
}

SURE_INLINE sure_real sure_value_at(sure_int place) {
  return ((sure_vec)sure_splat_int(sure_flip_negative(place)))[0];
}

SURE_INLINE int64_t sure_count_above(const sure_real *values, int64_t count, sure_real bar) {
  enum { CHAINS = 4 };
  sure_ivec tallies[CHAINS] = {{0}};
  int64_t i = 0, above = 0;
  for (; i + CHAINS * SURE_LANES <= count; i += CHAINS * SURE_LANES) {
    SURE_UNROLL for (int k = 0; k < CHAINS; k++) {
      tallies[k] -= sure_load_real(values + i + k * SURE_LANES) > bar; /* True is -1. */
    }
  }
  const sure_ivec tally = (tallies[0] + tallies[1]) + (tallies[2] + tallies[3]);
  for (int lane = 0; lane < SURE_LANES; lane++)
    above += tally[lane];
  for (; i < count; i++)
    above += values[i] > bar;
  return above;
}

/* Lists the positions of the `most` greatest values above `floor`, in rising order of position,
 * and returns how many there are. The first of equal values win. */
SURE_LOCAL int64_t sure_find_greatest(const sure_real *values, int64_t count, sure_real floor,
                                      int64_t most, int32_t *found) {
  sure_real bar = floor;
  int64_t ties = 0;
  if (sure_count_above(values, count, floor) > most) {
    /* Bisect: more than `most` values lie above `low`, and `most - ties` above `high`. */
    sure_int low = sure_place_of(floor), high = sure_place_of(SURE_REAL_TOP);
    for (ties = most; ties > 0 && low + 1 < high;) {
      const sure_int middle = low + (sure_int)(((sure_uint)high - (sure_uint)low) / 2);
      const int64_t above = sure_count_above(values, count, sure_value_at(middle));
      if (above > most) {
        low = middle;
      } else {
        high = middle;
        ties = most - above;
      }
    }
    bar = sure_value_at(high);
  }
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const int64_t n = sure_lanes_left(first, count);
    const sure_vec v = sure_load_strided(values + first, 1, n);
    const sure_mask high = ties ? sure_le(sure_splat(bar), v) : sure_lt(sure_splat(bar), v);
    for (unsigned bits = sure_bits(high) & ((1U << n) - 1); bits; bits &= bits - 1) {
      const int64_t i = first + __builtin_ctz(bits);
      const bool tied = values[i] == bar;
      if (total == most || (tied && ties == 0))
        continue;
      ties -= tied;
      found[total++] = (int32_t)i;
    }
  }
  return total;
}

#endif
