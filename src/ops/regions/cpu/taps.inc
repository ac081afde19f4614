/* Both operators are separable: a bin reads a list of rows times a list of columns. This file makes
 * those lists, and sorts the RoIs by image. Part of roi.c. */
#include "ops/regions/check.h"
#include "runtime/memory.h"
#include "simd/simd.h"

/* It needs sure_real. */
#include "ops/regions/roi_formulas.h"

/* A row or column that a bin reads. The samples that share it are merged. */
typedef struct {
  int32_t pixel;
  sure_real weight; /* Not for RoIPool. */
} tap;

/* Bin p has taps [starts[p], starts[p + 1]). */
typedef struct {
  tap *taps;
  int32_t *starts;
} tap_list;

/* Bins overlap by two pixels at most. The rest allows for the rounding of huge coordinates. */
static int64_t most_taps(const sure_roi_problem *p, int axis) {
  return 2 * p->size[axis] + 4 * p->bins[axis] + 8;
}

static sure_roi_axis axis_of(const sure_roi_problem *p, int64_t roi, int axis) {
  const double *low = (const double *)p->rois.data + roi * SURE_ROI_COLUMNS + 2 - axis;
  return sure_roi_axis_of(p, axis, (sure_real)low[0], (sure_real)low[2]);
}

/* Adds to the taps [first, count) of a bin, whose samples come in ascending order. */
SURE_INLINE int32_t add_tap(tap *taps, int32_t first, int32_t count, int32_t pixel,
                            sure_real weight) {
  if (count == first || taps[count - 1].pixel < pixel) {
    taps[count] = (tap){pixel, weight};
    return count + 1;
  }
  taps[count - 1 - (taps[count - 1].pixel > pixel)].weight += weight;
  return count;
}

static void list_taps(const sure_roi_problem *p, int64_t roi, int axis, tap_list list) {
  const sure_roi_axis a = axis_of(p, roi, axis);
  const int64_t room = most_taps(p, axis) - 2;
  int32_t count = list.starts[0] = 0;
  for (int32_t bin = 0; bin < p->bins[axis]; list.starts[++bin] = count) {
    if (p->pools) {
      const sure_pixel_range range = sure_pool_range(a, p->rounded, bin);
      for (int32_t pixel = range.begin; pixel < range.end && count < room; pixel++)
        list.taps[count++].pixel = pixel;
      continue;
    }
    const sure_sample_range range = sure_samples_between(a, bin, -1, a.size);
    const int32_t first = count;
    for (int32_t i = 0; i < range.count && count < room; i++) {
      const sure_roi_sample s = sure_roi_sample_at(a, range, a.bin < 0 ? range.count - 1 - i : i);
      if (s.is_inside) {
        count = add_tap(list.taps, first, count, s.low, s.low_weight);
        count = add_tap(list.taps, first, count, s.high, s.high_weight);
      }
    }
  }
}

typedef struct {
  sure_pixel_range of[2]; /* By axis. */
} window;

SURE_INLINE int64_t length_of(sure_pixel_range range) {
  return sure_max(0, range.end - range.begin);
}

SURE_INLINE int64_t area_of(window w) { return length_of(w.of[0]) * length_of(w.of[1]); }

/* The least window that holds both. */
static window joined(window a, window b) {
  if (area_of(a) == 0 || area_of(b) == 0)
    return area_of(a) ? a : b;
  for (int axis = 0; axis < 2; axis++)
    a.of[axis] = (sure_pixel_range){(int32_t)sure_min(a.of[axis].begin, b.of[axis].begin),
                                    (int32_t)sure_max(a.of[axis].end, b.of[axis].end)};
  return a;
}

typedef struct {
  int64_t number;
  window reach;
} listed_roi;

/* Image n has entries [starts[n], starts[n + 1]) of `rois`, by ascending number. */
typedef struct {
  int64_t *starts;
  listed_roi *rois;
} rois_by_image;

static sure_status sort_by_image(sure_context *ctx, const sure_roi_problem *p,
                                 rois_by_image *sorted) {
  const double *rois = p->rois.data;
  const int64_t count = p->rois.shape[0];
  SURE_TRY(SURE_SCRATCH(ctx, sorted->starts, p->images + 2));
  SURE_TRY(SURE_SCRATCH(ctx, sorted->rois, count));
  memset(sorted->starts, 0, (size_t)(p->images + 2) * sizeof *sorted->starts);
  for (int64_t k = 0; k < count; k++)
    sorted->starts[(int64_t)rois[k * SURE_ROI_COLUMNS] + 2]++;
  for (int64_t n = 0; n < p->images; n++)
    sorted->starts[n + 2] += sorted->starts[n + 1];
  for (int64_t k = 0; k < count; k++) {
    listed_roi *to = &sorted->rois[sorted->starts[(int64_t)rois[k * SURE_ROI_COLUMNS] + 1]++];
    to->number = k;
    for (int axis = 0; axis < 2; axis++)
      to->reach.of[axis] = sure_roi_reach(axis_of(p, k, axis), p->bins[axis]);
  }
  return SURE_OK;
}
