/* Voxel-grid clustering: one pass for the bounding box, then one for each point's voxel id.
 *
 *     id = sum over axes a of trunc((x[a] - start[a]) / size[a]) * stride[a]
 */
#include "ops/cluster/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { MAX_UNROLLED_WIDTH = 4 };

typedef struct {
  const sure_real *points;
  int64_t rows, width;
  const sure_grid_axis *axes;
  sure_real *bounds; /* For each worker, a tile of running minima and one of maxima. */
  int64_t *out;
  bool fits_int32;
} grid_job;

static grid_job job_for(const sure_tensor *points, const sure_grid_axis *axes) {
  return (grid_job){
      .points = points->data, .rows = points->shape[0], .width = points->shape[1], .axes = axes};
}

/* A tile is SURE_LANES points, which fill `width` whole vectors. A given lane of a given vector
 * holds the same axis in every tile, so minima and maxima need no shuffles. */
static void bound_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const grid_job *job = arg;
  const int64_t tile = job->width * SURE_LANES;
  sure_real *least = job->bounds + 2 * tile * worker, *greatest = least + tile;
  for (int64_t first = begin; first < end; first += 32) {
    for (int64_t offset = 0; offset < tile; offset += SURE_LANES) {
      sure_vec low = sure_load_real(least + offset), high = sure_load_real(greatest + offset);
      for (int64_t t = first; t < sure_min(first + 32, end); t++) {
        const sure_vec x = sure_load_real(job->points + t * tile + offset);
        low = sure_vmin(low, x);
        high = sure_vmax(high, x);
      }
      sure_store_real(least + offset, low);
      sure_store_real(greatest + offset, high);
    }
  }
}

static void extend_bounds(sure_grid_axis *axes, int64_t width, const sure_real *points,
                          int64_t rows) {
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t a = 0; a < width; a++) {
      const double x = points[i * width + a];
      axes[a].least = x < axes[a].least ? x : axes[a].least;
      axes[a].greatest = x > axes[a].greatest ? x : axes[a].greatest;
    }
  }
}

static sure_status find_bounds(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes) {
  grid_job job = job_for(points, axes);
  const int64_t width = job.width, tiles = job.rows / SURE_LANES, tile = width * SURE_LANES;
  for (int64_t a = 0; a < width; a++)
    axes[a].least = axes[a].greatest = job.points[a];
  extend_bounds(axes, width, job.points + tiles * tile, job.rows % SURE_LANES);
  if (tiles == 0)
    return SURE_OK;

  const double tile_ns = 0.15 * (double)tile;
  const int64_t copies = INT64_C(2) * sure_workers(ctx, tiles, tile_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.bounds, sure_size_mul(copies, tile)));
  for (int64_t i = 0; i < copies; i++)
    memcpy(job.bounds + i * tile, job.points, (size_t)tile * sizeof *job.points);
  SURE_TRY(sure_parallel_for(ctx, tiles, tile_ns, bound_tiles, &job));
  extend_bounds(axes, width, job.bounds, copies * SURE_LANES);
  return SURE_OK;
}

/* The checks found that this fits the integer, but another thread may have changed `x` since. */
SURE_INLINE sure_real cells_from_start(sure_real x, const sure_grid_axis *axis, bool fits_int32) {
  const sure_real cells = (x - (sure_real)axis->start) / (sure_real)axis->size;
  const sure_real limit = fits_int32 ? 0x1p31F : 0x1p63F;
  return ((cells >= -limit) & (cells < limit)) ? cells : 0;
}

static sure_status find_overflow(sure_context *ctx, const sure_tensor *points,
                                 const sure_grid_axis *axes, int64_t *row) {
  const grid_job job = job_for(points, axes);
  for (*row = 0; *row < job.rows; ++*row) {
    if (*row % 4096 == 0)
      SURE_TRY(sure_poll(ctx));
    __int128 id = 0;
    for (int64_t a = 0; a < job.width; a++) {
      const int64_t cell =
          (int64_t)cells_from_start(job.points[*row * job.width + a], &axes[a], false);
      if (__builtin_add_overflow(id, (__int128)cell * axes[a].stride, &id))
        return SURE_OK;
    }
    if (id < INT64_MIN || id > INT64_MAX)
      break;
  }
  return SURE_OK;
}

/* With a constant width, the compiler vectorises this across points. The sum may wrap on its way
 * to a result that fits. */
SURE_INLINE void voxel_ids_of_rows(const sure_real *restrict points,
                                   const sure_grid_axis *restrict axes, int64_t *restrict out,
                                   int64_t rows, int64_t width, bool fits_int32) {
  for (int64_t i = 0; i < rows; i++) {
    uint64_t id = 0;
    for (int64_t a = 0; a < width; a++) {
      const sure_real cells = cells_from_start(points[i * width + a], &axes[a], fits_int32);
      id += (uint64_t)(fits_int32 ? (int32_t)cells : (int64_t)cells) * (uint64_t)axes[a].stride;
    }
    out[i] = (int64_t)id;
  }
}

static void voxel_ids_task(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const grid_job *job = arg;
  const sure_real *points = job->points + begin * job->width;
  SURE_UNROLL for (int64_t width = 1; width <= MAX_UNROLLED_WIDTH; width++) {
    if (job->fits_int32 && job->width == width) {
      voxel_ids_of_rows(points, job->axes, job->out + begin, end - begin, width, true);
      return;
    }
  }
  voxel_ids_of_rows(points, job->axes, job->out + begin, end - begin, job->width, false);
}

static sure_status voxel_ids(sure_context *ctx, const sure_tensor *points,
                             const sure_grid_axis *axes, bool fits_int32, const sure_tensor *out) {
  grid_job job = job_for(points, axes);
  job.out = out->data;
  job.fits_int32 = fits_int32;
  return sure_parallel_for(ctx, job.rows, 0.4 * (double)job.width, voxel_ids_task, &job);
}

const sure_grid_kernels SURE_VARIANT(grid) = {
    .find_bounds = find_bounds, .find_overflow = find_overflow, .voxel_ids = voxel_ids};
