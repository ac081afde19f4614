/* Non-maximum suppression, alone and as the last step of SSD. */
#include "ops/detect/cpu/greatest.h"
#include "ops/detect/cpu/suppression.h"
#include "ops/detect/kernels.h"
#include "runtime/copy.h"

/* The numbers of up to SURE_LANES items from `first` on. Returns how many. */
SURE_INLINE int64_t list_numbers(const sure_ranked *items, int64_t first, int64_t count,
                                 int32_t *numbers) {
  const int64_t n = sure_lanes_left(first, count);
  for (int64_t i = 0; i < n; i++)
    numbers[i] = (int32_t)items[first + i].number;
  return n;
}

typedef struct {
  sure_context *ctx;
  sure_matrix boxes;
  const sure_ranked *members; /* By group, then by score. */
  const int64_t *starts;      /* Of the groups in `members`. */
  sure_suppressor *suppressors;
  sure_real threshold;
  bool *survives;
} nms_job;

static void suppress_groups(const void *arg, int64_t begin, int64_t end, int worker) {
  const nms_job *job = arg;
  const sure_suppressor *s = &job->suppressors[worker];
  for (int64_t group = begin; group < end; group++) {
    const sure_ranked *members = job->members + job->starts[group];
    const int64_t count = job->starts[group + 1] - job->starts[group];
    for (int64_t first = 0; first < count; first += SURE_LANES) {
      int32_t rows[SURE_LANES];
      const int64_t n = list_numbers(members, first, count, rows);
      s->boxes[first / SURE_LANES] = sure_boxes_from(sure_pick_quads(&job->boxes, rows, n));
    }
    const int64_t kept = sure_suppress(job->ctx, worker, s, count, job->threshold);
    for (int64_t i = 0; i < kept; i++)
      job->survives[members[s->kept[i]].number] = true;
  }
}

static sure_status rank_by(sure_context *ctx, const sure_tensor *values, sure_ranked *items) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_ranked *spare;
  SURE_TRY(sure_key_by(ctx, values, items));
  SURE_TRY(SURE_SCRATCH(ctx, spare, values->shape[0]));
  sure_rank(ctx, 0, items, spare, values->shape[0]);
  return sure_poll(ctx);
}

static sure_status split_groups(sure_context *ctx, const sure_tensor *idxs, nms_job *job,
                                int64_t *groups, int64_t *largest) {
  const int64_t count = idxs->shape[0];
  sure_ranked *members;
  int64_t *starts;
  SURE_TRY(SURE_SCRATCH(ctx, members, count));
  SURE_TRY(SURE_SCRATCH(ctx, starts, count + 1));
  memcpy(members, job->members, (size_t)count * sizeof *members);
  SURE_TRY(rank_by(ctx, idxs, members));
  *groups = *largest = starts[0] = 0;
  for (int64_t i = 1; i <= count; i++) {
    if (i < count && members[i].key == members[i - 1].key)
      continue;
    *largest = sure_max(*largest, i - starts[*groups]);
    starts[++*groups] = i;
  }
  job->members = members;
  job->starts = starts;
  return SURE_OK;
}

static sure_status nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                       const sure_tensor *idxs, double threshold, const sure_tensor *keep,
                       int64_t *kept) {
  const int64_t count = boxes->shape[0], one_group[] = {0, count};
  sure_tensor packed;
  sure_ranked *order;
  SURE_TRY(sure_pack(ctx, boxes, SURE_REAL_DTYPE, &packed));
  SURE_TRY(SURE_SCRATCH(ctx, order, count));
  for (int64_t i = 0; i < count; i++)
    order[i].number = i;
  SURE_TRY(rank_by(ctx, scores, order));

  nms_job job = {ctx, sure_matrix_of(ctx, &packed, 0), order, one_group,
                 .threshold = (sure_real)threshold};
  int64_t groups = 1, largest = count;
  if (idxs)
    SURE_TRY(split_groups(ctx, idxs, &job, &groups, &largest));
  const double group_ns = 40 * (double)count / (double)groups;
  SURE_TRY(
      sure_new_suppressors(ctx, sure_workers(ctx, groups, group_ns), largest, &job.suppressors));
  SURE_TRY(SURE_SCRATCH(ctx, job.survives, count));
  memset(job.survives, 0, (size_t)count * sizeof *job.survives);
  SURE_TRY(sure_parallel_for(ctx, groups, group_ns, suppress_groups, &job));

  int64_t *out = keep->data, total = 0;
  for (int64_t i = 0; i < count; i++) {
    out[total] = order[i].number;
    total += job.survives[order[i].number];
  }
  *kept = total;
  return SURE_OK;
}

