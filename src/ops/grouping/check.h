/* Checks and dtype rules that the operators of the family share. */
#ifndef SURE_OPS_GROUPING_PROBLEM_H
#define SURE_OPS_GROUPING_PROBLEM_H

#include "check/shapes.h"
#include "ops/grouping/kernels.h"
#include "runtime/precision.h"

/* The dtype of a result made of these values, of which `b` and `c` may be NULL. */
sure_dtype sure_result_dtype(const sure_tensor *a, const sure_tensor *b, const sure_tensor *c,
                             bool widen);

/* Axis `a_axis` of `a` is as long as axis `b_axis` of `b`. `what` they count is such as "rows". */
SURE_MUST_CHECK sure_status sure_check_agree(sure_context *ctx, const char *what,
                                             const char *a_name, const sure_tensor *a, int a_axis,
                                             const char *b_name, const sure_tensor *b, int b_axis);

/* Checks that `index` lies in [least, rows), and makes it contiguous. `owner` is such as
 * "{features} has". */
SURE_MUST_CHECK sure_status sure_take_index(sure_context *ctx, const char *name,
                                            const sure_tensor *index, int64_t least,
                                            const char *owner, int64_t rows, sure_tensor *packed);

/* sure_output(), unless `out` is NULL. */
SURE_MUST_CHECK sure_status sure_optional_output(sure_context *ctx, const char *name,
                                                 sure_tensor *out, sure_dtype dtype, int ndim,
                                                 const int64_t *shape);

SURE_INLINE bool sure_is_wanted(const sure_tensor *out) { return out && sure_numel(out) > 0; }

/* Computes a sum into `out` of any layout and float dtype, if that is wanted. */
SURE_MUST_CHECK sure_status sure_sum_edges(sure_context *ctx, const sure_edge_sum *sum,
                                           const sure_tensor *out);

#endif
