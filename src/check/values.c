/* Value checks on the CPU: a parallel reduction to the minimum, maximum and sortedness of
 * indices, or to the first non-finite float. Tensors on a GPU go to cuda/values.cu. */
#include "check/values.h"

#include <math.h>
#include <stdio.h>

#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/loop.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/rows.h"

enum { RUN = 1 << 14 };

/* A tensor cut into runs along its innermost loop. Their results merge atomically, in any
 * order. */
typedef struct {
  const sure_rows_kernels *kernels;
  const sure_tensor *tensor;
  sure_loop rows;
  sure_axis row;
  int64_t runs_per_row;
  bool allow_infinity;
  sure_index_summary *summary;
  int64_t *first_bad;
} scan_job;

static const void *run_start(const scan_job *job, int64_t run, int64_t *first, int64_t *count) {
  const int64_t row = run / job->runs_per_row;
  *first = run % job->runs_per_row * RUN;
  *count = sure_min(RUN, job->row.size - *first);
  const int64_t offset = sure_loop_offsets(&job->rows, row).of[0] + *first * job->row.stride[0];
  return (const char *)job->tensor->data + offset * sure_dtype_size(job->tensor->dtype);
}

static sure_status scan(sure_context *ctx, scan_job *job, sure_task task) {
  job->kernels = SURE_KERNELS(ctx, rows, job->tensor->dtype);
  job->runs_per_row = sure_ceil_div(job->row.size, RUN);
  const int64_t runs = sure_loop_count(&job->rows) * job->runs_per_row;
  return sure_parallel_for(ctx, runs, 10 + 0.2 * (double)sure_min(RUN, job->row.size), task, job);
}

/* An atomic minimum if `sign` is negative, else an atomic maximum. */
static void atomic_min_or_max(int64_t *shared, int64_t value, int sign) {
  int64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
  while ((sign < 0 ? value < seen : value > seen) &&
         !__atomic_compare_exchange_n(shared, &seen, value, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED)) {
  }
}

static void merge_summary(sure_index_summary *shared, const sure_index_summary *found) {
  atomic_min_or_max(&shared->least, found->least, -1);
  atomic_min_or_max(&shared->greatest, found->greatest, 1);
  if (!found->sorted)
    __atomic_store_n(&shared->sorted, false, __ATOMIC_RELAXED);
}

static void summarise_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const scan_job *job = arg;
  sure_index_summary found = {INT64_MAX, INT64_MIN, true};
  for (int64_t run = begin; run < end; run++) {
    int64_t first, count;
    const void *start = run_start(job, run, &first, &count);
    /* One element more, to see a decrease between two runs. */
    job->kernels->summarise(start, job->row.stride[0], count + (first + count < job->row.size),
                            &found);
  }
  merge_summary(job->summary, &found);
}

/* Unless `by_row`, sortedness is not needed, and short rows are joined into long ones. */
static sure_status summarise(sure_context *ctx, const sure_tensor *t, bool by_row,
                             sure_index_summary *summary) {
  *summary = (sure_index_summary){INT64_MAX, INT64_MIN, true};
  scan_job job = {.tensor = t, .row = {.size = 1}, .summary = summary};
  for (int d = 0; d < t->ndim; d++) {
    const sure_axis axis = {t->stride[d] ? t->shape[d] : 1, {t->stride[d]}}; /* Skip repeats. */
    if (d + 1 < t->ndim || !by_row)
      sure_loop_add(&job.rows, axis);
    else
      job.row = axis;
  }
  if (!by_row)
    job.row = sure_loop_take(&job.rows, job.rows.ndim - 1);
  return scan(ctx, &job, summarise_runs);
}

