/* Random streams by SplitMix64, the same on the CPU and a GPU.
 *
 * A stream is one uint64 of state. Give each item of work its own, so that results do not depend
 * on which thread takes it. */
#ifndef SURE_ALGO_RANDOM_H
#define SURE_ALGO_RANDOM_H

#include "runtime/base.h"

/* Advances a stream, or a vector of them, and sets `bits` to its next 64 random bits. */
#define SURE_SPLITMIX(bits, stream)                                                                \
  do {                                                                                             \
    (bits) = (stream) += UINT64_C(0x9E3779B97F4A7C15);                                             \
    (bits) = ((bits) ^ (bits) >> 30) * UINT64_C(0xBF58476D1CE4E5B9);                               \
    (bits) = ((bits) ^ (bits) >> 27) * UINT64_C(0x94D049BB133111EB);                               \
    (bits) ^= (bits) >> 31;                                                                        \
  } while (0)

SURE_INLINE uint64_t sure_random_bits(uint64_t *stream) {
  uint64_t bits;
  SURE_SPLITMIX(bits, *stream);
  return bits;
}

/* The initial state of the stream for item `index`. */
SURE_INLINE uint64_t sure_random_stream(uint64_t seed, int64_t index) {
  uint64_t mixed = sure_random_bits(&seed) + (uint64_t)index;
  return sure_random_bits(&mixed);
}

/* Uniform in [0, 1), with 53 random bits. */
SURE_INLINE double sure_random_uniform(uint64_t *stream) {
  return (double)(int64_t)(sure_random_bits(stream) >> 11) * 0x1p-53;
}

/* A uniform integer in [0, count). */
SURE_INLINE int64_t sure_random_below(uint64_t *stream, int64_t count) {
  return sure_min((int64_t)(sure_random_uniform(stream) * (double)count), count - 1);
}

#endif
