/* The geometry of a correlation, and constants, which the CPU and CUDA kernels share. */
#ifndef SURE_OPS_FLOW_FORMULAS_H
#define SURE_OPS_FLOW_FORMULAS_H

#include "algo/progression.h"

#define SURE_NORM_EPSILON 1e-9

/* One spatial axis. `padding` is that in front, and may be negative. `step` is dilation_patch. */
typedef struct {
  int64_t size, out, kernel, stride, padding, dilation, patch, step;
} sure_correlation_axis;

/* From a pixel of input1, displacement u leads to input2's at this shift + u * step. Seen from
 * input2 the patch is mirrored: there, its entry u stands for displacement patch - 1 - u. */
SURE_INLINE int64_t sure_first_shift(const sure_correlation_axis *axis, bool mirrored) {
  return -(mirrored ? axis->patch / 2 : (axis->patch - 1) / 2) * axis->step;
}

SURE_INLINE int64_t sure_displacement(const sure_correlation_axis *axis, bool mirrored, int64_t u) {
  return mirrored ? axis->patch - 1 - u : u;
}

/* The pixel of input1 that this tap of this output reads. */
SURE_INLINE int64_t sure_tap_pixel(const sure_correlation_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride - axis->padding + tap * axis->dilation;
}

/* The inverse, or -1 if no output's tap reads the pixel. */
SURE_INLINE int64_t sure_tap_output(const sure_correlation_axis *axis, int64_t pixel, int64_t tap) {
  const int64_t distance = pixel - sure_tap_pixel(axis, 0, tap);
  const int64_t output = axis->stride == 1 ? distance : distance / axis->stride;
  return distance >= 0 && output < axis->out && output * axis->stride == distance ? output : -1;
}

#endif
