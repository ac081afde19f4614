/* How the CPU cuts up a deformable convolution.
 *
 * Positions of the result are cut into tiles. Input channels are cut into slices, each within one
 * offset group and (unless the layer is depthwise) one weight group. A slice of an image is packed
 * channels last, as a plane, so that a corner of a sample is a run of plain vector loads.
 *
 * A step is some taps of one slice. Its samples for one tile form a panel, with a row for each
 * position and `pitch` columns for each tap, which goes straight into a matrix product. */
#ifndef SURE_OPS_DEFORM_PLAN_H
#define SURE_OPS_DEFORM_PLAN_H

#include "ops/deform/kernels.h"

enum {
  SURE_DEFORM_TILE = 96,  /* The most positions; a multiple of every vector length. */
  SURE_DEFORM_SLICE = 64, /* The most channels. */
  SURE_DEFORM_COLUMNS = 320,
};

typedef struct {
  int64_t first_channel, channels;
  int64_t pitch; /* `channels`, padded to whole vectors or to a power of two below one. */
  int64_t plane; /* Where its plane starts in a packed image. */
  int64_t first_filter, offset_group;
  int64_t first_step, end_step;
} sure_deform_slice;

typedef struct {
  const sure_deform_slice *slice;
  int64_t first_tap, taps;
} sure_deform_step;

typedef struct {
  bool depthwise;
  int64_t group_channels, group_filters;
  int64_t tile, tiles; /* For one image. */
  int64_t image_size;  /* Elements in a packed image. */
  int64_t most_pitch, most_columns;
  int64_t slice_count, step_count, team_count;
  sure_deform_slice *slices;
  sure_deform_step *steps;
  /* A team is the slices that add to the same filters. These two list the first slice of each team
   * and of each offset group, then `slice_count`. */
  int64_t *team_starts, *offset_group_starts;
} sure_deform_plan;

/* No slice gets more than `widest` channels, a multiple of `lanes`. The plan is scratch memory. */
SURE_MUST_CHECK sure_status sure_plan_deform(sure_context *ctx, const sure_deform_problem *problem,
                                             int64_t lanes, int64_t widest, sure_deform_plan *plan);

#endif
