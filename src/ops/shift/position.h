/* The scalar rules for one channel's position, which every back end follows. */
#ifndef SURE_OPS_SHIFT_POSITION_H
#define SURE_OPS_SHIFT_POSITION_H

#include <math.h>

#include "runtime/base.h"

/* Below this, a float32 xpos changes no value by more than its rounding. */
#define SURE_SHIFT_NEGLIGIBLE_XPOS 0x1p-25

SURE_INLINE bool sure_shift_is_negligible(double xpos, sure_dtype dtype) {
  return dtype == SURE_F32 ? fabs(xpos) < SURE_SHIFT_NEGLIGIBLE_XPOS : xpos == 0;
}

/* `fraction` is NaN for a position that is not finite. It may round to 1. */
typedef struct {
  int64_t whole;
  double fraction;
} sure_shift_position;

/* On an axis of this `size`, `whole` is clamped to where both taps already miss. */
SURE_INLINE sure_shift_position sure_shift_split(double position, int64_t size) {
  const double whole = floor(position);
  sure_shift_position split = {size, position - whole};
  if (whole < (double)size)
    split.whole = whole > (double)(-size - 1) ? (int64_t)whole : -size - 1;
  return split;
}

/* SURE_POSITION_GRAD_SIGN's gradients, from the true one for ypos. */
SURE_INLINE double sure_shift_x_step(double slope) { return isfinite(slope) ? 0 : (double)NAN; }

SURE_INLINE double sure_shift_y_step(double slope) {
  return sure_shift_x_step(slope) + (slope > 0 ? 0.01 : slope < 0 ? -0.01 : 0.0001);
}

#endif
