/* A stable counting sort of each tap's links by tile. */
#include "ops/sparse_conv/cpu/tiles.h"

#include <string.h>

#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { TILE_BYTES = 256 << 10, LEAST_SHIFT = 6, MOST_SHIFT = 11, ITEMS_PER_THREAD = 4 };
enum { LINKS_PER_POLL = 1 << 20 };

int sure_tile_shift(const sure_context *ctx, int64_t rows, int64_t row_bytes, int64_t parts) {
  const int64_t items = ctx->threads > 1 ? ctx->threads * (int64_t)ITEMS_PER_THREAD : 1;
  int shift = MOST_SHIFT;
  while (shift > LEAST_SHIFT &&
         (row_bytes << shift > TILE_BYTES || ((rows >> shift) + 1) * parts < items))
    shift--;
  return shift;
}

typedef struct {
  sure_context *ctx;
  const sure_links *links;
  const sure_link_tiles *tiles;
} tile_job;

/* Links between sorted voxels are in order already. Then each tile starts at a binary search. */
static bool copy_if_sorted(const tile_job *job, int32_t first, int32_t end, int32_t *starts) {
  const int32_t *source = job->links->source, *target = job->links->target;
  const int shift = job->tiles->shift;
  int falls = 0;
  for (int64_t e = first + (int64_t)1; e < end; e++)
    falls |= target[e] >> shift < target[e - 1] >> shift;
  if (falls)
    return false;
  sure_link *links = job->tiles->links;
  for (int64_t e = first; e < end; e++)
    links[e] = (sure_link){source[e], target[e]};
  for (int64_t tile = 0; tile <= job->tiles->count; tile++) {
    for (int32_t count = end - first; count > 0; count /= 2)
      first += target[first + count / 2] >> shift < tile ? count - count / 2 : 0;
    starts[tile] = first;
  }
  return true;
}

static void sort_by_tile(const tile_job *job, int32_t first, int32_t end, int32_t *starts,
                         int worker) {
  const int32_t *source = job->links->source, *target = job->links->target;
  const int shift = job->tiles->shift;
  sure_link *links = job->tiles->links;
  memset(starts, 0, (size_t)(job->tiles->count + 1) * sizeof *starts);
  for (int64_t e = first; e < end; e++)
    starts[target[e] >> shift]++;
  starts[0] += first;
  for (int64_t tile = 1; tile <= job->tiles->count; tile++)
    starts[tile] += starts[tile - 1];
  /* Filling from the back moves each entry from its tile's end to its start. */
  for (int64_t e = end - (int64_t)1; e >= first; e--) {
    links[--starts[target[e] >> shift]] = (sure_link){source[e], target[e]};
    if ((e + 1) % LINKS_PER_POLL == 0 && sure_cancelled(job->ctx, worker))
      return;
  }
}

static void tile_taps(const void *arg, int64_t begin, int64_t end, int worker) {
  const tile_job *job = arg;
  const int32_t *ptr = job->links->ptr;
  for (int64_t tap = begin; tap < end; tap++) {
    int32_t *starts = job->tiles->starts + tap * (job->tiles->count + 1);
    if (!copy_if_sorted(job, ptr[tap], ptr[tap + 1], starts))
      sort_by_tile(job, ptr[tap], ptr[tap + 1], starts, worker);
  }
}

sure_status sure_tile_links(sure_context *ctx, const sure_links *links, int64_t rows, int shift,
                            sure_link_tiles *tiles) {
  *tiles = (sure_link_tiles){.count = sure_ceil_div(rows, INT64_C(1) << shift), .shift = shift};
  SURE_TRY(SURE_SCRATCH(ctx, tiles->links, links->count));
  SURE_TRY(SURE_SCRATCH(ctx, tiles->starts, links->taps * (tiles->count + 1)));
  const tile_job job = {ctx, links, tiles};
  const int64_t tap_ns = 2 * links->count / sure_max(links->taps, 1) + 10 * tiles->count;
  return sure_parallel_for(ctx, links->taps, (double)tap_ns, tile_taps, &job);
}
