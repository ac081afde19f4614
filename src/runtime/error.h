/* Error messages. One names the operator, argument, position, value and rule:
 *
 *     segment_sum_csr: indptr[2] is 9, but src has 7 rows; offsets must lie in [0, 7] */
#ifndef SURE_RUNTIME_ERROR_H
#define SURE_RUNTIME_ERROR_H

#include <inttypes.h>

#include "runtime/context.h"

/* Records a failure. Write an argument's name in braces, "{src} is empty", and it appears as
 * the caller knows it (sure_set_caller). Every failure must pass through here. */
void sure_record_failure(sure_context *ctx, sure_status status, const char *format, ...)
    __attribute__((cold, format(printf, 3, 4)));

/* A macro, so that compilers and analysers see which status comes back. */
#define sure_fail(ctx, status, ...) (sure_record_failure(ctx, status, __VA_ARGS__), status)

/* Short text by value, for use within one sure_fail(): `sure_shape_text(src).text`. */
typedef struct {
  char text[200];
} sure_text;

sure_text sure_sizes_text(int ndim, const int64_t *shape); /* (3, 4) */
sure_text sure_shape_text(const sure_tensor *t);
sure_text sure_position_text(const sure_tensor *t, int64_t element); /* [1, 2], row-major */
sure_text sure_device_text(sure_device device);                      /* cuda:0 */
sure_text sure_dtypes_text(unsigned set);                            /* int32 or int64 */
sure_text sure_bytes_text(double bytes);                             /* 4.4 TB */

#endif
