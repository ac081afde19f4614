/* The vector loops over one plane. They address it by flat element number, so that a channel that
 * moves only in time runs over many rows at once, however few the joints. */
#ifndef SURE_OPS_SHIFT_CPU_BLEND_H
#define SURE_OPS_SHIFT_CPU_BLEND_H

#include "simd/simd.h"

/* Elements [first, first + count) of a plane. All others read as 0. */
typedef struct {
  const sure_elem *data;
  int64_t first, count;
} window;

/* Two neighbours on one axis, `whole` and `whole + 1` places on, and their weights. */
typedef struct {
  int64_t whole;
  sure_real near, far;
} tap_pair;

typedef struct {
  tap_pair x, y;
  bool sideways; /* If not, `x` is ignored. */
} channel_taps;

/* `length` elements that blend the rows which start at elements `near` and `far` of a window. It
 * is one row if the channel moves sideways. */
typedef struct {
  int64_t near, far, length;
} run;

typedef struct {
  sure_vec x, y;
} slopes;

static __attribute__((noinline)) sure_vec load_at_edge(const sure_elem *data, int64_t count,
                                                       int64_t i) {
  if (i >= 0)
    return sure_load_n(data + i, count - i);
  const sure_vec start = sure_load_n(data, sure_min(count, SURE_LANES + i));
  return sure_permute(start, (sure_iota() + (sure_int)i) & (SURE_LANES - 1));
}

SURE_INLINE sure_vec load_window(window w, int64_t element) {
  const int64_t i = element - w.first;
  if (SURE_LIKELY(i >= 0 && i <= w.count - SURE_LANES))
    return sure_load(w.data + i);
  return i <= -SURE_LANES || i >= w.count ? sure_splat(0) : load_at_edge(w.data, w.count, i);
}

SURE_INLINE sure_mask lanes_below(int64_t n) {
  return sure_first_lanes(sure_max(0, sure_min(n, SURE_LANES)));
}

/* Columns from `column` on, of the row of `width` that starts at element `row`. */
SURE_INLINE sure_vec load_columns(window w, int64_t row, int64_t column, int64_t width) {
  const sure_mask inside = lanes_below(width - column) & sure_not(lanes_below(-column));
  return sure_select(inside, load_window(w, row + column), sure_splat(0));
}

SURE_INLINE sure_vec mix(tap_pair taps, sure_vec near, sure_vec far) {
  return sure_fma(sure_splat(taps.far), far, taps.near * near);
}

/* One of a run's two rows at element `i`, and its slope along the row. */
typedef struct {
  sure_vec value, slope;
} row_sample;

SURE_INLINE row_sample sample_row(window w, channel_taps taps, bool sideways, int64_t row,
                                  int64_t i, int64_t width) {
  if (!sideways)
    return (row_sample){load_window(w, row + i), sure_splat(0)};
  const sure_vec left = load_columns(w, row, i + taps.x.whole, width);
  const sure_vec right = load_columns(w, row, i + taps.x.whole + 1, width);
  return (row_sample){mix(taps.x, left, right), right - left};
}

/* Blends whole vectors from `i` on while both rows are inside the window, and returns where it
 * stopped. This is nearly all of a channel that moves only in time. */
SURE_INLINE int64_t blend_interior(sure_elem *out, window w, tap_pair y, run r, int64_t i) {
  const int64_t near = r.near - w.first, far = r.far - w.first;
  const int64_t last = sure_min(r.length, w.count - sure_max(near, far)) - SURE_LANES;
  if (i + sure_min(near, far) >= 0)
    for (; i <= last; i += SURE_LANES)
      sure_store(out + i, mix(y, sure_load(w.data + (near + i)), sure_load(w.data + (far + i))));
  return i;
}

SURE_INLINE void blend_run(sure_elem *out, window w, channel_taps taps, bool sideways, run r) {
  for (int64_t next = 0; next < r.length;) {
    const int64_t i = sure_max(0, sure_min(next, r.length - SURE_LANES)); /* The last overlaps. */
    const sure_vec near = sample_row(w, taps, sideways, r.near, i, r.length).value;
    const sure_vec far = sample_row(w, taps, sideways, r.far, i, r.length).value;
    if (SURE_LIKELY(r.length >= SURE_LANES))
      sure_store(out + i, mix(taps.y, near, far));
    else
      sure_store_n(out, mix(taps.y, near, far), r.length);
    next += SURE_LANES;
    if (!sideways && r.length - next > INT64_C(4) * SURE_LANES) { /* Worth aligning the stores. */
      next -= (int64_t)((uintptr_t)(out + next) / sizeof *out % SURE_LANES);
      next = blend_interior(out, w, taps.y, r, next);
    }
  }
}

SURE_INLINE void blend(sure_elem *out, window w, channel_taps taps, run r) {
  if (taps.sideways)
    blend_run(out, w, taps, true, r);
  else
    blend_run(out, w, taps, false, r);
}

/* Rows are subtracted before they are weighted, so that equal frames give exactly 0. */
SURE_INLINE slopes add_run_slopes(slopes sum, window grad, int64_t at, window w, channel_taps taps,
                                  bool sideways, run r) {
  for (int64_t i = 0; i < r.length; i += SURE_LANES) {
    const row_sample near = sample_row(w, taps, sideways, r.near, i, r.length);
    const row_sample far = sample_row(w, taps, sideways, r.far, i, r.length);
    const sure_vec g = load_window(grad, at + i);
    slopes terms = {g * mix(taps.y, near.slope, far.slope), g * (far.value - near.value)};
    if (r.length - i < SURE_LANES) {
      terms.x = sure_select(sure_first_lanes(r.length - i), terms.x, sure_splat(0));
      terms.y = sure_select(sure_first_lanes(r.length - i), terms.y, sure_splat(0));
    }
    if (sideways)
      sum.x += terms.x;
    sum.y += terms.y;
  }
  return sum;
}

/* Adds a run's share of the position gradients. Its results' gradients start at `at` in `grad`. */
SURE_INLINE slopes add_slopes(slopes sum, window grad, int64_t at, window w, channel_taps taps,
                              run r) {
  return taps.sideways ? add_run_slopes(sum, grad, at, w, taps, true, r)
                       : add_run_slopes(sum, grad, at, w, taps, false, r);
}

#endif
