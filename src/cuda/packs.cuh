/* For hot kernels: the stored type as a template, 32-bit offsets, and accesses of up to 16 bytes.
 * Each use multiplies a kernel's compile time, so other layouts keep a path on elements.cuh. */
#ifndef SURE_CUDA_PACKS_CUH
#define SURE_CUDA_PACKS_CUH

#include "cuda/collective.cuh"
#include "cuda/elements.cuh"

/* function<T>(...) for the type in which a floating `dtype` is stored. */
#define SURE_BY_STORED_FLOAT(dtype, function, ...)                                                 \
  ((dtype) == SURE_F64 ? function<double>(__VA_ARGS__)                                             \
                       : SURE_BY_STORED_SINGLE(dtype, function, __VA_ARGS__))
/* The same for the dtypes that compute in float. */
#define SURE_BY_STORED_SINGLE(dtype, function, ...)                                                \
  ((dtype) == SURE_F32   ? function<float>(__VA_ARGS__)                                            \
   : (dtype) == SURE_F16 ? function<sure::float16>(__VA_ARGS__)                                    \
                         : function<sure::bfloat16>(__VA_ARGS__))

namespace sure {

enum class float16 : uint16_t {};
enum class bfloat16 : uint16_t {};

/* What a stored type computes in. */
template <class T> using real_of = std::conditional_t<std::is_enum<T>::value, float, T>;

/* How many fill 16 bytes. */
template <class T> constexpr int PACK = 16 / (int)sizeof(T);

template <class T> SURE_DEVICE real_of<T> widen(T value) {
  if constexpr (std::is_same<T, float16>::value)
    return __half2float(__ushort_as_half((uint16_t)value));
  else if constexpr (std::is_same<T, bfloat16>::value)
    return __uint_as_float((unsigned)value << 16);
  else
    return value;
}

template <class T> SURE_DEVICE T narrow(real_of<T> value) {
  if constexpr (std::is_same<T, float16>::value)
    return (T)__half_as_ushort(__float2half_rn(value));
  else if constexpr (std::is_same<T, bfloat16>::value)
    return (T)round_to_bfloat16(value);
  else
    return value;
}

/* An `int` holds the offsets of this many elements, with room to step past the end. */
constexpr int64_t MOST_DENSE32 = INT32_MAX - (1 << 24);

inline bool is_dense32(const sure_tensor &t) {
  return sure_is_contiguous(&t) && sure_numel(&t) <= MOST_DENSE32;
}

/* Whether rows of `width` elements that follow each other from `data` split into packs of N. */
template <int N, class T> bool splits_into_packs(const T *data, int64_t width) {
  return width % N == 0 && (uintptr_t)data % (N * sizeof(T)) == 0;
}

namespace detail {
template <class T> SURE_DEVICE void expect_aligned([[maybe_unused]] const T *at) {
#ifndef __CUDACC__
  simt::expect_aligned(at, sizeof(T));
#endif
}
} // namespace detail

/* One load of 1 to 16 bytes through the read-only cache. This kernel must not write there. */
template <class T> SURE_DEVICE T read_only(const T *at) {
  detail::expect_aligned(at);
#ifdef __CUDACC__
  using word = std::conditional_t<
      sizeof(T) == 16, uint4,
      std::conditional_t<
          sizeof(T) == 8, uint2,
          std::conditional_t<sizeof(T) == 4, unsigned,
                             std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>>;
  static_assert(sizeof(word) == sizeof(T), "no load has this size");
  const word bits = __ldg((const word *)at);
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
#else
  const T value = *at;
  return value;
#endif
}

/* One store of a T, which may be a pack. */
template <class T> SURE_DEVICE void store_aligned(T *at, const T &value) {
  detail::expect_aligned(at);
  *at = value;
}

/* N elements by one read_only(), widened. `at` must be a multiple of their size. */
template <int N, class T> SURE_DEVICE pack<real_of<T>, N> load_pack(const T *at) {
  const pack<T, N> stored = read_only((const pack<T, N> *)at);
  pack<real_of<T>, N> values;
  SURE_UNROLL for (int i = 0; i < N; i++) values.of[i] = widen(stored.of[i]);
  return values;
}

template <int N, class T> SURE_DEVICE void store_pack(T *at, const pack<real_of<T>, N> &values) {
  pack<T, N> stored;
  SURE_UNROLL for (int i = 0; i < N; i++) stored.of[i] = narrow<T>(values.of[i]);
  store_aligned((pack<T, N> *)at, stored);
}

/* Whether atomic_add_pack() takes one instruction for four floats, on this GPU in this build. */
bool has_vector_atomics(const sure_context *ctx);

/* Adds to global memory, aligned to the pack or to 16 bytes. From sm_90, four floats take one
 * instruction. Each element is atomic by itself. Only if !ctx->deterministic. */
template <int N, class Real>
SURE_DEVICE void atomic_add_pack(Real *at, const pack<Real, N> &values) {
  detail::expect_aligned((pack<Real, (N < PACK<Real> ? N : PACK<Real>)> *)at);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if constexpr (std::is_same<Real, float>::value && N % 4 == 0) {
    SURE_UNROLL for (int i = 0; i < N; i += 4) {
      atomicAdd((float4 *)(at + i),
                make_float4(values.of[i], values.of[i + 1], values.of[i + 2], values.of[i + 3]));
    }
  } else if constexpr (std::is_same<Real, float>::value && N == 2) {
    atomicAdd((float2 *)at, make_float2(values.of[0], values.of[1]));
  } else
#endif
  {
    SURE_UNROLL for (int i = 0; i < N; i++) atomic_add(at + i, values.of[i]);
  }
}

/* Division of [0, 2^31) by a number in [1, 2^31) that the host knows, as a multiply and a shift. A
 * GPU has no divider: `/` takes about 20 instructions on 32 bits, and 100 on 64. */
struct divider {
  explicit divider(int64_t by) : divisor((int)by), shift(0) {
    while (INT64_C(1) << shift < by)
      shift++;
    magic = (uint32_t)((((UINT64_C(1) << shift) - (uint64_t)by) << 32) / (uint64_t)by + 1);
  }
  SURE_DEVICE int quotient(int n) const {
    return (int)(((uint32_t)((uint64_t)(uint32_t)n * magic >> 32) + (uint32_t)n) >> shift);
  }
  SURE_DEVICE int remainder(int n) const { return n - quotient(n) * divisor; }

  int divisor, shift;
  uint32_t magic;
};

} // namespace sure

#endif
