/* Whole-tensor copies between layouts and between the dtypes in SURE_REALS. */
#ifndef SURE_RUNTIME_COPY_H
#define SURE_RUNTIME_COPY_H

#include "runtime/context.h"

/* Copies `from` into `to` of the same shape, converting as runtime/rows.h describes. Either may be
 * on the host while the call is on a GPU; a copy to the host waits for the stream. */
SURE_MUST_CHECK sure_status sure_copy(sure_context *ctx, const sure_tensor *to,
                                      const sure_tensor *from);

SURE_MUST_CHECK sure_status sure_zero(sure_context *ctx, const sure_tensor *t);

/* `t` as a contiguous tensor of `dtype`: itself if it is one, else a copy in scratch memory on
 * the device of `t`. On the CPU its data is never NULL, even if it is empty. */
SURE_MUST_CHECK sure_status sure_pack(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                                      sure_tensor *packed);

/* For a kernel that can write only contiguous `dtype`: `staged` is `out` if that is one, else
 * scratch memory. sure_unstage() then copies it to `out` if need be. */
SURE_MUST_CHECK sure_status sure_stage(sure_context *ctx, const sure_tensor *out, sure_dtype dtype,
                                       sure_tensor *staged);
SURE_MUST_CHECK sure_status sure_unstage(sure_context *ctx, const sure_tensor *out,
                                         const sure_tensor *staged);

#endif
