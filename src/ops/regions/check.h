/* The checks of RoIAlign and RoIPool, for both the CPU and CUDA. */
#ifndef SURE_OPS_REGIONS_CHECK_H
#define SURE_OPS_REGIONS_CHECK_H

#include <math.h>

#include "ops/regions/kernels.h"
#include "runtime/error.h"

/* Checks the map's `shape`, which the argument `name` gives, the view `rois`, `output_size`, and
 * the settings that are in `problem` already. Fills in the rest of it. */
SURE_MUST_CHECK sure_status sure_check_roi_problem(sure_context *ctx, const char *name,
                                                   const int64_t *shape, int64_t ndim,
                                                   const sure_tensor *rois,
                                                   const int64_t *output_size,
                                                   int64_t output_size_count,
                                                   sure_roi_problem *problem);

SURE_INLINE bool sure_roi_is_valid(const double roi[SURE_ROI_COLUMNS], int64_t images) {
  bool valid = roi[0] >= 0 && roi[0] < (double)images && roi[0] == (double)(int64_t)roi[0];
  for (int c = 1; c < SURE_ROI_COLUMNS; c++)
    valid = valid && isfinite(roi[c]);
  return valid;
}

/* The message for a RoI that is not valid. */
sure_status sure_refuse_roi(sure_context *ctx, int64_t row, const double roi[SURE_ROI_COLUMNS],
                            int64_t images);

#endif
