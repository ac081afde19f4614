/* Scratch memory and results. Call these from the calling thread, never from a task. */
#ifndef SURE_RUNTIME_MEMORY_H
#define SURE_RUNTIME_MEMORY_H

#include "runtime/context.h"

/* Uninitialised memory on `device`, aligned to a cache line, that lives until the operator or
 * the enclosing SURE_SCRATCH_SCOPE ends. `pointer` is the address of any pointer. */
SURE_MUST_CHECK sure_status sure_scratch_on(sure_context *ctx, sure_device device, int64_t count,
                                            int64_t element_size, void *pointer);

/* Points `pointer` at `count` new elements in host memory. Compute `count` with
 * sure_size_mul() and sure_size_add(). */
#define SURE_SCRATCH(ctx, pointer, count)                                                          \
  sure_scratch_on(ctx, SURE_HOST, count, sizeof *(pointer), (void *)&(pointer))

/* A contiguous scratch tensor on the call's device. */
SURE_MUST_CHECK sure_status sure_scratch_tensor(sure_context *ctx, sure_dtype dtype, int ndim,
                                                const int64_t *shape, sure_tensor *tensor);

/* Releases all scratch memory newer than `keep`. */
void sure_release_scratch(sure_context *ctx, struct sure_block *keep);

typedef struct {
  sure_context *ctx;
  struct sure_block *keep;
} sure_scratch_scope;

static inline void sure_end_scratch_scope(const sure_scratch_scope *scope) {
  sure_release_scratch(scope->ctx, scope->keep);
}

/* Scratch memory taken after this statement is released at the end of the block. */
#define SURE_SCRATCH_SCOPE(context)                                                                \
  const sure_scratch_scope sure_this_scope                                                         \
      __attribute__((cleanup(sure_end_scratch_scope), unused)) = {context, (context)->scratch}

/* Allocates a contiguous result on the call's device. Operators use sure_output(). */
SURE_MUST_CHECK sure_status sure_new_result(sure_context *ctx, const char *name, sure_dtype dtype,
                                            int ndim, const int64_t *shape, sure_tensor *result);

/* Names the argument to blame if a later allocation is absurd: "dim_size is 1099511627776, so
 * out needs 4.4 TB, ...". `owner` is a literal such as "{dim_size}". */
SURE_INLINE void sure_blame_size(sure_context *ctx, const char *owner, int64_t value) {
  ctx->size_owner = owner;
  ctx->size_value = value;
}

#endif
