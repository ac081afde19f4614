/* Softmax, log-softmax, logsumexp and standard deviation on the CPU. All are two-pass
 * algorithms: find the slot's maximum or mean, then sum exp(x - max) or (x - mean)^2. The
 * softmaxes write in a third pass.
 *
 *     Strategy   Method                                      Chosen for
 *     segmented  CSR, then all passes over a slot, in cache  wide rows, or long sorted slots
 *     direct     composite_direct.inc                        the rest
 *
 * With far more slots than rows, either runs on the occupied slots alone. */
#include "ops/scatter/cpu/composite.h"
#include "ops/scatter/sparse.h"

#include "ops/scatter/cpu/composite_direct.inc"

/* A step is one vector of a slot. */
enum {
  CACHED_STEPS = 256,   /* Up to this many, softmax keeps its exponentials for the last pass. */
  SUM_STEPS = 4096,     /* In a partial sum. */
  POLL_STEPS = 1 << 16, /* Between checks for cancellation. */
};

/* Some channels of one slot, read as `steps` vectors. */
typedef struct {
  const composite_job *job;
  const sure_slot_batch *batch;
  int worker;
  int64_t slot, first, count, steps, channel, width;
  const sure_elem *src;
} segment;

SURE_INLINE bool should_stop(const segment *s, int64_t step) {
  return SURE_UNLIKELY((step + 1) % POLL_STEPS == 0) && sure_cancelled(s->job->ctx, s->worker);
}

SURE_INLINE int64_t rows_in_step(const segment *s, int64_t step) {
  return sure_min(SURE_LANES, s->count - step * SURE_LANES);
}

/* Loads from[order[i] * stride] into lane i < n, or from[i * stride] if `order` is NULL. This and
 * scatter_lanes() are scalar loops, which inlining into every pass would not speed up. */
static __attribute__((noinline)) sure_vec gather_lanes(const sure_elem *from, const int64_t *order,
                                                       int64_t stride, int64_t n) {
  if (!order)
    return sure_load_strided(from, stride, n);
  sure_elem buffer[SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    buffer[i] = from[order[i] * stride];
  return sure_load(buffer);
}

static __attribute__((noinline)) void scatter_lanes(sure_elem *to, const int64_t *order,
                                                    int64_t stride, sure_vec v, int64_t n) {
  if (!order)
    return sure_store_strided(to, stride, v, n);
  sure_elem buffer[SURE_LANES];
  sure_store(buffer, v);
  for (int64_t i = 0; i < n; i++)
    to[order[i] * stride] = buffer[i];
}

SURE_INLINE sure_vec load_lanes(const sure_elem *from, int64_t stride, int64_t n) {
  return SURE_LIKELY(stride == 1) ? sure_load_strided(from, 1, n)
                                  : gather_lanes(from, NULL, stride, n);
}

SURE_INLINE void store_lanes(sure_elem *to, int64_t stride, sure_vec v, int64_t n) {
  if (SURE_LIKELY(stride == 1))
    sure_store_strided(to, 1, v, n);
  else
    scatter_lanes(to, NULL, stride, v, n);
}

SURE_INLINE sure_vec load_step(const segment *s, bool across_rows, int64_t step) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t stride = layout->along.stride[SRC];
  if (!across_rows)
    return load_lanes(s->src + sure_slot_position(s->batch, s->first + step) * stride,
                      layout->channel.stride[SRC], s->width);
  const int64_t entry = s->first + step * SURE_LANES, n = rows_in_step(s, step);
  if (!s->batch->order)
    return load_lanes(s->src + entry * stride, stride, n);
  return gather_lanes(s->src, s->batch->order + entry, stride, n);
}

