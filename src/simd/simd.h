/* One vector vocabulary for every dtype and instruction set. Only files built by sure_kernels()
 * include it, and only the headers below hold intrinsics.
 *
 * The compiler never fuses a multiply and an add by itself, so `a * b + c` gives the same bits
 * everywhere. Write sure_fma() where speed matters more. */
#ifndef SURE_SIMD_SIMD_H
#define SURE_SIMD_SIMD_H

#include "simd/lanes.h"
#include "simd/math.h"
#include "simd/memory.h"
#include "simd/types.h"

#endif
