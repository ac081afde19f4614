#include "harness.h"

TEST(each_segment_has_its_matrix) {
  const sure_tensor *inputs = scrambled(TENSOR(SURE_BF16, SHAPE(3, 2), 1, 2, 3, 4, 5, 6));
  const sure_tensor *ptr = TENSOR(SURE_I32, SHAPE(4), 0, 2, 2, 3);
  const sure_tensor *other = TENSOR(SURE_F32, SHAPE(3, 2, 1), 1, 10, 7, 7, -1, 2);
  sure_tensor out = {0}, *outer = scrambled(zeros(SURE_BF16, SHAPE(3, 2, 1)));
  CHECK_OK(
      sure_segment_matmul(ctx, inputs, ptr, other, TENSOR(SURE_F16, SHAPE(3, 1), 1, 7, 0.5), &out));
  CHECK_VALUES(&out, 0, 22, 44, 7.5);
  CHECK_OK(sure_segment_outer(ctx, inputs, &out, ptr, outer));
  CHECK_VALUES(outer, 0, 154, 220, 0, 0, 37.5, 45);
}

/* Small whole numbers, so that every order of summing is exact. */
static sure_tensor *whole(sure_dtype dtype, int64_t rows, int64_t columns) {
  sure_tensor *t = zeros(dtype, SHAPE(rows, columns));
  for (int64_t i = 0; i < rows * columns; i++)
    set(t, i, (double)(i * 7 % 11 - 5));
  return t;
}

static sure_tensor transposed(const sure_tensor *t) {
  sure_tensor view = *t;
  for (int d = 0; d < 2; d++)
    view.shape[d] = t->shape[1 - d], view.stride[d] = t->stride[1 - d];
  return view;
}

TEST(groups_that_are_cut_in_every_direction) {
  const sure_tensor inputs[] = {*whole(SURE_F32, 400, 3), transposed(whole(SURE_F32, 20, 70)),
                                *whole(SURE_F16, 2, 4200), *whole(SURE_F32, 30, 2)};
  const sure_tensor others[] = {*whole(SURE_F32, 3, 2), transposed(whole(SURE_F32, 19, 20)),
                                *whole(SURE_BF16, 4200, 3), *whole(SURE_F32, 2, 272)};
  sure_tensor out = {0};
  CHECK_OK(sure_grouped_matmul(ctx, inputs, 4, others, 4, NULL, 0, &out));
  int64_t at = 0;
  for (int g = 0; g < 4; g++) {
    const int64_t depth = others[g].shape[0], width = others[g].shape[1];
    for (int64_t i = 0; i < inputs[g].shape[0] * width; i++) {
      double sum = 0;
      for (int64_t k = 0; k < depth; k++)
        sum += get(&inputs[g], i / width * depth + k) * get(&others[g], k * width + i % width);
      CHECK(get(&out, at++) == sum);
    }
  }
  CHECK(at == count_of(&out));
}

TEST(a_result_may_not_overlap_a_late_entry_of_a_list) {
  enum { COUNT = 20 };
  sure_tensor inputs[COUNT], others[COUNT], *out = zeros(SURE_F32, SHAPE(COUNT));
  for (int g = 0; g < COUNT; g++)
    inputs[g] = others[g] = *whole(SURE_F32, 1, 1);
  CHECK_REFUSED(sure_grouped_matmul(ctx, inputs, COUNT, others, 1, NULL, 0, out), SURE_BAD_SHAPE,
                "others has 1 matrices");
  others[COUNT - 1].data = out->data;
  CHECK_REFUSED(sure_grouped_matmul(ctx, inputs, COUNT, others, COUNT, NULL, 0, out),
                SURE_BAD_LAYOUT, "an operand of product 19");
}
