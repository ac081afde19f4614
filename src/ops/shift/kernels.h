/* The kernel table that the CPU and CUDA back ends fill in, one for each float dtype. */
#ifndef SURE_OPS_SHIFT_KERNELS_H
#define SURE_OPS_SHIFT_KERNELS_H

#include "runtime/isa.h"
#include "sureops/shift.h"

/* A checked call. `input` has the kernel table's dtype and any strides. The positions are
 * contiguous, in the working dtype: float64 for float64, else float32. */
typedef struct {
  sure_tensor input, xpos, ypos;
  int64_t stride; /* At most T + 1. */
  bool adds_half; /* Whether 0.5 is added to ypos. */
} sure_shift_problem;

/* `grad_output` has the kernel table's dtype and any strides. The other three tensors are the
 * gradients to write. They are contiguous: `input` in the table's dtype, the positions in the
 * working dtype. One that is not wanted has no dtype. */
typedef struct {
  sure_tensor grad_output, input, xpos, ypos;
  sure_position_grad kind;
} sure_shift_gradients;

typedef struct {
  /* `out` is contiguous, and has elements. */
  sure_status (*forward)(sure_context *ctx, const sure_shift_problem *problem,
                         const sure_tensor *out);
  /* C is at least 1. Any other size may be 0. */
  sure_status (*backward)(sure_context *ctx, const sure_shift_problem *problem,
                          const sure_shift_gradients *grads);
} sure_shift_kernels;

extern sure_variants sure_shift_variants;

#endif
