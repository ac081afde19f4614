/* Runs calls on CPU tensors through the CUDA kernels, so that every ordinary test is a test of
 * them too: the arguments are copied to the device with their strides and overlaps, and the results
 * back. It is linked into the test builds of the CUDA library, for the shim and for a real GPU. */
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "cuda/backend.cuh"

extern "C" {
#include "bindings/table.h"
}

#define EXPORTED extern "C" __attribute__((visibility("default")))

/* tests/cuda/support.py reads and writes these. */
struct mirror_controls {
  int64_t enabled, deferred, deterministic;
  int64_t calls_on_device, calls_on_cpu;
  int64_t launches, waits, allocations; /* Of the operators alone, under the shim. */
};
EXPORTED mirror_controls sure_mirror_control;

namespace {

/* Larger views are there to test limits and cancellation, and often have no memory behind them. */
constexpr int64_t MOST_ELEMENTS = 1 << 26;

bool in_mode(const char *word) {
  const char *modes = getenv("SUREOPS_MIRROR");
  return modes && strstr(modes, word);
}

void count_costs([[maybe_unused]] int sign) {
#ifndef __CUDACC__
  sure_mirror_control.launches += sign * simt_control.launches;
  sure_mirror_control.waits += sign * simt_control.waits;
  sure_mirror_control.allocations += sign * simt_control.allocations;
#endif
}

struct summary {
  std::set<std::string> lacking;
  ~summary() {
    std::string names;
    for (const std::string &name : lacking)
      names += " " + name;
    if (sure_mirror_control.calls_on_device + sure_mirror_control.calls_on_cpu > 0)
      (void)fprintf(stderr, "mirror: %" PRId64 " calls ran CUDA kernels, %" PRId64 " did not%s%s\n",
                    sure_mirror_control.calls_on_device, sure_mirror_control.calls_on_cpu,
                    names.empty() ? "" : "; without kernels:", names.c_str());
  }
} at_exit;

/* Memory that one or more arguments lie in. */
struct region {
  char *start, *end;
  bool written;
  char *allocation, *on_device;
  std::vector<char> before;
};

/* A test of a refusal may claim a larger shape than it has memory for. */
__attribute__((no_sanitize_address)) std::vector<char> snapshot(const region &r) {
  std::vector<char> bytes((size_t)(r.end - r.start));
  char *to = bytes.data();
  for (const volatile char *from = r.start; from != r.end; from++)
    *to++ = *from;
  return bytes;
}

class mirrored_call {
public:
  mirrored_call(const sure_binding *called, sure_context *context, const sure_value *arguments,
                sure_device on, cudaStream_t queue)
      : binding(called), ctx(context), given(arguments), device(on), stream(queue),
        values(arguments, arguments + called->parameter_count), views(values.size()) {}

  ~mirrored_call() {
    for (const region &r : regions)
      if (r.allocation)
        sure_cuda_backend.release(device.index, stream, r.allocation, true);
  }

  /* False if the call is no ordinary one on the CPU. */
  bool describe() {
    for (size_t i = 0; i < values.size(); i++) {
      const sure_parameter_kind kind = binding->parameters[i].kind;
      const sure_tensor *first = (const sure_tensor *)given[i].pointer;
      if (!first || (kind != SURE_INPUT && kind != SURE_OUTPUT && kind != SURE_INPUT_LIST))
        continue;
      const int64_t count = kind == SURE_INPUT_LIST ? given[i].integer : 1;
      if (count == 0)
        continue;
      if (count < 0 || count > 1024)
        return false;
      views[i].assign(first, first + count);
      values[i].pointer = views[i].data();
      for (const sure_tensor &view : views[i])
        if (!is_fresh(i) && !add_region(view, kind == SURE_OUTPUT))
          return false;
    }
    return true;
  }

