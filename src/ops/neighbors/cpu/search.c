/* The passes of a search. A task owns whole packets, and so the rows of their queries.
 *
 * Where the size of a row depends on the data, a first pass counts. Over small clouds it also
 * records what it found, as far as a fixed budget lasts, and the second pass only writes that. */
#include "ops/neighbors/cpu/results.h"
#include "ops/neighbors/cpu/walks.h"
#include "runtime/memory.h"

enum { ARCHIVE_BYTES = 1 << 20 }; /* The budget, besides twice the size of the input. */

typedef struct {
  int64_t first, length; /* In the archive. The length is -1 if it did not fit. */
} shelf;

/* What the workers of the first pass add up, atomically. */
typedef struct {
  int64_t archived, members;
} totals;

typedef struct {
  sure_context *ctx;
  sure_plan plan;
  bool records; /* Whether balls are searched with RECORD rather than KEEP_LOWEST. */

  /* Each worker's memory. */
  char *memory;
  int64_t worker_bytes, keys, record_length;

  /* From the first pass. */
  int64_t *offsets; /* [queries + 1]: query i has offsets[i + 1] - offsets[i] members. */
  shelf *shelves;   /* [packets] */
  sure_uint *archive;
  int64_t archive_length;
  totals *so_far;

  /* The result. Without `padded`, its rows are as long as they need to be. */
  bool padded, narrow;
  int64_t *first_edge; /* For each cloud of queries, if no pass counts. */
  void *index;
  sure_real *distance, padding;
  int64_t *edge_queries;
} search_job;

typedef struct {
  packet queries;
  collector seen;
  sure_int *index, guess;
} workspace;

SURE_INLINE void *carve(char *memory, int64_t *used, int64_t count, int64_t size) {
  void *start = memory ? memory + *used : NULL;
  const int64_t bytes = sure_min(sure_size_mul(count, size), SURE_MAX_ELEMENTS);
  *used += sure_round_up(bytes, SURE_CACHE_LINE);
  return start;
}

/* Returns the bytes that it takes. `memory` may be NULL, to ask just that. */
static int64_t lay_out(const search_job *job, char *memory, workspace *w) {
  const int64_t keys = job->keys;
  int64_t used = 0;
  w->queries.query = carve(memory, &used, job->plan.width, sizeof(sure_vec));
  w->seen.waiting_d2 = carve(memory, &used, keys + BLOCK, sizeof(sure_vec));
  w->seen.waiting_index = carve(memory, &used, keys + BLOCK, sizeof(sure_int));
  w->seen.best = carve(memory, &used, keys * SURE_KEY_PARTS, sizeof(sure_key));
  w->seen.batch = carve(memory, &used, keys * SURE_KEY_PARTS, sizeof(sure_key));
  w->seen.record = carve(memory, &used, job->record_length + SURE_LANES, sizeof(sure_uint));
  w->index = carve(memory, &used, sure_max(keys * SURE_LANES, job->record_length) + SURE_LANES,
                   sizeof(sure_int));
  return used;
}

static void open_workspace(const search_job *job, int64_t first_packet, int worker, workspace *w) {
  const sure_plan *plan = &job->plan;
  (void)lay_out(job, job->memory + worker * job->worker_bytes, w);
  w->guess = NO_INDEX;
  w->queries.plan = plan;
  w->queries.width = plan->width;
  w->queries.cloud =
      sure_last_at_most(plan->first_packet, plan->search->queries.clouds.count, first_packet);
  w->queries.pace = (sure_pacer){.ctx = job->ctx, .worker = worker};
}

/* Runs `task` over the packets, with room to keep `most` keys for each lane. */
static sure_status run_pass(search_job *job, int64_t most, sure_task task) {
  const sure_plan *plan = &job->plan;
  workspace unplaced;
  job->keys = most > 0 ? network_size(most) : 0;
  job->record_length = job->records ? plan->largest : 0;
  job->worker_bytes = lay_out(job, NULL, &unplaced);
  const int workers = sure_workers(job->ctx, plan->packets, plan->packet_ns);
  SURE_SCRATCH_SCOPE(job->ctx);
  SURE_TRY(SURE_SCRATCH(job->ctx, job->memory, sure_size_mul(workers, job->worker_bytes)));
  return sure_parallel_for(job->ctx, plan->packets, plan->packet_ns, task, job);
}

static void record_members(workspace *w, int64_t k) {
  walk(&w->seen, &w->queries, RECORD, k);
  memset(w->seen.record + w->seen.recorded, 0, sizeof(sure_ivec));
}

static void shelve(const search_job *job, const collector *seen, int64_t number) {
  const int64_t length = sure_round_up(seen->recorded, SURE_LANES);
  const int64_t first = __atomic_fetch_add(&job->so_far->archived, length, __ATOMIC_RELAXED);
  const bool fits = first + length <= job->archive_length;
  job->shelves[number] = (shelf){first, fits ? length : -1};
  if (fits)
    memcpy(job->archive + first, seen->record, (size_t)length * sizeof *job->archive);
}

