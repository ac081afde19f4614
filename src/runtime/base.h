/* Macros and integer helpers that all internal code uses. */
#ifndef SURE_RUNTIME_BASE_H
#define SURE_RUNTIME_BASE_H

/* Not sureops.h, or a change to one family's header would rebuild every kernel. */
#include "sureops/core.h"

/* Inlining is forced, so that a constant argument specialises the function. CUDA kernels may call
 * these too. */
#ifdef __CUDACC__
#define SURE_INLINE static inline __host__ __device__ __attribute__((always_inline, unused))
#else
#define SURE_INLINE static inline __attribute__((always_inline, unused))
#endif
#if defined(__CUDA_ARCH__)
#define SURE_UNROLL _Pragma("unroll")
#elif defined(__cplusplus) /* nvcc's pass for the host, or the emulator. */
#define SURE_UNROLL
#else
#define SURE_UNROLL _Pragma("GCC unroll 32")
#endif
#define SURE_MUST_CHECK __attribute__((warn_unused_result))
#define SURE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SURE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SURE_COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define SURE_PASTE_(a, b) a##b
#define SURE_PASTE(a, b) SURE_PASTE_(a, b)

#define SURE_TRY(call)                                                                             \
  do {                                                                                             \
    const sure_status sure_tried = (call);                                                         \
    if (SURE_UNLIKELY(sure_tried != SURE_OK))                                                      \
      return sure_tried;                                                                           \
  } while (0)

enum { SURE_CACHE_LINE = 64 };

SURE_INLINE int64_t sure_min(int64_t a, int64_t b) { return a < b ? a : b; }
SURE_INLINE int64_t sure_max(int64_t a, int64_t b) { return a > b ? a : b; }
SURE_INLINE int64_t sure_magnitude(int64_t a) { return a < 0 ? -a : a; }
SURE_INLINE int64_t sure_ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }
SURE_INLINE int64_t sure_round_up(int64_t a, int64_t b) { return sure_ceil_div(a, b) * b; }

/* Sizes saturate instead of wrapping, so that an overflow still fails the limit check. */
SURE_INLINE int64_t sure_size_mul(int64_t a, int64_t b) {
#ifdef __CUDA_ARCH__
  const int64_t product = (int64_t)((uint64_t)a * (uint64_t)b);
  return __mul64hi(a, b) != product >> 63 ? INT64_MAX : product;
#else
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
#endif
}

SURE_INLINE int64_t sure_size_add(int64_t a, int64_t b) {
  const int64_t sum = (int64_t)((uint64_t)a + (uint64_t)b);
  return ((a ^ sum) & (b ^ sum)) < 0 ? INT64_MAX : sum;
}

#endif
