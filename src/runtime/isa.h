/* Which compiled variant of a kernel file runs. */
#ifndef SURE_RUNTIME_ISA_H
#define SURE_RUNTIME_ISA_H

#include "runtime/context.h"

sure_isa_id sure_default_isa(void);

/* Fails if SUREOPS_ISA asks for something that this machine cannot run. */
SURE_MUST_CHECK sure_status sure_check_isa(sure_context *ctx);

/* sure_kernels() in cmake/kernels.cmake compiles a file once per dtype and instruction set.
 * Each copy ends with one table of functions,
 *
 *     const sure_NAME_kernels SURE_VARIANT(NAME) = {...};
 *
 * and the build lists them in `sure_NAME_variants`. */
typedef const void *const sure_variants[SURE_ISA_COUNT][SURE_DTYPE_COUNT];

#define SURE_VARIANT(name) SURE_PASTE(sure_##name##_, SURE_VARIANT_SUFFIX)

/* The back end's table of this name, which serves every dtype, or `on_cpu` if it has none. */
const void *sure_device_kernels(const sure_context *ctx, const char *name, const void *on_cpu);

static inline const void *sure_kernels_for(const sure_context *ctx, const char *name,
                                           const void *on_cpu) {
  return SURE_UNLIKELY(ctx->backend) ? sure_device_kernels(ctx, name, on_cpu) : on_cpu;
}

/* The table for this call, once an input has been checked. `dtype` must be one that the file is
 * compiled for. */
#define SURE_KERNELS(ctx, name, dtype)                                                             \
  ((const sure_##name##_kernels *)sure_kernels_for(ctx, #name,                                     \
                                                   sure_##name##_variants[(ctx)->isa][dtype]))

#endif
