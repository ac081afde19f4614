/* The checks that overlap.c and points.c make for both the CPU and CUDA. */
#ifndef SURE_OPS_BOXES3D_CHECK_H
#define SURE_OPS_BOXES3D_CHECK_H

#include "check/shapes.h"
#include "ops/boxes3d/kernels.h"

/* `t` is [N, 7], or with `footprints` also [N, 5]. */
SURE_MUST_CHECK sure_status sure_check_rotated_boxes(sure_context *ctx, const char *name,
                                                     const sure_tensor *t, bool footprints);

/* `t` has the size of `other` along `axis`. `what` names the unit, such as "rows". */
SURE_MUST_CHECK sure_status sure_check_sizes_agree(sure_context *ctx, const char *name,
                                                   const sure_tensor *t, const char *other_name,
                                                   const sure_tensor *other, int axis,
                                                   const char *what);

/* `eps` is a finite number of at least 0. */
SURE_MUST_CHECK sure_status sure_check_overlap_eps(sure_context *ctx, double eps);

/* The points, their boxes and, unless NULL, their features, as one cloud or a batch. `rank` is 2
 * for the first alone, or SURE_ANY_RANK. */
SURE_MUST_CHECK sure_status sure_check_scenes(sure_context *ctx, const sure_tensor *points,
                                              const sure_tensor *features, const sure_tensor *boxes,
                                              int rank, double margin);

/* Sets the grid and its number of cells in `cells`. */
SURE_MUST_CHECK sure_status sure_check_roi_grid(sure_context *ctx, const int64_t *grid,
                                                int64_t count, sure_roi_cells *cells);

/* sure_output() of `dtype`, unless the caller supplies a result whose dtype is among `others`. */
SURE_MUST_CHECK sure_status sure_output_or(sure_context *ctx, const char *name, sure_tensor *out,
                                           sure_dtype dtype, unsigned others, int ndim,
                                           const int64_t *shape);

/* The dtype of the arithmetic on these two tensors. */
static inline sure_dtype sure_real_of(const sure_tensor *a, const sure_tensor *b) {
  return a->dtype == SURE_F64 || b->dtype == SURE_F64 ? SURE_F64 : SURE_F32;
}

#endif
