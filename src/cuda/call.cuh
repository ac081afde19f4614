/* What a call keeps on the host and on the device while it runs. Private to src/cuda/. */
#ifndef SURE_CUDA_CALL_CUH
#define SURE_CUDA_CALL_CUH

#include <pthread.h>

#include "cuda/checks.cuh"

namespace sure {

/* One allocation, from which scratch memory is taken as from a stack. */
struct arena_chunk {
  char *start;
  int64_t size, used;
};

} // namespace sure

/* A device has a pool of these, so that a call allocates and clears nothing for its checks. Kernels
 * still use one after its call has returned, so it passes only to a call on the same stream. */
struct sure_gpu_call {
  /* Kept between calls. */
  bool taken, bound;
  bool clean; /* `own_state` has been zeroed, and no kernel has died in it since. */
  cudaStream_t stream;
  pthread_t thread; /* Matters if `stream` is cudaStreamPerThread. */
  cudaEvent_t checked;
  sure::device_state *own_state;
  sure::host_reply *reply, *reply_on_device;
  uint64_t next_launch;

  /* The call in progress. */
  sure::device_state *state; /* Null until it is needed. A captured call allocates its own. */
  uint64_t first_launch;
  bool gated;      /* A check has been launched, and has not been seen to pass. */
  bool owes_wait;  /* That check reports through `reply`, so the call must wait for it. */
  uint32_t zeroed; /* A bit for each argument that a launched kernel zeroes after a fault. */
  int queued_count;
  sure::value_check queued[sure::MAX_QUEUED_CHECKS];
  sure_index_summary *summaries[sure::MAX_QUEUED_CHECKS];
  int chunk_count;
  sure::arena_chunk chunks[8];
};

#endif
