/* Chooses the strategy, and the tiles, slices and k-blocks that plan.h describes. */
#include "ops/deform/cpu/plan.h"

#include "runtime/memory.h"

enum { MAX_DEPTHWISE_FILTERS = 4, ENOUGH_TILES = 8, MIN_TILE = 32, LONGEST_VECTOR = 16 };

enum { PLANAR_CHUNK_ELEMENTS = 1 << 19 };

static bool is_depthwise(const sure_deform_problem *problem) {
  return problem->groups == problem->channels && problem->groups > 1 &&
         problem->filters / problem->groups <= MAX_DEPTHWISE_FILTERS;
}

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
  plan->depthwise = is_depthwise(problem);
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

/* What the planar strategy keeps for one image: its columns, result, offsets and mask. */
static int64_t planar_elements(const sure_deform_problem *problem) {
  const int64_t width = problem->channels / problem->groups * problem->taps;
  const int64_t per_row = problem->groups * sure_round_up(width, LONGEST_VECTOR) +
                          problem->filters +
                          problem->offset_groups * problem->taps * (problem->axes + 1);
  return sure_size_mul(per_row, problem->positions);
}

/* Each chunk reads all of W, so it may be as large. */
int64_t sure_deform_planar_chunk(const sure_deform_problem *problem) {
  const int64_t room = sure_max(PLANAR_CHUNK_ELEMENTS, sure_numel(problem->given.weight));
  const int64_t fitting = room / (planar_elements(problem) + problem->channels * problem->cells);
  return sure_ceil_div(problem->images, sure_ceil_div(problem->images, sure_max(fitting, 1)));
}

double sure_deform_planar_sampling_ns(const sure_deform_problem *problem, int64_t rows) {
  const int64_t per_group = problem->channels / problem->offset_groups;
  const double channels = (double)problem->channels;
  const double lists =
      (double)(problem->offset_groups * sure_ceil_div(per_group, SURE_DEFORM_PLANAR_CHANNELS));
  const double corners = (double)rows * (1 << problem->axes);
  const double tiles = (double)sure_ceil_div(rows, SURE_DEFORM_TILE);
  /* On a small map, most corners are in the padding. */
  const double existing = (double)problem->cells / (double)(problem->cells + problem->taps);
  return (double)problem->taps *
         (corners * (0.5 * existing * channels + 1.2 * lists) + tiles * (channels + 40 * lists));
}

/* The time of a forward pass of the packed strategy, but for its GEMM. */
static double packed_ns(const sure_deform_problem *problem) {
  const double images = (double)problem->images, taps = (double)problem->taps;
  const double channels = (double)problem->channels, filters = (double)problem->filters;
  const double slices = (double)sure_max(
      sure_max(problem->offset_groups, is_depthwise(problem) ? 1 : problem->groups),
      sure_ceil_div(problem->channels, SURE_DEFORM_SLICE));
  const double pack_weights = 3 * filters * channels / (double)problem->groups *
                              (double)sure_ceil_div(problem->taps, LONGEST_VECTOR);
  const double pack_image = 0.3 * channels * (double)problem->cells + 10 * (channels + filters);
  const double locate = 60 * slices * (double)sure_ceil_div(problem->positions, SURE_DEFORM_TILE);
  const double gather = 0.3 * (double)problem->positions * (1 << problem->axes) *
                        (slices + channels / LONGEST_VECTOR);
  return pack_weights + images * (pack_image + taps * (locate + gather));
}

bool sure_deform_prefers_planar(const sure_deform_problem *problem) {
  /* Its buffers may not be much larger than the copies of an image and of W that it saves. */
  const int64_t saved = problem->channels * problem->cells + sure_numel(problem->given.weight);
  if (planar_elements(problem) > PLANAR_CHUNK_ELEMENTS + saved)
    return false;
  const int64_t rows = sure_size_mul(problem->images, problem->positions);
  const double copies = 0.3 * (double)rows * (double)problem->filters;
  return 1000 + copies + sure_deform_planar_sampling_ns(problem, rows) < packed_ns(problem);
}
