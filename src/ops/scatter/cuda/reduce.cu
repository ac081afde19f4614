/* Sum, mean, product, min and max on CUDA: the choice of strategy, which README.md lists, and the
 * atomic one for any dtype and layout, where a thread owns an element of src. */
#include "ops/scatter/cuda/dense.cuh"

namespace sure::scatter {
namespace {

/* Up to this many elements, the launches of a sort cost more than atomics on wide rows. */
constexpr int64_t FEW_ELEMENTS = 1 << 20;

/* One or two tables of zeros, cleared in the launch of the checks. `second` may be null. */
template <class A, class B>
sure_status zeroed_tables(sure_context *ctx, int64_t count, A **first, B **second) {
  static_assert(sizeof(A) == 8 && sizeof(B) == 8, "both are cleared as words");
  const int64_t words = sure_size_mul(count, second ? 2 : 1);
  uint64_t *zeros;
  SURE_TRY(scratch(ctx, &zeros, words));
  *first = (A *)zeros;
  if (second)
    *second = (B *)zeros + count;
  return for_each_beside_checks(ctx, words, [=] __device__(int64_t i) { zeros[i] = 0; });
}

template <class Real>
sure_status add_atomically(sure_context *ctx, const slot_view &t, sum_or_product<Real> reducer) {
  using state = typename sum_or_product<Real>::state;
  const int64_t length = t.problem.length, slots = t.problem.slot_count;
  state *totals;
  int64_t *counts = nullptr;
  SURE_TRY(zeroed_tables(ctx, t.elements(slots), &totals, reducer.mean ? &counts : nullptr));
  SURE_TRY(for_each(ctx, t.elements(length), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, length);
    const int64_t target = t.flat_index(at, t.index_at(at, at.row), slots);
    atomic_add(&totals[target], (state)t.load_src<Real>(at, at.row));
    if (counts)
      atomic_add(&counts[target], 1);
  }));
  return for_each(ctx, t.elements(slots), [=] __device__(int64_t i) {
    reducer.finish(t, t.coords_of(i, slots), totals[i], counts ? counts[i] : 0);
  });
}

/* Two rounds of atomic max: the first finds each slot's best value, as an order-preserving
 * integer key, and the second the first position that holds it. Both are exact, so the order of
 * the atomics changes nothing. */
template <class Real>
sure_status min_or_max_atomically(sure_context *ctx, const slot_view &t, min_or_max<Real> reducer) {
  const int64_t length = t.problem.length, slots = t.problem.slot_count;
  uint64_t *keys, *inverted_positions; /* The max of ~position is the least position. */
  SURE_TRY(zeroed_tables(ctx, t.elements(slots), &keys, &inverted_positions));
  for (int round = 0; round < 2; round++) {
    SURE_TRY(for_each(ctx, t.elements(length), [=] __device__(int64_t i) {
      const coords at = t.coords_of(i, length);
      const int64_t target = t.flat_index(at, t.index_at(at, at.row), slots);
      const Real value = t.load_src<Real>(at, at.row);
      const uint64_t ascending = ordered_key(value), key = reducer.is_min ? ~ascending : ascending;
      if (value == value && round == 0)
        atomic_max(&keys[target], key);
      else if (value == value && key == keys[target])
        atomic_max(&inverted_positions[target], ~(uint64_t)at.row);
    }));
  }
  return for_each(ctx, t.elements(slots), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, slots);
    const int64_t position = inverted_positions[i] ? (int64_t)~inverted_positions[i] : NO_POSITION;
    reducer.finish(t, at, {position == NO_POSITION ? 0 : t.load_src<Real>(at, position), position},
                   0);
  });
}

template <class Real>
sure_status reduce_as(sure_context *ctx, const sure_slot_problem *problem, sure_reduce op) {
  const bool tracks_arg = sure_is_min_or_max(op), exact = tracks_arg || !is_float<Real>;
  const min_or_max<Real> extremum = min_or_max_for<Real>(op, problem->src.dtype);
  const sum_or_product<Real> totals = {op == SURE_REDUCE_MUL, op == SURE_REDUCE_MEAN};
  const bool atomics_serve = !problem->sorted && !totals.product && (exact || !ctx->deterministic);
  slot_view t(problem, SRC, false);
  if (is_dense_reduction(t) && !totals.product)
    return atomics_serve ? reduce_dense_atomically(ctx, t, op) : reduce_dense_segments(ctx, t, op);
  if (atomics_serve &&
      (t.layout.channel.size < COALESCED_CHANNELS || t.elements(problem->length) <= FEW_ELEMENTS)) {
    t = slot_view(problem, SRC, true);
    return tracks_arg ? min_or_max_atomically(ctx, t, extremum) : add_atomically(ctx, t, totals);
  }
  SURE_TRY(build_slot_csr(ctx, &t));
  return tracks_arg ? reduce_segments(ctx, t, extremum) : reduce_segments(ctx, t, totals);
}

sure_status reduce(sure_context *ctx, const sure_slot_problem *problem, sure_reduce op) {
  return SURE_BY_REAL(problem->src.dtype, reduce_as, ctx, problem, op);
}

const sure_scatter_kernels kernels = {reduce};
SURE_CUDA_KERNELS(scatter, kernels);

} // namespace
} // namespace sure::scatter
