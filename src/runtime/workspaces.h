/* A parallel loop whose workers each need a large block of scratch memory. */
#ifndef SURE_RUNTIME_WORKSPACES_H
#define SURE_RUNTIME_WORKSPACES_H

#include "runtime/memory.h"
#include "runtime/parallel.h"

/* Worker w owns `bytes` from base + w * bytes, which is aligned to a cache line. */
typedef struct {
  char *base;
  int64_t bytes;
} sure_workspaces;

/* Reserves `count` elements at the end of every workspace, and returns their offset in it. */
static inline int64_t sure_reserve(sure_workspaces *spaces, int64_t count, int64_t element_size) {
  const int64_t offset = spaces->bytes;
  const int64_t end = sure_size_add(offset, sure_size_mul(count, element_size));
  spaces->bytes = sure_round_up(sure_min(end, SURE_MAX_ELEMENTS), SURE_CACHE_LINE);
  return offset;
}

SURE_INLINE void *sure_workspace(const sure_workspaces *spaces, int worker, int64_t offset) {
  return spaces->base + worker * spaces->bytes + offset;
}

/* Allocates `spaces`, and runs sure_parallel_for() on no more workers than fit in `budget` bytes,
 * but on one at least. */
SURE_MUST_CHECK static inline sure_status
sure_parallel_for_within(sure_context *ctx, sure_workspaces *spaces, int64_t budget, int64_t count,
                         double item_ns, sure_task task, const void *arg) {
  SURE_SCRATCH_SCOPE(ctx);
  const int threads = ctx->threads;
  const int64_t affordable = sure_max(1, budget / sure_max(1, spaces->bytes));
  const int workers = (int)sure_min(sure_workers(ctx, count, item_ns), affordable);
  SURE_TRY(SURE_SCRATCH(ctx, spaces->base, sure_size_mul(workers, spaces->bytes)));
  ctx->threads = workers;
  const sure_status status = sure_parallel_for(ctx, count, item_ns, task, arg);
  ctx->threads = threads;
  return status;
}

#endif
