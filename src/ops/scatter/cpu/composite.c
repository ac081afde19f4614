/* Softmax, logsumexp and standard deviation: several passes over a slot while it is in cache. */
#include "ops/scatter/cpu/moments_direct.h"

enum { KEPT_STEPS = 256, SUM_STEPS = 4096, POLL_STEPS = 1 << 16 };

/* Some channels of one slot, read as `steps` vectors. */
typedef struct {
  const moments_job *job;
  const sure_slot_lane *lane;
  int worker;
  int64_t slot, first, count, steps, channel, width;
  const sure_elem *src;
} strip;

SURE_INLINE bool should_stop(const strip *s, int64_t step) {
  return SURE_UNLIKELY((step + 1) % POLL_STEPS == 0) && sure_cancelled(s->job->ctx, s->worker);
}

SURE_INLINE int64_t rows_in_step(const strip *s, int64_t step) {
  return sure_min(SURE_LANES, s->count - step * SURE_LANES);
}

SURE_INLINE sure_vec load_step(const strip *s, bool by_rows, int64_t step) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t stride = layout->along.stride[SRC];
  if (!by_rows)
    return sure_load_strided(s->src + sure_slot_position(s->lane, s->first + step) * stride,
                             layout->channel.stride[SRC], s->width);
  const int64_t entry = s->first + step * SURE_LANES, n = rows_in_step(s, step);
  if (!s->lane->order)
    return sure_load_strided(s->src + entry * stride, stride, n);
  sure_elem lanes[SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    lanes[i] = s->src[s->lane->order[entry + i] * stride];
  return sure_load(lanes);
}

SURE_INLINE void store_step(const strip *s, bool by_rows, int64_t step, sure_vec v) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t stride = layout->along.stride[OUT];
  sure_elem *out = (sure_elem *)layout->problem->out.data +
                   sure_slot_offset(layout, &s->lane->start, OUT, 0, s->channel);
  if (!by_rows)
    return sure_store_strided(out + sure_slot_position(s->lane, s->first + step) * stride,
                              layout->channel.stride[OUT], v, s->width);
  const int64_t entry = s->first + step * SURE_LANES, n = rows_in_step(s, step);
  if (!s->lane->order)
    return sure_store_strided(out + entry * stride, stride, v, n);
  sure_elem lanes[SURE_LANES];
  sure_store(lanes, v);
  for (int64_t i = 0; i < n; i++)
    out[s->lane->order[entry + i] * stride] = lanes[i];
}

/* `v`, with `filler` in the lanes past the slot's end. */
SURE_INLINE sure_vec padded(const strip *s, bool by_rows, int64_t step, sure_vec v,
                            sure_real filler) {
  return by_rows ? sure_select(sure_first_lanes(rows_in_step(s, step)), v, sure_splat(filler)) : v;
}

/* While the arithmetic runs, fetch the rows that follow this slot. */
SURE_INLINE void prefetch_ahead(const strip *s, int64_t step) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t entry = sure_min(s->first + s->count + step, layout->along.size - 1);
  __builtin_prefetch(s->src + sure_slot_position(s->lane, entry) * layout->along.stride[SRC]);
}

/* NaN if the slot has one. */
SURE_INLINE sure_vec maximum(const strip *s, bool by_rows) {
  sure_vec greatest = sure_splat(SURE_REAL_BOTTOM), poison = sure_splat(0);
  for (int64_t step = 0; step < s->steps && !should_stop(s, step); step++) {
    const sure_vec x = load_step(s, by_rows, step);
    greatest = sure_vmax(padded(s, by_rows, step, x, SURE_REAL_BOTTOM), greatest);
    poison = sure_select(sure_eq(x, x), poison, x);
  }
  return by_rows ? sure_fold_max(greatest) + sure_fold_sum(poison) : greatest + poison;
}

typedef enum { VALUES, SQUARES, EXPONENTIALS } terms;

/* Sums a function of x - centre, in two levels so that a long sum does not stall. */
SURE_INLINE sure_vec sum_of(const strip *s, bool by_rows, terms kind, sure_vec centre,
                            sure_vec *kept) {
  sure_vec total = sure_splat(0);
  for (int64_t step = 0; step < s->steps;) {
    sure_vec sum = sure_splat(0);
    for (const int64_t last = sure_min(step + SUM_STEPS, s->steps); step < last; step++) {
      const sure_vec x = load_step(s, by_rows, step) - centre;
      const sure_vec term = kind == EXPONENTIALS ? sure_exp(x) : kind == SQUARES ? x * x : x;
      sum += padded(s, by_rows, step, term, 0);
      if (kept)
        kept[step] = term;
      if (!by_rows && kind != VALUES)
        prefetch_ahead(s, step);
    }
    total += sum;
    if (should_stop(s, step - 1))
      break;
  }
  return by_rows ? sure_fold_sum(total) : total;
}

