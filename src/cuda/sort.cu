/* A stable sort. A short list takes one block. A long one takes an LSD radix sort in the manner of
 * Onesweep: one launch counts the digits of every pass, and then each pass of 8 bits is one launch,
 * in which a tile finds its place by decoupled look-back. Keys that are in order skip the passes.
 */
#include <utility>

#include "cuda/arrays.cuh"
extern "C" {
#include "runtime/bits.h"
}

namespace sure {
namespace {

constexpr int PER_THREAD = 8, TILE = PER_THREAD * BLOCK, SHORT_LIST = 2048, FEW_GROUPS = 4096;
constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MAX_PASSES = 8, WARPS = BLOCK / WARP;
static_assert(DIGITS == BLOCK, "each thread looks after one digit");

/* Also fills `offsets` for `groups` groups, unless it is null. */
sure_status sort_short_list(sure_context *ctx, uint64_t *keys, int count, int64_t *order,
                            int64_t groups, int64_t *offsets) {
  constexpr int THREADS = 512;
  return for_each_block<THREADS>(ctx, count > 0 || offsets, [=] __device__(int64_t) {
    __shared__ uint64_t sorted[SHORT_LIST];
    __shared__ int origins[SHORT_LIST];
    for (int i = (int)threadIdx.x; i < count; i += THREADS)
      sorted[i] = keys[i];
    block_sort(sorted, origins, count);
    for (int i = (int)threadIdx.x; i < count; i += THREADS) {
      keys[i] = sorted[i];
      order[i] = origins[i];
    }
    for (int64_t group = threadIdx.x; offsets && group <= groups; group += THREADS)
      offsets[group] =
          partition_point(count, [&](int64_t i) { return sorted[i] < (uint64_t)group; });
  });
}

/* The lanes that hold a key with this digit. */
SURE_DEVICE unsigned match_digit(int digit, int bits, bool has_key) {
  unsigned lanes = ballot(has_key);
  for (int bit = 0; bit < bits; bit++) {
    const unsigned ones = ballot(digit >> bit & 1);
    lanes &= digit >> bit & 1 ? ones : ~ones;
  }
  return lanes;
}

/* Between passes, keys are `Key` and positions are `Count`. */
template <class Key, class Count> struct radix_sort {
  /* A tile's status for a digit is 0, or a count with one of these. */
  static constexpr Count OF_TILE = (Count)1 << (8 * sizeof(Count) - 2), UP_TO_TILE = 2 * OF_TILE;

  struct counters {
    Count unsorted, next_tile[MAX_PASSES], of_digit[MAX_PASSES][DIGITS];
  };

  uint64_t *keys;
  int64_t *order, count, tiles;
  int bits, passes;
  counters *shared;
  Count *status; /* [pass][tile][digit] */
  Key *from_keys, *to_keys;
  Count *from_order, *to_order;

  static SURE_DEVICE int digit_of(Key key, int pass) {
    return (int)(key >> pass * DIGIT_BITS) & (DIGITS - 1);
  }

  SURE_DEVICE void count_digits(int64_t block, int64_t blocks) const {
    __shared__ int counts[MAX_PASSES][DIGITS];
    for (int pass = 0; pass < passes; pass++)
      counts[pass][threadIdx.x] = 0;
    __syncthreads();
    bool falls = false;
    for (int64_t i = block * BLOCK + threadIdx.x; i < count; i += blocks * BLOCK) {
      const Key key = (Key)keys[i];
      falls |= key < (Key)keys[i - (i > 0)];
      from_keys[i] = key;
      for (int pass = 0; pass < passes; pass++)
        atomic_add(&counts[pass][digit_of(key, pass)], 1);
    }
    if (__syncthreads_or(falls) && threadIdx.x == 0)
      atomicExch(&shared->unsorted, (Count)1);
    for (int pass = 0; pass < passes; pass++)
      if (counts[pass][threadIdx.x] > 0)
        atomicAdd(&shared->of_digit[pass][threadIdx.x], (Count)counts[pass][threadIdx.x]);
  }

  /* How many keys of earlier tiles have this thread's digit. Tiles are handed out in the order in
   * which blocks start, so this waits only for ones that are running. */
  SURE_DEVICE Count look_back(int pass, int64_t tile, Count own) const {
    Count *column = status + pass * tiles * DIGITS + threadIdx.x, before = 0;
    publish(&column[tile * DIGITS], own | OF_TILE);
    for (int64_t earlier = tile - 1; earlier >= 0;) {
      const Count seen = read_published(&column[earlier * DIGITS]);
      before += seen & (OF_TILE - 1);
      earlier = seen & UP_TO_TILE ? -1 : earlier - (seen != 0);
    }
    publish(&column[tile * DIGITS], (before + own) | UP_TO_TILE);
    return before;
  }

  /* Each warp owns a run of the tile, and ranks it 32 keys at a time, in order. */
  SURE_DEVICE void scatter_tile(int pass) const {
    __shared__ int cursors[WARPS][DIGITS];
    __shared__ Count starts[DIGITS], tile;
    if (threadIdx.x == 0)
      tile = atomicAdd(&shared->next_tile[pass], (Count)1);
    for (int warp = 0; warp < WARPS; warp++)
      cursors[warp][threadIdx.x] = 0;
    __syncthreads();
    const int64_t run = (int64_t)tile * TILE + warp_id() * (TILE / WARPS), first = run + lane_id();
    const int digit_bits = (int)sure_min(DIGIT_BITS, bits - pass * DIGIT_BITS);
    int *cursor = cursors[warp_id()], ranks[PER_THREAD];
    Key own[PER_THREAD];
    SURE_UNROLL for (int k = 0; k < PER_THREAD; k++) {
      own[k] = first + k * WARP < count ? from_keys[first + k * WARP] : 0;
    }
    SURE_UNROLL for (int k = 0; k < PER_THREAD; k++) {
      const bool has_key = first + k * WARP < count;
      const int digit = digit_of(own[k], pass);
      const unsigned peers = match_digit(digit, digit_bits, has_key);
      ranks[k] = cursor[digit] + __popc(peers & lanes_below());
      __syncwarp();
      if (has_key && !(peers & lanes_below()))
        cursor[digit] += __popc(peers);
      __syncwarp();
    }
    __syncthreads();
    int in_tile = 0;
    for (int warp = 0; warp < WARPS; warp++) {
      const int in_warp = cursors[warp][threadIdx.x];
      cursors[warp][threadIdx.x] = in_tile;
      in_tile += in_warp;
    }
    Count all;
    const Count before = look_back(pass, (int64_t)tile, (Count)in_tile);
    starts[threadIdx.x] = before + block_exclusive_sum(shared->of_digit[pass][threadIdx.x], &all);
    __syncthreads();
    SURE_UNROLL for (int k = 0; k < PER_THREAD; k++) {
      const int64_t i = first + k * WARP;
      if (i >= count)
        continue;
      const int digit = digit_of(own[k], pass);
      const Count to = starts[digit] + (Count)(cursor[digit] + ranks[k]);
      const Count origin = pass == 0 ? (Count)i : from_order[i];
      if (pass == passes - 1) {
        keys[to] = own[k];
        order[to] = (int64_t)origin;
      } else {
        to_keys[to] = own[k];
        to_order[to] = origin;
      }
    }
  }

  SURE_DEVICE void run_pass(int pass, int64_t block) const {
    if (shared->unsorted)
      return scatter_tile(pass);
    const int64_t end = pass == 0 ? sure_min((block + 1) * TILE, count) : 0;
    for (int64_t i = block * TILE + threadIdx.x; i < end; i += BLOCK)
      order[i] = i;
  }
};

template <class Key, class Count>
sure_status sort_long_list(sure_context *ctx, uint64_t *keys, int64_t count, int bits,
                           int64_t *order) {
  SURE_SCRATCH_SCOPE(ctx);
  using sorter = radix_sort<Key, Count>;
  constexpr int64_t COUNTERS = sizeof(typename sorter::counters) / sizeof(Count);
  const int passes = (bits + DIGIT_BITS - 1) / DIGIT_BITS;
  sorter job = {keys, order, count, sure_ceil_div(count, TILE), bits, passes};
  SURE_TRY(scratch(ctx, &job.from_keys, sure_size_mul(count, passes > 1 ? 2 : 1)));
  SURE_TRY(scratch(ctx, &job.to_order, sure_size_mul(count, sure_min(passes - 1, 2))));
  SURE_TRY(zeroed_scratch(ctx, &job.status, COUNTERS + passes * job.tiles * DIGITS));
  job.to_keys = job.from_keys + count;
  job.from_order = job.to_order + (passes > 2 ? count : 0);
  job.shared = (typename sorter::counters *)job.status;
  job.status += COUNTERS;
  const int64_t blocks = sure_min(job.tiles, 8 * multiprocessors(ctx));
  SURE_TRY(for_each_block(ctx, blocks, [=] __device__(int64_t i) { job.count_digits(i, blocks); }));
  for (int pass = 0; pass < passes; pass++) {
    SURE_TRY(for_each_block(ctx, job.tiles, [=] __device__(int64_t i) { job.run_pass(pass, i); }));
    std::swap(job.from_keys, job.to_keys);
    std::swap(job.from_order, job.to_order);
  }
  return SURE_OK;
}

} // namespace

sure_status sort_keys(sure_context *ctx, uint64_t *keys, int64_t count, uint64_t greatest,
                      const int64_t **order) {
  using wide = unsigned long long;
  const int bits = sure_bit_width(greatest | 1);
  int64_t *origins;
  SURE_TRY(scratch(ctx, &origins, count));
  *order = origins;
  if (count <= SHORT_LIST)
    return sort_short_list(ctx, keys, (int)count, origins, 0, nullptr);
  if (count >= 1 << 30)
    return sort_long_list<uint64_t, wide>(ctx, keys, count, bits, origins);
  return bits <= 32 ? sort_long_list<uint32_t, unsigned>(ctx, keys, count, bits, origins)
                    : sort_long_list<uint64_t, unsigned>(ctx, keys, count, bits, origins);
}

sure_status group_by_key(sure_context *ctx, uint64_t *keys, int64_t count, int64_t groups,
                         const int64_t **offsets, const int64_t **order) {
  int64_t *firsts, *origins;
  SURE_TRY(scratch(ctx, &firsts, sure_size_add(groups, 1)));
  *offsets = firsts;
  if (count <= SHORT_LIST && groups <= FEW_GROUPS) {
    SURE_TRY(scratch(ctx, &origins, count));
    *order = origins;
    return sort_short_list(ctx, keys, (int)count, origins, groups, firsts);
  }
  SURE_TRY(sort_keys(ctx, keys, count, (uint64_t)groups, order));
  return for_each(ctx, groups + 1, [=] __device__(int64_t group) {
    firsts[group] = partition_point(count, [&](int64_t i) { return keys[i] < (uint64_t)group; });
  });
}

} // namespace sure
