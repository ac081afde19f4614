/* Every operator survives inputs that change during the call. See run_refill_trial().
 * FUZZ_ONLY=knn tries only the operators whose names contain that, and for longer. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "harness.h"
#include "trial.h"

enum { HANG_SECONDS = 30, MOST_TRIALS = 1 << 16 };

#ifdef SURE_SANITIZED
#include <sanitizer/common_interface_defs.h>
#define SECONDS_EACH 0.03
#else
/* This build sees only the stray accesses that crash, and repeats for each instruction set. */
#define SECONDS_EACH 0.008
#endif

static void report_and_die(int number) {
  describe_trial(); /* NOLINT(bugprone-signal-handler): the process is lost anyway. */
  (void)signal(number, SIG_DFL);
  (void)raise(number);
}

static void watch_for_crashes_and_hangs(void) {
  (void)signal(SIGPROF, report_and_die);
#ifdef SURE_SANITIZED
  __sanitizer_set_death_callback(describe_trial);
#else
  (void)signal(SIGSEGV, report_and_die);
  (void)signal(SIGABRT, report_and_die);
#endif
}

/* Operators differ a hundredfold in cost, so each gets the same processor time. */
static void run_trials(sure_context *ctx, const sure_binding *binding, int64_t room, double seconds,
                       tally *count) {
  const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
  for (int64_t i = 0, before = count->succeeded;
       i < MOST_TRIALS && (clock() < end || count->succeeded < before + 2); i++) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
    dice d = {.state = (uint64_t)sure_isa(ctx)[3] << 48 | (uint64_t)(room << 24 | i)};
    run_refill_trial(ctx, binding, &d, room, i % 8 == 7, count);
  }
}

TEST(every_operator_survives_refilled_inputs) {
  if (mirrored())
    return;
  const char *only = getenv("FUZZ_ONLY");
  const double seconds = only ? 0.3 : SECONDS_EACH;
  watch_for_crashes_and_hangs();
  for (int which = 0; which < sure_binding_count; which++) {
    if (only && !strstr(sure_bindings[which].name, only))
      continue;
    tally count = {0};
    for (int64_t room = 1 << 9; room <= 1 << 15; room <<= 3)
      run_trials(ctx, &sure_bindings[which], room, seconds, &count);
    CHECK(count.succeeded > 0);
  }
}
