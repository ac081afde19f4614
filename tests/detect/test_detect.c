#include <math.h>

#include "harness.h"

static const double variances[] = {0.1, 0.2};
static const sure_dtype floats[] = {SURE_F32, SURE_F64, SURE_F16};
enum { FLOAT_COUNT = sizeof floats / sizeof *floats };

/* Whole coordinates, so that IoUs are the same in any precision. */
static sure_tensor *random_boxes(sure_dtype dtype, int64_t count, double extent) {
  sure_tensor *boxes = uniform(dtype, SHAPE(count, 4), 0, 1);
  for (int64_t i = 0; i < 4 * count; i++)
    set(boxes, i,
        floor(i % 4 < 2 ? get(boxes, i) * extent : get(boxes, i - 2) + 9 * get(boxes, i)));
  return boxes;
}

TEST(priors) {
  const int64_t one[] = {1}, zero[] = {0}, huge[] = {INT64_MAX};
  const double step[] = {10}, small[] = {8}, large[] = {18}, ratio[] = {4}, bad[] = {-2};
#define PRIORS(size, side, step_count, mins, counts, ratios)                                       \
  sure_ssd_priors(ctx, size, side, 1, step, step_count, mins, 1, large, 1, counts, 1, ratios, 1,   \
                  true, &out)
  sure_tensor out = {0};
  CHECK_REFUSED(PRIORS(0, one, 1, small, one, ratio), SURE_BAD_VALUE, "image_size is 0");
  CHECK_REFUSED(PRIORS(10, NULL, 1, small, one, ratio), SURE_BAD_VALUE, "feature_maps is needed");
  CHECK_REFUSED(PRIORS(10, zero, 1, small, one, ratio), SURE_BAD_VALUE, "feature_maps[0] is 0");
  CHECK_REFUSED(PRIORS(10, huge, 1, small, one, ratio), SURE_TOO_LARGE, "limit");
  CHECK_REFUSED(PRIORS(10, one, 0, small, one, ratio), SURE_BAD_SHAPE, "steps has length 0");
  CHECK_REFUSED(PRIORS(10, one, 1, bad, one, ratio), SURE_BAD_VALUE, "min_sizes[0] is -2");
  CHECK_REFUSED(PRIORS(10, one, 1, small, huge, ratio), SURE_BAD_SHAPE, "ratio_counts");
  CHECK_REFUSED(PRIORS(10, one, 1, small, one, bad), SURE_BAD_VALUE, "aspect_ratios[0][0] is -2");
  CHECK_OK(PRIORS(10, one, 1, small, one, ratio));
  CHECK_VALUES(&out, 1e-7, .5, .5, .8, .8, .5, .5, 1, 1, .5, .5, 1, .4, .5, .5, .4, 1);
}

TEST(iou_and_its_gradients) {
  for (int f = 0; f < FLOAT_COUNT; f++) {
    const sure_tensor *a = TENSOR(floats[f], SHAPE(1, 4), 0, 0, 2, 2);
    const sure_tensor *b = scrambled(TENSOR(floats[f], SHAPE(2, 4), 1, 0, 3, 2, 5, 5, 6, 6));
    sure_tensor out = {0}, grad_a = {0}, *grad_b = scrambled(b);
    CHECK_OK(sure_box_iou(ctx, a, b, &out));
    CHECK_VALUES(&out, 1e-7, 1.0 / 3, 0);
    const sure_tensor *grad = TENSOR(SURE_F32, SHAPE(1, 2), 9, 9);
    CHECK_OK(sure_box_iou_backward(ctx, a, b, grad, &grad_a, grad_b));
    CHECK_VALUES(&grad_a, 1e-6, 1, 0, 3, 0);
    CHECK_VALUES(grad_b, 1e-6, -3, 0, -1, 0, 0, 0, 0, 0);
    const sure_tensor *none = zeros(SURE_F32, SHAPE(0, 4));
    CHECK_OK(sure_box_iou_backward(ctx, a, none, zeros(SURE_F32, SHAPE(1, 0)), &grad_a, NULL));
    CHECK_VALUES(&grad_a, 0, 0, 0, 0, 0);
    CHECK_REFUSED(sure_box_iou(ctx, a, grad, &out), SURE_BAD_SHAPE, "boxes2 has shape (1, 2)");
  }
}

