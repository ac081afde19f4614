/* The entry points of the products with a dense operand: checks, then the kernels. */
#include "ops/spmm/check.h"
#include "ops/spmm/operands.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

/* The dtype in which kernels read a dense operand, and that in which they compute. */
static sure_dtype stored_dtype(sure_dtype given) {
  return sure_dtype_in(given, SURE_FLOATS) ? given : SURE_I64;
}

static sure_dtype computing_dtype(sure_dtype given) {
  return sure_dtype_in(given, SURE_FLOATS) ? sure_working_dtype(given) : SURE_I64;
}

/* Only the sizes of the result are meaningful. */
static sure_tensor with_rows(const sure_tensor *t, int axis, int64_t rows) {
  sure_tensor resized = *t;
  resized.shape[axis] = rows;
  return resized;
}

static sure_status check_columns(sure_context *ctx, int64_t columns) {
  SURE_TRY(sure_check_at_least(ctx, "columns", columns, 0));
  return sure_check_amount(ctx, "out", columns, "rows", INT32_MAX);
}

/* Runs a problem that lacks only its dense tensors. `arg` may be NULL. */
static sure_status multiply(sure_context *ctx, sure_spmm_problem *problem, const sure_tensor *mat,
                            const sure_tensor *out, const sure_tensor *arg) {
  const sure_dtype dtype = stored_dtype(mat->dtype);
  SURE_TRY(sure_pack(ctx, mat, dtype, &problem->mat));
  SURE_TRY(sure_stage(ctx, out, dtype, &problem->out));
  if (arg)
    SURE_TRY(sure_stage(ctx, arg, arg->dtype, &problem->arg));
  SURE_TRY(SURE_KERNELS(ctx, spmm, dtype)->spmm(ctx, problem));
  if (arg)
    SURE_TRY(sure_unstage(ctx, arg, &problem->arg));
  return sure_unstage(ctx, out, &problem->out);
}

/* `arg_dtype` is SURE_NO_DTYPE if the winners are unwanted. */
static sure_status reduce_rows(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                               const sure_tensor *value, const sure_tensor *mat, sure_reduce reduce,
                               sure_tensor *out, sure_tensor *arg, sure_dtype arg_dtype) {
  const bool was_new = sure_is_new(out) && sure_is_new(arg);
  bool saw_bad_column = false;
  sure_spmm_problem problem = {.reduce = reduce, .saw_bad_column = &saw_bad_column};
  sure_pattern *pattern = &problem.pattern;
  int axis;
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, pattern));
  SURE_TRY(sure_check_value_and_dense(ctx, value, pattern, "mat", mat, SURE_REALS, &problem.sizes,
                                      &axis));
  if (arg_dtype == SURE_I32)
    SURE_TRY(sure_check_amount(ctx, "col", pattern->entries, "entries", INT32_MAX));
  pattern->columns = mat->shape[axis];

  /* Where a refusal cannot leave a result changed, the CPU's kernel checks the columns by itself.
   */
  const sure_index_rule rule = sure_rule_below(pattern->columns, "{mat} has", " rows");
  const sure_tensor columns = pattern->col;
  if (ctx->backend || !was_new || sure_numel(mat) == 0)
    SURE_TRY(sure_check_indices(ctx, "col", &columns, &rule, NULL));
  if (!ctx->backend)
    SURE_TRY(sure_pack(ctx, &columns, columns.dtype, &pattern->col));
  SURE_TRY(
      sure_check_offsets(ctx, &sure_usual_csr_names, rowptr, pattern->entries, &pattern->rowptr));

  const sure_tensor result = with_rows(mat, axis, pattern->rows);
  SURE_TRY(sure_output(ctx, "out", out, mat->dtype, result.ndim, result.shape));
  if (arg_dtype != SURE_NO_DTYPE)
    SURE_TRY(sure_output(ctx, "arg", arg, arg_dtype, result.ndim, result.shape));
  if (sure_numel(out) == 0)
    return SURE_OK;
  SURE_TRY(sure_pack_optional(ctx, value, computing_dtype(mat->dtype), (void *)&problem.value));
  SURE_TRY(multiply(ctx, &problem, mat, out, arg));
  /* If they all pass by now, another thread is changing them, and any result will do. */
  return saw_bad_column && was_new ? sure_check_indices(ctx, "col", &columns, &rule, NULL)
                                   : SURE_OK;
}

sure_status sure_spmm(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                      const sure_tensor *value, const sure_tensor *mat, sure_reduce reduce,
                      sure_tensor *out) {
  SURE_BEGIN(ctx, "spmm");
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_REDUCE_MUL + 1));
  if (reduce == SURE_REDUCE_MUL)
    return sure_fail(ctx, SURE_BAD_VALUE, "{reduce} is 'mul'; expected sum, mean, min or max");
  return reduce_rows(ctx, rowptr, col, value, mat, reduce, out, NULL, SURE_NO_DTYPE);
}

