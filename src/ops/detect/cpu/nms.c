/* Non-maximum suppression (NMS), alone and as the last step of SSD. greedy_nms.inc does one
 * list.
 *
 * nms: sort by score, then stably by group. Threads split the groups.
 * ssd_detect: for each image and class, take the top k scores, sort, decode and suppress. */
#include "algo/top_k.h"
#include "ops/detect/cpu/greedy_nms.inc"
#include "ops/detect/kernels.h"
#include "runtime/copy.h"

/* Copies the indices of up to SURE_LANES items from `first` on, and returns how many. */
SURE_INLINE int64_t copy_indices(const sure_sort_item *items, int64_t first, int64_t count,
                                 int32_t *indices) {
  const int64_t n = sure_lanes_left(first, count);
  for (int64_t i = 0; i < n; i++)
    indices[i] = (int32_t)items[first + i].index;
  return n;
}

typedef struct {
  sure_context *ctx;
  sure_matrix boxes;
  const sure_sort_item *members; /* By group, then by score. */
  const int64_t *starts;         /* Of the groups in `members`. */
  nms_workspace *workspaces;
  sure_real threshold;
  bool *is_kept;
} nms_job;

static void suppress_groups(const void *arg, int64_t begin, int64_t end, int worker) {
  const nms_job *job = arg;
  const nms_workspace *s = &job->workspaces[worker];
  for (int64_t group = begin; group < end; group++) {
    const sure_sort_item *members = job->members + job->starts[group];
    const int64_t count = job->starts[group + 1] - job->starts[group];
    for (int64_t first = 0; first < count; first += SURE_LANES) {
      int32_t rows[SURE_LANES];
      const int64_t n = copy_indices(members, first, count, rows);
      s->boxes[first / SURE_LANES] = sure_boxes_from(sure_gather_quads(&job->boxes, rows, n));
    }
    const int64_t kept = greedy_nms(job->ctx, worker, s, count, job->threshold);
    for (int64_t i = 0; i < kept; i++)
      job->is_kept[members[s->kept[i]].index] = true;
  }
}

/* Sorts `items` stably by descending values[item.index]. */
static sure_status sort_descending(sure_context *ctx, const sure_tensor *values,
                                   sure_sort_item *items) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_sort_item *spare;
  SURE_TRY(sure_set_descending_keys(ctx, values, items));
  SURE_TRY(SURE_SCRATCH(ctx, spare, values->shape[0]));
  sure_radix_sort(ctx, 0, items, spare, values->shape[0]);
  return sure_poll(ctx);
}

/* Sorts the job's boxes by group, which keeps the order of scores within each. */
static sure_status split_groups(sure_context *ctx, const sure_tensor *idxs, nms_job *job,
                                int64_t *groups, int64_t *largest) {
  const int64_t count = idxs->shape[0];
  sure_sort_item *members;
  int64_t *starts;
  SURE_TRY(SURE_SCRATCH(ctx, members, count));
  SURE_TRY(SURE_SCRATCH(ctx, starts, count + 1));
  memcpy(members, job->members, (size_t)count * sizeof *members);
  SURE_TRY(sort_descending(ctx, idxs, members));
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
  sure_sort_item *order;
  SURE_TRY(sure_pack(ctx, boxes, SURE_REAL_DTYPE, &packed));
  SURE_TRY(SURE_SCRATCH(ctx, order, count));
  for (int64_t i = 0; i < count; i++)
    order[i].index = i;
  SURE_TRY(sort_descending(ctx, scores, order));

  nms_job job = {ctx, sure_matrix_of(ctx, &packed, 0), order, one_group,
                 .threshold = (sure_real)threshold};
  int64_t groups = 1, largest = count;
  if (idxs)
    SURE_TRY(split_groups(ctx, idxs, &job, &groups, &largest));
  const double group_ns = 40 * (double)count / (double)groups;
  SURE_TRY(new_workspaces(ctx, sure_workers(ctx, groups, group_ns), largest, &job.workspaces));
  SURE_TRY(SURE_SCRATCH(ctx, job.is_kept, count));
  memset(job.is_kept, 0, (size_t)count * sizeof *job.is_kept);
  SURE_TRY(sure_parallel_for(ctx, groups, group_ns, suppress_groups, &job));

  int64_t *out = keep->data, total = 0;
  for (int64_t i = 0; i < count; i++) {
    out[total] = order[i].index;
    total += job.is_kept[order[i].index];
  }
  *kept = total;
  return SURE_OK;
}

