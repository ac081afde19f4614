/* A warp answers each query: through a tree of boxes if the clouds are large and have few
 * dimensions, else by measuring every point. Where the size of a row depends on the data, a first
 * pass counts. */
#include "ops/neighbors/cuda/walks.cuh"
extern "C" {
#include "ops/neighbors/kernels.h"
#include "ops/neighbors/unit_rows.h"
}

namespace sure {
namespace {

constexpr int64_t TREE_POINTS = 4096;

/* A listed cloud of queries, and the points that it sees. */
struct pairing {
  int64_t first_query, queries, first_point, points;
  int64_t first_group;
  int64_t most, first_edge; /* A query's neighbours, and their place, if no radius limits them. */
};

struct search_job {
  sure_dtype dtype;
  sure_pick pick;
  sure_ball ball;
  metric how;
  bool skip_same;
  int64_t k, width, points, queries, groups, clouds, most_edges;
  const pairing *pairs;
  const int64_t *row_of; /* With `order`: the row of each point. */

  bool counting;
  int64_t *offsets; /* [queries + 1]: where each row starts; but while `counting`, its length. */
  int64_t *counted; /* So far. Null if there cannot be too many. */

  /* The result. Its rows are padded unless it has `edge_queries`. */
  sure_tensor index;
  void *distance;
  double padding;
  int64_t *edge_queries;
};

template <class Real> struct search_plan {
  search_job job; /* First, so that its address can stand for the plan of either type. */
  bool has_tree, in_tree_order;
  box_tree<Real> tree;
  const Real *query_rows;         /* With a tree. */
  const Real *columns;            /* Without one. */
  const group_axis<Real> *groups; /* Likewise: [groups][width]. */
};

SURE_DEVICE pairing pairing_of(const search_job &job, int64_t pairing::*start, int64_t i) {
  const pairing *later = job.pairs + 1;
  return job
      .pairs[partition_point(job.clouds - 1, [&](int64_t c) { return later[c].*start <= i; })];
}

/* A negative `index` pads. */
template <class Real>
SURE_DEVICE void put(const search_job &job, const pairing &cloud, int64_t row, int64_t at,
                     entry<Real> found) {
  const int64_t point = cloud.first_point + found.index;
  store<int64_t>(job.index, at, found.index < 0 ? -1 : job.row_of ? job.row_of[point] : point);
  if (job.edge_queries)
    job.edge_queries[at] = row;
  if (job.distance)
    ((Real *)job.distance)[at] = found.index < 0             ? (Real)job.padding
                                 : job.how == metric::cosine ? found.d2
                                                             : sqrt(found.d2);
}

/* The slot that takes this rank among `members`, or -1. */
SURE_DEVICE int64_t slot_of(int64_t rank, int64_t members, int64_t k) {
  if (members <= k)
    return rank;
  const int64_t slot = sure_ceil_div(rank * k, members);
  return slot * members / k == rank ? slot : -1;
}

template <class Real>
SURE_DEVICE collector<Real> collector_for(const search_job &job, const pairing &cloud,
                                          int64_t row) {
  const int64_t same = row - cloud.first_point;
  collector<Real> seen;
  seen.reach = (Real)job.ball.reach;
  seen.inner = (Real)job.ball.inner;
  seen.centre = (Real)job.ball.centre;
  seen.skip = job.skip_same && same >= 0 && same < cloud.points ? (int)same : -1;
  seen.by_index = job.pick == SURE_PICK_FIRST;
  seen.floor = entry<Real>::before_all();
  seen.take_memory();
  return seen;
}

SURE_DEVICE bool has_too_many(const search_job &job) {
  return job.counted && ballot(lane_id() == 0 && atomic_add(job.counted, 0) > SURE_MAX_EDGES);
}

/* A warp without a query has a `row` of -1, and only keeps the others company. */
template <class Real, class Walk>
SURE_DEVICE void answer(const search_job &job, const pairing &cloud, int64_t row,
                        const Walk &walk) {
  const bool idle = row < 0, spread = job.pick == SURE_PICK_SPREAD;
  collector<Real> seen = collector_for<Real>(job, cloud, row);
  int64_t members = idle || has_too_many(job) ? 0 : spread ? cloud.points : cloud.most;
  if (job.counting || spread) {
    seen.start(true, members);
    walk.run(seen);
    members = seen.held;
  }
  if (job.counting) {
    if (!idle && lane_id() == 0) {
      job.offsets[row] = members;
      if (job.counted)
        atomic_add(job.counted, members);
    }
    return;
  }

  int64_t at = row * job.k, slots = idle ? 0 : job.k, done = 0;
  if (!idle && job.edge_queries) {
    at = job.offsets ? job.offsets[row] : cloud.first_edge + (row - cloud.first_query) * members;
    slots = members = job.offsets ? job.offsets[row + 1] - at : members;
  }
  for (int64_t left = members; walk.any(left > 0);) {
    seen.start(false, left);
    walk.run(seen);
    for (int i = lane_id(); i < seen.held; i += WARP) {
      const int64_t slot = slot_of(done + i, members, job.k);
      if (slot >= 0)
        put(job, cloud, row, at + slot, seen.best[i]);
    }
    if (seen.held > 0)
      seen.floor = seen.best[seen.held - 1];
    done += seen.held;
    left = seen.held < seen.room ? 0 : left - seen.held;
  }
  for (int64_t slot = done + lane_id(); slot < slots; slot += WARP)
    put(job, cloud, row, at + slot, entry<Real>::before_all());
  __syncwarp();
}

template <class Real> sure_status run_trees(sure_context *ctx, const search_plan<Real> plan) {
  return for_each_warp(ctx, plan.job.queries, [=] __device__(int64_t i) {
    const pairing cloud = pairing_of(plan.job, &pairing::first_query, i);
    const int64_t row = plan.in_tree_order ? cloud.first_query + plan.tree.index[i] : i;
    const tree_walk<Real> walk = {
        plan.tree, load_point(plan.query_rows + row * plan.tree.width, plan.tree.width),
        cloud.first_point, cloud.points};
    answer<Real>(plan.job, cloud, row, walk);
  });
}

template <class Real> sure_status run_tiles(sure_context *ctx, const search_plan<Real> plan) {
  return for_each_block(ctx, plan.job.groups, [=] __device__(int64_t group) {
    const search_job &job = plan.job;
    const pairing cloud = pairing_of(job, &pairing::first_group, group);
    const int64_t query = (group - cloud.first_group) * GROUP + warp_id();
    const tile_walk<Real> walk = {plan.groups + group * job.width,
                                  plan.columns + cloud.first_point,
                                  job.points,
                                  job.width,
                                  cloud.points,
                                  job.how};
    answer<Real>(job, cloud, query < cloud.queries ? cloud.first_query + query : -1, walk);
  });
}

template <class Real> sure_status run(sure_context *ctx, const search_plan<Real> &plan) {
  return plan.has_tree ? run_trees(ctx, plan) : run_tiles(ctx, plan);
}

sure_status pair_clouds(sure_context *ctx, const sure_search *search, search_job *job,
                        int64_t *largest) {
  const sure_clouds *points = &search->points.clouds, *queries = &search->queries.clouds;
  const bool without_itself = search->skip_same && search->pick == SURE_PICK_NEAREST;
  pairing *pairs;
  SURE_TRY(SURE_SCRATCH(ctx, pairs, queries->count));
  *largest = 0;
  for (int64_t c = 0; c < queries->count; c++) {
    const int64_t partner = sure_cloud_numbered(points, queries->number[c]);
    pairing &pair = pairs[c];
    pair.first_query = queries->start[c];
    pair.queries = sure_cloud_size(queries, c);
    pair.first_point = partner < 0 ? 0 : points->start[partner];
    pair.points = partner < 0 ? 0 : sure_cloud_size(points, partner);
    pair.most = sure_min(search->k, pair.points - without_itself);
    pair.first_group = job->groups;
    pair.first_edge = job->most_edges;
    job->groups += sure_ceil_div(pair.queries, GROUP);
    job->most_edges = sure_size_add(job->most_edges, pair.queries * pair.most);
    *largest = sure_max(*largest, pair.points);
  }
  job->clouds = queries->count;
  return upload<pairing>(ctx, &job->pairs, pairs, job->clouds);
}

sure_status check_no_repeat(sure_context *ctx, const sure_tensor order) {
  const int64_t rows = order.shape[0];
  SURE_SCRATCH_SCOPE(ctx);
  int64_t *first, repeat;
  SURE_TRY(scratch(ctx, &first, rows));
  SURE_TRY(fill(ctx, first, rows, rows));
  SURE_TRY(for_each(ctx, rows,
                    [=] __device__(int64_t i) { atomic_min(first + sure_index(&order, i), i); }));
  SURE_TRY(find_first(ctx, rows, &repeat,
                      [=] __device__(int64_t i) { return first[sure_index(&order, i)] != i; }));
  if (repeat == rows)
    return SURE_OK;
  sure_tensor offender = sure_narrow(&order, 0, repeat, 1);
  SURE_TRY(sure_on_host(ctx, &offender, &offender));
  return sure_refuse_order(ctx, repeat, sure_index(&offender, 0));
}

/* The rows in `order`, cloud by cloud. */
sure_status group_order(sure_context *ctx, const sure_tensor order, const sure_clouds &clouds,
                        const int64_t **row_of) {
  const int64_t rows = order.shape[0], count = clouds.count, *start, *place;
  SURE_TRY(check_no_repeat(ctx, order));
  int64_t *grouped;
  SURE_TRY(scratch(ctx, &grouped, rows));
  *row_of = grouped;
  SURE_SCRATCH_SCOPE(ctx);
  uint64_t *keys;
  SURE_TRY(upload(ctx, &start, clouds.start, count));
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t i) {
    keys[i] = (uint64_t)sure_last_at_most(start, count, sure_index(&order, i));
  }));
  SURE_TRY(sort_keys(ctx, keys, rows, (uint64_t)count, &place));
  return for_each(ctx, rows,
                  [=] __device__(int64_t i) { grouped[i] = sure_index(&order, place[i]); });
}

