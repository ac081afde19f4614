/* Choices come from a string of bytes, which the fuzzer mutates, and then from a generator. */
#ifndef SURE_FUZZ_DICE_H
#define SURE_FUZZ_DICE_H

#include "runtime/base.h"

typedef struct {
  const uint8_t *bytes;
  size_t left;
  uint64_t state;
} dice;

/* SplitMix64. */
SURE_INLINE uint64_t random_bits(dice *d) {
  uint64_t bits = d->state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

/* A number in [0, sides), or 0 if there is none. */
SURE_INLINE int64_t roll(dice *d, int64_t sides) {
  if (sides < 2)
    return 0;
  uint64_t bits = 0;
  if (d->left < 8)
    bits = random_bits(d);
  else
    for (int64_t range = sides - 1; range > 0; range >>= 8, d->left--)
      bits = bits << 8 | *d->bytes++;
  return (int64_t)(bits % (uint64_t)sides);
}

/* A zero byte says no, so that plain input makes a plain call. */
SURE_INLINE bool one_in(dice *d, int64_t n) { return roll(d, n) == n - 1; }

SURE_INLINE double fraction(dice *d) { return (double)(random_bits(d) >> 11) * 0x1p-53; }

/* Dice for bulk data, so that its amount does not shift later choices. */
SURE_INLINE dice split(dice *d) { return (dice){.state = (uint64_t)roll(d, 1 << 16)}; }

#define PICK(d, type, ...)                                                                         \
  ((const type[]){__VA_ARGS__}[roll(d, SURE_COUNT_OF(((const type[]){__VA_ARGS__})))])

#endif
