/* The CUDA library's entry point: probes each device, registers the kernel tables, and allocates
 * for callers that have no allocator. */
#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "architectures.h"
#include "cuda/backend.cuh"

namespace sure {
namespace {

/* Why a device is unusable. Callers keep the text, so each is written once. */
struct reason {
  cudaError_t error;
  char text[400];
  reason *older;
};

device_info devices[MAX_DEVICES];
reason *reasons[MAX_DEVICES];
const reason *lasting_reasons[MAX_DEVICES];
pthread_mutex_t probing = PTHREAD_MUTEX_INITIALIZER;
bool started, forked;
const registration *registrations;

const char FORKED[] = "this process was forked after CUDA had started, which CUDA does not "
                      "survive; start workers with 'spawn', or keep their tensors on the CPU";

__global__ void do_nothing() {}

/* Makes a device current until the end of the scope. From CUDA 12 that creates its context, which
 * takes hundreds of megabytes. So the scope goes back only to a device that has one: a thread that
 * has never chosen a device reports device 0. */
struct device_scope {
  explicit device_scope(int index) {
    error = cudaGetDevice(&previous);
    switched = error == cudaSuccess && previous != index;
    if (switched)
      error = cudaSetDevice(index);
  }
  ~device_scope() {
    if (switched)
      restore_device(previous);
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
  int pools = 0;
  info->has_memory_pools =
      cudaDeviceGetAttribute(&pools, cudaDevAttrMemoryPoolsSupported, index) == cudaSuccess &&
      pools;
  const device_scope scope(index);
  cudaFuncAttributes attributes = {};
  error = scope.error ? scope.error : cudaFuncGetAttributes(&attributes, do_nothing);
  if (error == cudaSuccess && !info->pinned)
    error = cudaHostAlloc((void **)&info->pinned, sizeof *info->pinned, cudaHostAllocMapped);
  if (error == cudaSuccess && !info->states)
    error = cudaMalloc((void **)&info->states, CALLS_PER_DEVICE * sizeof *info->states);
  if (error != cudaSuccess)
    return error;
  info->has_vector_atomics = attributes.ptxVersion >= 90 && CUDART_VERSION >= 12010;
  memset(info->pinned, 0, sizeof *info->pinned);
  return cudaHostGetDevicePointer((void **)&info->pinned_on_device, info->pinned, 0);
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

/* Whether trying again is useless, unlike when the GPU is full or another process has it. */
bool is_lasting(cudaError_t error) {
  return error != cudaErrorMemoryAllocation && error != cudaErrorDevicesUnavailable &&
         error != cudaErrorSystemNotReady;
}

const char *probe(int index, device_info *info) {
  /* The first call may come while a graph is being captured, which forbids allocation. */
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  const bool relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
  cudaDeviceProp properties = {};
  const cudaError_t error = query_device(index, info, &properties);
  if (relaxed)
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
  (void)cudaGetLastError();
  info->usable = error == cudaSuccess;
  if (info->usable)
    return nullptr;
  reason *known = reasons[index];
  while (known && known->error != error)
    known = known->older;
  if (!known) {
    known = (reason *)malloc(sizeof *known);
    if (!known)
      return "there is no free memory";
    *known = {error, "", reasons[index]};
    describe_error(error, properties, known->text, sizeof known->text);
    reasons[index] = known;
  }
  lasting_reasons[index] = is_lasting(error) ? known : nullptr;
  return known->text;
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
  const char *why = lasting_reasons[index] ? lasting_reasons[index]->text : nullptr;
  if (!why && !info->usable)
    why = probe(index, info);
  pthread_mutex_unlock(&probing);
  return why;
}

const void *find_kernels(const char *name) {
  for (const registration *entry = registrations; entry; entry = entry->next)
    if (strcmp(entry->name, name) == 0)
      return entry->kernels;
  return nullptr;
}

bool has_operator(const char *name) {
  const sure_operator_tables *row = sure_tables_of_operators;
  while (row->name && strcmp(row->name, name) != 0)
    row++;
  if (!row->name || !row->tables[0])
    return false;
  for (const char *const *table = row->tables; *table; table++)
    if (!find_kernels(*table))
      return false;
  return true;
}

sure_status report_faults(sure_context *ctx) {
  SURE_TRY(check_may_wait(ctx));
  SURE_TRY(checked(ctx, cudaStreamSynchronize(stream_of(ctx))));
  return report_deferred_fault(ctx);
}

int64_t memory_size(int index) { return devices[index].memory; }

void *allocate(int index, void *stream, size_t bytes) {
  const device_scope scope(index);
  void *memory = nullptr;
  if (scope.error == cudaSuccess &&
      (devices[index].has_memory_pools ? cudaMallocAsync(&memory, bytes, (cudaStream_t)stream)
                                       : cudaMalloc(&memory, bytes)) == cudaSuccess)
    return memory;
  (void)cudaGetLastError();
  return nullptr;
}

void release(int index, void *stream, void *memory, bool any_stream) {
  const device_scope scope(index);
  const bool in_order = devices[index].has_memory_pools && !any_stream;
  if (in_order ? cudaFreeAsync(memory, (cudaStream_t)stream) != cudaSuccess
               : cudaDeviceSynchronize() != cudaSuccess || cudaFree(memory) != cudaSuccess)
    (void)cudaGetLastError();
}

/* Only the driver can tell without creating the context. The runtime has loaded it. */
bool has_context(int index) {
#ifdef __CUDACC__
  static void *const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!driver)
    return true;
  static const auto get_device = (int (*)(int *, int))dlsym(driver, "cuDeviceGet");
  static const auto get_state =
      (int (*)(int, unsigned *, int *))dlsym(driver, "cuDevicePrimaryCtxGetState");
  int device = 0, active = 0;
  unsigned flags = 0;
  return !get_device || !get_state || get_device(&device, index) != 0 ||
         get_state(device, &flags, &active) != 0 || active;
#else
  return simt_control.contexts >> index & 1;
#endif
}

} // namespace

void restore_device(int index) {
  if (has_context(index))
    (void)cudaSetDevice(index);
}

registration::registration(const char *table_name, const void *table)
    : name(table_name), kernels(table), next(registrations) {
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
bool has_vector_atomics(const sure_context *ctx) { return info_of(ctx).has_vector_atomics; }
const device_info &info_of(const sure_context *ctx) { return devices[ctx->device.index]; }

} // namespace sure

const sure_backend sure_cuda_backend = {
    SURE_VERSION,       sizeof(sure_context), sure::why_unusable, sure::has_operator,
    sure::find_kernels, sure::enter,          sure::leave,        sure::report_faults,
    sure::memory_size,  sure::allocate,       sure::release,      sure::copy,
    sure::zero,         sure::check_indices,  sure::check_floats, sure::await_checks,
    sure::take_scratch, sure::return_scratch};
