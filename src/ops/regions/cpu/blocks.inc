/* The kernels keep a block of channels in the vector lanes, so a pixel or a bin is one cache line.
 * This file transposes between that layout and the tensors'. Part of roi.c. */
#include "simd/simd.h"
#include "simd/transpose.h"

enum { BLOCK = SURE_CACHE_LINE / sizeof(sure_real), VECTORS = BLOCK / SURE_LANES };

typedef struct {
  sure_vec of[VECTORS];
} block;

/* Runs of elements in up to BLOCK channels. */
typedef struct {
  sure_elem *data;
  int64_t channels, channel_stride, stride;
} planes;

SURE_INLINE planes planes_from(planes p, int64_t offset) {
  p.data += offset;
  return p;
}

/* Fills `count` blocks, and may overwrite the rest of their last SURE_LANES. The lanes of channels
 * that do not exist are 0, or copies. */
static void load_blocks(planes from, int64_t count, block *to) {
  if (from.channels == 1) { /* As in a mask, where a transpose would move mostly zeros. */
    for (int64_t i = 0; i < count; i++)
      for (int v = 0; v < VECTORS; v++)
        to[i].of[v] = sure_splat(sure_get(from.data + i * from.stride));
    return;
  }
  for (int v = 0; v < VECTORS; v++) {
    const int64_t channels = sure_max(0, sure_min(from.channels - v * SURE_LANES, SURE_LANES));
    const sure_elem *data = from.data + (channels ? v * SURE_LANES * from.channel_stride : 0);
    if (from.stride != 1 || channels == 0) {
      for (int64_t i = 0; i < count; i++)
        to[i].of[v] = sure_load_strided(data + i * from.stride, from.channel_stride, channels);
      continue;
    }
    for (int64_t i = 0; i < count; i += SURE_LANES) {
      sure_vec square[SURE_LANES];
      if (channels == SURE_LANES && count - i >= SURE_LANES) {
        SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) {
          square[c] = sure_load(data + c * from.channel_stride + i);
        }
      } else {
        sure_vec rows[SURE_LANES] = {0};
        for (int64_t c = 0; c < channels; c++)
          rows[c] =
              sure_load_n(data + c * from.channel_stride + i, sure_min(count - i, SURE_LANES));
        SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) square[c] = rows[c];
      }
      sure_transpose(square);
      SURE_UNROLL for (int k = 0; k < SURE_LANES; k++) to[i + k].of[v] = square[k];
    }
  }
}

/* Transposes vector v of SURE_LANES blocks, so that each of `rows` is a channel. */
static void transpose_blocks(const block *from, int v, sure_vec rows[SURE_LANES]) {
  sure_vec square[SURE_LANES];
  SURE_UNROLL for (int k = 0; k < SURE_LANES; k++) square[k] = from[k].of[v];
  sure_transpose(square);
  SURE_UNROLL for (int c = 0; c < SURE_LANES; c++) rows[c] = square[c];
}

/* The inverse of load_blocks(), for a stride of 1. It may read the rest of the last SURE_LANES. */
static void store_blocks(const block *from, int64_t count, planes to) {
  for (int v = 0; v * SURE_LANES < to.channels; v++) {
    const int64_t channels = sure_min(to.channels - v * SURE_LANES, SURE_LANES);
    for (int64_t i = 0; i < count; i += SURE_LANES) {
      sure_vec rows[SURE_LANES];
      transpose_blocks(from + i, v, rows);
      sure_elem *row = to.data + v * SURE_LANES * to.channel_stride + i;
      for (int64_t c = 0; c < channels; c++)
        sure_store_strided(row + c * to.channel_stride, 1, rows[c],
                           sure_min(count - i, SURE_LANES));
    }
  }
}

/* The same for blocks that hold the bits of sure_int. */
static void store_index_blocks(const block *from, int64_t count, int32_t *to, int64_t channels,
                               int64_t channel_stride) {
  typedef int32_t narrow __attribute__((vector_size(SURE_LANES * sizeof(int32_t))));
  for (int v = 0; v * SURE_LANES < channels; v++) {
    for (int64_t i = 0; i < count; i += SURE_LANES) {
      sure_vec rows[SURE_LANES];
      transpose_blocks(from + i, v, rows);
      for (int64_t c = v * SURE_LANES; c < sure_min(channels, (v + 1) * SURE_LANES); c++) {
        union {
          sure_ivec whole;
          narrow low;
        } indices = {{0}};
        indices.low = __builtin_convertvector((sure_ivec)rows[c % SURE_LANES], narrow);
        sure_store_bytes(to + c * channel_stride + i, indices.whole,
                         sure_min(count - i, SURE_LANES) * (int64_t)sizeof *to);
      }
    }
  }
}
