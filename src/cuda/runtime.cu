/* The CUDA library's entry point: probes each device once, registers the kernel tables, and
 * switches device around each call. */
#include <pthread.h>

#include <cstdio>

#include "architectures.h"
#include "cuda/backend.cuh"

namespace sure {
namespace {

constexpr int MAX_DEVICES = 64;

/* Written once, then constant. */
struct device_info {
  bool known;
  char why_unusable[400];
  int multiprocessors;
  int64_t memory;
  mailbox *on_host, *on_device;
};

device_info devices[MAX_DEVICES];
pthread_mutex_t probing = PTHREAD_MUTEX_INITIALIZER;
bool started, forked;
const registration *registrations;

const char FORKED[] = "this process was forked after CUDA had started, which CUDA does not "
                      "survive; start workers with 'spawn', or keep their tensors on the CPU";

__global__ void do_nothing() {}

/* Makes a device current until the end of the scope. */
struct device_scope {
  explicit device_scope(int index) {
    error = cudaGetDevice(&previous);
    switched = error == cudaSuccess && previous != index;
    if (switched)
      error = cudaSetDevice(index);
  }
  ~device_scope() {
    if (switched)
      (void)cudaSetDevice(previous);
  }
  cudaError_t error;
  int previous;
  bool switched;
};

cudaError_t query_device(int index, device_info *info, cudaDeviceProp *properties) {
  cudaError_t error = cudaGetDeviceProperties(properties, index);
  if (error != cudaSuccess)
    return error;
  info->multiprocessors = properties->multiProcessorCount;
  info->memory = (int64_t)properties->totalGlobalMem;
  const device_scope scope(index);
  cudaFuncAttributes attributes;
  error = scope.error ? scope.error : cudaFuncGetAttributes(&attributes, do_nothing);
  if (error == cudaSuccess)
    error = cudaHostAlloc((void **)&info->on_host, sizeof(mailbox), cudaHostAllocMapped);
  if (error != cudaSuccess)
    return error;
  info->on_host->state = mailbox::EMPTY;
  return cudaHostGetDevicePointer((void **)&info->on_device, info->on_host, 0);
}

void describe_error(cudaError_t error, const cudaDeviceProp &gpu, char *text, size_t size) {
  constexpr int MAJOR = CUDART_VERSION / 1000, MINOR = CUDART_VERSION % 1000 / 10;
  int driver = 0, used = 0;
  (void)cudaDriverGetVersion(&driver);
  if (driver == 0)
    used = snprintf(text, size, "no NVIDIA driver was found");
  else if (error == cudaErrorInsufficientDriver || error == cudaErrorUnsupportedPtxVersion)
    used = snprintf(text, size,
                    "the driver supports CUDA %d.%d, but sureops was built with %d.%d; update the "
                    "driver, or reinstall with an older nvcc",
                    driver / 1000, driver % 1000 / 10, MAJOR, MINOR);
  else if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction)
    used = snprintf(text, size,
                    "this GPU is sm_%d%d, but sureops was built for %s; reinstall it from source "
                    "on this machine",
                    gpu.major, gpu.minor, SURE_ARCHITECTURES);
  else if (error == cudaErrorInitializationError)
    used = snprintf(text, size, "CUDA did not start, perhaps because %s", FORKED);
  else
    used = snprintf(text, size, "%s", cudaGetErrorString(error));
  if (used >= 0 && (size_t)used < size)
    (void)snprintf(text + used, size - (size_t)used, " (CUDA error %d)", (int)error);
}

void probe(int index, device_info *info) {
  /* The first call may come while a graph is being captured, which forbids allocation. */
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  const bool relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
  cudaDeviceProp properties = {};
  const cudaError_t error = query_device(index, info, &properties);
  if (relaxed)
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
  if (error != cudaSuccess)
    describe_error(error, properties, info->why_unusable, sizeof info->why_unusable);
  (void)cudaGetLastError();
}

const char *why_unusable(int index) {
  if (forked)
    return FORKED;
  if (index < 0 || index >= MAX_DEVICES)
    return "there is no such device";
  device_info *info = &devices[index];
  pthread_mutex_lock(&probing);
  if (!started)
    started = pthread_atfork(nullptr, nullptr, [] { forked = true; }) == 0;
  if (!info->known)
    probe(index, info);
  info->known = true;
  pthread_mutex_unlock(&probing);
  return info->why_unusable[0] ? info->why_unusable : nullptr;
}

bool has_operator(const char *name) {
  const size_t length = strlen(name);
  for (const registration *entry = registrations; entry; entry = entry->next)
    for (const char *at = entry->operators; (at = strstr(at, name)) != nullptr; at++)
      if ((at == entry->operators || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
        return true;
  return false;
}

const void *find_kernels(const char *name) {
  for (const registration *entry = registrations; entry; entry = entry->next)
    if (strcmp(entry->name, name) == 0)
      return entry->kernels;
  return nullptr;
}

sure_status enter(sure_context *ctx) {
  ctx->gate = nullptr;
  ctx->previous_device = ctx->device.index;
  SURE_TRY(checked(ctx, cudaGetDevice(&ctx->previous_device)));
  if (ctx->previous_device != ctx->device.index)
    SURE_TRY(checked(ctx, cudaSetDevice(ctx->device.index)));
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  SURE_TRY(checked(ctx, cudaStreamIsCapturing(stream_of(ctx), &capture)));
  ctx->capturing = capture != cudaStreamCaptureStatusNone;
  ctx->defers = ctx->capturing || ctx->faults == SURE_FAULTS_DEFERRED;
  return report_deferred_fault(ctx);
}

void leave(const sure_call *call) {
  sure_context *ctx = call->ctx;
  /* Whatever reads a result before the fault is reported must not find stray indices in it. */
  for (int i = call->argument_count; ctx->gate && i < ctx->argument_count; i++)
    if (ctx->arguments[i].allocated && ctx->status == SURE_OK)
      zero_if_faulted(ctx, ctx->arguments[i].view);
  if (ctx->depth > 1)
    return;
  if (ctx->gate)
    sure_release(ctx, ctx->device, ctx->gate);
  ctx->gate = nullptr;
  if (ctx->previous_device != ctx->device.index)
    (void)cudaSetDevice(ctx->previous_device);
}

sure_status report_faults(sure_context *ctx) {
  SURE_TRY(check_may_wait(ctx));
  SURE_TRY(checked(ctx, cudaStreamSynchronize(stream_of(ctx))));
  return report_deferred_fault(ctx);
}

int64_t memory_size(int index) { return devices[index].memory; }

void *allocate(int index, size_t bytes) {
  const device_scope scope(index);
  void *memory = nullptr;
  if (scope.error == cudaSuccess && cudaMalloc(&memory, bytes) == cudaSuccess)
    return memory;
  (void)cudaGetLastError();
  return nullptr;
}

void release(int index, void *memory) {
  const device_scope scope(index);
  /* Queued kernels may still use it. */
  if (cudaDeviceSynchronize() != cudaSuccess || cudaFree(memory) != cudaSuccess)
    (void)cudaGetLastError();
}

} // namespace

registration::registration(const char *table_name, const void *table, const char *operator_names)
    : name(table_name), operators(operator_names), kernels(table), next(registrations) {
  registrations = this;
}

sure_status checked(sure_context *ctx, cudaError_t error) {
  if (error == cudaSuccess)
    return SURE_OK;
  (void)cudaGetLastError();
  return sure_fail(ctx, SURE_DEVICE_ERROR, "%s failed with CUDA error %d: %s",
                   sure_device_text(ctx->device).text, (int)error, cudaGetErrorString(error));
}

sure_status check_may_wait(sure_context *ctx) {
  if (!ctx->capturing)
    return SURE_OK;
  return sure_fail(ctx, SURE_UNSUPPORTED,
                   "this call must read values back from the GPU, which a CUDA graph cannot do; "
                   "give the size of the result if the operator takes one");
}

int multiprocessors(const sure_context *ctx) { return devices[ctx->device.index].multiprocessors; }
mailbox *mailbox_on_host(const sure_context *ctx) { return devices[ctx->device.index].on_host; }
mailbox *mailbox_on_device(const sure_context *ctx) { return devices[ctx->device.index].on_device; }

} // namespace sure

const sure_backend sure_cuda_backend = {
    SURE_VERSION,       sizeof(sure_context), sure::why_unusable, sure::has_operator,
    sure::find_kernels, sure::enter,          sure::leave,        sure::report_faults,
    sure::memory_size,  sure::allocate,       sure::release,      sure::copy,
    sure::zero,         sure::check_indices,  sure::check_floats};
