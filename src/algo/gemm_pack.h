/* Packs the right operand of algo/gemm.h from a matrix with any strides. */
#ifndef SURE_ALGO_GEMM_PACK_H
#define SURE_ALGO_GEMM_PACK_H

#include "algo/gemm.h"
#include "simd/simd.h"
#include "simd/transpose.h"

/* Copies a contiguous row into row `row` of `to`, and zeroes its padding. */
SURE_INLINE void sure_gemm_pack_row(sure_gemm_matrix to, int64_t row, const sure_real *from,
                                    int64_t columns) {
  int64_t c = 0;
  for (; c + SURE_LANES <= columns; c += SURE_LANES)
    sure_store_real(sure_gemm_at(to, row, c), sure_load_real(from + c));
  if (c < columns)
    sure_store_real(sure_gemm_at(to, row, c), sure_load_real_n(from + c, columns - c));
}

/* One vector's worth of columns, each contiguous. Returns how many rows it has done. */
SURE_INLINE int64_t sure_gemm_pack_squares(sure_real *to, int64_t to_stride, const sure_real *from,
                                           int64_t column_stride, int64_t rows, int64_t lanes) {
  int64_t row = 0;
  for (; row + SURE_LANES <= rows; row += SURE_LANES) {
    sure_vec square[SURE_LANES];
    SURE_UNROLL for (int64_t i = 0; i < SURE_LANES; i++) {
      square[i] = i < lanes ? sure_load_real(from + i * column_stride + row) : sure_splat(0);
    }
    sure_transpose(square);
    SURE_UNROLL for (int64_t i = 0; i < SURE_LANES; i++) {
      sure_store_real(to + (row + i) * to_stride, square[i]);
    }
  }
  return row;
}

/* Fills `to`, which has `rows` x `columns` elements, and zeroes its padding. */
static inline void sure_gemm_pack(sure_gemm_matrix to, const sure_real *from, int64_t row_stride,
                                  int64_t column_stride, int64_t rows, int64_t columns) {
  if (column_stride == 1) {
    for (int64_t row = 0; row < rows; row++)
      sure_gemm_pack_row(to, row, from + row * row_stride, columns);
    return;
  }
  for (int64_t column = 0; column < columns; column += SURE_LANES) {
    const int64_t lanes = sure_min(SURE_LANES, columns - column);
    const sure_real *top = from + column * column_stride;
    sure_real *strip = sure_gemm_at(to, 0, column);
    int64_t row = 0;
    if (row_stride == 1)
      row = sure_gemm_pack_squares(strip, to.row_stride, top, column_stride, rows, lanes);
    for (; row < rows; row++)
      sure_store_real(strip + row * to.row_stride,
                      sure_load_strided(top + row * row_stride, column_stride, lanes));
  }
}

/* A stride for rows of this length that puts them in different cache sets. */
SURE_INLINE int64_t sure_gemm_odd_stride(int64_t length) {
  return (sure_ceil_div(length, SURE_LANES) | 1) * SURE_LANES;
}

/* A rough time in nanoseconds for this many multiply-adds. */
SURE_INLINE double sure_gemm_ns(double products) { return products / (3.0 * SURE_LANES); }

#endif
