/* Sort keys for rows of cells, on the CPU and CUDA. Each column takes only the bits that its values
 * use, so a lidar grid fits one key. Wider rows are sorted stably by one key after another, from
 * the last columns to the first. */
#ifndef SURE_OPS_VOXELS_CELL_KEYS_H
#define SURE_OPS_VOXELS_CELL_KEYS_H

#include "ops/voxels/kernels.h"
#include "runtime/bits.h"
#include "runtime/tensor.h"

/* Columns [begin, end), which take `bits`, at most 63. */
typedef struct {
  int64_t begin, end;
  int bits;
} sure_key_columns;

/* As many columns before `end` as fit a key. `greatest` has each column's highest bit. */
SURE_INLINE sure_key_columns sure_columns_before(int64_t end, const uint64_t *greatest) {
  sure_key_columns columns = {end, end, 0};
  while (columns.begin > 0 && columns.bits + sure_bit_width(greatest[columns.begin - 1]) < 64)
    columns.bits += sure_bit_width(greatest[--columns.begin]);
  return columns;
}

/* `cells` is contiguous. */
SURE_INLINE int64_t sure_cell_at(const sure_tensor *cells, int64_t row, int64_t column) {
  return sure_index_at(cells, row * cells->shape[1] + column);
}

SURE_INLINE bool sure_is_outside(const sure_tensor *cells, int64_t row) {
  int64_t signs = 0;
  for (int64_t c = 0; c < cells->shape[1]; c++)
    signs |= sure_cell_at(cells, row, c);
  return signs < 0;
}

SURE_INLINE uint64_t sure_cell_key(const sure_tensor *cells, int64_t row, sure_key_columns columns,
                                   const uint64_t *greatest) {
  uint64_t key = 0;
  for (int64_t c = columns.begin; c < columns.end; c++)
    key = key << sure_bit_width(greatest[c]) | (uint64_t)sure_cell_at(cells, row, c);
  return key;
}

/* Whether two rows differ from column `begin` on. */
SURE_INLINE bool sure_cells_differ(const sure_tensor *cells, int64_t a, int64_t b, int64_t begin) {
  bool differ = false;
  for (int64_t c = begin; c < cells->shape[1]; c++)
    differ |= sure_cell_at(cells, a, c) != sure_cell_at(cells, b, c);
  return differ;
}

#endif
