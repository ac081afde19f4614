/* The focal loss and its derivatives, for both the CPU and CUDA. With p = sigmoid(x),
 *
 *     loss = factor * miss^gamma * entropy
 *     miss = t * (1 - p) + (1 - t) * p,    entropy = t * softplus(-x) + (1 - t) * softplus(x)
 *
 * Both p and 1 - p, and both softplus terms, come from one exp(-|x|), so nothing cancels. */
#ifndef SURE_OPS_REGIONS_FOCAL_FORMULAS_H
#define SURE_OPS_REGIONS_FOCAL_FORMULAS_H

#ifdef __cplusplus
#include "cuda/scalar.cuh"
#define SURE_FOCAL_FMA fma
#define SURE_FOCAL_CALL(function) function<sure_real>
#else
#include "simd/simd.h"
#define SURE_GENERIC SURE_INLINE
#define SURE_FOCAL_FMA sure_fma
#define SURE_FOCAL_CALL(function) function
#endif

/* a * b, except that 0 times infinity or NaN is 0. */
SURE_GENERIC sure_vec sure_times_unless_zero(sure_vec a, sure_vec b) {
  return sure_select(sure_eq(a, sure_splat(0)), sure_splat(0), a * b);
}

/* Returns the loss. Unless `grads` is NULL, sets its derivatives by x and by t there. */
SURE_GENERIC sure_vec sure_focal_loss_of(sure_vec x, sure_vec t, sure_real positive_factor,
                                         sure_real negative_factor, sure_real gamma,
                                         sure_vec *grads) {
  const sure_vec zero = sure_splat(0), other = 1 - t;
  const sure_vec e = sure_exp(-sure_abs(x)), inverse = 1 / ((1 + e) * (2 + e));
  /* log(1 + e) = 2 atanh(s), with s = e / (2 + e) <= 1 / 3. */
  const sure_vec s = e * (1 + e) * inverse;
  sure_vec series = zero;
  SURE_UNROLL for (int i = sizeof(sure_real) == 4 ? 6 : 15; i >= 0; i--) {
    series = SURE_FOCAL_FMA(series, s * s, sure_splat((sure_real)(2.0 / (2 * i + 1))));
  }
  const sure_vec greater = (2 + e) * inverse, lesser = e * greater;
  const sure_vec p = sure_select(sure_lt(x, zero), lesser, greater);
  const sure_vec q = sure_select(sure_lt(x, zero), greater, lesser);

  const sure_vec entropy = series * s +
                           SURE_FOCAL_CALL(sure_times_unless_zero)(t, sure_vmax(zero, -x)) +
                           SURE_FOCAL_CALL(sure_times_unless_zero)(other, sure_vmax(zero, x));
  const sure_vec miss = t * q + other * p, factor = t * positive_factor + other * negative_factor;
  const sure_vec focus = gamma == 2   ? miss * miss
                         : gamma == 0 ? sure_splat(1)
                                      : sure_exp(gamma * sure_log(miss));
  if (grads) {
    /* d focus / d miss, times the entropy. Dividing the latter keeps a tiny miss from overflowing.
     */
    const sure_vec slope =
        gamma == 2 ? 2 * miss * entropy
                   : sure_select(sure_eq(miss, zero), zero, gamma * focus * (entropy / miss));
    grads[0] = factor * (focus * (other * p - t * q) +
                         SURE_FOCAL_CALL(sure_times_unless_zero)(p * q * (other - t), slope));
    grads[1] = (positive_factor - negative_factor) * focus * entropy +
               factor * (slope * (q - p) - focus * x);
  }
  return factor * focus * entropy;
}

#endif
