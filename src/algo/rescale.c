/* Packs, measures and scales points. See rescale.h. */
#include "algo/rescale.h"

#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/memory.h"

enum { REFUSED_EXPONENT = 64 };
#define DECADES_PER_BIT 0.30103

static sure_status pack_all(sure_context *ctx, sure_scaled_points *sets, int count,
                            sure_dtype dtype) {
  for (int i = 0; i < count; i++)
    SURE_TRY(sure_pack(ctx, sets[i].given, dtype, &sets[i].packed));
  return SURE_OK;
}

static sure_status check_all(sure_context *ctx, const sure_scaled_points *sets, int count) {
  for (int i = 0; i < count; i++)
    SURE_TRY(sure_check_finite(ctx, sets[i].name, sets[i].given));
  return SURE_OK;
}

static sure_status measure_all(sure_context *ctx, const sure_scaled_points *sets, int count,
                               sure_magnitudes *found) {
  for (int i = 0; i < count; i++)
    SURE_TRY(
        SURE_KERNELS(ctx, rescale, sets[i].packed.dtype)->measure(ctx, &sets[i].packed, found));
  return SURE_OK;
}

static sure_status multiply_all(sure_context *ctx, sure_scaled_points *sets, int count,
                                sure_scale scale) {
  for (int i = 0; i < count; i++) {
    const sure_tensor from = sets[i].packed;
    if (from.data == sets[i].given->data)
      SURE_TRY(sure_scratch_tensor(ctx, from.dtype, from.ndim, from.shape, &sets[i].packed));
    SURE_TRY(SURE_KERNELS(ctx, rescale, from.dtype)->multiply(ctx, &sets[i].packed, &from, scale));
  }
  return SURE_OK;
}

static int64_t width_of(const sure_scaled_points *sets, int count) {
  int64_t width = 1;
  for (int i = 0; i < count; i++)
    width = sure_max(width, sure_numel(sets[i].given) / sure_max(sets[i].given->shape[0], 1));
  return width;
}

/* For a call that cannot wait. Sets `scale->deferred`. */
static sure_status defer_factor(sure_context *ctx, const sure_scaled_points *sets, int count,
                                sure_scale *scale) {
  const sure_dtype dtype = sets[0].packed.dtype;
  sure_tensor on_device;
  SURE_TRY(check_all(ctx, sets, count));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, (const int64_t[]){2}, &on_device));
  SURE_TRY(sure_zero(ctx, &on_device));
  SURE_TRY(measure_all(ctx, sets, count, on_device.data));
  double *factor;
  SURE_TRY(sure_scratch_on(ctx, ctx->device, 1, sizeof *factor, (void *)&factor));
  scale->deferred = factor;
  return SURE_KERNELS(ctx, rescale, dtype)
      ->choose_factor(ctx, on_device.data, width_of(sets, count), dtype, factor);
}

static sure_status refuse_span(sure_context *ctx, const sure_scaled_points *sets, int count,
                               sure_shifts shifts) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "the coordinates of {%s}%s%s%s range from about 1e%.0f to 1e%.0f in magnitude; "
                   "for their squares to fit in float64, those other than 0 must be within a "
                   "factor of about 1e290",
                   sets[0].name, count > 1 ? " and {" : "", count > 1 ? sets[1].name : "",
                   count > 1 ? "}" : "", shifts.low * DECADES_PER_BIT,
                   shifts.high * DECADES_PER_BIT);
}

sure_status sure_rescale_points(sure_context *ctx, sure_scaled_points *sets, int count,
                                sure_dtype *dtype, sure_scale *scale) {
  *scale = (sure_scale){.factor = 1};
  /* Packing comes first, as it refuses an absurd broadcast at once. */
  SURE_TRY(pack_all(ctx, sets, count, *dtype));
  if (ctx->backend && ctx->defers) {
    SURE_TRY(defer_factor(ctx, sets, count, scale));
    return multiply_all(ctx, sets, count, *scale);
  }
  sure_magnitudes found = {0};
  SURE_TRY(ctx->backend ? SURE_KERNELS(ctx, rescale, *dtype)->survey(ctx, sets, count, &found)
                        : measure_all(ctx, sets, count, &found));
  const sure_shifts shifts = sure_safe_shifts(found, width_of(sets, count), *dtype);
  if (shifts.high == (*dtype == SURE_F32 ? 128 : 1024)) { /* An infinity or a NaN. */
    SURE_TRY(check_all(ctx, sets, count));
    return sure_await_checks(ctx);
  }
  if (shifts.least > shifts.most && *dtype == SURE_F32) {
    *dtype = SURE_F64;
    return pack_all(ctx, sets, count, SURE_F64);
  }
  if (shifts.least > shifts.most && shifts.high >= REFUSED_EXPONENT)
    return refuse_span(ctx, sets, count, shifts);
  scale->factor = sure_choose_factor(shifts);
  return scale->factor == 1 ? SURE_OK : multiply_all(ctx, sets, count, *scale);
}
