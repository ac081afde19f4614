/* Seeded trials of every operator in the table. tests/fuzz/trial.h says what a trial checks. */
#include <pthread.h>
#include <stdio.h>

#include "harness.h"
#include "recipes.h"
#include "trial.h"

enum { CALLERS = 4, SMALL = 256, LARGE = 1 << 14 };

static tally run_trials(sure_context *ctx, int which, int trials, int64_t room, uint64_t seed) {
  tally count = {0};
  for (int i = 0; i < trials; i++) {
    dice d = {.state = seed << 40 | (uint64_t)which << 20 | (uint64_t)i};
    run_trial(ctx, &sure_bindings[which], &d, room, &count);
  }
  return count;
}

TEST(every_operator_has_a_recipe) {
  for (int which = 0; which < sure_binding_count; which++) {
    const char *name = sure_bindings[which].name;
    if (!find_recipe(name, 0))
      printf("%s needs a recipe in tests/FAMILY/recipes.c\n", name);
    CHECK(find_recipe(name, 0));
  }
}

TEST(every_operator_succeeds_and_survives_failed_allocations) {
  for (int which = 0; which < sure_binding_count; which++) {
    const tally count = run_trials(ctx, which, 300, SMALL, (uint64_t)sure_isa(ctx)[3]);
    if (count.succeeded == 0)
      printf("no recipe of %s gave a valid call\n", sure_bindings[which].name);
    CHECK(count.succeeded > 0 && count.starved > 0);
  }
}

typedef struct {
  const char *isa;
  uint64_t seed;
  int64_t succeeded;
} caller;

static void *call_everything(void *arg) {
  caller *self = arg;
  sure_context *ctx = sure_context_create();
  CHECK(ctx && sure_set_isa(ctx, self->isa) == SURE_OK);
  for (int which = 0; which < sure_binding_count; which++)
    self->succeeded += run_trials(ctx, which, 3, LARGE, self->seed).succeeded;
  sure_context_destroy(ctx);
  return NULL;
}

/* These calls are large enough to wake each context's pool, for ThreadSanitizer to watch. */
TEST(separate_contexts_work_at_the_same_time) {
  pthread_t threads[CALLERS];
  caller callers[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (caller){sure_isa(ctx), (uint64_t)(sure_isa(ctx)[3] * CALLERS + i), 0};
    CHECK(pthread_create(&threads[i], NULL, call_everything, &callers[i]) == 0);
  }
  for (int i = 0; i < CALLERS; i++)
    CHECK(pthread_join(threads[i], NULL) == 0 && callers[i].succeeded >= sure_binding_count);
}
