/* The checks that grouping.c and attention.c make for both the CPU and CUDA. */
#ifndef SURE_OPS_GROUPING_CHECK_H
#define SURE_OPS_GROUPING_CHECK_H

#include "check/shapes.h"
#include "ops/grouping/kernels.h"
#include "runtime/precision.h"

/* The dtype of a result made of these values, of which `b` and `c` may be NULL. */
sure_dtype sure_result_dtype(const sure_tensor *a, const sure_tensor *b, const sure_tensor *c,
                             bool widen);

/* Checks a->shape[a_axis] == b->shape[b_axis]. `what` names that size in the message, such as
 * "rows". */
SURE_MUST_CHECK sure_status sure_check_agree(sure_context *ctx, const char *what,
                                             const char *a_name, const sure_tensor *a, int a_axis,
                                             const char *b_name, const sure_tensor *b, int b_axis);

/* Makes a contiguous snapshot of `index`, and checks that it lies in [least, rows). `owner` says in
 * the message where `rows` comes from, such as "{features} has". */
SURE_MUST_CHECK sure_status sure_pack_checked_index(sure_context *ctx, const char *name,
                                                    const sure_tensor *index, int64_t least,
                                                    const char *owner, int64_t rows,
                                                    sure_tensor *packed);

/* sure_output(), unless `out` is NULL. */
SURE_MUST_CHECK sure_status sure_optional_output(sure_context *ctx, const char *name,
                                                 sure_tensor *out, sure_dtype dtype, int ndim,
                                                 const int64_t *shape);

/* The dtypes and shapes of sure_grouping(), and that it has features or coordinates. */
SURE_MUST_CHECK sure_status sure_check_grouping(sure_context *ctx, const sure_tensor *features,
                                                const sure_tensor *index, const sure_tensor *points,
                                                const sure_tensor *centers);

/* `grad` has this `rank` and agrees with `index`, which addresses a table of `rows` rows. Makes
 * `index` contiguous. */
SURE_MUST_CHECK sure_status sure_check_grouping_grad(sure_context *ctx, const sure_tensor *grad,
                                                     int rank, const sure_tensor *index,
                                                     int64_t rows, sure_tensor *packed);

/* `distances` is a float tensor in the shape of `index`, and `power` is finite and at least 0. */
SURE_MUST_CHECK sure_status sure_check_interpolation(sure_context *ctx, const sure_tensor *index,
                                                     const sure_tensor *distances, double power);

/* The arguments of sure_aggregation(). Fills in `inputs`, of which only the index is packed yet. */
SURE_MUST_CHECK sure_status sure_check_aggregation(sure_context *ctx, const sure_tensor *features,
                                                   const sure_tensor *position,
                                                   const sure_tensor *weight,
                                                   const sure_tensor *index,
                                                   sure_aggregation_inputs *inputs);

/* `target` and `source` are 1-D indices of one length. */
SURE_MUST_CHECK sure_status sure_check_edge_lists(sure_context *ctx, const sure_tensor *target,
                                                  const sure_tensor *source);

/* The arguments of sure_attention_relation(). Fills in `inputs`, of which only the indices are
 * packed yet. */
SURE_MUST_CHECK sure_status sure_check_relation(sure_context *ctx, const sure_tensor *query,
                                                const sure_tensor *key, const sure_tensor *weight,
                                                const sure_tensor *target,
                                                const sure_tensor *source,
                                                sure_relation_inputs *inputs);

#endif
