/* Deformable attention and DCNv3 on CUDA.
 *
 * A team of adjacent lanes owns one head of one query, and each lane a pack of its channels. So a
 * corner is one coalesced read, and the dot products of the backward pass are shuffles within the
 * team. grad_value is summed by atomics, or in deterministic mode by sorting the corners. */
#include "algo/bilinear.cuh"
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/attention/check.h"
}

namespace sure::attention {
namespace {

constexpr int CORNERS = 4;
template <class T> constexpr int WIDE = PACK<real_of<T>>; /* The channels of a lane. */
constexpr int64_t SORTED_CORNERS = 1 << 19; /* At a time, which bounds the working memory. */

/* One head of one query: row `row` of the points, the weights and the result. */
template <class Real> struct query {
  int64_t row, first_pixel; /* The latter counts rows of D in `value`. */
  Real origin[2];

  SURE_DEVICE query(const sure_attention_problem &p, int64_t number) : row(number) {
    const int64_t of_batch = row / p.heads, image = of_batch / p.queries;
    const int64_t of_image = of_batch - image * p.queries;
    const int64_t width = p.has_levels ? 1 : p.window[SURE_ATTENTION_X].out_size;
    const int64_t y = p.has_levels ? 0 : of_image / width;
    first_pixel = image * p.pixels * p.heads + (row - of_batch * p.heads);
    origin[SURE_ATTENTION_Y] = SURE_QUERY_ORIGIN(Real, &p, SURE_ATTENTION_Y, y);
    origin[SURE_ATTENTION_X] = SURE_QUERY_ORIGIN(Real, &p, SURE_ATTENTION_X, of_image - y * width);
  }
};

template <class Real> struct sample {
  bilinear::sample<Real> at;
  int64_t first_row, row_step; /* Of corner 0, and from it to the pixel below. */
  Real factor[2];

  SURE_DEVICE sample(const sure_attention_problem &p, const query<Real> &q, int k) {
    const sure_sample_place place = sure_place_of_sample(&p, k);
    const int64_t number = q.row * p.samples + k;
    const int64_t size[] = {1, place.level.size[0], place.level.size[1]};
    Real position[3] = {};
    SURE_UNROLL for (int a = 0; a < 2; a++) {
      const Real point = load<Real>(p.points, 2 * number + (a == SURE_ATTENTION_Y));
      factor[a] = SURE_SAMPLE_FACTOR(Real, &p, a, place);
      position[1 + a] = q.origin[a] + ((Real)place.tap[a] + point) * factor[a];
    }
    const bilinear::sample<Real> found = bilinear::locate(position, size, false);
    at = found;
    at.scale = found.corners ? load<Real>(p.weights, number) : 0;
    first_row = q.first_pixel + (place.level.start + found.origin) * p.heads;
    row_step = size[2] * p.heads;
  }

  SURE_DEVICE bool has(int corner) const { return at.corners >> corner & 1; }

  SURE_DEVICE int64_t row_of(const sure_attention_problem &p, int corner) const {
    return first_row + (corner >> 1) * row_step + (corner & 1) * p.heads;
  }

  /* N channels of every corner, with zeros beyond the edge. */
  template <int N, class T>
  SURE_DEVICE void load_corners(const sure_attention_problem &p, const T *channels,
                                pack<Real, N> *corners) const {
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
      pack<Real, N> values = {};
      if (has(e))
        values = load_pack<N>(channels + row_of(p, e) * p.channels);
      corners[e] = values;
    }
  }
};

template <class T> bool is_wide(const sure_attention_problem &p, const void *data) {
  return splits_into_packs<WIDE<T>>((const T *)data, p.channels);
}

template <int N, class T>
sure_status gather(sure_context *ctx, const sure_attention_problem p, T *out) {
  using Real = real_of<T>;
  const int64_t packs = p.channels / N;
  return for_each(ctx, p.images * p.queries * p.heads * packs, [=] __device__(int64_t i) {
    const query<Real> q(p, i / packs);
    const T *channels = (const T *)p.value.data + (i - q.row * packs) * N;
    pack<Real, N> sum = {}, corners[CORNERS];
    for (int k = 0; k < p.samples; k++) {
      const sample<Real> s(p, q, k);
      s.load_corners(p, channels, corners);
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        SURE_UNROLL for (int c = 0; c < N; c++) {
          sum.of[c] = fma(s.at.weight(e), corners[e].of[c], sum.of[c]);
        }
      }
    }
    store_pack<N>(out + i * N, sum);
  });
}

