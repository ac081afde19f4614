/* The CUDA back end: a library of its own, loaded for the first tensor that needs it.
 *
 * That library links its own copy of the runtime, which is safe because a call's state is all in
 * the context. */
#ifndef SURE_RUNTIME_DEVICE_H
#define SURE_RUNTIME_DEVICE_H

#include "check/values.h"

typedef struct sure_backend {
  const char *version;
  size_t context_size;

  const char *(*why_unusable)(int index); /* NULL if the device can run the kernels. */
  bool (*has_operator)(const char *name);
  const void *(*find_kernels)(const char *name);

  /* `enter` makes ctx->device current. `leave` ends each call after that, nested ones too. */
  sure_status (*enter)(sure_context *ctx);
  void (*leave)(const sure_call *call);
  sure_status (*report_faults)(sure_context *ctx);

  int64_t (*memory_size)(int index);
  /* In the order of `stream`. With `any_stream`, others may still use the memory, so that waits. */
  void *(*allocate)(int index, void *stream, size_t bytes);
  void (*release)(int index, void *stream, void *memory, bool any_stream);

  /* As in runtime/copy.h and check/values.h, for tensors that have elements. */
  sure_status (*copy)(sure_context *ctx, const sure_tensor *to, const sure_tensor *from);
  sure_status (*zero)(sure_context *ctx, const sure_tensor *t);
  sure_status (*check_indices)(sure_context *ctx, const char *name, const sure_tensor *t,
                               const sure_index_rule *rule, sure_index_summary *summary);
  sure_status (*check_floats)(sure_context *ctx, const char *name, const sure_tensor *t,
                              bool allow_infinity);
  sure_status (*await_checks)(sure_context *ctx);

  /* Scratch memory on ctx->device, or NULL. It is returned in the reverse order. */
  void *(*take_scratch)(sure_context *ctx, int64_t bytes);
  void (*return_scratch)(sure_context *ctx, void *memory);
} sure_backend;

/* The kernel tables that each operator can reach, from cmake/operator_tables.cmake. Both lists end
 * with NULL. */
typedef struct {
  const char *name;
  const char *const *tables;
} sure_operator_tables;
extern const sure_operator_tables sure_tables_of_operators[];

/* NULL if it cannot be loaded. */
const sure_backend *sure_load_backend(void);

/* Moves the call to the device of its first input, `name`. Sets ctx->lacks_kernels if the CPU
 * could serve the call instead. */
SURE_MUST_CHECK sure_status sure_enter_device(sure_context *ctx, const char *name,
                                              sure_device device);

/* A test build of the library can take over calls on CPU tensors (tests/cuda/mirror.cu). This is
 * its entry, or NULL unless SUREOPS_CUDA_LIBRARY names such a build. */
typedef sure_status (*sure_mirror)(const void *binding, sure_context *ctx, const void *values);
sure_mirror sure_find_mirror(void);

/* `t` itself if it is on the host, else a contiguous copy in the host's scratch memory. */
SURE_MUST_CHECK sure_status sure_on_host(sure_context *ctx, const sure_tensor *t,
                                         sure_tensor *host);

/* Memory from the context's allocator that the call does not track: the caller releases it. */
void *sure_allocate(const sure_context *ctx, sure_device device, int64_t bytes);
void sure_release(const sure_context *ctx, sure_device device, void *memory);

/* The error messages of check/values.h, for the bad value at row-major position `element`. */
sure_status sure_refuse_index(sure_context *ctx, const char *name, const sure_tensor *t,
                              const sure_index_rule *rule, int64_t element, int64_t value,
                              int64_t previous);
sure_status sure_refuse_float(sure_context *ctx, const char *name, const sure_tensor *t,
                              bool allow_infinity, int64_t element, double value);

/* `t` with its broadcast axes cut to size 1. The first bad element of `t` is also in this view. */
static inline sure_tensor sure_distinct(const sure_tensor *t) {
  sure_tensor distinct = *t;
  for (int d = 0; d < t->ndim; d++)
    distinct.shape[d] = t->stride[d] ? t->shape[d] : 1;
  return distinct;
}

#endif
