/* One trial calls an operator several times with random arguments, and aborts unless:
 *   - a failure has a message, leaks nothing, and changes neither inputs nor results;
 *   - a success changes no input, and writes all of each result and nothing around it;
 *   - the results have the same bits for another thread count;
 *   - a failed allocation and a request to stop are both reported. */
#ifndef SURE_FUZZ_TRIAL_H
#define SURE_FUZZ_TRIAL_H

#include "bindings/table.h"
#include "dice.h"

typedef struct {
  int64_t trials, succeeded, starved, cancelled;
} tally;

/* No tensor stores many more than `room` elements. The trial changes every setting of `ctx`. */
void run_trial(sure_context *ctx, const sure_binding *binding, dice *d, int64_t room, tally *count);

/* Repeats a valid call while each input in turn is overwritten, with other valid values and with
 * bad ones. That happens wherever the library calls back, which is between any two of its passes;
 * and if `racing`, all the time from another thread. Results may be garbage. The rest must hold. */
void run_refill_trial(sure_context *ctx, const sure_binding *binding, dice *d, int64_t room,
                      bool racing, tally *count);

/* Prints the call that this thread is in, if any. */
void describe_trial(void);

#endif
