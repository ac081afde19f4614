/* Farthest point sampling on the CPU. Each step computes
 *
 *   distance[j] = min(distance[j], |x[j] - sample|^2)
 *   sample      = x[argmax_j distance[j]], the lowest j on a tie
 *
 * by one of three strategies, which give the same samples:
 *
 *   scan_clouds    a thread per cloud updates every point
 *   prune_clouds   a thread per cloud updates only the k-d tree leaves that can change
 *   parallel_scan  all threads share each step of one large cloud
 *
 * With threads to spare, they also share the first steps of a pruned cloud (share_first_steps).
 */
#include "ops/sampling/cpu/blocks.inc"
#include "ops/sampling/cpu/buckets.inc"
#include "ops/sampling/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { POLL_EVERY = 1 << 15 /* Blocks times axes. */ };
#define PARALLEL_SCAN_NS 40e3

/* A pruned cloud that has `taken` samples, and takes `next` now. */
typedef struct {
  buckets cloud;
  int64_t taken;
  candidate next;
} progress;

typedef struct {
  sure_context *ctx;
  const sure_fps_problem *problem;
  const sure_kd_tree *tree; /* NULL to scan every point. */
  sure_real *memory;        /* `worker_length` for each worker. */
  int64_t worker_length;
  const progress *started; /* NULL, or for each cloud; then `memory` is for each cloud too. */
} cloud_job;

SURE_INLINE const sure_real *points_of(const sure_fps_problem *problem,
                                       const sure_fps_cloud *cloud) {
  return (const sure_real *)problem->points.data + cloud->first_row * problem->points.shape[1];
}

SURE_INLINE void store_sample(const sure_tensor *out, const sure_fps_cloud *cloud, int64_t i,
                              int64_t row) {
  const int64_t offset = (cloud->first_sample + i) * out->stride[0];
  if (out->dtype == SURE_I64)
    ((int64_t *)out->data)[offset] = cloud->base + row;
  else
    ((int32_t *)out->data)[offset] = (int32_t)(cloud->base + row);
}

/* Fills blocks [begin, end) with a cloud's points, in row order. */
SURE_INLINE void fill_blocks(sure_real *blocks, int64_t begin, int64_t end, const sure_real *points,
                             int64_t size, int64_t width) {
  for (int64_t b = begin; b < end; b++)
    fill_block(blocks + b * block_length(width), points + b * BLOCK * width, width, 1,
               sure_min(BLOCK, size - b * BLOCK), width);
}

static progress start_pruning(const cloud_job *job, const sure_fps_cloud *cloud,
                              sure_real *memory) {
  return (progress){
      .cloud = build_buckets(job->tree, sure_kd_root(job->tree, cloud->batch_entry), memory),
      .next = {SURE_REAL_TOP, sure_fps_start(job->problem->draws, cloud)}};
}

SURE_INLINE void sample_cloud(const cloud_job *job, int64_t c, int worker, int64_t width,
                              bool pruned) {
  const sure_fps_cloud *cloud = &job->problem->clouds[c];
  const sure_real *points = points_of(job->problem, cloud);
  const int64_t blocks = sure_ceil_div(cloud->size, BLOCK);
  sure_real *memory = job->memory + (job->started ? c : worker) * job->worker_length;
  progress start = {.next = {SURE_REAL_TOP, sure_fps_start(job->problem->draws, cloud)}};
  if (pruned)
    start = job->started ? job->started[c] : start_pruning(job, cloud, memory);
  else
    fill_blocks(memory, 0, blocks, points, cloud->size, width);
  candidate next = start.next;
  sure_real in_registers[3];
  sure_real *sample = width == 3 ? in_registers : memory + job->worker_length - width;
  for (int64_t a = 0; pruned && a < width; a++)
    sample[a] = points[next.row * width + a];
  for (int64_t i = start.taken, visited = 0; i < cloud->count; i++) {
    store_sample(&job->problem->out, cloud, i, next.row);
    /* Once every point is at distance 0, every later sample is the first row. */
    if (next.distance > 0 && i + 1 < cloud->count) {
      next = pruned ? next_by_buckets(&start.cloud, sample, width, &visited)
                    : scan_blocks(memory, 0, blocks, points + next.row * width, width);
      visited += pruned ? 0 : blocks;
    }
    if (++visited * width > POLL_EVERY) {
      if (sure_cancelled(job->ctx, worker))
        return;
      visited = 0;
    }
  }
}

