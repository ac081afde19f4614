/* Grouped GEMM: many independent products C = A B + bias of different shapes, in one parallel
 * loop or one launch. */
#ifndef SURE_ALGO_GROUPED_GEMM_H
#define SURE_ALGO_GROUPED_GEMM_H

#include "runtime/isa.h"

/* A view on the call's device. It is a quarter the size of a sure_tensor, since there are many. */
typedef struct {
  void *data;
  sure_dtype dtype;
  int64_t row_stride, column_stride;
} sure_matrix;

/* The last two axes of `t`. A vector becomes a row that repeats. NULL gives no data. An axis of one
 * element loses its stride, which may be huge, since the GEMM steps once past the end. */
static inline sure_matrix sure_matrix_of(const sure_tensor *t) {
  sure_matrix matrix = {NULL, SURE_NO_DTYPE, 0, 0};
  if (t && sure_numel(t) > 0) {
    matrix.data = t->data;
    matrix.dtype = t->dtype;
    matrix.row_stride = t->ndim > 1 && t->shape[t->ndim - 2] > 1 ? t->stride[t->ndim - 2] : 0;
    matrix.column_stride = t->shape[t->ndim - 1] > 1 ? t->stride[t->ndim - 1] : 1;
  }
  return matrix;
}

/* The same matrix, `elements` further on in memory. */
SURE_INLINE sure_matrix sure_matrix_moved(sure_matrix matrix, int64_t elements) {
  if (matrix.data)
    matrix.data = (char *)matrix.data + elements * sure_dtype_size(matrix.dtype);
  return matrix;
}

/* The part whose first element is (row, column). */
SURE_INLINE sure_matrix sure_matrix_from(sure_matrix matrix, int64_t row, int64_t column) {
  return sure_matrix_moved(matrix, row * matrix.row_stride + column * matrix.column_stride);
}

SURE_INLINE sure_matrix sure_matrix_transposed(sure_matrix matrix) {
  const int64_t row_stride = matrix.row_stride;
  matrix.row_stride = matrix.column_stride;
  matrix.column_stride = row_stride;
  return matrix;
}

/* A is m x k, B is k x n, and C is m x n. Any size may be 0. Only the first row of `bias` counts,
 * and it may have no data. Each dtype is one that computes in the table's. */
typedef struct {
  int64_t m, n, k;
  sure_matrix a, b, c, bias;
} sure_product;

/* Reached by SURE_KERNELS(ctx, grouped_gemm, SURE_F32 or SURE_F64). */
typedef struct {
  /* On the CPU, the bits of a product depend only on its own operands. */
  sure_status (*multiply)(sure_context *ctx, sure_dtype working, const sure_product *products,
                          int64_t count);
} sure_grouped_gemm_kernels;

extern sure_variants sure_grouped_gemm_variants;

#endif
