/* The inner loop of the direct strategy:
 *
 *     table[index[e][c]][c] = op(table[index[e][c]][c], src[e][c])    for e in order */
#include "ops/scatter/cpu/reduce.h"
#include "runtime/prefetch.h"
#include "simd/compress.h"

enum { UPDATE_ROWS = 1 << 9, UPDATE_AHEAD = 16, FEW_CHANNELS = 4 };

/* Accumulators [batch][slot][channel] for `width` channels of a group of batches. A task updates
 * only the slots in [first_slot, last_slot), which are numbered through the whole group. */
typedef struct {
  sure_offsets start;
  const sure_axis *batch_axis;
  int64_t batches, channel, width, first_slot, last_slot;
  accumulator *values;
  int64_t *counts_or_args; /* A mean's counts, or a min's or max's positions (-1 for none). */
} table_view;

/* An item is a block of `width` channels of a group. The view has no table yet. */
static table_view view_of_item(const sure_slot_layout *layout, const sure_batch_groups *groups,
                               int64_t channel_blocks, int64_t width, int64_t item) {
  table_view view = {.batch_axis = &groups->axis, .channel = item % channel_blocks * width};
  view.start = sure_group_at(layout, groups, item / channel_blocks, &view.batches);
  view.width = sure_min(width, layout->channel.size - view.channel);
  view.last_slot = view.batches * layout->problem->slot_count;
  return view;
}

/* Only a single batch, whose channels share one index, is split into several ranges. */
static void narrow_to_range(table_view *view, int64_t range, int64_t ranges) {
  const int64_t size = sure_ceil_div(view->last_slot, ranges);
  view->first_slot = sure_min(range * size, view->last_slot);
  view->last_slot = sure_min(view->first_slot + size, view->last_slot);
}

static bool is_partial(const sure_slot_layout *layout, const table_view *view) {
  return view->last_slot - view->first_slot < layout->problem->slot_count;
}

/* Whether a row has one index and contiguous channels, so that the compiler vectorises the loop
 * over them. */
static bool has_dense_rows(const sure_slot_layout *layout) {
  return !IS_HALF && layout->channel.stride[INDEX] == 0 && layout->channel.stride[SRC] == 1;
}

/* Whether the rows are single elements that follow one another, as do their int64 slots. This usual
 * case has loops of its own, with half the instructions. */
static bool has_dense_column(const sure_slot_layout *layout) {
  return layout->channel.size == 1 && layout->problem->index.dtype == SURE_I64 &&
         layout->along.stride[INDEX] == 1 && layout->along.stride[SRC] == 1;
}

/* A task reads a few channels of each row, at a stride that may defeat the hardware prefetcher. */
SURE_INLINE void prefetch_row(const sure_elem *row, const sure_tensor *index, int64_t offset) {
  __builtin_prefetch(row);
  sure_prefetch_index_at(index, offset, INT64_C(2) * SURE_CACHE_LINE);
}

SURE_INLINE void update_cell(sure_reduce reduce, accumulator *values, int64_t *counts_or_args,
                             int64_t cell, accumulator value, int64_t position) {
  if (sure_is_min_or_max(reduce)) {
    int64_t *arg = counts_or_args + cell;
    const bool better = is_better(reduce, value, values[cell]);
    const bool wins = better | (!SURE_IS_FLOAT && *arg < 0);
    values[cell] = is_better(reduce, value, values[cell]) ? value : values[cell];
    *arg += (position - *arg) & -(int64_t)wins; /* Branch-free: `wins` is unpredictable. */
  } else {
    values[cell] = combine(reduce, values[cell], value);
    if (reduce == SURE_REDUCE_MEAN)
      counts_or_args[cell]++;
  }
}

/* Accumulates rows first + i, or first + selected[i], for i < count. Callers pass constants for
 * `dense` and `reduce`, so that each gets a loop of its own. */
