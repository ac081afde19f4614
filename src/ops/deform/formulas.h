/* The index arithmetic of a deformable convolution, for the CPU and CUDA. On each axis,
 *
 *     coordinate = position * stride - padding + tap * dilation + offset */
#ifndef SURE_OPS_DEFORM_FORMULAS_H
#define SURE_OPS_DEFORM_FORMULAS_H

#include "ops/deform/kernels.h"

/* position * stride - padding: where the window of an output position starts. */
SURE_INLINE int64_t sure_deform_origin(const sure_deform_axis *axis, int64_t position) {
  return position * axis->stride - axis->padding;
}

/* tap * dilation. `*tap` is a row-major number, from which this removes the last axis left. */
SURE_INLINE int64_t sure_deform_pop_tap(const sure_deform_axis *axis, int64_t *tap) {
  const uint32_t number = (uint32_t)*tap, kernel = (uint32_t)axis->kernel; /* A faster division. */
  const int64_t on_axis = number % kernel;
  *tap = number / kernel;
  return on_axis * axis->dilation;
}

/* The channel of `offset` for axis a of the sample whose channel of `mask` is q * K + k. */
SURE_INLINE int64_t sure_deform_offset_channel(int64_t mask_channel, int axes, int a) {
  return mask_channel * axes + a;
}

#endif
