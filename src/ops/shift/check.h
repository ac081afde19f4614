/* The checks that shift.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_SHIFT_CHECK_H
#define SURE_OPS_SHIFT_CHECK_H

#include "runtime/error.h"

/* All three are floats, and either all or none are float64. */
SURE_MUST_CHECK sure_status sure_shift_check_dtypes(sure_context *ctx, const sure_tensor *input,
                                                    const sure_tensor *xpos,
                                                    const sure_tensor *ypos);

/* `input` is [N, C, T, V], the positions are [C], and `stride` is at least 1. Sets `out_shape`
 * to [N, C, T / stride, V]. */
SURE_MUST_CHECK sure_status sure_shift_check_shapes(sure_context *ctx, const sure_tensor *input,
                                                    const sure_tensor *xpos,
                                                    const sure_tensor *ypos, int64_t stride,
                                                    int64_t out_shape[4]);

#endif
