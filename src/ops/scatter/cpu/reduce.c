/* Sum, mean, product, min and max, slot by slot, with a block of channels in registers.
 *
 * The entries are cut into blocks of a fixed size. A block that lies within one slot is reduced
 * beforehand, so a huge slot is shared among threads, and their number changes no bit. */
#include "algo/bisect.h"
#include "ops/scatter/cpu/direct.h"
#include "ops/scatter/cpu/in_place.h"

enum { HELD = 4, WIDE_BLOCK = 512, COLUMN_BLOCK = 8192, PREFETCH_ROWS = 24, FEW_CHANNELS = 4 };

/* Rows of more than FEW_CHANNELS are worth sorting, unless their results are no more than this. */
enum { CACHED_CELLS = 1 << 17 };

/* Rows wider than a tile are swept BAND at a time, so that memory is read nearly in order. */
enum { BAND = 8 };

typedef struct {
  reduction base;
  int64_t block, blocks;
  sure_real *block_values; /* [lane][block][channel] */
  int64_t *block_positions;
} grouped_job;

/* Entries [first, last) of a lane, at most two blocks long, for `width` channels. */
typedef struct {
  const sure_slot_lane *lane;
  int64_t first, last, channel, width;
  bool resumes; /* From the values and positions that earlier rows left. */
} run;

SURE_INLINE void absorb(sure_reduce reduce, bool ranked, sure_vec *total, sure_ivec *rank,
                        sure_vec value, sure_ivec this_rank) {
  const bool least = reduce == SURE_REDUCE_MIN;
  if (ranked)
    *rank =
        sure_select_int(least ? sure_lt(value, *total) : sure_lt(*total, value), this_rank, *rank);
  if (sure_has_winner(reduce))
    *total = least ? sure_vmin(value, *total) : sure_vmax(value, *total);
  else
    *total = reduce == SURE_REDUCE_MUL ? sure_mul(*total, value) : sure_add(*total, value);
}

/* `vectors` whole vectors of contiguous channels, or with 0 a single vector of any kind. */
SURE_INLINE void reduce_rows(const sure_slot_layout *layout, run r, int vectors, sure_reduce reduce,
                             bool ranked, sure_real *values, int64_t *positions) {
  const sure_elem *src = (const sure_elem *)layout->problem->src.data +
                         sure_slot_offset(layout, &r.lane->start, SRC, 0, r.channel);
  const int64_t row_stride = layout->along.stride[SRC], stride = layout->channel.stride[SRC];
  const int64_t final = layout->along.size - 1, *order = r.lane->order;
  const int64_t distance = layout->channel.size > TILE ? BAND : PREFETCH_ROWS;
  const int held = vectors ? vectors : 1;
  sure_vec total[HELD];
  sure_ivec rank[HELD], this_rank = {0};
  SURE_UNROLL for (int v = 0; v < held; v++) {
    total[v] = r.resumes ? sure_load_real(values + v * SURE_LANES) : sure_splat(identity(reduce));
    rank[v] = sure_splat_int(r.resumes ? -1 : 0);
  }
  for (int64_t entry = r.first; entry < r.last; entry++, this_rank += 1) {
    const int64_t ahead = sure_min(entry + distance, final);
    const sure_elem *row = src + (order ? order[entry] : entry) * row_stride;
    const char *next = (const char *)(src + (order ? order[ahead] : ahead) * row_stride);
    SURE_UNROLL for (size_t b = 0; b < held * sizeof(sure_elem_vec); b += SURE_CACHE_LINE) {
      __builtin_prefetch(next + b, 0, 2);
    }
    SURE_UNROLL for (int64_t v = 0; v < held; v++) {
      const sure_vec value =
          vectors ? sure_load(row + v * SURE_LANES) : sure_load_strided(row, stride, r.width);
      absorb(reduce, ranked, &total[v], &rank[v], value, this_rank);
    }
  }
  sure_int ranks[HELD * SURE_LANES];
  SURE_UNROLL for (int64_t v = 0; v < held; v++) {
    sure_store_real(values + v * SURE_LANES, total[v]);
    sure_store_int(ranks + v * SURE_LANES, rank[v]);
  }
  for (int i = 0; ranked && i < held * SURE_LANES; i++)
    positions[i] = ranks[i] < 0 ? positions[i] : r.first + ranks[i];
}

