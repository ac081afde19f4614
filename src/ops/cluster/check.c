#include "ops/cluster/check.h"

#include <math.h>

#include "check/csr.h"
#include "check/shapes.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static sure_status read_per_axis(sure_context *ctx, const char *name, const sure_host_tensor *t,
                                 const sure_grid_parameters *grid, double **values) {
  SURE_TRY(sure_check_host_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS));
  if (sure_numel(t) != grid->width)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries, but a point of {pos} has %" PRId64
                     " coordinates; give one for each",
                     name, sure_numel(t), grid->width);
  SURE_TRY(SURE_SCRATCH(ctx, *values, grid->width));
  const sure_tensor copy = sure_view(*values, SURE_F64, t->ndim, t->shape);
  SURE_TRY(sure_copy(ctx, &copy, t));
  for (int64_t a = 0; a < grid->width; a++) {
    const double given = (*values)[a];
    (*values)[a] = sure_rounded(given, grid->dtype);
    if (!isfinite((*values)[a]))
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s}[%" PRId64 "] is %g; its values must be finite%s",
                       name, a, isnan(given) ? fabs(given) : given,
                       isfinite(given) ? " in float32, in which {pos} computes" : "");
  }
  return SURE_OK;
}

static sure_status check_ranges(sure_context *ctx, const sure_grid_parameters *grid) {
  for (int64_t a = 0; a < grid->width; a++) {
    if (grid->size[a] <= 0)
      return sure_fail(ctx, SURE_BAD_VALUE, "{size}[%" PRId64 "] is %g; it must be positive", a,
                       grid->size[a]);
    if (grid->start && grid->end && grid->end[a] < grid->start[a])
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{end}[%" PRId64 "] is %.7g, but {start}[%" PRId64
                       "] is %.7g; a grid cannot end before it starts",
                       a, grid->end[a], a, grid->start[a]);
  }
  return SURE_OK;
}

sure_status sure_check_grid(sure_context *ctx, const sure_host_tensor *size,
                            const sure_host_tensor *start, const sure_host_tensor *end,
                            sure_grid_parameters *grid) {
  SURE_TRY(read_per_axis(ctx, "size", size, grid, &grid->size));
  if (start)
    SURE_TRY(read_per_axis(ctx, "start", start, grid, &grid->start));
  if (end)
    SURE_TRY(read_per_axis(ctx, "end", end, grid, &grid->end));
  return check_ranges(ctx, grid);
}

/* trunc((x - start) / size), exactly as the kernel computes it: a float32 difference or quotient
 * is the same when it is rounded from float64. */
static double cell_of(const sure_grid_parameters *grid, const sure_grid_axis *axis, double x) {
  return trunc(sure_rounded(sure_rounded(x - axis->start, grid->dtype) / axis->size, grid->dtype));
}

static bool fits_int64(double whole) { return whole >= -0x1p63 && whole < 0x1p63; }

sure_status sure_check_grid_axes(sure_context *ctx, const sure_grid_parameters *grid,
                                 sure_grid_axis *axes, sure_grid_extent *extent) {
  int64_t voxel_count = 1;
  *extent = (sure_grid_extent){0, 0};
  for (int64_t a = 0; a < grid->width; a++) {
    sure_grid_axis *axis = &axes[a];
    axis->start = grid->start ? grid->start[a] : axis->least;
    axis->size = grid->size[a];
    axis->stride = voxel_count;
    const double end = grid->end ? grid->end[a] : axis->greatest, last = cell_of(grid, axis, end);
    if (!fits_int64(last) || __builtin_mul_overflow(voxel_count, (int64_t)last + 1, &voxel_count))
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{size}[%" PRId64 "] is %g for coordinates from %g to %g, which makes the "
                       "number of voxels overflow int64; use a larger {size}",
                       a, axis->size, axis->start, end);
    const double low = cell_of(grid, axis, axis->least), high = cell_of(grid, axis, axis->greatest);
    if (!fits_int64(low) || !fits_int64(high))
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{size}[%" PRId64 "] is %g and the grid starts at %g, so the voxel of a "
                       "point at %g would overflow int64",
                       a, axis->size, axis->start, fits_int64(low) ? axis->greatest : axis->least);
    const double farthest = fmax(fabs(low), fabs(high));
    extent->cell = fmax(extent->cell, farthest);
    extent->id += farthest * fabs((double)axis->stride);
  }
  return SURE_OK;
}

