/* SSD's matching of priors to ground-truth boxes, without storing the IoU matrix.
 *
 *   1. Each prior takes the box of greatest IoU, and is positive if that reaches the threshold.
 *   2. Each box takes its prior of greatest IoU, which is forced to be positive.
 *
 * One pass over blocks of priors finds both maxima. Part of multibox.c. */

#include "ops/detect/cpu/multibox.h"

/* Priors come in raster order, so a block covers a band of the image, and a test of its bounding
 * box skips most small boxes. */
enum { PRIOR_BLOCK = 256, BLOCK_TILES = PRIOR_BLOCK / SURE_LANES };

typedef struct {
  sure_boxes tiles[BLOCK_TILES];
  sure_real x1, y1, x2, y2; /* The bounding box of the block. */
  bool extreme;             /* Whether any prior is: see sure_is_extreme(). */
} prior_block;

/* A box's best prior so far. Zeroed, it is prior 0. */
typedef struct {
  sure_real iou;
  int32_t prior;
} best_prior;

typedef struct {
  sure_context *ctx;
  sure_matrix priors;
  prior_block *blocks;
  int64_t block_count;
  sure_real threshold;
} prior_matcher;

SURE_INLINE int64_t priors_in_block(const prior_matcher *matcher, int64_t block) {
  return sure_min(PRIOR_BLOCK, matcher->priors.rows - block * PRIOR_BLOCK);
}

static void fill_prior_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const prior_matcher *matcher = arg;
  for (int64_t b = begin; b < end; b++) {
    prior_block *block = &matcher->blocks[b];
    sure_vec x1 = sure_splat(SURE_REAL_TOP), y1 = x1, x2 = -x1, y2 = x2;
    for (int64_t t = 0; t * SURE_LANES < priors_in_block(matcher, b); t++) {
      const sure_boxes tile = block->tiles[t] =
          sure_prior_boxes(sure_read_quads(&matcher->priors, b * PRIOR_BLOCK + t * SURE_LANES));
      x1 = sure_vmin(x1, tile.x1);
      y1 = sure_vmin(y1, tile.y1);
      x2 = sure_vmax(x2, tile.x2);
      y2 = sure_vmax(y2, tile.y2);
    }
    block->extreme =
        sure_has_extreme(block->tiles, sure_ceil_div(priors_in_block(matcher, b), SURE_LANES));
    block->x1 = sure_fold_min(x1)[0];
    block->y1 = sure_fold_min(y1)[0];
    block->x2 = sure_fold_max(x2)[0];
    block->y2 = sure_fold_max(y2)[0];
  }
}

static sure_status start_matcher(sure_context *ctx, const sure_tensor *priors, double threshold,
                                 prior_matcher *matcher) {
  *matcher = (prior_matcher){ctx, sure_matrix_of(ctx, priors, 0), NULL,
                             sure_ceil_div(priors->shape[0], PRIOR_BLOCK), (sure_real)threshold};
  SURE_TRY(SURE_SCRATCH(ctx, matcher->blocks, matcher->block_count));
  return sure_parallel_for(ctx, matcher->block_count, PRIOR_BLOCK, fill_prior_blocks, matcher);
}

/* Step 1 for block `b` and `count` rows of a table of targets: a prior whose best box is g gets
 * g in `matches` if it is positive, else ~g. Also updates each box's entry in `best_priors`;
 * blocks must come in ascending order, so that the first prior wins a tie. Returns false if the
 * call is cancelled. */
