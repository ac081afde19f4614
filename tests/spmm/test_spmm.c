/* The C API of sureops/spmm.h. */
#include <math.h>

#include "harness.h"

#define INDICES(...)                                                                               \
  TENSOR(SURE_I64, SHAPE(sizeof((const double[]){__VA_ARGS__}) / sizeof(double)), __VA_ARGS__)

/* [[1, 10], [0, 0], [0, 2]] */
static sure_tensor *rowptr(void) { return INDICES(0, 2, 2, 3); }
static sure_tensor *col(void) { return TENSOR(SURE_I32, SHAPE(3), 0, 1, 1); }
static sure_tensor *value(sure_dtype dtype) { return TENSOR(dtype, SHAPE(3), 1, 10, 2); }
static sure_tensor *mat(sure_dtype dtype) { return TENSOR(dtype, SHAPE(2, 2), 1, 50, 3, 4); }

TEST(every_reduction_in_every_kind_of_dtype) {
  static const sure_dtype dtypes[] = {SURE_F16, SURE_F32, SURE_F64, SURE_I16};
  for (int i = 0; i < 4; i++) {
    const sure_tensor *v = value(dtypes[i]), *x = scrambled(mat(dtypes[i]));
    sure_tensor *out = scrambled(zeros(dtypes[i], SHAPE(3, 2)));
    sure_tensor *arg = scrambled(zeros(SURE_I32, SHAPE(3, 2)));
    CHECK_OK(sure_spmm(ctx, rowptr(), col(), v, x, SURE_REDUCE_SUM, out));
    CHECK_VALUES(out, 0, 31, 90, 0, 0, 6, 8);
    CHECK_OK(sure_spmm(ctx, rowptr(), col(), NULL, x, SURE_REDUCE_MEAN, out));
    CHECK_VALUES(out, 0, 2, 27, 0, 0, 3, 4);
    CHECK_OK(sure_spmm_winners(ctx, rowptr(), col(), v, x, SURE_REDUCE_MIN, true, out, arg));
    CHECK_VALUES(out, 0, 1, 40, 0, 0, 6, 8);
    CHECK_VALUES(arg, 0, 0, 1, 3, 3, 2, 2);
  }
}

TEST(an_empty_operand_may_have_no_memory) {
  sure_tensor no_rows = *zeros(SURE_F64, SHAPE(0, 2));
  const sure_tensor *none = zeros(SURE_I64, SHAPE(0));
  sure_tensor *out = TENSOR(SURE_F64, SHAPE(1, 2), 7, 7);
  no_rows.data = NULL;
  CHECK_OK(sure_spmm(ctx, INDICES(0, 0), none, NULL, &no_rows, SURE_REDUCE_SUM, out));
  CHECK_VALUES(out, 0, 0, 0);
  set(out, 1, 7);
  CHECK_OK(sure_spmm_transposed(ctx, INDICES(0), none, NULL, &no_rows, 1, false, NULL, NULL, out));
  CHECK_VALUES(out, 0, 0, 0);
}

static double term(const sure_tensor *columns, const sure_tensor *weights, const sure_tensor *x,
                   int64_t e, int64_t c) {
  const int64_t heads = x->shape[1], width = heads * x->shape[2];
  return get(weights, e * heads + c / x->shape[2]) * get(x, (int64_t)get(columns, e) * width + c);
}

