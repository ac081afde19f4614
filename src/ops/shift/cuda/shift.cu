/* A warp owns a piece of one plane, so it works out the taps once and moves whole lines. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/shift/kernels.h"
#include "ops/shift/position.h"
}

namespace sure::shift {
namespace {

constexpr int64_t PIECE = 1024; /* Elements. */

/* Two neighbours on one axis, `whole` and `whole + 1` places on, and their weights. */
template <class Real> struct tap_pair {
  int64_t whole;
  Real near, far;

  SURE_DEVICE Real mix(Real near_value, Real far_value) const {
    return fma(far, far_value, near * near_value);
  }
};

template <class Real> SURE_DEVICE tap_pair<Real> taps_at(Real position, int64_t size) {
  const sure_shift_position split = sure_shift_split((double)position, size);
  return {split.whole, 1 - (Real)split.fraction, (Real)split.fraction};
}

template <class Real> struct channel_taps {
  tap_pair<Real> x, y;
  bool sideways; /* If not, `x` is ignored. */
};

template <class Real>
SURE_DEVICE channel_taps<Real> taps_of(const sure_shift_problem &p, int64_t channel,
                                       bool needs_x_slope) {
  const Real xpos = ((const Real *)p.xpos.data)[channel];
  const Real ypos = ((const Real *)p.ypos.data)[channel];
  return {taps_at(xpos, p.input.shape[3]),
          taps_at(p.adds_half ? ypos + (Real)0.5 : ypos, p.input.shape[2]),
          needs_x_slope || !sure_shift_is_negligible((double)xpos, p.xpos.dtype)};
}

struct piece {
  int64_t sample, channel, plane, number;

  SURE_DEVICE piece(int64_t item, int64_t channels, int64_t pieces)
      : sample(item / pieces / channels), channel(item / pieces % channels), plane(item / pieces),
        number(item % pieces) {}

