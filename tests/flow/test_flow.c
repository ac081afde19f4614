#include <math.h>

#include "harness.h"

#define PAIR(values) values, 2

typedef struct {
  int64_t kernel[2], patch[2], stride[2], padding[2], dilation[2], step[2];
} settings;

/* Visits every product, in float64. */
static void correlate_plainly(const settings *s, const sure_tensor *const inputs[2],
                              const sure_tensor *grad, sure_tensor *const results[3]) {
  const int64_t *size = inputs[0]->shape + 2, channels = inputs[0]->shape[1];
  const int64_t area = grad->shape[3] * grad->shape[4], shifts = s->patch[0] * s->patch[1];
  for (int64_t i = 0; i < count_of(grad); i++)
    for (int64_t term = 0; term < channels * s->kernel[0] * s->kernel[1]; term++) {
      const int64_t o[2] = {i % area / grad->shape[4], i % grad->shape[4]};
      const int64_t u[2] = {i / area % shifts / s->patch[1], i / area % s->patch[1]};
      const int64_t t[2] = {term / channels / s->kernel[1], term / channels % s->kernel[1]};
      int64_t at1 = i / area / shifts * channels + term % channels, at2 = at1;
      bool is_inside = true;
      for (int a = 0; a < 2; a++) {
        const int64_t first = o[a] * s->stride[a] - s->padding[a] + t[a] * s->dilation[a];
        const int64_t second = first + (u[a] - (s->patch[a] - 1) / 2) * s->step[a];
        is_inside &= first >= 0 && first < size[a] && second >= 0 && second < size[a];
        at1 = at1 * size[a] + first, at2 = at2 * size[a] + second;
      }
      if (!is_inside)
        continue;
      set(results[0], i, get(results[0], i) + get(inputs[0], at1) * get(inputs[1], at2));
      set(results[1], at1, get(results[1], at1) + get(grad, i) * get(inputs[1], at2));
      set(results[2], at2, get(results[2], at2) + get(grad, i) * get(inputs[0], at1));
    }
}

static void check_correlation(sure_context *ctx, sure_dtype dtype, int ndim, const int64_t *shape,
                              settings s) {
  const sure_tensor *const inputs[2] = {uniform(dtype, ndim, shape, -0.3, 0.3),
                                        scrambled(uniform(dtype, ndim, shape, -0.3, 0.3))};
  sure_tensor out = {0}, grad1 = {0}, *grad2 = scrambled(zeros(dtype, ndim, shape));
  CHECK_OK(sure_correlation(ctx, inputs[0], inputs[1], PAIR(s.kernel), PAIR(s.patch),
                            PAIR(s.stride), PAIR(s.padding), PAIR(s.dilation), PAIR(s.step), false,
                            &out));
  const sure_tensor *grad = uniform(dtype, 5, out.shape, -0.3, 0.3);
  CHECK_OK(sure_correlation_backward(ctx, grad, inputs[0], inputs[1], PAIR(s.kernel), PAIR(s.patch),
                                     PAIR(s.stride), PAIR(s.padding), PAIR(s.dilation),
                                     PAIR(s.step), false, &grad1, grad2));
  sure_tensor *const want[3] = {zeros(SURE_F64, 5, out.shape), zeros(SURE_F64, ndim, shape),
                                zeros(SURE_F64, ndim, shape)};
  correlate_plainly(&s, inputs, grad, want);
  const double tolerance = dtype == SURE_F32 || dtype == SURE_F64 ? 1e-5 : 1e-2;
  CHECK(all_close(&out, want[0], tolerance));
  CHECK(all_close(&grad1, want[1], tolerance));
  CHECK(all_close(grad2, want[2], tolerance));
}