static void count_packets(const void *arg, int64_t begin, int64_t end, int worker) {
  const search_job *job = arg;
  const sure_search *search = job->plan.search;
  workspace w;
  packet *p = &w.queries;
  open_workspace(job, begin, worker, &w);
  const int64_t room = SURE_MAX_EDGES - __atomic_load_n(&job->so_far->members, __ATOMIC_RELAXED);
  int64_t members = 0;
  for (int64_t number = begin; number < end && members <= room && !p->pace.stopped; number++) {
    load_packet(p, number);
    const int64_t cap =
        search->pick == SURE_PICK_SPREAD ? p->point_count : sure_min(search->k, p->point_count);
    if (cap > 0 && job->records) {
      record_members(&w, cap);
      shelve(job, &w.seen, number);
    } else if (cap > 0) {
      walk(&w.seen, p, COUNT, cap);
    }
    for (int lane = 0; lane < p->lanes; lane++) {
      const int64_t count = cap > 0 ? w.seen.count[lane] : 0;
      job->offsets[p->row[lane] + 1] = count;
      members += job->padded ? 0 : count;
    }
  }
  __atomic_fetch_add(&job->so_far->members, members, __ATOMIC_RELAXED);
}

static sure_status open_archive(search_job *job) {
  const sure_plan *plan = &job->plan;
  const sure_search *search = plan->search;
  const int64_t input = sure_size_add(sure_numel(&search->queries.rows),
                                      search->on_itself ? 0 : sure_numel(&search->points.rows));
  job->archive_length = sure_min(2 * input + ARCHIVE_BYTES / (int64_t)sizeof *job->archive,
                                 sure_size_mul(plan->packets, plan->largest + SURE_LANES));
  SURE_TRY(SURE_SCRATCH(job->ctx, job->shelves, plan->packets));
  return SURE_SCRATCH(job->ctx, job->archive, job->archive_length);
}

static sure_status count_members(search_job *job) {
  const int64_t queries = job->plan.search->queries.rows.shape[0];
  SURE_TRY(SURE_SCRATCH(job->ctx, job->offsets, queries + 1));
  if (job->records)
    SURE_TRY(open_archive(job));
  totals counted = {0};
  job->so_far = &counted;
  const sure_status status = run_pass(job, 0, count_packets);
  job->so_far = NULL;
  SURE_TRY(status);
  if (counted.members > SURE_MAX_EDGES)
    return sure_refuse_edges(job->ctx, job->plan.search);
  job->offsets[0] = 0;
  for (int64_t i = 0; i < queries; i++)
    job->offsets[i + 1] = sure_size_add(job->offsets[i], job->offsets[i + 1]);
  return SURE_OK;
}

/* How many neighbours each query of a cloud has, if no radius limits them. */
SURE_INLINE int64_t nearest_count(const sure_plan *plan, int64_t cloud) {
  return sure_min(plan->search->k, sure_visible_points(plan, cloud) - plan->search->skip_same);
}

