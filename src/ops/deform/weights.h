/* Moves weights and their gradients between the tensor's order and that of the panels. */
#ifndef SURE_OPS_DEFORM_WEIGHTS_H
#define SURE_OPS_DEFORM_WEIGHTS_H

#include "ops/deform/job.h"

/* A vector may start at any column of a depthwise row. */
SURE_INLINE int64_t depthwise_row(const sure_deform_step *step) {
  return sure_round_up(columns_of(step), SURE_LANES) + SURE_LANES;
}

static sure_status lay_out_weights(const deform_job *job, bool filters_last, int64_t copies,
                                   weight_blocks *blocks) {
  const sure_deform_plan *plan = &job->plan;
  blocks->filters_last = filters_last && !plan->depthwise;
  SURE_TRY(SURE_SCRATCH(job->ctx, blocks->starts, plan->step_count + 1));
  blocks->starts[0] = 0;
  for (int64_t i = 0; i < plan->step_count; i++) {
    const int64_t columns = columns_of(&plan->steps[i]), filters = plan->group_filters;
    blocks->starts[i + 1] =
        blocks->starts[i] + (plan->depthwise ? filters * depthwise_row(&plan->steps[i])
                             : filters_last  ? packed_size(columns, filters)
                                             : packed_size(filters, columns));
  }
  return SURE_SCRATCH(job->ctx, blocks->data,
                      sure_size_mul(blocks->starts[plan->step_count], copies));
}

static matrix block_of(const deform_job *job, const weight_blocks *blocks,
                       const sure_deform_step *step, int64_t copy) {
  const sure_deform_plan *plan = &job->plan;
  sure_real *data =
      blocks->data + copy * blocks->starts[plan->step_count] + blocks->starts[step - plan->steps];
  if (plan->depthwise)
    return plain_matrix(data, depthwise_row(step));
  return blocks->filters_last ? packed_matrix(data, columns_of(step), plan->group_filters)
                              : packed_matrix(data, plan->group_filters, columns_of(step));
}

static int64_t block_size(const deform_job *job, const weight_blocks *blocks,
                          const sure_deform_step *step) {
  const int64_t *start = blocks->starts + (step - job->plan.steps);
  return start[1] - start[0];
}

/* A step's part of a contiguous weight tensor. Taps are adjacent. */
typedef struct {
  sure_real *data;
  int64_t filter, channel;
} weight_window;

static weight_window window_of(const deform_job *job, const sure_tensor *weight,
                               const sure_deform_step *step) {
  const sure_deform_plan *plan = &job->plan;
  const int64_t taps = job->problem->taps, filter = plan->group_channels * taps;
  return (weight_window){(sure_real *)weight->data + step->slice->first_filter * filter +
                             step->slice->first_channel % plan->group_channels * taps +
                             step->first_tap,
                         filter, plan->depthwise ? plan->group_filters * taps : taps};
}

static void pack_steps(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const deform_job *job = arg;
  for (const sure_deform_step *step = job->plan.steps + begin; step < job->plan.steps + end;
       step++) {
    const matrix to = block_of(job, &job->weights, step, 0);
    const weight_window from = window_of(job, &job->weight, step);
    const int64_t pitch = step->slice->pitch, channels = step->slice->channels;
    memset(to.data, 0, (size_t)block_size(job, &job->weights, step) * sizeof *to.data);
    for (int64_t m = 0; m < job->plan.group_filters; m++)
      for (int64_t tap = 0; tap < step->taps; tap++) {
        const sure_real *row = from.data + m * from.filter + tap;
        if (job->weights.filters_last)
          for (int64_t c = 0; c < channels; c++)
            *entry(to, tap * pitch + c, m) = row[c * from.channel];
        else
          for (int64_t c = 0; c < channels; c++)
            *entry(to, m, tap * pitch + c) = row[c * from.channel];
      }
  }
}

static double block_ns(const deform_job *job) {
  return (double)(job->plan.most_columns * job->plan.group_filters);
}

static sure_status pack_weights(deform_job *job, bool filters_last) {
  SURE_TRY(lay_out_weights(job, filters_last, 1, &job->weights));
  SURE_SCRATCH_SCOPE(job->ctx);
  SURE_TRY(sure_pack(job->ctx, job->problem->given.weight, SURE_REAL_DTYPE, &job->weight));
  return sure_parallel_for(job->ctx, job->plan.step_count, block_ns(job), pack_steps, job);
}

typedef struct {
  const deform_job *job;
  const weight_blocks *blocks;
  int64_t copies;
  sure_tensor to;
} weight_merge;

static void merge_steps(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const weight_merge *merge = arg;
  const deform_job *job = merge->job;
  for (const sure_deform_step *step = job->plan.steps + begin; step < job->plan.steps + end;
       step++) {
    const matrix sum = block_of(job, merge->blocks, step, 0);
    const int64_t size = block_size(job, merge->blocks, step);
    for (int64_t copy = 1; copy < merge->copies; copy++) {
      const sure_real *part = block_of(job, merge->blocks, step, copy).data;
      for (int64_t i = 0; i < size; i += SURE_LANES)
        sure_store_real(sum.data + i, sure_load_real(sum.data + i) + sure_load_real(part + i));
    }
    const weight_window to = window_of(job, &merge->to, step);
    for (int64_t m = 0; m < job->plan.group_filters; m++)
      for (int64_t tap = 0; tap < step->taps; tap++)
        for (int64_t c = 0; c < step->slice->channels; c++)
          to.data[m * to.filter + c * to.channel + tap] =
              *entry(sum, m, tap * step->slice->pitch + c);
  }
}

/* Writes the sum of the copies, taken in order. */
static sure_status merge_weights(const deform_job *job, const weight_blocks *blocks, int64_t copies,
                                 const sure_tensor *out) {
  weight_merge merge = {job, blocks, copies, {0}};
  SURE_TRY(sure_stage(job->ctx, out, SURE_REAL_DTYPE, &merge.to));
  SURE_TRY(sure_parallel_for(job->ctx, job->plan.step_count, block_ns(job), merge_steps, &merge));
  return sure_unstage(job->ctx, out, &merge.to);
}

#endif