sure_status sure_check_voxel_ids(sure_context *ctx, const sure_tensor *points,
                                 const sure_grid_axis *axes) {
  int64_t row;
  SURE_TRY(SURE_KERNELS(ctx, grid, points->dtype)->find_overflow(ctx, points, axes, &row));
  if (row == points->shape[0])
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "{pos}[%" PRId64 "] lies so far outside the bounds that its voxel's number "
                   "would overflow int64; use a larger {size}",
                   row);
}

sure_status sure_check_graclus_graph(sure_context *ctx, const sure_tensor *row,
                                     const sure_tensor *rowptr, const sure_tensor *col,
                                     const sure_tensor *weight, const int64_t *num_nodes,
                                     sure_graph *graph) {
  SURE_TRY(sure_check_graph_views(ctx, row, rowptr, col, num_nodes, graph));
  if (weight)
    SURE_TRY(sure_check_per_edge(ctx, "weight", weight, SURE_REALS, col));
  /* A broadcast edge list can be too long ever to scan. A trial allocation refuses it. */
  if (col->stride[0] == 0) {
    SURE_SCRATCH_SCOPE(ctx);
    sure_tensor trial;
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, col->shape, &trial));
  }
  return sure_check_graph_values(ctx, graph, NULL, NULL);
}

sure_status sure_check_graclus_order(sure_context *ctx, const char *name, const sure_tensor *order,
                                     int64_t length, sure_tensor *snapshot) {
  SURE_TRY(sure_check_input(ctx, name, order, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, name, order, 1, &length));
  const sure_index_rule rule = {.greatest = length - 1};
  return snapshot ? sure_snapshot_indices(ctx, name, order, &rule, SURE_NO_DTYPE, snapshot, NULL)
                  : sure_check_indices(ctx, name, order, &rule, NULL);
}

static sure_status check_bias(sure_context *ctx, const char *name, double value) {
  if (value > 0 && isfinite(value))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %g; it must be positive and finite", name, value);
}

sure_status sure_check_walk_arguments(sure_context *ctx, const sure_tensor *start,
                                      const sure_tensor *draws, sure_walk_problem *problem) {
  SURE_TRY(sure_check_index_vector(ctx, "start", start, &problem->start));
  SURE_TRY(sure_check_at_least(ctx, "walk_length", problem->length, 0));
  SURE_TRY(check_bias(ctx, "p", problem->p));
  SURE_TRY(check_bias(ctx, "q", problem->q));
  if (!draws)
    return SURE_OK;
  if (problem->p != 1 || problem->q != 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{draws} was given, but needs {p} and {q} to be 1");
  SURE_TRY(sure_check_input(ctx, "draws", draws, 2, SURE_ONLY(SURE_F32)));
  problem->draws = *draws;
  return sure_check_shape(ctx, "draws", draws, 2, (int64_t[]){start->shape[0], problem->length});
}

sure_status sure_check_sampler_arguments(sure_context *ctx, const sure_host_tensor *start,
                                         const sure_host_tensor *rowptr, int64_t count,
                                         double fraction, sure_tensor *nodes) {
  SURE_TRY(sure_check_host_input(ctx, "start", start, 1, sure_index_dtypes(start)));
  SURE_TRY(sure_check_host_input(ctx, "rowptr", rowptr, 1, SURE_INDICES));
  SURE_TRY(sure_check_at_least(ctx, "count", count, 0));
  if (!(fraction > 0))
    return sure_fail(ctx, SURE_BAD_VALUE, "{fraction} is %g; it must be positive",
                     isnan(fraction) ? fabs(fraction) : fraction);
  const int64_t node_count = sure_max(rowptr->shape[0] - 1, 0);
  const sure_index_rule rule = {.greatest = node_count - 1,
                                .owner = "{rowptr} describes",
                                .amount = node_count,
                                .unit = " nodes"};
  return sure_snapshot_indices(ctx, "start", start, &rule, SURE_NO_DTYPE, nodes, NULL);
}

sure_status sure_refuse_sample_row(sure_context *ctx, int64_t node, const sure_sample_row *row) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{rowptr}[%" PRId64 ":%" PRId64 "] is [%" PRId64 ", %" PRId64
                   "]; its values must be sorted, and at least 0",
                   node, node + 2, row->first, row->end);
}
