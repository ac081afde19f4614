/* The shift and its gradients on CUDA, with the formulas of cpu/shift.c.
 *
 * A warp owns a tile of consecutive elements of one plane. So it computes the taps once, and its
 * accesses are coalesced. grad_input is a gather, and the position gradients are summed per tile
 * and then per channel, so there are no atomics and the bits repeat. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/shift/formulas.h"
#include "ops/shift/kernels.h"
}

namespace sure::shift {
namespace {

constexpr int64_t TILE = 1024; /* Elements. */

/* The taps of a linear interpolation: the weights of the elements at `offset` and `offset + 1`. */
template <class Real> struct tap_pair {
  int64_t offset;
  Real lower, upper;

  SURE_DEVICE Real lerp(Real lower_value, Real upper_value) const {
    return fma(upper, upper_value, lower * lower_value);
  }
};

template <class Real> SURE_DEVICE tap_pair<Real> taps_at(Real position, int64_t size) {
  const sure_shift_position split = sure_shift_split((double)position, size);
  return {split.offset, 1 - (Real)split.fraction, (Real)split.fraction};
}

template <class Real> struct channel_taps {
  tap_pair<Real> x, y;
  bool shifts_x; /* If false, xpos counts as 0 and `x` is ignored. */
};

template <class Real>
SURE_DEVICE channel_taps<Real> taps_of(const sure_shift_problem &p, int64_t channel,
                                       bool needs_dx) {
  const Real xpos = ((const Real *)p.xpos.data)[channel];
  const Real ypos = ((const Real *)p.ypos.data)[channel];
  return {taps_at(xpos, p.input.shape[3]),
          taps_at(p.adds_half ? ypos + (Real)0.5 : ypos, p.input.shape[2]),
          needs_dx || !sure_shift_is_negligible((double)xpos, p.xpos.dtype)};
}

struct tile {
  int64_t sample, channel, plane, number;

  SURE_DEVICE tile(int64_t item, int64_t channels, int64_t tiles)
      : sample(item / tiles / channels), channel(item / tiles % channels), plane(item / tiles),
        number(item % tiles) {}

  /* Calls visit(element, row, column) for this lane's elements of the tile. The loop has no
   * division. */
  template <class Visit>
  SURE_DEVICE void for_each_element(int64_t rows, int64_t width, Visit visit) const {
    const int64_t first = number * TILE + lane_id();
    const int64_t end = sure_min((number + 1) * TILE, rows * width);
    const int64_t row_step = WARP / width, column_step = WARP % width;
    int64_t row = first / width, column = first % width;
    for (int64_t i = first; i < end; i += WARP) {
      visit(i, row, column);
      const bool wraps = column + column_step >= width;
      row += row_step + wraps;
      column += column_step - (wraps ? width : 0);
    }
  }

  /* 0 beyond the edges. */
  template <class Real>
  SURE_DEVICE Real read(const sure_tensor &t, int64_t row, int64_t column) const {
    if ((uint64_t)row >= (uint64_t)t.shape[2] || (uint64_t)column >= (uint64_t)t.shape[3])
      return 0;
    return load<Real>(t, sample * t.stride[0] + channel * t.stride[1] + row * t.stride[2] +
                             column * t.stride[3]);
  }
};

/* A row interpolated in x, and the derivative of that with respect to xpos. */
template <class Real> struct row_sample {
  Real value, dx;
};

template <class Real>
SURE_DEVICE row_sample<Real> sample_row(const tile &at, const sure_tensor &t,
                                        const channel_taps<Real> &taps, int64_t row,
                                        int64_t column) {
  if (!taps.shifts_x)
    return {at.read<Real>(t, row, column), 0};
  const Real left = at.read<Real>(t, row, column + taps.x.offset);
  const Real right = at.read<Real>(t, row, column + taps.x.offset + 1);
  return {taps.x.lerp(left, right), right - left};
}

/* Copies a channels-last tensor to planes. Otherwise a warp would use one element of each cache
 * line. */
sure_status make_planar(sure_context *ctx, sure_tensor *t) {
  const bool interleaved = t->stride[1] == 1 && t->shape[1] > 2 && sure_numel(t) > 0;
  return interleaved ? sure_pack(ctx, t, t->dtype, t) : SURE_OK;
}

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_shift_problem &p, const sure_tensor &out) {
  const int64_t area = out.shape[2] * out.shape[3], tiles = sure_ceil_div(area, TILE);
  return for_each_warp(ctx, out.shape[0] * out.shape[1] * tiles, [=] __device__(int64_t item) {
    const tile at(item, out.shape[1], tiles);
    const channel_taps<Real> taps = taps_of<Real>(p, at.channel, false);
    at.for_each_element(out.shape[2], out.shape[3], [&](int64_t i, int64_t row, int64_t column) {
      const int64_t source = row * p.stride + taps.y.offset;
      store<Real>(out, at.plane * area + i,
                  taps.y.lerp(sample_row(at, p.input, taps, source, column).value,
                              sample_row(at, p.input, taps, source + 1, column).value));
    });
  });
}

/* distance / stride, or a negative number unless that is a whole output row. */
SURE_DEVICE int64_t output_row(int64_t distance, int64_t stride) {
  if (stride == 1 || distance < 0)
    return distance;
  const int64_t row = stride == 2 ? distance >> 1 : distance / stride;
  return row * stride == distance ? row : -1;
}

