/* Rows that are narrower than a vector ("pieces"): partial loads and stores, and conversion
 * between an array of structures and a structure of arrays. */
#ifndef SURE_SIMD_PIECES_H
#define SURE_SIMD_PIECES_H

#include "simd/simd.h"
#include "simd/transpose.h"

/* Runs `function(arguments..., width)` with `width`, a power of two, as a constant. Widths above
 * SURE_LANES count as SURE_LANES. */
#define SURE_WITH_WIDTH(width, function, ...)                                                      \
  ((width) >= SURE_LANES            ? function(__VA_ARGS__, SURE_LANES)                            \
   : SURE_LANES > 8 && (width) == 8 ? function(__VA_ARGS__, sure_min(8, SURE_LANES))               \
   : SURE_LANES > 4 && (width) == 4 ? function(__VA_ARGS__, sure_min(4, SURE_LANES))               \
   : SURE_LANES > 2 && (width) == 2 ? function(__VA_ARGS__, 2)                                     \
                                    : function(__VA_ARGS__, 1))

/* The first `width` lanes, for a constant power of two; the others load as 0. These are plain
 * moves, so unlike masked ones they cross no needless cache line and forward from store to load. */
SURE_INLINE sure_vec sure_load_piece(const sure_real *from, int64_t width) {
  const size_t bytes = (size_t)width * sizeof *from;
  if (width == SURE_LANES)
    return sure_load_real(from);
#if defined(SURE_FOR_AVX512) || defined(SURE_FOR_AVX2) || defined(SURE_FOR_SSE2)
  const void *at = from;
  const __m128 low = bytes == 4   ? _mm_load_ss(at)
                     : bytes == 8 ? (__m128)_mm_loadl_epi64(at)
                                  : _mm_loadu_ps(at);
#endif
#if defined(SURE_FOR_AVX512)
  return (sure_vec)(bytes == 32 ? _mm512_zextps256_ps512(_mm256_loadu_ps(at))
                                : _mm512_zextps128_ps512(low));
#elif defined(SURE_FOR_AVX2)
  return (sure_vec)_mm256_zextps128_ps256(low);
#elif defined(SURE_FOR_SSE2)
  return (sure_vec)low;
#else
  typedef uint64_t halves __attribute__((vector_size(16)));
  uint64_t low = 0;
  memcpy(&low, from, bytes);
  return (sure_vec)(halves){low, 0};
#endif
}

SURE_INLINE void sure_store_piece(sure_real *to, sure_vec v, int64_t width) {
  memcpy(to, &v, (size_t)width * sizeof *to);
}

/* sure_pick_lanes(), always in one instruction with AVX-512. */
SURE_INLINE sure_vec sure_permute_pair(sure_vec a, sure_vec b, sure_ivec from) {
#if defined(SURE_FOR_AVX512) && SURE_IS_FLOAT
  return SURE_X86(_mm512_permutex2var)(a, (__m512i)from, b);
#else
  return sure_pick_lanes(a, b, from);
#endif
}

/* a0 b0 a1 b1 ..., from the lower (0) or upper (1) halves. */
SURE_INLINE sure_vec sure_zip_half(sure_vec a, sure_vec b, int half) {
  const sure_ivec lane = sure_iota();
  return sure_permute_pair(a, b, (lane >> 1) + (lane & 1) * SURE_LANES + half * (SURE_LANES / 2));
}

/* The even (0) or odd (1) lanes of `a`, then those of `b`. */
SURE_INLINE sure_vec sure_alternate_lanes(sure_vec a, sure_vec b, int parity) {
  return sure_permute_pair(a, b, sure_iota() * 2 + parity);
}

/* Reads `v` as `width` rows of SURE_LANES, and leaves it as SURE_LANES rows of `width`. */
SURE_INLINE void sure_interleave(sure_vec *v, int64_t width) {
  SURE_UNROLL for (int round = __builtin_ctzll((uint64_t)width); round > 0; round--) {
    sure_vec next[SURE_LANES];
    SURE_UNROLL for (int i = 0; i < width; i++) {
      next[i] = sure_zip_half(v[i / 2], v[i / 2 + width / 2], i % 2);
    }
    SURE_UNROLL for (int i = 0; i < width; i++) v[i] = next[i];
  }
}

/* The inverse. */
SURE_INLINE void sure_deinterleave(sure_vec *v, int64_t width) {
  SURE_UNROLL for (int round = __builtin_ctzll((uint64_t)width); round > 0; round--) {
    sure_vec next[SURE_LANES];
    SURE_UNROLL for (int i = 0; i < width; i++) {
      next[i / 2 + i % 2 * (width / 2)] = sure_alternate_lanes(v[i & ~1], v[i | 1], i % 2);
    }
    SURE_UNROLL for (int i = 0; i < width; i++) v[i] = next[i];
  }
}

/* The sums of SURE_LANES consecutive rows of `width` elements. */
SURE_INLINE sure_vec sure_sum_pieces(const sure_real *rows, int64_t width) {
  sure_vec v[SURE_LANES];
  SURE_UNROLL for (int64_t i = 0; i < width; i++) v[i] = sure_load_real(rows + i * SURE_LANES);
  SURE_UNROLL for (int round = __builtin_ctzll((uint64_t)width) - 1; round >= 0; round--) {
    SURE_UNROLL for (int i = 0; i < 2 << round; i += 2) {
      v[i / 2] = sure_alternate_lanes(v[i], v[i + 1], 0) + sure_alternate_lanes(v[i], v[i + 1], 1);
    }
  }
  return v[0];
}

#endif
