/* A register-blocked matrix product. */
#ifndef SURE_OPS_DEFORM_CPU_PRODUCT_H
#define SURE_OPS_DEFORM_CPU_PRODUCT_H

#include "simd/simd.h"

/* A block of sums fills three quarters of the registers. */
enum {
  BLOCK_ROWS = 6,
  BLOCK_VECTORS = SURE_REGISTERS / 8,
  STRIP = BLOCK_VECTORS * SURE_LANES,
};

/* Columns come in strips of STRIP, which lie `strip` elements apart. Rows are padded to whole
 * vectors. */
typedef struct {
  sure_real *data;
  int64_t row, strip;
} matrix;

SURE_INLINE matrix plain_matrix(sure_real *data, int64_t row) { return (matrix){data, row, STRIP}; }

/* Each strip is contiguous. */
SURE_INLINE matrix packed_matrix(sure_real *data, int64_t rows, int64_t columns) {
  const int64_t row = sure_min(STRIP, sure_round_up(columns, SURE_LANES));
  return (matrix){data, row, rows * row};
}

SURE_INLINE int64_t packed_size(int64_t rows, int64_t columns) {
  return rows * sure_round_up(columns, columns < STRIP ? SURE_LANES : STRIP);
}

SURE_INLINE sure_real *entry(matrix m, int64_t row, int64_t column) {
  return m.data + (int64_t)((uint64_t)column / STRIP) * m.strip + row * m.row +
         (int64_t)((uint64_t)column % STRIP);
}

/* out = left * right, or with `add` out += left * right. `left` is read one element at a time, so
 * it may be transposed. No sum depends on the block that it falls in. */
typedef struct {
  int64_t rows, depth, columns;
  const sure_real *left;
  int64_t left_row, left_step;
  matrix right, out;
  bool add;
} product;

SURE_INLINE void multiply_block(const product *p, int64_t row, int64_t column, int rows,
                                int vectors) {
  const sure_real *left = p->left + row * p->left_row, *right = entry(p->right, 0, column);
  const int64_t left_row = p->left_row, left_step = p->left_step, right_row = p->right.row;
  sure_vec sums[BLOCK_ROWS][BLOCK_VECTORS];
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    SURE_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = sure_splat(0);
  }
  for (int64_t k = p->depth; k > 0; k--, left += left_step, right += right_row) {
    sure_vec factors[BLOCK_VECTORS];
    SURE_UNROLL for (int64_t v = 0; v < vectors; v++) {
      factors[v] = sure_load_real(right + v * SURE_LANES);
    }
    SURE_UNROLL for (int r = 0; r < rows; r++) {
      const sure_vec factor = sure_splat(left[r * left_row]);
      SURE_UNROLL for (int v = 0; v < vectors; v++) {
        sums[r][v] = sure_fma(factor, factors[v], sums[r][v]);
      }
    }
  }
  sure_real *out = entry(p->out, row, column);
  const int64_t out_row = p->out.row;
  const bool add = p->add;
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    SURE_UNROLL for (int64_t v = 0; v < vectors; v++) {
      sure_real *to = out + r * out_row + v * SURE_LANES;
      sure_store_real(to, add ? sure_load_real(to) + sums[r][v] : sums[r][v]);
    }
  }
}

SURE_INLINE void multiply_strip(const product *p, int64_t column, int vectors) {
  int64_t row = 0;
  for (; row + BLOCK_ROWS <= p->rows; row += BLOCK_ROWS)
    multiply_block(p, row, column, BLOCK_ROWS, vectors);
  for (; row + 2 <= p->rows; row += 2)
    multiply_block(p, row, column, 2, vectors);
  if (row < p->rows)
    multiply_block(p, row, column, 1, vectors);
}

static __attribute__((noinline)) void multiply(const product *p) {
  for (int64_t column = 0; column < p->columns; column += STRIP) {
    const int64_t vectors = sure_ceil_div(p->columns - column, SURE_LANES);
    if (vectors >= BLOCK_VECTORS)
      multiply_strip(p, column, BLOCK_VECTORS);
    else if (vectors == 1)
      multiply_strip(p, column, 1);
    else if (BLOCK_VECTORS > 2 && vectors == 2)
      multiply_strip(p, column, 2);
    else if (BLOCK_VECTORS > 2)
      multiply_strip(p, column, BLOCK_VECTORS - 1);
  }
}

#endif
