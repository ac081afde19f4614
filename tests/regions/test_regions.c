#include <math.h>

#include "harness.h"

/* `count` copies of a box from (2, 1) to (2 + 3 * 6, 1 + 2 * 4), in image 1. */
static sure_tensor *grid_rois(int64_t count) {
  sure_tensor *rois = zeros(SURE_F32, SHAPE(count, 5));
  for (int64_t i = 0; i < 5 * count; i++)
    set(rois, i, (double[]){1, 2, 1, 20, 9}[i % 5]);
  return rois;
}

/* With those boxes, each of 4 x 6 bins is 2 x 3 whole pixels. Returns pixel `k` of bin `i`. */
static int64_t pixel_of_bin(const sure_tensor *input, int64_t i, int k) {
  const int64_t plane = input->shape[1] + i / 24 % input->shape[1];
  const int64_t y = 1 + i % 24 / 6 * 2 + k / 3, x = 2 + i % 6 * 3 + k % 3;
  return (plane * input->shape[2] + y) * input->shape[3] + x;
}

static void check_rois(sure_context *ctx, sure_dtype dtype, int64_t channels, int64_t count) {
  const sure_tensor *input = uniform(dtype, SHAPE(2, channels, 11, 23), -1, 1);
  const sure_tensor *grad = uniform(dtype, SHAPE(count, channels, 4, 6), -1, 1);
  const sure_tensor *rois = grid_rois(count), *inclusive = grid_rois(count);
  for (int64_t k = 0; k < count; k++) {
    set(inclusive, 5 * k + 3, 19);
    set(inclusive, 5 * k + 4, 8);
  }
  const sure_tensor *means = zeros(SURE_F64, 4, grad->shape);
  const sure_tensor *maxima = zeros(SURE_F64, 4, grad->shape);
  const sure_tensor *spread = zeros(SURE_F64, 4, input->shape);
  const sure_tensor *routed = zeros(SURE_F64, 4, input->shape);
  for (int64_t i = 0; i < count_of(grad); i++) {
    int64_t winner = pixel_of_bin(input, i, 0);
    for (int k = 0; k < 6; k++) {
      const int64_t pixel = pixel_of_bin(input, i, k);
      winner = get(input, pixel) > get(input, winner) ? pixel : winner;
      set(means, i, get(means, i) + get(input, pixel) / 6);
      set(spread, pixel, get(spread, pixel) + get(grad, i) / 6);
    }
    set(maxima, i, get(input, winner));
    set(routed, winner, get(routed, winner) + get(grad, i));
  }

  const int64_t bins[] = {4, 6};
  const double tolerance = dtype >= SURE_F32 ? 1e-5 : 3e-2;
  sure_tensor out = {0}, pooled = {0}, argmax = {0}, grad_input = {0};
  sure_tensor *strided = scrambled(input);
  CHECK_OK(sure_roi_align(ctx, input, rois, bins, 2, 1, 0, true, &out));
  CHECK(all_close(&out, means, tolerance));
  CHECK_OK(sure_roi_pool(ctx, strided, inclusive, bins, 2, 1, count > 1, &pooled, &argmax));
  CHECK(all_close(&pooled, maxima, 0));
  CHECK_OK(sure_roi_align_backward(ctx, grad, rois, input->shape, 4, bins, 2, 1, 0, true, strided));
  CHECK(all_close(strided, spread, tolerance));
  CHECK_OK(sure_roi_pool_backward(ctx, grad, rois, &argmax, input->shape, 4, bins, 2, &grad_input));
  CHECK(all_close(&grad_input, routed, tolerance));
}

TEST(bins_of_whole_pixels) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++) {
    check_rois(ctx, dtype, 2, 4);
    check_rois(ctx, dtype, 17, 1);
  }
}

/* The fuzzer's boxes are whole numbers, since its first column must be. */
TEST(wild_boxes_stay_on_the_map) {
  const double ends[] = {-3e38, -1e20, -16777217, -9.5, -1, 0.3, 6.99, 7, 40, 3e7, 1e20, 3e38};
  enum { ENDS = sizeof ends / sizeof *ends, COUNT = ENDS * ENDS };
  const sure_tensor *input = uniform(SURE_F32, SHAPE(1, 1, 5, 7), 1, 2);
  const sure_tensor *rois = zeros(SURE_F32, SHAPE(COUNT, 5));
  for (int64_t k = 0; k < COUNT; k++)
    for (int c = 1; c < 5; c++)
      set(rois, 5 * k + c, c == 2 ? 1 : ends[c == 1 ? k / ENDS : k % ENDS]);
  const int64_t bins[] = {2, 3};
  for (int variant = 0; variant < 4; variant++) {
    sure_tensor out = {0}, pooled = {0}, argmax = {0};
    CHECK_OK(sure_roi_align(ctx, input, rois, bins, 2, 1, variant / 2 * 9, variant % 2, &out));
    CHECK_OK(sure_roi_pool(ctx, input, rois, bins, 2, 1 - variant / 2 * 3, variant % 2, &pooled,
                           &argmax));
    for (int64_t i = 0; i < count_of(&out); i++) {
      const int64_t winner = (int64_t)get(&argmax, i);
      CHECK(get(&out, i) >= 0 && get(&out, i) <= 2);
      CHECK(winner < 35 && get(&pooled, i) == (winner < 0 ? 0 : get(input, winner)));
    }
  }
}

