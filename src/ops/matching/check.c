/* Argument checks of the matchings. See check.h. */
#include "ops/matching/check.h"

#include <math.h>

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

#define MAX_POINTS ((INT64_C(1) << 30) - 1)

static sure_status pack_batch(sure_context *ctx, sure_batch *batch, sure_dtype dtype,
                              const void **data) {
  SURE_TRY(sure_check_amount(ctx, batch->name, batch->slots, "points in a cloud", MAX_POINTS));
  sure_tensor packed;
  SURE_TRY(sure_clear_padding(ctx, batch));
  SURE_TRY(sure_pack(ctx, &batch->points, dtype, &packed));
  *data = packed.data;
  return sure_check_finite(ctx, batch->name, &batch->points);
}

static sure_status pack_pairs(sure_context *ctx, sure_batch *of_x, sure_batch *of_y,
                              sure_cloud_pairs *pairs) {
  SURE_TRY(sure_check_partners(ctx, of_x, of_y));
  SURE_TRY(sure_check_partners(ctx, of_y, of_x));
  *pairs = (sure_cloud_pairs){
      .dtype = of_x->points.dtype == SURE_F64 ? SURE_F64 : sure_working_dtype(of_y->points.dtype),
      .clouds = of_x->count,
      .n = of_x->slots,
      .m = of_y->slots,
      .width = of_x->width,
      .lengths_x = of_x->lengths,
      .lengths_y = of_y->lengths,
  };
  SURE_TRY(pack_batch(ctx, of_x, pairs->dtype, &pairs->x));
  return pack_batch(ctx, of_y, pairs->dtype, &pairs->y);
}

sure_status sure_check_cloud_pairs(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                   const sure_host_tensor *lengths_x,
                                   const sure_host_tensor *lengths_y, sure_cloud_pairs *pairs) {
  sure_batch of_x, of_y;
  SURE_TRY(sure_check_batch(ctx, "x", x, "lengths_x", lengths_x, false, &of_x));
  SURE_TRY(sure_check_batch(ctx, "y", y, "lengths_y", lengths_y, false, &of_y));
  SURE_TRY(sure_check_paired_batches(ctx, &of_x, &of_y));
  return pack_pairs(ctx, &of_x, &of_y, pairs);
}

sure_status sure_check_equal_pairs(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                   const sure_host_tensor *lengths, sure_cloud_pairs *pairs) {
  sure_batch of_x, of_y;
  SURE_TRY(sure_check_batch(ctx, "x", x, "lengths", lengths, false, &of_x));
  SURE_TRY(sure_check_batch(ctx, "y", y, "lengths", NULL, false, &of_y));
  SURE_TRY(sure_check_paired_batches(ctx, &of_x, &of_y));
  if (of_x.slots != of_y.slots)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "a cloud of {x} has %" PRId64 " points, but one of {y} has %" PRId64
                     "; an auction needs the same number",
                     of_x.slots, of_y.slots);
  of_y.lengths = of_x.lengths;
  return pack_pairs(ctx, &of_x, &of_y, pairs);
}

sure_status sure_check_match(sure_context *ctx, const sure_tensor *match,
                             const sure_cloud_pairs *pairs, sure_tensor *packed) {
  SURE_TRY(sure_check_input(ctx, "match", match, 3, SURE_FLOATS));
  SURE_TRY(sure_check_shape(ctx, "match", match, 3,
                            (const int64_t[]){pairs->clouds, pairs->m, pairs->n}));
  return sure_pack(ctx, match, pairs->dtype, packed);
}

sure_status sure_check_auction(sure_context *ctx, double eps, int64_t iterations) {
  if (!isfinite(eps) || eps < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{eps} is %g; it must be finite and at least 0", eps);
  if (iterations < 1 || iterations > INT32_MAX)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{iterations} is %" PRId64 "; it must be at least 1, and below 2^31",
                     iterations);
  return SURE_OK;
}
