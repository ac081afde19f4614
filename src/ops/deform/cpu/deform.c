/* Deformable convolution on the CPU: bilinear im2col and GEMM, fused tile by tile.
 *
 * The passes share most of their code, so they are one translation unit. Each part uses those
 * above it. */
#include "algo/bilinear.h"
#include "algo/gemm.h"
#include "ops/deform/cpu/plan.h"
#include "ops/deform/formulas.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/rows.h"
#include "simd/pieces.h"

/* For loops over the lanes that -O3 would copy 16 times, to no gain in speed. */
#define NO_UNROLL _Pragma("GCC unroll 1")

#include "ops/deform/cpu/feature_map.inc"

#include "ops/deform/cpu/job.inc"

#include "ops/deform/cpu/im2col.inc"
#include "ops/deform/cpu/weights.inc"

#include "ops/deform/cpu/backward.inc"
#include "ops/deform/cpu/forward.inc"

const sure_deform_kernels SURE_VARIANT(deform) = {.forward = forward, .backward = backward};