SURE_INLINE void store_step(const segment *s, bool across_rows, int64_t step, sure_vec v) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t stride = layout->along.stride[OUT];
  sure_elem *out = (sure_elem *)layout->problem->out.data +
                   sure_slot_offset(layout, &s->batch->start, OUT, 0, s->channel);
  if (!across_rows)
    return store_lanes(out + sure_slot_position(s->batch, s->first + step) * stride,
                       layout->channel.stride[OUT], v, s->width);
  const int64_t entry = s->first + step * SURE_LANES, n = rows_in_step(s, step);
  if (!s->batch->order)
    return store_lanes(out + entry * stride, stride, v, n);
  scatter_lanes(out, s->batch->order + entry, stride, v, n);
}

/* `v`, with `filler` in the lanes past the slot's end. */
SURE_INLINE sure_vec padded(const segment *s, bool across_rows, int64_t step, sure_vec v,
                            sure_real filler) {
  return across_rows ? sure_select(sure_first_lanes(rows_in_step(s, step)), v, sure_splat(filler))
                     : v;
}

/* While the arithmetic runs, fetch the rows that follow this slot. */
SURE_INLINE void prefetch_ahead(const segment *s, int64_t step) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t entry = sure_min(s->first + s->count + step, layout->along.size - 1);
  __builtin_prefetch(s->src + sure_slot_position(s->batch, entry) * layout->along.stride[SRC]);
}

/* The slot's maximum, or NaN if it has one. */
SURE_INLINE sure_vec maximum(const segment *s, bool across_rows) {
  sure_vec greatest = sure_splat(SURE_REAL_BOTTOM), nan_seen = sure_splat(0);
  for (int64_t step = 0; step < s->steps && !should_stop(s, step); step++) {
    const sure_vec x = load_step(s, across_rows, step);
    greatest = sure_vmax(padded(s, across_rows, step, x, SURE_REAL_BOTTOM), greatest);
    nan_seen = sure_select(sure_eq(x, x), nan_seen, x);
  }
  return across_rows ? sure_fold_max(greatest) + sure_fold_sum(nan_seen) : greatest + nan_seen;
}

typedef enum { VALUES, SQUARES, EXPONENTIALS } term_kind;

/* Sums x - center, its square or its exponential, and saves the terms in `cached` unless that is
 * NULL. Blocked summation limits the rounding error of a long slot. */
SURE_INLINE sure_vec sum_of(const segment *s, bool across_rows, term_kind kind, sure_vec center,
                            sure_vec *cached) {
  sure_vec total = sure_splat(0);
  for (int64_t step = 0; step < s->steps;) {
    sure_vec sum = sure_splat(0);
    for (const int64_t last = sure_min(step + SUM_STEPS, s->steps); step < last; step++) {
      const sure_vec x = load_step(s, across_rows, step) - center;
      const sure_vec term = kind == EXPONENTIALS ? sure_exp(x) : kind == SQUARES ? x * x : x;
      sum += padded(s, across_rows, step, term, 0);
      if (cached)
        cached[step] = term;
      if (!across_rows && kind != VALUES)
        prefetch_ahead(s, step);
    }
    total += sum;
    if (should_stop(s, step - 1))
      break;
  }
  return across_rows ? sure_fold_sum(total) : total;
}

/* Offsets from a segment's first element. */
typedef struct {
  int64_t first, step;
} prefetch_walk;

/* What a segment fetches of the rows that follow its slot, one vector for each of its own. Where
 * rows touch, that is a run of memory, which arrives sooner than a column does. */
SURE_INLINE prefetch_walk share_of_next_slot(const segment *s, int64_t row_step) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t next = s->first + 2 * s->count <= layout->along.size ? s->count * row_step : 0;
  if (row_step != layout->channel.size)
    return (prefetch_walk){next, row_step};
  return (prefetch_walk){next + s->channel * (s->count - 1), SURE_LANES};
}

/* The commonest softmax, without the general addressing: a short slot of consecutive rows, and a
 * whole vector of contiguous channels. A NaN reaches every result through the sum. */
