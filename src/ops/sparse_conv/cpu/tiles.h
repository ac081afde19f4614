/* Links grouped by tile, where a tile is a run of target rows that one thread owns. */
#ifndef SURE_OPS_SPARSE_CONV_CPU_TILES_H
#define SURE_OPS_SPARSE_CONV_CPU_TILES_H

#include "ops/sparse_conv/kernels.h"

typedef struct {
  int32_t source, target;
} sure_link;

/* Tile i has the rows [i << shift, (i + 1) << shift). Within a tile and tap, links keep their
 * order, so no sum depends on the size of the tiles. */
typedef struct {
  sure_link *links;
  int32_t *starts; /* [taps][count + 1]. */
  int64_t count;
  int shift;
} sure_link_tiles;

/* Cuts `rows` target rows into tiles of 2^shift. The arrays are scratch memory. */
SURE_MUST_CHECK sure_status sure_tile_links(sure_context *ctx, const sure_links *links,
                                            int64_t rows, int shift, sure_link_tiles *tiles);

/* The links of a tile and tap are [bounds[0], bounds[1]) of `tiles->links`. */
SURE_INLINE const int32_t *sure_tile_bounds(const sure_link_tiles *tiles, int64_t tile,
                                            int64_t tap) {
  return tiles->starts + tap * (tiles->count + 1) + tile;
}

/* The largest shift for which a tile of rows of `row_bytes` stays in the L2 cache, and each thread
 * gets a few of the tiles, of which each makes `parts` work items. */
int sure_tile_shift(const sure_context *ctx, int64_t rows, int64_t row_bytes, int64_t parts);

#endif