SURE_INLINE void sample_clouds(const cloud_job *job, int64_t begin, int64_t end, int worker,
                               bool pruned) {
  const int64_t width = job->problem->points.shape[1];
  for (int64_t c = begin; c < end; c++) {
    if (width == 3)
      sample_cloud(job, c, worker, 3, pruned);
    else
      sample_cloud(job, c, worker, width, pruned);
  }
}

static void scan_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  sample_clouds(arg, begin, end, worker, false);
}

static void prune_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  sample_clouds(arg, begin, end, worker, true);
}

/* The cost model, in nanoseconds. It affects only the choice of strategy. */
static double scan_ns(int64_t size, int64_t width) {
  return 25 + (double)sure_round_up(size, BLOCK) * (double)(width + 1) * 0.3 / SURE_LANES;
}

static double building_ns(int64_t size, int64_t width) {
  return 300 + (double)size * (double)(width + 1) * (1 + tree_depth(size)) * 1.8 / SURE_LANES;
}

/* For points that fill a space of this `dimension`. The first samples reach most blocks, and later
 * ones a few that grow with it. */
static double pruning_ns(int64_t size, int64_t samples, int64_t width, int64_t dimension) {
  const double growth = (double)(1 << sure_min(dimension, 30)) / 8;
  return building_ns(size, width) + 12 * growth * scan_ns(size, width) +
         (double)samples * (30 + 3 * tree_depth(size) + (1 + growth) * scan_ns(BLOCK, width));
}

typedef struct {
  const sure_real *points, *sample; /* Without a sample, the blocks are filled. */
  int64_t size, width;
  sure_real *blocks;
  candidate *best; /* Of each worker. */
} parallel_scan_job;

SURE_INLINE candidate farther(candidate a, candidate b) {
  return a.distance > b.distance || (a.distance == b.distance && a.row < b.row) ? a : b;
}

static void scan_part(const void *arg, int64_t begin, int64_t end, int worker) {
  const parallel_scan_job *job = arg;
  if (!job->sample)
    fill_blocks(job->blocks, begin, end, job->points, job->size, job->width);
  else
    job->best[worker] =
        farther(scan_blocks(job->blocks, begin, end, job->sample, job->width), job->best[worker]);
}

static sure_status parallel_scan(sure_context *ctx, const sure_fps_problem *problem,
                                 const sure_fps_cloud *cloud) {
  const int64_t width = problem->points.shape[1], blocks = sure_ceil_div(cloud->size, BLOCK);
  const double block_ns = scan_ns(cloud->size, width) / (double)blocks;
  const int workers = sure_workers(ctx, blocks, block_ns);
  parallel_scan_job job = {
      .points = points_of(problem, cloud), .size = cloud->size, .width = width};
  SURE_SCRATCH_SCOPE(ctx);
  SURE_TRY(SURE_SCRATCH(ctx, job.blocks, sure_size_mul(blocks, block_length(width))));
  SURE_TRY(SURE_SCRATCH(ctx, job.best, workers));
  SURE_TRY(sure_parallel_for(ctx, blocks, 4 * block_ns, scan_part, &job));
  candidate next = {SURE_REAL_TOP, sure_fps_start(problem->draws, cloud)};
  for (int64_t i = 0; i < cloud->count; i++) {
    store_sample(&problem->out, cloud, i, next.row);
    if (i % POLL_EVERY == 0)
      SURE_TRY(sure_poll(ctx));
    if (next.distance == 0 || i + 1 == cloud->count)
      continue;
    job.sample = job.points + next.row * width;
    next = (candidate){0, 0};
    for (int w = 0; w < workers; w++)
      job.best[w] = next;
    SURE_TRY(sure_parallel_for(ctx, blocks, block_ns, scan_part, &job));
    for (int w = 0; w < workers; w++)
      next = farther(job.best[w], next);
  }
  return SURE_OK;
}

typedef struct {
  _Alignas(SURE_CACHE_LINE) candidate best;
  int64_t visited;
} worker_result;

typedef struct {
  const buckets *cloud;
  const sure_real *sample;
  int64_t width;
  worker_result *results;
} shared_step;

/* An item is a wide node of the bottom level. */
static void update_part(const void *arg, int64_t begin, int64_t end, int worker) {
  const shared_step *step = arg;
  worker_result *result = &step->results[worker];
  for (int64_t number = begin; number < end; number++) {
    const tree_candidate found =
        update_leaves(step->cloud, wide_node_at(step->cloud, 0, number, step->width), step->sample,
                      step->width, &result->visited);
    result->best =
        farther((candidate){found.distance, step->cloud->rows[found.position]}, result->best);
  }
}

