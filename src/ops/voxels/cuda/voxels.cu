/* Voxelisation by a stable sort of the points by cell. Each run of equal cells is then a voxel,
 * with its points in ascending order. A prefix sum over the flags "first point of its voxel"
 * numbers the voxels by first appearance. Nothing depends on the order of threads. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/voxels/kernels.h"
}

namespace sure {
namespace {

struct voxel_plan {
  const uint64_t *keys;  /* Sorted. A point outside has the number of cells. */
  const int64_t *order;  /* The point of each key. */
  const int64_t *number; /* By point: how many voxels appear before it. */
  const int *starts;     /* By voxel, of all that appear: where its run starts. */
};

/* The row-major number of a point's cell, or the number of cells if it is outside. */
template <class Real> SURE_DEVICE uint64_t key_of(const sure_voxel_problem &p, int64_t i) {
  const Real *row = (const Real *)p.points.data + i * p.points.shape[1];
  uint64_t key = 0;
  for (int axis = p.grid.axes - 1; axis >= 0; axis--) {
    const Real along = (row[axis] - (Real)p.grid.least[axis]) / (Real)p.grid.size[axis];
    if (!(along >= 0 && along < (Real)p.grid.cells[axis]))
      return (uint64_t)p.grid.total_cells;
    key = key * (uint64_t)p.grid.cells[axis] + (uint64_t)along;
  }
  return key;
}

SURE_DEVICE void write_cell(const sure_voxel_grid &grid, uint64_t key, int32_t *cell) {
  const bool outside = key == (uint64_t)grid.total_cells;
  for (int axis = 0; axis < grid.axes; axis++) {
    cell[grid.axes - 1 - axis] = outside ? -1 : (int32_t)(key % (uint64_t)grid.cells[axis]);
    key /= (uint64_t)grid.cells[axis];
  }
}

template <class Real>
sure_status locate_as(sure_context *ctx, const sure_voxel_problem p, int32_t *cells) {
  return for_each(ctx, p.points.shape[0], [=] __device__(int64_t i) {
    write_cell(p.grid, key_of<Real>(p, i), cells + i * p.grid.axes);
  });
}

sure_status locate(sure_context *ctx, const sure_voxel_problem *problem, int32_t *cells) {
  return SURE_BY_FLOAT(problem->points.dtype, locate_as, ctx, *problem, cells);
}

template <class Real>
sure_status assign_as(sure_context *ctx, const sure_voxel_problem p,
                      sure_voxel_assignment *assignment) {
  const int64_t rows = p.points.shape[0], *order;
  const uint64_t outside = (uint64_t)p.grid.total_cells;
  voxel_plan *plan;
  uint64_t *keys;
  int64_t *number, *reply, appearing;
  int *starts;
  SURE_TRY(SURE_SCRATCH(ctx, plan, 1));
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(scratch(ctx, &number, rows + 1));
  SURE_TRY(scratch(ctx, &starts, rows));
  SURE_TRY(reply_slot(ctx, &reply));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t i) { keys[i] = key_of<Real>(p, i); }));
  SURE_TRY(sort_keys(ctx, keys, rows, outside, &order));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t at) {
    number[order[at]] = keys[at] != outside && (at == 0 || keys[at - 1] != keys[at]);
  }));
  SURE_TRY(exclusive_sum(ctx, number, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t at) {
    const int64_t i = order[at];
    if (number[i + 1] > number[i])
      starts[number[i]] = (int)at;
    if (at == 0)
      *reply = number[rows];
  }));
  SURE_TRY(await_reply(ctx, &appearing));
  *plan = {keys, order, number, starts};
  *assignment = {sure_min(appearing, p.max_voxels), plan};
  return SURE_OK;
}

sure_status assign(sure_context *ctx, const sure_voxel_problem *problem,
                   sure_voxel_assignment *assignment) {
  return SURE_BY_FLOAT(problem->points.dtype, assign_as, ctx, *problem, assignment);
}

/* How many points the voxel whose run begins at `start` stores. */
SURE_DEVICE int64_t stored_count(const sure_voxel_problem &p, const voxel_plan &plan,
                                 int64_t start) {
  const uint64_t *run = plan.keys + start;
  return partition_point(sure_min(p.max_points, p.points.shape[0] - start),
                         [&](int64_t rank) { return run[rank] == run[0]; });
}

template <class Real>
SURE_DEVICE Real voxel_element(const sure_voxel_problem &p, const voxel_plan &plan, int64_t start,
                               int64_t rank, int64_t column) {
  const int64_t width = p.points.shape[1];
  const Real *points = (const Real *)p.points.data + column;
  if (rank < p.points.shape[0] - start && plan.keys[start + rank] == plan.keys[start])
    return points[plan.order[start + rank] * width];
  if (!p.pad_with_mean)
    return 0;
  const int64_t count = stored_count(p, plan, start);
  Real sum = 0;
  for (int64_t stored = 0; stored < count; stored++)
    sum += points[plan.order[start + stored] * width];
  return sum / (Real)count;
}

/* One launch: thread i writes element i of each result that is so long. */
template <class Real>
sure_status fill_as(sure_context *ctx, const sure_voxel_problem p, const voxel_plan plan,
                    int64_t voxels, const sure_voxel_results out) {
  const int64_t rows = p.points.shape[0], width = p.points.shape[1];
  const int64_t elements = voxels * p.max_points * width;
  return for_each(ctx, sure_max(elements, out.ids ? rows : 0), [=] __device__(int64_t i) {
    if (i < elements) {
      const int64_t row = i / width, voxel = row / p.max_points;
      ((Real *)out.voxels)[i] = voxel_element<Real>(p, plan, plan.starts[voxel],
                                                    row - voxel * p.max_points, i - row * width);
    }
    if (i < voxels) {
      out.counts[i] = (int32_t)stored_count(p, plan, plan.starts[i]);
      write_cell(p.grid, plan.keys[plan.starts[i]], out.cells + i * p.grid.axes);
    }
    if (out.ids && i < rows) {
      const uint64_t key = plan.keys[i];
      const int64_t start = partition_point(i, [&](int64_t at) { return plan.keys[at] < key; });
      const int64_t voxel = plan.number[plan.order[start]];
      out.ids[plan.order[i]] = key < (uint64_t)p.grid.total_cells && voxel < voxels ? voxel : -1;
    }
  });
}

sure_status fill_voxels(sure_context *ctx, const sure_voxel_problem *problem,
                        const sure_voxel_assignment *assignment, const sure_voxel_results *out) {
  return SURE_BY_FLOAT(problem->points.dtype, fill_as, ctx, *problem,
                       *(const voxel_plan *)assignment->plan, assignment->voxels, *out);
}

const sure_voxels_kernels kernels = {locate, assign, fill_voxels};
SURE_CUDA_KERNELS(voxels, kernels);

} // namespace
} // namespace sure
