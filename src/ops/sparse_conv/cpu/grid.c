/* The kernels that read `indices`: the searches for links, and copies to and from a dense grid. */
#include "algo/bisect.h"
#include "algo/radix_sort.h"
#include "check/values.h"
#include "ops/sparse_conv/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

/* A search counts the links of each block of voxels and tap, and then fills them in. */
enum { BLOCK = 512 };

typedef struct {
  int64_t row, value;
  int column;
} bad_voxel;

typedef struct {
  const sure_voxel_grid *grid;
  const sure_tensor *indices;
  sure_voxel *voxels;
  bad_voxel *first_bad; /* For each worker. */
} read_job;

static void read_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const read_job *job = arg;
  const sure_tensor indices = *job->indices;
  const int axes = job->grid->axes;
  int64_t extents[1 + SURE_GRID_AXES];
  for (int column = 0; column <= axes; column++)
    extents[column] = sure_column_extent(job->grid, column);
  for (int64_t row = begin; row < end; row++) {
    sure_voxel *voxel = &job->voxels[row];
    *voxel = (sure_voxel){0};
    for (int column = 0; column <= axes; column++) {
      const int64_t value =
          sure_read_index(&indices, row * indices.stride[0] + column * indices.stride[1]);
      if (SURE_UNLIKELY(!sure_in_range(value, extents[column]))) {
        if (row < job->first_bad[worker].row)
          job->first_bad[worker] = (bad_voxel){row, value, column};
        return;
      }
      *(column ? &voxel->at[SURE_GRID_AXES - axes + column - 1] : &voxel->sample) = (int32_t)value;
    }
  }
}

/* Makes a checked snapshot of `indices`. */
static sure_status read_voxels(sure_context *ctx, const sure_voxel_grid *grid,
                               const sure_tensor *indices, sure_voxel **voxels) {
  const double row_ns = 4;
  const int64_t rows = indices->shape[0];
  const int workers = sure_workers(ctx, rows, row_ns);
  read_job job = {.grid = grid, .indices = indices};
  SURE_TRY(SURE_SCRATCH(ctx, job.voxels, rows));
  SURE_TRY(SURE_SCRATCH(ctx, job.first_bad, workers));
  for (int worker = 0; worker < workers; worker++)
    job.first_bad[worker] = (bad_voxel){.row = rows};
  SURE_TRY(sure_parallel_for(ctx, rows, row_ns, read_rows, &job));
  bad_voxel bad = job.first_bad[0];
  for (int worker = 1; worker < workers; worker++)
    bad = job.first_bad[worker].row < bad.row ? job.first_bad[worker] : bad;
  *voxels = job.voxels;
  return bad.row < rows ? sure_refuse_voxel(ctx, grid, bad.row, bad.column, bad.value) : SURE_OK;
}

static sure_status sort_items(sure_context *ctx, sure_sort_item *items, int64_t count) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_sort_item *spare;
  SURE_TRY(SURE_SCRATCH(ctx, spare, count));
  sure_radix_sort(ctx, 0, items, spare, count);
  return sure_poll(ctx);
}

/* The (key, row) pairs of the voxels, in ascending order. */
static sure_status sort_voxels(sure_context *ctx, const sure_voxel_grid *grid,
                               const sure_voxel *voxels, int64_t count, sure_sort_item **sorted) {
  sure_sort_item *items;
  SURE_TRY(SURE_SCRATCH(ctx, items, count));
  for (int64_t row = 0; row < count; row++)
    items[row] = (sure_sort_item){(uint64_t)sure_voxel_key(grid, voxels[row]), row};
  *sorted = items;
  return sort_items(ctx, items, count);
}

/* Turns `counts` [blocks][taps] into the positions of the links, tap by tap, and returns how many
 * there are. Past the limit the positions mean nothing. */
static int64_t place_links(int32_t *counts, int64_t blocks, int64_t taps) {
  int64_t total = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    for (int64_t block = 0; block < blocks; block++) {
      const int32_t count = counts[block * taps + tap];
      counts[block * taps + tap] = (int32_t)sure_min(total, INT32_MAX);
      total += count;
    }
  }
  return total;
}

static void write_ptr(const int32_t *starts, int64_t taps, int64_t links, int32_t *ptr) {
  for (int64_t tap = 0; tap < taps; tap++)
    ptr[tap] = links ? starts[tap] : 0;
  ptr[taps] = (int32_t)links;
}

#include "ops/sparse_conv/cpu/dense.inc"
#include "ops/sparse_conv/cpu/strided.inc"
#include "ops/sparse_conv/cpu/submanifold.inc"

const sure_sparse_grid_kernels SURE_VARIANT(sparse_grid) = {
    .submanifold_links = submanifold_links,
    .strided_links = strided_links,
    .copy_voxels = copy_voxels,
};