typedef struct {
  sure_context *ctx;
  const sure_detection_problem *problem;
  const sure_tensor *out;
  int64_t block_size, blocks; /* An item is one block of one image's classes. */
  int64_t pitch;              /* From one class's scores to the next. */
  sure_real *columns;         /* For each worker, a block's scores as [class][prior]. */
  int32_t *candidates;        /* For each worker. */
  int64_t top_k;              /* min(top_k, priors). */
  nms_workspace *workspaces;
} detect_job;

static void detect_class(const detect_job *job, int worker, int64_t image, const sure_real *scores,
                         sure_real *out) {
  const sure_detection_problem *problem = job->problem;
  const sure_matrix loc = sure_matrix_of(job->ctx, &problem->loc, image);
  const sure_matrix priors = sure_matrix_of(job->ctx, &problem->priors, 0);
  const nms_workspace *s = &job->workspaces[worker];
  int32_t *rows = job->candidates + worker * job->top_k;
  const int64_t count =
      sure_top_k(scores, priors.rows, (sure_real)problem->conf_threshold, job->top_k, rows);
  for (int64_t i = 0; i < count; i++)
    s->items[i] = (sure_sort_item){sure_descending_key(scores[rows[i]]), rows[i]};
  sure_radix_sort(job->ctx, worker, s->items, s->spare, count);
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const int64_t n = copy_indices(s->items, first, count, rows + first);
    s->boxes[first / SURE_LANES] = sure_boxes_from(
        sure_decode(sure_gather_quads(&loc, rows + first, n),
                    sure_gather_quads(&priors, rows + first, n), problem->variances));
  }
  const int64_t kept = greedy_nms(job->ctx, worker, s, count, (sure_real)problem->nms_threshold);
  for (int64_t k = 0; k < kept; k++, out += 5) {
    const sure_boxes box = sure_splat_box(s->boxes, s->kept[k]);
    out[0] = scores[rows[s->kept[k]]];
    out[1] = box.x1[0];
    out[2] = box.y1[0];
    out[3] = box.x2[0];
    out[4] = box.y2[0];
  }
}

/* Transposes the scores of a block of classes, so that each class is contiguous. */
static void detect_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const detect_job *job = arg;
  sure_real *columns = job->columns + worker * job->block_size * job->pitch;
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / job->blocks, first = 1 + item % job->blocks * job->block_size;
    const sure_matrix scores = sure_matrix_of(job->ctx, &job->problem->scores, image);
    const int64_t classes = sure_min(job->block_size, scores.columns - first);
    for (int64_t row = 0; row < scores.rows; row += SURE_LANES) {
      sure_vec block[SURE_LANES];
      sure_load_transposed(&scores, row, first, classes, block);
      for (int64_t c = 0; c < classes; c++)
        sure_store_real(columns + c * job->pitch + row, block[c]);
    }
    for (int64_t c = 0; c < classes && !sure_cancelled(job->ctx, worker); c++)
      detect_class(job, worker, image, columns + c * job->pitch,
                   (sure_real *)job->out->data +
                       (image * scores.columns + first + c) * job->out->shape[2] * 5);
  }
}

static sure_status detect(sure_context *ctx, const sure_detection_problem *problem,
                          const sure_tensor *out) {
  const int64_t images = out->shape[0], classes = out->shape[1] - 1;
  const int64_t priors = problem->priors.shape[0];
  /* The pitch is an odd number of cache lines in float32, so that classes fall in different
   * sets. */
  detect_job job = {ctx, problem, out, .pitch = sure_round_up(priors, 32) + 16,
                    .top_k = sure_min(out->shape[2], priors)};
  const int64_t blocks_wanted =
      sure_max(sure_ceil_div(classes, SURE_LANES), sure_ceil_div(ctx->threads, images));
  job.block_size = sure_ceil_div(classes, blocks_wanted);
  job.blocks = sure_ceil_div(classes, job.block_size);
  const double block_ns = (double)job.block_size * ((double)priors + 20 * (double)job.top_k);
  const int workers = sure_workers(ctx, images * job.blocks, block_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.columns, workers * job.block_size * job.pitch));
  SURE_TRY(SURE_SCRATCH(ctx, job.candidates, workers * job.top_k));
  SURE_TRY(new_workspaces(ctx, workers, job.top_k, &job.workspaces));
  return sure_parallel_for(ctx, images * job.blocks, block_ns, detect_blocks, &job);
}

const sure_nms_kernels SURE_VARIANT(nms) = {.nms = nms, .detect = detect};
