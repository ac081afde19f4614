/* The MultiBox loss: one pass over all predictions, then each image's selected priors. */
#include "ops/detect/cpu/multibox.h"
#include "ops/detect/cpu/greatest.h"
#include "ops/detect/cpu/matching.h"

typedef struct {
  sure_context *ctx;
  const sure_multibox_problem *problem;
  sure_vec *columns; /* `room` for each worker. */
  int64_t room;
  sure_real *background;
  bool *finite;
} rating_job;

/* An item is SURE_LANES priors of one image. Multiplying by 0 turns infinity into NaN. */
static void rate_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const rating_job *job = arg;
  const int64_t priors = job->problem->conf.shape[1], classes = job->problem->conf.shape[2];
  const int64_t tiles = sure_ceil_div(priors, SURE_LANES);
  const sure_vec zero = sure_splat(0);
  sure_vec *logits = job->columns + worker * job->room, probe = zero;
  for (int64_t image = begin / tiles; image * tiles < end; image++) {
    const sure_matrix conf = sure_matrix_of(job->ctx, &job->problem->conf, image);
    const bool is_dense = conf.column_stride == 1 && conf.row_stride == classes;
    const int64_t last = sure_min(end - image * tiles, tiles);
    for (int64_t tile = sure_max(begin - image * tiles, 0); tile < last; tile++) {
      const int64_t first = tile * SURE_LANES, n = sure_lanes_left(first, priors);
      sure_read_columns(&conf, first, logits);
      sure_vec peak = logits[0], sum = zero, tile_probe = zero;
      for (int64_t c = 1; c < classes; c++)
        peak = sure_vmax(peak, logits[c]);
      /* The exponentials take about as long as fetching a later tile. */
      const bool fetches = is_dense && first + 3 * SURE_LANES <= priors;
      const char *later = sure_cell(&conf, fetches ? first + 2 * SURE_LANES : first, 0);
      const int64_t step = fetches ? SURE_LANES * conf.element_size : 0;
      for (int64_t c = 0; c < classes; c++) {
        __builtin_prefetch(later + c * step);
        tile_probe = sure_fma(logits[c], zero, tile_probe);
        sum += sure_exp(logits[c] - peak);
      }
      const int64_t at = image * priors + first;
      sure_store_strided(job->background + at, 1, sure_log(sum) + (peak - logits[0]), n);
      const sure_real *loc = (const sure_real *)job->problem->loc.data + 4 * at;
      for (int k = 0; k < 4; k++)
        tile_probe = sure_fma(sure_load_strided(loc + k * n, 1, n), zero, tile_probe);
      probe += tile_probe;
    }
  }
  if (sure_bits(sure_eq(probe, zero)) != SURE_ALL_LANES)
    __atomic_store_n(job->finite, false, __ATOMIC_RELAXED);
}

static sure_status rate_background(sure_context *ctx, const sure_multibox_problem *problem,
                                   const sure_tensor *background, bool *finite) {
  const int64_t *shape = problem->conf.shape;
  const int64_t tiles = shape[0] * sure_ceil_div(shape[1], SURE_LANES);
  const double tile_ns = 20 + 5 * (double)shape[2];
  rating_job job = {ctx,   problem, NULL, sure_round_up(shape[2], SURE_LANES), background->data,
                    finite};
  *finite = true;
  SURE_TRY(SURE_SCRATCH(ctx, job.columns, sure_workers(ctx, tiles, tile_ns) * job.room));
  return sure_parallel_for(ctx, tiles, tile_ns, rate_tiles, &job);
}

typedef struct {
  double loc, conf;
  int64_t positives;
} image_sums;

typedef struct {
  const sure_multibox_problem *problem;
  sure_matcher matcher;
  sure_claim *claims;
  sure_real *background, *rows;
  int64_t room;
  int32_t *selection, *lists; /* A list of priors for each worker. */
  image_sums *sums;
} loss_job;

static bool select_positives(const loss_job *job, int worker, int64_t image, int32_t *selection) {
  const int64_t start = job->problem->targets.starts[image];
  const int64_t count = job->problem->targets.starts[image + 1] - start;
  const int64_t priors = job->matcher.priors.rows;
  for (int64_t block = 0; block < job->matcher.block_count; block++) {
    if (block % 256 == 255 && sure_cancelled(job->matcher.ctx, worker))
      return false;
    if (!sure_match_block(&job->matcher, worker, block, target_row(job->problem, start), count,
                          job->claims + start, selection))
      return false;
  }
  sure_grant_claims(job->claims + start, count, selection);
  for (int64_t p = 0; p < priors; p++)
    selection[p] =
        selection[p] < 0 || count == 0 ? SURE_PRIOR_UNUSED : selection[p] + (int32_t)start + 1;
  return true;
}

