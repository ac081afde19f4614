/* Gather and its relatives on the CPU. They copy elements, so they are compiled per element
 * size.
 *
 *     gather, scatter or COO  out[e] = src[index[e]]
 *     gather, CSR             out[e] = src[s] for e in [index[s], index[s + 1])
 *     take_winners            out[s] = src[arg[s]]
 *     place_winners           out = 0;  out[arg[s]] = src[s] */
#include "algo/bisect.h"
#include "ops/scatter/layout.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"
#include "simd/copy.h"
#include "simd/simd.h"

enum { PREFETCH_ROWS = 8, CLEARED_BYTES = 1 << 14, SHORT_BATCH = 64, MEMCPY_BYTES = 2048 };

/* Processes rows [begin, end) of one batch. */
typedef void (*batch_task)(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                           int64_t end);

typedef struct {
  const sure_slot_layout *layout;
  batch_task task;
  int64_t rows;
} batches_job;

static void split_by_batch(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const batches_job *job = arg;
  const int64_t rows = job->rows;
  for (int64_t batch = begin / rows; batch * rows < end; batch++)
    job->task(job->layout, batch, sure_max(begin - batch * rows, 0),
              sure_min(end - batch * rows, rows));
}

static sure_status for_each_row(sure_context *ctx, const sure_slot_layout *layout, int64_t rows,
                                double element_ns, batch_task task) {
  const batches_job job = {layout, task, rows};
  return sure_parallel_for(ctx, sure_loop_count(&layout->batches) * rows,
                           0.5 + element_ns * (double)layout->channel.size, split_by_batch, &job);
}

/* Copies one element at a time: to the indexed row with `place`, else from it. An index that is
 * out of range reads 0 and writes nothing. */
SURE_INLINE void move_elements(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                               int64_t end, int64_t channels, sure_dtype index_dtype, bool place) {
  const sure_slot_problem *problem = layout->problem;
  const sure_tensor *indexed = place ? &problem->out : &problem->src;
  const int64_t no_row = indexed->shape[problem->axis];
  const int64_t step = indexed->stride[problem->axis];
  const sure_offsets start = sure_loop_offsets(&layout->batches, batch);
  const sure_axis along = layout->along, channel = layout->channel;
  const sure_tensor index = {.data = problem->index.data, .dtype = index_dtype};
  const sure_elem *src = problem->src.data;
  sure_elem *out = problem->out.data;
  for (int64_t row = begin; row < end; row++) {
    for (int64_t c = 0; c < channels; c++) {
      const int64_t target_row = sure_read_index(
          &index, start.of[INDEX] + row * along.stride[INDEX] + c * channel.stride[INDEX]);
      const int64_t from = start.of[SRC] + row * along.stride[SRC] + c * channel.stride[SRC];
      const int64_t to = start.of[OUT] + row * along.stride[OUT] + c * channel.stride[OUT];
      const bool nowhere = sure_slot_out_of_range(problem, target_row, no_row);
      if (!place)
        out[to] = nowhere ? 0 : src[from + target_row * step];
      else if (!nowhere) /* Atomic only because a caller may name one place twice. */
        __atomic_store_n(&out[to + target_row * step], src[from], __ATOMIC_RELAXED);
    }
  }
}

typedef enum { ELEMENTS, SHORT_ROWS, LONG_ROWS } row_kind;

