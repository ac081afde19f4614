/* Declarations private to src/cuda/. Families do not need them. */
#ifndef SURE_CUDA_BACKEND_CUH
#define SURE_CUDA_BACKEND_CUH

#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"

extern "C" __attribute__((visibility("default"))) const sure_backend sure_cuda_backend;

namespace sure {

/* All that the message for a bad element needs. A captured graph can fault long after its call,
 * so this holds no pointer. */
struct fault {
  char caller[256], name[48], owner[64], unit[48], advice[128];
  sure_tensor shape;
  int64_t least, greatest, amount;
  bool of_floats, allow_infinity;
  int64_t element, value, previous;
  double real;
};

/* Where a device leaves its first deferred fault: pinned host memory, so that polling needs no
 * sync. */
struct mailbox {
  enum { EMPTY, FILLING, FULL };
  int state;
  fault content;
};

/* runtime.cu */
mailbox *mailbox_on_host(const sure_context *ctx);
mailbox *mailbox_on_device(const sure_context *ctx);
SURE_MUST_CHECK sure_status check_may_wait(sure_context *ctx);

/* values.cu */
sure_status check_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                          const sure_index_rule *rule, sure_index_summary *summary);
sure_status check_floats(sure_context *ctx, const char *name, const sure_tensor *t,
                         bool allow_infinity);
SURE_MUST_CHECK sure_status report_deferred_fault(sure_context *ctx);

/* copy.cu */
sure_status copy(sure_context *ctx, const sure_tensor *to, const sure_tensor *from);
sure_status zero(sure_context *ctx, const sure_tensor *t);
void zero_if_faulted(sure_context *ctx, const sure_tensor *t);

} // namespace sure

#endif
