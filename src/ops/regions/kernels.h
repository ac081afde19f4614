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

extern sure_variants sure_roi_variants, sure_focal_loss_variants, sure_pixel_boxes_variants;

#endif