/* Rows [first, last) of one batch of the usual gather, from a table of `rows` rows. */
SURE_INLINE void take_dense_rows(const sure_slot_problem *problem, sure_elem *out,
                                 const sure_elem *src, const int64_t *index, int64_t first,
                                 int64_t last, int64_t rows, int64_t channels, row_kind kind) {
  const int64_t bytes = channels * (int64_t)sizeof *src;
  _Pragma("GCC unroll 4") for (int64_t e = first; e < last; e++) {
    const int64_t row = SURE_READ_ONCE(index + e);
    if (kind == LONG_ROWS && e + PREFETCH_ROWS < last) {
      const int64_t later = SURE_READ_ONCE(index + e + PREFETCH_ROWS);
      __builtin_prefetch(src + (sure_in_range(later, rows) ? later : 0) * channels);
    }
    if (sure_slot_out_of_range(problem, row, rows))
      memset(out + e * channels, 0, (size_t)bytes);
    else if (kind == ELEMENTS)
      out[e] = src[row];
    else if (kind == SHORT_ROWS)
      sure_store_bytes(out + e * channels, sure_load_bytes(src + row * channels, bytes), bytes);
    else if (bytes >= MEMCPY_BYTES)
      memcpy(out + e * channels, src + row * channels, (size_t)bytes);
    else
      sure_copy_bytes((char *)(out + e * channels), (const char *)(src + row * channels), bytes);
  }
}

/* An item is a row of `out`. Neighbouring batches are reached by a step, as they may be short. */
SURE_INLINE void take_dense_as(const sure_slot_layout *layout, int64_t item, int64_t end,
                               row_kind kind) {
  const sure_slot_problem *problem = layout->problem;
  const int64_t rows = problem->src.shape[problem->axis],
                length = problem->out.shape[problem->axis];
  const int64_t channels = kind == ELEMENTS ? 1 : layout->channel.size;
  const sure_axis inner = sure_group_batches(layout, 1).axis;
  while (item < end) {
    const sure_offsets start = sure_loop_offsets(&layout->batches, item / length);
    const int64_t *index = (const int64_t *)problem->index.data + start.of[INDEX];
    const sure_elem *src = (const sure_elem *)problem->src.data + start.of[SRC];
    sure_elem *out = (sure_elem *)problem->out.data + start.of[OUT];
    int64_t first = item % length;
    int64_t left = sure_min(end - item, inner.size * length - item % (inner.size * length));
    item += left;
    for (left += first; left > length; left -= length, first = 0) {
      take_dense_rows(problem, out, src, index, first, length, rows, channels, kind);
      out += inner.stride[OUT];
      src += inner.stride[SRC];
      index += inner.stride[INDEX];
    }
    take_dense_rows(problem, out, src, index, first, left, rows, channels, kind);
  }
}

/* The usual gather: an int64 index, and rows that are contiguous and follow one another. */
static void take_dense(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_slot_layout *layout = arg;
  if (layout->channel.size == 1)
    take_dense_as(layout, begin, end, ELEMENTS);
  else if (layout->channel.size * (int64_t)sizeof(sure_elem) < SURE_VECTOR_BYTES)
    take_dense_as(layout, begin, end, SHORT_ROWS);
  else
    take_dense_as(layout, begin, end, LONG_ROWS);
}

/* The same for short rows, which for_each_element() has made the channels of one long batch. */
SURE_INLINE void take_short_rows(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                                 int64_t end, int64_t channels) {
  const sure_slot_problem *problem = layout->problem;
  const sure_offsets start = sure_loop_offsets(&layout->batches, batch);
  const int64_t rows = problem->src.shape[problem->axis], pitch = layout->along.stride[SRC];
  const int64_t *index = (const int64_t *)problem->index.data + start.of[INDEX] + begin * channels;
  const sure_elem *src = (const sure_elem *)problem->src.data + start.of[SRC];
  sure_elem *restrict out = (sure_elem *)problem->out.data + start.of[OUT] + begin * channels;
  for (int64_t e = begin; e < end; e++, index += channels, out += channels) {
    for (int64_t c = 0; c < channels; c++) {
      const int64_t row = SURE_READ_ONCE(index + c);
      out[c] = sure_slot_out_of_range(problem, row, rows) ? 0 : src[e * pitch + row];
    }
  }
}

