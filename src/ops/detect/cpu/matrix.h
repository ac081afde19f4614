/* Reads a matrix of any dtype and strides so that each lane holds one of its rows. Boxes, priors
 * and class scores all have rows that are too short to fill a vector. */
#ifndef SURE_OPS_DETECT_CPU_MATRIX_H
#define SURE_OPS_DETECT_CPU_MATRIX_H

#include "ops/detect/geometry.h"
#include "runtime/rows.h"
#include "simd/transpose.h"

#define SURE_LOCAL static __attribute__((unused, noinline))

typedef struct {
  char *data;
  int64_t rows, columns, row_stride, column_stride, element_size;
  const sure_rows_kernels *converter; /* NULL if the elements are sure_real. */
} sure_matrix;

/* A 2-D tensor, or plane `image` of a 3-D one. */
SURE_INLINE sure_matrix sure_matrix_of(const sure_context *ctx, const sure_tensor *t,
                                       int64_t image) {
  const int d = t->ndim - 2;
  const int64_t size = sure_dtype_size(t->dtype);
  return (sure_matrix){(char *)t->data + image * t->stride[0] * size,
                       t->shape[d],
                       t->shape[d + 1],
                       t->stride[d],
                       t->stride[d + 1],
                       size,
                       t->dtype == SURE_REAL_DTYPE ? NULL : SURE_KERNELS(ctx, rows, t->dtype)};
}

SURE_INLINE void *sure_cell(const sure_matrix *m, int64_t row, int64_t column) {
  return m->data + (row * m->row_stride + column * m->column_stride) * m->element_size;
}

SURE_INLINE int64_t sure_lanes_left(int64_t first, int64_t count) {
  return sure_min(SURE_LANES, count - first);
}

/* `n` elements from (row, column) on, `stride` apart, then zeros. */
SURE_INLINE sure_vec sure_read_run(const sure_matrix *m, int64_t row, int64_t column,
                                   int64_t stride, int64_t n) {
  if (!m->converter)
    return sure_load_strided(sure_cell(m, row, column), stride, n);
  sure_real lanes[SURE_LANES] = {0};
  m->converter->read(sure_cell(m, row, column), stride, n, SURE_REAL_DTYPE, lanes);
  return sure_load_real(lanes);
}

/* Reads up to SURE_LANES of each, and may fill all SURE_LANES vectors of `out`. */
SURE_LOCAL void sure_read_square(const sure_matrix *m, int64_t row, int64_t column, int64_t columns,
                                 sure_vec *out) {
  const int64_t rows = sure_lanes_left(row, m->rows);
  if (sure_magnitude(m->row_stride) < sure_magnitude(m->column_stride)) {
    for (int64_t c = 0; c < columns; c++)
      out[c] = sure_read_run(m, row, column + c, m->row_stride, rows);
    return;
  }
  /* A whole vector may be read from a short row as long as the next rows follow it directly. */
  const bool overrun_is_safe = m->row_stride == m->columns &&
                               (m->rows - row - SURE_LANES + 1) * m->columns - column >= SURE_LANES;
  const bool whole =
      m->column_stride == 1 && rows == SURE_LANES && (columns == SURE_LANES || overrun_is_safe);
  const sure_real *from = sure_cell(m, row, column);
  int64_t stride = m->row_stride;
  sure_real copy[SURE_LANES * SURE_LANES];
  if (m->converter || !whole) {
    for (int64_t r = 0; r < SURE_LANES; r++)
      sure_store_real(copy + r * SURE_LANES,
                      r < rows ? sure_read_run(m, row + r, column, m->column_stride,
                                               whole ? SURE_LANES : columns)
                               : sure_splat(0));
    from = copy;
    stride = SURE_LANES;
  }
  sure_vec square[SURE_LANES];
  SURE_UNROLL for (int r = 0; r < SURE_LANES; r++) square[r] = sure_load_real(from + r * stride);
  sure_transpose(square);
  SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) out[c] = square[c];
}

/* All columns of the rows from `row` on, with zeros past the last row. The length of `out` is a
 * multiple of SURE_LANES. */
