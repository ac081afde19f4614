/* sure_cloud_pairs as a kernel reads it. */
#ifndef SURE_OPS_MATCHING_CUDA_PAIRS_CUH
#define SURE_OPS_MATCHING_CUDA_PAIRS_CUH

#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/matching/kernels.h"
}

namespace sure {

/* Moves the lengths to the device. */
inline sure_status upload_lengths(sure_context *ctx, sure_cloud_pairs *p) {
  if (p->lengths_x)
    SURE_TRY(upload(ctx, &p->lengths_x, p->lengths_x, p->clouds));
  return p->lengths_y ? upload(ctx, &p->lengths_y, p->lengths_y, p->clouds) : SURE_OK;
}

template <class Real>
SURE_DEVICE const Real *point_of_x(const sure_cloud_pairs &p, int64_t b, int64_t i) {
  return (const Real *)p.x + (b * p.n + i) * p.width;
}

template <class Real>
SURE_DEVICE const Real *point_of_y(const sure_cloud_pairs &p, int64_t b, int64_t j) {
  return (const Real *)p.y + (b * p.m + j) * p.width;
}

/* A point that is measured against many. With three coordinates, it stays in registers. */
template <class Real> struct probe {
  const Real *point;
  int64_t width;
  Real first[3];

  SURE_DEVICE probe(const Real *from, int64_t axes) : point(from), width(axes) {
    SURE_UNROLL for (int a = 0; a < 3; a++) first[a] = width == 3 ? read_only(point + a) : 0;
  }

  /* Unfused and in axis order, as on the CPU. */
  SURE_DEVICE Real d2_to(const Real *other) const {
    Real sum = 0;
    if (width == 3) {
      SURE_UNROLL for (int a = 0; a < 3; a++) {
        const Real diff = read_only(other + a) - first[a];
        sum += diff * diff;
      }
      return sum;
    }
    for (int64_t a = 0; a < width; a++) {
      const Real diff = read_only(other + a) - read_only(point + a);
      sum += diff * diff;
    }
    return sum;
  }
};

} // namespace sure

#endif
