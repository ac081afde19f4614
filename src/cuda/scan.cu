/* An exclusive prefix sum in one launch. Each block sums its tile, publishes that, adds up what the
 * tiles before it have published, and scans. Tiles are handed out in the order in which blocks
 * start, so a block waits only for ones that are running. */
#include "cuda/backend.cuh"

namespace sure {
namespace {

constexpr int PER_THREAD = 8, ROUND = PER_THREAD * BLOCK;

struct scan_job {
  int64_t *values, count, tile_size, tiles;
  device_state *state;
  uint64_t launch; /* Marks a sum as this kernel's, so that none need be cleared. */

  SURE_DEVICE int64_t take_tile() const {
    __shared__ int64_t tile;
    if (threadIdx.x == 0) {
      tile = atomic_add((int64_t *)&state->blocks_done, 1);
      if (tile == tiles - 1)
        atomic_exchange(&state->blocks_done, 0);
    }
    __syncthreads();
    return tile;
  }

  SURE_DEVICE int64_t sum_before(int64_t tile, int64_t first, int64_t end) const {
    int64_t sum = 0;
    for (int64_t i = first + threadIdx.x; i < end; i += BLOCK)
      sum += values[i];
    sum = block_reduce(sum, plus());
    if (threadIdx.x == 0) {
      publish(&state->scan_tiles[tile].sum, sum);
      __threadfence();
      publish(&state->scan_tiles[tile].launch, launch);
    }
    sum = 0;
    for (int64_t earlier = threadIdx.x; earlier < tile; earlier += BLOCK) {
      while (read_published(&state->scan_tiles[earlier].launch) != launch) {
      }
      __threadfence();
      sum += read_published(&state->scan_tiles[earlier].sum);
    }
    return block_reduce(sum, plus());
  }

  SURE_DEVICE void operator()(int64_t) const {
    const int64_t tile = tiles > 1 ? take_tile() : 0;
    const int64_t first = tile * tile_size, end = sure_min(first + tile_size, count);
    int64_t before = tiles > 1 ? sum_before(tile, first, end) : 0;
    for (int64_t round = first; round < end; round += ROUND) {
      const int64_t start = round + threadIdx.x * PER_THREAD;
      int64_t own[PER_THREAD], sum = 0, total;
      SURE_UNROLL for (int i = 0; i < PER_THREAD; i++) {
        own[i] = start + i < end ? values[start + i] : 0;
        sum += own[i];
      }
      sum = before + block_exclusive_sum(sum, &total);
      SURE_UNROLL for (int i = 0; i < PER_THREAD; i++) {
        if (start + i < end)
          values[start + i] = sum;
        sum += own[i];
      }
      before += total;
    }
    if (tile == tiles - 1 && threadIdx.x == 0)
      values[count] = before;
  }
};

} // namespace

sure_status exclusive_sum(sure_context *ctx, int64_t *values, int64_t count) {
  const int64_t tile_size = ROUND * sure_max(sure_ceil_div(count, ROUND * MAX_SCAN_TILES), 1);
  scan_job job = {values, count, tile_size, sure_max(sure_ceil_div(count, tile_size), 1)};
  if (job.tiles > 1)
    SURE_TRY(find_state(ctx, &job.state));
  SURE_TRY(launch_checks(ctx));
  job.launch = ctx->gpu->next_launch;
  return for_each_block(ctx, job.tiles, job);
}

} // namespace sure
