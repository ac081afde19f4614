/* The CUDA kernels that write one row or value for each edge, with the formulas of cpu/gather.c.
 * A thread owns one element of the result; in a plain copy up to 16 bytes, and for weights one
 * query. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/grouping/formulas.h"
#include "ops/grouping/kernels.h"
}

namespace sure {
namespace {

/* Copies whole rows, in the widest accesses that their alignment allows. */
sure_status copy_rows(sure_context *ctx, const sure_tensor *features, const sure_tensor index,
                      char *out) {
  const char *table = (const char *)features->data;
  const int64_t row_bytes = features->shape[1] * sure_dtype_size(features->dtype);
  const uint64_t bits = (uint64_t)row_bytes | (uintptr_t)table | (uintptr_t)out | 16;
  const int64_t bytes = INT64_C(1) << __builtin_ctzll(bits), pieces = row_bytes / bytes;
  return for_each(ctx, sure_numel(&index) * pieces, [=] __device__(int64_t i) {
    const int64_t edge = i / pieces, row = sure_index_at(&index, edge);
    const char *from = row < 0 ? nullptr : table + row * row_bytes + (i - edge * pieces) * bytes;
    move_bytes(out + i * bytes, from, bytes);
  });
}

template <class Real>
sure_status group_as(sure_context *ctx, const sure_tensor *features, const sure_tensor index,
                     const sure_tensor *points, const sure_tensor *centers,
                     const sure_tensor *out) {
  const Real *table = features ? (const Real *)features->data : nullptr;
  const Real *to = (const Real *)points->data, *from = (const Real *)centers->data;
  Real *result = (Real *)out->data;
  const int64_t k = index.shape[1], dims = points->shape[1], width = out->shape[2];
  return for_each(ctx, sure_numel(out), [=] __device__(int64_t i) {
    const int64_t edge = i / width, j = i - edge * width, row = sure_index_at(&index, edge);
    if (row < 0)
      result[i] = 0;
    else if (j < dims)
      result[i] = to[row * dims + j] - from[edge / k * dims + j];
    else
      result[i] = table[row * (width - dims) + j - dims];
  });
}

sure_status group(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                  const sure_tensor *points, const sure_tensor *centers, const sure_tensor *out) {
  return points ? SURE_BY_FLOAT(out->dtype, group_as, ctx, features, *index, points, centers, out)
                : copy_rows(ctx, features, *index, (char *)out->data);
}

template <class Real>
sure_status subtract_as(sure_context *ctx, const sure_tensor *centers, const sure_tensor *features,
                        const sure_tensor index, const sure_tensor *out) {
  const Real *own = (const Real *)centers->data, *table = (const Real *)features->data;
  Real *result = (Real *)out->data;
  const int64_t k = index.shape[1], width = out->shape[2];
  return for_each(ctx, sure_numel(out), [=] __device__(int64_t i) {
    const int64_t edge = i / width, j = i - edge * width, row = sure_index_at(&index, edge);
    result[i] = own[edge / k * width + j] - (row < 0 ? 0 : table[row * width + j]);
  });
}

sure_status subtract(sure_context *ctx, const sure_tensor *centers, const sure_tensor *features,
                     const sure_tensor *index, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, subtract_as, ctx, centers, features, *index, out);
}

sure_status refuse_distance(sure_context *ctx, const fault_details &found) {
  const sure_tensor index = sure_view(nullptr, SURE_I64, 2, found.integers + 1);
  return sure_report_bad_distance(ctx, &index, found.integers[0], found.reals[0]);
}

sure_status check_distances(sure_context *ctx, const sure_tensor index,
                            const sure_tensor distances) {
  return check_each(
      ctx, sure_numel(&index), refuse_distance,
      [=] __device__(int64_t e) { return !(sure_distance_at(&index, &distances, e) >= 0); },
      [=] __device__(int64_t e) {
        return fault_details{{e, index.shape[0], index.shape[1]},
                             {sure_distance_at(&index, &distances, e)}};
      });
}

template <class Real>
sure_status idw_weights_as(sure_context *ctx, const sure_tensor index, const sure_tensor distances,
                           double power, void *weights) {
  const int64_t k = index.shape[1];
  return for_each(ctx, index.shape[0], [=] __device__(int64_t query) {
    Real *weight = (Real *)weights + query * k;
    double nearest = INFINITY, total = 0;
    for (int64_t s = 0; s < k; s++)
      nearest = fmin(nearest, sure_distance_at(&index, &distances, query * k + s));
    for (int64_t s = 0; s < k; s++) {
      const double distance = sure_distance_at(&index, &distances, query * k + s);
      weight[s] = distance < INFINITY ? (Real)sure_relative_weight(distance, nearest, power) : 0;
      total += weight[s];
    }
    const Real scale = total > 0 ? (Real)(1 / total) : 0;
    for (int64_t s = 0; s < k; s++)
      weight[s] *= scale;
  });
}

sure_status idw_weights(sure_context *ctx, const sure_tensor *index, const sure_tensor *distances,
                        double power, const sure_tensor *weight) {
  SURE_TRY(check_distances(ctx, *index, *distances));
  return SURE_BY_FLOAT(weight->dtype, idw_weights_as, ctx, *index, *distances, power, weight->data);
}

sure_status dilate(sure_context *ctx, const sure_tensor *given, int64_t dilation,
                   const sure_tensor *result) {
  const sure_tensor index = *given, out = *result;
  const int64_t row_length = index.shape[1], k = out.shape[1];
  return for_each(ctx, sure_numel(&out), [=] __device__(int64_t e) {
    const int64_t first = e / k * row_length;
    int64_t count = row_length;
    while (count > 0 && sure_index_at(&index, first + count - 1) < 0)
      count--;
    store<int64_t>(
        out, e,
        count ? sure_index_at(&index, first + sure_dilated_rank(e % k, k, dilation, count)) : -1);
  });
}

const sure_edge_gather_kernels kernels = {group, subtract, idw_weights, dilate};
SURE_CUDA_KERNELS(edge_gather, kernels);

} // namespace
} // namespace sure
