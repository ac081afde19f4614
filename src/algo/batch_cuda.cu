/* The CUDA kernel of batch.h. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "algo/batch.h"
}

namespace sure {
namespace {

template <class Real>
sure_status clear_as(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                     const int64_t *lengths) {
  Real *cleared = (Real *)to->data;
  const Real *values = (const Real *)from->data;
  const int64_t width = to->shape[2], size = to->shape[1] * width;
  SURE_TRY(upload(ctx, &lengths, lengths, to->shape[0]));
  return for_each(ctx, sure_numel(to), [=] __device__(int64_t i) {
    cleared[i] = i % size < lengths[i / size] * width ? values[i] : 0;
  });
}

sure_status clear_padding(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                          const int64_t *lengths) {
  return SURE_BY_FLOAT(to->dtype, clear_as, ctx, to, from, lengths);
}

const sure_batch_kernels kernels = {clear_padding};
SURE_CUDA_KERNELS(batch, kernels);

} // namespace
} // namespace sure
