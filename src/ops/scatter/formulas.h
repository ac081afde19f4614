/* How a slot's total becomes its result, on every back end. */
#ifndef SURE_OPS_SCATTER_RULES_H
#define SURE_OPS_SCATTER_RULES_H

#ifdef __cplusplus
#include "cuda/scalar.cuh"
extern "C" {
#include "ops/scatter/kernels.h"
}
#else
#include "ops/scatter/kernels.h"
#include "simd/simd.h"
#define SURE_GENERIC SURE_INLINE
#endif

SURE_INLINE bool sure_has_winner(sure_reduce reduce) {
  return reduce == SURE_REDUCE_MIN || reduce == SURE_REDUCE_MAX;
}

/* Whether the best element of a slot wins. `bar` is the initial value, or without one the finite
 * float that is too poor to win. */
SURE_GENERIC bool sure_clears_bar(bool least, bool has_initial, sure_real best, sure_real bar) {
  const bool any_element_wins = !SURE_IS_FLOAT && !has_initial;
  return any_element_wins | (least ? best < bar : best > bar);
}

SURE_GENERIC sure_real sure_without_winner(sure_slots form, bool has_initial, bool filled,
                                           sure_real bar) {
  return has_initial || (form == SURE_SLOTS_CSR && filled) ? bar : 0;
}

SURE_GENERIC sure_real sure_mean_of(sure_slots form, sure_real sum, int64_t count) {
  const bool rounds_down = !SURE_IS_FLOAT && form == SURE_SLOTS_SCATTER;
  const sure_real divisor = (sure_real)sure_max(count, 1), quotient = sum / divisor;
  return rounds_down && quotient * divisor > sum ? quotient - 1 : quotient;
}

#endif
