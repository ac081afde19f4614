/* What shift.c asks of a back end. */
#ifndef SURE_OPS_SHIFT_KERNELS_H
#define SURE_OPS_SHIFT_KERNELS_H

#include "runtime/isa.h"
#include "sureops/shift.h"

/* A checked call. `input` has the table's dtype and any strides. The positions are contiguous, in
 * the computing dtype. */
typedef struct {
  sure_tensor input, xpos, ypos;
  int64_t stride; /* At most T + 1. */
  bool adds_half; /* To ypos. */
} sure_shift_problem;

/* `grad_output` is like `input`. The results are contiguous: `input` in the table's dtype, the
 * others in the computing dtype. One that is not wanted has no dtype. */
typedef struct {
  sure_tensor grad_output, input, xpos, ypos;
  sure_position_grad kind;
} sure_shift_gradients;

typedef struct {
  /* `out` is contiguous, and has elements. */
  sure_status (*forward)(sure_context *ctx, const sure_shift_problem *problem,
                         const sure_tensor *out);
  /* There is a channel, but any other size may be 0. */
  sure_status (*backward)(sure_context *ctx, const sure_shift_problem *problem,
                          const sure_shift_gradients *grads);
} sure_shift_kernels;

extern sure_variants sure_shift_variants;

#endif
