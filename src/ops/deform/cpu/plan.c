/* Chooses the tiles, slices and k-blocks that plan.h describes. */
#include "ops/deform/cpu/plan.h"

#include "runtime/memory.h"

enum { MAX_DEPTHWISE_FILTERS = 4, ENOUGH_TILES = 8, MIN_TILE = 32, LONGEST_VECTOR = 16 };

/* Takes a slice from the start of `run` channels. Padding adds at most a third. */
static sure_deform_slice cut_slice(int64_t run, int64_t lanes, int64_t max_slice) {
  int64_t pitch = sure_min(sure_round_up(run, lanes), max_slice);
  while (pitch <= lanes && pitch / 2 >= run)
    pitch /= 2;
  if (4 * run < 3 * pitch)
    pitch = pitch > lanes ? pitch - lanes : pitch / 2;
  return (sure_deform_slice){.channels = sure_min(run, pitch), .pitch = pitch};
}

/* Counts the slices, k-blocks and output groups. Once the plan has its arrays, also fills them. */
static void cut_channels(const sure_deform_problem *problem, int64_t lanes, int64_t max_slice,
                         sure_deform_plan *plan) {
  const int64_t per_offset = problem->channels / problem->offset_groups;
  const int64_t per_group = plan->group_channels;
  /* The padding row of algo/bilinear.h comes first, and packing writes whole vectors of cells. */
  const int64_t cells = 1 + sure_round_up(problem->cells, lanes);
  plan->slice_count = plan->k_block_count = plan->output_groups = plan->image_size = 0;
  for (int64_t channel = 0; channel < problem->channels;) {
    int64_t run = per_offset - channel % per_offset;
    if (!plan->depthwise)
      run = sure_min(run, per_group - channel % per_group);
    sure_deform_slice slice = cut_slice(run, lanes, max_slice);
    const int64_t k_blocks = sure_ceil_div(problem->taps, SURE_DEFORM_COLUMNS / slice.pitch);
    const int64_t taps = sure_ceil_div(problem->taps, k_blocks);
    slice.first_channel = channel;
    slice.packed_offset = plan->image_size;
    slice.first_filter = channel / per_group * plan->group_filters;
    slice.offset_group = channel / per_offset;
    slice.first_k_block = plan->k_block_count;
    slice.end_k_block = slice.first_k_block + k_blocks;
    if (plan->slices) {
      plan->slices[plan->slice_count] = slice;
      for (int64_t i = 0; i < k_blocks; i++)
        plan->k_blocks[slice.first_k_block + i] = (sure_deform_k_block){
            &plan->slices[plan->slice_count], i * taps, sure_min(taps, problem->taps - i * taps)};
      if (channel % per_group == 0)
        plan->output_group_starts[plan->output_groups] = plan->slice_count;
      if (channel % per_offset == 0)
        plan->offset_group_starts[slice.offset_group] = plan->slice_count;
    }
    plan->max_pitch = sure_max(plan->max_pitch, slice.pitch);
    plan->max_columns = sure_max(plan->max_columns, taps * slice.pitch);
    plan->image_size += sure_round_up(cells * slice.pitch, lanes);
    plan->output_groups += channel % per_group == 0;
    plan->slice_count++;
    plan->k_block_count += k_blocks;
    channel += slice.channels;
  }
}

/* Tiles of about equal size, and smaller ones where threads would have too few to share. */
static int64_t tile_size(const sure_deform_problem *problem) {
  const int64_t positions = problem->positions;
  const int64_t wanted =
      sure_min(sure_ceil_div(ENOUGH_TILES, problem->images), sure_ceil_div(positions, MIN_TILE));
  const int64_t tiles = sure_max(sure_ceil_div(positions, SURE_DEFORM_TILE), wanted);
  return sure_round_up(sure_ceil_div(positions, tiles), LONGEST_VECTOR);
}

sure_status sure_plan_deform(sure_context *ctx, const sure_deform_problem *problem, int64_t lanes,
                             int64_t max_slice, sure_deform_plan *plan) {
  *plan = (sure_deform_plan){.group_channels = problem->channels / problem->groups,
                             .group_filters = problem->filters / problem->groups,
                             .tile = tile_size(problem)};
  plan->tiles = sure_ceil_div(problem->positions, plan->tile);
  plan->depthwise = plan->group_channels == 1 && problem->groups > 1 &&
                    plan->group_filters <= MAX_DEPTHWISE_FILTERS;
  cut_channels(problem, lanes, max_slice, plan);
  SURE_TRY(SURE_SCRATCH(ctx, plan->slices, plan->slice_count));
  SURE_TRY(SURE_SCRATCH(ctx, plan->k_blocks, plan->k_block_count));
  SURE_TRY(SURE_SCRATCH(ctx, plan->output_group_starts,
                        plan->output_groups + problem->offset_groups + 2));
  plan->offset_group_starts = plan->output_group_starts + plan->output_groups + 1;
  cut_channels(problem, lanes, max_slice, plan);
  plan->output_group_starts[plan->output_groups] = plan->slice_count;
  plan->offset_group_starts[problem->offset_groups] = plan->slice_count;
  return SURE_OK;
}
