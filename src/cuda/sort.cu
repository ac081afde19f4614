/* An exclusive prefix sum (reduce, then scan), and a stable LSD radix sort. Each pass of the
 * sort takes 8 bits: a histogram per tile, a prefix sum of the histograms, and a scatter. */
#include "cuda/arrays.cuh"

namespace sure {
namespace {

constexpr int PER_THREAD = 8, TILE = PER_THREAD * BLOCK;
constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, WARPS = BLOCK / WARP;
static_assert(DIGITS == BLOCK, "each thread looks after one digit");

SURE_DEVICE int64_t thread_sum(const int64_t *values, int64_t first, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = first; i < sure_min(first + PER_THREAD, count); i++)
    sum += values[i];
  return sum;
}

sure_status sum_tiles(sure_context *ctx, const int64_t *values, int64_t count, int64_t *sums) {
  return for_each_block(ctx, sure_ceil_div(count, TILE), [=] __device__(int64_t tile) {
    const int64_t first = tile * TILE + threadIdx.x * PER_THREAD;
    const int64_t sum = block_reduce(thread_sum(values, first, count), plus());
    if (threadIdx.x == 0)
      sums[tile] = sum;
  });
}

/* `starts` has the sum before each tile, or is null if there is only one. */
sure_status scan_tiles(sure_context *ctx, int64_t *values, int64_t count, int64_t tiles,
                       const int64_t *starts) {
  return for_each_block(ctx, tiles, [=] __device__(int64_t tile) {
    const int64_t first = tile * TILE + threadIdx.x * PER_THREAD, start = starts ? starts[tile] : 0;
    int64_t total, sum = start + block_exclusive_sum(thread_sum(values, first, count), &total);
    for (int64_t i = first; i < sure_min(first + PER_THREAD, count); i++) {
      const int64_t value = values[i];
      values[i] = sum;
      sum += value;
    }
    if (tile == tiles - 1 && threadIdx.x == 0)
      values[count] = start + total;
  });
}

struct radix_pass {
  uint64_t *keys, *sorted_keys;
  int64_t *order, *sorted_order;
  int64_t *starts; /* [digit][tile]: first the counts, then where those keys go. */
  int64_t count, tiles;
  int shift, bits;

  SURE_DEVICE int digit_of(uint64_t key) const { return (int)(key >> shift) & (DIGITS - 1); }
};

sure_status count_digits(sure_context *ctx, const radix_pass &job) {
  return for_each_block(ctx, job.tiles, [=] __device__(int64_t tile) {
    __shared__ int counts[DIGITS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    const int64_t end = sure_min((tile + 1) * TILE, job.count);
    for (int64_t i = tile * TILE + threadIdx.x; i < end; i += BLOCK)
      atomic_add(&counts[job.digit_of(job.keys[i])], 1);
    __syncthreads();
    job.starts[threadIdx.x * job.tiles + tile] = counts[threadIdx.x];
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

/* Each warp owns a run of the tile, and places it 32 keys at a time, in order. */
SURE_DEVICE void scatter_tile(const radix_pass &job, int64_t tile) {
  __shared__ int cursors[WARPS][DIGITS]; /* Counted from the digit's start. */
  __shared__ int64_t starts[DIGITS];
  const int64_t first = tile * TILE + warp_id() * (TILE / WARPS);
  const int64_t end = sure_min(first + TILE / WARPS, job.count);
  int *cursor = cursors[warp_id()];
  for (int warp = 0; warp < WARPS; warp++)
    cursors[warp][threadIdx.x] = 0;
  starts[threadIdx.x] = job.starts[threadIdx.x * job.tiles + tile];
  __syncthreads();
  for (int64_t i = first + lane_id(); i < end; i += WARP)
    atomic_add(&cursor[job.digit_of(job.keys[i])], 1);
  __syncthreads();
  for (int warp = 0, before = 0; warp < WARPS; warp++) {
    const int count = cursors[warp][threadIdx.x];
    cursors[warp][threadIdx.x] = before;
    before += count;
  }
  __syncthreads();

  for (int64_t round = first; round < end; round += WARP) {
    const int64_t i = round + lane_id();
    const uint64_t key = i < end ? job.keys[i] : 0;
    const int digit = job.digit_of(key);
    const unsigned peers = match_digit(digit, job.bits, i < end);
    const int rank = __popc(peers & lanes_below());
    if (i < end) {
      const int64_t to = starts[digit] + cursor[digit] + rank;
      job.sorted_keys[to] = key;
      job.sorted_order[to] = job.shift == 0 ? i : job.order[i];
    }
    __syncwarp();
    if (i < end && rank == 0)
      cursor[digit] += __popc(peers);
    __syncwarp();
  }
}

sure_status run_pass(sure_context *ctx, const radix_pass &job) {
  SURE_TRY(count_digits(ctx, job));
  SURE_TRY(exclusive_sum(ctx, job.starts, DIGITS * job.tiles));
  return for_each_block(ctx, job.tiles, [=] __device__(int64_t tile) { scatter_tile(job, tile); });
}

} // namespace

sure_status exclusive_sum(sure_context *ctx, int64_t *values, int64_t count) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t tiles = sure_max(sure_ceil_div(count, TILE), 1);
  int64_t *starts = nullptr;
  if (tiles > 1) {
    SURE_TRY(scratch(ctx, &starts, tiles + 1));
    SURE_TRY(sum_tiles(ctx, values, count, starts));
    SURE_TRY(exclusive_sum(ctx, starts, tiles));
  }
  return scan_tiles(ctx, values, count, tiles, starts);
}

sure_status sort_keys(sure_context *ctx, uint64_t *keys, int64_t count, uint64_t greatest,
                      const int64_t **order) {
  const int bits = 64 - __builtin_clzll(greatest | 1);
  const int passes = (bits + DIGIT_BITS - 1) / DIGIT_BITS;
  int64_t *orders[2] = {};
  SURE_TRY(scratch(ctx, &orders[passes % 2], count));
  *order = orders[passes % 2];
  if (count == 0)
    return SURE_OK;

  SURE_SCRATCH_SCOPE(ctx);
  const int64_t tiles = sure_ceil_div(count, TILE);
  uint64_t *spare_keys;
  int64_t *starts;
  SURE_TRY(scratch(ctx, &spare_keys, count));
  SURE_TRY(scratch(ctx, &starts, DIGITS * tiles + 1));
  if (passes > 1)
    SURE_TRY(scratch(ctx, &orders[1 - passes % 2], count));
  for (int i = 0; i < passes; i++) {
    const int shift = i * DIGIT_BITS;
    SURE_TRY(run_pass(ctx, {i % 2 ? spare_keys : keys, i % 2 ? keys : spare_keys, orders[i % 2],
                            orders[1 - i % 2], starts, count, tiles, shift,
                            (int)sure_min(DIGIT_BITS, bits - shift)}));
  }
  return for_each(ctx, passes % 2 ? count : 0,
                  [=] __device__(int64_t i) { keys[i] = spare_keys[i]; });
}

sure_status group_by_key(sure_context *ctx, uint64_t *keys, int64_t count, int64_t groups,
                         const int64_t **offsets, const int64_t **order) {
  int64_t *firsts;
  SURE_TRY(scratch(ctx, &firsts, sure_size_add(groups, 1)));
  *offsets = firsts;
  SURE_TRY(sort_keys(ctx, keys, count, (uint64_t)groups, order));
  return for_each(ctx, groups + 1, [=] __device__(int64_t group) {
    firsts[group] = partition_point(count, [&](int64_t i) { return keys[i] < (uint64_t)group; });
  });
}

} // namespace sure
