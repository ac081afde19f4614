/* The kernel tables that the CPU and CUDA back ends fill in.
 *
 * Indices are checked, and on the CPU they are snapshots unless noted. Pointers are to contiguous
 * memory on the call's device. Dense tensors are contiguous, and results have elements. */
#ifndef SURE_OPS_SPMM_KERNELS_H
#define SURE_OPS_SPMM_KERNELS_H

#include "check/csr.h"
#include "runtime/error.h"
#include "runtime/isa.h"
#include "sureops/spmm.h"

/* The positions of a matrix's entries, in CSR form. In a product with a dense operand on the CPU,
 * `col` is contiguous, and int32 unless noted. */
typedef struct {
  int64_t rows, columns, entries;
  const int64_t *rowptr;
  sure_tensor col;
} sure_pattern;

/* The same in COO form. */
typedef struct {
  int64_t rows, columns, entries;
  sure_tensor row, col;
  bool row_is_sorted; /* False if unknown. */
} sure_coo;

/* A dense operand is [batches][its rows][heads][channels]. */
typedef struct {
  int64_t batches, heads, channels;
} sure_dense_sizes;

/* The CPU checks `col` as it reads it, so that may be the caller's, and int64. It reads column 0
 * for a bad one, and sets `*saw_bad_column`. */
typedef struct {
  sure_pattern pattern;
  bool *saw_bad_column;
  sure_dense_sizes sizes;
  sure_reduce reduce;
  const void *value; /* [entries][heads] in the dtype that `mat` computes in, or NULL. */
  sure_tensor mat, out;
  sure_tensor arg; /* int32 or int64. Zeroed if unwanted. */
} sure_spmm_problem;

typedef struct {
  sure_pattern pattern;
  sure_dense_sizes sizes; /* None is 0. */
  bool mean;
  sure_tensor a, b;
  void *out; /* [entries][heads] in the dtype that `a` computes in. */
} sure_sddmm_problem;

/* For the floats and int64. */
typedef struct {
  sure_status (*spmm)(sure_context *ctx, const sure_spmm_problem *problem);
  sure_status (*sddmm)(sure_context *ctx, const sure_sddmm_problem *problem);
} sure_spmm_kernels;

/* For k in [0, entries), with e = order[k]: out_row[k] is the row of e, and out_value[k] is
 * value[e], divided for a mean by the length of that row. `out_value` may be NULL. */
typedef struct {
  sure_pattern pattern; /* Its `col` is not read. */
  int64_t heads;
  bool mean;
  sure_dtype dtype;
  sure_tensor order;
  const void *value;
  int32_t *out_row;
  void *out_value;
} sure_transposition;

/* All floats have `dtype`. A gradient that is unwanted, or has no elements, is NULL. The others
 * start as zeros. */
typedef struct {
  sure_pattern pattern;
  sure_dense_sizes sizes; /* None is 0. */
  sure_dtype dtype;
  sure_tensor arg; /* Unchecked, and no snapshot. */
  const void *value, *mat, *grad;
  void *grad_value, *grad_mat;
} sure_winners_problem;

/* For float32 and float64. */
typedef struct {
  sure_status (*transpose)(sure_context *ctx, const sure_transposition *problem);
  sure_status (*winners_backward)(sure_context *ctx, const sure_winners_problem *problem);
} sure_spmm_adjoint_kernels;

/* b.columns is its greatest column + 1. A NULL value reads as 1. */
typedef struct {
  sure_pattern a, b;
  const double *value_a, *value_b;
} sure_spspmm_problem;

/* What the pass that counts the product's entries leaves for the one that fills them in. */
typedef struct {
  int64_t entries;
  int64_t *rowptr;
  const void *state; /* The back end's own, in scratch memory of the host. */
} sure_spspmm_plan;

/* `row_a` and `row_b` have each entry's row. `colptr_a` and `order_a` list the entries of `a` by
 * column, if `grad_b` is wanted. Either gradient may be NULL. */
typedef struct {
  sure_spspmm_problem factors;
  sure_pattern product;
  const int64_t *row_a, *row_b, *colptr_a, *order_a;
  const double *grad;
  double *grad_a, *grad_b;
} sure_spspmm_gradients;

typedef struct {
  sure_status (*count)(sure_context *ctx, const sure_spspmm_problem *problem,
                       sure_spspmm_plan *plan);
  /* `value` is float32 or float64, or zeroed. */
  sure_status (*fill)(sure_context *ctx, const sure_spspmm_problem *problem,
                      const sure_spspmm_plan *plan, int64_t *col, const sure_tensor *value);
  sure_status (*backward)(sure_context *ctx, const sure_spspmm_gradients *problem);
} sure_spspmm_kernels;

/* Where a sort puts its results. Only `order` is needed, and `col` for a sort by column. */
typedef struct {
  int64_t *order, *rowptr, *row, *col;
} sure_sorted_entries;

/* The passes of formulas.h, each of which treats its items independently. */
typedef enum {
  SURE_MARK_NONZERO,
  SURE_MARK_SELECTED,
  SURE_MARK_OFF_DIAGONAL,
  SURE_MARK_DISTINCT,
  SURE_PLACE_DIAGONAL,
  SURE_PLACE_MARKED,
  SURE_PLACE_DISTINCT,
  SURE_READ_BOUNDS,
  SURE_COPY_ROWS,
} sure_pass;

/* Their operands. A marking pass sets ranks[i] to 0 or 1; after the prefix sum, item i is marked if
 * ranks[i + 1] > ranks[i], and is then number ranks[i] among those that are. */
typedef struct {
  sure_coo matrix;
  int64_t *ranks;
  bool has_mask;                        /* `ranks` starts as a mask of the entries. */
  const int64_t *row_ranks, *col_ranks; /* Of the kept rows and columns, or NULL. */
  struct {
    int64_t offset, first_row, length;
    int64_t *splits; /* For each place, the first old entry that comes after it. */
  } diagonal;
  const int64_t *order;
  sure_tensor rowptr, index; /* Of a selection of rows. `rowptr` is no snapshot. */
  int64_t *bounds;           /* [selected rows][2] */
  int64_t *out_row, *out_col, *out_map;
} sure_pass_operands;

/* Reached by SURE_KERNELS(ctx, sparse_structure, SURE_I64). Any size may be 0. */
typedef struct {
  /* ptr2ind and ind2ptr. */
  sure_status (*expand)(sure_context *ctx, const int64_t *ptr, int64_t rows, int64_t entries,
                        int64_t *index);
  sure_status (*compress)(sure_context *ctx, const sure_tensor *index, int64_t rows, int64_t *ptr);
  /* Its `row` and `col` need be no snapshots. */
  sure_status (*summarise)(sure_context *ctx, const sure_coo *matrix, int64_t *summary);
  sure_status (*sort)(sure_context *ctx, const sure_coo *matrix, bool by_column,
                      const sure_sorted_entries *out);
  /* An exclusive prefix sum in place, which sets values[count] too. `total` is NULL, or on the
   * host. */
  sure_status (*prefix_sum)(sure_context *ctx, int64_t *values, int64_t count, int64_t *total);
  sure_status (*run)(sure_context *ctx, sure_pass pass, const sure_pass_operands *operands,
                     int64_t count);
} sure_sparse_structure_kernels;

extern sure_variants sure_spmm_variants, sure_spmm_adjoint_variants, sure_spspmm_variants,
    sure_sparse_structure_variants;

#endif
