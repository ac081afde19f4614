/* What the CPU kernels for matching, the loss and its gradients share. */
#ifndef SURE_OPS_DETECT_CPU_MULTIBOX_H
#define SURE_OPS_DETECT_CPU_MULTIBOX_H

#include "ops/detect/cpu/matrix.h"
#include "ops/detect/kernels.h"
#include "ops/detect/rules.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

SURE_INLINE const double *target_row(const sure_multibox_problem *problem, int64_t row) {
  return (const double *)problem->targets.table.data + 5 * row;
}

SURE_INLINE int64_t class_of(const sure_multibox_problem *problem, int64_t row) {
  return (int64_t)target_row(problem, row)[4] + 1;
}

static inline sure_quads pick_targets(const sure_multibox_problem *problem, const int32_t *rows,
                                      int64_t n) {
  sure_real cells[4 * SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < 4; c++)
      cells[4 * i + c] = (sure_real)target_row(problem, rows[i])[c];
  return sure_split_quads(cells);
}

/* Replaces logits by exp(logit - their maximum), and returns the sum. `row` is padded to whole
 * vectors. */
static inline sure_real exponentiate(sure_real *row, int64_t classes, sure_real *maximum) {
  sure_vec peak = sure_splat(row[0]), sum = sure_splat(0);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    peak = sure_select(inside, sure_vmax(peak, sure_load_real(row + c)), peak);
  }
  peak = sure_fold_max(peak);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    const sure_vec power = sure_exp(sure_select(inside, sure_load_real(row + c), peak) - peak);
    sure_store_real(row + c, power);
    sum += sure_select(inside, power, sure_splat(0));
  }
  *maximum = peak[0];
  return sure_fold_sum(sum)[0];
}

/* loc minus the encoded box, for `n` listed positive priors of an image. */
static inline sure_quads offset_errors(const sure_context *ctx,
                                       const sure_multibox_problem *problem, int64_t image,
                                       const int32_t *selection, const int32_t *listed, int64_t n) {
  const sure_matrix loc = sure_matrix_of(ctx, &problem->loc, image);
  const sure_matrix priors = sure_matrix_of(ctx, &problem->priors, 0);
  int32_t rows[SURE_LANES];
  for (int64_t i = 0; i < n; i++)
    rows[i] = selection[listed[i]] - 1;
  const sure_quads wanted = sure_encode(pick_targets(problem, rows, n),
                                        sure_pick_quads(&priors, listed, n), problem->variances);
  sure_quads errors = sure_pick_quads(&loc, listed, n);
  for (int c = 0; c < 4; c++)
    errors.of[c] -= wanted.of[c];
  return errors;
}

/* Lists the priors in [begin, end) whose entry is at least `least`. Most are not. */
static inline int64_t list_selected(const int32_t *selection, int64_t begin, int64_t end,
                                    int32_t least, int32_t *listed) {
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
      listed[count] = (int32_t)p;
      count += selection[p] >= least;
    }
  }
  return count;
}

/* One row of logits for each worker, in cache lines of its own. */
static inline sure_status new_rows(sure_context *ctx, int workers, int64_t classes,
                                   sure_real **rows, int64_t *room) {
  *room = sure_round_up(classes, SURE_CACHE_LINE);
  SURE_TRY(SURE_SCRATCH(ctx, *rows, workers * *room));
  memset(*rows, 0, (size_t)(workers * *room) * sizeof **rows);
  return SURE_OK;
}

#endif
