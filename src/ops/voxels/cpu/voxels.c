/* Voxelisation in three steps. Cells are found a vector at a time, on all threads. One thread then
 * numbers them through a hash table, since the order of first appearance is serial. Last, all
 * threads clear the voxels and copy each point to its row. */
#include "algo/hash.h"
#include "ops/voxels/kernels.h"
#include "runtime/pacer.h"
#include "simd/copy.h"
#include "simd/simd.h"

enum { PREFETCH_AHEAD = 16, POINTS_PER_POLL = 1 << 18, CLEAR_BLOCK = 1 << 14 };

typedef int64_t key_lanes __attribute__((vector_size(SURE_LANES * sizeof(int64_t))));
typedef int32_t cell_lanes __attribute__((vector_size(SURE_LANES * sizeof(int32_t))));

/* Where a point goes: its voxel's number from 1, or 0; and how many points came there before it. */
typedef struct {
  uint32_t number, rank;
} place;

typedef struct {
  sure_context *ctx;
  sure_voxel_problem problem;
  int64_t stride;
  int32_t *columns; /* [axes][stride]: each point's cell. */
  union {           /* For each point, first its cell's row-major number or -1, then its place. */
    int64_t key;
    place place;
  } *of_point;
  uint32_t *sizes; /* By number: how many points each voxel has, stored or not. */
  int64_t voxels;
  sure_voxel_results out;
} voxel_job;

/* The cells of `n` points from `first` on, with -1 on every axis for a point outside. */
SURE_INLINE void find_cells(const sure_voxel_problem *problem, int64_t first, int64_t n,
                            cell_lanes cells[SURE_MAX_VOXEL_AXES]) {
  const sure_voxel_grid *grid = &problem->grid;
  const int64_t width = problem->points.shape[1];
  const sure_real *rows = (const sure_real *)problem->points.data + first * width;
  sure_vec along[SURE_MAX_VOXEL_AXES];
  sure_mask inside = sure_first_lanes(n);
  for (int axis = 0; axis < grid->axes; axis++) {
    sure_vec x;
    SURE_UNROLL for (int lane = 0; lane < SURE_LANES; lane++) {
      x[lane] = rows[sure_min(lane, n - 1) * width + axis];
    }
    along[axis] = (x - (sure_real)grid->least[axis]) / (sure_real)grid->size[axis];
    inside &= sure_le(sure_splat(0), along[axis]) &
              sure_lt(along[axis], sure_splat((sure_real)grid->cells[axis]));
  }
  for (int axis = 0; axis < grid->axes; axis++)
    cells[axis] =
        __builtin_convertvector(sure_select(inside, along[axis], sure_splat(-1)), cell_lanes);
}

/* Sets `columns` and the keys; or if there are none, the rows of `out.cells`. */
static void locate_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const voxel_job job = *(const voxel_job *)arg;
  const int axes = job.problem.grid.axes;
  for (int64_t first = begin * SURE_LANES; first < end * SURE_LANES; first += SURE_LANES) {
    const int64_t n = sure_min(SURE_LANES, job.problem.points.shape[0] - first);
    cell_lanes cells[SURE_MAX_VOXEL_AXES];
    if (n == SURE_LANES)
      find_cells(&job.problem, first, SURE_LANES, cells);
    else
      find_cells(&job.problem, first, n, cells);
    if (!job.columns) {
      for (int axis = 0; axis < axes; axis++)
        for (int64_t lane = 0; lane < n; lane++)
          job.out.cells[(first + lane + 1) * axes - 1 - axis] = cells[axis][lane];
      continue;
    }
    key_lanes keys = {0}; /* Negative for a point outside. */
    for (int axis = axes - 1; axis >= 0; axis--) {
      memcpy(job.columns + axis * job.stride + first, &cells[axis], sizeof *cells);
      keys = keys * (int64_t)job.problem.grid.cells[axis] +
             __builtin_convertvector(cells[axis], key_lanes);
    }
    memcpy(job.of_point + first, &keys, sizeof keys);
  }
}

static sure_status locate_all(sure_context *ctx, const voxel_job *job) {
  return sure_parallel_for(ctx, sure_ceil_div(job->problem.points.shape[0], SURE_LANES),
                           1.5 * SURE_LANES, locate_tiles, job);
}

static sure_status locate(sure_context *ctx, const sure_voxel_problem *problem, int32_t *cells) {
  return locate_all(ctx, &(voxel_job){.problem = *problem, .out.cells = cells});
}

