/* The entry point of sampling from a matrix of distances, with its checks. */
#include "check/shapes.h"
#include "ops/sampling/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "sureops/sampling.h"

sure_status sure_fps_distances(sure_context *ctx, const sure_tensor *distances, int64_t count,
                               bool int32, sure_tensor *out) {
  SURE_BEGIN(ctx, "fps_distances");
  SURE_TRY(sure_check_input(ctx, "distances", distances, SURE_ANY_RANK, SURE_FLOATS));
  if (distances->ndim != 3 || distances->shape[1] != distances->shape[2])
    return sure_fail(ctx, SURE_BAD_SHAPE, "{distances} has shape %s; expected (clouds, n, n)",
                     sure_shape_text(distances).text);
  SURE_TRY(sure_check_at_least(ctx, "count", count, 0));
  const int64_t shape[] = {distances->shape[0], count};
  if (shape[0] > 0 && count > 0 && distances->shape[1] == 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{count} is %" PRId64 ", but {distances} has no points to sample", count);
  sure_blame_size(ctx, "{count}", count);
  SURE_TRY(sure_output(ctx, "out", out, int32 ? SURE_I32 : SURE_I64, 2, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, out->dtype, &staged));
  sure_blame_size(ctx, NULL, 0);
  SURE_TRY(SURE_KERNELS(ctx, fps_distances, distances->dtype)->sample(ctx, distances, &staged));
  return sure_unstage(ctx, out, &staged);
}
