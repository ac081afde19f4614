/* The FPS distance update and argmax, on blocks of BLOCK points. A block is a structure of
 * arrays, [1 + width][BLOCK]: each point's squared distance to its nearest sample, then its
 * coordinates. */
#include "simd/simd.h"
#include "simd/transpose.h"

enum {
  BLOCK = SURE_LANES == 16 ? 64 : 8 * SURE_LANES,
  VECTORS = BLOCK / SURE_LANES,
};

/* The distance of a slot that holds no point, which therefore never wins. */
#define EMPTY_SLOT ((sure_real)(-1))

SURE_INLINE int64_t block_length(int64_t width) { return (width + 1) * BLOCK; }

/* Transposes `count` rows of at least SURE_LANES coordinates to [width][BLOCK], a square of vectors
 * at a time. The last square of a row overlaps the one before. */
static void transpose_rows(sure_real *to, const sure_real *rows, int64_t count, int64_t width) {
  for (int64_t first = 0; first < BLOCK; first += SURE_LANES) {
    for (int64_t next = 0; next < width; next += SURE_LANES) {
      const int64_t a = sure_min(next, width - SURE_LANES);
      sure_vec square[SURE_LANES];
      SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) square[i] =
          first + i < count ? sure_load_real(rows + (first + i) * width + a) : sure_splat(0);
      sure_transpose(square);
      SURE_UNROLL for (int i = 0; i < SURE_LANES; i++)
          sure_store_real(to + (a + i) * BLOCK + first, square[i]);
    }
  }
}

/* Fills a block with `count` points. Coordinate a of point i is `from[i * step + a * stride]`. */
SURE_INLINE void fill_block(sure_real *restrict block, const sure_real *restrict from, int64_t step,
                            int64_t stride, int64_t count, int64_t width) {
  for (int64_t i = 0; i < BLOCK; i++)
    block[i] = i < count ? SURE_REAL_TOP : EMPTY_SLOT;
  if (stride == 1 && step == width && width >= SURE_LANES) {
    transpose_rows(block + BLOCK, from, count, width);
    return;
  }
  for (int64_t a = 0; a < width; a++) {
    sure_real *row = block + (a + 1) * BLOCK;
    for (int64_t i = 0; count < BLOCK && i < BLOCK; i += SURE_LANES)
      sure_store_real(row + i, sure_splat(0));
    for (int64_t i = 0; i < count; i++)
      row[i] = from[i * step + a * stride];
  }
}

/* distance = min(distance, |x - sample|^2) over a block. Returns each lane's maximum. */
SURE_INLINE sure_vec update_block(sure_real *restrict block, const sure_real *restrict sample,
                                  int64_t width) {
  sure_vec sum[VECTORS];
  SURE_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
    const sure_vec diff = sample[0] - sure_load_real(block + BLOCK + v * SURE_LANES);
    sum[v] = diff * diff;
  }
  for (int64_t a = 1; a < width; a++) {
    SURE_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
      const sure_vec diff = sample[a] - sure_load_real(block + (a + 1) * BLOCK + v * SURE_LANES);
      sum[v] += diff * diff;
    }
  }
  SURE_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
    sum[v] = sure_vmin(sum[v], sure_load_real(block + v * SURE_LANES));
    sure_store_real(block + v * SURE_LANES, sum[v]);
  }
  SURE_UNROLL for (int step = VECTORS / 2; step > 0; step /= 2) {
    SURE_UNROLL for (int v = 0; v < step; v++) sum[v] = sure_vmax(sum[v], sum[v + step]);
  }
  return sum[0];
}

/* The first slot of the block that is at `distance`. There is one, unless another thread has put
 * a NaN in the points since they were checked. */
SURE_INLINE int64_t first_slot_at(const sure_real *block, sure_vec distance) {
  uint64_t slots = 0;
  SURE_UNROLL for (int64_t v = 0; v < VECTORS; v++) {
    const sure_mask equal = sure_eq(sure_load_real(block + v * SURE_LANES), distance);
    slots |= (uint64_t)sure_bits(equal) << (v * SURE_LANES);
  }
  return slots ? __builtin_ctzll(slots) : 0;
}

/* A point, counted from its cloud's first row, and its distance. */
typedef struct {
  sure_real distance;
  int64_t row;
} candidate;

/* Updates blocks [begin, end), which hold the cloud in row order, and returns their farthest
 * point. The loop tracks only the best block of each lane, and the slot is found afterwards. */
SURE_INLINE candidate scan_blocks(sure_real *restrict blocks, int64_t begin, int64_t end,
                                  const sure_real *restrict sample, int64_t width) {
  sure_vec best = sure_splat(0);
  sure_ivec best_block = sure_splat_int((sure_int)begin), number = best_block;
  for (int64_t b = begin; b < end; b++, number += 1) {
    const sure_vec greatest = update_block(blocks + b * block_length(width), sample, width);
    best_block = sure_select_int(sure_lt(best, greatest), number, best_block);
    best = sure_vmax(best, greatest);
  }
  const sure_vec top = sure_fold_max(best);
  const int64_t b =
      sure_fold_min_int(sure_select_int(sure_eq(best, top), best_block, number - 1))[0];
  return (candidate){top[0], b * BLOCK + first_slot_at(blocks + b * block_length(width), top)};
}
