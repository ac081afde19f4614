/* Bilinear and trilinear sampling with zero padding, and its gradients, on the CPU.
 *
 *     value[i, c] = scale[i] * sum over corners e of weight(e, coordinate[i]) * image[corner e, c]
 *
 * `scale` is a modulation mask, an attention weight or 1. bilinear_formulas.h has the weights.
 *
 * sure_bilinear_locate() finds corners and weights, vectorised across samples. The kernels then
 * apply them, vectorised across channels. A kernel of any floating dtype calls the copy for its
 * compute type, SURE_KERNELS(ctx, bilinear, SURE_REAL_DTYPE). */
#ifndef SURE_ALGO_BILINEAR_H
#define SURE_ALGO_BILINEAR_H

#include "algo/bilinear_formulas.h"
#include "runtime/isa.h"
#include "simd/simd.h"

enum { SURE_BILINEAR_BATCH = 96 }; /* A multiple of every vector length. */

/* A sample is inside if -1 <= coordinate < size on every axis, or -1 < coordinate without
 * `includes_minus_one`. Any other, as with a NaN, is 0 and has no gradient. */
typedef struct {
  int axes; /* 2 or 3. */
  sure_int size[SURE_BILINEAR_AXES];
  bool includes_minus_one;
} sure_bilinear_grid;

/* A batch of located samples. */
typedef struct {
  /* 1 + the corner's row-major number, or 0 if it is beyond the edge or the sample is outside. */
  _Alignas(SURE_CACHE_LINE) sure_int cell[SURE_BILINEAR_CORNERS][SURE_BILINEAR_BATCH];
  sure_real weight[SURE_BILINEAR_CORNERS][SURE_BILINEAR_BATCH]; /* Times the scale. */
  sure_real fraction[SURE_BILINEAR_AXES][SURE_BILINEAR_BATCH];
  sure_real scale[SURE_BILINEAR_BATCH], inside[SURE_BILINEAR_BATCH];
  int64_t count;
  int axes;
  /* Whether a 3-D sample has a fraction on axis 0. If none has, four corners are enough: video
   * models often leave the time axis undisplaced. */
  bool trilinear;
} sure_bilinear_samples;

/* Starts a batch of `count` samples, at most SURE_BILINEAR_BATCH. */
SURE_INLINE void sure_bilinear_begin(sure_bilinear_samples *s, sure_bilinear_grid grid,
                                     int64_t count) {
  s->count = count;
  s->axes = grid.axes;
  s->trilinear = false;
}

/* sure_bilinear_locate() where each lane has a grid of its own, with one vector of sizes for each
 * axis. */
SURE_INLINE void sure_bilinear_locate_each(sure_bilinear_samples *s, int axes,
                                           const sure_ivec *size, bool includes_minus_one,
                                           int64_t i, const sure_vec *coordinate, sure_vec scale) {
  const sure_vec zero = sure_splat(0);
  const sure_vec lowest = sure_splat(includes_minus_one ? -1 : SURE_REAL_EPSILON / 2 - 1);
  sure_mask inside = sure_first_lanes(SURE_LANES);
  SURE_UNROLL for (int a = 0; a < axes; a++) {
    inside &= sure_le(lowest, coordinate[a]) & sure_lt(coordinate[a], sure_to_real(size[a]));
  }
  sure_vec weight[SURE_BILINEAR_CORNERS];
  sure_uvec cell[SURE_BILINEAR_CORNERS];
  sure_mask exists[SURE_BILINEAR_CORNERS];
  weight[0] = sure_select(inside, scale, zero);
  cell[0] = (sure_uvec){0};
  exists[0] = inside;
  sure_store_real(s->scale + i, weight[0]);
  sure_store_real(s->inside + i, sure_select(inside, sure_splat(1), zero));
  SURE_UNROLL for (int a = 0; a < axes; a++) {
    const sure_vec finite = sure_select(inside, coordinate[a], zero);
    const sure_vec whole = sure_floor(finite), fraction = finite - whole;
    const sure_ivec low = sure_to_int(whole);
    const sure_mask has_low = sure_le(zero, whole);
    const sure_mask has_high = sure_lt_int(low, size[a] - 1);
    sure_store_real(s->fraction[a] + i, fraction);
    if (axes == 3 && a == 0)
      s->trilinear |= sure_bits(sure_lt(zero, fraction)) != 0;
    /* Each corner found so far splits into a low and a high one on this axis. */
    SURE_UNROLL for (int e = (2 << a) - 2; e >= 0; e -= 2) {
      cell[e] = cell[e / 2] * (sure_uvec)size[a] + (sure_uvec)low;
      cell[e + 1] = cell[e] + 1;
      weight[e + 1] = weight[e / 2] * fraction;
      weight[e] = weight[e / 2] * (1 - fraction);
      exists[e + 1] = exists[e / 2] & has_high;
      exists[e] = exists[e / 2] & has_low;
    }
  }
  SURE_UNROLL for (int e = 0; e < 1 << axes; e++) {
    sure_store_int(s->cell[e] + i,
                   sure_select_int(exists[e], (sure_ivec)(cell[e] + 1), sure_splat_int(0)));
    sure_store_real(s->weight[e] + i, weight[e]);
  }
}