sure_status sure_spmm_winners(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                              const sure_tensor *value, const sure_tensor *mat, sure_reduce reduce,
                              bool compact, sure_tensor *out, sure_tensor *arg) {
  SURE_BEGIN(ctx, "spmm_winners");
  if (reduce != SURE_REDUCE_MIN && reduce != SURE_REDUCE_MAX)
    return sure_fail(ctx, SURE_BAD_VALUE, "{reduce} has no winners; expected min or max");
  return reduce_rows(ctx, rowptr, col, value, mat, reduce, out, arg, compact ? SURE_I32 : SURE_I64);
}

/* Zeros in which a kernel adds up a gradient, or a zeroed struct if there is nothing to add up. */
static sure_status stage_gradient(sure_context *ctx, const sure_tensor *gradient, sure_dtype dtype,
                                  sure_tensor *staged) {
  *staged = (sure_tensor){0};
  if (!gradient || sure_numel(gradient) == 0)
    return SURE_OK;
  SURE_TRY(sure_stage(ctx, gradient, dtype, staged));
  return sure_zero(ctx, staged);
}

sure_status sure_spmm_winners_backward(sure_context *ctx, const sure_tensor *rowptr,
                                       const sure_tensor *col, const sure_tensor *value,
                                       const sure_tensor *mat, int64_t columns,
                                       const sure_tensor *arg, const sure_tensor *grad,
                                       sure_tensor *grad_value, sure_tensor *grad_mat) {
  SURE_BEGIN(ctx, "spmm_winners_backward");
  sure_winners_problem problem = {.pattern.columns = columns};
  sure_pattern *pattern = &problem.pattern;
  int axis;
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, pattern));
  SURE_TRY(sure_check_value_and_dense(ctx, value, pattern, "grad", grad, SURE_FLOATS,
                                      &problem.sizes, &axis));
  SURE_TRY(sure_check_dense_rows(ctx, "grad", grad, axis, pattern));
  SURE_TRY(sure_check_input(ctx, "arg", arg, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "arg", arg, grad->ndim, grad->shape));
  SURE_TRY(check_columns(ctx, columns));
  const sure_tensor operand = with_rows(grad, axis, columns);
  if (mat || grad_value)
    SURE_TRY(sure_check_companion(ctx, "mat", mat, "grad", grad, operand.ndim, operand.shape));
  SURE_TRY(sure_check_pattern(ctx, rowptr, "{columns} is", NULL, pattern));

  if (grad_value)
    SURE_TRY(sure_output(ctx, "grad_value", grad_value, grad->dtype, value ? value->ndim : 1,
                         (int64_t[]){pattern->entries, problem.sizes.heads}));
  if (grad_mat)
    SURE_TRY(sure_output(ctx, "grad_mat", grad_mat, grad->dtype, operand.ndim, operand.shape));

  const sure_dtype dtype = problem.dtype = sure_working_dtype(grad->dtype);
  sure_tensor of_value, of_mat;
  SURE_TRY(sure_pack_optional(ctx, value, dtype, (void *)&problem.value));
  SURE_TRY(sure_pack_optional(ctx, grad_value ? mat : NULL, dtype, (void *)&problem.mat));
  SURE_TRY(sure_pack_optional(ctx, grad, dtype, (void *)&problem.grad));
  SURE_TRY(sure_pack(ctx, arg, arg->dtype, &problem.arg));
  SURE_TRY(stage_gradient(ctx, grad_value, dtype, &of_value));
  SURE_TRY(stage_gradient(ctx, grad_mat, dtype, &of_mat));
  problem.grad_value = of_value.data;
  problem.grad_mat = of_mat.data;
  if (sure_numel(grad) > 0)
    SURE_TRY(SURE_KERNELS(ctx, spmm_adjoint, dtype)->winners_backward(ctx, &problem));
  if (of_value.data)
    SURE_TRY(sure_unstage(ctx, grad_value, &of_value));
  return of_mat.data ? sure_unstage(ctx, grad_mat, &of_mat) : SURE_OK;
}

/* The transposed structure, as the caller gave it. */
static sure_status check_transposed(sure_context *ctx, const sure_tensor *rowptr,
                                    const sure_tensor *colptr, const sure_tensor *order,
                                    sure_transposition *job, const int64_t **offsets) {
  static const sure_csr_names names = {"colptr", "order", "{col} has", " entries"};
  sure_pattern *pattern = &job->pattern, given;
  SURE_TRY(sure_check_csr_views(ctx, &names, colptr, order, &given));
  SURE_TRY(sure_check_entry_count(ctx, "order", order, "col", pattern->entries));
  if (given.rows != pattern->columns)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{colptr} describes %" PRId64 " columns, but the matrix has %" PRId64,
                     given.rows, pattern->columns);
  const sure_index_rule rule = sure_rule_below(pattern->entries, "{col} has", " entries");
  SURE_TRY(
      sure_snapshot_indices(ctx, "order", &given.col, &rule, SURE_NO_DTYPE, &job->order, NULL));
  SURE_TRY(sure_check_offsets(ctx, &names, colptr, pattern->entries, offsets));
  return sure_check_offsets(ctx, &sure_usual_csr_names, rowptr, pattern->entries, &pattern->rowptr);
}

