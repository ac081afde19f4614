#include <math.h>

#include "harness.h"

typedef struct {
  sure_tensor *out, *grad_input, *grad_xpos, *grad_ypos;
} results;

/* Visits each result's four taps, in float64. */
static results shift_plainly(const sure_tensor *input, const sure_tensor *xpos,
                             const sure_tensor *ypos, int64_t stride, const sure_tensor *grad) {
  const int64_t channels = input->shape[1], frames = input->shape[2], width = input->shape[3];
  const results r = {zeros(SURE_F64, 4, grad->shape), zeros(SURE_F64, 4, input->shape),
                     zeros(SURE_F64, SHAPE(channels)), zeros(SURE_F64, SHAPE(channels))};
  for (int64_t i = 0; i < count_of(grad); i++) {
    const int64_t plane = i / width / grad->shape[2], c = plane % channels;
    const double x = get(xpos, c), y = get(ypos, c), fx = x - floor(x), fy = y - floor(y);
    for (int tap = 0; tap < 4; tap++) {
      const int right = tap % 2, down = tap / 2;
      const int64_t t = i / width % grad->shape[2] * stride + (int64_t)floor(y) + down;
      const int64_t v = i % width + (int64_t)floor(x) + right;
      if (t < 0 || t >= frames || v < 0 || v >= width)
        continue;
      const int64_t at = (plane * frames + t) * width + v;
      const double wx = right ? fx : 1 - fx, wy = down ? fy : 1 - fy;
      const double value = get(input, at), g = get(grad, i);
      set(r.out, i, get(r.out, i) + wx * wy * value);
      set(r.grad_input, at, get(r.grad_input, at) + wx * wy * g);
      set(r.grad_xpos, c, get(r.grad_xpos, c) + (right ? wy : -wy) * g * value);
      set(r.grad_ypos, c, get(r.grad_ypos, c) + (down ? wx : -wx) * g * value);
    }
  }
  return r;
}

static sure_tensor *channels_last(const sure_tensor *t) {
  sure_tensor *copy = zeros(t->dtype, 4, t->shape);
  copy->stride[1] = 1;
  copy->stride[3] = t->shape[1];
  copy->stride[2] = t->shape[1] * t->shape[3];
  for (int64_t i = 0; i < count_of(t); i++)
    set(copy, i, get(t, i));
  return copy;
}

static void check_shift(sure_context *ctx, sure_dtype dtype, int ndim, const int64_t *shape,
                        int64_t stride) {
  const sure_dtype real = dtype == SURE_F64 ? SURE_F64 : SURE_F32;
  const sure_tensor *input = uniform(dtype, ndim, shape, -1, 1);
  const sure_tensor *grad =
      uniform(dtype, SHAPE(shape[0], shape[1], shape[2] / stride, shape[3]), -1, 1);
  const sure_tensor *xpos = uniform(real, SHAPE(shape[1]), -3, 3);
  const sure_tensor *ypos = uniform(real, SHAPE(shape[1]), -6, 6);
  for (int64_t c = 0; c < shape[1]; c += 2)
    set(xpos, c, c % 4 ? 0 : -1e-10);
  const results want = shift_plainly(input, xpos, ypos, stride, grad);
  const double tolerance = dtype == real ? 1e-5 : 1e-2;

  const sure_tensor *inputs[] = {input, channels_last(input), scrambled(input)};
  const sure_tensor *grads[] = {grad, channels_last(grad), scrambled(grad)};
  for (int layout = 0; layout < 3; layout++) {
    sure_tensor out = {0}, grad_input = {0}, grad_xpos = {0}, grad_ypos = {0};
    CHECK_OK(sure_shift(ctx, inputs[layout], xpos, ypos, stride, false, &out));
    CHECK(all_close(&out, want.out, tolerance));
    CHECK_OK(sure_shift_backward(ctx, grads[layout], inputs[layout], &out, xpos, ypos, stride,
                                 false, SURE_POSITION_GRAD_EXACT, &grad_input,
                                 layout ? NULL : &grad_xpos, &grad_ypos));
    CHECK(all_close(&grad_input, want.grad_input, tolerance));
    CHECK(layout || all_close(&grad_xpos, want.grad_xpos, 1e-3));
    CHECK(all_close(&grad_ypos, want.grad_ypos, 1e-3));
  }
}

TEST(every_dtype_layout_and_stride) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++) {
    for (int64_t stride = 1; stride <= 3; stride++)
      check_shift(ctx, dtype, SHAPE(2, 5, 7, 3), stride);
    check_shift(ctx, dtype, SHAPE(1, 33, 2, 19), 2);
    check_shift(ctx, dtype, SHAPE(1, 3, 2, 1), 5);
  }
}

TEST(several_bands_and_blocks) {
  check_shift(ctx, SURE_F32, SHAPE(1, 3, 170, 25), 1);
  check_shift(ctx, SURE_F32, SHAPE(1, 3, 170, 25), 3);
  check_shift(ctx, SURE_F32, SHAPE(1, 67, 17, 1), 1);
  check_shift(ctx, SURE_F32, SHAPE(1, 3, 2, 1030), 1);
}

