/* Points given as [N, ...], where all further axes together are a point's coordinates. */
#ifndef SURE_CHECK_FLAT_POINTS_H
#define SURE_CHECK_FLAT_POINTS_H

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static inline int64_t sure_flat_width(const sure_tensor *points) {
  int64_t width = 1;
  for (int d = 1; d < points->ndim; d++)
    width *= points->shape[d];
  return width;
}

/* Checks the view, but not its values. */
SURE_MUST_CHECK static inline sure_status
sure_check_flat_points(sure_context *ctx, const char *name, const sure_tensor *points) {
  SURE_TRY(sure_check_input(ctx, name, points, SURE_ANY_RANK, SURE_REALS));
  if (points->ndim > 0 && sure_flat_width(points) > 0)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} is %d-D, with shape %s; expected (points, coordinates), with at least "
                   "one coordinate",
                   name, (int)points->ndim, sure_shape_text(points).text);
}

/* Views contiguous points as [N, D]. */
static inline void sure_flatten_points(sure_tensor *packed) {
  packed->shape[1] = packed->stride[0] = sure_flat_width(packed);
  packed->stride[1] = 1;
  packed->ndim = 2;
}

/* Checks that the points are finite. `packed` has them as a contiguous [N, D] in the dtype that
 * they compute in. */
SURE_MUST_CHECK static inline sure_status sure_pack_flat_points(sure_context *ctx, const char *name,
                                                                const sure_tensor *points,
                                                                sure_tensor *packed) {
  /* Packing comes first, as it refuses an absurd broadcast at once. */
  SURE_TRY(sure_pack(ctx, points, sure_point_dtype(points->dtype), packed));
  SURE_TRY(sure_check_finite(ctx, name, points));
  sure_flatten_points(packed);
  return SURE_OK;
}

#endif
