/* The entry points of the structural operators. Those whose results' size depends on the data mark
 * the entries to keep, take a prefix sum of the marks, and then place each entry. */
#include "ops/spmm/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

enum { MOST_RESULTS = 4 };

static const sure_sparse_structure_kernels *structure(sure_context *ctx) {
  return SURE_KERNELS(ctx, sparse_structure, SURE_I64);
}

static sure_status new_indices(sure_context *ctx, int64_t count, int64_t **indices) {
  return sure_scratch_on(ctx, ctx->device, count, sizeof **indices, (void *)indices);
}

/* A call's vectors of int64. Kernels read them back, and may run out of memory between two passes.
 * So they fill a new result in place, but a view of the caller's only through scratch memory. */
typedef struct {
  int count;
  const sure_tensor *views[MOST_RESULTS];
  const int64_t *staged[MOST_RESULTS];
} result_list;

static sure_status add_result(sure_context *ctx, result_list *results, const char *name,
                              sure_tensor *out, int64_t length, int64_t **data) {
  const bool is_new = sure_is_new(out);
  SURE_TRY(sure_output(ctx, name, out, SURE_I64, 1, &length));
  *data = out->data;
  if (is_new)
    return SURE_OK;
  SURE_TRY(new_indices(ctx, length, data));
  results->views[results->count] = out;
  results->staged[results->count++] = *data;
  return SURE_OK;
}

static sure_status deliver(sure_context *ctx, const result_list *results) {
  for (int i = 0; i < results->count; i++) {
    const sure_tensor staged =
        sure_indices_view(ctx, results->staged[i], results->views[i]->shape[0]);
    SURE_TRY(sure_copy(ctx, results->views[i], &staged));
  }
  return SURE_OK;
}

sure_status sure_ind2ptr(sure_context *ctx, const sure_tensor *index, int64_t size,
                         sure_tensor *ptr) {
  SURE_BEGIN(ctx, "ind2ptr");
  sure_tensor sorted;
  SURE_TRY(sure_check_index_vector(ctx, "index", index, &sorted));
  SURE_TRY(sure_check_at_least(ctx, "size", size, 0));
  sure_index_rule rule = sure_rule_below(size, "{size} is", NULL);
  rule.sorted = true;
  SURE_TRY(sure_snapshot_indices(ctx, "index", &sorted, &rule, SURE_NO_DTYPE, &sorted, NULL));

  result_list results = {0};
  int64_t *offsets;
  sure_blame_size(ctx, "{size}", size);
  SURE_TRY(add_result(ctx, &results, "ptr", ptr, sure_size_add(size, 1), &offsets));
  SURE_TRY(structure(ctx)->compress(ctx, &sorted, size, offsets));
  return deliver(ctx, &results);
}

sure_status sure_ptr2ind(sure_context *ctx, const sure_tensor *ptr, int64_t length,
                         sure_tensor *index) {
  SURE_BEGIN(ctx, "ptr2ind");
  static const sure_csr_names names = {"ptr", "index", "{length} is", ""};
  const int64_t *offsets;
  SURE_TRY(sure_check_offsets_view(ctx, "ptr", ptr));
  SURE_TRY(sure_check_at_least(ctx, "length", length, 0));
  SURE_TRY(sure_check_offsets(ctx, &names, ptr, length, &offsets));

  result_list results = {0};
  int64_t *rows;
  sure_blame_size(ctx, "{length}", length);
  SURE_TRY(add_result(ctx, &results, "index", index, length, &rows));
  SURE_TRY(structure(ctx)->expand(ctx, offsets, ptr->shape[0] - 1, length, rows));
  return deliver(ctx, &results);
}

sure_status sure_coo_summary(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                             const int64_t *rows, const int64_t *columns, sure_tensor *summary) {
  SURE_BEGIN(ctx, "coo_summary");
  const sure_coo_rules rules = {.in_place = true, .needs_rows = true, .needs_columns = true};
  sure_coo matrix;
  SURE_TRY(sure_check_coo_views(ctx, row, col, rows, columns, &matrix));
  SURE_TRY(sure_check_coo_values(ctx, rules, &matrix));

  result_list results = {0};
  int64_t *found;
  SURE_TRY(add_result(ctx, &results, "summary", summary, 4, &found));
  SURE_TRY(structure(ctx)->summarise(ctx, &matrix, found));
  return deliver(ctx, &results);
}

