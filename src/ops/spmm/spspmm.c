/* The entry points of sparse times sparse: checks, then the kernels. */
#include "ops/spmm/check.h"
#include "ops/spmm/operands.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static const sure_csr_names names_a = {"rowptr_a", "col_a", "{col_a} has", " entries"};
static const sure_csr_names names_b = {"rowptr_b", "col_b", "{col_b} has", " entries"};

/* The arguments that both entry points share. */
typedef struct {
  const sure_tensor *rowptr_a, *col_a, *value_a, *rowptr_b, *col_b, *value_b;
} factors;

static sure_status check_entry_values(sure_context *ctx, const char *name, const sure_tensor *t,
                                      const char *index, int64_t entries) {
  SURE_TRY(sure_check_input(ctx, name, t, 1, SURE_FLOATS));
  return sure_check_entry_count(ctx, name, t, index, entries);
}

static sure_status check_factor_views(sure_context *ctx, const factors *given,
                                      sure_spspmm_problem *problem) {
  sure_pattern *a = &problem->a, *b = &problem->b;
  SURE_TRY(sure_check_csr_views(ctx, &names_a, given->rowptr_a, given->col_a, a));
  SURE_TRY(sure_check_csr_views(ctx, &names_b, given->rowptr_b, given->col_b, b));
  if (given->value_a)
    SURE_TRY(check_entry_values(ctx, "value_a", given->value_a, "col_a", a->entries));
  if (given->value_b)
    SURE_TRY(check_entry_values(ctx, "value_b", given->value_b, "col_b", b->entries));
  if (given->value_a && given->value_b)
    SURE_TRY(sure_check_same_dtype(ctx, "value_b", given->value_b, "value_a", given->value_a));
  a->columns = b->rows;
  return sure_check_amount(ctx, "col_b", b->entries, "entries", INT32_MAX);
}

/* `found` summarises `col_b`, and may be NULL. */
static sure_status check_factor_values(sure_context *ctx, const factors *given,
                                       sure_spspmm_problem *problem, sure_index_summary *found) {
  sure_pattern *a = &problem->a, *b = &problem->b;
  const sure_index_rule inner = sure_rule_below(b->rows, "{rowptr_b} describes", " rows");
  const sure_index_rule outer = {.greatest = INT64_MAX - 1};
  SURE_TRY(sure_snapshot_indices(ctx, "col_a", &a->col, &inner, SURE_NO_DTYPE, &a->col, NULL));
  SURE_TRY(sure_check_offsets(ctx, &names_a, given->rowptr_a, a->entries, &a->rowptr));
  SURE_TRY(sure_snapshot_indices(ctx, "col_b", &b->col, &outer, SURE_NO_DTYPE, &b->col, found));
  SURE_TRY(sure_check_offsets(ctx, &names_b, given->rowptr_b, b->entries, &b->rowptr));
  SURE_TRY(sure_pack_optional(ctx, given->value_a, SURE_F64, (void *)&problem->value_a));
  return sure_pack_optional(ctx, given->value_b, SURE_F64, (void *)&problem->value_b);
}

sure_status sure_spspmm(sure_context *ctx, const sure_tensor *rowptr_a, const sure_tensor *col_a,
                        const sure_tensor *value_a, const sure_tensor *rowptr_b,
                        const sure_tensor *col_b, const sure_tensor *value_b, sure_tensor *value,
                        sure_tensor *rowptr, sure_tensor *col) {
  SURE_BEGIN(ctx, "spspmm");
  const factors given = {rowptr_a, col_a, value_a, rowptr_b, col_b, value_b};
  sure_spspmm_problem problem = {0};
  sure_index_summary found;
  SURE_TRY(check_factor_views(ctx, &given, &problem));
  SURE_TRY(check_factor_values(ctx, &given, &problem, &found));
  problem.b.columns = found.greatest + 1;

  const sure_spspmm_kernels *kernels = SURE_KERNELS(ctx, spspmm, SURE_I64);
  sure_tensor offsets, columns, values = {0};
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, rowptr_a->shape, &offsets));
  sure_spspmm_plan plan = {.rowptr = offsets.data};
  SURE_TRY(kernels->count(ctx, &problem, &plan));

  const sure_tensor *typed = value_a ? value_a : value_b;
  const sure_dtype dtype = typed ? typed->dtype : SURE_F32;
  if (value)
    SURE_TRY(sure_output(ctx, "value", value, dtype, 1, &plan.entries));
  SURE_TRY(sure_output(ctx, "rowptr", rowptr, SURE_I64, 1, offsets.shape));
  SURE_TRY(sure_output(ctx, "col", col, SURE_I64, 1, &plan.entries));
  if (plan.entries > 0) {
    SURE_TRY(sure_stage(ctx, col, SURE_I64, &columns));
    if (value)
      SURE_TRY(sure_stage(ctx, value, sure_working_dtype(dtype), &values));
    SURE_TRY(kernels->fill(ctx, &problem, &plan, columns.data, &values));
    SURE_TRY(sure_unstage(ctx, col, &columns));
    if (value)
      SURE_TRY(sure_unstage(ctx, value, &values));
  }
  return sure_copy(ctx, rowptr, &offsets);
}

