#include "harness.h"

static const int64_t ONE[] = {1}, TWO[] = {2}, THREE[] = {3}, TEN[] = {10}, ZERO[] = {0};

/* Voxels at 5, 9 and 4 of a line, and 5 again. */
static sure_tensor *line(void) { return TENSOR(SURE_I64, SHAPE(4, 2), 0, 5, 0, 9, 0, 4, 0, 5); }

TEST(submanifold_taps_read_the_lowest_copy) {
  sure_tensor source = {0}, target = {0}, ptr = {0};
  const sure_tensor *indices = scrambled(line());
  CHECK_OK(
      sure_submanifold_links(ctx, indices, TEN, 1, 1, THREE, 1, ONE, 1, &source, &target, &ptr));
  CHECK_VALUES(&source, 0, 2, 2, 0, 1, 2, 3, 0);
  CHECK_VALUES(&target, 0, 0, 3, 0, 1, 2, 3, 2);
  CHECK_VALUES(&ptr, 0, 0, 2, 6, 7);
}

TEST(strided_links_fill_views_and_pool) {
  const sure_tensor *indices = line(), *features = TENSOR(SURE_F16, SHAPE(4, 1), 1, -2, 3, 8);
  sure_tensor *cells = scrambled(zeros(SURE_I32, SHAPE(2, 2)));
  sure_tensor *source = scrambled(zeros(SURE_I32, SHAPE(4))), *target = zeros(SURE_I32, SHAPE(4));
  sure_tensor ptr = {0}, means = {0}, maxima = {0}, grad = {0};
  CHECK_OK(sure_strided_links(ctx, indices, TEN, 1, 1, TWO, 1, TWO, 1, ZERO, 1, ONE, 1, false,
                              cells, source, target, &ptr));
  CHECK_VALUES(cells, 0, 0, 2, 0, 4);
  CHECK_VALUES(source, 0, 2, 0, 1, 3);
  CHECK_OK(sure_sparse_pool(ctx, features, source, target, &ptr, 2, SURE_POOLING_MEAN, &means));
  CHECK_VALUES(&means, 0, 4, -2);
  CHECK_OK(sure_sparse_pool(ctx, features, source, target, &ptr, 2, SURE_POOLING_MAX, &maxima));
  CHECK_OK(sure_sparse_pool_backward(ctx, &means, features, &maxima, source, target, &ptr,
                                     SURE_POOLING_MAX, &grad));
  CHECK_VALUES(&grad, 0, 0, -2, 0, 4);
}

TEST(a_bad_voxel_leaves_the_grid_as_it_was) {
  const sure_tensor *indices = line(), *features = TENSOR(SURE_F32, SHAPE(4, 1), 1, 2, 3, 4);
  sure_tensor *small = TENSOR(SURE_F32, SHAPE(1, 1, 3), 7, 7, 7), dense = {0}, grad = {0};
  CHECK_REFUSED(sure_sparse_to_dense(ctx, features, indices, THREE, 1, 1, true, small),
                SURE_BAD_VALUE, "indices[0, 1] is 5");
  CHECK_VALUES(small, 0, 7, 7, 7);
  CHECK_OK(sure_sparse_to_dense(ctx, features, indices, TEN, 1, 1, false, &dense));
  CHECK_VALUES(&dense, 0, 0, 0, 0, 0, 3, 4, 0, 0, 0, 2);
  CHECK_OK(sure_sparse_to_dense_backward(ctx, &dense, indices, false, &grad));
  CHECK_VALUES(&grad, 0, 0, 2, 3, 4);
}

/* Two taps of random links, against the serial loop in float64. */
static void check_convolution(sure_context *ctx, sure_dtype dtype, int64_t in, int64_t width,
                              int64_t links) {
  enum { INPUTS = 40, ROWS = 150, FIRST_TAP = 9 };
  const sure_tensor *x = uniform(dtype, SHAPE(INPUTS, in), -1, 1);
  const sure_tensor *weight = uniform(dtype, SHAPE(width, 2, in), -1, 1);
  const sure_tensor *dy = scrambled(uniform(dtype, SHAPE(ROWS, width), -1, 1));
  const sure_tensor *source = uniform(SURE_I32, SHAPE(links), 0, INPUTS);
  const sure_tensor *target = uniform(SURE_I64, SHAPE(links), 0, ROWS);
  const sure_tensor *ptr = TENSOR(SURE_I32, SHAPE(3), 0, FIRST_TAP, (double)links);
  const sure_tensor *y = zeros(SURE_F64, 2, dy->shape), *dx = zeros(SURE_F64, 2, x->shape);
  const sure_tensor *dw = zeros(SURE_F64, 3, weight->shape);
  for (int64_t e = 0; e < links; e++) {
    for (int64_t product = 0; product < width * in; product++) {
      const int64_t o = product / in, c = product % in, w = (o * 2 + (e >= FIRST_TAP)) * in + c;
      const int64_t from = (int64_t)get(source, e) * in + c;
      const int64_t to = (int64_t)get(target, e) * width + o;
      add_to(y, to, get(weight, w) * get(x, from));
      add_to(dx, from, get(weight, w) * get(dy, to));
      add_to(dw, w, get(x, from) * get(dy, to));
    }
  }
  sure_tensor out = {0}, grad_x = {0}, grad_weight = {0};
  CHECK_OK(sure_sparse_conv(ctx, x, weight, source, target, ptr, ROWS, NULL, &out));
  CHECK_OK(sure_sparse_conv_backward(ctx, dy, x, weight, source, target, ptr, NULL, &grad_x,
                                     &grad_weight, NULL));
  CHECK(all_close(&out, y, 1e-3) && all_close(&grad_x, dx, 1e-3));
  CHECK(all_close(&grad_weight, dw, 1e-3));
}

TEST(convolution_and_its_gradients) {
  check_convolution(ctx, SURE_F32, 3, 20, 60);
  if (mirrored())
    return;
  check_convolution(ctx, SURE_F64, 17, 131, 30);
  check_convolution(ctx, SURE_F32, 33, 18, 80);
  check_convolution(ctx, SURE_F32, 2, 3, 9000);
}