/* A short row and one that is cut into pieces, against the serial loop. */
static void compare_with_loop(sure_context *ctx, sure_dtype dtype, int64_t columns, int64_t heads,
                              int64_t channels) {
  const int64_t ptr[] = {0, 3, 1030}, width = heads * channels;
  const sure_tensor *offsets = INDICES(0, 3, 1030);
  const sure_tensor *cols = uniform(SURE_I64, SHAPE(1030), 0, (double)columns);
  const sure_tensor *weights = uniform(SURE_I8, SHAPE(1030, heads), -3, 3);
  const sure_tensor *x = uniform(dtype, SHAPE(columns, heads, channels), -3, 3);
  sure_tensor sums = {0}, means = {0}, least = {0}, greatest = {0}, arg = {0}, narrow = {0};
  CHECK_OK(sure_spmm(ctx, offsets, cols, weights, x, SURE_REDUCE_SUM, &sums));
  CHECK_OK(sure_spmm(ctx, offsets, cols, weights, x, SURE_REDUCE_MEAN, &means));
  CHECK_OK(sure_spmm(ctx, offsets, cols, weights, x, SURE_REDUCE_MIN, &least));
  CHECK_OK(
      sure_spmm_winners(ctx, offsets, cols, weights, x, SURE_REDUCE_MAX, false, &greatest, &arg));
  CHECK_OK(
      sure_spmm_winners(ctx, offsets, cols, weights, x, SURE_REDUCE_MAX, true, &greatest, &narrow));
  CHECK(all_close(&arg, &narrow, 0));
  for (int64_t at = 0; at < 2 * width; at++) {
    const int64_t first = ptr[at / width], last = ptr[at / width + 1];
    double sum = 0, low = INFINITY, high = -INFINITY;
    for (int64_t e = first; e < last; e++) {
      const double t = term(cols, weights, x, e, at % width);
      sum += t, low = fmin(low, t), high = fmax(high, t);
    }
    CHECK(fabs(get(&sums, at) - sum) < 1e-2);
    CHECK(fabs(get(&means, at) - sum / (double)(last - first)) < (dtype == SURE_I64 ? 1 : 1e-4));
    CHECK(fabs(get(&least, at) - low) < 1e-5 && fabs(get(&greatest, at) - high) < 1e-5);
    CHECK(fabs(term(cols, weights, x, (int64_t)get(&arg, at), at % width) - high) < 1e-5);
  }
}

TEST(long_rows_heads_and_prefetching) {
  compare_with_loop(ctx, SURE_I64, 5, 1, 3);
  if (mirrored())
    return;
  compare_with_loop(ctx, SURE_F32, 8200, 2, 16);
  compare_with_loop(ctx, SURE_F64, 132000, 1, 1);
  compare_with_loop(ctx, SURE_F64, 8800, 5, 3);
  compare_with_loop(ctx, SURE_F64, 5500, 3, 8);
  compare_with_loop(ctx, SURE_F64, 1800, 1, 75);
}

TEST(halves_keep_their_pieces_in_float32) {
  sure_tensor *ones = TENSOR(SURE_BF16, SHAPE(1, 2), 1, 1), out = {0};
  CHECK_OK(sure_spmm(ctx, INDICES(0, 1000, 2000, 5000), zeros(SURE_I32, SHAPE(5000)), NULL, ones,
                     SURE_REDUCE_MEAN, &out));
  CHECK_VALUES(&out, 0, 1, 1, 1, 1, 1, 1);
  CHECK_OK(sure_spmm(ctx, INDICES(0, 1000, 2000, 3000), zeros(SURE_I32, SHAPE(3000)), NULL, ones,
                     SURE_REDUCE_SUM, &out));
  CHECK_VALUES(&out, 0, 1000, 1000, 1000, 1000, 1000, 1000);
}

TEST(the_gradients_of_a_maximum) {
  const sure_tensor *arg = TENSOR(SURE_I64, SHAPE(3, 2), 1, 0, 3, -7, 2, 0);
  const sure_tensor *grad = TENSOR(SURE_F32, SHAPE(3, 2), 1, 2, 3, 4, 5, 6);
  sure_tensor of_value = {0}, of_mat = {0};
  CHECK_OK(sure_spmm_winners_backward(ctx, rowptr(), col(), value(SURE_F32), mat(SURE_F32), 2, arg,
                                      grad, &of_value, &of_mat));
  CHECK_VALUES(&of_value, 0, 100, 3, 15);
  CHECK_VALUES(&of_mat, 0, 0, 2, 20, 0);
  CHECK_OK(
      sure_spmm_winners_backward(ctx, rowptr(), col(), NULL, NULL, 2, arg, grad, NULL, &of_mat));
  CHECK_VALUES(&of_mat, 0, 0, 2, 6, 0);
  CHECK_REFUSED(
      sure_spmm_winners_backward(ctx, rowptr(), col(), NULL, NULL, 2, arg, grad, &of_value, NULL),
      SURE_BAD_VALUE, "mat is needed");
}

