/* Dtypes and the geometry of views. Nothing here reads a tensor's elements. */
#ifndef SURE_RUNTIME_TENSOR_H
#define SURE_RUNTIME_TENSOR_H

#include "runtime/base.h"

/* Sets of dtypes, as bit masks. */
#define SURE_ONLY(dtype) (1U << (dtype))
#define SURE_INDICES (SURE_ONLY(SURE_I32) | SURE_ONLY(SURE_I64))
#define SURE_INTEGERS (SURE_ONLY(SURE_U8) | SURE_ONLY(SURE_I8) | SURE_ONLY(SURE_I16) | SURE_INDICES)
#define SURE_HALVES (SURE_ONLY(SURE_F16) | SURE_ONLY(SURE_BF16))
#define SURE_FLOATS (SURE_HALVES | SURE_ONLY(SURE_F32) | SURE_ONLY(SURE_F64))
#define SURE_REALS (SURE_INTEGERS | SURE_FLOATS)
#define SURE_COMPLEX (SURE_ONLY(SURE_C64) | SURE_ONLY(SURE_C128))
#define SURE_ANY_DTYPE (SURE_ONLY(SURE_BOOL) | SURE_REALS | SURE_COMPLEX)

/* Bounds a view's element count and extent, so that offsets in bytes cannot overflow. */
#define SURE_MAX_ELEMENTS (INT64_C(1) << 56)

#define SURE_HOST ((sure_device){SURE_CPU, 0})

SURE_INLINE bool sure_dtype_in(sure_dtype dtype, unsigned set) {
  return (unsigned)dtype < SURE_DTYPE_COUNT && (set & SURE_ONLY(dtype));
}

SURE_INLINE int64_t sure_dtype_size(sure_dtype dtype) {
  switch (dtype) {
  case SURE_I16:
  case SURE_F16:
  case SURE_BF16:
    return 2;
  case SURE_I32:
  case SURE_F32:
    return 4;
  case SURE_I64:
  case SURE_F64:
  case SURE_C64:
    return 8;
  case SURE_C128:
    return 16;
  default:
    return 1;
  }
}

SURE_INLINE bool sure_same_device(sure_device a, sure_device b) {
  return a.type == b.type && (a.type == SURE_CPU || a.index == b.index);
}

SURE_INLINE int64_t sure_numel(const sure_tensor *t) {
  int64_t count = 1;
  for (int d = 0; d < t->ndim; d++)
    count = sure_size_mul(count, t->shape[d]);
  return count;
}

/* The element at `offset` of an int32 or int64 tensor in host memory. */
SURE_INLINE int64_t sure_index_at(const sure_tensor *t, int64_t offset) {
  return t->dtype == SURE_I64 ? ((const int64_t *)t->data)[offset]
                              : ((const int32_t *)t->data)[offset];
}

/* Entry i of a 1-D int32 or int64 tensor in host memory. */
SURE_INLINE int64_t sure_index(const sure_tensor *t, int64_t i) {
  return sure_index_at(t, i * t->stride[0]);
}

/* Whether the product of the sizes other than 0 is within SURE_MAX_ELEMENTS. */
bool sure_sizes_fit(const sure_tensor *t);

bool sure_is_contiguous(const sure_tensor *t);
bool sure_has_shape(const sure_tensor *t, int ndim, const int64_t *shape);
bool sure_same_view(const sure_tensor *a, const sure_tensor *b);

/* The least and greatest element offsets of a non-empty view. False if they pass the limit. */
bool sure_reach(const sure_tensor *t, int64_t *least, int64_t *greatest);

/* A view with an axis of size 1 inserted before `axis`. `t` must have room for one more. */
sure_tensor sure_unsqueeze(const sure_tensor *t, int axis);

/* Entries [first, first + count) of `axis`. */
sure_tensor sure_narrow(const sure_tensor *t, int axis, int64_t first, int64_t count);

/* A complex view as floats, with a last axis of size 2. `t` must have room for one more. */
sure_tensor sure_as_real(const sure_tensor *t);

/* Whether two views share a byte, or one view reaches a byte twice. Both answer "yes" where
 * the strides are too irregular to decide quickly. */
bool sure_overlap(const sure_tensor *a, const sure_tensor *b);
bool sure_overlaps_itself(const sure_tensor *t);

#endif
