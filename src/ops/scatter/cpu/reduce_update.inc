/* Adds rows, in their own order, to tables that have a cell for each slot. Part of reduce.c. */
#ifndef SURE_OPS_SCATTER_CPU_SWEEP_H
#define SURE_OPS_SCATTER_CPU_SWEEP_H

#include "ops/scatter/cpu/tally.h"
#include "runtime/prefetch.h"
#include "simd/compress.h"

enum { SWEEP_ROWS = 1 << 10, STRIP_AHEAD = 16 };

/* `width` channels of one lane. It fills a table [slot][channel] of values, and one of notes: the
 * count for a mean, the winner's position (or -1) for min and max. */
typedef struct {
  sure_offsets start;
  int64_t channel, width, first_slot, last_slot;
  wide *values;
  int64_t *notes;
} direct_strip;

/* Each row has one index and contiguous channels, so the loop over them is vectorised. */
static bool has_plain_rows(const sure_slot_layout *layout) {
  return !IS_HALF && layout->channel.stride[INDEX] == 0 && layout->channel.stride[SRC] == 1;
}

/* A strip reads pieces of rows, which may lie too far apart for the processor to foresee. */
SURE_INLINE void prefetch_strip(const sure_elem *row, const sure_tensor *index, int64_t offset) {
  __builtin_prefetch(row);
  sure_prefetch_index_at(index, offset, INT64_C(2) * SURE_CACHE_LINE);
}

/* Adds `count` rows from `first` on: the next ones, or those listed. */
SURE_INLINE void add_rows(const sure_slot_layout *layout, const direct_strip *strip,
                          const sure_int *listed, int64_t first, int64_t count, int64_t width,
                          bool plain, sure_reduce reduce) {
  const sure_tensor index = layout->problem->index;
  const sure_axis along = layout->along, channel = layout->channel;
  const int64_t slots = layout->problem->slot_count;
  const sure_elem *src = (const sure_elem *)layout->problem->src.data +
                         sure_slot_offset(layout, &strip->start, SRC, 0, strip->channel);
  const int64_t index_start = sure_slot_offset(layout, &strip->start, INDEX, 0, strip->channel);
  wide *restrict values = strip->values;
  int64_t *restrict notes = strip->notes;
  for (int64_t i = 0; i < count; i++) {
    const int64_t e = first + (listed ? listed[i] : i);
    const int64_t index_row = index_start + e * along.stride[INDEX];
    const sure_elem *row = src + e * along.stride[SRC];
    if (!plain && width > 1 && i + STRIP_AHEAD < count)
      prefetch_strip(row + STRIP_AHEAD * along.stride[SRC], &index,
                     index_row + STRIP_AHEAD * along.stride[INDEX]);
    int64_t slot = sure_index_at(&index, index_row);
    for (int64_t c = 0; c < width; c++) {
      if (!plain) {
        slot = sure_index_at(&index, index_row + c * channel.stride[INDEX]);
        if (sure_strays(layout, slot, slots))
          return;
      }
      const int64_t cell = slot * width + c;
      const wide value = sure_get(row + (plain ? c : c * channel.stride[SRC]));
      if (sure_has_winner(reduce)) {
        const bool wins = beats(reduce, value, values[cell]) | (!SURE_IS_FLOAT && notes[cell] < 0);
        values[cell] = beats(reduce, value, values[cell]) ? value : values[cell];
        notes[cell] += (e - notes[cell]) & -(int64_t)wins; /* A branch would mispredict. */
      } else {
        values[cell] = combine(reduce, values[cell], value);
        if (reduce == SURE_REDUCE_MEAN)
          notes[cell]++;
      }
    }
  }
}

SURE_INLINE void add_rows_as(const reduction *job, const direct_strip *strip,
                             const sure_int *listed, int64_t first, int64_t count, int64_t width,
                             bool plain) {
  const sure_slot_layout *layout = &job->layout;
  switch (job->reduce) {
  case SURE_REDUCE_SUM:
    return add_rows(layout, strip, listed, first, count, width, plain, SURE_REDUCE_SUM);
  case SURE_REDUCE_MEAN:
    return add_rows(layout, strip, listed, first, count, width, plain, SURE_REDUCE_MEAN);
  case SURE_REDUCE_MIN:
    return add_rows(layout, strip, listed, first, count, width, plain, SURE_REDUCE_MIN);
  case SURE_REDUCE_MAX:
    return add_rows(layout, strip, listed, first, count, width, plain, SURE_REDUCE_MAX);
  case SURE_REDUCE_MUL:
    return add_rows(layout, strip, listed, first, count, width, plain, SURE_REDUCE_MUL);
  }
}

/* Lists the rows of one channel that fall in the strip's range, counted from `first`. */
static int64_t list_rows(const sure_slot_layout *layout, const direct_strip *strip, int64_t first,
                         int64_t count, sure_int *listed) {
  const sure_tensor index = layout->problem->index;
  const int64_t stride = layout->along.stride[INDEX];
  const int64_t start = sure_slot_offset(layout, &strip->start, INDEX, first, strip->channel);
  const uint64_t least = (uint64_t)strip->first_slot, span = (uint64_t)strip->last_slot - least;
  uint64_t greatest = 0;
  for (int64_t i = 0; i < count; i++) {
    const uint64_t slot = (uint64_t)sure_index_at(&index, start + i * stride);
    greatest = slot > greatest ? slot : greatest;
    listed[i] = slot - least < span ? (sure_int)i : -1;
  }
  if (sure_strays(layout, (int64_t)greatest, layout->problem->slot_count))
    return 0;
  sure_store_int(listed + count, sure_splat_int(-1));
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i += SURE_LANES) {
    const sure_ivec rows = sure_load_int(listed + i);
    kept += sure_store_kept(listed + kept, rows, sure_lt_int(sure_splat_int(-1), rows));
  }
  return kept;
}

/* Takes up to SWEEP_ROWS. A strip that lacks some slots has one channel. */
static void sweep_rows(const reduction *job, const direct_strip *strip, int64_t first,
                       int64_t count) {
  sure_int listed[SWEEP_ROWS + SURE_LANES];
  if (strip->last_slot - strip->first_slot < job->layout.problem->slot_count)
    add_rows_as(job, strip, listed, first, list_rows(&job->layout, strip, first, count, listed), 1,
                false);
  else if (strip->width == 1)
    add_rows_as(job, strip, NULL, first, count, 1, false);
  else if (has_plain_rows(&job->layout))
    add_rows_as(job, strip, NULL, first, count, strip->width, true);
  else
    add_rows_as(job, strip, NULL, first, count, strip->width, false);
}

#endif
