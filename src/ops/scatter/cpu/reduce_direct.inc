/* The direct strategy: one pass over the rows, unsorted, into private tables with an accumulator
 * for each slot. It serves rows of a few channels, for which a sort would cost more than the
 * reduction, and an index that differs between channels. */
#include "ops/scatter/cpu/reduce_update.inc"
#include "runtime/memory.h"
#include "runtime/pacer.h"

enum { DIRECT_CHANNELS = 16, MAX_PARTS = 16, MAX_RANGES = 4, SMALL_TABLE = 2048 };

/* A table of more slots outgrows the L2 cache, so that splitting it into ranges pays. */
enum { UNCACHED_SLOTS = 1 << 16 };

/* An item is `width` channels of a group of batches. With enough items, each worker reuses one
 * table. Otherwise an item is split further, in one of two ways:
 *
 * - By rows, into `parts` with a table each, which are then merged in order. The split depends
 *   only on the shape, so the thread count changes no bit.
 * - By slots, into `ranges` of one table. Each task reads the whole index, and skips the rows of
 *   other ranges. */
typedef struct {
  const reduce_job *job;
  sure_batch_groups groups;
  result_tile *tiles;
  int64_t width, channel_blocks, parts, ranges, table_size;
  accumulator *values;
  int64_t *counts_or_args;
} direct_job;

/* Stores `n` results, which lie `step` apart in the table and along `direction` in `out`. */
SURE_INLINE void store_cells(const reduce_job *job, const table_view *table, result_tile *t,
                             int64_t slot, int64_t c, int64_t n, int64_t step,
                             const sure_axis *direction) {
  const int64_t cell = slot * table->width + c;
  const bool has_arg = sure_is_min_or_max(job->reduce);
  t->count[0] = 0;
  for (int64_t i = 0; i < n; i++)
    t->value[i] = (sure_real)table->values[cell + i * step];
  const int64_t *restrict counts_or_args = table->counts_or_args;
  for (int64_t i = 0; counts_or_args && i < n; i++) {
    t->position[i] = counts_or_args[cell + i * step];
    /* A position of -1 marks an empty slot, so position + 1 serves as a count. */
    t->count[i] = t->position[i] + has_arg;
  }
  store_results(job, t, n, false, &table->start, slot, table->channel + c, direction);
}

static void store_rows(const reduce_job *job, const table_view *table, result_tile *t) {
  const sure_axis *along = &job->layout.along, *channel = &job->layout.channel;
  const int64_t width = table->width;
  const bool flat = width == 1 || has_flat_rows(&job->layout, width);
  if (flat || (width >= DIRECT_CHANNELS / 2 && channel->stride[OUT] == 1)) {
    const int64_t rows = flat ? SLOT_TILE / width : 1;
    for (int64_t slot = table->first_slot; slot < table->last_slot; slot += rows)
      store_cells(job, table, t, slot, 0, sure_min(rows, table->last_slot - slot) * width, 1,
                  width == 1 ? along : channel);
    return;
  }
  for (int64_t slot = table->first_slot; slot < table->last_slot; slot += SLOT_TILE)
    for (int64_t c = 0; c < width; c++)
      store_cells(job, table, t, slot, c, sure_min(SLOT_TILE, table->last_slot - slot), width,
                  along);
}

static void store_table(const direct_job *direct, table_view table, int worker) {
  const reduce_job *job = direct->job;
  if (sure_results_are_flat(&job->layout, &direct->groups))
    return store_rows(job, &table, &direct->tiles[worker]);
  table.last_slot = job->layout.problem->slot_count;
  for (int64_t b = 0; b < table.batches; b++) {
    store_rows(job, &table, &direct->tiles[worker]);
    for (int operand = INITIAL; operand <= ARG; operand++)
      table.start.of[operand] += table.batch_axis->stride[operand];
    table.values += table.last_slot * table.width;
    if (table.counts_or_args)
      table.counts_or_args += table.last_slot * table.width;
  }
}

static table_view table_at(const direct_job *direct, int64_t item, int64_t number) {
  table_view table = view_of_item(&direct->job->layout, &direct->groups, direct->channel_blocks,
                                  direct->width, item);
  table.values = direct->values + number * direct->table_size;
  if (direct->counts_or_args)
    table.counts_or_args = direct->counts_or_args + number * direct->table_size;
  return table;
}

static void clear_table(sure_reduce reduce, const table_view *table) {
  const int64_t first = table->first_slot * table->width, last = table->last_slot * table->width;
  const accumulator start = identity(reduce);
  for (int64_t cell = first; cell < last; cell++)
    table->values[cell] = start;
  if (table->counts_or_args)
    memset(table->counts_or_args + first, sure_is_min_or_max(reduce) ? -1 : 0,
           (size_t)(last - first) * sizeof *table->counts_or_args);
}

