/* box_overlaps on CUDA, with a thread for each pair. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/regions/kernels.h"
}
#include "ops/regions/box_formulas.h"

namespace sure::regions {
namespace {

template <class Real> sure_status compare_as(sure_context *ctx, const sure_overlaps_problem p) {
  const int64_t width = p.columns.shape[1];
  return for_each(ctx, sure_numel(&p.out), [=] __device__(int64_t i) {
    const int64_t row = p.out.ndim == 1 ? i : i / width, column = i % width;
    Real a[4], b[4];
    SURE_UNROLL for (int c = 0; c < 4; c++) {
      a[c] = ((const Real *)p.rows.data)[row * 4 + c];
      b[c] = ((const Real *)p.columns.data)[c * width + column];
    }
    ((Real *)p.out.data)[i] = sure_overlap_of<Real>(a, b, p.base, p.pixels);
  });
}

sure_status compare(sure_context *ctx, const sure_overlaps_problem *problem) {
  return SURE_BY_FLOAT(problem->out.dtype, compare_as, ctx, *problem);
}

const sure_overlaps_kernels kernels = {compare};
SURE_CUDA_KERNELS(overlaps, kernels);

} // namespace
} // namespace sure::regions