static void softmax_of_rows(const segment *s, sure_vec *cached) {
  const sure_slot_layout *layout = &s->job->layout;
  const int64_t count = s->count, from_step = layout->along.stride[SRC],
                to_step = layout->along.stride[OUT];
  const prefetch_walk next_from = share_of_next_slot(s, from_step),
                      next_to = share_of_next_slot(s, to_step);
  const sure_elem *from = s->src + s->first * from_step;
  sure_elem *to = (sure_elem *)layout->problem->out.data + s->first * to_step +
                  sure_slot_offset(layout, &s->batch->start, OUT, 0, s->channel);
  sure_vec greatest = sure_splat(SURE_REAL_BOTTOM), total = sure_splat(0);
  for (int64_t i = 0; i < count; i++)
    greatest = sure_vmax(sure_load(from + i * from_step), greatest);
  const sure_vec center = sure_softmax_shift(greatest);
  for (int64_t i = 0; i < count; i++) {
    __builtin_prefetch(from + next_from.first + i * next_from.step);
    __builtin_prefetch(to + next_to.first + i * next_to.step, 1);
    total += cached[i] = sure_exp(sure_load(from + i * from_step) - center);
  }
  const sure_vec norm = sure_softmax_norm(SURE_SOFTMAX, s->job->parameter, total);
  for (int64_t i = 0; i < count; i++)
    sure_store(to + i * to_step, cached[i] * norm);
}

SURE_INLINE void softmax(const segment *s, bool across_rows) {
  const bool caches = s->job->op == SURE_SOFTMAX && s->steps <= CACHED_STEPS;
  sure_vec *cached = s->job->exponentials + (int64_t)s->worker * CACHED_STEPS;
  const int64_t *channel_stride = s->job->layout.channel.stride;
  if (!across_rows && caches && !s->batch->order && s->width == SURE_LANES &&
      channel_stride[SRC] == 1 && channel_stride[OUT] == 1)
    return softmax_of_rows(s, cached);
  const sure_vec center = sure_softmax_shift(maximum(s, across_rows));
  const sure_vec norm =
      sure_softmax_norm(s->job->op, s->job->parameter,
                        sum_of(s, across_rows, EXPONENTIALS, center, caches ? cached : NULL));
  for (int64_t step = 0; step < s->steps && !should_stop(s, step); step++)
    store_step(s, across_rows, step,
               caches
                   ? cached[step] * norm
                   : sure_softmax_of(s->job->op, load_step(s, across_rows, step) - center, norm));
}

SURE_INLINE sure_vec logsumexp(const segment *s, bool across_rows, sure_vec initial_value) {
  const sure_vec greatest = sure_logsumexp_shift(maximum(s, across_rows), initial_value);
  return sure_logsumexp_of(has_initial(s->job), s->job->parameter, greatest,
                           sum_of(s, across_rows, EXPONENTIALS, greatest, NULL), initial_value);
}

SURE_INLINE sure_vec standard_deviation(const segment *s, bool across_rows,
                                        sure_vec initial_value) {
  const sure_vec count = sure_splat((sure_real)sure_max(s->count, 1));
  const sure_vec mean = sum_of(s, across_rows, VALUES, sure_splat(0), NULL) / count;
  return sure_std_of(s->job->parameter, sum_of(s, across_rows, SQUARES, mean, NULL) + initial_value,
                     count);
}

SURE_INLINE void compute_segment(const segment *s, bool across_rows) {
  const sure_slot_layout *layout = &s->job->layout;
  if (sure_is_softmax(s->job->op))
    return s->count ? softmax(s, across_rows) : (void)0;
  const sure_offsets *start = &s->batch->start;
  const sure_elem *initial = layout->problem->initial.data;
  sure_vec result = sure_splat(0);
  if (initial) {
    initial += sure_slot_offset(layout, start, INITIAL, s->slot, s->channel);
    result = across_rows ? sure_splat(sure_get(initial))
                         : load_lanes(initial, layout->channel.stride[INITIAL], s->width);
  }
  if (s->job->op == SURE_STD)
    result = standard_deviation(s, across_rows, result);
  else if (s->count > 0)
    result = logsumexp(s, across_rows, initial ? result : sure_splat(SURE_REAL_BOTTOM));
  sure_elem *out = layout->problem->out.data;
  store_lanes(out + sure_slot_offset(layout, start, OUT, s->slot, s->channel),
              layout->channel.stride[OUT], result, s->width);
}

