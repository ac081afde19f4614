/* The kernel tables that the CPU and CUDA back ends fill in. Unless said otherwise, tensors have
 * any strides and any float dtype of the call's precision. Images have elements, and a gradient
 * that is not wanted is NULL. */
#ifndef SURE_OPS_FLOW_KERNELS_H
#define SURE_OPS_FLOW_KERNELS_H

#include "ops/flow/formulas.h"
#include "runtime/isa.h"
#include "sureops/flow.h"

typedef struct {
  sure_tensor input1, input2;
  sure_correlation_axis y, x;
  double scale; /* Of the sums. */
} sure_correlation_problem;

/* One for each working dtype. */
typedef struct {
  sure_status (*forward)(sure_context *ctx, const sure_correlation_problem *problem,
                         const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_correlation_problem *problem,
                          const sure_tensor *grad_output, const sure_tensor *grad_input1,
                          const sure_tensor *grad_input2);
} sure_correlation_kernels;

/* An int32 holds the offsets within a plane of `input`. */
typedef struct {
  sure_tensor input, flow;
  bool nearest;
} sure_warp_problem;

/* One for each dtype of `input`. */
typedef struct {
  sure_status (*forward)(sure_context *ctx, const sure_warp_problem *problem,
                         const sure_tensor *out);
  /* `grad_input` is contiguous, in the working dtype. With `nearest`, `grad_flow` is NULL. */
  sure_status (*backward)(sure_context *ctx, const sure_warp_problem *problem,
                          const sure_tensor *grad_output, const sure_tensor *grad_input,
                          const sure_tensor *grad_flow);
} sure_warp_kernels;

/* One for each working dtype. */
typedef struct {
  sure_status (*forward)(sure_context *ctx, const sure_tensor *input, const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_tensor *grad_output,
                          const sure_tensor *input, const sure_tensor *output,
                          const sure_tensor *grad_input);
} sure_channel_norm_kernels;

extern sure_variants sure_correlation_variants, sure_warp_variants, sure_channel_norm_variants;

#endif
