/* The backward pass. Each sum has one owner and a fixed order, so the bits never vary. */
#ifndef SURE_OPS_DEFORM_CPU_BACKWARD_H
#define SURE_OPS_DEFORM_CPU_BACKWARD_H

#include "ops/deform/cpu/weights.h"

enum { WEIGHT_TASKS = 64, RUN_OF_TILES = 4, PARTIAL_SUM_BYTES = 8 << 20 };

typedef struct {
  deform_job job;
  feature_map grad_input, grad_offset, grad_mask;
  bool wants_slopes; /* The gradient of the offset or the mask. */
  sure_real *grad_planes;
  /* Runs of tiles are dealt out in turn to `copies` partial sums of the weights' gradient. */
  weight_blocks grad_weights;
  int64_t copies;
} backward_job;

/* Reads the tile of the result's gradient that concerns a slice: channels last for a depthwise
 * layer, else as a row for each filter. */
static void read_grad_output(const deform_job *job, const deform_worker *worker,
                             const sure_deform_slice *slice) {
  const span at = worker->samples.at;
  for (int64_t m = 0; m < job->plan.group_filters; m++) {
    sure_real *row = worker->result + m * job->plan.tile;
    if (job->plan.depthwise)
      read_block(&job->result, at, depthwise_block(job, worker, slice, m));
    else if (job->result.direct)
      copy_reals(row, channel_row(&job->result, at, slice->first_filter + m, NULL), at.count);
    else
      convert_channel(&job->result, at, slice->first_filter + m, row, false);
  }
}

/* Fills the panel with the gradient of the samples. */
static void grad_of_samples(const deform_job *job, const deform_worker *worker,
                            const sure_deform_step *step) {
  const matrix weights = block_of(job, &job->weights, step, 0);
  const int64_t count = worker->samples.at.count, filters = job->plan.group_filters;
  const int64_t pitch = step->slice->pitch, columns = columns_of(step), row = job->panel_row;
  if (!job->plan.depthwise) {
    multiply(&(product){count, filters, columns, worker->result, 1, job->plan.tile, weights,
                        plain_matrix(worker->panel, row), false});
    return;
  }
  const channel_block grads = depthwise_block(job, worker, step->slice, 0);
  const int64_t next_filter = job->plan.tile * job->result_row;
  /* In a narrow slice, each tap overwrites the surplus lanes of the one before. */
  for (int64_t first = 0; first < columns; first += pitch)
    for (int64_t c = 0; c < pitch; c += SURE_LANES) {
      const sure_real *factors = weights.data + first + c;
      const sure_vec factor = sure_load_real(factors);
      for (int64_t p = 0; p < count; p++) {
        const sure_real *grad = grads.rows + p * grads.pitch + c;
        sure_vec sum = factor * sure_load_real(grad);
        for (int64_t m = 1; m < filters; m++)
          sum = sure_fma(sure_load_real(factors + m * weights.row),
                         sure_load_real(grad + m * next_filter), sum);
        sure_store_real(worker->panel + p * row + first + c, sum);
      }
    }
}

/* The rows of a tap in a worker's extra memory: one for each axis, and one for the mask. */
static sure_real *slope_rows(const deform_job *job, const deform_worker *worker, int64_t tap) {
  return worker->extra + tap * (job->problem->axes + 1) * job->plan.tile;
}

static void write_slopes(const backward_job *backward, const deform_worker *worker,
                         int64_t offset_group) {
  const deform_job *job = &backward->job;
  const int axes = job->problem->axes;
  for (int64_t tap = 0; tap < job->problem->taps; tap++) {
    const int64_t channel = offset_group * job->problem->taps + tap;
    sure_real *rows = slope_rows(job, worker, tap);
    for (int a = 0; backward->grad_offset.tensor && a < axes; a++)
      write_channel(&backward->grad_offset, worker->samples.at, channel * axes + a,
                    rows + a * job->plan.tile);
    if (backward->grad_mask.tensor)
      write_channel(&backward->grad_mask, worker->samples.at, channel,
                    rows + axes * job->plan.tile);
  }
}

