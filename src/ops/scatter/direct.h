/* Reducing in one pass, without sorting: for unsorted rows of a few channels, where sorting costs
 * more than the rows, and for an index per element. Part of reduce_cpu.c. */
#ifndef SURE_OPS_SCATTER_DIRECT_H
#define SURE_OPS_SCATTER_DIRECT_H

#include "core/memory.h"
#include "core/parallel.h"
#include "ops/scatter/tally.h"

enum { DIRECT_CHANNELS = 16, DIRECT_POLL_ROWS = 1 << 14, MOST_PARTS = 16 };

/* An item is `width` channels of one lane. It fills a table [slot][channel] of values, and one of
 * notes: the count for a mean, the winner's position (or -1) for min and max.
 *
 * The tables belong to the worker, unless the rows are cut into several `parts`. Then each part has
 * its own, and they are merged in order. The shape alone decides the cut. */
typedef struct {
  const reduction *job;
  int64_t width, strips, parts, table_size;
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
        t.count[i] = t.position[i] + sure_has_winner(job->reduce);
      }
      finish(job, &t, n, false, &strip->start, slot, strip->channel + c, &job->layout.along);
    }
  }
}

static direct_strip strip_at(const direct_job *direct, int64_t item, int64_t table) {
  const sure_slot_layout *layout = &direct->job->layout;
  const int64_t channel = item % direct->strips * direct->width;
  return (direct_strip){sure_loop_offsets(&layout->lanes, item / direct->strips), channel,
                        sure_min(direct->width, layout->channel.size - channel),
                        direct->values + table * direct->table_size,
                        direct->notes ? direct->notes + table * direct->table_size : NULL};
}

static void fill_tables(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job *direct = arg;
  const reduction *job = direct->job;
  const int64_t parts = direct->parts, length = job->layout.along.size;
  const int64_t part_rows = sure_ceil_div(length, parts);
  for (int64_t i = begin; i < end; i++) {
    const direct_strip strip = strip_at(direct, i / parts, parts > 1 ? i : worker);
    const int64_t cells = job->layout.problem->slot_count * strip.width;
    const wide start = identity(job->reduce);
    for (int64_t cell = 0; cell < cells; cell++)
      strip.values[cell] = start;
    if (strip.notes)
      memset(strip.notes, sure_has_winner(job->reduce) ? -1 : 0,
             (size_t)cells * sizeof *strip.notes);

    const int64_t first_row = i % parts * part_rows;
    const int64_t last_row = sure_min(first_row + part_rows, length);
    for (int64_t first = first_row; first < last_row; first += DIRECT_POLL_ROWS) {
      if (first > first_row && sure_cancelled(job->ctx, worker))
        return;
      const int64_t last = sure_min(first + DIRECT_POLL_ROWS, last_row);
      if (strip.width == 1)
        add_rows_of_width(job, &strip, first, last, 1);
      else
        add_rows_of_width(job, &strip, first, last, strip.width);
    }
    if (parts == 1)
      finish_strip(job, &strip);
  }
}

static void merge_tables(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const direct_job *direct = arg;
  const sure_reduce reduce = direct->job->reduce;
  for (int64_t item = begin; item < end; item++) {
    const direct_strip total = strip_at(direct, item, item * direct->parts);
    const int64_t cells = direct->job->layout.problem->slot_count * total.width;
    for (int64_t part = 1; part < direct->parts; part++) {
      const direct_strip next = strip_at(direct, item, item * direct->parts + part);
      for (int64_t i = 0; i < cells && sure_has_winner(reduce); i++) {
        const bool wins = beats(reduce, next.values[i], total.values[i]) | (total.notes[i] < 0);
        total.values[i] = wins ? next.values[i] : total.values[i];
        total.notes[i] = wins ? next.notes[i] : total.notes[i];
      }
      for (int64_t i = 0; i < cells && !sure_has_winner(reduce); i++)
        total.values[i] = combine(reduce, total.values[i], next.values[i]);
      for (int64_t i = 0; i < cells && reduce == SURE_REDUCE_MEAN; i++)
        total.notes[i] += next.notes[i];
    }
    finish_strip(direct->job, &total);
  }
}

static sure_status reduce_directly(sure_context *ctx, const reduction *job) {
  const sure_slot_layout *layout = &job->layout;
  const int64_t lanes = sure_loop_count(&layout->lanes), slots = layout->problem->slot_count;
  const int64_t length = layout->along.size, channels = layout->channel.size;
  direct_job direct = {.job = job, .parts = 1};
  while (direct.parts * lanes < MOST_PARTS && length / direct.parts > 16 * (slots + 2048))
    direct.parts *= 2;
  /* Channels are independent, so their split may follow the thread count. */
  const int64_t wanted = sure_ceil_div(ctx->threads, lanes * direct.parts);
  direct.width = sure_min(sure_ceil_div(channels, wanted), DIRECT_CHANNELS);
  direct.strips = sure_ceil_div(channels, direct.width);
  direct.table_size = sure_round_up(slots * direct.width, SURE_CACHE_LINE / sizeof(wide));

  const int64_t items = lanes * direct.strips, tasks = items * direct.parts;
  const double task_ns =
      20 + (double)(length + slots) * (double)direct.width / (double)direct.parts;
  const int64_t tables = direct.parts > 1 ? tasks : sure_workers(ctx, tasks, task_ns);
  SURE_TRY(SURE_SCRATCH(ctx, direct.values, sure_size_mul(tables, direct.table_size)));
  if (job->reduce != SURE_REDUCE_SUM && job->reduce != SURE_REDUCE_MUL)
    SURE_TRY(SURE_SCRATCH(ctx, direct.notes, sure_size_mul(tables, direct.table_size)));
  SURE_TRY(sure_parallel_for(ctx, tasks, task_ns, fill_tables, &direct));
  return sure_parallel_for(ctx, direct.parts > 1 ? items : 0,
                           (double)direct.table_size * (double)direct.parts, merge_tables, &direct);
}

#endif
