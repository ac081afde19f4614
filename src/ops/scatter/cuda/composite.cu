/* Softmax, logsumexp and standard deviation: one fold finds each slot's centre, its maximum or
 * mean, and a second sums a function of the distances from it. */
#include "ops/scatter/cuda/slots.cuh"
#include "ops/scatter/formulas.h"

namespace sure::scatter {
namespace {

template <class Real> struct moments {
  using state = double;
  sure_moment moment;
  Real parameter;
  bool centred;          /* Whether this is the second fold. */
  Real *centres, *norms; /* One for each cell. Only the softmaxes have norms. */

  SURE_DEVICE bool seeks_maximum() const { return !centred && moment != SURE_STD; }

  /* A NaN spreads. */
  template <class T> SURE_DEVICE T merge(T a, T b) const {
    return !seeks_maximum() ? a + b : b > a || b != b ? b : a;
  }

  SURE_DEVICE state run(const table &t, const cell &at, int64_t first, int64_t last,
                        int step) const {
    const Real centre = centred ? centres[t.number_of(at, at.row, t.problem.slot_count)] : 0;
    Real total = seeks_maximum() ? -(Real)INFINITY : 0;
    for (int64_t entry = first; entry < last; entry += step) {
      const Real x = t.source<Real>(at, t.position_of(at, entry)) - centre;
      total = merge(total, !centred ? x : moment == SURE_STD ? x * x : exp(x));
    }
    return total;
  }

  SURE_DEVICE Real centre_of(state total, int64_t count, const Real *old) const {
    if (moment == SURE_STD)
      return (Real)(total / (double)sure_max(count, 1));
    if (moment == SURE_LOGSUMEXP)
      return old ? sure_logsumexp_centre<Real>((Real)total, *old) : (Real)total;
    return sure_softmax_centre<Real>((Real)total);
  }

  SURE_DEVICE Real result_of(Real sum, Real centre, int64_t count, const Real *old) const {
    const Real initial = old ? *old : 0;
    if (moment == SURE_STD)
      return sure_deviation_of<Real>(parameter, sum + initial, (Real)count);
    return count ? sure_logsumexp_of<Real>(old != nullptr, parameter, centre, sum, initial)
                 : initial;
  }

  SURE_DEVICE void finish(const table &t, const cell &at, state total, int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    const int64_t number = t.number_of(at, at.row, problem.slot_count);
    const Real initial =
        problem.initial.data ? load<Real>(problem.initial, t.offset(INITIAL, at, at.row)) : 0;
    const Real *old = problem.initial.data ? &initial : nullptr;
    if (!centred)
      centres[number] = centre_of(total, count, old);
    else if (norms)
      norms[number] = sure_softmax_norm<Real>(moment, parameter, (Real)total);
    else
      store<Real>(problem.out, t.offset(OUT, at, at.row),
                  result_of((Real)total, centres[number], count, old));
  }
};

/* A thread owns an element. */
template <class Real>
sure_status normalise(sure_context *ctx, const table &t, const moments<Real> &fold) {
  return for_each(ctx, t.cells(t.problem.length), [=] __device__(int64_t i) {
    const cell at = t.cell_at(i, t.problem.length);
    const int64_t slot = t.number_of(at, t.index_at(at, at.row), t.problem.slot_count);
    const Real x = t.source<Real>(at, at.row) - fold.centres[slot], norm = fold.norms[slot];
    store<Real>(t.problem.out, t.offset(OUT, at, at.row),
                sure_softmax_of<Real>(fold.moment, x, norm));
  });
}

template <class Real>
sure_status compute_as(sure_context *ctx, const sure_slot_problem *problem, sure_moment moment,
                       double parameter) {
  if (problem->slot_count == 0) /* Then every index is bad, and the fault is deferred. */
    return SURE_OK;
  const bool per_element = sure_is_softmax(moment);
  table t(problem, SRC, false);
  SURE_TRY(group_slots(ctx, &t));
  moments<Real> fold = {moment, (Real)parameter, false, nullptr, nullptr};
  SURE_TRY(scratch(ctx, &fold.centres, t.cells(problem->slot_count)));
  if (per_element)
    SURE_TRY(scratch(ctx, &fold.norms, t.cells(problem->slot_count)));
  SURE_TRY(fold_slots(ctx, t, fold));
  fold.centred = true;
  SURE_TRY(fold_slots(ctx, t, fold));
  return per_element ? normalise(ctx, t, fold) : SURE_OK;
}

sure_status compute(sure_context *ctx, const sure_slot_problem *problem, sure_moment moment,
                    double parameter) {
  return SURE_BY_FLOAT(problem->src.dtype, compute_as, ctx, problem, moment, parameter);
}

const sure_moments_kernels kernels = {compute};
SURE_CUDA_KERNELS(moments, kernels, "softmax_slots logsumexp_slots std_slots");

} // namespace
} // namespace sure::scatter
