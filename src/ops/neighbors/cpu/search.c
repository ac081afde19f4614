/* k-NN and radius search on the CPU. A task owns whole packets, and so their queries' results.
 *
 * k-NN knows the length of every row, and takes one pass. A radius search that returns edges,
 * and a strided ball query, count the hits and then fill. Where the count pass makes hit lists,
 * it caches as many as fit a fixed budget, and the fill pass searches again only for the others. */
#include "runtime/memory.h"

/* Each part uses those before it. */
// clang-format off
#include "ops/neighbors/cpu/packet.inc"
#include "ops/neighbors/cpu/sorting_network.inc"
#include "ops/neighbors/cpu/collector.inc"
#include "ops/neighbors/cpu/traversal.inc"
#include "ops/neighbors/cpu/results.inc"
#include "ops/neighbors/cpu/nearest.inc"
// clang-format on

enum { HIT_CACHE_BYTES = 1 << 20 }; /* Its budget is this plus twice the input. */

typedef struct {
  int64_t first, length; /* In the hit cache. The length is -1 if it is not there. */
} cache_entry;

/* What the workers of the count pass add up, atomically. */
typedef struct {
  int64_t cache_used, hit_count;
} totals;

typedef struct {
  sure_context *ctx;
  sure_search_plan plan;
  bool may_list_hits; /* Whether packets that scan use LIST_HITS rather than TOP_K_BY_INDEX. */

  /* Each worker's memory. */
  char *memory;
  int64_t worker_bytes, keys, hit_list_capacity;

  /* From the count pass. */
  int64_t *offsets;           /* [queries + 1]: query i has offsets[i + 1] - offsets[i] hits. */
  cache_entry *cache_entries; /* [packets] */
  sure_uint *hit_cache;
  int64_t cache_capacity;
  totals *running_totals;

  /* The result. Without `padded`, its rows are as long as they need to be. */
  bool padded, int32;
  int64_t *first_edge; /* For each cloud of queries, if there is no count pass. */
  void *index;
  sure_real *distance, padding;
  int64_t *edge_queries;
} search_job;

typedef struct {
  packet queries;
  collector hits;
  sure_int *index, index_guess;
} workspace;

SURE_INLINE void *bump_allocate(char *memory, int64_t *used, int64_t count, int64_t size) {
  void *start = memory ? memory + *used : NULL;
  const int64_t bytes = sure_min(sure_size_mul(count, size), SURE_MAX_ELEMENTS);
  *used += sure_round_up(bytes, SURE_CACHE_LINE);
  return start;
}

/* Divides a worker's memory, and returns its size. With a NULL `memory` it only measures. */
static int64_t lay_out_workspace(const search_job *job, char *memory, workspace *w) {
  const int64_t keys = job->keys;
  int64_t used = 0;
  w->queries.tree_backoff = bump_allocate(memory, &used, 1, sizeof(backoff));
  w->queries.query = bump_allocate(memory, &used, job->plan.width, sizeof(sure_vec));
  w->hits.pending_d2 = bump_allocate(memory, &used, keys + BLOCK, sizeof(sure_vec));
  w->hits.pending_index = bump_allocate(memory, &used, keys + BLOCK, sizeof(sure_int));
  w->hits.best = bump_allocate(memory, &used, keys * SURE_KEY_PARTS, sizeof(sure_key));
  w->hits.batch = bump_allocate(memory, &used, keys * SURE_KEY_PARTS, sizeof(sure_key));
  w->hits.hit_list =
      bump_allocate(memory, &used, job->hit_list_capacity + SURE_LANES, sizeof(sure_uint));
  w->index =
      bump_allocate(memory, &used, sure_max(keys * SURE_LANES, job->hit_list_capacity) + SURE_LANES,
                    sizeof(sure_int));
  return used;
}

static void open_workspace(const search_job *job, int64_t first_packet, int worker, workspace *w) {
  const sure_search_plan *plan = &job->plan;
  (void)lay_out_workspace(job, job->memory + worker * job->worker_bytes, w);
  w->index_guess = NO_INDEX;
  w->queries.plan = plan;
  w->queries.width = plan->width;
  w->queries.cloud =
      sure_last_at_most(plan->first_packet, plan->search->queries.clouds.count, first_packet);
  w->queries.pace = (sure_pacer){.ctx = job->ctx, .worker = worker};
}