/* An item is one slot of one batch, for a vector of channels, or for one channel if
 * `across_rows`. */
static void compute_segments(const void *arg, int64_t begin, int64_t end, int worker) {
  const composite_job *job = arg;
  const sure_slot_layout *layout = &job->layout;
  const int64_t slots = layout->problem->slot_count, width = job->across_rows ? 1 : SURE_LANES;
  int64_t batch_index = begin / job->channel_blocks / slots,
          slot = begin / job->channel_blocks % slots;
  int64_t channel = begin % job->channel_blocks * width;
  sure_slot_batch batch = sure_slot_batch_at(layout, batch_index);
  for (int64_t item = begin; item < end; item++, channel += width) {
    if (channel >= layout->channel.size) {
      channel = 0;
      if (++slot == slots) {
        slot = 0;
        batch = sure_slot_batch_at(layout, ++batch_index);
      }
    }
    const int64_t first = batch.offsets[slot], count = batch.offsets[slot + 1] - first;
    const sure_elem *src = layout->problem->src.data;
    const segment s = {.job = job,
                       .batch = &batch,
                       .worker = worker,
                       .slot = slot,
                       .first = first,
                       .count = count,
                       .steps = job->across_rows ? sure_ceil_div(count, SURE_LANES) : count,
                       .channel = channel,
                       .width = sure_min(width, layout->channel.size - channel),
                       .src = count ? src + sure_slot_offset(layout, &batch.start, SRC, 0, channel)
                                    : src};
    if (job->across_rows)
      compute_segment(&s, true);
    else
      compute_segment(&s, false);
  }
}

static sure_status compute_all_slots(sure_context *ctx, const sure_slot_problem *problem,
                                     sure_composite op, double parameter) {
  composite_job job = {.ctx = ctx,
                       .layout = sure_slot_layout_of(problem, SRC, false),
                       .op = op,
                       .parameter = (sure_real)parameter};
  const int64_t channels = job.layout.channel.size, slots = problem->slot_count;
  job.across_rows = channels == 1 || 4 * channels <= SURE_LANES;
  job.channel_blocks = job.across_rows ? channels : sure_ceil_div(channels, SURE_LANES);
  const bool long_slots =
      problem->sorted && problem->length / SURE_LANES >= slots && !sure_has_short_slots(problem);
  /* The direct strategy counts in floating point. */
  const bool count_is_exact = op != SURE_STD || (sure_real)problem->length < 1 / SURE_REAL_EPSILON;
  if (job.across_rows && !long_slots && count_is_exact)
    return compute_direct(ctx, &job);
  SURE_TRY(sure_build_slot_csr(ctx, &job.layout));
  const double rows = (double)problem->length / (double)slots;
  const int64_t items = sure_loop_count(&job.layout.batches) * slots * job.channel_blocks;
  const double item_ns = 20 + rows * (job.across_rows ? 1 : 5);
  SURE_TRY(SURE_SCRATCH(ctx, job.exponentials,
                        (int64_t)sure_workers(ctx, items, item_ns) * CACHED_STEPS));
  return sure_parallel_for(ctx, items, item_ns, compute_segments, &job);
}

static sure_status compute(sure_context *ctx, const sure_slot_problem *problem, sure_composite op,
                           double parameter) {
  /* A standard deviation changes the initial value even of an empty slot. */
  if (!sure_is_sparse(problem) || (op == SURE_STD && problem->initial.data))
    return compute_all_slots(ctx, problem, op, parameter);
  sure_compact_problem compact;
  SURE_TRY(
      (sure_is_softmax(op) ? sure_renumber_slots : sure_compact_slots)(ctx, problem, &compact));
  SURE_TRY(compute_all_slots(ctx, &compact.problem, op, parameter));
  return sure_is_softmax(op) ? SURE_OK : sure_expand_slots(ctx, problem, &compact, 0);
}

const sure_composite_kernels SURE_VARIANT(composite) = {.compute = compute};
