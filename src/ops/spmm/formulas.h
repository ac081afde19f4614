/* What the CPU and CUDA kernels do for one item, where that is the same on both. */
#ifndef SURE_OPS_SPMM_FORMULAS_H
#define SURE_OPS_SPMM_FORMULAS_H

#include "algo/bisect.h"
#include "check/values.h"
#include "ops/spmm/kernels.h"

/* The row that holds an entry. */
SURE_INLINE int64_t sure_row_of(const sure_pattern *pattern, int64_t entry) {
  return sure_last_at_most(pattern->rowptr, pattern->rows, entry);
}

/* The first position in [low, high) whose value is at least `value`, else `high`. */
SURE_INLINE int64_t sure_lower_bound(const sure_tensor *sorted, int64_t low, int64_t high,
                                     int64_t value) {
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    const bool is_below = sure_index(sorted, middle) < value;
    low = is_below ? middle + 1 : low;
    high = is_below ? high : middle;
  }
  return low;
}

/* The sign of the step from entry e - 1 to entry e, by row and then by column. */
SURE_INLINE int sure_compare_with_previous(const sure_coo *matrix, int64_t e) {
  const int64_t row = sure_index(&matrix->row, e), last_row = sure_index(&matrix->row, e - 1);
  const int64_t col = sure_index(&matrix->col, e), last_col = sure_index(&matrix->col, e - 1);
  return 2 * ((row > last_row) - (row < last_row)) + (col > last_col) - (col < last_col);
}

SURE_INLINE bool sure_is_marked(const int64_t *ranks, int64_t i) { return ranks[i + 1] > ranks[i]; }

SURE_INLINE bool sure_is_selected(const sure_pass_operands *p, int64_t e) {
  bool kept = !p->has_mask || p->ranks[e] != 0;
  if (p->row_ranks)
    kept &= sure_is_marked(p->row_ranks, sure_index(&p->matrix.row, e));
  if (p->col_ranks)
    kept &= sure_is_marked(p->col_ranks, sure_index(&p->matrix.col, e));
  return kept;
}

/* Whatever the order of a row's columns, the split lies within that row. */
SURE_INLINE void sure_place_diagonal(const sure_pass_operands *p, int64_t d) {
  const sure_coo *matrix = &p->matrix;
  const int64_t row = p->diagonal.first_row + d, col = row + p->diagonal.offset;
  const int64_t first = sure_lower_bound(&matrix->row, 0, matrix->entries, row);
  int64_t reach = 16; /* Most rows are short, so gallop to the end of this one. */
  while (first + reach < matrix->entries && sure_index(&matrix->row, first + reach) == row)
    reach *= 4;
  const int64_t last =
      sure_lower_bound(&matrix->row, first, sure_min(first + reach, matrix->entries), row + 1);
  const int64_t split = sure_lower_bound(&matrix->col, first, last, col);
  const int64_t at = p->ranks[split] + d;
  p->diagonal.splits[d] = split;
  p->out_row[at] = row;
  p->out_col[at] = col;
  p->out_map[at] = matrix->entries + d;
}

/* Moves a marked entry down past the unmarked ones, and up past the diagonal's new ones. */
SURE_INLINE void sure_place_marked(const sure_pass_operands *p, int64_t e) {
  if (!sure_is_marked(p->ranks, e))
    return;
  const int64_t row = sure_index(&p->matrix.row, e), col = sure_index(&p->matrix.col, e);
  const int64_t d = row - p->diagonal.first_row;
  int64_t at = p->ranks[e];
  if (d >= 0)
    at += d < p->diagonal.length ? d + (e >= p->diagonal.splits[d]) : p->diagonal.length;
  p->out_row[at] = p->row_ranks ? p->row_ranks[row] : row;
  p->out_col[at] = p->col_ranks ? p->col_ranks[col] : col;
  p->out_map[at] = e;
}

SURE_INLINE void sure_place_distinct(const sure_pass_operands *p, int64_t e) {
  const int64_t slot = p->ranks[e + 1] - 1;
  p->out_map[p->order[e]] = slot;
  if (!sure_is_marked(p->ranks, e))
    return;
  p->out_row[slot] = sure_index(&p->matrix.row, e);
  p->out_col[slot] = sure_index(&p->matrix.col, e);
}

