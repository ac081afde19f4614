/* The checks that indexing.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_INDEXING_CHECK_H
#define SURE_OPS_INDEXING_CHECK_H

#include "ops/indexing/kernels.h"
#include "runtime/error.h"

/* Checks `problem->keys` against `max_value`, which may be NULL, and sets the problem's range. On a
 * GPU that is the range which is promised, or else that of `given`, the keys' first dtype. */
SURE_MUST_CHECK sure_status sure_check_sort_keys(sure_context *ctx, sure_dtype given,
                                                 const int64_t *max_value,
                                                 sure_sort_problem *problem);

/* All arguments of sure_sampled_op(). Sets `shape` to that of its result. */
SURE_MUST_CHECK sure_status sure_check_sampled_op(sure_context *ctx, const sure_tensor *left,
                                                  const sure_tensor *right,
                                                  const sure_tensor *left_index,
                                                  const sure_tensor *right_index,
                                                  sure_arithmetic op, int64_t shape[2]);

#endif