static void check_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *idxs,
                      double threshold) {
  const int64_t count = boxes->shape[0];
  const sure_tensor *scores = zeros(SURE_F32, SHAPE(count)), *struck = zeros(SURE_U8, SHAPE(count));
  for (int64_t i = 0; i < count; i++)
    set(scores, i, (double)(i - 50));
  sure_tensor keep = {0}, ious = {0};
  CHECK_OK(sure_nms(ctx, boxes, scores, idxs, threshold, &keep));
  CHECK_OK(sure_box_iou(ctx, boxes, boxes, &ious));
  int64_t kept = 0;
  for (int64_t i = count - 1; i >= 0; i--) {
    if (get(struck, i) != 0)
      continue;
    CHECK(kept < keep.shape[0] && get(&keep, kept) == (double)i);
    kept++;
    for (int64_t j = 0; j < i; j++) {
      const int64_t at = i * count + j;
      const double iou =
          ious.dtype == SURE_F32 ? ((float *)ious.data)[at] : ((double *)ious.data)[at];
      if (iou > threshold && (!idxs || get(idxs, i) == get(idxs, j)))
        set(struck, j, 1);
    }
  }
  CHECK(kept == keep.shape[0]);
}

TEST(suppression) {
  for (int f = 0; f < FLOAT_COUNT; f++) {
    check_nms(ctx, random_boxes(floats[f], 1100, 40), NULL, 0.25);
    check_nms(ctx, scrambled(random_boxes(floats[f], 99, 9)), uniform(SURE_I8, SHAPE(99), -2, 2),
              0);
    check_nms(ctx, random_boxes(floats[f], 20, 2), NULL, 1);
  }
  check_nms(ctx, zeros(SURE_F32, SHAPE(1100, 4)), NULL, 0.5);
  check_nms(ctx, zeros(SURE_F32, SHAPE(0, 4)), NULL, 0.5);
  const sure_tensor *box = zeros(SURE_F32, SHAPE(1, 4)), *score = zeros(SURE_F32, SHAPE(1));
  sure_tensor keep = {0};
  CHECK_REFUSED(sure_nms(ctx, box, box, NULL, 0.5, &keep), SURE_BAD_SHAPE, "expected (1,)");
  CHECK_REFUSED(sure_nms(ctx, box, score, score, NAN, &keep), SURE_BAD_VALUE,
                "iou_threshold is nan");
}

/* Three squares in a row, of which the last two overlap by a third. */
static sure_tensor *three_priors(void) {
  return TENSOR(SURE_F32, SHAPE(3, 4), .125, .5, .25, .25, .5, .5, .25, .25, .625, .5, .25, .25);
}

TEST(matching) {
  for (int f = 0; f < FLOAT_COUNT; f++) {
    const sure_tensor *boxes = TENSOR(floats[f], SHAPE(1, 4), .375, .375, .625, .625);
    const sure_tensor *label = TENSOR(SURE_I32, SHAPE(1), 6), *priors = three_priors();
    sure_tensor offsets = {0}, classes = {0};
#define MATCH(boxes, labels, priors, count)                                                        \
  sure_match_priors(ctx, boxes, labels, priors, 0.3, variances, count, &offsets, &classes)
    CHECK_OK(MATCH(boxes, label, priors, 2));
    CHECK_REFUSED(MATCH(boxes, label, priors, 1), SURE_BAD_VALUE, "variances has length 1");
    CHECK_REFUSED(MATCH(boxes, TENSOR(SURE_I8, SHAPE(1), -1), priors, 2), SURE_BAD_VALUE, "is -1");
    CHECK_REFUSED(MATCH(boxes, label, zeros(SURE_F32, SHAPE(0, 4)), 2), SURE_BAD_SHAPE, "one row");
    CHECK_REFUSED(MATCH(boxes, label, zeros(SURE_F32, SHAPE(3, 4)), 2), SURE_BAD_VALUE,
                  "priors[0]");
    CHECK_VALUES(&offsets, 1e-5, 15, 0, 0, 0, 0, 0, 0, 0, -5, 0, 0, 0);
    CHECK_VALUES(&classes, 0, 0, 7, 7);
    CHECK_OK(MATCH(zeros(floats[f], SHAPE(0, 4)), zeros(SURE_I64, SHAPE(0)), priors, 2));
    CHECK_VALUES(&classes, 0, 0, 0, 0);
  }
}

#define LOSS(conf, targets, count, ratio, check, selection)                                        \
  sure_multibox_loss(ctx, loc, conf, priors, targets, count, variances, 2, 0.5, ratio, check,      \
                     &loc_loss, &conf_loss, selection)
#define BACKWARD(conf, targets, count)                                                             \
  sure_multibox_loss_backward(ctx, loc, conf, priors, targets, count, variances, 2, &selection,    \
                              seed, seed, &grad_loc, &grad_conf)

