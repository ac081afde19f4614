/* Launching kernels, and the tables through which FAMILY.c finds them.
 *
 * A kernel is a lambda, `[=] __device__(int64_t i) {...}`. It may capture up to 4 kB by value, but
 * no pointer or reference to host memory: copy `*problem`, not `problem`. A launch goes to the
 * caller's stream, takes any count (0 too), and does nothing after a failed check. */
#ifndef SURE_CUDA_LAUNCH_CUH
#define SURE_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include <cinttypes>
#include <cmath>
#include <type_traits>

extern "C" {
#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/loop.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
}

/* For every function that a kernel calls. */
#define SURE_DEVICE __device__ __forceinline__

/* Offers `const sure_NAME_kernels table` to SURE_KERNELS(ctx, NAME, any dtype). An operator runs on
 * a GPU once every table that it can reach is offered. */
#define SURE_CUDA_KERNELS(name, table)                                                             \
  static const sure::registration sure_##name##_registration(                                      \
      #name, static_cast<const sure_##name##_kernels *>(&(table)))

namespace sure {

constexpr int WARP = 32, BLOCK = 256;

struct registration {
  registration(const char *table_name, const void *table);
  const char *name;
  const void *kernels;
  const registration *next;
};

inline cudaStream_t stream_of(const sure_context *ctx) { return (cudaStream_t)ctx->stream; }

/* Turns the result of a CUDA call into a status. */
SURE_MUST_CHECK sure_status checked(sure_context *ctx, cudaError_t error);

int multiprocessors(const sure_context *ctx);

/* Launches the queued value checks (cuda/checks.cuh), as for_each*() does by itself. */
SURE_MUST_CHECK sure_status launch_checks(sure_context *ctx);

/* Whether a check may yet fail. Work that does not pass the gate, such as a memcpy or the host's
 * GEMM, must then write only scratch memory. */
bool may_be_faulty(const sure_context *ctx);

/* Within its scope, the call runs CPU kernels and takes its scratch tensors on the host. */
class host_scope {
public:
  explicit host_scope(sure_context *context)
      : ctx(context), backend(context->backend), device(context->device) {
    ctx->backend = nullptr;
    ctx->device = SURE_HOST;
  }
  host_scope(const host_scope &) = delete;
  ~host_scope() {
    ctx->backend = backend;
    ctx->device = device;
  }

private:
  sure_context *ctx;
  const sure_backend *backend;
  sure_device device;
};

namespace detail {

/* Launches are numbered. A failed check stores its number in `*closed_by`, which stops the later
 * launches of its call and no others, so the word is never cleared. */
struct gate {
  static constexpr int RESULTS = 3;
  const uint64_t *closed_by; /* Null if no check can fail. */
  uint64_t first_launch, launch;
  struct {
    uint8_t *data;
    int64_t bytes;
  } results[RESULTS]; /* What a stopped kernel zeroes, for a deferred fault. */

  SURE_DEVICE bool stops() const {
    if (!closed_by || *closed_by - first_launch >= launch - first_launch)
      return false;
    SURE_UNROLL for (int r = 0; r < RESULTS; r++) {
#pragma unroll 1
      for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < results[r].bytes;
           i += (int64_t)gridDim.x * blockDim.x)
        results[r].data[i] = 0;
    }
    return true;
  }
};

SURE_MUST_CHECK sure_status prepare_launch(sure_context *ctx, gate *out);

/* Both kernels are grid-stride loops. Up to BLOCK threads fit however many registers each takes,
 * and a bound there would only lead ptxas to spill for the sake of occupancy. 0 sets none. */
template <int THREADS, class Body>
__global__ void __launch_bounds__(THREADS > BLOCK ? THREADS : 0, THREADS > BLOCK)
    run_blocks(gate entry, int64_t count, Body body) {
  if (entry.stops())
    return;
  for (int64_t block = blockIdx.x; block < count; block += gridDim.x) {
    body(block);
    if (block + gridDim.x < count)
      __syncthreads(); /* The next iteration reuses the shared memory. */
  }
}

template <int TEAM, class Body> __global__ void run_items(gate entry, int64_t count, Body body) {
  if (entry.stops())
    return;
  const int64_t step = (int64_t)gridDim.x * (BLOCK / TEAM);
  for (int64_t i = (int64_t)blockIdx.x * (BLOCK / TEAM) + threadIdx.x / TEAM; i < count; i += step)
    body(i);
}

template <class Body>
sure_status launch(sure_context *ctx, void (*kernel)(gate, int64_t, Body), int64_t blocks,
                   int threads, int64_t count, const Body &body) {
  static_assert(sizeof(Body) <= 4096 - 16 - sizeof(gate),
                "a kernel's arguments are limited to 4 kB");
  if (count <= 0)
    return SURE_OK;
  gate entry;
  SURE_TRY(prepare_launch(ctx, &entry));
  const unsigned grid = (unsigned)sure_min(blocks, (int64_t)multiprocessors(ctx) * 64);
#ifdef __CUDACC__
  kernel<<<grid, threads, 0, stream_of(ctx)>>>(entry, count, body);
#else
  simt::launch(kernel, grid, threads, stream_of(ctx), entry, count, body);
#endif
  return checked(ctx, cudaGetLastError());
}

} // namespace detail

/* One thread runs body(i) for each i in [0, count). It may use no warp or block operation. */
template <class Body>
SURE_MUST_CHECK sure_status for_each(sure_context *ctx, int64_t count, const Body &body) {
  return detail::launch(ctx, detail::run_items<1, Body>, sure_ceil_div(count, BLOCK), BLOCK, count,
                        body);
}

/* All 32 lanes of one warp run body(i). It may use warp operations, but no block operation. A
 * block has BLOCK / WARP warps; one that reuses shared memory ends its body with __syncwarp(). */
template <class Body>
SURE_MUST_CHECK sure_status for_each_warp(sure_context *ctx, int64_t count, const Body &body) {
  return detail::launch(ctx, detail::run_items<WARP, Body>, sure_ceil_div(count, BLOCK / WARP),
                        BLOCK, count, body);
}

/* All THREADS threads of one block run body(i). Use i, never blockIdx. */
template <int THREADS = BLOCK, class Body>
SURE_MUST_CHECK sure_status for_each_block(sure_context *ctx, int64_t count, const Body &body) {
  static_assert(THREADS % WARP == 0 && THREADS > 0 && THREADS <= 1024, "not a legal block size");
  return detail::launch(ctx, detail::run_blocks<THREADS, Body>, count, THREADS, count, body);
}

} // namespace sure

#endif
