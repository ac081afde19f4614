/* Every operator runs on a thread whose stack has 64 kB. A trial's own frames take a third of that,
 * which is more than Python's and PyTorch's do. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "harness.h"
#include "trial.h"

enum { GUARD = 1 << 20 };
#ifdef NDEBUG
enum { STACK = 64 << 10 };
#else /* Unoptimised frames are larger. */
enum { STACK = 1 << 20 };
#endif

static void *try_everything(void *ctx) {
  for (int which = 0; which < sure_binding_count; which++) {
    printf("%s\n", sure_bindings[which].name); /* An overflow leaves no other trace. */
    CHECK(fflush(stdout) == 0);
    tally count = {0};
    for (int i = 0; i < 120; i++) {
      dice d = {.state = (uint64_t)i};
      run_trial(ctx, &sure_bindings[which], &d, i < 110 ? 1024 : 1 << 14, &count);
    }
    CHECK(count.succeeded > 0);
  }
  return NULL;
}

TEST(every_operator_runs_on_a_small_stack) {
  if (mirrored())
    return;
  pthread_attr_t attributes;
  pthread_t thread;
  const size_t size = (size_t)sure_max(STACK, sysconf(_SC_THREAD_STACK_MIN));
  CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, size) == 0);
  CHECK(pthread_attr_setguardsize(&attributes, GUARD) == 0); /* No frame can step over it. */
  CHECK(pthread_create(&thread, &attributes, try_everything, ctx) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && pthread_attr_destroy(&attributes) == 0);
}
