/* Farthest point sampling (FPS). The two operators differ only in how they count the samples of
 * each cloud. See README.md. */
#include <math.h>

#include "algo/rescale.h"
#include "check/flat_points.h"
#include "check/shapes.h"
#include "ops/sampling/check.h"
#include "runtime/memory.h"
#include "sureops/sampling.h"

/* Drops the clouds that give no samples, checks that the points are finite and brings them into
 * range, allocates `out` and calls the kernel. */
static sure_status run_fps(sure_context *ctx, const sure_tensor *src, const sure_fps_plan *plan,
                           sure_dtype dtype, sure_tensor *out) {
  sure_fps_problem problem = {.clouds = plan->requests, .batch = &plan->clouds};
  int64_t samples = 0;
  for (int64_t c = 0; c < plan->clouds.count; c++) {
    sure_fps_cloud cloud = plan->requests[c];
    cloud.first_sample = samples;
    samples = sure_size_add(samples, cloud.count);
    if (cloud.count > 0)
      plan->requests[problem.cloud_count++] = cloud;
  }
  sure_scaled_points points = {.name = "src", .given = src};
  sure_dtype compute_type = sure_point_dtype(src->dtype);
  sure_scale scale;
  SURE_TRY(sure_rescale_points(ctx, &points, 1, &compute_type, &scale));
  problem.points = points.packed;
  sure_flatten_points(&problem.points);
  SURE_TRY(sure_output(ctx, "out", out, dtype, 1, &samples));
  if (samples == 0)
    return SURE_OK;
  problem.out = *out;
  return SURE_KERNELS(ctx, fps, problem.points.dtype)->sample(ctx, &problem);
}

sure_status sure_fps(sure_context *ctx, const sure_tensor *src, const sure_tensor *batch,
                     const sure_host_tensor *ptr, const int64_t *batch_size, const double ratio[],
                     int64_t ratio_count, const sure_host_tensor *draws, sure_tensor *out) {
  SURE_BEGIN(ctx, "fps");
  sure_fps_plan plan;
  const sure_cloud_source source = {.batch = batch, .ptr = ptr, .batch_size = batch_size};
  SURE_TRY(sure_check_fps_clouds(ctx, src, source, draws, &plan));
  SURE_TRY(sure_check_fps_ratios(ctx, ratio, ratio_count, plan.clouds.total));
  for (int64_t c = 0; c < plan.clouds.count; c++) {
    /* Rounded to float32 as in torch_cluster, since trained models expect its counts. */
    const int64_t size = plan.requests[c].size;
    const double given = SURE_READ_ONCE(&ratio[ratio_count == 1 ? 0 : plan.clouds.number[c]]);
    const float share = given > 0 && given <= 1 ? (float)given : 0; /* It may have changed. */
    plan.requests[c].count = sure_min(size, (int64_t)ceilf((float)size * share));
  }
  return run_fps(ctx, src, &plan, SURE_I64, out);
}

sure_status sure_fps_by_count(sure_context *ctx, const sure_tensor *src,
                              const sure_host_tensor *ptr, const int64_t count[],
                              int64_t count_count, const sure_host_tensor *draws, bool as_int32,
                              sure_tensor *out) {
  SURE_BEGIN(ctx, "fps_by_count");
  sure_fps_plan plan;
  SURE_TRY(sure_check_fps_clouds(ctx, src, (sure_cloud_source){.ptr = ptr}, draws, &plan));
  SURE_TRY(sure_check_fps_counts(ctx, count, count_count, &plan.clouds));
  if (as_int32 && src->shape[0] > INT32_MAX)
    return sure_fail(ctx, SURE_TOO_LARGE, "{src} has %" PRId64 " rows, too many for int32 indices",
                     src->shape[0]);
  for (int64_t c = 0; c < plan.clouds.count; c++)
    plan.requests[c].count =
        sure_max(SURE_READ_ONCE(&count[count_count == 1 ? 0 : plan.clouds.number[c]]), 0);
  return run_fps(ctx, src, &plan, as_int32 ? SURE_I32 : SURE_I64, out);
}
