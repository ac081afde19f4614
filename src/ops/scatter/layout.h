/* How the kernels see a problem: independent lanes, each a table whose rows lie along the
 * slots' axis and whose columns are channels. */
#ifndef SURE_OPS_SCATTER_LAYOUT_H
#define SURE_OPS_SCATTER_LAYOUT_H

#include "ops/scatter/kernels.h"
#include "runtime/loop.h"

/* The operands of a sure_axis. GROUPING counts the distinct rows of the index. */
enum { SRC, INDEX, INITIAL, OUT, ARG, GROUPING };

typedef struct {
  const sure_slot_problem *problem;
  sure_loop lanes;
  sure_axis along, channel;
  /* Set by sure_group_slots(). */
  const int64_t *offsets, *order;
} sure_slot_layout;

/* The channel axis is the one that runs tightest through the operand `rows`, if that is tighter
 * than `along`. The index varies on it only if `any_channel`. */
sure_slot_layout sure_lay_out_slots(const sure_slot_problem *problem, int rows, bool any_channel);

/* Sets the GROUPING strides. Returns the loop over the distinct rows of the index, its operand 0.
 */
sure_loop sure_number_groupings(sure_slot_layout *layout);

/* Lists each slot's positions in rising order. The index must not vary on the channel axis. */
SURE_MUST_CHECK sure_status sure_group_slots(sure_context *ctx, sure_slot_layout *layout);

/* Slot s holds the entries [offsets[s], offsets[s + 1]) of `order`, or those very positions if
 * `order` is NULL. */
typedef struct {
  sure_offsets start;
  const int64_t *offsets, *order;
} sure_slot_lane;

SURE_INLINE sure_slot_lane sure_slot_lane_at(const sure_slot_layout *layout, int64_t number) {
  sure_slot_lane lane = {sure_loop_offsets(&layout->lanes, number), NULL, NULL};
  const int64_t grouping = lane.start.of[GROUPING];
  lane.offsets = layout->offsets + grouping * (layout->problem->slot_count + 1);
  if (layout->order)
    lane.order = layout->order + grouping * layout->problem->length;
  return lane;
}

SURE_INLINE int64_t sure_slot_position(const sure_slot_lane *lane, int64_t entry) {
  return lane->order ? lane->order[entry] : entry;
}

/* Whether `slot` is out of range, which it then reports. See `strayed`. */
SURE_INLINE bool sure_strays(const sure_slot_layout *layout, int64_t slot, int64_t slot_count) {
  if (SURE_LIKELY((uint64_t)slot < (uint64_t)slot_count))
    return false;
  if (layout->problem->strayed)
    __atomic_store_n(layout->problem->strayed, true, __ATOMIC_RELAXED);
  return true;
}

/* The offset of an operand's element in a lane. */
SURE_INLINE int64_t sure_slot_offset(const sure_slot_layout *layout, const sure_offsets *start,
                                     int operand, int64_t row, int64_t channel) {
  return start->of[operand] + row * layout->along.stride[operand] +
         channel * layout->channel.stride[operand];
}

#endif
