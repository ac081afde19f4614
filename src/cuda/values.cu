/* The value checks of check/values.h on a device. One kernel reduces the tensor to a
 * scan_result.
 *
 * An immediate check reads that back. A deferred check does not synchronise: a second kernel
 * sets ctx->gate, which makes the call's later kernels exit, and writes the fault to the mailbox
 * in pinned memory, where a later call finds and reports it. */
#include <pthread.h>

#include <cstdio>

#include "cuda/backend.cuh"

namespace sure {
namespace {

constexpr int TILE = 16 * BLOCK;

/* Every field starts at 0 and merges by atomic maximum, so minima are stored inverted. */
struct scan_result {
  uint64_t inverted_least, greatest; /* As ordered keys, the first one inverted. */
  uint64_t unsorted, inverted_first_bad;
};

struct merge_results {
  SURE_DEVICE scan_result operator()(const scan_result &a, const scan_result &b) const {
    const maximum larger;
    return {larger(a.inverted_least, b.inverted_least), larger(a.greatest, b.greatest),
            a.unsorted | b.unsorted, larger(a.inverted_first_bad, b.inverted_first_bad)};
  }
};

struct scan {
  sure_tensor tensor;
  sure_loop loop;
  int64_t count, width, step; /* The last two are the last axis's size and stride. */
  int64_t least, greatest;
  bool sorted, allow_infinity;

  SURE_DEVICE int64_t offset_of(int64_t i) const { return sure_loop_offsets(&loop, i).of[0]; }

  SURE_DEVICE scan_result check_element(int64_t i) const {
    const int64_t offset = offset_of(i);
    if (sure_dtype_in(tensor.dtype, SURE_FLOATS)) {
      const double value = load_as<double>(tensor, offset);
      const bool bad = allow_infinity ? value != value : !(fabs(value) < (double)INFINITY);
      return {0, 0, 0, bad ? ~(uint64_t)i : 0};
    }
    const int64_t value = load<int64_t>(tensor, offset);
    const bool falls = i % width != 0 && value < load<int64_t>(tensor, offset - step);
    const bool bad = value < least || value > greatest || (sorted && falls);
    return {~ordered_key(value), ordered_key(value), falls, bad ? ~(uint64_t)i : 0};
  }

