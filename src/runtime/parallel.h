/* The parallel for loop that all CPU kernels use, and cancellation. */
#ifndef SURE_RUNTIME_PARALLEL_H
#define SURE_RUNTIME_PARALLEL_H

#include "runtime/context.h"

/* Handles items [begin, end). No two tasks that run at once have the same `worker`, so it can
 * index scratch memory. A task may neither allocate nor call sure_fail(). */
typedef void (*sure_task)(const void *arg, int64_t begin, int64_t end, int worker);

/* Does what `task(arg, 0, count, 0)` would, in chunks and on several threads.
 *
 * `item_ns` is a rough time for one item, in nanoseconds. It decides whether threads pay and how
 * large the chunks are. Chunks vary with the thread count, so no result may depend on where they
 * are cut: to sum across items, make an item a block of fixed size and merge the blocks in order.
 *
 * Returns SURE_OK or SURE_CANCELLED. */
SURE_MUST_CHECK sure_status sure_parallel_for(sure_context *ctx, int64_t count, double item_ns,
                                              sure_task task, const void *arg);

/* How many workers sure_parallel_for() uses for these arguments: `worker` stays below it. */
int sure_workers(const sure_context *ctx, int64_t count, double item_ns);

/* Whether the call was cancelled. The loop asks between chunks; a task whose single item can take
 * long asks every millisecond or so, and returns early if so. Asking costs about 30 ns. */
bool sure_cancelled(sure_context *ctx, int worker);

/* The same for serial code outside a task. */
SURE_MUST_CHECK sure_status sure_poll(sure_context *ctx);

#endif
