/* Converts channels-last data to planes, by transposing square tiles in registers. */
#include "simd/simd.h"
#include "simd/transpose.h"

/* A tile is TILE x TILE elements. A 32-bit lane holds two 16-bit elements. */
enum { TILE = SURE_VECTOR_BYTES / sizeof(sure_elem), PER_LANE = TILE / SURE_LANES };

SURE_INLINE sure_uvec load_elements(const sure_elem *from, int64_t count) {
  if (count < TILE)
    return (sure_uvec)sure_load_bytes(from, count * (int64_t)sizeof *from);
  sure_uvec v;
  memcpy(&v, from, sizeof v);
  return v;
}

SURE_INLINE void store_elements(sure_elem *to, sure_vec v, int64_t count) {
  if (count < TILE)
    sure_store_bytes(to, (sure_ivec)v, count * (int64_t)sizeof *to);
  else
    memcpy(to, &v, sizeof v);
}

/* Vector `i` of a tile. 16-bit elements are transposed as 32-bit pairs: a lane holds two
 * positions of one channel, and `part` selects the even or the odd channels. */
SURE_INLINE sure_vec load_tile_row(const sure_elem *from, int64_t step, int64_t positions,
                                   int64_t channels, int i, int part) {
  const int64_t p = (int64_t)i * PER_LANE;
  const sure_uvec none = {0};
  const sure_uvec first = p < positions ? load_elements(from + p * step, channels) : none;
  if (PER_LANE == 1)
    return (sure_vec)first;
  const sure_uvec next = p + 1 < positions ? load_elements(from + (p + 1) * step, channels) : none;
  return (sure_vec)(part ? first >> 16 | (next & 0xFFFF0000) : (first & 0xFFFF) | next << 16);
}

SURE_INLINE void transpose_tile(sure_elem *to, int64_t pitch, const sure_elem *from, int64_t step,
                                int64_t positions, int64_t channels) {
  SURE_UNROLL for (int part = 0; part < PER_LANE; part++) {
    sure_vec tile[SURE_LANES];
    SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
      tile[i] = load_tile_row(from, step, positions, channels, i, part);
    }
    sure_transpose(tile);
    SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
      const int64_t c = (int64_t)i * PER_LANE + part;
      if (c < channels)
        store_elements(to + c * pitch, tile[i], positions);
    }
  }
}

/* Three packed channels would fill little of a tile. The compiler vectorises this by permutes. */
static void split_triples(sure_elem *restrict a, sure_elem *restrict b, sure_elem *restrict c,
                          const sure_elem *restrict from, int64_t positions) {
  for (int64_t p = 0; p < positions; p++) {
    a[p] = from[3 * p];
    b[p] = from[3 * p + 1];
    c[p] = from[3 * p + 2];
  }
}

/* to[c * pitch + p] = from[p * step + c]. */
static void transpose(sure_elem *to, int64_t pitch, const sure_elem *from, int64_t step,
                      int64_t positions, int64_t channels) {
  if (channels == 3 && step == 3)
    return split_triples(to, to + pitch, to + 2 * pitch, from, positions);
  /* The last tile of an axis overlaps the one before it, so that it is whole too. */
  const int64_t height = sure_min(TILE, positions), width = sure_min(TILE, channels);
  for (int64_t row = 0; row < positions; row += TILE) {
    for (int64_t column = 0; column < channels; column += TILE) {
      const int64_t p = sure_min(row, positions - height), c = sure_min(column, channels - width);
      if (SURE_LIKELY(height == TILE && width == TILE))
        transpose_tile(to + c * pitch + p, pitch, from + p * step + c, step, TILE, TILE);
      else
        transpose_tile(to + c * pitch + p, pitch, from + p * step + c, step, height, width);
    }
  }
}
