/* Bilinear and trilinear sampling with zero padding, and its gradients, for one CUDA thread.
 * bilinear.h has the formula. An image is a volume whose axis 0 has size 1. */
#ifndef SURE_ALGO_BILINEAR_CUH
#define SURE_ALGO_BILINEAR_CUH

#include "algo/bilinear_formulas.h"
#include "cuda/collective.cuh"
#include "cuda/elements.cuh"

namespace sure::bilinear {

constexpr int AXES = SURE_BILINEAR_AXES, CORNERS = SURE_BILINEAR_CORNERS;

SURE_DEVICE bool is_high(int corner, int axis) { return corner >> (AXES - 1 - axis) & 1; }

/* In cells, for a row-major volume of these last two sizes. */
inline int64_t corner_offset(int corner, int64_t height, int64_t width) {
  return ((corner >> 2) * height + (corner >> 1 & 1)) * width + (corner & 1);
}

template <class Real> struct alignas(16) sample {
  /* Corner 0, which may be beyond the edge. locate() gives its row-major cell number, which the
   * caller may turn into an element's. */
  int64_t origin;
  unsigned corners; /* A bit for each corner within the volume; 0 if the sample is outside. */
  Real fraction[AXES], scale;

  /* Without a fraction on axis 0, as in images and many videos, four corners are enough. */
  SURE_DEVICE unsigned weighted_corners() const {
    return fraction[0] == 0 ? corners & ((1U << CORNERS / 2) - 1) : corners;
  }

  SURE_DEVICE Real weight(int corner) const {
    Real product = scale;
    SURE_UNROLL for (int a = 0; a < AXES; a++) {
      product *= is_high(corner, a) ? fraction[a] : 1 - fraction[a];
    }
    return product;
  }

  /* dCoordinate on `axis`, yet to be multiplied by the scale, or for AXES dScale. dots[e] is the
   * sum over the channels of corner e times the sample's gradient. */
  SURE_DEVICE Real derivative(const Real *dots, int axis) const {
    return sure_bilinear_derivative<Real>(dots, fraction, AXES, axis);
  }
};

/* A sample with a scale of 1, or all zeros if it is outside. It is inside if
 * -1 <= coordinate < size on every axis, or -1 < coordinate without `includes_minus_one`. */
template <class Real>
SURE_DEVICE sample<Real> locate(const Real *coordinate, const int64_t *size,
                                bool includes_minus_one) {
  sample<Real> found = {0, (1U << CORNERS) - 1, {}, 1};
  SURE_UNROLL for (int a = 0; a < AXES; a++) {
    const Real p = coordinate[a];
    if (!((includes_minus_one ? p >= -1 : p > -1) && p < (Real)size[a]))
      return {};
    const int64_t low = (int64_t)floor(p);
    found.fraction[a] = p - floor(p);
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
      if (is_high(e, a) ? low + 1 >= size[a] : low < 0)
        found.corners &= ~(1U << e);
    }
    found.origin = found.origin * size[a] + low;
  }
  return found;
}

} // namespace sure::bilinear

#endif
