/* The rules of the loss that every back end shares. geometry.cuh reads this too. */
#ifndef SURE_OPS_DETECT_RULES_H
#define SURE_OPS_DETECT_RULES_H

#ifndef __cplusplus
#include <math.h>

#include "simd/simd.h"
#include "sureops/detect.h"
#endif

SURE_INLINE unsigned sure_faults_of(const double row[5], int64_t last_label, bool normalised) {
  const double label = row[4];
  const bool whole = label >= 0 && label < 0x1p62 && label == (double)(int64_t)label;
  const unsigned faults = (unsigned)!(whole && (int64_t)label <= last_label) << SURE_FAULT_LABEL;
  sure_real box[4];
  bool finite = true, far = false;
  for (int i = 0; i < 4; i++) {
    box[i] = (sure_real)row[i];
    finite &= isfinite(box[i]) != 0;
    far |= box[i] < -4 || box[i] > 4;
  }
  if (!finite)
    return faults | 1U << SURE_FAULT_NOT_FINITE;
  return faults | (unsigned)(box[2] <= box[0] || box[3] <= box[1]) << SURE_FAULT_NO_AREA |
         (unsigned)(far && normalised) << SURE_FAULT_PIXELS;
}

SURE_INLINE int64_t sure_negatives_wanted(double ratio, int64_t positives, int64_t priors) {
  const double wanted = positives ? ceilf((float)ratio * (float)positives) : 0;
  return wanted < (double)(priors - positives) ? (int64_t)wanted : priors - positives;
}

SURE_INLINE sure_vec sure_smooth_l1(sure_vec error) {
  const sure_vec d = sure_abs(error);
  return sure_select(sure_lt(d, sure_splat(1)), d * d / 2, d - (sure_real)0.5);
}

SURE_INLINE sure_vec sure_smooth_l1_slope(sure_vec error) {
  return sure_vmin(sure_splat(1), sure_vmax(sure_splat(-1), error));
}

#endif
