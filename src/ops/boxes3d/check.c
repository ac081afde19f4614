/* The checks of the boxes3d family. Boxes and points may have any values. */
#include "ops/boxes3d/check.h"

#include <math.h>

enum { MAX_BOXES = 1 << 26, MAX_CELLS_PER_AXIS = 1 << 20 };

sure_status sure_check_rotated_boxes(sure_context *ctx, const char *name, const sure_tensor *t,
                                     bool footprints) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS));
  if (t->ndim != 2 || !(t->shape[1] == 7 || (footprints && t->shape[1] == 5)))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has shape %s; expected (N, 7), with rows of x, y, z, dx, dy, dz, "
                     "heading%s",
                     name, sure_shape_text(t).text,
                     footprints ? ", or (N, 5) without z and dz" : "");
  return sure_check_amount(ctx, name, t->shape[0], "rows", MAX_BOXES);
}

sure_status sure_check_sizes_agree(sure_context *ctx, const char *name, const sure_tensor *t,
                                   const char *other_name, const sure_tensor *other, int axis,
                                   const char *what) {
  if (t->shape[axis] == other->shape[axis])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has %" PRId64 " %s, but {%s} has %" PRId64 "; they must match", name,
                   t->shape[axis], what, other_name, other->shape[axis]);
}

sure_status sure_check_overlap_eps(sure_context *ctx, double eps) {
  SURE_TRY(sure_check_number(ctx, "eps", eps));
  if (eps >= 0 && isfinite(eps))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{eps} is %g; it must be finite and at least 0", eps);
}

/* `t` has `rank` axes, of which the last has `columns` entries, or any number if that is 0. */
static sure_status check_rows(sure_context *ctx, const char *name, const sure_tensor *t, int rank,
                              int64_t columns, const char *expected) {
  if (t->ndim == rank && (!columns || t->shape[rank - 1] == columns))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected (%s%s)", name,
                   sure_shape_text(t).text, rank == 3 ? "B, " : "", expected);
}

sure_status sure_check_scenes(sure_context *ctx, const sure_tensor *points,
                              const sure_tensor *features, const sure_tensor *boxes, int rank,
                              double margin) {
  SURE_TRY(sure_check_input(ctx, "points", points, SURE_ANY_RANK, SURE_REALS));
  if (rank == SURE_ANY_RANK)
    rank = points->ndim >= 3 ? 3 : 2;
  SURE_TRY(check_rows(ctx, "points", points, rank, 3, "P, 3"));
  SURE_TRY(sure_check_amount(ctx, "points", points->shape[rank - 2], "rows", INT32_MAX));
  SURE_TRY(sure_check_input(ctx, "boxes", boxes, SURE_ANY_RANK, SURE_REALS));
  SURE_TRY(check_rows(ctx, "boxes", boxes, rank, 7, "N, 7"));
  SURE_TRY(sure_check_amount(ctx, "boxes", boxes->shape[rank - 2], "rows", MAX_BOXES));
  if (rank == 3)
    SURE_TRY(sure_check_sizes_agree(ctx, "boxes", boxes, "points", points, 0, "clouds"));
  if (features) {
    SURE_TRY(sure_check_input(ctx, "features", features, SURE_ANY_RANK, SURE_FLOATS));
    SURE_TRY(check_rows(ctx, "features", features, rank, 0, "P, C"));
    for (int axis = 0; axis < rank - 1; axis++)
      SURE_TRY(sure_check_sizes_agree(ctx, "features", features, "points", points, axis,
                                      axis == rank - 2 ? "rows" : "clouds"));
  }
  return sure_check_number(ctx, "margin", margin);
}

sure_status sure_check_roi_grid(sure_context *ctx, const int64_t *grid, int64_t count,
                                sure_roi_cells *cells) {
  if (!grid || count != 3)
    return sure_fail(ctx, SURE_BAD_VALUE, "{grid} has length %" PRId64 "; expected 3",
                     grid ? count : 0);
  cells->cells = 1;
  for (int axis = 0; axis < 3; axis++) {
    const int64_t size = cells->grid[axis] = grid[axis];
    if (size < 1 || size > MAX_CELLS_PER_AXIS)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{grid} has %" PRId64 " cells along %c; that must lie in [1, %d]", size,
                       'x' + axis, MAX_CELLS_PER_AXIS);
    cells->cells *= size;
  }
  return sure_check_amount(ctx, "grid", cells->cells, "cells", INT32_MAX);
}

sure_status sure_output_or(sure_context *ctx, const char *name, sure_tensor *out, sure_dtype dtype,
                           unsigned others, int ndim, const int64_t *shape) {
  const bool is_other = out && sure_dtype_in(out->dtype, others);
  return sure_output(ctx, name, out, is_other ? out->dtype : dtype, ndim, shape);
}
