/* Moving elements between slots and positions. */
#include "algo/bisect.h"
#include "ops/scatter/layout.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { PREFETCH_ROWS = 8, CLEARED_BYTES = 1 << 14 };

/* Rows [begin, end) of one lane. */
typedef void (*lane_task)(const sure_slot_layout *layout, int64_t lane, int64_t begin, int64_t end);

typedef struct {
  const sure_slot_layout *layout;
  lane_task task;
  int64_t rows;
} lanes_job;

static void split_by_lane(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const lanes_job *job = arg;
  const int64_t rows = job->rows;
  for (int64_t lane = begin / rows; lane * rows < end; lane++)
    job->task(job->layout, lane, sure_max(begin - lane * rows, 0),
              sure_min(end - lane * rows, rows));
}

static sure_status for_each_row(sure_context *ctx, const sure_slot_layout *layout, int64_t rows,
                                double element_ns, lane_task task) {
  const lanes_job job = {layout, task, rows};
  return sure_parallel_for(ctx, sure_loop_count(&layout->lanes) * rows,
                           0.5 + element_ns * (double)layout->channel.size, split_by_lane, &job);
}

/* Copies one element at a time, to or from the row that its index names. An index equal to
 * `nowhere` reads 0 and writes nothing. */
SURE_INLINE void move_elements(const sure_slot_layout *layout, int64_t lane, int64_t begin,
                               int64_t end, int64_t channels, sure_dtype index_dtype, bool place) {
  const sure_slot_problem *problem = layout->problem;
  const sure_tensor *named_by_index = place ? &problem->out : &problem->src;
  const int64_t nowhere = named_by_index->shape[problem->axis];
  const int64_t step = named_by_index->stride[problem->axis];
  const sure_offsets start = sure_loop_offsets(&layout->lanes, lane);
  const sure_axis along = layout->along, channel = layout->channel;
  const sure_tensor index = {.data = problem->index.data, .dtype = index_dtype};
  const sure_elem *src = problem->src.data;
  sure_elem *out = problem->out.data;
  for (int64_t row = begin; row < end; row++) {
    for (int64_t c = 0; c < channels; c++) {
      const int64_t named = sure_index_at(&index, start.of[INDEX] + row * along.stride[INDEX] +
                                                      c * channel.stride[INDEX]);
      const int64_t from = start.of[SRC] + row * along.stride[SRC] + c * channel.stride[SRC];
      const int64_t to = start.of[OUT] + row * along.stride[OUT] + c * channel.stride[OUT];
      if (!place)
        out[to] = sure_strays(layout, named, nowhere) ? 0 : src[from + named * step];
      else if (named != nowhere) /* Atomic only because a caller may name one place twice. */
        __atomic_store_n(&out[to + named * step], src[from], __ATOMIC_RELAXED);
    }
  }
}

/* The usual gather: along the last axis of contiguous tensors. */
static void take_contiguous(const sure_slot_layout *layout, int64_t lane, int64_t begin,
                            int64_t end) {
  const sure_offsets start = sure_loop_offsets(&layout->lanes, lane);
  const int64_t *index = (const int64_t *)layout->problem->index.data + start.of[INDEX];
  const sure_elem *src = (const sure_elem *)layout->problem->src.data + start.of[SRC];
  sure_elem *restrict out = (sure_elem *)layout->problem->out.data + start.of[OUT];
  const int64_t slots = layout->problem->slot_count;
  SURE_UNROLL for (int64_t e = begin; e < end; e++) {
    const int64_t slot = index[e];
    if (sure_strays(layout, slot, slots))
      return;
    out[e] = src[slot];
  }
}

static void take_elements(const sure_slot_layout *layout, int64_t lane, int64_t begin,
                          int64_t end) {
  const int64_t channels = layout->channel.size;
  if (layout->problem->index.dtype == SURE_I32)
    move_elements(layout, lane, begin, end, channels, SURE_I32, false);
  else if (channels == 1)
    move_elements(layout, lane, begin, end, 1, SURE_I64, false);
  else
    move_elements(layout, lane, begin, end, channels, SURE_I64, false);
}

static void place_elements(const sure_slot_layout *layout, int64_t lane, int64_t begin,
                           int64_t end) {
  if (layout->channel.size == 1)
    move_elements(layout, lane, begin, end, 1, SURE_I64, true);
  else
    move_elements(layout, lane, begin, end, layout->channel.size, SURE_I64, true);
}

/* One winner for each short row of a contiguous `out`, placed while its zeros are in the cache. */
static void clear_and_place(const sure_slot_layout *layout, int64_t lane, int64_t begin,
                            int64_t end) {
  const int64_t length = layout->problem->length, row_bytes = length * (int64_t)sizeof(sure_elem);
  sure_elem *out =
      (sure_elem *)layout->problem->out.data + sure_loop_offsets(&layout->lanes, lane).of[OUT];
  for (int64_t first = begin; first < end; first += CLEARED_BYTES / row_bytes) {
    const int64_t last = sure_min(first + CLEARED_BYTES / row_bytes, end);
    memset(out + first * length, 0, (size_t)((last - first) * row_bytes));
    place_elements(layout, lane, first, last);
  }
}

/* The index has `rows` entries on the axis, and names the rows of the operand `indexed`. */
static sure_status for_each_element(sure_context *ctx, sure_slot_layout layout, int64_t rows,
                                    int indexed, double element_ns, lane_task task) {
  layout.along.stride[indexed] = 0;
  if (rows == 1) { /* Such as one class from each row of scores: share out the channels instead. */
    rows = layout.channel.size;
    layout.along = layout.channel;
    layout.channel = (sure_axis){.size = 1};
  }
  return for_each_row(ctx, &layout, rows, element_ns, task);
}

