/* Moves weights and their gradients between the tensor's order and that of the panels. */
#ifndef SURE_OPS_DEFORM_CPU_WEIGHTS_H
#define SURE_OPS_DEFORM_CPU_WEIGHTS_H

#include "ops/deform/cpu/job.h"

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

/* Copies between a contiguous weight tensor and blocks. Their gradient is the sum of the `copies`,
 * taken in order. */
typedef struct {
  const deform_job *job;
  const weight_blocks *blocks;
  sure_tensor tensor;
  int64_t copies; /* 0 to pack. */
} weight_move;

/* Up to a vector of one slice's taps, which are adjacent in the tensor and apart in the blocks. */
typedef struct {
  int64_t count;
  matrix block[SURE_LANES];
  int64_t first_column[SURE_LANES]; /* In the panel. */
} tap_run;

static void find_taps(const weight_move *move, const sure_deform_slice *slice, int64_t first,
                      tap_run *taps) {
  const sure_deform_step *steps = move->job->plan.steps + slice->first_step;
  taps->count = sure_min(SURE_LANES, move->job->problem->taps - first);
  for (int64_t i = 0; i < taps->count; i++) {
    const sure_deform_step *step = steps + (first + i) / steps->taps;
    taps->block[i] = block_of(move->job, move->blocks, step, 0);
    taps->first_column[i] = (first + i - step->first_tap) * slice->pitch;
  }
}

/* The taps of `count` filters from `filter` on, or of channels if the blocks have those last. The
 * blocks have room for `width` of them. */
typedef struct {
  sure_real *first;
  int64_t stride, count, width, filter, channel;
} weight_square;

static void move_square(const weight_move *move, const tap_run *taps, weight_square at) {
  sure_real *places[SURE_LANES];
  for (int64_t t = 0; t < taps->count; t++) {
    const int64_t column = taps->first_column[t] + at.channel;
    places[t] = move->blocks->filters_last ? entry(taps->block[t], column, at.filter)
                                           : entry(taps->block[t], at.filter, column);
  }
  sure_vec v[SURE_LANES];
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) v[i] = sure_splat(0);
  const int64_t copy_size = move->blocks->starts[move->job->plan.step_count];
  for (int64_t t = 0; move->copies && t < taps->count; t++)
    for (int64_t copy = 0; copy < move->copies; copy++)
      v[t] += load_rest(places[t] + copy * copy_size, 0, at.width);
  for (int64_t i = 0; !move->copies && i < at.count; i++)
    v[i] = load_rest(at.first + i * at.stride, 0, taps->count);
  sure_interleave(v, SURE_LANES);
  for (int64_t t = 0; !move->copies && t < taps->count; t++)
    store_rest(places[t], 0, at.width, v[t]);
  for (int64_t i = 0; move->copies && i < at.count; i++)
    store_rest(at.first + i * at.stride, 0, taps->count, v[i]);
}

/* Products read whole vectors, so also past the last tap of a narrow slice. */
static void pad_rows(const weight_move *move, const sure_deform_slice *slice, int64_t first,
                     int64_t end) {
  const sure_deform_plan *plan = &move->job->plan;
  for (int64_t i = slice->first_step; i < slice->end_step; i++) {
    const sure_deform_step *step = &plan->steps[i];
    const matrix block = block_of(move->job, move->blocks, step, 0);
    const int64_t columns = columns_of(step);
    const int64_t padded = plan->depthwise ? block.row : sure_round_up(columns, SURE_LANES);
    for (int64_t m = first; padded > columns && m < end; m++)
      memset(entry(block, m, columns), 0, (size_t)(padded - columns) * sizeof *block.data);
  }
}

/* An item is a vector of filters of one slice. */
static void move_filters(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const weight_move *move = arg;
  const sure_deform_plan *plan = &move->job->plan;
  const int64_t taps = move->job->problem->taps, filter_size = plan->group_channels * taps;
  const int64_t channel_size = plan->depthwise ? plan->group_filters * taps : taps;
  for (int64_t item = begin; item < end; item++) {
    const sure_deform_slice *slice = &plan->slices[item % plan->slice_count];
    const int64_t first = item / plan->slice_count * SURE_LANES;
    const int64_t filters = sure_min(SURE_LANES, plan->group_filters - first);
    for (int64_t tap = 0; tap < taps; tap += SURE_LANES) {
      tap_run run;
      find_taps(move, slice, tap, &run);
      sure_real *corner = (sure_real *)move->tensor.data +
                          (slice->first_filter + first) * filter_size +
                          slice->first_channel % plan->group_channels * taps + tap;
      if (move->blocks->filters_last) {
        for (int64_t c = 0; c < slice->pitch; c++)
          move_square(move, &run,
                      (weight_square){corner + sure_min(c, slice->channels - 1) * taps, filter_size,
                                      c < slice->channels ? filters : 0, SURE_LANES, first, c});
        continue;
      }
      for (int64_t m = 0; m < filters; m++)
        for (int64_t c = 0; c < slice->pitch; c += SURE_LANES)
          move_square(move, &run,
                      (weight_square){corner + m * filter_size + c * channel_size, channel_size,
                                      sure_min(SURE_LANES, slice->channels - c),
                                      sure_min(SURE_LANES, slice->pitch), first + m, c});
    }
    if (!move->copies && !move->blocks->filters_last)
      pad_rows(move, slice, first, first + filters);
  }
}

static sure_status move_weights(const weight_move *move) {
  const deform_job *job = move->job;
  const int64_t filters = job->plan.group_filters;
  const int64_t weights = sure_min(filters, SURE_LANES) * job->plan.most_pitch * job->problem->taps;
  return sure_parallel_for(job->ctx, job->plan.slice_count * sure_ceil_div(filters, SURE_LANES),
                           0.4 * (double)weights, move_filters, move);
}

static sure_status pack_weights(deform_job *job, bool filters_last) {
  SURE_TRY(lay_out_weights(job, filters_last, 1, &job->weights));
  SURE_SCRATCH_SCOPE(job->ctx);
  weight_move move = {.job = job, .blocks = &job->weights};
  SURE_TRY(sure_pack(job->ctx, job->problem->given.weight, SURE_REAL_DTYPE, &move.tensor));
  return move_weights(&move);
}

static sure_status merge_weights(const deform_job *job, const weight_blocks *blocks, int64_t copies,
                                 const sure_tensor *out) {
  weight_move move = {.job = job, .blocks = blocks, .copies = copies};
  SURE_TRY(sure_stage(job->ctx, out, SURE_REAL_DTYPE, &move.tensor));
  SURE_TRY(move_weights(&move));
  return sure_unstage(job->ctx, out, &move.tensor);
}

#endif
