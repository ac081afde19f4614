#include <math.h>

#include "harness.h"

/* Adds each pixel, times each tap, to the output that it lands on, in float64. */
static sure_tensor *filter_plainly(const sure_tensor *input, const sure_tensor *kernel, int64_t up,
                                   int64_t down, int64_t pad, const int64_t *shape) {
  sure_tensor *out = zeros(SURE_F64, 4, shape);
  const int64_t height = input->shape[2], width = input->shape[3], across = kernel->shape[1];
  for (int64_t i = 0; i < count_of(input); i++)
    for (int64_t k = 0; k < count_of(kernel); k++) {
      const int64_t y = i / width % height * up + pad + k / across - (kernel->shape[0] - 1);
      const int64_t x = i % width * up + pad + k % across - (across - 1);
      if (y < 0 || x < 0 || y % down || x % down || y / down >= shape[2] || x / down >= shape[3])
        continue;
      const int64_t at = (i / width / height * shape[2] + y / down) * shape[3] + x / down;
      set(out, at, get(out, at) + get(input, i) * get(kernel, k));
    }
  return out;
}

TEST(upfirdn2d) {
  const sure_tensor *kernels[] = {uniform(SURE_F32, SHAPE(4, 4), -0.2, 0.2),
                                  TENSOR(SURE_F16, SHAPE(2, 3), 0.25, 0.5, 1, -0.125, -0.25, -0.5)};
  const int64_t factors[][3] = {{1, 1, 2}, {2, 1, 1}, {1, 2, 3}, {2, 3, -1}};
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++)
    for (int i = 0; i < 8; i++) {
      const int64_t up = factors[i / 2][0], down = factors[i / 2][1], pad = factors[i / 2][2];
      const sure_tensor *input = uniform(dtype, SHAPE(1, 2, 3, dtype == SURE_F32 ? 133 : 9), -1, 1);
      sure_tensor out = {0};
      CHECK_OK(sure_upfirdn2d(ctx, dtype == SURE_F64 ? scrambled(input) : input, kernels[i % 2], up,
                              up, down, down, pad, 1, pad, 1, true, false, &out));
      CHECK(all_close(&out, filter_plainly(input, kernels[i % 2], up, down, pad, out.shape),
                      dtype == SURE_F32 || dtype == SURE_F64 ? 1e-5 : 2e-2));
    }
}

TEST(many_small_planes) {
  const sure_tensor *kernel = uniform(SURE_F32, SHAPE(4, 4), -0.2, 0.2);
  for (int64_t width = 3; width < 7; width += 3) {
    const sure_tensor *input = uniform(SURE_F32, SHAPE(3, 7, 5, width), -1, 1);
    sure_tensor out = {0};
    CHECK_OK(
        sure_upfirdn2d(ctx, scrambled(input), kernel, 1, 1, 1, 1, 1, 1, 1, 1, true, false, &out));
    CHECK(all_close(&out, filter_plainly(input, kernel, 1, 1, 1, out.shape), 1e-5));
  }
}

TEST(channels_last_without_a_flip) {
  sure_tensor out = {0};
  CHECK_OK(sure_upfirdn2d(ctx, TENSOR(SURE_F32, SHAPE(1, 1, 3, 2), 1, 2, 3, 4, 5, 6),
                          TENSOR(SURE_F64, SHAPE(1, 2), 10, 1), 1, 1, 1, 1, 0, 0, 0, 0, false, true,
                          &out));
  CHECK_VALUES(&out, 0, 13, 24, 35, 46);
}

TEST(bias_act) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++)
    for (int64_t inner = 3; inner < 100; inner += 67) {
      const sure_tensor *input = uniform(dtype, SHAPE(2, 3, inner), -1, 1);
      const sure_tensor *bias = TENSOR(dtype, SHAPE(3), 0, 0.5, -0.25);
      sure_tensor out = {0}, grad_input = {0}, grad_bias = {0};
      CHECK_OK(sure_bias_act(ctx, scrambled(input), bias, NULL, 0.25, 2, &out));
      CHECK_OK(sure_bias_act_backward(ctx, input, &out, 0.25, 2, &grad_input, &grad_bias));
      double sums[3] = {0};
      for (int64_t i = 0; i < count_of(input); i++) {
        const double x = get(input, i) + get(bias, i / inner % 3), slope = x > 0 ? 2 : 0.5;
        CHECK(fabs(get(&out, i) - slope * x) <= fabs(x) / 64);
        CHECK(fabs(get(&grad_input, i) - slope * get(input, i)) < 1e-7);
        sums[i / inner % 3] += slope * get(input, i);
      }
      CHECK_VALUES(&grad_bias, 1e-4, sums[0], sums[1], sums[2]);
    }
}

TEST(refusals) {
  const sure_tensor *x = zeros(SURE_F32, SHAPE(1, 2, 3, 4)), *kernel = zeros(SURE_F32, SHAPE(4, 4));
  sure_tensor out = {0};
  CHECK_REFUSED(sure_upfirdn2d(ctx, x, kernel, 1, 1, 1, 1, 0, 0, 0, 0, true, false, &out),
                SURE_BAD_SHAPE, "no output pixel");
  CHECK_REFUSED(sure_upfirdn2d(ctx, x, kernel, 1, 1, 1, 1, INT64_MIN, 0, 0, 0, true, false, &out),
                SURE_TOO_LARGE, "pad_x0");
  CHECK_REFUSED(sure_bias_act(ctx, x, NULL, kernel, 0.2, 1, &out), SURE_BAD_SHAPE, "reference");
  CHECK_REFUSED(sure_bias_act(ctx, x, NULL, NULL, INFINITY, 1, &out), SURE_BAD_VALUE, "finite");
  CHECK_REFUSED(sure_bias_act_backward(ctx, x, NULL, 0.2, 1, &out, NULL), SURE_BAD_VALUE,
                "reference");
  CHECK(out.dtype == SURE_NO_DTYPE);
}
