#include "ops/regions/check.h"

#include <math.h>

#include "check/shapes.h"

enum { MAX_SIDE = 1 << 20, MAX_PIXELS = 1 << 30, MAX_BINS = 1 << 15, MAX_SAMPLING_RATIO = 1 << 10 };

static sure_status check_map(sure_context *ctx, const char *name, const int64_t *shape,
                             int64_t ndim) {
  if (!shape || ndim < 0 || ndim > SURE_MAX_DIMS)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has %" PRId64 " sizes; expected 4", name,
                     shape ? ndim : 0);
  if (ndim != 4 || sure_min(sure_min(shape[0], shape[1]), sure_min(shape[2], shape[3])) < 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has the sizes %s; expected 4-D: (batch, channels, height, width)", name,
                     sure_sizes_text((int)ndim, shape).text);
  SURE_TRY(sure_check_amount(ctx, name, sure_max(shape[2], shape[3]), "pixels a side", MAX_SIDE));
  return sure_check_amount(ctx, name, shape[2] * shape[3], "pixels in an image", MAX_PIXELS);
}

static sure_status check_output_size(sure_context *ctx, const int64_t *bins, int64_t count) {
  if (!bins || count != 2)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{output_size} has %" PRId64 " values; expected 2: a height and a width",
                     bins ? count : 0);
  if (sure_min(bins[0], bins[1]) < 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{output_size} is %s; both must be at least 1",
                     sure_sizes_text(2, bins).text);
  return sure_check_amount(ctx, "output_size", sure_max(bins[0], bins[1]), "bins a side", MAX_BINS);
}

sure_status sure_check_roi_problem(sure_context *ctx, const char *name, const int64_t *shape,
                                   int64_t ndim, const sure_tensor *rois,
                                   const int64_t *output_size, int64_t output_size_count,
                                   sure_roi_problem *problem) {
  SURE_TRY(check_map(ctx, name, shape, ndim));
  SURE_TRY(sure_check_input(ctx, "rois", rois, SURE_ANY_RANK, SURE_REALS));
  if (rois->ndim != 2 || rois->shape[1] != SURE_ROI_COLUMNS)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{rois} has shape %s; expected (K, 5), with rows (image, x1, y1, x2, y2)%s",
                     sure_shape_text(rois).text,
                     rois->ndim == 2 && rois->shape[1] == 4 ? ": the image column is missing" : "");
  SURE_TRY(check_output_size(ctx, output_size, output_size_count));
  if (!isfinite(problem->scale))
    return sure_fail(ctx, SURE_BAD_VALUE, "{spatial_scale} is %g; it must be finite",
                     problem->scale);
  SURE_TRY(sure_check_amount(ctx, "sampling_ratio", problem->sampling_ratio, "samples a side",
                             MAX_SAMPLING_RATIO));
  problem->rois = *rois;
  problem->images = shape[0];
  problem->channels = shape[1];
  for (int a = 0; a < 2; a++) {
    problem->size[a] = shape[2 + a];
    problem->bins[a] = output_size[a];
  }
  return SURE_OK;
}

sure_status sure_refuse_roi(sure_context *ctx, int64_t row, const double roi[SURE_ROI_COLUMNS],
                            int64_t images) {
  for (int c = 0; c < SURE_ROI_COLUMNS; c++)
    if (!isfinite(roi[c]))
      return sure_fail(ctx, SURE_BAD_VALUE, "{rois}[%" PRId64 ", %d] is %g; it must be finite", row,
                       c, isnan(roi[c]) ? fabs(roi[c]) : roi[c]);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{rois}[%" PRId64 ", 0] is %.9g, but the batch has %" PRId64
                   " images; the first column must hold whole numbers in [0, %" PRId64 ")",
                   row, roi[0], images, images);
}
