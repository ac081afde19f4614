/* A sure_edge_sum on CUDA: a sparse-dense product.
 *
 *     Strategy   A thread owns                               Chosen for
 *     by query   an output element, and adds its k edges     no `target`
 *     by target  an output element, after a sort by target   deterministic mode
 *     atomic     a column of an edge                         the rest
 *
 * Aligned float32 columns go four to a thread. */
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/grouping/kernels.h"
}

namespace sure {
namespace {

/* With more edges the atomics are float64, since one row might get too many terms for float32. */
constexpr int64_t MAX_FLOAT_ATOMICS = 1 << 23;

/* A sure_edge_sum that a kernel can capture by value. Absent operands have no data. A thread takes
 * N neighbouring columns, and if N > 1, `values` holds packs of Real. */
template <int N, class Real> struct terms {
  using sums = pack<Real, N>;
  sure_tensor source, values;
  const Real *table, *weight;
  int64_t k, width, weight_width, repeat;
  bool keeps_padding;
  Real sign;

  /* A row, the first of a thread's columns, and where each of those finds its weight. */
  struct place {
    int64_t row, column, weight_column[N];
  };

  SURE_DEVICE place place_of(int64_t i) const {
    place at = {i * N / width};
    at.column = i * N - at.row * width;
    SURE_UNROLL for (int c = 0; c < N; c++) {
      at.weight_column[c] = weight_width > 1 ? (at.column + c) / repeat % weight_width : 0;
    }
    return at;
  }

  SURE_DEVICE sums values_at(int64_t offset) const {
    if constexpr (N == 1)
      return {load_as<Real>(values, offset)};
    else
      return load_pack<N>((const Real *)values.data + offset);
  }

  /* `sum` plus the terms of the edge at (query, slot). */
  SURE_DEVICE sums add(sums sum, int64_t query, int64_t slot, const place &at) const {
    const int64_t edge = query * k + slot, row = source.data ? sure_index_at(&source, edge) : query;
    if (row < 0 && !keeps_padding)
      return sum;
    sums term = {}, own = {};
    if (table && row >= 0)
      term = load_pack<N>(table + row * width + at.column);
    if (values.data)
      own = values_at(query * values.stride[0] + slot * values.stride[1] +
                      at.column * values.stride[2]);
    SURE_UNROLL for (int c = 0; c < N; c++) {
      const Real factor =
          weight ? read_only(weight + edge * weight_width + at.weight_column[c]) : sign;
      sum.of[c] = fma(term.of[c] + own.of[c], factor, sum.of[c]);
    }
    return sum;
  }

  /* Stores add(sum, entry) over [first, last), taken in blocks that are merged in float64. */
  template <class Add>
  static SURE_DEVICE void sum_blocks(Real *out, int64_t first, int64_t last, Add add) {
    double totals[N] = {};
    sums sum = {};
    for (int64_t entry = first; entry < last;) {
      sum = {};
#pragma unroll 2
      for (const int64_t stop = sure_min(entry + SURE_EDGE_BLOCK, last); entry < stop; entry++)
        sum = add(sum, entry);
      SURE_UNROLL for (int c = 0; c < N; c++) totals[c] += sum.of[c];
    }
    SURE_UNROLL for (int c = 0; c < N; c++) sum.of[c] = (Real)totals[c];
    store_pack<N>(out, sum);
  }
};

template <int N, class Real>
sure_status sum_by_query(sure_context *ctx, const terms<N, Real> t, int64_t rows, Real *out) {
  return for_each(ctx, rows * t.width / N, [=] __device__(int64_t i) {
    const auto at = t.place_of(i);
    t.sum_blocks(out + i * N, 0, t.k, [&](const pack<Real, N> &sum, int64_t slot) {
      return t.add(sum, at.row, slot, at);
    });
  });
}

template <int N, class Real, class Total>
sure_status add_atomically(sure_context *ctx, const terms<N, Real> t, const sure_tensor target,
                           int64_t edges, Total *out) {
  return for_each(ctx, sure_size_mul(edges, t.width / N), [=] __device__(int64_t i) {
    const auto at = t.place_of(i);
    const int64_t row = sure_index_at(&target, at.row);
    const pack<Real, N> term = t.add({}, at.row / t.k, at.row % t.k, at);
    pack<Total, N> widened;
    SURE_UNROLL for (int c = 0; c < N; c++) widened.of[c] = term.of[c];
    if (row >= 0)
      atomic_add_pack(out + row * t.width + at.column, widened);
  });
}

template <int N, class Real>
sure_status sum_by_target(sure_context *ctx, const terms<N, Real> t, const sure_tensor target,
                          int64_t edges, int64_t rows, Real *out) {
  uint64_t *keys;
  const int64_t *offsets, *order;
  SURE_TRY(scratch(ctx, &keys, edges));
  SURE_TRY(for_each(ctx, edges, [=] __device__(int64_t edge) {
    const int64_t row = sure_index_at(&target, edge);
    keys[edge] = (uint64_t)(row < 0 ? rows : row);
  }));
  SURE_TRY(group_by_key(ctx, keys, edges, rows, &offsets, &order));
  return for_each(ctx, rows * t.width / N, [=] __device__(int64_t i) {
    const auto at = t.place_of(i);
    t.sum_blocks(out + i * N, offsets[at.row], offsets[at.row + 1],
                 [&](const pack<Real, N> &sum, int64_t entry) {
                   return t.add(sum, order[entry] / t.k, order[entry] % t.k, at);
                 });
  });
}

template <int N, class Real>
sure_status sum_as(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t rows = out->shape[0];
  const terms<N, Real> t = {sum->source ? *sum->source : sure_tensor{},
                            sum->values ? *sum->values : sure_tensor{},
                            sum->table ? (const Real *)sum->table->data : nullptr,
                            sum->weight ? (const Real *)sum->weight->data : nullptr,
                            sum->k,
                            sure_numel(out) / rows,
                            sum->weight ? sum->weight->shape[sum->weight->ndim - 1] : 0,
                            sum->repeat,
                            sum->keeps_padding,
                            (Real)(sum->negated ? -1 : 1)};
  if (!sum->target)
    return sum_by_query(ctx, t, rows, (Real *)out->data);
  if (ctx->deterministic)
    return sum_by_target(ctx, t, *sum->target, sum->edges, rows, (Real *)out->data);
  sure_tensor totals;
  SURE_TRY(sure_stage(ctx, out, sum->edges > MAX_FLOAT_ATOMICS ? SURE_F64 : out->dtype, &totals));
  SURE_TRY(sure_zero(ctx, &totals));
  SURE_TRY(totals.dtype == SURE_F64
               ? add_atomically(ctx, t, *sum->target, sum->edges, (double *)totals.data)
               : add_atomically(ctx, t, *sum->target, sum->edges, (Real *)totals.data));
  return sure_unstage(ctx, out, &totals);
}

/* Atomics gain from packs only where one instruction adds four floats. */
bool takes_float_packs(const sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t width = sure_numel(out) / out->shape[0];
  const sure_tensor *values = sum->values;
  const bool atomic = sum->target && !ctx->deterministic;
  return splits_into_packs<4>((const float *)out->data, width) &&
         (!sum->table || splits_into_packs<4>((const float *)sum->table->data, width)) &&
         (!values || (values->dtype == SURE_F32 && values->stride[2] == 1 &&
                      splits_into_packs<4>((const float *)values->data,
                                           values->stride[0] | values->stride[1]))) &&
         (!atomic || (has_vector_atomics(ctx) && sum->edges <= MAX_FLOAT_ATOMICS));
}

sure_status sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  if (out->dtype == SURE_F64)
    return sum_as<1, double>(ctx, sum, out);
  return takes_float_packs(ctx, sum, out) ? sum_as<4, float>(ctx, sum, out)
                                          : sum_as<1, float>(ctx, sum, out);
}

const sure_edge_sum_kernels kernels = {sum_edges};
SURE_CUDA_KERNELS(edge_sum, kernels);

} // namespace
} // namespace sure
