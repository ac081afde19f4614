/* The entry points of sureops/indexing.h. Each checks its arguments, allocates its results and
 * calls one kernel. */
#include "check/shapes.h"
#include "ops/indexing/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

/* sure_stage() for a result that the kernel reads back, which a caller's view is not safe for. */
static sure_status stage_privately(sure_context *ctx, const sure_tensor *result, bool is_new,
                                   sure_dtype dtype, sure_tensor *staged) {
  return is_new ? sure_stage(ctx, result, dtype, staged)
                : sure_scratch_tensor(ctx, dtype, 1, result->shape, staged);
}

sure_status sure_index_sort(sure_context *ctx, const sure_tensor *inputs, const int64_t *max_value,
                            sure_tensor *values, sure_tensor *order) {
  SURE_BEGIN(ctx, "index_sort");
  const bool are_new = sure_is_new(values) && sure_is_new(order);
  sure_sort_problem problem;
  SURE_TRY(sure_check_input(ctx, "inputs", inputs, 1, SURE_INTEGERS));
  const sure_dtype dtype = inputs->dtype == SURE_I64 ? SURE_I64 : SURE_I32;
  SURE_TRY(sure_pack(ctx, inputs, dtype, &problem.keys));
  SURE_TRY(sure_check_sort_keys(ctx, inputs->dtype, max_value, &problem));
  SURE_TRY(sure_output(ctx, "values", values, inputs->dtype, 1, inputs->shape));
  SURE_TRY(sure_output(ctx, "order", order, SURE_I64, 1, inputs->shape));
  if (inputs->shape[0] == 0)
    return SURE_OK;

  SURE_TRY(stage_privately(ctx, values, are_new, dtype, &problem.values));
  SURE_TRY(stage_privately(ctx, order, are_new, SURE_I64, &problem.order));
  SURE_TRY(SURE_KERNELS(ctx, index_sort, SURE_I64)->sort(ctx, &problem));
  SURE_TRY(sure_unstage(ctx, values, &problem.values));
  return sure_unstage(ctx, order, &problem.order);
}

static sure_sampled_rows sampled(const sure_tensor *rows, const sure_tensor *index) {
  return (sure_sampled_rows){*rows, index ? *index : (sure_tensor){0}};
}

sure_status sure_sampled_op(sure_context *ctx, const sure_tensor *left, const sure_tensor *right,
                            const sure_tensor *left_index, const sure_tensor *right_index,
                            sure_arithmetic op, sure_tensor *out) {
  SURE_BEGIN(ctx, "sampled_op");
  int64_t shape[2];
  SURE_TRY(sure_check_sampled_op(ctx, left, right, left_index, right_index, op, shape));
  SURE_TRY(sure_output(ctx, "out", out, left->dtype, 2, shape));
  /* On a GPU an index into no rows is only found later. */
  if (sure_numel(out) == 0 || left->shape[0] == 0 || right->shape[0] == 0)
    return sure_zero(ctx, out);

  const sure_sampled_rows a = sampled(left, left_index), b = sampled(right, right_index);
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, out->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, sampled_op, out->dtype)->combine(ctx, &a, &b, op, &staged));
  return sure_unstage(ctx, out, &staged);
}