SURE_INLINE void softmax(const strip *s, bool by_rows) {
  const bool keep = s->job->moment == SURE_SOFTMAX && s->steps <= KEPT_STEPS;
  sure_vec kept[KEPT_STEPS];
  const sure_vec centre = sure_softmax_centre(maximum(s, by_rows));
  const sure_vec norm =
      sure_softmax_norm(s->job->moment, s->job->parameter,
                        sum_of(s, by_rows, EXPONENTIALS, centre, keep ? kept : NULL));
  for (int64_t step = 0; step < s->steps && !should_stop(s, step); step++)
    store_step(s, by_rows, step,
               keep ? kept[step] * norm
                    : sure_softmax_of(s->job->moment, load_step(s, by_rows, step) - centre, norm));
}

SURE_INLINE sure_vec logsumexp(const strip *s, bool by_rows, sure_vec old) {
  const sure_vec greatest = sure_logsumexp_centre(maximum(s, by_rows), old);
  return sure_logsumexp_of(has_initial(s->job), s->job->parameter, greatest,
                           sum_of(s, by_rows, EXPONENTIALS, greatest, NULL), old);
}

SURE_INLINE sure_vec deviation(const strip *s, bool by_rows, sure_vec old) {
  const sure_vec count = sure_splat((sure_real)sure_max(s->count, 1));
  const sure_vec mean = sum_of(s, by_rows, VALUES, sure_splat(0), NULL) / count;
  return sure_deviation_of(s->job->parameter, sum_of(s, by_rows, SQUARES, mean, NULL) + old, count);
}

SURE_INLINE void compute_strip(const strip *s, bool by_rows) {
  const sure_slot_layout *layout = &s->job->layout;
  if (sure_is_softmax(s->job->moment))
    return s->count ? softmax(s, by_rows) : (void)0;
  const sure_offsets *start = &s->lane->start;
  const sure_elem *initial = layout->problem->initial.data;
  sure_vec result = sure_splat(0);
  if (initial) {
    initial += sure_slot_offset(layout, start, INITIAL, s->slot, s->channel);
    result = by_rows ? sure_splat(sure_get(initial))
                     : sure_load_strided(initial, layout->channel.stride[INITIAL], s->width);
  }
  if (s->job->moment == SURE_STD)
    result = deviation(s, by_rows, result);
  else if (s->count > 0)
    result = logsumexp(s, by_rows, initial ? result : sure_splat(SURE_REAL_BOTTOM));
  sure_elem *out = layout->problem->out.data;
  sure_store_strided(out + sure_slot_offset(layout, start, OUT, s->slot, s->channel),
                     layout->channel.stride[OUT], result, s->width);
}

/* An item is one strip of one slot of one lane. */
static void compute_strips(const void *arg, int64_t begin, int64_t end, int worker) {
  const moments_job *job = arg;
  const sure_slot_layout *layout = &job->layout;
  const int64_t slots = layout->problem->slot_count, width = job->by_rows ? 1 : SURE_LANES;
  int64_t lane_number = begin / job->strips / slots, slot = begin / job->strips % slots;
  int64_t channel = begin % job->strips * width;
  sure_slot_lane lane = sure_slot_lane_at(layout, lane_number);
  for (int64_t item = begin; item < end; item++, channel += width) {
    if (channel >= layout->channel.size) {
      channel = 0;
      if (++slot == slots) {
        slot = 0;
        lane = sure_slot_lane_at(layout, ++lane_number);
      }
    }
    const int64_t first = lane.offsets[slot], count = lane.offsets[slot + 1] - first;
    const sure_elem *src = layout->problem->src.data;
    const strip s = {.job = job,
                     .lane = &lane,
                     .worker = worker,
                     .slot = slot,
                     .first = first,
                     .count = count,
                     .steps = job->by_rows ? sure_ceil_div(count, SURE_LANES) : count,
                     .channel = channel,
                     .width = sure_min(width, layout->channel.size - channel),
                     .src = count ? src + sure_slot_offset(layout, &lane.start, SRC, 0, channel)
                                  : src};
    if (job->by_rows)
      compute_strip(&s, true);
    else
      compute_strip(&s, false);
  }
}

static sure_status compute(sure_context *ctx, const sure_slot_problem *problem, sure_moment moment,
                           double parameter) {
  moments_job job = {
      ctx, sure_lay_out_slots(problem, SRC, false), moment, (sure_real)parameter, false, 0};
  const int64_t channels = job.layout.channel.size, slots = problem->slot_count;
  job.by_rows = channels == 1 || 4 * channels <= SURE_LANES;
  job.strips = job.by_rows ? channels : sure_ceil_div(channels, SURE_LANES);
  const bool long_runs = problem->sorted && problem->length / SURE_LANES >= slots;
  const bool countable = moment != SURE_STD || (sure_real)problem->length < 1 / SURE_REAL_EPSILON;
  if (job.by_rows && !long_runs && countable)
    return compute_directly(ctx, &job);
  SURE_TRY(sure_group_slots(ctx, &job.layout));
  const double rows = (double)problem->length / (double)slots;
  return sure_parallel_for(ctx, sure_loop_count(&job.layout.lanes) * slots * job.strips,
                           20 + rows * (job.by_rows ? 1 : 5), compute_strips, &job);
}

const sure_moments_kernels SURE_VARIANT(moments) = {.compute = compute};
