/* The SIMT shim: as much of CUDA as the back end uses, for a host compiler. docs/cuda.md lists what
 * it catches. Grids and blocks have one dimension, and warp operations take all 32 lanes. */
#ifndef SURE_SHIM_CUDA_RUNTIME_H
#define SURE_SHIM_CUDA_RUNTIME_H

#include <math.h>

#include <cstdint>
#include <cstring>

#define CUDART_VERSION 12020
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static /* Blocks run one at a time. */
#define threadIdx (simt::place(0))
#define blockIdx (simt::place(1))
#define blockDim (simt::place(2))
#define gridDim (simt::place(3))

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInsufficientDriver = 35,
  cudaErrorDevicesUnavailable = 46,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorLaunchFailure = 719, /* Whatever the shim catches. */
  cudaErrorSystemNotReady = 802,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed = 2 };
enum { cudaHostAllocMapped = 2, cudaStreamNonBlocking = 1, cudaEventDisableTiming = 2 };
enum cudaDeviceAttr { cudaDevAttrMemoryPoolsSupported = 115 };
typedef struct simt_event *cudaEvent_t;
#define cudaStreamPerThread ((cudaStream_t)2)
typedef struct simt_stream *cudaStream_t;
struct cudaFuncAttributes {
  int ptxVersion;
};
struct cudaDeviceProp {
  size_t totalGlobalMem;
  int major, minor, multiProcessorCount;
};

cudaError_t cudaGetLastError();
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)());
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode);
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream);
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags);
cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags);
cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

/* Switches for tests. */
struct simt_controls {
  int64_t launches;  /* Counts kernels, memsets and copies. */
  int64_t seed;      /* Of the order of blocks and threads; SUREOPS_SHIM_SEED at first. */
  int64_t capturing; /* Streams claim to be capturing a graph, and refuse to be waited for. */
  int64_t unified;   /* Kernels may use any host memory, and streams are mere numbers. */
  int64_t last_stream, last_device;
  int64_t waits, allocations; /* Count up. */
  int64_t device_waits;       /* The waits that are for a whole device. */
  int64_t overlapped;         /* Launches between an event and the wait for it. */
  int64_t contexts;           /* A bit for each device that has been made current. */
  int64_t full;               /* Allocations fail. */
};
extern "C" __attribute__((visibility("default"))) simt_controls simt_control;

namespace simt {

struct coordinate {
  unsigned x;
};

__attribute__((const)) coordinate place(int which);
int barrier(int vote, int line); /* Returns how many threads voted. */
void sync_warp(unsigned mask, int line);
uint64_t shuffle(unsigned mask, uint64_t value, int source, int line);
unsigned ballot(unsigned mask, bool vote, int line);
void mark(void *start, size_t bytes, bool in_use); /* Part of an allocation. */
void expect_aligned(const void *address, size_t size);
void fence();
void note_atomic(void *address, size_t size);
void run(void (*thread)(const void *), const void *arguments, size_t size, unsigned blocks,
         int threads, cudaStream_t stream);

template <class Kernel, class... Arguments>
void launch(Kernel kernel, unsigned blocks, int threads, cudaStream_t stream, Arguments... values) {
  const auto call = [=] { kernel(values...); };
  run([](const void *closure) { (*static_cast<const decltype(call) *>(closure))(); }, &call,
      sizeof call, blocks, threads, stream);
}

template <class To, class From> To bits_as(From value) {
  To result = {};
  memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

template <class T, class Update>
__attribute__((no_sanitize("thread"))) T atomic(T *address, Update update) {
  note_atomic(address, sizeof(T));
  const T old = *address;
  *address = update(old);
  return old;
}

} // namespace simt

#define SIMT_LINE int line = __builtin_LINE()
inline void __syncthreads(SIMT_LINE) { simt::barrier(0, line); }
inline int __syncthreads_count(int vote, SIMT_LINE) { return simt::barrier(vote, line); }
inline int __syncthreads_or(int vote, SIMT_LINE) { return simt::barrier(vote, line) != 0; }
inline void __syncwarp(unsigned mask = ~0U, SIMT_LINE) { simt::sync_warp(mask, line); }
inline void __threadfence() { simt::fence(); }
inline void __threadfence_system() { simt::fence(); }

inline unsigned __ballot_sync(unsigned mask, int vote, SIMT_LINE) {
  return simt::ballot(mask, vote, line);
}
inline int __any_sync(unsigned mask, int vote, SIMT_LINE) {
  return simt::ballot(mask, vote, line) != 0;
}
inline int __all_sync(unsigned mask, int vote, SIMT_LINE) {
  return simt::ballot(mask, vote, line) == mask;
}
template <class T> T __shfl_sync(unsigned mask, T value, int source, SIMT_LINE) {
  return simt::bits_as<T>(simt::shuffle(mask, simt::bits_as<uint64_t>(value), source & 31, line));
}
#undef SIMT_LINE

/* Only for the types that a GPU has them for. */
#define SIMT_ATOMIC(name, T, update)                                                               \
  inline T name(T *address, T value) {                                                             \
    return simt::atomic(address, [=]([[maybe_unused]] T old) { return (T)(update); });             \
  }
#define SIMT_INTEGER_ATOMICS(T)                                                                    \
  SIMT_ATOMIC(atomicAdd, T, (uint64_t)old + (uint64_t)value)                                       \
  SIMT_ATOMIC(atomicOr, T, old | value)                                                            \
  SIMT_ATOMIC(atomicExch, T, value)                                                                \
  inline T atomicCAS(T *address, T expected, T value) {                                            \
    return simt::atomic(address, [=](T old) { return old == expected ? value : old; });            \
  }                                                                                                \
  SIMT_ORDERED_ATOMICS(T)
#define SIMT_ORDERED_ATOMICS(T)                                                                    \
  SIMT_ATOMIC(atomicMin, T, value < old ? value : old)                                             \
  SIMT_ATOMIC(atomicMax, T, value > old ? value : old)
SIMT_INTEGER_ATOMICS(int)
SIMT_INTEGER_ATOMICS(unsigned)
SIMT_INTEGER_ATOMICS(unsigned long long)
SIMT_ORDERED_ATOMICS(long long)
SIMT_ATOMIC(atomicAdd, float, old + value)
SIMT_ATOMIC(atomicAdd, double, old + value)

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz((unsigned)bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll((uint64_t)bits) : 64; }
inline unsigned __float_as_uint(float value) { return simt::bits_as<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return simt::bits_as<float>(bits); }
inline long long __double_as_longlong(double value) { return simt::bits_as<long long>(value); }
inline double __longlong_as_double(long long bits) { return simt::bits_as<double>(bits); }

#endif
