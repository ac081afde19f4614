/* Reducing in one pass, without sorting: for unsorted rows of a few channels, where sorting costs
 * more than the rows, and for an index per element. Part of reduce.c. */
#ifndef SURE_OPS_SCATTER_CPU_DIRECT_H
#define SURE_OPS_SCATTER_CPU_DIRECT_H

#include "ops/scatter/cpu/sweep.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"

enum { DIRECT_CHANNELS = 16, MOST_PARTS = 16, MOST_RANGES = 4 };

/* An item is `width` channels of one lane. Its tables belong to the worker, unless it is shared
 * out in one of two ways:
 *   - The rows are cut into `parts`. Each has its own tables, and they are merged in order. The
 *     shape alone decides the cut.
 *   - The slots are cut into `ranges`. Each reads the whole index, and fills its stretch of the
 *     item's tables. */
typedef struct {
  const reduction *job;
  int64_t width, strips, parts, ranges, table_size;
  wide *values;
  int64_t *notes;
} direct_job;

/* Finishes `n` results, which lie `step` apart in the tables and along `direction` in `out`. */
SURE_INLINE void finish_cells(const reduction *job, const direct_strip *strip, int64_t slot,
                              int64_t c, int64_t n, int64_t step, const sure_axis *direction) {
  const int64_t cell = slot * strip->width + c;
  tally t;
  t.count[0] = 0;
  for (int64_t i = 0; i < n; i++)
    t.value[i] = (sure_real)strip->values[cell + i * step];
  for (int64_t i = 0; strip->notes && i < n; i++) {
    t.position[i] = strip->notes[cell + i * step];
    t.count[i] = t.position[i] + sure_has_winner(job->reduce);
  }
  finish(job, &t, n, false, &strip->start, slot, strip->channel + c, direction);
}

static void finish_strip(const reduction *job, const direct_strip *strip) {
  const sure_axis *along = &job->layout.along, *channel = &job->layout.channel;
  const int64_t width = strip->width;
  if (width >= DIRECT_CHANNELS / 2 && channel->stride[OUT] == 1) {
    for (int64_t slot = strip->first_slot; slot < strip->last_slot; slot++)
      finish_cells(job, strip, slot, 0, width, 1, channel);
    return;
  }
  for (int64_t slot = strip->first_slot; slot < strip->last_slot; slot += TILE) {
    const int64_t n = sure_min(TILE, strip->last_slot - slot);
    if (width == 1)
      finish_cells(job, strip, slot, 0, n, 1, along);
    else
      for (int64_t c = 0; c < width; c++)
        finish_cells(job, strip, slot, c, n, width, along);
  }
}

static direct_strip strip_at(const direct_job *direct, int64_t item, int64_t table) {
  const sure_slot_layout *layout = &direct->job->layout;
  const int64_t channel = item % direct->strips * direct->width;
  return (direct_strip){.start = sure_loop_offsets(&layout->lanes, item / direct->strips),
                        .channel = channel,
                        .width = sure_min(direct->width, layout->channel.size - channel),
                        .last_slot = layout->problem->slot_count,
                        .values = direct->values + table * direct->table_size,
                        .notes = direct->notes ? direct->notes + table * direct->table_size : NULL};
}

static void clear_strip(sure_reduce reduce, const direct_strip *strip) {
  const int64_t first = strip->first_slot * strip->width, last = strip->last_slot * strip->width;
  const wide start = identity(reduce);
  for (int64_t cell = first; cell < last; cell++)
    strip->values[cell] = start;
  if (strip->notes)
    memset(strip->notes + first, sure_has_winner(reduce) ? -1 : 0,
           (size_t)(last - first) * sizeof *strip->notes);
}

static void fill_tables(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job *direct = arg;
  const reduction *job = direct->job;
  const int64_t parts = direct->parts, ranges = direct->ranges, length = job->layout.along.size;
  const int64_t part_rows = sure_ceil_div(length, parts), slots = job->layout.problem->slot_count;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t i = begin; i < end; i++) {
    direct_strip strip =
        strip_at(direct, i / (parts * ranges), parts * ranges > 1 ? i / ranges : worker);
    strip.first_slot = slots * (i % ranges) / ranges;
    strip.last_slot = slots * (i % ranges + 1) / ranges;
    clear_strip(job->reduce, &strip);
    const int64_t first_row = i % parts * part_rows;
    const int64_t last_row = sure_min(first_row + part_rows, length);
    for (int64_t first = first_row; first < last_row; first += SWEEP_ROWS) {
      const int64_t count = sure_min(SWEEP_ROWS, last_row - first);
      if (sure_must_stop(&pace, count * DIRECT_CHANNELS))
        return;
      sweep_rows(job, &strip, first, count);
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

  const int64_t items = lanes * direct.strips;
  const bool by_range = direct.parts == 1 && direct.width == 1 && slots > 8 * SWEEP_ROWS;
  direct.ranges = by_range ? sure_max(1, sure_min(ctx->threads / items, MOST_RANGES)) : 1;
  const int64_t tasks = items * direct.parts * direct.ranges;
  const double task_ns =
      20 + (double)(length + slots) * (double)direct.width / (double)direct.parts;
  const int64_t tables = tasks > items ? items * direct.parts : sure_workers(ctx, tasks, task_ns);
  SURE_TRY(SURE_SCRATCH(ctx, direct.values, sure_size_mul(tables, direct.table_size)));
  if (job->reduce != SURE_REDUCE_SUM && job->reduce != SURE_REDUCE_MUL)
    SURE_TRY(SURE_SCRATCH(ctx, direct.notes, sure_size_mul(tables, direct.table_size)));
  SURE_TRY(sure_parallel_for(ctx, tasks, task_ns, fill_tables, &direct));
  return sure_parallel_for(ctx, direct.parts > 1 ? items : 0,
                           (double)direct.table_size * (double)direct.parts, merge_tables, &direct);
}

#endif