TEST(boxes_become_rois) {
  const sure_tensor boxes[] = {*TENSOR(SURE_F16, SHAPE(1, 4), 1, 2, 3, 4),
                               *zeros(SURE_F32, SHAPE(0, 4)),
                               *TENSOR(SURE_I32, SHAPE(1, 4), 5, 6, 7, 8)};
  sure_tensor rois = {0};
  CHECK_OK(sure_boxes_to_rois(ctx, boxes, 3, &rois));
  CHECK(rois.dtype == SURE_F32);
  CHECK_VALUES(&rois, 0, 0, 1, 2, 3, 4, 2, 5, 6, 7, 8);
}

TEST(nms_counts_the_last_pixel) {
  const sure_tensor *boxes = TENSOR(SURE_F32, SHAPE(3, 4), 0, 0, 1, 1, 1, 0, 2, 1, 5, 5, 5, 5);
  const sure_tensor *scores = TENSOR(SURE_F32, SHAPE(3), 1, 2, 3);
  sure_tensor best = {0}, ascending = {0};
  CHECK_OK(sure_pixel_nms(ctx, boxes, scores, NULL, 0.3, SURE_KEEP_ORDER_SCORE, &best));
  CHECK_VALUES(&best, 0, 2, 1);
  CHECK_OK(sure_pixel_nms(ctx, boxes, scores, NULL, 0.3, SURE_KEEP_ORDER_INDEX, &ascending));
  CHECK_VALUES(&ascending, 0, 1, 2);
}

TEST(focal_loss_of_even_odds) {
  const sure_tensor *inputs = zeros(SURE_F64, SHAPE(3, 2));
  const sure_tensor *classes = TENSOR(SURE_I32, SHAPE(3), 2, 0, -1);
  const sure_tensor *one_hot = TENSOR(SURE_U8, SHAPE(3, 2), 0, 1, 0, 0, 0, 0);
  const double loss = log(2) / 4, slope = loss + 0.125;
  sure_tensor out = {0}, mean = {0}, grad = {0};
  CHECK_OK(
      sure_class_focal_loss(ctx, inputs, classes, NULL, 0.2, 2, 1, SURE_LOSS_REDUCTION_NONE, &out));
  CHECK_VALUES(&out, 1e-15, 0.8 * loss, 0.2 * loss, 0.8 * loss, 0.8 * loss, 0, 0);
  CHECK_OK(sure_class_focal_loss_backward(ctx, inputs, classes, NULL, -1, 2, 1,
                                          SURE_LOSS_REDUCTION_SUM,
                                          uniform(SURE_F64, 0, inputs->shape, 1, 1), &grad));
  CHECK_VALUES(&grad, 1e-15, slope, -slope, slope, slope, 0, 0);
  CHECK_OK(sure_sigmoid_focal_loss(ctx, inputs, one_hot, 0.2, 2, SURE_LOSS_REDUCTION_MEAN, &mean));
  CHECK_VALUES(&mean, 1e-15, 0.7 * loss);
}

TEST(a_bad_image_number_changes_nothing) {
  const sure_tensor *rois = TENSOR(SURE_F32, SHAPE(2, 5), 0, 0, 0, 1, 1, 1, 0, 0, 1, 1);
  sure_tensor *out = TENSOR(SURE_F32, SHAPE(2, 1, 1, 1), 7, 7);
  const int64_t bins[] = {1, 1};
  CHECK_REFUSED(
      sure_roi_align(ctx, zeros(SURE_F32, SHAPE(1, 1, 2, 2)), rois, bins, 2, 1, 0, false, out),
      SURE_BAD_VALUE, "rois[1, 0] is 1");
  CHECK_VALUES(out, 0, 7, 7);
}

