/* Checks a batch vector or CSR-style boundaries, and converts either to a list of non-empty
 * clouds. */
#include "check/clouds.h"

#include <math.h>

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { POLL_EVERY = 1 << 16 };

typedef struct {
  int64_t count, *start, *number;
} cloud_list;

static sure_status new_list(sure_context *ctx, int64_t capacity, cloud_list *list) {
  SURE_TRY(SURE_SCRATCH(ctx, list->start, 2 * capacity + 1));
  list->count = 0;
  list->start[0] = 0;
  list->number = list->start + capacity + 1;
  return SURE_OK;
}

static void add_cloud(cloud_list *list, int64_t number, int64_t end) {
  list->number[list->count++] = number;
  list->start[list->count] = end;
}

static sure_status refuse_boundary(sure_context *ctx, const sure_cloud_source *source, int64_t at,
                                   const char *fault) {
  return sure_fail(
      ctx, SURE_BAD_VALUE,
      "{%s}[%" PRId64 "] is %" PRId64 "%s; {%s} has %" PRId64
      " points, so the boundaries must start at 0, never decrease, and end at %" PRId64,
      source->ptr_name, at, sure_index(source->ptr, at), fault, source->points_name, source->rows,
      source->rows);
}

static sure_status list_boundaries(sure_context *ctx, const sure_cloud_source *source,
                                   cloud_list *list, int64_t *total) {
  const sure_host_tensor *ptr = source->ptr;
  SURE_TRY(sure_check_host_input(ctx, source->ptr_name, ptr, 1, SURE_INDICES));
  if (ptr->shape[0] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} is empty; B clouds need B + 1 boundaries, so pass [0, %" PRId64
                     "] for one",
                     source->ptr_name, source->rows);
  *total = ptr->shape[0] - 1;
  if (sure_index(ptr, 0) != 0)
    return refuse_boundary(ctx, source, 0, "");
  const int64_t distinct = ptr->stride[0] ? *total : 0;
  SURE_TRY(new_list(ctx, sure_min(distinct, source->rows), list));
  for (int64_t b = 0; b < distinct; b++) {
    if (b % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t begin = list->start[list->count],
                  end = sure_read_index(ptr, (b + 1) * ptr->stride[0]);
    if (end < begin)
      return refuse_boundary(ctx, source, b + 1, ", which is not sorted");
    if (end > source->rows)
      return refuse_boundary(ctx, source, b + 1, "");
    if (end > begin)
      add_cloud(list, b, end);
  }
  return list->start[list->count] == source->rows ? SURE_OK
                                                  : refuse_boundary(ctx, source, *total, "");
}

/* The end of the run of equal entries that starts at `begin`, by exponential (galloping) search. */
static int64_t run_end(const sure_tensor *batch, int64_t begin) {
  const int64_t rows = batch->shape[0], value = sure_index(batch, begin);
  int64_t last = begin, step = 1;
  for (; last + step < rows && sure_index(batch, last + step) == value; step *= 2)
    last += step;
  while (step /= 2)
    last += last + step < rows && sure_index(batch, last + step) == value ? step : 0;
  return last + 1;
}

/* Converts a batch vector that is neither int32 nor int64 to int64 on the host. */
static sure_status as_whole_numbers(sure_context *ctx, const char *name, sure_tensor *batch) {
  if (batch->dtype == SURE_BOOL)
    batch->dtype = SURE_U8;
  SURE_TRY(sure_on_host(ctx, batch, batch));
  if (sure_dtype_in(batch->dtype, SURE_FLOATS)) {
    SURE_TRY(sure_pack(ctx, batch, SURE_F64, batch));
    for (int64_t i = 0; i < batch->shape[0]; i++) {
      if (i % POLL_EVERY == POLL_EVERY - 1)
        SURE_TRY(sure_poll(ctx));
      const double value = SURE_READ_ONCE((const double *)batch->data + i);
      if (!(fabs(value) < 0x1p63) || (double)(int64_t)value != value)
        return sure_fail(ctx, SURE_BAD_VALUE,
                         "{%s}[%" PRId64 "] is %.9g; a cloud's number must be a whole number "
                         "in [0, 2^63)",
                         name, i, isnan(value) ? fabs(value) : value);
    }
  }
  return sure_pack(ctx, batch, SURE_I64, batch);
}

static sure_status list_runs(sure_context *ctx, const sure_cloud_source *source, cloud_list *list) {
  const sure_tensor *batch = source->batch;
  const int64_t rows = source->rows;
  SURE_TRY(sure_check_input(ctx, source->batch_name, batch, 1, SURE_REALS | SURE_ONLY(SURE_BOOL)));
  if (batch->shape[0] != rows)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries, but {%s} has %" PRId64
                     " points; it gives the cloud of each",
                     source->batch_name, batch->shape[0], source->points_name, rows);
  sure_tensor numbers = *batch;
  if (!sure_dtype_in(batch->dtype, SURE_INDICES))
    SURE_TRY(as_whole_numbers(ctx, source->batch_name, &numbers));
  const sure_index_rule rule = {
      .greatest = INT64_MAX, .sorted = true, .advice = "put the points of each cloud together"};
  sure_index_summary found;
  SURE_TRY(sure_check_indices(ctx, source->batch_name, &numbers, &rule, &found));
  const int64_t capacity = sure_min(rows - 1, found.greatest - found.least) + 1;
  SURE_TRY(new_list(ctx, capacity, list));
  SURE_TRY(sure_on_host(ctx, &numbers, &numbers));
  for (int64_t begin = 0, previous = -1; begin < rows; begin = list->start[list->count]) {
    if (list->count % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t number = sure_read_index(&numbers, begin * numbers.stride[0]);
    if (number <= previous)
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s} changed while it was being checked",
                       source->batch_name);
    add_cloud(list, number, list->count + 1 < capacity ? run_end(&numbers, begin) : rows);
    previous = number;
  }
  return SURE_OK;
}

