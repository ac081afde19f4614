/* Sort keys for top-k selection. Each lane holds a pair (distance >= 0, index < 2^31), ordered
 * by distance and then by index. For float variants.
 *
 * The pairs of one sure_vec take SURE_KEY_PARTS vectors of type sure_key, which lie `stride`
 * apart and are sorted separately. */
#ifndef SURE_SIMD_KEYS_H
#define SURE_SIMD_KEYS_H

#include "simd/lanes.h"

#ifdef SURE_REAL_F32

/* A pair is the 64 bits of one double, so a compare-exchange is a minimum and a maximum. The bias
 * keeps it from being subnormal, which would read as zero in denormals-are-zero mode. */
enum { SURE_KEY_PARTS = 2, SURE_KEY_BIAS = 1 << 20 };
typedef double sure_key __attribute__((vector_size(SURE_VECTOR_BYTES)));
typedef uint64_t sure_key_bits __attribute__((vector_size(SURE_VECTOR_BYTES)));
#define SURE_LOW_WORD UINT64_C(0xFFFFFFFF)

SURE_INLINE void sure_make_keys(sure_key *to, int64_t stride, sure_vec distance, sure_ivec index) {
  const sure_key_bits high = (sure_key_bits)((sure_uvec)distance + SURE_KEY_BIAS);
  const sure_key_bits low = (sure_key_bits)index;
  to[0] = (sure_key)(high << 32 | (low & SURE_LOW_WORD));
  to[stride] = (sure_key)((high & ~SURE_LOW_WORD) | low >> 32);
}

SURE_INLINE sure_vec sure_key_distance(const sure_key *from, int64_t stride) {
  const sure_key_bits even = (sure_key_bits)from[0], odd = (sure_key_bits)from[stride];
  return (sure_vec)((sure_uvec)(even >> 32 | (odd & ~SURE_LOW_WORD)) - SURE_KEY_BIAS);
}

SURE_INLINE sure_ivec sure_key_index(const sure_key *from, int64_t stride) {
  return (sure_ivec)(((sure_key_bits)from[0] & SURE_LOW_WORD) | (sure_key_bits)from[stride] << 32);
}

SURE_INLINE sure_key sure_lesser_key(sure_key a, sure_key b) {
#if defined(SURE_FOR_AVX512)
  return _mm512_min_pd(a, b);
#elif defined(SURE_FOR_AVX2)
  return _mm256_min_pd(a, b);
#elif defined(SURE_FOR_SSE2)
  return _mm_min_pd(a, b);
#elif defined(SURE_FOR_NEON)
  return vminq_f64(a, b);
#else
  const sure_key_bits less = (sure_key_bits)(a < b);
  return (sure_key)((less & (sure_key_bits)a) | (~less & (sure_key_bits)b));
#endif
}

/* Compare-exchange: leaves the lesser in `a` and the greater in `b`. */
SURE_INLINE void sure_order_keys(sure_key *a, sure_key *b) {
  const sure_key lesser = sure_lesser_key(*a, *b);
#if defined(SURE_FOR_AVX2)
  *b = _mm256_max_pd(*a, *b);
#elif defined(SURE_FOR_SSE2)
  *b = _mm_max_pd(*a, *b);
#elif defined(SURE_FOR_NEON)
  *b = vmaxq_f64(*a, *b);
#else /* One instruction with AVX-512, which more ports can run than a maximum. */
  *b = (sure_key)((sure_key_bits)*a ^ (sure_key_bits)*b ^ (sure_key_bits)lesser);
#endif
  *a = lesser;
}

#else

/* The index is kept as the double 2^52 + index, since SSE2 cannot compare 64-bit integers. */
enum { SURE_KEY_PARTS = 1 };
typedef struct {
  sure_vec distance, index;
} sure_key;

SURE_INLINE void sure_make_keys(sure_key *to, int64_t stride, sure_vec distance, sure_ivec index) {
  (void)stride;
  *to = (sure_key){distance, (sure_vec)(index | (sure_ivec)sure_splat(0x1p52))};
}

SURE_INLINE sure_vec sure_key_distance(const sure_key *from, int64_t stride) {
  (void)stride;
  return from->distance;
}

SURE_INLINE sure_ivec sure_key_index(const sure_key *from, int64_t stride) {
  (void)stride;
  return (sure_ivec)from->index & INT32_MAX;
}

SURE_INLINE sure_key sure_lesser_key(sure_key a, sure_key b) {
  const sure_mask less = sure_lt(a.distance, b.distance) |
                         (sure_eq(a.distance, b.distance) & sure_lt(a.index, b.index));
  return (sure_key){sure_vmin(a.distance, b.distance), sure_select(less, a.index, b.index)};
}

SURE_INLINE void sure_order_keys(sure_key *a, sure_key *b) {
  const sure_key lesser = sure_lesser_key(*a, *b);
  b->distance = sure_vmax(a->distance, b->distance);
  b->index = (sure_vec)((sure_ivec)a->index ^ (sure_ivec)b->index ^ (sure_ivec)lesser.index);
  *a = lesser;
}

#endif

#endif
