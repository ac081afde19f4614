/* Checks of a tensor's elements, for inputs that have passed sure_check_input(). Each is one
 * vectorised, threaded pass; only a failed check scans again, for the first bad element.
 *
 * Another thread may write to the caller's memory during a call, so any value read from it, integer
 * or float, may change between two reads. The result may then be garbage or an error, but never a
 * stray access or an endless loop. So nothing that an address or a loop bound depends on may be
 * read twice, and a check counts as a read. Either:
 *
 *   - work from a snapshot, which is a private copy that was checked after it was made; or
 *   - read the value once with sure_read_index(), and clamp or skip it as it is used.
 *
 * Likewise, a pass that fills what an earlier pass counted must not trust the counts unless both
 * read a snapshot: it stops at the end of its room, and initialises what it leaves over.
 *
 * On a GPU the stream orders all writes, so no snapshot is made. A check there is only queued: it
 * returns SURE_OK, and if it fails, the call's later kernels do nothing and the call fails as it
 * ends. So host code must cope with sizes that valid input could not have. */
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

/* Checks `t` where it is, which gives a good message but guards no later read.
 * `summary` may be NULL. Asking for it makes a GPU call wait, even where ctx->defers. */
SURE_MUST_CHECK sure_status sure_check_indices(sure_context *ctx, const char *name,
                                               const sure_tensor *t, const sure_index_rule *rule,
                                               sure_index_summary *summary);

/* The same, but `summary` is set only by the next sure_await_checks(), so that several share one
 * launch and one wait. */
SURE_MUST_CHECK sure_status sure_queue_indices(sure_context *ctx, const char *name,
                                               const sure_tensor *t, const sure_index_rule *rule,
                                               sure_index_summary *summary);

/* Waits for the call's checks so far, and fails if one has. On the CPU they are done already. */
SURE_MUST_CHECK sure_status sure_await_checks(sure_context *ctx);

/* The same check of a snapshot in scratch memory, made in the same pass. `copy` may be `t`.
 *
 * If `dtype` is SURE_I64 or SURE_I32, `copy` is contiguous and has that dtype, as from sure_pack().
 * Ask for SURE_I32 only if `t` has it, or the rule's range lies strictly inside that of int32.
 * If it is SURE_NO_DTYPE, `copy` is as small as it can be: int32 where possible, and with its
 * broadcast axes still broadcast. On a GPU it is then `t` itself. */
SURE_MUST_CHECK sure_status sure_snapshot_indices(sure_context *ctx, const char *name,
                                                  const sure_tensor *t, const sure_index_rule *rule,
                                                  sure_dtype dtype, sure_tensor *copy,
                                                  sure_index_summary *summary);

/* As sure_pack(), but on the CPU it always copies. Check `copy` afterwards. It may be `t`. */
SURE_MUST_CHECK sure_status sure_snapshot(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                                          sure_tensor *copy);

/* `*pointer`, by exactly one load. The compiler may repeat a plain load after its value is tested.
 */
#define SURE_READ_ONCE(pointer) (*(const volatile __typeof__(*(pointer)) *)(pointer))

/* sure_index_at(), by exactly one load. */
SURE_INLINE int64_t sure_read_index(const sure_tensor *t, int64_t offset) {
  return t->dtype == SURE_I64 ? SURE_READ_ONCE((const int64_t *)t->data + offset)
                              : SURE_READ_ONCE((const int32_t *)t->data + offset);
}

/* Whether `value` lies in [0, count), for skipping one that does not. */
SURE_INLINE bool sure_in_range(int64_t value, int64_t count) {
  return (uint64_t)value < (uint64_t)count;
}

/* `value` if it lies in [0, count), else count - 1. `count` must be positive. */
SURE_INLINE int64_t sure_clamp_index(int64_t value, int64_t count) {
  return sure_in_range(value, count) ? value : count - 1;
}

/* No NaN and no infinity. Integers pass. */
SURE_MUST_CHECK sure_status sure_check_finite(sure_context *ctx, const char *name,
                                              const sure_tensor *t);

/* No NaN. Integers pass. */
SURE_MUST_CHECK sure_status sure_check_not_nan(sure_context *ctx, const char *name,
                                               const sure_tensor *t);

#endif
