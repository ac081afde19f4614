/* Converts pointops' `offset`, the cumulative end of each cloud, to CSR offsets, on the host.
 * Its errors recognise two common mistakes: passing counts, or a batch vector. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "sureops/grouping.h"

enum { SHOWN_ENTRIES = 8, POLL_EVERY = 1 << 20 };

/* Every valid entry is exact as a double. */
#define GREATEST_END 0x1p53

typedef struct {
  const double *ends;
  int64_t count;
  const int64_t *points;
} cloud_ends;

static sure_text entries_text(const cloud_ends *clouds) {
  sure_text list = {""};
  for (int64_t i = 0; i < sure_min(clouds->count, SHOWN_ENTRIES + 1); i++) {
    const size_t used = strlen(list.text);
    if (i == SHOWN_ENTRIES)
      (void)snprintf(list.text + used, sizeof list.text - used, ", ...");
    else
      (void)snprintf(list.text + used, sizeof list.text - used, "%s%.15g", i ? ", " : "",
                     clouds->ends[i]);
  }
  return list;
}

static sure_status fail_with_advice(sure_context *ctx, const cloud_ends *clouds,
                                    const char *problem) {
  sure_text points = {"n"};
  bool like_counts = false, like_batch = false;
  if (clouds->points) {
    (void)snprintf(points.text, sizeof points.text, "%" PRId64, *clouds->points);
    double total = 0;
    for (int64_t i = 0; i < clouds->count; i++)
      total += clouds->ends[i];
    like_counts = total == (double)*clouds->points;
    like_batch = clouds->count == *clouds->points && clouds->count > 1;
  }
  return sure_fail(
      ctx, SURE_BAD_VALUE,
      "%s. {offset} holds the cumulative end of each cloud: use torch.tensor([%s]) "
      "for one cloud, or torch.cumsum(counts, 0) for several. Got {offset} = [%s].%s%s",
      problem, points.text, entries_text(clouds).text,
      like_counts ? " These look like counts." : "",
      like_batch ? " It has an entry for each point; a batch vector needs batch2offset." : "");
}

static sure_status check_ends(sure_context *ctx, const cloud_ends *clouds) {
  sure_text problem;
  double last = 0;
  for (int64_t i = 0; i < clouds->count; i++) {
    if ((i + 1) % POLL_EVERY == 0)
      SURE_TRY(sure_poll(ctx));
    const double end = clouds->ends[i];
    if (!(fabs(end) < GREATEST_END) || end != floor(end))
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{offset}[%" PRId64 "] is %.15g; expected a whole number below 2^53", i,
                       end);
    if (end < last) {
      if (end < 0)
        (void)snprintf(problem.text, sizeof problem.text,
                       "{offset}[%" PRId64 "] is %.0f, which is negative", i, end);
      else
        (void)snprintf(problem.text, sizeof problem.text,
                       "{offset}[%" PRId64 "] is %.0f, after %.0f, but it may not decrease", i, end,
                       last);
      return fail_with_advice(ctx, clouds, problem.text);
    }
    last = end;
  }
  if (!clouds->points || (int64_t)last == *clouds->points)
    return SURE_OK;
  (void)snprintf(problem.text, sizeof problem.text,
                 "{offset} ends at %.0f, but {points} has %" PRId64 " points", fabs(last),
                 *clouds->points);
  return fail_with_advice(ctx, clouds, problem.text);
}

sure_status sure_offset_to_ptr(sure_context *ctx, const sure_host_tensor *offset,
                               const int64_t *points, sure_tensor *ptr) {
  SURE_BEGIN(ctx, "offset_to_ptr");
  SURE_TRY(sure_check_host_input(ctx, "offset", offset, 1, SURE_REALS));
  if (!ptr)
    return sure_fail(ctx, SURE_BAD_VALUE, "{ptr} is needed, but was not given");
  if (ptr->dtype != SURE_NO_DTYPE && ptr->device.type != SURE_CPU)
    return sure_fail(ctx, SURE_BAD_DEVICE, "{ptr} is on %s; expected cpu",
                     sure_device_text(ptr->device).text);
  sure_tensor ends;
  SURE_TRY(sure_snapshot(ctx, offset, SURE_F64, &ends));
  const cloud_ends clouds = {ends.data, ends.shape[0], points};
  SURE_TRY(check_ends(ctx, &clouds));
  SURE_TRY(sure_output(ctx, "ptr", ptr, SURE_I64, 1, (int64_t[]){clouds.count + 1}));
  *(int64_t *)ptr->data = 0;
  const sure_tensor rest = sure_narrow(ptr, 0, 1, clouds.count);
  return sure_copy(ctx, &rest, &ends);
}
