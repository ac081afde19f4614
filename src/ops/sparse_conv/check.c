#include "ops/sparse_conv/check.h"

#include <stddef.h>

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

#define MAX_CELLS (INT64_C(1) << 62)
enum { MAX_TAPS = 1 << 15, MAX_CHANNELS = 1 << 24 };

static sure_grid_axis *given_axis(sure_voxel_grid *grid, int a) {
  return &grid->axis[SURE_GRID_AXES - grid->axes + a];
}

#define FIELD(name) offsetof(sure_grid_axis, name)

/* One field of each axis that the caller gave, as text. */
static sure_text field_text(const sure_voxel_grid *grid, size_t field) {
  int64_t values[SURE_GRID_AXES];
  for (int a = 0; a < SURE_GRID_AXES; a++)
    values[a] = *(const int64_t *)((const char *)&grid->axis[a] + field);
  return sure_sizes_text(grid->axes, values + SURE_GRID_AXES - grid->axes);
}

/* Checks a list, and copies it into that field of the axes. */
static sure_status set_field(sure_context *ctx, const char *name, sure_per_axis list, int64_t least,
                             int64_t greatest, size_t field, sure_voxel_grid *grid) {
  if (list.count != grid->axes || !list.values)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " values; expected one for each of %d axes", name,
                     list.values ? list.count : 0, grid->axes);
  for (int a = 0; a < grid->axes; a++) {
    const int64_t value = SURE_READ_ONCE(&list.values[a]);
    if (value < least || value > greatest)
      return sure_fail(ctx, value < least ? SURE_BAD_VALUE : SURE_TOO_LARGE,
                       "{%s}[%d] is %" PRId64 "; it must be at %s %" PRId64, name, a, value,
                       value < least ? "least" : "most", value < least ? least : greatest);
    *(int64_t *)((char *)given_axis(grid, a) + field) = value;
  }
  return SURE_OK;
}

static sure_status check_cells(sure_context *ctx, const sure_voxel_grid *grid) {
  int64_t cells = sure_max(grid->batch_size, 1);
  for (int a = 0; a < SURE_GRID_AXES; a++)
    cells = sure_size_mul(cells, grid->axis[a].out_extent);
  if (cells <= MAX_CELLS)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "{batch_size} is %" PRId64 " and {spatial_shape} is %s, so the layer spans %s "
                   "in each sample; the limit is 2^62 cells in all",
                   grid->batch_size, field_text(grid, FIELD(extent)).text,
                   field_text(grid, FIELD(out_extent)).text);
}

static sure_status check_length(sure_context *ctx, const char *name, const sure_tensor *t) {
  if (t->shape[0] <= INT32_MAX)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{%s} has shape %s; the limit is 2^31 - 1 rows", name,
                   sure_shape_text(t).text);
}

static sure_status check_count(sure_context *ctx, const char *name, int64_t value) {
  SURE_TRY(sure_check_at_least(ctx, name, value, 0));
  if (value <= INT32_MAX)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{%s} is %" PRId64 "; the limit is 2^31 - 1", name, value);
}

sure_status sure_check_row_count(sure_context *ctx, int64_t rows) {
  return check_count(ctx, "rows", rows);
}