SURE_INLINE void sure_read_columns(const sure_matrix *m, int64_t row, sure_vec *out) {
  for (int64_t c = 0; c < m->columns; c += SURE_LANES)
    sure_read_square(m, row, c, sure_lanes_left(c, m->columns), out + c);
}

/* SURE_LANES rows of four that follow each other. */
SURE_INLINE sure_quads sure_split_quads(const sure_real *cells) {
  sure_quads q;
  SURE_UNROLL for (int i = 0; i < 4; i++) q.of[i] = sure_load_real(cells + i * SURE_LANES);
  const sure_ivec even = 2 * sure_iota(), odd = even + 1;
  SURE_UNROLL for (int round = 0; round < 2; round++) {
    q = (sure_quads){
        {sure_pick_lanes(q.of[0], q.of[1], even), sure_pick_lanes(q.of[2], q.of[3], even),
         sure_pick_lanes(q.of[0], q.of[1], odd), sure_pick_lanes(q.of[2], q.of[3], odd)}};
  }
  return q;
}

SURE_INLINE sure_quads sure_read_quads(const sure_matrix *m, int64_t row) {
  if (!m->converter && m->row_stride == 4 && m->column_stride == 1 && row + SURE_LANES <= m->rows)
    return sure_split_quads(sure_cell(m, row, 0));
  sure_vec columns[SURE_LANES < 4 ? 4 : SURE_LANES];
  for (int c = 0; c < 4; c += SURE_LANES)
    sure_read_square(m, row, c, sure_lanes_left(c, 4), columns + c);
  return (sure_quads){{columns[0], columns[1], columns[2], columns[3]}};
}

/* The first `count` columns of one row. */
SURE_INLINE void sure_read_cells(const sure_matrix *m, int64_t row, int64_t count, sure_real *to) {
  if (m->converter)
    m->converter->read(sure_cell(m, row, 0), m->column_stride, count, SURE_REAL_DTYPE, to);
  else if (count == 4 && m->column_stride == 1)
    memcpy(to, sure_cell(m, row, 0), 4 * sizeof *to);
  else
    sure_read_row(to, sure_cell(m, row, 0), m->column_stride, count);
}

SURE_INLINE void sure_write_cells(const sure_matrix *m, int64_t row, const sure_real *from) {
  if (m->converter)
    m->converter->write(sure_cell(m, row, 0), m->column_stride, m->columns, SURE_REAL_DTYPE, from);
  else
    sure_write_row(sure_cell(m, row, 0), m->column_stride, from, m->columns);
}

/* The first four columns of `n` listed rows, then zeros. */
SURE_LOCAL sure_quads sure_pick_quads(const sure_matrix *m, const int32_t *rows, int64_t n) {
  const sure_matrix matrix = *m;
  sure_real cells[4 * SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    sure_read_cells(&matrix, rows[i], 4, cells + 4 * i);
  return sure_split_quads(cells);
}

/* Writes the first `n` lanes as rows that are `stride` apart. */
SURE_INLINE void sure_write_quads(sure_real *to, int64_t stride, const sure_quads *q, int64_t n) {
  if (n == SURE_LANES && stride == 4) { /* Constant bounds let the compiler shuffle. */
    for (int i = 0; i < SURE_LANES; i++)
      for (int c = 0; c < 4; c++)
        to[i * 4 + c] = q->of[c][i];
    return;
  }
  for (int64_t i = 0; i < n; i++)
    for (int c = 0; c < 4; c++)
      to[i * stride + c] = q->of[c][i];
}

/* Box `i` of an array of sure_boxes, in every lane. */
SURE_INLINE sure_boxes sure_splat_box(const sure_boxes *boxes, int64_t i) {
  const sure_boxes *tile = &boxes[(uint64_t)i / SURE_LANES];
  const uint64_t lane = (uint64_t)i % SURE_LANES;
  return (sure_boxes){sure_splat(tile->x1[lane]), sure_splat(tile->y1[lane]),
                      sure_splat(tile->x2[lane]), sure_splat(tile->y2[lane]),
                      sure_splat(tile->area[lane])};
}

#endif
