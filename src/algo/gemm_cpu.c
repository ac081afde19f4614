/* GEMM: an outer-product micro-kernel, and the two loops around it (BLIS's macro-kernel). */
#include "algo/gemm.h"
#include "simd/simd.h"

enum { MR = SURE_GEMM_MR, NR = SURE_GEMM_NR, NR_VECTORS = SURE_GEMM_NR_VECTORS };

/* The micro-kernel has a pointer to each row of A and C, so rows need not be evenly spaced. */
SURE_INLINE void find_rows_of_a(const sure_gemm_args *args, int64_t i, int rows,
                                const sure_real **a) {
  if (args->a_rows) {
    SURE_UNROLL for (int r = 0; r < rows; r++) a[r] = args->a_rows[i + r];
  } else {
    SURE_UNROLL for (int r = 0; r < rows; r++) a[r] = args->a + (i + r) * args->a_row_stride;
  }
}

SURE_INLINE void find_rows_of_c(const sure_gemm_args *args, int64_t i, int64_t j, int rows,
                                sure_real **c) {
  if (args->c_rows) {
    SURE_UNROLL for (int r = 0; r < rows; r++) c[r] = args->c_rows[i + r] + j;
  } else {
    SURE_UNROLL for (int r = 0; r < rows; r++) c[r] = sure_gemm_at(args->c, i + r, j);
  }
}

/* The block of C at (i, j). `rows` and `vectors` are constants, so the sums stay in registers. */
SURE_INLINE void micro_kernel(const sure_gemm_args *args, int64_t i, int64_t j, int rows,
                              int vectors) {
  const sure_real *a[MR], *b = sure_gemm_at(args->b, 0, j);
  const int64_t a_stride = args->a_column_stride, b_stride = args->b.row_stride;
  sure_vec sums[MR][NR_VECTORS];
  find_rows_of_a(args, i, rows, a);
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    SURE_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = sure_splat(0);
  }
  for (int64_t k = args->k, in_a = 0; k > 0; k--, in_a += a_stride, b += b_stride) {
    sure_vec b_row[NR_VECTORS];
    SURE_UNROLL for (int64_t v = 0; v < vectors; v++) b_row[v] = sure_load_real(b + v * SURE_LANES);
    SURE_UNROLL for (int r = 0; r < rows; r++) {
      const sure_vec a_element = sure_splat(a[r][in_a]);
      SURE_UNROLL for (int v = 0; v < vectors; v++) {
        sums[r][v] = sure_fma(a_element, b_row[v], sums[r][v]);
      }
    }
  }
  /* `args` is read before the first store, which the compiler must assume could change it. */
  const bool accumulate = args->accumulate;
  sure_real *c[MR];
  find_rows_of_c(args, i, j, rows, c);
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    SURE_UNROLL for (int64_t v = 0; v < vectors; v++) {
      sure_real *to = c[r] + v * SURE_LANES;
      sure_store_real(to, accumulate ? sure_load_real(to) + sums[r][v] : sums[r][v]);
    }
  }
}

/* All rows of the panel of C that starts at column j. */
SURE_INLINE void multiply_panel(const sure_gemm_args *args, int64_t j, int vectors) {
  int64_t i = 0;
  for (; i + MR <= args->m; i += MR)
    micro_kernel(args, i, j, MR, vectors);
  for (; i + 2 <= args->m; i += 2)
    micro_kernel(args, i, j, 2, vectors);
  if (i < args->m)
    micro_kernel(args, i, j, 1, vectors);
}

static void multiply(const sure_gemm_args *args) {
  for (int64_t j = 0; j < args->n; j += NR) {
    const int64_t vectors = sure_ceil_div(args->n - j, SURE_LANES);
    if (vectors >= NR_VECTORS)
      multiply_panel(args, j, NR_VECTORS);
    else if (vectors == 1)
      multiply_panel(args, j, 1);
    else if (NR_VECTORS > 2 && vectors == 2)
      multiply_panel(args, j, 2);
    else if (NR_VECTORS > 2)
      multiply_panel(args, j, NR_VECTORS - 1);
  }
}

const sure_gemm_kernels SURE_VARIANT(gemm) = {.multiply = multiply};
