/* Where the samples of a deformable convolution fall, their values, and their derivatives.
 *
 * A row is one position of one image of the result, and a tile is a run of rows. Each of a tile's
 * samples (a row, a tap and an offset group) is located once. A team of neighbouring threads then
 * shares its channels, which are adjacent in memory, as the input is packed channels last. */
#ifndef SURE_OPS_DEFORM_CUDA_SAMPLES_CUH
#define SURE_OPS_DEFORM_CUDA_SAMPLES_CUH

#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/deform/kernels.h"
}

namespace sure::deform {

/* An image is a video of one frame. The top bit of a corner's number is its side on axis 0. */
constexpr int AXES = SURE_DEFORM_AXES, CORNERS = 1 << AXES;

SURE_DEVICE bool is_high(int corner, int axis) { return corner >> (AXES - 1 - axis) & 1; }

template <class Real> struct alignas(16) sample {
  int64_t origin;   /* In the packed input: the first channel of corner 0, which may not exist. */
  unsigned corners; /* A bit for each that exists; none if the sample is outside. */
  Real fraction[AXES], mask;

  /* Video models often leave the time axis undisplaced. */
  SURE_DEVICE unsigned weighted_corners() const {
    return fraction[0] == 0 ? corners & ((1U << CORNERS / 2) - 1) : corners;
  }

  SURE_DEVICE Real weight(int corner) const {
    Real product = mask;
    SURE_UNROLL for (int a = 0; a < AXES; a++) {
      product *= is_high(corner, a) ? fraction[a] : 1 - fraction[a];
    }
    return product;
  }

  /* Interpolates between the corners, but on axis `slope_axis` takes their difference. */
  SURE_DEVICE Real blend(const Real *values, int slope_axis) const {
    Real v[CORNERS];
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) v[e] = values[e];
    SURE_UNROLL for (int a = AXES - 1; a >= 0; a--) {
      SURE_UNROLL for (int e = 0; e < 2 << a; e += 2) {
        v[e / 2] = a == slope_axis ? v[e + 1] - v[e]
                                   : fma(fraction[a], v[e + 1], (1 - fraction[a]) * v[e]);
      }
    }
    return v[0];
  }
};

struct place {
  int64_t image, position[AXES];

  /* In a 5-D tensor of the result's size. */
  SURE_DEVICE int64_t in(const sure_tensor &t, int64_t channel) const {
    return image * t.stride[0] + channel * t.stride[1] + position[0] * t.stride[2] +
           position[1] * t.stride[3] + position[2] * t.stride[4];
  }
};

/* Where one sample's channels are in a tile's columns. */
struct column_run {
  int64_t start, group_gap;
  unsigned first_channel, group_channels;

  SURE_DEVICE int64_t of(int channel) const {
    const unsigned c = first_channel + (unsigned)channel;
    return start + c + (c < group_channels ? 0 : c / group_channels * group_gap);
  }
};

template <class Real> struct tile {
  sure_deform_axis axis[AXES];
  int first_axis; /* 1 for images. */
  bool rim_inside;
  int64_t channels, offset_groups, taps, group_channels;
  int sample_channels, team_bits;
  int64_t corner_step[CORNERS]; /* From a sample's origin. */

  int64_t first_row, rows;
  sample<Real> *samples; /* [Q, K, rows] */
  Real *columns;         /* [G, rows, K, C / G]: the samples' values, or their gradient. */

  __host__ __device__ int64_t sample_count() const { return offset_groups * taps * rows; }
  __host__ __device__ int team() const { return 1 << team_bits; }
  __host__ __device__ int64_t team_threads() const { return sample_count() << team_bits; }
  SURE_DEVICE int member(int64_t thread) const { return (int)(thread & (team() - 1)); }

  SURE_DEVICE place place_of(int64_t row) const {
    place at;
    at.image = first_row + row;
    SURE_UNROLL for (int a = AXES - 1; a >= 0; a--) {
      at.position[a] = at.image % axis[a].out;
      at.image /= axis[a].out;
    }
    return at;
  }

  SURE_DEVICE column_run columns_of(int64_t number) const {
    const int64_t row = number % rows, width = taps * group_channels;
    const unsigned map = (unsigned)(number / rows), tap = map % (unsigned)taps;
    return {row * width + tap * group_channels, rows * width - group_channels,
            map / (unsigned)taps * (unsigned)sample_channels, (unsigned)group_channels};
  }

  /* The channel of `offset` that displaces channel `map` of the mask on an axis. */
  SURE_DEVICE int64_t offset_channel(int64_t map, int a) const {
    return map * (AXES - first_axis) + a - first_axis;
  }
};

template <class Real>
SURE_DEVICE sample<Real> find_sample(const tile<Real> &t, const sure_tensor &offset,
                                     const sure_tensor &mask, int64_t number) {
  const place at = t.place_of(number % t.rows);
  const int64_t map = number / t.rows;
  sample<Real> found = {0, (1U << CORNERS) - 1, {}, 1};
  int64_t tap = map % t.taps, cell = 0, cells = 1;
  SURE_UNROLL for (int a = AXES - 1; a >= 0; a--) {
    const sure_deform_axis axis = t.axis[a];
    Real p = (Real)(sure_deform_origin(&axis, at.position[a]) + tap % axis.kernel * axis.dilation);
    tap /= axis.kernel;
    if (a >= t.first_axis)
      p += load<Real>(offset, at.in(offset, t.offset_channel(map, a)));
    if (!((t.rim_inside ? p >= -1 : p > -1) && p < (Real)axis.size))
      return {};
    const int64_t low = (int64_t)floor(p);
    found.fraction[a] = p - floor(p);
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
      if (is_high(e, a) ? low + 1 >= axis.size : low < 0)
        found.corners &= ~(1U << e);
    }
    cell += low * cells;
    cells *= axis.size;
  }
  found.origin = (at.image * cells + cell) * t.channels + map / t.taps * t.sample_channels;
  if (mask.data)
    found.mask = load<Real>(mask, at.in(mask, map));
  return found;
}

