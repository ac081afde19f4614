/* The C API of sureops/boxes3d.h. */
#include <math.h>

#include "harness.h"

/* A bar along x, the same along y and raised by half its height, and one far away. */
static sure_tensor *bars(sure_dtype dtype) {
  return TENSOR(dtype, SHAPE(3, 7), 0, 0, 0, 4, 2, 2, 0, 0, 0, 1, 4, 2, 2, M_PI / 2, 9, 9, 0, 4, 2,
                2, 1);
}

/* In the first bar, in both, in the second, and in none. */
static sure_tensor *cloud(sure_dtype dtype) {
  return TENSOR(dtype, SHAPE(4, 3), 1.5, 0, 0, 0.5, 0.5, 0.5, 0, -1.5, 1, 5, 5, 5);
}

TEST(overlaps_of_crossing_bars) {
  for (sure_dtype dtype = SURE_F32; dtype <= SURE_F64; dtype++) {
    const sure_tensor *boxes = scrambled(bars(dtype));
    sure_tensor areas = {0}, *volumes = scrambled(zeros(SURE_F16, SHAPE(3, 3)));
    CHECK_OK(sure_rotated_iou(ctx, boxes, boxes, false, false, SURE_OVERLAP_MODE_INTERSECTION, 0,
                              &areas));
    CHECK_VALUES(&areas, 1e-6, 8, 4, 0, 4, 8, 0, 0, 0, 8);
    CHECK_OK(sure_rotated_iou(ctx, boxes, boxes, true, false, SURE_OVERLAP_MODE_IOF, 0, volumes));
    CHECK_VALUES(volumes, 0, 1, 0.25, 0, 0.25, 1, 0, 0, 0, 1);
    CHECK_REFUSED(
        sure_rotated_iou(ctx, boxes, boxes, true, false, SURE_OVERLAP_MODE_IOU, -1, volumes),
        SURE_BAD_VALUE, "eps is -1");
  }
}

TEST(nms_with_and_without_scores) {
  const sure_tensor *boxes = bars(SURE_F32), *scores = TENSOR(SURE_I32, SHAPE(3), 1, 2, 3);
  sure_tensor by_score = {0}, in_order = {0}, upright = {0};
  CHECK_OK(sure_rotated_nms(ctx, boxes, scores, 0.3, false, 0, &by_score));
  CHECK_VALUES(&by_score, 0, 2, 1);
  CHECK_OK(sure_rotated_nms(ctx, boxes, NULL, 0.4, false, 0, &in_order));
  CHECK_VALUES(&in_order, 0, 0, 1, 2);
  CHECK_OK(sure_rotated_nms(ctx, boxes, NULL, 0.4, true, 0, &upright));
  CHECK_VALUES(&upright, 0, 0, 2);
}

TEST(points_in_crossing_bars) {
  const sure_tensor *points = scrambled(cloud(SURE_F32)), *boxes = bars(SURE_F64);
  sure_tensor first = {0}, *mask = zeros(SURE_I32, SHAPE(3, 4));
  CHECK_OK(sure_points_in_boxes(ctx, points, boxes, 0, &first));
  CHECK_VALUES(&first, 0, 0, 0, 1, -1);
  CHECK_OK(sure_points_in_boxes_mask(ctx, points, boxes, 0, mask));
  CHECK_VALUES(mask, 0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0);
}

TEST(roiaware_pooling_and_its_gradient) {
  const sure_tensor *points = cloud(SURE_F32), *boxes = bars(SURE_F32);
  const sure_tensor *features = TENSOR(SURE_F32, SHAPE(4, 1), -3, -1, 2, 9);
  const sure_tensor *grad = TENSOR(SURE_F32, SHAPE(3, 2, 1, 1, 1), 1, 2, 4, 8, 16, 32);
  const int64_t grid[] = {2, 1, 1};
  sure_tensor pooled = {0}, argmax = {0}, lists = {0}, of_max = {0}, of_mean = {0};
  CHECK_OK(sure_roiaware_pool3d(ctx, points, features, boxes, grid, 3, 2, 0, SURE_CELL_REDUCE_MAX,
                                &pooled, &argmax, &lists));
  CHECK_VALUES(&pooled, 0, 0, -1, 2, -1, 0, 0);
  CHECK_VALUES(&argmax, 0, -1, 1, 2, 1, -1, -1);
  CHECK_VALUES(&lists, 0, 0, 0, 0, 2, 0, 1, 1, 2, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0);
  CHECK_OK(sure_roiaware_pool3d_backward(ctx, grad, &argmax, NULL, features, SURE_CELL_REDUCE_MAX,
                                         &of_max));
  CHECK_VALUES(&of_max, 0, 0, 10, 4, 0);
  CHECK_OK(sure_roiaware_pool3d_backward(ctx, grad, NULL, &lists, features, SURE_CELL_REDUCE_MEAN,
                                         &of_mean));
  CHECK_VALUES(&of_mean, 0, 1, 9, 4, 0);

  sure_tensor *too_short = TENSOR(SURE_F32, SHAPE(2, 1), 7, 7);
  CHECK_REFUSED(sure_roiaware_pool3d_backward(ctx, grad, NULL, &lists, zeros(SURE_F32, SHAPE(2, 1)),
                                              SURE_CELL_REDUCE_MEAN, too_short),
                SURE_BAD_VALUE, "entry 1 of cell 2 of lists is 2");
  CHECK_VALUES(too_short, 0, 7, 7);
}

TEST(roipoint_pooling_repeats_its_points) {
  const sure_tensor *points = cloud(SURE_F32), *features = zeros(SURE_F32, SHAPE(4, 0));
  const sure_tensor *boxes =
      TENSOR(SURE_F32, SHAPE(2, 7), 0, 0, 0, 4, 2, 2, 0, 9, 9, 9, 1, 1, 1, 0);
  sure_tensor pooled = {0}, *empty = zeros(SURE_I32, SHAPE(2));
  CHECK_OK(sure_roipoint_pool3d(ctx, points, features, boxes, 3, 0, &pooled, empty));
  CHECK_VALUES(&pooled, 0, 1.5, 0, 0, 0.5, 0.5, 0.5, 1.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  CHECK_VALUES(empty, 0, 0, 1);
}
