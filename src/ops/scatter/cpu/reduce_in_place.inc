/* The in-place strategy, for slots of few elements. `out` is its own table of accumulators, so the
 * slots that the index does not name cost nothing:
 *
 *     out = initial or identity;  out[index[e][c]][c] = op(out[index[e][c]][c], src[e][c])
 *
 * Each cell is updated by one task in the order of e, so the thread count changes no bit. */
#include "ops/scatter/cpu/reduce.h"
#include "runtime/copy.h"
#include "runtime/pacer.h"

enum {
  VARYING_CHANNELS = 64, /* In an item, if the index differs between channels. */
  CLEARED_BYTES = 1 << 20,
};

/* An item is `width` channels of a group of batches. Too few items are split into `ranges` of
 * slots, as in the direct strategy. */
typedef struct {
  const reduce_job *job;
  sure_batch_groups groups;
  int64_t width, channel_blocks, ranges;
  bool clears; /* Each task initialises its part of `out`, which is then in the cache. */
} in_place_job;

/* Whether `out` alone holds the whole state: no count, no position and no wider sum. */
static bool can_reduce_in_place(const reduce_job *job) {
  const sure_slot_problem *problem = job->layout.problem;
  return !IS_HALF && !problem->arg.data && job->reduce != SURE_REDUCE_MEAN &&
         (!sure_is_min_or_max(job->reduce) || problem->initial.data);
}

SURE_INLINE sure_elem updated(sure_reduce reduce, sure_elem old, sure_elem value) {
  if (sure_is_min_or_max(reduce))
    return (reduce == SURE_REDUCE_MIN ? value < old : value > old) ? value : old;
#if SURE_IS_FLOAT
  return (sure_elem)(reduce == SURE_REDUCE_MUL ? old * value : old + value);
#else
  return (sure_elem)combine(reduce, old, value);
#endif
}

SURE_INLINE sure_vec updated_lanes(sure_reduce reduce, sure_vec old, sure_vec value) {
  if (sure_is_min_or_max(reduce))
    return reduce == SURE_REDUCE_MIN ? sure_vmin(value, old) : sure_vmax(value, old);
  return reduce == SURE_REDUCE_MUL ? sure_mul(old, value) : sure_add(old, value);
}

SURE_INLINE void update_dense_row(sure_reduce reduce, sure_elem *out, const sure_elem *src,
                                  int64_t width) {
  if (width <= FEW_CHANNELS) { /* A load would wait long for an earlier masked store. */
    SURE_UNROLL for (int64_t c = 0; c < FEW_CHANNELS; c++) {
      if (c < width)
        out[c] = updated(reduce, out[c], src[c]);
    }
    return;
  }
  int64_t c = 0;
  for (; c + SURE_LANES <= width; c += SURE_LANES)
    sure_store(out + c, updated_lanes(reduce, sure_load(out + c), sure_load(src + c)));
  const int64_t n = width - c;
  if (n > 0)
    sure_store_n(out + c, updated_lanes(reduce, sure_load_n(out + c, n), sure_load_n(src + c, n)),
                 n);
}

/* As update_column(), but in a contiguous row of `out`. */
SURE_INLINE void update_out_column(const sure_slot_layout *layout, const table_view *part,
                                   int64_t first, int64_t last, sure_reduce reduce) {
  const sure_slot_problem *problem = layout->problem;
  const int64_t slots = problem->slot_count, batches = part->batches;
  const sure_axis batch = *part->batch_axis;
  const sure_elem *src = (const sure_elem *)problem->src.data + part->start.of[SRC];
  const int64_t *index = (const int64_t *)problem->index.data + part->start.of[INDEX];
  sure_elem *out = (sure_elem *)problem->out.data + part->start.of[OUT];
  for (int64_t b = 0; b < batches; b++) {
    _Pragma("GCC unroll 4") for (int64_t e = first; e < last; e++) {
      const int64_t slot = SURE_READ_ONCE(index + b * batch.stride[INDEX] + e);
      if (sure_slot_out_of_range(problem, slot, slots))
        return;
      sure_elem *to = out + b * batch.stride[OUT] + slot;
      *to = updated(reduce, *to, src[b * batch.stride[SRC] + e]);
    }
  }
}

