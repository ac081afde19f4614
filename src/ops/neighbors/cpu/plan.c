/* Plans a CPU search: matches query clouds to point clouds, picks the strategy with the least
 * estimated time, and builds its k-d trees or copies. Compiled once for all dtypes. */
#include "ops/neighbors/cpu/plan.h"

#include <string.h>

#include "ops/neighbors/formulas.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { SMALLEST_LEAF = 8, POLL_EVERY = 1 << 16 };

/* The cost model, in nanoseconds. */
#define BUILD_NS 3.0  /* For each point and column of a tree. */
#define FILTER_NS 0.4 /* For each vector and axis. */

static sure_status pair_clouds(sure_context *ctx, int64_t lanes, sure_search_plan *plan) {
  const sure_clouds *points = &plan->search->points.clouds,
                    *queries = &plan->search->queries.clouds;
  SURE_TRY(SURE_SCRATCH(ctx, plan->point_cloud, 2 * queries->count + 1));
  plan->first_packet = plan->point_cloud + queries->count;
  for (int64_t c = 0, p = 0; c < queries->count; c++) {
    while (p < points->count && points->number[p] < queries->number[c])
      p++;
    plan->point_cloud[c] = p < points->count && points->number[p] == queries->number[c] ? p : -1;
    plan->first_packet[c] = plan->packets;
    plan->packets += sure_ceil_div(sure_cloud_size(queries, c), lanes);
    plan->max_points = sure_max(plan->max_points, sure_visible_points(plan, c));
  }
  plan->first_packet[queries->count] = plan->packets;
  return SURE_OK;
}

static void choose_strategy(int64_t lanes, sure_search_plan *plan) {
  const sure_search *search = plan->search;
  const bool low_dimensional = plan->width <= SURE_LOW_DIMENSIONS && !search->cosine;
  const bool nearest = search->selection == SURE_SELECT_NEAREST;
  const double width = (double)plan->width, k = (double)sure_min(search->k, plan->max_points);
  const double point_ns = 0.25 * width + (nearest ? 1.0 : 0.5);
  /* Estimated candidates per packet after pruning, which grow as 2^(width / 2). */
  const int64_t near =
      low_dimensional ? (int64_t)((48 + k) * (double)(1 << (plan->width / 2))) : INT64_MAX;
  double all = 0, pruned = 0;
  for (int64_t c = 0; c < search->queries.clouds.count; c++) {
    const double packets = (double)(plan->first_packet[c + 1] - plan->first_packet[c]);
    all += packets * (double)sure_visible_points(plan, c);
    pruned += packets * (double)sure_min(sure_visible_points(plan, c), near);
  }
  const double query_tree = BUILD_NS * (width + 1) * (double)search->queries.rows.shape[0];
  const double point_tree =
      search->self_search ? 0 : BUILD_NS * (width + 1) * (double)search->points.rows.shape[0];
  const double strategy_ns[] = {
      [SURE_BRUTE_FORCE] = all * point_ns,
      [SURE_BOX_FILTER] = query_tree + all * FILTER_NS * width / (double)lanes + pruned * point_ns,
      [SURE_KD_SEARCH] = query_tree + point_tree + pruned * point_ns * (nearest ? 1.2 : 8),
  };
  if (low_dimensional && strategy_ns[SURE_KD_SEARCH] < strategy_ns[plan->strategy])
    plan->strategy = SURE_KD_SEARCH;
  if (low_dimensional && !nearest && plan->max_points <= SURE_SMALL_CLOUD &&
      strategy_ns[SURE_BOX_FILTER] < strategy_ns[plan->strategy])
    plan->strategy = SURE_BOX_FILTER;
  plan->packet_ns = 200 + strategy_ns[plan->strategy] / (double)plan->packets + 40 * k;
}

/* Sorts `order` stably by cloud (a counting sort), and refuses a repeated row. */
static sure_status group_order(sure_context *ctx, const sure_search *search, int64_t *row_of) {
  const sure_clouds *clouds = &search->points.clouds;
  const int64_t rows = search->points.rows.shape[0];
  SURE_SCRATCH_SCOPE(ctx);
  int64_t *next;
  bool *seen;
  SURE_TRY(SURE_SCRATCH(ctx, next, clouds->count));
  SURE_TRY(SURE_SCRATCH(ctx, seen, rows));
  memcpy(next, clouds->start, (size_t)clouds->count * sizeof *next);
  memset(seen, 0, (size_t)rows * sizeof *seen);
  for (int64_t i = 0, c = 0; i < rows; i++) {
    if (i % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t row = sure_index(search->order, i);
    if (row < 0 || row >= rows || seen[row])
      return sure_refuse_order(ctx, i, row);
    seen[row] = true;
    if (row < clouds->start[c] || row >= clouds->start[c + 1])
      c = sure_last_at_most(clouds->start, clouds->count, row);
    row_of[next[c]++] = row;
  }
  return SURE_OK;
}

/* A gather or a normalisation of the rows of `from` into `to`. Both are contiguous, in the compute
 * type. */
typedef struct {
  sure_tensor to, from;
  const int64_t *row_of;
} row_job;

static void gather_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const row_job *job = arg;
  const int64_t bytes = job->to.shape[1] * sure_dtype_size(job->to.dtype);
  for (int64_t i = begin; i < end; i++)
    memcpy((char *)job->to.data + i * bytes, (const char *)job->from.data + job->row_of[i] * bytes,
           (size_t)bytes);
}

