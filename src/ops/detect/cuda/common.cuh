/* What the family's CUDA kernels share: formulas.h on scalars, loads of rows, and a loop that
 * gives each row a thread or a warp. */
#ifndef SURE_OPS_DETECT_CUDA_COMMON_CUH
#define SURE_OPS_DETECT_CUDA_COMMON_CUH

#include "cuda/arrays.cuh"
#include "cuda/scalar.cuh"
extern "C" {
#include "check/values.h"
#include "ops/detect/check.h"
#include "sureops/detect.h"
}

namespace sure::detection {

/* formulas.h as static members, once for each float type. */
template <class Real> struct formulas {
  using sure_real = Real;
  using sure_vec = Real;
  using sure_mask = bool;
  SURE_INLINE bool sure_any(bool mask) { return mask; }
  SURE_INLINE bool sure_not(bool mask) { return !mask; }
  SURE_INLINE Real sure_inverse_power_of_2(Real x) {
    const Real most = (Real)(sizeof(Real) == 4 ? 0x1p126 : 0x1p1022);
    return (Real)ldexp(1.0, -ilogb((double)sure_vmax(sure_vmin(x, most), 1 / most)));
  }
#include "ops/detect/formulas.h"
};

template <class Real> using quad = typename formulas<Real>::sure_quads;
template <class Real> using box = typename formulas<Real>::sure_boxes;

/* The offset of t[image, prior], where row = image * priors + prior. */
SURE_DEVICE int64_t offset_of_row(const sure_tensor &t, int64_t row) {
  const int64_t image = row / t.shape[1];
  return image * t.stride[0] + (row - image * t.shape[1]) * t.stride[1];
}

/* The first four columns of a row of a 2-D or 3-D tensor. */
template <class Real> SURE_DEVICE quad<Real> quad_at(const sure_tensor &t, int64_t row) {
  const int64_t offset = t.ndim == 2 ? row * t.stride[0] : offset_of_row(t, row);
  const int64_t step = t.ndim == 2 ? t.stride[1] : t.stride[2];
  quad<Real> q;
  SURE_UNROLL for (int c = 0; c < 4; c++) q.of[c] = load_as<Real>(t, offset + c * step);
  return q;
}

/* For inner loops: the first four columns of a matrix, contiguous and converted. */
template <class Real>
SURE_MUST_CHECK sure_status pack_quads(sure_context *ctx, const sure_tensor &t,
                                       const quad<Real> **quads) {
  sure_tensor columns = t, packed;
  columns.shape[1] = 4;
  SURE_TRY(sure_pack(ctx, &columns, dtype_of<Real>, &packed));
  *quads = (const quad<Real> *)packed.data;
  return SURE_OK;
}

/* The first row of an image's targets, or for `targets.images` the number of rows. */
SURE_DEVICE int64_t first_target(const sure_targets &targets, int64_t image) {
  return targets.device_starts ? targets.device_starts[image] : image * targets.table.shape[0];
}

/* The threads that share a row: one, or a whole warp. */
struct row_threads {
  int lane, size;
};

/* Calls body(row, threads) with one thread for each row, or if `by_warps` with a whole warp. */
template <class Body>
SURE_MUST_CHECK sure_status for_each_row(sure_context *ctx, int64_t rows, bool by_warps,
                                         Body body) {
  return for_each_warp(ctx, by_warps ? rows : sure_ceil_div(rows, WARP), [=] __device__(int64_t i) {
    const int64_t row = by_warps ? i : i * WARP + lane_id();
    if (row < rows)
      body(row, by_warps ? row_threads{lane_id(), WARP} : row_threads{0, 1});
  });
}

} // namespace sure::detection

#endif
