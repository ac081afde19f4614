/* What scatter.c asks of a back end. */
#ifndef SURE_OPS_SCATTER_KERNELS_H
#define SURE_OPS_SCATTER_KERNELS_H

#include "runtime/isa.h"
#include "sureops/scatter.h"

/* A checked call. All views have one rank and differ in size only on `axis`; `index` is broadcast
 * to them. `initial` and `arg` have no data when absent. */
typedef struct {
  sure_slots form;
  int axis;
  int64_t length, slot_count; /* E and N. */
  bool sorted;                /* Whether each slot is known to be one run of positions. */
  sure_tensor src, index, initial, out, arg;
  /* NULL, or on the CPU for an index whose values are unchecked, and which has one for each element
   * of a row. A kernel that meets one out of range sets this, and may leave the rest undone. */
  bool *strayed;
} sure_slot_problem;

/* Such slots gain nothing from being sorted. */
static inline bool sure_has_short_slots(const sure_slot_problem *problem) {
  return problem->length / 8 < problem->slot_count;
}

/* Kernels are called only if `out` has elements. */
typedef struct {
  sure_status (*reduce)(sure_context *ctx, const sure_slot_problem *problem, sure_reduce reduce);
} sure_scatter_kernels;

/* These only move elements, so the integer dtype of each size serves all. */
typedef struct {
  sure_status (*gather)(sure_context *ctx, const sure_slot_problem *problem);
  /* `index` holds the winners' positions. Placing fills the rest of `out` with zeros. */
  sure_status (*place_winners)(sure_context *ctx, const sure_slot_problem *problem);
  sure_status (*take_winners)(sure_context *ctx, const sure_slot_problem *problem);
} sure_gather_kernels;

typedef enum { SURE_SOFTMAX, SURE_LOG_SOFTMAX, SURE_LOGSUMEXP, SURE_STD } sure_moment;

typedef struct {
  /* `parameter` is eps, or for SURE_STD what to subtract from the count. */
  sure_status (*compute)(sure_context *ctx, const sure_slot_problem *problem, sure_moment moment,
                         double parameter);
} sure_moments_kernels;

extern sure_variants sure_scatter_variants, sure_gather_variants, sure_moments_variants;

#endif
