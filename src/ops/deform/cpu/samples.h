/* One tap of one tile: where its samples fall, their values, and their derivatives.
 *
 * Cells and weights are worked out across positions, and then used across channels. A corner beyond
 * the edge, like every corner of an outside sample, is cell 0 of its plane: zeros to read, and a
 * place to write that nobody reads. */
#ifndef SURE_OPS_DEFORM_CPU_SAMPLES_H
#define SURE_OPS_DEFORM_CPU_SAMPLES_H

#include "ops/deform/cpu/maps.h"

enum { CORNERS = 1 << SURE_DEFORM_AXES };

/* The top bit of a corner's number is its side on axis 0. */
typedef struct {
  _Alignas(SURE_CACHE_LINE) sure_int origin[SURE_DEFORM_AXES][TILE];
  sure_int cell[CORNERS][TILE];
  sure_real weight[CORNERS][TILE]; /* The mask is included. */
  sure_real fraction[SURE_DEFORM_AXES][TILE], mask[TILE], inside[TILE];
  span at;
  /* How many corners have weight. Video models often leave the time axis undisplaced. */
  int weighted_corners;
} tile_samples;

static void start_tile(const sure_deform_problem *problem, span at, tile_samples *s) {
  s->at = at;
  int64_t position[SURE_DEFORM_AXES], rest = at.first;
  for (int a = problem->axes - 1; a >= 0; a--) {
    position[a] = rest % problem->axis[a].out;
    rest /= problem->axis[a].out;
  }
  for (int64_t p = 0; p < sure_round_up(at.count, SURE_LANES); p++) {
    for (int a = 0; a < problem->axes; a++)
      s->origin[a][p] = (sure_int)sure_deform_origin(&problem->axis[a], position[a]);
    for (int a = problem->axes - 1; a >= 0 && ++position[a] == problem->axis[a].out; a--)
      position[a] = 0;
  }
}

SURE_INLINE void locate_on_axes(const sure_deform_problem *problem, const sure_real *const *offsets,
                                const sure_real *mask, int64_t tap, tile_samples *s, int axes) {
  sure_int reach[SURE_DEFORM_AXES], size[SURE_DEFORM_AXES];
  SURE_UNROLL for (int a = axes - 1; a >= 0; a--) {
    reach[a] = (sure_int)(tap % problem->axis[a].kernel * problem->axis[a].dilation);
    size[a] = (sure_int)problem->axis[a].size;
    tap /= problem->axis[a].kernel;
  }
  const sure_vec zero = sure_splat(0);
  const sure_vec rim = sure_splat(problem->rim == SURE_RIM_INSIDE ? -1 : SURE_REAL_EPSILON / 2 - 1);
  const int64_t count = s->at.count;
  unsigned between_planes = 0;
  for (int64_t p = 0; p < count; p += SURE_LANES) {
    sure_vec coordinate[SURE_DEFORM_AXES];
    sure_mask inside = sure_first_lanes(SURE_LANES);
    SURE_UNROLL for (int a = 0; a < axes; a++) {
      coordinate[a] = sure_to_real(sure_load_int(s->origin[a] + p) + reach[a]) +
                      load_rest(offsets[a], p, count);
      inside &=
          sure_le(rim, coordinate[a]) & sure_lt(coordinate[a], sure_splat((sure_real)size[a]));
    }
    /* Each axis doubles the corners. */
    sure_vec weight[CORNERS];
    sure_uvec cell[CORNERS];
    sure_mask exists[CORNERS];
    weight[0] = sure_select(inside, mask ? load_rest(mask, p, count) : sure_splat(1), zero);
    cell[0] = (sure_uvec){0};
    exists[0] = inside;
    sure_store_real(s->mask + p, weight[0]);
    sure_store_real(s->inside + p, sure_select(inside, sure_splat(1), zero));
    SURE_UNROLL for (int a = 0; a < axes; a++) {
      const sure_vec safe = sure_select(inside, coordinate[a], zero);
      const sure_vec whole = sure_floor(safe), fraction = safe - whole;
      const sure_ivec low = sure_to_int(whole);
      const sure_mask has_low = sure_le(zero, whole);
      const sure_mask has_high = sure_lt_int(low, sure_splat_int(size[a] - 1));
      sure_store_real(s->fraction[a] + p, fraction);
      if (a == 0)
        between_planes |= sure_bits(sure_lt(zero, fraction));
      SURE_UNROLL for (int e = (2 << a) - 2; e >= 0; e -= 2) {
        cell[e] = cell[e / 2] * (sure_uint)size[a] + (sure_uvec)low;
        cell[e + 1] = cell[e] + 1;
        weight[e + 1] = weight[e / 2] * fraction;
        weight[e] = weight[e / 2] * (1 - fraction);
        exists[e + 1] = exists[e / 2] & has_high;
        exists[e] = exists[e / 2] & has_low;
      }
    }
    SURE_UNROLL for (int e = 0; e < 1 << axes; e++) {
      sure_store_int(s->cell[e] + p,
                     sure_select_int(exists[e], (sure_ivec)(cell[e] + 1), sure_splat_int(0)));
      sure_store_real(s->weight[e] + p, weight[e]);
    }
  }
  s->weighted_corners = axes == 3 && between_planes ? CORNERS : CORNERS / 2;
}

