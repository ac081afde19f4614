/* The sort on a GPU, which is the shared radix sort, and arithmetic on gathered rows. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/indexing/kernels.h"
}

namespace sure {
namespace {

sure_status sort(sure_context *ctx, const sure_sort_problem *problem) {
  const sure_sort_problem p = *problem;
  const int64_t count = p.keys.shape[0];
  const uint64_t least = (uint64_t)p.least;
  uint64_t *keys;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    keys[i] = (uint64_t)sure_index_at(&p.keys, i) - least;
  }));
  SURE_TRY(sort_keys(ctx, keys, count, (uint64_t)p.greatest - least, &order));
  return for_each(ctx, count, [=] __device__(int64_t i) {
    store<int64_t>(p.values, i, (int64_t)(keys[i] + least));
    ((int64_t *)p.order.data)[i] = order[i];
  });
}

template <class Real>
SURE_DEVICE Real element(const sure_sampled_rows &side, int64_t e, int64_t c) {
  const int64_t row =
      side.index.dtype ? sure_clamp_index(sure_index(&side.index, e), side.rows.shape[0]) : e;
  return load<Real>(side.rows, row * side.rows.stride[0] + c * side.rows.stride[1]);
}

/* Integers compute without a sign, so that they wrap. */
template <class Real> SURE_DEVICE Real apply(sure_arithmetic op, Real left, Real right) {
  using Wrapping = std::conditional_t<is_float<Real>, Real, uint64_t>;
  const Wrapping a = (Wrapping)left, b = (Wrapping)right;
  if constexpr (is_float<Real>) {
    if (op == SURE_ARITHMETIC_DIV)
      return a / b;
  }
  return (Real)(op == SURE_ARITHMETIC_ADD ? a + b : op == SURE_ARITHMETIC_SUB ? a - b : a * b);
}

template <class Real>
sure_status combine_as(sure_context *ctx, const sure_sampled_rows left,
                       const sure_sampled_rows right, sure_arithmetic op, const sure_tensor out) {
  const int64_t width = out.shape[1], count = sure_numel(&out);
  skip_repeated_checks(ctx);
  return for_each(ctx, count, [=] __device__(int64_t i) {
    /* A division of 32 bits takes a fifth of the instructions. */
    const int64_t e = count <= UINT32_MAX ? (uint32_t)i / (uint32_t)width : i / width;
    const int64_t c = i - e * width;
    store<Real>(out, i, apply(op, element<Real>(left, e, c), element<Real>(right, e, c)));
  });
}

sure_status combine(sure_context *ctx, const sure_sampled_rows *left,
                    const sure_sampled_rows *right, sure_arithmetic op, const sure_tensor *out) {
  return SURE_BY_REAL(out->dtype, combine_as, ctx, *left, *right, op, *out);
}

const sure_index_sort_kernels sort_kernels = {sort};
SURE_CUDA_KERNELS(index_sort, sort_kernels);

const sure_sampled_op_kernels sampled_kernels = {combine};
SURE_CUDA_KERNELS(sampled_op, sampled_kernels);

} // namespace
} // namespace sure
