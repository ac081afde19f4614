/* Shape and stride arithmetic on views. The overlap tests are in check/overlap.c. */
#include "runtime/tensor.h"

const char *sure_dtype_name(sure_dtype dtype) {
  static const char *const names[SURE_DTYPE_COUNT] = {
      [SURE_BOOL] = "bool",   [SURE_U8] = "uint8",      [SURE_I8] = "int8",
      [SURE_I16] = "int16",   [SURE_I32] = "int32",     [SURE_I64] = "int64",
      [SURE_F16] = "float16", [SURE_BF16] = "bfloat16", [SURE_F32] = "float32",
      [SURE_F64] = "float64", [SURE_C64] = "complex64", [SURE_C128] = "complex128"};
  return sure_dtype_in(dtype, SURE_ANY_DTYPE) ? names[dtype] : "no known dtype";
}

sure_tensor sure_view(const void *data, sure_dtype dtype, int ndim, const int64_t *shape) {
  sure_tensor view = {.data = (void *)data, .dtype = dtype, .ndim = ndim};
  if (ndim > 0 && !shape)
    view.ndim = -1;
  if (view.ndim < 0 || view.ndim > SURE_MAX_DIMS)
    return view;
  int64_t stride = 1;
  for (int d = ndim - 1; d >= 0; d--) {
    view.shape[d] = shape[d];
    view.stride[d] = stride;
    stride = sure_size_mul(stride, sure_max(shape[d], 1));
  }
  return view;
}

bool sure_sizes_fit(const sure_tensor *t) {
  int64_t count = 1;
  for (int d = 0; d < t->ndim; d++)
    count = sure_size_mul(count, sure_max(t->shape[d], 1));
  return count <= SURE_MAX_ELEMENTS;
}

bool sure_is_contiguous(const sure_tensor *t) {
  int64_t stride = 1;
  for (int d = t->ndim - 1; d >= 0; d--) {
    if (t->shape[d] != 1 && t->stride[d] != stride)
      return sure_numel(t) == 0;
    stride = sure_size_mul(stride, t->shape[d]);
  }
  return true;
}

bool sure_has_shape(const sure_tensor *t, int ndim, const int64_t *shape) {
  if (t->ndim != ndim)
    return false;
  for (int d = 0; d < ndim; d++)
    if (t->shape[d] != shape[d])
      return false;
  return true;
}

bool sure_same_view(const sure_tensor *a, const sure_tensor *b) {
  if (a->data != b->data || a->dtype != b->dtype || !sure_same_device(a->device, b->device) ||
      !sure_has_shape(a, b->ndim, b->shape))
    return false;
  for (int d = 0; d < a->ndim; d++)
    if (a->stride[d] != b->stride[d])
      return false;
  return true;
}

bool sure_reach(const sure_tensor *t, int64_t *least, int64_t *greatest) {
  *least = *greatest = 0;
  for (int d = 0; d < t->ndim; d++) {
    const int64_t span = sure_size_mul(t->shape[d] - 1, t->stride[d]);
    if (span > SURE_MAX_ELEMENTS || span < -SURE_MAX_ELEMENTS)
      return false;
    *(span < 0 ? least : greatest) += span;
  }
  return *greatest - *least <= SURE_MAX_ELEMENTS;
}

sure_tensor sure_unsqueeze(const sure_tensor *t, int axis) {
  sure_tensor view = *t;
  for (int d = view.ndim++; d > axis; d--) {
    view.shape[d] = view.shape[d - 1];
    view.stride[d] = view.stride[d - 1];
  }
  view.shape[axis] = 1;
  view.stride[axis] = 0;
  return view;
}

sure_tensor sure_narrow(const sure_tensor *t, int axis, int64_t first, int64_t count) {
  sure_tensor view = *t;
  view.shape[axis] = count;
  if (sure_numel(&view) > 0)
    view.data = (char *)t->data + first * t->stride[axis] * sure_dtype_size(t->dtype);
  return view;
}

sure_tensor sure_as_real(const sure_tensor *t) {
  sure_tensor view = *t;
  view.dtype = t->dtype == SURE_C64 ? SURE_F32 : SURE_F64;
  for (int d = 0; d < t->ndim; d++)
    view.stride[d] = sure_size_mul(view.stride[d], 2);
  view.shape[view.ndim] = 2;
  view.stride[view.ndim++] = 1;
  return view;
}
