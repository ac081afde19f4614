/* The shift and its gradients on CUDA, with the formulas of cpu/shift.c.
 *
 * A warp owns a tile of consecutive elements of one plane. So it computes the taps once, and its
 * accesses are coalesced. grad_input is a gather, and the position gradients are summed per tile
 * and then per channel, so there are no atomics and the bits repeat. */
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/shift/formulas.h"
#include "ops/shift/kernels.h"
}

namespace sure::shift {
namespace {

constexpr int TILE = 1024; /* Elements. */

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

  /* Calls put(element, compute(row, column)) for this lane's elements of the tile. It computes a
   * few before it puts one, also past the end, so that their loads overlap. The loop has no
   * division. */
  template <class Index, class Compute, class Put>
  SURE_DEVICE void for_each_element(Index rows, Index width, Compute compute, Put put) const {
    constexpr int IN_FLIGHT = sizeof(Index) == 4 ? 4 : 1; /* Wide offsets fill the registers. */
    const Index first = (Index)number * TILE + lane_id();
    const Index end = minimum()((Index)(number + 1) * TILE, rows * width);
    if (first >= end)
      return;
    const Index row_step = WARP / width, column_step = WARP % width;
    Index row = first / width, column = first % width;
    for (Index i = first; i < end; i += IN_FLIGHT * WARP) {
      decltype(compute(row, column)) values[IN_FLIGHT];
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        values[k] = compute(minimum()(row, rows - 1), column);
        const bool wraps = column + column_step >= width;
        row += row_step + wraps;
        column += column_step - (wraps ? width : 0);
      }
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        if (i + k * WARP < end)
          put(i + k * WARP, values[k]);
      }
    }
  }
};

/* A tile's plane of a tensor that stores T. */
template <class T, class Index> struct plane_view {
  using Real = real_of<T>;
  T *data;
  Index rows, width, row_stride, column_stride;

  SURE_DEVICE plane_view(const tile &at, const sure_tensor &t)
      : data((T *)t.data + at.sample * t.stride[0] + at.channel * t.stride[1]),
        rows((Index)t.shape[2]), width((Index)t.shape[3]), row_stride((Index)t.stride[2]),
        column_stride((Index)t.stride[3]) {}

  /* 0 beyond the edges. */
  SURE_DEVICE Real read(Index row, Index column) const {
    using Unsigned = std::make_unsigned_t<Index>;
    if ((Unsigned)row >= (Unsigned)rows || (Unsigned)column >= (Unsigned)width)
      return 0;
    return widen(read_only(data + (row * row_stride + column * column_stride)));
  }
};

/* A row interpolated in x, and the derivative of that with respect to xpos. */
template <class Real> struct row_sample {
  Real value, dx;
};

/* It has no branch, which would keep the loads of several elements apart. */
template <class T, class Index, class Real>
SURE_DEVICE row_sample<Real> sample_row(const plane_view<T, Index> &plane,
                                        const channel_taps<Real> &taps, Index row, Index column) {
  const Index at = taps.shifts_x ? column + (Index)taps.x.offset : column;
  const Real left = plane.read(row, at), right = plane.read(row, taps.shifts_x ? at + 1 : -1);
  return {taps.shifts_x ? taps.x.lerp(left, right) : left, taps.shifts_x ? right - left : 0};
}

/* Whether `int` serves as the Index of a tensor's planes, shifted by up to their size. */
bool has_small_planes(const sure_tensor &t) {
  const int64_t rows = t.shape[2] + 2, width = t.shape[3] + 2;
  return sure_size_mul(rows, sure_max(sure_magnitude(t.stride[2]), width)) < 1 << 28 &&
         sure_size_mul(width, sure_magnitude(t.stride[3])) < 1 << 28;
}

/* Copies a channels-last tensor to planes. Otherwise a warp would use one element of each cache
 * line. */
sure_status make_planar(sure_context *ctx, sure_tensor *t) {
  const bool interleaved = t->stride[1] == 1 && t->shape[1] > 2 && sure_numel(t) > 0;
  return interleaved ? sure_pack(ctx, t, t->dtype, t) : SURE_OK;
}

template <class T, class Index>
sure_status forward_with(sure_context *ctx, const sure_shift_problem &p, const sure_tensor &out) {
  using Real = real_of<T>;
  const int64_t area = out.shape[2] * out.shape[3], tiles = sure_ceil_div(area, TILE);
  return for_each_warp(ctx, out.shape[0] * out.shape[1] * tiles, [=] __device__(int64_t item) {
    const tile at(item, out.shape[1], tiles);
    const channel_taps<Real> taps = taps_of<Real>(p, at.channel, false);
    const plane_view<T, Index> input(at, p.input), result(at, out);
    at.for_each_element(
        result.rows, result.width,
        [&](Index row, Index column) {
          const Index source = row * (Index)p.stride + (Index)taps.y.offset;
          return taps.y.lerp(sample_row(input, taps, source, column).value,
                             sample_row(input, taps, source + 1, column).value);
        },
        [&](Index i, Real value) { result.data[i] = narrow<T>(value); });
  });
}

