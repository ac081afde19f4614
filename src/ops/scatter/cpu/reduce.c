/* Sum, mean, product, min and max on the CPU: out[index[e]] = op(out[index[e]], src[e]).
 *
 *     Strategy   Method                                 Chosen for
 *     segmented  CSR, then one slot at a time           CSR, wide rows, or long sorted slots
 *     direct     one pass into a table of accumulators  narrow rows, or an index per element
 *     in place   one pass that updates `out` itself     short slots that need no other state
 *     sparse     one of those, on the occupied slots    other cases with far more slots than rows
 *
 * They are one translation unit, since each is compiled for nine dtypes and shares the epilogue. */
#include "ops/scatter/cpu/reduce.h"
#include "ops/scatter/sparse.h"

#include "ops/scatter/cpu/reduce_direct.inc"
#include "ops/scatter/cpu/reduce_in_place.inc"
#include "ops/scatter/cpu/reduce_segmented.inc"

/* Unsorted rows of more than FEW_CHANNELS repay a sort, unless they are dense and their table has
 * at most CACHED_CELLS, and so stays in the cache. FEW_ROWS do not repay a table. */
enum { CACHED_CELLS = 1 << 17, FEW_ROWS = 1024 };

/* Whether one pass in the order of the rows beats a reduction of one slot at a time. */
static bool prefers_one_pass(const sure_slot_layout *layout) {
  const sure_slot_problem *problem = layout->problem;
  const sure_axis *channel = &layout->channel;
  if (channel->stride[INDEX] != 0)
    return true;
  if (problem->sorted)
    return channel->size <= FEW_CHANNELS && sure_has_short_slots(problem);
  return channel->size <= FEW_CHANNELS ||
         (channel->size <= DIRECT_CHANNELS && has_dense_rows(layout) &&
          channel->size * problem->slot_count <= CACHED_CELLS);
}

static sure_status choose_in_place(sure_context *ctx, const reduce_job *job, bool *chosen) {
  const sure_slot_problem *problem = job->layout.problem;
  const bool rounds =
      SURE_IS_FLOAT && sizeof(sure_elem) < sizeof(accumulator) && !sure_is_min_or_max(job->reduce);
  const int64_t most_rows =
      sure_updates_out(problem) ? 2 * problem->slot_count : problem->slot_count / 2;
  const bool narrow = !problem->sorted && job->layout.channel.size <= DIRECT_CHANNELS;
  *chosen = can_reduce_in_place(job) &&
            (narrow || prefers_one_pass(&job->layout)
                 ? sure_has_short_slots(problem) || problem->length <= FEW_ROWS
                 : problem->length <= most_rows);
  bool has_long_slot = false; /* Which needs a wider accumulator than `out`. */
  if (*chosen && rounds)
    SURE_TRY(sure_find_long_slot(ctx, problem, &has_long_slot));
  *chosen &= !has_long_slot;
  return SURE_OK;
}

static sure_status reduce_all_slots(sure_context *ctx, const reduce_job *job) {
  return prefers_one_pass(&job->layout) ? reduce_direct(ctx, job) : reduce_segmented(ctx, job);
}

static sure_status reduce_sparse(sure_context *ctx, const sure_slot_problem *problem,
                                 sure_reduce op) {
  sure_compact_problem compact;
  SURE_TRY(sure_compact_slots(ctx, problem, &compact));
  const reduce_job job = {ctx, sure_slot_layout_of(&compact.problem, SRC, true), op};
  SURE_TRY(reduce_all_slots(ctx, &job));
  return sure_expand_slots(ctx, problem, &compact, op == SURE_REDUCE_MUL);
}

static sure_status reduce(sure_context *ctx, const sure_slot_problem *problem, sure_reduce op) {
  if (problem->length == 0 && sure_updates_out(problem) && !problem->arg.data)
    return SURE_OK;
  const bool csr = problem->form == SURE_SLOTS_CSR;
  const reduce_job job = {ctx, sure_slot_layout_of(problem, SRC, !csr), op};
  if (csr)
    return reduce_segmented(ctx, &job);
  bool in_place;
  SURE_TRY(choose_in_place(ctx, &job, &in_place));
  if (in_place)
    return reduce_in_place(ctx, &job);
  return sure_is_sparse(problem) ? reduce_sparse(ctx, problem, op) : reduce_all_slots(ctx, &job);
}

const sure_scatter_kernels SURE_VARIANT(scatter) = {.reduce = reduce};
