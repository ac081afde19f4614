/* torch.gather's rules, on the scatter family's kernel. */
#include "check/shapes.h"
#include "sureops/detect.h"
#include "sureops/scatter.h"

sure_status sure_gather(sure_context *ctx, const sure_tensor *src, int64_t dim,
                        const sure_tensor *index, sure_tensor *out) {
  SURE_BEGIN(ctx, "gather");
  SURE_TRY(sure_check_input(ctx, "src", src, SURE_ANY_RANK, SURE_ANY_DTYPE));
  SURE_TRY(sure_check_input(ctx, "index", index, SURE_ANY_RANK, SURE_INDICES));
  int axis;
  SURE_TRY(sure_check_axis(ctx, "dim", dim, "src", src, &axis));
  if (index->ndim != src->ndim)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{index} has shape %s, but {src} has shape %s; they must have one rank",
                     sure_shape_text(index).text, sure_shape_text(src).text);
  sure_tensor reached = *src;
  for (int d = 0; d < src->ndim; d++) {
    if (d == axis)
      continue;
    if (index->shape[d] > src->shape[d])
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{index} has shape %s, but {src} has shape %s; {index} may be larger only "
                       "on axis %d",
                       sure_shape_text(index).text, sure_shape_text(src).text, axis);
    reached.shape[d] = index->shape[d];
  }
  return sure_gather_slots(ctx, &reached, index, SURE_SLOTS_SCATTER, axis, NULL, NULL, out);
}