/* The most members that a query of this cloud keeps while searching. */
SURE_INLINE int64_t members_of(const search_job *job, int64_t cloud, int64_t row) {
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

SURE_INLINE void write_row(const search_job *job, const packet *p, int lane, int64_t at,
                           findings found) {
  const int64_t k = job->plan.search->k;
  if (found.count > k)
    spread_evenly(&found, k);
  store_indices(p, &found, job->index, job->narrow, at, job->padded ? k : found.count);
  if (job->distance)
    store_distances(p, lane, &found, job->distance + at, k, job->padding);
}

/* Rows are written in spatial order, which is no order in memory. */
SURE_INLINE void prefetch_row(const search_job *job, int64_t at, int64_t count) {
  const int64_t size = job->narrow ? sizeof(int32_t) : sizeof(int64_t);
  const char *index = (const char *)job->index + at * size;
  __builtin_prefetch(index, 1);
  __builtin_prefetch(index + sure_min(count * size, 2 * (int64_t)SURE_CACHE_LINE) - 1, 1);
  if (job->distance)
    __builtin_prefetch(job->distance + at, 1);
}

/* `counts` bound the rows. Only a caller that changes the points during the call can leave a row
 * short of its count. */
static void fill_from_record(const search_job *job, workspace *w, int64_t number, int64_t most,
                             const int64_t *at, const int64_t *counts) {
  const bool shelved = job->shelves && job->shelves[number].length >= 0;
  if (!shelved)
    record_members(w, most);
  const sure_uint *record = shelved ? job->archive + job->shelves[number].first : w->seen.record;
  const int64_t length = shelved ? job->shelves[number].length : w->seen.recorded;
  for (int lane = 0; lane < w->queries.lanes; lane++) {
    replay(record, length, lane, w->index);
    const int64_t count = shelved ? counts[lane] : sure_min(counts[lane], w->seen.count[lane]);
    write_row(job, &w->queries, lane, at[lane], (findings){w->index, NULL, count});
  }
}

static void fill_from_keys(const search_job *job, workspace *w, int64_t most, const int64_t *at,
                           const int64_t *counts) {
  const bool by_index = job->plan.search->pick == SURE_PICK_FIRST;
  collector *seen = &w->seen;
  if (by_index)
    w->guess = walk_lowest(seen, &w->queries, most, w->guess);
  else
    walk(seen, &w->queries, KEEP_NEAREST, most);
  if (w->queries.pace.stopped)
    return;
  sure_real *distance = job->distance && !by_index ? (sure_real *)seen->waiting_d2 : NULL;
  unpack_best(seen, &w->queries, w->index, distance);
  for (int lane = 0; lane < w->queries.lanes; lane++) {
    const int64_t first = lane * seen->size;
    write_row(job, &w->queries, lane, at[lane],
              (findings){w->index + first, distance ? distance + first : NULL,
                         sure_min(counts[lane], seen->count[lane])});
  }
}

static void fill_packets(const void *arg, int64_t begin, int64_t end, int worker) {
  const search_job *job = arg;
  workspace w;
  packet *p = &w.queries;
  open_workspace(job, begin, worker, &w);
  for (int64_t number = begin; number < end && !p->pace.stopped; number++) {
    load_packet(p, number);
    int64_t at[SURE_LANES], counts[SURE_LANES], most = 0;
    for (int lane = 0; lane < p->lanes; lane++) {
      at[lane] = row_start(job, p->cloud, p->row[lane]);
      counts[lane] = members_of(job, p->cloud, p->row[lane]);
      most = sure_max(most, counts[lane]);
      if (counts[lane] > 0)
        prefetch_row(job, at[lane], counts[lane]);
    }
    if (most == 0)
      for (int lane = 0; job->padded && lane < p->lanes; lane++)
        write_row(job, p, lane, at[lane], (findings){w.index, NULL, 0});
    else if (job->records)
      fill_from_record(job, &w, number, most, at, counts);
    else
      fill_from_keys(job, &w, most, at, counts);
  }
}

static sure_status fill(search_job *job) {
  const sure_search *search = job->plan.search;
  int64_t most = job->offsets ? 0 : sure_min(search->k, job->plan.largest);
  for (int64_t i = 0; job->offsets && i < search->queries.rows.shape[0]; i++)
    most = sure_max(most, job->offsets[i + 1] - job->offsets[i]);
  return run_pass(job, job->records ? 0 : most, fill_packets);
}

static sure_status start_job(sure_context *ctx, const sure_search *search, bool distances,
                             search_job *job) {
  const bool by_index = search->pick == SURE_PICK_FIRST;
  *job = (search_job){.ctx = ctx};
  SURE_TRY(sure_make_plan(ctx, search, SURE_LANES, distances && by_index, &job->plan));
  job->records =
      by_index && job->plan.walk != SURE_WALK_TREE && job->plan.largest <= SURE_SMALL_CLOUD;
  return SURE_OK;
}

static sure_status fill_rows(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                             const sure_tensor *distance, double padding) {
  search_job job;
  SURE_TRY(start_job(ctx, search, distance, &job));
  job.padded = true;
  job.narrow = index->dtype == SURE_I32;
  job.index = index->data;
  job.distance = distance ? distance->data : NULL;
  job.padding = (sure_real)padding;
  job.plan.packet_ns += (double)(search->k - sure_min(search->k, job.plan.largest)) * SURE_LANES;
  if (search->pick == SURE_PICK_SPREAD)
    SURE_TRY(count_members(&job));
  return fill(&job);
}

static sure_status count_edges(sure_context *ctx, const sure_search *search, void **state,
                               int64_t *count) {
  const sure_clouds *clouds = &search->queries.clouds;
  search_job *job;
  SURE_TRY(SURE_SCRATCH(ctx, job, 1));
  SURE_TRY(start_job(ctx, search, false, job));
  *state = job;
  if (search->pick == SURE_PICK_FIRST) {
    SURE_TRY(count_members(job));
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

static void write_queries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const search_job *job = arg;
  const sure_clouds *clouds = &job->plan.search->queries.clouds;
  int64_t cloud = sure_last_at_most(clouds->start, clouds->count, begin);
  int64_t *to = job->edge_queries + row_start(job, cloud, begin);
  for (int64_t row = begin; row < end; row++) {
    cloud += row == clouds->start[cloud + 1];
    const int64_t count = members_of(job, cloud, row);
    store_words(to, row, NULL, count);
    to += count;
  }
}

static sure_status list_edges(sure_context *ctx, void *state, int64_t *queries,
                              int64_t *neighbors) {
  search_job *job = state;
  const sure_search *search = job->plan.search;
  job->index = neighbors;
  job->edge_queries = queries;
  SURE_TRY(fill(job));
  const double row_ns = 3 + 0.5 * (double)sure_min(search->k, job->plan.largest);
  return sure_parallel_for(ctx, search->queries.rows.shape[0], row_ns, write_queries, job);
}

const sure_neighbors_kernels SURE_VARIANT(neighbors) = {
    .fill_rows = fill_rows, .count_edges = count_edges, .list_edges = list_edges};
