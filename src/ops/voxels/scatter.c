/* The entry points of dynamic scatter, with their checks. */
#include "check/shapes.h"
#include "check/values.h"
#include "ops/voxels/kernels.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status check_points(sure_context *ctx, const sure_tensor *features,
                                const sure_tensor *cells) {
  SURE_TRY(sure_check_input(ctx, "features", features, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "cells", cells, SURE_ANY_RANK, SURE_INDICES));
  if (features->ndim != 2 || cells->ndim != 2 || features->shape[0] != cells->shape[0] ||
      cells->shape[1] == 0)
    return sure_fail(
        ctx, SURE_BAD_SHAPE,
        "{features} has shape %s and {cells} has shape %s; expected (points, channels) "
        "and (points, axes), with at least one axis",
        sure_shape_text(features).text, sure_shape_text(cells).text);
  SURE_TRY(sure_check_amount(ctx, "cells", cells->shape[1], "columns", SURE_MAX_CELL_COLUMNS));
  return sure_check_amount(ctx, "cells", cells->shape[0], "rows", INT32_MAX);
}

sure_status sure_scatter_voxels(sure_context *ctx, const sure_tensor *features,
                                const sure_tensor *cells, sure_voxel_reduce reduce,
                                sure_tensor *reduced, sure_tensor *out_cells, sure_tensor *ids,
                                sure_tensor *counts) {
  SURE_BEGIN(ctx, "scatter_voxels");
  SURE_TRY(check_points(ctx, features, cells));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_VOXEL_REDUCE_MAX + 1));
  const sure_dtype real = sure_working_dtype(features->dtype);
  const sure_voxel_scatter_kernels *kernels = SURE_KERNELS(ctx, voxel_scatter, real);
  const int64_t points = cells->shape[0];
  sure_voxel_scatter_problem p = {.reduce = reduce};
  sure_point_groups groups = {0};
  SURE_TRY(sure_pack(ctx, features, real, &p.features));
  SURE_TRY(sure_snapshot(ctx, cells, cells->dtype, &p.cells));
  SURE_TRY(points > 0 ? kernels->group(ctx, &p.cells, &groups) : SURE_OK);

  SURE_TRY(sure_output(ctx, "reduced", reduced, features->dtype, 2,
                       (int64_t[]){groups.voxels, features->shape[1]}));
  SURE_TRY(sure_output(ctx, "out_cells", out_cells, cells->dtype, 2,
                       (int64_t[]){groups.voxels, cells->shape[1]}));
  SURE_TRY(sure_output(ctx, "ids", ids, SURE_I32, 1, &points));
  SURE_TRY(sure_output(ctx, "counts", counts, SURE_I32, 1, &groups.voxels));
  if (points == 0)
    return SURE_OK;
  const sure_tensor *const results[] = {reduced, out_cells, ids, counts};
  sure_tensor *const staged[] = {&p.reduced, &p.out_cells, &p.ids, &p.counts};
  for (int i = 0; i < 4; i++)
    SURE_TRY(sure_stage(ctx, results[i], i == 0 ? real : results[i]->dtype, staged[i]));
  SURE_TRY(kernels->reduce(ctx, &p, &groups));
  for (int i = 0; i < 4; i++)
    SURE_TRY(sure_unstage(ctx, results[i], staged[i]));
  return SURE_OK;
}

sure_status sure_scatter_voxels_backward(sure_context *ctx, const sure_tensor *grad_reduced,
                                         const sure_tensor *features, const sure_tensor *reduced,
                                         const sure_tensor *ids, sure_voxel_reduce reduce,
                                         sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "scatter_voxels_backward");
  SURE_TRY(sure_check_input(ctx, "grad_reduced", grad_reduced, 2, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "ids", ids, 1, SURE_INDICES));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_VOXEL_REDUCE_MAX + 1));
  SURE_TRY(sure_check_amount(ctx, "ids", ids->shape[0], "entries", INT32_MAX));
  const sure_dtype real = sure_working_dtype(grad_reduced->dtype);
  const int64_t voxels = grad_reduced->shape[0], shape[] = {ids->shape[0], grad_reduced->shape[1]};
  SURE_TRY(sure_check_amount(ctx, "grad_reduced", voxels, "rows", INT32_MAX));
  sure_voxel_scatter_gradients g = {.reduce = reduce};
  if (reduce == SURE_VOXEL_REDUCE_MAX) {
    SURE_TRY(
        sure_check_companion(ctx, "features", features, "grad_reduced", grad_reduced, 2, shape));
    SURE_TRY(sure_check_companion(ctx, "reduced", reduced, "grad_reduced", grad_reduced, 2,
                                  grad_reduced->shape));
    SURE_TRY(sure_pack(ctx, features, real, &g.features));
    SURE_TRY(sure_pack(ctx, reduced, real, &g.reduced));
  }
  const sure_index_rule rule = {.least = -1,
                                .greatest = voxels - 1,
                                .owner = "{grad_reduced} has",
                                .amount = voxels,
                                .unit = " rows"};
  SURE_TRY(sure_snapshot_indices(ctx, "ids", ids, &rule, SURE_I64, &g.ids, NULL));
  SURE_TRY(sure_output(ctx, "grad_features", grad_features, grad_reduced->dtype, 2, shape));
  if (sure_numel(grad_features) == 0)
    return SURE_OK;
  SURE_TRY(sure_pack(ctx, grad_reduced, real, &g.grad_reduced));
  SURE_TRY(sure_stage(ctx, grad_features, real, &g.grad_features));
  SURE_TRY(SURE_KERNELS(ctx, voxel_scatter, real)->backward(ctx, &g));
  return sure_unstage(ctx, grad_features, &g.grad_features);
}