/* The boundaries are checked afterwards, so their difference may wrap. */
SURE_INLINE void sure_read_bounds(const sure_pass_operands *p, int64_t i) {
  const int64_t row = sure_index(&p->index, i), stride = p->rowptr.stride[0];
  const int64_t first = sure_read_index(&p->rowptr, row * stride);
  const int64_t last = sure_read_index(&p->rowptr, (row + 1) * stride);
  p->bounds[2 * i] = first;
  p->bounds[2 * i + 1] = last;
  p->ranks[i] = (int64_t)((uint64_t)last - (uint64_t)first);
}

/* `ranks` is the new rowptr, and `out_map` starts as each entry's new row. */
SURE_INLINE void sure_copy_from_row(const sure_pass_operands *p, int64_t k) {
  const int64_t i = p->out_map[k], e = p->bounds[2 * i] + k - p->ranks[i];
  p->out_map[k] = e;
  p->out_col[k] = sure_index(&p->matrix.col, e);
}

SURE_INLINE void sure_run_pass(sure_pass pass, const sure_pass_operands *p, int64_t i) {
  switch (pass) {
  case SURE_MARK_NONZERO:
    p->ranks[i] = p->ranks[i] != 0;
    break;
  case SURE_MARK_SELECTED:
    p->ranks[i] = sure_is_selected(p, i);
    break;
  case SURE_MARK_OFF_DIAGONAL:
    p->ranks[i] =
        sure_index(&p->matrix.col, i) - sure_index(&p->matrix.row, i) != p->diagonal.offset;
    break;
  case SURE_MARK_DISTINCT:
    p->ranks[i] = i == 0 || sure_compare_with_previous(&p->matrix, i) != 0;
    break;
  case SURE_PLACE_DIAGONAL:
    sure_place_diagonal(p, i);
    break;
  case SURE_PLACE_MARKED:
    sure_place_marked(p, i);
    break;
  case SURE_PLACE_DISTINCT:
    sure_place_distinct(p, i);
    break;
  case SURE_READ_BOUNDS:
    sure_read_bounds(p, i);
    break;
  default:
    sure_copy_from_row(p, i);
  }
}

SURE_INLINE double sure_value_at(const double *values, int64_t e) { return values ? values[e] : 1; }

/* The gradient of a sparse product at (row, col), or 0 if it has no entry there. */
SURE_INLINE double sure_product_gradient(const sure_spspmm_gradients *p, int64_t row, int64_t col) {
  const int64_t last = p->product.rowptr[row + 1];
  const int64_t at = sure_lower_bound(&p->product.col, p->product.rowptr[row], last, col);
  return at < last && sure_index(&p->product.col, at) == col ? p->grad[at] : 0;
}

/* For C = A B: dA[i, k] is the sum over j of dC[i, j] B[k, j]. Returns the number of terms. */
SURE_INLINE int64_t sure_left_factor_gradient(const sure_spspmm_gradients *p, int64_t e) {
  const sure_pattern *b = &p->factors.b;
  const int64_t k = sure_index(&p->factors.a.col, e);
  double sum = 0;
  for (int64_t f = b->rowptr[k]; f < b->rowptr[k + 1]; f++)
    sum += sure_product_gradient(p, p->row_a[e], sure_index(&b->col, f)) *
           sure_value_at(p->factors.value_b, f);
  p->grad_a[e] = sum;
  return b->rowptr[k + 1] - b->rowptr[k];
}

/* dB[k, j] is the sum over i of A[i, k] dC[i, j]. */
SURE_INLINE int64_t sure_right_factor_gradient(const sure_spspmm_gradients *p, int64_t f) {
  const int64_t k = p->row_b[f], j = sure_index(&p->factors.b.col, f);
  double sum = 0;
  for (int64_t t = p->colptr_a[k]; t < p->colptr_a[k + 1]; t++)
    sum += sure_value_at(p->factors.value_a, p->order_a[t]) *
           sure_product_gradient(p, p->row_a[p->order_a[t]], j);
  p->grad_b[f] = sum;
  return p->colptr_a[k + 1] - p->colptr_a[k];
}

#endif
