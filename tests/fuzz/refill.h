/* Overwrites a call's inputs while it runs, as a loader that reuses its buffers would. */
#ifndef SURE_FUZZ_REFILL_H
#define SURE_FUZZ_REFILL_H

#include <pthread.h>

#include "call.h"

/* The memory behind one input, with two sets of values for it. */
typedef struct {
  char *start;
  size_t bytes;
  const char *versions[2]; /* The first is what it held. */
} refill;

/* Draws other values for parameter `i`: as valid as the first, or `bad`. Returns false if it is no
 * input with elements. */
bool plan_refill(refill *plan, const call *c, int i, bool bad);

void apply_refill(const refill *plan, int version);

/* A thread that goes back and forth between the versions. */
typedef struct {
  const refill *plan;
  pthread_t thread;
  int state; /* Atomic. */
} refiller;

void start_refiller(refiller *r, const refill *plan);
void stop_refiller(refiller *r);

#endif
