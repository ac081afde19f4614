/* The context's fields, and SURE_BEGIN, which sets up and cleans up every operator call. */
#ifndef SURE_RUNTIME_CONTEXT_H
#define SURE_RUNTIME_CONTEXT_H

#include "runtime/tensor.h"

enum { SURE_MESSAGE_SIZE = 1024, SURE_MAX_ARGUMENTS = 24, SURE_MAX_THREADS = 256 };

typedef enum {
  SURE_ISA_BASELINE,
  SURE_ISA_AVX2,
  SURE_ISA_AVX512,
  SURE_ISA_NEON,
  SURE_ISA_COUNT, /* Also stands for "SUREOPS_ISA names one that cannot run". */
} sure_isa_id;

/* A tensor that has passed its checks in this call. */
typedef struct {
  const char *name;
  const sure_tensor *view;
  bool allocated; /* By this call, which frees it if it fails. */
} sure_argument;

struct sure_context {
  /* Settings. */
  int threads;
  sure_isa_id isa;
  int64_t memory_limit;
  bool huge_pages;
  const char *caller;
  sure_allocator allocator;
  sure_launcher launch;
  void *launch_user;
  bool (*stop)(void *user);
  void *stop_user;
  struct sure_pool *pool;
  void *stream;
  sure_faults faults;
  bool deterministic;
  sure_multiplier multiply;
  void *multiply_user;

  /* The call in progress. */
  const char *operator_name;
  int depth;
  sure_status status;
  sure_device device;
  const char *device_owner; /* The argument that decided `device`. */
  const char *size_owner;   /* See sure_blame_size(). */
  int64_t size_value;
  struct sure_block *scratch;
  int64_t next_poll;
  int cancelled;                      /* Shared with the workers, so accessed atomically. */
  const struct sure_backend *backend; /* NULL on the CPU. See runtime/device.h. */
  bool lacks_kernels;                 /* The call failed only because of where its tensors are. */
  bool defers;                        /* GPU value checks report in a later call. */
  bool capturing;                     /* Into a CUDA graph, so nothing may synchronise. */
  int previous_device;
  struct sure_gpu_call *gpu; /* See cuda/call.cuh. */
  bool failed_late;          /* As the call ended, so `status` overrules what it returned. */
  int argument_count;
  sure_argument arguments[SURE_MAX_ARGUMENTS];
  char message[SURE_MESSAGE_SIZE];
};

/* For a context inside another object. It starts with one thread, which spares a system call. */
void sure_context_init(sure_context *ctx);
void sure_context_finish(sure_context *ctx);

typedef struct {
  sure_context *ctx;
  struct sure_block *scratch;
  int argument_count;
} sure_call;

SURE_MUST_CHECK sure_status sure_call_begin(sure_call *call, sure_context *ctx, const char *name);
void sure_call_end(sure_call *call);

/* What an operator returns to its caller. See cmake/entries.cmake. */
static inline sure_status sure_final_status(const sure_context *ctx, sure_status returned) {
  return ctx && ctx->failed_late ? ctx->status : returned;
}

/* The first statement of an operator. However the function returns, its scratch memory is
 * released, and so are the results it allocated if it failed. An operator may call another:
 * messages keep the outer name. */
#define SURE_BEGIN(ctx, name)                                                                      \
  sure_call sure_this_call __attribute__((cleanup(sure_call_end)));                                \
  SURE_TRY(sure_call_begin(&sure_this_call, ctx, name))

#endif
