/* Sparse matrices: products and structure.
 *
 * A matrix of M rows, N columns and E stored entries comes in one of two forms:
 *
 *     COO: entry e is at (row[e], col[e])
 *     CSR: row i has the entries e in [rowptr[i], rowptr[i + 1]), at (i, col[e])
 *
 * `rowptr` starts at 0, never decreases, and ends at E. Columns may repeat and come in any order.
 * Indices are int32 or int64, and those in results are int64.
 *
 * A dense operand is [..., N, C]. With H heads it is [..., N, H, C], and `value` is [E, H] instead
 * of [E]. A NULL `value` means ones. float16 and bfloat16 accumulate in float32, integers in int64.
 * In a product with a dense operand, M and N are below 2^31.
 *
 * The structural operators move no values. They say where each entry came from, or went. */
#ifndef SUREOPS_SPMM_H
#define SUREOPS_SPMM_H

#include "sureops/scatter.h"

/** Sparse times dense: out[i] = the reduction over the entries e of row i of value[e] mat[col[e]].
 *
 * An empty row gives 0. A mean divides by the row's number of entries, for integers towards zero.
 * NaN, -inf and the lowest finite float never win a maximum, and a row with entries but no winner
 * gives that lowest float. The minimum mirrors this. SURE_REDUCE_MUL is refused.
 *
 * @param value Of any real dtype, but not a float if `mat` holds integers.
 * @param out   [..., M, C] or [..., M, H, C], with the dtype of `mat`.
 */
SURE_API sure_status sure_spmm(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                               const sure_tensor *value, const sure_tensor *mat, sure_reduce reduce,
                               sure_tensor *out);

/** The minimum or maximum of sure_spmm(), with the entries that win.
 *
 * @param compact Makes `arg` int32 instead of int64. E must then be below 2^31.
 * @param arg     In the shape of `out`: the winner, the first of a tie, or E if there is none.
 */
SURE_API sure_status sure_spmm_winners(sure_context *ctx, const sure_tensor *rowptr,
                                       const sure_tensor *col, const sure_tensor *value,
                                       const sure_tensor *mat, sure_reduce reduce, bool compact,
                                       sure_tensor *out, sure_tensor *arg);

/** The gradients of sure_spmm_winners(), with the dtype of `grad`. Either may be NULL.
 *
 * @param mat     Needed only for `grad_value`.
 * @param columns N.
 * @param arg     In the shape of `grad`. What is not an entry of its row means no winner.
 */
SURE_API sure_status sure_spmm_winners_backward(sure_context *ctx, const sure_tensor *rowptr,
                                                const sure_tensor *col, const sure_tensor *value,
                                                const sure_tensor *mat, int64_t columns,
                                                const sure_tensor *arg, const sure_tensor *grad,
                                                sure_tensor *grad_value, sure_tensor *grad_mat);

/** The adjoint of a sum or mean: out[col[e]] += value[e] mat[i] for each entry e of each row i.
 *
 * @param mat     Floats, with M rows.
 * @param columns N, the rows of `out`.
 * @param mean    Divides each term by the number of entries in its row.
 * @param colptr  With `order`, the transposed structure: what sure_coo_sort() gives as `rowptr` and
 * @param order   `order` when `row` and `col` are swapped. If both are NULL, the call builds it.
 */
SURE_API sure_status sure_spmm_transposed(sure_context *ctx, const sure_tensor *rowptr,
                                          const sure_tensor *col, const sure_tensor *value,
                                          const sure_tensor *mat, int64_t columns, bool mean,
                                          const sure_tensor *colptr, const sure_tensor *order,
                                          sure_tensor *out);

/** The sampled dense product: out[e] = the sum over c of a[i, c] b[col[e], c], for entry e of row
 * i.
 *
 * `a` has M rows and `b` has N; their dtypes and other sizes match. Leading axes are summed too.
 *
 * @param heads Whether they have an axis of heads. `out` is then [E, H] instead of [E].
 * @param mean  Divides by the number of entries in the row.
 */
SURE_API sure_status sure_sddmm(sure_context *ctx, const sure_tensor *rowptr,
                                const sure_tensor *col, const sure_tensor *a, const sure_tensor *b,
                                bool heads, bool mean, sure_tensor *out);

/** Sparse times sparse, in CSR form. Each row of the result has distinct, ascending columns.
 *
 * An entry exists wherever a term does, even if its value is 0. Values are floats of one dtype, and
 * accumulate in float64. The second matrix has fewer than 2^31 entries.
 *
 * @param value NULL if unwanted. It has the dtype of the given values, or float32.
 */
