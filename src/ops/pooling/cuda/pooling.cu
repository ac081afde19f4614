/* The shared MLP layer on a GPU. The linear map and its gradients are GEMMs on whole tensors, so
 * the activations and, with pooling, Y and dY lie in scratch memory. No sum is atomic. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/pooling/kernels.h"
}

namespace sure::pooling {
namespace {

constexpr int64_t MOST_BLOCKS = 1024, LEAST_BLOCK_ROWS = 32;

/* The first two stages, for one element. */
template <class Real> struct activation {
  const Real *input, *mean, *variance, *norm_weight, *norm_bias;
  Real eps, slope;

  explicit activation(const sure_mlp_layer &layer)
      : input((const Real *)layer.input.data), mean((const Real *)layer.mean.data),
        variance((const Real *)layer.variance.data),
        norm_weight((const Real *)layer.norm_weight.data),
        norm_bias((const Real *)layer.norm_bias.data), eps((Real)layer.eps),
        slope((Real)layer.negative_slope) {}

  SURE_DEVICE Real inverse_deviation(int64_t k) const { return 1 / sqrt(variance[k] + eps); }
  SURE_DEVICE Real scale(int64_t k) const {
    return mean ? inverse_deviation(k) * (norm_weight ? norm_weight[k] : 1) : 1;
  }
  SURE_DEVICE Real centred(int64_t at, int64_t k) const { return input[at] - (mean ? mean[k] : 0); }
  SURE_DEVICE Real normalized(int64_t at, int64_t k) const {
    return fma(centred(at, k), scale(k), norm_bias ? norm_bias[k] : Real(0));
  }
  SURE_DEVICE Real times_slope(Real v, Real z) const {
    return slope == 0 ? (z <= 0 ? 0 : v) : (z > 0 ? v : v * slope);
  }
};

struct two_sums {
  double first, second;
};

/* Calls finish(c, the sum over rows of term(row * channels + c, c)). A thread adds one channel of
 * one block of rows, so that a warp reads adjacent elements; then a warp adds the blocks. */
template <class Term, class Finish>
sure_status column_sums(sure_context *ctx, int64_t rows, int64_t channels, Term term,
                        Finish finish) {
  const int64_t block_rows = sure_max(sure_ceil_div(rows, MOST_BLOCKS), LEAST_BLOCK_ROWS);
  const int64_t blocks = sure_ceil_div(rows, block_rows);
  two_sums *partials;
  SURE_TRY(scratch(ctx, &partials, blocks * channels));
  SURE_TRY(for_each(ctx, blocks * channels, [=] __device__(int64_t i) {
    const int64_t first = i / channels * block_rows, c = i % channels;
    two_sums sums = {0, 0};
    for (int64_t row = first; row < sure_min(first + block_rows, rows); row++) {
      const two_sums terms = term(row * channels + c, c);
      sums.first += terms.first, sums.second += terms.second;
    }
    partials[i] = sums;
  }));
  return for_each_warp(ctx, channels, [=] __device__(int64_t c) {
    two_sums sums = {0, 0};
    for (int64_t block = lane_id(); block < blocks; block += WARP) {
      sums.first += partials[block * channels + c].first;
      sums.second += partials[block * channels + c].second;
    }
    sums = {warp_reduce(sums.first, plus()), warp_reduce(sums.second, plus())};
    if (lane_id() == 0)
      finish(c, sums);
  });
}

/* Sums are taken about the first row, which keeps the variance of data far from 0. */
template <class Real> sure_status moments_as(sure_context *ctx, const sure_mlp_layer &layer) {
  const Real *x = (const Real *)layer.input.data;
  Real *mean = (Real *)layer.mean.data, *variance = (Real *)layer.variance.data;
  const int64_t rows = layer.rows;
  return column_sums(
      ctx, rows, layer.in_channels,
      [=] __device__(int64_t at, int64_t k) {
        const double gap = (double)x[at] - (double)x[k];
        return two_sums{gap, gap * gap};
      },
      [=] __device__(int64_t k, two_sums sums) {
        const double count = (double)sure_max(rows, 1), gap = sums.first / count;
        const double spread = sums.second / count - gap * gap;
        mean[k] = (Real)(gap + (rows ? (double)x[k] : 0));
        variance[k] = (Real)(spread < 0 ? 0 : spread);
      });
}

/* A contiguous [rows, columns] matrix as a batch of one, or its transpose. */
template <class Real>
sure_tensor matrix(sure_context *ctx, const Real *data, int64_t rows, int64_t columns,
                   bool transposed = false) {
  sure_tensor t = {};
  t.data = (void *)data, t.dtype = dtype_of<Real>, t.device = ctx->device, t.ndim = 3;
  t.shape[0] = 1, t.shape[1 + transposed] = rows, t.shape[2 - transposed] = columns;
  t.stride[0] = rows * columns, t.stride[1 + transposed] = columns, t.stride[2 - transposed] = 1;
  return t;
}