template <class T>
sure_status forward_as(sure_context *ctx, const sure_attention_problem &p, void *out) {
  return is_wide<T>(p, p.value.data) && is_wide<T>(p, out) ? gather<WIDE<T>>(ctx, p, (T *)out)
                                                           : gather<1>(ctx, p, (T *)out);
}

template <int N, class Real>
SURE_DEVICE pack<Real, N> load_grad(const sure_tensor &grad_output, int64_t offset) {
  pack<Real, N> grad;
  SURE_UNROLL for (int c = 0; c < N; c++) grad.of[c] = load<Real>(grad_output, offset + c);
  return grad;
}

template <int N, class Real>
SURE_DEVICE void scatter_add(const sure_attention_problem &p, const sample<Real> &s,
                             const pack<Real, N> &grad, Real *channels) {
  SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
    pack<Real, N> terms;
    SURE_UNROLL for (int c = 0; c < N; c++) terms.of[c] = s.at.weight(e) * grad.of[c];
    if (s.has(e))
      atomic_add_pack(channels + s.row_of(p, e) * p.channels, terms);
  }
}

/* Writes the gradients of points and weights that are wanted, and adds to `sums` unless null. */
template <int N, class T>
sure_status backward_teams(sure_context *ctx, const sure_attention_problem p,
                           const sure_attention_gradients g, real_of<T> *sums) {
  using Real = real_of<T>;
  const int64_t rows = p.images * p.queries * p.heads;
  const bool needs_dots = g.points.dtype || g.weights.dtype;
  int team = 1;
  while (team < WARP && team * N < p.channels)
    team *= 2;
  return for_each_warp(ctx, sure_ceil_div(rows, WARP / team), [=] __device__(int64_t warp) {
    const int64_t row = warp * (WARP / team) + lane_id() / team;
    const int member = lane_id() & (team - 1);
    const query<Real> q(p, sure_min(row, rows - 1)); /* Idle lanes still shuffle. */
    for (int k = 0; k < p.samples; k++) {
      const sample<Real> s(p, q, k);
      Real dots[CORNERS] = {};
      for (int64_t channel = member * N; channel < p.channels && row < rows; channel += team * N) {
        const pack<Real, N> grad = load_grad<N, Real>(g.grad_output, row * p.channels + channel);
        if (needs_dots) {
          pack<Real, N> corners[CORNERS];
          s.load_corners(p, (const T *)p.value.data + channel, corners);
          SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
            SURE_UNROLL for (int c = 0; c < N; c++) {
              dots[e] = fma(grad.of[c], corners[e].of[c], dots[e]);
            }
          }
        }
        if (sums)
          scatter_add(p, s, grad, sums + channel);
      }
      if (!needs_dots)
        continue;
      Real grads[3]; /* By y, x and the weight. They are linear in the dot products. */
      SURE_UNROLL for (int a = 0; a < 3; a++) {
        const Real part = sure_bilinear_derivative<Real>(dots, s.at.fraction + 1, 2, a);
        grads[a] = warp_reduce(s.at.corners ? part : 0, plus(), team);
      }
      const int64_t number = row * p.samples + k;
      if (member > 0 || row >= rows)
        continue;
      SURE_UNROLL for (int a = 0; a < 2; a++) {
        if (g.points.dtype)
          store<Real>(g.points, 2 * number + (a == SURE_ATTENTION_Y),
                      grads[a] * s.at.scale * s.factor[a]);
      }
      if (g.weights.dtype)
        store<Real>(g.weights, number, grads[2]);
    }
  });
}

/* Adds to `sums` in a fixed order: sorts a run of corners by their row of `value`, and lets the
 * threads of the first corner of each row sum it. */
