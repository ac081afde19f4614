/* The polyphase form of upfirdn2d, which the CPU and CUDA kernels share. */
#ifndef SURE_OPS_FILTERS_FORMULAS_H
#define SURE_OPS_FILTERS_FORMULAS_H

#include "runtime/base.h"

/* One spatial axis. `padding` is that in front, and may be negative. */
typedef struct {
  int64_t size, out, kernel, up, down, padding;
} sure_fir_axis;

/* The taps of one output that do not fall on inserted zeros: for i < count, tap `tap + i * up`
 * reads pixel `pixel + i`. */
typedef struct {
  int64_t pixel, tap, count;
} sure_fir_taps;

/* Pixels may lie beyond the image. */
SURE_INLINE sure_fir_taps sure_fir_taps_of(const sure_fir_axis *axis, int64_t output) {
  const int64_t start = output * axis->down - axis->padding;
  sure_fir_taps taps = {start, 0, axis->kernel};
  if (axis->up > 1) {
    taps.pixel = sure_ceil_div(start, axis->up);
    taps.tap = taps.pixel * axis->up - start;
    taps.count = sure_ceil_div(axis->kernel - taps.tap, axis->up);
  }
  return taps;
}

/* Only those on the image. With none left, `pixel` and `tap` are 0. */
SURE_INLINE sure_fir_taps sure_fir_taps_on_image(const sure_fir_axis *axis, int64_t output) {
  const sure_fir_taps all = sure_fir_taps_of(axis, output), none = {0, 0, 0};
  const int64_t first = sure_max(all.pixel, 0), end = sure_min(all.pixel + all.count, axis->size);
  if (first >= end)
    return none;
  const sure_fir_taps taps = {first, all.tap + (first - all.pixel) * axis->up, end - first};
  return taps;
}

#endif