static void take_rows(const sure_slot_layout *layout, int64_t lane, int64_t begin, int64_t end) {
  const sure_offsets start = sure_loop_offsets(&layout->lanes, lane);
  const sure_axis along = layout->along, channel = layout->channel;
  const sure_tensor index = layout->problem->index;
  const sure_elem *src = (const sure_elem *)layout->problem->src.data + start.of[SRC];
  sure_elem *out = (sure_elem *)layout->problem->out.data + start.of[OUT];
  for (int64_t e = begin; e < end; e++) {
    const int64_t ahead = sure_min(e + PREFETCH_ROWS, end - 1);
    const int64_t slot = sure_index_at(&index, start.of[INDEX] + e * along.stride[INDEX]);
    const int64_t later = sure_index_at(&index, start.of[INDEX] + ahead * along.stride[INDEX]);
    __builtin_prefetch(src + later * along.stride[SRC]);
    sure_copy_row(out + e * along.stride[OUT], channel.stride[OUT], src + slot * along.stride[SRC],
                  channel.stride[SRC], channel.size);
  }
}

/* Copies to rows [first, last) of `out` from a table with these strides. */
SURE_INLINE void fill_rows(const sure_slot_layout *layout, const sure_slot_lane *lane,
                           int64_t first, int64_t last, const sure_elem *from, int64_t row_stride,
                           int64_t stride) {
  const sure_axis *along = &layout->along, *channel = &layout->channel;
  sure_elem *out = (sure_elem *)layout->problem->out.data + lane->start.of[OUT];
  if (channel->size == 1 && first < last)
    return sure_copy_row(out + first * along->stride[OUT], along->stride[OUT],
                         from + first * row_stride, row_stride, last - first);
  for (int64_t e = first; e < last; e++)
    sure_copy_row(out + e * along->stride[OUT], channel->stride[OUT], from + e * row_stride, stride,
                  channel->size);
}

static void fill_uncovered(const sure_slot_layout *layout, const sure_slot_lane *lane,
                           int64_t first, int64_t last) {
  static const sure_elem zero = 0;
  const sure_elem *initial = layout->problem->initial.data;
  if (initial != layout->problem->out.data)
    fill_rows(layout, lane, first, last, initial ? initial + lane->start.of[INITIAL] : &zero,
              layout->along.stride[INITIAL], layout->channel.stride[INITIAL]);
}

static void repeat_rows(const sure_slot_layout *layout, int64_t number, int64_t begin,
                        int64_t end) {
  const sure_slot_lane lane = sure_slot_lane_at(layout, number);
  const int64_t slots = layout->problem->slot_count, *offsets = lane.offsets;
  fill_uncovered(layout, &lane, begin, sure_min(end, offsets[0]));
  for (int64_t slot = sure_last_at_most(offsets, slots + 1, begin);
       slot < slots && offsets[slot] < end; slot++)
    fill_rows(layout, &lane, sure_max(begin, offsets[slot]), sure_min(end, offsets[slot + 1]),
              (const sure_elem *)layout->problem->src.data +
                  sure_slot_offset(layout, &lane.start, SRC, slot, 0),
              0, layout->channel.stride[SRC]);
  fill_uncovered(layout, &lane, sure_max(begin, offsets[slots]), end);
}

static sure_status gather(sure_context *ctx, const sure_slot_problem *problem) {
  const bool csr = problem->form == SURE_SLOTS_CSR;
  sure_slot_layout layout = sure_lay_out_slots(problem, OUT, !csr);
  if (csr) {
    SURE_TRY(sure_group_slots(ctx, &layout));
    return for_each_row(ctx, &layout, problem->length, 0.2, repeat_rows);
  }
  const int64_t *stride = layout.along.stride;
  if (layout.channel.size == 1 && problem->index.dtype == SURE_I64 && stride[SRC] == 1 &&
      stride[INDEX] == 1 && stride[OUT] == 1)
    return for_each_row(ctx, &layout, problem->length, 0, take_contiguous);
  if (layout.channel.size == 1 || layout.channel.stride[INDEX] != 0)
    return for_each_element(ctx, layout, problem->length, SRC, 1, take_elements);
  return for_each_row(ctx, &layout, problem->length, 0.2, take_rows);
}

static sure_status place_winners(sure_context *ctx, const sure_slot_problem *problem) {
  const int64_t slots = problem->slot_count, length = problem->length;
  const sure_slot_layout layout = sure_lay_out_slots(problem, slots == 1 ? SRC : OUT, true);
  if (slots == 1 && layout.along.stride[OUT] == 1 && layout.channel.stride[OUT] == length &&
      length <= CLEARED_BYTES / (int64_t)sizeof(sure_elem))
    return for_each_element(ctx, layout, 1, OUT, 1 + 0.1 * (double)length, clear_and_place);
  SURE_TRY(sure_zero(ctx, &problem->out));
  return for_each_element(ctx, layout, slots, OUT, 1, place_elements);
}

static sure_status take_winners(sure_context *ctx, const sure_slot_problem *problem) {
  return for_each_element(ctx, sure_lay_out_slots(problem, OUT, true), problem->slot_count, SRC, 1,
                          take_elements);
}

const sure_gather_kernels SURE_VARIANT(gather) = {
    .gather = gather, .place_winners = place_winners, .take_winners = take_winners};
