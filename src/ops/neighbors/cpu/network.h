/* Sorting networks, which sort each lane by itself and never branch on the data. */
#ifndef SURE_OPS_NEIGHBORS_CPU_NETWORK_H
#define SURE_OPS_NEIGHBORS_CPU_NETWORK_H

#include "ops/neighbors/cpu/packet.h"
#include "simd/keys.h"

/* Keys that are sorted in registers. Lengths are powers of two, and at least this. */
enum { RUN = 16, RUN_BITS = 4 };

/* Batcher's odd-even merge of the sorted halves of 1 << bits keys. */
SURE_INLINE void merge_halves(sure_key *v, int bits) {
  const int n = 1 << bits;
  SURE_UNROLL for (int i = 0; i < n / 2; i++) sure_order_keys(&v[i], &v[i + n / 2]);
  SURE_UNROLL for (int bit = bits - 2; bit >= 0; bit--) {
    SURE_UNROLL for (int i = 0; i < n; i++) {
      if ((i >> bit & 1) && i + (1 << bit) < n)
        sure_order_keys(&v[i], &v[i + (1 << bit)]);
    }
  }
}

/* Depth first, which needs the fewest registers. */
static void sort_run(sure_key *keys) {
  sure_key v[RUN];
  SURE_UNROLL for (int end = 2; end <= RUN; end += 2) {
    v[end - 2] = keys[end - 2];
    v[end - 1] = keys[end - 1];
    merge_halves(v + end - 2, 1);
    if (end % 4 == 0)
      merge_halves(v + end - 4, 2);
    if (end % 8 == 0)
      merge_halves(v + end - 8, 3);
  }
  merge_halves(v, RUN_BITS);
  SURE_UNROLL for (int i = 0; i < RUN; i++) keys[i] = v[i];
}

/* The first `bits` steps of a bitonic merge, on the 1 << bits keys that lie `stride` apart. */
SURE_INLINE void untangle_steps(sure_key *keys, int64_t stride, int bits) {
  sure_key v[RUN];
  SURE_UNROLL for (int i = 0; i < 1 << bits; i++) v[i] = keys[i * stride];
  SURE_UNROLL for (int bit = bits - 1; bit >= 0; bit--) {
    SURE_UNROLL for (int i = 0; i < 1 << bits; i++) {
      if (!(i >> bit & 1))
        sure_order_keys(&v[i], &v[i + (1 << bit)]);
    }
  }
  SURE_UNROLL for (int i = 0; i < 1 << bits; i++) keys[i * stride] = v[i];
}

/* Sorts keys that rise and then fall, or fall and then rise. */
static void untangle(sure_pacer *pace, sure_key *keys, int64_t n) {
  if (n == RUN) {
    untangle_steps(keys, 1, RUN_BITS);
    return;
  }
  if (sure_must_stop(pace, n))
    return;
  const int64_t piece = n == 2 * (int64_t)RUN ? RUN : n / 4;
  for (int64_t i = 0; i < piece; i++)
    n == 2 * piece ? untangle_steps(keys + i, piece, 1) : untangle_steps(keys + i, piece, 2);
  for (int64_t first = 0; first < n; first += piece)
    untangle(pace, keys + first, piece);
}

/* Sorts `n` keys, of which those from `used` on are already the greatest there can be. */
static void sort_keys(sure_pacer *pace, sure_key *keys, int64_t n, int64_t used) {
  if (n == RUN) {
    sort_run(keys);
    return;
  }
  const int64_t half = n / 2;
  sort_keys(pace, keys, half, used);
  if (used <= half || pace->stopped)
    return;
  sort_keys(pace, keys + half, half, used - half);
  for (int64_t i = 0; i < sure_min(half, used - half); i++)
    sure_order_keys(&keys[half - 1 - i], &keys[half + i]);
  untangle(pace, keys, half);
  untangle(pace, keys + half, half);
}

/* Leaves in `best` the `n` least of it and of `count` <= n others. Both are sorted. */
SURE_INLINE void keep_least(sure_pacer *pace, sure_key *best, int64_t n, const sure_key *others,
                            int64_t count) {
  for (int64_t i = 0; i < count; i++)
    best[n - 1 - i] = sure_lesser_key(best[n - 1 - i], others[i]);
  untangle(pace, best, n);
}

SURE_INLINE int64_t network_size(int64_t count) {
  return count <= RUN ? RUN : INT64_C(1) << (64 - __builtin_clzll((uint64_t)count - 1));
}

#endif
