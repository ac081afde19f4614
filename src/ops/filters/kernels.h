/* The kernel tables that the CPU and CUDA back ends fill in, one for each float dtype. */
#ifndef SURE_OPS_FILTERS_KERNELS_H
#define SURE_OPS_FILTERS_KERNELS_H

#include "ops/filters/formulas.h"
#include "runtime/isa.h"
#include "sureops/filters.h"

/* `input` is [N, C, H, W] with elements, and its rows are contiguous. `taps` is the kernel in the
 * order of the pixels that it multiplies, with any strides and float dtype. */
typedef struct {
  sure_tensor input, taps;
  sure_fir_axis y, x;
} sure_upfirdn_problem;

typedef struct {
  /* `out` is contiguous. */
  sure_status (*run)(sure_context *ctx, const sure_upfirdn_problem *problem,
                     const sure_tensor *out);
} sure_upfirdn_kernels;

/* Both passes: out = (input + bias) * (`positive` where reference > 0, else `negative`), and `sums`
 * is that added over all but the channels.
 *
 * `input`, `reference` and `out` are contiguous [outer, channels, inner], in `dtype`, and have
 * elements. `bias` and `sums` are contiguous, in the working dtype. All but `input` may be NULL.
 * Without a reference, input + bias decides. */
typedef struct {
  const void *input, *reference, *bias;
  void *out, *sums;
  sure_dtype dtype;
  int64_t outer, channels, inner;
  double positive, negative;
} sure_bias_act_problem;

typedef struct {
  sure_status (*run)(sure_context *ctx, const sure_bias_act_problem *problem);
} sure_bias_act_kernels;

extern sure_variants sure_upfirdn_variants, sure_bias_act_variants;

#endif
