/* The in-place strategy, for a sum of few rows into at least as many slots, such as the gradient
 * of a gather. Most results stay 0, so it needs no table:
 *
 *     out = 0;  out[index[e][c]][c] += src[e][c] */
#include "ops/scatter/cpu/reduce.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"

/* A sum of so few rows is accurate enough without a 64-bit accumulator. */
enum { MAX_ROWS_IN_PLACE = 1024, CHANNELS_IN_PLACE = 64 };

static bool is_sparse_sum(const reduce_job *job) {
  const sure_slot_problem *problem = job->layout.problem;
  return !IS_HALF && job->reduce == SURE_REDUCE_SUM && !problem->initial.data &&
         problem->length <= sure_min(problem->slot_count, MAX_ROWS_IN_PLACE);
}

SURE_INLINE void add_cells(const sure_slot_layout *layout, const sure_offsets *start, int64_t first,
                           int64_t last) {
  const sure_tensor index = layout->problem->index;
  const sure_axis along = layout->along, channel = layout->channel;
  const int64_t slots = layout->problem->slot_count;
  const sure_elem *src = (const sure_elem *)layout->problem->src.data + start->of[SRC];
  sure_elem *restrict out = (sure_elem *)layout->problem->out.data + start->of[OUT];
  for (int64_t e = 0; e < along.size; e++) {
    for (int64_t c = first; c < last; c++) {
      const int64_t slot = sure_index_at(&index, start->of[INDEX] + e * along.stride[INDEX] +
                                                     c * channel.stride[INDEX]);
      if (sure_slot_out_of_range(layout, slot, slots))
        return;
      sure_elem *cell = out + slot * along.stride[OUT] + c * channel.stride[OUT];
      *cell = (sure_elem)combine(SURE_REDUCE_SUM, *cell,
                                 src[e * along.stride[SRC] + c * channel.stride[SRC]]);
    }
  }
}

/* An item is CHANNELS_IN_PLACE channels of one batch. */
static void add_in_place(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_slot_layout *layout = arg;
  const int64_t channels = layout->channel.size,
                channel_blocks = sure_ceil_div(channels, CHANNELS_IN_PLACE);
  for (int64_t item = begin; item < end; item++) {
    const sure_offsets start = sure_loop_offsets(&layout->batches, item / channel_blocks);
    const int64_t first = item % channel_blocks * CHANNELS_IN_PLACE;
    if (channels == 1)
      add_cells(layout, &start, 0, 1);
    else
      add_cells(layout, &start, first, sure_min(first + CHANNELS_IN_PLACE, channels));
  }
}

static sure_status sum_in_place(sure_context *ctx, const sure_slot_layout *layout) {
  const int64_t channels = layout->channel.size;
  const int64_t items =
      sure_loop_count(&layout->batches) * sure_ceil_div(channels, CHANNELS_IN_PLACE);
  const int64_t terms = layout->along.size * sure_min(channels, CHANNELS_IN_PLACE);
  SURE_TRY(sure_zero(ctx, &layout->problem->out));
  return sure_parallel_for(ctx, items, 10 + (double)terms, add_in_place, layout);
}
