/* Brings points into the range where squared distances neither overflow nor underflow.
 *
 * One pass finds the least and greatest magnitudes other than 0. Two coordinates that differ do so
 * by at least a unit in the last place of the least, and by at most twice the greatest. If the
 * squares of both are in range, as for all ordinary input, nothing more happens. Otherwise:
 *
 *   1. The points are multiplied by a power of two, which changes no rounding and no comparison.
 *   2. If none will do, since the magnitudes span over about 1e30, float32 is widened to float64.
 *   3. float64 whose magnitudes span over about 1e290 is refused if they reach 2^64. Below that it
 *      is scaled up as far as it can be, and only differences under 1e-287 can vanish.
 *
 * A GPU call that defers its checks chooses the factor on the device. It can neither widen nor
 * refuse, so where step 1 fails it scales up as far as it can, and never down. */
#ifndef SURE_ALGO_RESCALE_H
#define SURE_ALGO_RESCALE_H

#include <math.h>

#include "runtime/isa.h"

typedef struct {
  double factor;          /* What the points were multiplied by. */
  const double *deferred; /* NULL, or device memory that overrides `factor`. */
} sure_scale;

SURE_INLINE double sure_scale_factor(sure_scale scale) {
  return scale.deferred ? *scale.deferred : scale.factor;
}

typedef struct {
  const char *name;
  const sure_tensor *given; /* The checked argument, [rows, ...]. */
  sure_tensor packed;       /* Set to a contiguous form of it, in range. */
} sure_scaled_points;

/* Checks that the `count` sets of points are finite, and scales them all alike. `*dtype` is the
 * type to compute in, SURE_F32 or SURE_F64, and may be widened. */
SURE_MUST_CHECK sure_status sure_rescale_points(sure_context *ctx, sure_scaled_points *sets,
                                                int count, sure_dtype *dtype, sure_scale *scale);

/* What follows is for the kernels. */

/* Of the bits of absolute values. Both fields start at 0 and merge by maximum. */
typedef struct {
  uint64_t greatest, negated_least; /* Negating sends 0 to 0, so zeros do not count. */
} sure_magnitudes;

/* Every power of two in [2^least, 2^most] brings the points into range. There may be none. */
typedef struct {
  int least, most;
  int low, high; /* The exponents of the least and the greatest magnitude. */
} sure_shifts;

SURE_INLINE sure_shifts sure_safe_shifts(sure_magnitudes found, int64_t width, sure_dtype dtype) {
  const int mantissa = dtype == SURE_F32 ? 23 : 52, bias = dtype == SURE_F32 ? 127 : 1023;
  const int high = (int)(found.greatest >> mantissa) - bias;
  const int low = (int)((0 - found.negated_least) >> mantissa) - bias;
  int width_bits = 0;
  while (INT64_C(1) << width_bits < width)
    width_bits++;
  /* The least square must be normal, and `width` of the greatest must add up to under 2^bias. */
  const sure_shifts shifts = {found.greatest ? (1 - bias) / 2 - (low - mantissa) : 0,
                              (bias - width_bits) / 2 - (high + 2), low, high};
  return shifts;
}

/* The safe factor nearest to 1. Without one, the greatest that does not scale down. */
SURE_INLINE double sure_choose_factor(sure_shifts shifts) {
  const int64_t shift = shifts.least <= shifts.most
                            ? sure_min(sure_max(shifts.least, 0), shifts.most)
                            : sure_max(shifts.most, 0);
  return ldexp(1.0, (int)shift);
}

/* Tensors are contiguous, and of one float dtype. `found` is on the call's device. */
typedef struct {
  /* Merges the magnitudes of `t` into `found`. */
  sure_status (*measure)(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found);
  sure_status (*multiply)(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                          sure_scale scale);
  /* Only on a GPU: the magnitudes of one or two sets, into host memory, in one launch. It waits. */
  sure_status (*survey)(sure_context *ctx, const sure_scaled_points *sets, int count,
                        sure_magnitudes *found);
  /* Only on a GPU: sure_choose_factor(), into device memory. */
  sure_status (*choose_factor)(sure_context *ctx, const sure_magnitudes *found, int64_t width,
                               sure_dtype dtype, double *factor);
} sure_rescale_kernels;

extern sure_variants sure_rescale_variants;

#endif
