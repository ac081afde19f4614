/* The C API of sureops/pooling.h. */
#include <math.h>

#include "harness.h"

typedef struct {
  sure_tensor *input, *gain, *shift, *weight, *bias, *index;
  int64_t groups;
  bool normalize, zero_ties;
  double slope;
  sure_tensor out, mean, variance, winners, counts;
} layer;

static void forward(sure_context *ctx, layer *l) {
  l->out = l->mean = l->variance = l->winners = l->counts = (sure_tensor){0};
  CHECK_OK(sure_shared_mlp_layer(ctx, l->input, l->normalize, NULL, NULL, l->gain, l->shift, 1e-9,
                                 l->slope, l->weight, l->bias, l->index,
                                 l->index ? &l->groups : NULL, l->zero_ties, &l->out, &l->mean,
                                 &l->variance, &l->winners, &l->counts));
}

static sure_status backward(sure_context *ctx, const layer *l, const sure_tensor *grad,
                            sure_tensor *const grads[5]) {
  return sure_shared_mlp_layer_backward(
      ctx, grad, l->input, l->normalize ? &l->mean : NULL, l->normalize ? &l->variance : NULL, true,
      l->gain, l->shift, 1e-9, l->slope, l->weight, l->index, &l->winners, &l->counts, grads[0],
      grads[1], grads[2], grads[3], grads[4]);
}

TEST(all_stages_together) {
  layer l = {.input = scrambled(TENSOR(SURE_F16, SHAPE(4, 2), 3, 0, -1, 0, 3, 4, -1, 4)),
             .weight = TENSOR(SURE_F32, SHAPE(2, 2), 1, 2, 1, 0),
             .bias = TENSOR(SURE_F32, SHAPE(2), 10, 0),
             .index = TENSOR(SURE_I32, SHAPE(4), 2, 0, 2, 0),
             .groups = 3,
             .normalize = true};
  forward(ctx, &l);
  CHECK_VALUES(&l.mean, 0, 1, 2);
  CHECK_VALUES(&l.variance, 0, 4, 4);
  CHECK_VALUES(&l.out, 0, 12, 0, 0, 0, 13, 1);
  CHECK_VALUES(&l.winners, 0, 2, 2, 3, 3);
  CHECK_VALUES(&l.counts, 0, 1, 2, 0, 0, 1, 2);
  l.zero_ties = true;
  forward(ctx, &l);
  CHECK_VALUES(&l.counts, 0, 1, 3, 1, 1, 1, 2);
}

TEST(a_nan_reaches_the_gradients_of_its_whole_group) {
  layer l = {.input = TENSOR(SURE_F32, SHAPE(3, 1), NAN, 1, 2),
             .weight = TENSOR(SURE_F32, SHAPE(1, 1), 3),
             .index = TENSOR(SURE_I64, SHAPE(3), 0, 0, 1),
             .groups = 2,
             .slope = 1};
  sure_tensor grad_input = {0};
  forward(ctx, &l);
  CHECK_OK(backward(ctx, &l, TENSOR(SURE_F32, SHAPE(2, 1), 1, 1), (sure_tensor *[5]){&grad_input}));
  CHECK(all_close(&grad_input, TENSOR(SURE_F32, SHAPE(3, 1), NAN, NAN, 3), 0));
}

/* Each gradient, asked for alone, against a difference along one random direction. */
static void check_gradients(sure_context *ctx, layer *l) {
  forward(ctx, l);
  const layer at = *l;
  const sure_tensor *grad = uniform(SURE_F64, 2, at.out.shape, -1, 1);
  sure_tensor *inputs[] = {l->input, l->gain, l->shift, l->weight, l->bias};
  for (int i = 0; i < 5; i++) {
    if (!inputs[i])
      continue;
    sure_tensor found = {0}, *grads[5] = {0};
    grads[i] = &found;
    CHECK_OK(backward(ctx, &at, grad, grads));
    const sure_tensor *direction = uniform(SURE_F64, found.ndim, found.shape, -1e-9, 1e-9);
    const double before = dot(grad, &l->out);
    for (int64_t n = 0; n < count_of(direction); n++)
      set(inputs[i], n, get(inputs[i], n) + get(direction, n));
    forward(ctx, l);
    CHECK(fabs(dot(grad, &l->out) - before - dot(&found, direction)) < 2e-11);
  }
}

TEST(gradients_match_differences) {
  for (int stages = 0; stages < 8; stages++) {
    const int64_t rows = stages == 7 && !mirrored() ? 400 : 12, k = stages & 4 ? 45 : 3;
    layer l = {.input = uniform(SURE_F64, SHAPE(rows, k), -1, 1), .slope = stages % 3 * 0.5};
    if (stages & 1) {
      l.normalize = true;
      l.gain = uniform(SURE_F64, SHAPE(k), 0.5, 1);
      l.shift = uniform(SURE_F64, SHAPE(k), -1, 1);
    }
    if (stages & 2) {
      l.weight = uniform(SURE_F64, SHAPE(stages & 1 ? 5 : 66, k), -0.2, 0.2);
      l.bias = uniform(SURE_F64, 1, l.weight->shape, -1, 1);
    }
    if (stages & 4)
      l.index = uniform(SURE_I64, SHAPE(rows), 0, (double)(l.groups = 2));
    check_gradients(ctx, &l);
  }
}

TEST(mistakes_are_refused) {
  const sure_tensor *x = zeros(SURE_F32, SHAPE(2, 2)), *row = zeros(SURE_F32, SHAPE(2));
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(2), 0, 1);
  sure_tensor r[5] = {{0}};
#define CALL(input, mean, variance, eps, weight, bias, index, groups, counts)                      \
  sure_shared_mlp_layer(ctx, input, false, mean, variance, NULL, NULL, eps, 1, weight, bias,       \
                        index, groups, false, r, r + 1, r + 2, r + 3, counts)
  CHECK_REFUSED(CALL(zeros(SURE_F32, SHAPE(2, 0)), NULL, NULL, 0, NULL, NULL, NULL, NULL, r + 4),
                SURE_BAD_SHAPE, "at least one channel");
  CHECK_REFUSED(CALL(x, NULL, NULL, 0, row, NULL, NULL, NULL, r + 4), SURE_BAD_SHAPE, "(C, 2)");
  CHECK_REFUSED(CALL(x, NULL, NULL, 0, NULL, row, NULL, NULL, r + 4), SURE_BAD_VALUE, "without");
  CHECK_REFUSED(CALL(x, row, NULL, 0, NULL, NULL, NULL, NULL, r + 4), SURE_BAD_VALUE, "only one");
  CHECK_REFUSED(CALL(x, row, row, 0, NULL, NULL, NULL, NULL, r + 4), SURE_BAD_VALUE, "is off");
  CHECK_REFUSED(CALL(x, NULL, NULL, NAN, NULL, NULL, NULL, NULL, r + 4), SURE_BAD_VALUE, "eps is");
  CHECK_REFUSED(CALL(x, NULL, NULL, 0, NULL, NULL, index, NULL, r + 4), SURE_BAD_VALUE, "only one");
  CHECK_REFUSED(CALL(x, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL), SURE_BAD_VALUE, "counts is");
}
