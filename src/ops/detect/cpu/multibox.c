/* The MultiBox loss of SSD, in two passes.
 *
 *   1. For every prior, the cross-entropy against the background: logsumexp(conf) - conf[0].
 *   2. For each image: match, add the smooth L1 and cross-entropy of the positives, then mine
 *      hard negatives as the top k of pass 1 among the other priors.
 *
 * An image is summed by one thread, in double, and images are added in order. */
#include "ops/detect/cpu/multibox.h"
#include "algo/top_k.h"

#include "ops/detect/cpu/match.inc"
#include "ops/detect/cpu/multibox_backward.inc"

typedef struct {
  sure_context *ctx;
  const sure_multibox_problem *problem;
  sure_vec *columns; /* `pitch` for each worker. */
  int64_t pitch;
  sure_real *background;
  bool *finite;
} background_job;

/* Pass 1. An item is SURE_LANES priors of one image. It also sums x * 0 over all predictions,
 * which is NaN unless every x is finite. */
static void background_loss_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const background_job *job = arg;
  const int64_t priors = job->problem->conf.shape[1], classes = job->problem->conf.shape[2];
  const int64_t tiles = sure_ceil_div(priors, SURE_LANES);
  const sure_vec zero = sure_splat(0);
  sure_vec *logits = job->columns + worker * job->pitch, zero_if_finite = zero;
  for (int64_t image = begin / tiles; image * tiles < end; image++) {
    const sure_matrix conf = sure_matrix_of(job->ctx, &job->problem->conf, image);
    const bool is_dense = conf.column_stride == 1 && conf.row_stride == classes;
    const int64_t last = sure_min(end - image * tiles, tiles);
    for (int64_t tile = sure_max(begin - image * tiles, 0); tile < last; tile++) {
      const int64_t first = tile * SURE_LANES, n = sure_lanes_left(first, priors);
      sure_read_columns(&conf, first, logits);
      sure_vec max_logit = logits[0], sum = zero, tile_check = zero;
      for (int64_t c = 1; c < classes; c++)
        max_logit = sure_vmax(max_logit, logits[c]);
      /* Prefetch two tiles ahead, since the exponentials take about as long as that fetch. */
      const bool prefetches = is_dense && first + 3 * SURE_LANES <= priors;
      const char *ahead = sure_element(&conf, prefetches ? first + 2 * SURE_LANES : first, 0);
      const int64_t step = prefetches ? SURE_LANES * conf.element_size : 0;
      for (int64_t c = 0; c < classes; c++) {
        __builtin_prefetch(ahead + c * step);
        tile_check = sure_fma(logits[c], zero, tile_check);
        sum += sure_exp(logits[c] - max_logit);
      }
      const int64_t at = image * priors + first;
      sure_store_strided(job->background + at, 1, sure_log(sum) + (max_logit - logits[0]), n);
      const sure_real *loc = (const sure_real *)job->problem->loc.data + 4 * at;
      for (int k = 0; k < 4; k++)
        tile_check = sure_fma(sure_load_strided(loc + k * n, 1, n), zero, tile_check);
      zero_if_finite += tile_check;
    }
  }
  if (sure_bits(sure_eq(zero_if_finite, zero)) != SURE_ALL_LANES)
    __atomic_store_n(job->finite, false, __ATOMIC_RELAXED);
}

static sure_status background_loss(sure_context *ctx, const sure_multibox_problem *problem,
                                   const sure_tensor *background, bool *finite) {
  const int64_t *shape = problem->conf.shape;
  const int64_t tiles = shape[0] * sure_ceil_div(shape[1], SURE_LANES);
  const double tile_ns = 20 + 5 * (double)shape[2];
  background_job job = {ctx,   problem, NULL, sure_round_up(shape[2], SURE_LANES), background->data,
                        finite};
  *finite = true;
  SURE_TRY(SURE_SCRATCH(ctx, job.columns, sure_workers(ctx, tiles, tile_ns) * job.pitch));
  return sure_parallel_for(ctx, tiles, tile_ns, background_loss_tiles, &job);
}

typedef struct {
  double loc, conf;
  int64_t positives;
} image_sums;

typedef struct {
  const sure_multibox_problem *problem;
  prior_matcher matcher;
  best_prior *best_priors;
  sure_real *background, *rows;
  int64_t pitch;
  int32_t *selection, *lists; /* A list of priors for each worker. */
  image_sums *sums;
} loss_job;

/* Matches one image, and writes its row of `selection` without the negatives. Returns false if
 * the call is cancelled. */
