/* The scalar and vector types for the dtype and instruction set that a kernel file is being
 * compiled for.
 *
 *   sure_elem  what a tensor stores
 *   sure_real  what kernels compute in: float, double for float64, int64_t for integers
 *   sure_vec   SURE_LANES of sure_real, with C's operators
 *   sure_int   an integer as wide as sure_real; sure_ivec and sure_uvec have SURE_LANES of it
 *   sure_mask  the result of a comparison; combine with & | ^ and sure_not()
 */
#ifndef SURE_SIMD_TYPES_H
#define SURE_SIMD_TYPES_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/base.h"

#if defined(SURE_FOR_AVX512)
#include <immintrin.h>
#define SURE_VECTOR_BYTES 64
#define SURE_REGISTERS 32
#elif defined(SURE_FOR_AVX2)
#include <immintrin.h>
#define SURE_VECTOR_BYTES 32
#define SURE_REGISTERS 16
#elif defined(SURE_FOR_NEON)
#include <arm_neon.h>
#define SURE_VECTOR_BYTES 16
#define SURE_REGISTERS 32
#elif defined(SURE_FOR_BASELINE)
#ifdef __SSE2__
#include <emmintrin.h>
#define SURE_FOR_SSE2
#endif
#define SURE_VECTOR_BYTES 16
#define SURE_REGISTERS 16
#else
#error "build this file with sure_kernels()"
#endif

#if defined(SURE_ELEM_F64)
typedef double sure_elem;
#elif defined(SURE_ELEM_F32)
typedef float sure_elem;
#elif defined(SURE_ELEM_F16) || defined(SURE_ELEM_BF16)
typedef uint16_t sure_elem;
#define SURE_ELEM_HALF
#elif defined(SURE_ELEM_U8)
typedef uint8_t sure_elem;
#elif defined(SURE_ELEM_I8)
typedef int8_t sure_elem;
#elif defined(SURE_ELEM_I16)
typedef int16_t sure_elem;
#elif defined(SURE_ELEM_I32)
typedef int32_t sure_elem;
#else
typedef int64_t sure_elem;
#endif

/* SURE_REAL_BOTTOM and _TOP are the infinities, or the integers' limits. SURE_X86(_mm512_add)
 * appends the intrinsics' suffix for sure_real. */
#if defined(SURE_ELEM_F32) || defined(SURE_ELEM_HALF)
#define SURE_REAL_F32
typedef float sure_real;
typedef int32_t sure_int;
typedef uint32_t sure_uint;
#define SURE_LANES (SURE_VECTOR_BYTES / 4)
#define SURE_REAL_DTYPE SURE_F32
#define SURE_REAL_MAX FLT_MAX
#define SURE_REAL_EPSILON FLT_EPSILON
#define SURE_X86(name) name##_ps
#define SURE_ARM(name) name##_f32
#else
typedef int64_t sure_int;
typedef uint64_t sure_uint;
#define SURE_LANES (SURE_VECTOR_BYTES / 8)
#ifdef SURE_ELEM_F64
#define SURE_REAL_F64
typedef double sure_real;
#define SURE_REAL_DTYPE SURE_F64
#define SURE_REAL_MAX DBL_MAX
#define SURE_REAL_EPSILON DBL_EPSILON
#define SURE_X86(name) name##_pd
#define SURE_ARM(name) name##_f64
#else
#define SURE_REAL_I64
typedef int64_t sure_real;
#define SURE_REAL_DTYPE SURE_I64
#define SURE_REAL_MAX INT64_MAX
#endif
#endif

#ifdef SURE_REAL_I64
#define SURE_IS_FLOAT 0
#define SURE_REAL_BOTTOM INT64_MIN
#define SURE_REAL_TOP INT64_MAX
#else
#define SURE_IS_FLOAT 1
#define SURE_REAL_BOTTOM (-(sure_real)INFINITY)
#define SURE_REAL_TOP ((sure_real)INFINITY)
#endif

/* The greatest finite value that a float sure_elem holds. */
#if defined(SURE_ELEM_F16)
#define SURE_ELEM_MAX 65504.0F
#elif defined(SURE_ELEM_BF16)
#define SURE_ELEM_MAX 0x1.fep127F
#else
#define SURE_ELEM_MAX SURE_REAL_MAX
#endif

#define SURE_ALL_LANES ((1U << SURE_LANES) - 1)

typedef sure_real sure_vec __attribute__((vector_size(SURE_VECTOR_BYTES)));
typedef sure_int sure_ivec __attribute__((vector_size(SURE_VECTOR_BYTES)));
typedef sure_uint sure_uvec __attribute__((vector_size(SURE_VECTOR_BYTES)));
typedef sure_elem sure_elem_vec __attribute__((vector_size(SURE_LANES * sizeof(sure_elem))));

#if defined(SURE_FOR_AVX512) && SURE_LANES == 16
typedef __mmask16 sure_mask;
#define SURE_X86_INT(name) name##_epi32
#elif defined(SURE_FOR_AVX512)
typedef __mmask8 sure_mask;
#define SURE_X86_INT(name) name##_epi64
#else
typedef sure_ivec sure_mask;
#endif

#endif