template <class Real>
sure_status locate(sure_context *ctx, const tile<Real> &t, const sure_tensor &offset,
                   const sure_tensor &mask) {
  return for_each(ctx, t.sample_count(), [=] __device__(int64_t number) {
    const sample<Real> found = find_sample(t, offset, mask, number);
    t.samples[number] = found;
  });
}

template <class Real>
sure_status fill_columns(sure_context *ctx, const tile<Real> &t, const sure_tensor &input) {
  return for_each(ctx, t.team_threads(), [=] __device__(int64_t thread) {
    const sample<Real> s = t.samples[thread >> t.team_bits];
    const column_run run = t.columns_of(thread >> t.team_bits);
    const unsigned corners = s.weighted_corners();
    for (int c = t.member(thread); c < t.sample_channels; c += t.team()) {
      Real sum = 0;
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        if (corners >> e & 1)
          sum = fma(s.weight(e), load<Real>(input, s.origin + t.corner_step[e] + c), sum);
      }
      t.columns[run.of(c)] = sum;
    }
  });
}

/* The transpose of fill_columns(): adds the columns to `grad`, which is like the packed input. */
template <class Real>
sure_status spread_atomically(sure_context *ctx, const tile<Real> &t, Real *grad) {
  return for_each(ctx, t.team_threads(), [=] __device__(int64_t thread) {
    const sample<Real> s = t.samples[thread >> t.team_bits];
    const column_run run = t.columns_of(thread >> t.team_bits);
    const unsigned corners = s.weighted_corners();
    for (int c = t.member(thread); corners && c < t.sample_channels; c += t.team()) {
      const Real value = t.columns[run.of(c)];
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        if (corners >> e & 1)
          atomic_add(&grad[s.origin + t.corner_step[e] + c], s.weight(e) * value);
      }
    }
  });
}

/* What spread_in_order() and its sort take for each sample. */
constexpr int64_t SORT_BYTES = 34;

/* The same in a fixed order. Samples are sorted by origin, and the team of the first with each
 * origin adds up all of them, for one corner in each launch, so that an element has one writer. */
template <class Real>
sure_status spread_in_order(sure_context *ctx, const tile<Real> &t, Real *grad, int64_t elements) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t count = t.sample_count(), margin = t.corner_step[CORNERS - 1];
  const uint64_t outside = (uint64_t)((elements + margin) / t.sample_channels);
  uint64_t *keys;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t number) {
    const sample<Real> s = t.samples[number];
    keys[number] = s.corners ? (uint64_t)((s.origin + margin) / t.sample_channels) : outside;
  }));
  SURE_TRY(sort_keys(ctx, keys, count, outside, &order));
  for (int corner = 0; corner < CORNERS >> t.first_axis; corner++) {
    const int64_t step = t.corner_step[corner];
    SURE_TRY(for_each(ctx, t.team_threads(), [=] __device__(int64_t thread) {
      const int64_t first = thread >> t.team_bits;
      const uint64_t key = keys[first];
      if (key == outside || (first > 0 && keys[first - 1] == key))
        return;
      for (int64_t i = first; i < count && keys[i] == key; i++) {
        const sample<Real> s = t.samples[order[i]];
        if (!(s.weighted_corners() >> corner & 1))
          continue;
        const column_run run = t.columns_of(order[i]);
        for (int c = t.member(thread); c < t.sample_channels; c += t.team())
          grad[s.origin + step + c] += s.weight(corner) * t.columns[run.of(c)];
      }
    }));
  }
  return SURE_OK;
}

/* Given the gradient of the columns, writes those of the offset and the mask that have data. */
template <class Real>
sure_status write_slopes(sure_context *ctx, const tile<Real> &t, const sure_tensor &input,
                         const sure_tensor &grad_offset, const sure_tensor &grad_mask) {
  return for_each_warp(ctx, sure_ceil_div(t.team_threads(), WARP), [=] __device__(int64_t warp) {
    const int64_t thread = warp * WARP + lane_id(), number = thread >> t.team_bits;
    const bool idle = number >= t.sample_count();
    const sample<Real> s = idle ? sample<Real>{} : t.samples[number];
    const column_run run = t.columns_of(number);
    Real dots[CORNERS] = {};
    for (int c = t.member(thread); s.corners && c < t.sample_channels; c += t.team()) {
      const Real grad = t.columns[run.of(c)];
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        if (s.corners >> e & 1)
          dots[e] = fma(grad, load<Real>(input, s.origin + t.corner_step[e] + c), dots[e]);
      }
    }
    Real slopes[AXES + 1] = {}; /* The last is the mask's. */
    SURE_UNROLL for (int a = 0; a <= AXES; a++) {
      if (a >= t.first_axis && (a == AXES ? grad_mask.data : grad_offset.data))
        slopes[a] = warp_reduce(s.blend(dots, a), plus(), t.team());
    }
    if (idle || t.member(thread) != 0)
      return;
    const place at = t.place_of(number % t.rows);
    const int64_t map = number / t.rows;
    SURE_UNROLL for (int a = 0; a < AXES; a++) {
      if (grad_offset.data && a >= t.first_axis)
        store<Real>(grad_offset, at.in(grad_offset, t.offset_channel(map, a)), slopes[a] * s.mask);
    }
    if (grad_mask.data)
      store<Real>(grad_mask, at.in(grad_mask, map), slopes[AXES]);
  });
}

} // namespace sure::deform

#endif
