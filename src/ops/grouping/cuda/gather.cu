/* The CUDA kernels that write one row or value for each edge, with the formulas of cpu/gather.c.
 * A thread owns a few elements or packs of the result, and for weights one query. */
#include "cuda/arrays.cuh"
#include "cuda/rows.cuh"
extern "C" {
#include "ops/grouping/formulas.h"
#include "ops/grouping/kernels.h"
}

namespace sure {
namespace {

index_list list_of(const sure_tensor *index) { return {index->data, 1, index->dtype}; }

template <class Real>
sure_status group_as(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                     const sure_tensor *points, const sure_tensor *centers,
                     const sure_tensor *out) {
  const Real *table = features ? (const Real *)features->data : nullptr;
  const Real *to = (const Real *)points->data, *from = (const Real *)centers->data;
  const index_list rows = list_of(index);
  const int64_t k = index->shape[1], dims = points->shape[1], width = out->shape[2];
  return generate_rows(ctx, (Real *)out->data, sure_numel(index), width,
                       [=] __device__(int64_t edge, int64_t j) -> Real {
                         const int64_t row = rows[edge];
                         if (row < 0)
                           return 0;
                         return j < dims ? read_only(to + row * dims + j) -
                                               read_only(from + edge / k * dims + j)
                                         : read_only(table + row * (width - dims) + j - dims);
                       });
}

sure_status group(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                  const sure_tensor *points, const sure_tensor *centers, const sure_tensor *out) {
  if (points)
    return SURE_BY_FLOAT(out->dtype, group_as, ctx, features, index, points, centers, out);
  const int64_t bytes = features->shape[1] * sure_dtype_size(features->dtype);
  return gather_rows(ctx, out->data, {features->data, features->shape[0], bytes, bytes},
                     list_of(index), sure_numel(index));
}

template <int N, class Real>
sure_status subtract_packs(sure_context *ctx, const Real *own, const Real *table,
                           const sure_tensor *index, const sure_tensor *out) {
  const index_list rows = list_of(index);
  const int64_t k = index->shape[1], width = out->shape[2];
  return generate_rows(ctx, (pack<Real, N> *)out->data, sure_numel(index), width / N,
                       [=] __device__(int64_t edge, int64_t j) {
                         const int64_t row = rows[edge];
                         pack<Real, N> result = load_pack<N>(own + edge / k * width + j * N),
                                       other = {};
                         if (row >= 0)
                           other = load_pack<N>(table + row * width + j * N);
                         SURE_UNROLL for (int c = 0; c < N; c++) result.of[c] -= other.of[c];
                         return result;
                       });
}

template <class Real>
sure_status subtract_as(sure_context *ctx, const sure_tensor *centers, const sure_tensor *features,
                        const sure_tensor *index, const sure_tensor *out) {
  constexpr int N = PACK<Real>;
  const Real *own = (const Real *)centers->data, *table = (const Real *)features->data;
  const int64_t width = out->shape[2];
  return splits_into_packs<N>(own, width) && splits_into_packs<N>(table, width) &&
                 splits_into_packs<N>((const Real *)out->data, width)
             ? subtract_packs<N>(ctx, own, table, index, out)
             : subtract_packs<1>(ctx, own, table, index, out);
}

sure_status subtract(sure_context *ctx, const sure_tensor *centers, const sure_tensor *features,
                     const sure_tensor *index, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, subtract_as, ctx, centers, features, index, out);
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
