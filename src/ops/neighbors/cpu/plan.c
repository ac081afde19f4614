/* Plans a CPU search: matches query clouds to point clouds, picks the strategy with the least
 * estimated time, and builds its k-d trees or copies. Compiled once for all dtypes. */
#include "ops/neighbors/cpu/plan.h"

#include <string.h>

#include "check/values.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum {
  SMALLEST_LEAF = 8,
  POLL_EVERY = 1 << 16,
  TINY_CLOUD = 128,  /* No tree repays a search for one point, nor does estimating it. */
  SMALL_CAP = 16,    /* Up to this, the cost model takes every ball to be full. */
  TYPICAL_HITS = 64, /* Its guess for a search that is too small to sample. */
  PAIRS_PER_SAMPLE = 2048,
  MIN_SAMPLES = 32,
  MAX_SAMPLES = 2048,
};

/* The cost model, in nanoseconds. */
#define BUILD_NS 3.0  /* For each point and column of a tree. */
#define FILTER_NS 0.3 /* For each vector and column. */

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
    /* `lanes` is a power of two, and a division shows among thousands of tiny clouds. */
    plan->packets += (sure_cloud_size(queries, c) + lanes - 1) >> __builtin_ctzll((uint64_t)lanes);
    plan->max_points = sure_max(plan->max_points, sure_visible_points(plan, c));
  }
  plan->first_packet[queries->count] = plan->packets;
  return SURE_OK;
}

/* The mean number of hits of a query, from pairs of a query and a point of its cloud. */
static double sample_hits(const sure_search_plan *plan, uint32_t samples) {
  const sure_point_set *points = &plan->search->points, *queries = &plan->search->queries;
  double hits = 0;
  for (uint32_t i = 0; i < samples; i++) {
    const int64_t query = sure_spread_sample(i, 0, queries->rows.shape[0]);
    const int64_t c = sure_last_at_most(queries->clouds.start, queries->clouds.count, query);
    if (plan->point_cloud[c] < 0)
      continue;
    const int64_t size = sure_visible_points(plan, c);
    const int64_t point =
        points->clouds.start[plan->point_cloud[c]] + sure_spread_sample(i, 1, size);
    if (sure_rough_d2(&queries->rows, query, &points->rows, point) <= plan->ball.max_d2)
      hits += (double)size;
  }
  return hits / samples;
}

/* Pairs of a packet and a point that it measures, if none measures over `near`. */
static double count_pairs(const sure_search_plan *plan, double near) {
  double pairs = 0;
  for (int64_t c = 0; c < plan->search->queries.clouds.count; c++) {
    const double points = (double)sure_visible_points(plan, c);
    pairs += (double)(plan->first_packet[c + 1] - plan->first_packet[c]) *
             (points < near ? points : near);
  }
  return pairs;
}

/* How many hits a query keeps. A cap says little of that: "no cap" is often spelt len(x). */
static double expected_hits(const sure_search_plan *plan, double all_pairs) {
  const int64_t k = sure_min(plan->search->k, plan->max_points);
  if (k <= SMALL_CAP || plan->search->selection == SURE_SELECT_NEAREST)
    return (double)k;
  const double samples = fmin(all_pairs / PAIRS_PER_SAMPLE, MAX_SAMPLES);
  return fmin((double)k,
              samples < MIN_SAMPLES ? TYPICAL_HITS : sample_hits(plan, (uint32_t)samples));
}

/* Pairs that are left after pruning, among points that fill a space of this dimension. */
static double pruned_pairs(const sure_search_plan *plan, double k, int64_t dimension) {
  return count_pairs(plan, (48 + k) * exp2(0.55 * (double)sure_min(dimension - 1, 64)));
}