static bool has_dense_short_rows(const sure_slot_layout *layout) {
  const sure_axis *along = &layout->along, *channel = &layout->channel;
  return layout->problem->src.stride[layout->problem->axis] == 1 &&
         along->stride[INDEX] == channel->size && along->stride[OUT] == channel->size &&
         (channel->size == 1 ||
          (channel->stride[SRC] == 0 && channel->stride[INDEX] == 1 && channel->stride[OUT] == 1));
}

static void take_elements(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                          int64_t end) {
  const int64_t channels = layout->channel.size;
  if (layout->problem->index.dtype == SURE_I32)
    move_elements(layout, batch, begin, end, channels, SURE_I32, false);
  else if (has_dense_short_rows(layout) && channels == 1)
    take_short_rows(layout, batch, begin, end, 1);
  else if (has_dense_short_rows(layout) && channels == 2)
    take_short_rows(layout, batch, begin, end, 2);
  else if (has_dense_short_rows(layout))
    take_short_rows(layout, batch, begin, end, channels);
  else if (channels == 1)
    move_elements(layout, batch, begin, end, 1, SURE_I64, false);
  else
    move_elements(layout, batch, begin, end, channels, SURE_I64, false);
}

static void place_elements(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                           int64_t end) {
  if (layout->channel.size == 1)
    move_elements(layout, batch, begin, end, 1, SURE_I64, true);
  else
    move_elements(layout, batch, begin, end, layout->channel.size, SURE_I64, true);
}

/* For one slot and a short, contiguous axis: zeroes a block of `out`, and places its winners
 * while it is still in the cache. */
static void clear_and_place(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                            int64_t end) {
  const int64_t length = layout->problem->length, row_bytes = length * (int64_t)sizeof(sure_elem);
  sure_elem *out =
      (sure_elem *)layout->problem->out.data + sure_loop_offsets(&layout->batches, batch).of[OUT];
  for (int64_t first = begin; first < end; first += CLEARED_BYTES / row_bytes) {
    const int64_t last = sure_min(first + CLEARED_BYTES / row_bytes, end);
    memset(out + first * length, 0, (size_t)((last - first) * row_bytes));
    place_elements(layout, batch, first, last);
  }
}

/* Runs an element-wise task. The index has `rows` entries on the axis, and selects the row of
 * the operand `indexed`, whose own row stride is therefore set to 0. */
static sure_status for_each_element(sure_context *ctx, sure_slot_layout layout, int64_t rows,
                                    int indexed, double element_ns, batch_task task) {
  layout.along.stride[indexed] = 0;
  if (rows == 1) { /* Such as one class from each row of scores: parallelise over the channels. */
    rows = layout.channel.size;
    layout.along = layout.channel;
    layout.channel = (sure_axis){.size = 1};
  }
  if (layout.channel.size == 1 && rows < SHORT_BATCH && layout.batches.ndim > 0) {
    /* A task takes many short batches as its rows, and their elements as its channels. */
    layout.channel = layout.along;
    layout.channel.size = rows;
    layout.along = sure_loop_take(&layout.batches, layout.batches.ndim - 1);
    rows = layout.along.size;
  }
  return for_each_row(ctx, &layout, rows, element_ns, task);
}

/* As move_elements(), but copies whole rows, for an index that is the same in every channel. */
SURE_INLINE void move_rows(const sure_slot_layout *layout, int64_t batch, int64_t begin,
                           int64_t end, bool place) {
  static const sure_elem zero = 0;
  const sure_slot_problem *problem = layout->problem;
  const sure_offsets start = sure_loop_offsets(&layout->batches, batch);
  const sure_axis along = layout->along, channel = layout->channel;
  const sure_tensor index = {.data = problem->index.data, .dtype = problem->index.dtype};
  const int64_t rows = (place ? &problem->out : &problem->src)->shape[problem->axis];
  const sure_elem *src = (const sure_elem *)problem->src.data + start.of[SRC];
  sure_elem *out = (sure_elem *)problem->out.data + start.of[OUT];
  for (int64_t e = begin; e < end; e++) {
    const int64_t ahead = sure_min(e + PREFETCH_ROWS, end - 1);
    const int64_t row = sure_read_index(&index, start.of[INDEX] + e * along.stride[INDEX]);
    const int64_t later = sure_read_index(&index, start.of[INDEX] + ahead * along.stride[INDEX]);
    if (SURE_LIKELY(sure_in_range(later, rows)))
      __builtin_prefetch(place ? out + later * along.stride[OUT] : src + later * along.stride[SRC]);
    if (!sure_slot_out_of_range(problem, row, rows))
      sure_copy_row(out + (place ? row : e) * along.stride[OUT], channel.stride[OUT],
                    src + (place ? e : row) * along.stride[SRC], channel.stride[SRC], channel.size);
    else if (!place)
      sure_copy_row(out + e * along.stride[OUT], channel.stride[OUT], &zero, 0, channel.size);
  }
}

