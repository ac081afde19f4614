/* The geometry of RoIAlign and RoIPool on one axis, for both the CPU and CUDA. The includer defines
 * sure_real. Positions are rounded step by step as in torchvision, so they pick the same pixels. */
#ifndef SURE_OPS_REGIONS_ROI_FORMULAS_H
#define SURE_OPS_REGIONS_ROI_FORMULAS_H

/* One axis of one RoI. If its arithmetic overflows, no pixel or sample is found. */
typedef struct {
  sure_real start, bin;
  sure_real samples; /* In a bin of RoIAlign. A huge box has more than an integer holds. */
  int32_t size;      /* Of the map. */
} sure_roi_axis;

SURE_INLINE sure_roi_axis sure_roi_axis_of(const sure_roi_problem *p, int axis, sure_real low,
                                           sure_real high) {
  const sure_real scale = (sure_real)p->scale, bins = (sure_real)p->bins[axis];
  sure_roi_axis a = {low * scale, 0, 0, (int32_t)p->size[axis]};
  if (p->pools && p->rounded) {
    a.start = (sure_real)round(a.start);
    const sure_real length = (sure_real)round(high * scale) - a.start + 1;
    a.bin = (length > 1 ? length : 1) / bins;
  } else if (p->pools) {
    a.bin = ((high + 1) * scale - a.start) / bins;
  } else {
    const sure_real shift = (sure_real)(p->aligned ? 0.5 : 0);
    a.start -= shift;
    const sure_real length = (high * scale - shift) - a.start;
    a.bin = (p->aligned || length > 1 ? length : 1) / bins;
    a.samples = p->sampling_ratio > 0 ? (sure_real)p->sampling_ratio : (sure_real)ceil(a.bin);
  }
  return a;
}

/* The whole number `value`, clamped to [0, most]. NaN gives 0. */
SURE_INLINE int32_t sure_roi_clamp(sure_real value, int32_t most) {
  return value > 0 ? value < (sure_real)most ? (int32_t)value : most : 0;
}

/* Pixels [begin, end), which may be none. */
typedef struct {
  int32_t begin, end;
} sure_pixel_range;

SURE_INLINE sure_pixel_range sure_pool_range(sure_roi_axis a, bool rounded, int32_t bin) {
  const sure_real low = (sure_real)bin * a.bin, high = (sure_real)(bin + 1) * a.bin;
  const sure_real begin = (sure_real)(rounded ? floor(low) + a.start : floor(low + a.start));
  const sure_real end = (sure_real)(rounded ? ceil(high) + a.start : ceil(high + a.start));
  const bool exists = a.bin > 0 && a.bin < (sure_real)INFINITY;
  const sure_pixel_range range = {sure_roi_clamp(begin, a.size),
                                  exists ? sure_roi_clamp(end, a.size) : 0};
  return range;
}

/* Samples `first` + [0, count) of the bin that starts at `origin`. */
typedef struct {
  sure_real origin, first;
  int32_t count;
} sure_sample_range;

/* The samples of a bin that may lie in [low, high]. So a huge box costs no more than the map. */
SURE_INLINE sure_sample_range sure_samples_between(sure_roi_axis a, int32_t bin, int32_t low,
                                                   int32_t high) {
  enum { FEW = 8, MOST_FIXED = 1 << 10 };
  sure_sample_range range = {a.start + (sure_real)bin * a.bin, 0, 0};
  if (a.samples <= FEW || (a.samples <= MOST_FIXED && a.bin < a.samples / 2)) {
    range.count = sure_roi_clamp(a.samples, MOST_FIXED);
    return range;
  }
  /* Samples are now half a pixel apart or more. Two spare ones at each end allow for rounding. */
  const sure_real step = a.bin / a.samples;
  const sure_real first = (sure_real)floor(((sure_real)low - range.origin) / step) - 2;
  const sure_real end = (sure_real)ceil(((sure_real)high - range.origin) / step) + 2;
  range.first = first > 0 ? first : 0;
  range.count =
      sure_roi_clamp((end > a.samples ? a.samples : end) - range.first, 2 * (high - low) + FEW);
  return range;
}

/* A sample reads pixels `low` and `high`, which are equal at the far edge. Its weights include the
 * 1 / samples of the mean. */
typedef struct {
  int32_t low, high;
  sure_real low_weight, high_weight;
  bool is_inside;
} sure_roi_sample;

SURE_INLINE sure_roi_sample sure_roi_sample_of(sure_real position, int32_t size, sure_real share) {
  const sure_real last = (sure_real)(size - 1);
  const sure_real clamped = position > 0 ? position < last ? position : last : 0;
  const int32_t low = (int32_t)clamped;
  const sure_real fraction = clamped - (sure_real)low;
  const sure_roi_sample sample = {low, low + (low < size - 1), (1 - fraction) * share,
                                  fraction * share, position >= -1 && position <= (sure_real)size};
  return sample;
}

SURE_INLINE sure_real sure_roi_position(sure_roi_axis a, sure_real origin, sure_real sample) {
  return origin + (sample + (sure_real)0.5) * a.bin / a.samples;
}

SURE_INLINE sure_roi_sample sure_roi_sample_at(sure_roi_axis a, sure_sample_range range,
                                               int32_t number) {
  return sure_roi_sample_of(sure_roi_position(a, range.origin, range.first + (sure_real)number),
                            a.size, 1 / a.samples);
}

/* The samples of a bin that can be its first greatest. Those beyond the map are all 0, so of the
 * ones before it only the bin's first counts. It takes the place of a spare one. */
SURE_INLINE sure_sample_range sure_max_candidates(sure_roi_axis a, int32_t bin) {
  sure_sample_range range = sure_samples_between(a, bin, -1, a.size);
  range.count += range.count == 0 && a.samples >= 1;
  return range;
}

SURE_INLINE sure_real sure_candidate_position(sure_roi_axis a, sure_sample_range range,
                                              int32_t number) {
  return sure_roi_position(a, range.origin, number ? range.first + (sure_real)number : 0);
}

/* What `argmax_x` holds for a winner at (y, x), since (-1, -1) stands for none. */
SURE_INLINE sure_real sure_stored_x(sure_real y, sure_real x) {
  return y == -1 && x == -1 ? -1 + (sure_real)(sizeof(sure_real) == 4 ? 0x1p-24 : 0x1p-53) : x;
}

/* Pixels that include all that the `bins` bins of either operator read. */
SURE_INLINE sure_pixel_range sure_roi_reach(sure_roi_axis a, int64_t bins) {
  const sure_real length = a.bin * (sure_real)bins, end = a.start + length;
  const sure_real margin = 2 + (sure_real)0x1p-20 * (sure_real)(fabs(a.start) + fabs(length));
  const sure_real low = (length < 0 ? end : a.start) - margin;
  const sure_real high = (length < 0 ? a.start : end) + margin + 1;
  const sure_pixel_range range = {sure_roi_clamp(low, a.size),
                                  high < (sure_real)a.size ? sure_roi_clamp(high, a.size) : a.size};
  return range;
}

#endif
