/* The formulas of softmax, logsumexp and standard deviation, on every back end. */
#ifndef SURE_OPS_SCATTER_FORMULAS_H
#define SURE_OPS_SCATTER_FORMULAS_H

#include "ops/scatter/rules.h"

SURE_INLINE bool sure_is_softmax(sure_moment moment) {
  return moment == SURE_SOFTMAX || moment == SURE_LOG_SOFTMAX;
}

SURE_GENERIC sure_vec sure_softmax_centre(sure_vec greatest) {
  return sure_select(sure_eq(greatest, sure_splat(SURE_REAL_BOTTOM)), sure_splat(0), greatest);
}

SURE_GENERIC sure_vec sure_softmax_norm(sure_moment moment, sure_real eps, sure_vec sum) {
  return moment == SURE_LOG_SOFTMAX ? sure_log(sum + eps) : 1 / sum;
}

SURE_GENERIC sure_vec sure_softmax_of(sure_moment moment, sure_vec centred, sure_vec norm) {
  return moment == SURE_LOG_SOFTMAX ? centred - norm : sure_exp(centred) * norm;
}

/* The greater of the two, or NaN if either is. `old` is -inf where there is no initial value. */
SURE_GENERIC sure_vec sure_logsumexp_centre(sure_vec greatest, sure_vec old) {
  return sure_select(sure_eq(old, old), sure_vmax(old, greatest), old);
}

/* For a slot that has elements. */
SURE_GENERIC sure_vec sure_logsumexp_of(bool has_initial, sure_real eps, sure_vec centre,
                                        sure_vec sum, sure_vec old) {
  if (has_initial)
    sum += sure_exp(old - centre);
  return sure_select(sure_lt(sure_abs(centre), sure_splat(SURE_REAL_TOP)),
                     centre + sure_log(sum + eps), centre);
}

SURE_GENERIC sure_vec sure_deviation_of(sure_real correction, sure_vec squares, sure_vec count) {
  return sure_sqrt(squares / (sure_vmax(count - correction, sure_splat(1)) + (sure_real)1e-6));
}

#endif
