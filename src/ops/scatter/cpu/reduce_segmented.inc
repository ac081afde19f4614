/* The segmented strategy: converts the index to CSR, then reduces one slot at a time, with the
 * accumulators in registers.
 *
 * For load balance the CSR entries are cut into blocks of a fixed size. A first pass reduces
 * each block that lies inside one slot, and the second merges those partial results in order. So
 * threads share a huge slot, and their number changes no bit. */
#include "algo/bisect.h"
#include "ops/scatter/cpu/reduce.h"

enum {
  ACCUMULATORS = 4,    /* Vectors of channels that stay in registers. */
  ROW_BLOCK = 512,     /* Entries in a block. A power of 2. */
  COLUMN_BLOCK = 8192, /* The same, for a single channel. */
  PREFETCH_ROWS = 24,
  SHORT_SLOT = 32,
  WIDE_ROW = 64,
  BAND = 8, /* Rows wider than WIDE_ROW are read this many at a time, nearly in memory order. */
};

/* One worker's memory. `part` and `totals` serve slots that contain whole blocks. */
typedef struct {
  result_tile result, part;
  accumulator totals[CHANNEL_TILE];
} workspace;

typedef struct {
  reduce_job base;
  workspace *workspaces;
  int64_t block, blocks;
  sure_real *block_values; /* Partial results, [batch][block][channel]. */
  int64_t *block_positions;
} segmented_job;

/* CSR entries [first, last) of a batch, at most two blocks long, for `width` channels. */
typedef struct {
  const sure_slot_batch *batch;
  int64_t first, last, channel, width;
  bool continues; /* Start from the values and positions that earlier rows left. */
} segment;

/* total = op(total, value). With `tracks_arg`, lanes that improve strictly record `offset`, so
 * the first of equal elements wins. */
SURE_INLINE void accumulate(sure_reduce reduce, bool tracks_arg, sure_vec *total,
                            sure_ivec *arg_offset, sure_vec value, sure_ivec offset) {
  const bool is_min = reduce == SURE_REDUCE_MIN;
  if (tracks_arg)
    *arg_offset = sure_select_int(is_min ? sure_lt(value, *total) : sure_lt(*total, value), offset,
                                  *arg_offset);
  if (sure_is_min_or_max(reduce))
    *total = is_min ? sure_vmin(value, *total) : sure_vmax(value, *total);
  else
    *total = reduce == SURE_REDUCE_MUL ? sure_mul(*total, value) : sure_add(*total, value);
}

/* SIMD across channels: `vectors` whole vectors of contiguous channels, or if that is 0, one
 * vector that may be partial or strided. */
SURE_INLINE void reduce_rows(const sure_slot_layout *layout, segment r, int vectors,
                             sure_reduce reduce, bool tracks_arg, sure_real *values,
                             int64_t *positions) {
  const sure_elem *src = (const sure_elem *)layout->problem->src.data +
                         sure_slot_offset(layout, &r.batch->start, SRC, 0, r.channel);
  const int64_t row_stride = layout->along.stride[SRC], stride = layout->channel.stride[SRC];
  const int64_t final = layout->along.size - 1, *order = r.batch->order;
  const int64_t distance = layout->channel.size > WIDE_ROW ? BAND : PREFETCH_ROWS;
  const int accumulators = vectors ? vectors : 1;
  sure_vec total[ACCUMULATORS];
  sure_ivec arg_offset[ACCUMULATORS], offset = {0};
  SURE_UNROLL for (int v = 0; v < accumulators; v++) {
    total[v] = r.continues ? sure_load_real(values + v * SURE_LANES) : sure_splat(identity(reduce));
    arg_offset[v] = sure_splat_int(r.continues ? -1 : 0);
  }
  for (int64_t entry = r.first; entry < r.last; entry++, offset += 1) {
    const int64_t ahead = sure_min(entry + distance, final);
    const sure_elem *row = src + (order ? order[entry] : entry) * row_stride;
    const char *next = (const char *)(src + (order ? order[ahead] : ahead) * row_stride);
    SURE_UNROLL for (size_t b = 0; b < accumulators * sizeof(sure_elem_vec); b += SURE_CACHE_LINE) {
      __builtin_prefetch(next + b, 0, 2);
    }
    SURE_UNROLL for (int64_t v = 0; v < accumulators; v++) {
      const sure_vec value =
          vectors ? sure_load(row + v * SURE_LANES) : sure_load_strided(row, stride, r.width);
      accumulate(reduce, tracks_arg, &total[v], &arg_offset[v], value, offset);
    }
  }
  sure_int arg_offsets[ACCUMULATORS * SURE_LANES];
  SURE_UNROLL for (int64_t v = 0; v < accumulators; v++) {
    sure_store_real(values + v * SURE_LANES, total[v]);
    sure_store_int(arg_offsets + v * SURE_LANES, arg_offset[v]);
  }
  for (int i = 0; tracks_arg && i < accumulators * SURE_LANES; i++)
    positions[i] = arg_offsets[i] < 0 ? positions[i] : r.first + arg_offsets[i];
}