/* distance / stride, or a negative number unless that is a whole output row. */
template <class Index> SURE_DEVICE Index output_row(Index distance, Index stride) {
  const Index row = stride <= 2 ? distance >> (stride - 1) : distance / stride;
  return row * stride == distance ? row : -1;
}

/* The adjoint, as a gather from grad_output with the taps mirrored. */
template <class T, class Index, class Real>
SURE_DEVICE void backward_input(const tile &at, const plane_view<T, Index> &grad,
                                const plane_view<T, Index> &result, channel_taps<Real> taps,
                                Index stride) {
  taps.x = {-taps.x.offset - 1, taps.x.upper, taps.x.lower};
  at.for_each_element(
      result.rows, result.width,
      [&](Index row, Index column) {
        const Index distance = row - (Index)taps.y.offset;
        const Index lower = output_row(distance, stride), upper = output_row(distance - 1, stride);
        return taps.y.lerp(sample_row(grad, taps, lower, column).value,
                           sample_row(grad, taps, upper, column).value);
      },
      [&](Index i, Real value) { result.data[i] = narrow<T>(value); });
}

/* One tile's terms of grad_xpos and grad_ypos. */
struct partial_sum {
  double x, y;

  SURE_DEVICE partial_sum operator+(const partial_sum &other) const {
    return {x + other.x, y + other.y};
  }
};

/* Rows are subtracted before they are weighted, so that equal frames give exactly 0. */
template <class T, class Index, class Real>
SURE_DEVICE partial_sum backward_position(const tile &at, const plane_view<T, Index> &input,
                                          const plane_view<T, Index> &grad,
                                          const channel_taps<Real> &taps, Index stride) {
  Real x = 0, y = 0;
  at.for_each_element(
      grad.rows, grad.width,
      [&](Index row, Index column) {
        const Index source = row * stride + (Index)taps.y.offset;
        const row_sample<Real> lower = sample_row(input, taps, source, column);
        const row_sample<Real> upper = sample_row(input, taps, source + 1, column);
        const Real dy = grad.read(row, column);
        return pack<Real, 2>{dy * taps.y.lerp(lower.dx, upper.dx),
                             dy * (upper.value - lower.value)};
      },
      [&](Index, const pack<Real, 2> &terms) { x += terms.of[0], y += terms.of[1]; });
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

template <class T, class Index>
sure_status backward_with(sure_context *ctx, const sure_shift_problem &p,
                          const sure_shift_gradients &g) {
  using Real = real_of<T>;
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
    const plane_view<T, Index> grad(at, g.grad_output);
    if (g.input.dtype)
      backward_input(at, grad, {at, g.input}, taps, (Index)p.stride);
    if (!needs_position_grad)
      return;
    const partial_sum sum = backward_position(at, {at, p.input}, grad, taps, (Index)p.stride);
    if (lane_id() == 0)
      partials[(at.channel * samples + at.sample) * tiles + at.number] = sum;
  }));
  return needs_position_grad ? merge_partials<Real>(ctx, p, g, partials, samples * tiles) : SURE_OK;
}

template <class T>
sure_status forward_as(sure_context *ctx, const sure_shift_problem &p, const sure_tensor &out) {
  return has_small_planes(p.input) ? forward_with<T, int>(ctx, p, out)
                                   : forward_with<T, int64_t>(ctx, p, out);
}

template <class T>
sure_status backward_as(sure_context *ctx, const sure_shift_problem &p,
                        const sure_shift_gradients &g) {
  return has_small_planes(p.input) && has_small_planes(g.grad_output)
             ? backward_with<T, int>(ctx, p, g)
             : backward_with<T, int64_t>(ctx, p, g);
}

sure_status forward(sure_context *ctx, const sure_shift_problem *problem, const sure_tensor *out) {
  sure_shift_problem p = *problem;
  SURE_TRY(make_planar(ctx, &p.input));
  return SURE_BY_STORED_FLOAT(p.input.dtype, forward_as, ctx, p, *out);
}

sure_status backward(sure_context *ctx, const sure_shift_problem *problem,
                     const sure_shift_gradients *grads) {
  sure_shift_problem p = *problem;
  sure_shift_gradients g = *grads;
  if (g.xpos.dtype || g.ypos.dtype)
    SURE_TRY(make_planar(ctx, &p.input));
  SURE_TRY(make_planar(ctx, &g.grad_output));
  return SURE_BY_STORED_FLOAT(p.input.dtype, backward_as, ctx, p, g);
}

const sure_shift_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(shift, kernels);

} // namespace
} // namespace sure::shift
