/* Scatter and segment reductions, such as out[index[e]] += src[e].
 *
 * One axis of `src`, of length E, is reduced to N slots; the other axes keep their sizes. A slot is
 * one entry of the result on that axis, with the elements that `index` assigns to it. `index` is
 * int32 or int64. float16 and bfloat16 accumulate in float32 and round once.
 *
 * `initial`, which may be NULL, is what the result held before. It has the result's dtype and
 * shape, and so fixes N. It may be the very same view as `out`, for an update in place, and
 * overlaps nothing else. */
#ifndef SUREOPS_SCATTER_H
#define SUREOPS_SCATTER_H

#include "sureops/core.h"

/** How `index` names the slots. */
typedef enum sure_slots {
  /** The slot of each element, in any order, along axis `dim`. A 1-D index lies along that axis.
   *  Any index gains trailing axes up to the rank of `src`, and is broadcast. */
  SURE_SLOTS_SCATTER,
  /** The same along the last axis of `index`, on which it must be sorted. `dim` is ignored. */
  SURE_SLOTS_COO,
  /** N + 1 offsets along the last axis of `index`: slot i holds positions [index[i], index[i + 1]).
   *  They never decrease and lie in [0, E]. `dim` and `dim_size` are ignored. */
  SURE_SLOTS_CSR,
} sure_slots;

typedef enum sure_reduce {
  SURE_REDUCE_SUM,  /**< Integers wrap. Also takes bool (logical or) and complex. */
  SURE_REDUCE_MEAN, /**< Integers round down for SURE_SLOTS_SCATTER, else towards zero. */
  SURE_REDUCE_MIN,
  SURE_REDUCE_MAX,
  SURE_REDUCE_MUL, /**< For SURE_SLOTS_SCATTER only. */
} sure_reduce;

/** Reduces each slot: out[index[e]] += src[e], and so on.
 *
 * An empty slot gives 0, or 1 for a product unless `src` has no elements. The winner of a maximum
 * is the first greatest element; NaN, -inf and the lowest finite float never win. A slot with
 * elements but no winner gives 0, or with CSR that lowest float. The minimum mirrors this.
 *
 * With CSR the values of `initial` are ignored. Otherwise they are added to a sum (for a mean
 * before the division), multiply a product, and stay unless a winner is strictly better.
 *
 * @param dim_size N if there is no `initial`; NULL for the greatest index + 1.
 * @param out      dtype of `src`.
 * @param arg      NULL, or for a minimum or maximum int64 in the shape of `out`: the winner's
 *                 position on the axis, or E if there is none.
 */
SURE_API sure_status sure_reduce_slots(sure_context *ctx, const sure_tensor *src,
                                       const sure_tensor *index, sure_slots slots, int64_t dim,
                                       const int64_t *dim_size, sure_reduce reduce,
                                       const sure_tensor *initial, sure_tensor *out,
                                       sure_tensor *arg);

/** The adjoint of the sum: out[e] = src[the slot of e]. Here `src` has N entries on the axis.
 *
 * A COO index may be in any order. With CSR, positions in no slot get `initial`, or 0.
 *
 * @param length E if there is no `initial`; NULL for the length of `index`, or with CSR its
 *               greatest entry.
 */
SURE_API sure_status sure_gather_slots(sure_context *ctx, const sure_tensor *src,
                                       const sure_tensor *index, sure_slots slots, int64_t dim,
                                       const int64_t *length, const sure_tensor *initial,
                                       sure_tensor *out);

/** The gradient of a minimum or maximum: zeros, then out[arg[i]] = src[i] along `dim`.
 *
 * @param arg    int64 in the shape of `src`, in [0, length]; `length` means nowhere. Of two entries
 *               that name one place, either may win.
 * @param length The size of `out` on the axis.
 */
SURE_API sure_status sure_place_winners(sure_context *ctx, const sure_tensor *src,
                                        const sure_tensor *arg, int64_t dim, int64_t length,
                                        sure_tensor *out);

/** Its adjoint: out[i] = src[arg[i]] along `dim`, or 0 where `arg` is the length of that axis. */
SURE_API sure_status sure_take_winners(sure_context *ctx, const sure_tensor *src,
                                       const sure_tensor *arg, int64_t dim, sure_tensor *out);

/* The functions below take `index` as SURE_SLOTS_SCATTER does. m is the slot's maximum (0 if that
 * is -inf), and s is its sum of exp(x - m). A NaN propagates to its whole slot. */

/** exp(x - m) / s, or with `logarithm` x - m - log(s + eps), in the shape of `src`. Floats only. */
SURE_API sure_status sure_softmax_slots(sure_context *ctx, const sure_tensor *src,
                                        const sure_tensor *index, int64_t dim,
                                        const int64_t *dim_size, bool logarithm, double eps,
                                        sure_tensor *out);

/** m + log(s + eps), or the maximum if that is infinite. Floats only.
 *
 * `initial` is one more element of its slot. An empty slot gives `initial`, or 0. */
SURE_API sure_status sure_logsumexp_slots(sure_context *ctx, const sure_tensor *src,
                                          const sure_tensor *index, int64_t dim,
                                          const int64_t *dim_size, double eps,
                                          const sure_tensor *initial, sure_tensor *out);

/** sqrt((initial + sum of (x - mean)^2) / (d + 1e-6)) for a slot of n elements, where d is n - 1
 *  if `unbiased`, else n, and at least 1. Integers give float32. */
SURE_API sure_status sure_std_slots(sure_context *ctx, const sure_tensor *src,
                                    const sure_tensor *index, int64_t dim, const int64_t *dim_size,
                                    bool unbiased, const sure_tensor *initial, sure_tensor *out);

#endif
