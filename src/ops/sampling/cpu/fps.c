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
 */
#include "ops/sampling/cpu/blocks.inc"
#include "ops/sampling/cpu/buckets.inc"
#include "ops/sampling/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { MAX_PRUNED_WIDTH = 8, POLL_EVERY = 1 << 15 /* Blocks times axes. */ };
#define PARALLEL_SCAN_NS 40e3

typedef struct {
  sure_context *ctx;
  const sure_fps_problem *problem;
  const sure_kd_tree *tree; /* NULL to scan every point. */
  sure_real *memory;        /* `worker_length` for each worker. */
  int64_t worker_length;
} cloud_job;

SURE_INLINE const sure_real *points_of(const sure_fps_problem *problem,
                                       const sure_fps_cloud *cloud) {
  return (const sure_real *)problem->points.data + cloud->first_row * problem->points.shape[1];
}

SURE_INLINE void store_sample(const sure_tensor *out, const sure_fps_cloud *cloud, int64_t i,
                              int64_t row) {
  const int64_t offset = (cloud->first_sample + i) * out->stride[0];
  if (out->dtype == SURE_I64)
    ((int64_t *)out->data)[offset] = cloud->first_row + row;
  else
    ((int32_t *)out->data)[offset] = (int32_t)(cloud->first_row + row);
}

/* Fills blocks [begin, end) with a cloud's points, in row order. */
SURE_INLINE void fill_blocks(sure_real *blocks, int64_t begin, int64_t end, const sure_real *points,
                             int64_t size, int64_t width) {
  for (int64_t b = begin; b < end; b++)
    fill_block(blocks + b * block_length(width), points + b * BLOCK * width, width, 1,
               sure_min(BLOCK, size - b * BLOCK), width);
}

SURE_INLINE void sample_cloud(const cloud_job *job, const sure_fps_cloud *cloud, int worker,
                              int64_t width, bool pruned) {
  const sure_real *points = points_of(job->problem, cloud);
  const int64_t blocks = sure_ceil_div(cloud->size, BLOCK);
  sure_real *memory = job->memory + worker * job->worker_length;
  buckets cloud_buckets;
  sure_real sample[MAX_PRUNED_WIDTH];
  for (int64_t a = 0; pruned && a < width; a++)
    sample[a] = points[cloud->start * width + a];
  if (pruned)
    cloud_buckets = build_buckets(job->tree, sure_kd_root(job->tree, cloud->batch_entry), memory);
  else
    fill_blocks(memory, 0, blocks, points, cloud->size, width);
  candidate next = {SURE_REAL_TOP, cloud->start};
  for (int64_t i = 0, visited = 0; i < cloud->count; i++) {
    store_sample(&job->problem->out, cloud, i, next.row);
    /* Once every point is at distance 0, every later sample is the first row. */
    if (next.distance > 0 && i + 1 < cloud->count) {
      next = pruned ? next_by_buckets(&cloud_buckets, sample, width, &visited)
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
      sample_cloud(job, &job->problem->clouds[c], worker, 3, pruned);
    else
      sample_cloud(job, &job->problem->clouds[c], worker, width, pruned);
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

static double pruning_ns(const sure_fps_cloud *cloud, int64_t samples, int64_t width) {
  /* The first samples reach most blocks, and later ones a few that grow with the width. */
  const double growth = (double)(1 << width) / 8, depth = tree_depth(cloud->size);
  const double building =
      (double)cloud->size * (double)(width + 1) * (1 + depth) * 1.8 / SURE_LANES;
  return 300 + building + 12 * growth * scan_ns(cloud->size, width) +
         (double)samples * (30 + 3 * depth + (1 + growth) * scan_ns(BLOCK, width));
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
  candidate next = {SURE_REAL_TOP, cloud->start};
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

static sure_status take_samples(sure_context *ctx, const sure_fps_problem *problem) {
  const int64_t width = problem->points.shape[1], count = problem->cloud_count;
  int64_t largest = 0;
  double scanned = 0, pruned = width <= MAX_PRUNED_WIDTH ? 0 : INFINITY;
  for (int64_t c = 0; c < count; c++) {
    const sure_fps_cloud *cloud = &problem->clouds[c];
    const int64_t samples = sure_min(cloud->count, cloud->size);
    largest = sure_max(largest, cloud->size);
    scanned += (double)samples * scan_ns(cloud->size, width);
    pruned += width <= MAX_PRUNED_WIDTH ? pruning_ns(cloud, samples, width) : 0;
  }

  const bool prune = pruned < scanned;
  if (!prune && 2 * count <= ctx->threads && scan_ns(largest, width) > PARALLEL_SCAN_NS) {
    for (int64_t c = 0; c < count; c++)
      SURE_TRY(parallel_scan(ctx, problem, &problem->clouds[c]));
    return SURE_OK;
  }
  sure_kd_tree tree;
  if (prune)
    SURE_TRY(
        sure_kd_build(ctx, "src", &problem->points, problem->batch, SURE_REAL_DTYPE, BLOCK, &tree));
  const double cloud_ns = (prune ? pruned : scanned) / (double)count;
  cloud_job job = {ctx, problem, prune ? &tree : NULL, NULL,
                   prune ? buckets_length(largest, width)
                         : sure_size_mul(sure_ceil_div(largest, BLOCK), block_length(width))};
  SURE_TRY(SURE_SCRATCH(ctx, job.memory,
                        sure_size_mul(job.worker_length, sure_workers(ctx, count, cloud_ns))));
  return sure_parallel_for(ctx, count, cloud_ns, prune ? prune_clouds : scan_clouds, &job);
}

const sure_fps_kernels SURE_VARIANT(fps) = {.sample = take_samples};
