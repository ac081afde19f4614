/* RoIAlign and RoIPool on CUDA.
 *
 * A thread owns one bin of one RoI in GROUP channels, which share the arithmetic of its samples.
 * Neighbouring threads have neighbouring bins, and so read neighbouring pixels. Gradients are added
 * atomically, or in deterministic mode by a thread that owns a part of grad_input. */
#include <limits>

#include "cuda/arrays.cuh"
extern "C" {
#include "ops/regions/check.h"
}

namespace sure::regions {
namespace {

constexpr int GROUP = 4;

/* roi_formulas.h as static members, once for each float type. */
template <class Real> struct formulas {
  using sure_real = Real;
#include "ops/regions/roi_formulas.h"
};

template <class Real> SURE_DEVICE Real roi_value(const sure_roi_problem &p, int64_t k, int column) {
  return load_as<Real>(p.rois, k * p.rois.stride[0] + column * p.rois.stride[1]);
}

SURE_DEVICE int64_t image_of(const sure_roi_problem &p, int64_t k) {
  return (int64_t)roi_value<double>(p, k, 0);
}

template <class Real>
SURE_DEVICE typename formulas<Real>::sure_roi_axis axis_of(const sure_roi_problem &p, int64_t k,
                                                           int axis) {
  return formulas<Real>::sure_roi_axis_of(&p, axis, roi_value<Real>(p, k, 2 - axis),
                                          roi_value<Real>(p, k, 4 - axis));
}

/* Item i of [entries, groups of channels, rows, columns]. */
struct owner {
  int64_t entry, channel;
  int channels, cell, place[2];

  SURE_DEVICE owner(const sure_roi_problem &p, const int64_t size[2], int64_t i) {
    const int64_t plane = i / (size[0] * size[1]), groups = sure_ceil_div(p.channels, GROUP);
    entry = plane / groups;
    channel = (plane - entry * groups) * GROUP;
    channels = (int)sure_min(GROUP, p.channels - channel);
    cell = (int)(i - plane * size[0] * size[1]);
    place[0] = cell / (int)size[1];
    place[1] = cell - place[0] * (int)size[1];
  }

