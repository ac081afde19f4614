/* A wrong kernel, for the test of the self-check. It takes the place of shift's on request. */
#include "cuda/backend.cuh"
#include "cuda/elements.cuh"

extern "C" {
#include "ops/shift/kernels.h"
}

namespace sure {
namespace {

sure_status forget_to_shift(sure_context *ctx, const sure_shift_problem *problem,
                            const sure_tensor *out) {
  const sure_tensor input = problem->input, result = *out;
  return for_each(ctx, sure_numel(out),
                  [=] __device__(int64_t i) { store(result, i, load<float>(input, i)); });
}

} // namespace
} // namespace sure

extern "C" __attribute__((visibility("default"))) void sure_plant_wrong_kernel() {
  static sure_shift_kernels kernels =
      *(const sure_shift_kernels *)sure_cuda_backend.find_kernels("shift");
  kernels.forward = sure::forget_to_shift;
  SURE_CUDA_KERNELS(shift, kernels);
}
