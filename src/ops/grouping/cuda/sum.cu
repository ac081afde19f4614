/* A sure_edge_sum on CUDA: a sparse-dense product.
 *
 *     Strategy   A thread owns                               Chosen for
 *     by query   an output element, and adds its k edges     no `target`
 *     by target  an output element, after a sort by target   deterministic mode
 *     atomic     a column of an edge                         the rest */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/grouping/kernels.h"
}

namespace sure {
namespace {

/* With more edges the atomics are float64, since one row might get too many terms for float32. */
constexpr int64_t MAX_FLOAT_ATOMICS = 1 << 23;

/* A sure_edge_sum that a kernel can capture by value. Absent operands have no data. */
template <class Real> struct terms {
  sure_tensor source, values;
  const Real *table, *weight;
  int64_t k, width, weight_width, repeat;
  bool keeps_padding;
  Real sign;

  SURE_DEVICE int64_t weight_column(int64_t j) const {
    return weight_width > 1 ? j / repeat % weight_width : 0;
  }

  /* `sum` plus the term in column j of the edge at (query, slot). */
  SURE_DEVICE Real add(Real sum, int64_t query, int64_t slot, int64_t j,
                       int64_t weight_index) const {
    const int64_t edge = query * k + slot, row = source.data ? sure_index_at(&source, edge) : query;
    if (row < 0 && !keeps_padding)
      return sum;
    Real term = table && row >= 0 ? table[row * width + j] : 0;
    if (values.data)
      term += load_as<Real>(values, query * values.stride[0] + slot * values.stride[1] +
                                        j * values.stride[2]);
    return fma(term, weight ? weight[edge * weight_width + weight_index] : sign, sum);
  }
};

/* Accumulates add(sum, entry) over [first, last), in blocks that are merged in float64. */
template <class Real, class Add> SURE_DEVICE Real sum_blocks(int64_t first, int64_t last, Add add) {
  double total = 0;
  for (int64_t entry = first; entry < last;) {
    Real sum = 0;
    for (const int64_t stop = sure_min(entry + SURE_EDGE_BLOCK, last); entry < stop; entry++)
      sum = add(sum, entry);
    total += sum;
  }
  return (Real)total;
}

template <class Real>
sure_status sum_by_query(sure_context *ctx, const terms<Real> t, int64_t rows, Real *out) {
  return for_each(ctx, rows * t.width, [=] __device__(int64_t i) {
    const int64_t query = i / t.width, j = i - query * t.width, weight_index = t.weight_column(j);
    out[i] = sum_blocks<Real>(
        0, t.k, [&](Real sum, int64_t slot) { return t.add(sum, query, slot, j, weight_index); });
  });
}

template <class Real, class Total>
sure_status add_atomically(sure_context *ctx, const terms<Real> t, const sure_tensor target,
                           int64_t edges, Total *out) {
  return for_each(ctx, sure_size_mul(edges, t.width), [=] __device__(int64_t i) {
    const int64_t edge = i / t.width, j = i - edge * t.width, row = sure_index_at(&target, edge);
    if (row >= 0)
      atomic_add(&out[row * t.width + j],
                 (Total)t.add(0, edge / t.k, edge % t.k, j, t.weight_column(j)));
  });
}

template <class Real>
sure_status sum_by_target(sure_context *ctx, const terms<Real> t, const sure_tensor target,
                          int64_t edges, int64_t rows, Real *out) {
  uint64_t *keys;
  const int64_t *offsets, *order;
  SURE_TRY(scratch(ctx, &keys, edges));
  SURE_TRY(for_each(ctx, edges, [=] __device__(int64_t edge) {
    const int64_t row = sure_index_at(&target, edge);
    keys[edge] = (uint64_t)(row < 0 ? rows : row);
  }));
  SURE_TRY(group_by_key(ctx, keys, edges, rows, &offsets, &order));
  return for_each(ctx, rows * t.width, [=] __device__(int64_t i) {
    const int64_t row = i / t.width, j = i - row * t.width, weight_index = t.weight_column(j);
    out[i] = sum_blocks<Real>(offsets[row], offsets[row + 1], [&](Real sum, int64_t entry) {
      return t.add(sum, order[entry] / t.k, order[entry] % t.k, j, weight_index);
    });
  });
}

template <class Real>
sure_status sum_as(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t rows = out->shape[0];
  const terms<Real> t = {sum->source ? *sum->source : sure_tensor{},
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

sure_status sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, sum_as, ctx, sum, out);
}

const sure_edge_sum_kernels kernels = {sum_edges};
SURE_CUDA_KERNELS(edge_sum, kernels);

} // namespace
} // namespace sure
