/* GEMM on one thread: C = A B, or C += A B, for A of m x k, B of k x n and C of m x n.
 *
 * This is the register-blocked part of a BLIS-style GEMM. The caller chooses blocks that fit in
 * cache and shares them among threads. A kernel of any floating dtype calls the copy for its
 * compute type, SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE). */
#ifndef SURE_ALGO_GEMM_H
#define SURE_ALGO_GEMM_H

#include "runtime/isa.h"
#include "simd/types.h"

/* The micro-kernel keeps MR x NR elements of C in three quarters of the vector registers. */
enum {
  SURE_GEMM_MR = 6,
  SURE_GEMM_NR_VECTORS = SURE_REGISTERS / 8,
  SURE_GEMM_NR = SURE_GEMM_NR_VECTORS * SURE_LANES,
};

/* B or C, as panels of NR columns. The panel that starts at column j is at data + j * panel_scale.
 * Rows must be padded to whole vectors: B's padding is read, and C's is overwritten. */
typedef struct {
  sure_real *data;
  int64_t row_stride, panel_scale;
} sure_gemm_matrix;

SURE_INLINE sure_gemm_matrix sure_gemm_row_major(sure_real *data, int64_t row_stride) {
  return (sure_gemm_matrix){data, row_stride, 1};
}

/* The packed layout: each panel is contiguous, so the micro-kernel reads B in memory order. */
SURE_INLINE sure_gemm_matrix sure_gemm_packed(sure_real *data, int64_t rows, int64_t columns) {
  return (sure_gemm_matrix){data, sure_min(SURE_GEMM_NR, sure_round_up(columns, SURE_LANES)), rows};
}

/* The elements of a packed matrix, with its padding. */
SURE_INLINE int64_t sure_gemm_packed_size(int64_t rows, int64_t columns) {
  return rows * sure_round_up(columns, columns < SURE_GEMM_NR ? SURE_LANES : SURE_GEMM_NR);
}

/* The address of an element. From a column that is a multiple of SURE_LANES a whole vector is
 * contiguous, which is how callers pack. */
SURE_INLINE sure_real *sure_gemm_at(sure_gemm_matrix matrix, int64_t row, int64_t column) {
  const int64_t in_panel = (int64_t)((uint64_t)column % SURE_GEMM_NR);
  return matrix.data + (column - in_panel) * matrix.panel_scale + row * matrix.row_stride +
         in_panel;
}

/* A is read one element at a time, so it needs no packing and may be transposed. */
typedef struct {
  int64_t m, n, k;
  const sure_real *a;
  int64_t a_row_stride, a_column_stride;
  sure_gemm_matrix b, c;
  bool accumulate; /* C += A B. */
  /* Indirect GEMM, for gather-GEMM-scatter without the copies. Each is NULL, or m pointers that
   * replace `a` and `a_row_stride`, or `c`. A row of C is then contiguous. Rows may repeat: those
   * of C are written in order. */
  const sure_real *const *a_rows;
  sure_real *const *c_rows;
} sure_gemm_args;

typedef struct {
  /* Each element is summed in the order of k, so its bits do not depend on m, n or its place. */
  void (*multiply)(const sure_gemm_args *args);
} sure_gemm_kernels;

extern sure_variants sure_gemm_variants;

#endif
