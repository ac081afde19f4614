/* Matching, and the MultiBox loss with its gradients. */
#include "ops/detect/greatest.h"
#include "ops/detect/kernels.h"
#include "ops/detect/matching.h"
#include "ops/detect/rules.h"

SURE_INLINE const double *target_row(const sure_multibox_problem *problem, int64_t row) {
  return (const double *)problem->targets.table.data + 5 * row;
}

SURE_INLINE int64_t class_of(const sure_multibox_problem *problem, int64_t row) {
  return (int64_t)target_row(problem, row)[4] + 1;
}

static sure_quads pick_targets(const sure_multibox_problem *problem, const int32_t *rows,
                               int64_t n) {
  sure_real cells[4 * SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < 4; c++)
      cells[4 * i + c] = (sure_real)target_row(problem, rows[i])[c];
  return sure_split_quads(cells);
}

typedef struct {
  const sure_multibox_problem *problem;
  sure_matcher matcher;
  sure_claim *claims; /* One set for each worker. */
  int32_t *matches;
  sure_real *offsets;
  int64_t *classes;
} match_job;

static void match_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const match_job *job = arg;
  const int64_t count = job->problem->targets.starts[1];
  for (int64_t block = begin; block < end; block++)
    if (!sure_match_block(&job->matcher, worker, block, target_row(job->problem, 0), count,
                          job->claims + worker * count, job->matches))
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
    const sure_quads offsets = sure_encode(pick_targets(job->problem, rows, n),
                                           sure_read_quads(priors, first), job->problem->variances);
    sure_write_quads(job->offsets + 4 * first, 4, &offsets, n);
  }
}