TEST(half_frame_and_far_positions) {
  const sure_tensor *input = TENSOR(SURE_F32, SHAPE(1, 4, 2, 1), 2, 4, 2, 4, 2, 4, 2, 4);
  const sure_tensor *xpos = TENSOR(SURE_F32, SHAPE(4), 0, -1e30, 0, INFINITY);
  const sure_tensor *ypos = TENSOR(SURE_F16, SHAPE(4), 0, 0, 6e4, 0);
  sure_tensor *out = scrambled(zeros(SURE_F32, SHAPE(1, 4, 1, 1)));
  CHECK_OK(sure_shift(ctx, input, xpos, ypos, 2, true, out));
  CHECK(all_close(out, TENSOR(SURE_F32, SHAPE(1, 4, 1, 1), 3, 0, 0, NAN), 0));
  sure_tensor nothing = {0};
  CHECK_OK(sure_shift(ctx, input, xpos, ypos, INT64_MAX, true, &nothing));
  CHECK(nothing.shape[2] == 0);
}

TEST(sign_step_with_mixed_dtypes) {
  const sure_tensor *input = TENSOR(SURE_BF16, SHAPE(1, 4, 2, 1), 1, 2, 2, 1, 3, 3, 1, 2);
  const sure_tensor *grad = TENSOR(SURE_F16, SHAPE(1, 4, 1, 1), 1, 1, 1, INFINITY);
  const sure_tensor *still = zeros(SURE_F32, SHAPE(4));
  sure_tensor grad_input = {0}, grad_xpos = {0}, grad_ypos = {0};
  CHECK_OK(sure_shift_backward(ctx, grad, input, NULL, still, still, 2, true,
                               SURE_POSITION_GRAD_SIGN, NULL, &grad_xpos, &grad_ypos));
  CHECK(all_close(&grad_xpos, TENSOR(SURE_F32, SHAPE(4), 0, 0, 0, NAN), 0));
  CHECK(all_close(&grad_ypos, TENSOR(SURE_F32, SHAPE(4), 0.01, -0.01, 0.0001, NAN), 0));
  set(grad, 3, 4);
  CHECK_OK(sure_shift_backward(ctx, grad, input, NULL, still, still, 2, true,
                               SURE_POSITION_GRAD_SIGN, &grad_input, NULL, NULL));
  CHECK_VALUES(&grad_input, 0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 2, 2);
}

TEST(empty_input) {
  for (int64_t channels = 0; channels < 2; channels++) {
    const sure_tensor *input = zeros(SURE_F64, SHAPE(0, channels, 3, 2));
    const sure_tensor *still = zeros(SURE_F64, SHAPE(channels));
    sure_tensor grad_ypos = {0};
    CHECK_OK(sure_shift_backward(ctx, input, input, NULL, still, still, 1, true,
                                 SURE_POSITION_GRAD_SIGN, NULL, NULL, &grad_ypos));
    CHECK(channels == 0 || get(&grad_ypos, 0) == 0.0001);
  }
}

TEST(refusals) {
  const sure_tensor *input = zeros(SURE_F32, SHAPE(1, 2, 4, 3)), *pos = zeros(SURE_F32, SHAPE(2));
  sure_tensor out = {0};
  CHECK_REFUSED(sure_shift(ctx, zeros(SURE_I64, 4, input->shape), pos, pos, 1, true, &out),
                SURE_BAD_DTYPE, "input has dtype int64");
  CHECK_REFUSED(sure_shift(ctx, input, pos, zeros(SURE_F64, SHAPE(2)), 1, true, &out),
                SURE_BAD_DTYPE, "ypos has dtype float64");
  CHECK_REFUSED(sure_shift(ctx, zeros(SURE_F32, SHAPE(1, 2, 4, 3, 2)), pos, pos, 1, true, &out),
                SURE_BAD_SHAPE, "(1, 2, 4, 3, 2)");
  CHECK_REFUSED(sure_shift(ctx, pos, pos, pos, 1, true, &out), SURE_BAD_SHAPE, "expected 4-D");
  CHECK_REFUSED(sure_shift(ctx, input, pos, pos, 0, true, &out), SURE_BAD_VALUE, "stride is 0");
  CHECK_REFUSED(sure_shift(ctx, input, input, pos, 1, true, &out), SURE_BAD_SHAPE, "xpos");
  CHECK_REFUSED(sure_shift(ctx, input, NULL, pos, 1, true, &out), SURE_BAD_VALUE, "xpos");
  CHECK_REFUSED(sure_shift(ctx, input, pos, pos, 1, true, NULL), SURE_BAD_VALUE, "out");
  CHECK_REFUSED(sure_shift_backward(ctx, input, input, NULL, pos, pos, 2, true,
                                    SURE_POSITION_GRAD_SIGN, &out, NULL, NULL),
                SURE_BAD_SHAPE, "grad_output has shape (1, 2, 4, 3); expected (1, 2, 2, 3)");
  CHECK_REFUSED(sure_shift_backward(ctx, input, input, pos, pos, pos, 1, true,
                                    SURE_POSITION_GRAD_SIGN, &out, NULL, NULL),
                SURE_BAD_SHAPE, "output has shape (2");
  CHECK_REFUSED(sure_shift_backward(ctx, input, input, NULL, pos, pos, 1, true,
                                    (sure_position_grad)2, &out, NULL, NULL),
                SURE_BAD_VALUE, "position_grad");
  CHECK(out.dtype == SURE_NO_DTYPE);
}