sure_status sure_coo_sort(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                          const int64_t *rows, const int64_t *columns, bool by_column,
                          sure_tensor *order, sure_tensor *rowptr, sure_tensor *out_row,
                          sure_tensor *out_col) {
  SURE_BEGIN(ctx, "coo_sort");
  const sure_coo_rules rules = {.needs_rows = true, .needs_columns = by_column};
  sure_coo matrix;
  SURE_TRY(sure_check_coo_views(ctx, row, col, rows, columns, &matrix));
  SURE_TRY(sure_check_coo_values(ctx, rules, &matrix));

  result_list results = {0};
  sure_sorted_entries sorted = {0};
  SURE_TRY(add_result(ctx, &results, "order", order, matrix.entries, &sorted.order));
  if (rowptr) {
    sure_blame_size(ctx, rows ? "{rows}" : "the greatest row", matrix.rows - !rows);
    SURE_TRY(
        add_result(ctx, &results, "rowptr", rowptr, sure_size_add(matrix.rows, 1), &sorted.rowptr));
    sure_blame_size(ctx, NULL, 0);
  }
  if (out_row)
    SURE_TRY(add_result(ctx, &results, "out_row", out_row, matrix.entries, &sorted.row));
  if (out_col)
    SURE_TRY(add_result(ctx, &results, "out_col", out_col, matrix.entries, &sorted.col));
  else if (by_column)
    SURE_TRY(new_indices(ctx, matrix.entries, &sorted.col));
  SURE_TRY(structure(ctx)->sort(ctx, &matrix, by_column, &sorted));
  return deliver(ctx, &results);
}

/* Runs a marking pass over the entries, whose `ranks` exist, and counts the marks. */
static sure_status mark(sure_context *ctx, sure_pass pass, const sure_pass_operands *operands,
                        int64_t *marked) {
  SURE_TRY(structure(ctx)->run(ctx, pass, operands, operands->matrix.entries));
  return structure(ctx)->prefix_sum(ctx, operands->ranks, operands->matrix.entries, marked);
}

static sure_status add_positions(sure_context *ctx, result_list *results, sure_tensor *out_row,
                                 sure_tensor *out_col, int64_t count,
                                 sure_pass_operands *operands) {
  SURE_TRY(add_result(ctx, results, "out_row", out_row, count, &operands->out_row));
  return add_result(ctx, results, "out_col", out_col, count, &operands->out_col);
}

sure_status sure_coo_coalesce(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                              const int64_t *rows, const int64_t *columns, sure_tensor *out_row,
                              sure_tensor *out_col, sure_tensor *slots) {
  SURE_BEGIN(ctx, "coo_coalesce");
  const sure_coo_rules rules = {.needs_rows = true, .needs_columns = true};
  sure_pass_operands operands = {0};
  sure_coo *matrix = &operands.matrix;
  SURE_TRY(sure_check_coo_views(ctx, row, col, rows, columns, matrix));
  SURE_TRY(sure_check_coo_values(ctx, rules, matrix));

  const int64_t entries = matrix->entries;
  sure_sorted_entries sorted = {0};
  int64_t distinct;
  SURE_TRY(new_indices(ctx, entries, &sorted.order));
  SURE_TRY(new_indices(ctx, entries, &sorted.row));
  SURE_TRY(new_indices(ctx, entries, &sorted.col));
  SURE_TRY(new_indices(ctx, entries + 1, &operands.ranks));
  SURE_TRY(structure(ctx)->sort(ctx, matrix, true, &sorted));
  matrix->row = sure_indices_view(ctx, sorted.row, entries);
  matrix->col = sure_indices_view(ctx, sorted.col, entries);
  operands.order = sorted.order;
  SURE_TRY(mark(ctx, SURE_MARK_DISTINCT, &operands, &distinct));

  result_list results = {0};
  SURE_TRY(add_positions(ctx, &results, out_row, out_col, distinct, &operands));
  SURE_TRY(add_result(ctx, &results, "slots", slots, entries, &operands.out_map));
  SURE_TRY(structure(ctx)->run(ctx, SURE_PLACE_DISTINCT, &operands, entries));
  return deliver(ctx, &results);
}

