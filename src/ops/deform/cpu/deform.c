/* plan.h describes the method. The passes are one translation unit, as they share most code. */
#include "ops/deform/cpu/backward.h"
#include "ops/deform/cpu/forward.h"

const sure_deform_kernels SURE_VARIANT(deform) = {.forward = convolve, .backward = differentiate};