static __attribute__((noinline)) void update_out_column_by_op(const reduce_job *job,
                                                              const table_view *part, int64_t first,
                                                              int64_t last) {
  if (job->reduce == SURE_REDUCE_SUM)
    update_out_column(&job->layout, part, first, last, SURE_REDUCE_SUM);
  else if (job->reduce == SURE_REDUCE_MUL)
    update_out_column(&job->layout, part, first, last, SURE_REDUCE_MUL);
  else if (job->reduce == SURE_REDUCE_MIN)
    update_out_column(&job->layout, part, first, last, SURE_REDUCE_MIN);
  else
    update_out_column(&job->layout, part, first, last, SURE_REDUCE_MAX);
}

/* As update_rows(), but in `out`. */
SURE_INLINE void update_out(const sure_slot_layout *layout, const table_view *part,
                            const sure_int *selected, int64_t first, int64_t count, int64_t width,
                            bool dense, sure_reduce reduce) {
  const sure_slot_problem *problem = layout->problem;
  const sure_tensor index = {.data = problem->index.data, .dtype = problem->index.dtype};
  const sure_axis along = layout->along, channel = layout->channel, batch = *part->batch_axis;
  const int64_t slots = problem->slot_count, batches = part->batches;
  const sure_offsets *start = &part->start;
  for (int64_t b = 0; b < batches; b++) {
    const sure_elem *src = (const sure_elem *)problem->src.data + b * batch.stride[SRC] +
                           sure_slot_offset(layout, start, SRC, 0, part->channel);
    sure_elem *out = (sure_elem *)problem->out.data + b * batch.stride[OUT] +
                     sure_slot_offset(layout, start, OUT, 0, part->channel);
    const int64_t index_start =
        b * batch.stride[INDEX] + sure_slot_offset(layout, start, INDEX, 0, part->channel);
    for (int64_t i = 0; i < count; i++) {
      const int64_t e = first + (selected ? selected[i] : i);
      const int64_t index_row = index_start + e * along.stride[INDEX];
      if (dense && width > FEW_CHANNELS && i + UPDATE_AHEAD < count) {
        const int64_t later = first + (selected ? selected[i + UPDATE_AHEAD] : i + UPDATE_AHEAD);
        const int64_t slot = sure_read_index(&index, index_start + later * along.stride[INDEX]);
        sure_prefetch(out + sure_clamp_index(slot, slots) * along.stride[OUT],
                      sure_min(width * (int64_t)sizeof *out, INT64_C(4) * SURE_CACHE_LINE));
      }
      for (int64_t c = 0; c < (dense ? 1 : width); c++) {
        const int64_t slot = sure_read_index(&index, index_row + c * channel.stride[INDEX]);
        if (sure_slot_out_of_range(problem, slot, slots))
          return;
        sure_elem *to = out + slot * along.stride[OUT] + c * channel.stride[OUT];
        const sure_elem *from = src + e * along.stride[SRC] + c * channel.stride[SRC];
        if (dense)
          update_dense_row(reduce, to, from, width);
        else
          *to = updated(reduce, *to, *from);
      }
    }
  }
}

SURE_INLINE void update_out_by_op(const reduce_job *job, const table_view *part,
                                  const sure_int *selected, int64_t first, int64_t count,
                                  int64_t width, bool dense) {
  const sure_slot_layout *layout = &job->layout;
  if (job->reduce == SURE_REDUCE_SUM)
    update_out(layout, part, selected, first, count, width, dense, SURE_REDUCE_SUM);
  else if (job->reduce == SURE_REDUCE_MUL)
    update_out(layout, part, selected, first, count, width, dense, SURE_REDUCE_MUL);
  else if (job->reduce == SURE_REDUCE_MIN)
    update_out(layout, part, selected, first, count, width, dense, SURE_REDUCE_MIN);
  else
    update_out(layout, part, selected, first, count, width, dense, SURE_REDUCE_MAX);
}