/* One channel of a sorted run, with the lanes along the rows. */
SURE_INLINE void reduce_column(const sure_slot_layout *layout, run r, sure_reduce reduce,
                               bool ranked, sure_real *value, int64_t *position) {
  const sure_elem *src = (const sure_elem *)layout->problem->src.data + r.lane->start.of[SRC];
  const int64_t stride = layout->along.stride[SRC];
  const sure_vec neutral = sure_splat(identity(reduce));
  sure_vec total = neutral;
  sure_ivec rank = {0}, this_rank = sure_iota();
  for (int64_t entry = r.first; entry < r.last; entry += SURE_LANES, this_rank += SURE_LANES) {
    const int64_t n = sure_min(SURE_LANES, r.last - entry);
    const sure_elem *from = src + entry * stride;
    const sure_vec values = stride == 1 ? sure_load_n(from, n) : sure_load_strided(from, stride, n);
    absorb(reduce, ranked, &total, &rank, sure_select(sure_first_lanes(n), values, neutral),
           this_rank);
  }
  const sure_vec result = reduce == SURE_REDUCE_MIN   ? sure_fold_min(total)
                          : reduce == SURE_REDUCE_MAX ? sure_fold_max(total)
                          : reduce == SURE_REDUCE_MUL ? sure_fold_product(total)
                                                      : sure_fold_sum(total);
  *value = result[0];
  if (ranked) {
    const sure_ivec tied = sure_select_int(sure_eq(total, result), rank, sure_splat_int(INT32_MAX));
    *position = r.first + sure_fold_min_int(tied)[0];
  }
}

SURE_INLINE void reduce_run_as(const sure_slot_layout *layout, run r, sure_reduce reduce,
                               bool ranked, sure_real *values, int64_t *positions) {
  if (layout->channel.size == 1)
    return reduce_column(layout, r, reduce, ranked, values, positions);
  const int64_t band = r.width > TILE ? BAND : 2 * WIDE_BLOCK, block = (int64_t)HELD * SURE_LANES;
  run part = r;
  do {
    part.last = sure_min(part.first + band, r.last);
    for (int64_t done = 0; done < r.width; done += part.width) {
      const bool whole = layout->channel.stride[SRC] == 1 && r.width - done >= block;
      part.channel = r.channel + done;
      part.width = whole ? block : sure_min(SURE_LANES, r.width - done);
      if (whole)
        reduce_rows(layout, part, HELD, reduce, ranked, values + done, positions + done);
      else
        reduce_rows(layout, part, 0, reduce, ranked, values + done, positions + done);
    }
    part.first = part.last;
    part.resumes = true;
  } while (part.first < r.last);
}

/* Winners come back as entries, not yet as positions. Whole vectors are written, so `values` and
 * `positions` are the start of a tally unless there is one channel. */
static void reduce_run(const reduction *job, run r, sure_real *values, int64_t *positions) {
  const sure_slot_layout *layout = &job->layout;
  const bool ranked = layout->problem->arg.data;
  if (job->reduce == SURE_REDUCE_MAX && ranked)
    reduce_run_as(layout, r, SURE_REDUCE_MAX, true, values, positions);
  else if (job->reduce == SURE_REDUCE_MAX)
    reduce_run_as(layout, r, SURE_REDUCE_MAX, false, values, positions);
  else if (job->reduce == SURE_REDUCE_MIN && ranked)
    reduce_run_as(layout, r, SURE_REDUCE_MIN, true, values, positions);
  else if (job->reduce == SURE_REDUCE_MIN)
    reduce_run_as(layout, r, SURE_REDUCE_MIN, false, values, positions);
  else if (job->reduce == SURE_REDUCE_MUL)
    reduce_run_as(layout, r, SURE_REDUCE_MUL, false, values, positions);
  else
    reduce_run_as(layout, r, SURE_REDUCE_SUM, false, values, positions);
}

