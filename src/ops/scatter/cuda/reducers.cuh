/* Sum, mean, product, min and max, as Reducers of slots.cuh. */
#ifndef SURE_OPS_SCATTER_CUDA_REDUCERS_CUH
#define SURE_OPS_SCATTER_CUDA_REDUCERS_CUH

#include <cfloat>

#include "ops/scatter/cuda/slots.cuh"
#include "ops/scatter/formulas.h"

namespace sure::scatter {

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

  SURE_DEVICE state merge(state a, state b) const {
    const bool b_wins = a.position == NO_POSITION || is_better(b.value, a.value) ||
                        (b.value == a.value && b.position < a.position);
    return b.position != NO_POSITION && b_wins ? b : a;
  }

  /* `position` comes after that of `best`. */
  SURE_DEVICE state add(const state &best, Real value, int64_t position) const {
    const bool wins =
        value == value && (best.position == NO_POSITION || is_better(value, best.value));
    return wins ? state{value, position} : best;
  }

  SURE_DEVICE state reduce_range(const slot_view &t, const coords &at, int64_t first, int64_t last,
                                 int step) const {
    state best = {0, NO_POSITION};
    for (int64_t entry = first; entry < last; entry += step) {
      const int64_t position = t.position_of(at, entry);
      best = add(best, t.load_src<Real>(at, position), position);
    }
    return best;
  }

  /* A slot's entries of `out` and `arg`. */
  SURE_DEVICE state result_of(sure_slots form, const state &best, bool has_initial, Real initial,
                              int64_t count, int64_t length) const {
    const Real start_value = has_initial ? initial : limit;
    if (best.position != NO_POSITION &&
        sure_improves_on<Real>(is_min, has_initial, best.value, start_value))
      return best;
    return {sure_default_extremum<Real>(form, has_initial, count > 0, start_value), length};
  }

  SURE_DEVICE void finish(const slot_view &t, const coords &at, const state &best,
                          int64_t count) const {
    const sure_slot_problem &p = t.problem;
    const Real initial = p.initial.data ? load<Real>(p.initial, t.offset(INITIAL, at, at.row)) : 0;
    const state result = result_of(p.form, best, p.initial.data, initial, count, p.length);
    store<Real>(p.out, t.offset(OUT, at, at.row), result.value);
    if (p.arg.data)
      store<int64_t>(p.arg, t.offset(ARG, at, at.row), result.position);
  }
};

inline double greatest_finite(sure_dtype dtype) {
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

template <class Real> min_or_max<Real> min_or_max_for(sure_reduce op, sure_dtype dtype) {
  const Real limit = (Real)greatest_finite(dtype);
  return {op == SURE_REDUCE_MIN, op == SURE_REDUCE_MIN ? limit : -limit};
}

} // namespace sure::scatter

#endif
