/* A parallel for loop with dynamic scheduling: workers claim chunks of the range from an atomic
 * counter. The calling thread is worker 0, and also polls for cancellation. */
#include "runtime/parallel.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "runtime/error.h"
#include "runtime/pool.h"

#define POLL_NS INT64_C(50000000)
#define MIN_WORKER_NS 15e3 /* The least work that pays for waking a thread. */
#define MIN_CHUNK_NS 4e3
#define MAX_CHUNK_NS 2e6 /* Leaves room for an estimate that is a hundred times too low. */
enum { CHUNKS_PER_WORKER = 16, YIELDS_BEFORE_SLEEP = 2000 };

typedef struct {
  sure_context *ctx;
  sure_task task;
  const void *arg;
  int64_t count, chunk;
  int workers;
  pthread_t caller;
  fenv_t float_mode; /* The caller's. */
  /* Atomic. */
  int64_t next;
  int joined, busy;
} loop_state;

/* A few milliseconds are precise enough, and that clock is several times as quick to read. */
static int64_t now_ns(void) {
  struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

bool sure_cancelled(sure_context *ctx, int worker) {
  if (__atomic_load_n(&ctx->cancelled, __ATOMIC_RELAXED))
    return true;
  if (worker != 0 || !ctx->stop)
    return false;
  const int64_t now = now_ns();
  if (now < ctx->next_poll)
    return false;
  const bool first = ctx->next_poll == 0;
  ctx->next_poll = now + POLL_NS;
  if (first || !ctx->stop(ctx->stop_user))
    return false;
  __atomic_store_n(&ctx->cancelled, 1, __ATOMIC_RELAXED);
  return true;
}

sure_status sure_poll(sure_context *ctx) {
  return sure_cancelled(ctx, 0) ? sure_fail(ctx, SURE_CANCELLED, "the call was cancelled")
                                : SURE_OK;
}

int sure_workers(const sure_context *ctx, int64_t count, double item_ns) {
  const double useful_workers = (double)count * item_ns / MIN_WORKER_NS;
  const int64_t most = sure_min(ctx->threads, count);
  return (int)sure_max(1, useful_workers < (double)most ? (int64_t)useful_workers : most);
}

static void run_chunks(loop_state *loop, int worker) {
  do {
    const int64_t begin = __atomic_fetch_add(&loop->next, loop->chunk, __ATOMIC_RELAXED);
    if (begin >= loop->count)
      return;
    loop->task(loop->arg, begin, sure_min(begin + loop->chunk, loop->count), worker);
  } while (!sure_cancelled(loop->ctx, worker));
}

/* Only the calling thread may poll, so it does not go to sleep in the launcher's barrier. */
static void poll_until_idle(loop_state *loop) {
  for (int64_t round = 0; __atomic_load_n(&loop->busy, __ATOMIC_SEQ_CST); round++) {
    if (sure_cancelled(loop->ctx, 0))
      return;
    if (round < YIELDS_BEFORE_SLEEP)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
  }
}

static void work(void *arg) {
  loop_state *loop = arg;
  if (pthread_equal(pthread_self(), loop->caller)) {
    run_chunks(loop, 0);
    if (loop->ctx->stop)
      poll_until_idle(loop);
    return;
  }
  const int worker = __atomic_add_fetch(&loop->joined, 1, __ATOMIC_RELAXED);
  if (worker >= loop->workers)
    return;
  __atomic_add_fetch(&loop->busy, 1, __ATOMIC_SEQ_CST);
  /* Rounding and flush-to-zero belong to a thread, and this one may be only borrowed. */
  fenv_t own_mode;
  (void)fegetenv(&own_mode);
  (void)fesetenv(&loop->float_mode);
  run_chunks(loop, worker);
  (void)fesetenv(&own_mode);
  __atomic_sub_fetch(&loop->busy, 1, __ATOMIC_SEQ_CST);
}

static void launch(loop_state *loop) {
  sure_context *ctx = loop->ctx;
  (void)fegetenv(&loop->float_mode);
  if (ctx->launch)
    ctx->launch(ctx->launch_user, loop->workers, work, loop);
  else
    sure_pool_launch(ctx, loop->workers, work, loop);
}

static int64_t chunk_size(int64_t count, double item_ns, int workers) {
  double chunk_ns = (double)count * item_ns / (workers == 1 ? 1 : workers * CHUNKS_PER_WORKER);
  chunk_ns = chunk_ns < MIN_CHUNK_NS ? MIN_CHUNK_NS : chunk_ns;
  chunk_ns = chunk_ns > MAX_CHUNK_NS ? MAX_CHUNK_NS : chunk_ns;
  const double items = chunk_ns / item_ns + 0.5;
  return items < (double)count ? sure_max(1, (int64_t)items) : count;
}

sure_status sure_parallel_for(sure_context *ctx, int64_t count, double item_ns, sure_task task,
                              const void *arg) {
  if (count <= 0)
    return SURE_OK;
  const int workers = sure_workers(ctx, count, item_ns);
  loop_state loop = {.ctx = ctx,
                     .task = task,
                     .arg = arg,
                     .count = count,
                     .chunk = chunk_size(count, item_ns > 0.01 ? item_ns : 0.01, workers),
                     .workers = workers,
                     .caller = pthread_self()};
  if (workers == 1)
    run_chunks(&loop, 0);
  else
    launch(&loop);
  return __atomic_load_n(&ctx->cancelled, __ATOMIC_RELAXED) ? sure_poll(ctx) : SURE_OK;
}
