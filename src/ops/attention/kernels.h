/* The kernel table that the CPU and CUDA back ends fill in, for float32 and float64 arithmetic.
 * Both operators are one problem here: DCNv3's groups are heads, and its outputs are queries. */
#ifndef SURE_OPS_ATTENTION_KERNELS_H
#define SURE_OPS_ATTENTION_KERNELS_H

#include "runtime/isa.h"

enum { SURE_ATTENTION_Y, SURE_ATTENTION_X };

/* One axis of DCNv3's convolution. */
typedef struct {
  int64_t size, out_size, kernel, stride, padding, dilation;
} sure_window_axis;

/* A checked call. The tensors are contiguous, each in its own float dtype. Kernels go by the sizes
 * here and not by their shapes. */
typedef struct {
  int64_t images, pixels, queries, heads, channels, samples; /* N, S, Q, M, D, K. */
  sure_tensor value;                                         /* [N, S, M, D] */
  sure_tensor points;                                        /* [N, Q, M, K, 2], as (x, y). */
  sure_tensor weights;                                       /* [N, Q, M, K] */

  bool has_levels; /* Whether this is attention, or else DCNv3. */
  int64_t levels, points_per_level;
  const int64_t *level_shapes, *level_starts; /* Snapshots, on the call's device. */

  sure_window_axis window[2];
  double offset_scale;
  int64_t removed_tap; /* Or INT64_MAX. */
} sure_attention_problem;

/* All are contiguous. A gradient that is not wanted has no dtype. The others have that of their
 * tensor. */
typedef struct {
  sure_tensor grad_output; /* [N, Q, M, D] */
  sure_tensor value, points, weights;
} sure_attention_gradients;

/* Only check_levels() is called with a size of 0. */
typedef struct {
  /* Refuses, by sure_refuse_level(), the first level that does not lie within `value`. */
  sure_status (*check_levels)(sure_context *ctx, const sure_attention_problem *problem);
  /* `out` is a contiguous [N, Q, M, D], in the dtype of `value`. */
  sure_status (*forward)(sure_context *ctx, const sure_attention_problem *problem,
                         const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_attention_problem *problem,
                          const sure_attention_gradients *grads);
} sure_attention_kernels;

extern sure_variants sure_attention_variants;

#endif