static sure_status check_mask(sure_context *ctx, const char *name, const sure_tensor *mask) {
  if (!mask)
    return SURE_OK;
  return sure_check_input(ctx, name, mask, 1, SURE_ONLY(SURE_BOOL) | SURE_INTEGERS);
}

static sure_status copy_mask(sure_context *ctx, const sure_tensor *mask, int64_t *to) {
  sure_tensor from = *mask;
  from.dtype = from.dtype == SURE_BOOL ? SURE_U8 : from.dtype;
  const sure_tensor wide = sure_indices_view(ctx, to, mask->shape[0]);
  return sure_copy(ctx, &wide, &from);
}

/* The new number of each row or column that `mask` keeps. */
static sure_status rank_mask(sure_context *ctx, const sure_tensor *mask, const int64_t **ranks) {
  if (!mask)
    return SURE_OK;
  sure_pass_operands operands = {.matrix.entries = mask->shape[0]};
  SURE_TRY(new_indices(ctx, mask->shape[0] + 1, &operands.ranks));
  SURE_TRY(copy_mask(ctx, mask, operands.ranks));
  *ranks = operands.ranks;
  return mark(ctx, SURE_MARK_NONZERO, &operands, NULL);
}

/* Gives the `marked` entries, and the diagonal's new ones, to the caller. */
static sure_status place_marked(sure_context *ctx, sure_pass_operands *operands, int64_t marked,
                                sure_tensor *out_row, sure_tensor *out_col, sure_tensor *source) {
  const int64_t added = operands->diagonal.length, count = sure_size_add(marked, added);
  result_list results = {0};
  SURE_TRY(add_positions(ctx, &results, out_row, out_col, count, operands));
  SURE_TRY(add_result(ctx, &results, "source", source, count, &operands->out_map));
  if (added > 0) {
    SURE_TRY(new_indices(ctx, added, &operands->diagonal.splits));
    SURE_TRY(structure(ctx)->run(ctx, SURE_PLACE_DIAGONAL, operands, added));
  }
  SURE_TRY(structure(ctx)->run(ctx, SURE_PLACE_MARKED, operands, operands->matrix.entries));
  return deliver(ctx, &results);
}

sure_status sure_coo_select(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                            const sure_tensor *mask, const sure_tensor *row_mask,
                            const sure_tensor *col_mask, sure_tensor *out_row, sure_tensor *out_col,
                            sure_tensor *source) {
  SURE_BEGIN(ctx, "coo_select");
  const sure_coo_rules rules = {.row_owner = "{row_mask} has", .col_owner = "{col_mask} has"};
  sure_pass_operands operands = {.has_mask = mask != NULL};
  sure_coo *matrix = &operands.matrix;
  SURE_TRY(sure_check_coo_views(ctx, row, col, NULL, NULL, matrix));
  SURE_TRY(check_mask(ctx, "mask", mask));
  SURE_TRY(check_mask(ctx, "row_mask", row_mask));
  SURE_TRY(check_mask(ctx, "col_mask", col_mask));
  if (mask)
    SURE_TRY(sure_check_entry_count(ctx, "mask", mask, "col", matrix->entries));
  matrix->rows = row_mask ? row_mask->shape[0] : -1;
  matrix->columns = col_mask ? col_mask->shape[0] : -1;
  SURE_TRY(sure_check_coo_values(ctx, rules, matrix));

  int64_t kept;
  SURE_TRY(rank_mask(ctx, row_mask, &operands.row_ranks));
  SURE_TRY(rank_mask(ctx, col_mask, &operands.col_ranks));
  SURE_TRY(new_indices(ctx, matrix->entries + 1, &operands.ranks));
  if (mask)
    SURE_TRY(copy_mask(ctx, mask, operands.ranks));
  SURE_TRY(mark(ctx, SURE_MARK_SELECTED, &operands, &kept));
  return place_marked(ctx, &operands, kept, out_row, out_col, source);
}

