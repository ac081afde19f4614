/* Workers compute in the caller's floating-point mode, and go back to their own. */
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <sched.h>

#include "harness.h"
#include "runtime/parallel.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { ROUNDS_UP = 1, FLUSHES_RESULTS = 2, FLUSHES_INPUTS = 4, WORKERS = 3 };

/* Returns the mode that is now on. */
static int leave_default_mode(void) {
  CHECK(fesetround(FE_UPWARD) == 0);
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040); /* FTZ and DAZ. */
#elif defined(__aarch64__)
  uint64_t fpcr;
  __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
  __asm__ volatile("msr fpcr, %0" : : "r"(fpcr | 1 << 24)); /* FZ. */
#else
  return ROUNDS_UP;
#endif
  return ROUNDS_UP | FLUSHES_RESULTS | FLUSHES_INPUTS;
}

static __attribute__((noinline)) int observed_mode(void) {
  static const volatile float one = 1, least = FLT_MIN, subnormal = FLT_MIN / 2;
  volatile union {
    float value;
    uint32_t bits;
  } halved = {least / 2};
  return (one + least > one) * ROUNDS_UP + (halved.bits == 0) * FLUSHES_RESULTS +
         (subnormal * 4 == 0) * FLUSHES_INPUTS;
}

static int arrived, modes[WORKERS];

/* Waits for the others, so that each worker gets one item. */
static void observe(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)arg, (void)begin, (void)end;
  modes[worker] = observed_mode();
  __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < WORKERS)
    sched_yield();
}

static void check_workers(sure_context *ctx, int mode) {
  arrived = 0;
  CHECK(sure_parallel_for(ctx, WORKERS, 1e9, observe, NULL) == SURE_OK);
  for (int worker = 0; worker < WORKERS; worker++)
    CHECK(modes[worker] == mode);
}

TEST(the_pool_follows_the_callers_mode) {
  check_workers(ctx, 0);
  check_workers(ctx, leave_default_mode());
  CHECK(fesetenv(FE_DFL_ENV) == 0);
  check_workers(ctx, 0);
}

typedef struct {
  void (*work)(void *);
  void *arg;
} loan;

static void *work_in_another_mode(void *arg) {
  const loan *job = arg;
  const int own = leave_default_mode();
  job->work(job->arg);
  CHECK(observed_mode() == own);
  return NULL;
}

static void lend_threads(void *user, int count, void (*work)(void *), void *arg) {
  (void)user;
  loan job = {work, arg};
  pthread_t threads[WORKERS];
  for (int i = 1; i < count; i++)
    CHECK(pthread_create(&threads[i], NULL, work_in_another_mode, &job) == 0);
  work(arg);
  for (int i = 1; i < count; i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
}

TEST(borrowed_workers_get_their_own_mode_back) {
  sure_set_launcher(ctx, lend_threads, NULL);
  check_workers(ctx, 0);
}
