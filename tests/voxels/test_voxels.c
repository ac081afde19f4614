/* The C API of sureops/voxels.h. */
#include "harness.h"

static const double size[] = {1, 0.5}, range[] = {0, 0, 4, 1};

static sure_tensor *scan(sure_dtype dtype) {
  return TENSOR(dtype, SHAPE(6, 3), 2.5, 0.75, 1, 9, 0, 2, 0.5, 0, 3, 2, 0.5, 4, 3, 0, 5, 2, 0.5,
                6);
}

TEST(cells_are_reversed) {
  sure_tensor cells = {0};
  CHECK_OK(sure_voxel_cells(ctx, scrambled(scan(SURE_F16)), size, 2, range, 4, &cells));
  CHECK_VALUES(&cells, 0, 1, 2, -1, -1, 0, 0, 1, 2, 0, 3, 1, 2);
}

TEST(caps_drop_later_points_and_voxels) {
  sure_tensor voxels = {0}, cells = {0}, counts = {0}, ids = {0};
  CHECK_OK(sure_voxelize(ctx, scan(SURE_F32), size, 2, range, 4, 2, 2, false, &voxels, &cells,
                         &counts, &ids));
  CHECK_VALUES(&voxels, 0, 2.5, 0.75, 1, 2, 0.5, 4, 0.5, 0, 3, 0, 0, 0);
  CHECK_VALUES(&cells, 0, 1, 2, 0, 0);
  CHECK_VALUES(&counts, 0, 2, 1);
  CHECK_VALUES(&ids, 0, 0, -1, 1, 0, -1, 0);
}

TEST(results_of_the_caller_take_the_mean) {
  sure_tensor *voxels = scrambled(zeros(SURE_F64, SHAPE(1, 4, 3)));
  sure_tensor *cells = zeros(SURE_I32, SHAPE(1, 2)), *counts = zeros(SURE_I32, SHAPE(1));
  const sure_tensor *points = scan(SURE_F64);
  CHECK_OK(sure_voxelize(ctx, points, size, 2, range, 4, 4, 1, true, voxels, cells, counts, NULL));
  CHECK_VALUES(voxels, 1e-12, 2.5, 0.75, 1, 2, 0.5, 4, 2, 0.5, 6, 6.5 / 3, 1.75 / 3, 11.0 / 3);
  CHECK_REFUSED(
      sure_voxelize(ctx, points, size, 2, range, 4, 4, 9, true, voxels, cells, counts, NULL),
      SURE_BAD_SHAPE, "expected (3, 4, 3)");
}

TEST(a_missing_list_is_refused) {
  sure_tensor cells = {0};
  CHECK_REFUSED(sure_voxel_cells(ctx, scan(SURE_F32), NULL, 2, range, 4, &cells), SURE_BAD_VALUE,
                "voxel_size has length 0");
  CHECK_REFUSED(sure_voxel_cells(ctx, scan(SURE_F32), size, 2, NULL, 4, &cells), SURE_BAD_VALUE,
                "point_range has length 0");
}

TEST(scatter_sorts_cells_and_drops_negative_ones) {
  const sure_tensor *features = TENSOR(SURE_F16, SHAPE(5, 1), 4, 9, 2, 4, 1);
  const sure_tensor *cells =
      TENSOR(SURE_I64, SHAPE(5, 2), 0x1p40, 0, 0, -1, 0, 0x1p50, 0x1p40, 0, 0x1p40, 0);
  const sure_tensor *grad = TENSOR(SURE_F32, SHAPE(2, 1), 5, 6);
  const double of_three[] = {9, 3, 4}, first_share[] = {6, 2, 6}, later_share[] = {6, 2, 0};
  for (sure_voxel_reduce how = SURE_VOXEL_REDUCE_SUM; how <= SURE_VOXEL_REDUCE_MAX; how++) {
    sure_tensor reduced = {0}, voxels = {0}, ids = {0}, counts = {0}, back = {0};
    CHECK_OK(sure_scatter_voxels(ctx, features, scrambled(cells), how, &reduced, &voxels, &ids,
                                 &counts));
    CHECK_VALUES(&reduced, 0, 2, of_three[how]);
    CHECK_VALUES(&voxels, 0, 0, 0x1p50, 0x1p40, 0);
    CHECK_VALUES(&ids, 0, 1, -1, 0, 1, 1);
    CHECK_VALUES(&counts, 0, 1, 3);
    CHECK_OK(sure_scatter_voxels_backward(ctx, grad, features, &reduced, &ids, how, &back));
    CHECK_VALUES(&back, 0, first_share[how], 0, 5, later_share[how], later_share[how]);
  }
  for (sure_voxel_reduce how = SURE_VOXEL_REDUCE_SUM; how <= SURE_VOXEL_REDUCE_MAX; how++) {
    sure_tensor reduced = {0}, voxels = {0}, ids = {0}, counts = {0};
    CHECK_OK(sure_scatter_voxels(ctx, uniform(SURE_F32, SHAPE(2500, 1), 2, 2),
                                 zeros(SURE_I32, SHAPE(2500, 1)), how, &reduced, &voxels, &ids,
                                 &counts));
    CHECK_VALUES(&reduced, 0, how == SURE_VOXEL_REDUCE_SUM ? 5000 : 2);
  }
  sure_tensor back = {0};
  CHECK_REFUSED(sure_scatter_voxels_backward(ctx, grad, NULL, NULL, TENSOR(SURE_I32, SHAPE(1), 2),
                                             SURE_VOXEL_REDUCE_SUM, &back),
                SURE_BAD_VALUE, "ids[0] is 2");
}