static void choose_strategy(int64_t lanes, sure_search_plan *plan) {
  const sure_search *search = plan->search;
  const bool nearest = search->selection == SURE_SELECT_NEAREST;
  if (plan->one_nearest && plan->max_points <= TINY_CLOUD) {
    plan->packet_ns = 20 + (double)plan->max_points;
    return;
  }
  const double width = (double)plan->width, all = count_pairs(plan, INFINITY);
  const double k = expected_hits(plan, all), point_ns = 0.25 * width + (plan->one_nearest ? 0.1
                                                                        : nearest         ? 1.0
                                                                                          : 0.5);
  /* A search by index goes through the tree twice, and sorts where a scan only lists. */
  const double leaf_point_ns = nearest ? 1.2 * point_ns : 2.4 * point_ns + 7;
  const double pruned = pruned_pairs(plan, k, plan->width);
  const double query_tree = BUILD_NS * (width + 1) * (double)search->queries.rows.shape[0];
  const double trees =
      query_tree +
      (search->self_search ? 0 : BUILD_NS * (width + 1) * (double)search->points.rows.shape[0]);
  const double strategy_ns[] = {
      [SURE_BRUTE_FORCE] = all * point_ns,
      [SURE_BOX_FILTER] =
          query_tree + all * FILTER_NS * (width + 1) / (double)lanes + pruned * point_ns,
      [SURE_KD_SEARCH] = trees + pruned * leaf_point_ns,
  };
  if (strategy_ns[SURE_KD_SEARCH] < strategy_ns[plan->strategy])
    plan->strategy = SURE_KD_SEARCH;
  if (plan->width <= SURE_LOW_DIMENSIONS && !nearest && plan->max_points <= SURE_SMALL_CLOUD &&
      strategy_ns[SURE_BOX_FILTER] < strategy_ns[plan->strategy])
    plan->strategy = SURE_BOX_FILTER;
  const double best_ns = strategy_ns[plan->strategy];
  const bool wide = plan->width > SURE_KD_SURFACE_WIDTH;
  if (wide && plan->strategy != SURE_KD_SEARCH &&
      trees + pruned_pairs(plan, k, SURE_KD_SURFACE_WIDTH) * leaf_point_ns < best_ns &&
      sure_kd_worth_trying(&search->points.rows, &search->points.clouds, trees / best_ns))
    plan->strategy = SURE_KD_SEARCH;
  plan->adaptive = wide && plan->strategy == SURE_KD_SEARCH;
  plan->packet_ns = 200 + best_ns / (double)plan->packets + 40 * k;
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
    const int64_t row = sure_read_index(search->order, i * search->order->stride[0]);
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

/* Replaces `rows` by a copy, as `task` makes it. */
static sure_status transform_rows(sure_context *ctx, const sure_search_plan *plan, sure_task task,
                                  sure_tensor *rows) {
  row_job job = {.from = *rows, .row_of = plan->row_of};
  SURE_TRY(sure_scratch_tensor(ctx, rows->dtype, 2, rows->shape, &job.to));
  *rows = job.to;
  return sure_parallel_for(ctx, rows->shape[0], 5 + (double)rows->shape[1], task, &job);
}

static sure_coordinates rows_of(const sure_tensor *rows) {
  return (sure_coordinates){rows->data, rows->shape[1], 1};
}

static sure_coordinates columns_of(const sure_kd_tree *tree) {
  return (sure_coordinates){tree->columns, 1, tree->stride};
}

/* Builds the tree of a set's `rows`, unless an earlier search has kept it. */
static sure_status build_tree(sure_context *ctx, const sure_point_set *set, const sure_tensor *rows,
                              int64_t leaf_size, sure_kd_tree *tree) {
  sure_kd_tree *kept = set->kept_tree ? *set->kept_tree : NULL;
  if (kept) {
    *tree = *kept;
    return SURE_OK;
  }
  SURE_TRY(sure_kd_build(ctx, set->name, rows, &set->clouds, rows->dtype, leaf_size, tree));
  if (set->kept_tree) {
    SURE_TRY(SURE_SCRATCH(ctx, kept, 1));
    *kept = *tree;
    *set->kept_tree = kept;
  }
  return SURE_OK;
}

/* Leaves in `rows` the points as they are searched: in `order`, or normalised. */
static sure_status arrange_points(sure_context *ctx, int64_t leaf_size, sure_tensor *rows,
                                  sure_search_plan *plan) {
  const sure_search *search = plan->search;
  if (search->order) {
    int64_t *row_of;
    SURE_TRY(SURE_SCRATCH(ctx, row_of, rows->shape[0]));
    SURE_TRY(group_order(ctx, search, row_of));
    plan->row_of = row_of;
    SURE_TRY(transform_rows(ctx, plan, gather_rows, rows));
  }
  if (search->cosine)
    SURE_TRY(transform_rows(ctx, plan, normalize_rows, rows));
  plan->points = rows_of(rows);
  if (plan->strategy == SURE_KD_SEARCH)
    SURE_TRY(build_tree(ctx, &search->points, rows, leaf_size, &plan->tree));
  /* The box filter reads columns. A tree search by index may switch to it (scan_beats_tree). */
  if (plan->strategy == SURE_BOX_FILTER ||
      (plan->strategy == SURE_KD_SEARCH && search->selection == SURE_SELECT_FIRST &&
       plan->width <= SURE_LOW_DIMENSIONS)) {
    sure_kd_tree unsplit;
    SURE_TRY(sure_kd_columns(ctx, rows, search->dtype, &unsplit));
    plan->points = columns_of(&unsplit);
  }
  return SURE_OK;
}

/* Except for brute force, sorts the queries into k-d tree order, so that those of a packet are
 * close together and prune the same nodes. */
static sure_status arrange_queries(sure_context *ctx, int64_t leaf_size, const sure_tensor *points,
                                   sure_search_plan *plan) {
  const sure_search *search = plan->search;
  const sure_point_set *queries = &search->queries;
  const bool shared = search->self_search && !search->order;
  sure_tensor rows = shared ? *points : queries->rows;
  if (search->cosine && !shared)
    SURE_TRY(transform_rows(ctx, plan, normalize_rows, &rows));
  plan->queries = rows_of(&rows);
  if (plan->strategy == SURE_BRUTE_FORCE)
    return SURE_OK;
  sure_kd_tree tree = plan->tree;
  if (!shared || plan->strategy != SURE_KD_SEARCH)
    SURE_TRY(build_tree(ctx, queries, &rows, leaf_size, &tree));
  plan->queries = columns_of(&tree);
  plan->query_index = tree.index;
  return SURE_OK;
}

sure_status sure_plan_search(sure_context *ctx, const sure_search *search, int64_t lanes,
                             bool padded, sure_search_plan *plan) {
  *plan =
      (sure_search_plan){.search = search,
                         .ball = sure_ball_of(search->radii, search->scale.factor, search->dtype),
                         .width = search->queries.rows.shape[1]};
  plan->one_nearest = padded && search->selection == SURE_SELECT_NEAREST && search->k == 1 &&
                      !search->cosine && !search->skip_same && plan->width <= SURE_KD_SURFACE_WIDTH;
  SURE_TRY(pair_clouds(ctx, lanes, plan));
  choose_strategy(lanes, plan);
  const int64_t leaf_size = sure_max(lanes, SMALLEST_LEAF);
  sure_tensor points = search->points.rows;
  SURE_TRY(arrange_points(ctx, leaf_size, &points, plan));
  return arrange_queries(ctx, leaf_size, &points, plan);
}
