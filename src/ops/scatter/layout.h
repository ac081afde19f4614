/* Views tensors of any rank and strides as [batch][row][channel].
 *
 * Rows lie along the reduced axis. One other axis is chosen as the channels, for the innermost
 * loop, and the remaining axes are flattened into independent batches. */
#ifndef SURE_OPS_SCATTER_LAYOUT_H
#define SURE_OPS_SCATTER_LAYOUT_H

#include "check/values.h"
#include "ops/scatter/kernels.h"
#include "runtime/bits.h"
#include "runtime/loop.h"

/* Indices into sure_axis.stride. INDEX_ROW is not a tensor: its offset numbers the distinct rows
 * of the broadcast index, so that batches which share a row share its CSR. */
enum { SRC, INDEX, INITIAL, OUT, ARG, INDEX_ROW };

typedef struct {
  const sure_slot_problem *problem;
  sure_loop batches;
  sure_axis along, channel; /* The row axis and the channel axis. */
  /* Set by sure_build_slot_csr(). */
  const int64_t *offsets, *order;
} sure_slot_layout;

/* The channel axis is the one with the smallest stride in `operand` (SRC or OUT). If no stride
 * is smaller than the row axis's, there is a single channel. An axis on which the index varies
 * qualifies only if `index_may_vary`. */
sure_slot_layout sure_slot_layout_of(const sure_slot_problem *problem, int operand,
                                     bool index_may_vary);

/* Sets the INDEX_ROW strides, and returns a loop over the distinct rows of the index, whose
 * operand 0 is the index. */
sure_loop sure_distinct_index_rows(sure_slot_layout *layout);

/* Builds the CSR form of the index, which lists each slot's positions in increasing order. The
 * index must not vary on the channel axis. The result is a valid CSR even if the index has changed
 * since its check. */
SURE_MUST_CHECK sure_status sure_build_slot_csr(sure_context *ctx, sure_slot_layout *layout);

/* Whether some slot probably has thousands of elements, judged by a fixed sample of the index. */
SURE_MUST_CHECK sure_status sure_find_long_slot(sure_context *ctx, const sure_slot_problem *problem,
                                                bool *found);

/* Fibonacci hashing into a table of 2^bits entries, for `bits` >= 1. */
SURE_INLINE int64_t sure_hash_slot(int64_t slot, int bits) {
  return (int64_t)((uint64_t)slot * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
}

/* The least `bits` for which such a table has `count` >= 2 entries. */
SURE_INLINE int sure_bits_for(int64_t count) { return sure_bit_width((uint64_t)count - 1); }

/* The gather kernels for elements of this dtype's size. */
const sure_gather_kernels *sure_gather_kernels_for(const sure_context *ctx, sure_dtype dtype);

/* Sets every element of a result in host memory. */
SURE_MUST_CHECK sure_status sure_fill_slots(sure_context *ctx, const sure_tensor *t, int64_t value);

/* Short batches are processed in groups of neighbours on the innermost batch axis, so that they
 * share the fixed cost of an item. */
typedef struct {
  sure_axis axis;
  int64_t size;            /* Batches in a full group. */
  int64_t per_axis, count; /* Groups along `axis`, and in all. */
} sure_batch_groups;

/* For batches that each touch about `cells` elements. */
sure_batch_groups sure_group_batches(const sure_slot_layout *layout, int64_t cells);

/* Where a group starts. Sets `batches` to how many it has. */
SURE_INLINE sure_offsets sure_group_at(const sure_slot_layout *layout,
                                       const sure_batch_groups *groups, int64_t number,
                                       int64_t *batches) {
  const int64_t first = number % groups->per_axis * groups->size;
  *batches = sure_min(groups->size, groups->axis.size - first);
  return sure_loop_offsets(&layout->batches, number / groups->per_axis * groups->axis.size + first);
}

/* Whether the batches of a group, which have `rows` rows in `operand`, follow one another as the
 * rows of one long batch would. */
SURE_INLINE bool sure_group_is_flat(const sure_slot_layout *layout, const sure_batch_groups *groups,
                                    int operand, int64_t rows) {
  return groups->size == 1 ||
         groups->axis.stride[operand] == sure_size_mul(rows, layout->along.stride[operand]);
}

/* The same for `initial`, `out` and `arg`. */
SURE_INLINE bool sure_results_are_flat(const sure_slot_layout *layout,
                                       const sure_batch_groups *groups) {
  const int64_t rows = layout->problem->out.shape[layout->problem->axis];
  return sure_group_is_flat(layout, groups, INITIAL, rows) &&
         sure_group_is_flat(layout, groups, OUT, rows) &&
         sure_group_is_flat(layout, groups, ARG, rows);
}

/* The CSR of one batch. Slot s holds positions order[offsets[s]] to order[offsets[s + 1] - 1].
 * For a sorted index `order` is NULL, which stands for the identity. */
typedef struct {
  sure_offsets start;
  const int64_t *offsets, *order;
} sure_slot_batch;

SURE_INLINE sure_slot_batch sure_slot_batch_at(const sure_slot_layout *layout, int64_t number) {
  sure_slot_batch batch = {sure_loop_offsets(&layout->batches, number), NULL, NULL};
  const int64_t index_row = batch.start.of[INDEX_ROW];
  batch.offsets = layout->offsets + index_row * (layout->problem->slot_count + 1);
  if (layout->order)
    batch.order = layout->order + index_row * layout->problem->length;
  return batch;
}

SURE_INLINE int64_t sure_slot_position(const sure_slot_batch *batch, int64_t entry) {
  return batch->order ? batch->order[entry] : entry;
}

/* Whether `slot` is outside [0, slot_count). If so, it also sets the problem's `bad_index`. */
SURE_INLINE bool sure_slot_out_of_range(const sure_slot_problem *problem, int64_t slot,
                                        int64_t slot_count) {
  if (SURE_LIKELY(sure_in_range(slot, slot_count)))
    return false;
  if (problem->bad_index && !(problem->has_nowhere && slot == slot_count))
    __atomic_store_n(problem->bad_index, true, __ATOMIC_RELAXED);
  return true;
}

/* The offset, in elements, of operand[row][channel] in the batch that begins at `start`. */
SURE_INLINE int64_t sure_slot_offset(const sure_slot_layout *layout, const sure_offsets *start,
                                     int operand, int64_t row, int64_t channel) {
  return start->of[operand] + row * layout->along.stride[operand] +
         channel * layout->channel.stride[operand];
}

#endif
