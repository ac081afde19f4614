/* The entry points for libFuzzer. FUZZ_ONLY=text keeps to the family of that name, or if there is
 * none, to the operators whose names contain it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "trial.h"

enum { MAX_OPERATORS = 256, SEED_BYTES = 4, HANG_SECONDS = 10, TRIALS_TO_JUDGE = 50 };

static sure_context *context;
static tally tallies[MAX_OPERATORS];
static int operators[MAX_OPERATORS], operator_count, isa_count;

static void report(void) {
  bool all_succeed = true;
  printf("%-28s %9s %9s %9s %9s\n", "operator", "trials", "succeeded", "starved", "cancelled");
  for (int i = 0; i < sure_binding_count; i++) {
    const tally *t = &tallies[i];
    const bool needs_recipe = t->trials >= TRIALS_TO_JUDGE && t->succeeded == 0;
    if (t->trials > 0)
      printf("%-28s %9" PRId64 " %9" PRId64 " %9" PRId64 " %9" PRId64 "%s\n", sure_bindings[i].name,
             t->trials, t->succeeded, t->starved, t->cancelled,
             needs_recipe ? "  needs a recipe in its family's recipes.c" : "");
    all_succeed &= !needs_recipe;
  }
  (void)fflush(stdout);
  if (!all_succeed)
    _exit(1);
}

/* Every call is asked to stop long before this. Unlike -timeout, it counts processor time. */
static void report_hang(int number) {
  (void)number;
  static const char message[] = "BROKEN PROMISE: a call does not stop when asked to\n";
  (void)!write(STDERR_FILENO, message, sizeof message - 1);
  describe_trial(); /* NOLINT(bugprone-signal-handler): the process ends here. */
  abort();
}

static void choose_operators(const char *only) {
  for (int i = 0; i < sure_binding_count; i++)
    if (!only || strcmp(sure_bindings[i].family, only) == 0)
      operators[operator_count++] = i;
  if (!only || operator_count > 0)
    return;
  for (int i = 0; i < sure_binding_count; i++)
    if (strstr(sure_bindings[i].name, only))
      operators[operator_count++] = i;
  if (operator_count > 0)
    return;
  (void)fprintf(stderr, "FUZZ_ONLY=%s names no family and no operator\n", only);
  _exit(2);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  context = sure_context_create();
  if (!context || sure_binding_count > MAX_OPERATORS || atexit(report) != 0)
    abort();
  while (sure_available_isa(isa_count))
    isa_count++;
  choose_operators(getenv("FUZZ_ONLY"));
  (void)signal(SIGPROF, report_hang);
  return 0;
}

/* The sanitizers call these before they report. */
void __asan_on_error(void) { describe_trial(); }   /* NOLINT(bugprone-reserved-identifier) */
void __ubsan_on_report(void) { describe_trial(); } /* NOLINT(bugprone-reserved-identifier) */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const size_t seed_size = size < SEED_BYTES ? size : SEED_BYTES;
  dice d = {.bytes = bytes + seed_size, .left = size - seed_size};
  memcpy(&d.state, bytes, seed_size);
  const int chosen = operators[roll(&d, operator_count)];
  if (sure_set_isa(context, sure_available_isa((int)roll(&d, isa_count))) != SURE_OK)
    abort();
  const int64_t room = one_in(&d, 16) ? PICK(&d, int64_t, 1 << 14, 1 << 14, 1 << 15, 1 << 17)
                                      : PICK(&d, int64_t, 64, 256, 512, 2048);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = HANG_SECONDS}}, NULL);
  run_trial(context, &sure_bindings[chosen], &d, room, &tallies[chosen]);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
  return 0;
}