/* Positions are carried along even when no `arg` is wanted. */
static void clear_positions(tally *t, const sure_slot_layout *layout) {
  const int64_t used = sure_max(TILE, sure_min(layout->channel.size, PANEL));
  memset(t->position, 0, (size_t)used * sizeof *t->position);
}

static void reduce_inner_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const grouped_job *job = arg;
  const sure_slot_layout *layout = &job->base.layout;
  const int64_t slots = layout->problem->slot_count, channels = layout->channel.size;
  tally t;
  clear_positions(&t, layout);
  for (int64_t item = begin; item < end; item++) {
    const sure_slot_lane lane = sure_slot_lane_at(layout, item / job->blocks);
    const int64_t first = item % job->blocks * job->block, last = first + job->block;
    const int64_t next = sure_count_at_most(lane.offsets, slots + 1, first);
    if (next == 0 || next > slots || lane.offsets[next] < last)
      continue;
    for (int64_t channel = 0; channel < channels; channel += PANEL) {
      const int64_t width = sure_min(PANEL, channels - channel), at = item * channels + channel;
      reduce_run(&job->base, (run){&lane, first, last, channel, width, false}, t.value, t.position);
      memcpy(job->block_values + at, t.value, (size_t)width * sizeof *t.value);
      memcpy(job->block_positions + at, t.position, (size_t)width * sizeof *t.position);
    }
  }
}

static void merge(sure_reduce reduce, wide *totals, int64_t *winners, const sure_real *values,
                  const int64_t *positions, int64_t width) {
  for (int64_t i = 0; i < width; i++) {
    if (!sure_has_winner(reduce)) {
      totals[i] = combine(reduce, totals[i], values[i]);
    } else if (beats(reduce, values[i], totals[i])) {
      totals[i] = values[i];
      winners[i] = positions[i];
    }
  }
}

/* A slot that holds whole blocks: its head, those blocks, then its tail. */
static void reduce_long_slot(const grouped_job *job, int64_t lane_number, run r, sure_real *values,
                             int64_t *positions) {
  const sure_reduce reduce = job->base.reduce;
  const int64_t first_block = sure_ceil_div(r.first, job->block), last_block = r.last / job->block;
  wide totals[PANEL];
  for (int64_t i = 0; i < r.width; i++) {
    totals[i] = identity(reduce);
    positions[i] = r.first;
  }
  tally t;
  clear_positions(&t, &job->base.layout);
  reduce_run(&job->base,
             (run){r.lane, r.first, first_block * job->block, r.channel, r.width, false}, t.value,
             t.position);
  merge(reduce, totals, positions, t.value, t.position, r.width);
  for (int64_t block = first_block; block < last_block; block++) {
    const int64_t at =
        (lane_number * job->blocks + block) * job->base.layout.channel.size + r.channel;
    merge(reduce, totals, positions, job->block_values + at, job->block_positions + at, r.width);
  }
  r.first = last_block * job->block;
  reduce_run(&job->base, r, t.value, t.position);
  merge(reduce, totals, positions, t.value, t.position, r.width);
  for (int64_t i = 0; i < r.width; i++)
    values[i] = (sure_real)totals[i];
}

SURE_INLINE void reduce_slot(const grouped_job *job, int64_t lane_number, run r, sure_real *values,
                             int64_t *positions) {
  const int64_t first_boundary = (r.first + job->block - 1) & -job->block;
  if (SURE_LIKELY(first_boundary + job->block > r.last))
    reduce_run(&job->base, r, values, positions);
  else
    reduce_long_slot(job, lane_number, r, values, positions);
  if (r.lane->order && job->base.layout.problem->arg.data && r.first < r.last)
    for (int64_t i = 0; i < r.width; i++)
      positions[i] = r.lane->order[positions[i]];
}

