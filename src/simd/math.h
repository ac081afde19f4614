/* Elementwise functions of floats: abs, fma, sqrt, floor, exp and log. */
#ifndef SURE_SIMD_MATH_H
#define SURE_SIMD_MATH_H

#include "simd/lanes.h"

#if SURE_IS_FLOAT

#ifdef SURE_REAL_F32
enum { SURE_FRACTION_BITS = 23, SURE_EXPONENT_BIAS = 127, SURE_EXP_TERMS = 7, SURE_LOG_TERMS = 5 };
#define SURE_EXP_LIMIT 105.0F
#define SURE_LIBM(name) name##f
#else
enum {
  SURE_FRACTION_BITS = 52,
  SURE_EXPONENT_BIAS = 1023,
  SURE_EXP_TERMS = 13,
  SURE_LOG_TERMS = 11
};
#define SURE_EXP_LIMIT 747.0
#define SURE_LIBM(name) name
#endif

/* log(2) in two parts. The first is short, so that its product with an exponent is exact. */
#define SURE_LN2_HIGH ((sure_real)0.693359375)
#define SURE_LN2_LOW ((sure_real) - 2.121944400546905827679e-4)

SURE_INLINE sure_vec sure_abs(sure_vec v) {
  return (sure_vec)((sure_ivec)v & ~(sure_ivec)sure_splat((sure_real)-0.0));
}

/* a * b + c, rounded once where the instruction set can. */
SURE_INLINE sure_vec sure_fma(sure_vec a, sure_vec b, sure_vec c) {
#if defined(SURE_FOR_AVX512) || defined(SURE_FOR_AVX2)
  return SURE_X86_FLOAT(fmadd)(a, b, c);
#elif defined(SURE_FOR_NEON)
  return SURE_ARM(vfmaq)(c, a, b);
#else
  return a * b + c;
#endif
}

SURE_INLINE sure_vec sure_sqrt(sure_vec v) {
#if defined(SURE_X86_FLOAT)
  return SURE_X86_FLOAT(sqrt)(v);
#elif defined(SURE_FOR_NEON)
  return SURE_ARM(vsqrtq)(v);
#else
  for (int i = 0; i < SURE_LANES; i++)
    v[i] = SURE_LIBM(sqrt)(v[i]);
  return v;
#endif
}

SURE_INLINE sure_vec sure_floor(sure_vec v) {
#if defined(SURE_FOR_AVX512) || defined(SURE_FOR_AVX2)
  return SURE_X86_FLOAT(floor)(v);
#elif defined(SURE_FOR_NEON)
  return SURE_ARM(vrndmq)(v);
#else
  const sure_mask has_fraction = sure_lt(sure_abs(v), sure_splat(1 / SURE_REAL_EPSILON));
  const sure_vec whole = sure_to_real(sure_to_int(sure_select(has_fraction, v, sure_splat(0))));
  return sure_select(has_fraction, sure_select(sure_lt(v, whole), whole - 1, whole), v);
#endif
}

/* The magic number 1.5 * 2^fraction_bits. Adding it to a small number rounds that to the nearest
 * integer, which is left in the low bits of the sum. */
#define SURE_ROUNDER ((sure_real)1.5 / SURE_REAL_EPSILON)

/* exp(x) = 2^k exp(r), with x = k log(2) + r by Cody-Waite reduction and a Taylor series in r.
 * Within about one unit in the last place. Handles infinities, NaN and subnormal results. */
SURE_INLINE sure_vec sure_exp(sure_vec x) {
  static const double inverse_factorial[] = {1.0,
                                             1.0,
                                             1.0 / 2,
                                             1.0 / 6,
                                             1.0 / 24,
                                             1.0 / 120,
                                             1.0 / 720,
                                             1.0 / 5040,
                                             1.0 / 40320,
                                             1.0 / 362880,
                                             1.0 / 3628800,
                                             1.0 / 39916800,
                                             1.0 / 479001600,
                                             1.0 / 6227020800};
  x = sure_vmin(sure_splat(SURE_EXP_LIMIT), sure_vmax(sure_splat(-SURE_EXP_LIMIT), x));
  const sure_vec shifted = sure_fma(x, sure_splat((sure_real)M_LOG2E), sure_splat(SURE_ROUNDER));
  const sure_vec k = shifted - SURE_ROUNDER;
  const sure_vec r =
      sure_fma(k, sure_splat(-SURE_LN2_LOW), sure_fma(k, sure_splat(-SURE_LN2_HIGH), x));
  sure_vec series = sure_splat((sure_real)inverse_factorial[SURE_EXP_TERMS]);
  SURE_UNROLL for (int i = SURE_EXP_TERMS - 1; i >= 0; i--) {
    series = sure_fma(series, r, sure_splat((sure_real)inverse_factorial[i]));
  }
#ifdef SURE_FOR_AVX512
  return SURE_X86_FLOAT(scalef)(series, k);
#else
  /* 2^k in two factors, since it may itself be out of range. */
  const sure_uvec biased =
      (sure_uvec)shifted - (sure_uvec)sure_splat(SURE_ROUNDER) + 2 * SURE_EXPONENT_BIAS;
  return series * (sure_vec)(biased >> 1 << SURE_FRACTION_BITS) *
         (sure_vec)((biased - (biased >> 1)) << SURE_FRACTION_BITS);
#endif
}

/* Within a few units in the last place. Handles 0, infinity, negative numbers and subnormals. */
SURE_INLINE sure_vec sure_log(sure_vec x) {
  const sure_mask small = sure_lt(x, sure_splat((sure_real)0x1p-100));
  const sure_uvec bits = (sure_uvec)sure_select(small, x * (sure_real)0x1p64, x);
  /* x = m * 2^k with m in [sqrt(1/2), sqrt(2)), and log(m) = 2 atanh((m - 1) / (m + 1)). */
  const sure_uvec one = (sure_uvec)sure_splat(1);
  const sure_uvec biased =
      (bits + (one - (sure_uvec)sure_splat((sure_real)M_SQRT1_2))) >> SURE_FRACTION_BITS;
  const sure_vec m = (sure_vec)(bits - (biased << SURE_FRACTION_BITS) + one);
  const sure_vec k = (sure_vec)(biased + (sure_uvec)sure_splat(SURE_ROUNDER)) -
                     (SURE_ROUNDER + SURE_EXPONENT_BIAS) -
                     sure_select(small, sure_splat(64), sure_splat(0));
  const sure_vec s = (m - 1) / (m + 1), s2 = s * s;
  sure_vec series = sure_splat(0);
  SURE_UNROLL for (int i = SURE_LOG_TERMS - 1; i >= 0; i--) {
    series = sure_fma(series, s2, sure_splat((sure_real)(2.0 / (2 * i + 1))));
  }
  sure_vec result = sure_fma(k, sure_splat(SURE_LN2_HIGH), sure_fma(series, s, k * SURE_LN2_LOW));
  result = sure_select(sure_lt(x, sure_splat(SURE_REAL_TOP)), result, x);
  result = sure_select(sure_eq(x, sure_splat(0)), sure_splat(SURE_REAL_BOTTOM), result);
  return sure_select(sure_lt(x, sure_splat(0)), sure_splat(NAN), result);
}

#endif

#endif