static bool select_positives(const loss_job *job, int worker, int64_t image, int32_t *selection) {
  const int64_t start = job->problem->targets.starts[image];
  const int64_t count = job->problem->targets.starts[image + 1] - start;
  const int64_t priors = job->matcher.priors.rows;
  for (int64_t block = 0; block < job->matcher.block_count; block++) {
    if (block % 256 == 255 && sure_cancelled(job->matcher.ctx, worker))
      return false;
    if (!match_block(&job->matcher, worker, block, target_row(job->problem, start), count,
                     job->best_priors + start, selection))
      return false;
  }
  force_matches(job->best_priors + start, count, selection);
  for (int64_t p = 0; p < priors; p++)
    selection[p] =
        selection[p] < 0 || count == 0 ? SURE_PRIOR_UNUSED : selection[p] + (int32_t)start + 1;
  return true;
}

/* Adds both losses of up to SURE_LANES positive priors. */
static void add_positives(const loss_job *job, int worker, int64_t image, const int32_t *selection,
                          const int32_t *prior_ids, int64_t n, image_sums *sums) {
  const sure_quads errors =
      offset_errors(job->matcher.ctx, job->problem, image, selection, prior_ids, n);
  sure_vec smooth_l1 = sure_splat(0), exp_sums = sure_splat(1), max_minus_true = smooth_l1;
  for (int c = 0; c < 4; c++)
    smooth_l1 += sure_smooth_l1(errors.of[c]);
  const sure_matrix conf = sure_matrix_of(job->matcher.ctx, &job->problem->conf, image);
  sure_real *row = job->rows + worker * job->pitch, max_logit;
  for (int64_t i = 0; i < n; i++) {
    sure_read_matrix_row(&conf, prior_ids[i], conf.columns, row);
    const sure_real true_logit = row[class_of(job->problem, selection[prior_ids[i]] - 1)];
    exp_sums[i] = softmax_numerators(row, conf.columns, &max_logit);
    max_minus_true[i] = max_logit - true_logit;
  }
  const sure_vec cross_entropy = sure_log(exp_sums) + max_minus_true;
  for (int64_t i = 0; i < n; i++) {
    sums->loc += smooth_l1[i];
    sums->conf += cross_entropy[i];
  }
}

/* Pass 2. An item is one image. */
static void sum_images(const void *arg, int64_t begin, int64_t end, int worker) {
  const loss_job *job = arg;
  const int64_t priors = job->matcher.priors.rows;
  int32_t *prior_ids = job->lists + worker * priors;
  for (int64_t image = begin; image < end; image++) {
    int32_t *selection = job->selection + image * priors;
    sure_real *background = job->background + image * priors;
    if (!select_positives(job, worker, image, selection))
      return;
    image_sums sums = {.positives = list_selected(selection, 0, priors, 1, prior_ids)};
    for (int64_t i = 0; i < sums.positives; i += SURE_LANES) {
      if (i % 64 == 32 && sure_cancelled(job->matcher.ctx, worker))
        return;
      add_positives(job, worker, image, selection, prior_ids + i,
                    sure_lanes_left(i, sums.positives), &sums);
    }
    const sure_real excluded = -1; /* Below any cross-entropy. */
    for (int64_t i = 0; i < sums.positives; i++)
      background[prior_ids[i]] = excluded;
    const int64_t k = sure_hard_negative_count(job->problem->neg_pos_ratio, sums.positives, priors);
    const int64_t negatives = sure_top_k(background, priors, excluded, k, prior_ids);
    for (int64_t i = 0; i < negatives; i++) {
      selection[prior_ids[i]] = SURE_PRIOR_NEGATIVE;
      sums.conf += background[prior_ids[i]];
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
  SURE_TRY(start_matcher(ctx, &problem->priors, problem->overlap_threshold, &job.matcher));
  SURE_TRY(SURE_SCRATCH(ctx, job.best_priors, boxes));
  SURE_TRY(SURE_SCRATCH(ctx, job.lists, workers * priors));
  SURE_TRY(SURE_SCRATCH(ctx, job.sums, images));
  SURE_TRY(new_row_buffers(ctx, workers, problem->conf.shape[2], &job.rows, &job.pitch));
  memset(job.best_priors, 0, (size_t)boxes * sizeof *job.best_priors);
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

const sure_multibox_kernels SURE_VARIANT(multibox) = {
    .match = match, .background_loss = background_loss, .loss = loss, .backward = backward};
