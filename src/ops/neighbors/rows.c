/* Stages padded rows for the kernels. See rows.h. */
#include "ops/neighbors/rows.h"

#include "runtime/copy.h"

sure_status sure_fill_rows(sure_context *ctx, const sure_search *search, double padding,
                           const sure_tensor *index, const sure_tensor *distance) {
  if (sure_numel(index) == 0)
    return SURE_OK;
  sure_tensor staged_index, staged_distance;
  SURE_TRY(sure_stage(ctx, index, index->dtype, &staged_index));
  if (distance)
    SURE_TRY(sure_stage(ctx, distance, search->dtype, &staged_distance));
  SURE_TRY(
      SURE_KERNELS(ctx, neighbors, search->dtype)
          ->fill_rows(ctx, search, &staged_index, distance ? &staged_distance : NULL, padding));
  SURE_TRY(sure_unstage(ctx, index, &staged_index));
  return distance ? sure_unstage(ctx, distance, &staged_distance) : SURE_OK;
}