/* One tile of slices [first, end), which share an offset group. False if the call is cancelled. */
static bool trace_back_tile(const backward_job *backward, deform_worker *worker, int number,
                            span at, const sure_deform_slice *first, const sure_deform_slice *end) {
  const deform_job *job = &backward->job;
  start_tile(job->problem, at, &worker->samples);
  memset(worker->extra, 0, (size_t)job->extra_size * sizeof *worker->extra);
  for (const sure_deform_slice *slice = first; slice < end; slice++) {
    if (slice == first || slice->first_filter != slice[-1].first_filter)
      read_grad_output(job, worker, slice);
    for (int64_t i = slice->first_step; i < slice->end_step; i++) {
      const sure_deform_step *step = &job->plan.steps[i];
      if (sure_cancelled(job->ctx, number))
        return false;
      grad_of_samples(job, worker, step);
      for (int64_t tap = 0; tap < step->taps; tap++) {
        locate_tap(job, worker, step, tap);
        if (backward->wants_slopes)
          add_slopes(&worker->samples, memory_of(job, worker, job->planes, step, tap),
                     slope_rows(job, worker, step->first_tap + tap), job->plan.tile,
                     job->problem->axes);
        if (backward->grad_planes)
          spread(&worker->samples, memory_of(job, worker, backward->grad_planes, step, tap));
      }
    }
  }
  if (backward->wants_slopes)
    write_slopes(backward, worker, first->offset_group);
  return true;
}

/* Slopes sum over an offset group, and the input's gradient over an image's tiles. So a task owns
 * one slice and one tile, widened to whichever of those is wanted. */
static int64_t owners_across(const backward_job *backward) {
  return backward->wants_slopes ? backward->job.problem->offset_groups
                                : backward->job.plan.slice_count;
}

static int64_t owners_along(const backward_job *backward) {
  return backward->grad_planes ? 1 : backward->job.plan.tiles;
}

static void trace_back(const void *arg, int64_t begin, int64_t end, int number) {
  const backward_job *backward = arg;
  const deform_job *job = &backward->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t across = owners_across(backward), along = owners_along(backward);
  const int64_t tiles = plan->tiles / along;
  deform_worker worker;
  start_worker(job, number, &worker);
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = job->first_image + item / along / across, owner = item / along % across;
    const int64_t *starts = plan->offset_group_starts;
    const sure_deform_slice *first =
        plan->slices + (backward->wants_slopes ? starts[owner] : owner);
    const sure_deform_slice *stop =
        backward->wants_slopes ? plan->slices + starts[owner + 1] : first + 1;
    if (backward->grad_planes) {
      const int64_t limit =
          stop < plan->slices + plan->slice_count ? stop->plane : plan->image_size;
      memset(plane_of(job, backward->grad_planes, image, first), 0,
             (size_t)(limit - first->plane) * sizeof(sure_real));
    }
    for (int64_t tile = item % along; tile < item % along + tiles; tile++)
      if (!trace_back_tile(backward, &worker, number, tile_span(job, image, tile), first, stop))
        return;
  }
}

static void add_grad_weight(const deform_job *job, const deform_worker *worker,
                            const sure_deform_step *step, matrix sums) {
  const int64_t count = worker->samples.at.count, filters = job->plan.group_filters;
  const int64_t pitch = step->slice->pitch, columns = columns_of(step), row = job->panel_row;
  if (!job->plan.depthwise) {
    multiply(&(product){filters, count, columns, worker->result, job->plan.tile, 1,
                        plain_matrix(worker->panel, row), sums, true});
    return;
  }
  for (int64_t m = 0; m < filters; m++) {
    const channel_block grads = depthwise_block(job, worker, step->slice, m);
    for (int64_t first = 0; first < columns; first += pitch)
      for (int64_t c = 0; c < pitch; c += SURE_LANES) {
        enum { CHAINS = 4 };
        const sure_real *grad = grads.rows + c, *value = worker->panel + first + c;
        sure_vec parts[CHAINS] = {0};
        for (int64_t p = 0; p < count; p += CHAINS) {
          SURE_UNROLL for (int64_t i = 0; i < CHAINS; i++) {
            if (p + i < count)
              parts[i] = sure_fma(sure_load_real(grad + (p + i) * grads.pitch),
                                  sure_load_real(value + (p + i) * row), parts[i]);
          }
        }
        sure_real *to = sums.data + m * sums.row + first;
        store_rest(to, c, pitch,
                   load_rest(to, c, pitch) + ((parts[0] + parts[1]) + (parts[2] + parts[3])));
      }
  }
}