/* Runs `task` over the packets, with room to keep `max_hits` keys for each lane. */
static sure_status run_pass(search_job *job, int64_t max_hits, sure_task task) {
  const sure_search_plan *plan = &job->plan;
  workspace sizes_only;
  job->keys = max_hits > 0 ? network_size(max_hits) : 0;
  job->hit_list_capacity = job->may_list_hits ? plan->max_points : 0;
  job->worker_bytes = lay_out_workspace(job, NULL, &sizes_only);
  const int workers = sure_workers(job->ctx, plan->packets, plan->packet_ns);
  SURE_SCRATCH_SCOPE(job->ctx);
  SURE_TRY(SURE_SCRATCH(job->ctx, job->memory, sure_size_mul(workers, job->worker_bytes)));
  for (int worker = 0; worker < workers; worker++) /* It outlives a chunk of packets. */
    memset(job->memory + worker * job->worker_bytes, 0, sizeof(backoff));
  return sure_parallel_for(job->ctx, plan->packets, plan->packet_ns, task, job);
}

SURE_INLINE bool lists_hits(const search_job *job, const packet *p) {
  return job->may_list_hits && (job->plan.strategy != SURE_KD_SEARCH || p->scans);
}

SURE_INLINE bool is_cached(const search_job *job, int64_t number) {
  return job->cache_entries && job->cache_entries[number].length >= 0;
}

static void list_hits(workspace *w, int64_t k) {
  search_packet(&w->hits, &w->queries, LIST_HITS, k);
  memset(w->hits.hit_list + w->hits.hit_list_length, 0, sizeof(sure_ivec));
}

static void cache_hits(const search_job *job, const collector *hits, int64_t number) {
  const int64_t length = sure_round_up(hits->hit_list_length, SURE_LANES);
  const int64_t first =
      __atomic_fetch_add(&job->running_totals->cache_used, length, __ATOMIC_RELAXED);
  const bool fits = first + length <= job->cache_capacity;
  job->cache_entries[number] = (cache_entry){first, fits ? length : -1};
  if (fits)
    memcpy(job->hit_cache + first, hits->hit_list, (size_t)length * sizeof *job->hit_cache);
}

static void count_packets(const void *arg, int64_t begin, int64_t end, int worker) {
  const search_job *job = arg;
  const sure_search *search = job->plan.search;
  workspace w;
  packet *p = &w.queries;
  open_workspace(job, begin, worker, &w);
  const int64_t room =
      SURE_MAX_EDGES - __atomic_load_n(&job->running_totals->hit_count, __ATOMIC_RELAXED);
  int64_t hit_count = 0;
  for (int64_t number = begin; number < end && hit_count <= room && !p->pace.stopped; number++) {
    load_packet(p, number);
    const int64_t cap = search->selection == SURE_SELECT_STRIDED
                            ? p->point_count
                            : sure_min(search->k, p->point_count);
    if (job->cache_entries)
      job->cache_entries[number].length = -1;
    if (cap > 0 && lists_hits(job, p)) {
      list_hits(&w, cap);
      cache_hits(job, &w.hits, number);
    } else if (cap > 0) {
      search_packet(&w.hits, p, COUNT_HITS, cap);
    }
    for (int lane = 0; lane < p->lanes; lane++) {
      const int64_t count = cap > 0 ? w.hits.count[lane] : 0;
      job->offsets[p->row[lane] + 1] = count;
      hit_count += job->padded ? 0 : count;
    }
  }
  __atomic_fetch_add(&job->running_totals->hit_count, hit_count, __ATOMIC_RELAXED);
}

static sure_status allocate_hit_cache(search_job *job) {
  const sure_search_plan *plan = &job->plan;
  const sure_search *search = plan->search;
  const int64_t input = sure_size_add(sure_numel(&search->queries.rows),
                                      search->self_search ? 0 : sure_numel(&search->points.rows));
  job->cache_capacity = sure_min(2 * input + HIT_CACHE_BYTES / (int64_t)sizeof *job->hit_cache,
                                 sure_size_mul(plan->packets, plan->max_points + SURE_LANES));
  SURE_TRY(SURE_SCRATCH(job->ctx, job->cache_entries, plan->packets));
  return SURE_SCRATCH(job->ctx, job->hit_cache, job->cache_capacity);
}

static sure_status count_pass(search_job *job) {
  const int64_t queries = job->plan.search->queries.rows.shape[0];
  SURE_TRY(SURE_SCRATCH(job->ctx, job->offsets, queries + 1));
  if (job->may_list_hits)
    SURE_TRY(allocate_hit_cache(job));
  totals counted = {0};
  job->running_totals = &counted;
  const sure_status status = run_pass(job, 0, count_packets);
  job->running_totals = NULL;
  SURE_TRY(status);
  if (counted.hit_count > SURE_MAX_EDGES)
    return sure_refuse_edges(job->ctx, job->plan.search);
  job->offsets[0] = 0;
  for (int64_t i = 0; i < queries; i++)
    job->offsets[i + 1] = sure_size_add(job->offsets[i], job->offsets[i + 1]);
  return SURE_OK;
}

