/* The scalar arithmetic that the CPU and CUDA kernels share: inverse-distance weights and
 * dilation. */
#ifndef SURE_OPS_GROUPING_FORMULAS_H
#define SURE_OPS_GROUPING_FORMULAS_H

#include <math.h>

#include "runtime/error.h"
#include "runtime/tensor.h"

/* The distance of an edge, or infinity for padding, which so gets no weight. */
SURE_INLINE double sure_distance_at(const sure_tensor *index, const sure_tensor *distances,
                                    int64_t edge) {
  if (sure_index_at(index, edge) < 0)
    return INFINITY;
  return distances->dtype == SURE_F64 ? ((const double *)distances->data)[edge]
                                      : ((const float *)distances->data)[edge];
}

static inline sure_status sure_report_bad_distance(sure_context *ctx, const sure_tensor *index,
                                                   int64_t edge, double distance) {
  return sure_fail(ctx, SURE_BAD_VALUE, "{distances}%s is %g; it must be at least 0",
                   sure_position_text(index, edge).text, distance);
}

/* (distance + 1e-8)^-power, divided by the nearest neighbour's weight so that it cannot
 * overflow. */
SURE_INLINE double sure_relative_weight(double distance, double nearest, double power) {
  const double ratio = (nearest + 1e-8) / (distance + 1e-8);
  return power == 1 ? ratio : power == 2 ? ratio * ratio : pow(ratio, power);
}

/* The rank, among `count` >= 1 neighbours, of entry `slot` of a dilated list of k. */
SURE_INLINE int64_t sure_dilated_rank(int64_t slot, int64_t k, int64_t dilation, int64_t count) {
  const int64_t step = sure_size_add(dilation, 1);
  if (sure_size_mul(k - 1, step) < count)
    return slot * step;
  /* Too few neighbours, so the step shrinks. The - 1 + 1 reproduces pointops' rounding, on which
   * trained models depend. */
  const double shorter_step = ((double)(count - 1) / (double)(k - 1) - 1) + 1;
  return sure_min((int64_t)(shorter_step * (double)slot), count - 1);
}

#endif
