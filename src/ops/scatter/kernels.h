/* The kernel tables that the CPU and CUDA back ends fill in. README.md defines the terms. */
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
  bool sorted; /* The index is known to be sorted, so each slot is a contiguous range. */
  sure_tensor src, index, initial, out, arg;
  /* CPU kernels check each value of `index` as they use it, since it may have changed, and may
   * stop early at one that is out of range. If `bad_index` is not NULL, that is the only check, and
   * they also set *bad_index. */
  bool *bad_index;
  bool has_nowhere; /* `index` is an argmin or argmax, so the length of its axis is valid too. */
} sure_slot_problem;

/* Fewer than 8 elements for each slot on average, or 32 in all: too few to reduce a slot at a
 * time. */
static inline bool sure_has_short_slots(const sure_slot_problem *problem) {
  return problem->length / 8 < problem->slot_count || problem->length <= 32;
}

/* Whether `out` already holds `initial`, so that empty slots need no visit. */
static inline bool sure_updates_out(const sure_slot_problem *problem) {
  return problem->initial.data == problem->out.data;
}

/* Kernels are called only if `out` has elements. */
typedef struct {
  sure_status (*reduce)(sure_context *ctx, const sure_slot_problem *problem, sure_reduce reduce);
} sure_scatter_kernels;

/* These copy elements without arithmetic, so they are compiled once for each element size. */
typedef struct {
  sure_status (*gather)(sure_context *ctx, const sure_slot_problem *problem);
  /* In these two, `index` is the argmin or argmax. place_winners zeroes the rest of `out`. On
   * the CPU it keeps the rest if `initial` is `out`; `index` must then name no place twice. */
  sure_status (*place_winners)(sure_context *ctx, const sure_slot_problem *problem);
  sure_status (*take_winners)(sure_context *ctx, const sure_slot_problem *problem);
} sure_gather_kernels;

/* The composite operators, as torch_scatter calls them: each takes two reductions per slot. */
typedef enum { SURE_SOFTMAX, SURE_LOG_SOFTMAX, SURE_LOGSUMEXP, SURE_STD } sure_composite;

typedef struct {
  /* `parameter` is eps, or for SURE_STD what to subtract from the count. */
  sure_status (*compute)(sure_context *ctx, const sure_slot_problem *problem, sure_composite op,
                         double parameter);
} sure_composite_kernels;

extern sure_variants sure_scatter_variants, sure_gather_variants, sure_composite_variants;

#endif
