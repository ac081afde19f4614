/* The fused activation and its gradients on CUDA, with the two strategies of cpu/bias_act.c.
 *
 * By planes, a warp owns a piece of a plane, and moves 16 bytes a thread where it is aligned. By
 * columns, a thread owns a few rows of one column. A second launch merges the partial sums in a
 * fixed order, so there are no atomics. */
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/filters/kernels.h"
}

namespace sure::filters {
namespace {

constexpr int SMALL_PLANE = 64, BLOCK_ROWS = 8;
constexpr int DEPTH = 4;    /* Loads that a thread has in flight. */
constexpr int PIECE = 1024; /* Elements. */

template <class Real> SURE_DEVICE Real bias_of(const sure_bias_act_problem &p, int64_t channel) {
  return p.bias ? read_only((const Real *)p.bias + channel) : (Real)-0.0;
}

/* Handles the packs of N at `first + i * step` for i < count <= DEPTH. Returns the results' sum. */
template <int N, class T>
SURE_DEVICE real_of<T> activate(const sure_bias_act_problem &p, int64_t first, int64_t step,
                                int count, real_of<T> bias) {
  using Real = real_of<T>;
  pack<Real, N> x[DEPTH] = {}, signs[DEPTH] = {};
  SURE_UNROLL for (int i = 0; i < DEPTH; i++) {
    if (i >= count)
      continue;
    const pack<Real, N> values = load_pack<N>((const T *)p.input + first + i * step);
    x[i] = values;
    if (p.reference) {
      const pack<Real, N> given = load_pack<N>((const T *)p.reference + first + i * step);
      signs[i] = given;
    }
  }
  Real sum = 0;
  SURE_UNROLL for (int i = 0; i < DEPTH; i++) {
    if (i >= count)
      continue;
    SURE_UNROLL for (int k = 0; k < N; k++) {
      const Real value = x[i].of[k] + bias, sign = p.reference ? signs[i].of[k] : value;
      x[i].of[k] = value * (sign > 0 ? (Real)p.positive : (Real)p.negative);
      sum += x[i].of[k];
    }
    if (p.out)
      store_pack<N>((T *)p.out + first + i * step, x[i]);
  }
  return sum;
}

template <int N, class T>
sure_status by_planes(sure_context *ctx, const sure_bias_act_problem &p, int64_t pieces,
                      real_of<T> *partials) {
  using Real = real_of<T>;
  return for_each_warp(ctx, p.outer * p.channels * pieces, [=] __device__(int64_t item) {
    const int64_t plane = item / pieces, start = item % pieces * PIECE;
    const int length = (int)sure_min(PIECE, p.inner - start);
    const Real bias = bias_of<Real>(p, plane % p.channels);
    Real sum = 0;
    for (int at = lane_id() * N; at < length; at += DEPTH * WARP * N)
      sum += activate<N, T>(p, plane * p.inner + start + at, WARP * N,
                            (length - at + WARP * N - 1) / (WARP * N), bias);
    if (partials) {
      sum = warp_reduce(sum, plus());
      if (lane_id() == 0)
        partials[item] = sum;
    }
  });
}

template <class T>
sure_status by_columns(sure_context *ctx, const sure_bias_act_problem &p, int64_t groups,
                       real_of<T> *partials) {
  using Real = real_of<T>;
  const int64_t width = p.channels * p.inner;
  return for_each(ctx, groups * width, [=] __device__(int64_t item) {
    const int64_t column = item % width, top = item / width * BLOCK_ROWS;
    const int rows = (int)sure_min(BLOCK_ROWS, p.outer - top);
    const Real bias = bias_of<Real>(p, column / p.inner);
    Real sum = 0;
    for (int row = 0; row < rows; row += DEPTH)
      sum += activate<1, T>(p, (top + row) * width + column, width, rows - row, bias);
    if (partials)
      partials[item] = sum;
  });
}

template <class Real>
sure_status merge_partials(sure_context *ctx, const sure_bias_act_problem &p, int64_t groups,
                           int64_t pieces, const Real *partials) {
  return for_each_warp(ctx, p.channels, [=] __device__(int64_t channel) {
    double total = 0;
    for (int64_t i = lane_id(); i < groups * pieces; i += WARP)
      total += (double)partials[(i / pieces * p.channels + channel) * pieces + i % pieces];
    total = warp_reduce(total, plus());
    if (lane_id() == 0)
      ((Real *)p.sums)[channel] = (Real)total;
  });
}

template <class T> sure_status run_as(sure_context *ctx, const sure_bias_act_problem &p) {
  const bool is_small = p.inner < SMALL_PLANE;
  const int64_t groups = is_small ? sure_ceil_div(p.outer, BLOCK_ROWS) : p.outer;
  const int64_t pieces = is_small ? p.inner : sure_ceil_div(p.inner, PIECE);
  real_of<T> *partials = nullptr;
  if (p.sums)
    SURE_TRY(scratch(ctx, &partials, groups * p.channels * pieces));
  const bool is_aligned = splits_into_packs<PACK<T>>((const T *)p.input, p.inner) &&
                          splits_into_packs<PACK<T>>((const T *)p.reference, p.inner) &&
                          splits_into_packs<PACK<T>>((const T *)p.out, p.inner);
  SURE_TRY((is_small     ? by_columns<T>(ctx, p, groups, partials)
            : is_aligned ? by_planes<PACK<T>, T>(ctx, p, pieces, partials)
                         : by_planes<1, T>(ctx, p, pieces, partials)));
  return p.sums ? merge_partials(ctx, p, groups, pieces, partials) : SURE_OK;
}

sure_status run(sure_context *ctx, const sure_bias_act_problem *problem) {
  return SURE_BY_STORED_FLOAT(problem->dtype, run_as, ctx, *problem);
}

const sure_bias_act_kernels kernels = {run};
SURE_CUDA_KERNELS(bias_act, kernels);

} // namespace
} // namespace sure::filters
