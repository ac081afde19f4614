/* Sum, mean, product, min and max. Slots are folded in a fixed order, after a sort if need be.
 * Narrow rows do not repay a sort, so they use atomics wherever that is allowed. */
#include <cfloat>

#include "ops/scatter/cuda/slots.cuh"
#include "ops/scatter/rules.h"

namespace sure::scatter {
namespace {

/* Integers wrap. */
SURE_DEVICE int64_t combine(bool product, int64_t a, int64_t b) {
  return (int64_t)(product ? (uint64_t)a * (uint64_t)b : (uint64_t)a + (uint64_t)b);
}

template <class Real> SURE_DEVICE Real combine(bool product, Real a, Real b) {
  return product ? a * b : a + b;
}

template <class Real> struct arithmetic {
  /* Long sums are merged in this, since a float stops growing at 2^24 ones. */
  using state = std::conditional_t<is_float<Real>, double, int64_t>;
  bool product, mean;

  SURE_DEVICE state run(const table &t, const cell &at, int64_t first, int64_t last,
                        int step) const {
    Real total = product ? 1 : 0;
    for (int64_t entry = first; entry < last; entry += step)
      total = combine(product, total, t.source<Real>(at, t.position_of(at, entry)));
    return total;
  }

  SURE_DEVICE state merge(state a, state b) const { return combine(product, a, b); }

  SURE_DEVICE void finish(const table &t, const cell &at, state total, int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    if (problem.initial.data)
      total = merge(load<Real>(problem.initial, t.offset(INITIAL, at, at.row)), total);
    store<Real>(problem.out, t.offset(OUT, at, at.row),
                mean ? sure_mean_of<Real>(problem.form, (Real)total, count) : (Real)total);
  }
};

constexpr int64_t NOBODY = INT64_MAX;

template <class Real> struct contest {
  struct state {
    Real value;
    int64_t position;
  };
  bool least;
  Real worst; /* The finite float that is too poor to win. */

  SURE_DEVICE bool beats(Real challenger, Real best) const {
    return least ? challenger < best : challenger > best;
  }

  SURE_DEVICE state merge(const state &a, const state &b) const {
    const bool b_wins = a.position == NOBODY || beats(b.value, a.value) ||
                        (b.value == a.value && b.position < a.position);
    return b.position != NOBODY && b_wins ? b : a;
  }

  SURE_DEVICE state run(const table &t, const cell &at, int64_t first, int64_t last,
                        int step) const {
    state best = {0, NOBODY};
    for (int64_t entry = first; entry < last; entry += step) {
      const int64_t position = t.position_of(at, entry);
      const Real value = t.source<Real>(at, position);
      if (value == value && (best.position == NOBODY || beats(value, best.value)))
        best = {value, position};
    }
    return best;
  }

  SURE_DEVICE void finish(const table &t, const cell &at, const state &best, int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    const bool has_old = problem.initial.data;
    const Real bar = has_old ? load<Real>(problem.initial, t.offset(INITIAL, at, at.row)) : worst;
    const bool won =
        best.position != NOBODY && sure_clears_bar<Real>(least, has_old, best.value, bar);
    const Real otherwise = sure_without_winner<Real>(problem.form, has_old, count > 0, bar);
    store<Real>(problem.out, t.offset(OUT, at, at.row), won ? best.value : otherwise);
    if (problem.arg.data)
      store<int64_t>(problem.arg, t.offset(ARG, at, at.row), won ? best.position : problem.length);
  }
};

template <class Real>
sure_status add_atomically(sure_context *ctx, const table &t, arithmetic<Real> fold) {
  using state = typename arithmetic<Real>::state;
  const int64_t length = t.problem.length, slots = t.problem.slot_count;
  state *totals;
  int64_t *counts = nullptr;
  SURE_TRY(zeroed_scratch(ctx, &totals, t.cells(slots)));
  if (fold.mean)
    SURE_TRY(zeroed_scratch(ctx, &counts, t.cells(slots)));
  SURE_TRY(for_each(ctx, t.cells(length), [=] __device__(int64_t i) {
    const cell at = t.cell_at(i, length);
    const int64_t target = t.number_of(at, t.index_at(at, at.row), slots);
    atomic_add(&totals[target], (state)t.source<Real>(at, at.row));
    if (counts)
      atomic_add(&counts[target], 1);
  }));
  return for_each(ctx, t.cells(slots), [=] __device__(int64_t i) {
    fold.finish(t, t.cell_at(i, slots), totals[i], counts ? counts[i] : 0);
  });
}

/* First each slot's best value, then the first position that has it. Both are exact, so the order
 * of the atomics changes nothing. */
template <class Real>
sure_status compete_atomically(sure_context *ctx, const table &t, contest<Real> fold) {
  const int64_t length = t.problem.length, slots = t.problem.slot_count;
  uint64_t *keys, *not_positions; /* Both only grow, from 0. */
  SURE_TRY(zeroed_scratch(ctx, &keys, t.cells(slots)));
  SURE_TRY(zeroed_scratch(ctx, &not_positions, t.cells(slots)));
  for (int round = 0; round < 2; round++) {
    SURE_TRY(for_each(ctx, t.cells(length), [=] __device__(int64_t i) {
      const cell at = t.cell_at(i, length);
      const int64_t target = t.number_of(at, t.index_at(at, at.row), slots);
      const Real value = t.source<Real>(at, at.row);
      const uint64_t rising = ordered_key(value), key = fold.least ? ~rising : rising;
      if (value == value && round == 0)
        atomic_max(&keys[target], key);
      else if (value == value && key == keys[target])
        atomic_max(&not_positions[target], ~(uint64_t)at.row);
    }));
  }
  return for_each(ctx, t.cells(slots), [=] __device__(int64_t i) {
    const cell at = t.cell_at(i, slots);
    const int64_t position = not_positions[i] ? (int64_t)~not_positions[i] : NOBODY;
    fold.finish(t, at, {position == NOBODY ? 0 : t.source<Real>(at, position), position}, 0);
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
sure_status reduce_as(sure_context *ctx, const sure_slot_problem *problem, sure_reduce how) {
  const bool least = how == SURE_REDUCE_MIN, has_winner = sure_has_winner(how);
  const Real limit = (Real)greatest_finite(problem->src.dtype);
  const contest<Real> winners = {least, least ? limit : -limit};
  const arithmetic<Real> totals = {how == SURE_REDUCE_MUL, how == SURE_REDUCE_MEAN};
  const bool exact = has_winner || !is_float<Real>;
  table t(problem, SRC, false);
  if (!problem->sorted && t.layout.channel.size < WIDE && !totals.product &&
      (exact || !ctx->deterministic)) {
    t = table(problem, SRC, true);
    return has_winner ? compete_atomically(ctx, t, winners) : add_atomically(ctx, t, totals);
  }
  SURE_TRY(group_slots(ctx, &t));
  return has_winner ? fold_slots(ctx, t, winners) : fold_slots(ctx, t, totals);
}

sure_status reduce(sure_context *ctx, const sure_slot_problem *problem, sure_reduce how) {
  return SURE_BY_REAL(problem->src.dtype, reduce_as, ctx, problem, how);
}

const sure_scatter_kernels kernels = {reduce};
SURE_CUDA_KERNELS(scatter, kernels, "reduce_slots");

} // namespace
} // namespace sure::scatter
