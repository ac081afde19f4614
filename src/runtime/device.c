/* Loads the CUDA library with dlopen, and routes calls on GPU tensors to it. */
#include "runtime/device.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/copy.h"
#include "runtime/isa.h"
#include "runtime/memory.h"

/* Written once, then constant. */
static pthread_once_t loading = PTHREAD_ONCE_INIT;
static const sure_backend *backend;
static sure_mirror mirror;
static char why_absent[512] = "sureops was built without nvcc, the CUDA compiler";

static const char *chosen_library(void) {
  const char *path = getenv("SUREOPS_CUDA_LIBRARY");
  return path && *path ? path : NULL;
}

/* The library is installed beside the file that holds this code. */
static bool find_installed_library(char *path, size_t size) {
  Dl_info self;
  const char *slash = dladdr(&loading, &self) ? strrchr(self.dli_fname, '/') : NULL;
  if (!slash)
    return false;
  (void)snprintf(path, size, "%.*s/libsureops_cuda.so", (int)(slash - self.dli_fname),
                 self.dli_fname);
  return access(path, F_OK) == 0;
}

static void load(void) {
  char installed[PATH_MAX];
  const char *path = chosen_library();
  if (!path && !find_installed_library(installed, sizeof installed))
    return;
  void *library = dlopen(path ? path : installed, RTLD_NOW | RTLD_LOCAL);
  const sure_backend *found = library ? dlsym(library, "sure_cuda_backend") : NULL;
  if (!found) {
    (void)snprintf(why_absent, sizeof why_absent, "the CUDA library did not load: %s", dlerror());
  } else if (strcmp(found->version, SURE_VERSION) != 0 ||
             found->context_size != sizeof(sure_context)) {
    (void)snprintf(why_absent, sizeof why_absent,
                   "the CUDA library is from another build of sureops (%s)", found->version);
  } else {
    backend = found;
    mirror = (sure_mirror)dlsym(library, "sure_mirror_call");
  }
}

const sure_backend *sure_load_backend(void) {
  pthread_once(&loading, load);
  return backend;
}

sure_mirror sure_find_mirror(void) {
  return chosen_library() && sure_load_backend() ? mirror : NULL;
}

const char *sure_why_unusable(sure_device device) {
  if (device.type != SURE_CUDA)
    return device.type == SURE_CPU ? NULL : "only cpu and cuda are known";
  return sure_load_backend() ? backend->why_unusable(device.index) : why_absent;
}

static sure_status refuse_device(sure_context *ctx, const char *name, sure_device device,
                                 const char *reason) {
  ctx->lacks_kernels = true;
  return sure_fail(ctx, SURE_UNSUPPORTED, "{%s} is on %s, for which this build has no kernels: %s",
                   name, sure_device_text(device).text, reason);
}

static sure_status enter(sure_context *ctx, const char *name, sure_device device) {
  const char *reason = sure_why_unusable(device);
  if (reason)
    return refuse_device(ctx, name, device, reason);
  ctx->device = device;
  ctx->backend = backend;
  return backend->enter(ctx);
}

sure_status sure_enter_device(sure_context *ctx, const char *name, sure_device device) {
  if (!sure_why_unusable(device) && !backend->has_operator(ctx->operator_name))
    return refuse_device(ctx, name, device, "this operator has none for CUDA");
  return enter(ctx, name, device);
}

const void *sure_device_kernels(const sure_context *ctx, const char *name, const void *on_cpu) {
  const void *kernels = ctx->backend->find_kernels(name);
  return kernels ? kernels : on_cpu;
}

sure_status sure_on_host(sure_context *ctx, const sure_tensor *t, sure_tensor *host) {
  const sure_tensor source = *t; /* `host` may be `t`. */
  *host = source;
  if (source.device.type == SURE_CPU)
    return SURE_OK;
  *host = sure_view(NULL, source.dtype, source.ndim, source.shape);
  SURE_TRY(sure_scratch_on(ctx, SURE_HOST, sure_numel(host), sure_dtype_size(host->dtype),
                           (void *)&host->data));
  return sure_copy(ctx, host, &source);
}

sure_status sure_check_faults(sure_context *ctx, sure_device device) {
  SURE_BEGIN(ctx, "check_faults");
  if (device.type == SURE_CPU)
    return SURE_OK;
  SURE_TRY(enter(ctx, "the call", device));
  return ctx->backend->report_faults(ctx);
}

void sure_set_stream(sure_context *ctx, void *stream) {
  if (ctx)
    ctx->stream = stream;
}

void sure_set_faults(sure_context *ctx, sure_faults faults) {
  if (ctx)
    ctx->faults = faults;
}

void sure_set_deterministic(sure_context *ctx, bool deterministic) {
  if (ctx)
    ctx->deterministic = deterministic;
}

void sure_set_multiplier(sure_context *ctx, sure_multiplier multiply, void *user) {
  if (!ctx)
    return;
  ctx->multiply = multiply;
  ctx->multiply_user = user;
}
