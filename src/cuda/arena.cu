/* A call's scratch memory on the device. An allocation costs as much as a small kernel, so small
 * blocks come from a few chunks, which the call keeps until it ends. A large block is allocated
 * alone and freed with its scope: its work dwarfs that cost, and memory may be short. */
#include "cuda/backend.cuh"

namespace sure {
namespace {

constexpr int64_t ALIGNMENT = 256, SMALLEST_CHUNK = 1 << 20, LARGEST_CHUNK = 1 << 24, GROWTH = 32;

/* The emulator is told which parts of a chunk are in use, and sees an overrun in the gaps. */
#ifdef __CUDACC__
constexpr int64_t GAP = 0;
void mark(void *, int64_t, bool) {}
#else
constexpr int64_t GAP = ALIGNMENT;
void mark(void *start, int64_t bytes, bool in_use) { simt::mark(start, (size_t)bytes, in_use); }
#endif

int64_t padded(int64_t bytes) {
  return sure_ceil_div(sure_max(bytes, 1), ALIGNMENT) * ALIGNMENT + GAP;
}

arena_chunk *chunk_with_room(sure_gpu_call *call, int64_t bytes) {
  for (arena_chunk *chunk = call->chunks; chunk < call->chunks + call->chunk_count; chunk++)
    if (chunk->size - chunk->used >= bytes)
      return chunk;
  return nullptr;
}

bool may_add_chunk(const sure_context *ctx, int64_t size) {
  return ctx->gpu->chunk_count < (int)SURE_COUNT_OF(ctx->gpu->chunks) &&
         size <= (ctx->memory_limit > 0 ? ctx->memory_limit : info_of(ctx).memory);
}

arena_chunk *add_chunk(sure_context *ctx, int64_t size) {
  char *start = (char *)sure_allocate(ctx, ctx->device, size);
  if (!start)
    return nullptr;
  mark(start, size, false);
  return &(ctx->gpu->chunks[ctx->gpu->chunk_count++] = {start, size, 0});
}

} // namespace

void *take_scratch(sure_context *ctx, int64_t bytes) {
  const int64_t needed = padded(bytes);
  arena_chunk *chunk = chunk_with_room(ctx->gpu, needed);
  if (!chunk) {
    const int64_t size = ctx->gpu->chunk_count > 0 || needed > LARGEST_CHUNK / GROWTH
                             ? LARGEST_CHUNK
                             : sure_max(GROWTH * needed, SMALLEST_CHUNK);
    if (needed > LARGEST_CHUNK / 2 || !may_add_chunk(ctx, size))
      return sure_allocate(ctx, ctx->device, bytes);
    chunk = add_chunk(ctx, size);
    if (!chunk)
      return nullptr;
  }
  char *memory = chunk->start + chunk->used;
  chunk->used += needed;
  mark(memory, bytes, true);
  return memory;
}

sure_status reserve_scratch(sure_context *ctx, int64_t bytes) {
  constexpr int64_t ROOM_FOR_PADDING = 1 << 16;
  const int64_t size = sure_size_add(bytes, ROOM_FOR_PADDING);
  if (size <= SMALLEST_CHUNK || chunk_with_room(ctx->gpu, size) || !may_add_chunk(ctx, size) ||
      add_chunk(ctx, size))
    return SURE_OK;
  return sure_fail(ctx, SURE_NO_MEMORY, "could not allocate %s for working memory on %s",
                   sure_bytes_text((double)size).text, sure_device_text(ctx->device).text);
}

void return_scratch(sure_context *ctx, void *memory) {
  sure_gpu_call *call = ctx->gpu;
  if (call->queued_count > 0) /* One of them may read this block. */
    ctx->failed_late |= launch_checks(ctx) != SURE_OK;
  for (arena_chunk *chunk = call->chunks; chunk < call->chunks + call->chunk_count; chunk++) {
    const uintptr_t offset = (uintptr_t)memory - (uintptr_t)chunk->start;
    if (offset < (uintptr_t)chunk->size) {
      mark(memory, chunk->used - (int64_t)offset, false);
      chunk->used = (int64_t)offset;
      return;
    }
  }
  sure_release(ctx, ctx->device, memory);
}

void release_arena(sure_context *ctx) {
  while (ctx->gpu->chunk_count > 0)
    sure_release(ctx, ctx->device, ctx->gpu->chunks[--ctx->gpu->chunk_count].start);
}

} // namespace sure
