/* What the passes share: packed images and weights, and each worker's memory.
 *
 * The batch is packed a few images at a time, as a wave. No result depends on the size of a wave,
 * so that may follow the thread count. */
#ifndef SURE_OPS_DEFORM_CPU_JOB_H
#define SURE_OPS_DEFORM_CPU_JOB_H

#include "ops/deform/cpu/product.h"
#include "ops/deform/cpu/samples.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { WAVE_BYTES = 2 << 20 };

/* A block of weights for each step. */
typedef struct {
  sure_real *data;
  int64_t *starts;   /* One more than there are steps. */
  bool filters_last; /* A row for each column of the panel; otherwise one for each filter. */
} weight_blocks;

typedef struct {
  sure_context *ctx;
  const sure_deform_problem *problem;
  sure_deform_plan plan;
  feature_map input, offset, mask;
  feature_map result; /* Or its gradient. */
  weight_blocks weights;
  int64_t first_image, images; /* This wave. */
  sure_real *planes;
  /* A worker has a panel, a tile of the result, and `extra_size` more elements. */
  sure_real *workers;
  int64_t panel_row, result_row, result_size, extra_size, worker_size;
} deform_job;

typedef struct {
  sure_real *panel, *result, *extra;
  tile_samples samples;
} deform_worker;

/* An odd number of cache lines keeps the rows of a matrix from sharing a cache set. */
SURE_INLINE int64_t staggered(int64_t length) { return (sure_ceil_div(length, LINE) | 1) * LINE; }

SURE_INLINE int64_t columns_of(const sure_deform_step *step) {
  return step->taps * step->slice->pitch;
}

static sure_status start_job(sure_context *ctx, const sure_deform_problem *problem,
                             const sure_tensor *result, int64_t widest, deform_job *job) {
  *job = (deform_job){.ctx = ctx,
                      .problem = problem,
                      .input = map_of(ctx, problem->given.input),
                      .offset = map_of(ctx, problem->given.offset),
                      .mask = map_of(ctx, problem->given.mask),
                      .result = map_of(ctx, result)};
  const sure_deform_plan *plan = &job->plan;
  SURE_TRY(sure_plan_deform(ctx, problem, SURE_LANES, widest, &job->plan));
  job->panel_row = staggered(plan->most_columns + SURE_LANES);
  job->result_row = plan->depthwise ? sure_round_up(plan->most_pitch, SURE_LANES)
                                    : staggered(plan->group_filters);
  job->result_size = plan->tile * job->result_row * (plan->depthwise ? plan->group_filters : 1);
  return SURE_OK;
}

/* The rough time of one tile, for all slices. */
static double tile_ns(const deform_job *job) {
  const sure_deform_plan *plan = &job->plan;
  const sure_deform_problem *problem = job->problem;
  const double vectors = (double)problem->channels / SURE_LANES + (double)plan->slice_count;
  return (double)(sure_min(plan->tile, problem->positions) * problem->taps) * vectors *
         (0.3 * (1 << problem->axes) + 0.15 * (double)plan->group_filters);
}

/* Memory for the workers of a loop of up to `count` items. */
static sure_status equip_workers(deform_job *job, int64_t count, double item_ns) {
  job->worker_size = job->plan.tile * job->panel_row + job->result_size + job->extra_size;
  return SURE_SCRATCH(job->ctx, job->workers,
                      job->worker_size * sure_workers(job->ctx, count, item_ns));
}

/* `arg` starts with `job`. */
static sure_status run_workers(deform_job *job, int64_t count, double item_ns, sure_task task,
                               const void *arg) {
  SURE_SCRATCH_SCOPE(job->ctx);
  SURE_TRY(equip_workers(job, count, item_ns));
  return sure_parallel_for(job->ctx, count, item_ns, task, arg);
}

static void start_worker(const deform_job *job, int number, deform_worker *worker) {
  worker->panel = job->workers + number * job->worker_size;
  worker->result = worker->panel + job->plan.tile * job->panel_row;
  worker->extra = worker->result + job->result_size;
}

