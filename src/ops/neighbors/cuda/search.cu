/* k-NN and radius search on CUDA, with a warp per query: through a BVH if a cloud is large and
 * has few dimensions, else by tiled brute force. A few nearest points in small clouds take only a
 * thread per query.
 *
 * A radius search that returns edges takes a count pass, a prefix sum and a fill pass. A strided
 * ball query counts and fills in one kernel. */
#include "cuda/checks.cuh"
#include "cuda/packs.cuh"
#include "ops/neighbors/cuda/collector.inc"
#include "ops/neighbors/cuda/traversal.inc"
extern "C" {
#include "ops/neighbors/formulas.h"
#include "ops/neighbors/kernels.h"
}

namespace sure {
namespace {

constexpr int64_t BVH_MIN_POINTS = 4096;
constexpr int THREAD_SLOTS = 4, THREAD_WIDTH = 4; /* The limits for a thread per query. */

/* A cloud of queries, and the matching cloud of points. Only offsets list one without queries. */
struct cloud_pair {
  int64_t first_query, queries, first_point, points;
  int64_t first_group;
  int64_t max_hits, first_edge; /* Without a radius: hits per query, and the first edge. */
};

struct search_job {
  sure_dtype dtype;
  sure_selection selection;
  sure_radii radii;
  sure_scale scale;
  sure_ball ball; /* Unless the scale is deferred. */
  metric kind;
  bool skip_same, squared, local;
  sure_fill fill;
  int64_t k, width, points, queries, groups, clouds, max_edges;
  const cloud_pair *pairs; /* Null in a dense batch, */
  cloud_pair unit;         /* where pair c is this with every `first` multiplied by c. */
  const int64_t *row_of;   /* With `order`: the row of each point. */