TEST(the_greatest_sample_of_whole_pixels_is_the_greatest_pixel) {
  const int64_t bins[] = {4, 6};
  for (int64_t count = 1; count <= 9; count += 8) {
    const sure_tensor *input =
        uniform(count == 1 ? SURE_F32 : SURE_F16, SHAPE(2, 19, 11, 23), -1, 1);
    const sure_tensor *rois = grid_rois(count);
    const sure_tensor *grad = uniform(SURE_F32, SHAPE(count, 19, 4, 6), -1, 1);
    const sure_tensor *expected = zeros(SURE_F64, 4, input->shape);
    sure_tensor out = {0}, y = {0}, x = {0}, grad_input = {0};
    CHECK_OK(sure_roi_align_max(ctx, input, rois, bins, 2, 1, 0, true, &out, &y, &x));
    for (int64_t i = 0; i < count_of(&out); i++) {
      int64_t best = pixel_of_bin(input, i, 0);
      for (int k = 1; k < 6; k++)
        best = get(input, pixel_of_bin(input, i, k)) > get(input, best) ? pixel_of_bin(input, i, k)
                                                                        : best;
      CHECK(get(&out, i) == get(input, best));
      CHECK((int64_t)(get(&y, i) * 23 + get(&x, i)) == best % (11 * INT64_C(23)));
      set(expected, best, get(expected, best) + get(grad, i));
    }
    CHECK_OK(sure_roi_align_max_backward(ctx, grad, rois, &y, &x, input->shape, 4, bins, 2,
                                         &grad_input));
    CHECK(all_close(&grad_input, expected, 1e-5));
  }
}

TEST(a_maximum_without_samples_has_no_winner) {
  const int64_t bins[] = {1, 1};
  const sure_tensor *rois =
      TENSOR(SURE_F32, SHAPE(3, 5), 0, 2, 2, 1, 1, 0, -1, -1, 0, 0, 0, -99, 0, -9, 1);
  sure_tensor out = {0}, y = {0}, x = {0};
  CHECK_OK(sure_roi_align_max(ctx, TENSOR(SURE_F64, SHAPE(1, 1, 1, 1), -3), rois, bins, 2, 1, 0,
                              true, &out, &y, &x));
  CHECK_VALUES(&out, 0, 0, -3, 0);
  CHECK_VALUES(&y, 0, -1, -1, 0);
  CHECK_VALUES(&x, 0, -1, -1 + 0x1p-53, -99);
}

TEST(soft_nms_lowers_scores_within_groups) {
  const sure_tensor *boxes =
      TENSOR(SURE_F32, SHAPE(4, 4), 0, 0, 3, 1, 0, 0, 4, 1, 0, 0, 4, 1, 7, 7, 8, 8);
  const sure_tensor *scores = TENSOR(SURE_F32, SHAPE(4), 0.5, 1, 0.75, 0.25);
  const sure_tensor *idxs = TENSOR(SURE_BOOL, SHAPE(4), 0, 0, 1, 0);
  sure_tensor keep[3] = {{0}}, lowered[3] = {{0}};
  CHECK_OK(sure_soft_nms(ctx, boxes, scores, idxs, 0.5, SURE_DECAY_LINEAR, 0, 0.1, false, &keep[0],
                         &lowered[0]));
  CHECK_VALUES(&keep[0], 0, 1, 2, 3, 0);
  CHECK_VALUES(&lowered[0], 0, 1, 0.75, 0.25, 0.125);
  CHECK_OK(sure_soft_nms(ctx, boxes, scores, NULL, 0, SURE_DECAY_GAUSSIAN, 1, 0.26, true, &keep[1],
                         &lowered[1]));
  CHECK_VALUES(&lowered[1], 1e-6, 1, 0.75 * exp(-1));
  CHECK_OK(sure_soft_nms(ctx, boxes, scores, NULL, 0, SURE_DECAY_NAIVE, 0, 0, false, &keep[2],
                         &lowered[2]));
  CHECK_VALUES(&lowered[2], 0, 1, 0, 0, 0);
  CHECK_REFUSED(sure_soft_nms(ctx, boxes, scores, NULL, 0, SURE_DECAY_GAUSSIAN, 1e-60, 0, false,
                              &keep[2], &lowered[2]),
                SURE_BAD_VALUE, "sigma is 1e-60");
}

TEST(overlaps_divide_by_the_union_or_the_first_box) {
  const sure_tensor *a = TENSOR(SURE_I32, SHAPE(2, 4), 0, 0, 1, 1, 0, 0, 3, 1);
  const sure_tensor *b = TENSOR(SURE_F64, SHAPE(2, 4), 0, 0, 2, 2, 2, 0, 5, 1);
  sure_tensor pairs = {0}, aligned = {0};
  CHECK_OK(sure_box_overlaps(ctx, a, b, SURE_OVERLAP_BASE_UNION, false, false, &pairs));
  CHECK_VALUES(&pairs, 1e-7, 0.25, 0, 0.4, 0.2);
  CHECK_OK(sure_box_overlaps(ctx, a, b, SURE_OVERLAP_BASE_FIRST, true, true, &aligned));
  CHECK_VALUES(&aligned, 0, 1, 0.5);
  CHECK_REFUSED(sure_box_overlaps(ctx, a, zeros(SURE_F32, SHAPE(3, 4)), SURE_OVERLAP_BASE_FIRST,
                                  true, true, &aligned),
                SURE_BAD_SHAPE, "must be as many");
}
