/* Argument checks of farthest point sampling. See check.h. */
#include "ops/sampling/check.h"

#include "check/flat_points.h"
#include "check/shapes.h"
#include "check/values.h"
#include "runtime/memory.h"

static sure_status check_draws(sure_context *ctx, const sure_host_tensor *draws, int64_t clouds) {
  SURE_TRY(sure_check_host_input(ctx, "draws", draws, 1, SURE_ONLY(SURE_F64)));
  if (draws->shape[0] == clouds)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{draws} has %" PRId64 " entries, but there are %" PRId64
                   " clouds; each needs a random number",
                   draws->shape[0], clouds);
}

static sure_status choose_start(sure_context *ctx, const sure_host_tensor *draws, int64_t number,
                                sure_fps_cloud *cloud) {
  const double draw = SURE_READ_ONCE((const double *)draws->data + number * draws->stride[0]);
  if (!(draw >= 0 && draw < 1))
    return sure_fail(ctx, SURE_BAD_VALUE, "{draws}[%" PRId64 "] is %g; it must lie in [0, 1)",
                     number, draw);
  cloud->start = sure_min((int64_t)(draw * (double)cloud->size), cloud->size - 1);
  return SURE_OK;
}

sure_status sure_check_fps_size(sure_context *ctx, const char *name, int64_t number, int64_t size) {
  if (size <= SURE_FPS_MAX_POINTS)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "cloud %" PRId64 " of {%s} has %" PRId64 " points, but the limit is 2^30",
                   number, name, size);
}

sure_status sure_check_fps_clouds(sure_context *ctx, const sure_tensor *src,
                                  sure_cloud_source source, const sure_host_tensor *draws,
                                  sure_fps_plan *plan) {
  SURE_TRY(sure_check_flat_points(ctx, "src", src));
  source.points_name = "src";
  source.batch_name = "batch";
  source.ptr_name = "ptr";
  source.rows = src->shape[0];
  const sure_clouds *clouds = &plan->clouds;
  SURE_TRY(sure_find_clouds(ctx, &source, &plan->clouds));
  if (draws)
    SURE_TRY(check_draws(ctx, draws, clouds->total));
  SURE_TRY(SURE_SCRATCH(ctx, plan->requests, clouds->count));
  for (int64_t c = 0; c < clouds->count; c++) {
    sure_fps_cloud *cloud = &plan->requests[c];
    *cloud = (sure_fps_cloud){.first_row = clouds->start[c],
                              .size = sure_cloud_size(clouds, c),
                              .batch_entry = c,
                              .base = clouds->start[c]};
    SURE_TRY(sure_check_fps_size(ctx, "src", clouds->number[c], cloud->size));
    if (draws)
      SURE_TRY(choose_start(ctx, draws, clouds->number[c], cloud));
  }
  return SURE_OK;
}

static sure_status check_one_or_each(sure_context *ctx, const char *name, const void *list,
                                     int64_t length, int64_t clouds) {
  if (length != 1 && length != clouds)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries, but the number of clouds is %" PRId64
                     "; give one value, or one for each",
                     name, length, clouds);
  if (!list && length > 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  return SURE_OK;
}

/* "[i]", or nothing in a list of one. */
static sure_text entry_text(int64_t length, int64_t i) {
  return length == 1 ? (sure_text){""}
                     : sure_position_text(&(sure_tensor){.ndim = 1, .shape = {length}}, i);
}

sure_status sure_check_fps_ratios(sure_context *ctx, const double *ratio, int64_t length,
                                  int64_t clouds) {
  SURE_TRY(check_one_or_each(ctx, "ratio", ratio, length, clouds));
  for (int64_t i = 0; i < length; i++)
    if (!(ratio[i] > 0 && ratio[i] <= 1))
      return sure_fail(ctx, SURE_BAD_VALUE, "{ratio}%s is %.8g; it must lie in (0, 1]%s",
                       entry_text(length, i).text, ratio[i],
                       ratio[i] >= 2 ? "; for a number of samples, use fps_by_count" : "");
  return SURE_OK;
}

sure_status sure_check_count_list(sure_context *ctx, const int64_t *count, int64_t length,
                                  int64_t clouds, int64_t *greatest) {
  SURE_TRY(check_one_or_each(ctx, "count", count, length, clouds));
  *greatest = 0;
  for (int64_t i = 0; i < length; i++) {
    if (count[i] < 0)
      return sure_fail(ctx, SURE_BAD_VALUE, "{count}%s is %" PRId64 "; it must be at least 0",
                       entry_text(length, i).text, count[i]);
    *greatest = sure_max(*greatest, count[i]);
  }
  sure_blame_size(ctx, length == 1 ? "{count}" : "the most that {count} asks of a cloud",
                  *greatest);
  return SURE_OK;
}

sure_status sure_refuse_empty_cloud(sure_context *ctx, int64_t asked, int64_t number) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{count} asks for %" PRId64 " samples of cloud %" PRId64 ", which is empty",
                   asked, number);
}

sure_status sure_check_fps_counts(sure_context *ctx, const int64_t *count, int64_t length,
                                  const sure_clouds *clouds) {
  int64_t greatest;
  SURE_TRY(sure_check_count_list(ctx, count, length, clouds->total, &greatest));
  for (int64_t number = 0, c = 0; greatest > 0 && number < clouds->total; number++) {
    const int64_t asked = count[length == 1 ? 0 : number];
    if (c < clouds->count && clouds->number[c] == number)
      c++;
    else if (asked > 0)
      return sure_refuse_empty_cloud(ctx, asked, number);
  }
  return SURE_OK;
}