/* SIMD across rows, for a single channel with a sorted index. It ends in a horizontal reduction. */
SURE_INLINE void reduce_column(const sure_slot_layout *layout, segment r, sure_reduce reduce,
                               bool tracks_arg, sure_real *value, int64_t *position) {
  const sure_elem *src = (const sure_elem *)layout->problem->src.data + r.batch->start.of[SRC];
  const int64_t stride = layout->along.stride[SRC];
  const sure_vec neutral = sure_splat(identity(reduce));
  sure_vec total = neutral;
  sure_ivec arg_offset = {0}, offset = sure_iota();
  int64_t entry = r.first;
  do { /* An empty slot takes one round too, which spares short slots a branch to mispredict. */
    const int64_t n = sure_min(SURE_LANES, r.last - entry);
    const sure_elem *from = src + entry * stride;
    const sure_vec values = stride == 1 ? sure_load_n(from, n) : sure_load_strided(from, stride, n);
    accumulate(reduce, tracks_arg, &total, &arg_offset,
               sure_select(sure_first_lanes(n), values, neutral), offset);
    entry += SURE_LANES;
    offset += SURE_LANES;
  } while (entry < r.last);
  const sure_vec result = reduce == SURE_REDUCE_MIN   ? sure_fold_min(total)
                          : reduce == SURE_REDUCE_MAX ? sure_fold_max(total)
                          : reduce == SURE_REDUCE_MUL ? sure_fold_product(total)
                                                      : sure_fold_sum(total);
  *value = result[0];
  if (tracks_arg) {
    const sure_ivec tied =
        sure_select_int(sure_eq(total, result), arg_offset, sure_splat_int(INT32_MAX));
    *position = r.first + sure_fold_min_int(tied)[0];
  }
}

SURE_INLINE void reduce_segment_as(const sure_slot_layout *layout, segment r, sure_reduce reduce,
                                   bool tracks_arg, sure_real *values, int64_t *positions) {
  if (layout->channel.size == 1)
    return reduce_column(layout, r, reduce, tracks_arg, values, positions);
  const int64_t band = r.width > WIDE_ROW ? BAND : 2 * ROW_BLOCK,
                block = (int64_t)ACCUMULATORS * SURE_LANES;
  segment part = r;
  do {
    part.last = sure_min(part.first + band, r.last);
    for (int64_t done = 0; done < r.width; done += part.width) {
      const bool whole = layout->channel.stride[SRC] == 1 && r.width - done >= block;
      part.channel = r.channel + done;
      part.width = whole ? block : sure_min(SURE_LANES, r.width - done);
      if (whole)
        reduce_rows(layout, part, ACCUMULATORS, reduce, tracks_arg, values + done,
                    positions + done);
      else
        reduce_rows(layout, part, 0, reduce, tracks_arg, values + done, positions + done);
    }
    part.first = part.last;
    part.continues = true;
  } while (part.first < r.last);
}

/* Specialises the loops for each operation. `positions` receives CSR entries, which the caller
 * maps through `order`. With several channels whole vectors are written, so both arrays need
 * room to round the width up. */
static void reduce_segment(const reduce_job *job, segment r, sure_real *values,
                           int64_t *positions) {
  const sure_slot_layout *layout = &job->layout;
  const bool tracks_arg = layout->problem->arg.data;
  if (job->reduce == SURE_REDUCE_MAX && tracks_arg)
    reduce_segment_as(layout, r, SURE_REDUCE_MAX, true, values, positions);
  else if (job->reduce == SURE_REDUCE_MAX)
    reduce_segment_as(layout, r, SURE_REDUCE_MAX, false, values, positions);
  else if (job->reduce == SURE_REDUCE_MIN && tracks_arg)
    reduce_segment_as(layout, r, SURE_REDUCE_MIN, true, values, positions);
  else if (job->reduce == SURE_REDUCE_MIN)
    reduce_segment_as(layout, r, SURE_REDUCE_MIN, false, values, positions);
  else if (job->reduce == SURE_REDUCE_MUL)
    reduce_segment_as(layout, r, SURE_REDUCE_MUL, false, values, positions);
  else
    reduce_segment_as(layout, r, SURE_REDUCE_SUM, false, values, positions);
}

