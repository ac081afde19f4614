/* Warp and block collectives (vote, shuffle, reduce, scan), and atomics. Every lane of the warp
 * must reach a warp operation, and every thread of the block a block operation: give idle ones a
 * neutral value instead of returning early. Reductions use a fixed tree, so they are
 * deterministic. */
#ifndef SURE_CUDA_COLLECTIVE_CUH
#define SURE_CUDA_COLLECTIVE_CUH

#include <cstring>

#include "cuda/launch.cuh"

namespace sure {

constexpr unsigned ALL_LANES = 0xFFFFFFFF;

SURE_DEVICE int lane_id() { return (int)threadIdx.x % WARP; }
SURE_DEVICE int warp_id() { return (int)threadIdx.x / WARP; }
SURE_DEVICE unsigned lanes_below() { return (1U << lane_id()) - 1; }
SURE_DEVICE unsigned ballot(bool vote) { return __ballot_sync(ALL_LANES, vote); }

/* The `value` of lane `source`. Any plain struct will do. */
template <class T> SURE_DEVICE T shuffle(T value, int source) {
  constexpr int WORDS = (sizeof(T) + 3) / 4;
  unsigned words[WORDS] = {};
  memcpy(words, &value, sizeof value);
  SURE_UNROLL for (int i = 0; i < WORDS; i++) words[i] = __shfl_sync(ALL_LANES, words[i], source);
  memcpy(&value, words, sizeof value);
  return value;
}

struct plus {
  template <class T> SURE_DEVICE T operator()(T a, T b) const { return a + b; }
};
struct minimum {
  template <class T> SURE_DEVICE T operator()(T a, T b) const { return b < a ? b : a; }
};
struct maximum {
  template <class T> SURE_DEVICE T operator()(T a, T b) const { return b > a ? b : a; }
};

/* A butterfly all-reduce within each group of `team` adjacent lanes, a power of two. The lower
 * lanes' value is the first argument of `merge`. */
template <class T, class Merge> SURE_DEVICE T warp_reduce(T value, Merge merge, int team = WARP) {
  for (int step = 1; step < team; step *= 2) {
    const T other = shuffle(value, lane_id() ^ step);
    const bool upper = lane_id() & step;
    value = merge(upper ? other : value, upper ? value : other);
  }
  return value;
}

/* Every thread gets the result. It is also a barrier. */
template <class T, class Merge> SURE_DEVICE T block_reduce(T value, Merge merge) {
  __shared__ T of_warp[WARP];
  value = warp_reduce(value, merge);
  if (lane_id() == 0)
    of_warp[warp_id()] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < (int)blockDim.x / WARP; warp++)
    value = merge(value, of_warp[warp]);
  __syncthreads();
  return value;
}

/* The sum over this lane and those below it. */
template <class T> SURE_DEVICE T warp_inclusive_sum(T value) {
  for (int step = 1; step < WARP; step *= 2) {
    const T lower = shuffle(value, (lane_id() - step) & (WARP - 1));
    if (lane_id() >= step)
      value += lower;
  }
  return value;
}

/* The sum of an integer over the threads below this one, and in `total` over all. It is also a
 * barrier. */
template <class T> SURE_DEVICE T block_exclusive_sum(T value, T *total) {
  __shared__ T of_warp[WARP];
  const T inclusive = warp_inclusive_sum(value);
  if (lane_id() == WARP - 1)
    of_warp[warp_id()] = inclusive;
  __syncthreads();
  T below = inclusive - value;
  *total = 0;
  for (int warp = 0; warp < (int)blockDim.x / WARP; warp++) {
    below += warp < warp_id() ? of_warp[warp] : 0;
    *total += of_warp[warp];
  }
  __syncthreads();
  return below;
}

/* Sorts `count` keys in shared memory, stably, by a bitonic network. Then entry i came from
 * position origins[i], which is shared too. It starts and ends with a barrier. */
template <class Key> SURE_DEVICE void block_sort(Key *keys, int *origins, int count) {
  for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x)
    origins[i] = i;
  __syncthreads();
  /* Every exchange moves the lesser key down, so the missing keys can count as infinite. */
  for (int size = 2; size < 2 * count; size *= 2) {
    for (int step = size / 2; step > 0; step /= 2) {
      for (int pair = (int)threadIdx.x;; pair += (int)blockDim.x) {
        const int low = 2 * pair - (pair & (step - 1));
        const int high = low ^ (step == size / 2 ? size - 1 : step);
        if (low >= count)
          break;
        if (high >= count)
          continue;
        const Key a = keys[low], b = keys[high];
        const int from_a = origins[low], from_b = origins[high];
        if (b < a || (b == a && from_b < from_a)) {
          keys[low] = b, keys[high] = a;
          origins[low] = from_b, origins[high] = from_a;
        }
      }
      __syncthreads();
    }
  }
}

/* For a word of global memory that blocks of one kernel pass to each other. */
template <class T> SURE_DEVICE void publish(T *at, T value) { *(volatile T *)at = value; }
template <class T> SURE_DEVICE T read_published(const T *at) { return *(const volatile T *)at; }

/* Each returns the old value. Floats may be added atomically only if !ctx->deterministic. */
SURE_DEVICE float atomic_add(float *at, float value) { return atomicAdd(at, value); }
SURE_DEVICE double atomic_add(double *at, double value) { return atomicAdd(at, value); }
SURE_DEVICE int atomic_add(int *at, int value) { return atomicAdd(at, value); }
SURE_DEVICE int64_t atomic_add(int64_t *at, int64_t value) {
  return (int64_t)atomicAdd((unsigned long long *)at, (unsigned long long)value);
}
SURE_DEVICE int64_t atomic_min(int64_t *at, int64_t value) {
  return atomicMin((long long *)at, (long long)value);
}
SURE_DEVICE int64_t atomic_max(int64_t *at, int64_t value) {
  return atomicMax((long long *)at, (long long)value);
}
SURE_DEVICE uint64_t atomic_max(uint64_t *at, uint64_t value) {
  return atomicMax((unsigned long long *)at, (unsigned long long)value);
}
SURE_DEVICE uint64_t atomic_exchange(uint64_t *at, uint64_t value) {
  return atomicExch((unsigned long long *)at, (unsigned long long)value);
}

} // namespace sure

#endif