SURE_INLINE void update_rows(const sure_slot_layout *layout, const table_view *table,
                             const sure_int *selected, int64_t first, int64_t count, int64_t width,
                             bool dense, sure_reduce reduce) {
  const sure_slot_problem *problem = layout->problem;
  const sure_tensor index = {.data = problem->index.data, .dtype = problem->index.dtype};
  const sure_axis along = layout->along, channel = layout->channel, batch = *table->batch_axis;
  const int64_t slots = problem->slot_count, batches = table->batches;
  const sure_elem *src = (const sure_elem *)problem->src.data +
                         sure_slot_offset(layout, &table->start, SRC, 0, table->channel);
  const int64_t index_start = sure_slot_offset(layout, &table->start, INDEX, 0, table->channel);
  accumulator *restrict values = table->values;
  int64_t *restrict counts_or_args = table->counts_or_args;
  for (int64_t b = 0; b < batches; b++) {
    for (int64_t i = 0; i < count; i++) {
      const int64_t e = first + (selected ? selected[i] : i);
      const int64_t index_row = index_start + b * batch.stride[INDEX] + e * along.stride[INDEX];
      const sure_elem *row = src + b * batch.stride[SRC] + e * along.stride[SRC];
      if (!dense && width > 1 && i + UPDATE_AHEAD < count)
        prefetch_row(row + UPDATE_AHEAD * along.stride[SRC], &index,
                     index_row + UPDATE_AHEAD * along.stride[INDEX]);
      int64_t slot = dense ? sure_read_index(&index, index_row) : 0;
      if (dense && sure_slot_out_of_range(problem, slot, slots))
        return;
      for (int64_t c = 0; c < width; c++) {
        if (!dense) {
          slot = sure_read_index(&index, index_row + c * channel.stride[INDEX]);
          if (sure_slot_out_of_range(problem, slot, slots))
            return;
        }
        update_cell(reduce, values, counts_or_args, (b * slots + slot) * width + c,
                    sure_get(row + (dense ? c : c * channel.stride[SRC])), e);
      }
    }
  }
}

/* update_rows() for a dense column. */
SURE_INLINE void update_column(const sure_slot_layout *layout, const table_view *table,
                               int64_t first, int64_t last, sure_reduce reduce) {
  const sure_slot_problem *problem = layout->problem;
  const int64_t slots = problem->slot_count, batches = table->batches;
  const int64_t *stride = table->batch_axis->stride;
  const int64_t src_step = stride[SRC], index_step = stride[INDEX];
  const sure_elem *src = (const sure_elem *)problem->src.data + table->start.of[SRC];
  const int64_t *index = (const int64_t *)problem->index.data + table->start.of[INDEX];
  accumulator *restrict values = table->values;
  int64_t *restrict counts_or_args = table->counts_or_args;
  for (int64_t b = 0; b < batches; b++) {
    _Pragma("GCC unroll 2") for (int64_t e = first; e < last; e++) {
      const int64_t slot = SURE_READ_ONCE(index + b * index_step + e);
      if (sure_slot_out_of_range(problem, slot, slots))
        return;
      update_cell(reduce, values, counts_or_args, b * slots + slot,
                  sure_get(src + b * src_step + e), e);
    }
  }
}

static __attribute__((noinline)) void
update_column_by_op(const reduce_job *job, const table_view *table, int64_t first, int64_t last) {
  switch (job->reduce) {
  case SURE_REDUCE_SUM:
    return update_column(&job->layout, table, first, last, SURE_REDUCE_SUM);
  case SURE_REDUCE_MEAN:
    return update_column(&job->layout, table, first, last, SURE_REDUCE_MEAN);
  case SURE_REDUCE_MIN:
    return update_column(&job->layout, table, first, last, SURE_REDUCE_MIN);
  case SURE_REDUCE_MAX:
    return update_column(&job->layout, table, first, last, SURE_REDUCE_MAX);
  case SURE_REDUCE_MUL:
    return update_column(&job->layout, table, first, last, SURE_REDUCE_MUL);
  }
}

