#include "ops/cluster/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { MOST_UNROLLED = 4 };

typedef struct {
  const sure_real *points;
  int64_t rows, width;
  const sure_grid_axis *axes;
  sure_real *bounds; /* For each worker, the least and greatest of each slot of a tile. */
  int64_t *out;
  bool small;
} grid_job;

static grid_job job_for(const sure_tensor *points, const sure_grid_axis *axes) {
  return (grid_job){
      .points = points->data, .rows = points->shape[0], .width = points->shape[1], .axes = axes};
}

/* A tile is SURE_LANES points, and so `width` whole vectors whose lanes keep their axes. */
static void bound_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const grid_job *job = arg;
  const int64_t tile = job->width * SURE_LANES;
  sure_real *least = job->bounds + 2 * tile * worker, *greatest = least + tile;
  for (int64_t first = begin; first < end; first += 32) {
    for (int64_t slot = 0; slot < tile; slot += SURE_LANES) {
      sure_vec low = sure_load_real(least + slot), high = sure_load_real(greatest + slot);
      for (int64_t t = first; t < sure_min(first + 32, end); t++) {
        const sure_vec x = sure_load_real(job->points + t * tile + slot);
        low = sure_vmin(low, x);
        high = sure_vmax(high, x);
      }
      sure_store_real(least + slot, low);
      sure_store_real(greatest + slot, high);
    }
  }
}

static void widen(sure_grid_axis *axes, int64_t width, const sure_real *points, int64_t rows) {
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t a = 0; a < width; a++) {
      const double x = points[i * width + a];
      axes[a].least = x < axes[a].least ? x : axes[a].least;
      axes[a].greatest = x > axes[a].greatest ? x : axes[a].greatest;
    }
  }
}

static sure_status bound(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes) {
  grid_job job = job_for(points, axes);
  const int64_t width = job.width, tiles = job.rows / SURE_LANES, tile = width * SURE_LANES;
  for (int64_t a = 0; a < width; a++)
    axes[a].least = axes[a].greatest = job.points[a];
  widen(axes, width, job.points + tiles * tile, job.rows % SURE_LANES);
  if (tiles == 0)
    return SURE_OK;

  const double tile_ns = 0.15 * (double)tile;
  const int64_t copies = INT64_C(2) * sure_workers(ctx, tiles, tile_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.bounds, sure_size_mul(copies, tile)));
  for (int64_t i = 0; i < copies; i++)
    memcpy(job.bounds + i * tile, job.points, (size_t)tile * sizeof *job.points);
  SURE_TRY(sure_parallel_for(ctx, tiles, tile_ns, bound_tiles, &job));
  widen(axes, width, job.bounds, copies * SURE_LANES);
  return SURE_OK;
}

SURE_INLINE sure_real cells_from_start(sure_real x, const sure_grid_axis *axis) {
  return (x - (sure_real)axis->start) / (sure_real)axis->size;
}

static sure_status find_overflow(sure_context *ctx, const sure_tensor *points,
                                 const sure_grid_axis *axes, int64_t *row) {
  const grid_job job = job_for(points, axes);
  for (*row = 0; *row < job.rows; ++*row) {
    if (*row % 4096 == 0)
      SURE_TRY(sure_poll(ctx));
    __int128 number = 0;
    for (int64_t a = 0; a < job.width; a++) {
      const int64_t cell = (int64_t)cells_from_start(job.points[*row * job.width + a], &axes[a]);
      if (__builtin_add_overflow(number, (__int128)cell * axes[a].step, &number))
        return SURE_OK;
    }
    if (number < INT64_MIN || number > INT64_MAX)
      break;
  }
  return SURE_OK;
}

/* With a constant width, the compiler vectorises this across points. The sum may wrap on its way
 * to a result that fits. */
SURE_INLINE void number_rows(const sure_real *restrict points, const sure_grid_axis *restrict axes,
                             int64_t *restrict out, int64_t rows, int64_t width, bool small) {
  for (int64_t i = 0; i < rows; i++) {
    uint64_t number = 0;
    for (int64_t a = 0; a < width; a++) {
      const sure_real cells = cells_from_start(points[i * width + a], &axes[a]);
      number += (uint64_t)(small ? (int32_t)cells : (int64_t)cells) * (uint64_t)axes[a].step;
    }
    out[i] = (int64_t)number;
  }
}

static void number_points(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const grid_job *job = arg;
  const sure_real *points = job->points + begin * job->width;
  SURE_UNROLL for (int64_t width = 1; width <= MOST_UNROLLED; width++) {
    if (job->small && job->width == width) {
      number_rows(points, job->axes, job->out + begin, end - begin, width, true);
      return;
    }
  }
  number_rows(points, job->axes, job->out + begin, end - begin, job->width, false);
}

static sure_status number(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                          bool small, const sure_tensor *out) {
  grid_job job = job_for(points, axes);
  job.out = out->data;
  job.small = small;
  return sure_parallel_for(ctx, job.rows, 0.4 * (double)job.width, number_points, &job);
}

const sure_voxels_kernels SURE_VARIANT(voxels) = {
    .bound = bound, .find_overflow = find_overflow, .number = number};