static __attribute__((noinline)) bool match_block(const prior_matcher *matcher, int worker,
                                                  int64_t b, const double *rows, int64_t count,
                                                  best_prior *best_priors, int32_t *matches) {
  enum { POLL_EVERY = 256 };
  const prior_block *block = &matcher->blocks[b];
  const int64_t priors = priors_in_block(matcher, b);
  const int64_t tiles = sure_ceil_div(priors, SURE_LANES);
  sure_vec best_iou[BLOCK_TILES] = {{0}}, ious[BLOCK_TILES];
  sure_ivec best_box[BLOCK_TILES] = {{0}};
  for (int64_t g = 0; g < count; g++) {
    if (g % POLL_EVERY == POLL_EVERY - 1 && sure_cancelled(matcher->ctx, worker))
      return false;
    const sure_real x1 = (sure_real)rows[5 * g], y1 = (sure_real)rows[5 * g + 1];
    const sure_real x2 = (sure_real)rows[5 * g + 2], y2 = (sure_real)rows[5 * g + 3];
    if (x1 >= block->x2 || y1 >= block->y2 || x2 <= block->x1 || y2 <= block->y1)
      continue;
    const sure_boxes box =
        sure_boxes_at(sure_splat(x1), sure_splat(y1), sure_splat(x2), sure_splat(y2));
    const bool extreme = block->extreme || sure_has_extreme(&box, 1);
    for (int64_t t = 0; extreme && t < tiles; t++)
      ious[t] = sure_extreme_iou(box, block->tiles[t]);
    sure_vec max_iou = sure_splat(0);
    for (int64_t t = 0; t < tiles; t++) {
      const sure_vec iou = ious[t] = extreme ? ious[t] : sure_iou(&box, &block->tiles[t]);
      best_box[t] =
          sure_select_int(sure_lt(best_iou[t], iou), sure_splat_int((sure_int)g), best_box[t]);
      best_iou[t] = sure_vmax(iou, best_iou[t]);
      max_iou = sure_vmax(iou, max_iou);
    }
    if (!sure_bits(sure_lt(sure_splat(best_priors[g].iou), max_iou)))
      continue;
    max_iou = sure_fold_max(max_iou);
    int64_t t = 0; /* sure_vmax() passed over any NaN, so this finds the maximum. */
    while (!sure_bits(sure_eq(ious[t], max_iou)))
      t++;
    const int lane = __builtin_ctz(sure_bits(sure_eq(ious[t], max_iou)));
    best_priors[g] = (best_prior){max_iou[0], (int32_t)(b * PRIOR_BLOCK + t * SURE_LANES + lane)};
  }
  sure_int wide[PRIOR_BLOCK];
  for (int64_t t = 0; t < tiles; t++)
    sure_store_int(wide + t * SURE_LANES,
                   sure_select_int(sure_le(sure_splat(matcher->threshold), best_iou[t]),
                                   best_box[t], ~best_box[t]));
  for (int64_t p = 0; p < priors; p++) /* NOLINTNEXTLINE(clang-analyzer-core.*): tiles cover it. */
    matches[b * PRIOR_BLOCK + p] = (int32_t)wide[p];
  return true;
}

/* Step 2. If two boxes have the same best prior, the later box gets it. */
SURE_INLINE void force_matches(const best_prior *best_priors, int64_t count, int32_t *matches) {
  for (int64_t g = 0; g < count; g++)
    matches[best_priors[g].prior] = (int32_t)g;
}

typedef struct {
  const sure_multibox_problem *problem;
  prior_matcher matcher;
  best_prior *best_priors; /* One set for each worker. */
  int32_t *matches;
  sure_real *offsets;
  int64_t *classes;
} match_job;

static void match_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const match_job *job = arg;
  const int64_t count = job->problem->targets.starts[1];
  for (int64_t block = begin; block < end; block++)
    if (!match_block(&job->matcher, worker, block, target_row(job->problem, 0), count,
                     job->best_priors + worker * count, job->matches))
      return;
}

static void encode_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const match_job *job = arg;
  const sure_matrix *priors = &job->matcher.priors;
  for (int64_t first = begin * SURE_LANES; first < end * SURE_LANES; first += SURE_LANES) {
    const int64_t n = sure_lanes_left(first, priors->rows);
    int32_t rows[SURE_LANES];
    for (int64_t i = 0; i < n; i++) {
      const int32_t match = job->matches[first + i];
      rows[i] = match < 0 ? ~match : match;
      job->classes[first + i] = match < 0 ? 0 : class_of(job->problem, match);
    }
    const sure_quads offsets = sure_encode(gather_targets(job->problem, rows, n),
                                           sure_read_quads(priors, first), job->problem->variances);
    sure_write_quads(job->offsets + 4 * first, 4, &offsets, n);
  }
}

/* match_priors, for one image. Threads split the blocks of priors, and then their best priors
 * for each box are merged. */
static sure_status match(sure_context *ctx, const sure_multibox_problem *problem,
                         const sure_tensor *offsets, const sure_tensor *classes) {
  match_job job = {.problem = problem, .offsets = offsets->data, .classes = classes->data};
  SURE_TRY(start_matcher(ctx, &problem->priors, problem->overlap_threshold, &job.matcher));
  const int64_t count = problem->targets.starts[1], priors = problem->priors.shape[0];
  const double block_ns = 50 + 20 * (double)count;
  const int workers = sure_workers(ctx, job.matcher.block_count, block_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.matches, priors));
  SURE_TRY(SURE_SCRATCH(ctx, job.best_priors, workers * count));
  memset(job.best_priors, 0, (size_t)(workers * count) * sizeof *job.best_priors);
  SURE_TRY(sure_parallel_for(ctx, job.matcher.block_count, block_ns, match_blocks, &job));
  for (int64_t i = count; i < workers * count; i++) {
    best_prior *best = &job.best_priors[i % count];
    const best_prior other = job.best_priors[i];
    if (other.iou > best->iou || (other.iou == best->iou && other.prior < best->prior))
      *best = other;
  }
  force_matches(job.best_priors, count, job.matches);
  return sure_parallel_for(ctx, sure_ceil_div(priors, SURE_LANES), 5 * SURE_LANES, encode_tiles,
                           &job);
}
