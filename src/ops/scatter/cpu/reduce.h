/* What the strategies of reduce.c share: the job, the operations, and the epilogue that turns
 * accumulated values into `out` and `arg`. */
#ifndef SURE_OPS_SCATTER_CPU_REDUCE_H
#define SURE_OPS_SCATTER_CPU_REDUCE_H

#include "ops/scatter/formulas.h"
#include "ops/scatter/layout.h"
#include "simd/simd.h"

/* A result_tile holds up to CHANNEL_TILE channels of one slot, or SLOT_TILE cells of several. */
enum { SLOT_TILE = 512, CHANNEL_TILE = 1024 };

enum { IS_HALF = SURE_IS_FLOAT && sizeof(sure_elem) == 2 };

/* Long sums are merged in 64 bits, since adding 1 to a float32 has no effect from 2^24 on.
 * Integers are combined as unsigned, so that overflow wraps. */
#if SURE_IS_FLOAT
typedef double accumulator;
typedef double wrapping_accumulator;
#else
typedef int64_t accumulator;
typedef uint64_t wrapping_accumulator;
#endif

/* Too large for a small thread stack, so each worker has its own in scratch memory. */
typedef struct {
  sure_real value[CHANNEL_TILE];
  int64_t position[CHANNEL_TILE]; /* The argmin or argmax. */
  int64_t count[SLOT_TILE];       /* The elements of each slot. Min and max only test for 0. */
  sure_real initial[CHANNEL_TILE];
} result_tile;

typedef struct {
  sure_context *ctx;
  sure_slot_layout layout;
  sure_reduce reduce;
} reduce_job;

SURE_INLINE sure_real identity(sure_reduce reduce) {
  if (sure_is_min_or_max(reduce))
    return reduce == SURE_REDUCE_MIN ? SURE_REAL_TOP : SURE_REAL_BOTTOM;
  return reduce == SURE_REDUCE_MUL ? 1 : 0;
}

SURE_INLINE bool is_better(sure_reduce reduce, accumulator candidate, accumulator best) {
  return reduce == SURE_REDUCE_MIN ? candidate < best : candidate > best;
}

SURE_INLINE accumulator combine(sure_reduce reduce, accumulator a, accumulator b) {
  return (accumulator)(reduce == SURE_REDUCE_MUL
                           ? (wrapping_accumulator)a * (wrapping_accumulator)b
                           : (wrapping_accumulator)a + (wrapping_accumulator)b);
}

/* Whether rows of `width` channels follow one another without a gap, in every result. */
static bool has_flat_rows(const sure_slot_layout *layout, int64_t width) {
  bool flat = true;
  for (int operand = INITIAL; operand <= ARG; operand++)
    flat &= layout->along.stride[operand] == sure_size_mul(width, layout->channel.stride[operand]);
  return flat;
}

/* Compares each min or max with its start value. Where that stays, the position becomes E. */
static void finish_extrema(const reduce_job *job, result_tile *t, const sure_real *initial_values,
                           int64_t n, bool same_count) {
  const sure_slot_problem *problem = job->layout.problem;
  const bool is_min = job->reduce == SURE_REDUCE_MIN;
  const sure_slots form = problem->form;
  const sure_real limit = is_min ? SURE_ELEM_MAX : -SURE_ELEM_MAX;
  const int64_t no_winner = problem->length, first_count = t->count[0];
  for (int64_t i = 0; i < n; i++) {
    const bool nonempty = (same_count ? first_count : t->count[i]) > 0;
    const sure_real value = t->value[i], start_value = initial_values ? initial_values[i] : limit;
    const bool won =
        nonempty & sure_improves_on(is_min, initial_values != NULL, value, start_value);
    const sure_real otherwise =
        sure_default_extremum(form, initial_values != NULL, nonempty, start_value);
    t->value[i] = won ? value : otherwise;
    t->position[i] = won ? t->position[i] : no_winner;
  }
}

/* Applies `initial` and the mean's division to `n` results, and stores them from (slot, channel)
 * on along `direction`, which is the layout's row or channel axis. With `same_count`, count[0]
 * holds for all. */
static void store_results(const reduce_job *job, result_tile *t, int64_t n, bool same_count,
                          const sure_offsets *start, int64_t slot, int64_t channel,
                          const sure_axis *direction) {
  const sure_slot_layout *layout = &job->layout;
  const sure_slot_problem *problem = layout->problem;
  const sure_elem *initial = problem->initial.data;
  sure_real *initial_values = t->initial;
  if (initial)
    sure_read_row(initial_values, initial + sure_slot_offset(layout, start, INITIAL, slot, channel),
                  direction->stride[INITIAL], n);

  if (sure_is_min_or_max(job->reduce))
    finish_extrema(job, t, initial ? initial_values : NULL, n, same_count);
  else if (initial)
    for (int64_t i = 0; i < n; i++)
      t->value[i] = (sure_real)combine(job->reduce, initial_values[i], t->value[i]);
  if (job->reduce == SURE_REDUCE_MEAN) {
    const sure_slots form = problem->form;
    const int64_t first_count = t->count[0];
    for (int64_t i = 0; i < n; i++)
      t->value[i] = sure_mean_of(form, t->value[i], same_count ? first_count : t->count[i]);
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
