/* Views tensors of any rank and strides as [batch][row][channel].
 *
 * Rows lie along the reduced axis. One other axis is chosen as the channels, for the innermost
 * loop, and the remaining axes are flattened into independent batches. */
#ifndef SURE_OPS_SCATTER_LAYOUT_H
#define SURE_OPS_SCATTER_LAYOUT_H

#include "ops/scatter/kernels.h"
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
 * index must not vary on the channel axis. */
SURE_MUST_CHECK sure_status sure_build_slot_csr(sure_context *ctx, sure_slot_layout *layout);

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
SURE_INLINE bool sure_slot_out_of_range(const sure_slot_layout *layout, int64_t slot,
                                        int64_t slot_count) {
  if (SURE_LIKELY((uint64_t)slot < (uint64_t)slot_count))
    return false;
  if (layout->problem->bad_index)
    __atomic_store_n(layout->problem->bad_index, true, __ATOMIC_RELAXED);
  return true;
}

/* The offset, in elements, of operand[row][channel] in the batch that begins at `start`. */
SURE_INLINE int64_t sure_slot_offset(const sure_slot_layout *layout, const sure_offsets *start,
                                     int operand, int64_t row, int64_t channel) {
  return start->of[operand] + row * layout->along.stride[operand] +
         channel * layout->channel.stride[operand];
}

#endif