TEST(the_transposed_product_with_and_without_its_structure) {
  const sure_tensor *x = TENSOR(SURE_F64, SHAPE(3, 1), 2, 3, 4);
  sure_tensor out = {0};
  CHECK_OK(
      sure_spmm_transposed(ctx, rowptr(), col(), value(SURE_F64), x, 3, true, NULL, NULL, &out));
  CHECK_VALUES(&out, 0, 1, 18, 0);
  CHECK_OK(sure_spmm_transposed(ctx, rowptr(), col(), NULL, x, 3, false, INDICES(0, 1, 3, 3),
                                INDICES(0, 1, 2), &out));
  CHECK_VALUES(&out, 0, 2, 6, 0);
  CHECK_REFUSED(sure_spmm_transposed(ctx, rowptr(), col(), NULL, x, 3, false, INDICES(0, 1, 3, 3),
                                     INDICES(0, 1, 3), &out),
                SURE_BAD_VALUE, "order[2] is 3, but col has 3 entries");
  CHECK_REFUSED(sure_spmm_transposed(ctx, rowptr(), col(), NULL, x, 3, false, INDICES(0, 1, 3),
                                     INDICES(0, 1, 2), &out),
                SURE_BAD_SHAPE, "colptr describes 2 columns, but the matrix has 3");
}

TEST(the_sampled_product_sums_over_batches) {
  const sure_tensor *a = TENSOR(SURE_F32, SHAPE(2, 3, 1), 1, 2, 3, 4, 5, 6);
  const sure_tensor *b = TENSOR(SURE_F32, SHAPE(2, 2, 1), 1, 10, 100, 1000);
  sure_tensor out = {0};
  CHECK_OK(sure_sddmm(ctx, rowptr(), col(), a, b, false, true, &out));
  CHECK_VALUES(&out, 0, 200.5, 2005, 6030);
  CHECK_REFUSED(sure_sddmm(ctx, rowptr(), col(), a, mat(SURE_F32), false, false, &out),
                SURE_BAD_SHAPE, "only their rows may differ");
}

TEST(the_sampled_product_of_an_operand_past_the_cache) {
  const sure_tensor *a = uniform(SURE_I32, SHAPE(3, 70), -9, 9), *cols = INDICES(999, 0, 500);
  const sure_tensor *b = uniform(SURE_I32, SHAPE(2000, 70), -9, 9);
  sure_tensor out = {0};
  CHECK_OK(sure_sddmm(ctx, rowptr(), cols, a, b, false, false, &out));
  double product = 0;
  for (int64_t c = 0; c < 70; c++)
    product += get(a, 140 + c) * get(b, 35000 + c);
  CHECK(get(&out, 2) == product);
}

TEST(sparse_times_sparse_and_its_gradients) {
  /* [[0, 3], [4, 5]] with its second column far away, and its last row out of order. */
  const sure_tensor *ptr_b = INDICES(0, 1, 3), *col_b = INDICES(1e15, 1e15, 0);
  const sure_tensor *a = value(SURE_F32), *b = TENSOR(SURE_F32, SHAPE(3), 3, 5, 4);
  sure_tensor values = {0}, offsets = {0}, columns = {0}, of_a = {0}, of_b = {0};
  CHECK_OK(sure_spspmm(ctx, rowptr(), col(), a, ptr_b, col_b, b, &values, &offsets, &columns));
  CHECK_VALUES(&offsets, 0, 0, 2, 2, 4);
  CHECK_VALUES(&columns, 0, 0, 1e15, 0, 1e15);
  CHECK_VALUES(&values, 0, 40, 53, 8, 10);
  CHECK_OK(sure_spspmm_backward(ctx, rowptr(), col(), a, ptr_b, col_b, b, &offsets, &columns,
                                TENSOR(SURE_F32, SHAPE(4), 1, 2, 3, 4), &of_a, &of_b));
  CHECK_VALUES(&of_a, 0, 6, 14, 32);
  CHECK_VALUES(&of_b, 0, 2, 28, 16);
}