static void locate(const sure_deform_problem *problem, const feature_map *offset,
                   const feature_map *mask, int64_t offset_group, int64_t tap, tile_samples *s) {
  _Alignas(SURE_CACHE_LINE) sure_real buffer[SURE_DEFORM_AXES + 1][TILE];
  const int64_t channel = offset_group * problem->taps + tap;
  const int axes = problem->axes == 2 ? 2 : 3;
  const sure_real *offsets[SURE_DEFORM_AXES];
  for (int a = 0; a < axes; a++)
    offsets[a] = read_channel(offset, s->at, channel * axes + a, buffer[a]);
  const sure_real *masks = mask->tensor ? read_channel(mask, s->at, channel, buffer[axes]) : NULL;
  if (axes == 2)
    locate_on_axes(problem, offsets, masks, tap, s, 2);
  else
    locate_on_axes(problem, offsets, masks, tap, s, 3);
}

/* A slice's plane, and its columns of the panel for this tap. */
typedef struct {
  sure_real *plane, *panel;
  int64_t pitch, panel_row;
} tap_memory;

/* The functions below move `width` channels at a time: a vector, or the whole of a narrow slice. */
SURE_INLINE int64_t constant_pitch(tap_memory m, int64_t width) {
  if (width < SURE_LANES)
    return width;
  if (m.pitch < SURE_LANES)
    __builtin_unreachable();
  return m.pitch;
}

SURE_INLINE void sample_corners(const tile_samples *s, tap_memory m, int corners, int64_t width) {
  const int64_t pitch = constant_pitch(m, width), count = s->at.count;
  for (int64_t p = 0; p < count; p++) {
    const sure_real *from[CORNERS];
    sure_vec weight[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      from[e] = m.plane + s->cell[e][p] * pitch;
      weight[e] = sure_splat(s->weight[e][p]);
    }
    for (int64_t c = 0; c < pitch; c += width) {
      sure_vec sum = weight[0] * sure_load_piece(from[0] + c, width);
      SURE_UNROLL for (int e = 1; e < corners; e++) {
        sum = sure_fma(weight[e], sure_load_piece(from[e] + c, width), sum);
      }
      sure_store_piece(m.panel + p * m.panel_row + c, sum, width);
    }
  }
}

/* Fills the panel from the plane. */
static __attribute__((noinline)) void sample(const tile_samples *s, tap_memory m) {
  if (s->weighted_corners == CORNERS)
    SURE_WITH_WIDTH(m.pitch, sample_corners, s, m, CORNERS);
  else
    SURE_WITH_WIDTH(m.pitch, sample_corners, s, m, CORNERS / 2);
}

SURE_INLINE void spread_corners(const tile_samples *s, tap_memory m, int corners, int64_t width) {
  const int64_t pitch = constant_pitch(m, width), count = s->at.count;
  for (int64_t p = 0; p < count; p++) {
    sure_real *to[CORNERS];
    sure_vec weight[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      to[e] = m.plane + s->cell[e][p] * pitch;
      weight[e] = sure_splat(s->weight[e][p]);
    }
    for (int64_t c = 0; c < pitch; c += width) {
      const sure_vec grad = sure_load_piece(m.panel + p * m.panel_row + c, width);
      /* Only cell 0 can come twice, so all loads may go before the stores. */
      sure_vec sums[CORNERS];
      SURE_UNROLL for (int e = 0; e < corners; e++) {
        sums[e] = sure_fma(weight[e], grad, sure_load_piece(to[e] + c, width));
      }
      SURE_UNROLL for (int e = 0; e < corners; e++) sure_store_piece(to[e] + c, sums[e], width);
    }
  }
}

