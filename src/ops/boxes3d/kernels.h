/* The kernel tables that overlap.c and points.c dispatch to, on the CPU or a GPU.
 *
 * A table is chosen by the dtype of the arithmetic, float32 or float64, called "real" here. Unless
 * stated, tensors are contiguous and real. */
#ifndef SURE_OPS_BOXES3D_KERNELS_H
#define SURE_OPS_BOXES3D_KERNELS_H

#include "check/values.h"
#include "runtime/isa.h"
#include "sureops/boxes3d.h"

/* How two boxes are compared. */
typedef struct {
  bool volumes, ignore_heading;
  sure_overlap_mode mode;
  double eps;
} sure_overlap_rule;

typedef struct {
  /* `out` has elements. It is [N, M], or [N] for aligned pairs. */
  sure_status (*iou)(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                     sure_overlap_rule rule, const sure_tensor *out);
} sure_rotated_iou_kernels;

typedef struct {
  /* Fills the first `*kept` entries of `keep` [N], for N >= 1. `scores` has any dtype and strides,
   * or is NULL. */
  sure_status (*nms)(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                     sure_overlap_rule rule, double threshold, int64_t *keep, int64_t *kept);
} sure_rotated_nms_kernels;

/* A batch of clouds with their boxes. */
typedef struct {
  sure_tensor points;   /* [B, P, 3], of any dtype and strides. */
  sure_tensor boxes;    /* [B, N, 7]. */
  sure_tensor features; /* [B, P, C], for pooling. */
  double margin;
} sure_scenes;

/* Each result has elements. */
typedef struct {
  sure_status (*first_box)(sure_context *ctx, const sure_scenes *scenes, int64_t *out);
  sure_status (*mask)(sure_context *ctx, const sure_scenes *scenes, uint8_t *out);
} sure_box_points_kernels;

/* The tensors of RoI-aware pooling, as [N, cells, ...]. `argmax` and `lists` may be NULL. */
typedef struct {
  int64_t boxes, cells, channels, max_points, grid[3];
  sure_cell_reduce reduce;
  void *pooled; /* In the backward pass, its gradient. */
  int32_t *argmax, *lists;
} sure_roi_cells;

/* There is at least one box. */
typedef struct {
  /* B is 1. */
  sure_status (*roiaware)(sure_context *ctx, const sure_scenes *scenes, const sure_roi_cells *out);
  /* Checks the values of `argmax` or `lists` before it writes. `grid` is not set. */
  sure_status (*roiaware_backward)(sure_context *ctx, const sure_roi_cells *cells,
                                   const sure_tensor *grad_features);
  sure_status (*roipoint)(sure_context *ctx, const sure_scenes *scenes, int64_t samples,
                          void *pooled, uint8_t *empty);
} sure_roi_pool3d_kernels;

/* The backward pass reads `lists` if it is set, else `argmax`. A cell has a row of either. */
SURE_INLINE int64_t sure_cell_row_length(const sure_roi_cells *cells) {
  return cells->lists ? 1 + cells->max_points : cells->channels;
}

SURE_INLINE const int32_t *sure_cell_row(const sure_roi_cells *cells, int64_t cell) {
  return (cells->lists ? cells->lists : cells->argmax) + cell * sure_cell_row_length(cells);
}

/* The first entry of a cell's row that is out of range, or -1. */
SURE_INLINE int64_t sure_bad_cell_entry(const sure_roi_cells *cells, int64_t cell, int64_t points) {
  const int32_t *row = sure_cell_row(cells, cell);
  const int64_t is_list = cells->lists != NULL;
  const int64_t used = is_list ? SURE_READ_ONCE(row) : cells->channels;
  if (is_list && !sure_in_range(used, 1 + cells->max_points))
    return 0;
  for (int64_t slot = is_list; slot < is_list + used; slot++)
    if (row[slot] < is_list - 1 || row[slot] >= points)
      return slot;
  return -1;
}

/* The message for that entry. `length` is that of a row of `lists`, or 0 for `argmax`. */
static inline sure_status sure_refuse_cell_entry(sure_context *ctx, int64_t cell, int64_t slot,
                                                 int64_t value, int64_t length, int64_t points) {
  if (length && slot == 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "cell %" PRId64 " of {lists} has the length %" PRId64 ", but only %" PRId64
                     " slots; it must lie in [0, %" PRId64 "]",
                     cell, value, length, length - 1);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "entry %" PRId64 " of cell %" PRId64 " of {%s} is %" PRId64
                   ", but {features} has %" PRId64 " rows; it must lie in [%d, %" PRId64 "]",
                   slot, cell, length ? "lists" : "argmax", value, points, length ? 0 : -1,
                   points - 1);
}

extern sure_variants sure_rotated_iou_variants, sure_rotated_nms_variants, sure_box_points_variants,
    sure_roi_pool3d_variants;

#endif