static sure_status match(sure_context *ctx, const sure_multibox_problem *problem,
                         const sure_tensor *offsets, const sure_tensor *classes) {
  match_job job = {.problem = problem, .offsets = offsets->data, .classes = classes->data};
  SURE_TRY(sure_start_matcher(ctx, &problem->priors, problem->overlap_threshold, &job.matcher));
  const int64_t count = problem->targets.starts[1], priors = problem->priors.shape[0];
  const double block_ns = 50 + 20 * (double)count;
  const int workers = sure_workers(ctx, job.matcher.block_count, block_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.matches, priors));
  SURE_TRY(SURE_SCRATCH(ctx, job.claims, workers * count));
  memset(job.claims, 0, (size_t)(workers * count) * sizeof *job.claims);
  SURE_TRY(sure_parallel_for(ctx, job.matcher.block_count, block_ns, match_blocks, &job));
  for (int64_t i = count; i < workers * count; i++) {
    sure_claim *best = &job.claims[i % count];
    const sure_claim other = job.claims[i];
    if (other.iou > best->iou || (other.iou == best->iou && other.prior < best->prior))
      *best = other;
  }
  sure_grant_claims(job.claims, count, job.matches);
  return sure_parallel_for(ctx, sure_ceil_div(priors, SURE_LANES), 5 * SURE_LANES, encode_tiles,
                           &job);
}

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
    const int64_t last = sure_min(end - image * tiles, tiles);
    for (int64_t tile = sure_max(begin - image * tiles, 0); tile < last; tile++) {
      const int64_t first = tile * SURE_LANES, n = sure_lanes_left(first, priors);
      sure_read_columns(&conf, first, logits);
      sure_vec peak = logits[0], sum = zero, tile_probe = zero;
      for (int64_t c = 1; c < classes; c++)
        peak = sure_vmax(peak, logits[c]);
      for (int64_t c = 0; c < classes; c++) {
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

/* Replaces logits by exp(logit - their maximum), and returns the sum. `row` is padded to whole
 * vectors. */
static sure_real exponentiate(sure_real *row, int64_t classes, sure_real *maximum) {
  sure_vec peak = sure_splat(row[0]), sum = sure_splat(0);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    peak = sure_select(inside, sure_vmax(peak, sure_load_real(row + c)), peak);
  }
  peak = sure_fold_max(peak);
  for (int64_t c = 0; c < classes; c += SURE_LANES) {
    const sure_mask inside = sure_first_lanes(sure_lanes_left(c, classes));
    const sure_vec power = sure_exp(sure_select(inside, sure_load_real(row + c), peak) - peak);
    sure_store_real(row + c, power);
    sum += sure_select(inside, power, sure_splat(0));
  }
  *maximum = peak[0];
  return sure_fold_sum(sum)[0];
}

/* loc minus the encoded box, for `n` listed positive priors of an image. */
static sure_quads offset_errors(const sure_context *ctx, const sure_multibox_problem *problem,
                                int64_t image, const int32_t *selection, const int32_t *listed,
                                int64_t n) {
  const sure_matrix loc = sure_matrix_of(ctx, &problem->loc, image);
  const sure_matrix priors = sure_matrix_of(ctx, &problem->priors, 0);
  int32_t rows[SURE_LANES];
  for (int64_t i = 0; i < n; i++)
    rows[i] = selection[listed[i]] - 1;
  const sure_quads wanted = sure_encode(pick_targets(problem, rows, n),
                                        sure_pick_quads(&priors, listed, n), problem->variances);
  sure_quads errors = sure_pick_quads(&loc, listed, n);
  for (int c = 0; c < 4; c++)
    errors.of[c] -= wanted.of[c];
  return errors;
}

/* Lists the priors in [begin, end) whose entry is at least `least`. Most are not. */
static int64_t list_selected(const int32_t *selection, int64_t begin, int64_t end, int32_t least,
                             int32_t *listed) {
  enum { RUN = 16 };
  int64_t count = 0;
  for (int64_t first = begin; first < end; first += RUN) {
    const int64_t last = sure_min(first + RUN, end);
    if (last - first == RUN) {
      int32_t all_below = -1;
      for (int i = 0; i < RUN; i++)
        all_below &= selection[first + i] - least;
      if (all_below < 0)
        continue;
    }
    for (int64_t p = first; p < last; p++) {
      listed[count] = (int32_t)p;
      count += selection[p] >= least;
    }
  }
  return count;
}

/* One row of logits for each worker, in cache lines of its own. */
static sure_status new_rows(sure_context *ctx, int workers, int64_t classes, sure_real **rows,
                            int64_t *room) {
  *room = sure_round_up(classes, SURE_CACHE_LINE);
  SURE_TRY(SURE_SCRATCH(ctx, *rows, workers * *room));
  memset(*rows, 0, (size_t)(workers * *room) * sizeof **rows);
  return SURE_OK;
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

enum { SPAN = 1024 };

typedef struct {
  sure_context *ctx;
  const sure_multibox_problem *problem;
  const int32_t *selection;
  const sure_tensor *grad_loc, *grad_conf;
  sure_real loc_scale, conf_scale, *rows;
  int64_t room;
} backward_job;

static void write_loc_gradients(const backward_job *job, int64_t image, const int32_t *selection,
                                const int32_t *listed, int64_t n) {
  const sure_matrix out = sure_matrix_of(job->ctx, job->grad_loc, image);
  sure_quads slopes = offset_errors(job->ctx, job->problem, image, selection, listed, n);
  for (int c = 0; c < 4; c++)
    slopes.of[c] = sure_smooth_l1_slope(slopes.of[c]) * job->loc_scale;
  sure_real cells[4 * SURE_LANES];
  sure_write_quads(cells, 4, &slopes, SURE_LANES);
  for (int64_t i = 0; i < n; i++)
    sure_write_cells(&out, listed[i], cells + 4 * i);
}

static void write_conf_gradients(const backward_job *job, int worker, int64_t image,
                                 const int32_t *selection, const int32_t *listed, int64_t n) {
  const sure_matrix conf = sure_matrix_of(job->ctx, &job->problem->conf, image);
  const sure_matrix out = sure_matrix_of(job->ctx, job->grad_conf, image);
  sure_real *row = job->rows + worker * job->room, peak;
  for (int64_t i = 0; i < n; i++) { /* The rows are far apart, and no longer cached. */
    __builtin_prefetch(sure_cell(&conf, listed[i], 0));
    __builtin_prefetch(sure_cell(&conf, listed[i], conf.columns - 1));
    __builtin_prefetch(sure_cell(&out, listed[i], 0), 1);
    __builtin_prefetch(sure_cell(&out, listed[i], conf.columns - 1), 1);
  }
  for (int64_t i = 0; i < n; i++) {
    const int32_t entry = selection[listed[i]];
    const sure_int right = entry > 0 ? (sure_int)class_of(job->problem, entry - 1) : 0;
    sure_read_cells(&conf, listed[i], conf.columns, row);
    const sure_real inverse = 1 / exponentiate(row, conf.columns, &peak);
    for (int64_t c = 0; c < conf.columns; c += SURE_LANES) {
      const sure_vec chance = sure_load_real(row + c) * inverse;
      const sure_mask is_right = sure_eq_int(sure_iota() + (sure_int)c, sure_splat_int(right));
      sure_store_real(row + c, sure_select(is_right, chance - 1, chance) * job->conf_scale);
    }
    sure_write_cells(&out, listed[i], row);
  }
}

static void write_nan_gradients(const backward_job *job, int worker, int64_t image, int64_t prior) {
  const sure_matrix loc = sure_matrix_of(job->ctx, job->grad_loc, image);
  const sure_matrix conf = sure_matrix_of(job->ctx, job->grad_conf, image);
  sure_real *row = job->rows + worker * job->room;
  for (int64_t c = 0; c < job->room; c++)
    row[c] = NAN;
  sure_write_cells(&loc, prior, row);
  sure_write_cells(&conf, prior, row);
}

/* An item is SPAN priors of one image. */
static void write_gradients(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job *job = arg;
  const int64_t priors = job->grad_loc->shape[1], spans = sure_ceil_div(priors, SPAN);
  int32_t listed[SPAN];
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / spans, first = item % spans * SPAN;
    const int64_t last = sure_min(first + SPAN, priors);
    const int32_t *selection = job->selection + image * priors;
    int64_t count = list_selected(selection, first, last, SURE_PRIOR_NEGATIVE, listed);
    write_conf_gradients(job, worker, image, selection, listed, count);
    count = list_selected(selection, first, last, 1, listed);
    for (int64_t i = 0; i < count; i += SURE_LANES)
      write_loc_gradients(job, image, selection, listed + i, sure_lanes_left(i, count));
    if (selection[first] == SURE_PRIOR_DIVERGED)
      for (int64_t prior = first; prior < last; prior++)
        write_nan_gradients(job, worker, image, prior);
  }
}

static sure_status backward(sure_context *ctx, const sure_multibox_problem *problem,
                            const sure_tensor *selection, const sure_tensor seeds[2],
                            const sure_tensor *grad_loc, const sure_tensor *grad_conf) {
  const int64_t *shape = problem->conf.shape, spans = shape[0] * sure_ceil_div(shape[1], SPAN);
  backward_job job = {ctx, problem, selection->data, grad_loc, grad_conf, .rows = NULL};
  int64_t positives = 0;
  for (int64_t i = 0; i < shape[0] * shape[1]; i++)
    positives += job.selection[i] > 0;
  const sure_real divisor = (sure_real)sure_max(positives, 1);
  job.loc_scale = *(const sure_real *)seeds[0].data / divisor;
  job.conf_scale = *(const sure_real *)seeds[1].data / divisor;
  const double span_ns = (double)sure_min(SPAN, shape[1]) * (2 + 0.05 * (double)shape[2]);
  SURE_TRY(new_rows(ctx, sure_workers(ctx, spans, span_ns), shape[2], &job.rows, &job.room));
  return sure_parallel_for(ctx, spans, span_ns, write_gradients, &job);
}

const sure_multibox_kernels SURE_VARIANT(multibox) = {
    .match = match, .rate_background = rate_background, .loss = loss, .backward = backward};
