/* Vector loads and stores. Loads convert sure_elem to sure_real, stores round back, and neither
 * needs alignment. Those that take `n`, in [0, SURE_LANES], touch only that many elements; the
 * other lanes load as 0. */
#ifndef SURE_SIMD_MEMORY_H
#define SURE_SIMD_MEMORY_H

#include "simd/lanes.h"

#if defined(SURE_ELEM_BF16)

SURE_INLINE sure_vec sure_widen(sure_elem_vec v) {
#if defined(SURE_FOR_AVX512)
  return (sure_vec)((sure_uvec)_mm512_cvtepu16_epi32((__m256i)v) << 16);
#elif defined(SURE_FOR_AVX2)
  return (sure_vec)((sure_uvec)_mm256_cvtepu16_epi32((__m128i)v) << 16);
#else
  return (sure_vec)(__builtin_convertvector(v, sure_uvec) << 16);
#endif
}

SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) {
  const sure_uvec bits = (sure_uvec)v, to_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return __builtin_convertvector(
      sure_select_int(sure_eq(v, v), (sure_ivec)to_even, sure_splat_int(0x7FC0)), sure_elem_vec);
}

#elif defined(SURE_ELEM_F16) && defined(SURE_FOR_AVX512)

SURE_INLINE sure_vec sure_widen(sure_elem_vec v) { return _mm512_cvtph_ps((__m256i)v); }
SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) {
  return (sure_elem_vec)_mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT);
}

#elif defined(SURE_ELEM_F16) && defined(SURE_FOR_AVX2)

SURE_INLINE sure_vec sure_widen(sure_elem_vec v) { return _mm256_cvtph_ps((__m128i)v); }
SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) {
  return (sure_elem_vec)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
}

#elif defined(SURE_ELEM_F16) && defined(SURE_FOR_NEON)

SURE_INLINE sure_vec sure_widen(sure_elem_vec v) { return vcvt_f32_f16((float16x4_t)v); }
SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) { return (sure_elem_vec)vcvt_f16_f32(v); }

#elif defined(SURE_ELEM_F16)

/* float16 has 13 fewer fraction bits than float32, and an exponent bias that is 112 lower. */
SURE_INLINE sure_vec sure_widen(sure_elem_vec v) {
  const sure_ivec bits = __builtin_convertvector(v, sure_ivec), magnitude = bits & 0x7FFF;
  sure_ivec wide = (magnitude << 13) + (112 << 23);
  wide = sure_select_int(sure_lt_int(magnitude, sure_splat_int(0x7C00)), wide, wide | 0x7F800000);
  wide = sure_select_int(sure_lt_int(magnitude, sure_splat_int(0x400)),
                         (sure_ivec)(sure_to_real(magnitude) * 0x1p-24F), wide);
  return (sure_vec)((sure_uvec)wide | (sure_uvec)(bits & 0x8000) << 16);
}

SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) {
  const sure_uvec bits = (sure_uvec)v & 0x7FFFFFFF;
  const sure_vec magnitude = (sure_vec)bits;
  sure_ivec half = (sure_ivec)((bits - (112 << 23) + 0xFFF + (bits >> 13 & 1)) >> 13);
  /* The sum with 0.5 rounds to the spacing of float16's subnormals. */
  half = sure_select_int(sure_lt(magnitude, sure_splat(0x1p-14F)),
                         (sure_ivec)(magnitude + 0.5F) - (sure_ivec)sure_splat(0.5F), half);
  half = sure_select_int(sure_lt(magnitude, sure_splat(65536)), half, sure_splat_int(0x7C00));
  half = sure_select_int(sure_eq(v, v), half, sure_splat_int(0x7E00));
  return __builtin_convertvector((sure_uvec)half | ((sure_uvec)v >> 16 & 0x8000), sure_elem_vec);
}

#else

SURE_INLINE sure_vec sure_widen(sure_elem_vec v) { return __builtin_convertvector(v, sure_vec); }
SURE_INLINE sure_elem_vec sure_narrow_lanes(sure_vec v) {
  return __builtin_convertvector(v, sure_elem_vec);
}

#endif

/* Copy the first `bytes` of a whole register, without a call to memcpy. */
SURE_INLINE sure_ivec sure_load_bytes(const void *from, int64_t bytes) {
#ifdef SURE_FOR_AVX512
  return (sure_ivec)_mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, (unsigned)bytes), from);
#else
#ifdef SURE_FOR_AVX2
  const __v8si words = {0, 4, 8, 12, 16, 20, 24, 28};
  if (bytes % 4 == 0)
    return (sure_ivec)_mm256_maskload_epi32(from, (__m256i)(words < (int)bytes));
#endif
  sure_ivec v = {0};
  if (bytes % (int64_t)sizeof(sure_int) == 0) {
    SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
      sure_int lane = 0;
      if (i * (int64_t)sizeof lane < bytes)
        memcpy(&lane, (const char *)from + i * sizeof lane, sizeof lane);
      v[i] = lane;
    }
  } else {
    memcpy(&v, from, (size_t)bytes);
  }
  return v;
#endif
}

