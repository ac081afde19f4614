#include <math.h>

#include "harness.h"

#define ONE_AXIS TENSOR(SURE_I64, SHAPE(1), 3), TENSOR(SURE_U8, SHAPE(1), 1), 1

TEST(a_closed_axis_wraps_around) {
  const sure_tensor *pseudo = scrambled(TENSOR(SURE_F16, SHAPE(2, 2), 0.25, 0.875, 1, 1));
  const sure_tensor *sizes = TENSOR(SURE_I32, SHAPE(2), 3, 2);
  const sure_tensor *is_open = TENSOR(SURE_BOOL, SHAPE(2), 1, 0);
  sure_tensor basis = {0}, *index = scrambled(zeros(SURE_I64, SHAPE(2, 4))), grad = {0};
  CHECK_OK(sure_spline_basis(ctx, pseudo, sizes, is_open, 1, &basis, index));
  CHECK_VALUES(&basis, 0, 0.125, 0.125, 0.375, 0.375, 1, 0, 0, 0);
  CHECK_VALUES(index, 0, 3, 4, 0, 1, 2, 0, 5, 3);
  CHECK_OK(sure_spline_basis_backward(ctx, TENSOR(SURE_F32, SHAPE(2, 4), 1, 0, 0, 0, 0, 1, 0, 0),
                                      pseudo, sizes, is_open, 1, &grad));
  CHECK_VALUES(&grad, 0, -0.5, -1, 2, 0);
}

/* With control point k a matrix of k's, the kernel at u is 2 u. */
TEST(a_convolution_and_its_gradients) {
  const sure_tensor *x = TENSOR(SURE_F64, SHAPE(3), 1, 2, 4);
  const sure_tensor *edges = TENSOR(SURE_I32, SHAPE(2, 2), 0, 0, 1, 2);
  const sure_tensor *pseudo = TENSOR(SURE_F64, SHAPE(2), 0.25, 0.75);
  const sure_tensor *weight = TENSOR(SURE_F64, SHAPE(3, 1, 1), 0, 1, 2);
  const sure_tensor *root = TENSOR(SURE_F64, SHAPE(1, 1), 10),
                    *bias = TENSOR(SURE_F64, SHAPE(1), 100);
  const sure_tensor *grad = TENSOR(SURE_F64, SHAPE(3, 1), 2, 1, 1);
  sure_tensor *out = zeros(SURE_F64, SHAPE(3, 1)), grads[5] = {{0}};
  CHECK_OK(sure_spline_conv(ctx, x, edges, pseudo, weight, ONE_AXIS, true, root, bias, out));
  CHECK_VALUES(out, 0, 113.5, 120, 140);
  CHECK_OK(sure_spline_conv_backward(ctx, grad, x, edges, pseudo, weight, ONE_AXIS, true, root,
                                     bias, &grads[0], &grads[1], &grads[2], &grads[3], &grads[4]));
  CHECK_VALUES(&grads[0], 0, 20, 10.5, 11.5);
  CHECK_VALUES(&grads[1], 0, 4, 8);
  CHECK_VALUES(&grads[2], 0, 1, 3, 2);
  CHECK_VALUES(&grads[3], 0, 8);
  CHECK_VALUES(&grads[4], 0, 4);
  CHECK_REFUSED(sure_spline_conv_backward(ctx, grad, x, edges, pseudo, weight, ONE_AXIS, true, NULL,
                                          NULL, NULL, NULL, NULL, NULL, &grads[4]),
                SURE_BAD_VALUE, "grad_bias is asked for");
}

/* The sum is linear in each factor, so each gradient's dot product with its factor is the same. */
TEST(gradients_are_adjoint_across_tiles_and_batches) {
  const int64_t edges = mirrored() ? 90 : 900;
  for (int64_t matrices = 2; matrices <= 40; matrices += 38) {
    const sure_tensor *x = uniform(SURE_F64, SHAPE(edges, 17), -1, 1);
    const sure_tensor *weight = uniform(SURE_F64, SHAPE(matrices, 17, 48), -1, 1);
    const sure_tensor *basis = uniform(SURE_F64, SHAPE(edges, 2), 0, 1);
    const sure_tensor *index = uniform(SURE_I64, SHAPE(edges, 2), 0, (double)matrices);
    const sure_tensor *grad = uniform(SURE_F64, SHAPE(edges, 48), -1, 1);
    sure_tensor out = {0}, grad_x = {0}, grad_weight = {0}, grad_basis = {0};
    CHECK_OK(sure_spline_weighting(ctx, x, weight, basis, index, &out));
    CHECK_OK(sure_spline_weighting_backward(ctx, grad, x, weight, basis, index, &grad_x,
                                            &grad_weight, &grad_basis));
    const double expected = dot(&out, grad);
    CHECK(fabs(expected) > 1 && fabs(dot(&grad_x, x) - expected) < 1e-8);
    CHECK(fabs(dot(&grad_weight, weight) - expected) < 1e-8);
    CHECK(fabs(dot(&grad_basis, basis) - expected) < 1e-8);
  }
}

TEST(a_refusal_changes_nothing) {
  sure_tensor *basis = TENSOR(SURE_F32, SHAPE(1, 2), 7, 7), index = {0};
  CHECK_REFUSED(sure_spline_basis(ctx, TENSOR(SURE_F32, SHAPE(1, 1), 1.5), ONE_AXIS, basis, &index),
                SURE_BAD_VALUE, "pseudo[0, 0] is 1.5");
  CHECK_VALUES(basis, 0, 7, 7);
  const sure_tensor *many = zeros(SURE_I64, SHAPE(9));
  CHECK_REFUSED(sure_spline_basis(ctx, zeros(SURE_F32, SHAPE(1, 9)), many, many, 3, basis, &index),
                SURE_TOO_LARGE, "the limit at degree 3 is 8");
}
