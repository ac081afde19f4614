/* SSD's priors, also called default boxes or anchors. They are made once for a model, on the
 * host.
 *
 * With s = min_size / image_size and S = max_size / image_size, each cell of a level's feature
 * map gets these (w, h), centred on the cell:
 *
 *     (s, s), (sqrt(s S), sqrt(s S)), and for each aspect ratio r
 *     (s sqrt(r), s / sqrt(r)), (s / sqrt(r), s sqrt(r))
 */
#include <math.h>
#include <string.h>

#include "ops/detect/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "sureops/detect.h"

typedef struct {
  int64_t side, ratio_count;
  double cells_per_image, min_size, max_size;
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
  const double s = level->min_size, t = sqrt(s * level->max_size);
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

/* Replaces a list of sizes by a private copy, which cannot change after its check. */
static sure_status snapshot_list(sure_context *ctx, const int64_t **list, int64_t count) {
  if (!*list || count <= 0)
    return SURE_OK;
  int64_t *copy;
  SURE_TRY(SURE_SCRATCH(ctx, copy, count));
  *list = memcpy(copy, *list, (size_t)count * sizeof *copy);
  return SURE_OK;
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
  if (ratio_counts_count == levels && steps_count == levels) { /* Else the check refuses them. */
    SURE_TRY(snapshot_list(ctx, &feature_maps, levels));
    SURE_TRY(snapshot_list(ctx, &ratio_counts, levels));
  }
  const sure_prior_config config = {
      image_size,         levels,          feature_maps,    steps,
      min_sizes,          max_sizes,       ratio_counts,    aspect_ratios,
      steps_count,        min_sizes_count, max_sizes_count, ratio_counts_count,
      aspect_ratios_count};
  int64_t count;
  SURE_TRY(sure_check_prior_config(ctx, &config, &count));
  SURE_TRY(sure_output(ctx, "out", out, SURE_F32, 2, (int64_t[]){count, 4}));

  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, SURE_F32, &staged));
  float *next = staged.data;
  for (int64_t k = 0, used = 0; k < levels; used += ratio_counts[k++]) {
    const level_job level = {.side = feature_maps[k],
                             .ratio_count = ratio_counts[k],
                             .cells_per_image = image_size / steps[k],
                             .min_size = min_sizes[k] / image_size,
                             .max_size = max_sizes[k] / image_size,
                             .ratios = ratio_counts[k] ? aspect_ratios + used : NULL,
                             .clip = clip,
                             .out = next};
    const int64_t cells = level.side * level.side, pairs = 1 + level.ratio_count;
    SURE_TRY(sure_parallel_for(ctx, cells, 8 * (double)pairs, fill_cells, &level));
    next += cells * pairs * 8;
  }
  return sure_unstage(ctx, out, &staged);
}
