/* RoIAlign and RoIPool on the CPU, with a block of channels in the vector lanes. README.md has the
 * strategies. None of them changes the order of a sum, so the bits repeat. */
#include "check/values.h"
#include "ops/regions/cpu/blocks.inc"
#include "ops/regions/cpu/taps.inc"
#include "runtime/copy.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "runtime/workspaces.h"

enum {
  TILE_BINS = 256,        /* Of one RoI, computed at a time, unless a row has more. */
  SPARE_BYTES = 24 << 20, /* What workspaces may take beyond the size of the map. */
};

/* What the forward and backward passes both need. */
typedef struct {
  sure_context *ctx;
  const sure_roi_problem *problem;
  rois_by_image sorted;
  int64_t blocks, tile_rows;
  sure_workspaces spaces;
  int64_t taps_at[2], starts_at[2], tile_at, pixels_at;
} roi_job;

static int64_t tile_blocks(const roi_job *j) {
  return j->tile_rows * j->problem->bins[SURE_ROI_X] + SURE_LANES;
}

static sure_status begin_job(sure_context *ctx, const sure_roi_problem *p, roi_job *j) {
  *j = (roi_job){ctx, p, .blocks = sure_ceil_div(p->channels, BLOCK),
                 .tile_rows = sure_max(1, sure_min(p->bins[0], TILE_BINS / p->bins[1]))};
  for (int a = 0; a < 2; a++) {
    j->taps_at[a] = sure_reserve(&j->spaces, most_taps(p, a), sizeof(tap));
    j->starts_at[a] = sure_reserve(&j->spaces, p->bins[a] + 1, sizeof(int32_t));
  }
  j->tile_at = sure_reserve(&j->spaces, tile_blocks(j), sizeof(block));
  return sort_by_image(ctx, p, &j->sorted);
}

static int64_t memory_budget(const sure_tensor *map) {
  return sure_size_add(SPARE_BYTES, sure_size_mul(sure_numel(map), sizeof(sure_elem)));
}

/* The time of one block of channels of the average RoI. */
static double roi_ns(const roi_job *j) {
  const sure_roi_problem *p = j->problem;
  const double bins = (double)(p->bins[0] * p->bins[1]), ratio = (double)p->sampling_ratio;
  double pixels = 0;
  for (int64_t k = 0; k < p->rois.shape[0]; k++)
    pixels += (double)area_of(j->sorted.rois[k].reach) / (double)p->rois.shape[0];
  return 200 + 6 * bins + (ratio > 0 ? fmin(pixels, 4 * ratio * ratio * bins) : pixels);
}

static tap_list taps_of(const roi_job *j, int worker, int64_t roi, int axis) {
  const tap_list list = {sure_workspace(&j->spaces, worker, j->taps_at[axis]),
                         sure_workspace(&j->spaces, worker, j->starts_at[axis])};
  list_taps(j->problem, roi, axis, list);
  return list;
}

/* One block of channels of entry `first` of a 4-D tensor. */
static planes planes_of(const sure_tensor *t, int64_t first, int64_t block_number) {
  const int64_t channel = block_number * BLOCK;
  return (planes){(sure_elem *)t->data + first * t->stride[0] + channel * t->stride[1],
                  sure_min(BLOCK, t->shape[1] - channel), t->stride[1], t->stride[3]};
}

#include "ops/regions/cpu/roi_backward.inc"
#include "ops/regions/cpu/roi_forward.inc"
#include "ops/regions/cpu/roi_max.inc"

static sure_status check_rois(sure_context *ctx, sure_roi_problem *p) {
  SURE_TRY(sure_snapshot(ctx, &p->rois, SURE_F64, &p->rois));
  for (int64_t k = 0; k < p->rois.shape[0]; k++) {
    const double *roi = (const double *)p->rois.data + k * SURE_ROI_COLUMNS;
    if (!sure_roi_is_valid(roi, p->images))
      return sure_refuse_roi(ctx, k, roi, p->images);
  }
  return SURE_OK;
}

static sure_status fill(sure_context *ctx, const sure_tensor *t, int64_t value) {
  sure_tensor repeated = sure_view(&value, SURE_I64, t->ndim, t->shape);
  memset(repeated.stride, 0, sizeof repeated.stride);
  return sure_copy(ctx, t, &repeated);
}

enum { IS_WIDE = sizeof(sure_elem) == sizeof(sure_real) };

const sure_roi_kernels SURE_VARIANT(roi) = {
    check_rois, forward, backward, IS_WIDE ? forward_max : NULL, IS_WIDE ? backward_max : NULL,
    fill};