static void reduce_lane(const grouped_job *job, int64_t lane_number, int64_t begin, int64_t end,
                        tally *t) {
  const sure_slot_layout *layout = &job->base.layout;
  const sure_slot_lane lane = sure_slot_lane_at(layout, lane_number);
  const int64_t channels = layout->channel.size;
  if (channels == 1) {
    for (int64_t slot = begin; slot < end; slot += TILE) {
      const int64_t n = sure_min(TILE, end - slot);
      for (int64_t i = 0; i < n; i++) {
        const run r = {&lane, lane.offsets[slot + i], lane.offsets[slot + i + 1], 0, 1, false};
        reduce_slot(job, lane_number, r, &t->value[i], &t->position[i]);
        t->count[i] = r.last - r.first;
      }
      finish(&job->base, t, n, false, &lane.start, slot, 0, &layout->along);
    }
    return;
  }
  for (int64_t slot = begin; slot < end; slot++) {
    for (int64_t channel = 0; channel < channels; channel += PANEL) {
      const run r = {&lane,
                     lane.offsets[slot],
                     lane.offsets[slot + 1],
                     channel,
                     sure_min(PANEL, channels - channel),
                     false};
      reduce_slot(job, lane_number, r, t->value, t->position);
      t->count[0] = r.last - r.first;
      finish(&job->base, t, r.width, true, &lane.start, slot, channel, &layout->channel);
    }
  }
}

static void reduce_slots(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const grouped_job *job = arg;
  const int64_t slots = job->base.layout.problem->slot_count;
  tally t;
  clear_positions(&t, &job->base.layout);
  for (int64_t lane = begin / slots; lane * slots < end; lane++)
    reduce_lane(job, lane, sure_max(begin - lane * slots, 0), sure_min(end - lane * slots, slots),
                &t);
}

static sure_status reduce_grouped(sure_context *ctx, const reduction *base) {
  grouped_job job = {.base = *base};
  sure_slot_layout *layout = &job.base.layout;
  SURE_TRY(sure_group_slots(ctx, layout));
  const int64_t lanes = sure_loop_count(&layout->lanes), channels = layout->channel.size;
  const int64_t slots = layout->problem->slot_count, length = layout->along.size;
  const double row_ns = channels == 1 ? 0.15 : 1 + 0.1 * (double)channels;
  job.block = channels == 1 ? COLUMN_BLOCK : WIDE_BLOCK;
  job.blocks = length / job.block;
  if (job.blocks > 0) {
    SURE_TRY(SURE_SCRATCH(ctx, job.block_values, lanes * job.blocks * channels));
    SURE_TRY(SURE_SCRATCH(ctx, job.block_positions, lanes * job.blocks * channels));
    SURE_TRY(sure_parallel_for(ctx, lanes * job.blocks, row_ns * (double)job.block,
                               reduce_inner_blocks, &job));
  }
  const double rows = (double)sure_min(length / slots + 4, job.block);
  return sure_parallel_for(ctx, lanes * slots, 5 + rows * row_ns, reduce_slots, &job);
}

static sure_status reduce(sure_context *ctx, const sure_slot_problem *problem, sure_reduce how) {
  const bool csr = problem->form == SURE_SLOTS_CSR;
  const reduction job = {ctx, sure_lay_out_slots(problem, SRC, !csr), how};
  const sure_axis *channel = &job.layout.channel;
  const bool fits_cache = channel->size <= DIRECT_CHANNELS && has_plain_rows(&job.layout) &&
                          channel->size * problem->slot_count <= CACHED_CELLS;
  const bool narrow = problem->sorted ? channel->size == 1 && sure_has_short_slots(problem)
                                      : channel->size <= FEW_CHANNELS || fits_cache;
  if (csr || !(narrow || channel->stride[INDEX] != 0))
    return reduce_grouped(ctx, &job);
  return is_sparse_sum(&job) ? sum_in_place(ctx, &job.layout) : reduce_directly(ctx, &job);
}

const sure_scatter_kernels SURE_VARIANT(scatter) = {.reduce = reduce};
