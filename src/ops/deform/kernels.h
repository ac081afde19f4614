/* What deform.c asks of a back end. */
#ifndef SURE_OPS_DEFORM_KERNELS_H
#define SURE_OPS_DEFORM_KERNELS_H

#include "runtime/isa.h"
#include "sureops/deform.h"

enum { SURE_DEFORM_AXES = 3 };

/* One spatial axis: `size` is the input's and `out` the result's. Every coordinate, before its
 * offset is added, fits in 32 bits. */
typedef struct {
  int64_t size, out, kernel, stride, padding, dilation;
} sure_deform_axis;

/* The five tensors, or their gradients. One that is absent is NULL. Kernels get a 1-D bias. */
typedef struct {
  const sure_tensor *input, *offset, *weight, *bias, *mask;
} sure_deform_tensors;

/* A checked call. */
typedef struct {
  sure_deform_tensors given;
  sure_dtype dtype; /* What to compute in. */
  int axes;
  sure_deform_axis axis[SURE_DEFORM_AXES];
  int64_t images, channels, filters, groups, offset_groups, taps; /* N, C, M, G, Q and K. */
  int64_t cells, positions; /* In one channel of one image of the input, and of the result. */
  sure_rim rim;
} sure_deform_problem;

/* Kernels are called only if there are images. */
typedef struct {
  sure_status (*forward)(sure_context *ctx, const sure_deform_problem *problem,
                         const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_deform_problem *problem,
                          const sure_tensor *grad_output, const sure_deform_tensors *grads);
} sure_deform_kernels;

extern sure_variants sure_deform_variants;

#endif
