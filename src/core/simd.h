/* One vector vocabulary for every dtype and instruction set. Only files built by sure_kernels()
 * include it, and only the headers below hold intrinsics.
 *
 * The compiler never fuses a multiply and an add by itself, so `a * b + c` gives the same bits
 * everywhere. Write sure_fma() where speed matters more. */
#ifndef SURE_CORE_SIMD_H
#define SURE_CORE_SIMD_H

#include "core/simd/lanes.h"
#include "core/simd/math.h"
#include "core/simd/memory.h"
#include "core/simd/types.h"

#endif