/* The same, by a sort. */
static sure_status build_transposed(sure_context *ctx, const sure_tensor *rowptr,
                                    sure_transposition *job, const int64_t **offsets) {
  sure_pattern *pattern = &job->pattern;
  SURE_TRY(sure_check_pattern(ctx, rowptr, "{columns} is", NULL, pattern));
  return sure_sort_by_column(ctx, pattern, offsets, &job->order);
}

sure_status sure_spmm_transposed(sure_context *ctx, const sure_tensor *rowptr,
                                 const sure_tensor *col, const sure_tensor *value,
                                 const sure_tensor *mat, int64_t columns, bool mean,
                                 const sure_tensor *colptr, const sure_tensor *order,
                                 sure_tensor *out) {
  SURE_BEGIN(ctx, "spmm_transposed");
  sure_transposition job = {.pattern.columns = columns, .mean = mean};
  sure_spmm_problem problem = {.reduce = SURE_REDUCE_SUM};
  int axis;
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, &job.pattern));
  SURE_TRY(sure_check_value_and_dense(ctx, value, &job.pattern, "mat", mat, SURE_FLOATS,
                                      &problem.sizes, &axis));
  SURE_TRY(sure_check_dense_rows(ctx, "mat", mat, axis, &job.pattern));
  SURE_TRY(check_columns(ctx, columns));
  const int64_t entries = job.pattern.entries;
  problem.pattern =
      (sure_pattern){.rows = columns, .columns = job.pattern.rows, .entries = entries};
  if (colptr || order)
    SURE_TRY(check_transposed(ctx, rowptr, colptr, order, &job, &problem.pattern.rowptr));
  else
    SURE_TRY(build_transposed(ctx, rowptr, &job, &problem.pattern.rowptr));

  const sure_tensor result = with_rows(mat, axis, columns);
  SURE_TRY(sure_output(ctx, "out", out, mat->dtype, result.ndim, result.shape));
  if (sure_numel(out) == 0)
    return SURE_OK;

  job.heads = problem.sizes.heads;
  job.dtype = sure_working_dtype(mat->dtype);
  sure_tensor weights = {0};
  SURE_TRY(sure_pack_optional(ctx, value, job.dtype, (void *)&job.value));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I32, 1, &entries, &problem.pattern.col));
  if (value || mean)
    SURE_TRY(sure_scratch_tensor(ctx, job.dtype, 2, (int64_t[]){entries, job.heads}, &weights));
  job.out_row = problem.pattern.col.data;
  problem.value = job.out_value = weights.data;
  SURE_TRY(SURE_KERNELS(ctx, spmm_adjoint, job.dtype)->transpose(ctx, &job));
  return multiply(ctx, &problem, mat, out, NULL);
}

sure_status sure_sddmm(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                       const sure_tensor *a, const sure_tensor *b, bool heads, bool mean,
                       sure_tensor *out) {
  SURE_BEGIN(ctx, "sddmm");
  sure_sddmm_problem problem = {.mean = mean};
  sure_pattern *pattern = &problem.pattern;
  int axis, axis_of_b;
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, pattern));
  SURE_TRY(sure_check_dense(ctx, "a", a, heads, SURE_REALS, &problem.sizes, &axis));
  SURE_TRY(sure_check_dense_rows(ctx, "a", a, axis, pattern));
  SURE_TRY(sure_check_dense(ctx, "b", b, heads, SURE_REALS, &problem.sizes, &axis_of_b));
  SURE_TRY(sure_check_same_dtype(ctx, "b", b, "a", a));
  pattern->columns = b->shape[axis_of_b];
  const sure_tensor expected = with_rows(a, axis, pattern->columns);
  if (!sure_has_shape(b, expected.ndim, expected.shape))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{b} has shape %s, but {a} has shape %s; only their rows may differ",
                     sure_shape_text(b).text, sure_shape_text(a).text);
  SURE_TRY(sure_check_pattern(ctx, rowptr, "{b} has", " rows", pattern));

  SURE_TRY(sure_output(ctx, "out", out, a->dtype, 1 + heads,
                       (int64_t[]){pattern->entries, problem.sizes.heads}));
  if (sure_numel(out) == 0)
    return SURE_OK;
  if (sure_numel(a) == 0)
    return sure_zero(ctx, out);

  const sure_dtype dtype = stored_dtype(a->dtype);
  sure_tensor staged;
  SURE_TRY(sure_pack(ctx, a, dtype, &problem.a));
  SURE_TRY(sure_pack(ctx, b, dtype, &problem.b));
  SURE_TRY(sure_stage(ctx, out, computing_dtype(dtype), &staged));
  problem.out = staged.data;
  SURE_TRY(SURE_KERNELS(ctx, spmm, dtype)->sddmm(ctx, &problem));
  return sure_unstage(ctx, out, &staged);
}
