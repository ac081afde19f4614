/* Launching kernels, and the tables through which FAMILY.c finds them.
 *
 * A kernel is a lambda, `[=] __device__(int64_t i) {...}`. It may capture up to 4 kB by value, but
 * no pointer or reference to host memory: copy `*problem`, not `problem`. A launch goes to the
 * caller's stream, takes any count (0 too), and does nothing after a deferred fault. */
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

/* Offers `const sure_NAME_kernels table` to SURE_KERNELS(ctx, NAME, any dtype). `operators` lists,
 * with spaces between, the SURE_BEGIN names that can now run on a GPU. */
#define SURE_CUDA_KERNELS(name, table, operators)                                                  \
  static const sure::registration sure_##name##_registration(                                      \
      #name, static_cast<const sure_##name##_kernels *>(&(table)), operators)

namespace sure {

constexpr int WARP = 32, BLOCK = 256;

struct registration {
  registration(const char *table_name, const void *table, const char *operator_names);
  const char *name, *operators;
  const void *kernels;
  const registration *next;
};

inline cudaStream_t stream_of(const sure_context *ctx) { return (cudaStream_t)ctx->stream; }

/* Turns the result of a CUDA call into a status. */
SURE_MUST_CHECK sure_status checked(sure_context *ctx, cudaError_t error);

int multiprocessors(const sure_context *ctx);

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

/* Both kernels are grid-stride loops. They exit at once if a deferred check has set `*gate`. */
template <int THREADS, class Body>
__global__ void __launch_bounds__(THREADS) run_blocks(const int *gate, int64_t count, Body body) {
  if (gate && *gate)
    return;
  for (int64_t block = blockIdx.x; block < count; block += gridDim.x) {
    body(block);
    if (block + gridDim.x < count)
      __syncthreads(); /* The next iteration reuses the shared memory. */
  }
}

template <int TEAM, class Body>
__global__ void __launch_bounds__(BLOCK) run_items(const int *gate, int64_t count, Body body) {
  if (gate && *gate)
    return;
  const int64_t step = (int64_t)gridDim.x * (BLOCK / TEAM);
  for (int64_t i = (int64_t)blockIdx.x * (BLOCK / TEAM) + threadIdx.x / TEAM; i < count; i += step)
    body(i);
}

template <class Body>
sure_status launch(sure_context *ctx, void (*kernel)(const int *, int64_t, Body), int64_t blocks,
                   int threads, int64_t count, const Body &body) {
  static_assert(sizeof(Body) <= 4096 - 16, "a kernel's arguments are limited to 4 kB");
  if (count <= 0)
    return SURE_OK;
  SURE_TRY(sure_poll(ctx));
  const unsigned grid = (unsigned)sure_min(blocks, (int64_t)multiprocessors(ctx) * 64);
#ifdef __CUDACC__
  kernel<<<grid, threads, 0, stream_of(ctx)>>>(ctx->gate, count, body);
#else
  simt::launch(kernel, grid, threads, stream_of(ctx), ctx->gate, count, body);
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
