/* Sorting networks over vectors of (distance, index) keys: Batcher's odd-even merge sort for 16
 * keys in registers, and bitonic sort above that. Each lane is sorted independently, with no
 * branch on the data. */
#include "runtime/bits.h"
#include "simd/keys.h"

/* Keys that are sorted in registers. Lengths are powers of two, and at least this. */
enum { REGISTER_KEYS = 16, REGISTER_KEY_BITS = 4 };

/* Batcher's odd-even merge of the sorted halves of 1 << bits keys. */
SURE_INLINE void odd_even_merge(sure_key *v, int bits) {
  const int n = 1 << bits;
  SURE_UNROLL for (int i = 0; i < n / 2; i++) sure_order_keys(&v[i], &v[i + n / 2]);
  SURE_UNROLL for (int bit = bits - 2; bit >= 0; bit--) {
    SURE_UNROLL for (int i = 0; i < n; i++) {
      if ((i >> bit & 1) && i + (1 << bit) < n)
        sure_order_keys(&v[i], &v[i + (1 << bit)]);
    }
  }
}

/* Odd-even merge sort, depth first, which needs the fewest registers. */
static void sort_in_registers(sure_key *keys) {
  sure_key v[REGISTER_KEYS];
  SURE_UNROLL for (int end = 2; end <= REGISTER_KEYS; end += 2) {
    v[end - 2] = keys[end - 2];
    v[end - 1] = keys[end - 1];
    odd_even_merge(v + end - 2, 1);
    if (end % 4 == 0)
      odd_even_merge(v + end - 4, 2);
    if (end % 8 == 0)
      odd_even_merge(v + end - 8, 3);
  }
  odd_even_merge(v, REGISTER_KEY_BITS);
  SURE_UNROLL for (int i = 0; i < REGISTER_KEYS; i++) keys[i] = v[i];
}

/* The first `bits` stages of a bitonic merge, on the 1 << bits keys that lie `stride` apart. */
SURE_INLINE void bitonic_stages(sure_key *keys, int64_t stride, int bits) {
  sure_key v[REGISTER_KEYS];
  SURE_UNROLL for (int i = 0; i < 1 << bits; i++) v[i] = keys[i * stride];
  SURE_UNROLL for (int bit = bits - 1; bit >= 0; bit--) {
    SURE_UNROLL for (int i = 0; i < 1 << bits; i++) {
      if (!(i >> bit & 1))
        sure_order_keys(&v[i], &v[i + (1 << bit)]);
    }
  }
  SURE_UNROLL for (int i = 0; i < 1 << bits; i++) keys[i * stride] = v[i];
}

/* Sorts a bitonic sequence: one that rises and then falls, or falls and then rises. */
static void bitonic_merge(sure_pacer *pace, sure_key *keys, int64_t n) {
  if (n == REGISTER_KEYS) {
    bitonic_stages(keys, 1, REGISTER_KEY_BITS);
    return;
  }
  if (sure_must_stop(pace, n))
    return;
  const int64_t piece = n == 2 * (int64_t)REGISTER_KEYS ? REGISTER_KEYS : n / 4;
  for (int64_t i = 0; i < piece; i++)
    n == 2 * piece ? bitonic_stages(keys + i, piece, 1) : bitonic_stages(keys + i, piece, 2);
  for (int64_t first = 0; first < n; first += piece)
    bitonic_merge(pace, keys + first, piece);
}

/* Sorts `n` keys, of which those from `used` on are sentinels, which sort last. */
static void bitonic_sort(sure_pacer *pace, sure_key *keys, int64_t n, int64_t used) {
  if (n == REGISTER_KEYS) {
    sort_in_registers(keys);
    return;
  }
  const int64_t half = n / 2;
  bitonic_sort(pace, keys, half, used);
  if (used <= half || pace->stopped)
    return;
  bitonic_sort(pace, keys + half, half, used - half);
  for (int64_t i = 0; i < sure_min(half, used - half); i++)
    sure_order_keys(&keys[half - 1 - i], &keys[half + i]);
  bitonic_merge(pace, keys, half);
  bitonic_merge(pace, keys + half, half);
}

/* Leaves in `best` the `n` least of its keys and `count` <= n others. Both lists are sorted, so
 * the minimum of one and the reverse of the other is bitonic. */
SURE_INLINE void merge_top_k(sure_pacer *pace, sure_key *best, int64_t n, const sure_key *others,
                             int64_t count) {
  for (int64_t i = 0; i < count; i++)
    best[n - 1 - i] = sure_lesser_key(best[n - 1 - i], others[i]);
  bitonic_merge(pace, best, n);
}

/* The smallest network that sorts `count` keys. */
SURE_INLINE int64_t network_size(int64_t count) {
  return count <= REGISTER_KEYS ? REGISTER_KEYS : INT64_C(1) << sure_bit_width((uint64_t)count - 1);
}
