/* What the family's CUDA kernels share: formulas.h on scalars, and loads of boxes and points. */
#ifndef SURE_OPS_BOXES3D_CUDA_COMMON_CUH
#define SURE_OPS_BOXES3D_CUDA_COMMON_CUH

#include "cuda/arrays.cuh"
#include "cuda/scalar.cuh"
extern "C" {
#include "ops/boxes3d/kernels.h"
}

namespace sure::boxes3d {

/* formulas.h as static members, once for each float type. */
template <class Real> struct formulas {
  using sure_real = Real;
  using sure_vec = Real;
  using sure_mask = bool;
#include "ops/boxes3d/formulas.h"
};

template <class Real> using xyz = typename formulas<Real>::sure_xyz;
template <class Real> using box3d = typename formulas<Real>::sure_box3d;

/* Row `row` of contiguous boxes with 5 or 7 columns. */
template <class Real>
SURE_DEVICE box3d<Real> box_at(const sure_tensor &boxes, int64_t row, bool ignore_heading = false) {
  const int64_t columns = boxes.ndim == 2 ? boxes.shape[1] : 7, axes = columns / 2;
  const Real *box = (const Real *)boxes.data + row * columns;
  const Real heading = ignore_heading ? 0 : box[columns - 1];
  return {{box[0], box[1], axes == 3 ? box[2] : 0},
          {box[axes] / 2, box[axes + 1] / 2, axes == 3 ? box[5] / 2 : 0},
          std::cos(heading),
          std::sin(heading)};
}

template <class Real> SURE_DEVICE box3d<Real> widened_box(const sure_scenes &scenes, int64_t row) {
  return formulas<Real>::sure_widened_box(box_at<Real>(scenes.boxes, row), (Real)scenes.margin);
}

/* Past the cloud's end it is NaN, and so inside no box. */
template <class Real>
SURE_DEVICE xyz<Real> point_at(const sure_tensor &points, int64_t cloud, int64_t i) {
  if (i >= points.shape[1])
    return {0, 0, (Real)NAN};
  const int64_t at = cloud * points.stride[0] + i * points.stride[1], step = points.stride[2];
  return {load_as<Real>(points, at), load_as<Real>(points, at + step),
          load_as<Real>(points, at + 2 * step)};
}

} // namespace sure::boxes3d

#endif
