/* Creating a context, its settings, and the set-up and clean-up of each call (SURE_BEGIN). */
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/isa.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/resources.h"

void sure_context_init(sure_context *ctx) {
  memset(ctx, 0, offsetof(sure_context, arguments));
  ctx->message[0] = '\0';
  ctx->isa = sure_default_isa();
  ctx->threads = 1;
  ctx->huge_pages = sure_default_huge_pages();
}

void sure_context_finish(sure_context *ctx) {
  sure_pool_destroy(ctx->pool);
  ctx->pool = NULL;
}

sure_context *sure_context_create(void) {
  sure_context *ctx = malloc(sizeof *ctx);
  if (ctx)
    sure_context_init(ctx);
  sure_set_threads(ctx, 0);
  return ctx;
}

void sure_context_destroy(sure_context *ctx) {
  if (ctx)
    sure_context_finish(ctx);
  free(ctx);
}

const char *sure_message(const sure_context *ctx) {
  return ctx ? ctx->message : "the context is NULL";
}

void sure_set_threads(sure_context *ctx, int threads) {
  if (ctx)
    ctx->threads = (int)sure_min(threads < 1 ? sure_default_threads() : threads, SURE_MAX_THREADS);
}

void sure_set_memory_limit(sure_context *ctx, int64_t bytes) {
  if (ctx)
    ctx->memory_limit = bytes;
}

void sure_set_huge_pages(sure_context *ctx, bool wanted) {
  if (ctx)
    ctx->huge_pages = wanted;
}

void sure_set_caller(sure_context *ctx, const char *names) {
  if (ctx)
    ctx->caller = names;
}

void sure_set_allocator(sure_context *ctx, const sure_allocator *allocator) {
  if (!ctx)
    return;
  ctx->allocator = allocator ? *allocator : (sure_allocator){0};
  if (!ctx->allocator.release)
    ctx->allocator.allocate = NULL;
}

void sure_set_launcher(sure_context *ctx, sure_launcher launch, void *user) {
  if (!ctx)
    return;
  ctx->launch = launch;
  ctx->launch_user = user;
}

void sure_set_poll(sure_context *ctx, bool (*stop)(void *user), void *user) {
  if (!ctx)
    return;
  ctx->stop = stop;
  ctx->stop_user = user;
}

sure_status sure_call_begin(sure_call *call, sure_context *ctx, const char *name) {
  *call = (sure_call){.ctx = ctx};
  if (!ctx)
    return SURE_BAD_VALUE;
  call->scratch = ctx->scratch;
  call->argument_count = ctx->argument_count;
  if (ctx->depth++ > 0)
    return SURE_OK;
  ctx->operator_name = name;
  ctx->status = SURE_OK;
  ctx->message[0] = '\0';
  ctx->device = SURE_HOST;
  ctx->device_owner = ctx->size_owner = NULL;
  ctx->next_poll = 0;
  ctx->cancelled = 0;
  ctx->lacks_kernels = ctx->defers = ctx->failed_late = false;
  return sure_check_isa(ctx);
}

void sure_call_end(sure_call *call) {
  sure_context *ctx = call->ctx;
  if (!ctx)
    return;
  if (ctx->backend)
    ctx->backend->leave(call);
  sure_release_scratch(ctx, call->scratch);
  while (ctx->argument_count > call->argument_count) {
    const sure_argument *argument = &ctx->arguments[--ctx->argument_count];
    if (argument->allocated && ctx->status != SURE_OK)
      sure_free(ctx, (sure_tensor *)argument->view);
  }
  if (--ctx->depth == 0)
    ctx->backend = NULL;
}
