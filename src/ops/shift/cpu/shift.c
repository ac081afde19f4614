/* The shift and its gradients on the CPU.
 *
 *     forward      out        = bilinear samples of input
 *     backward     grad_input = bilinear samples of grad_output, with the taps mirrored
 *                  grad_pos   = sum of grad_output * d out / d pos, per band and then per channel
 *
 * A task owns a band of input rows: those rows of grad_input, and the outputs whose lower tap
 * lies in the band. Whatever the positions, it reads only the band and one halo row of `input`.
 * So channels-last input can be transposed a band at a time, within the cache. */
#include "ops/shift/formulas.h"
#include "ops/shift/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

#include "ops/shift/cpu/bilinear.inc"
#include "ops/shift/cpu/transpose.inc"

enum {
  PLANAR_BAND = 4096,          /* Elements in a band of planar input. */
  TRANSPOSED_BAND = 640,       /* Elements of each channel in a band of channels-last input. */
  MIN_BAND_ROWS = 4,           /* In a transposed band, to amortise its halo row. */
  MAX_TRANSPOSED_WIDTH = 1024, /* With wider rows, such a band would not fit the cache. */
  SHORT_ROW = 2 * SURE_LANES,  /* Shorter rows would leave many lanes idle. */
  CACHED_BYTES = 8 << 20,      /* Smaller input is not worth prefetching. */
  CHANNEL_BLOCK = 64,          /* Channels that are transposed together. */
};

/* One band's terms of grad_xpos and grad_ypos. */
typedef struct {
  double x, y;
} partial_sum;

/* An item is a band of `block` channels of one sample. */
typedef struct {
  const sure_shift_problem *problem;
  const sure_shift_gradients *grads; /* NULL in the forward pass. */
  sure_tensor input, grad_output;
  sure_elem *out; /* The output, or grad_input; NULL if that is not wanted. */
  int64_t channels, frames, out_frames, width;
  int64_t block, blocks; /* Channels in an item, and such blocks in a sample. */
  int64_t rows, bands;   /* Rows in a band, and bands in a plane. */
  sure_elem *transposed; /* For each worker, `block` bands that are `pitch` apart. */
  int64_t pitch;
  partial_sum *partials; /* [C, N, bands]. */
  bool needs_dx, prefetches;
} shift_job;

typedef struct {
  int64_t sample, channel, number, first_row, end_row;
  window input;
} band;

/* Whether the elements of a (T, V) plane are evenly spaced. */
static bool has_flat_planes(const sure_tensor *t) {
  return t->shape[2] == 1 || t->shape[3] == 1 ||
         t->stride[2] == sure_size_mul(t->stride[3], t->shape[3]);
}

/* That spacing. */
static int64_t plane_step(const sure_tensor *t) {
  return t->shape[3] > 1 ? t->stride[3] : t->shape[2] > 1 ? t->stride[2] : 1;
}

static bool is_planar(const sure_tensor *t) { return has_flat_planes(t) && plane_step(t) == 1; }

static bool is_channels_last(const sure_tensor *t) {
  return has_flat_planes(t) && t->stride[1] == 1 && t->shape[1] > 2;
}

static sure_elem *plane_of(const sure_tensor *t, int64_t sample, int64_t channel) {
  return (sure_elem *)t->data + sample * t->stride[0] + channel * t->stride[1];
}

typedef struct {
  sure_tensor to, from;
  int64_t area, pieces, blocks;
} planar_job;

static void transpose_pieces(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const planar_job *job = arg;
  const int64_t step = plane_step(&job->from);
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel = item % job->blocks * TILE, piece = item / job->blocks;
    const int64_t first = piece % job->pieces * TRANSPOSED_BAND, sample = piece / job->pieces;
    transpose(plane_of(&job->to, sample, channel) + first, job->area,
              plane_of(&job->from, sample, channel) + first * step, step,
              sure_min(TRANSPOSED_BAND, job->area - first),
              sure_min(TILE, job->from.shape[1] - channel));
  }
}