SURE_INLINE void sure_store_bytes(void *to, sure_ivec v, int64_t bytes) {
#ifdef SURE_FOR_AVX512
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, (unsigned)bytes), (__m512i)v);
#else
  /* AVX2's masked store is slow on AMD processors. */
  char buffer[SURE_VECTOR_BYTES];
  memcpy(buffer, &v, sizeof v);
  int64_t done = 0;
  SURE_UNROLL for (int piece = SURE_VECTOR_BYTES; piece > 0; piece /= 2) {
    if (bytes & piece) {
      memcpy((char *)to + done, buffer + done, (size_t)piece);
      done += piece;
    }
  }
#endif
}

/* Arrays of sure_real and sure_int, such as scratch memory. */
SURE_INLINE sure_vec sure_load_real(const sure_real *from) {
  sure_vec v;
  memcpy(&v, from, sizeof v);
  return v;
}

SURE_INLINE sure_ivec sure_load_int(const sure_int *from) {
  sure_ivec v;
  memcpy(&v, from, sizeof v);
  return v;
}

SURE_INLINE void sure_store_real(sure_real *to, sure_vec v) { memcpy(to, &v, sizeof v); }
SURE_INLINE void sure_store_int(sure_int *to, sure_ivec v) { memcpy(to, &v, sizeof v); }

SURE_INLINE sure_vec sure_load_real_n(const sure_real *from, int64_t n) {
  return (sure_vec)sure_load_bytes(from, n * (int64_t)sizeof *from);
}

SURE_INLINE void sure_store_real_n(sure_real *to, sure_vec v, int64_t n) {
  sure_store_bytes(to, (sure_ivec)v, n * (int64_t)sizeof *to);
}

/* Tensors' elements. */
SURE_INLINE sure_vec sure_load(const sure_elem *from) {
  sure_elem_vec v;
  memcpy(&v, from, sizeof v);
  return sure_widen(v);
}

SURE_INLINE void sure_store(sure_elem *to, sure_vec v) {
  const sure_elem_vec narrow = sure_narrow_lanes(v);
  memcpy(to, &narrow, sizeof narrow);
}

typedef union {
  sure_ivec whole;
  sure_elem_vec low;
} sure_register;

SURE_INLINE sure_vec sure_load_n(const sure_elem *from, int64_t n) {
  return sure_widen((sure_register){sure_load_bytes(from, n * (int64_t)sizeof *from)}.low);
}

SURE_INLINE void sure_store_n(sure_elem *to, sure_vec v, int64_t n) {
  sure_register narrow = {{0}};
  narrow.low = sure_narrow_lanes(v);
  sure_store_bytes(to, narrow.whole, n * (int64_t)sizeof *to);
}

SURE_INLINE sure_vec sure_load_strided(const sure_elem *from, int64_t stride, int64_t n) {
  if (SURE_LIKELY(stride == 1))
    return n == SURE_LANES ? sure_load(from) : sure_load_n(from, n);
  sure_elem lanes[SURE_LANES] = {0};
  for (int64_t i = 0; i < n; i++)
    lanes[i] = from[i * stride];
  return sure_load(lanes);
}

SURE_INLINE void sure_store_strided(sure_elem *to, int64_t stride, sure_vec v, int64_t n) {
  if (SURE_LIKELY(stride == 1)) {
    n == SURE_LANES ? sure_store(to, v) : sure_store_n(to, v, n);
    return;
  }
  sure_elem lanes[SURE_LANES];
  sure_store(lanes, v);
  for (int64_t i = 0; i < n; i++)
    to[i * stride] = lanes[i];
}

/* One element. */
SURE_INLINE sure_real sure_get(const sure_elem *from) {
#ifdef SURE_ELEM_HALF
  return sure_widen((sure_elem_vec){*from})[0];
#else
  return (sure_real)*from;
#endif
}

/* Whole rows, of any length. */
static inline void sure_read_row(sure_real *to, const sure_elem *from, int64_t stride,
                                 int64_t count) {
  int64_t i = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES)
    sure_store_real(to + i, sure_load_strided(from + i * stride, stride, SURE_LANES));
  if (i < count)
    sure_store_real_n(to + i, sure_load_strided(from + i * stride, stride, count - i), count - i);
}

static inline void sure_write_row(sure_elem *to, int64_t stride, const sure_real *from,
                                  int64_t count) {
  int64_t i = 0;
  for (; i + SURE_LANES <= count; i += SURE_LANES)
    sure_store_strided(to + i * stride, stride, sure_load_real(from + i), SURE_LANES);
  if (i < count)
    sure_store_strided(to + i * stride, stride, sure_load_real_n(from + i, count - i), count - i);
}

SURE_INLINE void sure_copy_row(sure_elem *to, int64_t to_stride, const sure_elem *from,
                               int64_t from_stride, int64_t count) {
  enum { STEP = SURE_VECTOR_BYTES / sizeof(sure_elem) };
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 1) {
    for (; i + STEP <= count; i += STEP)
      memcpy(to + i, from + i, SURE_VECTOR_BYTES);
    const int64_t rest = (count - i) * (int64_t)sizeof *to;
    if (rest)
      sure_store_bytes(to + i, sure_load_bytes(from + i, rest), rest);
  } else if (to_stride == 1 && from_stride == 0) {
    for (const sure_elem value = *from; i < count; i++)
      to[i] = value;
  } else {
    for (; i < count; i++)
      to[i * to_stride] = from[i * from_stride];
  }
}

#endif
