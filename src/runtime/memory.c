/* Allocation, with a size limit. Scratch memory is a stack of blocks, which is unwound when a
 * scope or the call ends. */
#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/device.h"
#include "runtime/resources.h"

enum { HUGE_PAGE = 2 << 20 };

/* The header of a scratch allocation. For host memory it is the first cache line of that. */
struct sure_block {
  struct sure_block *older;
  sure_device device;
  void *device_memory;
};

static int64_t memory_limit(const sure_context *ctx, sure_device device) {
  if (ctx->memory_limit > 0)
    return sure_min(ctx->memory_limit, SURE_MAX_ELEMENTS);
  if (device.type != SURE_CPU)
    return ctx->backend->memory_size(device.index);
  return sure_min(sure_default_memory_limit(), SURE_MAX_ELEMENTS);
}

/* Explains a size by the argument given to sure_blame_size(), or else by the largest input. */
static sure_text cause_of_size(const sure_context *ctx) {
  const sure_argument *largest = NULL;
  for (const sure_argument *a = ctx->arguments; a < ctx->arguments + ctx->argument_count; a++)
    if (!a->allocated && (!largest || sure_numel(a->view) > sure_numel(largest->view)))
      largest = a;
  sure_text cause = {""};
  if (ctx->size_owner)
    (void)snprintf(cause.text, sizeof cause.text, "%s is %" PRId64 ", so ", ctx->size_owner,
                   ctx->size_value);
  else if (largest)
    (void)snprintf(cause.text, sizeof cause.text, "with {%.32s} of shape %.140s, ", largest->name,
                   sure_shape_text(largest->view).text);
  return cause;
}

/* The system overcommits, so an absurd allocation may succeed and get the process killed. */
static sure_status check_size(sure_context *ctx, const char *name, sure_device device,
                              int64_t count, int64_t element_size) {
  const int64_t bytes = sure_size_mul(count, element_size);
  const int64_t limit = memory_limit(ctx, device);
  if (count >= 0 && bytes <= limit)
    return SURE_OK;
  const sure_text cause = cause_of_size(ctx);
  return sure_fail(ctx, SURE_TOO_LARGE, "%s{%s} needs %s%s, but the memory limit is %s", cause.text,
                   name, count == INT64_MAX ? "over " : "",
                   sure_bytes_text((double)count * (double)element_size).text,
                   sure_bytes_text((double)limit).text);
}

/* First touches of 4 kB pages cost more than most kernels' arithmetic. */
static void prefer_huge_pages(const sure_context *ctx, void *memory, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < INT64_C(2) * HUGE_PAGE || !ctx->huge_pages)
    return;
  const size_t head = -(uintptr_t)memory % HUGE_PAGE;
  (void)madvise((char *)memory + head, ((size_t)bytes - head) / HUGE_PAGE * HUGE_PAGE,
                MADV_HUGEPAGE);
#else
  (void)ctx, (void)memory, (void)bytes;
#endif
}

static sure_status no_memory(sure_context *ctx, const char *name, sure_device device,
                             int64_t bytes) {
  return sure_fail(ctx, SURE_NO_MEMORY, "could not allocate %s for {%s} on %s",
                   sure_bytes_text((double)bytes).text, name, sure_device_text(device).text);
}

void *sure_allocate(const sure_context *ctx, sure_device device, int64_t bytes) {
  void *memory = NULL;
  const size_t size = (size_t)sure_max(bytes, 1);
  if (ctx->allocator.allocate)
    memory = ctx->allocator.allocate(ctx->allocator.user, device, size);
  else if (device.type != SURE_CPU)
    memory = ctx->backend->allocate(device.index, ctx->stream, size);
  else if (posix_memalign(&memory, SURE_CACHE_LINE, size) != 0)
    return NULL;
  if (memory && device.type == SURE_CPU)
    prefer_huge_pages(ctx, memory, bytes);
  return memory;
}

void sure_release(const sure_context *ctx, sure_device device, void *memory) {
  if (ctx->allocator.allocate)
    ctx->allocator.release(ctx->allocator.user, device, memory);
  else if (device.type == SURE_CPU)
    free(memory);
  else if (ctx->backend)
    ctx->backend->release(device.index, ctx->stream, memory, false);
  else if (sure_load_backend()) /* sure_free() comes after the call. */
    sure_load_backend()->release(device.index, NULL, memory, true);
}

sure_status sure_scratch_on(sure_context *ctx, sure_device device, int64_t count,
                            int64_t element_size, void *pointer) {
  static const char name[] = "working memory";
  SURE_TRY(check_size(ctx, name, device, count, element_size));
  const int64_t bytes = count * element_size;
  const bool on_host = device.type == SURE_CPU;
  struct sure_block *block = sure_allocate(ctx, SURE_HOST, SURE_CACHE_LINE + (on_host ? bytes : 0));
  if (!block)
    return no_memory(ctx, name, SURE_HOST, bytes);
  *block = (struct sure_block){ctx->scratch, device,
                               on_host ? NULL : ctx->backend->take_scratch(ctx, bytes)};
  ctx->scratch = block;
  void *memory = on_host ? (char *)block + SURE_CACHE_LINE : block->device_memory;
  if (!memory)
    return no_memory(ctx, name, device, bytes);
  memcpy(pointer, (const void *)&memory, sizeof memory);
  return SURE_OK;
}

sure_status sure_scratch_tensor(sure_context *ctx, sure_dtype dtype, int ndim, const int64_t *shape,
                                sure_tensor *tensor) {
  *tensor = sure_view(NULL, dtype, ndim, shape);
  tensor->device = ctx->device;
  return sure_scratch_on(ctx, ctx->device, sure_numel(tensor), sure_dtype_size(dtype),
                         (void *)&tensor->data);
}

void sure_release_scratch(sure_context *ctx, struct sure_block *keep) {
  while (ctx->scratch != keep) {
    struct sure_block *block = ctx->scratch;
    ctx->scratch = block->older;
    if (block->device_memory)
      ctx->backend->return_scratch(ctx, block->device_memory);
    sure_release(ctx, SURE_HOST, block);
  }
}

sure_status sure_new_result(sure_context *ctx, const char *name, sure_dtype dtype, int ndim,
                            const int64_t *shape, sure_tensor *result) {
  sure_tensor fresh = sure_view(NULL, dtype, ndim, shape);
  fresh.device = ctx->device;
  SURE_TRY(check_size(ctx, name, fresh.device, sure_numel(&fresh), sure_dtype_size(dtype)));
  if (!sure_sizes_fit(&fresh))
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{%s} would have shape %s, which passes the limit of 2^56", name,
                     sure_shape_text(&fresh).text);
  const int64_t bytes = sure_numel(&fresh) * sure_dtype_size(dtype);
  if (ctx->allocator.new_result) {
    if (!ctx->allocator.new_result(ctx->allocator.user, &fresh))
      return no_memory(ctx, name, fresh.device, bytes);
    if (fresh.device.type == SURE_CPU)
      prefer_huge_pages(ctx, fresh.data, bytes);
  } else {
    fresh.data = sure_allocate(ctx, fresh.device, bytes);
    if (!fresh.data)
      return no_memory(ctx, name, fresh.device, bytes);
  }
  *result = fresh;
  return SURE_OK;
}

void sure_free(sure_context *ctx, sure_tensor *result) {
  if (!ctx || !result)
    return;
  if (result->data && !ctx->allocator.new_result)
    sure_release(ctx, result->device, result->data);
  *result = (sure_tensor){0};
}
