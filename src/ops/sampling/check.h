/* Argument checks of farthest point sampling. */
#ifndef SURE_OPS_SAMPLING_CHECK_H
#define SURE_OPS_SAMPLING_CHECK_H

#include "ops/sampling/kernels.h"
#include "sureops/sampling.h"

/* A call's clouds, and the samples asked of each non-empty one. */
typedef struct {
  sure_clouds clouds;
  sure_fps_cloud *requests; /* [clouds.count], in scratch memory. */
} sure_fps_plan;

/* Checks the shape of `src`, its clouds and `draws`. Fills in `plan`, except for `count` and
 * `first_sample` of each request. */
SURE_MUST_CHECK sure_status sure_check_fps_clouds(sure_context *ctx, const sure_tensor *src,
                                                  sure_cloud_source source,
                                                  const sure_host_tensor *draws,
                                                  sure_fps_plan *plan);

/* `ratio` has one value in (0, 1], or one for each of the `clouds`. */
SURE_MUST_CHECK sure_status sure_check_fps_ratios(sure_context *ctx, const double *ratio,
                                                  int64_t length, int64_t clouds);

SURE_MUST_CHECK sure_status sure_check_fps_size(sure_context *ctx, const char *name, int64_t number,
                                                int64_t size);

/* `count` has one value >= 0, or one for each of the `clouds`. */
SURE_MUST_CHECK sure_status sure_check_count_list(sure_context *ctx, const int64_t *count,
                                                  int64_t length, int64_t clouds,
                                                  int64_t *greatest);

sure_status sure_refuse_empty_cloud(sure_context *ctx, int64_t asked, int64_t number);

/* The same, and it asks nothing of an empty cloud. */
SURE_MUST_CHECK sure_status sure_check_fps_counts(sure_context *ctx, const int64_t *count,
                                                  int64_t length, const sure_clouds *clouds);

#endif
