/* The approximate matching, its cost and the cost's gradients on the CPU.
 *
 * Vectors run along the points of x. An item is a part of one pair's rows, which are the points of
 * y. Sums over rows are kept for each part, and merged in order. */
#include "ops/matching/cpu/distances.inc"
#include "ops/matching/formulas.h"

enum { PART_ROWS = 128, MAX_PARTS = 32 };

typedef struct {
  sure_context *ctx;
  sure_cloud_pairs p;
  columns x;
  int64_t stride;           /* n, in whole vectors. */
  int64_t parts, part_rows; /* Of each pair. They do not depend on the threads. */
  double part_ns;           /* For a pass that does about as much as one d2 for each pair. */
} row_plan;

typedef struct {
  int64_t cloud, begin, end; /* Its rows, without the padding. */
  int64_t last;              /* With it. */
  int64_t n;
} row_part;

static sure_status plan_rows(sure_context *ctx, const sure_cloud_pairs *p, row_plan *plan) {
  const int64_t parts = sure_min(sure_max(p->m / PART_ROWS, 1), MAX_PARTS);
  *plan = (row_plan){.ctx = ctx,
                     .p = *p,
                     .stride = sure_round_up(p->n, SURE_LANES),
                     .parts = parts,
                     .part_rows = sure_ceil_div(p->m, parts)};
  plan->part_ns = (double)plan->part_rows * (10 + (double)(plan->stride * p->width) / SURE_LANES);
  return to_columns(ctx, p->x, p->clouds * p->n, p->width, &plan->x);
}

SURE_INLINE row_part part_at(const row_plan *plan, int64_t item) {
  const int64_t b = item / plan->parts, begin = item % plan->parts * plan->part_rows;
  const int64_t last = sure_min(begin + plan->part_rows, plan->p.m);
  return (row_part){b, begin, sure_min(last, sure_length_y(&plan->p, b)), last,
                    sure_length_x(&plan->p, b)};
}

SURE_INLINE probe probe_row(const row_plan *plan, int64_t b, int64_t j) {
  const sure_cloud_pairs *p = &plan->p;
  return probe_of(plan->x, b * p->n, (const sure_real *)p->y + (b * p->m + j) * p->width);
}

SURE_INLINE double sum_lanes(sure_vec v) { return sure_fold_sum(v)[0]; }

// clang-format off
#include "ops/matching/cpu/match.inc"
#include "ops/matching/cpu/cost.inc"
// clang-format on

const sure_transport_kernels SURE_VARIANT(transport) = {
    .match = find_match, .cost = add_costs, .differentiate = differentiate, .mean = find_means};