sure_status sure_check_voxel_grid(sure_context *ctx, const sure_tensor *indices,
                                  sure_per_axis spatial_shape, int64_t batch_size,
                                  sure_voxel_grid *grid) {
  SURE_TRY(sure_check_input(ctx, "indices", indices, 2, SURE_INDICES));
  if (spatial_shape.count < 1 || spatial_shape.count > SURE_GRID_AXES)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{spatial_shape} has %" PRId64 " values; expected 1, 2 or 3",
                     spatial_shape.count);
  *grid = (sure_voxel_grid){.batch_size = batch_size, .taps = 1, .axes = (int)spatial_shape.count};
  for (int a = 0; a < SURE_GRID_AXES; a++)
    grid->axis[a] = (sure_grid_axis){.extent = 1, .kernel_size = 1, .stride = 1, .dilation = 1};
  SURE_TRY(set_field(ctx, "spatial_shape", spatial_shape, 1, INT32_MAX, FIELD(extent), grid));
  for (int a = 0; a < SURE_GRID_AXES; a++)
    grid->axis[a].out_extent = grid->axis[a].extent;
  if (indices->shape[1] != 1 + grid->axes)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{indices} has %" PRId64 " columns, but {spatial_shape} is %s; expected %d: "
                     "the sample, then a coordinate for each axis",
                     indices->shape[1], field_text(grid, FIELD(extent)).text, 1 + grid->axes);
  SURE_TRY(check_length(ctx, "indices", indices));
  SURE_TRY(check_count(ctx, "batch_size", batch_size));
  return check_cells(ctx, grid);
}

static sure_status set_kernel(sure_context *ctx, sure_per_axis kernel_size, sure_per_axis dilation,
                              sure_voxel_grid *grid) {
  SURE_TRY(
      set_field(ctx, "kernel_size", kernel_size, 1, SURE_MAX_AXIS_TAPS, FIELD(kernel_size), grid));
  SURE_TRY(set_field(ctx, "dilation", dilation, 1, INT32_MAX, FIELD(dilation), grid));
  for (int a = 0; a < SURE_GRID_AXES; a++)
    grid->taps *= grid->axis[a].kernel_size;
  if (grid->taps <= MAX_TAPS)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{kernel_size} is %s; the limit is 2^15 taps in all",
                   field_text(grid, FIELD(kernel_size)).text);
}

sure_status sure_check_submanifold_kernel(sure_context *ctx, sure_per_axis kernel_size,
                                          sure_per_axis dilation, sure_voxel_grid *grid) {
  SURE_TRY(set_kernel(ctx, kernel_size, dilation, grid));
  if (grid->taps % 2 == 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{kernel_size} is %s; a submanifold kernel must be odd on every axis",
                     field_text(grid, FIELD(kernel_size)).text);
  for (int a = 0; a < SURE_GRID_AXES; a++)
    grid->axis[a].out_extent += grid->axis[a].kernel_size / 2 * grid->axis[a].dilation;
  return check_cells(ctx, grid);
}

static int64_t output_extent(const sure_grid_axis *axis, bool transposed) {
  if (transposed)
    return (axis->extent - 1) * axis->stride - 2 * axis->padding + axis->kernel_size;
  const int64_t room =
      axis->extent + 2 * axis->padding - axis->dilation * (axis->kernel_size - 1) - 1;
  return room < 0 ? 0 : room / axis->stride + 1;
}

sure_status sure_check_strided_kernel(sure_context *ctx, sure_per_axis kernel_size,
                                      sure_per_axis stride, sure_per_axis padding,
                                      sure_per_axis dilation, bool transposed,
                                      sure_voxel_grid *grid) {
  SURE_TRY(set_kernel(ctx, kernel_size, dilation, grid));
  SURE_TRY(set_field(ctx, "stride", stride, 1, INT32_MAX, FIELD(stride), grid));
  SURE_TRY(set_field(ctx, "padding", padding, 0, INT32_MAX, FIELD(padding), grid));
  grid->transposed = transposed;
  for (int a = 0; a < SURE_GRID_AXES; a++) {
    sure_grid_axis *axis = &grid->axis[a];
    axis->stride_shift =
        axis->stride & (axis->stride - 1) ? -1 : __builtin_ctzll((uint64_t)axis->stride);
    axis->out_extent = output_extent(axis, transposed);
    if (axis->out_extent < 1 || axis->out_extent > INT32_MAX)
      return sure_fail(
          ctx, axis->out_extent < 1 ? SURE_BAD_SHAPE : SURE_TOO_LARGE,
          "{spatial_shape} is %s, so with {kernel_size} %s, {stride} %s, {padding} %s and "
          "{dilation} %s the output has an extent of %" PRId64 "; it must lie in [1, 2^31 - 1]",
          field_text(grid, FIELD(extent)).text, field_text(grid, FIELD(kernel_size)).text,
          field_text(grid, FIELD(stride)).text, field_text(grid, FIELD(padding)).text,
          field_text(grid, FIELD(dilation)).text, axis->out_extent);
  }
  return check_cells(ctx, grid);
}

