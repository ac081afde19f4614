#include "harness.h"

TEST(equal_keys_keep_their_order) {
  sure_tensor values = {0}, *order = scrambled(zeros(SURE_I64, SHAPE(5)));
  CHECK_OK(
      sure_index_sort(ctx, TENSOR(SURE_I8, SHAPE(5), 7, -128, 7, 127, 0), NULL, &values, order));
  CHECK_VALUES(&values, 0, -128, 0, 7, 7, 127);
  CHECK_VALUES(order, 0, 1, 4, 0, 2, 3);
  CHECK_REFUSED(
      sure_index_sort(ctx, TENSOR(SURE_I8, SHAPE(5), 0, 1, 9, 0, 0), &(int64_t){8}, &values, order),
      SURE_BAD_VALUE, "inputs[2] is 9");
  CHECK_VALUES(order, 0, 1, 4, 0, 2, 3);
}

TEST(buckets_of_one_digit_of_several_and_in_two_rounds) {
  const int64_t count = mirrored() ? 300 : 20000;
  const double bounds[] = {50, 1e9, 4e18};
  for (int b = 0; b < 3; b++) {
    const sure_tensor *keys =
        uniform(b == 1 ? SURE_I32 : SURE_I64, SHAPE(count), -bounds[b], bounds[b]);
    sure_tensor values = {0}, order = {0};
    CHECK_OK(sure_index_sort(ctx, keys, NULL, &values, &order));
    for (int64_t i = 0; i < count; i++) {
      CHECK(get(&values, i) == get(keys, (int64_t)get(&order, i)));
      CHECK(i == 0 || get(&values, i - 1) < get(&values, i) ||
            (get(&values, i - 1) == get(&values, i) && get(&order, i - 1) < get(&order, i)));
    }
  }
}

TEST(bytes_have_no_sign) {
  sure_tensor values = {0}, order = {0};
  CHECK_OK(sure_index_sort(ctx, TENSOR(SURE_U8, SHAPE(3), 255, 0, 128), NULL, &values, &order));
  CHECK_VALUES(&values, 0, 0, 128, 255);
  CHECK_VALUES(&order, 0, 1, 2, 0);
}

/* An outlier leaves all other keys in one bucket. It and each part are long enough to poll in. */
TEST(one_long_bucket) {
  if (mirrored())
    return;
  const int64_t count = (1 << 22) + 9;
  sure_tensor *keys = zeros(SURE_I32, SHAPE(count)), values = {0}, order = {0};
  int32_t *key = keys->data;
  key[0] = 1 << 12;
  key[1] = 1;
  sure_set_threads(ctx, 1);
  CHECK_OK(sure_index_sort(ctx, keys, NULL, &values, &order));
  const int64_t *position = order.data;
  for (int64_t i = 0; i < count - 2; i++)
    CHECK(position[i] == i + 2);
  CHECK(position[count - 2] == 1 && position[count - 1] == 0);
}

TEST(picked_rows_are_combined) {
  const sure_tensor *left = TENSOR(SURE_I32, SHAPE(2, 2), 1, 2, 30, 2147483647);
  const sure_tensor *right = scrambled(TENSOR(SURE_I32, SHAPE(3, 2), 1, -1, 2, 2, 3, 3));
  sure_tensor *out = zeros(SURE_I32, SHAPE(3, 2));
  CHECK_OK(sure_sampled_op(ctx, left, right, TENSOR(SURE_I64, SHAPE(3), 1, 0, 0), NULL,
                           SURE_ARITHMETIC_SUB, out));
  CHECK_VALUES(out, 0, 29, -2147483648.0, -1, 0, -2, -1);
  CHECK_REFUSED(sure_sampled_op(ctx, left, right, TENSOR(SURE_I64, SHAPE(3), 1, 2, 0), NULL,
                                SURE_ARITHMETIC_ADD, out),
                SURE_BAD_VALUE, "left_index[1] is 2");
  CHECK_VALUES(out, 0, 29, -2147483648.0, -1, 0, -2, -1);
}