static sure_status refuse_range(sure_context *ctx, const char *name, const sure_tensor *t,
                                const sure_index_rule *rule, int64_t element, int64_t value) {
  sure_text cause = {""}, range = {""};
  if (rule->owner)
    (void)snprintf(cause.text, sizeof cause.text, ", %s %s %" PRId64 "%s",
                   value < rule->least ? "and" : "but", rule->owner, rule->amount,
                   rule->unit ? rule->unit : "");
  if (rule->greatest == INT64_MAX)
    (void)snprintf(range.text, sizeof range.text, "its values must be at least %" PRId64,
                   rule->least);
  else if (rule->greatest < rule->least)
    (void)snprintf(range.text, sizeof range.text, "no value is valid");
  else
    (void)snprintf(range.text, sizeof range.text,
                   "its values must lie in [%" PRId64 ", %" PRId64 "]", rule->least,
                   rule->greatest);
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s}%s is %" PRId64 "%s; %s", name,
                   sure_position_text(t, element).text, value, cause.text, range.text);
}

sure_status sure_refuse_index(sure_context *ctx, const char *name, const sure_tensor *t,
                              const sure_index_rule *rule, int64_t element, int64_t value,
                              int64_t previous) {
  if (value < rule->least || value > rule->greatest)
    return refuse_range(ctx, name, t, rule, element, value);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{%s}%s is %" PRId64 ", after %" PRId64 "; {%s} must be sorted%s%s", name,
                   sure_position_text(t, element).text, value, previous, name,
                   rule->advice ? "; " : "", rule->advice ? rule->advice : "");
}

static sure_status refuse_first_index(sure_context *ctx, const char *name, const sure_tensor *t,
                                      const sure_index_rule *rule) {
  const sure_tensor distinct = sure_distinct(t);
  const sure_loop loop = sure_loop_over(&distinct, NULL);
  const int64_t count = sure_numel(&distinct), width = t->ndim ? distinct.shape[t->ndim - 1] : 1;
  int64_t previous = 0;
  for (int64_t i = 0; i < count; i++) {
    if (i % RUN == 0)
      SURE_TRY(sure_poll(ctx));
    const int64_t value = sure_index_at(t, sure_loop_offsets(&loop, i).of[0]);
    if (value < rule->least || value > rule->greatest ||
        (rule->sorted && value < previous && i % width != 0))
      return sure_refuse_index(ctx, name, &distinct, rule, i, value, previous);
    previous = value;
  }
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} changed while it was being checked", name);
}

static bool satisfies(const sure_index_summary *found, const sure_index_rule *rule) {
  return found->least >= rule->least && found->greatest <= rule->greatest &&
         (found->sorted || !rule->sorted);
}

/* A snapshot is cut into blocks, each summarised while it is still in the L1 cache. Blocks
 * span rows, so a tensor of short rows is checked this way too, as a snapshot of itself. */
enum { BLOCK = 2048, SHORT_ROW = 256 };

typedef struct {
  const sure_rows_kernels *from_kernels, *to_kernels;
  const sure_tensor *from, *to; /* `to` is contiguous. */
  sure_loop rows;               /* Of `from`, coalesced. */
  sure_axis row;
  int64_t count, width; /* All elements, and those of the last axis. */
  sure_index_summary *summary;
} snapshot_job;

/* Whether elements [first, last) of the copy decrease only where a row starts. */
static bool rows_are_sorted(const snapshot_job *job, int64_t first, int64_t last) {
  for (int64_t end = (first / job->width + 1) * job->width; first < last; end += job->width)
    for (first++; first < sure_min(end, last); first++)
      if (sure_index_at(job->to, first) < sure_index_at(job->to, first - 1))
        return false;
  return true;
}

static void snapshot_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const snapshot_job *job = arg;
  const int64_t from_size = sure_dtype_size(job->from->dtype), stride = job->row.stride[0];
  const int64_t to_size = sure_dtype_size(job->to->dtype);
  char *to = job->to->data;
  sure_index_summary found = {INT64_MAX, INT64_MIN, true};
  for (int64_t block = begin; block < end; block++) {
    const int64_t first = block * BLOCK, last = sure_min(first + BLOCK, job->count);
    int64_t row = first / job->row.size, column = first % job->row.size;
    for (int64_t at = first; job->from != job->to && at < last; row++, column = 0) {
      const int64_t count = sure_min(job->row.size - column, last - at);
      const int64_t offset = sure_loop_offsets(&job->rows, row).of[0] + column * stride;
      job->from_kernels->read_indices((const char *)job->from->data + offset * from_size, stride,
                                      count, job->to->dtype, to + at * to_size);
      at += count;
    }
    const bool was_sorted = found.sorted;
    job->to_kernels->summarise(to + first * to_size, 1, last - first, &found);
    if (was_sorted && !found.sorted)
      found.sorted = rows_are_sorted(job, first, last);
  }
  merge_summary(job->summary, &found);
}

