#include "ops/spmm/check.h"

#include "runtime/memory.h"

sure_status sure_check_offsets_view(sure_context *ctx, const char *name, const sure_tensor *ptr) {
  SURE_TRY(sure_check_input(ctx, name, ptr, 1, SURE_INDICES));
  if (ptr->shape[0] > 0)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} is empty; M rows need M + 1 offsets, so pass [0] for none", name);
}

sure_status sure_check_offsets(sure_context *ctx, const sure_csr_names *names,
                               const sure_tensor *ptr, int64_t entries, const int64_t **offsets) {
  const sure_index_rule rule = {.greatest = entries,
                                .owner = names->owner,
                                .amount = entries,
                                .unit = names->unit,
                                .sorted = true};
  sure_tensor copy;
  SURE_TRY(sure_snapshot_indices(ctx, names->ptr, ptr, &rule, SURE_I64, &copy, NULL));
  *offsets = copy.data;
  return SURE_KERNELS(ctx, csr, SURE_I64)
      ->check_ends(ctx, names, copy.data, ptr->shape[0] - 1, entries);
}

sure_status sure_check_csr_views(sure_context *ctx, const sure_csr_names *names,
                                 const sure_tensor *rowptr, const sure_tensor *col,
                                 sure_pattern *pattern) {
  SURE_TRY(sure_check_offsets_view(ctx, names->ptr, rowptr));
  SURE_TRY(sure_check_index_vector(ctx, names->index, col, &pattern->col));
  pattern->rows = rowptr->shape[0] - 1;
  pattern->entries = col->shape[0];
  return SURE_OK;
}

sure_status sure_check_pattern(sure_context *ctx, const sure_tensor *rowptr, const char *owner,
                               const char *unit, sure_pattern *pattern) {
  const sure_index_rule rule = sure_rule_below(pattern->columns, owner, unit);
  const sure_dtype dtype = ctx->backend ? SURE_NO_DTYPE : SURE_I32;
  SURE_TRY(sure_snapshot_indices(ctx, "col", &pattern->col, &rule, dtype, &pattern->col, NULL));
  return sure_check_offsets(ctx, &sure_usual_csr_names, rowptr, pattern->entries, &pattern->rowptr);
}

sure_status sure_check_dense(sure_context *ctx, const char *name, const sure_tensor *t, bool heads,
                             unsigned dtypes, sure_dense_sizes *sizes, int *axis) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, dtypes));
  *axis = t->ndim - 2 - heads;
  if (*axis < 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected (..., rows, %schannels)",
                     name, sure_shape_text(t).text, heads ? "heads, " : "");
  *sizes = (sure_dense_sizes){1, heads ? t->shape[*axis + 1] : 1, t->shape[t->ndim - 1]};
  for (int d = 0; d < *axis; d++)
    sizes->batches *= t->shape[d];
  return sure_check_amount(ctx, name, t->shape[*axis], "rows", INT32_MAX);
}

sure_status sure_check_entry_count(sure_context *ctx, const char *name, const sure_tensor *t,
                                   const char *index, int64_t entries) {
  if (t->shape[0] == entries)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s, but {%s} has %" PRId64 " entries; it needs one for each",
                   name, sure_shape_text(t).text, index, entries);
}

sure_status sure_check_value_and_dense(sure_context *ctx, const sure_tensor *value,
                                       const sure_pattern *pattern, const char *name,
                                       const sure_tensor *t, unsigned dtypes,
                                       sure_dense_sizes *sizes, int *axis) {
  if (!value)
    return sure_check_dense(ctx, name, t, false, dtypes, sizes, axis);
  SURE_TRY(sure_check_input(ctx, "value", value, SURE_ANY_RANK, SURE_REALS));
  if (value->ndim != 1 && value->ndim != 2)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{value} has shape %s; expected (entries,) or (entries, heads)",
                     sure_shape_text(value).text);
  SURE_TRY(sure_check_entry_count(ctx, "value", value, "col", pattern->entries));
  SURE_TRY(sure_check_dense(ctx, name, t, value->ndim == 2, dtypes, sizes, axis));
  if (value->ndim == 2 && value->shape[1] != sizes->heads)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{value} has %" PRId64
                     " heads, but {%s} has shape %s; expected (..., rows, %" PRId64 ", channels)",
                     value->shape[1], name, sure_shape_text(t).text, value->shape[1]);
  if (sure_dtype_in(value->dtype, SURE_FLOATS) && !sure_dtype_in(t->dtype, SURE_FLOATS))
    return sure_fail(ctx, SURE_BAD_DTYPE,
                     "{value} has dtype %s, but {%s} has %s, which cannot hold the result",
                     sure_dtype_name(value->dtype), name, sure_dtype_name(t->dtype));
  return SURE_OK;
}

