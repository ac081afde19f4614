/* The arguments of one call of an operator from the table. */
#ifndef SURE_FUZZ_CALL_H
#define SURE_FUZZ_CALL_H

#include "bindings/table.h"
#include "tensors.h"

typedef struct {
  const sure_binding *binding;
  dice *dice;
  arena *memory;
  int64_t room; /* About how many elements a tensor may store. */
  sure_value values[SURE_MAX_PARAMETERS];
  int64_t bounds[SURE_MAX_PARAMETERS]; /* Of an index. */
  content contents[SURE_MAX_PARAMETERS];
  bool spoilt[SURE_MAX_PARAMETERS]; /* So it may not be a sound view. */
} call;

/* Fills `values` from one of the operator's recipes. The call is valid more often than not. */
void draw_arguments(call *c);

/* Makes one argument wrong, or at least unusual. */
void spoil_argument(call *c);

/* Prints the call to the standard error. */
void describe(const call *c);

#endif