static sure_status copy_and_summarise(sure_context *ctx, const sure_tensor *from,
                                      const sure_tensor *to, bool wants_order,
                                      sure_index_summary *summary) {
  *summary = (sure_index_summary){INT64_MAX, INT64_MIN, true};
  snapshot_job job = {.from_kernels = SURE_KERNELS(ctx, rows, from->dtype),
                      .to_kernels = SURE_KERNELS(ctx, rows, to->dtype),
                      .from = from,
                      .to = to,
                      .rows = sure_loop_over(from, NULL),
                      .count = sure_numel(to),
                      .width = to->ndim ? to->shape[to->ndim - 1] : 1,
                      .summary = summary};
  job.row = sure_loop_take(&job.rows, job.rows.ndim - 1);
  if (!wants_order) /* As one row, the first decrease ends the search for more. */
    job.width = job.count;
  SURE_TRY(
      sure_parallel_for(ctx, sure_ceil_div(job.count, BLOCK), 0.5 * BLOCK, snapshot_blocks, &job));
  for (int64_t seam = BLOCK; summary->sorted && seam < job.count; seam += BLOCK)
    summary->sorted = rows_are_sorted(&job, seam - 1, seam + 1);
  return SURE_OK;
}

sure_status sure_queue_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                               const sure_index_rule *rule, sure_index_summary *summary) {
  sure_index_summary found = {0, -1, true};
  if (sure_numel(t) > 0) {
    if (t->device.type != SURE_CPU)
      return ctx->backend->check_indices(ctx, name, t, rule, summary);
    const bool single = t->ndim == 0 || t->shape[t->ndim - 1] == 1;
    const bool by_row = !single && (rule->sorted || summary);
    const sure_tensor distinct = sure_distinct(t);
    if (by_row && distinct.shape[t->ndim - 1] < SHORT_ROW && sure_is_contiguous(&distinct))
      SURE_TRY(copy_and_summarise(ctx, &distinct, &distinct, true, &found));
    else
      SURE_TRY(summarise(ctx, t, by_row, &found));
    found.sorted |= single;
    if (!satisfies(&found, rule))
      return refuse_first_index(ctx, name, t, rule);
  }
  if (summary)
    *summary = found;
  return SURE_OK;
}

sure_status sure_await_checks(sure_context *ctx) {
  return ctx->backend ? ctx->backend->await_checks(ctx) : SURE_OK;
}

sure_status sure_check_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                               const sure_index_rule *rule, sure_index_summary *summary) {
  SURE_TRY(sure_queue_indices(ctx, name, t, rule, summary));
  return summary && t->device.type != SURE_CPU && sure_numel(t) > 0 ? sure_await_checks(ctx)
                                                                    : SURE_OK;
}

/* A contiguous tensor in host memory, wherever the call runs. */
static sure_status scratch_like(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                                sure_tensor *scratch) {
  *scratch = *t;
  scratch->dtype = dtype;
  int64_t count = 1;
  for (int d = t->ndim - 1; d >= 0; d--) {
    scratch->stride[d] = count;
    count = sure_size_mul(count, sure_max(t->shape[d], 1));
  }
  return sure_scratch_on(ctx, SURE_HOST, sure_numel(t), sure_dtype_size(dtype),
                         (void *)&scratch->data);
}