static span tile_span(const deform_job *job, int64_t image, int64_t tile) {
  const int64_t first = tile * job->plan.tile;
  return (span){image, first, sure_min(job->plan.tile, job->problem->positions - first)};
}

/* Images in a wave: at least `least`, and more while they are small. */
static int64_t wave_size(const deform_job *job, int64_t least) {
  const int64_t fitting = WAVE_BYTES / (int64_t)sizeof(sure_real) / job->plan.image_size;
  return sure_min(job->problem->images, sure_max(1, fitting / least) * least);
}

static sure_real *plane_of(const deform_job *job, sure_real *planes, int64_t image,
                           const sure_deform_slice *slice) {
  return planes + (image - job->first_image) * job->plan.image_size + slice->plane;
}

typedef struct {
  const deform_job *job;
  const feature_map *map;
  sure_real *planes;
  bool unpack;
} plane_move;

static void move_cells(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const plane_move *move = arg;
  const deform_job *job = move->job;
  const int64_t cells = job->problem->cells, pieces = sure_ceil_div(cells, TILE);
  for (int64_t item = begin; item < end; item++) {
    const int64_t first = item % pieces * TILE, plane_number = item / pieces;
    const sure_deform_slice *slice = &job->plan.slices[plane_number % job->plan.slice_count];
    const span at = {job->first_image + plane_number / job->plan.slice_count, first,
                     sure_min(TILE, cells - first)};
    sure_real *plane = plane_of(job, move->planes, at.image, slice);
    const channel_block block = {slice->first_channel, 1, slice->channels,
                                 plane + (1 + first) * slice->pitch, slice->pitch};
    if (move->unpack) {
      write_block(move->map, at, block);
      continue;
    }
    if (first == 0)
      memset(plane, 0, (size_t)slice->pitch * sizeof *plane);
    read_block(move->map, at, block);
  }
}

/* Packs this wave of `map` into `planes`, or unpacks it from them. */
static sure_status move_planes(plane_move move) {
  const deform_job *job = move.job;
  const int64_t cells = job->problem->cells;
  return sure_parallel_for(
      job->ctx, job->images * job->plan.slice_count * sure_ceil_div(cells, TILE),
      0.3 * (double)(sure_min(cells, TILE) * job->plan.most_pitch), move_cells, &move);
}

static sure_status pack_wave(const deform_job *job) {
  return move_planes((plane_move){job, &job->input, job->planes, false});
}

SURE_INLINE tap_memory memory_of(const deform_job *job, const deform_worker *worker,
                                 sure_real *planes, const sure_deform_step *step, int64_t tap) {
  const sure_deform_slice *slice = step->slice;
  return (tap_memory){plane_of(job, planes, worker->samples.at.image, slice),
                      worker->panel + tap * slice->pitch, slice->pitch, job->panel_row};
}

SURE_INLINE void locate_tap(const deform_job *job, deform_worker *worker,
                            const sure_deform_step *step, int64_t tap) {
  locate(job->problem, &job->offset, &job->mask, step->slice->offset_group, step->first_tap + tap,
         &worker->samples);
}

static void fill_panel(const deform_job *job, deform_worker *worker, const sure_deform_step *step) {
  for (int64_t tap = 0; tap < step->taps; tap++) {
    locate_tap(job, worker, step, tap);
    sample(&worker->samples, memory_of(job, worker, job->planes, step, tap));
  }
  /* Products read whole vectors. They drop the surplus, but stale subnormals would be slow. */
  for (int64_t p = 0; step->slice->pitch < SURE_LANES && p < worker->samples.at.count; p++)
    sure_store_real(worker->panel + p * job->panel_row + columns_of(step), sure_splat(0));
}

/* For a depthwise layer: filter number `filter` of each channel in the slice. */
static channel_block depthwise_block(const deform_job *job, const deform_worker *worker,
                                     const sure_deform_slice *slice, int64_t filter) {
  return (channel_block){slice->first_filter + filter, job->plan.group_filters, slice->channels,
                         worker->result + filter * job->plan.tile * job->result_row,
                         sure_round_up(slice->pitch, SURE_LANES)};
}

#endif
