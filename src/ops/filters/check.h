/* The checks that filters.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_FILTERS_CHECK_H
#define SURE_OPS_FILTERS_CHECK_H

#include "ops/filters/kernels.h"
#include "runtime/error.h"

/* One axis of sure_upfirdn2d(), as the caller gave it. */
typedef struct {
  int64_t up, down, pad0, pad1;
} sure_fir_settings;

/* Fills in the axes of `problem`. */
SURE_MUST_CHECK sure_status sure_check_upfirdn(sure_context *ctx, const sure_tensor *input,
                                               const sure_tensor *kernel, sure_fir_settings x,
                                               sure_fir_settings y, bool channels_last,
                                               sure_upfirdn_problem *problem);

/* `t` is a float tensor [N, C, ...], and both numbers are finite. */
SURE_MUST_CHECK sure_status sure_check_activation(sure_context *ctx, const char *name,
                                                  const sure_tensor *t, double negative_slope,
                                                  double scale);

#endif
