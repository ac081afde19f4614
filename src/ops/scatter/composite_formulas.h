/* The arithmetic of the composite operators, shared by the CPU and CUDA kernels. With m the
 * maximum of a slot of n elements, and s = sum exp(x - m):
 *
 *     softmax      exp(x - m) / s
 *     log_softmax  x - m - log(s + eps)
 *     logsumexp    m + log(s + eps)
 *     std          sqrt(sum (x - mean)^2 / (max(n - correction, 1) + 1e-6))
 *
 * The kernels call m, or the mean, the slot's center. */
#ifndef SURE_OPS_SCATTER_COMPOSITE_FORMULAS_H
#define SURE_OPS_SCATTER_COMPOSITE_FORMULAS_H

#include "ops/scatter/formulas.h"

SURE_INLINE bool sure_is_softmax(sure_composite op) {
  return op == SURE_SOFTMAX || op == SURE_LOG_SOFTMAX;
}

/* m, or 0 if it is -inf, since -inf - -inf is NaN. */
SURE_GENERIC sure_vec sure_softmax_shift(sure_vec greatest) {
  return sure_select(sure_eq(greatest, sure_splat(SURE_REAL_BOTTOM)), sure_splat(0), greatest);
}

/* What sure_softmax_of() needs of s: log(s + eps), or 1 / s. */
SURE_GENERIC sure_vec sure_softmax_norm(sure_composite op, sure_real eps, sure_vec sum) {
  return op == SURE_LOG_SOFTMAX ? sure_log(sum + eps) : 1 / sum;
}

SURE_GENERIC sure_vec sure_softmax_of(sure_composite op, sure_vec centered, sure_vec norm) {
  return op == SURE_LOG_SOFTMAX ? centered - norm : sure_exp(centered) * norm;
}

/* max(greatest, initial), or NaN if either is. Pass -inf for no initial value. */
SURE_GENERIC sure_vec sure_logsumexp_shift(sure_vec greatest, sure_vec initial) {
  return sure_select(sure_eq(initial, initial), sure_vmax(initial, greatest), initial);
}

/* For a slot that is not empty. An infinite or NaN center is itself the result. */
SURE_GENERIC sure_vec sure_logsumexp_of(bool has_initial, sure_real eps, sure_vec center,
                                        sure_vec sum, sure_vec initial) {
  if (has_initial)
    sum += sure_exp(initial - center);
  return sure_select(sure_lt(sure_abs(center), sure_splat(SURE_REAL_TOP)),
                     center + sure_log(sum + eps), center);
}

SURE_GENERIC sure_vec sure_std_of(sure_real correction, sure_vec squares, sure_vec count) {
  return sure_sqrt(squares / (sure_vmax(count - correction, sure_splat(1)) + (sure_real)1e-6));
}

#endif
