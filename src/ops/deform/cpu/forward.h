/* The forward pass. A task owns one tile of one team's filters. */
#ifndef SURE_OPS_DEFORM_CPU_FORWARD_H
#define SURE_OPS_DEFORM_CPU_FORWARD_H

#include "ops/deform/cpu/weights.h"

typedef struct {
  deform_job job;
  sure_tensor bias; /* Contiguous, or without data. */
} forward_job;

static channel_block result_block(const deform_job *job, const deform_worker *worker,
                                  const sure_deform_slice *slice, int64_t number) {
  if (job->plan.depthwise)
    return depthwise_block(job, worker, slice, number);
  return (channel_block){slice->first_filter, 1, job->plan.group_filters, worker->result,
                         job->result_row};
}

static void start_with_bias(const sure_real *bias, channel_block block, int64_t positions) {
  for (int64_t c = 0; c < block.count; c += SURE_LANES) {
    const sure_vec values = bias
                                ? sure_load_strided(bias + block.first + c * block.step, block.step,
                                                    sure_min(SURE_LANES, block.count - c))
                                : sure_splat(0);
    for (int64_t p = 0; p < sure_round_up(positions, SURE_LANES); p++)
      sure_store_real(block.rows + p * block.pitch + c, values);
  }
}

static void add_depthwise(const deform_job *job, const deform_worker *worker,
                          const sure_deform_step *step, matrix weights) {
  const int64_t pitch = step->slice->pitch, columns = columns_of(step), row = job->panel_row;
  for (int64_t m = 0; m < job->plan.group_filters; m++) {
    const channel_block out = depthwise_block(job, worker, step->slice, m);
    for (int64_t c = 0; c < pitch; c += SURE_LANES)
      for (int64_t p = 0; p < worker->samples.at.count; p++) {
        sure_real *to = out.rows + p * out.pitch + c;
        sure_vec sum = sure_load_real(to);
        for (int64_t j = c; j < columns; j += pitch)
          sum = sure_fma(sure_load_real(weights.data + m * weights.row + j),
                         sure_load_real(worker->panel + p * row + j), sum);
        sure_store_real(to, sum);
      }
  }
}

static void add_step(const deform_job *job, deform_worker *worker, const sure_deform_step *step) {
  fill_panel(job, worker, step);
  const matrix weights = block_of(job, &job->weights, step, 0);
  if (job->plan.depthwise)
    add_depthwise(job, worker, step, weights);
  else
    multiply(&(product){worker->samples.at.count, columns_of(step), job->plan.group_filters,
                        worker->panel, job->panel_row, 1, weights,
                        plain_matrix(worker->result, job->result_row), true});
}

static void convolve_tiles(const void *arg, int64_t begin, int64_t end, int number) {
  const forward_job *forward = arg;
  const deform_job *job = &forward->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t blocks = plan->depthwise ? plan->group_filters : 1;
  deform_worker worker;
  start_worker(job, number, &worker);
  for (int64_t item = begin; item < end; item++) {
    const int64_t team = item / plan->tiles % plan->team_count;
    const span at = tile_span(job, job->first_image + item / plan->tiles / plan->team_count,
                              item % plan->tiles);
    const sure_deform_slice *first = &plan->slices[plan->team_starts[team]];
    const sure_deform_slice *last = &plan->slices[plan->team_starts[team + 1] - 1];
    start_tile(job->problem, at, &worker.samples);
    for (int64_t i = 0; i < blocks; i++)
      start_with_bias(forward->bias.data, result_block(job, &worker, first, i), at.count);
    for (int64_t i = first->first_step; i < last->end_step; i++) {
      if (i > first->first_step && sure_cancelled(job->ctx, number))
        return;
      add_step(job, &worker, &plan->steps[i]);
    }
    for (int64_t i = 0; i < blocks; i++)
      write_block(&job->result, at, result_block(job, &worker, first, i));
  }
}

static sure_status convolve(sure_context *ctx, const sure_deform_problem *problem,
                            const sure_tensor *out) {
  forward_job forward = {.bias = {0}};
  deform_job *job = &forward.job;
  const sure_deform_plan *plan = &job->plan;
  SURE_TRY(start_job(ctx, problem, out, SURE_DEFORM_SLICE, job));
  const int64_t wave = wave_size(job, sure_ceil_div(ctx->threads, plan->tiles));
  SURE_TRY(SURE_SCRATCH(ctx, job->planes, sure_size_mul(wave, plan->image_size)));
  SURE_TRY(pack_weights(job, true));
  if (problem->given.bias)
    SURE_TRY(sure_pack(ctx, problem->given.bias, SURE_REAL_DTYPE, &forward.bias));
  /* All memory comes before the first wave, so that running out leaves `out` as it was. */
  const int64_t items_per_image = plan->team_count * plan->tiles;
  const double item_ns = tile_ns(job) / (double)plan->team_count;
  SURE_TRY(equip_workers(job, wave * items_per_image, item_ns));
  for (; job->first_image < problem->images; job->first_image += wave) {
    job->images = sure_min(wave, problem->images - job->first_image);
    SURE_TRY(pack_wave(job));
    SURE_TRY(
        sure_parallel_for(ctx, job->images * items_per_image, item_ns, convolve_tiles, &forward));
  }
  return SURE_OK;
}

#endif
