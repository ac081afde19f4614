/* The spline's basis on a GPU. A thread owns one result. `kernel_size` and `is_open_spline` are
 * read on the device, so nothing waits for them. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/spline/formulas.h"
#include "ops/spline/refusals.h"
}

namespace sure {
namespace {

enum fault_kind { BAD_SIZE, BAD_VOLUME, BAD_PSEUDO };

sure_status refuse(sure_context *ctx, const fault_details &details) {
  const int64_t *found = details.integers;
  if (found[0] == BAD_SIZE)
    return sure_refuse_kernel_size(ctx, found[1], found[2], found[3]);
  if (found[0] == BAD_VOLUME)
    return sure_refuse_volume(ctx, found[1], found[2]);
  return sure_refuse_pseudo(ctx, found[1], found[2], details.reals[0]);
}

/* The items are the axes, then their product, then the coordinates. */
sure_status check(sure_context *ctx, const sure_spline_points *given, int64_t matrices, int rank) {
  const sure_spline_points p = *given;
  const int64_t axes = p.pseudo.shape[1];
  return check_each(
      ctx, axes + 1 + sure_numel(&p.pseudo), refuse,
      [=] __device__(int64_t i) {
        if (i < axes)
          return sure_spline_size(&p, i) < sure_spline_least_size(&p, i);
        if (i == axes)
          return sure_spline_has_too_many(&p, matrices);
        const double value = load_as<double>(p.pseudo, i - axes - 1);
        return !(value >= 0 && value <= 1);
      },
      [=] __device__(int64_t i) {
        if (i < axes)
          return fault_details{
              {BAD_SIZE, i, sure_spline_size(&p, i), sure_spline_least_size(&p, i)}, {}};
        if (i == axes)
          return fault_details{{BAD_VOLUME, sure_spline_volume(&p), matrices}, {}};
        const int64_t at = i - axes - 1;
        return fault_details{{BAD_PSEUDO, at / axes, rank == 1 ? -1 : at % axes},
                             {load_as<double>(p.pseudo, at)}};
      });
}

/* Control point j of an edge's cell along one axis. */
template <class Real> struct axis_point {
  int index;
  Real value, slope;

  SURE_DEVICE axis_point(const sure_spline_points &p, int edge, int axis, int j) {
    const Real cells = (Real)sure_spline_cells(&p, axis);
    const Real position = ((const Real *)p.pseudo.data)[edge * p.pseudo.shape[1] + axis] * cells;
    const int cell = (int)position;
    const sure_spline_piece piece = sure_spline_piece_of(p.degree, j);
    const Real u = (Real)piece.start + (Real)piece.sign * (position - (Real)cell);
    const Real c1 = (Real)piece.c[1], c2 = (Real)piece.c[2], c3 = (Real)piece.c[3];
    index = (cell + j) % (int)sure_spline_size(&p, axis);
    value = fma(fma(fma(c3, u, c2), u, c1), u, (Real)piece.c[0]);
    slope = (Real)piece.sign * fma(fma(3 * c3, u, 2 * c2), u, c1) * cells;
  }
};

template <class Real> SURE_DEVICE Real factor_of(const sure_spline_points &p, int edge) {
  return p.factors ? ((const Real *)p.factors)[edge] : 1;
}

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_spline_points p, Real *basis,
                       const sure_tensor index) {
  const int support = (int)p.support, axes = (int)p.pseudo.shape[1], order = (int)p.degree + 1;
  return for_each(ctx, sure_numel(&index), [=] __device__(int64_t i) {
    const int edge = (int)i / support;
    Real value = factor_of<Real>(p, edge);
    int point = 0;
    for (int axis = 0, digits = (int)i % support, stride = 1; axis < axes; axis++) {
      const axis_point<Real> along(p, edge, axis, digits % order);
      value *= along.value;
      point += along.index * stride;
      stride *= (int)sure_spline_size(&p, axis);
      digits /= order;
    }
    basis[i] = value;
    store<int64_t>(index, i, point);
  });
}

sure_status forward(sure_context *ctx, const sure_spline_points *points, const sure_tensor *basis,
                    const sure_tensor *index) {
  return basis->dtype == SURE_F64 ? forward_as(ctx, *points, (double *)basis->data, *index)
                                  : forward_as(ctx, *points, (float *)basis->data, *index);
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_spline_points p,
                        const sure_tensor &grad_basis, const sure_tensor &grad_pseudo) {
  const int support = (int)p.support, axes = (int)p.pseudo.shape[1], order = (int)p.degree + 1;
  const Real *grad = (const Real *)grad_basis.data;
  Real *result = (Real *)grad_pseudo.data;
  return for_each(ctx, sure_numel(&grad_pseudo), [=] __device__(int64_t i) {
    const int edge = (int)i / axes, own = (int)i % axes;
    Real sum = 0;
    for (int s = 0; s < support; s++) {
      Real term = grad[edge * support + s];
      for (int axis = 0, digits = s; axis < axes; axis++, digits /= order) {
        const axis_point<Real> along(p, edge, axis, digits % order);
        term *= axis == own ? along.slope : along.value;
      }
      sum += term;
    }
    result[i] = sum * factor_of<Real>(p, edge);
  });
}

sure_status backward(sure_context *ctx, const sure_spline_points *points,
                     const sure_tensor *grad_basis, const sure_tensor *grad_pseudo) {
  return SURE_BY_FLOAT(grad_basis->dtype, backward_as, ctx, *points, *grad_basis, *grad_pseudo);
}

template <class Real>
sure_status invert_degrees(sure_context *ctx, const int32_t *target, const int *degrees,
                           const sure_tensor &factors) {
  Real *result = (Real *)factors.data;
  return for_each(ctx, factors.shape[0],
                  [=] __device__(int64_t e) { result[e] = 1 / (Real)degrees[target[e]]; });
}

sure_status mean_factors(sure_context *ctx, const int32_t *target, int64_t nodes,
                         const sure_tensor *factors) {
  int *degrees;
  SURE_TRY(zeroed_scratch(ctx, &degrees, nodes));
  SURE_TRY(for_each(ctx, factors->shape[0],
                    [=] __device__(int64_t e) { atomic_add(degrees + target[e], 1); }));
  return SURE_BY_FLOAT(factors->dtype, invert_degrees, ctx, target, degrees, *factors);
}

const sure_spline_basis_kernels kernels = {check, forward, backward, mean_factors};
SURE_CUDA_KERNELS(spline_basis, kernels);

} // namespace
} // namespace sure
