/* The dispatch of a sure_edge_sum, to which most operators and gradients of the family reduce. */
#ifndef SURE_OPS_GROUPING_EDGE_SUM_H
#define SURE_OPS_GROUPING_EDGE_SUM_H

#include "ops/grouping/kernels.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

/* Whether a result was asked for, and has elements. */
SURE_INLINE bool sure_is_wanted(const sure_tensor *out) { return out && sure_numel(out) > 0; }

/* Computes a sum into `out` of any layout and float dtype, if that is wanted. */
SURE_MUST_CHECK sure_status sure_sum_edges(sure_context *ctx, const sure_edge_sum *sum,
                                           const sure_tensor *out);

#endif
