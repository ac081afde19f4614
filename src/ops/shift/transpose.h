/* Turns channels-last elements into planes, a register tile at a time. */
#ifndef SURE_OPS_SHIFT_TRANSPOSE_H
#define SURE_OPS_SHIFT_TRANSPOSE_H

#include "core/simd.h"

/* Lane i is lane `from[i]` of `a` followed by `b`. One instruction or two, if `from` is constant.
 */
SURE_INLINE sure_vec shuffle_pair(sure_vec a, sure_vec b, sure_ivec from) {
#ifdef __clang__
  sure_vec result = {0};
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
    const sure_int lane = from[i] & (SURE_LANES - 1);
    result[i] = from[i] < SURE_LANES ? a[lane] : b[lane];
  }
  return result;
#else
  return __builtin_shuffle(a, b, from);
#endif
}

/* Swaps the off-diagonal blocks of each square of 2 * `step` lanes a side. */
SURE_INLINE void swap_blocks(sure_vec tile[SURE_LANES], int step) {
  if (step >= SURE_LANES)
    return;
  const sure_ivec lane = sure_iota(), from = lane + (lane & step) / step * (SURE_LANES - step);
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
    if (i & step)
      continue;
    const sure_vec a = tile[i], b = tile[(i + step) % SURE_LANES];
    tile[i] = shuffle_pair(a, b, from);
    tile[(i + step) % SURE_LANES] = shuffle_pair(a, b, from + step);
  }
}

/* Whole vectors of 16-bit elements move as bits, since rounding them back costs more than the rest.
 */
SURE_INLINE sure_vec load_lanes(const sure_elem *from, int64_t n, bool whole) {
  if (!whole || sizeof(sure_elem) == sizeof(sure_real))
    return sure_load_strided(from, 1, n);
  sure_elem_vec bits;
  memcpy(&bits, from, sizeof bits);
  return (sure_vec) __builtin_convertvector(bits, sure_ivec);
}

SURE_INLINE void store_lanes(sure_elem *to, sure_vec v, int64_t n, bool whole) {
  if (!whole || sizeof(sure_elem) == sizeof(sure_real)) {
    sure_store_strided(to, 1, v, n);
    return;
  }
  const sure_elem_vec bits = __builtin_convertvector((sure_ivec)v, sure_elem_vec);
  memcpy(to, &bits, sizeof bits);
}

SURE_INLINE void transpose_tile(sure_elem *to, int64_t pitch, const sure_elem *from, int64_t step,
                                int64_t positions, int64_t channels) {
  const bool whole = positions == SURE_LANES && channels == SURE_LANES;
  sure_vec tile[SURE_LANES];
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) {
    tile[i] = i < positions ? load_lanes(from + i * step, channels, whole) : sure_splat(0);
  }
  swap_blocks(tile, 1);
  swap_blocks(tile, 2);
  swap_blocks(tile, 4);
  swap_blocks(tile, 8);
  SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) {
    if (c < channels)
      store_lanes(to + c * pitch, tile[c], positions, whole);
  }
}

/* to[c * pitch + p] = from[p * step + c]. */
static void transpose(sure_elem *to, int64_t pitch, const sure_elem *from, int64_t step,
                      int64_t positions, int64_t channels) {
  /* The last tile of an axis overlaps the one before it, so that it is whole too. */
  const int64_t tall = sure_min(SURE_LANES, positions), wide = sure_min(SURE_LANES, channels);
  for (int64_t row = 0; row < positions; row += SURE_LANES) {
    for (int64_t column = 0; column < channels; column += SURE_LANES) {
      const int64_t p = sure_min(row, positions - tall), c = sure_min(column, channels - wide);
      if (SURE_LIKELY(tall == SURE_LANES && wide == SURE_LANES))
        transpose_tile(to + c * pitch + p, pitch, from + p * step + c, step, SURE_LANES,
                       SURE_LANES);
      else
        transpose_tile(to + c * pitch + p, pitch, from + p * step + c, step, tall, wide);
    }
  }
}

#endif
