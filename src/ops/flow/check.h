/* The checks that flow.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_FLOW_CHECK_H
#define SURE_OPS_FLOW_CHECK_H

#include "ops/flow/kernels.h"
#include "runtime/error.h"

typedef struct {
  const int64_t *values;
  int64_t count;
} sure_flow_list;

typedef struct {
  const sure_tensor *input1, *input2;
  sure_flow_list kernel_size, patch_size, stride, padding, dilation, dilation_patch;
  bool mean;
} sure_correlation_arguments;

/* Fills in `problem`, and the shape of the result. */
SURE_MUST_CHECK sure_status sure_check_correlation(sure_context *ctx,
                                                   const sure_correlation_arguments *call,
                                                   sure_correlation_problem *problem,
                                                   int64_t out_shape[5]);

/* `input` is [N, C, H, W] within the limits, and `flow` is [N, 2, H, W]. */
SURE_MUST_CHECK sure_status sure_check_warp(sure_context *ctx, const sure_tensor *input,
                                            const sure_tensor *flow);

#endif