sure_status sure_check_dense_rows(sure_context *ctx, const char *name, const sure_tensor *t,
                                  int axis, const sure_pattern *pattern) {
  if (t->shape[axis] == pattern->rows)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s, so %" PRId64 " rows, but {rowptr} describes %" PRId64, name,
                   sure_shape_text(t).text, t->shape[axis], pattern->rows);
}

sure_status sure_check_coo_views(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                                 const int64_t *rows, const int64_t *columns, sure_coo *matrix) {
  *matrix = (sure_coo){.rows = rows ? *rows : -1, .columns = columns ? *columns : -1};
  SURE_TRY(sure_check_index_vector(ctx, "row", row, &matrix->row));
  SURE_TRY(sure_check_index_vector(ctx, "col", col, &matrix->col));
  matrix->entries = col->shape[0];
  SURE_TRY(sure_check_entry_count(ctx, "row", row, "col", matrix->entries));
  if (rows)
    SURE_TRY(sure_check_at_least(ctx, "rows", matrix->rows, 0));
  return columns ? sure_check_at_least(ctx, "columns", matrix->columns, 0) : SURE_OK;
}

/* A size that is not given must still fit. */
static sure_index_rule coordinate_rule(int64_t size, const char *owner, const char *unit) {
  if (size < 0)
    return (sure_index_rule){.greatest = INT64_MAX - 1};
  return sure_rule_below(size, owner, unit);
}

static sure_status check_coordinates(sure_context *ctx, const char *name, sure_tensor *t,
                                     const sure_index_rule *rule, bool in_place,
                                     sure_index_summary *found) {
  if (in_place || ctx->backend)
    return sure_queue_indices(ctx, name, t, rule, found);
  return sure_snapshot_indices(ctx, name, t, rule, SURE_NO_DTYPE, t, found);
}

sure_status sure_check_coo_values(sure_context *ctx, sure_coo_rules rules, sure_coo *matrix) {
  sure_index_rule row_rule = rules.row_owner
                                 ? coordinate_rule(matrix->rows, rules.row_owner, " elements")
                                 : coordinate_rule(matrix->rows, "{rows} is", NULL);
  const sure_index_rule col_rule =
      rules.col_owner ? coordinate_rule(matrix->columns, rules.col_owner, " elements")
                      : coordinate_rule(matrix->columns, "{columns} is", NULL);
  row_rule.sorted = rules.sorted;
  /* On a GPU a summary costs a wait. */
  const bool summarises = !ctx->backend || (rules.needs_rows && matrix->rows < 0) ||
                          (rules.needs_columns && matrix->columns < 0);
  sure_index_summary rows = {0, -1, false}, columns = rows;
  SURE_TRY(check_coordinates(ctx, "row", &matrix->row, &row_rule, rules.in_place,
                             summarises ? &rows : NULL));
  SURE_TRY(check_coordinates(ctx, "col", &matrix->col, &col_rule, rules.in_place,
                             summarises ? &columns : NULL));
  if (summarises)
    SURE_TRY(sure_await_checks(ctx));
  matrix->row_is_sorted = rows.sorted;
  if (matrix->rows < 0)
    matrix->rows = rows.greatest + 1;
  if (matrix->columns < 0)
    matrix->columns = columns.greatest + 1;
  return SURE_OK;
}
