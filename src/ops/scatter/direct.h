/* Reducing in one pass, without sorting: for unsorted rows of a few channels, where sorting costs
 * more than the rows, and for an index per element. Part of reduce_cpu.c. */
#ifndef SURE_OPS_SCATTER_DIRECT_H
#define SURE_OPS_SCATTER_DIRECT_H

#include "core/memory.h"
#include "core/parallel.h"
#include "ops/scatter/tally.h"

enum { DIRECT_CHANNELS = 16, DIRECT_POLL_ROWS = 1 << 14 };

/* An item is `width` channels of one lane. A worker keeps a table [slot][channel] of values, and
 * one of notes: the count for a mean, the winner's position (or -1) for min and max. */
typedef struct {
  const reduction *job;
  int64_t width, strips, table_size;
  wide *values;
  int64_t *notes;
} direct_job;

typedef struct {
  sure_offsets start;
  int64_t channel, width;
  wide *values;
  int64_t *notes;
} direct_strip;

SURE_INLINE void add_rows(const sure_slot_layout *layout, const direct_strip *strip, int64_t first,
                          int64_t last, int64_t width, sure_reduce reduce) {
  const sure_tensor index = layout->problem->index;
  const sure_axis along = layout->along, channel = layout->channel;
  const sure_elem *src = (const sure_elem *)layout->problem->src.data +
                         sure_slot_offset(layout, &strip->start, SRC, 0, strip->channel);
  const int64_t index_start = sure_slot_offset(layout, &strip->start, INDEX, 0, strip->channel);
  wide *restrict values = strip->values;
  int64_t *restrict notes = strip->notes;
  for (int64_t e = first; e < last; e++) {
    for (int64_t c = 0; c < width; c++) {
      const int64_t slot =
          sure_index_at(&index, index_start + e * along.stride[INDEX] + c * channel.stride[INDEX]);
      const int64_t cell = slot * width + c;
      const wide value = sure_get(src + e * along.stride[SRC] + c * channel.stride[SRC]);
      if (has_winner(reduce)) {
        const bool wins = beats(reduce, value, values[cell]) | (!SURE_IS_FLOAT && notes[cell] < 0);
        values[cell] = wins ? value : values[cell];
        notes[cell] += (e - notes[cell]) & -(int64_t)wins; /* A branch would mispredict. */
      } else {
        values[cell] = combine(reduce, values[cell], value);
        if (reduce == SURE_REDUCE_MEAN)
          notes[cell]++;
      }
    }
  }
}

SURE_INLINE void add_rows_of_width(const reduction *job, const direct_strip *strip, int64_t first,
                                   int64_t last, int64_t width) {
  switch (job->reduce) {
  case SURE_REDUCE_SUM:
    return add_rows(&job->layout, strip, first, last, width, SURE_REDUCE_SUM);
  case SURE_REDUCE_MEAN:
    return add_rows(&job->layout, strip, first, last, width, SURE_REDUCE_MEAN);
  case SURE_REDUCE_MIN:
    return add_rows(&job->layout, strip, first, last, width, SURE_REDUCE_MIN);
  case SURE_REDUCE_MAX:
    return add_rows(&job->layout, strip, first, last, width, SURE_REDUCE_MAX);
  case SURE_REDUCE_MUL:
    return add_rows(&job->layout, strip, first, last, width, SURE_REDUCE_MUL);
  }
}

static void finish_strip(const reduction *job, const direct_strip *strip) {
  const int64_t slots = job->layout.problem->slot_count, width = strip->width;
  for (int64_t slot = 0; slot < slots; slot += TILE) {
    const int64_t n = sure_min(TILE, slots - slot);
    for (int64_t c = 0; c < width; c++) {
      tally t;
      t.count[0] = 0;
      for (int64_t i = 0; i < n; i++)
        t.value[i] = (sure_real)strip->values[(slot + i) * width + c];
      for (int64_t i = 0; strip->notes && i < n; i++) {
        t.position[i] = strip->notes[(slot + i) * width + c];
        t.count[i] = t.position[i] + has_winner(job->reduce);
      }
      finish(job, &t, n, false, &strip->start, slot, strip->channel + c, &job->layout.along);
    }
  }
}

static void reduce_strips(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job *direct = arg;
  const reduction *job = direct->job;
  const sure_slot_layout *layout = &job->layout;
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel = item % direct->strips * direct->width;
    const direct_strip strip = {sure_loop_offsets(&layout->lanes, item / direct->strips), channel,
                                sure_min(direct->width, layout->channel.size - channel),
                                direct->values + worker * direct->table_size,
                                direct->notes ? direct->notes + worker * direct->table_size : NULL};
    const int64_t cells = layout->problem->slot_count * strip.width;
    const wide start = identity(job->reduce);
    for (int64_t cell = 0; cell < cells; cell++)
      strip.values[cell] = start;
    if (strip.notes)
      memset(strip.notes, has_winner(job->reduce) ? -1 : 0, (size_t)cells * sizeof *strip.notes);

    for (int64_t first = 0; first < layout->along.size; first += DIRECT_POLL_ROWS) {
      if (first > 0 && sure_cancelled(job->ctx, worker))
        return;
      const int64_t last = sure_min(first + DIRECT_POLL_ROWS, layout->along.size);
      if (strip.width == 1)
        add_rows_of_width(job, &strip, first, last, 1);
      else
        add_rows_of_width(job, &strip, first, last, strip.width);
    }
    finish_strip(job, &strip);
  }
}

static sure_status reduce_directly(sure_context *ctx, const reduction *job) {
  const sure_slot_layout *layout = &job->layout;
  const int64_t lanes = sure_loop_count(&layout->lanes), slots = layout->problem->slot_count;
  /* Channels are independent, so their split may follow the thread count. */
  const int64_t wanted = sure_ceil_div(ctx->threads, lanes), channels = layout->channel.size;
  direct_job direct = {.job = job,
                       .width = sure_min(sure_ceil_div(channels, wanted), DIRECT_CHANNELS)};
  direct.strips = sure_ceil_div(channels, direct.width);
  direct.table_size = sure_round_up(slots * direct.width, SURE_CACHE_LINE);
  const int64_t items = lanes * direct.strips;
  const double item_ns = 20 + (double)(layout->along.size + slots) * (double)direct.width;
  const int64_t cells = sure_size_mul(direct.table_size, sure_workers(ctx, items, item_ns));
  SURE_TRY(SURE_SCRATCH(ctx, direct.values, cells));
  if (job->reduce != SURE_REDUCE_SUM && job->reduce != SURE_REDUCE_MUL)
    SURE_TRY(SURE_SCRATCH(ctx, direct.notes, cells));
  return sure_parallel_for(ctx, items, item_ns, reduce_strips, &direct);
}

#endif