  /* In a contiguous tensor of that shape. */
  SURE_DEVICE int64_t offset(const sure_roi_problem &p, const int64_t size[2], int c) const {
    return (entry * p.channels + channel + c) * size[0] * size[1] + cell;
  }
};

int64_t owners(const sure_roi_problem &p, int64_t entries, const int64_t size[2]) {
  return entries * sure_ceil_div(p.channels, GROUP) * size[0] * size[1];
}

/* Calls visit(y, x, weight) for each corner of each sample of a bin. */
template <class Real, class Visit>
SURE_DEVICE void for_each_corner(const sure_roi_problem &p, const owner &bin, Visit visit) {
  using f = formulas<Real>;
  const auto down = axis_of<Real>(p, bin.entry, SURE_ROI_Y);
  const auto across = axis_of<Real>(p, bin.entry, SURE_ROI_X);
  const auto rows = f::sure_samples_between(down, bin.place[SURE_ROI_Y], -1, down.size);
  const auto columns = f::sure_samples_between(across, bin.place[SURE_ROI_X], -1, across.size);
  for (int i = 0; i < rows.count; i++) {
    const auto y = f::sure_roi_sample_at(down, rows, i);
    for (int j = 0; j < columns.count && y.is_inside; j++) {
      const auto x = f::sure_roi_sample_at(across, columns, j);
      if (!x.is_inside)
        continue;
      visit(y.low, x.low, y.low_weight * x.low_weight);
      visit(y.low, x.high, y.low_weight * x.high_weight);
      visit(y.high, x.low, y.high_weight * x.low_weight);
      visit(y.high, x.high, y.high_weight * x.high_weight);
    }
  }
}

template <class Real>
sure_status align(sure_context *ctx, const sure_roi_problem p, const sure_tensor input,
                  const sure_tensor out) {
  return for_each(ctx, owners(p, p.rois.shape[0], p.bins), [=] __device__(int64_t i) {
    const owner bin(p, p.bins, i);
    const int64_t first = image_of(p, bin.entry) * input.stride[0] + bin.channel * input.stride[1];
    Real sum[GROUP] = {};
    for_each_corner<Real>(p, bin, [&](int y, int x, Real weight) {
      const int64_t pixel = first + y * input.stride[2] + x * input.stride[3];
      SURE_UNROLL for (int c = 0; c < GROUP; c++) {
        if (c < bin.channels)
          sum[c] = fma(weight, load<Real>(input, pixel + c * input.stride[1]), sum[c]);
      }
    });
    SURE_UNROLL for (int c = 0; c < GROUP; c++) {
      if (c < bin.channels)
        store<Real>(out, bin.offset(p, p.bins, c), sum[c]);
    }
  });
}

template <class Real>
sure_status pool(sure_context *ctx, const sure_roi_problem p, const sure_tensor input,
                 const sure_tensor out, int32_t *argmax) {
  const Real lowest = std::numeric_limits<Real>::lowest();
  return for_each(ctx, owners(p, p.rois.shape[0], p.bins), [=] __device__(int64_t i) {
    using f = formulas<Real>;
    const owner bin(p, p.bins, i);
    const int64_t first = image_of(p, bin.entry) * input.stride[0] + bin.channel * input.stride[1];
    const auto rows = f::sure_pool_range(axis_of<Real>(p, bin.entry, 0), p.rounded, bin.place[0]);
    const auto columns =
        f::sure_pool_range(axis_of<Real>(p, bin.entry, 1), p.rounded, bin.place[1]);
    for (int c = 0; c < bin.channels; c++) {
      Real best = rows.begin < rows.end && columns.begin < columns.end ? lowest : 0;
      int32_t winner = -1;
      for (int y = rows.begin; y < rows.end; y++) {
        for (int x = columns.begin; x < columns.end; x++) {
          const Real value = load<Real>(input, first + c * input.stride[1] + y * input.stride[2] +
                                                   x * input.stride[3]);
          winner = value > best ? y * (int)p.size[SURE_ROI_X] + x : winner;
          best = value > best ? value : best;
        }
      }
      store<Real>(out, bin.offset(p, p.bins, c), best);
      argmax[bin.offset(p, p.bins, c)] = winner;
    }
  });
}

template <class Real>
sure_status add_atomically(sure_context *ctx, const sure_roi_problem p,
                           const sure_tensor grad_output, const sure_tensor argmax, Real *sums) {
  const int64_t pixels = p.size[0] * p.size[1];
  return for_each(ctx, owners(p, p.rois.shape[0], p.bins), [=] __device__(int64_t i) {
    const owner bin(p, p.bins, i);
    Real *planes = sums + (image_of(p, bin.entry) * p.channels + bin.channel) * pixels;
    Real grad[GROUP] = {};
    SURE_UNROLL for (int c = 0; c < GROUP; c++) {
      if (c >= bin.channels)
        continue;
      grad[c] = load<Real>(grad_output, bin.offset(p, p.bins, c));
      const int64_t winner = p.pools ? load<int64_t>(argmax, bin.offset(p, p.bins, c)) : -1;
      if (sure_in_range(winner, pixels))
        atomic_add(planes + c * pixels + winner, grad[c]);
    }
    if (p.pools)
      return;
    for_each_corner<Real>(p, bin, [&](int y, int x, Real weight) {
      SURE_UNROLL for (int c = 0; c < GROUP; c++) {
        if (c < bin.channels)
          atomic_add(planes + c * pixels + y * p.size[SURE_ROI_X] + x, weight * grad[c]);
      }
    });
  });
}

/* Whether any sample of a bin reads this row or column, and with what weight in all. */
template <class Real>
SURE_DEVICE bool weight_on(typename formulas<Real>::sure_roi_axis axis, int bin, int pixel,
                           Real *weight) {
  const auto range = formulas<Real>::sure_samples_between(axis, bin, pixel - 1, pixel + 1);
  bool is_read = false;
  *weight = 0;
  for (int i = 0; i < range.count; i++) {
    const auto s = formulas<Real>::sure_roi_sample_at(axis, range, i);
    if (!s.is_inside)
      continue;
    is_read |= s.low == pixel || s.high == pixel;
    *weight += (s.low == pixel ? s.low_weight : 0) + (s.high == pixel ? s.high_weight : 0);
  }
  return is_read;
}

/* RoIAlign's adjoint as a gather: a thread owns a pixel, and visits the RoIs that reach it. */
template <class Real>
sure_status gather_bins(sure_context *ctx, const sure_roi_problem p, const sure_tensor grad_output,
                        const sure_tensor grad_input) {
  return for_each(ctx, owners(p, p.images, p.size), [=] __device__(int64_t i) {
    const owner pixel(p, p.size, i);
    const int y = pixel.place[SURE_ROI_Y], x = pixel.place[SURE_ROI_X];
    const int64_t bins = p.bins[0] * p.bins[1];
    Real sum[GROUP] = {}, y_weight, x_weight;
    for (int64_t k = 0; k < p.rois.shape[0]; k++) {
      if (image_of(p, k) != pixel.entry)
        continue;
      const auto down = axis_of<Real>(p, k, SURE_ROI_Y), across = axis_of<Real>(p, k, SURE_ROI_X);
      const auto rows = formulas<Real>::sure_roi_reach(down, p.bins[SURE_ROI_Y]);
      const auto columns = formulas<Real>::sure_roi_reach(across, p.bins[SURE_ROI_X]);
      if (y < rows.begin || y >= rows.end || x < columns.begin || x >= columns.end)
        continue;
      for (int row = 0; row < p.bins[SURE_ROI_Y]; row++) {
        if (!weight_on<Real>(down, row, y, &y_weight))
          continue;
        const int64_t first = (k * p.channels + pixel.channel) * bins + row * p.bins[SURE_ROI_X];
        for (int column = 0; column < p.bins[SURE_ROI_X]; column++) {
          const bool is_read = weight_on<Real>(across, column, x, &x_weight);
          SURE_UNROLL for (int c = 0; c < GROUP; c++) {
            if (is_read && c < pixel.channels)
              sum[c] += y_weight * x_weight * load<Real>(grad_output, first + c * bins + column);
          }
        }
      }
    }
    SURE_UNROLL for (int c = 0; c < GROUP; c++) {
      if (c < pixel.channels)
        store<Real>(grad_input, pixel.offset(p, p.size, c), sum[c]);
    }
  });
}

/* RoIPool's adjoint in a fixed order. A warp owns a plane, and each lane every 32nd pixel of it. */
template <class Real>
sure_status add_in_order(sure_context *ctx, const sure_roi_problem p, const sure_tensor grad_output,
                         const sure_tensor argmax, Real *sums) {
  const int64_t pixels = p.size[0] * p.size[1], bins = p.bins[0] * p.bins[1];
  return for_each(ctx, p.images * p.channels * WARP, [=] __device__(int64_t i) {
    const int64_t plane = i / WARP, image = plane / p.channels, channel = plane % p.channels;
    for (int64_t k = 0; k < p.rois.shape[0]; k++) {
      const int64_t first = (k * p.channels + channel) * bins;
      for (int64_t bin = image_of(p, k) == image ? 0 : bins; bin < bins; bin++) {
        const int64_t winner = load<int64_t>(argmax, first + bin);
        if (sure_in_range(winner, pixels) && winner % WARP == i % WARP)
          sums[plane * pixels + winner] += load<Real>(grad_output, first + bin);
      }
    }
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_roi_problem &p,
                        const sure_tensor &grad_output, const sure_tensor &argmax,
                        const sure_tensor &grad_input) {
  if (ctx->deterministic && !p.pools)
    return gather_bins<Real>(ctx, p, grad_output, grad_input);
  sure_tensor sums;
  SURE_TRY(sure_stage(ctx, &grad_input, dtype_of<Real>, &sums));
  SURE_TRY(sure_zero(ctx, &sums));
  SURE_TRY((ctx->deterministic ? add_in_order<Real> : add_atomically<Real>)(ctx, p, grad_output,
                                                                            argmax,
                                                                            (Real *)sums.data));
  return sure_unstage(ctx, &grad_input, &sums);
}

#include "ops/regions/cuda/roi_max.inc"

SURE_DEVICE fault_details describe_roi(const sure_roi_problem &p, int64_t k) {
  fault_details details = {{k, p.images}, {}};
  SURE_UNROLL for (int c = 0; c < SURE_ROI_COLUMNS; c++) {
    details.reals[c] = roi_value<double>(p, k, c);
  }
  return details;
}

sure_status refuse_roi(sure_context *ctx, const fault_details &details) {
  return sure_refuse_roi(ctx, details.integers[0], details.reals, details.integers[1]);
}

sure_status check_rois(sure_context *ctx, sure_roi_problem *problem) {
  const sure_roi_problem p = *problem;
  return check_each(
      ctx, p.rois.shape[0], refuse_roi,
      [=] __device__(int64_t k) { return !sure_roi_is_valid(describe_roi(p, k).reals, p.images); },
      [=] __device__(int64_t k) { return describe_roi(p, k); });
}

sure_status forward(sure_context *ctx, const sure_roi_problem *p, const sure_tensor *input,
                    const sure_tensor *out, const sure_tensor *argmax) {
  return p->pools
             ? SURE_BY_FLOAT(input->dtype, pool, ctx, *p, *input, *out, (int32_t *)argmax->data)
             : SURE_BY_FLOAT(input->dtype, align, ctx, *p, *input, *out);
}

sure_status backward(sure_context *ctx, const sure_roi_problem *p, const sure_tensor *grad_output,
                     const sure_tensor *argmax, const sure_tensor *grad_input) {
  return SURE_BY_FLOAT(grad_output->dtype, backward_as, ctx, *p, *grad_output, *argmax,
                       *grad_input);
}

sure_status fill_view(sure_context *ctx, const sure_tensor *view, int64_t value) {
  const sure_tensor t = *view;
  const sure_loop loop = sure_loop_over(&t, nullptr);
  return for_each(ctx, sure_numel(&t), [=] __device__(int64_t i) {
    const int64_t offset = sure_loop_offsets(&loop, i).of[0];
    if (t.dtype == SURE_I32)
      store<int64_t>(t, offset, value);
    else if (t.dtype == SURE_F64)
      store<double>(t, offset, (double)value);
    else
      store<float>(t, offset, (float)value);
  });
}

const sure_roi_kernels kernels = {check_rois,  forward,      backward,
                                  forward_max, backward_max, fill_view};
SURE_CUDA_KERNELS(roi, kernels);

} // namespace
} // namespace sure::regions