  bool counting;
  int64_t *offsets; /* [queries + 1]: where each row starts; but while `counting`, its length. */
  int64_t *counted; /* Running total of edges. Null if it cannot pass SURE_MAX_EDGES. */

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
  const Real *point_rows;         /* For a thread per query. */
  const Real *query_rows;         /* For that, and with a tree. */
  const Real *columns;            /* For brute force. */
  const group_axis<Real> *groups; /* Likewise: [groups][width]. */
};

SURE_INLINE cloud_pair nth_pair(cloud_pair unit, int64_t c) {
  unit.first_query *= c;
  unit.first_point *= c;
  unit.first_group *= c;
  unit.first_edge *= c;
  return unit;
}

SURE_DEVICE cloud_pair find_cloud_pair(const search_job &job, int64_t cloud_pair::*start,
                                       int64_t i) {
  if (!job.pairs)
    return nth_pair(job.unit, i / (job.unit.*start));
  const cloud_pair *later = job.pairs + 1;
  return job
      .pairs[partition_point(job.clouds - 1, [&](int64_t c) { return later[c].*start <= i; })];
}

template <class Real> SURE_DEVICE Real as_returned(const search_job &job, Real d2) {
  const Real factor = (Real)sure_scale_factor(job.scale);
  if (job.kind == metric::cosine)
    return d2;
  if (job.kind == metric::manhattan)
    return d2 / factor;
  return job.squared ? d2 / factor / factor : sqrt(d2) / factor;
}

/* Writes a slot of the row that starts at `at`, with padding if `found.index` is negative. `first`
 * is the index of the row's first neighbour, or -1. */
template <class Real>
SURE_DEVICE void store_neighbor(const search_job &job, const cloud_pair &cloud, int64_t row,
                                int64_t at, int64_t slot, candidate<Real> found, int first = -1) {
  const int64_t base = job.local ? 0 : cloud.first_point, point = base + found.index;
  at += slot;
  store<int64_t>(job.index, at,
                 found.index < 0 ? sure_filler(job.fill, slot, base, first < 0 ? -1 : base + first)
                 : job.row_of    ? job.row_of[point]
                                 : point);
  if (job.edge_queries)
    job.edge_queries[at] = row;
  if (job.distance)
    ((Real *)job.distance)[at] = found.index < 0 ? (Real)job.padding : as_returned(job, found.d2);
}

/* The slot that takes this rank among `hit_count`, or -1. */
SURE_DEVICE int64_t slot_of(int64_t rank, int64_t hit_count, int64_t k) {
  if (hit_count <= k)
    return rank;
  const int64_t slot = sure_ceil_div(rank * k, hit_count);
  return slot * hit_count / k == rank ? slot : -1;
}

template <class Real>
SURE_DEVICE collector<Real> collector_for(const search_job &job, const cloud_pair &cloud,
                                          int64_t row) {
  const int64_t same = row - cloud.first_point;
  collector<Real> hits;
  const sure_ball ball =
      job.scale.deferred ? sure_ball_of(job.radii, *job.scale.deferred, job.dtype) : job.ball;
  hits.max_d2 = (Real)ball.max_d2;
  hits.min_d2 = (Real)ball.min_d2;
  hits.centre_d2 = (Real)ball.centre_d2;
  hits.skip = job.skip_same && same >= 0 && same < cloud.points ? (int)same : -1;
  hits.by_index = job.selection == SURE_SELECT_FIRST;
  hits.lower_bound = candidate<Real>::lowest();
  hits.bind_shared_memory();
  return hits;
}

SURE_DEVICE bool exceeds_edge_limit(const search_job &job) {
  return job.counted && ballot(lane_id() == 0 && atomic_add(job.counted, 0) > SURE_MAX_EDGES);
}

/* One warp's search and output. A warp without a query has `row` -1, and only joins barriers. */
template <class Real, class Traversal>
SURE_DEVICE void search_query(const search_job &job, const cloud_pair &cloud, int64_t row,
                              const Traversal &traversal) {
  const bool idle = row < 0, strided = job.selection == SURE_SELECT_STRIDED;
  collector<Real> hits = collector_for<Real>(job, cloud, row);
  int64_t hit_count = idle || exceeds_edge_limit(job) ? 0 : strided ? cloud.points : cloud.max_hits;
  if (job.counting || strided) {
    hits.start(true, hit_count);
    traversal.run(hits);
    hit_count = hits.kept;
  }
  if (job.counting) {
    if (!idle && lane_id() == 0) {
      job.offsets[row] = hit_count;
      if (job.counted)
        atomic_add(job.counted, hit_count);
    }
    return;
  }

  int64_t at = row * job.k, slots = idle ? 0 : job.k, done = 0;
  if (!idle && job.edge_queries) {
    at = job.offsets ? job.offsets[row] : cloud.first_edge + (row - cloud.first_query) * hit_count;
    slots = hit_count = job.offsets ? job.offsets[row + 1] - at : hit_count;
  }
  int first = -1;
  for (int64_t left = hit_count; traversal.any(left > 0);) {
    hits.start(false, left);
    traversal.run(hits);
    hits.publish_list();
    first = done == 0 && hits.kept > 0 ? hits.best[0].index : first;
    for (int i = lane_id(); i < hits.kept; i += WARP) {
      const int64_t slot = slot_of(done + i, hit_count, job.k);
      if (slot >= 0)
        store_neighbor(job, cloud, row, at, slot, hits.best[i]);
    }
    if (hits.kept > 0)
      hits.lower_bound = hits.best[hits.kept - 1];
    done += hits.kept;
    left = hits.kept < hits.capacity ? 0 : left - hits.kept;
  }
  for (int64_t slot = done + lane_id(); slot < slots; slot += WARP)
    store_neighbor(job, cloud, row, at, slot, candidate<Real>::lowest(), first);
  __syncwarp();
}

template <class Real> sure_status launch_bvh(sure_context *ctx, const search_plan<Real> plan) {
  return for_each_warp(ctx, plan.job.queries, [=] __device__(int64_t i) {
    const cloud_pair cloud = find_cloud_pair(plan.job, &cloud_pair::first_query, i);
    const int64_t row = plan.in_tree_order ? cloud.first_query + plan.tree.index[i] : i;
    const bvh_traversal<Real> traversal = {
        plan.tree, load_point(plan.query_rows + row * plan.tree.width, plan.tree.width),
        cloud.first_point, cloud.points};
    search_query<Real>(plan.job, cloud, row, traversal);
  });
}

template <class Real>
sure_status launch_brute_force(sure_context *ctx, const search_plan<Real> plan) {
  return for_each_block(ctx, plan.job.groups, [=] __device__(int64_t group) {
    const search_job &job = plan.job;
    const cloud_pair cloud = find_cloud_pair(job, &cloud_pair::first_group, group);
    const int64_t query = (group - cloud.first_group) * GROUP + warp_id();
    const brute_force_traversal<Real> traversal = {plan.groups + group * job.width,
                                                   plan.columns + cloud.first_point,
                                                   job.points,
                                                   job.width,
                                                   cloud.points,
                                                   job.kind};
    search_query<Real>(job, cloud, query < cloud.queries ? cloud.first_query + query : -1,
                       traversal);
  });
}

/* The threads of a warp mostly share a cloud, so they read each point by one broadcast. */
template <class Real, int SLOTS>
sure_status launch_threads(sure_context *ctx, const search_job job, const Real *points,
                           const Real *queries) {
  return for_each(ctx, job.queries, [=] __device__(int64_t row) {
    const cloud_pair cloud = find_cloud_pair(job, &cloud_pair::first_query, row);
    const int width = (int)job.width;
    const bool manhattan = job.kind == metric::manhattan;
    const Real *point = points + cloud.first_point * width;
    Real query[THREAD_WIDTH];
    candidate<Real> best[SLOTS];
    SURE_UNROLL for (int a = 0; a < THREAD_WIDTH; a++) query[a] =
        a < width ? queries[row * width + a] : 0;
    SURE_UNROLL for (int s = 0; s < SLOTS; s++) best[s] = {(Real)INFINITY, -1};
#pragma unroll 4
    for (int j = 0; j < (int)cloud.points; j++, point += width) {
      Real d2 = 0;
      SURE_UNROLL for (int a = 0; a < THREAD_WIDTH; a++) {
        const Real diff = query[a] - (a < width ? read_only(point + a) : 0);
        d2 += manhattan ? fabs(diff) : diff * diff;
      }
      if (d2 < best[SLOTS - 1].d2) {
        SURE_UNROLL for (int s = SLOTS - 1; s >= 0; s--) {
          if (s > 0 && d2 < best[s - (s > 0)].d2)
            best[s] = best[s - (s > 0)];
          else if (d2 < best[s].d2)
            best[s] = {d2, j};
        }
      }
    }
    SURE_UNROLL for (int s = 0; s < SLOTS; s++) {
      if (s < job.k)
        store_neighbor(job, cloud, row, row * job.k, s, best[s], best[0].index);
    }
  });
}

template <class Real> sure_status run(sure_context *ctx, const search_plan<Real> &plan) {
  if (plan.point_rows)
    return plan.job.k == 1
               ? launch_threads<Real, 1>(ctx, plan.job, plan.point_rows, plan.query_rows)
               : launch_threads<Real, THREAD_SLOTS>(ctx, plan.job, plan.point_rows,
                                                    plan.query_rows);
  return plan.has_tree ? launch_bvh(ctx, plan) : launch_brute_force(ctx, plan);
}

#include "ops/neighbors/cuda/clouds.inc"

/* The rows, gathered by `row_of`, or normalised for `cosine`. */
template <class Real>
sure_status prepare_rows(sure_context *ctx, const sure_tensor &given, const int64_t *row_of,
                         bool cosine, const Real **rows) {
  const int64_t count = given.shape[0], width = given.shape[1];
  const Real *from = *rows = (const Real *)given.data;
  if (!row_of && !cosine)
    return SURE_OK;
  Real *to;
  SURE_TRY(scratch(ctx, &to, count * width));
  *rows = to;
  if (cosine)
    return for_each(ctx, count, [=] __device__(int64_t i) {
      sure_normalize_row(dtype_of<Real>, to + i * width, from + i * width, width);
    });
  return for_each(ctx, count * width, [=] __device__(int64_t i) {
    to[i] = from[row_of[i / width] * width + i % width];
  });
}

/* Transposes the queries to [groups][width][GROUP]. A cloud's last group repeats its last query. */
template <class Real>
sure_status group_queries(sure_context *ctx, const search_job job, const Real *rows,
                          const group_axis<Real> **groups) {
  group_axis<Real> *to;
  SURE_TRY(scratch(ctx, &to, job.groups * job.width));
  *groups = to;
  return for_each(ctx, job.groups * job.width, [=] __device__(int64_t i) {
    const int64_t group = i / job.width;
    const cloud_pair cloud = find_cloud_pair(job, &cloud_pair::first_group, group);
    for (int q = 0; q < GROUP; q++) {
      const int64_t query = sure_min((group - cloud.first_group) * GROUP + q, cloud.queries - 1);
      to[i].of[q] = rows[sure_max(cloud.first_query + query, 0) * job.width + i % job.width];
    }
  });
}

template <class Real>
sure_status make_plan(sure_context *ctx, const sure_search *search, bool padded,
                      search_plan<Real> *plan) {
  *plan = {};
  search_job &job = plan->job;
  job.dtype = search->dtype;
  job.selection = search->selection;
  job.radii = search->radii;
  job.scale = search->scale;
  job.ball = sure_ball_of(job.radii, job.scale.factor, job.dtype);
  job.skip_same = search->skip_same;
  job.squared = search->squared;
  job.local = search->local;
  job.fill = search->fill;
  job.k = search->k;
  job.width = search->queries.rows.shape[1];
  job.points = search->points.rows.shape[0];
  job.queries = search->queries.rows.shape[0];
  job.kind = search->cosine                    ? metric::cosine
             : search->manhattan               ? metric::manhattan
             : job.width > SURE_LOW_DIMENSIONS ? metric::fused
                                               : metric::unfused;
  int64_t largest;
  cloud_starts starts = starts_of(search->points.clouds);
  if (search->offsets) {
    SURE_TRY(pair_offsets(ctx, search, &job, &starts));
    /* The mean stands for the largest, unless being wrong about that would be slow. */
    largest = job.points < 16 * BVH_MIN_POINTS ? sure_ceil_div(job.points, job.clouds) : job.points;
  } else {
    SURE_TRY(pair_clouds(ctx, search, &job, &largest));
  }
  if (search->order)
    SURE_TRY(group_order(ctx, *search->order, search->points.clouds, &job.row_of));

  const bool same_rows = search->self_search && !search->order;
  const Real *points;
  SURE_TRY(prepare_rows(ctx, search->points.rows, job.row_of, search->cosine, &points));
  plan->query_rows = points;
  if (!same_rows)
    SURE_TRY(prepare_rows(ctx, search->queries.rows, nullptr, search->cosine, &plan->query_rows));
  plan->has_tree =
      job.kind == metric::unfused && job.width <= TREE_WIDTH && largest >= BVH_MIN_POINTS;
  plan->in_tree_order = same_rows;
  if (plan->has_tree)
    return build_tree(ctx, points, job.width, starts,
                      top_level(search->offsets ? job.points : largest), &plan->tree);
  if (padded && job.selection == SURE_SELECT_NEAREST && !search->cosine && !job.skip_same &&
      job.k <= THREAD_SLOTS && job.width <= THREAD_WIDTH && largest > 0 &&
      (largest < BVH_MIN_POINTS || job.queries >= BVH_MIN_POINTS)) {
    plan->point_rows = points;
    return SURE_OK;
  }
  SURE_TRY(to_columns(ctx, points, job.points, job.width, &plan->columns));
  return group_queries(ctx, job, plan->query_rows, &plan->groups);
}

template <class Real>
sure_status fill_rows_as(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                         const sure_tensor *distance, double padding) {
  search_plan<Real> plan;
  SURE_TRY(make_plan(ctx, search, true, &plan));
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
  SURE_TRY(make_plan(ctx, search, false, plan));
  search_job &job = plan->job;
  *state = &job;
  *count = job.max_edges;
  if (job.selection == SURE_SELECT_NEAREST)
    return SURE_OK;
  SURE_TRY(scratch(ctx, &job.offsets, job.queries + 1));
  search_plan<Real> first_pass = *plan;
  first_pass.job.counting = true;
  if (job.max_edges > SURE_MAX_EDGES)
    SURE_TRY(zeroed_scratch(ctx, &first_pass.job.counted, 1));
  SURE_TRY(run(ctx, first_pass));
  SURE_TRY(exclusive_sum(ctx, job.offsets, job.queries));
  SURE_TRY(download(ctx, count, job.offsets + job.queries));
  return *count > SURE_MAX_EDGES ? sure_refuse_edges(ctx, search) : SURE_OK;
}

template <class Real> sure_status run_fill_pass(sure_context *ctx, const search_job *job) {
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
  return SURE_BY_FLOAT(job->dtype, run_fill_pass, ctx, job);
}

const sure_neighbors_kernels kernels = {fill_rows, count_edges, list_edges};
SURE_CUDA_KERNELS(neighbors, kernels);

} // namespace
} // namespace sure
