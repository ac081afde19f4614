/* The start and end of a call on a GPU, and the gate that its kernels pass. */
#include <sched.h>

#include <cstdlib>

#include "cuda/backend.cuh"

namespace sure {
namespace {

pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
sure_gpu_call *pools[MAX_DEVICES];

bool is_on_stream(const sure_gpu_call &call, cudaStream_t stream) {
  return call.bound && call.stream == stream &&
         (stream != cudaStreamPerThread || pthread_equal(call.thread, pthread_self()));
}

sure_gpu_call *new_pool(const device_info &info) {
  auto *pool = (sure_gpu_call *)calloc(CALLS_PER_DEVICE, sizeof(sure_gpu_call));
  for (int i = 0; pool && i < CALLS_PER_DEVICE; i++) {
    pool[i].own_state = &info.states[i];
    pool[i].reply = &info.pinned->replies[i];
    pool[i].reply_on_device = &info.pinned_on_device->replies[i];
    pool[i].next_launch = 1;
  }
  return pool;
}

/* A free entry: one of this stream if possible, else one of none, else any. */
sure_gpu_call *best_free(sure_gpu_call *pool, cudaStream_t stream) {
  sure_gpu_call *best = nullptr;
  for (sure_gpu_call *call = pool; call < pool + CALLS_PER_DEVICE; call++) {
    if (!call->taken && is_on_stream(*call, stream))
      return call;
    if (!call->taken && (!best || (best->bound && !call->bound)))
      best = call;
  }
  return best;
}

sure_status take_call(sure_context *ctx) {
  for (;; sched_yield()) {
    pthread_mutex_lock(&lending);
    sure_gpu_call *&pool = pools[ctx->device.index];
    const bool has_pool = pool || (pool = new_pool(info_of(ctx)));
    ctx->gpu = has_pool ? best_free(pool, stream_of(ctx)) : nullptr;
    if (ctx->gpu)
      ctx->gpu->taken = true;
    pthread_mutex_unlock(&lending);
    if (!has_pool)
      return sure_fail(ctx, SURE_NO_MEMORY, "could not allocate working memory on cpu");
    if (ctx->gpu)
      return SURE_OK;
    SURE_TRY(sure_poll(ctx));
  }
}

sure_status bind_to_stream(sure_context *ctx) {
  sure_gpu_call *call = ctx->gpu;
  if (is_on_stream(*call, stream_of(ctx)))
    return SURE_OK;
  if (call->bound) /* Its last stream may be gone, so that cannot be waited for alone. */
    SURE_TRY(checked(ctx, cudaDeviceSynchronize()));
  if (!call->checked)
    SURE_TRY(checked(ctx, cudaEventCreateWithFlags(&call->checked, cudaEventDisableTiming)));
  call->bound = true;
  call->stream = stream_of(ctx);
  call->thread = pthread_self();
  return SURE_OK;
}

/* The call's new results that no launched kernel zeroes after a fault, as bits. */
uint32_t exposed_results(const sure_context *ctx) {
  uint32_t results = 0;
  for (int i = 0; ctx->defers && ctx->gpu->gated && i < ctx->argument_count; i++) {
    const sure_argument &argument = ctx->arguments[i];
    if (argument.allocated && argument.view->device.type != SURE_CPU &&
        sure_numel(argument.view) > 0)
      results |= 1U << i;
  }
  return results & ~ctx->gpu->zeroed;
}

/* Whatever reads a result before a deferred fault is reported must not find stray indices in it. */
sure_status cover_results(sure_context *ctx) {
  while (exposed_results(ctx))
    SURE_TRY(for_each(ctx, (int64_t)BLOCK * multiprocessors(ctx), [] __device__(int64_t) {}));
  return SURE_OK;
}

/* A bad value outranks a later refusal by the host, since the CPU would have stopped at it. */
sure_status finish_checks(sure_context *ctx) {
  sure_gpu_call *call = ctx->gpu;
  if (ctx->status == SURE_NO_MEMORY || ctx->status >= SURE_CANCELLED || ctx->lacks_kernels)
    return SURE_OK;
  SURE_TRY(launch_checks(ctx));
  if (call->owes_wait && ctx->depth == 1)
    return await_checks(ctx);
  return ctx->status == SURE_OK ? cover_results(ctx) : SURE_OK;
}

} // namespace

sure_status enter(sure_context *ctx) {
  ctx->gpu = nullptr;
  ctx->previous_device = ctx->device.index;
  SURE_TRY(checked(ctx, cudaGetDevice(&ctx->previous_device)));
  if (ctx->previous_device != ctx->device.index)
    SURE_TRY(checked(ctx, cudaSetDevice(ctx->device.index)));
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  SURE_TRY(checked(ctx, cudaStreamIsCapturing(stream_of(ctx), &capture)));
  ctx->capturing = capture != cudaStreamCaptureStatusNone;
  ctx->defers = ctx->capturing || ctx->faults != SURE_FAULTS_SYNC;
  SURE_TRY(take_call(ctx));
  sure_gpu_call *call = ctx->gpu;
  call->state = nullptr;
  call->first_launch = call->next_launch;
  call->gated = call->owes_wait = false;
  call->zeroed = 0;
  call->queued_count = call->chunk_count = 0;
  if (!ctx->capturing)
    SURE_TRY(bind_to_stream(ctx));
  return report_deferred_fault(ctx);
}

void leave(const sure_call *ending) {
  sure_context *ctx = ending->ctx;
  if (sure_gpu_call *call = ctx->gpu) {
    for (int c = 0; c < call->queued_count; c++) { /* Their places are gone. */
      call->summaries[c] = nullptr;
      call->queued[c].summarised = false;
    }
    const auto stop = ctx->stop; /* The work is queued, so it is too late to cancel. */
    ctx->stop = nullptr;
    ctx->failed_late |= finish_checks(ctx) != SURE_OK;
    ctx->stop = stop;
    call->queued_count = 0;
    call->zeroed &= (1U << ending->argument_count) - 1;
  }
  if (ctx->depth > 1)
    return;
  if (sure_gpu_call *call = ctx->gpu) {
    sure_release_scratch(ctx, ending->scratch);
    release_arena(ctx);
    if (call->state && call->state != call->own_state)
      sure_release(ctx, ctx->device, call->state);
    call->clean &= ctx->status != SURE_DEVICE_ERROR;
    pthread_mutex_lock(&lending);
    call->taken = false;
    pthread_mutex_unlock(&lending);
    ctx->gpu = nullptr;
  }
  if (ctx->previous_device != ctx->device.index)
    (void)cudaSetDevice(ctx->previous_device);
}

sure_status find_state(sure_context *ctx, device_state **state) {
  sure_gpu_call *call = ctx->gpu;
  if (!call->state) {
    /* A graph may be replayed on any stream, and must start with an open gate each time. */
    call->state = ctx->capturing
                      ? (device_state *)sure_allocate(ctx, ctx->device, sizeof(device_state))
                      : call->own_state;
    if (!call->state)
      return sure_fail(ctx, SURE_NO_MEMORY, "could not allocate working memory on %s",
                       sure_device_text(ctx->device).text);
    if (ctx->capturing || !call->clean)
      SURE_TRY(checked(ctx, cudaMemsetAsync(call->state, 0, sizeof(device_state), stream_of(ctx))));
    call->clean |= !ctx->capturing;
  }
  *state = call->state;
  return SURE_OK;
}

bool may_be_faulty(const sure_context *ctx) {
  return ctx->gpu->gated || ctx->gpu->queued_count > 0;
}

sure_status wait_for_stream(sure_context *ctx) {
  SURE_TRY(check_may_wait(ctx));
  SURE_TRY(launch_checks(ctx));
  SURE_TRY(checked(ctx, cudaStreamSynchronize(stream_of(ctx))));
  return report_own_fault(ctx);
}

sure_status detail::prepare_launch(sure_context *ctx, gate *out) {
  sure_gpu_call *call = ctx->gpu;
  SURE_TRY(sure_poll(ctx));
  if (call->queued_count > 0)
    SURE_TRY(launch_checks(ctx));
  *out = {call->gated ? &call->state->closed_by : nullptr, call->first_launch, call->next_launch++};
  uint32_t results = exposed_results(ctx);
  for (int r = 0; results && r < gate::RESULTS; r++, results &= results - 1) {
    const int i = __builtin_ctz(results);
    const sure_tensor *view = ctx->arguments[i].view;
    out->results[r] = {(uint8_t *)view->data, sure_numel(view) * sure_dtype_size(view->dtype)};
    call->zeroed |= 1U << i;
  }
  return SURE_OK;
}

} // namespace sure