/* All threads take a pruned cloud's samples together, for as long as a step updates enough blocks.
 * In many dimensions that is to the end. The upper levels stay infinite, so the first step of
 * prune_clouds computes them. */
static sure_status share_first_steps(const cloud_job *job, const sure_fps_cloud *cloud,
                                     progress *state) {
  sure_context *ctx = job->ctx;
  const int64_t width = job->tree->width, nodes = wide_nodes_at_depth(tree_depth(cloud->size));
  const double full_ns = scan_ns(cloud->size, width), node_ns = full_ns / (double)nodes;
  const int workers = sure_workers(ctx, nodes, node_ns);
  shared_step step = {.cloud = &state->cloud, .width = width};
  SURE_SCRATCH_SCOPE(ctx);
  SURE_TRY(SURE_SCRATCH(ctx, step.results, workers));
  for (double mean_ns = full_ns;
       mean_ns > PARALLEL_SCAN_NS && state->taken + 1 < cloud->count && state->next.distance > 0;) {
    store_sample(&job->problem->out, cloud, state->taken++, state->next.row);
    step.sample = points_of(job->problem, cloud) + state->next.row * width;
    memset(step.results, 0, (size_t)workers * sizeof *step.results);
    SURE_TRY(sure_parallel_for(ctx, nodes, node_ns, update_part, &step));
    state->next = (candidate){0, 0};
    int64_t visited = 0;
    for (int w = 0; w < workers; w++) {
      state->next = farther(step.results[w].best, state->next);
      visited += step.results[w].visited;
    }
    mean_ns += (scan_ns(visited * BLOCK, width) - mean_ns) / 8;
  }
  return SURE_OK;
}

static sure_status start_together(cloud_job *job) {
  const sure_fps_problem *problem = job->problem;
  progress *started;
  SURE_TRY(SURE_SCRATCH(job->ctx, started, problem->cloud_count));
  for (int64_t c = 0; c < problem->cloud_count; c++) {
    started[c] = start_pruning(job, &problem->clouds[c], job->memory + c * job->worker_length);
    SURE_TRY(share_first_steps(job, &problem->clouds[c], &started[c]));
  }
  job->started = started;
  return SURE_OK;
}

static sure_status take_samples(sure_context *ctx, const sure_fps_problem *problem) {
  const int64_t width = problem->points.shape[1], count = problem->cloud_count;
  const bool wide = width > SURE_KD_SURFACE_WIDTH;
  int64_t largest = 0;
  double scanned = 0, pruned = 0, on_surface = 0, building = 0;
  for (int64_t c = 0; c < count; c++) {
    const int64_t size = problem->clouds[c].size,
                  samples = sure_min(problem->clouds[c].count, size);
    largest = sure_max(largest, size);
    scanned += (double)samples * scan_ns(size, width);
    pruned += pruning_ns(size, samples, width, width);
    if (wide) {
      on_surface += pruning_ns(size, samples, width, SURE_KD_SURFACE_WIDTH);
      building += building_ns(size, width);
    }
  }

  const bool prune = pruned < scanned ||
                     (wide && on_surface < scanned &&
                      sure_kd_worth_trying(&problem->points, problem->batch, building / scanned));
  const bool share = 2 * count <= ctx->threads && scan_ns(largest, width) > PARALLEL_SCAN_NS;
  if (share && !prune) {
    for (int64_t c = 0; c < count; c++)
      SURE_TRY(parallel_scan(ctx, problem, &problem->clouds[c]));
    return SURE_OK;
  }
  sure_kd_tree tree;
  if (prune)
    SURE_TRY(
        sure_kd_build(ctx, "src", &problem->points, problem->batch, SURE_REAL_DTYPE, BLOCK, &tree));
  const double cloud_ns = fmin(pruned, scanned) / (double)count;
  const bool together = share && wide;
  /* A worker's memory ends with the coordinates of its last sample. */
  const int64_t length = prune ? buckets_length(largest, width)
                               : sure_size_mul(sure_ceil_div(largest, BLOCK), block_length(width));
  cloud_job job = {.ctx = ctx,
                   .problem = problem,
                   .tree = prune ? &tree : NULL,
                   .worker_length = sure_size_add(length, sure_round_up(width, BLOCK))};
  SURE_TRY(SURE_SCRATCH(
      ctx, job.memory,
      sure_size_mul(job.worker_length, together ? count : sure_workers(ctx, count, cloud_ns))));
  if (together)
    SURE_TRY(start_together(&job));
  return sure_parallel_for(ctx, count, cloud_ns, prune ? prune_clouds : scan_clouds, &job);
}

const sure_fps_kernels SURE_VARIANT(fps) = {.sample = take_samples};
