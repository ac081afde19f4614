/* Transposing loads and stores, between arrays of rows (AoS) and vectors of columns (SoA).
 *
 * A row of boxes, priors or class scores is too short to fill a vector, so kernels give each
 * lane a row of its own. A matrix may have any dtype and strides. */
#ifndef SURE_OPS_DETECT_CPU_MATRIX_H
#define SURE_OPS_DETECT_CPU_MATRIX_H

#include "ops/detect/formulas.h"
#include "runtime/rows.h"
#include "simd/transpose.h"

/* For functions that are too large to inline at each call. */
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

SURE_INLINE void *sure_element(const sure_matrix *m, int64_t row, int64_t column) {
  return m->data + (row * m->row_stride + column * m->column_stride) * m->element_size;
}

SURE_INLINE int64_t sure_lanes_left(int64_t first, int64_t count) {
  return sure_min(SURE_LANES, count - first);
}

/* `n` elements from (row, column) on, `stride` apart, then zeros. */
SURE_INLINE sure_vec sure_load_lanes(const sure_matrix *m, int64_t row, int64_t column,
                                     int64_t stride, int64_t n) {
  if (!m->converter)
    return sure_load_strided(sure_element(m, row, column), stride, n);
  sure_real lanes[SURE_LANES] = {0};
  m->converter->read(sure_element(m, row, column), stride, n, SURE_REAL_DTYPE, lanes);
  return sure_load_real(lanes);
}

/* Loads and transposes a block of up to SURE_LANES rows and columns: lane r of out[c] is m[row +
 * r, column + c]. May write all SURE_LANES vectors of `out`. */
SURE_LOCAL void sure_load_transposed(const sure_matrix *m, int64_t row, int64_t column,
                                     int64_t columns, sure_vec *out) {
  const int64_t rows = sure_lanes_left(row, m->rows);
  if (sure_magnitude(m->row_stride) < sure_magnitude(m->column_stride)) {
    for (int64_t c = 0; c < columns; c++)
      out[c] = sure_load_lanes(m, row, column + c, m->row_stride, rows);
    return;
  }
  /* A full vector may be loaded from a short row if the overrun stays within later, adjacent
   * rows. */
  const bool overrun_is_safe = m->row_stride == m->columns &&
                               (m->rows - row - SURE_LANES + 1) * m->columns - column >= SURE_LANES;
  const bool full_vectors =
      m->column_stride == 1 && rows == SURE_LANES && (columns == SURE_LANES || overrun_is_safe);
  const sure_real *from = sure_element(m, row, column);
  int64_t stride = m->row_stride;
  sure_real copy[SURE_LANES * SURE_LANES];
  if (m->converter || !full_vectors) {
    for (int64_t r = 0; r < SURE_LANES; r++)
      sure_store_real(copy + r * SURE_LANES,
                      r < rows ? sure_load_lanes(m, row + r, column, m->column_stride,
                                                 full_vectors ? SURE_LANES : columns)
                               : sure_splat(0));
    from = copy;
    stride = SURE_LANES;
  }
  sure_vec block[SURE_LANES];
  SURE_UNROLL for (int r = 0; r < SURE_LANES; r++) block[r] = sure_load_real(from + r * stride);
  sure_transpose(block);
  SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) out[c] = block[c];
}

/* The same for all columns, with zeros past the last row. The length of `out` is a multiple of
 * SURE_LANES. */
SURE_INLINE void sure_read_columns(const sure_matrix *m, int64_t row, sure_vec *out) {
  for (int64_t c = 0; c < m->columns; c += SURE_LANES)
    sure_load_transposed(m, row, c, sure_lanes_left(c, m->columns), out + c);
}

/* Deinterleaves SURE_LANES contiguous rows of four. */
SURE_INLINE sure_quads sure_deinterleave_quads(const sure_real *elements) {
  sure_quads q;
  SURE_UNROLL for (int i = 0; i < 4; i++) q.of[i] = sure_load_real(elements + i * SURE_LANES);
  const sure_ivec even = 2 * sure_iota(), odd = even + 1;
  SURE_UNROLL for (int round = 0; round < 2; round++) {
    q = (sure_quads){
        {sure_pick_lanes(q.of[0], q.of[1], even), sure_pick_lanes(q.of[2], q.of[3], even),
         sure_pick_lanes(q.of[0], q.of[1], odd), sure_pick_lanes(q.of[2], q.of[3], odd)}};
  }
  return q;
}

/* The first four columns of SURE_LANES rows from `row` on, with zeros past the last row. */
SURE_INLINE sure_quads sure_read_quads(const sure_matrix *m, int64_t row) {
  const bool is_dense = !m->converter && m->row_stride == 4 && m->column_stride == 1;
  if (is_dense && row + SURE_LANES <= m->rows)
    return sure_deinterleave_quads(sure_element(m, row, 0));
  if (is_dense) {
    sure_real padded[4 * SURE_LANES] = {0};
    memcpy(padded, sure_element(m, row, 0), (size_t)(m->rows - row) * 4 * sizeof *padded);
    return sure_deinterleave_quads(padded);
  }
  sure_vec columns[SURE_LANES < 4 ? 4 : SURE_LANES];
  for (int c = 0; c < 4; c += SURE_LANES)
    sure_load_transposed(m, row, c, sure_lanes_left(c, 4), columns + c);
  return (sure_quads){{columns[0], columns[1], columns[2], columns[3]}};
}

/* The first `count` columns of one row. */
SURE_INLINE void sure_read_matrix_row(const sure_matrix *m, int64_t row, int64_t count,
                                      sure_real *to) {
  if (m->converter)
    m->converter->read(sure_element(m, row, 0), m->column_stride, count, SURE_REAL_DTYPE, to);
  else if (count == 4 && m->column_stride == 1)
    memcpy(to, sure_element(m, row, 0), 4 * sizeof *to);
  else
    sure_read_row(to, sure_element(m, row, 0), m->column_stride, count);
}

SURE_INLINE void sure_write_matrix_row(const sure_matrix *m, int64_t row, const sure_real *from) {
  if (m->converter)
    m->converter->write(sure_element(m, row, 0), m->column_stride, m->columns, SURE_REAL_DTYPE,
                        from);
  else
    sure_write_row(sure_element(m, row, 0), m->column_stride, from, m->columns);
}

/* The first four columns of the `n` rows that `rows` indexes, then zeros. */
SURE_LOCAL sure_quads sure_gather_quads(const sure_matrix *m, const int32_t *rows, int64_t n) {
  const sure_matrix matrix = *m;
  sure_real elements[4 * SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    sure_read_matrix_row(&matrix, rows[i], 4, elements + 4 * i);
  return sure_deinterleave_quads(elements);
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

SURE_INLINE bool sure_has_extreme(const sure_boxes *tiles, int64_t count) {
  unsigned bits = 0;
  for (int64_t t = 0; t < count; t++)
    bits |= sure_bits(sure_is_extreme(&tiles[t]));
  return bits != 0;
}

/* Out of line, since extreme boxes are rare. Taking copies lets the caller keep its own in
 * registers. */
SURE_LOCAL sure_vec sure_extreme_iou(sure_boxes a, sure_boxes b) { return sure_scaled_iou(&a, &b); }

/* `extreme` is whether either tile may have an extreme box. Hot loops make it a constant. */
SURE_INLINE sure_vec sure_tile_iou(const sure_boxes *a, const sure_boxes *b, bool extreme) {
  return extreme ? sure_extreme_iou(*a, *b) : sure_iou(a, b);
}

#endif