  /* Runs visit(element, row, column) on this lane's part of a plane, dividing only at the start. */
  template <class Visit> SURE_DEVICE void walk(int64_t rows, int64_t width, Visit visit) const {
    const int64_t first = number * PIECE + lane_id();
    const int64_t end = sure_min((number + 1) * PIECE, rows * width);
    const int64_t down = WARP / width, across = WARP % width;
    int64_t row = first / width, column = first % width;
    for (int64_t i = first; i < end; i += WARP) {
      visit(i, row, column);
      const bool wraps = column + across >= width;
      row += down + wraps;
      column += across - (wraps ? width : 0);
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

/* A row's value at a shifted column, and its slope along the row. */
template <class Real> struct row_sample {
  Real value, slope;
};

template <class Real>
SURE_DEVICE row_sample<Real> sample_row(const piece &at, const sure_tensor &t,
                                        const channel_taps<Real> &taps, int64_t row,
                                        int64_t column) {
  if (!taps.sideways)
    return {at.read<Real>(t, row, column), 0};
  const Real left = at.read<Real>(t, row, column + taps.x.whole);
  const Real right = at.read<Real>(t, row, column + taps.x.whole + 1);
  return {taps.x.mix(left, right), right - left};
}

/* Any strides work, but a warp would use one element of each line of a channels-last tensor. */
sure_status make_planar(sure_context *ctx, sure_tensor *t) {
  const bool interleaved = t->stride[1] == 1 && t->shape[1] > 2 && sure_numel(t) > 0;
  return interleaved ? sure_pack(ctx, t, t->dtype, t) : SURE_OK;
}

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_shift_problem &p, const sure_tensor &out) {
  const int64_t area = out.shape[2] * out.shape[3], pieces = sure_ceil_div(area, PIECE);
  return for_each_warp(ctx, out.shape[0] * out.shape[1] * pieces, [=] __device__(int64_t item) {
    const piece at(item, out.shape[1], pieces);
    const channel_taps<Real> taps = taps_of<Real>(p, at.channel, false);
    at.walk(out.shape[2], out.shape[3], [&](int64_t i, int64_t row, int64_t column) {
      const int64_t source = row * p.stride + taps.y.whole;
      store<Real>(out, at.plane * area + i,
                  taps.y.mix(sample_row(at, p.input, taps, source, column).value,
                             sample_row(at, p.input, taps, source + 1, column).value));
    });
  });
}

/* The result's row that starts `distance` frames after the first, or a negative number. */
SURE_DEVICE int64_t result_row(int64_t distance, int64_t stride) {
  if (stride == 1 || distance < 0)
    return distance;
  const int64_t row = stride == 2 ? distance >> 1 : distance / stride;
  return row * stride == distance ? row : -1;
}

/* grad_input gathers from grad_output with the mirrored taps. */
template <class Real>
SURE_DEVICE void unshift(const piece &at, const sure_shift_gradients &g, channel_taps<Real> taps,
                         int64_t stride) {
  taps.x = {-taps.x.whole - 1, taps.x.far, taps.x.near};
  const int64_t frames = g.input.shape[2], width = g.input.shape[3];
  at.walk(frames, width, [&](int64_t i, int64_t row, int64_t column) {
    const int64_t near = result_row(row - taps.y.whole, stride);
    const int64_t far = result_row(row - taps.y.whole - 1, stride);
    store<Real>(g.input, at.plane * frames * width + i,
                taps.y.mix(sample_row(at, g.grad_output, taps, near, column).value,
                           sample_row(at, g.grad_output, taps, far, column).value));
  });
}

struct share {
  double x, y;

  SURE_DEVICE share operator+(const share &other) const { return {x + other.x, y + other.y}; }
};

/* Rows are subtracted before they are weighted, so that equal frames give exactly 0. */
template <class Real>
SURE_DEVICE share sum_slopes(const piece &at, const sure_shift_problem &p, const sure_tensor &grad,
                             const channel_taps<Real> &taps) {
  Real x = 0, y = 0;
  at.walk(grad.shape[2], grad.shape[3], [&](int64_t, int64_t row, int64_t column) {
    const int64_t source = row * p.stride + taps.y.whole;
    const row_sample<Real> near = sample_row(at, p.input, taps, source, column);
    const row_sample<Real> far = sample_row(at, p.input, taps, source + 1, column);
    const Real factor = at.read<Real>(grad, row, column);
    x += factor * taps.y.mix(near.slope, far.slope);
    y += factor * (far.value - near.value);
  });
  return {(double)warp_reduce(x, plus()), (double)warp_reduce(y, plus())};
}

/* A warp owns a channel, which has `count` shares. */
template <class Real>
sure_status merge_shares(sure_context *ctx, const sure_shift_problem &p,
                         const sure_shift_gradients &g, const share *shares, int64_t count) {
  return for_each_warp(ctx, p.input.shape[1], [=] __device__(int64_t channel) {
    /* A position that is not finite gives NaN even for an empty sum. */
    const channel_taps<Real> taps = taps_of<Real>(p, channel, false);
    const double start = 0.0 * (double)(taps.x.far + taps.y.far);
    share total = {start, start};
    for (int64_t i = lane_id(); i < count; i += WARP)
      total = total + shares[channel * count + i];
    total = warp_reduce(total, plus());
    if (g.kind == SURE_POSITION_GRAD_SIGN)
      total = {sure_shift_x_step(total.y), sure_shift_y_step(total.y)};
    if (lane_id() == 0 && g.xpos.dtype)
      store<Real>(g.xpos, channel, (Real)total.x);
    if (lane_id() == 0 && g.ypos.dtype)
      store<Real>(g.ypos, channel, (Real)total.y);
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_shift_problem &p,
                        const sure_shift_gradients &g) {
  const bool needs_x_slope = g.xpos.dtype && g.kind == SURE_POSITION_GRAD_EXACT;
  const bool sums_slopes = g.xpos.dtype || g.ypos.dtype;
  const int64_t samples = p.input.shape[0], channels = p.input.shape[1];
  const int64_t pieces = samples ? sure_ceil_div(p.input.shape[2] * p.input.shape[3], PIECE) : 0;
  share *shares = nullptr; /* [C, N, pieces] */
  if (sums_slopes)
    SURE_TRY(scratch(ctx, &shares, channels * samples * pieces));
  SURE_TRY(for_each_warp(ctx, samples * channels * pieces, [=] __device__(int64_t item) {
    const piece at(item, channels, pieces);
    const channel_taps<Real> taps = taps_of<Real>(p, at.channel, needs_x_slope);
    if (g.input.dtype)
      unshift(at, g, taps, p.stride);
    if (!sums_slopes)
      return;
    const share sum = sum_slopes(at, p, g.grad_output, taps);
    if (lane_id() == 0)
      shares[(at.channel * samples + at.sample) * pieces + at.number] = sum;
  }));
  return sums_slopes ? merge_shares<Real>(ctx, p, g, shares, samples * pieces) : SURE_OK;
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
SURE_CUDA_KERNELS(shift, kernels, "shift shift_backward");

} // namespace
} // namespace sure::shift
