/* Sum, mean, product, min and max on CUDA.
 *
 *     Strategy   Method                             Chosen for
 *     atomic     a thread for each element of src   unsorted narrow rows, except for products,
 *                                                   and float sums that must be deterministic
 *     segmented  CSR, then reduce_segments()        the rest */
#include <cfloat>

#include "ops/scatter/cuda/slots.cuh"
#include "ops/scatter/formulas.h"

namespace sure::scatter {
namespace {

/* Integers wrap. */
SURE_DEVICE int64_t combine(bool product, int64_t a, int64_t b) {
  return (int64_t)(product ? (uint64_t)a * (uint64_t)b : (uint64_t)a + (uint64_t)b);
}

template <class Real> SURE_DEVICE Real combine(bool product, Real a, Real b) {
  return product ? a * b : a + b;
}

template <class Real> struct sum_or_product {
  /* Long sums are merged in 64 bits, since adding 1 to a float32 has no effect from 2^24 on. */
  using state = std::conditional_t<is_float<Real>, double, int64_t>;
  bool product, mean;

  SURE_DEVICE state reduce_range(const slot_view &t, const coords &at, int64_t first, int64_t last,
                                 int step) const {
    Real total = product ? 1 : 0;
    for (int64_t entry = first; entry < last; entry += step)
      total = combine(product, total, t.load_src<Real>(at, t.position_of(at, entry)));
    return total;
  }

  SURE_DEVICE state merge(state a, state b) const { return combine(product, a, b); }

  SURE_DEVICE void finish(const slot_view &t, const coords &at, state total, int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    if (problem.initial.data)
      total = merge(load<Real>(problem.initial, t.offset(INITIAL, at, at.row)), total);
    store<Real>(problem.out, t.offset(OUT, at, at.row),
                mean ? sure_mean_of<Real>(problem.form, (Real)total, count) : (Real)total);
  }
};

constexpr int64_t NO_POSITION = INT64_MAX;

template <class Real> struct min_or_max {
  struct state {
    Real value;
    int64_t position;
  };
  bool is_min;
  Real limit; /* The start value without `initial`: see sure_improves_on(). */

  SURE_DEVICE bool is_better(Real candidate, Real best) const {
    return is_min ? candidate < best : candidate > best;
  }

  SURE_DEVICE state merge(const state &a, const state &b) const {
    const bool b_wins = a.position == NO_POSITION || is_better(b.value, a.value) ||
                        (b.value == a.value && b.position < a.position);
    return b.position != NO_POSITION && b_wins ? b : a;
  }

  SURE_DEVICE state reduce_range(const slot_view &t, const coords &at, int64_t first, int64_t last,
                                 int step) const {
    state best = {0, NO_POSITION};
    for (int64_t entry = first; entry < last; entry += step) {
      const int64_t position = t.position_of(at, entry);
      const Real value = t.load_src<Real>(at, position);
      if (value == value && (best.position == NO_POSITION || is_better(value, best.value)))
        best = {value, position};
    }
    return best;
  }

  SURE_DEVICE void finish(const slot_view &t, const coords &at, const state &best,
                          int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    const bool has_initial = problem.initial.data;
    const Real start_value =
        has_initial ? load<Real>(problem.initial, t.offset(INITIAL, at, at.row)) : limit;
    const bool won = best.position != NO_POSITION &&
                     sure_improves_on<Real>(is_min, has_initial, best.value, start_value);
    const Real otherwise =
        sure_default_extremum<Real>(problem.form, has_initial, count > 0, start_value);
    store<Real>(problem.out, t.offset(OUT, at, at.row), won ? best.value : otherwise);
    if (problem.arg.data)
      store<int64_t>(problem.arg, t.offset(ARG, at, at.row), won ? best.position : problem.length);
  }
};

template <class Real>
sure_status add_atomically(sure_context *ctx, const slot_view &t, sum_or_product<Real> reducer) {
  using state = typename sum_or_product<Real>::state;
  const int64_t length = t.problem.length, slots = t.problem.slot_count;
  state *totals;
  int64_t *counts = nullptr;
  SURE_TRY(zeroed_scratch(ctx, &totals, t.elements(slots)));
  if (reducer.mean)
    SURE_TRY(zeroed_scratch(ctx, &counts, t.elements(slots)));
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
  SURE_TRY(zeroed_scratch(ctx, &keys, t.elements(slots)));
  SURE_TRY(zeroed_scratch(ctx, &inverted_positions, t.elements(slots)));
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

double greatest_finite(sure_dtype dtype) {
  switch (dtype) {
  case SURE_F16:
    return 65504;
  case SURE_BF16:
    return 0x1.FEp127;
  case SURE_F32:
    return FLT_MAX;
  case SURE_F64:
    return DBL_MAX;
  default:
    return 0;
  }
}

template <class Real>
sure_status reduce_as(sure_context *ctx, const sure_slot_problem *problem, sure_reduce op) {
  const bool is_min = op == SURE_REDUCE_MIN, tracks_arg = sure_is_min_or_max(op);
  const Real limit = (Real)greatest_finite(problem->src.dtype);
  const min_or_max<Real> extremum = {is_min, is_min ? limit : -limit};
  const sum_or_product<Real> totals = {op == SURE_REDUCE_MUL, op == SURE_REDUCE_MEAN};
  const bool exact = tracks_arg || !is_float<Real>;
  slot_view t(problem, SRC, false);
  if (!problem->sorted && t.layout.channel.size < COALESCED_CHANNELS && !totals.product &&
      (exact || !ctx->deterministic)) {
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
