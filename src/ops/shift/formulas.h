/* The scalar arithmetic that the CPU and CUDA kernels share: splitting a position into an offset
 * and a fraction, and Shift-GCN's sign gradient. */
#ifndef SURE_OPS_SHIFT_FORMULAS_H
#define SURE_OPS_SHIFT_FORMULAS_H

#include <math.h>

#include "runtime/base.h"

/* Below this, a float32 xpos changes no value by more than its rounding. */
#define SURE_SHIFT_NEGLIGIBLE_XPOS 0x1p-25

/* Whether a channel moves in time only, and so needs two taps instead of four. */
SURE_INLINE bool sure_shift_is_negligible(double xpos, sure_dtype dtype) {
  return dtype == SURE_F32 ? fabs(xpos) < SURE_SHIFT_NEGLIGIBLE_XPOS : xpos == 0;
}

/* position = offset + fraction. The fraction lies in [0, 1] after rounding, and is NaN for a
 * position that is not finite. */
typedef struct {
  int64_t offset;
  double fraction;
} sure_shift_position;

/* The offset is clamped to [-size - 1, size], so that it fits an integer. From there on, both
 * taps lie outside an axis of this size anyway. */
SURE_INLINE sure_shift_position sure_shift_split(double position, int64_t size) {
  const double offset = floor(position);
  sure_shift_position split = {size, position - offset};
  if (offset < (double)size)
    split.offset = offset > (double)(-size - 1) ? (int64_t)offset : -size - 1;
  return split;
}

/* The gradients of xpos and ypos under SURE_POSITION_GRAD_SIGN, from the true gradient of ypos. */
SURE_INLINE double sure_shift_sign_grad_x(double grad_y) {
  return isfinite(grad_y) ? 0 : (double)NAN;
}

SURE_INLINE double sure_shift_sign_grad_y(double grad_y) {
  return sure_shift_sign_grad_x(grad_y) + (grad_y > 0 ? 0.01 : grad_y < 0 ? -0.01 : 0.0001);
}

#endif
