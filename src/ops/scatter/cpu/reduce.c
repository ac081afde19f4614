/* Sum, mean, product, min and max on the CPU: out[index[e]] = op(out[index[e]], src[e]).
 *
 *     Strategy   Method                                 Chosen for
 *     segmented  CSR, then one slot at a time           CSR, wide rows, or long sorted slots
 *     direct     one pass into a table of accumulators  narrow rows, or an index per element
 *     in place   adds straight into a zeroed `out`      the same, for a sum of few rows
 *
 * They are one translation unit, since each is compiled for nine dtypes and shares the epilogue. */
#include "ops/scatter/cpu/reduce.h"

#include "ops/scatter/cpu/reduce_direct.inc"
#include "ops/scatter/cpu/reduce_in_place.inc"
#include "ops/scatter/cpu/reduce_segmented.inc"

/* Unsorted rows of more than FEW_CHANNELS repay a sort, unless they are dense and their table has
 * at most CACHED_CELLS, and so stays in the cache. */
enum { FEW_CHANNELS = 4, CACHED_CELLS = 1 << 17 };

static sure_status reduce(sure_context *ctx, const sure_slot_problem *problem, sure_reduce op) {
  const bool csr = problem->form == SURE_SLOTS_CSR;
  const reduce_job job = {ctx, sure_slot_layout_of(problem, SRC, !csr), op};
  const sure_axis *channel = &job.layout.channel;
  const bool fits_cache = channel->size <= DIRECT_CHANNELS && has_dense_rows(&job.layout) &&
                          channel->size * problem->slot_count <= CACHED_CELLS;
  const bool narrow = problem->sorted ? channel->size == 1 && sure_has_short_slots(problem)
                                      : channel->size <= FEW_CHANNELS || fits_cache;
  if (csr || !(narrow || channel->stride[INDEX] != 0))
    return reduce_segmented(ctx, &job);
  return is_sparse_sum(&job) ? sum_in_place(ctx, &job.layout) : reduce_direct(ctx, &job);
}

const sure_scatter_kernels SURE_VARIANT(scatter) = {.reduce = reduce};
