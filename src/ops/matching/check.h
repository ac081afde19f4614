/* Argument checks of the matchings. */
#ifndef SURE_OPS_MATCHING_CHECK_H
#define SURE_OPS_MATCHING_CHECK_H

#include "algo/batch.h"
#include "ops/matching/kernels.h"
#include "sureops/matching.h"

/* Checks the shapes, lengths and values of two batches, and packs them into `pairs`. */
SURE_MUST_CHECK sure_status sure_check_cloud_pairs(sure_context *ctx, const sure_tensor *x,
                                                   const sure_tensor *y,
                                                   const sure_host_tensor *lengths_x,
                                                   const sure_host_tensor *lengths_y,
                                                   sure_cloud_pairs *pairs);

/* The same, where both clouds of a pair have one size. */
SURE_MUST_CHECK sure_status sure_check_equal_pairs(sure_context *ctx, const sure_tensor *x,
                                                   const sure_tensor *y,
                                                   const sure_host_tensor *lengths,
                                                   sure_cloud_pairs *pairs);

/* `match` is [B, m, n]. `packed` has it in the dtype of `pairs`. */
SURE_MUST_CHECK sure_status sure_check_match(sure_context *ctx, const sure_tensor *match,
                                             const sure_cloud_pairs *pairs, sure_tensor *packed);

SURE_MUST_CHECK sure_status sure_check_auction(sure_context *ctx, double eps, int64_t iterations);

#endif
