/* Bilinear interpolation of one plane at a constant offset, and its position gradients:
 *
 *     out[t, v] = lerp_y(lerp_x(row t'), lerp_x(row t' + 1)),  t' = t * stride + floor(ypos)
 *
 * The plane is addressed as a flat array. So one vector loop spans many rows, however few the
 * joints. */
#include "simd/simd.h"

/* Elements [first, first + count) of a plane. All others read as 0. */
typedef struct {
  const sure_elem *data;
  int64_t first, count;
} window;

/* The taps of a linear interpolation: the weights of the elements at `offset` and `offset + 1`. */
typedef struct {
  int64_t offset;
  sure_real lower, upper;
} tap_pair;

typedef struct {
  tap_pair x, y;
  bool shifts_x; /* If false, xpos counts as 0 and `x` is ignored. */
} channel_taps;

/* `length` outputs, interpolated between the rows that start at elements `lower` and `upper` of
 * the plane. It covers whole rows of `width` elements. */
typedef struct {
  int64_t lower, upper, length, width;
} span;

typedef struct {
  sure_vec x, y;
} position_grad;

/* Loads a vector that starts at data[i], with zeros for lanes outside [0, count). */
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

/* Which lanes of a vector from output `i` on stay inside their row when they move by `offset`. */
SURE_INLINE sure_mask inside_row(span r, int64_t i, int64_t offset) {
  if (r.length == r.width)
    return lanes_below(r.width - i - offset) & sure_not(lanes_below(-i - offset));
  if (SURE_UNLIKELY(i > UINT16_MAX)) /* Keeps the arithmetic below exact. */
    i %= r.width;
  const sure_real width = (sure_real)r.width;
  const sure_vec position = sure_to_real(sure_iota() + (sure_int)i);
  const sure_vec row = sure_floor((position + (sure_real)0.5) * (1 / width));
  const sure_vec column = position - row * width + (sure_real)offset;
  return sure_le(sure_splat(0), column) & sure_lt(column, sure_splat(width));
}

/* Loads the elements `offset` columns from output `i` on, with zeros outside their rows. */
SURE_INLINE sure_vec load_columns(window w, int64_t row, span r, int64_t i, int64_t offset) {
  return sure_select(inside_row(r, i, offset), load_window(w, row + i + offset), sure_splat(0));
}

SURE_INLINE sure_vec lerp(tap_pair taps, sure_vec lower, sure_vec upper) {
  return sure_fma(sure_splat(taps.upper), upper, taps.lower * lower);
}

/* A row interpolated in x, and the derivative of that with respect to xpos. */
typedef struct {
  sure_vec value, dx;
} row_sample;

SURE_INLINE row_sample sample_row(window w, channel_taps taps, bool shifts_x, int64_t row,
                                  int64_t i, span r) {
  if (!shifts_x)
    return (row_sample){load_window(w, row + i), sure_splat(0)};
  const sure_vec left = load_columns(w, row, r, i, taps.x.offset);
  const sure_vec right = load_columns(w, row, r, i, taps.x.offset + 1);
  return (row_sample){lerp(taps.x, left, right), right - left};
}

/* The fast path, without bounds checks: interpolates in y from `i` on, while both vectors lie
 * inside the window. Returns where it stopped. */
SURE_INLINE int64_t interpolate_interior(sure_elem *out, window w, tap_pair y, span r, int64_t i) {
  const int64_t lower = r.lower - w.first, upper = r.upper - w.first;
  const int64_t last = sure_min(r.length, w.count - sure_max(lower, upper)) - SURE_LANES;
  if (i + sure_min(lower, upper) >= 0)
    for (; i <= last; i += SURE_LANES)
      sure_store(out + i,
                 lerp(y, sure_load(w.data + (lower + i)), sure_load(w.data + (upper + i))));
  return i;
}

SURE_INLINE void interpolate_span(sure_elem *out, window w, channel_taps taps, bool shifts_x,
                                  span r) {
  for (int64_t next = 0; next < r.length;) {
    /* The last vector overlaps the one before it, so that it is whole too. */
    const int64_t i = sure_max(0, sure_min(next, r.length - SURE_LANES));
    const sure_vec lower = sample_row(w, taps, shifts_x, r.lower, i, r).value;
    const sure_vec upper = sample_row(w, taps, shifts_x, r.upper, i, r).value;
    if (SURE_LIKELY(r.length >= SURE_LANES))
      sure_store(out + i, lerp(taps.y, lower, upper));
    else
      sure_store_n(out, lerp(taps.y, lower, upper), r.length);
    next += SURE_LANES;
    /* In a long span, step back to an aligned store and take the fast path. */
    if (!shifts_x && r.length - next > INT64_C(4) * SURE_LANES) {
      next -= (int64_t)((uintptr_t)(out + next) / sizeof *out % SURE_LANES);
      next = interpolate_interior(out, w, taps.y, r, next);
    }
  }
}

SURE_INLINE void interpolate(sure_elem *out, window w, channel_taps taps, span r) {
  if (taps.shifts_x)
    interpolate_span(out, w, taps, true, r);
  else
    interpolate_span(out, w, taps, false, r);
}

/* Rows are subtracted before they are weighted, so that equal frames give exactly 0. */
SURE_INLINE position_grad add_span_position_grad(position_grad sum, window grad, int64_t at,
                                                 window w, channel_taps taps, bool shifts_x,
                                                 span r) {
  for (int64_t i = 0; i < r.length; i += SURE_LANES) {
    const row_sample lower = sample_row(w, taps, shifts_x, r.lower, i, r);
    const row_sample upper = sample_row(w, taps, shifts_x, r.upper, i, r);
    const sure_vec g = load_window(grad, at + i);
    position_grad terms = {g * lerp(taps.y, lower.dx, upper.dx), g * (upper.value - lower.value)};
    if (r.length - i < SURE_LANES) {
      terms.x = sure_select(sure_first_lanes(r.length - i), terms.x, sure_splat(0));
      terms.y = sure_select(sure_first_lanes(r.length - i), terms.y, sure_splat(0));
    }
    if (shifts_x)
      sum.x += terms.x;
    sum.y += terms.y;
  }
  return sum;
}

/* Adds a span's terms of grad_xpos and grad_ypos to `sum`. The span starts at element `at` of
 * `grad`. */
SURE_INLINE position_grad add_position_grad(position_grad sum, window grad, int64_t at, window w,
                                            channel_taps taps, span r) {
  return taps.shifts_x ? add_span_position_grad(sum, grad, at, w, taps, true, r)
                       : add_span_position_grad(sum, grad, at, w, taps, false, r);
}