TEST(loss_of_one_positive_and_one_negative) {
  for (int f = 0; f < FLOAT_COUNT; f++) {
    const sure_tensor *loc =
        TENSOR(floats[f], SHAPE(1, 3, 4), 9, 9, 9, 9, .5, -3, 0, 0, 9, 9, 9, 9);
    const sure_tensor *conf = zeros(floats[f], SHAPE(1, 3, 2)), *priors = three_priors();
    const sure_tensor *target = TENSOR(SURE_F32, SHAPE(1, 5), .375, .375, .625, .625, 0);
    const sure_tensor *seed = tensor_of(SURE_F32, 0, loc->shape, (double[]){2});
    sure_tensor loc_loss = {0}, conf_loss = {0}, selection = {0}, grad_loc = {0}, grad_conf = {0};
    CHECK_OK(LOSS(conf, target, 1, 1, true, &selection));
    CHECK_OK(BACKWARD(conf, target, 1));
    CHECK_VALUES(&selection, 0, SURE_PRIOR_NEGATIVE, 1, SURE_PRIOR_UNUSED);
    CHECK_VALUES(&grad_loc, 1e-6, 0, 0, 0, 0, 1, -2, 0, 0, 0, 0, 0, 0);
    CHECK_VALUES(&grad_conf, 1e-6, -1, 1, 1, -1, 0, 0);

    CHECK_REFUSED(LOSS(conf, target, 0, 1, true, NULL), SURE_BAD_SHAPE, "targets has length 0");
    CHECK_REFUSED(LOSS(conf, NULL, 1, 1, true, NULL), SURE_BAD_VALUE, "targets is needed");
    CHECK_REFUSED(LOSS(conf, priors, 1, 1, true, NULL), SURE_BAD_SHAPE, "targets[0] has shape");
    CHECK_REFUSED(LOSS(priors, target, 1, 1, true, NULL), SURE_BAD_SHAPE, "conf has shape (3, 4)");
    CHECK_REFUSED(LOSS(conf, target, 1, -1, true, NULL), SURE_BAD_VALUE, "neg_pos_ratio is -1");
    CHECK_REFUSED(LOSS(conf, TENSOR(SURE_F32, SHAPE(1, 5), 0, 0, 1, 1, 1), 1, 1, true, NULL),
                  SURE_BAD_VALUE, "image 0, row 0 has label 1");
    CHECK_REFUSED(LOSS(conf, TENSOR(SURE_F32, SHAPE(1, 5), 0, 0, 9, 9, 0), 1, 1, true, NULL),
                  SURE_BAD_VALUE, "pixels");
    set(&selection, 0, 2);
    CHECK_REFUSED(BACKWARD(conf, target, 1), SURE_BAD_VALUE, "selection[0, 0] is 2");
    set(conf, 5, -INFINITY);
    CHECK_REFUSED(LOSS(conf, target, 1, 1, true, NULL), SURE_BAD_VALUE,
                  "loss: conf[0, 2, 1] is -inf");
    CHECK_VALUES(&loc_loss, 1e-6, 2.625);
    CHECK_VALUES(&conf_loss, 1e-6, 2 * M_LN2);

    CHECK_OK(LOSS(conf, target, 1, 1, false, &selection));
    CHECK_OK(BACKWARD(conf, target, 1));
    CHECK(isnan(get(&loc_loss, 0)) && isnan(get(&grad_loc, 11)) && isnan(get(&grad_conf, 0)));
  }
}

TEST(layouts_agree_on_a_large_batch) {
  const sure_tensor *priors = uniform(SURE_F32, SHAPE(1100, 4), 0.05, 0.9);
  const sure_tensor *loc = uniform(SURE_F32, SHAPE(2, 1100, 4), -1, 1);
  const sure_tensor *conf = uniform(SURE_F16, SHAPE(2, 1100, 19), -3, 3);
  const sure_tensor *seed = uniform(SURE_F32, 0, loc->shape, 1, 2);
  const sure_tensor targets[] = {
      *zeros(SURE_F32, SHAPE(0)),
      *TENSOR(SURE_F64, SHAPE(2, 5), 0, 0, .5, .5, 17, .5, .2, .9, .9, 3)};
  sure_tensor gradients[2], detections[2] = {{0}};
  for (int i = 0; i < 2; i++, conf = scrambled(conf), loc = scrambled(loc)) {
    sure_tensor loc_loss = {0}, conf_loss = {0}, selection = {0}, grad_loc = {0}, grad_conf = {0};
    CHECK_OK(LOSS(conf, targets, 2, 3, true, &selection));
    CHECK_OK(LOSS(conf, targets, 2, 3, true, NULL));
    CHECK_OK(BACKWARD(conf, targets, 2));
    CHECK_OK(sure_ssd_detect(ctx, loc, conf, priors, 50, 0, 0.3, variances, 2, &detections[i]));
    CHECK(get(&conf_loss, 0) > 1);
    gradients[i] = grad_conf;
  }
  CHECK(all_close(&gradients[0], &gradients[1], 0) && all_close(&detections[0], &detections[1], 0));
}

