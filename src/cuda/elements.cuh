/* Reading and writing tensors of any dtype.
 *
 * A kernel is compiled for the type it computes in: `float` serves float16, bfloat16 and float32,
 * `double` float64, and `int64_t` the integers. load() and store() branch on the stored dtype,
 * the same way in every thread, which costs little and keeps the build short. */
#ifndef SURE_CUDA_ELEMENTS_CUH
#define SURE_CUDA_ELEMENTS_CUH

#include <cuda_fp16.h>

#include "cuda/launch.cuh"

/* function<Real>(...) for the type that `dtype` computes in. */
#define SURE_BY_FLOAT(dtype, function, ...)                                                        \
  ((dtype) == SURE_F64 ? function<double>(__VA_ARGS__) : function<float>(__VA_ARGS__))
#define SURE_BY_REAL(dtype, function, ...)                                                         \
  (sure_dtype_in(dtype, SURE_FLOATS) ? SURE_BY_FLOAT(dtype, function, __VA_ARGS__)                 \
                                     : function<int64_t>(__VA_ARGS__))

namespace sure {

template <class Real> constexpr bool is_float = std::is_floating_point<Real>::value;

template <class Real>
constexpr sure_dtype dtype_of = !is_float<Real>     ? SURE_I64
                                : sizeof(Real) == 8 ? SURE_F64
                                                    : SURE_F32;

/* The element at `offset`, counted in elements. `Real` must be what the dtype computes in. */
template <class Real> SURE_DEVICE Real load(const sure_tensor &t, int64_t offset);
template <class Real> SURE_DEVICE void store(const sure_tensor &t, int64_t offset, Real value);

template <> SURE_DEVICE double load<double>(const sure_tensor &t, int64_t offset) {
  return ((const double *)t.data)[offset];
}

template <> SURE_DEVICE void store<double>(const sure_tensor &t, int64_t offset, double value) {
  ((double *)t.data)[offset] = value;
}

template <> SURE_DEVICE float load<float>(const sure_tensor &t, int64_t offset) {
  if (t.dtype == SURE_F32)
    return ((const float *)t.data)[offset];
  const uint16_t bits = ((const uint16_t *)t.data)[offset];
  return t.dtype == SURE_F16 ? __half2float(__ushort_as_half(bits))
                             : __uint_as_float((unsigned)bits << 16);
}

SURE_DEVICE uint16_t round_to_bfloat16(float value) {
  const unsigned bits = __float_as_uint(value);
  return (uint16_t)(value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

template <> SURE_DEVICE void store<float>(const sure_tensor &t, int64_t offset, float value) {
  if (t.dtype == SURE_F32)
    ((float *)t.data)[offset] = value;
  else
    ((uint16_t *)t.data)[offset] =
        t.dtype == SURE_F16 ? __half_as_ushort(__float2half_rn(value)) : round_to_bfloat16(value);
}

template <> SURE_DEVICE int64_t load<int64_t>(const sure_tensor &t, int64_t offset) {
  if (t.dtype == SURE_I64 || t.dtype == SURE_I32)
    return sure_index_at(&t, offset);
  if (t.dtype == SURE_I16)
    return ((const int16_t *)t.data)[offset];
  const uint8_t bits = ((const uint8_t *)t.data)[offset];
  return t.dtype == SURE_I8 ? (int64_t)(int8_t)bits : (int64_t)bits;
}

/* Narrower integers wrap. */
template <> SURE_DEVICE void store<int64_t>(const sure_tensor &t, int64_t offset, int64_t value) {
  if (t.dtype == SURE_I64)
    ((int64_t *)t.data)[offset] = value;
  else if (t.dtype == SURE_I32)
    ((int32_t *)t.data)[offset] = (int32_t)value;
  else if (t.dtype == SURE_I16)
    ((int16_t *)t.data)[offset] = (int16_t)value;
  else
    ((uint8_t *)t.data)[offset] = (uint8_t)value;
}

/* An element of any dtype in SURE_REALS, converted. */
template <class Real> SURE_DEVICE Real load_as(const sure_tensor &t, int64_t offset) {
  static_assert(is_float<Real>, "a float may not fit an integer");
  if (t.dtype == SURE_F64)
    return (Real)load<double>(t, offset);
  return sure_dtype_in(t.dtype, SURE_FLOATS) ? (Real)load<float>(t, offset)
                                             : (Real)load<int64_t>(t, offset);
}

/* N elements that move as one. The address must be a multiple of the pack's size. */
template <class T, int N> struct alignas(sizeof(T) * N) pack {
  T of[N];
};

template <class T> SURE_DEVICE void move_as(void *to, const void *from) {
  *(T *)to = from ? *(const T *)from : T{};
}

/* Copies 1, 2, 4, 8 or 16 bytes, aligned to their number. A null `from` gives zeros. */
SURE_DEVICE void move_bytes(void *to, const void *from, int64_t bytes) {
  if (bytes == 16)
    move_as<pack<uint32_t, 4>>(to, from);
  else if (bytes == 8)
    move_as<uint64_t>(to, from);
  else if (bytes == 4)
    move_as<uint32_t>(to, from);
  else if (bytes == 2)
    move_as<uint16_t>(to, from);
  else
    move_as<uint8_t>(to, from);
}

/* Unsigned keys in the order of the values, for sorting and atomic_max(). -0 has the key of +0. */
SURE_DEVICE uint32_t ordered_key(float value) {
  const uint32_t bits = value == 0 ? 0 : __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 1U << 31;
}

SURE_DEVICE uint64_t ordered_key(double value) {
  const uint64_t bits = value == 0 ? 0 : (uint64_t)__double_as_longlong(value);
  return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

SURE_DEVICE uint64_t ordered_key(int64_t value) { return (uint64_t)value ^ UINT64_C(1) << 63; }

} // namespace sure

#endif
