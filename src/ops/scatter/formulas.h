/* How a slot's accumulated value becomes its result, for sum, mean, product, min and max. Shared
 * by the CPU and CUDA kernels. */
#ifndef SURE_OPS_SCATTER_FORMULAS_H
#define SURE_OPS_SCATTER_FORMULAS_H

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

SURE_INLINE bool sure_is_min_or_max(sure_reduce reduce) {
  return reduce == SURE_REDUCE_MIN || reduce == SURE_REDUCE_MAX;
}

/* Whether a slot's best element replaces `start_value`, which is the initial value if there is
 * one. If not, as in torch_scatter, max starts from the dtype's lowest finite value, such as
 * -FLT_MAX, and a float wins only if it is greater. Any integer wins. Min mirrors this. */
SURE_GENERIC bool sure_improves_on(bool is_min, bool has_initial, sure_real best,
                                   sure_real start_value) {
  const bool any_element_wins = !SURE_IS_FLOAT && !has_initial;
  return any_element_wins | (is_min ? best < start_value : best > start_value);
}

/* The min or max of a slot in which no element won. */
SURE_GENERIC sure_real sure_default_extremum(sure_slots form, bool has_initial, bool nonempty,
                                             sure_real start_value) {
  return has_initial || (form == SURE_SLOTS_CSR && nonempty) ? start_value : 0;
}

/* sum / max(count, 1). As in torch_scatter, integers round down for scatter, and towards zero
 * for the segment forms. */
SURE_GENERIC sure_real sure_mean_of(sure_slots form, sure_real sum, int64_t count) {
  const bool rounds_down = !SURE_IS_FLOAT && form == SURE_SLOTS_SCATTER;
  const sure_real divisor = (sure_real)sure_max(count, 1), quotient = sum / divisor;
  return rounds_down && quotient * divisor > sum ? quotient - 1 : quotient;
}

#endif