  sure_status run() {
    SURE_TRY(on_device([this] { return send(); }));
    const sure_context settings = *ctx;
    original = ctx->allocator;
    ctx->allocator = {allocate, release, nullptr, this};
    ctx->stream = stream;
    if (sure_mirror_control.deferred && ctx->faults == SURE_FAULTS_SYNC)
      ctx->faults = SURE_FAULTS_DEFERRED;
    ctx->deterministic |= sure_mirror_control.deterministic != 0;
    count_costs(-1);
    sure_status status = binding->call(ctx, values.data());
    count_costs(1);
    const bool has_results = status == SURE_OK;
    status = settle(status);
    ctx->allocator = original;
    ctx->stream = settings.stream;
    ctx->faults = settings.faults;
    ctx->deterministic = settings.deterministic;
    return on_device([&] {
      status = has_results ? fetch_results(status) : status;
      const sure_status fetched = status == SURE_NO_MEMORY ? SURE_OK : fetch_views();
      return fetched == SURE_OK ? status : fetched;
    });
  }

private:
  const sure_binding *binding;
  sure_context *ctx;
  const sure_value *given;
  sure_device device;
  cudaStream_t stream;
  std::vector<sure_value> values;
  std::vector<std::vector<sure_tensor>> views;
  std::vector<region> regions;
  sure_allocator original = {};

  bool is_fresh(size_t i) const {
    const sure_tensor *view = (const sure_tensor *)given[i].pointer;
    return binding->parameters[i].kind == SURE_OUTPUT && view && view->dtype == SURE_NO_DTYPE;
  }

  /* The operator itself starts on another device than the tensors', if there is one. */
  template <class Step> sure_status on_device(Step step) {
    int previous = 0;
    ctx->operator_name = binding->name;
    SURE_TRY(sure::checked(ctx, cudaGetDevice(&previous)));
    SURE_TRY(sure::checked(ctx, cudaSetDevice(device.index)));
    const sure_status status = step();
    (void)cudaSetDevice(previous);
    return status;
  }

  static void *allocate(void *user, sure_device where, size_t bytes) {
    const mirrored_call *call = (const mirrored_call *)user;
    const sure_allocator *host = &call->original;
    if (where.type != SURE_CPU)
      return sure_cuda_backend.allocate(where.index, call->stream, bytes);
    return host->allocate ? host->allocate(host->user, where, bytes)
                          : aligned_alloc(64, (bytes + 63) / 64 * 64);
  }

  static void release(void *user, sure_device where, void *memory) {
    const mirrored_call *call = (const mirrored_call *)user;
    const sure_allocator *host = &call->original;
    if (where.type != SURE_CPU)
      sure_cuda_backend.release(where.index, call->stream, memory, false);
    else if (host->allocate)
      host->release(host->user, where, memory);
    else
      free(memory);
  }

  bool add_region(const sure_tensor &view, bool written) {
    if (view.device.type != SURE_CPU || view.ndim < 0 || view.ndim > SURE_MAX_DIMS ||
        std::any_of(view.shape, view.shape + view.ndim, [](int64_t size) { return size < 0; }))
      return false;
    if (sure_numel(&view) == 0)
      return true;
    int64_t least, greatest;
    if (!view.data || sure_numel(&view) > MOST_ELEMENTS || !sure_reach(&view, &least, &greatest) ||
        greatest - least > MOST_ELEMENTS)
      return false;
    const int64_t size = sure_dtype_size(view.dtype);
    region added = {(char *)view.data + least * size, (char *)view.data + (greatest + 1) * size,
                    written};
    for (size_t i = regions.size(); i-- > 0;) {
      if (regions[i].start < added.end && added.start < regions[i].end) {
        added = {std::min(added.start, regions[i].start), std::max(added.end, regions[i].end),
                 added.written || regions[i].written};
        regions.erase(regions.begin() + (ptrdiff_t)i);
      }
    }
    regions.push_back(added);
    return true;
  }

  sure_status send() {
    for (region &r : regions) {
      const size_t misalignment = (uintptr_t)r.start % 16;
      r.before = snapshot(r);
      SURE_TRY(
          sure::checked(ctx, cudaMalloc((void **)&r.allocation, misalignment + r.before.size())));
      r.on_device = r.allocation + misalignment;
      SURE_TRY(sure::checked(ctx, cudaMemcpyAsync(r.on_device, r.before.data(), r.before.size(),
                                                  cudaMemcpyHostToDevice, stream)));
    }
    for (size_t i = 0; i < views.size(); i++) {
      for (size_t j = 0; !is_fresh(i) && j < views[i].size(); j++) {
        char *data = (char *)views[i][j].data;
        views[i][j].device = device;
        for (const region &r : regions)
          if (r.start <= data && data < r.end)
            views[i][j].data = r.on_device + (data - r.start);
      }
    }
    return SURE_OK;
  }

