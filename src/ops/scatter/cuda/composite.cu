/* Softmax, log-softmax, logsumexp and standard deviation on CUDA. One segmented reduction finds
 * each slot's center (its maximum or mean), and a second sums exp(x - center) or (x - center)^2.
 * The softmaxes then take an element-wise launch. */
#include "ops/scatter/composite_formulas.h"
#include "ops/scatter/cuda/slots.cuh"

namespace sure::scatter {
namespace {

template <class Real> struct composite_reducer {
  using state = double;
  sure_composite op;
  Real parameter;
  bool centered;         /* Whether this is the second reduction. */
  Real *centers, *norms; /* One per slot and channel. Only the softmaxes have norms. */

  SURE_DEVICE bool seeks_maximum() const { return !centered && op != SURE_STD; }

  /* A sum, or a maximum that propagates NaN. */
  template <class T> SURE_DEVICE T merge(T a, T b) const {
    return !seeks_maximum() ? a + b : b > a || b != b ? b : a;
  }

  SURE_DEVICE state reduce_range(const slot_view &t, const coords &at, int64_t first, int64_t last,
                                 int step) const {
    const Real center = centered ? centers[t.flat_index(at, at.row, t.problem.slot_count)] : 0;
    Real total = seeks_maximum() ? -(Real)INFINITY : 0;
    for (int64_t entry = first; entry < last; entry += step) {
      const Real x = t.load_src<Real>(at, t.position_of(at, entry)) - center;
      total = merge(total, !centered ? x : op == SURE_STD ? x * x : exp(x));
    }
    return total;
  }

  SURE_DEVICE Real center_of(state total, int64_t count, const Real *old) const {
    if (op == SURE_STD)
      return (Real)(total / (double)sure_max(count, 1));
    if (op == SURE_LOGSUMEXP)
      return old ? sure_logsumexp_shift<Real>((Real)total, *old) : (Real)total;
    return sure_softmax_shift<Real>((Real)total);
  }

  SURE_DEVICE Real result_of(Real sum, Real center, int64_t count, const Real *old) const {
    const Real initial = old ? *old : 0;
    if (op == SURE_STD)
      return sure_std_of<Real>(parameter, sum + initial, (Real)count);
    return count ? sure_logsumexp_of<Real>(old != nullptr, parameter, center, sum, initial)
                 : initial;
  }

  SURE_DEVICE void finish(const slot_view &t, const coords &at, state total, int64_t count) const {
    const sure_slot_problem &problem = t.problem;
    const int64_t number = t.flat_index(at, at.row, problem.slot_count);
    const Real initial =
        problem.initial.data ? load<Real>(problem.initial, t.offset(INITIAL, at, at.row)) : 0;
    const Real *old = problem.initial.data ? &initial : nullptr;
    if (!centered)
      centers[number] = center_of(total, count, old);
    else if (norms)
      norms[number] = sure_softmax_norm<Real>(op, parameter, (Real)total);
    else
      store<Real>(problem.out, t.offset(OUT, at, at.row),
                  result_of((Real)total, centers[number], count, old));
  }
};

/* A thread owns an element. */
template <class Real>
sure_status normalise(sure_context *ctx, const slot_view &t,
                      const composite_reducer<Real> &reducer) {
  return for_each(ctx, t.elements(t.problem.length), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, t.problem.length);
    const int64_t slot = t.flat_index(at, t.index_at(at, at.row), t.problem.slot_count);
    const Real x = t.load_src<Real>(at, at.row) - reducer.centers[slot], norm = reducer.norms[slot];
    store<Real>(t.problem.out, t.offset(OUT, at, at.row),
                sure_softmax_of<Real>(reducer.op, x, norm));
  });
}

template <class Real>
sure_status compute_as(sure_context *ctx, const sure_slot_problem *problem, sure_composite op,
                       double parameter) {
  if (problem->slot_count == 0) /* Every index is out of range; the deferred check reports it. */
    return SURE_OK;
  const bool per_element = sure_is_softmax(op);
  slot_view t(problem, SRC, false);
  SURE_TRY(build_slot_csr(ctx, &t));
  composite_reducer<Real> reducer = {op, (Real)parameter, false, nullptr, nullptr};
  SURE_TRY(scratch(ctx, &reducer.centers, t.elements(problem->slot_count)));
  if (per_element)
    SURE_TRY(scratch(ctx, &reducer.norms, t.elements(problem->slot_count)));
  SURE_TRY(reduce_segments(ctx, t, reducer));
  reducer.centered = true;
  SURE_TRY(reduce_segments(ctx, t, reducer));
  return per_element ? normalise(ctx, t, reducer) : SURE_OK;
}

sure_status compute(sure_context *ctx, const sure_slot_problem *problem, sure_composite op,
                    double parameter) {
  return SURE_BY_FLOAT(problem->src.dtype, compute_as, ctx, problem, op, parameter);
}

const sure_composite_kernels kernels = {compute};
SURE_CUDA_KERNELS(composite, kernels);

} // namespace
} // namespace sure::scatter
