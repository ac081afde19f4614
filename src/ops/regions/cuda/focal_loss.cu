/* The focal loss on CUDA: a thread for each element. A sum is merged from blocks in a fixed order.
 */
#include "cuda/arrays.cuh"
#include "ops/regions/focal_formulas.h"
extern "C" {
#include "ops/regions/kernels.h"
}

namespace sure::regions {
namespace {

constexpr int64_t SUMMED = 16 * BLOCK; /* The elements of a block. */

template <class Real> struct element {
  Real x, target, weight;

  SURE_DEVICE element(const sure_focal_problem &p, int64_t i)
      : x(load<Real>(p.inputs, i)), weight(1) {
    if (!p.has_classes) {
      target = load_as<Real>(p.targets, i);
      return;
    }
    const int64_t classes = p.inputs.shape[1];
    const int64_t row = i < INT32_MAX && classes < INT32_MAX ? (int)i / (int)classes : i / classes;
    const int64_t column = sure_max(((const int64_t *)p.targets.data)[row], -1) - p.first_class;
    target = column == i - row * classes;
    weight = p.weight.dtype ? load<Real>(p.weight, column) : column >= -1;
  }

  SURE_DEVICE Real loss(const sure_focal_problem &p, Real *grads = nullptr) const {
    return sure_times_unless_zero<Real>(
        weight, sure_focal_loss_of<Real>(x, target, (Real)p.positive_factor,
                                         (Real)p.negative_factor, (Real)p.gamma, grads));
  }
};

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_focal_problem p, const sure_tensor out) {
  const int64_t count = sure_numel(&p.inputs), blocks = sure_ceil_div(count, SUMMED);
  if (!p.reduces)
    return for_each(ctx, count, [=] __device__(int64_t i) {
      store<Real>(out, i, element<Real>(p, i).loss(p));
    });
  double *sums;
  SURE_TRY(scratch(ctx, &sums, blocks));
  SURE_TRY(for_each_block(ctx, blocks, [=] __device__(int64_t block) {
    const int64_t end = sure_min((block + 1) * SUMMED, count);
    Real sum = 0;
    for (int64_t i = block * SUMMED + threadIdx.x; i < end; i += BLOCK)
      sum += element<Real>(p, i).loss(p);
    sum = block_reduce(sum, plus());
    if (threadIdx.x == 0)
      sums[block] = (double)sum;
  }));
  return for_each_block(ctx, 1, [=] __device__(int64_t) {
    double total = 0;
    for (int64_t block = threadIdx.x; block < blocks; block += BLOCK)
      total += sums[block];
    total = block_reduce(total, plus());
    if (threadIdx.x == 0)
      store<Real>(out, 0, (Real)(total * p.scale));
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_focal_problem p,
                        const sure_focal_gradients g) {
  return for_each(ctx, sure_numel(&p.inputs), [=] __device__(int64_t i) {
    const element<Real> at(p, i);
    const Real grad = load_as<Real>(g.grad_output, g.grad_output.ndim ? i : 0) * (Real)p.scale;
    Real grads[2];
    at.loss(p, grads);
    if (g.inputs.dtype)
      store<Real>(g.inputs, i, sure_times_unless_zero<Real>(at.weight, grads[0] * grad));
    if (g.targets.dtype == SURE_F64)
      store<double>(g.targets, i, (double)(grads[1] * grad));
    else if (g.targets.dtype)
      store<float>(g.targets, i, (float)(grads[1] * grad));
  });
}

sure_status forward(sure_context *ctx, const sure_focal_problem *p, const sure_tensor *out) {
  return SURE_BY_FLOAT(p->inputs.dtype, forward_as, ctx, *p, *out);
}

sure_status backward(sure_context *ctx, const sure_focal_problem *p,
                     const sure_focal_gradients *grads) {
  return SURE_BY_FLOAT(p->inputs.dtype, backward_as, ctx, *p, *grads);
}

const sure_focal_loss_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(focal_loss, kernels);

} // namespace
} // namespace sure::regions
