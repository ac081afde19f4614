/* Declarations private to src/cuda/. Families do not need them. */
#ifndef SURE_CUDA_BACKEND_CUH
#define SURE_CUDA_BACKEND_CUH

#include "cuda/arrays.cuh"
#include "cuda/call.cuh"

extern "C" __attribute__((visibility("default"))) const sure_backend sure_cuda_backend;

namespace sure {

constexpr int MAX_DEVICES = 64, CALLS_PER_DEVICE = 64;

/* What the probe finds and allocates. Constant once `usable`. */
struct device_info {
  bool usable, has_memory_pools, has_vector_atomics;
  int multiprocessors;
  int64_t memory;
  struct pinned_memory {
    mailbox deferred;
    host_reply replies[CALLS_PER_DEVICE];
  } *pinned, *pinned_on_device;
  device_state *states; /* CALLS_PER_DEVICE of them. */
};

/* runtime.cu */
const device_info &info_of(const sure_context *ctx);
/* Makes a device current again, unless that would create its context. */
void restore_device(int index);

/* call.cu */
sure_status enter(sure_context *ctx);
void leave(const sure_call *call);
/* The call's state on the device, whose counters are 0 between kernels. */
SURE_MUST_CHECK sure_status find_state(sure_context *ctx, device_state **state);

/* arena.cu */
void *take_scratch(sure_context *ctx, int64_t bytes);
void return_scratch(sure_context *ctx, void *memory);
void release_arena(sure_context *ctx);

/* values.cu */
sure_status check_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                          const sure_index_rule *rule, sure_index_summary *summary);
sure_status check_floats(sure_context *ctx, const char *name, const sure_tensor *t,
                         bool allow_infinity);
sure_status await_checks(sure_context *ctx);
/* After a wait that covers the launched checks: fails if one of them has. */
SURE_MUST_CHECK sure_status report_own_fault(sure_context *ctx);
SURE_MUST_CHECK sure_status report_deferred_fault(sure_context *ctx);

/* copy.cu */
sure_status copy(sure_context *ctx, const sure_tensor *to, const sure_tensor *from);
sure_status zero(sure_context *ctx, const sure_tensor *t);

} // namespace sure

#endif
