/* Transposes a square of SURE_LANES vectors in registers. */
#ifndef SURE_SIMD_TRANSPOSE_H
#define SURE_SIMD_TRANSPOSE_H

#include "simd/lanes.h"

/* A two-source shuffle: lane i is lane `from[i]` of `a` and `b` concatenated.
 * `from` must fold to a constant. */
SURE_INLINE sure_vec sure_pick_lanes(sure_vec a, sure_vec b, sure_ivec from) {
#ifdef __clang__
  sure_vec result = {0};
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
    result[i] = from[i] < SURE_LANES ? a[from[i]] : b[from[i] - SURE_LANES];
  }
  return result;
#else
  return __builtin_shuffle(a, b, from);
#endif
}

SURE_INLINE void sure_transpose(sure_vec square[SURE_LANES]) {
  SURE_UNROLL for (int step = SURE_LANES / 2; step > 0; step /= 2) {
    const sure_ivec low = sure_iota() + (((sure_iota() & step) != 0) & (SURE_LANES - step));
    SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
      if (i & step)
        continue;
      const sure_vec a = square[i], b = square[i + step];
      square[i] = sure_pick_lanes(a, b, low);
      square[i + step] = sure_pick_lanes(a, b, low + step);
    }
  }
}

#endif