  SURE_DEVICE void describe(int64_t i, fault *out) const {
    const int64_t offset = offset_of(i);
    const bool of_floats = sure_dtype_in(tensor.dtype, SURE_FLOATS);
    out->element = i;
    out->real = load_as<double>(tensor, offset);
    out->value = of_floats ? 0 : load<int64_t>(tensor, offset);
    out->previous = of_floats || i % width == 0 ? 0 : load<int64_t>(tensor, offset - step);
  }
};

template <size_t SIZE> void copy_text(char (&to)[SIZE], const char *text) {
  (void)snprintf(to, SIZE, "%s", text ? text : "");
}

fault blank_fault(const sure_context *ctx, const char *name, const scan &job,
                  const sure_index_rule &rule) {
  fault blank;
  memset(&blank, 0, sizeof blank);
  copy_text(blank.caller, ctx->caller ? ctx->caller : ctx->operator_name);
  copy_text(blank.name, name);
  copy_text(blank.owner, rule.owner);
  copy_text(blank.unit, rule.unit);
  copy_text(blank.advice, rule.advice);
  blank.shape = job.tensor;
  blank.least = rule.least;
  blank.greatest = rule.greatest;
  blank.amount = rule.amount;
  blank.of_floats = sure_dtype_in(job.tensor.dtype, SURE_FLOATS);
  blank.allow_infinity = job.allow_infinity;
  return blank;
}

sure_status refuse(sure_context *ctx, const fault &f) {
  const sure_index_rule rule = {f.least, f.greatest, f.owner[0] ? f.owner : nullptr,  f.amount,
                                f.unit,  true,       f.advice[0] ? f.advice : nullptr};
  return f.of_floats
             ? sure_refuse_float(ctx, f.name, &f.shape, f.allow_infinity, f.element, f.real)
             : sure_refuse_index(ctx, f.name, &f.shape, &rule, f.element, f.value, f.previous);
}

sure_status launch_scan(sure_context *ctx, const scan &job, scan_result *found) {
  return for_each_block(ctx, sure_ceil_div(job.count, TILE), [=] __device__(int64_t tile) {
    const merge_results merge;
    const int64_t end = sure_min((tile + 1) * TILE, job.count);
    scan_result seen = {};
    for (int64_t i = tile * TILE + threadIdx.x; i < end; i += BLOCK)
      seen = merge(seen, job.check_element(i));
    seen = block_reduce(seen, merge);
    if (threadIdx.x == 0) {
      atomic_max(&found->inverted_least, seen.inverted_least);
      atomic_max(&found->greatest, seen.greatest);
      atomic_max(&found->unsorted, seen.unsorted);
      atomic_max(&found->inverted_first_bad, seen.inverted_first_bad);
    }
  });
}

sure_status allocate_gate(sure_context *ctx) {
  if (ctx->gate)
    return SURE_OK;
  /* Not scratch memory, which a scope could release before the call's last kernel. */
  ctx->gate = (int *)sure_allocate(ctx, ctx->device, sizeof *ctx->gate);
  if (!ctx->gate)
    return sure_fail(ctx, SURE_NO_MEMORY, "could not allocate working memory on %s",
                     sure_device_text(ctx->device).text);
  return checked(ctx, cudaMemsetAsync(ctx->gate, 0, sizeof *ctx->gate, stream_of(ctx)));
}

sure_status defer_fault(sure_context *ctx, const scan &job, const scan_result *found,
                        const fault &blank) {
  SURE_TRY(allocate_gate(ctx));
  int *gate = ctx->gate;
  mailbox *box = mailbox_on_device(ctx);
  return for_each(ctx, 1, [=] __device__(int64_t) {
    if (!found->inverted_first_bad)
      return;
    *gate = 1;
    /* Looking first keeps this atomic from racing with the host, which empties a full mailbox. */
    volatile int *state = &box->state;
    if (*state != mailbox::EMPTY ||
        atomicCAS(&box->state, (int)mailbox::EMPTY, (int)mailbox::FILLING) != mailbox::EMPTY)
      return;
    box->content = blank;
    job.describe((int64_t)~found->inverted_first_bad, &box->content);
    __threadfence_system();
    *state = mailbox::FULL;
  });
}

sure_status refuse_now(sure_context *ctx, const scan &job, int64_t element, fault described) {
  fault *on_device;
  SURE_TRY(scratch(ctx, &on_device, 1));
  SURE_TRY(upload_bytes(ctx, on_device, &described, sizeof described));
  SURE_TRY(for_each(ctx, 1, [=] __device__(int64_t) { job.describe(element, on_device); }));
  SURE_TRY(download(ctx, &described, on_device));
  return refuse(ctx, described);
}

sure_status check(sure_context *ctx, const char *name, const sure_tensor *t,
                  const sure_index_rule &rule, bool allow_infinity, sure_index_summary *summary) {
  SURE_SCRATCH_SCOPE(ctx);
  scan job = {sure_distinct(t), {}, 0, 1, 0, rule.least, rule.greatest, rule.sorted,
              allow_infinity};
  job.loop = sure_loop_over(&job.tensor, nullptr);
  job.count = sure_numel(&job.tensor);
  if (t->ndim > 0) {
    job.width = job.tensor.shape[t->ndim - 1];
    job.step = t->stride[t->ndim - 1];
  }
  scan_result *on_device, found;
  SURE_TRY(zeroed_scratch(ctx, &on_device, 1));
  SURE_TRY(launch_scan(ctx, job, on_device));
  if (ctx->defers && !summary)
    return defer_fault(ctx, job, on_device, blank_fault(ctx, name, job, rule));
  SURE_TRY(download(ctx, &found, on_device));
  if (found.inverted_first_bad)
    return refuse_now(ctx, job, (int64_t)~found.inverted_first_bad,
                      blank_fault(ctx, name, job, rule));
  constexpr uint64_t SIGN = UINT64_C(1) << 63;
  if (summary)
    *summary = {(int64_t)(~found.inverted_least ^ SIGN), (int64_t)(found.greatest ^ SIGN),
                !found.unsorted};
  return SURE_OK;
}

bool take_fault(mailbox *box, fault *taken) {
  static pthread_mutex_t taking = PTHREAD_MUTEX_INITIALIZER;
  volatile int *state = &box->state;
  if (*state != mailbox::FULL)
    return false;
  pthread_mutex_lock(&taking);
  const bool full = *state == mailbox::FULL;
  if (full) {
    __sync_synchronize();
    *taken = box->content;
    __sync_synchronize();
    *state = mailbox::EMPTY;
  }
  pthread_mutex_unlock(&taking);
  return full;
}

} // namespace

sure_status check_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                          const sure_index_rule *rule, sure_index_summary *summary) {
  return check(ctx, name, t, *rule, false, summary);
}

sure_status check_floats(sure_context *ctx, const char *name, const sure_tensor *t,
                         bool allow_infinity) {
  return check(ctx, name, t, {}, allow_infinity, nullptr);
}

sure_status report_deferred_fault(sure_context *ctx) {
  fault taken;
  if (!take_fault(mailbox_on_host(ctx), &taken))
    return SURE_OK;
  const char *caller = ctx->caller;
  ctx->caller = taken.caller;
  const sure_status status = refuse(ctx, taken);
  ctx->caller = caller;
  const size_t used = strlen(ctx->message);
  (void)snprintf(ctx->message + used, sizeof ctx->message - used, " (a deferred fault)");
  return status;
}

} // namespace sure
