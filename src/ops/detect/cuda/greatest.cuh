/* A block finds the greatest keys of an array by radix selection, without sorting it. */
#ifndef SURE_OPS_DETECT_CUDA_GREATEST_CUH
#define SURE_OPS_DETECT_CUDA_GREATEST_CUH

#include "cuda/collective.cuh"

namespace sure::detection {

/* The winners are the keys above `bar`, and the first `ties` that equal it. */
template <class Key> struct cutoff {
  Key bar;
  int ties;
};

template <class Key, class KeyAt>
SURE_DEVICE cutoff<Key> find_cutoff(int count, int most, const KeyAt &key_at) {
  constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;
  static_assert(DIGITS == BLOCK, "each thread looks after one digit");
  __shared__ int counts[DIGITS], chosen_digit, still_wanted;
  const int digit = DIGITS - 1 - (int)threadIdx.x;
  cutoff<Key> found = {0, most};
  Key settled = 0;
  for (int shift = 8 * (int)sizeof(Key) - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    counts[digit] = 0;
    __syncthreads();
    for (int i = (int)threadIdx.x; i < count; i += BLOCK) {
      const Key key = key_at(i);
      if (key != 0 && (key & settled) == found.bar)
        atomic_add(&counts[key >> shift & (DIGITS - 1)], 1);
    }
    __syncthreads();
    int total;
    const int own = counts[digit], above = block_exclusive_sum(own, &total);
    if (total <= found.ties) /* All that share the settled digits win. */
      return {found.bar ? found.bar - 1 : 0, 0};
    if (above < found.ties && found.ties <= above + own) {
      chosen_digit = digit;
      still_wanted = found.ties - above;
    }
    __syncthreads();
    found = {found.bar | (Key)chosen_digit << shift, still_wanted};
    settled |= (Key)(DIGITS - 1) << shift;
  }
  return found;
}

/* Calls take(i, slot) for the `most` greatest of key_at(i) that are not 0, and returns how many
 * there are. The first of equal keys win, and slots rise with i. All BLOCK threads must come. */
template <class KeyAt, class Take>
SURE_DEVICE int take_greatest(int count, int most, const KeyAt &key_at, const Take &take) {
  using Key = decltype(key_at(0));
  if (most == 0)
    return 0;
  const cutoff<Key> cut = find_cutoff<Key>(count, most, key_at);
  const int share = (count + BLOCK - 1) / BLOCK, first = (int)threadIdx.x * share;
  const int last = (int)sure_min(first + share, count);
  int above = 0, tied = 0, all_above, all_tied;
  for (int i = first; i < last; i++) {
    const Key key = key_at(i);
    above += key > cut.bar;
    tied += key == cut.bar;
  }
  above = block_exclusive_sum(above, &all_above);
  tied = block_exclusive_sum(tied, &all_tied);
  int slot = above + (int)sure_min(tied, cut.ties);
  for (int i = first; i < last; i++) {
    const Key key = key_at(i);
    if (key > cut.bar || (key == cut.bar && tied++ < cut.ties))
      take(i, slot++);
  }
  return all_above + cut.ties;
}

} // namespace sure::detection

#endif
