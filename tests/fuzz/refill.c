#include "refill.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { STARTING, RUNNING, STOPPING };

static const sure_tensor *input_at(const call *c, int i) {
  const sure_value *value = &c->values[i];
  const sure_parameter_kind kind = c->binding->parameters[i].kind;
  if (kind == SURE_INPUT_LIST)
    return value->integer ? (sure_tensor *)value->pointer + roll(c->dice, value->integer) : NULL;
  return kind == SURE_INPUT || kind == SURE_HOST_INPUT ? value->pointer : NULL;
}

static void spoil_values(const sure_tensor *t, dice *d, int64_t bound, int64_t stored) {
  if (one_in(d, 3) && sure_dtype_in(t->dtype, SURE_INTEGERS)) {
    fill(t, d, INDEX, PICK(d, int64_t, sure_size_add(bound, 2), 1 << 16, INT32_MAX));
    return;
  }
  for (int64_t left = PICK(d, int64_t, 1, 1 + stored / 16, stored); left > 0; left--)
    spoil_element(t, d, bound);
}

bool plan_refill(refill *plan, const call *c, int i, bool bad) {
  const sure_tensor *t = input_at(c, i);
  int64_t least, greatest;
  if (!t || sure_numel(t) == 0 || !sure_reach(t, &least, &greatest))
    return false;
  const int64_t size = sure_dtype_size(t->dtype), stored = greatest - least + 1;
  plan->start = (char *)t->data + least * size;
  plan->bytes = (size_t)(stored * size);
  plan->versions[0] = memcpy(take(c->memory, plan->bytes), plan->start, plan->bytes);
  if (bad)
    spoil_values(t, c->dice, c->bounds[i], stored);
  else
    fill(t, c->dice, c->contents[i], c->bounds[i]);
  plan->versions[1] = memcpy(take(c->memory, plan->bytes), plan->start, plan->bytes);
  apply_refill(plan, 0);
  return true;
}

void apply_refill(const refill *plan, int version) {
  memcpy(plan->start, plan->versions[version], plan->bytes);
}

static void *refill_until_stopped(void *arg) {
  refiller *r = arg;
  __atomic_store_n(&r->state, RUNNING, __ATOMIC_SEQ_CST);
  for (int version = 1; __atomic_load_n(&r->state, __ATOMIC_SEQ_CST) == RUNNING; version ^= 1)
    apply_refill(r->plan, version);
  return NULL;
}

void start_refiller(refiller *r, const refill *plan) {
  *r = (refiller){.plan = plan, .state = STARTING};
  if (pthread_create(&r->thread, NULL, refill_until_stopped, r) != 0)
    abort();
  while (__atomic_load_n(&r->state, __ATOMIC_SEQ_CST) == STARTING)
    sched_yield();
}

void stop_refiller(refiller *r) {
  __atomic_store_n(&r->state, STOPPING, __ATOMIC_SEQ_CST);
  pthread_join(r->thread, NULL);
}
