#include "core/memory.h"
#include "core/parallel.h"
#include "ops/sampling/fps_blocks.h"
#include "ops/sampling/kernels.h"

typedef struct {
  sure_context *ctx;
  const sure_fps_problem *problem;
  sure_real *blocks; /* `room` for each worker. */
  int64_t room;
} sweep_job;

SURE_INLINE void put_sample(const sure_tensor *out, const sure_fps_cloud *cloud, int64_t i,
                            int64_t row) {
  const int64_t offset = (cloud->first_sample + i) * out->stride[0];
  if (out->dtype == SURE_I64)
    ((int64_t *)out->data)[offset] = cloud->first_row + row;
  else
    ((int32_t *)out->data)[offset] = (int32_t)(cloud->first_row + row);
}

SURE_INLINE void sweep_cloud(const sweep_job *job, const sure_fps_cloud *cloud, int worker,
                             int64_t width) {
  const sure_real *points = (const sure_real *)job->problem->points.data + cloud->first_row * width;
  sure_real *blocks = job->blocks + worker * job->room;
  const int64_t count = sure_ceil_div(cloud->size, BLOCK);
  for (int64_t b = 0; b < count; b++)
    fill_block(blocks + b * block_length(width), points + b * BLOCK * width, NULL,
               sure_min(BLOCK, cloud->size - b * BLOCK), width);
  candidate next = {1, cloud->start};
  for (int64_t i = 0; i < cloud->count; i++) {
    put_sample(&job->problem->out, cloud, i, next.row);
    if (next.distance > 0)
      next = sweep(blocks, 0, count, points + next.row * width, width);
    if (i % 64 == 63 && sure_cancelled(job->ctx, worker))
      return;
  }
}

static void sweep_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  const sweep_job *job = arg;
  const int64_t width = job->problem->points.shape[1];
  for (int64_t c = begin; c < end; c++) {
    if (width == 3)
      sweep_cloud(job, &job->problem->clouds[c], worker, 3);
    else
      sweep_cloud(job, &job->problem->clouds[c], worker, width);
  }
}

static sure_status sample(sure_context *ctx, const sure_fps_problem *problem) {
  const int64_t width = problem->points.shape[1], count = problem->cloud_count;
  int64_t largest = 0;
  double ns = 0;
  for (int64_t c = 0; c < count; c++) {
    const sure_fps_cloud *cloud = &problem->clouds[c];
    largest = sure_max(largest, cloud->size);
    ns += (double)cloud->count * (20 + 0.4 * (double)(cloud->size * width) / SURE_LANES);
  }
  ns /= (double)count;
  sweep_job job = {ctx, problem, NULL,
                   sure_size_mul(sure_ceil_div(largest, BLOCK), block_length(width))};
  SURE_TRY(SURE_SCRATCH(ctx, job.blocks, sure_size_mul(job.room, sure_workers(ctx, count, ns))));
  return sure_parallel_for(ctx, count, ns, sweep_clouds, &job);
}

const sure_fps_kernels SURE_VARIANT(fps) = {.sample = sample};