static void fill_tables(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job *direct = arg;
  const reduce_job *job = direct->job;
  const int64_t parts = direct->parts, ranges = direct->ranges, length = job->layout.along.size;
  const int64_t part_rows = sure_ceil_div(length, parts);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t i = begin; i < end; i++) {
    table_view table =
        table_at(direct, i / (parts * ranges), parts * ranges > 1 ? i / ranges : worker);
    narrow_to_range(&table, i % ranges, ranges);
    clear_table(job->reduce, &table);
    const int64_t first_row = i % parts * part_rows;
    const int64_t last_row = sure_min(first_row + part_rows, length);
    for (int64_t first = first_row; first < last_row; first += UPDATE_ROWS) {
      const int64_t count = sure_min(UPDATE_ROWS, last_row - first);
      if (sure_must_stop(&pace, count * DIRECT_CHANNELS))
        return;
      update_table(job, &table, first, count);
    }
    if (parts == 1)
      store_table(direct, table, worker);
  }
}

static void merge_tables(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job *direct = arg;
  const sure_reduce reduce = direct->job->reduce;
  for (int64_t item = begin; item < end; item++) {
    const table_view total = table_at(direct, item, item * direct->parts);
    const int64_t cells = direct->job->layout.problem->slot_count * total.width;
    for (int64_t part = 1; part < direct->parts; part++) {
      const table_view next = table_at(direct, item, item * direct->parts + part);
      for (int64_t i = 0; i < cells && sure_is_min_or_max(reduce); i++) {
        const bool wins =
            is_better(reduce, next.values[i], total.values[i]) | (total.counts_or_args[i] < 0);
        total.values[i] = wins ? next.values[i] : total.values[i];
        total.counts_or_args[i] = wins ? next.counts_or_args[i] : total.counts_or_args[i];
      }
      for (int64_t i = 0; i < cells && !sure_is_min_or_max(reduce); i++)
        total.values[i] = combine(reduce, total.values[i], next.values[i]);
      for (int64_t i = 0; i < cells && reduce == SURE_REDUCE_MEAN; i++)
        total.counts_or_args[i] += next.counts_or_args[i];
    }
    store_table(direct, total, worker);
  }
}

static sure_status reduce_direct(sure_context *ctx, const reduce_job *job) {
  const sure_slot_layout *layout = &job->layout;
  const int64_t batches = sure_loop_count(&layout->batches), slots = layout->problem->slot_count;
  const int64_t length = layout->along.size, channels = layout->channel.size;
  direct_job direct = {.job = job, .parts = 1};
  while (direct.parts * batches < MAX_PARTS && length / direct.parts > 16 * (slots + 2048))
    direct.parts *= 2;
  /* Channels are independent, so their split may follow the thread count. */
  const int64_t wanted = sure_ceil_div(ctx->threads, batches * direct.parts);
  const int64_t widest = sure_max(DIRECT_CHANNELS, sure_min(SMALL_TABLE / slots, SLOT_TILE));
  direct.width = sure_min(sure_ceil_div(channels, wanted), widest);
  direct.channel_blocks = sure_ceil_div(channels, direct.width);
  direct.groups = sure_group_batches(layout, (length + slots) * direct.width);
  direct.table_size = sure_round_up(direct.groups.size * slots * direct.width,
                                    SURE_CACHE_LINE / sizeof(accumulator));

  const int64_t items = direct.groups.count * direct.channel_blocks;
  const bool by_range = direct.parts == 1 && direct.width == 1 && slots > UNCACHED_SLOTS;
  direct.ranges = by_range ? sure_max(1, sure_min(ctx->threads / items, MAX_RANGES)) : 1;
  const int64_t tasks = items * direct.parts * direct.ranges;
  const double task_ns = 20 + (double)(length + slots) *
                                  (double)(direct.groups.size * direct.width) /
                                  (double)direct.parts;
  const int64_t tables = tasks > items ? items * direct.parts : sure_workers(ctx, tasks, task_ns);
  SURE_TRY(SURE_SCRATCH(ctx, direct.values, sure_size_mul(tables, direct.table_size)));
  if (job->reduce != SURE_REDUCE_SUM && job->reduce != SURE_REDUCE_MUL)
    SURE_TRY(SURE_SCRATCH(ctx, direct.counts_or_args, sure_size_mul(tables, direct.table_size)));
  const double merge_ns = (double)direct.table_size * (double)direct.parts;
  const int64_t merges = direct.parts > 1 ? items : 0;
  SURE_TRY(SURE_SCRATCH(ctx, direct.tiles,
                        merges ? sure_workers(ctx, merges, merge_ns)
                               : sure_workers(ctx, tasks, task_ns)));
  SURE_TRY(sure_parallel_for(ctx, tasks, task_ns, fill_tables, &direct));
  return sure_parallel_for(ctx, merges, merge_ns, merge_tables, &direct);
}