TEST(correlation) {
  const settings windows = {{2, 3}, {2, 3}, {2, 1}, {1, 3}, {1, 2}, {2, 3}};
  const settings strided = {{1, 1}, {3, 9}, {1, 2}, {0, 0}, {1, 1}, {1, 2}};
  const settings tall = {{1, 1}, {8, 4}, {1, 1}, {0, 0}, {1, 1}, {1, 1}};
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++)
    check_correlation(ctx, dtype, SHAPE(2, 2, 4, 5), windows);
  check_correlation(ctx, SURE_F32, SHAPE(1, 50, 2, 3), strided);
  check_correlation(ctx, SURE_F32, SHAPE(1, 2, 9, 1), windows);
  check_correlation(ctx, SURE_F32, SHAPE(1, 4, 9, 18), tall);
  check_correlation(ctx, SURE_F32, SHAPE(1, 0, 2, 2), tall);
}

TEST(warp) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++) {
    const sure_tensor *input = scrambled(TENSOR(dtype, SHAPE(1, 1, 2, 2), 1, 2, 5, 10));
    const sure_tensor *flow = TENSOR(dtype, SHAPE(1, 2, 2, 2), 0.5, 9, 0, -INFINITY, 0.5, 0, -1, 0);
    const sure_tensor *grad = TENSOR(dtype, SHAPE(1, 1, 2, 2), 4, 1, 1, 1);
    sure_tensor out = {0}, nearest = {0}, grad_input = {0}, grad_flow = {0};
    CHECK_OK(sure_warp(ctx, input, flow, false, &out));
    CHECK_VALUES(&out, 0, 4.5, 2, 1, 5);
    CHECK_OK(sure_warp(ctx, input, flow, true, &nearest));
    CHECK_VALUES(&nearest, 0, 10, 2, 1, 5);
    CHECK_OK(sure_warp_backward(ctx, grad, input, flow, false, &grad_input, &grad_flow));
    CHECK_VALUES(&grad_input, 0, 2, 2, 2, 1);
    CHECK_VALUES(&grad_flow, 0, 12, 0, 1, 0, 24, 8, 4, 0);
    CHECK_OK(sure_warp_backward(ctx, grad, input, flow, true, &grad_input, &grad_flow));
    CHECK_VALUES(&grad_input, 0, 1, 1, 1, 4);
    CHECK_VALUES(&grad_flow, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  }
}

TEST(channel_norm) {
  const sure_tensor *input = TENSOR(SURE_F32, SHAPE(1, 2, 2, 2), 3, 0, -5, 1, 4, 0, 12, 0);
  sure_tensor out = {0}, *grad_input = scrambled(input);
  CHECK_OK(sure_channel_norm(ctx, input, &out));
  CHECK_VALUES(&out, 0, 5, 0, 13, 1);
  CHECK_OK(sure_channel_norm_backward(ctx, TENSOR(SURE_F16, SHAPE(1, 1, 2, 2), 5, 1, 26, -1), input,
                                      &out, grad_input));
  CHECK_VALUES(grad_input, 1e-6, 3, 0, -10, -1, 4, 0, 24, 0);
}

TEST(refusals) {
  const sure_tensor *x = zeros(SURE_F32, SHAPE(1, 3, 4, 5));
  const int64_t one[] = {1, 1}, cropped[] = {-2, -2, 0, 0};
  sure_tensor out = {0};
  CHECK_REFUSED(sure_correlation(ctx, x, x, PAIR(one), NULL, 0, PAIR(one), PAIR(one), PAIR(one),
                                 PAIR(one), false, &out),
                SURE_BAD_VALUE, "patch_size");
  CHECK_REFUSED(sure_correlation(ctx, x, x, PAIR(one), PAIR(one), PAIR(one), cropped, 4, PAIR(one),
                                 PAIR(one), false, &out),
                SURE_BAD_SHAPE, "no output pixel");
  CHECK_REFUSED(sure_warp(ctx, x, x, false, &out), SURE_BAD_SHAPE, "expected (1, 2, 4, 5)");
  CHECK_REFUSED(sure_channel_norm_backward(ctx, x, x, x, &out), SURE_BAD_SHAPE, "(1, 1, 4, 5)");
  CHECK(out.dtype == SURE_NO_DTYPE);
}
