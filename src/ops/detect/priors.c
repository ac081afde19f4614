/* SSD's priors. They are made once for a model, on the host. */
#include <math.h>

#include "ops/detect/checks.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"
#include "sureops/detect.h"

typedef struct {
  int64_t side, ratio_count;
  double cells_per_image, small, large;
  const double *ratios;
  bool clip;
  float *out;
} level_job;

static void put_prior(const level_job *level, float *row, const double prior[4]) {
  for (int i = 0; i < 4; i++)
    row[i] = (float)(level->clip && prior[i] > 1 ? 1 : prior[i]);
}

static void fill_cells(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const level_job *level = arg;
  const double s = level->small, t = sqrt(s * level->large);
  for (int64_t cell = begin; cell < end; cell++) {
    const int64_t row = cell / level->side, column = cell % level->side;
    const double cx = ((double)column + 0.5) / level->cells_per_image;
    const double cy = ((double)row + 0.5) / level->cells_per_image;
    float *out = level->out + cell * 8 * (1 + level->ratio_count);
    put_prior(level, out, (double[]){cx, cy, s, s});
    put_prior(level, out + 4, (double[]){cx, cy, t, t});
    for (int64_t r = 0; r < level->ratio_count; r++) {
      const double root = sqrt(level->ratios[r]);
      put_prior(level, out + 8 * r + 8, (double[]){cx, cy, s * root, s / root});
      put_prior(level, out + 8 * r + 12, (double[]){cx, cy, s / root, s * root});
    }
  }
}

static sure_status check_list(sure_context *ctx, const char *name, const void *list, int64_t count,
                              int64_t levels) {
  if (count < 0 || (count > 0 && !list))
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  if (count == levels)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has length %" PRId64 ", but {feature_maps} has length %" PRId64
                   "; each level needs one entry",
                   name, count, levels);
}

static bool is_size(double value) { return value > 0 && isfinite(value); }

static sure_status refuse_size(sure_context *ctx, const char *name, sure_text position,
                               double value) {
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s}%s is %g; it must be positive and finite", name,
                   position.text, value);
}

static sure_text list_position(int64_t i) {
  return sure_position_text(&(sure_tensor){.ndim = 1, .shape = {i + 1}}, i);
}

static sure_status check_sizes(sure_context *ctx, const char *name, const double *list,
                               int64_t count, int64_t levels) {
  SURE_TRY(check_list(ctx, name, list, count, levels));
  for (int64_t k = 0; k < count; k++)
    if (!is_size(list[k]))
      return refuse_size(ctx, name, list_position(k), list[k]);
  return SURE_OK;
}

static sure_status check_ratios(sure_context *ctx, const int64_t *counts, int64_t levels,
                                const double *ratios, int64_t total) {
  SURE_TRY(check_list(ctx, "aspect_ratios", ratios, total, total));
  int64_t used = 0, k = 0;
  for (; k < levels && counts[k] >= 0 && counts[k] <= total - used; used += counts[k++])
    for (int64_t r = 0; r < counts[k]; r++)
      if (!is_size(ratios[used + r]))
        return sure_fail(ctx, SURE_BAD_VALUE,
                         "{aspect_ratios}[%" PRId64 "][%" PRId64
                         "] is %g; it must be positive and finite",
                         k, r, ratios[used + r]);
  if (k == levels && used == total)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{ratio_counts} must be at least 0 and add up to %" PRId64
                   ", the length of {aspect_ratios}",
                   total);
}

static sure_status count_priors(sure_context *ctx, const int64_t *sides,
                                const int64_t *ratio_counts, int64_t levels, int64_t *count) {
  *count = 0;
  for (int64_t k = 0; k < levels; k++) {
    if (sides[k] < 1)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{feature_maps}[%" PRId64 "] is %" PRId64 "; it must be at least 1", k,
                       sides[k]);
    const int64_t cells = sure_size_mul(sides[k], sides[k]);
    *count = sure_size_add(*count, sure_size_mul(cells, 2 + 2 * ratio_counts[k]));
  }
  return sure_check_amount(ctx, "feature_maps", *count, "priors", SURE_MAX_BOXES);
}

sure_status sure_ssd_priors(sure_context *ctx, double image_size, const int64_t feature_maps[],
                            int64_t feature_maps_count, const double steps[], int64_t steps_count,
                            const double min_sizes[], int64_t min_sizes_count,
                            const double max_sizes[], int64_t max_sizes_count,
                            const int64_t ratio_counts[], int64_t ratio_counts_count,
                            const double aspect_ratios[], int64_t aspect_ratios_count, bool clip,
                            sure_tensor *out) {
  SURE_BEGIN(ctx, "ssd_priors");
  const int64_t levels = feature_maps_count;
  if (!is_size(image_size))
    return refuse_size(ctx, "image_size", (sure_text){""}, image_size);
  SURE_TRY(check_list(ctx, "feature_maps", feature_maps, levels, levels));
  SURE_TRY(check_sizes(ctx, "steps", steps, steps_count, levels));
  SURE_TRY(check_sizes(ctx, "min_sizes", min_sizes, min_sizes_count, levels));
  SURE_TRY(check_sizes(ctx, "max_sizes", max_sizes, max_sizes_count, levels));
  SURE_TRY(check_list(ctx, "ratio_counts", ratio_counts, ratio_counts_count, levels));
  SURE_TRY(check_ratios(ctx, ratio_counts, levels, aspect_ratios, aspect_ratios_count));
  int64_t count;
  SURE_TRY(count_priors(ctx, feature_maps, ratio_counts, levels, &count));
  SURE_TRY(sure_output(ctx, "out", out, SURE_F32, 2, (int64_t[]){count, 4}));

  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, SURE_F32, &staged));
  float *next = staged.data;
  for (int64_t k = 0, used = 0; k < levels; used += ratio_counts[k++]) {
    const level_job level = {.side = feature_maps[k],
                             .ratio_count = ratio_counts[k],
                             .cells_per_image = image_size / steps[k],
                             .small = min_sizes[k] / image_size,
                             .large = max_sizes[k] / image_size,
                             .ratios = ratio_counts[k] ? aspect_ratios + used : NULL,
                             .clip = clip,
                             .out = next};
    const int64_t cells = level.side * level.side, pairs = 1 + level.ratio_count;
    SURE_TRY(sure_parallel_for(ctx, cells, 8 * (double)pairs, fill_cells, &level));
    next += cells * pairs * 8;
  }
  return sure_unstage(ctx, out, &staged);
}