static void update_part(const reduce_job *job, const table_view *part, int64_t first,
                        int64_t count) {
  sure_int buffer[UPDATE_ROWS + SURE_LANES];
  const sure_int *selected = NULL;
  if (is_partial(&job->layout, part)) {
    count = select_rows(&job->layout, part, first, count, buffer);
    selected = buffer;
  }
  if (has_dense_column(&job->layout) && job->layout.along.stride[OUT] == 1)
    update_out_column_by_op(job, part, first, first + count);
  else if (part->width == 1)
    update_out_by_op(job, part, selected, first, count, 1, false);
  else if (has_dense_rows(&job->layout) && job->layout.channel.stride[OUT] == 1)
    update_out_by_op(job, part, selected, first, count, part->width, true);
  else
    update_out_by_op(job, part, selected, first, count, part->width, false);
}

static void update_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  const in_place_job *plan = arg;
  const reduce_job *job = plan->job;
  const sure_slot_layout *layout = &job->layout;
  const sure_elem start_value = (sure_elem)(job->reduce == SURE_REDUCE_MUL);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t i = begin; i < end; i++) {
    table_view part =
        view_of_item(layout, &plan->groups, plan->channel_blocks, plan->width, i / plan->ranges);
    narrow_to_range(&part, i % plan->ranges, plan->ranges);
    if (plan->clears)
      sure_copy_row((sure_elem *)layout->problem->out.data + part.start.of[OUT] +
                        part.first_slot * part.width,
                    1, &start_value, 0, (part.last_slot - part.first_slot) * part.width);
    for (int64_t first = 0; first < layout->along.size; first += UPDATE_ROWS) {
      const int64_t count = sure_min(UPDATE_ROWS, layout->along.size - first);
      if (sure_must_stop(&pace, count * part.width))
        return;
      update_part(job, &part, first, count);
    }
  }
}

static sure_status reduce_in_place(sure_context *ctx, const reduce_job *job) {
  const sure_slot_layout *layout = &job->layout;
  const sure_slot_problem *problem = layout->problem;
  const int64_t slots = problem->slot_count, length = problem->length;
  const int64_t channels = layout->channel.size;
  const bool varies = layout->channel.stride[INDEX] != 0, fresh = !problem->initial.data;
  in_place_job plan = {.job = job, .width = sure_min(channels, CHANNEL_TILE), .ranges = 1};
  if (varies && length + slots > VARYING_CHANNELS)
    plan.width =
        sure_min(channels, channels < 2 * VARYING_CHANNELS ? DIRECT_CHANNELS : VARYING_CHANNELS);
  plan.channel_blocks = sure_ceil_div(channels, plan.width);
  plan.groups = sure_group_batches(layout, (length + (fresh ? slots / 8 : 0)) * plan.width);
  const int64_t items = plan.groups.count * plan.channel_blocks;
  const double updates = (double)(plan.groups.size * length);
  const double item_ns = 20 + updates * (1 + (double)plan.width * (varies ? 1 : 0.15));
  /* For a single channel, selecting a row costs as much as updating it. */
  if (!varies && channels > 1 && plan.groups.size == 1 && item_ns > 4e4)
    plan.ranges = sure_max(1, sure_min(ctx->threads / items, MAX_RANGES + plan.width / 8));

  const int64_t task_bytes =
      plan.groups.size * slots * channels * (int64_t)sizeof(sure_elem) / plan.ranges;
  plan.clears = fresh && plan.channel_blocks == 1 && task_bytes <= CLEARED_BYTES &&
                layout->along.stride[OUT] == channels &&
                (channels == 1 || layout->channel.stride[OUT] == 1) &&
                sure_group_is_flat(layout, &plan.groups, OUT, slots);
  if (fresh && !plan.clears)
    SURE_TRY(sure_fill_slots(ctx, &problem->out, job->reduce == SURE_REDUCE_MUL));
  else if (!fresh && !sure_updates_out(problem))
    SURE_TRY(sure_copy(ctx, &problem->out, &problem->initial));
  return sure_parallel_for(ctx, items * plan.ranges,
                           item_ns + (plan.clears ? 0.02 * (double)task_bytes : 0), update_parts,
                           &plan);
}
