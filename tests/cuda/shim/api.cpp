/* The shim's CUDA runtime. It has two devices, so that work on the wrong one shows. Work happens
 * at once, but a stream counts as busy until it is waited for, and no other may be used till then.
 */
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "simt.h"

namespace {
int64_t number_from(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtoll(text, nullptr, 10) : 0;
}
} // namespace

simt_controls simt_control = {0, number_from("SUREOPS_SHIM_SEED"), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};

struct simt_event {
  int64_t launches; /* When it was recorded. */
};

struct simt_stream {
  int device;
};

namespace {

constexpr int DEVICES = 2;
using exclusive = std::lock_guard<std::mutex>;

std::mutex machine;
simt_stream streams[DEVICES] = {{0}, {1}};
bool busy;
cudaStream_t busy_stream;
thread_local int current_device;
thread_local cudaError_t last_error;
thread_local char last_failure[512];

cudaError_t use_stream(cudaStream_t stream) {
  simt_control.last_stream = (int64_t)stream;
  simt_control.last_device = current_device;
  if (simt_control.unified)
    return cudaSuccess;
  if (stream && stream->device != current_device)
    return simt::fail("the stream belongs to another device than the current one");
  if (busy && stream != busy_stream)
    return simt::fail("work was queued on two streams, with nothing to order them");
  busy = true;
  busy_stream = stream;
  return cudaSuccess;
}

cudaError_t prepare(cudaStream_t stream, const void *on_device, size_t bytes, bool writes) {
  simt_control.launches++;
  const char *why = bytes ? simt::check_device_range(on_device, bytes, writes) : nullptr;
  return why ? simt::fail("%s, in a copy of %zu bytes", why, bytes) : use_stream(stream);
}

} // namespace

cudaError_t simt::fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  (void)vsnprintf(last_failure, sizeof last_failure, format, values);
  va_end(values);
  (void)fprintf(stderr, "SIMT shim: %s\n", last_failure);
  return last_error = cudaErrorLaunchFailure;
}

void simt::run(void (*thread)(const void *), const void *arguments, size_t size, unsigned blocks,
               int threads, cudaStream_t stream) {
  const exclusive lock(machine);
  if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > MAX_THREADS) {
    fail("%u blocks of %d threads are not a legal launch", blocks, threads);
  } else if (use_stream(stream) == cudaSuccess) {
    const device_access access;
    simt_control.launches++;
    now.arguments = {(const char *)arguments, size};
    run_grid(thread, blocks, threads);
  }
}

void simt::mark(void *start, size_t bytes, bool in_use) {
  const exclusive lock(machine);
  mark_range((char *)start, bytes, in_use);
}

void simt::expect_aligned(const void *address, size_t size) {
  if ((uintptr_t)address % size != 0)
    abandon_kernel("a misaligned access", __builtin_return_address(0));
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorLaunchFailure)
    return last_failure;
  return error == cudaErrorInvalidDevice ? "invalid device ordinal" : "an emulated error";
}

cudaError_t cudaDriverGetVersion(int *version) {
  *version = number_from("SUREOPS_SHIM_ERROR") ? 11040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  *count = DEVICES;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  *properties = {simt::DEVICE_BYTES, 8, 7, 1};
  return device < DEVICES ? cudaSuccess : cudaErrorInvalidDevice;
}

/* SUREOPS_SHIM_ERROR=209 plays a GPU for which the build has no code, and so on. */
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*)()) {
  attributes->ptxVersion = 90;
  return (cudaError_t)number_from("SUREOPS_SHIM_ERROR");
}

cudaError_t cudaGetDevice(int *device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= DEVICES)
    return cudaErrorInvalidDevice;
  current_device = device;
  simt_control.contexts |= 1 << device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) {
  *value = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const exclusive lock(machine);
  simt_control.waits++;
  simt_control.device_waits++;
  return simt_control.capturing ? simt::fail("a device was waited for during capture")
                                : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  *event = new simt_event{};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const exclusive lock(machine);
  event->launches = simt_control.launches;
  return use_stream(stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const exclusive lock(machine);
  simt_control.waits++;
  simt_control.overlapped += simt_control.launches - event->launches;
  return simt_control.capturing ? simt::fail("an event was waited for during capture")
                                : cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  *stream = &streams[current_device];
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const exclusive lock(machine);
  if (simt_control.capturing)
    return simt::fail("a stream was waited for during capture");
  const cudaError_t error = use_stream(stream);
  busy = false;
  simt_control.waits++;
  return error;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
  *status = simt_control.capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *) { return cudaSuccess; }

cudaError_t cudaMalloc(void **memory, size_t bytes) {
  const exclusive lock(machine);
  simt_control.allocations++;
  *memory = simt_control.full ? nullptr : simt::allocate(bytes);
  return *memory ? cudaSuccess : last_error = cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *memory) {
  const exclusive lock(machine);
  return simt::release(memory) ? cudaSuccess : simt::fail("cudaFree of what was not allocated");
}

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t) { return cudaFree(memory); }

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned) {
  const exclusive lock(machine);
  *memory = simt::allocate_pinned(bytes);
  return *memory ? cudaSuccess : last_error = cudaErrorMemoryAllocation;
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned) {
  *on_device = on_host;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream) {
  const exclusive lock(machine);
  const simt::device_access access;
  const cudaError_t error = prepare(stream, memory, bytes, true);
  if (error == cudaSuccess)
    memset(memory, value, bytes);
  return error;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const exclusive lock(machine);
  if (simt_control.capturing)
    return simt::fail("a graph would keep a pointer to host memory");
  const simt::device_access access;
  const bool uploads = kind == cudaMemcpyHostToDevice;
  const cudaError_t error = prepare(stream, uploads ? to : from, bytes, uploads);
  if (error == cudaSuccess)
    memcpy(to, from, bytes);
  return error;
}
