/* Broadcasts, comparisons, blends, permutations and horizontal reductions. */
#ifndef SURE_SIMD_LANES_H
#define SURE_SIMD_LANES_H

#include "simd/types.h"

/* Subtracting zero keeps a -0, and compiles to a broadcast. */
SURE_INLINE sure_vec sure_splat(sure_real value) { return value - (sure_vec){0}; }
SURE_INLINE sure_ivec sure_splat_int(sure_int value) { return value - (sure_ivec){0}; }

/* 0, 1, 2, ... */
SURE_INLINE sure_ivec sure_iota(void) {
  static const sure_int numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  sure_ivec lanes;
  memcpy(&lanes, numbers, sizeof lanes);
  return lanes;
}

SURE_INLINE sure_vec sure_to_real(sure_ivec v) { return __builtin_convertvector(v, sure_vec); }

/* Truncates. Every lane must fit. */
SURE_INLINE sure_ivec sure_to_int(sure_vec v) { return __builtin_convertvector(v, sure_ivec); }

/* Comparisons are false for NaN. sure_select() takes `yes` where the mask is set. sure_bits() has
 * bit i set for lane i. */
#ifdef SURE_FOR_AVX512

#define SURE_COMPARE_INT(a, b, predicate)                                                          \
  SURE_PASTE(SURE_X86_INT(_mm512_cmp), _mask)((__m512i)(a), (__m512i)(b), _MM_CMPINT_##predicate)
#if SURE_IS_FLOAT
#define SURE_COMPARE(a, b, predicate)                                                              \
  SURE_PASTE(SURE_X86(_mm512_cmp), _mask)(a, b, _CMP_##predicate##_OQ)
#else
#define SURE_COMPARE SURE_COMPARE_INT
#endif

SURE_INLINE sure_mask sure_lt(sure_vec a, sure_vec b) { return SURE_COMPARE(a, b, LT); }
SURE_INLINE sure_mask sure_le(sure_vec a, sure_vec b) { return SURE_COMPARE(a, b, LE); }
SURE_INLINE sure_mask sure_eq(sure_vec a, sure_vec b) { return SURE_COMPARE(a, b, EQ); }
SURE_INLINE sure_mask sure_lt_int(sure_ivec a, sure_ivec b) { return SURE_COMPARE_INT(a, b, LT); }
SURE_INLINE sure_mask sure_eq_int(sure_ivec a, sure_ivec b) { return SURE_COMPARE_INT(a, b, EQ); }
SURE_INLINE unsigned sure_bits(sure_mask mask) { return mask; }

SURE_INLINE sure_mask sure_first_lanes(int64_t n) {
  return (sure_mask)_bzhi_u32(SURE_ALL_LANES, (unsigned)n);
}

SURE_INLINE sure_ivec sure_select_int(sure_mask mask, sure_ivec yes, sure_ivec no) {
  return (sure_ivec)SURE_X86_INT(_mm512_mask_blend)(mask, (__m512i)no, (__m512i)yes);
}

#else

SURE_INLINE sure_mask sure_lt(sure_vec a, sure_vec b) { return (sure_mask)(a < b); }
SURE_INLINE sure_mask sure_le(sure_vec a, sure_vec b) { return (sure_mask)(a <= b); }
SURE_INLINE sure_mask sure_eq(sure_vec a, sure_vec b) { return (sure_mask)(a == b); }
SURE_INLINE sure_mask sure_lt_int(sure_ivec a, sure_ivec b) { return (sure_mask)(a < b); }
SURE_INLINE sure_mask sure_eq_int(sure_ivec a, sure_ivec b) { return (sure_mask)(a == b); }

SURE_INLINE unsigned sure_bits(sure_mask mask) {
#if defined(SURE_FOR_AVX2) && SURE_LANES == 8
  return (unsigned)_mm256_movemask_ps((__m256)mask);
#elif defined(SURE_FOR_AVX2)
  return (unsigned)_mm256_movemask_pd((__m256d)mask);
#elif defined(SURE_FOR_SSE2) && SURE_LANES == 4
  return (unsigned)_mm_movemask_ps((__m128)mask);
#elif defined(SURE_FOR_SSE2)
  return (unsigned)_mm_movemask_pd((__m128d)mask);
#elif defined(SURE_FOR_NEON) && SURE_LANES == 4
  return vaddvq_u32((uint32x4_t)(mask & (sure_mask){1, 2, 4, 8}));
#else
  unsigned bits = 0;
  for (int i = 0; i < SURE_LANES; i++)
    bits |= (unsigned)mask[i] & 1U << i;
  return bits;
#endif
}

/* Lanes [0, n), for n in [0, SURE_LANES]. */
SURE_INLINE sure_mask sure_first_lanes(int64_t n) {
  return sure_lt_int(sure_iota(), sure_splat_int((sure_int)n));
}

SURE_INLINE sure_ivec sure_select_int(sure_mask mask, sure_ivec yes, sure_ivec no) {
#ifdef SURE_FOR_AVX2
  return (sure_ivec)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
#else
  return (mask & yes) | (~mask & no);
#endif
}

#endif

SURE_INLINE sure_mask sure_not(sure_mask mask) { return (sure_mask)~mask; }

SURE_INLINE sure_vec sure_select(sure_mask mask, sure_vec yes, sure_vec no) {
  return (sure_vec)sure_select_int(mask, (sure_ivec)yes, (sure_ivec)no);
}

#if SURE_IS_FLOAT && defined(SURE_FOR_AVX512)
#define SURE_X86_FLOAT(name) SURE_X86(_mm512_##name)
#elif SURE_IS_FLOAT && defined(SURE_FOR_AVX2)
#define SURE_X86_FLOAT(name) SURE_X86(_mm256_##name)
#elif SURE_IS_FLOAT && defined(SURE_FOR_SSE2)
#define SURE_X86_FLOAT(name) SURE_X86(_mm_##name)
#endif

/* `a < b ? a : b` and `a > b ? a : b`: on a tie or a NaN, both give `b`. */
#ifdef SURE_X86_FLOAT
SURE_INLINE sure_vec sure_vmin(sure_vec a, sure_vec b) { return SURE_X86_FLOAT(min)(a, b); }
SURE_INLINE sure_vec sure_vmax(sure_vec a, sure_vec b) { return SURE_X86_FLOAT(max)(a, b); }
#else
SURE_INLINE sure_vec sure_vmin(sure_vec a, sure_vec b) { return sure_select(sure_lt(a, b), a, b); }
SURE_INLINE sure_vec sure_vmax(sure_vec a, sure_vec b) { return sure_select(sure_lt(b, a), a, b); }
#endif

SURE_INLINE sure_ivec sure_vmin_int(sure_ivec a, sure_ivec b) {
#ifdef SURE_FOR_AVX512
  return (sure_ivec)SURE_X86_INT(_mm512_min)((__m512i)a, (__m512i)b);
#elif defined(SURE_FOR_AVX2) && SURE_LANES == 8
  return (sure_ivec)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
  return sure_select_int(sure_lt_int(a, b), a, b);
#endif
}

/* `+` and `*`, except that integers wrap instead of overflowing. */
SURE_INLINE sure_vec sure_add(sure_vec a, sure_vec b) {
  return SURE_IS_FLOAT ? a + b : (sure_vec)((sure_uvec)a + (sure_uvec)b);
}

SURE_INLINE sure_vec sure_mul(sure_vec a, sure_vec b) {
  return SURE_IS_FLOAT ? a * b : (sure_vec)((sure_uvec)a * (sure_uvec)b);
}

/* Lane i of the result is lane `from[i]` of `v`. */
SURE_INLINE sure_ivec sure_permute_int(sure_ivec v, sure_ivec from) {
#ifdef SURE_FOR_AVX512
  return (sure_ivec)SURE_X86_INT(_mm512_permutexvar)((__m512i)from, (__m512i)v);
#elif defined(SURE_FOR_AVX2) && SURE_LANES == 8
  return (sure_ivec)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)from);
#elif defined(__clang__)
  sure_ivec result = {0};
  for (int i = 0; i < SURE_LANES; i++)
    result[i] = v[from[i] & (SURE_LANES - 1)];
  return result;
#else
  return __builtin_shuffle(v, from);
#endif
}

SURE_INLINE sure_vec sure_permute(sure_vec v, sure_ivec from) {
  return (sure_vec)sure_permute_int((sure_ivec)v, from);
}

/* Horizontal reductions, by butterfly shuffles. The result is in every lane. */
#define SURE_DEFINE_FOLD(name, type, combine)                                                      \
  SURE_INLINE type name(type v) {                                                                  \
    SURE_UNROLL for (int step = SURE_LANES / 2; step > 0; step /= 2) v =                           \
        combine(v, (type)sure_permute_int((sure_ivec)v, sure_iota() ^ step));                      \
    return v;                                                                                      \
  }

SURE_DEFINE_FOLD(sure_fold_sum, sure_vec, sure_add)
SURE_DEFINE_FOLD(sure_fold_product, sure_vec, sure_mul)
SURE_DEFINE_FOLD(sure_fold_min, sure_vec, sure_vmin)
SURE_DEFINE_FOLD(sure_fold_max, sure_vec, sure_vmax)
SURE_DEFINE_FOLD(sure_fold_min_int, sure_ivec, sure_vmin_int)

#endif