#define ELEMENT "{indices}[%" PRId64 ", %d] is %" PRId64

sure_status sure_refuse_voxel(sure_context *ctx, const sure_voxel_grid *grid, int64_t row,
                              int column, int64_t value) {
  if (value < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, ELEMENT "; %s may not be negative", row, column, value,
                     column ? "a coordinate" : "a sample");
  if (column == 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     ELEMENT ", but {batch_size} is %" PRId64 "; a sample must be less than that",
                     row, column, value, grid->batch_size);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   ELEMENT ", but {spatial_shape} is %s; that column must lie in [0, %" PRId64 "]",
                   row, column, value, field_text(grid, FIELD(extent)).text,
                   sure_column_extent(grid, column) - 1);
}

sure_status sure_check_link_count(sure_context *ctx, const sure_voxel_grid *grid, int64_t links) {
  if (links <= INT32_MAX)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "{indices} and {kernel_size} %s give %" PRId64 " links; the limit is 2^31 - 1",
                   field_text(grid, FIELD(kernel_size)).text, links);
}

sure_status sure_open_links(sure_context *ctx, const sure_voxel_grid *grid, int64_t out_rows,
                            int64_t links, sure_link_results *results) {
  static const char *const names[] = {"out_indices", "source", "target", "ptr"};
  const int64_t shapes[][2] = {{out_rows, 1 + grid->axes}, {links}, {links}, {grid->taps + 1}};
  int32_t **arrays[] = {&results->out_indices, &results->source, &results->target, &results->ptr};
  SURE_TRY(sure_check_link_count(ctx, grid, links));
  for (int i = results->is_strided ? 0 : 1; i < SURE_COUNT_OF(names); i++) {
    SURE_TRY(sure_output(ctx, names[i], results->given[i], SURE_I32, i ? 1 : 2, shapes[i]));
    SURE_TRY(sure_stage(ctx, results->given[i], SURE_I32, &results->staged[i]));
    *arrays[i] = results->staged[i].data;
  }
  return SURE_OK;
}

sure_status sure_close_links(sure_context *ctx, const sure_link_results *results) {
  for (int i = results->is_strided ? 0 : 1; i < SURE_COUNT_OF(results->given); i++)
    SURE_TRY(sure_unstage(ctx, results->given[i], &results->staged[i]));
  return SURE_OK;
}

static sure_status check_precision(sure_context *ctx, const char *name, const sure_tensor *t,
                                   const sure_tensor *features) {
  if (sure_working_dtype(t->dtype) == sure_working_dtype(features->dtype))
    return SURE_OK;
  return sure_fail(
      ctx, SURE_BAD_DTYPE,
      "{%s} has dtype %s, but {features} has %s; use float64 for all tensors or for none", name,
      sure_dtype_name(t->dtype), sure_dtype_name(features->dtype));
}

static sure_status check_channels(sure_context *ctx, const char *name, const sure_tensor *t,
                                  int axis) {
  if (t->shape[axis] <= MAX_CHANNELS)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{%s} has shape %s; the limit is 2^24 channels", name,
                   sure_shape_text(t).text);
}

sure_status sure_check_voxel_rows(sure_context *ctx, const char *name, const sure_tensor *t,
                                  const sure_tensor *features) {
  SURE_TRY(sure_check_input(ctx, name, t, 2, SURE_FLOATS));
  SURE_TRY(check_length(ctx, name, t));
  SURE_TRY(check_channels(ctx, name, t, 1));
  return features ? check_precision(ctx, name, t, features) : SURE_OK;
}