template <class Real>
sure_status activate(sure_context *ctx, const sure_mlp_layer &layer, Real *a) {
  const activation<Real> f(layer);
  const int64_t channels = layer.in_channels;
  return for_each(ctx, layer.rows * channels, [=] __device__(int64_t at) {
    const Real z = f.normalized(at, at % channels);
    a[at] = f.times_slope(z, z);
  });
}

/* Points `*a` at the activations, which may be the input itself. */
template <class Real>
sure_status find_activations(sure_context *ctx, const sure_mlp_layer &layer, const Real **a) {
  *a = (const Real *)layer.input.data;
  if (!layer.mean.dtype && layer.negative_slope == 1)
    return SURE_OK;
  Real *computed;
  SURE_TRY(scratch(ctx, &computed, layer.rows * layer.in_channels));
  *a = computed;
  return activate(ctx, layer, computed);
}

template <class Real>
sure_status pool(sure_context *ctx, const sure_mlp_layer &layer, const Real *y,
                 const sure_mlp_results &results) {
  const int64_t rows = layer.rows, channels = layer.out_channels, words = layer.words;
  const int64_t *index = (const int64_t *)layer.index.data, *offsets, *order;
  const Real *bias = (const Real *)layer.bias.data;
  Real *out = (Real *)results.out.data, *counts = (Real *)results.counts.data;
  uint64_t *winners = (uint64_t *)results.winners.data, *keys;
  const bool zero_ties = layer.zero_ties;
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t e) { keys[e] = (uint64_t)index[e]; }));
  SURE_TRY(group_by_key(ctx, keys, rows, layer.groups, &offsets, &order));
  SURE_TRY(for_each(ctx, layer.groups * channels, [=] __device__(int64_t at) {
    const int64_t g = at / channels, c = at % channels, end = offsets[g + 1];
    Real top = offsets[g] < end ? -(Real)INFINITY : 0;
    int64_t count = 0;
    for (int64_t p = offsets[g]; p < end; p++) {
      const Real value = y[order[p] * channels + c] + (bias ? bias[c] : 0);
      if (value > top || value != value)
        top = value, count = 0;
      count += value == top;
    }
    out[at] = top;
    counts[at] = (Real)(count + (zero_ties && top == 0));
  }));
  return for_each_warp(ctx, rows * words, [=] __device__(int64_t at) {
    const int64_t e = at / words;
    uint64_t bits = 0;
    for (int shift = 0; shift < SURE_WINNERS_PER_WORD; shift += WARP) {
      const int64_t c = at % words * SURE_WINNERS_PER_WORD + shift + lane_id();
      const bool wins = c < channels &&
                        y[e * channels + c] + (bias ? bias[c] : 0) == out[index[e] * channels + c];
      bits |= (uint64_t)ballot(wins) << shift;
    }
    if (lane_id() == 0)
      winners[at] = bits;
  });
}

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_mlp_layer &layer,
                       const sure_mlp_results &results) {
  const int64_t rows = layer.rows, in = layer.in_channels, channels = layer.out_channels;
  Real *y = (Real *)results.out.data;
  if (!layer.weight.dtype && !layer.index.dtype)
    return activate(ctx, layer, y);
  const Real *a, *bias = (const Real *)layer.bias.data;
  SURE_TRY(find_activations(ctx, layer, &a));
  if (!layer.weight.dtype)
    return pool(ctx, layer, a, results);
  if (layer.index.dtype)
    SURE_TRY(scratch(ctx, &y, sure_size_mul(rows, channels)));
  if (rows > 0)
    SURE_TRY(multiply(ctx, matrix(ctx, y, rows, channels), matrix(ctx, a, rows, in),
                      matrix(ctx, (const Real *)layer.weight.data, channels, in, true), false));
  if (layer.index.dtype)
    return pool(ctx, layer, (const Real *)y, results);
  return for_each(ctx, bias ? rows * channels : 0,
                  [=] __device__(int64_t at) { y[at] += bias[at % channels]; });
}

/* Points `*grad` at dY, given that it points at the gradient of the maxima. */
template <class Real>
sure_status unpool(sure_context *ctx, const sure_mlp_layer &layer, const sure_mlp_results &results,
                   const Real **grad) {
  const int64_t channels = layer.out_channels, words = layer.words, groups = layer.groups;
  const int64_t *index = (const int64_t *)layer.index.data;
  const uint64_t *winners = (const uint64_t *)results.winners.data;
  const Real *grad_out = *grad, *counts = (const Real *)results.counts.data;
  Real *grad_y;
  SURE_TRY(scratch(ctx, &grad_y, sure_size_mul(layer.rows, channels)));
  *grad = grad_y;
  return for_each(ctx, layer.rows * channels, [=] __device__(int64_t at) {
    const int64_t e = at / channels, c = at % channels, from = index[e] * channels + c;
    const uint64_t word = winners[e * words + c / SURE_WINNERS_PER_WORD];
    const Real wins = (Real)(word >> c % SURE_WINNERS_PER_WORD & 1);
    grad_y[at] = sure_in_range(index[e], groups) ? wins * (grad_out[from] / counts[from]) : 0;
  });
}

