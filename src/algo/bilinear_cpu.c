/* Bilinear and trilinear gather, scatter-add and coordinate gradients, on channels-last images.
 *
 * The inline loops get `corners` and `width` as constants. They move `width` channels at a time: a
 * vector, or all channels if those are fewer. */
#include "algo/bilinear.h"
#include "simd/pieces.h"

enum { AXES = SURE_BILINEAR_AXES, CORNERS = SURE_BILINEAR_CORNERS };

/* `m.channels`, in a form from which the compiler learns that it is `width`, or at least that. */
SURE_INLINE int64_t known_channels(sure_bilinear_buffers m, int64_t width) {
  if (width < SURE_LANES)
    return width;
  if (m.channels < SURE_LANES)
    __builtin_unreachable();
  return m.channels;
}

SURE_INLINE void gather_corners(const sure_bilinear_samples *s, sure_bilinear_buffers m,
                                int corners, int64_t width) {
  const int64_t channels = known_channels(m, width), count = s->count;
  for (int64_t i = 0; i < count; i++) {
    const sure_real *from[CORNERS];
    sure_vec weight[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      from[e] = m.image + s->cell[e][i] * channels;
      weight[e] = sure_splat(s->weight[e][i]);
    }
    for (int64_t c = 0; c < channels; c += width) {
      sure_vec sum = weight[0] * sure_load_piece(from[0] + c, width);
      SURE_UNROLL for (int e = 1; e < corners; e++) {
        sum = sure_fma(weight[e], sure_load_piece(from[e] + c, width), sum);
      }
      sure_store_piece(m.values + i * m.value_stride + c, sum, width);
    }
  }
}

static void gather(const sure_bilinear_samples *s, sure_bilinear_buffers m) {
  if (s->trilinear)
    SURE_WITH_WIDTH(m.channels, gather_corners, s, m, 8);
  else
    SURE_WITH_WIDTH(m.channels, gather_corners, s, m, 4);
}

SURE_INLINE void scatter_corners(const sure_bilinear_samples *s, sure_bilinear_buffers m,
                                 int corners, int64_t width) {
  const int64_t channels = known_channels(m, width), count = s->count;
  for (int64_t i = 0; i < count; i++) {
    sure_real *to[CORNERS];
    sure_vec weight[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      to[e] = m.image + s->cell[e][i] * channels;
      weight[e] = sure_splat(s->weight[e][i]);
    }
    for (int64_t c = 0; c < channels; c += width) {
      const sure_vec grad = sure_load_piece(m.values + i * m.value_stride + c, width);
      /* Corners coincide only in the padding row, so all loads may go before the stores. */
      sure_vec sums[CORNERS];
      SURE_UNROLL for (int e = 0; e < corners; e++) {
        sums[e] = sure_fma(weight[e], grad, sure_load_piece(to[e] + c, width));
      }
      SURE_UNROLL for (int e = 0; e < corners; e++) sure_store_piece(to[e] + c, sums[e], width);
    }
  }
}

static void scatter_add(const sure_bilinear_samples *s, sure_bilinear_buffers m) {
  if (s->trilinear)
    SURE_WITH_WIDTH(m.channels, scatter_corners, s, m, 8);
  else
    SURE_WITH_WIDTH(m.channels, scatter_corners, s, m, 4);
}

/* Lane i of dots[e] = sum over c of dValues[first + i, c] * image[that sample's corner e, c].
 * With `also_gather`, the corners are also interpolated, in place of dValues. */
SURE_INLINE void dot_corners(const sure_bilinear_samples *s, sure_bilinear_buffers m, int64_t first,
                             sure_vec *dots, int corners, bool also_gather, int64_t width) {
  const int64_t channels = known_channels(m, width), count = sure_min(SURE_LANES, s->count - first);
  _Alignas(SURE_CACHE_LINE) sure_real partial_sums[CORNERS][SURE_LANES * SURE_LANES];
  if (count < SURE_LANES)
    memset(partial_sums, 0, sizeof partial_sums);
  for (int64_t i = 0; i < count; i++) {
    const sure_real *from[CORNERS];
    sure_real *grads = m.values + (first + i) * m.value_stride;
    sure_vec sums[CORNERS], weight[CORNERS];
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      from[e] = m.image + s->cell[e][first + i] * channels;
      sums[e] = sure_splat(0);
      weight[e] = sure_splat(s->weight[e][first + i]);
    }
    for (int64_t c = 0; c < channels; c += width) {
      const sure_vec grad = sure_load_piece(grads + c, width);
      sure_vec value = {0};
      SURE_UNROLL for (int e = 0; e < corners; e++) {
        const sure_vec corner = sure_load_piece(from[e] + c, width);
        sums[e] = sure_fma(grad, corner, sums[e]);
        value = e ? sure_fma(weight[e], corner, value) : weight[e] * corner;
      }
      if (also_gather)
        sure_store_piece(grads + c, value, width);
    }
    SURE_UNROLL for (int e = 0; e < corners; e++) {
      sure_store_piece(partial_sums[e] + i * width, sums[e], width);
    }
  }
  _Pragma("GCC unroll 1") for (int e = 0; e < corners; e++) {
    dots[e] = sure_sum_pieces(partial_sums[e], width);
  }
}

/* Interpolation is linear, so channels are summed at each corner first, and interpolated once. */
SURE_INLINE void add_grads_on_axes(const sure_bilinear_samples *s, sure_bilinear_buffers m,
                                   sure_real *grads, int64_t grad_stride, int axes,
                                   bool also_gather) {
  for (int64_t i = 0; i < s->count; i += SURE_LANES) {
    sure_vec dots[CORNERS];
    if (also_gather)
      dot_corners(s, m, i, dots, 1 << axes, true, SURE_LANES);
    else
      SURE_WITH_WIDTH(m.channels, dot_corners, s, m, i, dots, 1 << axes, false);
    sure_vec sums[AXES + 1];
    SURE_UNROLL for (int a = 0; a <= axes; a++) {
      sums[a] = sure_load_real(grads + a * grad_stride + i) +
                sure_bilinear_coordinate_grad(s, i, dots, axes, a);
    }
    SURE_UNROLL for (int a = 0; a <= axes; a++)
        sure_store_real(grads + a * grad_stride + i, sums[a]);
  }
}

static void add_coordinate_grads(const sure_bilinear_samples *s, sure_bilinear_buffers m,
                                 sure_real *grads, int64_t grad_stride, bool also_gather) {
  /* The rarer cases take two passes, which keeps the code small. */
  const bool at_once = also_gather && m.channels >= SURE_LANES && (s->axes == 2 || s->trilinear);
  if (s->axes == 2)
    add_grads_on_axes(s, m, grads, grad_stride, 2, at_once);
  else
    add_grads_on_axes(s, m, grads, grad_stride, 3, at_once);
  if (also_gather && !at_once)
    gather(s, m);
}

const sure_bilinear_kernels SURE_VARIANT(bilinear) = {
    .gather = gather, .scatter_add = scatter_add, .add_coordinate_grads = add_coordinate_grads};
