#include "algo/random_sample.h"

#include "algo/random.h"

enum { BLOCK = 4096, EMPTY = -1 };

/* values[i] = first + i * step. Returns false if the call is cancelled. */
SURE_INLINE bool fill(sure_pacer *pace, int64_t *restrict values, int64_t count, int64_t first,
                      int64_t step) {
  for (int64_t begin = 0; begin < count; begin += BLOCK) {
    const int64_t end = sure_min(begin + BLOCK, count);
    if (sure_must_stop(pace, end - begin))
      return false;
    for (int64_t i = begin; i < end; i++)
      values[i] = first + i * step;
  }
  return true;
}

SURE_INLINE bool must_stop_at(sure_pacer *pace, int64_t draw) {
  return SURE_UNLIKELY(draw % BLOCK == BLOCK - 1) && sure_must_stop(pace, INT64_C(16) * BLOCK);
}

static void partial_shuffle(sure_pacer *pace, uint64_t *restrict stream, int64_t first,
                            int64_t population, int64_t count, int64_t *restrict left,
                            int64_t *restrict out) {
  if (!fill(pace, left, population, first, 1))
    return;
  for (int64_t i = 0; i < count && !must_stop_at(pace, i); i++) {
    const int64_t chosen = i + sure_random_below(stream, population - i);
    out[i] = left[chosen];
    left[chosen] = left[i];
  }
}

/* The set is open-addressed with linear probing, and from a quarter to half full at the end. */
static void reject_repeats(sure_pacer *pace, uint64_t *restrict stream, int64_t first,
                           int64_t population, int64_t count, int64_t *restrict set,
                           int64_t *restrict out) {
  const int shift = __builtin_clzll((uint64_t)(2 * count));
  const uint64_t mask = UINT64_MAX >> shift;
  if (!fill(pace, set, (int64_t)mask + 1, EMPTY, 0))
    return;
  for (int64_t i = 0; i < count && !must_stop_at(pace, i);) {
    const int64_t value = sure_random_below(stream, population);
    uint64_t slot = (uint64_t)value * UINT64_C(0x9E3779B97F4A7C15) >> shift;
    while (set[slot] != EMPTY && set[slot] != value)
      slot = (slot + 1) & mask;
    out[i] = first + value;
    i += set[slot] == EMPTY;
    set[slot] = value;
  }
}

void sure_sample_distinct(sure_pacer *pace, uint64_t *stream, int64_t first, int64_t population,
                          int64_t count, int64_t *scratch, int64_t *out) {
  if (count == 0)
    return;
  if (sure_sample_scratch_size(population, count) == population)
    partial_shuffle(pace, stream, first, population, count, scratch, out);
  else
    reject_repeats(pace, stream, first, population, count, scratch, out);
}
