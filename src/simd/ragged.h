/* Loads and stores in a loop over a row whose length is no multiple of SURE_LANES. `left` counts
 * the elements from the pointer to the row's end, and is at least 1. */
#ifndef SURE_SIMD_RAGGED_H
#define SURE_SIMD_RAGGED_H

#include "simd/memory.h"

SURE_INLINE sure_vec sure_load_up_to(const sure_real *from, int64_t left) {
  return SURE_LIKELY(left >= SURE_LANES) ? sure_load_real(from) : sure_load_real_n(from, left);
}

SURE_INLINE void sure_store_up_to(sure_real *to, sure_vec v, int64_t left) {
  if (SURE_LIKELY(left >= SURE_LANES))
    sure_store_real(to, v);
  else
    sure_store_real_n(to, v, left);
}

#endif