/* How many neighbours each query of a cloud has, if no radius limits them. */
SURE_INLINE int64_t nearest_count(const sure_search_plan *plan, int64_t cloud) {
  return sure_min(plan->search->k, sure_visible_points(plan, cloud) - plan->search->skip_same);
}

/* How many hits a query collects, before any subsampling. */
SURE_INLINE int64_t hit_count_of(const search_job *job, int64_t cloud, int64_t row) {
  return job->offsets ? job->offsets[row + 1] - job->offsets[row]
                      : nearest_count(&job->plan, cloud);
}

/* Where a query's row starts in the result. */
SURE_INLINE int64_t row_start(const search_job *job, int64_t cloud, int64_t row) {
  const sure_search *search = job->plan.search;
  if (job->padded)
    return row * search->k;
  if (job->offsets)
    return job->offsets[row];
  return job->first_edge[cloud] +
         (row - search->queries.clouds.start[cloud]) * nearest_count(&job->plan, cloud);
}

/* A row falls short of what was `counted` only if the points change during the call. It is then
 * padded. */
SURE_INLINE void write_row(const search_job *job, const packet *p, int lane, int64_t at,
                           int64_t counted, neighbor_list found) {
  const int64_t k = job->plan.search->k;
  if (found.count > k)
    subsample_ranks(&found, k);
  store_indices(p, &found, job->index, job->int32, at, job->padded ? k : counted);
  if (job->distance)
    store_distances(p, lane, &found, job->distance + at, k, job->padding);
}

/* Queries are in spatial order, so their rows are scattered in memory. */
SURE_INLINE void prefetch_row(const search_job *job, int64_t at, int64_t count) {
  const int64_t size = job->int32 ? sizeof(int32_t) : sizeof(int64_t);
  const char *index = (const char *)job->index + at * size;
  __builtin_prefetch(index, 1);
  __builtin_prefetch(index + sure_min(count * size, 2 * (int64_t)SURE_CACHE_LINE) - 1, 1);
  if (job->distance)
    __builtin_prefetch(job->distance + at, 1);
}

static void fill_from_hit_list(const search_job *job, workspace *w, int64_t number,
                               int64_t max_hits, const int64_t *at, const int64_t *counts) {
  const bool cached = is_cached(job, number);
  if (!cached)
    list_hits(w, max_hits);
  const sure_uint *hit_list =
      cached ? job->hit_cache + job->cache_entries[number].first : w->hits.hit_list;
  const int64_t length = cached ? job->cache_entries[number].length : w->hits.hit_list_length;
  for (int lane = 0; lane < w->queries.lanes; lane++) {
    hits_of_lane(hit_list, length, lane, w->index);
    const int64_t count = cached ? counts[lane] : sure_min(counts[lane], w->hits.count[lane]);
    write_row(job, &w->queries, lane, at[lane], counts[lane],
              (neighbor_list){w->index, NULL, count});
  }
}

static void fill_from_top_k(const search_job *job, workspace *w, int64_t max_hits,
                            const int64_t *at, const int64_t *counts) {
  const bool by_index = job->plan.search->selection == SURE_SELECT_FIRST;
  collector *hits = &w->hits;
  if (by_index)
    w->index_guess = search_lowest_indices(hits, &w->queries, max_hits, w->index_guess);
  else
    search_packet(hits, &w->queries, TOP_K_BY_DISTANCE, max_hits);
  if (w->queries.pace.stopped)
    return;
  sure_real *distance = job->distance && !by_index ? (sure_real *)hits->pending_d2 : NULL;
  unpack_best(hits, &w->queries, w->index, distance);
  for (int lane = 0; lane < w->queries.lanes; lane++) {
    const int64_t first = lane * hits->size;
    write_row(job, &w->queries, lane, at[lane], counts[lane],
              (neighbor_list){w->index + first, distance ? distance + first : NULL,
                              sure_min(counts[lane], hits->count[lane])});
  }
}