/* The transpose of sample(): adds the panel to the plane. */
static __attribute__((noinline)) void spread(const tile_samples *s, tap_memory m) {
  if (s->weighted_corners == CORNERS)
    SURE_WITH_WIDTH(m.pitch, spread_corners, s, m, CORNERS);
  else
    SURE_WITH_WIDTH(m.pitch, spread_corners, s, m, CORNERS / 2);
}

/* For a vector of positions, the dot product of each corner with the panel. */
SURE_INLINE void dot_corners(const tile_samples *s, tap_memory m, int64_t first, sure_vec *dots,
                             int corners, int64_t width) {
  const int64_t pitch = constant_pitch(m, width), count = sure_min(SURE_LANES, s->at.count - first);
  _Alignas(SURE_CACHE_LINE) sure_real pieces[CORNERS][SURE_LANES * SURE_LANES];
  if (count < SURE_LANES)
    memset(pieces, 0, sizeof pieces);
  for (int64_t i = 0; i < count; i++) {
    const sure_real *from[CORNERS], *grads = m.panel + (first + i) * m.panel_row;
    sure_vec sums[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      from[e] = m.plane + s->cell[e][first + i] * pitch;
      sums[e] = sure_splat(0);
    }
    for (int64_t c = 0; c < pitch; c += width) {
      const sure_vec grad = sure_load_piece(grads + c, width);
      SURE_UNROLL for (int e = 0; e < corners; e++) {
        sums[e] = sure_fma(grad, sure_load_piece(from[e] + c, width), sums[e]);
      }
    }
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      sure_store_piece(pieces[e] + i * width, sums[e], width);
    }
  }
  _Pragma("GCC unroll 1") for (int e = 0; e < corners; e++) {
    dots[e] = sure_sum_pieces(pieces[e], width);
  }
}

/* Interpolates between the corners, but on axis `slope_axis` takes their difference. */
SURE_INLINE sure_vec blend(const sure_vec *corners, const tile_samples *s, int64_t p, int axes,
                           int slope_axis) {
  sure_vec v[CORNERS];
  SURE_UNROLL for (int e = 0; e < 1 << axes; e++) v[e] = corners[e];
  SURE_UNROLL for (int a = axes - 1; a >= 0; a--) {
    const sure_vec fraction = sure_load_real(s->fraction[a] + p);
    SURE_UNROLL for (int e = 0; e < 2 << a; e += 2) {
      v[e / 2] =
          a == slope_axis ? v[e + 1] - v[e] : sure_fma(fraction, v[e + 1], (1 - fraction) * v[e]);
    }
  }
  return v[0];
}

SURE_INLINE void add_slopes_on_axes(const tile_samples *s, tap_memory m, sure_real *sums,
                                    int64_t row, int axes) {
  for (int64_t p = 0; p < s->at.count; p += SURE_LANES) {
    sure_vec dots[CORNERS];
    SURE_WITH_WIDTH(m.pitch, dot_corners, s, m, p, dots, 1 << axes);
    const sure_mask inside = sure_lt(sure_splat(0), sure_load_real(s->inside + p));
    SURE_UNROLL for (int a = 0; a <= axes; a++) {
      sure_vec slope = blend(dots, s, p, axes, a);
      if (a < axes)
        slope *= sure_load_real(s->mask + p);
      sure_real *to = sums + a * row + p;
      sure_store_real(to, sure_load_real(to) + sure_select(inside, slope, sure_splat(0)));
    }
  }
}

/* Given the gradient of the samples in the panel, adds to that of the offset on each axis and then
 * that of the mask, which are rows of `sums`. */
static __attribute__((noinline)) void add_slopes(const tile_samples *s, tap_memory m,
                                                 sure_real *sums, int64_t row, int axes) {
  if (axes == 2)
    add_slopes_on_axes(s, m, sums, row, 2);
  else
    add_slopes_on_axes(s, m, sums, row, 3);
}

#endif