template <class Real>
sure_status add_sorted(sure_context *ctx, const sure_attention_problem p,
                       const sure_tensor grad_output, int64_t first, int64_t count, Real *sums) {
  SURE_SCRATCH_SCOPE(ctx);
  const uint64_t nowhere = (uint64_t)(p.images * p.pixels * p.heads);
  uint64_t *keys;
  Real *weights;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(scratch(ctx, &weights, count));
  SURE_TRY(for_each(ctx, count / CORNERS, [=] __device__(int64_t i) {
    const int64_t number = first / CORNERS + i;
    const sample<Real> s(p, query<Real>(p, number / p.samples), (int)(number % p.samples));
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
      keys[i * CORNERS + e] = s.has(e) ? (uint64_t)s.row_of(p, e) : nowhere;
      weights[i * CORNERS + e] = s.at.weight(e);
    }
  }));
  SURE_TRY(sort_keys(ctx, keys, count, nowhere, &order));
  return for_each(ctx, count * p.channels, [=] __device__(int64_t item) {
    const int64_t start = item / p.channels, channel = item - start * p.channels;
    const uint64_t key = keys[start];
    if (key == nowhere || (start > 0 && keys[start - 1] == key))
      return;
    Real sum = 0;
    for (int64_t i = start; i < count && keys[i] == key; i++) {
      const int64_t row = (first + order[i]) / (CORNERS * p.samples);
      sum = fma(weights[order[i]], load<Real>(grad_output, row * p.channels + channel), sum);
    }
    sums[(int64_t)key * p.channels + channel] += sum;
  });
}

template <class T>
sure_status backward_as(sure_context *ctx, const sure_attention_problem &p,
                        const sure_attention_gradients &g) {
  using Real = real_of<T>;
  sure_tensor sums = {};
  if (g.value.dtype) {
    SURE_TRY(sure_stage(ctx, &g.value, dtype_of<Real>, &sums));
    SURE_TRY(sure_zero(ctx, &sums));
  }
  Real *atomic_sums = ctx->deterministic ? nullptr : (Real *)sums.data;
  const bool wide = is_wide<T>(p, p.value.data) && is_wide<Real>(p, atomic_sums);
  if (atomic_sums || g.points.dtype || g.weights.dtype)
    SURE_TRY((wide ? backward_teams<WIDE<T>, T> : backward_teams<1, T>)(ctx, p, g, atomic_sums));
  if (!g.value.dtype)
    return SURE_OK;
  const int64_t corners = sure_numel(&p.weights) * CORNERS;
  for (int64_t first = 0; ctx->deterministic && first < corners; first += SORTED_CORNERS) {
    const int64_t count = sure_min(SORTED_CORNERS, corners - first);
    SURE_TRY(add_sorted(ctx, p, g.grad_output, first, count, (Real *)sums.data));
    SURE_TRY(sure_poll(ctx));
  }
  return sure_unstage(ctx, &g.value, &sums);
}

sure_status refuse_level(sure_context *ctx, const fault_details &details) {
  const int64_t *found = details.integers;
  return sure_refuse_level(ctx, (int64_t)details.reals[0], {{found[0], found[1]}, found[2]},
                           found[3]);
}

sure_status check_levels(sure_context *ctx, const sure_attention_problem *problem) {
  const sure_attention_problem p = *problem;
  return check_each(
      ctx, p.levels, refuse_level,
      [=] __device__(int64_t l) { return !sure_level_fits(sure_level_at(&p, l), p.pixels); },
      [=] __device__(int64_t l) {
        const sure_level level = sure_level_at(&p, l);
        return fault_details{{level.size[0], level.size[1], level.start, p.pixels}, {(double)l}};
      });
}

sure_status forward(sure_context *ctx, const sure_attention_problem *p, const sure_tensor *out) {
  return SURE_BY_STORED_FLOAT(p->value.dtype, forward_as, ctx, *p, out->data);
}

sure_status backward(sure_context *ctx, const sure_attention_problem *p,
                     const sure_attention_gradients *grads) {
  return SURE_BY_STORED_FLOAT(p->value.dtype, backward_as, ctx, *p, *grads);
}

const sure_attention_kernels kernels = {check_levels, forward, backward};
SURE_CUDA_KERNELS(attention, kernels);

} // namespace
} // namespace sure::attention