/* Replaces `t` by a copy unless each of its planes is contiguous. */
static sure_status make_planar(sure_context *ctx, sure_tensor *t) {
  if (is_planar(t) || sure_numel(t) == 0)
    return SURE_OK;
  if (!is_channels_last(t))
    return sure_pack(ctx, t, t->dtype, t);
  planar_job job = {.from = *t, .area = t->shape[2] * t->shape[3]};
  job.pieces = sure_ceil_div(job.area, TRANSPOSED_BAND);
  job.blocks = sure_ceil_div(t->shape[1], TILE);
  SURE_TRY(sure_scratch_tensor(ctx, t->dtype, 4, t->shape, &job.to));
  *t = job.to;
  return sure_parallel_for(ctx, t->shape[0] * job.pieces * job.blocks,
                           0.3 * TILE * (double)sure_min(job.area, TRANSPOSED_BAND),
                           transpose_pieces, &job);
}

SURE_INLINE tap_pair taps_at(sure_real position, int64_t size) {
  const sure_shift_position split = sure_shift_split(position, size);
  return (tap_pair){split.offset, 1 - (sure_real)split.fraction, (sure_real)split.fraction};
}

SURE_INLINE channel_taps taps_of(const shift_job *job, int64_t channel) {
  const sure_real xpos = ((const sure_real *)job->problem->xpos.data)[channel];
  const sure_real ypos = ((const sure_real *)job->problem->ypos.data)[channel];
  return (channel_taps){
      taps_at(xpos, job->width),
      taps_at(job->problem->adds_half ? ypos + (sure_real)0.5 : ypos, job->frames),
      job->needs_dx || !sure_shift_is_negligible((double)xpos, SURE_REAL_DTYPE)};
}

/* The first output row whose lower tap is input row `row` or a later one. The first and last
 * bands also own the outputs whose taps lie outside the plane. */
SURE_INLINE int64_t first_output_row(const shift_job *job, int64_t row, int64_t offset) {
  if (row == 0 || row == job->frames)
    return row ? job->out_frames : 0;
  return sure_min(sure_ceil_div(sure_max(0, row - offset), job->problem->stride), job->out_frames);
}

/* At stride 1, consecutive rows form a single span. With a shift in x, that pays if they are short.
 */
SURE_INLINE int64_t rows_per_span(const shift_job *job, channel_taps taps, int64_t rows) {
  return job->problem->stride == 1 && (!taps.shifts_x || job->width < SHORT_ROW) ? rows : 1;
}

SURE_INLINE span span_for_output(const shift_job *job, channel_taps taps, int64_t row,
                                 int64_t rows) {
  const int64_t lower = (row * job->problem->stride + taps.y.offset) * job->width;
  return (span){lower, lower + job->width, rows * job->width, job->width};
}

static void forward_band(const shift_job *job, const band *b) {
  const channel_taps taps = taps_of(job, b->channel);
  const int64_t first = first_output_row(job, b->first_row, taps.y.offset);
  const int64_t end = first_output_row(job, b->end_row, taps.y.offset);
  const int64_t rows = rows_per_span(job, taps, end - first), width = job->width;
  const window input = b->input;
  sure_elem *out = job->out + (b->sample * job->channels + b->channel) * job->out_frames * width;
  for (int64_t row = first; row < end; row += rows)
    interpolate(out + row * width, input, taps, span_for_output(job, taps, row, rows));
}

SURE_INLINE window grad_plane(const shift_job *job, const band *b) {
  if (job->out_frames == 0)
    return (window){job->input.data, 0, 0};
  return (window){plane_of(&job->grad_output, b->sample, b->channel), 0,
                  job->out_frames * job->width};
}

/* The adjoint, as a gather from grad_output with the taps mirrored, so that no two tasks write
 * one element. */
static void backward_input_band(const shift_job *job, const band *b) {
  channel_taps taps = taps_of(job, b->channel);
  taps.x = (tap_pair){-taps.x.offset - 1, taps.x.upper, taps.x.lower};
  const int64_t stride = job->problem->stride, width = job->width;
  const int64_t rows = rows_per_span(job, taps, b->end_row - b->first_row);
  const window grad = grad_plane(job, b);
  /* A row that starts here reads as 0. With a stride, a tap may fall between output rows. */
  const int64_t outside = grad.count + 2 * width + SURE_LANES;
  sure_elem *out = job->out + (b->sample * job->channels + b->channel) * job->frames * width;

  /* Input row `row` lies `phase` rows past the lower tap of output row `source`. */
  int64_t source = sure_ceil_div(b->first_row - taps.y.offset + 1, stride) - 1;
  int64_t phase = b->first_row - taps.y.offset - source * stride;
  for (int64_t row = b->first_row; row < b->end_row; row += rows) {
    const int64_t start = source * width;
    const int64_t upper = stride == 1 ? start - width : phase == 1 ? start : outside;
    interpolate(out + row * width, grad, taps,
                (span){phase == 0 ? start : outside, upper, rows * width, width});
    if (++phase == stride)
      phase = 0, source++;
  }
}

