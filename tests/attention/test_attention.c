#include <math.h>

#include "harness.h"

typedef struct {
  sure_tensor *out, *grad_value, *grad_locations, *grad_weights;
} results;

/* Two levels, of 4 x 5 and 2 x 3, in 27 rows. */
static const int64_t heights[] = {4, 2}, widths[] = {5, 3}, starts[] = {7, 0};

/* Visits each sample's four corners, in float64. */
static results attend_plainly(const sure_tensor *value, const sure_tensor *locations,
                              const sure_tensor *weights, const sure_tensor *grad) {
  const int64_t heads = value->shape[2], channels = value->shape[3], points = weights->shape[4];
  const results r = {zeros(SURE_F64, 3, grad->shape), zeros(SURE_F64, 4, value->shape),
                     zeros(SURE_F64, 6, locations->shape), zeros(SURE_F64, 5, weights->shape)};
  for (int64_t i = 0; i < count_of(weights); i++) {
    const int64_t level = i / points % 2, row = i / points / 2;
    const int64_t image = row / heads / weights->shape[1];
    const double width = (double)widths[level], height = (double)heights[level];
    const double x = get(locations, 2 * i) * width - 0.5, weight = get(weights, i);
    const double y = get(locations, 2 * i + 1) * height - 0.5;
    for (int corner = 0; corner < 4 && x > -1 && y > -1; corner++) {
      const int right = corner % 2, down = corner / 2;
      const double u = floor(x) + right, v = floor(y) + down;
      if (u < 0 || u >= width || v < 0 || v >= height)
        continue;
      const int64_t pixel = image * 27 + starts[level] + (int64_t)(v * width + u);
      const double wx = 1 - fabs(x - u), wy = 1 - fabs(y - v);
      for (int64_t d = 0; d < channels; d++) {
        const int64_t at = (pixel * heads + row % heads) * channels + d;
        const double g = get(grad, row * channels + d), dot = g * get(value, at);
        add_to(r.out, row * channels + d, weight * wx * wy * get(value, at));
        add_to(r.grad_value, at, weight * wx * wy * g);
        add_to(r.grad_locations, 2 * i, weight * (right ? wy : -wy) * width * dot);
        add_to(r.grad_locations, 2 * i + 1, weight * (down ? wx : -wx) * height * dot);
        add_to(r.grad_weights, i, wx * wy * dot);
      }
    }
  }
  return r;
}

static void check_attention(sure_context *ctx, sure_dtype dtype, int64_t images, int64_t queries,
                            int64_t heads, int64_t channels, int64_t points) {
  const sure_dtype real = dtype == SURE_F64 ? SURE_F64 : SURE_F32;
  const sure_tensor *value = uniform(dtype, SHAPE(images, 27, heads, channels), -1, 1);
  const sure_tensor *shapes = TENSOR(SURE_I32, SHAPE(2, 2), 4, 5, 2, 3);
  const sure_tensor *first = TENSOR(SURE_I64, SHAPE(2), 7, 0);
  const sure_tensor *locations =
      uniform(real, SHAPE(images, queries, heads, 2, points, 2), -0.3, 1.3);
  const sure_tensor *weights = uniform(dtype, 5, locations->shape, -1, 1);
  const sure_tensor *grad = uniform(dtype, SHAPE(images, queries, heads * channels), -1, 1);
  const results want = attend_plainly(value, locations, weights, grad);
  const double tolerance = dtype == real ? 1e-4 : 5e-2;

  sure_tensor out = {0}, grad_value = {0}, grad_locations = {0};
  sure_tensor *grad_weights = scrambled(zeros(dtype, 5, weights->shape));
  CHECK_OK(sure_ms_deform_attn(ctx, value, shapes, first, scrambled(locations), weights, &out));
  CHECK(all_close(&out, want.out, tolerance));
  CHECK_OK(sure_ms_deform_attn_backward(ctx, value, shapes, first, locations, weights, grad,
                                        &grad_value, &grad_locations, grad_weights));
  CHECK(all_close(&grad_value, want.grad_value, tolerance));
  CHECK(all_close(&grad_locations, want.grad_locations, tolerance));
  CHECK(all_close(grad_weights, want.grad_weights, tolerance));
}

TEST(attention_in_every_dtype) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++) {
    check_attention(ctx, dtype, 2, 15, 2, 5, 3);
    check_attention(ctx, dtype, 1, 2, 2, 16, 2);
  }
}

TEST(wide_heads_and_many_points) {
  check_attention(ctx, SURE_F32, 1, 3, 1, 115, 2);
  check_attention(ctx, SURE_F32, 1, 2, 3, 4, 55);
  check_attention(ctx, SURE_F32, 1, 0, 1, 4, 1);
}

TEST(dcnv3_numbers_taps_by_column) {
  const sure_tensor *input = TENSOR(SURE_F32, SHAPE(1, 2, 2, 1), 1, 2, 3, 4);
  const sure_tensor *offset = TENSOR(SURE_F32, SHAPE(1, 1, 1, 6), 0.5, 0, 0, 0, 0, NAN);
  const sure_tensor *mask = TENSOR(SURE_F32, SHAPE(1, 1, 1, 3), 100, 10, 1);
  const int64_t two[] = {2, 2}, one[] = {1, 1}, none[] = {0, 0};
  sure_tensor out = {0}, grad_input = {0}, grad_offset = {0}, grad_mask = {0};
  CHECK_OK(
      sure_dcnv3(ctx, input, offset, mask, two, 2, one, 2, none, 2, one, 2, 1, NULL, 1, 1, &out));
  CHECK_VALUES(&out, 0, 180);
  CHECK_OK(sure_dcnv3_backward(ctx, input, offset, mask, two, 2, one, 2, none, 2, one, 2, 1, one, 1,
                               1, TENSOR(SURE_F32, SHAPE(1, 1, 1, 1), 1), &grad_input, &grad_offset,
                               &grad_mask));
  CHECK_VALUES(&grad_input, 0, 50, 50, 10, 0);
  CHECK_VALUES(&grad_offset, 0, 100, 200, 10, -30, 0, 0);
  CHECK_VALUES(&grad_mask, 0, 1.5, 3, 0);
}

TEST(a_level_beyond_value_changes_nothing) {
  const sure_tensor *value = zeros(SURE_F32, SHAPE(1, 5, 1, 1));
  const sure_tensor *locations = zeros(SURE_F32, SHAPE(1, 1, 1, 1, 1, 2));
  sure_tensor *out = TENSOR(SURE_F32, SHAPE(1, 1, 1), 7);
  CHECK_REFUSED(sure_ms_deform_attn(ctx, value, TENSOR(SURE_I64, SHAPE(1, 2), 2, 3),
                                    zeros(SURE_I64, SHAPE(1)), locations,
                                    zeros(SURE_F32, 5, locations->shape), out),
                SURE_BAD_VALUE, "level 0 ends at row 6");
  CHECK_VALUES(out, 0, 7);
}