static sure_status count_clouds(sure_context *ctx, const sure_cloud_source *source,
                                const cloud_list *list, int64_t *total) {
  const int64_t greatest = list->count ? list->number[list->count - 1] : -1;
  if (!source->batch_size) {
    *total = source->batch ? sure_size_add(greatest, 1) : 1;
    return SURE_OK;
  }
  *total = *source->batch_size;
  if (*total > greatest || greatest < 0)
    return sure_check_at_least(ctx, "batch_size", *total, 0);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{batch_size} is %" PRId64 ", but {%s} has points in cloud %" PRId64
                   "; it must be above the greatest cloud number",
                   *total, source->batch ? source->batch_name : source->points_name, greatest);
}

sure_status sure_find_clouds(sure_context *ctx, const sure_cloud_source *source,
                             sure_clouds *clouds) {
  cloud_list list;
  if (source->ptr) {
    SURE_TRY(list_boundaries(ctx, source, &list, &clouds->total));
  } else {
    SURE_TRY(source->batch ? list_runs(ctx, source, &list) : new_list(ctx, 1, &list));
    if (!source->batch && source->rows > 0)
      add_cloud(&list, 0, source->rows);
    SURE_TRY(count_clouds(ctx, source, &list, &clouds->total));
  }
  clouds->count = list.count;
  clouds->start = list.start;
  clouds->number = list.number;
  return SURE_OK;
}

static sure_status check_other_has_clouds(sure_context *ctx, const sure_cloud_source *source,
                                          const sure_clouds *clouds,
                                          const sure_cloud_source *other) {
  const int64_t greatest = clouds->count ? clouds->number[clouds->count - 1] : 0;
  if (other->batch || other->ptr || greatest == 0 || other->rows == 0)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{%s} is needed, since {%s} has points in cloud %" PRId64
                   "; without it all of {%s} is cloud 0",
                   source->ptr ? other->ptr_name : other->batch_name,
                   source->ptr ? source->ptr_name : source->batch_name, greatest,
                   other->points_name);
}

sure_status sure_find_paired_clouds(sure_context *ctx, const sure_cloud_source *a_source,
                                    const sure_cloud_source *b_source, sure_clouds *a,
                                    sure_clouds *b) {
  SURE_TRY(sure_find_clouds(ctx, a_source, a));
  SURE_TRY(sure_find_clouds(ctx, b_source, b));
  SURE_TRY(check_other_has_clouds(ctx, a_source, a, b_source));
  return check_other_has_clouds(ctx, b_source, b, a_source);
}
