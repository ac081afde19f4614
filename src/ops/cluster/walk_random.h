/* The random choices of a walk. Each walk has a stream of its own, so that nothing depends on
 * which thread takes it. */
#ifndef SURE_OPS_CLUSTER_WALK_RANDOM_H
#define SURE_OPS_CLUSTER_WALK_RANDOM_H

#include "runtime/base.h"

/* SplitMix64. */
SURE_INLINE uint64_t sure_walk_bits(uint64_t *stream) {
  uint64_t bits = *stream += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

SURE_INLINE uint64_t sure_walk_stream(uint64_t seed, int64_t walk) {
  uint64_t mixed = sure_walk_bits(&seed) + (uint64_t)walk;
  return sure_walk_bits(&mixed);
}

/* In [0, 1). */
SURE_INLINE double sure_walk_fraction(uint64_t *stream) {
  return (double)(int64_t)(sure_walk_bits(stream) >> 11) * 0x1p-53;
}

/* In [0, count). */
SURE_INLINE int64_t sure_walk_choice(uint64_t *stream, int64_t count) {
  return sure_min((int64_t)(sure_walk_fraction(stream) * (double)count), count - 1);
}

/* In [0, count), whatever the draw. */
SURE_INLINE int64_t sure_walk_drawn_choice(float draw, int64_t count) {
  const float share = draw > 0 ? draw : 0;
  return sure_min((int64_t)((share < 1 ? share : 1) * (float)count), count - 1);
}

#endif