TEST(target_faults) {
  const sure_tensor *target = TENSOR(SURE_F64, SHAPE(4, 5), 0, 0, 1, 1, 0, 0, 0, 1e300, 1, 0.5, 1,
                                     0, 1, 1, 0, 0, 0, 9, 9, 0);
  sure_tensor faults = {0};
  CHECK_OK(sure_target_faults(ctx, target, 1, 2, false, &faults));
  CHECK_VALUES(&faults, 0, 0, 1 << SURE_FAULT_LABEL | 1 << SURE_FAULT_NOT_FINITE,
               1 << SURE_FAULT_NO_AREA, 1 << SURE_FAULT_PIXELS);
  CHECK_REFUSED(sure_target_faults(ctx, target, 1, 1, false, &faults), SURE_BAD_VALUE,
                "num_classes");
}

TEST(detection) {
  for (int f = 0; f < FLOAT_COUNT; f++) {
    const sure_tensor *loc = zeros(floats[f], SHAPE(1, 3, 4)), *priors = three_priors();
    const sure_tensor *scores = TENSOR(floats[f], SHAPE(1, 3, 2), 1, .25, 1, .5, 1, .75);
    sure_tensor out = {0};
#define DETECT(priors, top_k, least)                                                               \
  sure_ssd_detect(ctx, loc, scores, priors, top_k, least, 0.3, variances, 2, &out)
    CHECK_REFUSED(DETECT(priors, INT64_MAX, 0), SURE_TOO_LARGE, "top_k");
    CHECK_REFUSED(DETECT(priors, 2, NAN), SURE_BAD_VALUE, "conf_threshold is nan");
    CHECK_REFUSED(DETECT(zeros(SURE_F32, SHAPE(2, 4)), 2, 0), SURE_BAD_SHAPE, "expected (3, 4)");
    CHECK_OK(DETECT(priors, 2, 0));
    CHECK_VALUES(&out, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, .75, .5, .375, .75, .625, 0, 0, 0, 0, 0);
  }
}

TEST(gather) {
  const sure_tensor *src = TENSOR(SURE_I16, SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
  const sure_tensor *index = TENSOR(SURE_I32, SHAPE(1, 4), 2, 0, 0, 1);
  sure_tensor out = {0};
  CHECK_OK(sure_gather(ctx, src, -1, index, &out));
  CHECK_VALUES(&out, 0, 3, 1, 1, 2);
  CHECK_REFUSED(sure_gather(ctx, src, 0, index, &out), SURE_BAD_SHAPE, "larger only on axis 0");
  CHECK_REFUSED(sure_gather(ctx, src, 0, zeros(SURE_I64, SHAPE(1)), &out), SURE_BAD_SHAPE, "rank");
  set(index, 3, 3);
  CHECK_REFUSED(sure_gather(ctx, src, 1, index, &out), SURE_BAD_VALUE, "gather: index[0, 3] is 3");
}

TEST(detections_are_untouched_if_memory_runs_out) {
  if (mirrored()) /* The CUDA kernels need less than this limit. */
    return;
  const sure_tensor *loc = zeros(SURE_F32, SHAPE(1, 1000, 4));
  const sure_tensor *scores = uniform(SURE_F32, SHAPE(1, 1000, 2), 0, 1);
  const sure_tensor *priors = uniform(SURE_F32, SHAPE(1000, 4), 0.1, 1);
  sure_tensor *out = TENSOR(SURE_F32, SHAPE(1, 2, 1, 5), 7, 7, 7, 7, 7, 7, 7, 7, 7, 7);
  sure_set_memory_limit(ctx, 1000);
  CHECK_REFUSED(sure_ssd_detect(ctx, loc, scores, priors, 1, 0, 0.5, (double[]){0.1, 0.2}, 2, out),
                SURE_TOO_LARGE, "working memory");
  CHECK_VALUES(out, 0, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7);
}