/* The adjoint, as a gather from grad_output with the taps mirrored. */
template <class Real>
SURE_DEVICE void backward_input(const tile &at, const sure_shift_gradients &g,
                                channel_taps<Real> taps, int64_t stride) {
  taps.x = {-taps.x.offset - 1, taps.x.upper, taps.x.lower};
  const int64_t frames = g.input.shape[2], width = g.input.shape[3];
  at.for_each_element(frames, width, [&](int64_t i, int64_t row, int64_t column) {
    const int64_t lower = output_row(row - taps.y.offset, stride);
    const int64_t upper = output_row(row - taps.y.offset - 1, stride);
    store<Real>(g.input, at.plane * frames * width + i,
                taps.y.lerp(sample_row(at, g.grad_output, taps, lower, column).value,
                            sample_row(at, g.grad_output, taps, upper, column).value));
  });
}

/* One tile's terms of grad_xpos and grad_ypos. */
struct partial_sum {
  double x, y;

  SURE_DEVICE partial_sum operator+(const partial_sum &other) const {
    return {x + other.x, y + other.y};
  }
};

/* Rows are subtracted before they are weighted, so that equal frames give exactly 0. */
template <class Real>
SURE_DEVICE partial_sum backward_position(const tile &at, const sure_shift_problem &p,
                                          const sure_tensor &grad, const channel_taps<Real> &taps) {
  Real x = 0, y = 0;
  at.for_each_element(grad.shape[2], grad.shape[3], [&](int64_t, int64_t row, int64_t column) {
    const int64_t source = row * p.stride + taps.y.offset;
    const row_sample<Real> lower = sample_row(at, p.input, taps, source, column);
    const row_sample<Real> upper = sample_row(at, p.input, taps, source + 1, column);
    const Real dy = at.read<Real>(grad, row, column);
    x += dy * taps.y.lerp(lower.dx, upper.dx);
    y += dy * (upper.value - lower.value);
  });
  return {(double)warp_reduce(x, plus()), (double)warp_reduce(y, plus())};
}

/* A warp owns a channel, and adds its `count` partial sums. */
template <class Real>
sure_status merge_partials(sure_context *ctx, const sure_shift_problem &p,
                           const sure_shift_gradients &g, const partial_sum *partials,
                           int64_t count) {
  return for_each_warp(ctx, p.input.shape[1], [=] __device__(int64_t channel) {
    /* A position that is not finite gives NaN even for an empty sum. */
    const channel_taps<Real> taps = taps_of<Real>(p, channel, false);
    const double start = 0.0 * (double)(taps.x.upper + taps.y.upper);
    partial_sum total = {start, start};
    for (int64_t i = lane_id(); i < count; i += WARP)
      total = total + partials[channel * count + i];
    total = warp_reduce(total, plus());
    if (g.kind == SURE_POSITION_GRAD_SIGN)
      total = {sure_shift_sign_grad_x(total.y), sure_shift_sign_grad_y(total.y)};
    if (lane_id() == 0 && g.xpos.dtype)
      store<Real>(g.xpos, channel, (Real)total.x);
    if (lane_id() == 0 && g.ypos.dtype)
      store<Real>(g.ypos, channel, (Real)total.y);
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_shift_problem &p,
                        const sure_shift_gradients &g) {
  const bool needs_dx = g.xpos.dtype && g.kind == SURE_POSITION_GRAD_EXACT;
  const bool needs_position_grad = g.xpos.dtype || g.ypos.dtype;
  const int64_t samples = p.input.shape[0], channels = p.input.shape[1];
  const int64_t tiles = samples ? sure_ceil_div(p.input.shape[2] * p.input.shape[3], TILE) : 0;
  partial_sum *partials = nullptr; /* [C, N, tiles] */
  if (needs_position_grad)
    SURE_TRY(scratch(ctx, &partials, channels * samples * tiles));
  SURE_TRY(for_each_warp(ctx, samples * channels * tiles, [=] __device__(int64_t item) {
    const tile at(item, channels, tiles);
    const channel_taps<Real> taps = taps_of<Real>(p, at.channel, needs_dx);
    if (g.input.dtype)
      backward_input(at, g, taps, p.stride);
    if (!needs_position_grad)
      return;
    const partial_sum sum = backward_position(at, p, g.grad_output, taps);
    if (lane_id() == 0)
      partials[(at.channel * samples + at.sample) * tiles + at.number] = sum;
  }));
  return needs_position_grad ? merge_partials<Real>(ctx, p, g, partials, samples * tiles) : SURE_OK;
}

sure_status forward(sure_context *ctx, const sure_shift_problem *problem, const sure_tensor *out) {
  sure_shift_problem p = *problem;
  SURE_TRY(make_planar(ctx, &p.input));
  return SURE_BY_FLOAT(p.input.dtype, forward_as, ctx, p, *out);
}

sure_status backward(sure_context *ctx, const sure_shift_problem *problem,
                     const sure_shift_gradients *grads) {
  sure_shift_problem p = *problem;
  sure_shift_gradients g = *grads;
  if (g.xpos.dtype || g.ypos.dtype)
    SURE_TRY(make_planar(ctx, &p.input));
  SURE_TRY(make_planar(ctx, &g.grad_output));
  return SURE_BY_FLOAT(p.input.dtype, backward_as, ctx, p, g);
}

const sure_shift_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(shift, kernels);

} // namespace
} // namespace sure::shift