sure_status sure_check_sparse_weight(sure_context *ctx, const sure_tensor *features,
                                     const sure_tensor *weight, const sure_tensor *bias,
                                     int64_t *taps) {
  SURE_TRY(sure_check_input(ctx, "weight", weight, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(check_precision(ctx, "weight", weight, features));
  if (weight->ndim < 3 || weight->shape[weight->ndim - 1] != features->shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{weight} has shape %s, but {features} has %" PRId64
                     " channels; expected (out, kernel..., %" PRId64 ")",
                     sure_shape_text(weight).text, features->shape[1], features->shape[1]);
  SURE_TRY(check_channels(ctx, "weight", weight, 0));
  *taps = 1;
  for (int d = 1; d < weight->ndim - 1; d++)
    *taps = sure_size_mul(*taps, weight->shape[d]);
  if (!bias)
    return SURE_OK;
  SURE_TRY(sure_check_input(ctx, "bias", bias, 1, SURE_FLOATS));
  SURE_TRY(check_precision(ctx, "bias", bias, features));
  return sure_check_shape(ctx, "bias", bias, 1, weight->shape);
}

static sure_status check_link_shapes(sure_context *ctx, const sure_tensor *source,
                                     const sure_tensor *target, const sure_tensor *ptr,
                                     int64_t taps) {
  SURE_TRY(sure_check_input(ctx, "source", source, 1, SURE_INDICES));
  SURE_TRY(sure_check_input(ctx, "target", target, 1, SURE_INDICES));
  SURE_TRY(sure_check_input(ctx, "ptr", ptr, 1, SURE_INDICES));
  SURE_TRY(check_length(ctx, "source", source));
  SURE_TRY(sure_check_shape(ctx, "target", target, 1, source->shape));
  if (ptr->shape[0] < 1 || ptr->shape[0] > MAX_TAPS + 1)
    return sure_fail(ctx, ptr->shape[0] < 1 ? SURE_BAD_SHAPE : SURE_TOO_LARGE,
                     "{ptr} has %" PRId64 " entries; expected one more than the taps, of which the "
                     "limit is 2^15",
                     ptr->shape[0]);
  if (taps >= 0 && ptr->shape[0] - 1 != taps)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{ptr} has %" PRId64 " entries, but {weight} has %" PRId64
                     " taps; expected one more entry than taps",
                     ptr->shape[0], taps);
  return SURE_OK;
}

static sure_status snapshot(sure_context *ctx, const char *name, const sure_tensor *t,
                            const sure_index_rule *rule, const int32_t **values) {
  sure_tensor copy;
  SURE_TRY(sure_snapshot_indices(ctx, name, t, rule, SURE_I32, &copy, NULL));
  *values = copy.data;
  return SURE_OK;
}

sure_status sure_check_links(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *source, const sure_tensor *target,
                             const sure_tensor *ptr, int64_t taps, int64_t rows, const char *owner,
                             sure_links *links) {
  SURE_TRY(check_link_shapes(ctx, source, target, ptr, taps));
  const int64_t count = source->shape[0], inputs = features->shape[0];
  const sure_index_rule in_source = {
      .greatest = inputs - 1, .owner = "{features} has", .amount = inputs, .unit = " rows"};
  const sure_index_rule in_target = {.greatest = rows - 1, .owner = owner, .amount = rows};
  const sure_index_rule in_ptr = {.greatest = count,
                                  .owner = "{source} has",
                                  .amount = count,
                                  .unit = " links",
                                  .sorted = true};
  *links = (sure_links){.count = count, .taps = ptr->shape[0] - 1};
  SURE_TRY(snapshot(ctx, "ptr", ptr, &in_ptr, &links->ptr));
  SURE_TRY(snapshot(ctx, "source", source, &in_source, &links->source));
  return snapshot(ctx, "target", target, &in_target, &links->target);
}