SURE_API sure_status sure_spspmm(sure_context *ctx, const sure_tensor *rowptr_a,
                                 const sure_tensor *col_a, const sure_tensor *value_a,
                                 const sure_tensor *rowptr_b, const sure_tensor *col_b,
                                 const sure_tensor *value_b, sure_tensor *value,
                                 sure_tensor *rowptr, sure_tensor *col);

/** Its gradients, with the dtype of `grad`. Either may be NULL. `rowptr` and `col` are its results.
 */
SURE_API sure_status sure_spspmm_backward(sure_context *ctx, const sure_tensor *rowptr_a,
                                          const sure_tensor *col_a, const sure_tensor *value_a,
                                          const sure_tensor *rowptr_b, const sure_tensor *col_b,
                                          const sure_tensor *value_b, const sure_tensor *rowptr,
                                          const sure_tensor *col, const sure_tensor *grad,
                                          sure_tensor *grad_value_a, sure_tensor *grad_value_b);

/** ptr[i] = how many values of the sorted `index` are below i, for i in [0, size]. */
SURE_API sure_status sure_ind2ptr(sure_context *ctx, const sure_tensor *index, int64_t size,
                                  sure_tensor *ptr);

/** Its inverse: index[e] = i for e in [ptr[i], ptr[i + 1]). `ptr` runs from 0 to `length`. */
SURE_API sure_status sure_ptr2ind(sure_context *ctx, const sure_tensor *ptr, int64_t length,
                                  sure_tensor *index);

/* Below, a NULL `rows` or `columns` means the greatest index + 1. */

/** Checks a COO matrix. `summary` [4] gets its rows, its columns, whether the entries are sorted by
 *  row and then column, and whether they are also distinct. */
SURE_API sure_status sure_coo_summary(sure_context *ctx, const sure_tensor *row,
                                      const sure_tensor *col, const int64_t *rows,
                                      const int64_t *columns, sure_tensor *summary);

/** Sorts entries stably by row, and with `by_column` by column within a row. This converts COO to
 *  CSR; with `row` and `col` swapped, it transposes.
 *
 * @param order The old position of each sorted entry. The other results may be NULL.
 */
SURE_API sure_status sure_coo_sort(sure_context *ctx, const sure_tensor *row,
                                   const sure_tensor *col, const int64_t *rows,
                                   const int64_t *columns, bool by_column, sure_tensor *order,
                                   sure_tensor *rowptr, sure_tensor *out_row, sure_tensor *out_col);

/** Lists the distinct positions, sorted by row and then column. Entry e is at number slots[e]. */
SURE_API sure_status sure_coo_coalesce(sure_context *ctx, const sure_tensor *row,
                                       const sure_tensor *col, const int64_t *rows,
                                       const int64_t *columns, sure_tensor *out_row,
                                       sure_tensor *out_col, sure_tensor *slots);

/** Keeps the entries e for which mask[e], row_mask[row[e]] and col_mask[col[e]] are all nonzero,
 *  and numbers the kept rows and columns from 0. Each mask is bool, an integer, or NULL.
 *
 * @param source The old position of each kept entry, ascending.
 */
SURE_API sure_status sure_coo_select(sure_context *ctx, const sure_tensor *row,
                                     const sure_tensor *col, const sure_tensor *mask,
                                     const sure_tensor *row_mask, const sure_tensor *col_mask,
                                     sure_tensor *out_row, sure_tensor *out_col,
                                     sure_tensor *source);

/** Drops the entries with col - row = `offset`. With `fill`, it then inserts one at each place of
 *  that diagonal: `row` must be sorted, and sorted columns stay so.
 *
 * @param source The old position of each entry, or E + d for place d of the diagonal.
 */
SURE_API sure_status sure_coo_diagonal(sure_context *ctx, const sure_tensor *row,
                                       const sure_tensor *col, const int64_t *rows,
                                       const int64_t *columns, int64_t offset, bool fill,
                                       sure_tensor *out_row, sure_tensor *out_col,
                                       sure_tensor *source);

/** The matrix whose row i is row index[i]. The CPU reads, and checks, only those rows' boundaries.
 *
 * @param source The old position of each entry.
 */
SURE_API sure_status sure_csr_select_rows(sure_context *ctx, const sure_tensor *rowptr,
                                          const sure_tensor *col, const sure_tensor *index,
                                          sure_tensor *out_rowptr, sure_tensor *out_col,
                                          sure_tensor *source);

#endif
