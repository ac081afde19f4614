/* The checks that pooling.c makes for both the CPU and CUDA. Each fills its part of `layer` with
 * the caller's views. */
#ifndef SURE_OPS_POOLING_CHECK_H
#define SURE_OPS_POOLING_CHECK_H

#include "ops/pooling/kernels.h"
#include "runtime/error.h"

/* `input` is [E, K], and `weight` and `bias` fit it. This check comes first. */
SURE_MUST_CHECK sure_status sure_mlp_check_linear(sure_context *ctx, const sure_tensor *input,
                                                  const sure_tensor *weight,
                                                  const sure_tensor *bias, sure_mlp_layer *layer);

/* The four are [K] or NULL, and none is given without `normalize`. */
SURE_MUST_CHECK sure_status sure_mlp_check_norm(
    sure_context *ctx, bool normalize, const sure_tensor *mean, const sure_tensor *variance,
    const sure_tensor *norm_weight, const sure_tensor *norm_bias, sure_mlp_layer *layer);

/* `index` is [E], with values below `groups`, which the argument `owner` sets. */
SURE_MUST_CHECK sure_status sure_mlp_check_index(sure_context *ctx, const sure_tensor *index,
                                                 int64_t groups, const char *owner,
                                                 sure_mlp_layer *layer);

#endif
