/* Warping and the channel norm on CUDA, with the formulas of cpu/. A thread owns a pixel, in all
 * channels.
 *
 * The warp's gradient for its input is added atomically. In deterministic mode the pixels are
 * sorted by their top left corner instead, and each input pixel gathers from the four cells around
 * it. */
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/flow/kernels.h"
}

namespace sure::flow {
namespace {

struct pixel {
  int64_t image, y, x;

  SURE_DEVICE pixel(int64_t item, const sure_tensor &t)
      : image(item / t.shape[3] / t.shape[2]), y(item / t.shape[3] % t.shape[2]),
        x(item % t.shape[3]) {}

  SURE_DEVICE int64_t in(const sure_tensor &t, int64_t channel) const {
    return image * t.stride[0] + channel * t.stride[1] + y * t.stride[2] + x * t.stride[3];
  }
};

int64_t pixels_of(const sure_tensor &t) { return t.shape[0] * t.shape[2] * t.shape[3]; }

template <class Real> struct neighbours {
  int low, high;
  Real fraction;

  /* As neighbours_of() in cpu/warp.c. */
  SURE_DEVICE neighbours(Real at, int64_t size, bool nearest) {
    const Real last = (Real)(size - 1);
    at = nearest ? at + (Real)0.5 : at;
    at = at < -1 ? -1 : at > last + 1 ? last + 1 : at;
    const Real whole = floor(at);
    low = whole > 0 ? (int)(whole < last ? whole : last) : 0;
    high = whole >= 0 ? (int)(whole < last ? whole + 1 : last) : 0;
    fraction = (at - whole) * (Real)!nearest;
  }
};

/* The corners are top left, top right, bottom left and bottom right. */
template <class Real> struct sample {
  neighbours<Real> x, y;

  SURE_DEVICE sample(const sure_warp_problem &p, const pixel &at)
      : x((Real)at.x + load<Real>(p.flow, at.in(p.flow, 0)), p.input.shape[3], p.nearest),
        y((Real)at.y + load<Real>(p.flow, at.in(p.flow, 1)), p.input.shape[2], p.nearest) {}

  SURE_DEVICE int corner(int k, const sure_tensor &t) const {
    return (k / 2 ? y.high : y.low) * (int)t.stride[2] +
           (k % 2 ? x.high : x.low) * (int)t.stride[3];
  }

  /* With `nearest` only corner 0 counts, and the fractions are 0 or NaN. */
  SURE_DEVICE Real weight(int k) const {
    return (k / 2 ? y.fraction : 1 - y.fraction) * (k % 2 ? x.fraction : 1 - x.fraction);
  }
};

template <class Real> SURE_DEVICE Real lerp(Real low, Real high, Real fraction) {
  return fma(fraction, high, (1 - fraction) * low);
}

template <class T>
SURE_DEVICE pack<real_of<T>, 4> read_corners(const sure_tensor &input, const sample<real_of<T>> &s,
                                             int64_t image, int64_t channel) {
  const T *plane = (const T *)input.data + image * input.stride[0] + channel * input.stride[1];
  pack<real_of<T>, 4> v;
  SURE_UNROLL for (int k = 0; k < 4; k++) v.of[k] = widen(read_only(plane + s.corner(k, input)));
  return v;
}

template <class T>
sure_status warp_as(sure_context *ctx, const sure_warp_problem &p, const sure_tensor &out) {
  using Real = real_of<T>;
  return for_each(ctx, pixels_of(out), [=] __device__(int64_t item) {
    const pixel at(item, out);
    const sample<Real> s(p, at);
    for (int64_t c = 0; c < out.shape[1]; c++) {
      const pack<Real, 4> v = read_corners<T>(p.input, s, at.image, c);
      const Real fx = s.x.fraction, fy = s.y.fraction;
      ((T *)out.data)[at.in(out, c)] =
          narrow<T>(p.nearest ? v.of[0] + (fx + fy)
                              : lerp(lerp(v.of[0], v.of[1], fx), lerp(v.of[2], v.of[3], fx), fy));
    }
  });
}

sure_status warp(sure_context *ctx, const sure_warp_problem *problem, const sure_tensor *out) {
  return SURE_BY_STORED_FLOAT(out->dtype, warp_as, ctx, *problem, *out);
}

template <class Real>
sure_status gather_input_gradient(sure_context *ctx, const sure_warp_problem &p,
                                  const sure_tensor &grad, const sure_tensor &grad_input) {
  const int64_t pixels = pixels_of(grad), height = grad.shape[2], width = grad.shape[3];
  uint64_t *cells;
  SURE_TRY(scratch(ctx, &cells, pixels));
  SURE_TRY(for_each(ctx, pixels, [=] __device__(int64_t item) {
    const pixel at(item, grad);
    const sample<Real> s(p, at);
    cells[item] = (uint64_t)((at.image * height + s.y.low) * width + s.x.low);
  }));
  const int64_t *offsets, *order;
  SURE_TRY(group_by_key(ctx, cells, pixels, pixels, &offsets, &order));
  return for_each(ctx, pixels * grad.shape[1], [=] __device__(int64_t item) {
    const int64_t own = item % pixels, channel = item / pixels;
    const pixel at(own, grad);
    double sum = 0;
    for (int side = 0; side < 4; side++) {
      if (at.y < side / 2 || at.x < side % 2)
        continue;
      const int64_t cell = own - side / 2 * width - side % 2;
      for (int64_t i = offsets[cell]; i < offsets[cell + 1]; i++) {
        const pixel reader(order[i], grad);
        const sample<Real> s(p, reader);
        const Real g = load<Real>(grad, reader.in(grad, channel));
        SURE_UNROLL for (int k = 0; k < 4; k++) {
          if ((k == 0 || !p.nearest) && s.corner(k, grad_input) == at.y * width + at.x)
            sum += (double)(g * s.weight(k));
        }
      }
    }
    ((Real *)grad_input.data)[at.in(grad_input, channel)] = (Real)sum;
  });
}

/* A gradient that is not wanted has no dtype. */
template <class T>
sure_status warp_backward_as(sure_context *ctx, const sure_warp_problem &p, const sure_tensor &grad,
                             const sure_tensor &grad_input, const sure_tensor &grad_flow) {
  using Real = real_of<T>;
  const bool scatters = grad_input.dtype && !ctx->deterministic;
  if (grad_input.dtype)
    SURE_TRY(scatters ? sure_zero(ctx, &grad_input)
                      : gather_input_gradient<Real>(ctx, p, grad, grad_input));
  const int64_t pixels = scatters || grad_flow.dtype ? pixels_of(grad) : 0;
  return for_each(ctx, pixels, [=] __device__(int64_t item) {
    const pixel at(item, grad);
    const sample<Real> s(p, at);
    Real dx = 0, dy = 0;
    for (int64_t c = 0; c < grad.shape[1]; c++) {
      const Real g = load<Real>(grad, at.in(grad, c));
      if (grad_flow.dtype) {
        const pack<Real, 4> v = read_corners<T>(p.input, s, at.image, c);
        dx = fma(g, lerp(v.of[1] - v.of[0], v.of[3] - v.of[2], s.y.fraction), dx);
        dy = fma(g, lerp(v.of[2] - v.of[0], v.of[3] - v.of[1], s.x.fraction), dy);
      }
      const int64_t plane = at.image * grad_input.stride[0] + c * grad_input.stride[1];
      SURE_UNROLL for (int k = 0; k < 4; k++) {
        if (scatters && (k == 0 || !p.nearest))
          atomic_add((Real *)grad_input.data + plane + s.corner(k, grad_input), g * s.weight(k));
      }
    }
    if (grad_flow.dtype) {
      store<Real>(grad_flow, at.in(grad_flow, 0), dx);
      store<Real>(grad_flow, at.in(grad_flow, 1), dy);
    }
  });
}

sure_status warp_backward(sure_context *ctx, const sure_warp_problem *problem,
                          const sure_tensor *grad_output, const sure_tensor *grad_input,
                          const sure_tensor *grad_flow) {
  return SURE_BY_STORED_FLOAT(problem->input.dtype, warp_backward_as, ctx, *problem, *grad_output,
                              grad_input ? *grad_input : sure_tensor{},
                              grad_flow ? *grad_flow : sure_tensor{});
}

template <class T>
sure_status norm_as(sure_context *ctx, const sure_tensor &input, const sure_tensor &out) {
  return for_each(ctx, pixels_of(out), [=] __device__(int64_t item) {
    const pixel at(item, out);
    real_of<T> sum = 0;
    for (int64_t c = 0; c < input.shape[1]; c++) {
      const real_of<T> value = widen(read_only((const T *)input.data + at.in(input, c)));
      sum = fma(value, value, sum);
    }
    ((T *)out.data)[at.in(out, 0)] = narrow<T>(sqrt(sum));
  });
}

sure_status norm(sure_context *ctx, const sure_tensor *input, const sure_tensor *out) {
  return SURE_BY_STORED_FLOAT(input->dtype, norm_as, ctx, *input, *out);
}

template <class T>
sure_status norm_backward_as(sure_context *ctx, const sure_tensor &grad, const sure_tensor &input,
                             const sure_tensor &output, const sure_tensor &grad_input) {
  using Real = real_of<T>;
  return for_each(ctx, pixels_of(input), [=] __device__(int64_t item) {
    const pixel at(item, input);
    const Real factor = load<Real>(grad, at.in(grad, 0)) /
                        (load<Real>(output, at.in(output, 0)) + (Real)SURE_NORM_EPSILON);
    for (int64_t c = 0; c < input.shape[1]; c++)
      ((T *)grad_input.data)[at.in(grad_input, c)] =
          narrow<T>(widen(read_only((const T *)input.data + at.in(input, c))) * factor);
  });
}

sure_status norm_backward(sure_context *ctx, const sure_tensor *grad_output,
                          const sure_tensor *input, const sure_tensor *output,
                          const sure_tensor *grad_input) {
  return SURE_BY_STORED_FLOAT(input->dtype, norm_backward_as, ctx, *grad_output, *input, *output,
                              *grad_input);
}

const sure_warp_kernels warp_kernels = {warp, warp_backward};
SURE_CUDA_KERNELS(warp, warp_kernels);
const sure_channel_norm_kernels norm_kernels = {norm, norm_backward};
SURE_CUDA_KERNELS(channel_norm, norm_kernels);

} // namespace
} // namespace sure::flow