sure_status sure_coo_diagonal(sure_context *ctx, const sure_tensor *row, const sure_tensor *col,
                              const int64_t *rows, const int64_t *columns, int64_t offset,
                              bool fill, sure_tensor *out_row, sure_tensor *out_col,
                              sure_tensor *source) {
  SURE_BEGIN(ctx, "coo_diagonal");
  const sure_coo_rules rules = {.sorted = fill, .needs_rows = fill, .needs_columns = fill};
  sure_pass_operands operands = {.diagonal.offset = offset};
  sure_coo *matrix = &operands.matrix;
  SURE_TRY(sure_check_coo_views(ctx, row, col, rows, columns, matrix));
  SURE_TRY(sure_check_coo_values(ctx, rules, matrix));
  if (fill && offset > -matrix->rows && offset < matrix->columns) {
    operands.diagonal.first_row = sure_max(-offset, 0);
    operands.diagonal.length =
        sure_min(matrix->rows - operands.diagonal.first_row, matrix->columns - sure_max(offset, 0));
  }

  int64_t kept;
  SURE_TRY(new_indices(ctx, matrix->entries + 1, &operands.ranks));
  SURE_TRY(mark(ctx, SURE_MARK_OFF_DIAGONAL, &operands, &kept));
  if (operands.diagonal.length > kept)
    sure_blame_size(ctx, "the diagonal's length", operands.diagonal.length);
  return place_marked(ctx, &operands, kept, out_row, out_col, source);
}

/* Reads and checks the boundaries of the selected rows. The CPU looks at the others only to name a
 * bad one; a GPU checks them all, which spares it a wait. */
static sure_status read_bounds(sure_context *ctx, sure_pass_operands *operands, int64_t selected) {
  const sure_index_rule rule = sure_rowptr_rule(operands->matrix.entries);
  if (ctx->backend)
    SURE_TRY(sure_check_indices(ctx, "rowptr", &operands->rowptr, &rule, NULL));
  sure_tensor bounds;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 2, (int64_t[]){selected, 2}, &bounds));
  operands->bounds = bounds.data;
  SURE_TRY(structure(ctx)->run(ctx, SURE_READ_BOUNDS, operands, selected));
  if (ctx->backend)
    return SURE_OK;
  const sure_index_rule any = {.least = INT64_MIN, .greatest = INT64_MAX};
  sure_index_summary found;
  SURE_TRY(sure_check_indices(ctx, "rowptr", &bounds, &any, &found));
  if (found.sorted && found.least >= 0 && found.greatest <= rule.greatest)
    return SURE_OK;
  SURE_TRY(sure_check_indices(ctx, "rowptr", &operands->rowptr, &rule, NULL));
  return sure_fail(ctx, SURE_BAD_VALUE, "{rowptr} changed while it was being checked");
}

sure_status sure_csr_select_rows(sure_context *ctx, const sure_tensor *rowptr,
                                 const sure_tensor *col, const sure_tensor *index,
                                 sure_tensor *out_rowptr, sure_tensor *out_col,
                                 sure_tensor *source) {
  SURE_BEGIN(ctx, "csr_select_rows");
  sure_pattern pattern;
  sure_tensor chosen;
  SURE_TRY(sure_check_csr_views(ctx, &sure_usual_csr_names, rowptr, col, &pattern));
  SURE_TRY(sure_check_index_vector(ctx, "index", index, &chosen));
  const int64_t selected = index->shape[0];
  /* So that the rows' lengths cannot add up to more than an int64 holds. */
  SURE_TRY(
      sure_check_amount(ctx, "index", selected, "rows", INT64_MAX / sure_max(pattern.entries, 1)));
  sure_pass_operands operands = {.matrix = {.entries = pattern.entries, .col = pattern.col},
                                 .rowptr = *rowptr};
  const sure_index_rule rule = sure_rule_below(pattern.rows, "{rowptr} describes", " rows");
  SURE_TRY(
      sure_snapshot_indices(ctx, "index", &chosen, &rule, SURE_NO_DTYPE, &operands.index, NULL));

  result_list results = {0};
  int64_t entries;
  SURE_TRY(add_result(ctx, &results, "out_rowptr", out_rowptr, selected + 1, &operands.ranks));
  SURE_TRY(read_bounds(ctx, &operands, selected));
  SURE_TRY(structure(ctx)->prefix_sum(ctx, operands.ranks, selected, &entries));
  SURE_TRY(add_result(ctx, &results, "out_col", out_col, entries, &operands.out_col));
  SURE_TRY(add_result(ctx, &results, "source", source, entries, &operands.out_map));
  SURE_TRY(structure(ctx)->expand(ctx, operands.ranks, selected, entries, operands.out_map));
  SURE_TRY(structure(ctx)->run(ctx, SURE_COPY_ROWS, &operands, entries));
  return deliver(ctx, &results);
}
