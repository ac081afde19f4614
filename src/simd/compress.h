/* Compress-store (left packing), and the population count of a mask. */
#ifndef SURE_SIMD_COMPRESS_H
#define SURE_SIMD_COMPRESS_H

#include "simd/lanes.h"

#ifdef SURE_FOR_AVX2
/* For each mask of eight lanes, the numbers of those that are set, four bits each. */
#define SURE_SET_LANE(m, i) (((m) >> (i) & 1U) * (i) << 4 * __builtin_popcount((m) % (1U << (i))))
#define SURE_SET_LANES(m)                                                                          \
  (SURE_SET_LANE(m, 1) | SURE_SET_LANE(m, 2) | SURE_SET_LANE(m, 3) | SURE_SET_LANE(m, 4) |         \
   SURE_SET_LANE(m, 5) | SURE_SET_LANE(m, 6) | SURE_SET_LANE(m, 7))
#define SURE_SETS_4(m)                                                                             \
  SURE_SET_LANES(m), SURE_SET_LANES((m) + 1), SURE_SET_LANES((m) + 2), SURE_SET_LANES((m) + 3)
#define SURE_SETS_16(m)                                                                            \
  SURE_SETS_4(m), SURE_SETS_4((m) + 4), SURE_SETS_4((m) + 8), SURE_SETS_4((m) + 12)
#define SURE_SETS_64(m)                                                                            \
  SURE_SETS_16(m), SURE_SETS_16((m) + 16), SURE_SETS_16((m) + 32), SURE_SETS_16((m) + 48)
static const uint32_t sure_set_lanes[256] = {SURE_SETS_64(0U), SURE_SETS_64(64U),
                                             SURE_SETS_64(128U), SURE_SETS_64(192U)};
#endif

/* Stores the lanes that `keep` marks, in order, and returns their count. It may overwrite a whole
 * vector at `to`. */
SURE_INLINE int64_t sure_store_kept(void *to, sure_ivec v, sure_mask keep) {
#if defined(SURE_FOR_AVX512)
  /* The instruction that compresses straight to memory is slow on AMD processors. */
  _mm512_storeu_si512(to, SURE_X86_INT(_mm512_mask_compress)((__m512i)v, keep, (__m512i)v));
  return __builtin_popcount(keep);
#elif defined(SURE_FOR_AVX2)
  const unsigned words = (unsigned)_mm256_movemask_ps((__m256)keep);
  const __m256i from = _mm256_srlv_epi32(_mm256_set1_epi32((int)sure_set_lanes[words]),
                                         _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
  _mm256_storeu_si256(to, _mm256_permutevar8x32_epi32((__m256i)v, from));
  return __builtin_popcount(words) / (8 / SURE_LANES);
#else
  int64_t count = 0;
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
    const sure_int lane = v[i];
    memcpy((sure_int *)to + count, &lane, sizeof lane);
    count -= keep[i];
  }
  return count;
#endif
}

/* How many lanes are set. */
SURE_INLINE int64_t sure_count_lanes(sure_mask mask) {
#if SURE_LANES <= 4 /* Baseline x86-64 has no instruction for it. */
  return (int64_t)(UINT64_C(0x4332322132212110) >> 4 * sure_bits(mask) & 7);
#else
  return __builtin_popcount(sure_bits(mask));
#endif
}

#endif