/* Positions are copied even when no `arg` is wanted, so they must be initialised. */
static void clear_positions(result_tile *t, const sure_slot_layout *layout) {
  const int64_t used = sure_max(SLOT_TILE + WIDE_ROW, sure_min(layout->channel.size, CHANNEL_TILE));
  memset(t->position, 0, (size_t)used * sizeof *t->position);
}

/* The first pass. An item is one block of one batch, and is skipped unless it lies inside a
 * slot. */
static void reduce_interior_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const segmented_job *job = arg;
  const sure_slot_layout *layout = &job->base.layout;
  const int64_t slots = layout->problem->slot_count, channels = layout->channel.size;
  result_tile *t = &job->workspaces[worker].part;
  clear_positions(t, layout);
  for (int64_t item = begin; item < end; item++) {
    const sure_slot_batch batch = sure_slot_batch_at(layout, item / job->blocks);
    const int64_t first = item % job->blocks * job->block, last = first + job->block;
    const int64_t next = sure_count_at_most(batch.offsets, slots + 1, first);
    if (next == 0 || next > slots || batch.offsets[next] < last)
      continue;
    for (int64_t channel = 0; channel < channels; channel += CHANNEL_TILE) {
      const int64_t width = sure_min(CHANNEL_TILE, channels - channel),
                    at = item * channels + channel;
      reduce_segment(&job->base, (segment){&batch, first, last, channel, width, false}, t->value,
                     t->position);
      memcpy(job->block_values + at, t->value, (size_t)width * sizeof *t->value);
      memcpy(job->block_positions + at, t->position, (size_t)width * sizeof *t->position);
    }
  }
}

static __attribute__((noinline)) void merge(sure_reduce reduce, accumulator *totals,
                                            int64_t *winners, const sure_real *values,
                                            const int64_t *positions, int64_t width) {
  for (int64_t i = 0; i < width; i++) {
    if (!sure_is_min_or_max(reduce)) {
      totals[i] = combine(reduce, totals[i], values[i]);
    } else if (is_better(reduce, values[i], totals[i])) {
      totals[i] = values[i];
      winners[i] = positions[i];
    }
  }
}

/* A slot that contains whole blocks: merges its head, those blocks' partial results, and its
 * tail. */
static __attribute__((noinline)) void reduce_long_slot(const segmented_job *job, workspace *space,
                                                       int64_t batch_index, segment r,
                                                       sure_real *values, int64_t *positions) {
  const sure_reduce reduce = job->base.reduce;
  const int64_t first_block = sure_ceil_div(r.first, job->block), last_block = r.last / job->block;
  accumulator *totals = space->totals;
  for (int64_t i = 0; i < r.width; i++) {
    totals[i] = identity(reduce);
    positions[i] = r.first;
  }
  result_tile *t = &space->part;
  clear_positions(t, &job->base.layout);
  reduce_segment(&job->base,
                 (segment){r.batch, r.first, first_block * job->block, r.channel, r.width, false},
                 t->value, t->position);
  merge(reduce, totals, positions, t->value, t->position, r.width);
  for (int64_t block = first_block; block < last_block; block++) {
    const int64_t at =
        (batch_index * job->blocks + block) * job->base.layout.channel.size + r.channel;
    merge(reduce, totals, positions, job->block_values + at, job->block_positions + at, r.width);
  }
  r.first = last_block * job->block;
  reduce_segment(&job->base, r, t->value, t->position);
  merge(reduce, totals, positions, t->value, t->position, r.width);
  for (int64_t i = 0; i < r.width; i++)
    values[i] = (sure_real)totals[i];
}

SURE_INLINE void reduce_slot(const segmented_job *job, workspace *space, int64_t batch_index,
                             segment r, sure_real *values, int64_t *positions) {
  const int64_t first_boundary = (r.first + job->block - 1) & -job->block;
  if (SURE_LIKELY(first_boundary + job->block > r.last))
    reduce_segment(&job->base, r, values, positions);
  else
    reduce_long_slot(job, space, batch_index, r, values, positions);
  if (r.batch->order && job->base.layout.problem->arg.data && r.first < r.last)
    for (int64_t i = 0; i < r.width; i++)
      positions[i] = r.batch->order[positions[i]];
}