static void normalize_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const row_job *job = arg;
  const int64_t width = job->to.shape[1], bytes = width * sure_dtype_size(job->to.dtype);
  for (int64_t at = begin * bytes; at < end * bytes; at += bytes)
    sure_normalize_row(job->to.dtype, (char *)job->to.data + at, (const char *)job->from.data + at,
                       width);
}

/* Replaces `rows` by a contiguous copy in the compute type, as `task` makes it. */
static sure_status transform_rows(sure_context *ctx, const sure_search_plan *plan, sure_task task,
                                  sure_tensor *rows) {
  row_job job = {.row_of = plan->row_of};
  SURE_TRY(sure_scratch_tensor(ctx, plan->search->dtype, 2, rows->shape, &job.to));
  SURE_SCRATCH_SCOPE(ctx);
  SURE_TRY(sure_pack(ctx, rows, plan->search->dtype, &job.from));
  *rows = job.to;
  return sure_parallel_for(ctx, rows->shape[0], 5 + (double)rows->shape[1], task, &job);
}

/* Rows of the compute type are read in place, if their coordinates are contiguous. */
static sure_status as_coordinates(sure_context *ctx, const sure_search_plan *plan, sure_tensor rows,
                                  sure_coordinates *coordinates) {
  if (plan->search->cosine)
    SURE_TRY(transform_rows(ctx, plan, normalize_rows, &rows));
  else if (rows.dtype != plan->search->dtype || rows.stride[1] != 1)
    SURE_TRY(sure_pack(ctx, &rows, plan->search->dtype, &rows));
  *coordinates = (sure_coordinates){rows.data, rows.stride[0], 1};
  return SURE_OK;
}

static sure_coordinates columns_of(const sure_kd_tree *tree) {
  return (sure_coordinates){tree->columns, 1, tree->stride};
}

static sure_status arrange_points(sure_context *ctx, int64_t leaf_size, bool needs_points,
                                  sure_search_plan *plan) {
  const sure_search *search = plan->search;
  sure_tensor rows = search->points.rows;
  if (search->order) {
    int64_t *row_of;
    SURE_TRY(SURE_SCRATCH(ctx, row_of, rows.shape[0]));
    SURE_TRY(group_order(ctx, search, row_of));
    plan->row_of = row_of;
    SURE_TRY(transform_rows(ctx, plan, gather_rows, &rows));
  }
  if (plan->strategy == SURE_KD_SEARCH)
    SURE_TRY(sure_kd_build(ctx, search->points.name, &rows, &search->points.clouds, search->dtype,
                           leaf_size, &plan->tree));
  /* The box filter reads columns. A tree search by index may switch to it (filter_beats_tree). */
  if (plan->strategy == SURE_BOX_FILTER ||
      (plan->strategy == SURE_KD_SEARCH && search->selection == SURE_SELECT_FIRST)) {
    sure_kd_tree unsplit;
    SURE_TRY(sure_kd_columns(ctx, &rows, search->dtype, &unsplit));
    plan->points = columns_of(&unsplit);
    return SURE_OK;
  }
  return plan->strategy == SURE_BRUTE_FORCE || needs_points
             ? as_coordinates(ctx, plan, rows, &plan->points)
             : SURE_OK;
}

/* Except for brute force, sorts the queries into k-d tree order, so that those of a packet are
 * close together and prune the same nodes. */
static sure_status arrange_queries(sure_context *ctx, int64_t leaf_size, sure_search_plan *plan) {
  const sure_search *search = plan->search;
  const sure_point_set *queries = &search->queries;
  const bool shared = search->self_search && !search->order;
  if (plan->strategy == SURE_BRUTE_FORCE) {
    plan->queries = plan->points;
    return shared ? SURE_OK : as_coordinates(ctx, plan, queries->rows, &plan->queries);
  }
  sure_kd_tree tree = plan->tree;
  if (!shared || plan->strategy != SURE_KD_SEARCH)
    SURE_TRY(sure_kd_build(ctx, queries->name, &queries->rows, &queries->clouds, search->dtype,
                           leaf_size, &tree));
  plan->queries = columns_of(&tree);
  plan->query_index = tree.index;
  return SURE_OK;
}

sure_status sure_plan_search(sure_context *ctx, const sure_search *search, int64_t lanes,
                             bool needs_points, sure_search_plan *plan) {
  *plan = (sure_search_plan){.search = search, .width = search->queries.rows.shape[1]};
  SURE_TRY(pair_clouds(ctx, lanes, plan));
  choose_strategy(lanes, plan);
  const int64_t leaf_size = sure_max(lanes, SMALLEST_LEAF);
  SURE_TRY(arrange_points(ctx, leaf_size, needs_points, plan));
  return arrange_queries(ctx, leaf_size, plan);
}
