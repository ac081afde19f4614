/* Soft NMS on the CPU. A task owns a group, and keeps its list as columns. Each step is one pass
 * over them, which lowers scores and finds the next best. Only vectors with a box that touches the
 * kept one compute an IoU. */
#include "algo/radix_sort.h"
#include "ops/detect/formulas.h"
#include "ops/regions/kernels.h"
#include "runtime/pacer.h"
#include "runtime/workspaces.h"
#include "simd/compress.h"

/* It needs the enums. */
#include "ops/regions/box_formulas.h"

enum { X1, Y1, X2, Y2, SCORE, COLUMNS, SPARE_BYTES = 64 << 20 };

/* Entries [front, end) are left. The others of their vectors are blank, so no pass needs a mask. */
typedef struct {
  sure_real *of[COLUMNS];
  sure_int *rows, *dropped;
  int64_t front, end;
} box_list;

typedef struct {
  sure_context *ctx;
  const sure_soft_nms_problem *problem;
  sure_sort_item *items; /* The boxes, group by group. */
  int64_t *starts;       /* Of each group in `items`, and in the two results. */
  int64_t *kept;         /* By group. */
  int64_t *keep;
  sure_real *kept_scores;
  sure_workspaces spaces;
  int64_t capacity; /* Of a column. */
} nms_job;

/* A blank entry touches no box, and is never the best. */
SURE_INLINE void blank(const box_list *list, int64_t at) {
  SURE_UNROLL for (int c = 0; c < SCORE; c++) list->of[c][at] = SURE_REAL_MAX;
  list->of[SCORE][at] = SURE_REAL_BOTTOM;
}

SURE_INLINE void move_entry(const box_list *list, int64_t to, int64_t from) {
  SURE_UNROLL for (int c = 0; c < COLUMNS; c++) list->of[c][to] = list->of[c][from];
  list->rows[to] = list->rows[from];
  blank(list, from);
}

/* Returns the best score. */
static sure_real load_list(const nms_job *job, int64_t group, int worker, box_list *list) {
  const sure_soft_nms_problem *p = job->problem;
  const sure_real *boxes = p->boxes.data, *scores = p->scores.data;
  sure_real *columns = sure_workspace(&job->spaces, worker, 0), best = SURE_REAL_BOTTOM;
  for (int c = 0; c < COLUMNS; c++)
    list->of[c] = columns + c * job->capacity;
  list->rows = (sure_int *)(columns + COLUMNS * job->capacity);
  list->dropped = list->rows + job->capacity;
  list->front = 0;
  list->end = job->starts[group + 1] - job->starts[group];
  for (int64_t at = 0; at < list->end; at++) {
    const int64_t row = job->items[job->starts[group] + at].index;
    SURE_UNROLL for (int c = 0; c < SCORE; c++) {
      list->of[c][at] = boxes[row * 4 + c] + (sure_real)(p->pixels && c >= X2);
    }
    list->of[SCORE][at] = scores[row];
    list->rows[at] = (sure_int)row;
    best = scores[row] > best ? scores[row] : best;
  }
  for (int64_t at = list->end; at % SURE_LANES; at++)
    blank(list, at);
  return best;
}

/* The first entry with this score. Any will do if the caller's input changed under the checks. */
SURE_INLINE int64_t find_score(const box_list *list, sure_real score) {
  for (int64_t i = list->front & -SURE_LANES; i < list->end; i += SURE_LANES) {
    const unsigned equal =
        sure_bits(sure_eq(sure_load_real(list->of[SCORE] + i), sure_splat(score)));
    if (equal)
      return sure_min(sure_max(i + __builtin_ctz(equal), list->front), list->end - 1);
  }
  return list->front;
}

/* The last entries that stay take the places of the first that are dropped. */
SURE_INLINE void drop_entries(box_list *list, int64_t count, sure_real min_score) {
  for (int64_t i = 0; i < count && list->dropped[i] < list->end; i++) {
    const int64_t hole = list->dropped[i];
    for (list->end--; list->end > hole && list->of[SCORE][list->end] < min_score; list->end--)
      blank(list, list->end);
    move_entry(list, hole, list->end);
  }
}

/* Lowers the scores of the boxes that touch `kept`, or with `visits_all` of every box. Drops those
 * that fall too low, and returns the best score. */
SURE_INLINE sure_real decay_list(const sure_soft_nms_problem *p, box_list *list, sure_boxes kept,
                                 bool visits_all) {
  const sure_real threshold = (sure_real)p->iou_threshold, sigma = (sure_real)p->sigma;
  const sure_real min_score = (sure_real)p->min_score;
  const sure_decay method = p->method;
  sure_vec best = sure_splat(SURE_REAL_BOTTOM);
  int64_t dropped = 0;
  for (int64_t i = list->front & -SURE_LANES; i < list->end; i += SURE_LANES) {
    const sure_boxes others =
        sure_boxes_at(sure_load_real(list->of[X1] + i), sure_load_real(list->of[Y1] + i),
                      sure_load_real(list->of[X2] + i), sure_load_real(list->of[Y2] + i));
    sure_vec score = sure_load_real(list->of[SCORE] + i);
    const sure_mask visited = visits_all ? sure_lt(sure_splat(SURE_REAL_BOTTOM), score)
                                         : sure_bounds_overlap(&kept, &others);
    if (sure_any(visited)) {
      const sure_vec decay =
          sure_decay_of(sure_scaled_iou(&kept, &others), method, threshold, sigma);
      score = sure_select(visited, score * decay, score);
      sure_store_real(list->of[SCORE] + i, score);
      dropped += sure_store_kept(list->dropped + dropped, sure_iota() + (sure_int)i,
                                 visited & sure_lt(score, sure_splat(min_score)));
    }
    best = sure_vmax(score, best);
  }
  drop_entries(list, dropped, min_score);
  return sure_fold_max(best)[0];
}