/* Contiguous rows as they are measured: in the order `row_of`, or of length 1 for `cosine`. */
template <class Real>
sure_status prepare_rows(sure_context *ctx, const sure_tensor &given, const int64_t *row_of,
                         bool cosine, const Real **rows) {
  const int64_t count = given.shape[0], width = given.shape[1];
  sure_tensor packed;
  SURE_TRY(sure_pack(ctx, &given, dtype_of<Real>, &packed));
  const Real *from = *rows = (const Real *)packed.data;
  if (!row_of && !cosine)
    return SURE_OK;
  Real *to;
  SURE_TRY(scratch(ctx, &to, count * width));
  *rows = to;
  if (cosine)
    return for_each(ctx, count, [=] __device__(int64_t i) {
      sure_unit_row(dtype_of<Real>, to + i * width, from + i * width, width);
    });
  return for_each(ctx, count * width, [=] __device__(int64_t i) {
    to[i] = from[row_of[i / width] * width + i % width];
  });
}

template <class Real>
sure_status group_queries(sure_context *ctx, const search_job job, const Real *rows,
                          const group_axis<Real> **groups) {
  group_axis<Real> *to;
  SURE_TRY(scratch(ctx, &to, job.groups * job.width));
  *groups = to;
  return for_each(ctx, job.groups * job.width, [=] __device__(int64_t i) {
    const int64_t group = i / job.width;
    const pairing cloud = pairing_of(job, &pairing::first_group, group);
    for (int q = 0; q < GROUP; q++) {
      const int64_t query = sure_min((group - cloud.first_group) * GROUP + q, cloud.queries - 1);
      to[i].of[q] = rows[(cloud.first_query + query) * job.width + i % job.width];
    }
  });
}

