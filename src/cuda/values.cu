/* The host's side of cuda/checks.cuh: queues the checks of check/values.h, launches them, and turns
 * what they found into messages. */
#include <cstdio>

#include "cuda/backend.cuh"

namespace sure {
namespace {

template <size_t SIZE> void copy_text(char (&to)[SIZE], const char *text) {
  const size_t length = text ? strnlen(text, SIZE - 1) : 0;
  memcpy(to, text ? text : "", length);
  to[length] = '\0';
}

sure_status refuse(sure_context *ctx, const fault &f) {
  if (f.refuse)
    return f.refuse(ctx, f.details);
  const value_check &c = f.check;
  const int64_t *found = f.details.integers;
  if (sure_dtype_in(c.tensor.dtype, SURE_FLOATS))
    return sure_refuse_float(ctx, c.name, &c.tensor, c.allow_infinity, found[0],
                             f.details.reals[0]);
  const sure_index_rule rule = {c.least, c.greatest, c.owner[0] ? c.owner : nullptr,  c.amount,
                                c.unit,  true,       c.advice[0] ? c.advice : nullptr};
  return sure_refuse_index(ctx, c.name, &c.tensor, &rule, found[0], found[1], found[2]);
}

sure_status queue_check(sure_context *ctx, const char *name, const sure_tensor *t,
                        const sure_index_rule &rule, bool allow_infinity,
                        sure_index_summary *summary) {
  sure_gpu_call *call = ctx->gpu;
  if (summary)
    SURE_TRY(check_may_wait(ctx));
  if (call->queued_count == MAX_QUEUED_CHECKS)
    SURE_TRY(launch_checks(ctx));
  call->summaries[call->queued_count] = summary;
  value_check &check = call->queued[call->queued_count++];
  const sure_tensor distinct = sure_distinct(t);
  check = {distinct,      sure_numel(&distinct), rule.least,
           rule.greatest, rule.amount,           sure_is_contiguous(&distinct),
           rule.sorted,   allow_infinity,        summary != nullptr};
  copy_text(check.name, name);
  copy_text(check.owner, rule.owner);
  copy_text(check.unit, rule.unit);
  copy_text(check.advice, rule.advice);
  return SURE_OK;
}

bool has_summaries(const sure_gpu_call *call) {
  for (int c = 0; c < call->queued_count; c++)
    if (call->summaries[c])
      return true;
  return false;
}

sure_status wait_for_checks(sure_context *ctx) {
  SURE_TRY(checked(ctx, cudaEventSynchronize(ctx->gpu->checked)));
  return report_own_fault(ctx);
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

struct no_work {
  SURE_DEVICE void operator()(int64_t, const fault_recorder &) const {}
};

} // namespace

int64_t detail::blocks_to_scan(const sure_context *ctx, int64_t count) {
  return sure_min(sure_ceil_div(count, 8 * BLOCK), 8 * multiprocessors(ctx));
}

sure_status detail::begin_checking(sure_context *ctx, fault_recorder *faults, check_queue *queue) {
  sure_gpu_call *call = ctx->gpu;
  if (!queue)
    SURE_TRY(launch_checks(ctx));
  SURE_TRY(find_state(ctx, &faults->state));
  faults->reply = ctx->capturing ? nullptr : call->reply_on_device;
  faults->box =
      ctx->defers && !has_summaries(call) ? &info_of(ctx).pinned_on_device->deferred : nullptr;
  faults->launch = call->next_launch;
  copy_text(faults->caller.text, ctx->caller ? ctx->caller : ctx->operator_name);
  for (int c = 0; c < MAX_QUEUED_CHECKS; c++) {
    if (c < call->queued_count)
      queue->checks[queue->count++] = call->queued[c];
    else
      call->summaries[c] = nullptr;
  }
  call->queued_count = 0;
  return SURE_OK;
}

sure_status detail::end_checking(sure_context *ctx, const fault_recorder &faults) {
  sure_gpu_call *call = ctx->gpu;
  call->gated = true;
  call->zeroed = 0;
  if (faults.box)
    return SURE_OK;
  SURE_TRY(checked(ctx, cudaEventRecord(call->checked, stream_of(ctx))));
  call->owes_wait = true;
  /* A call that has failed may have left the functions that wanted summaries. */
  for (int c = 0; ctx->status == SURE_OK && c < MAX_QUEUED_CHECKS; c++) {
    if (!call->summaries[c])
      continue;
    if (call->owes_wait)
      SURE_TRY(wait_for_checks(ctx));
    *call->summaries[c] = call->reply->summaries[c];
  }
  return SURE_OK;
}

int64_t detail::blocks_to_check(const sure_context *ctx) {
  int64_t longest = 0;
  for (int c = 0; c < ctx->gpu->queued_count; c++)
    longest = sure_max(longest, ctx->gpu->queued[c].count);
  return blocks_to_scan(ctx, longest);
}

sure_status launch_checks(sure_context *ctx) {
  return for_each_block_checking(ctx, detail::blocks_to_check(ctx), no_work());
}

bool is_new_result(const sure_context *ctx, const sure_tensor &t) {
  for (int i = 0; i < ctx->argument_count; i++)
    if (ctx->arguments[i].allocated && ctx->arguments[i].view->data == t.data)
      return true;
  return false;
}

void skip_repeated_checks(sure_context *ctx) {
  if (ctx->faults == SURE_FAULTS_CHECKED && !has_summaries(ctx->gpu))
    ctx->gpu->queued_count = 0;
}

sure_status check_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                          const sure_index_rule *rule, sure_index_summary *summary) {
  return queue_check(ctx, name, t, *rule, false, summary);
}

sure_status check_floats(sure_context *ctx, const char *name, const sure_tensor *t,
                         bool allow_infinity) {
  return queue_check(ctx, name, t, {}, allow_infinity, nullptr);
}

sure_status await_checks(sure_context *ctx) {
  const bool defers = ctx->defers;
  if (ctx->gpu->queued_count == 0 && !ctx->gpu->gated)
    return SURE_OK;
  SURE_TRY(check_may_wait(ctx));
  ctx->defers = false;
  const sure_status launched = launch_checks(ctx);
  ctx->defers = defers;
  SURE_TRY(launched);
  if (ctx->gpu->owes_wait)
    return wait_for_checks(ctx);
  return ctx->gpu->gated ? wait_for_stream(ctx) : SURE_OK;
}

sure_status report_own_fault(sure_context *ctx) {
  sure_gpu_call *call = ctx->gpu;
  call->owes_wait = false;
  if (!call->gated || call->reply->closed_by < call->first_launch) {
    call->gated = false;
    return SURE_OK;
  }
  if (call->reply->described_by >= call->first_launch)
    return refuse(ctx, call->reply->found);
  SURE_TRY(report_deferred_fault(ctx));
  return sure_fail(ctx, SURE_BAD_VALUE, "an input has a bad value, which another call reported");
}

sure_status report_deferred_fault(sure_context *ctx) {
  fault taken;
  if (!take_fault(&info_of(ctx).pinned->deferred, &taken))
    return SURE_OK;
  const char *caller = ctx->caller;
  ctx->caller = taken.caller.text;
  const sure_status status = refuse(ctx, taken);
  ctx->caller = caller;
  const size_t used = strlen(ctx->message);
  (void)snprintf(ctx->message + used, sizeof ctx->message - used, " (a deferred fault)");
  return status;
}

} // namespace sure
