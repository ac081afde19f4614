/* The checks of the indexing family. */
#include "ops/indexing/check.h"

#include "check/shapes.h"
#include "check/values.h"

sure_status sure_check_sort_keys(sure_context *ctx, sure_dtype given, const int64_t *max_value,
                                 sure_sort_problem *problem) {
  static const int64_t greatest[SURE_DTYPE_COUNT] = {[SURE_U8] = UINT8_MAX,
                                                     [SURE_I8] = INT8_MAX,
                                                     [SURE_I16] = INT16_MAX,
                                                     [SURE_I32] = INT32_MAX,
                                                     [SURE_I64] = INT64_MAX};
  const int64_t most = greatest[given];
  sure_index_rule rule = {.least = given == SURE_U8 ? 0 : -most - 1, .greatest = most};
  if (max_value)
    rule =
        (sure_index_rule){.greatest = *max_value, .owner = "{max_value} is", .amount = *max_value};
  sure_index_summary found = {rule.least, sure_min(rule.greatest, most), false};
  if (max_value || !ctx->backend)
    SURE_TRY(
        sure_check_indices(ctx, "inputs", &problem->keys, &rule, ctx->backend ? NULL : &found));
  problem->least = found.least;
  problem->greatest = found.greatest;
  problem->is_sorted = found.sorted;
  return SURE_OK;
}

static sure_status check_rows(sure_context *ctx, const char *name, const sure_tensor *index,
                              const char *owner, const sure_tensor *rows) {
  const sure_index_rule rule = {
      .greatest = rows->shape[0] - 1, .owner = owner, .amount = rows->shape[0], .unit = " rows"};
  return index ? sure_check_indices(ctx, name, index, &rule, NULL) : SURE_OK;
}

sure_status sure_check_sampled_op(sure_context *ctx, const sure_tensor *left,
                                  const sure_tensor *right, const sure_tensor *left_index,
                                  const sure_tensor *right_index, sure_arithmetic op,
                                  int64_t shape[2]) {
  SURE_TRY(sure_check_enum(ctx, "op", (int)op, SURE_ARITHMETIC_DIV + 1));
  const unsigned dtypes = SURE_FLOATS | (op == SURE_ARITHMETIC_DIV ? 0 : SURE_INDICES);
  SURE_TRY(sure_check_input(ctx, "left", left, 2, dtypes));
  SURE_TRY(sure_check_input(ctx, "right", right, 2, dtypes));
  SURE_TRY(sure_check_same_dtype(ctx, "right", right, "left", left));
  if (right->shape[1] != left->shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{right} has shape %s, but {left} has shape %s; they need as many columns",
                     sure_shape_text(right).text, sure_shape_text(left).text);
  if (left_index)
    SURE_TRY(sure_check_input(ctx, "left_index", left_index, 1, SURE_INDICES));
  if (right_index)
    SURE_TRY(sure_check_input(ctx, "right_index", right_index, 1, SURE_INDICES));
  shape[0] = (left_index ? left_index : left)->shape[0];
  shape[1] = left->shape[1];
  const int64_t right_count = (right_index ? right_index : right)->shape[0];
  if (right_count != shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} gives %" PRId64 " rows, but {%s} gives %" PRId64 "; expected as many",
                     right_index ? "right_index" : "right", right_count,
                     left_index ? "left_index" : "left", shape[0]);
  SURE_TRY(check_rows(ctx, "left_index", left_index, "{left} has", left));
  return check_rows(ctx, "right_index", right_index, "{right} has", right);
}