static void fill_packets(const void *arg, int64_t begin, int64_t end, int worker) {
  const search_job *job = arg;
  workspace w;
  packet *p = &w.queries;
  open_workspace(job, begin, worker, &w);
  for (int64_t number = begin; number < end && !p->pace.stopped; number++) {
    load_packet(p, number);
    int64_t at[SURE_LANES], counts[SURE_LANES], max_hits = 0;
    for (int lane = 0; lane < p->lanes; lane++) {
      at[lane] = row_start(job, p->cloud, p->row[lane]);
      counts[lane] = hit_count_of(job, p->cloud, p->row[lane]);
      max_hits = sure_max(max_hits, counts[lane]);
      if (counts[lane] > 0)
        prefetch_row(job, at[lane], counts[lane]);
    }
    if (max_hits == 0)
      for (int lane = 0; job->padded && lane < p->lanes; lane++)
        write_row(job, p, lane, at[lane], 0, (neighbor_list){w.index, NULL, 0});
    else if (is_cached(job, number) || lists_hits(job, p))
      fill_from_hit_list(job, &w, number, max_hits, at, counts);
    else
      fill_from_top_k(job, &w, max_hits, at, counts);
  }
}

static sure_status fill_pass(search_job *job) {
  const sure_search *search = job->plan.search;
  int64_t max_hits = job->offsets ? 0 : sure_min(search->k, job->plan.max_points);
  for (int64_t i = 0; job->offsets && i < search->queries.rows.shape[0]; i++)
    max_hits = sure_max(max_hits, job->offsets[i + 1] - job->offsets[i]);
  const bool always_lists = job->may_list_hits && job->plan.strategy != SURE_KD_SEARCH;
  return run_pass(job, always_lists ? 0 : max_hits, fill_packets);
}

static sure_status start_job(sure_context *ctx, const sure_search *search, bool padded,
                             search_job *job) {
  const bool by_index = search->selection == SURE_SELECT_FIRST;
  *job = (search_job){.ctx = ctx};
  SURE_TRY(sure_plan_search(ctx, search, SURE_LANES, padded, &job->plan));
  job->may_list_hits = by_index && job->plan.max_points <= SURE_SMALL_CLOUD &&
                       (job->plan.strategy != SURE_KD_SEARCH || job->plan.adaptive);
  return SURE_OK;
}

static sure_status fill_rows(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                             const sure_tensor *distance, double padding) {
  search_job job;
  SURE_TRY(start_job(ctx, search, true, &job));
  if (job.plan.one_nearest)
    return find_nearest(ctx, &job.plan, index, distance, padding);
  job.padded = true;
  job.int32 = index->dtype == SURE_I32;
  job.index = index->data;
  job.distance = distance ? distance->data : NULL;
  job.padding = (sure_real)padding;
  job.plan.packet_ns += (double)(search->k - sure_min(search->k, job.plan.max_points)) * SURE_LANES;
  if (search->selection == SURE_SELECT_STRIDED)
    SURE_TRY(count_pass(&job));
  return fill_pass(&job);
}

static sure_status count_edges(sure_context *ctx, const sure_search *search, void **state,
                               int64_t *count) {
  const sure_clouds *clouds = &search->queries.clouds;
  search_job *job;
  SURE_TRY(SURE_SCRATCH(ctx, job, 1));
  SURE_TRY(start_job(ctx, search, false, job));
  *state = job;
  if (search->selection == SURE_SELECT_FIRST) {
    SURE_TRY(count_pass(job));
    *count = job->offsets[search->queries.rows.shape[0]];
    return SURE_OK;
  }
  SURE_TRY(SURE_SCRATCH(ctx, job->first_edge, clouds->count));
  *count = 0;
  for (int64_t c = 0; c < clouds->count; c++) {
    job->first_edge[c] = *count;
    *count = sure_size_add(*count, sure_cloud_size(clouds, c) * nearest_count(&job->plan, c));
  }
  return SURE_OK;
}

/* Fills the row of the edge list that holds each edge's query. */
static void write_queries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const search_job *job = arg;
  const sure_clouds *clouds = &job->plan.search->queries.clouds;
  int64_t cloud = sure_last_at_most(clouds->start, clouds->count, begin);
  int64_t *to = job->edge_queries + row_start(job, cloud, begin);
  for (int64_t row = begin; row < end; row++) {
    cloud += row == clouds->start[cloud + 1];
    const int64_t count = hit_count_of(job, cloud, row);
    store_int64(to, row, NULL, count);
    to += count;
  }
}

static sure_status list_edges(sure_context *ctx, void *state, int64_t *queries,
                              int64_t *neighbors) {
  search_job *job = state;
  const sure_search *search = job->plan.search;
  job->index = neighbors;
  job->edge_queries = queries;
  SURE_TRY(fill_pass(job));
  const double row_ns = 3 + 0.5 * (double)sure_min(search->k, job->plan.max_points);
  return sure_parallel_for(ctx, search->queries.rows.shape[0], row_ns, write_queries, job);
}

const sure_neighbors_kernels SURE_VARIANT(neighbors) = {
    .fill_rows = fill_rows, .count_edges = count_edges, .list_edges = list_edges};
