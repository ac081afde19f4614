/* Deformable convolution on the CPU: bilinear im2col and GEMM.
 *
 * The packed strategy fuses them tile by tile; the planar one serves layers with few positions.
 * The passes share most of their code, so they are one translation unit. Each part uses those
 * above it. */
#include "algo/bilinear.h"
#include "algo/gemm.h"
#include "ops/deform/cpu/plan.h"
#include "ops/deform/formulas.h"
#include "runtime/bits.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/rows.h"
#include "simd/pieces.h"
#include "simd/ragged.h"

/* For loops over the lanes that -O3 would copy 16 times, to no gain in speed. */
#define NO_UNROLL _Pragma("GCC unroll 1")

#include "ops/deform/cpu/feature_map.inc"

#include "ops/deform/cpu/job.inc"

#include "ops/deform/cpu/im2col.inc"
#include "ops/deform/cpu/weights.inc"

#include "ops/deform/cpu/backward.inc"
#include "ops/deform/cpu/forward.inc"

#include "ops/deform/cpu/planar_im2col.inc"

#include "ops/deform/cpu/planar.inc"

static sure_status forward(sure_context *ctx, const sure_deform_problem *problem,
                           const sure_tensor *out) {
  return sure_deform_prefers_planar(problem) ? planar_forward(ctx, problem, out)
                                             : packed_forward(ctx, problem, out);
}

static sure_status backward(sure_context *ctx, const sure_deform_problem *problem,
                            const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  if (grads->bias)
    SURE_TRY(backward_bias(ctx, problem, grad_output, grads->bias));
  if (!grads->input && !grads->offset && !grads->mask && !grads->weight)
    return SURE_OK;
  return sure_deform_prefers_planar(problem) ? planar_backward(ctx, problem, grad_output, grads)
                                             : packed_backward(ctx, problem, grad_output, grads);
}

const sure_deform_kernels SURE_VARIANT(deform) = {.forward = forward, .backward = backward};