TEST(a_short_row_among_many_columns_is_sorted) {
  sure_tensor *col_b = zeros(SURE_I64, SHAPE(9000));
  set(col_b, 0, 70000);
  set(col_b, 1, 5);
  sure_tensor offsets = {0}, columns = {0};
  CHECK_OK(sure_spspmm(ctx, INDICES(0, 1), INDICES(0), NULL, INDICES(0, 2, 9000), col_b, NULL, NULL,
                       &offsets, &columns));
  CHECK_VALUES(&columns, 0, 5, 70000);
}

TEST(sorting_fills_the_views_of_the_caller) {
  const sure_tensor *row = INDICES(2, 0, 2, 2), *columns = INDICES(7, 8, 5, 7);
  sure_tensor *order = scrambled(zeros(SURE_I64, SHAPE(4))), *ptr = zeros(SURE_I64, SHAPE(4));
  sure_tensor rows = {0}, cols = {0}, slots = {0}, summary = {0};
  CHECK_OK(sure_coo_sort(ctx, row, columns, NULL, NULL, true, order, ptr, NULL, NULL));
  CHECK_VALUES(order, 0, 1, 2, 0, 3);
  CHECK_VALUES(ptr, 0, 0, 1, 1, 4);
  CHECK_OK(sure_coo_coalesce(ctx, row, columns, &(int64_t){99}, NULL, &rows, &cols, &slots));
  CHECK_VALUES(&cols, 0, 8, 5, 7);
  CHECK_VALUES(&slots, 0, 2, 0, 1, 2);
  CHECK_OK(sure_coo_summary(ctx, &rows, &cols, NULL, NULL, &summary));
  CHECK_VALUES(&summary, 0, 3, 9, 1, 1);
}

TEST(offsets_there_and_back) {
  sure_tensor index = {0}, ptr = {0};
  CHECK_OK(sure_ptr2ind(ctx, INDICES(0, 300, 300, 301), 301, &index));
  CHECK_OK(sure_ind2ptr(ctx, &index, 4, &ptr));
  CHECK_VALUES(&ptr, 0, 0, 300, 300, 301, 301);
  CHECK_REFUSED(sure_ptr2ind(ctx, INDICES(0, 300), 301, &index), SURE_BAD_VALUE,
                "ptr runs from 0 to 300, but length is 301");
}

TEST(selections) {
  const sure_tensor *row = INDICES(0, 0, 2), *rows = TENSOR(SURE_BOOL, SHAPE(3), 1, 0, 1);
  sure_tensor a[3] = {{0}}, b[3] = {{0}}, c[3] = {{0}};
  CHECK_OK(sure_coo_select(ctx, row, col(), NULL, rows, INDICES(0, 256), a, a + 1, a + 2));
  CHECK_VALUES(a, 0, 0, 1);
  CHECK_VALUES(a + 1, 0, 0, 0);
  CHECK_OK(sure_coo_diagonal(ctx, row, col(), NULL, NULL, -1, true, b, b + 1, b + 2));
  CHECK_VALUES(b + 2, 0, 0, 1, 3, 4);
  CHECK_OK(sure_csr_select_rows(ctx, rowptr(), col(), INDICES(2, 1, 0), c, c + 1, c + 2));
  CHECK_VALUES(c, 0, 0, 1, 1, 3);
  CHECK_VALUES(c + 2, 0, 2, 0, 1);
  CHECK_REFUSED(
      sure_csr_select_rows(ctx, INDICES(0, 4, 3), col(), INDICES(0, 0, 0), c, c + 1, c + 2),
      SURE_BAD_VALUE, "rowptr[1] is 4, but col has 3 entries");
}