/* A task owns one step of one partial sum. */
static void sum_grad_weight(const void *arg, int64_t begin, int64_t end, int number) {
  const backward_job *backward = arg;
  const deform_job *job = &backward->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t first = job->first_image * plan->tiles, stop = first + job->images * plan->tiles;
  const int64_t round = backward->copies * RUN_OF_TILES;
  deform_worker worker;
  start_worker(job, number, &worker);
  for (int64_t item = begin; item < end; item++) {
    const int64_t copy = item / plan->step_count;
    const sure_deform_step *step = &plan->steps[item % plan->step_count];
    const matrix sums = block_of(job, &backward->grad_weights, step, copy);
    if (first == 0)
      memset(sums.data, 0,
             (size_t)block_size(job, &backward->grad_weights, step) * sizeof *sums.data);
    for (int64_t run = first / round * round + copy * RUN_OF_TILES; run < stop; run += round)
      for (int64_t tile = sure_max(run, first); tile < sure_min(run + RUN_OF_TILES, stop); tile++) {
        if (sure_cancelled(job->ctx, number))
          return;
        start_tile(job->problem, tile_span(job, tile / plan->tiles, tile % plan->tiles),
                   &worker.samples);
        read_grad_output(job, &worker, step->slice);
        fill_panel(job, &worker, step);
        add_grad_weight(job, &worker, step, sums);
      }
  }
}

static int64_t partial_sum_count(const deform_job *job) {
  const sure_deform_plan *plan = &job->plan;
  const int64_t runs = sure_ceil_div(job->problem->images * plan->tiles, RUN_OF_TILES);
  const int64_t size =
      plan->step_count * packed_size(plan->group_filters, plan->most_columns + SURE_LANES);
  const int64_t fitting = sure_max(1, PARTIAL_SUM_BYTES / (int64_t)sizeof(sure_real) / size);
  return sure_min(sure_min(runs, fitting), sure_ceil_div(WEIGHT_TASKS, plan->step_count));
}

static sure_status differentiate_wave(backward_job *backward) {
  deform_job *job = &backward->job;
  const double wave_ns = tile_ns(job) * (double)(job->images * job->plan.tiles);
  if (job->planes)
    SURE_TRY(pack_wave(job));
  if (backward->copies) {
    const int64_t count = backward->copies * job->plan.step_count;
    SURE_TRY(run_workers(job, count, wave_ns / (double)count, sum_grad_weight, backward));
  }
  if (job->weights.data) {
    const int64_t count = job->images * owners_across(backward) * owners_along(backward);
    SURE_TRY(run_workers(job, count, 2 * wave_ns / (double)count, trace_back, backward));
  }
  if (!backward->grad_planes)
    return SURE_OK;
  return move_planes((plane_move){job, &backward->grad_input, backward->grad_planes, true});
}

