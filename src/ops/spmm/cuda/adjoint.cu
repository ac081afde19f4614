/* A GPU's kernels for gradients: the operands of a transposed product, and the gradients of a
 * minimum or maximum. */
#include "ops/spmm/cuda/sort.cuh"

namespace sure {
namespace {

template <class Real> sure_status transpose_as(sure_context *ctx, const sure_transposition p) {
  return for_each(ctx, p.pattern.entries, [=] __device__(int64_t k) {
    const int64_t e = sure_index(&p.order, k), row = sure_row_of(&p.pattern, e);
    const Real length = p.mean ? (Real)(p.pattern.rowptr[row + 1] - p.pattern.rowptr[row]) : 1;
    p.out_row[k] = (int32_t)row;
    for (int64_t h = 0; p.out_value && h < p.heads; h++)
      ((Real *)p.out_value)[k * p.heads + h] =
          (p.value ? ((const Real *)p.value)[e * p.heads + h] : 1) / length;
  });
}

sure_status transpose(sure_context *ctx, const sure_transposition *problem) {
  return SURE_BY_FLOAT(problem->dtype, transpose_as, ctx, *problem);
}

/* A thread owns one entry's head, and looks for the channels that it won. */
template <class Real> sure_status add_to_values(sure_context *ctx, const sure_winners_problem p) {
  const int64_t heads = p.sizes.heads, channels = p.sizes.channels, width = heads * channels;
  return for_each(ctx, p.pattern.entries * heads, [=] __device__(int64_t i) {
    const int64_t e = i / heads, column = i % heads * channels;
    const int64_t row = sure_row_of(&p.pattern, e), col = sure_index(&p.pattern.col, e);
    Real sum = 0;
    for (int64_t batch = 0; batch < p.sizes.batches; batch++) {
      const int64_t offset = (batch * p.pattern.rows + row) * width + column;
      const Real *mat = (const Real *)p.mat + (batch * p.pattern.columns + col) * width + column;
      for (int64_t c = 0; c < channels; c++)
        if (sure_index_at(&p.arg, offset + c) == e)
          sum += ((const Real *)p.grad)[offset + c] * mat[c];
    }
    ((Real *)p.grad_value)[i] = sum;
  });
}

/* What the element at `offset` of `grad`, in channel c of its row, gives to its winner e. */
template <class Real>
SURE_DEVICE Real share_of(const sure_winners_problem &p, int64_t offset, int64_t e, int64_t c) {
  const Real grad = ((const Real *)p.grad)[offset];
  return p.value ? grad * ((const Real *)p.value)[e * p.sizes.heads + c / p.sizes.channels] : grad;
}

/* A thread owns an element of `grad`. */
template <class Real>
sure_status scatter_to_operand(sure_context *ctx, const sure_winners_problem p) {
  const int64_t width = p.sizes.heads * p.sizes.channels, rows = p.pattern.rows;
  return for_each(ctx, p.sizes.batches * rows * width, [=] __device__(int64_t i) {
    const int64_t c = i % width, batch = i / width / rows, e = sure_index_at(&p.arg, i);
    const int64_t *bounds = p.pattern.rowptr + (i / width - batch * rows);
    if (e < bounds[0] || e >= bounds[1])
      return;
    const int64_t target = batch * p.pattern.columns + sure_index(&p.pattern.col, e);
    atomic_add((Real *)p.grad_mat + target * width + c, share_of<Real>(p, i, e, c));
  });
}

/* Without atomics: a thread owns an element of the result, and visits its column's entries. */
template <class Real>
sure_status gather_to_operand(sure_context *ctx, const sure_winners_problem p) {
  const int64_t width = p.sizes.heads * p.sizes.channels, columns = p.pattern.columns;
  const sure_coo swapped = {columns, 0, p.pattern.entries, p.pattern.col, {}, false};
  sure_sorted_entries by_column = {};
  SURE_TRY(scratch(ctx, &by_column.order, p.pattern.entries));
  SURE_TRY(scratch(ctx, &by_column.rowptr, columns + 1));
  SURE_TRY(sort_entries(ctx, &swapped, false, &by_column));
  return for_each(ctx, p.sizes.batches * columns * width, [=] __device__(int64_t i) {
    const int64_t c = i % width, batch = i / width / columns;
    const int64_t *bounds = by_column.rowptr + (i / width - batch * columns);
    Real sum = 0;
    for (int64_t k = bounds[0]; k < bounds[1]; k++) {
      const int64_t e = by_column.order[k];
      const int64_t offset = (batch * p.pattern.rows + sure_row_of(&p.pattern, e)) * width + c;
      if (sure_index_at(&p.arg, offset) == e)
        sum += share_of<Real>(p, offset, e, c);
    }
    ((Real *)p.grad_mat)[i] = sum;
  });
}

sure_status winners_backward(sure_context *ctx, const sure_winners_problem *p) {
  if (p->grad_value)
    SURE_TRY(SURE_BY_FLOAT(p->dtype, add_to_values, ctx, *p));
  if (!p->grad_mat)
    return SURE_OK;
  return ctx->deterministic ? SURE_BY_FLOAT(p->dtype, gather_to_operand, ctx, *p)
                            : SURE_BY_FLOAT(p->dtype, scatter_to_operand, ctx, *p);
}

const sure_spmm_adjoint_kernels kernels = {transpose, winners_backward};
SURE_CUDA_KERNELS(spmm_adjoint, kernels);

} // namespace
} // namespace sure
