/* Checks of dtypes, devices, shapes and plain parameters. None reads a tensor's elements. */
#ifndef SURE_CHECK_SHAPES_H
#define SURE_CHECK_SHAPES_H

#include "runtime/error.h"

#define SURE_ANY_RANK (-1)

/* `t` is a valid view of this rank, with a dtype in the set `dtypes`, on the device of the call's
 * first input. Every input passes through here before anything else looks at it, and `t` must
 * outlive the call. */
SURE_MUST_CHECK sure_status sure_check_input(sure_context *ctx, const char *name,
                                             const sure_tensor *t, int rank, unsigned dtypes);

/* The same for an input that must be on the CPU. */
SURE_MUST_CHECK sure_status sure_check_host_input(sure_context *ctx, const char *name,
                                                  const sure_host_tensor *t, int rank,
                                                  unsigned dtypes);

/* Whether a result is unwanted or yet to be allocated, so that a refusal cannot leave it changed.
 */
static inline bool sure_is_new(const sure_tensor *result) {
  return !result || result->dtype == SURE_NO_DTYPE;
}

/* Allocates `out` if it is zeroed; otherwise checks its dtype, device and shape, and that it
 * overlaps nothing checked so far. Call it after the other checks. */
SURE_MUST_CHECK sure_status sure_output(sure_context *ctx, const char *name, sure_tensor *out,
                                        sure_dtype dtype, int ndim, const int64_t *shape);

/* The checked view `t` overlaps neither itself nor any other argument checked so far. */
SURE_MUST_CHECK sure_status sure_check_writable(sure_context *ctx, const char *name,
                                                const sure_tensor *t);

SURE_MUST_CHECK sure_status sure_check_shape(sure_context *ctx, const char *name,
                                             const sure_tensor *t, int ndim, const int64_t *shape);

SURE_MUST_CHECK sure_status sure_check_same_dtype(sure_context *ctx, const char *name,
                                                  const sure_tensor *t, const char *other_name,
                                                  const sure_tensor *other);

/* sure_check_input() for floats of any rank, which are float64 if and only if `other` is. */
SURE_MUST_CHECK sure_status sure_check_precision(sure_context *ctx, const char *name,
                                                 const sure_tensor *t, const char *other_name,
                                                 const sure_tensor *other);

/* Turns `dim`, which may count from the end, into an axis of `t`. */
SURE_MUST_CHECK sure_status sure_check_axis(sure_context *ctx, const char *name, int64_t dim,
                                            const char *tensor_name, const sure_tensor *t,
                                            int *axis);

/* sure_check_precision(), and a shape that follows from that of `other`. The message gives both. */
SURE_MUST_CHECK sure_status sure_check_companion(sure_context *ctx, const char *name,
                                                 const sure_tensor *t, const char *other_name,
                                                 const sure_tensor *other, int ndim,
                                                 const int64_t *shape);

SURE_MUST_CHECK sure_status sure_check_at_least(sure_context *ctx, const char *name, int64_t value,
                                                int64_t least);

/* amount <= limit. `what` is the unit in the message, such as "rows". */
SURE_MUST_CHECK sure_status sure_check_amount(sure_context *ctx, const char *name, int64_t amount,
                                              const char *what, int64_t limit);

/* `value` is not NaN. */
SURE_MUST_CHECK sure_status sure_check_number(sure_context *ctx, const char *name, double value);

/* `value` is one of the `count` members of its enum. */
SURE_MUST_CHECK sure_status sure_check_enum(sure_context *ctx, const char *name, int value,
                                            int count);

#endif
