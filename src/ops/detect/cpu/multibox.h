/* What the CPU kernels for matching, the loss and its gradients share. */
#ifndef SURE_OPS_DETECT_CPU_MULTIBOX_H
#define SURE_OPS_DETECT_CPU_MULTIBOX_H

#include "ops/detect/cpu/matrix.h"
#include "ops/detect/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

SURE_INLINE const double *target_row(const sure_multibox_problem *problem, int64_t row) {
  return (const double *)problem->targets.table.data + 5 * row;
}

/* Class 0 is the background, so a class is a label plus 1. */
SURE_INLINE int64_t class_of(const sure_multibox_problem *problem, int64_t row) {
  return (int64_t)target_row(problem, row)[4] + 1;
}

/* The boxes in `n` rows of the table of targets, then zeros. */
static inline sure_quads gather_targets(const sure_multibox_problem *problem, const int32_t *rows,
                                        int64_t n) {
  sure_real elements[4 * SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < 4; c++)
      elements[4 * i + c] = (sure_real)target_row(problem, rows[i])[c];
  return sure_deinterleave_quads(elements);
}

/* The numerators of a softmax: replaces logits by exp(logit - their maximum), and returns the
 * sum. `row` is padded to whole vectors. */
static inline sure_real softmax_numerators(sure_real *row, int64_t classes, sure_real *maximum) {
  sure_vec max_logit = sure_splat(row[0]), sum = sure_splat(0);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    max_logit = sure_select(inside, sure_vmax(max_logit, sure_load_real(row + c)), max_logit);
  }
  max_logit = sure_fold_max(max_logit);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    const sure_vec power =
        sure_exp(sure_select(inside, sure_load_real(row + c), max_logit) - max_logit);
    sure_store_real(row + c, power);
    sum += sure_select(inside, power, sure_splat(0));
  }
  *maximum = max_logit[0];
  return sure_fold_sum(sum)[0];
}

/* loc - encode(matched box, prior), for the `n` positive priors of an image in `prior_ids`. */
static inline sure_quads offset_errors(const sure_context *ctx,
                                       const sure_multibox_problem *problem, int64_t image,
                                       const int32_t *selection, const int32_t *prior_ids,
                                       int64_t n) {
  const sure_matrix loc = sure_matrix_of(ctx, &problem->loc, image);
  const sure_matrix priors = sure_matrix_of(ctx, &problem->priors, 0);
  int32_t rows[SURE_LANES];
  for (int64_t i = 0; i < n; i++)
    rows[i] = selection[prior_ids[i]] - 1;
  const sure_quads encoded =
      sure_encode(gather_targets(problem, rows, n), sure_gather_quads(&priors, prior_ids, n),
                  problem->variances);
  sure_quads errors = sure_gather_quads(&loc, prior_ids, n);
  for (int c = 0; c < 4; c++)
    errors.of[c] -= encoded.of[c];
  return errors;
}

/* Lists the priors p in [begin, end) with selection[p] >= least, and returns how many. Few are
 * selected, so a test of sign bits skips RUN at a time. */
static inline int64_t list_selected(const int32_t *selection, int64_t begin, int64_t end,
                                    int32_t least, int32_t *prior_ids) {
  enum { RUN = 16 };
  int64_t count = 0;
  for (int64_t first = begin; first < end; first += RUN) {
    const int64_t last = sure_min(first + RUN, end);
    if (last - first == RUN) {
      int32_t all_below = -1;
      for (int i = 0; i < RUN; i++)
        all_below &= selection[first + i] - least;
      if (all_below < 0)
        continue;
    }
    for (int64_t p = first; p < last; p++) {
      prior_ids[count] = (int32_t)p;
      count += selection[p] >= least;
    }
  }
  return count;
}

/* A buffer for one row of logits for each worker, in cache lines of its own. */
static inline sure_status new_row_buffers(sure_context *ctx, int workers, int64_t classes,
                                          sure_real **rows, int64_t *pitch) {
  *pitch = sure_round_up(classes, SURE_CACHE_LINE);
  SURE_TRY(SURE_SCRATCH(ctx, *rows, workers * *pitch));
  memset(*rows, 0, (size_t)(workers * *pitch) * sizeof **rows);
  return SURE_OK;
}

#endif
