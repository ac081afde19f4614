/* The messages for bad values of a spline, which each back end finds by itself. */
#ifndef SURE_OPS_SPLINE_REFUSALS_H
#define SURE_OPS_SPLINE_REFUSALS_H

#include "runtime/error.h"

static inline sure_status sure_refuse_kernel_size(sure_context *ctx, int64_t axis, int64_t size,
                                                  int64_t least) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{kernel_size}[%" PRId64 "] is %" PRId64 "; it must be at least %" PRId64 "%s",
                   axis, size, least, least > 1 ? ", the degree of this open spline" : "");
}

static inline sure_status sure_refuse_volume(sure_context *ctx, int64_t volume, int64_t matrices) {
  if (matrices < 0)
    return sure_fail(ctx, SURE_TOO_LARGE,
                     "{kernel_size} gives more control points than the limit of 2^30");
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{kernel_size} gives %" PRId64 " control points, but {weight} has %" PRId64
                   " matrices; each needs one",
                   volume, matrices);
}

/* `axis` is -1 if `pseudo` is a vector. */
static inline sure_status sure_refuse_pseudo(sure_context *ctx, int64_t edge, int64_t axis,
                                             double value) {
  if (axis < 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{pseudo}[%" PRId64 "] is %.9g; its values must lie in [0, 1]", edge, value);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{pseudo}[%" PRId64 ", %" PRId64 "] is %.9g; its values must lie in [0, 1]",
                   edge, axis, value);
}

#endif
