/* The C API of sureops/messages.h. */
#include <math.h>

#include "harness.h"

TEST(weights_are_a_softmax_for_each_target) {
  const sure_tensor *rowptr = TENSOR(SURE_I32, SHAPE(4), 0, 2, 2, 3);
  const sure_tensor *col = TENSOR(SURE_I64, SHAPE(3), 0, 1, 1);
  const sure_tensor *query = scrambled(TENSOR(SURE_BF16, SHAPE(3, 1, 2), 1, 2, 0, 0, 5, 5));
  const sure_tensor *key = TENSOR(SURE_F32, SHAPE(2, 1, 2), 1, 0, 0, 1);
  sure_tensor out = {0};
  CHECK_OK(sure_edge_attention(ctx, rowptr, col, query, key, NULL, NULL, SURE_EDGE_SCORE_DOT,
                               log(3), 0, &out));
  CHECK_VALUES(&out, 0, 0.25, 0.75, 1);
  sure_tensor grad = {0};
  CHECK_REFUSED(sure_edge_attention_backward(ctx, &out, &out, rowptr, col, query, key, NULL, NULL,
                                             SURE_EDGE_SCORE_DOT, 1, 0, NULL, NULL, NULL, &grad),
                SURE_BAD_VALUE, "grad_att was asked for, but att was not given");
  CHECK_REFUSED(
      sure_edge_attention(ctx, rowptr, col, key, key, NULL, NULL, SURE_EDGE_SCORE_DOT, 1, 0, &out),
      SURE_BAD_SHAPE, "expected one more offset");
}

/* Each gradient, asked for alone, against a difference along one random direction. */
static void check_gradients(sure_context *ctx, int64_t edges, int64_t heads, int64_t channels,
                            sure_edge_score score, bool has_extras) {
  const sure_tensor *rowptr = TENSOR(SURE_I64, SHAPE(5), 0, 0, 3, (double)edges, (double)edges);
  const sure_tensor *col = uniform(SURE_I64, SHAPE(edges), 0, 2);
  sure_tensor *in[] = {uniform(SURE_F64, SHAPE(4, heads, channels), -1, 1),
                       uniform(SURE_F64, SHAPE(3, heads, channels), -1, 1),
                       has_extras ? uniform(SURE_F64, SHAPE(edges, heads, channels), -1, 1) : NULL,
                       has_extras ? uniform(SURE_F64, SHAPE(heads, channels), -1, 1) : NULL};
  const sure_tensor *grad = uniform(SURE_F64, SHAPE(edges, heads), -1, 1);
  sure_tensor *out = zeros(SURE_F64, SHAPE(edges, heads));
  CHECK_OK(sure_edge_attention(ctx, rowptr, col, in[0], in[1], in[2], in[3], score, 0.5, 0.2, out));
  for (int i = 0; i < 4 && in[i]; i++) {
    sure_tensor found = {0}, *grads[4] = {0};
    grads[i] = &found;
    CHECK_OK(sure_edge_attention_backward(ctx, grad, out, rowptr, col, in[0], in[1], in[2], in[3],
                                          score, 0.5, 0.2, grads[0], grads[1], grads[2], grads[3]));
    const sure_tensor *direction = uniform(SURE_F64, found.ndim, found.shape, -1e-8, 1e-8);
    const double before = dot(grad, out);
    for (int64_t n = 0; n < count_of(direction); n++)
      set(in[i], n, get(in[i], n) + get(direction, n));
    CHECK_OK(
        sure_edge_attention(ctx, rowptr, col, in[0], in[1], in[2], in[3], score, 0.5, 0.2, out));
    CHECK(fabs(dot(grad, out) - before - dot(&found, direction)) < 1e-13);
  }
}

TEST(gradients_match_differences) {
  for (int variant = 0; variant < 4; variant++) {
    const sure_edge_score score = variant & 1 ? SURE_EDGE_SCORE_DOT : SURE_EDGE_SCORE_ADDITIVE;
    check_gradients(ctx, 24, 2, variant & 2 ? 8 : 1, score, variant & 2);
    check_gradients(ctx, variant == 0 && !mirrored() ? 1100 : 6, 3, 3, score, variant < 2);
  }
}

TEST(ties_share_the_gradient_of_a_maximum) {
  const sure_tensor *rowptr = TENSOR(SURE_I64, SHAPE(3), 0, 20, 20);
  sure_tensor *col = zeros(SURE_I32, SHAPE(20));
  const sure_tensor *input = TENSOR(SURE_F32, SHAPE(3, 2), 1, 0, 2, 0, 9, 9);
  sure_tensor out = {0}, counts = {0}, grad = {0};
  set(col, 18, 1);
  CHECK_OK(sure_neighbor_max(ctx, rowptr, col, input, true, &out, &counts));
  CHECK_VALUES(&out, 0, 2, 0, 0, 0);
  CHECK_VALUES(&counts, 0, 1, 21, 1, 1);
  CHECK_OK(sure_neighbor_max_backward(ctx, TENSOR(SURE_F32, SHAPE(2, 2), 5, 21, 1, 1), &out,
                                      &counts, rowptr, col, input, &grad));
  CHECK_VALUES(&grad, 0, 0, 19, 5, 1, 0, 0);
}

TEST(a_bad_graph_is_refused) {
  const sure_tensor *x = zeros(SURE_F32, SHAPE(1, 1)), *col = zeros(SURE_I64, SHAPE(1));
  sure_tensor out = {0}, counts = {0};
  CHECK_REFUSED(sure_neighbor_max(ctx, zeros(SURE_I64, SHAPE(0)), col, x, false, &out, &counts),
                SURE_BAD_SHAPE, "rowptr is empty");
  CHECK_REFUSED(sure_neighbor_max(ctx, zeros(SURE_I64, SHAPE(2)), col, x, false, &out, &counts),
                SURE_BAD_VALUE, "rowptr runs from 0 to 0");
  CHECK_REFUSED(
      sure_neighbor_max(ctx, col, col, zeros(SURE_F32, SHAPE(1, 0)), false, &out, &counts),
      SURE_BAD_SHAPE, "only its first axis");
}
