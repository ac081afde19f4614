/* A batch of clouds with a length for each, in one of two layouts:
 *
 *   dense    [B, n, d]. Cloud b is its first lengths[b] points, or all n without `lengths`. The
 *            rest is padding, and may hold anything.
 *   stacked  [rows, d], one cloud after another. The lengths add up to `rows`.
 *
 * sure_batch_clouds() turns either into the ragged form that searches and sampling work on. */
#ifndef SURE_ALGO_BATCH_H
#define SURE_ALGO_BATCH_H

#include "check/clouds.h"
#include "runtime/isa.h"

typedef struct {
  const char *name;
  sure_tensor points;
  bool stacked;
  int64_t count, width;   /* B and d. */
  int64_t slots;          /* n, or the rows of a stack. */
  const int64_t *lengths; /* [count], a checked copy on the host. NULL if each is `slots`. */
} sure_batch;

/* Checks the view of float `points`, and `lengths`, which may be NULL. Stacked points are taken
 * only with `may_stack`, and need lengths. */
SURE_MUST_CHECK sure_status sure_check_batch(sure_context *ctx, const char *name,
                                             const sure_tensor *points, const char *lengths_name,
                                             const sure_host_tensor *lengths, bool may_stack,
                                             sure_batch *batch);

/* The part of that check which concerns `lengths`, for a `batch` that has the other fields. A
 * stack's `count` is set too. */
SURE_MUST_CHECK sure_status sure_check_lengths(sure_context *ctx, const char *name,
                                               const sure_host_tensor *lengths, sure_batch *batch);

/* Two batches have one layout, and the same B and d. */
SURE_MUST_CHECK sure_status sure_check_paired_batches(sure_context *ctx, const sure_batch *a,
                                                      const sure_batch *b);

/* Every cloud of `points` is non-empty whose partner in `queries` is. */
SURE_MUST_CHECK sure_status sure_check_partners(sure_context *ctx, const sure_batch *points,
                                                const sure_batch *queries);

/* If there is padding, replaces `batch->points` by a contiguous copy whose padding is zeros. */
SURE_MUST_CHECK sure_status sure_clear_padding(sure_context *ctx, sure_batch *batch);

/* Cloud b gets the number SURE_BATCH_STEP * b. Its padding becomes a cloud too, whose number is
 * 1 + `side` higher, so that it meets nothing in a batch of the other side (0 or 1). */
enum { SURE_BATCH_STEP = 3 };
SURE_MUST_CHECK sure_status sure_batch_clouds(sure_context *ctx, const sure_batch *batch, int side,
                                              sure_clouds *clouds);

SURE_INLINE int64_t sure_batch_length(const sure_batch *batch, int64_t b) {
  return batch->lengths ? batch->lengths[b] : batch->slots;
}

/* Contiguous `t` as [rows, last axis]. */
static inline sure_tensor sure_as_rows(const sure_tensor *t) {
  sure_tensor rows = *t;
  rows.ndim = 2;
  for (int d = 1; d < t->ndim - 1; d++)
    rows.shape[0] *= t->shape[d];
  rows.shape[1] = rows.stride[0] = t->shape[t->ndim - 1];
  rows.stride[1] = 1;
  return rows;
}

typedef struct {
  /* `to` and `from` are contiguous [B, n, d], and not empty. `lengths` is on the host. */
  sure_status (*clear_padding)(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                               const int64_t *lengths);
} sure_batch_kernels;

extern sure_variants sure_batch_variants;

#endif