static void take_rows(const sure_slot_layout *layout, int64_t batch, int64_t begin, int64_t end) {
  move_rows(layout, batch, begin, end, false);
}

static void place_rows(const sure_slot_layout *layout, int64_t batch, int64_t begin, int64_t end) {
  move_rows(layout, batch, begin, end, true);
}

/* Copies to rows [first, last) of `out` from a table with these strides. */
SURE_INLINE void fill_rows(const sure_slot_layout *layout, const sure_slot_batch *batch,
                           int64_t first, int64_t last, const sure_elem *from, int64_t row_stride,
                           int64_t stride) {
  const sure_axis *along = &layout->along, *channel = &layout->channel;
  sure_elem *out = (sure_elem *)layout->problem->out.data + batch->start.of[OUT];
  if (channel->size == 1 && first < last)
    return sure_copy_row(out + first * along->stride[OUT], along->stride[OUT],
                         from + first * row_stride, row_stride, last - first);
  for (int64_t e = first; e < last; e++)
    sure_copy_row(out + e * along->stride[OUT], channel->stride[OUT], from + e * row_stride, stride,
                  channel->size);
}

/* Positions outside every CSR slot get `initial`, or 0. */
SURE_INLINE void fill_uncovered(const sure_slot_layout *layout, const sure_slot_batch *batch,
                                int64_t first, int64_t last) {
  static const sure_elem zero = 0;
  const sure_elem *initial = layout->problem->initial.data;
  if (first < last && !sure_updates_out(layout->problem))
    fill_rows(layout, batch, first, last, initial ? initial + batch->start.of[INITIAL] : &zero,
              layout->along.stride[INITIAL], layout->channel.stride[INITIAL]);
}

/* Repeats the row at `from` in rows [first, last) of `out`. */
SURE_INLINE void repeat_row(const sure_slot_layout *layout, const sure_slot_batch *batch,
                            int64_t first, int64_t last, const sure_elem *from) {
  typedef sure_elem whole_vec __attribute__((vector_size(SURE_VECTOR_BYTES)));
  const sure_axis *along = &layout->along, *channel = &layout->channel;
  const int64_t size = sizeof(sure_elem), bytes = (last - first) * size;
  sure_elem *out = (sure_elem *)layout->problem->out.data + batch->start.of[OUT];
  if (channel->size == 1 && along->stride[OUT] == 1 && bytes < SURE_VECTOR_BYTES)
    sure_store_bytes(out + first, (sure_ivec)(*from - (whole_vec){0}), bytes);
  else if (channel->stride[SRC] == 1 && channel->stride[OUT] == 1)
    for (int64_t e = first; e < last; e++)
      sure_copy_bytes((char *)(out + e * along->stride[OUT]), (const char *)from,
                      channel->size * size);
  else
    fill_rows(layout, batch, first, last, from, 0, channel->stride[SRC]);
}