sure_status sure_snapshot_indices(sure_context *ctx, const char *name, const sure_tensor *t,
                                  const sure_index_rule *rule, sure_dtype dtype, sure_tensor *copy,
                                  sure_index_summary *summary) {
  const sure_tensor given = *t;
  const bool compact = dtype == SURE_NO_DTYPE;
  if (given.device.type != SURE_CPU || sure_numel(&given) == 0) {
    SURE_TRY(sure_check_indices(ctx, name, &given, rule, summary));
    *copy = given;
    return compact ? SURE_OK : sure_pack(ctx, &given, dtype, copy);
  }
  if (compact) /* Narrowing saturates, so the rule must refuse both ends of int32. */
    dtype = rule->least > INT32_MIN && rule->greatest < INT32_MAX ? SURE_I32 : given.dtype;
  const sure_tensor from = compact ? sure_distinct(&given) : given;
  SURE_TRY(scratch_like(ctx, &from, dtype, copy));
  sure_index_summary found;
  SURE_TRY(copy_and_summarise(ctx, &from, copy, rule->sorted || summary, &found));
  if (!satisfies(&found, rule))
    return refuse_first_index(ctx, name, &given, rule);
  for (int d = 0; d < given.ndim; d++) {
    copy->stride[d] = compact && given.stride[d] == 0 ? 0 : copy->stride[d];
    copy->shape[d] = given.shape[d];
  }
  if (summary)
    *summary = found;
  return SURE_OK;
}

sure_status sure_snapshot(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                          sure_tensor *copy) {
  const sure_tensor given = *t;
  if (given.device.type != SURE_CPU)
    return sure_pack(ctx, &given, dtype, copy);
  SURE_TRY(scratch_like(ctx, &given, dtype, copy));
  return sure_copy(ctx, copy, &given);
}

static void find_special_in_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const scan_job *job = arg;
  for (int64_t run = begin; run < end; run++) {
    int64_t first, count;
    const void *start = run_start(job, run, &first, &count);
    const int64_t at =
        job->kernels->find_special(start, job->row.stride[0], count, job->allow_infinity);
    if (at < count) {
      atomic_min_or_max(job->first_bad, run / job->runs_per_row * job->row.size + first + at, -1);
      return;
    }
  }
}

sure_status sure_refuse_float(sure_context *ctx, const char *name, const sure_tensor *t,
                              bool allow_infinity, int64_t element, double value) {
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s}%s is %g; its values must %s", name,
                   sure_position_text(t, element).text, isnan(value) ? fabs(value) : value,
                   allow_infinity ? "not be NaN" : "be finite");
}

static sure_status check_floats(sure_context *ctx, const char *name, const sure_tensor *t,
                                bool allow_infinity) {
  if (!sure_dtype_in(t->dtype, SURE_FLOATS) || sure_numel(t) == 0)
    return SURE_OK;
  if (t->device.type != SURE_CPU)
    return ctx->backend->check_floats(ctx, name, t, allow_infinity);
  int64_t element = INT64_MAX;
  const sure_tensor distinct = sure_distinct(t);
  t = &distinct;
  const sure_loop loop = sure_loop_over(t, NULL);
  scan_job job = {
      .tensor = t, .rows = loop, .allow_infinity = allow_infinity, .first_bad = &element};
  job.row = sure_loop_take(&job.rows, loop.ndim - 1);
  SURE_TRY(scan(ctx, &job, find_special_in_runs));
  if (element == INT64_MAX)
    return SURE_OK;
  double value;
  const int64_t offset = sure_loop_offsets(&loop, element).of[0] * sure_dtype_size(t->dtype);
  job.kernels->read((const char *)t->data + offset, 1, 1, SURE_F64, &value);
  return sure_refuse_float(ctx, name, t, allow_infinity, element, value);
}

sure_status sure_check_finite(sure_context *ctx, const char *name, const sure_tensor *t) {
  return check_floats(ctx, name, t, false);
}

sure_status sure_check_not_nan(sure_context *ctx, const char *name, const sure_tensor *t) {
  return check_floats(ctx, name, t, true);
}