/* All of `grads` but the bias. */
static sure_status differentiate_layer(sure_context *ctx, const sure_deform_problem *problem,
                                       const sure_tensor *grad_output, sure_deform_tensors grads,
                                       int64_t widest) {
  if (!grads.input && !grads.offset && !grads.mask && !grads.weight)
    return SURE_OK;
  SURE_SCRATCH_SCOPE(ctx);
  backward_job backward = {.grad_input = map_of(ctx, grads.input),
                           .grad_offset = map_of(ctx, grads.offset),
                           .grad_mask = map_of(ctx, grads.mask),
                           .wants_slopes = grads.offset || grads.mask};
  deform_job *job = &backward.job;
  SURE_TRY(start_job(ctx, problem, grad_output, widest, job));
  const int64_t wave = wave_size(job, ctx->threads);
  const int64_t wave_elements = sure_size_mul(wave, job->plan.image_size);
  if (backward.wants_slopes)
    job->extra_size = problem->taps * (problem->axes + 1) * job->plan.tile;
  if (backward.wants_slopes || grads.weight)
    SURE_TRY(SURE_SCRATCH(ctx, job->planes, wave_elements));
  if (grads.input)
    SURE_TRY(SURE_SCRATCH(ctx, backward.grad_planes, wave_elements));
  if (grads.input || backward.wants_slopes)
    SURE_TRY(pack_weights(job, false));
  if (grads.weight) {
    backward.copies = partial_sum_count(job);
    SURE_TRY(lay_out_weights(job, false, backward.copies, &backward.grad_weights));
  }
  for (; job->first_image < problem->images; job->first_image += wave) {
    job->images = sure_min(wave, problem->images - job->first_image);
    SURE_TRY(differentiate_wave(&backward));
  }
  return grads.weight ? merge_weights(job, &backward.grad_weights, backward.copies, grads.weight)
                      : SURE_OK;
}

typedef struct {
  sure_context *ctx;
  const sure_deform_problem *problem;
  feature_map grad_output;
  sure_tensor sums;
} bias_job;

static void sum_filters(const void *arg, int64_t begin, int64_t end, int number) {
  enum { PIECE = 1024, PIECES_PER_POLL = 256 };
  const bias_job *job = arg;
  const int64_t positions = job->problem->positions;
  for (int64_t m = begin, pieces = 0; m < end; m++) {
    double total = 0;
    for (int64_t image = 0; image < job->problem->images; image++)
      for (int64_t first = 0; first < positions; first += PIECE) {
        if (++pieces % PIECES_PER_POLL == 0 && sure_cancelled(job->ctx, number))
          return;
        sure_real buffer[PIECE];
        const span at = {image, first, sure_min(PIECE, positions - first)};
        const sure_real *row = read_channel(&job->grad_output, at, m, buffer);
        sure_vec sum = sure_splat(0);
        for (int64_t p = 0; p < at.count; p += SURE_LANES)
          sum += load_rest(row, p, at.count);
        total += sure_fold_sum(sum)[0];
      }
    ((sure_real *)job->sums.data)[m] = (sure_real)total;
  }
}

static sure_status differentiate_bias(sure_context *ctx, const sure_deform_problem *problem,
                                      const sure_tensor *grad_output, const sure_tensor *out) {
  bias_job job = {ctx, problem, map_of(ctx, grad_output), {0}};
  SURE_TRY(sure_stage(ctx, out, SURE_REAL_DTYPE, &job.sums));
  SURE_TRY(sure_parallel_for(ctx, problem->filters,
                             0.2 * (double)(problem->images * problem->positions), sum_filters,
                             &job));
  return sure_unstage(ctx, out, &job.sums);
}

static sure_status differentiate(sure_context *ctx, const sure_deform_problem *problem,
                                 const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  if (grads->bias)
    SURE_TRY(differentiate_bias(ctx, problem, grad_output, grads->bias));
  sure_deform_tensors rest = *grads;
  /* With too few images to occupy the threads, the input's gradient gets a pass of its own, in
   * thinner slices. That repeats a product, but changes no bit. */
  if (grads->input && problem->images * problem->offset_groups * 2 <= ctx->threads) {
    const int64_t share = problem->channels * problem->images / ctx->threads;
    const int64_t widest = sure_min(sure_round_up(sure_max(share, 1), LINE), SURE_DEFORM_SLICE);
    SURE_TRY(differentiate_layer(ctx, problem, grad_output,
                                 (sure_deform_tensors){.input = grads->input}, widest));
    rest.input = NULL;
  }
  return differentiate_layer(ctx, problem, grad_output, rest, SURE_DEFORM_SLICE);
}

#endif