  /* A deferred fault was found before whatever else went wrong, so the CPU would report it. */
  sure_status settle(sure_status status) {
    if (!ctx->defers)
      return status;
    const std::string message = ctx->message;
    const sure_status found = on_device([this] { return sure_cuda_backend.report_faults(ctx); });
    if (found != SURE_OK && status != SURE_NO_MEMORY)
      return found;
    (void)snprintf(ctx->message, sizeof ctx->message, "%s", message.c_str());
    return status;
  }

  sure_status fetch(void *to, const void *from, size_t bytes) {
    if (bytes > 0)
      SURE_TRY(
          sure::checked(ctx, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream)));
    return sure::checked(ctx, cudaStreamSynchronize(stream));
  }

  sure_status fetch_results(sure_status status) {
    std::vector<sure_tensor *> made;
    for (size_t i = 0; i < views.size(); i++) {
      if (!is_fresh(i) || views[i][0].dtype == SURE_NO_DTYPE)
        continue;
      const sure_tensor &result = views[i][0];
      sure_tensor *copy = (sure_tensor *)given[i].pointer;
      made.push_back(copy);
      const sure::host_scope on_host(ctx);
      if (status == SURE_OK)
        status = sure_new_result(ctx, binding->parameters[i].name, result.dtype, result.ndim,
                                 result.shape, copy);
      if (status == SURE_OK)
        status = fetch(copy->data, result.data,
                       (size_t)(sure_numel(copy) * sure_dtype_size(copy->dtype)));
      sure_cuda_backend.release(device.index, stream, result.data, false);
    }
    for (size_t i = 0; status != SURE_OK && i < made.size(); i++)
      sure_free(ctx, made[i]);
    return status;
  }

  sure_status fetch_views() {
    for (const region &r : regions) {
      std::vector<char> after(r.before.size());
      SURE_TRY(fetch(after.data(), r.on_device, after.size()));
      if (!r.written && after != r.before)
        return sure_fail(ctx, SURE_DEVICE_ERROR, "a kernel wrote to an input");
      for (size_t i = 0; r.written && i < after.size(); i++)
        if (after[i] != r.before[i])
          r.start[i] = after[i];
    }
    return SURE_OK;
  }
};

} // namespace

mirror_controls sure_mirror_control = {1, in_mode("deferred"), in_mode("deterministic"), 0, 0, 0, 0,
                                       0};

EXPORTED sure_status sure_mirror_call(const void *called, sure_context *ctx, const void *given) {
  static const pid_t owner = getpid();
  static std::recursive_mutex one_at_a_time;
  static sure_device device = {SURE_CUDA, 0};
  static cudaStream_t stream;
  const sure_binding *binding = (const sure_binding *)called;
  const sure_value *values = (const sure_value *)given;
  if (!ctx || !sure_mirror_control.enabled || getpid() != owner)
    return binding->call(ctx, values);

  std::unique_lock<std::recursive_mutex> lock(one_at_a_time);
  if (!stream) {
    int count = 1, previous = 0;
    device.index = cudaGetDeviceCount(&count) == cudaSuccess ? count - 1 : 0;
    ctx->operator_name = binding->name;
    if (const char *reason = sure_cuda_backend.why_unusable(device.index))
      return sure_fail(ctx, SURE_UNSUPPORTED, "the mirror has no device: %s", reason);
    SURE_TRY(sure::checked(ctx, cudaGetDevice(&previous)));
    SURE_TRY(sure::checked(ctx, cudaSetDevice(device.index)));
    SURE_TRY(sure::checked(ctx, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    SURE_TRY(sure::checked(ctx, cudaSetDevice(previous)));
  }
  if (sure_cuda_backend.has_operator(binding->name)) {
    mirrored_call call(binding, ctx, values, device, stream);
    if (call.describe()) {
      sure_mirror_control.calls_on_device++;
      return call.run();
    }
  } else {
    at_exit.lacking.insert(binding->name);
  }
  sure_mirror_control.calls_on_cpu++;
  lock.unlock();
  return binding->call(ctx, values);
}
