/* What the ways to reduce have in common: a tally of results, and how it
 * becomes output. Part of reduce.c. */
#ifndef SURE_OPS_SCATTER_CPU_TALLY_H
#define SURE_OPS_SCATTER_CPU_TALLY_H

#include "ops/scatter/layout.h"
#include "ops/scatter/rules.h"
#include "simd/simd.h"

/* A tally holds up to TILE slots of one channel, or PANEL channels of one slot. */
enum { TILE = 64, PANEL = 1024 };

enum { IS_HALF = SURE_IS_FLOAT && sizeof(sure_elem) == 2 };

/* Long sums are merged in this, since a float stops growing at 2^24 ones. */
#if SURE_IS_FLOAT
typedef double wide;
typedef double wrapping;
#else
typedef int64_t wide;
typedef uint64_t wrapping;
#endif

typedef struct {
  sure_real value[PANEL];
  int64_t position[PANEL]; /* Of the winner. */
  int64_t count[TILE];
} tally;

typedef struct {
  sure_context *ctx;
  sure_slot_layout layout;
  sure_reduce reduce;
} reduction;

SURE_INLINE sure_real identity(sure_reduce reduce) {
  if (sure_has_winner(reduce))
    return reduce == SURE_REDUCE_MIN ? SURE_REAL_TOP : SURE_REAL_BOTTOM;
  return reduce == SURE_REDUCE_MUL ? 1 : 0;
}

SURE_INLINE bool beats(sure_reduce reduce, wide challenger, wide best) {
  return reduce == SURE_REDUCE_MIN ? challenger < best : challenger > best;
}

SURE_INLINE wide combine(sure_reduce reduce, wide a, wide b) {
  return (wide)(reduce == SURE_REDUCE_MUL ? (wrapping)a * (wrapping)b : (wrapping)a + (wrapping)b);
}

static void settle_winners(const reduction *job, tally *t, const sure_real *old, int64_t n,
                           bool one_count) {
  const sure_slot_problem *problem = job->layout.problem;
  const bool least = job->reduce == SURE_REDUCE_MIN;
  const sure_slots form = problem->form;
  const sure_real worst = least ? SURE_ELEM_MAX : -SURE_ELEM_MAX;
  const int64_t nowhere = problem->length, first_count = t->count[0];
  for (int64_t i = 0; i < n; i++) {
    const bool filled = (one_count ? first_count : t->count[i]) > 0;
    const sure_real value = t->value[i], bar = old ? old[i] : worst;
    const bool won = filled & sure_clears_bar(least, old != NULL, value, bar);
    const sure_real otherwise = sure_without_winner(form, old != NULL, filled, bar);
    t->value[i] = won ? value : otherwise;
    t->position[i] = won ? t->position[i] : nowhere;
  }
}

/* Writes `n` results, from (slot, channel) on along `direction`, which is one of the layout's two
 * axes. With `one_count`, count[0] stands for all. */
static void finish(const reduction *job, tally *t, int64_t n, bool one_count,
                   const sure_offsets *start, int64_t slot, int64_t channel,
                   const sure_axis *direction) {
  const sure_slot_layout *layout = &job->layout;
  const sure_slot_problem *problem = layout->problem;
  const sure_elem *initial = problem->initial.data;
  sure_real old[PANEL];
  if (initial)
    sure_read_row(old, initial + sure_slot_offset(layout, start, INITIAL, slot, channel),
                  direction->stride[INITIAL], n);

  if (sure_has_winner(job->reduce))
    settle_winners(job, t, initial ? old : NULL, n, one_count);
  else if (initial)
    for (int64_t i = 0; i < n; i++)
      t->value[i] = (sure_real)combine(job->reduce, old[i], t->value[i]);
  if (job->reduce == SURE_REDUCE_MEAN) {
    const sure_slots form = problem->form;
    const int64_t first_count = t->count[0];
    for (int64_t i = 0; i < n; i++)
      t->value[i] = sure_mean_of(form, t->value[i], one_count ? first_count : t->count[i]);
  }

  sure_write_row((sure_elem *)problem->out.data +
                     sure_slot_offset(layout, start, OUT, slot, channel),
                 direction->stride[OUT], t->value, n);
  if (problem->arg.data) {
    int64_t *arg =
        (int64_t *)problem->arg.data + sure_slot_offset(layout, start, ARG, slot, channel);
    const int64_t stride = direction->stride[ARG];
    if (stride == 1)
      memcpy(arg, t->position, (size_t)n * sizeof *arg);
    else
      for (int64_t i = 0; i < n; i++)
        arg[i * stride] = t->position[i];
  }
}

#endif