/* Only where most slots are empty, since the branch is otherwise unpredictable. */
static bool skips_empty_slots(const sure_slot_problem *problem) {
  return sure_updates_out(problem) && !problem->arg.data &&
         problem->slot_count > 4 * problem->length;
}

/* Slots [begin, end) of one batch of several channels. */
static void reduce_batch(const segmented_job *job, workspace *space, int64_t batch_index,
                         int64_t begin, int64_t end) {
  const sure_slot_layout *layout = &job->base.layout;
  const sure_slot_batch batch = sure_slot_batch_at(layout, batch_index);
  const int64_t channels = layout->channel.size;
  const bool skips_empty = skips_empty_slots(layout->problem);
  result_tile *t = &space->result;
  for (int64_t slot = begin; slot < end; slot++) {
    const int64_t first = batch.offsets[slot], last = batch.offsets[slot + 1];
    if (skips_empty && first == last)
      continue;
    for (int64_t channel = 0; channel < channels; channel += CHANNEL_TILE) {
      const segment r = {&batch, first, last, channel, sure_min(CHANNEL_TILE, channels - channel),
                         false};
      reduce_slot(job, space, batch_index, r, t->value, t->position);
      t->count[0] = last - first;
      store_results(&job->base, t, r.width, true, &batch.start, slot, channel, &layout->channel);
    }
  }
}

/* The second pass. An item is one slot of one batch. */
static void reduce_slots(const void *arg, int64_t begin, int64_t end, int worker) {
  const segmented_job *job = arg;
  const int64_t slots = job->base.layout.problem->slot_count;
  workspace *space = &job->workspaces[worker];
  clear_positions(&space->result, &job->base.layout);
  for (int64_t batch = begin / slots; batch * slots < end; batch++)
    reduce_batch(job, space, batch, sure_max(begin - batch * slots, 0),
                 sure_min(end - batch * slots, slots));
}

/* A slot of at most SHORT_SLOT entries, without the calls and bands of reduce_slot(). */
SURE_INLINE void reduce_short_slot(const sure_slot_layout *layout, segment r, sure_reduce reduce,
                                   bool tracks_arg, sure_real *values, int64_t *positions) {
  const int64_t channels = r.width, pair = INT64_C(2) * SURE_LANES;
  if (channels == 1)
    return reduce_column(layout, r, reduce, tracks_arg, values, positions);
  for (; layout->channel.stride[SRC] == 1 && r.channel + pair <= channels; r.channel += pair)
    reduce_rows(layout, r, 2, reduce, tracks_arg, values + r.channel, positions + r.channel);
  for (; r.channel < channels; r.channel += SURE_LANES) {
    r.width = sure_min(SURE_LANES, channels - r.channel);
    reduce_rows(layout, r, 0, reduce, tracks_arg, values + r.channel, positions + r.channel);
  }
  for (int64_t c = 0; tracks_arg && r.batch->order && r.first < r.last && c < channels; c++)
    positions[c] = r.batch->order[positions[c]];
}

/* Reduces `n` items from `item` on into the result tile, one after the other. They may run on
 * along the innermost batch axis, `inner`. */
SURE_INLINE void fill_tile_as(const segmented_job *job, workspace *space, const sure_axis *inner,
                              int64_t item, int64_t n, sure_reduce reduce, bool tracks_arg) {
  const sure_slot_layout *layout = &job->base.layout;
  const int64_t slots = layout->problem->slot_count, channels = layout->channel.size;
  const bool needs_counts = sure_is_min_or_max(reduce) || job->base.reduce == SURE_REDUCE_MEAN;
  result_tile *t = &space->result;
  int64_t batch_index = item / slots, slot = item % slots;
  sure_slot_batch batch = sure_slot_batch_at(layout, batch_index);
  for (int64_t cell = 0; cell < n * channels; cell += channels, slot++) {
    if (slot == slots) {
      slot = 0;
      batch_index++;
      batch.start.of[SRC] += inner->stride[SRC];
      batch.offsets += inner->stride[INDEX_ROW] * (slots + 1);
      if (batch.order)
        batch.order += inner->stride[INDEX_ROW] * layout->along.size;
    }
    const int64_t first = batch.offsets[slot], last = batch.offsets[slot + 1];
    if (SURE_LIKELY(last - first <= SHORT_SLOT))
      reduce_short_slot(layout, (segment){&batch, first, last, 0, channels, false}, reduce,
                        tracks_arg, t->value + cell, t->position + cell);
    else
      reduce_slot(job, space, batch_index, (segment){&batch, first, last, 0, channels, false},
                  t->value + cell, t->position + cell);
    if (channels == 1)
      t->count[cell] = last - first;
    else
      for (int64_t c = 0; needs_counts && c < channels; c++)
        t->count[cell + c] = last - first;
  }
}