TEST(limits_and_a_negative_boundary) {
  sure_tensor huge = *col(), a = {0}, b = {0}, c = {0};
  huge.shape[0] = INT64_C(1) << 40, huge.stride[0] = 0;
  CHECK_REFUSED(
      sure_spmm_winners(ctx, rowptr(), &huge, NULL, mat(SURE_F32), SURE_REDUCE_MAX, true, &a, &b),
      SURE_TOO_LARGE, "col has 1099511627776 entries, but the limit is 2147483647");
  CHECK_REFUSED(sure_csr_select_rows(ctx, rowptr(), &huge, &huge, &a, &b, &c), SURE_TOO_LARGE,
                "index has 1099511627776 rows");
  CHECK_REFUSED(sure_csr_select_rows(ctx, INDICES(-1, 3), col(), INDICES(0), &a, &b, &c),
                SURE_BAD_VALUE, "rowptr[0] is -1");
}

TEST(refusals_of_a_product) {
  const sure_tensor *x = mat(SURE_F32), *heads = zeros(SURE_F32, SHAPE(3, 2));
  sure_tensor out = {0}, arg = {0};
  CHECK_REFUSED(sure_spmm(ctx, rowptr(), col(), NULL, x, SURE_REDUCE_MUL, &out), SURE_BAD_VALUE,
                "reduce is 'mul'");
  CHECK_REFUSED(
      sure_spmm_winners(ctx, rowptr(), col(), NULL, x, SURE_REDUCE_SUM, false, &out, &arg),
      SURE_BAD_VALUE, "expected min or max");
  CHECK_REFUSED(sure_spmm(ctx, rowptr(), col(), heads, zeros(SURE_F32, SHAPE(2, 1, 2)),
                          SURE_REDUCE_SUM, &out),
                SURE_BAD_SHAPE, "value has 2 heads");
  CHECK_REFUSED(
      sure_spmm(ctx, rowptr(), col(), value(SURE_F32), mat(SURE_I32), SURE_REDUCE_SUM, &out),
      SURE_BAD_DTYPE, "cannot hold the result");
}

TEST(a_bad_column_is_named_and_changes_no_view) {
  const sure_tensor *bad = INDICES(0, 4294967296.0, 1), *x = mat(SURE_F32);
  sure_tensor out = {0}, *view = TENSOR(SURE_F32, SHAPE(3, 2), 9, 9, 9, 9, 9, 9);
  CHECK_REFUSED(sure_spmm(ctx, rowptr(), bad, NULL, x, SURE_REDUCE_SUM, &out), SURE_BAD_VALUE,
                "col[1] is 4294967296, but mat has 2 rows");
  CHECK_REFUSED(sure_spmm(ctx, rowptr(), bad, NULL, x, SURE_REDUCE_SUM, view), SURE_BAD_VALUE,
                "col[1] is 4294967296, but mat has 2 rows");
  CHECK_VALUES(view, 0, 9, 9, 9, 9, 9, 9);
}

TEST(nothing_has_the_size_of_entries_by_channels) {
  const sure_tensor *ptr = INDICES(0, 4000), *cols = zeros(SURE_I64, SHAPE(4000));
  const sure_tensor *x = uniform(SURE_F32, SHAPE(1, 64), 1, 2);
  sure_tensor out = {0}, arg = {0}, back = {0}, scores = {0};
  sure_set_memory_limit(ctx, 4000 * 64 / 4); /* A sixteenth of that. */
  CHECK_OK(sure_spmm_winners(ctx, ptr, cols, NULL, x, SURE_REDUCE_MAX, true, &out, &arg));
  CHECK_OK(sure_spmm_transposed(ctx, ptr, cols, NULL, x, 1, true, NULL, NULL, &back));
  CHECK_OK(sure_sddmm(ctx, ptr, cols, x, x, false, false, &scores));
  CHECK(all_close(&out, x, 0) && all_close(&back, x, 1e-4));
}
