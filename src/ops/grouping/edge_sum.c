#include "ops/grouping/edge_sum.h"

#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  if (!sure_is_wanted(out))
    return SURE_OK;
  if (sum->edges == 0)
    return sure_zero(ctx, out);
  SURE_SCRATCH_SCOPE(ctx);
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, sure_working_dtype(out->dtype), &staged));
  SURE_TRY(SURE_KERNELS(ctx, edge_sum, staged.dtype)->sum(ctx, sum, &staged));
  return sure_unstage(ctx, out, &staged);
}
