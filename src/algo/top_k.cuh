/* Top-k selection by one thread block, without sorting: a radix select finds the k-th greatest
 * key, 8 bits a pass from the top, with a histogram in shared memory. */
#ifndef SURE_ALGO_TOP_K_CUH
#define SURE_ALGO_TOP_K_CUH

#include "cuda/collective.cuh"

namespace sure {

/* The top k are the keys above `key`, and the first `ties` that equal it. */
template <class Key> struct top_k_cutoff {
  Key key;
  int ties;
};

template <class Key, class KeyAt>
SURE_DEVICE top_k_cutoff<Key> radix_select(int count, int k, const KeyAt &key_at) {
  constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;
  static_assert(DIGITS == BLOCK, "each thread owns one bin of the histogram");
  __shared__ int counts[DIGITS], chosen_digit, still_wanted;
  const int digit = DIGITS - 1 - (int)threadIdx.x;
  top_k_cutoff<Key> found = {0, k};
  Key prefix_mask = 0;
  for (int shift = 8 * (int)sizeof(Key) - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    counts[digit] = 0;
    __syncthreads();
    for (int i = (int)threadIdx.x; i < count; i += BLOCK) {
      const Key key = key_at(i);
      if (key != 0 && (key & prefix_mask) == found.key)
        atomic_add(&counts[key >> shift & (DIGITS - 1)], 1);
    }
    __syncthreads();
    int total;
    const int own = counts[digit], above = block_exclusive_sum(own, &total);
    if (total <= found.ties) /* Every key with this prefix is in the top k. */
      return {found.key ? found.key - 1 : 0, 0};
    if (above < found.ties && found.ties <= above + own) {
      chosen_digit = digit;
      still_wanted = found.ties - above;
    }
    __syncthreads();
    found = {found.key | (Key)chosen_digit << shift, still_wanted};
    prefix_mask |= (Key)(DIGITS - 1) << shift;
  }
  return found;
}

/* Calls take(i, slot) for the `k` greatest of key_at(i), and returns how many there are. A key
 * of 0 excludes its element. Ties go to the lower i, and slots ascend with i. All BLOCK threads
 * must call this. */
template <class KeyAt, class Take>
SURE_DEVICE int block_top_k(int count, int k, const KeyAt &key_at, const Take &take) {
  using Key = decltype(key_at(0));
  if (k == 0)
    return 0;
  const top_k_cutoff<Key> cut = radix_select<Key>(count, k, key_at);
  const int per_thread = (count + BLOCK - 1) / BLOCK, first = (int)threadIdx.x * per_thread;
  const int last = (int)sure_min(first + per_thread, count);
  int above = 0, tied = 0, all_above, all_tied;
  for (int i = first; i < last; i++) {
    const Key key = key_at(i);
    above += key > cut.key;
    tied += key == cut.key;
  }
  above = block_exclusive_sum(above, &all_above);
  tied = block_exclusive_sum(tied, &all_tied);
  int slot = above + (int)sure_min(tied, cut.ties);
  for (int i = first; i < last; i++) {
    const Key key = key_at(i);
    if (key > cut.key || (key == cut.key && tied++ < cut.ties))
      take(i, slot++);
  }
  return all_above + cut.ties;
}

} // namespace sure

#endif