/* Locates the vector of samples from i on, given one vector of coordinates for each axis. It is
 * inline so that the caller's coordinates stay in registers; `grid.axes` should be a constant.
 * Any coordinate is safe: it is tested here, and later passes use only the cells that this stores.
 */
SURE_INLINE void sure_bilinear_locate(sure_bilinear_samples *s, sure_bilinear_grid grid, int64_t i,
                                      const sure_vec *coordinate, sure_vec scale) {
  sure_ivec size[SURE_BILINEAR_AXES];
  SURE_UNROLL for (int a = 0; a < grid.axes; a++) size[a] = sure_splat_int(grid.size[a]);
  sure_bilinear_locate_each(s, grid.axes, size, grid.includes_minus_one, i, coordinate, scale);
}

/* For the vector of samples from i on: dCoordinate on axis a, or dScale if a is `axes`. dots[e] is
 * the sum over channels of dValues times the image at corner e. */
SURE_INLINE sure_vec sure_bilinear_coordinate_grad(const sure_bilinear_samples *s, int64_t i,
                                                   const sure_vec *dots, int axes, int a) {
  sure_vec fraction[SURE_BILINEAR_AXES];
  SURE_UNROLL for (int b = 0; b < axes; b++) fraction[b] = sure_load_real(s->fraction[b] + i);
  sure_vec grad = sure_bilinear_derivative(dots, fraction, axes, a);
  if (a < axes)
    grad *= sure_load_real(s->scale + i);
  return sure_select(sure_lt(sure_splat(0), sure_load_real(s->inside + i)), grad, sure_splat(0));
}

typedef struct {
  /* [1 + cells, channels], contiguous. The first row stands for the padding, so that no loop tests
   * for an edge. It must hold zeros to be read, and collects garbage when added to. */
  sure_real *image;
  sure_real *values;    /* A row of `channels` for each sample. */
  int64_t channels;     /* Whole vectors, or a power of two below one. */
  int64_t value_stride; /* Between rows of `values`. */
} sure_bilinear_buffers;

typedef struct {
  /* Fills `values` from `image`. */
  void (*gather)(const sure_bilinear_samples *samples, sure_bilinear_buffers buffers);
  /* The adjoint: given dValues in `values`, adds dImage to `image`. */
  void (*scatter_add)(const sure_bilinear_samples *samples, sure_bilinear_buffers buffers);
  /* Given dValues in `values`, adds dCoordinate on axis a to row a of `grads`, and dScale to the
   * row after those. The rows are `grad_stride` apart, and padded to whole vectors. With
   * `also_gather`, it leaves in `values` what gather() would, from the same loads. */
  void (*add_coordinate_grads)(const sure_bilinear_samples *samples, sure_bilinear_buffers buffers,
                               sure_real *grads, int64_t grad_stride, bool also_gather);
} sure_bilinear_kernels;

extern sure_variants sure_bilinear_variants;

#endif