static void fill_tile(const segmented_job *job, workspace *space, const sure_axis *inner,
                      int64_t item, int64_t n) {
  const sure_reduce reduce = job->base.reduce;
  const bool tracks_arg = job->base.layout.problem->arg.data;
  if (reduce == SURE_REDUCE_MAX)
    fill_tile_as(job, space, inner, item, n, SURE_REDUCE_MAX, tracks_arg);
  else if (reduce == SURE_REDUCE_MIN)
    fill_tile_as(job, space, inner, item, n, SURE_REDUCE_MIN, tracks_arg);
  else if (reduce == SURE_REDUCE_MUL)
    fill_tile_as(job, space, inner, item, n, SURE_REDUCE_MUL, false);
  else
    fill_tile_as(job, space, inner, item, n, SURE_REDUCE_SUM, false);
}

/* The second pass for narrow rows that follow one another in the results. Many slots share a tile,
 * and so the cost of storing it. */
static void reduce_tiled_slots(const void *arg, int64_t begin, int64_t end, int worker) {
  const segmented_job *job = arg;
  const sure_slot_layout *layout = &job->base.layout;
  const int64_t slots = layout->problem->slot_count, channels = layout->channel.size;
  const sure_batch_groups groups = sure_group_batches(layout, 1);
  const int64_t run = slots * (sure_results_are_flat(layout, &groups) ? groups.axis.size : 1);
  workspace *space = &job->workspaces[worker];
  clear_positions(&space->result, layout);
  for (int64_t item = begin, n; item < end; item += n) {
    n = sure_min(sure_min(SLOT_TILE / channels, end - item), run - item % run);
    fill_tile(job, space, &groups.axis, item, n);
    const sure_offsets start = sure_loop_offsets(&layout->batches, item / slots);
    store_results(&job->base, &space->result, n * channels, false, &start, item % slots, 0,
                  channels == 1 ? &layout->along : &layout->channel);
  }
}

static sure_status reduce_segmented(sure_context *ctx, const reduce_job *base) {
  segmented_job job = {.base = *base};
  sure_slot_layout *layout = &job.base.layout;
  SURE_TRY(sure_build_slot_csr(ctx, layout));
  const int64_t batches = sure_loop_count(&layout->batches), channels = layout->channel.size;
  const int64_t slots = layout->problem->slot_count, length = layout->along.size;
  const double row_ns = channels == 1 ? 0.15 : 1 + 0.1 * (double)channels;
  job.block = channels == 1 ? COLUMN_BLOCK : ROW_BLOCK;
  job.blocks = length / job.block;
  const double block_ns = row_ns * (double)job.block;
  const double slot_ns = 5 + (double)sure_min(length / slots + 4, job.block) * row_ns;
  SURE_TRY(SURE_SCRATCH(ctx, job.workspaces,
                        sure_max(sure_workers(ctx, batches * job.blocks, block_ns),
                                 sure_workers(ctx, batches * slots, slot_ns))));
  if (job.blocks > 0) {
    SURE_TRY(SURE_SCRATCH(ctx, job.block_values, batches * job.blocks * channels));
    SURE_TRY(SURE_SCRATCH(ctx, job.block_positions, batches * job.blocks * channels));
    SURE_TRY(sure_parallel_for(ctx, batches * job.blocks, block_ns, reduce_interior_blocks, &job));
  }
  const bool tiled =
      channels == 1 || (channels <= WIDE_ROW && has_flat_rows(layout, channels) &&
                        length / SHORT_SLOT * 2 < slots && !skips_empty_slots(layout->problem));
  return sure_parallel_for(ctx, batches * slots, slot_ns, tiled ? reduce_tiled_slots : reduce_slots,
                           &job);
}