template <class Real>
sure_status make_plan(sure_context *ctx, const sure_search *search, search_plan<Real> *plan) {
  *plan = {};
  search_job &job = plan->job;
  job.dtype = search->dtype;
  job.pick = search->pick;
  job.ball = search->ball;
  job.skip_same = search->skip_same;
  job.k = search->k;
  job.width = search->queries.rows.shape[1];
  job.points = search->points.rows.shape[0];
  job.queries = search->queries.rows.shape[0];
  job.how = search->cosine                    ? metric::cosine
            : job.width > SURE_FEW_DIMENSIONS ? metric::fused
                                              : metric::unfused;
  int64_t largest;
  SURE_TRY(pair_clouds(ctx, search, &job, &largest));
  if (search->order)
    SURE_TRY(group_order(ctx, *search->order, search->points.clouds, &job.row_of));

  const bool same_rows = search->on_itself && !search->order;
  const Real *points;
  SURE_TRY(prepare_rows(ctx, search->points.rows, job.row_of, search->cosine, &points));
  plan->query_rows = points;
  if (!same_rows)
    SURE_TRY(prepare_rows(ctx, search->queries.rows, nullptr, search->cosine, &plan->query_rows));
  plan->has_tree = !search->cosine && job.width <= TREE_WIDTH && largest >= TREE_POINTS;
  plan->in_tree_order = same_rows;
  if (plan->has_tree)
    return build_tree(ctx, points, job.width, search->points.clouds, top_level(largest),
                      &plan->tree);
  SURE_TRY(to_columns(ctx, points, job.points, job.width, nullptr, &plan->columns));
  return group_queries(ctx, job, plan->query_rows, &plan->groups);
}