static void backward_position_band(const shift_job *job, const band *b) {
  const channel_taps taps = taps_of(job, b->channel);
  const int64_t first = first_output_row(job, b->first_row, taps.y.offset);
  const int64_t end = first_output_row(job, b->end_row, taps.y.offset);
  const int64_t rows = rows_per_span(job, taps, end - first);
  const window input = b->input, grad = grad_plane(job, b);
  position_grad sum = {sure_splat(0), sure_splat(0)};
  for (int64_t row = first; row < end; row += rows)
    sum = add_position_grad(sum, grad, row * job->width, input, taps,
                            span_for_output(job, taps, row, rows));
  job->partials[(b->channel * job->input.shape[0] + b->sample) * job->bands + b->number] =
      (partial_sum){sure_fold_sum(sum.x)[0], sure_fold_sum(sum.y)[0]};
}

/* Transposing only reads memory, and interpolating only writes it. So that the two overlap, each
 * channel of a band fetches its share of the next band. */
SURE_INLINE void prefetch_next_band(const shift_job *job, const band *b, int64_t step) {
  const int64_t rows = sure_min(job->rows, job->frames - b->end_row - 1);
  if (rows <= 0)
    return;
  const int64_t share = rows * job->width;
  const sure_elem *from = plane_of(&job->input, b->sample, 0) +
                          (b->end_row + 1) * job->width * step + b->channel * share;
  for (int64_t i = 0; i < share; i += SURE_CACHE_LINE / sizeof *from)
    __builtin_prefetch(from + i, 0, 2);
}

static void process_bands(const void *arg, int64_t begin, int64_t end, int worker) {
  const shift_job *job = arg;
  sure_elem *transposed =
      job->transposed ? job->transposed + worker * job->block * job->pitch : NULL;
  const int64_t step = plane_step(&job->input);
  for (int64_t item = begin; item < end; item++) {
    /* Items follow the order of the input in memory. */
    const int64_t within = item % (job->blocks * job->bands);
    band b = {.sample = item / (job->blocks * job->bands),
              .number = transposed ? within / job->blocks : within % job->bands};
    const int64_t first = (transposed ? within % job->blocks : within / job->bands) * job->block;
    const int64_t channels = sure_min(job->block, job->channels - first);
    b.first_row = b.number * job->rows;
    b.end_row = sure_min(b.first_row + job->rows, job->frames);
    b.input.first = b.first_row * job->width;
    b.input.count = sure_min(b.end_row + 1, job->frames) * job->width - b.input.first;
    if (!job->grads || job->partials)
      b.input.data = plane_of(&job->input, b.sample, first) + b.input.first * step;
    if (transposed)
      transpose(transposed, job->pitch, b.input.data, step, b.input.count, channels);

    for (b.channel = first; b.channel < first + channels; b.channel++) {
      if (transposed) {
        b.input.data = transposed + (b.channel - first) * job->pitch;
        if (job->prefetches)
          prefetch_next_band(job, &b, step);
      }
      if (job->out)
        (job->grads ? backward_input_band : forward_band)(job, &b);
      if (job->partials)
        backward_position_band(job, &b);
    }
  }
}

static shift_job job_for(const sure_shift_problem *problem) {
  const int64_t *shape = problem->input.shape;
  return (shift_job){.problem = problem,
                     .input = problem->input,
                     .channels = shape[1],
                     .frames = shape[2],
                     .out_frames = shape[2] / problem->stride,
                     .width = shape[3]};
}