static sure_status rows_of_entries(sure_context *ctx, const sure_pattern *pattern,
                                   const int64_t **rows) {
  sure_tensor index;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, &pattern->entries, &index));
  *rows = index.data;
  return SURE_KERNELS(ctx, sparse_structure, SURE_I64)
      ->expand(ctx, pattern->rowptr, pattern->rows, pattern->entries, index.data);
}

/* What the gradient of the second factor needs. */
static sure_status index_by_inner(sure_context *ctx, sure_spspmm_gradients *problem) {
  sure_tensor order;
  SURE_TRY(rows_of_entries(ctx, &problem->factors.b, &problem->row_b));
  SURE_TRY(sure_sort_by_column(ctx, &problem->factors.a, &problem->colptr_a, &order));
  problem->order_a = order.data;
  return SURE_OK;
}

sure_status sure_spspmm_backward(sure_context *ctx, const sure_tensor *rowptr_a,
                                 const sure_tensor *col_a, const sure_tensor *value_a,
                                 const sure_tensor *rowptr_b, const sure_tensor *col_b,
                                 const sure_tensor *value_b, const sure_tensor *rowptr,
                                 const sure_tensor *col, const sure_tensor *grad,
                                 sure_tensor *grad_value_a, sure_tensor *grad_value_b) {
  SURE_BEGIN(ctx, "spspmm_backward");
  const factors given = {rowptr_a, col_a, value_a, rowptr_b, col_b, value_b};
  sure_spspmm_gradients problem = {0};
  sure_pattern *product = &problem.product;
  SURE_TRY(check_factor_views(ctx, &given, &problem.factors));
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, product));
  SURE_TRY(sure_check_shape(ctx, "rowptr", rowptr, 1, rowptr_a->shape));
  SURE_TRY(check_entry_values(ctx, "grad", grad, "col", product->entries));
  SURE_TRY(check_factor_values(ctx, &given, &problem.factors, NULL));
  /* `col` is only searched, so any values are safe. */
  SURE_TRY(
      sure_check_offsets(ctx, &sure_usual_csr_names, rowptr, product->entries, &product->rowptr));

  sure_tensor of_a = {0}, of_b = {0};
  if (grad_value_a)
    SURE_TRY(sure_output(ctx, "grad_value_a", grad_value_a, grad->dtype, 1, col_a->shape));
  if (grad_value_b)
    SURE_TRY(sure_output(ctx, "grad_value_b", grad_value_b, grad->dtype, 1, col_b->shape));
  if (grad_value_a)
    SURE_TRY(sure_stage(ctx, grad_value_a, SURE_F64, &of_a));
  if (grad_value_b) {
    SURE_TRY(sure_stage(ctx, grad_value_b, SURE_F64, &of_b));
    SURE_TRY(index_by_inner(ctx, &problem));
  }
  problem.grad_a = of_a.data;
  problem.grad_b = of_b.data;
  SURE_TRY(sure_pack_optional(ctx, grad, SURE_F64, (void *)&problem.grad));
  SURE_TRY(rows_of_entries(ctx, &problem.factors.a, &problem.row_a));
  SURE_TRY(SURE_KERNELS(ctx, spspmm, SURE_I64)->backward(ctx, &problem));
  if (grad_value_a)
    SURE_TRY(sure_unstage(ctx, grad_value_a, &of_a));
  return grad_value_b ? sure_unstage(ctx, grad_value_b, &of_b) : SURE_OK;
}
