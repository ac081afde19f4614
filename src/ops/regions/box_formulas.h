/* The arithmetic of soft NMS and of box_overlaps, for both the CPU and CUDA. */
#ifndef SURE_OPS_REGIONS_BOX_FORMULAS_H
#define SURE_OPS_REGIONS_BOX_FORMULAS_H

#ifdef __cplusplus
#include "cuda/scalar.cuh"
#else
#include "simd/simd.h"
#define SURE_GENERIC SURE_INLINE
#endif

/* The factor on a box's score. An `iou` that is not positive, such as 0 / 0, counts as 0. */
SURE_GENERIC sure_vec sure_decay_of(sure_vec iou, sure_decay method, sure_real threshold,
                                    sure_real sigma) {
  iou = sure_select(sure_lt(sure_splat(0), iou), iou, sure_splat(0));
  if (method == SURE_DECAY_GAUSSIAN)
    return sure_exp(-(iou * iou) / sigma);
  return sure_select(sure_le(sure_splat(threshold), iou),
                     method == SURE_DECAY_LINEAR ? 1 - iou : sure_splat(0), sure_splat(1));
}

/* `a` and `b` are (x1, y1, x2, y2), and `extra` is added to every width and height. */
SURE_GENERIC sure_vec sure_overlap_of(const sure_vec a[4], const sure_vec b[4],
                                      sure_overlap_base base, sure_real extra) {
  const sure_vec width = sure_vmin(a[2], b[2]) - sure_vmax(a[0], b[0]) + extra;
  const sure_vec height = sure_vmin(a[3], b[3]) - sure_vmax(a[1], b[1]) + extra;
  const sure_vec shared = sure_vmax(sure_splat(0), width) * sure_vmax(sure_splat(0), height);
  sure_vec area = (a[2] - a[0] + extra) * (a[3] - a[1] + extra);
  if (base == SURE_OVERLAP_BASE_UNION)
    area = area + (b[2] - b[0] + extra) * (b[3] - b[1] + extra) - shared;
  return shared / sure_select(sure_lt(area, sure_splat(extra)), sure_splat(extra), area);
}

#endif
