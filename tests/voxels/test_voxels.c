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