SURE_INLINE void update_rows_by_op(const reduce_job *job, const table_view *table,
                                   const sure_int *selected, int64_t first, int64_t count,
                                   int64_t width, bool dense) {
  const sure_slot_layout *layout = &job->layout;
  switch (job->reduce) {
  case SURE_REDUCE_SUM:
    return update_rows(layout, table, selected, first, count, width, dense, SURE_REDUCE_SUM);
  case SURE_REDUCE_MEAN:
    return update_rows(layout, table, selected, first, count, width, dense, SURE_REDUCE_MEAN);
  case SURE_REDUCE_MIN:
    return update_rows(layout, table, selected, first, count, width, dense, SURE_REDUCE_MIN);
  case SURE_REDUCE_MAX:
    return update_rows(layout, table, selected, first, count, width, dense, SURE_REDUCE_MAX);
  case SURE_REDUCE_MUL:
    return update_rows(layout, table, selected, first, count, width, dense, SURE_REDUCE_MUL);
  }
}

/* marks[i] = i if row i's slot lies in [least, least + span), else -1. Returns the greatest slot.
 */
SURE_INLINE uint64_t mark_rows(const sure_tensor *index, int64_t start, int64_t stride,
                               int64_t count, uint64_t least, uint64_t span,
                               sure_int *restrict marks) {
  uint64_t greatest = 0;
  for (int64_t i = 0; i < count; i++) {
    const uint64_t slot = (uint64_t)sure_index_at(index, start + i * stride);
    greatest = slot > greatest ? slot : greatest;
    marks[i] = slot - least < span ? (sure_int)i : -1;
  }
  return greatest;
}

/* Stream compaction: lists the i < count for which row first + i falls in the table's range of
 * slots, and returns how many. The channels must share one index. */
static int64_t select_rows(const sure_slot_layout *layout, const table_view *table, int64_t first,
                           int64_t count, sure_int *selected) {
  const sure_tensor index = layout->problem->index;
  const int64_t stride = layout->along.stride[INDEX];
  const int64_t start = sure_slot_offset(layout, &table->start, INDEX, first, table->channel);
  const uint64_t least = (uint64_t)table->first_slot, span = (uint64_t)table->last_slot - least;
  const sure_tensor wide = {.data = index.data, .dtype = SURE_I64};
  const uint64_t greatest = index.dtype == SURE_I64 && stride == 1
                                ? mark_rows(&wide, start, 1, count, least, span, selected)
                                : mark_rows(&index, start, stride, count, least, span, selected);
  if (sure_slot_out_of_range(layout->problem, (int64_t)greatest, layout->problem->slot_count))
    return 0;
  sure_store_int(selected + count, sure_splat_int(-1));
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i += SURE_LANES) {
    const sure_ivec rows = sure_load_int(selected + i);
    kept += sure_store_kept(selected + kept, rows, sure_lt_int(sure_splat_int(-1), rows));
  }
  return kept;
}

/* Accumulates up to UPDATE_ROWS rows. A table that covers only some slots has one channel. */
static void update_table(const reduce_job *job, const table_view *table, int64_t first,
                         int64_t count) {
  sure_int selected[UPDATE_ROWS + SURE_LANES];
  if (is_partial(&job->layout, table))
    update_rows_by_op(job, table, selected, first,
                      select_rows(&job->layout, table, first, count, selected), 1, false);
  else if (has_dense_column(&job->layout))
    update_column_by_op(job, table, first, first + count);
  else if (table->width == 1)
    update_rows_by_op(job, table, NULL, first, count, 1, false);
  else if (has_dense_rows(&job->layout))
    update_rows_by_op(job, table, NULL, first, count, table->width, true);
  else
    update_rows_by_op(job, table, NULL, first, count, table->width, false);
}
