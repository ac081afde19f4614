/* Rows of a 4-D or 5-D float tensor as arrays of sure_real, whatever its dtype and strides. */
#ifndef SURE_SIMD_TENSOR_ROWS_H
#define SURE_SIMD_TENSOR_ROWS_H

#include "runtime/rows.h"
#include "simd/simd.h"

/* The offset of element [i, j, k, l], or of that row of a 5-D tensor. */
SURE_INLINE int64_t sure_offset4(const sure_tensor *t, int64_t i, int64_t j, int64_t k, int64_t l) {
  return i * t->stride[0] + j * t->stride[1] + k * t->stride[2] + l * t->stride[3];
}

/* Both take `count` elements along the last axis, from the one at `offset`. */
static inline void sure_fetch_row(const sure_context *ctx, sure_real *to, const sure_tensor *t,
                                  int64_t offset, int64_t count) {
  const int64_t stride = t->stride[t->ndim - 1];
  if (t->dtype == SURE_ELEM_DTYPE && stride == 1)
    sure_read_row(to, (const sure_elem *)t->data + offset, 1, count);
  else
    SURE_KERNELS(ctx, rows, t->dtype)
        ->read((const char *)t->data + offset * sure_dtype_size(t->dtype), stride, count,
               SURE_REAL_DTYPE, to);
}

static inline void sure_put_row(const sure_context *ctx, const sure_tensor *t, int64_t offset,
                                const sure_real *from, int64_t count) {
  const int64_t stride = t->stride[t->ndim - 1];
  if (t->dtype == SURE_ELEM_DTYPE && stride == 1)
    sure_write_row((sure_elem *)t->data + offset, 1, from, count);
  else
    SURE_KERNELS(ctx, rows, t->dtype)
        ->write((char *)t->data + offset * sure_dtype_size(t->dtype), stride, count,
                SURE_REAL_DTYPE, from);
}

#endif
