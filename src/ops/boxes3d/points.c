/* The entry points that find and pool the points in boxes: checks, then one dispatch. */
#include "ops/boxes3d/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

static sure_dtype real_of_scenes(const sure_tensor *points, const sure_tensor *features,
                                 const sure_tensor *boxes) {
  return features && features->dtype == SURE_F64 ? SURE_F64 : sure_real_of(points, boxes);
}

static sure_tensor as_batch(const sure_tensor *t) {
  return t->ndim == 3 ? *t : sure_unsqueeze(t, 0);
}

/* Puts checked arguments in the form that kernels.h describes. */
static sure_status make_scenes(sure_context *ctx, const sure_tensor *points,
                               const sure_tensor *features, const sure_tensor *boxes, double margin,
                               sure_scenes *scenes) {
  const sure_dtype real = real_of_scenes(points, features, boxes);
  *scenes = (sure_scenes){.points = as_batch(points), .boxes = as_batch(boxes), .margin = margin};
  SURE_TRY(sure_pack(ctx, &scenes->boxes, real, &scenes->boxes));
  if (!features)
    return SURE_OK;
  scenes->features = as_batch(features);
  return sure_pack(ctx, &scenes->features, real, &scenes->features);
}

/* Kernels write flags as bytes. `flags` is `out` in a dtype that can be copied to. */
static sure_status stage_flags(sure_context *ctx, const sure_tensor *out, sure_tensor *flags,
                               sure_tensor *staged) {
  *flags = *out;
  flags->dtype = out->dtype == SURE_BOOL ? SURE_U8 : out->dtype;
  return sure_stage(ctx, flags, SURE_U8, staged);
}