static sure_status number_cells(sure_context *ctx, voxel_job *job) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_hash_table created;
  SURE_TRY(sure_new_hash_table(ctx, job->problem.max_voxels, &created));
  /* Copies whose addresses go nowhere, so that they stay in registers. */
  sure_hash_table table = created;
  const voxel_job own = *job;
  const int64_t rows = own.problem.points.shape[0];
  for (int64_t first = 0; first < rows; first += POINTS_PER_POLL) {
    SURE_TRY(sure_poll(ctx));
    for (int64_t i = first; i < sure_min(first + POINTS_PER_POLL, rows); i++) {
      sure_prefetch_key(&table, own.of_point[i + PREFETCH_AHEAD].key);
      const int64_t key = own.of_point[i].key;
      const uint32_t number = key < 0 ? 0 : sure_number_key(&table, key);
      own.of_point[i].place = (place){number, own.sizes[number]++};
    }
  }
  job->voxels = table.count;
  return SURE_OK;
}

static sure_status assign(sure_context *ctx, const sure_voxel_problem *problem,
                          sure_voxel_assignment *assignment) {
  voxel_job *job;
  SURE_TRY(SURE_SCRATCH(ctx, job, 1));
  const int64_t stride = sure_round_up(problem->points.shape[0], SURE_LANES);
  *job = (voxel_job){.ctx = ctx, .problem = *problem, .stride = stride};
  SURE_TRY(SURE_SCRATCH(ctx, job->columns, problem->grid.axes * stride));
  SURE_TRY(SURE_SCRATCH(ctx, job->of_point, stride + PREFETCH_AHEAD));
  SURE_TRY(SURE_SCRATCH(ctx, job->sizes, 1 + problem->max_voxels));
  memset(job->of_point + stride, 0, PREFETCH_AHEAD * sizeof *job->of_point);
  SURE_TRY(locate_all(ctx, job));
  memset(job->sizes, 0, (size_t)(1 + problem->max_voxels) * sizeof *job->sizes);
  SURE_TRY(number_cells(ctx, job));
  *assignment = (sure_voxel_assignment){job->voxels, job};
  return SURE_OK;
}

static int64_t voxel_elements(const voxel_job *job) {
  return job->voxels * job->problem.max_points * job->problem.points.shape[1];
}

static void clear_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const voxel_job *job = arg;
  const int64_t first = begin * CLEAR_BLOCK,
                stop = sure_min(end * CLEAR_BLOCK, voxel_elements(job));
  memset((sure_real *)job->out.voxels + first, 0, (size_t)(stop - first) * sizeof(sure_real));
}

static void place_points(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const voxel_job job = *(const voxel_job *)arg;
  const int64_t max_points = job.problem.max_points, axes = job.problem.grid.axes;
  const int64_t bytes = job.problem.points.shape[1] * (int64_t)sizeof(sure_real);
  for (int64_t i = begin; i < end; i++) {
    const place at = job.of_point[i].place;
    const int64_t voxel = (int64_t)at.number - 1;
    if (job.out.ids)
      job.out.ids[i] = voxel;
    if (voxel < 0 || at.rank >= max_points)
      continue;
    sure_copy_bytes((char *)job.out.voxels + (voxel * max_points + at.rank) * bytes,
                    (const char *)job.problem.points.data + i * bytes, bytes);
    if (at.rank > 0)
      continue;
    job.out.counts[voxel] = (int32_t)sure_min(job.sizes[at.number], max_points);
    for (int64_t axis = 0; axis < axes; axis++)
      job.out.cells[(voxel + 1) * axes - 1 - axis] = job.columns[axis * job.stride + i];
  }
}

static void pad_voxels(const void *arg, int64_t begin, int64_t end, int worker) {
  const voxel_job *job = arg;
  const int64_t max_points = job->problem.max_points, width = job->problem.points.shape[1];
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t voxel = begin; voxel < end; voxel++) {
    const int64_t count = sure_min(job->sizes[voxel + 1], max_points);
    sure_real *rows = (sure_real *)job->out.voxels + voxel * max_points * width;
    for (int64_t column = 0; column < width && count < max_points; column += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, width - column);
      sure_vec sum = sure_splat(0);
      for (int64_t row = 0; row < count; row++)
        sum += sure_load_real_n(rows + row * width + column, n);
      const sure_vec mean = sum / (sure_real)count;
      for (int64_t row = count; row < max_points && !sure_must_stop(&pace, 4); row++)
        sure_store_real_n(rows + row * width + column, mean, n);
    }
  }
}

static sure_status fill(sure_context *ctx, const sure_voxel_problem *problem,
                        const sure_voxel_assignment *assignment, const sure_voxel_results *out) {
  voxel_job job = *(const voxel_job *)assignment->plan;
  job.out = *out;
  const double row_ns = 3 + 0.2 * (double)problem->points.shape[1];
  SURE_TRY(sure_parallel_for(ctx, sure_ceil_div(voxel_elements(&job), CLEAR_BLOCK),
                             0.15 * CLEAR_BLOCK, clear_blocks, &job));
  SURE_TRY(sure_parallel_for(ctx, problem->points.shape[0], row_ns, place_points, &job));
  return sure_parallel_for(ctx, problem->pad_with_mean ? job.voxels : 0,
                           row_ns * (double)problem->max_points, pad_voxels, &job);
}

const sure_voxels_kernels SURE_VARIANT(voxels) = {locate, assign, fill};