/* Chooses the strategy and the size of a band, then processes all bands. `input` is not empty. */
static sure_status run_bands(sure_context *ctx, shift_job *job, bool needs_position_grad) {
  const bool reads_input = !job->grads || needs_position_grad;
  const bool transposes = reads_input && !is_planar(&job->input) && is_channels_last(&job->input) &&
                          job->width <= MAX_TRANSPOSED_WIDTH;
  if (reads_input && !transposes)
    SURE_TRY(make_planar(ctx, &job->input));
  const int64_t rows = transposes ? sure_max(MIN_BAND_ROWS, TRANSPOSED_BAND / job->width)
                                  : sure_max(1, PLANAR_BAND / job->width);
  job->bands = sure_ceil_div(job->frames, rows);
  job->rows = sure_ceil_div(job->frames, job->bands);
  job->block = transposes ? sure_min(CHANNEL_BLOCK, job->channels) : 1;
  job->blocks = sure_ceil_div(job->channels, job->block);

  const int64_t samples = job->input.shape[0], items = samples * job->blocks * job->bands;
  const double item_ns = (double)job->block * (20 + 0.25 * (double)(job->rows * job->width));
  if (transposes) {
    /* An odd number of cache lines, so that the channels map to different cache sets. */
    const int64_t line = SURE_CACHE_LINE / (int64_t)sizeof(sure_elem);
    job->pitch = (sure_ceil_div((job->rows + 1) * job->width, line) | 1) * line;
    job->prefetches = plane_step(&job->input) == job->channels &&
                      sure_numel(&job->input) > CACHED_BYTES / (int64_t)sizeof(sure_elem);
    const int64_t workers = sure_workers(ctx, items, item_ns);
    SURE_TRY(SURE_SCRATCH(ctx, job->transposed, workers * job->block * job->pitch));
  }
  if (needs_position_grad)
    SURE_TRY(SURE_SCRATCH(ctx, job->partials, job->channels * samples * job->bands));
  return sure_parallel_for(ctx, items, item_ns, process_bands, job);
}

static sure_status forward(sure_context *ctx, const sure_shift_problem *problem,
                           const sure_tensor *out) {
  shift_job job = job_for(problem);
  job.out = out->data;
  return run_bands(ctx, &job, false);
}

/* Adds each channel's partial sums in a fixed order, so the thread count changes no bit. */
static void merge_partials(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const shift_job *job = arg;
  const sure_shift_gradients *grads = job->grads;
  const int64_t count = job->input.shape[0] * job->bands;
  for (int64_t channel = begin; channel < end; channel++) {
    /* A position that is not finite gives NaN even for an empty sum. */
    const channel_taps taps = taps_of(job, channel);
    const double start = 0.0 * (double)(taps.x.upper + taps.y.upper);
    partial_sum total = {start, start};
    for (int64_t i = channel * count; i < (channel + 1) * count; i++) {
      total.x += job->partials[i].x;
      total.y += job->partials[i].y;
    }
    if (grads->kind == SURE_POSITION_GRAD_SIGN)
      total = (partial_sum){sure_shift_sign_grad_x(total.y), sure_shift_sign_grad_y(total.y)};
    if (grads->xpos.dtype)
      ((sure_real *)grads->xpos.data)[channel] = (sure_real)total.x;
    if (grads->ypos.dtype)
      ((sure_real *)grads->ypos.data)[channel] = (sure_real)total.y;
  }
}

static sure_status backward(sure_context *ctx, const sure_shift_problem *problem,
                            const sure_shift_gradients *grads) {
  const bool needs_position_grad = grads->xpos.dtype || grads->ypos.dtype;
  shift_job job = job_for(problem);
  job.grads = grads;
  job.grad_output = grads->grad_output;
  job.out = grads->input.data;
  job.needs_dx = grads->xpos.dtype && grads->kind == SURE_POSITION_GRAD_EXACT;
  if (sure_numel(&job.input) > 0 && (job.out || needs_position_grad)) {
    SURE_TRY(make_planar(ctx, &job.grad_output));
    SURE_TRY(run_bands(ctx, &job, needs_position_grad));
  }
  return sure_parallel_for(ctx, needs_position_grad ? job.channels : 0,
                           10 + (double)(job.input.shape[0] * job.bands), merge_partials, &job);
}

const sure_shift_kernels SURE_VARIANT(shift) = {.forward = forward, .backward = backward};