sure_status sure_points_in_boxes(sure_context *ctx, const sure_tensor *points,
                                 const sure_tensor *boxes, double margin, sure_tensor *out) {
  SURE_BEGIN(ctx, "points_in_boxes");
  SURE_TRY(sure_check_scenes(ctx, points, NULL, boxes, SURE_ANY_RANK, margin));
  SURE_TRY(sure_output(ctx, "out", out, SURE_I64, points->ndim - 1, points->shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  sure_scenes scenes;
  sure_tensor staged;
  SURE_TRY(make_scenes(ctx, points, NULL, boxes, margin, &scenes));
  SURE_TRY(sure_stage(ctx, out, SURE_I64, &staged));
  SURE_TRY(SURE_KERNELS(ctx, box_points, scenes.boxes.dtype)->first_box(ctx, &scenes, staged.data));
  return sure_unstage(ctx, out, &staged);
}

sure_status sure_points_in_boxes_mask(sure_context *ctx, const sure_tensor *points,
                                      const sure_tensor *boxes, double margin, sure_tensor *out) {
  SURE_BEGIN(ctx, "points_in_boxes_mask");
  SURE_TRY(sure_check_scenes(ctx, points, NULL, boxes, SURE_ANY_RANK, margin));
  sure_tensor pairs = *boxes;
  pairs.shape[pairs.ndim - 1] = points->shape[points->ndim - 2];
  SURE_TRY(
      sure_output_or(ctx, "out", out, SURE_BOOL, SURE_ONLY(SURE_I32), pairs.ndim, pairs.shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  sure_scenes scenes;
  sure_tensor flags, staged;
  SURE_TRY(make_scenes(ctx, points, NULL, boxes, margin, &scenes));
  SURE_TRY(stage_flags(ctx, out, &flags, &staged));
  SURE_TRY(SURE_KERNELS(ctx, box_points, scenes.boxes.dtype)->mask(ctx, &scenes, staged.data));
  return sure_unstage(ctx, &flags, &staged);
}

sure_status sure_roiaware_pool3d(sure_context *ctx, const sure_tensor *points,
                                 const sure_tensor *features, const sure_tensor *boxes,
                                 const int64_t grid[], int64_t grid_count, int64_t max_points,
                                 double margin, sure_cell_reduce reduce, sure_tensor *pooled,
                                 sure_tensor *argmax, sure_tensor *lists) {
  SURE_BEGIN(ctx, "roiaware_pool3d");
  sure_roi_cells cells = {.max_points = max_points, .reduce = reduce};
  SURE_TRY(sure_check_input(ctx, "features", features, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_scenes(ctx, points, features, boxes, 2, margin));
  SURE_TRY(sure_check_roi_grid(ctx, grid, grid_count, &cells));
  SURE_TRY(sure_check_at_least(ctx, "max_points", max_points, 0));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_CELL_REDUCE_MEAN + 1));
  cells.boxes = boxes->shape[0];
  cells.channels = features->shape[1];
  int64_t shape[] = {cells.boxes, cells.grid[0], cells.grid[1], cells.grid[2], cells.channels};
  SURE_TRY(sure_output_or(ctx, "pooled", pooled, features->dtype, SURE_FLOATS, 5, shape));
  if (argmax)
    SURE_TRY(sure_output(ctx, "argmax", argmax, SURE_I32, 5, shape));
  shape[4] = sure_size_add(max_points, 1);
  if (lists)
    SURE_TRY(sure_output(ctx, "lists", lists, SURE_I32, 5, shape));
  if (cells.boxes == 0 || (cells.channels == 0 && !lists))
    return SURE_OK;

  sure_scenes scenes;
  sure_tensor staged_pooled, staged_argmax = {0}, staged_lists = {0};
  SURE_TRY(make_scenes(ctx, points, features, boxes, margin, &scenes));
  SURE_TRY(sure_stage(ctx, pooled, scenes.boxes.dtype, &staged_pooled));
  if (argmax)
    SURE_TRY(sure_stage(ctx, argmax, SURE_I32, &staged_argmax));
  if (lists)
    SURE_TRY(sure_stage(ctx, lists, SURE_I32, &staged_lists));
  cells.pooled = staged_pooled.data;
  cells.argmax = staged_argmax.data;
  cells.lists = staged_lists.data;
  SURE_TRY(SURE_KERNELS(ctx, roi_pool3d, scenes.boxes.dtype)->roiaware(ctx, &scenes, &cells));
  if (argmax)
    SURE_TRY(sure_unstage(ctx, argmax, &staged_argmax));
  if (lists)
    SURE_TRY(sure_unstage(ctx, lists, &staged_lists));
  return sure_unstage(ctx, pooled, &staged_pooled);
}

/* Checks the one of `argmax` and `lists` that the backward pass reads. */
static sure_status check_routes(sure_context *ctx, const sure_tensor *grad_pooled,
                                const sure_tensor *routes, bool are_lists) {
  const char *name = are_lists ? "lists" : "argmax";
  SURE_TRY(sure_check_input(ctx, name, routes, 5, SURE_ONLY(SURE_I32)));
  sure_tensor expected = *grad_pooled;
  if (are_lists)
    expected.shape[4] = sure_max(routes->shape[4], 1);
  return sure_check_shape(ctx, name, routes, 5, expected.shape);
}

sure_status sure_roiaware_pool3d_backward(sure_context *ctx, const sure_tensor *grad_pooled,
                                          const sure_tensor *argmax, const sure_tensor *lists,
                                          const sure_tensor *features, sure_cell_reduce reduce,
                                          sure_tensor *grad_features) {
  SURE_BEGIN(ctx, "roiaware_pool3d_backward");
  const bool is_mean = reduce == SURE_CELL_REDUCE_MEAN;
  SURE_TRY(sure_check_input(ctx, "grad_pooled", grad_pooled, 5, SURE_FLOATS));
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_CELL_REDUCE_MEAN + 1));
  SURE_TRY(check_routes(ctx, grad_pooled, is_mean ? lists : argmax, is_mean));
  const int64_t *shape = grad_pooled->shape;
  SURE_TRY(sure_check_input(ctx, "features", features, 2, SURE_FLOATS));
  SURE_TRY(
      sure_check_shape(ctx, "features", features, 2, (int64_t[]){features->shape[0], shape[4]}));
  SURE_TRY(sure_check_amount(ctx, "features", features->shape[0], "rows", INT32_MAX));
  SURE_TRY(sure_output(ctx, "grad_features", grad_features, features->dtype, 2, features->shape));
  if (sure_numel(grad_pooled) == 0)
    return sure_zero(ctx, grad_features);

  const sure_dtype real = sure_real_of(grad_pooled, features);
  sure_tensor grad, routes, staged;
  SURE_TRY(sure_pack(ctx, grad_pooled, real, &grad));
  SURE_TRY(sure_pack(ctx, is_mean ? lists : argmax, SURE_I32, &routes));
  SURE_TRY(sure_stage(ctx, grad_features, real, &staged));
  const sure_roi_cells cells = {.boxes = shape[0],
                                .cells = shape[1] * shape[2] * shape[3],
                                .channels = shape[4],
                                .max_points = is_mean ? routes.shape[4] - 1 : 0,
                                .reduce = reduce,
                                .pooled = grad.data,
                                .argmax = is_mean ? NULL : routes.data,
                                .lists = is_mean ? routes.data : NULL};
  SURE_TRY(SURE_KERNELS(ctx, roi_pool3d, real)->roiaware_backward(ctx, &cells, &staged));
  return sure_unstage(ctx, grad_features, &staged);
}

sure_status sure_roipoint_pool3d(sure_context *ctx, const sure_tensor *points,
                                 const sure_tensor *features, const sure_tensor *boxes,
                                 int64_t num_samples, double margin, sure_tensor *pooled,
                                 sure_tensor *empty) {
  SURE_BEGIN(ctx, "roipoint_pool3d");
  SURE_TRY(sure_check_input(ctx, "features", features, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_scenes(ctx, points, features, boxes, SURE_ANY_RANK, margin));
  SURE_TRY(sure_check_at_least(ctx, "num_samples", num_samples, 1));
  const sure_dtype real = real_of_scenes(points, features, boxes);
  const int rank = boxes->ndim;
  sure_tensor samples = *boxes;
  samples.shape[rank - 1] = num_samples;
  samples.shape[rank] = 3 + features->shape[rank - 1];
  sure_blame_size(ctx, "{num_samples}", num_samples);
  SURE_TRY(sure_output_or(ctx, "pooled", pooled, real, SURE_FLOATS, rank + 1, samples.shape));
  sure_blame_size(ctx, NULL, 0);
  SURE_TRY(
      sure_output_or(ctx, "empty", empty, SURE_BOOL, SURE_ONLY(SURE_I32), rank - 1, boxes->shape));
  if (sure_numel(empty) == 0)
    return SURE_OK;

  sure_scenes scenes;
  sure_tensor flags, staged_flags, staged;
  SURE_TRY(make_scenes(ctx, points, features, boxes, margin, &scenes));
  SURE_TRY(stage_flags(ctx, empty, &flags, &staged_flags));
  SURE_TRY(sure_stage(ctx, pooled, real, &staged));
  SURE_TRY(SURE_KERNELS(ctx, roi_pool3d, real)
               ->roipoint(ctx, &scenes, num_samples, staged.data, staged_flags.data));
  SURE_TRY(sure_unstage(ctx, &flags, &staged_flags));
  return sure_unstage(ctx, pooled, &staged);
}