static void add_positives(const loss_job *job, int worker, int64_t image, const int32_t *selection,
                          const int32_t *listed, int64_t n, image_sums *sums) {
  const sure_quads errors =
      offset_errors(job->matcher.ctx, job->problem, image, selection, listed, n);
  sure_vec distance = sure_splat(0), totals = sure_splat(1), gaps = distance;
  for (int c = 0; c < 4; c++)
    distance += sure_smooth_l1(errors.of[c]);
  const sure_matrix conf = sure_matrix_of(job->matcher.ctx, &job->problem->conf, image);
  sure_real *row = job->rows + worker * job->room, peak;
  for (int64_t i = 0; i < n; i++) {
    sure_read_cells(&conf, listed[i], conf.columns, row);
    const sure_real right = row[class_of(job->problem, selection[listed[i]] - 1)];
    totals[i] = exponentiate(row, conf.columns, &peak);
    gaps[i] = peak - right;
  }
  const sure_vec entropy = sure_log(totals) + gaps;
  for (int64_t i = 0; i < n; i++) {
    sums->loc += distance[i];
    sums->conf += entropy[i];
  }
}

static void sum_images(const void *arg, int64_t begin, int64_t end, int worker) {
  const loss_job *job = arg;
  const int64_t priors = job->matcher.priors.rows;
  int32_t *listed = job->lists + worker * priors;
  for (int64_t image = begin; image < end; image++) {
    int32_t *selection = job->selection + image * priors;
    sure_real *background = job->background + image * priors;
    if (!select_positives(job, worker, image, selection))
      return;
    image_sums sums = {.positives = list_selected(selection, 0, priors, 1, listed)};
    for (int64_t i = 0; i < sums.positives; i += SURE_LANES) {
      if (i % 64 == 32 && sure_cancelled(job->matcher.ctx, worker))
        return;
      add_positives(job, worker, image, selection, listed + i, sure_lanes_left(i, sums.positives),
                    &sums);
    }
    const sure_real excluded = -1; /* Below any cross-entropy. */
    for (int64_t i = 0; i < sums.positives; i++)
      background[listed[i]] = excluded;
    const int64_t wanted =
        sure_negatives_wanted(job->problem->neg_pos_ratio, sums.positives, priors);
    const int64_t negatives = sure_find_greatest(background, priors, excluded, wanted, listed);
    for (int64_t i = 0; i < negatives; i++) {
      selection[listed[i]] = SURE_PRIOR_NEGATIVE;
      sums.conf += background[listed[i]];
    }
    job->sums[image] = sums;
  }
}

static sure_status loss(sure_context *ctx, const sure_multibox_problem *problem,
                        const sure_tensor *background, bool finite, const sure_tensor *loc_loss,
                        const sure_tensor *conf_loss, const sure_tensor *selection) {
  const int64_t images = problem->conf.shape[0], priors = problem->conf.shape[1];
  const int64_t boxes = problem->targets.starts[images];
  loss_job job = {.problem = problem, .background = background->data, .selection = selection->data};
  if (!finite) {
    for (int64_t i = 0; i < images * priors; i++)
      job.selection[i] = SURE_PRIOR_DIVERGED;
    *(sure_real *)loc_loss->data = *(sure_real *)conf_loss->data = NAN;
    return SURE_OK;
  }
  const double image_ns = (double)priors * (2 + 0.1 * (double)boxes / (double)sure_max(images, 1));
  const int workers = sure_workers(ctx, images, image_ns);
  SURE_TRY(sure_start_matcher(ctx, &problem->priors, problem->overlap_threshold, &job.matcher));
  SURE_TRY(SURE_SCRATCH(ctx, job.claims, boxes));
  SURE_TRY(SURE_SCRATCH(ctx, job.lists, workers * priors));
  SURE_TRY(SURE_SCRATCH(ctx, job.sums, images));
  SURE_TRY(new_rows(ctx, workers, problem->conf.shape[2], &job.rows, &job.room));
  memset(job.claims, 0, (size_t)boxes * sizeof *job.claims);
  SURE_TRY(sure_parallel_for(ctx, images, image_ns, sum_images, &job));

  image_sums total = {0};
  for (int64_t image = 0; image < images; image++) {
    total.loc += job.sums[image].loc;
    total.conf += job.sums[image].conf;
    total.positives += job.sums[image].positives;
  }
  const double divisor = (double)sure_max(total.positives, 1);
  *(sure_real *)loc_loss->data = (sure_real)(total.loc / divisor);
  *(sure_real *)conf_loss->data = (sure_real)(total.conf / divisor);
  return SURE_OK;
}

const sure_multibox_kernels SURE_VARIANT(multibox) = {.rate_background = rate_background,
                                                      .loss = loss};
