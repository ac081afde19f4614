/* Cache blocking for the CPU's im2col and GEMM, Y = cols W^T.
 *
 * Output positions, the GEMM's rows, are cut into tiles. Input channels are cut into slices, each
 * within one offset group and (unless the layer is depthwise) one weight group. Each slice of an
 * image is packed channels last, so that a bilinear corner is a run of plain vector loads.
 *
 * A k-block, a block of the GEMM's inner dimension, is some taps of one slice. For one tile it
 * gives `cols` a row for each position, with `pitch` columns for each tap. */
#ifndef SURE_OPS_DEFORM_CPU_PLAN_H
#define SURE_OPS_DEFORM_CPU_PLAN_H

#include "ops/deform/kernels.h"

enum {
  SURE_DEFORM_TILE = 96,            /* The most positions; a multiple of every vector length. */
  SURE_DEFORM_SLICE = 64,           /* The most channels. */
  SURE_DEFORM_COLUMNS = 320,        /* The most columns of a k-block. */
  SURE_DEFORM_PLANAR_CHANNELS = 64, /* The most channels of a task of the planar strategy. */
};

typedef struct {
  int64_t first_channel, channels;
  int64_t pitch;         /* `channels`, padded to whole vectors or to a power of two below one. */
  int64_t packed_offset; /* Where it starts in a packed image. */
  int64_t first_filter, offset_group;
  int64_t first_k_block, end_k_block;
} sure_deform_slice;

typedef struct {
  const sure_deform_slice *slice;
  int64_t first_tap, taps;
} sure_deform_k_block;

typedef struct {
  bool depthwise;
  int64_t group_channels, group_filters;
  int64_t tile, tiles; /* For one image. */
  int64_t image_size;  /* Elements in a packed image. */
  int64_t max_pitch, max_columns;
  int64_t slice_count, k_block_count, output_groups;
  sure_deform_slice *slices;
  sure_deform_k_block *k_blocks;
  /* An output group is the slices that add to the same filters: a weight group, or one slice of a
   * depthwise layer. These list the first slice of each group, then `slice_count`. */
  int64_t *output_group_starts, *offset_group_starts;
} sure_deform_plan;

/* `max_slice`, a multiple of `lanes`, limits the channels of a slice. The plan is scratch memory.
 */
SURE_MUST_CHECK sure_status sure_plan_deform(sure_context *ctx, const sure_deform_problem *problem,
                                             int64_t lanes, int64_t max_slice,
                                             sure_deform_plan *plan);

/* Whether to leave X and W unpacked (planar.inc), which needs no plan. This and the size of a chunk
 * follow from the shapes alone, since they decide the order of sums. */
bool sure_deform_prefers_planar(const sure_deform_problem *problem);

/* The images in a chunk of the planar strategy. */
int64_t sure_deform_planar_chunk(const sure_deform_problem *problem);

/* The rough time of its im2col, for so many positions. */
double sure_deform_planar_sampling_ns(const sure_deform_problem *problem, int64_t rows);

#endif