template <class Real>
sure_status fill_rows_as(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                         const sure_tensor *distance, double padding) {
  search_plan<Real> plan;
  SURE_TRY(make_plan(ctx, search, &plan));
  plan.job.index = *index;
  plan.job.distance = distance ? distance->data : nullptr;
  plan.job.padding = padding;
  return run(ctx, plan);
}

template <class Real>
sure_status count_edges_as(sure_context *ctx, const sure_search *search, void **state,
                           int64_t *count) {
  search_plan<Real> *plan;
  SURE_TRY(SURE_SCRATCH(ctx, plan, 1));
  SURE_TRY(make_plan(ctx, search, plan));
  search_job &job = plan->job;
  *state = &job;
  *count = job.most_edges;
  if (job.pick == SURE_PICK_NEAREST)
    return SURE_OK;
  SURE_TRY(scratch(ctx, &job.offsets, job.queries + 1));
  search_plan<Real> first_pass = *plan;
  first_pass.job.counting = true;
  if (job.most_edges > SURE_MAX_EDGES)
    SURE_TRY(zeroed_scratch(ctx, &first_pass.job.counted, 1));
  SURE_TRY(run(ctx, first_pass));
  SURE_TRY(exclusive_sum(ctx, job.offsets, job.queries));
  SURE_TRY(download(ctx, count, job.offsets + job.queries));
  return *count > SURE_MAX_EDGES ? sure_refuse_edges(ctx, search) : SURE_OK;
}

template <class Real> sure_status resume(sure_context *ctx, const search_job *job) {
  return run(ctx, *(const search_plan<Real> *)job);
}

sure_status fill_rows(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                      const sure_tensor *distance, double padding) {
  return SURE_BY_FLOAT(search->dtype, fill_rows_as, ctx, search, index, distance, padding);
}

sure_status count_edges(sure_context *ctx, const sure_search *search, void **state,
                        int64_t *count) {
  return SURE_BY_FLOAT(search->dtype, count_edges_as, ctx, search, state, count);
}

sure_status list_edges(sure_context *ctx, void *state, int64_t *queries, int64_t *neighbors) {
  search_job *job = (search_job *)state;
  job->index.data = neighbors;
  job->index.dtype = SURE_I64;
  job->edge_queries = queries;
  return SURE_BY_FLOAT(job->dtype, resume, ctx, job);
}

const sure_neighbors_kernels kernels = {fill_rows, count_edges, list_edges};
SURE_CUDA_KERNELS(neighbors, kernels,
                  "knn knn_graph radius radius_graph nearest knn_padded radius_padded ball_query");

} // namespace
} // namespace sure
