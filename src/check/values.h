/* Checks of a tensor's elements, for inputs that have passed sure_check_input(). Each is one
 * vectorised, threaded pass; only a failed check scans again, for the first bad element. */
#ifndef SURE_CHECK_VALUES_H
#define SURE_CHECK_VALUES_H

#include "runtime/error.h"

/* What an int32 or int64 tensor must satisfy. The rule
 *
 *     {.greatest = 6, .owner = "{src} has", .amount = 7, .unit = " rows"}
 *
 * gives "index[2] is 9, but src has 7 rows; its values must lie in [0, 6]". */
typedef struct {
  int64_t least, greatest; /* Inclusive. INT64_MAX for no upper bound. */
  const char *owner;       /* What sets `greatest`, or NULL. */
  int64_t amount;
  const char *unit;   /* May be NULL. */
  bool sorted;        /* It must not decrease along its last axis. */
  const char *advice; /* Appended if it does decrease. May be NULL. */
} sure_index_rule;

typedef struct {
  int64_t least, greatest; /* 0 and -1 if there are no elements. */
  bool sorted;             /* Along the last axis. */
} sure_index_summary;

/* `summary` may be NULL. Asking for it makes a GPU call wait, even where ctx->defers. */
SURE_MUST_CHECK sure_status sure_check_indices(sure_context *ctx, const char *name,
                                               const sure_tensor *t, const sure_index_rule *rule,
                                               sure_index_summary *summary);

/* No NaN and no infinity. Integers pass. */
SURE_MUST_CHECK sure_status sure_check_finite(sure_context *ctx, const char *name,
                                              const sure_tensor *t);

/* No NaN. Integers pass. */
SURE_MUST_CHECK sure_status sure_check_not_nan(sure_context *ctx, const char *name,
                                               const sure_tensor *t);

#endif