/* The CSR gather: repeats each slot's row over its range of positions. */
static void repeat_rows(const sure_slot_layout *layout, int64_t number, int64_t begin,
                        int64_t end) {
  const sure_slot_batch batch = sure_slot_batch_at(layout, number);
  const int64_t slots = layout->problem->slot_count, *offsets = batch.offsets;
  fill_uncovered(layout, &batch, begin, sure_min(end, offsets[0]));
  for (int64_t slot = sure_last_at_most(offsets, slots + 1, begin);
       slot < slots && offsets[slot] < end; slot++)
    repeat_row(layout, &batch, sure_max(begin, offsets[slot]), sure_min(end, offsets[slot + 1]),
               (const sure_elem *)layout->problem->src.data +
                   sure_slot_offset(layout, &batch.start, SRC, slot, 0));
  fill_uncovered(layout, &batch, sure_max(begin, offsets[slots]), end);
}

static bool moves_whole_rows(const sure_slot_layout *layout) {
  return layout->channel.size > 1 && layout->channel.stride[INDEX] == 0;
}

/* out[e] = src[index[e]], for an index in any order. */
static sure_status take(sure_context *ctx, const sure_slot_problem *problem) {
  sure_slot_problem unread;
  if (sure_numel(&problem->src) == 0) { /* Its data may be NULL, to which nothing may be added. */
    static const sure_elem nothing;
    unread = *problem;
    unread.src.data = (void *)&nothing;
    memset(unread.src.stride, 0, sizeof unread.src.stride);
    problem = &unread;
  }
  const sure_slot_layout layout = sure_slot_layout_of(problem, OUT, true);
  const int64_t *stride = layout.along.stride, rows = problem->out.shape[problem->axis];
  const int64_t channels = layout.channel.size, *across = layout.channel.stride;
  if (problem->index.dtype == SURE_I64 && stride[INDEX] == 1 && stride[SRC] == channels &&
      stride[OUT] == channels &&
      (channels == 1 || (across[SRC] == 1 && across[OUT] == 1 && across[INDEX] == 0)))
    return sure_parallel_for(ctx, sure_loop_count(&layout.batches) * rows,
                             0.5 + 0.1 * (double)channels, take_dense, &layout);
  return moves_whole_rows(&layout) ? for_each_row(ctx, &layout, rows, 0.2, take_rows)
                                   : for_each_element(ctx, layout, rows, SRC, 1, take_elements);
}

static sure_status gather(sure_context *ctx, const sure_slot_problem *problem) {
  if (problem->form != SURE_SLOTS_CSR)
    return take(ctx, problem);
  sure_slot_layout layout = sure_slot_layout_of(problem, OUT, false);
  SURE_TRY(sure_build_slot_csr(ctx, &layout));
  return for_each_row(ctx, &layout, problem->length,
                      0.2 + (double)problem->slot_count / (double)problem->length, repeat_rows);
}

static sure_status place_winners(sure_context *ctx, const sure_slot_problem *problem) {
  const int64_t slots = problem->slot_count, length = problem->length;
  const sure_slot_layout layout = sure_slot_layout_of(problem, slots == 1 ? SRC : OUT, true);
  if (sure_updates_out(problem))
    return moves_whole_rows(&layout) ? for_each_row(ctx, &layout, slots, 0.2, place_rows)
                                     : for_each_element(ctx, layout, slots, OUT, 1, place_elements);
  /* Otherwise for_each_element() hands a task whole batches, which need not adjoin in `out`. */
  const bool rows_are_channels = layout.batches.ndim == 0 || layout.channel.size >= SHORT_BATCH;
  if (slots == 1 && rows_are_channels && layout.along.stride[OUT] == 1 &&
      layout.channel.stride[OUT] == length && length <= CLEARED_BYTES / (int64_t)sizeof(sure_elem))
    return for_each_element(ctx, layout, 1, OUT, 1 + 0.1 * (double)length, clear_and_place);
  SURE_TRY(sure_zero(ctx, &problem->out));
  return for_each_element(ctx, layout, slots, OUT, 1, place_elements);
}

const sure_gather_kernels SURE_VARIANT(gather) = {
    .gather = gather, .place_winners = place_winners, .take_winners = take};
