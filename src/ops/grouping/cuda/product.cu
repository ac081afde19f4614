/* The CUDA kernels that take dot products, with the formulas of cpu/product.c. A group of 1 to
 * 32 threads of a warp owns one sum, and reduces it by shuffles. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/grouping/kernels.h"
}

namespace sure {
namespace {

constexpr int TERMS_PER_LANE = 4, SECTOR = 8, BLOCK_ROWS = 64;

/* The threads that share a sum: a power of 2 that leaves each at least TERMS_PER_LANE terms. */
int group_size_for(int64_t terms) {
  int group_size = 1;
  while (group_size < WARP && 2 * group_size * TERMS_PER_LANE <= terms)
    group_size *= 2;
  return group_size;
}

/* out[i] = the sum of partial(i, lane) over a group of lanes. */
template <class Real, class Partial>
sure_status sum_by_groups(sure_context *ctx, int64_t count, int group_size, Real *out,
                          Partial partial) {
  const int groups_per_warp = WARP / group_size;
  return for_each_warp(ctx, sure_ceil_div(count, groups_per_warp), [=] __device__(int64_t warp) {
    const int64_t i = warp * groups_per_warp + lane_id() / group_size;
    const int lane = lane_id() % group_size;
    const Real sum = warp_reduce(i < count ? partial(i, lane) : (Real)0, plus(), group_size);
    if (i < count && lane == 0)
      out[i] = sum;
  });
}

template <class Real>
sure_status aggregation_gradients_as(sure_context *ctx, const sure_aggregation_inputs *inputs,
                                     const sure_tensor *grad, const sure_tensor *grad_position,
                                     const sure_tensor *grad_weight) {
  const sure_tensor index = inputs->index;
  const sure_tensor position = inputs->position ? *inputs->position : sure_tensor{};
  const Real *dy = (const Real *)grad->data, *features = (const Real *)inputs->features.data;
  const Real *weight = (const Real *)inputs->weight.data;
  const int64_t k = index.shape[1], channels = grad->shape[1], w = inputs->weight.shape[2];
  Real *position_out = grad_position ? (Real *)grad_position->data : nullptr;
  SURE_TRY(for_each(ctx, grad_position ? sure_numel(grad_position) : 0, [=] __device__(int64_t i) {
    const int64_t edge = i / channels, j = i - edge * channels;
    position_out[i] = dy[edge / k * channels + j] * weight[edge * w + j % w];
  }));
  if (!grad_weight)
    return SURE_OK;
  /* From SECTOR weights on, a thread for each weight already reads whole memory sectors. */
  const int group_size = w < SECTOR ? group_size_for(channels / w) : 1;
  return sum_by_groups(
      ctx, sure_numel(grad_weight), group_size, (Real *)grad_weight->data,
      [=] __device__(int64_t i, int lane) {
        const int64_t edge = i / w, query = edge / k, row = sure_index_at(&index, edge);
        const int64_t offset = query * position.stride[0] + (edge - query * k) * position.stride[1];
        Real sum = 0;
        for (int64_t j = i - edge * w + lane * w; j < channels; j += group_size * w) {
          Real value = row < 0 ? 0 : features[row * channels + j];
          if (position.data)
            value += load_as<Real>(position, offset + j * position.stride[2]);
          sum = fma(dy[query * channels + j], value, sum);
        }
        return sum;
      });
}

sure_status aggregation_gradients(sure_context *ctx, const sure_aggregation_inputs *inputs,
                                  const sure_tensor *grad, const sure_tensor *grad_position,
                                  const sure_tensor *grad_weight) {
  return SURE_BY_FLOAT(grad->dtype, aggregation_gradients_as, ctx, inputs, grad, grad_position,
                       grad_weight);
}

template <class Real>
sure_status edge_dot_as(sure_context *ctx, const sure_relation_inputs *inputs,
                        const sure_tensor *out) {
  const sure_tensor target = inputs->target, source = inputs->source;
  const Real *queries = (const Real *)inputs->query.data, *keys = (const Real *)inputs->key.data;
  const Real *weight = inputs->weight ? (const Real *)inputs->weight->data : nullptr;
  const int64_t heads = inputs->key.shape[1], channels = inputs->key.shape[2];
  const int group_size = group_size_for(channels);
  return sum_by_groups(
      ctx, sure_numel(out), group_size, (Real *)out->data, [=] __device__(int64_t i, int lane) {
        const int64_t edge = i / heads, head = i - edge * heads;
        const Real *query = queries + (sure_index_at(&target, edge) * heads + head) * channels;
        const Real *key = keys + (sure_index_at(&source, edge) * heads + head) * channels;
        Real sum = 0;
        for (int64_t j = lane; j < channels; j += group_size)
          sum = weight ? fma(query[j] * key[j], weight[j], sum) : fma(query[j], key[j], sum);
        return sum;
      });
}

sure_status edge_dot(sure_context *ctx, const sure_relation_inputs *inputs,
                     const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, edge_dot_as, ctx, inputs, out);
}

template <class Real>
sure_status scale_columns_as(sure_context *ctx, const sure_tensor *t, const sure_tensor *factors) {
  Real *values = (Real *)t->data;
  const Real *by = (const Real *)factors->data;
  const int64_t columns = factors->shape[0];
  return for_each(ctx, sure_numel(t), [=] __device__(int64_t i) { values[i] *= by[i % columns]; });
}

sure_status scale_columns(sure_context *ctx, const sure_tensor *t, const sure_tensor *factors) {
  return SURE_BY_FLOAT(t->dtype, scale_columns_as, ctx, t, factors);
}

/* A thread sums one column of a block of rows. A recursive call, with no `b`, sums the blocks. */
template <class Real>
sure_status dot_blocks(sure_context *ctx, const void *a, const void *b, int64_t rows,
                       int64_t columns, void *out) {
  const int64_t blocks = sure_ceil_div(rows, BLOCK_ROWS);
  const Real *left = (const Real *)a, *right = (const Real *)b;
  Real *sums = (Real *)out;
  if (blocks > 1)
    SURE_TRY(scratch(ctx, &sums, blocks * columns));
  SURE_TRY(for_each(ctx, blocks * columns, [=] __device__(int64_t i) {
    const int64_t first = i / columns * BLOCK_ROWS, end = sure_min(first + BLOCK_ROWS, rows);
    Real sum = 0;
    for (int64_t at = first * columns + i % columns; at < end * columns; at += columns)
      sum = right ? fma(left[at], right[at], sum) : sum + left[at];
    sums[i] = sum;
  }));
  return blocks > 1 ? dot_blocks<Real>(ctx, sums, nullptr, blocks, columns, out) : SURE_OK;
}

sure_status dot_columns(sure_context *ctx, const sure_tensor *a, const sure_tensor *b,
                        const sure_tensor *out) {
  const int64_t columns = out->shape[0];
  return SURE_BY_FLOAT(out->dtype, dot_blocks, ctx, a->data, b->data, sure_numel(a) / columns,
                       columns, out->data);
}

const sure_edge_product_kernels kernels = {aggregation_gradients, edge_dot, scale_columns,
                                           dot_columns};
SURE_CUDA_KERNELS(edge_product, kernels);

} // namespace
} // namespace sure
