#include "ops/deform/plan.h"

#include "runtime/memory.h"

enum { MOST_DEPTHWISE_FILTERS = 4, ENOUGH_TILES = 8, LEAST_TILE = 32, LONGEST_VECTOR = 16 };

/* Takes a slice from the start of `run` channels. Padding adds at most a third. */
static sure_deform_slice cut_slice(int64_t run, int64_t lanes, int64_t widest) {
  int64_t pitch = sure_min(sure_round_up(run, lanes), widest);
  while (pitch <= lanes && pitch / 2 >= run)
    pitch /= 2;
  if (4 * run < 3 * pitch)
    pitch = pitch > lanes ? pitch - lanes : pitch / 2;
  return (sure_deform_slice){.channels = sure_min(run, pitch), .pitch = pitch};
}

/* Counts the slices, steps and teams, and lists them too once the plan has memory for that. */
static void cut_channels(const sure_deform_problem *problem, int64_t lanes, int64_t widest,
                         sure_deform_plan *plan) {
  const int64_t per_offset = problem->channels / problem->offset_groups;
  const int64_t per_group = plan->group_channels;
  /* A cell of zeros comes first, and packing ends with a whole vector of cells. */
  const int64_t cells = 1 + sure_round_up(problem->cells, lanes);
  plan->slice_count = plan->step_count = plan->team_count = plan->image_size = 0;
  for (int64_t channel = 0; channel < problem->channels;) {
    int64_t run = per_offset - channel % per_offset;
    if (!plan->depthwise)
      run = sure_min(run, per_group - channel % per_group);
    sure_deform_slice slice = cut_slice(run, lanes, widest);
    const int64_t steps = sure_ceil_div(problem->taps, SURE_DEFORM_COLUMNS / slice.pitch);
    const int64_t taps = sure_ceil_div(problem->taps, steps);
    slice.first_channel = channel;
    slice.plane = plan->image_size;
    slice.first_filter = channel / per_group * plan->group_filters;
    slice.offset_group = channel / per_offset;
    slice.first_step = plan->step_count;
    slice.end_step = slice.first_step + steps;
    if (plan->slices) {
      plan->slices[plan->slice_count] = slice;
      for (int64_t i = 0; i < steps; i++)
        plan->steps[slice.first_step + i] = (sure_deform_step){
            &plan->slices[plan->slice_count], i * taps, sure_min(taps, problem->taps - i * taps)};
      if (channel % per_group == 0)
        plan->team_starts[plan->team_count] = plan->slice_count;
      if (channel % per_offset == 0)
        plan->offset_group_starts[slice.offset_group] = plan->slice_count;
    }
    plan->most_pitch = sure_max(plan->most_pitch, slice.pitch);
    plan->most_columns = sure_max(plan->most_columns, taps * slice.pitch);
    plan->image_size += sure_round_up(cells * slice.pitch, lanes);
    plan->team_count += channel % per_group == 0;
    plan->slice_count++;
    plan->step_count += steps;
    channel += slice.channels;
  }
}

/* Tiles of about equal size, and smaller ones where threads would have too few to share. */
static int64_t tile_size(const sure_deform_problem *problem) {
  const int64_t positions = problem->positions;
  const int64_t wanted =
      sure_min(sure_ceil_div(ENOUGH_TILES, problem->images), sure_ceil_div(positions, LEAST_TILE));
  const int64_t tiles = sure_max(sure_ceil_div(positions, SURE_DEFORM_TILE), wanted);
  return sure_round_up(sure_ceil_div(positions, tiles), LONGEST_VECTOR);
}

sure_status sure_plan_deform(sure_context *ctx, const sure_deform_problem *problem, int64_t lanes,
                             int64_t widest, sure_deform_plan *plan) {
  *plan = (sure_deform_plan){.group_channels = problem->channels / problem->groups,
                             .group_filters = problem->filters / problem->groups,
                             .tile = tile_size(problem)};
  plan->tiles = sure_ceil_div(problem->positions, plan->tile);
  plan->depthwise = plan->group_channels == 1 && problem->groups > 1 &&
                    plan->group_filters <= MOST_DEPTHWISE_FILTERS;
  cut_channels(problem, lanes, widest, plan);
  SURE_TRY(SURE_SCRATCH(ctx, plan->slices, plan->slice_count));
  SURE_TRY(SURE_SCRATCH(ctx, plan->steps, plan->step_count));
  SURE_TRY(SURE_SCRATCH(ctx, plan->team_starts, plan->team_count + problem->offset_groups + 2));
  plan->offset_group_starts = plan->team_starts + plan->team_count + 1;
  cut_channels(problem, lanes, widest, plan);
  plan->team_starts[plan->team_count] = plan->slice_count;
  plan->offset_group_starts[problem->offset_groups] = plan->slice_count;
  return SURE_OK;
}
