/* Keeps sampling away from the points near the origin. See sure_fps_origin_kernels. */
#include "ops/sampling/kernels.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

typedef struct {
  sure_context *ctx;
  const sure_fps_problem *problem;
  int64_t *firsts;
} hiding_job;

/* Returns the first point that stays, or 0. */
SURE_INLINE int64_t hide_points(sure_real *points, int64_t size, int64_t width, sure_pacer *pace) {
  int64_t first = size;
  for (int64_t i = size - 1; i >= 0 && !sure_must_stop(pace, width); i--) {
    sure_real *point = points + i * width, d2 = 0;
    for (int64_t a = 0; a < width; a++)
      d2 += point[a] * point[a];
    if (SURE_UNLIKELY((double)d2 <= SURE_FPS_ORIGIN_D2))
      memmove(point, points, (size_t)width * sizeof *point);
    else
      first = i;
  }
  return first == size ? 0 : first;
}

static void hide_in_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  const hiding_job *job = arg;
  const int64_t width = job->problem->points.shape[1];
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t c = begin; c < end; c++) {
    const sure_fps_cloud *cloud = &job->problem->clouds[c];
    sure_real *points = (sure_real *)job->problem->points.data + cloud->first_row * width;
    job->firsts[c] = width == 3 ? hide_points(points, cloud->size, 3, &pace)
                                : hide_points(points, cloud->size, width, &pace);
  }
}

static sure_status hide(sure_context *ctx, const sure_fps_problem *problem, int64_t *firsts) {
  const hiding_job job = {ctx, problem, firsts};
  const double cloud_ns = 0.4 * (double)sure_numel(&problem->points) / (double)problem->cloud_count;
  return sure_parallel_for(ctx, problem->cloud_count, cloud_ns, hide_in_clouds, &job);
}

static sure_status replace_repeats(sure_context *ctx, const sure_fps_problem *problem,
                                   const int64_t *firsts) {
  (void)ctx;
  const sure_tensor *out = &problem->out;
  for (int64_t c = 0; c < problem->cloud_count; c++) {
    const sure_fps_cloud *cloud = &problem->clouds[c];
    for (int64_t at = cloud->first_sample + cloud->count - 1;
         firsts[c] > 0 && at > cloud->first_sample && sure_index(out, at) == cloud->base; at--) {
      if (out->dtype == SURE_I64)
        ((int64_t *)out->data)[at] = cloud->base + firsts[c];
      else
        ((int32_t *)out->data)[at] = (int32_t)(cloud->base + firsts[c]);
    }
  }
  return SURE_OK;
}

const sure_fps_origin_kernels SURE_VARIANT(fps_origin) = {.hide = hide,
                                                          .replace_repeats = replace_repeats};