typedef struct {
  sure_context *ctx;
  const sure_detection_problem *problem;
  const sure_tensor *out;
  int64_t band, bands; /* An item is one of an image's `bands`, each of `band` classes. */
  int64_t room;        /* For one class's scores. */
  sure_real *columns;  /* For each worker, a band's scores by class. */
  int32_t *candidates; /* For each worker. */
  int64_t most;
  sure_suppressor *suppressors;
} detect_job;

static void detect_class(const detect_job *job, int worker, int64_t image, const sure_real *scores,
                         sure_real *out) {
  const sure_detection_problem *problem = job->problem;
  const sure_matrix loc = sure_matrix_of(job->ctx, &problem->loc, image);
  const sure_matrix priors = sure_matrix_of(job->ctx, &problem->priors, 0);
  const sure_suppressor *s = &job->suppressors[worker];
  int32_t *rows = job->candidates + worker * job->most;
  const int64_t count =
      sure_find_greatest(scores, priors.rows, (sure_real)problem->conf_threshold, job->most, rows);
  for (int64_t i = 0; i < count; i++)
    s->items[i] = (sure_ranked){sure_falling_key(scores[rows[i]]), rows[i]};
  sure_rank(job->ctx, worker, s->items, s->spare, count);
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const int64_t n = list_numbers(s->items, first, count, rows + first);
    s->boxes[first / SURE_LANES] =
        sure_boxes_from(sure_decode(sure_pick_quads(&loc, rows + first, n),
                                    sure_pick_quads(&priors, rows + first, n), problem->variances));
  }
  const int64_t kept = sure_suppress(job->ctx, worker, s, count, (sure_real)problem->nms_threshold);
  for (int64_t k = 0; k < kept; k++, out += 5) {
    const sure_boxes box = sure_splat_box(s->boxes, s->kept[k]);
    out[0] = scores[rows[s->kept[k]]];
    out[1] = box.x1[0];
    out[2] = box.y1[0];
    out[3] = box.x2[0];
    out[4] = box.y2[0];
  }
}

static void detect_bands(const void *arg, int64_t begin, int64_t end, int worker) {
  const detect_job *job = arg;
  sure_real *columns = job->columns + worker * job->band * job->room;
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / job->bands, first = 1 + item % job->bands * job->band;
    const sure_matrix scores = sure_matrix_of(job->ctx, &job->problem->scores, image);
    const int64_t classes = sure_min(job->band, scores.columns - first);
    for (int64_t row = 0; row < scores.rows; row += SURE_LANES) {
      sure_vec square[SURE_LANES];
      sure_read_square(&scores, row, first, classes, square);
      for (int64_t c = 0; c < classes; c++)
        sure_store_real(columns + c * job->room + row, square[c]);
    }
    for (int64_t c = 0; c < classes && !sure_cancelled(job->ctx, worker); c++)
      detect_class(job, worker, image, columns + c * job->room,
                   (sure_real *)job->out->data +
                       (image * scores.columns + first + c) * job->out->shape[2] * 5);
  }
}

static sure_status detect(sure_context *ctx, const sure_detection_problem *problem,
                          const sure_tensor *out) {
  const int64_t images = out->shape[0], classes = out->shape[1] - 1;
  const int64_t priors = problem->priors.shape[0];
  /* An odd number of cache lines, so that a band's columns fall in different cache sets. */
  detect_job job = {ctx, problem, out, .room = sure_round_up(priors, 32) + 16,
                    .most = sure_min(out->shape[2], priors)};
  const int64_t bands_wanted =
      sure_max(sure_ceil_div(classes, SURE_LANES), sure_ceil_div(ctx->threads, images));
  job.band = sure_ceil_div(classes, bands_wanted);
  job.bands = sure_ceil_div(classes, job.band);
  const double band_ns = (double)job.band * ((double)priors + 20 * (double)job.most);
  const int workers = sure_workers(ctx, images * job.bands, band_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.columns, workers * job.band * job.room));
  SURE_TRY(SURE_SCRATCH(ctx, job.candidates, workers * job.most));
  SURE_TRY(sure_new_suppressors(ctx, workers, job.most, &job.suppressors));
  return sure_parallel_for(ctx, images * job.bands, band_ns, detect_bands, &job);
}

const sure_suppress_kernels SURE_VARIANT(suppress) = {.nms = nms, .detect = detect};
