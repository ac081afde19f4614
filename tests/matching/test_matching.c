#include "harness.h"

TEST(points_go_to_the_partner_beside_them) {
  const sure_tensor *x = TENSOR(SURE_F32, SHAPE(1, 3, 2), 0, 0, 1, 0, 9, 9);
  const sure_tensor *y = scrambled(TENSOR(SURE_F16, SHAPE(1, 2, 2), 1, 0.0625, 0, 0.0625));
  const sure_tensor *lengths = TENSOR(SURE_I32, SHAPE(1), 2);
  sure_tensor *match = scrambled(zeros(SURE_F32, SHAPE(1, 2, 3)));
  sure_tensor cost = {0}, grad_x = {0}, grad_y = {0};
  CHECK_OK(sure_approximate_match(ctx, x, y, lengths, NULL, match));
  CHECK_VALUES(match, 1e-4, 0, 1, 0, 1, 0, 0);
  CHECK_OK(sure_match_cost(ctx, x, y, match, lengths, NULL, &cost));
  CHECK_VALUES(&cost, 1e-5, 2.0 / 256);
  CHECK_OK(sure_match_cost_backward(ctx, TENSOR(SURE_F32, SHAPE(1), 8), x, y, match, lengths, NULL,
                                    &grad_x, &grad_y));
  CHECK_VALUES(&grad_x, 1e-3, 0, -1, 0, -1, 0, 0);
  CHECK_VALUES(&grad_y, 1e-3, 0, 1, 0, 1);
}

TEST(the_keener_bidder_wins) {
  const sure_tensor *x = TENSOR(SURE_F64, SHAPE(1, 2, 1), 0, 3);
  const sure_tensor *y = TENSOR(SURE_F64, SHAPE(1, 2, 1), 9, 1);
  sure_tensor distance = {0}, assignment = {0}, mean = {0};
  CHECK_OK(sure_auction_match(ctx, x, y, NULL, 0.01, 5, false, &distance, &assignment));
  CHECK_VALUES(&assignment, 0, 1, 0);
  CHECK_VALUES(&distance, 0, 1, 36);
  CHECK_OK(sure_mean_distance(ctx, &distance, NULL, &mean));
  CHECK_VALUES(&mean, 0, 18.5);
  CHECK_OK(sure_auction_match(ctx, x, y, NULL, 0.01, 1, false, &distance, &assignment));
  CHECK_VALUES(&assignment, 0, 1, 1);
}

TEST(a_refusal_changes_nothing) {
  const sure_tensor *x = TENSOR(SURE_F32, SHAPE(1, 1, 1), 0);
  sure_tensor *match = TENSOR(SURE_F32, SHAPE(1, 1, 1), 7);
  CHECK_REFUSED(sure_approximate_match(ctx, x, x, TENSOR(SURE_I64, SHAPE(1), 0), NULL, match),
                SURE_BAD_VALUE, "cloud 0 of x is empty");
  CHECK_VALUES(match, 0, 7);
}