static void suppress_groups(const void *arg, int64_t begin, int64_t end, int worker) {
  const nms_job *job = arg;
  const sure_soft_nms_problem *p = job->problem;
  const bool lowers_all = p->method == SURE_DECAY_NAIVE && (sure_real)p->iou_threshold <= 0;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t group = begin; group < end; group++) {
    box_list loaded;
    sure_real best = load_list(job, group, worker, &loaded);
    box_list list = loaded; /* Its address goes nowhere, so it stays in registers. */
    while (list.front < list.end) {
      const int64_t at = find_score(&list, best), entry = job->starts[group] + list.front;
      const sure_boxes kept =
          sure_boxes_at(sure_splat(list.of[X1][at]), sure_splat(list.of[Y1][at]),
                        sure_splat(list.of[X2][at]), sure_splat(list.of[Y2][at]));
      job->keep[entry] = list.rows[at];
      job->kept_scores[entry] = list.of[SCORE][at];
      move_entry(&list, at, list.front++);
      /* The first step also drops the boxes that were too low from the start. */
      best = lowers_all || list.front == 1 ? decay_list(p, &list, kept, true)
                                           : decay_list(p, &list, kept, false);
      if (sure_must_stop(&pace, 16 + (list.end - list.front) / 2))
        return;
    }
    job->kept[group] = list.front;
  }
}

/* Sorts the boxes by group, and sets `starts` and `capacity`. */
static sure_status find_groups(nms_job *job, sure_sort_item *spare, int64_t *groups) {
  const sure_soft_nms_problem *p = job->problem;
  const int64_t count = p->scores.shape[0];
  for (int64_t i = 0; i < count; i++)
    job->items[i] = (sure_sort_item){0, i};
  if (p->idxs.dtype) {
    SURE_TRY(sure_set_descending_keys(job->ctx, &p->idxs, job->items));
    sure_radix_sort(job->ctx, 0, job->items, spare, count);
  }
  *groups = job->starts[0] = 0;
  for (int64_t i = 1; i <= count; i++) {
    if (i < count && job->items[i].key == job->items[i - 1].key)
      continue;
    job->capacity = sure_max(job->capacity, i - job->starts[*groups]);
    job->starts[++*groups] = i;
  }
  /* The spare vector is for sure_store_kept(). */
  job->capacity = sure_round_up(job->capacity, SURE_LANES) + SURE_LANES;
  return sure_poll(job->ctx);
}

/* Sorts the groups' results by score, into `keep` and `kept_scores`. */
static sure_status merge_groups(const nms_job *job, int64_t groups, sure_sort_item *spare,
                                int64_t *keep, sure_real *kept_scores, int64_t *kept) {
  int64_t count = 0;
  for (int64_t group = 0; group < groups; group++)
    for (int64_t i = job->starts[group]; i < job->starts[group] + job->kept[group]; i++)
      job->items[count++] = (sure_sort_item){sure_descending_key(job->kept_scores[i]), i};
  sure_radix_sort(job->ctx, 0, job->items, spare, count);
  for (int64_t i = 0; i < count; i++) {
    keep[i] = job->keep[job->items[i].index];
    kept_scores[i] = job->kept_scores[job->items[i].index];
  }
  *kept = count;
  return sure_poll(job->ctx);
}

static sure_status suppress(sure_context *ctx, const sure_soft_nms_problem *p, int64_t *keep,
                            void *kept_scores, int64_t *kept) {
  const int64_t count = p->scores.shape[0];
  nms_job job = {ctx, p, .kept = kept, .keep = keep, .kept_scores = kept_scores};
  sure_sort_item *spare = NULL;
  int64_t groups;
  SURE_TRY(SURE_SCRATCH(ctx, job.items, count));
  SURE_TRY(SURE_SCRATCH(ctx, job.starts, (p->idxs.dtype ? count : 1) + 1));
  if (p->idxs.dtype) {
    SURE_TRY(SURE_SCRATCH(ctx, spare, count));
    SURE_TRY(SURE_SCRATCH(ctx, job.kept, count));
    SURE_TRY(SURE_SCRATCH(ctx, job.keep, count));
    SURE_TRY(SURE_SCRATCH(ctx, job.kept_scores, count));
  }
  SURE_TRY(find_groups(&job, spare, &groups));
  sure_reserve(&job.spaces, (COLUMNS + 2) * job.capacity, sizeof(sure_real));
  const double size = (double)count / (double)groups;
  SURE_TRY(sure_parallel_for_within(ctx, &job.spaces, SPARE_BYTES, groups, size * (50 + 0.2 * size),
                                    suppress_groups, &job));
  return p->idxs.dtype ? merge_groups(&job, groups, spare, keep, kept_scores, kept) : SURE_OK;
}

const sure_soft_nms_kernels SURE_VARIANT(soft_nms) = {suppress};
