/* The kernel tables that the CPU and CUDA back ends fill in. */
#ifndef SURE_OPS_REGIONS_KERNELS_H
#define SURE_OPS_REGIONS_KERNELS_H

#include "runtime/isa.h"
#include "sureops/regions.h"

enum { SURE_ROI_Y, SURE_ROI_X, SURE_ROI_COLUMNS = 5 };

typedef struct {
  sure_tensor rois; /* [K, 5], of any real dtype and strides. */
  int64_t images, channels, size[2], bins[2];
  double scale;
  bool pools; /* Whether this is RoIPool, or else RoIAlign. */
  bool rounded, aligned;
  int64_t sampling_ratio;
} sure_roi_problem;

/* For each float dtype, which all features have. Results are contiguous, and `grad_output` and
 * `argmax` too. Only check_rois() is called with a size of 0. */
typedef struct {
  /* Refuses, by sure_refuse_roi(), the first RoI that fails sure_roi_is_valid(). It comes first,
   * and may replace `rois` with a snapshot. */
  sure_status (*check_rois)(sure_context *ctx, sure_roi_problem *problem);
  /* `input` has any strides. Only RoIPool has `argmax`, which is int32. */
  sure_status (*forward)(sure_context *ctx, const sure_roi_problem *problem,
                         const sure_tensor *input, const sure_tensor *out,
                         const sure_tensor *argmax);
  /* `argmax` is int32 or int64, and is checked again as it is used. */
  sure_status (*backward)(sure_context *ctx, const sure_roi_problem *problem,
                          const sure_tensor *grad_output, const sure_tensor *argmax,
                          const sure_tensor *grad_input);
  /* RoIAlign by maximum, for float32 and float64 only. `winners` is two tensors: y, then x. */
  sure_status (*forward_max)(sure_context *ctx, const sure_roi_problem *problem,
                             const sure_tensor *input, const sure_tensor *out,
                             const sure_tensor *winners);
  sure_status (*backward_max)(sure_context *ctx, const sure_roi_problem *problem,
                              const sure_tensor *grad_output, const sure_tensor *winners,
                              const sure_tensor *grad_input);
  /* Sets every element of `t`: int32, float32 or float64, of any size and strides. */
  sure_status (*fill)(sure_context *ctx, const sure_tensor *t, int64_t value);
} sure_roi_kernels;

/* A tensor that is absent has no dtype. The others are contiguous, each in its own dtype. */
typedef struct {
  sure_tensor inputs; /* It has elements. */
  /* In the shape of `inputs`, or else a snapshot of each row's class, as int64. */
  sure_tensor targets;
  sure_tensor weight; /* In the working dtype. */
  bool has_classes;
  int64_t first_class;
  double positive_factor, negative_factor, gamma;
  bool reduces;
  double scale; /* Of the sum. */
} sure_focal_problem;

typedef struct {
  sure_tensor grad_output; /* One number for all if it is 0-D. */
  sure_tensor inputs, targets;
} sure_focal_gradients;

/* For float32 and float64 arithmetic. */
typedef struct {
  /* `out` has the dtype of `inputs`. */
  sure_status (*forward)(sure_context *ctx, const sure_focal_problem *problem,
                         const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_focal_problem *problem,
                          const sure_focal_gradients *grads);
} sure_focal_loss_kernels;

/* For float32 and float64 arithmetic. Both tensors are contiguous, and have elements. */
typedef struct {
  /* Adds 1 to the last two columns of [N, 4]. */
  sure_status (*include_last_pixel)(sure_context *ctx, const sure_tensor *boxes);
  /* Sorts distinct int64 values below `bound`. */
  sure_status (*sort_indices)(sure_context *ctx, const sure_tensor *indices, int64_t bound);
} sure_pixel_boxes_kernels;

/* `boxes` and `scores` are contiguous, in the table's dtype, and have elements. */
typedef struct {
  sure_tensor boxes, scores;
  sure_tensor idxs; /* Of any real dtype and strides, or absent. */
  sure_decay method;
  double iou_threshold, sigma, min_score;
  bool pixels;
} sure_soft_nms_problem;

/* For float32 and float64 arithmetic. */
typedef struct {
  /* Both results have room for all boxes. Their first `*kept` entries are filled. */
  sure_status (*suppress)(sure_context *ctx, const sure_soft_nms_problem *problem, int64_t *keep,
                          void *kept_scores, int64_t *kept);
} sure_soft_nms_kernels;

/* All tensors are contiguous, in the table's dtype, and have elements. */
typedef struct {
  sure_tensor rows;    /* [N, 4]: the first boxes. */
  sure_tensor columns; /* [4, M]: the second boxes, transposed. */
  sure_tensor out;     /* [N, M], or [N] if they are aligned. */
  sure_overlap_base base;
  bool pixels;
} sure_overlaps_problem;

/* For float32 and float64 arithmetic. */
typedef struct {
  sure_status (*compare)(sure_context *ctx, const sure_overlaps_problem *problem);
} sure_overlaps_kernels;

extern sure_variants sure_roi_variants, sure_focal_loss_variants, sure_pixel_boxes_variants,
    sure_soft_nms_variants, sure_overlaps_variants;

#endif