/* Writes the gradients of the weight and the bias, and takes `*grad` from dY to dA. */
template <class Real>
sure_status linear_backward(sure_context *ctx, const sure_mlp_layer &layer,
                            const sure_mlp_gradients &grads, bool needs_grad_a, const Real **grad) {
  const int64_t rows = layer.rows, in = layer.in_channels, out = layer.out_channels;
  const Real *grad_y = *grad, *a;
  if (Real *grad_bias = (Real *)grads.bias.data)
    SURE_TRY(column_sums(
        ctx, rows, out,
        [=] __device__(int64_t at, int64_t) { return two_sums{(double)grad_y[at], 0}; },
        [=] __device__(int64_t c, two_sums sums) { grad_bias[c] = (Real)sums.first; }));
  if (Real *grad_weight = (Real *)grads.weight.data) {
    Real *product; /* A failed check does not stop the host's GEMM, so that writes no result. */
    SURE_TRY(scratch(ctx, &product, out * in));
    SURE_TRY(find_activations(ctx, layer, &a));
    if (rows > 0)
      SURE_TRY(multiply(ctx, matrix(ctx, product, out, in), matrix(ctx, grad_y, rows, out, true),
                        matrix(ctx, a, rows, in), false));
    SURE_TRY(for_each(ctx, out * in,
                      [=] __device__(int64_t at) { grad_weight[at] = rows ? product[at] : 0; }));
  }
  if (!needs_grad_a || rows == 0)
    return SURE_OK;
  Real *grad_a;
  SURE_TRY(scratch(ctx, &grad_a, rows * in));
  *grad = grad_a;
  return multiply(ctx, matrix(ctx, grad_a, rows, in), matrix(ctx, grad_y, rows, out),
                  matrix(ctx, (const Real *)layer.weight.data, out, in), false);
}

template <class Real>
sure_status norm_backward(sure_context *ctx, const sure_mlp_layer &layer,
                          const sure_mlp_gradients &grads, const Real *grad_a) {
  const activation<Real> f(layer);
  const int64_t rows = layer.rows, channels = layer.in_channels;
  Real *grad_x = (Real *)grads.input.data, *grad_gain = (Real *)grads.norm_weight.data;
  Real *grad_shift = (Real *)grads.norm_bias.data, *owed = nullptr;
  const bool batch_statistics = layer.batch_statistics;
  if (layer.mean.dtype) {
    SURE_TRY(scratch(ctx, &owed, 2 * channels));
    SURE_TRY(column_sums(
        ctx, rows, channels,
        [=] __device__(int64_t at, int64_t k) {
          const Real grad_z = f.times_slope(grad_a[at], f.normalized(at, k));
          return two_sums{(double)grad_z, (double)(grad_z * f.centred(at, k))};
        },
        [=] __device__(int64_t k, two_sums sums) {
          const double inverse = f.inverse_deviation(k), count = (double)sure_max(rows, 1);
          owed[2 * k] = (Real)(sums.first / count);
          owed[2 * k + 1] = (Real)(sums.second * inverse * inverse / count);
          if (grad_gain)
            grad_gain[k] = (Real)(sums.second * inverse);
          if (grad_shift)
            grad_shift[k] = (Real)sums.first;
        }));
  }
  return for_each(ctx, grad_x ? rows * channels : 0, [=] __device__(int64_t at) {
    const int64_t k = at % channels;
    Real grad_z = f.times_slope(grad_a[at], f.normalized(at, k));
    if (batch_statistics)
      grad_z -= fma(f.centred(at, k), owed[2 * k + 1], owed[2 * k]);
    grad_x[at] = grad_z * f.scale(k);
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_mlp_layer &layer,
                        const sure_mlp_results &results, const sure_mlp_gradients &grads) {
  const bool needs_grad_a = grads.input.dtype || grads.norm_weight.dtype || grads.norm_bias.dtype;
  const Real *grad = (const Real *)results.out.data;
  if (layer.index.dtype)
    SURE_TRY(unpool(ctx, layer, results, &grad));
  if (layer.weight.dtype)
    SURE_TRY(linear_backward(ctx, layer, grads, needs_grad_a, &grad));
  return needs_grad_a ? norm_backward(ctx, layer, grads, grad) : SURE_OK;
}

sure_status moments(sure_context *ctx, const sure_mlp_layer *layer) {
  return SURE_BY_FLOAT(layer->input.dtype, moments_as, ctx, *layer);
}

sure_status forward(sure_context *ctx, const sure_mlp_layer *layer,
                    const sure_mlp_results *results) {
  return SURE_BY_FLOAT(layer->input.dtype, forward_as, ctx, *layer, *results);
}

sure_status backward(sure_context *ctx, const sure_mlp_layer *layer,
                     const sure_mlp_results *results, const sure_mlp_gradients *grads) {
  skip_repeated_checks(ctx);
  return SURE_BY_FLOAT(layer->input.dtype, backward_as, ctx, *layer, *results, *grads);
}

const sure_pooling_kernels kernels = {moments, forward, backward};
SURE_CUDA_KERNELS(pooling, kernels);

} // namespace
} // namespace sure::pooling
