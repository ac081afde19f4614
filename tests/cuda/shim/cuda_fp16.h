/* The shim's float16: conversions only. */
#ifndef SURE_SHIM_CUDA_FP16_H
#define SURE_SHIM_CUDA_FP16_H

#include <cuda_runtime.h>

struct __half {
  uint16_t bits;
};

inline __half __ushort_as_half(uint16_t bits) { return {bits}; }
inline uint16_t __half_as_ushort(__half value) { return value.bits; }

inline float __half2float(__half value) {
  const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  float size = ldexpf((float)(exponent ? fraction + 1024 : 2 * fraction), exponent - 25);
  if (exponent == 31)
    size = fraction ? NAN : INFINITY;
  return value.bits >> 15 ? -size : size;
}

inline __half __float2half_rn(float value) {
  const float size = fabsf(value);
  int bits = size != size ? 0x7E00 : 0x7C00;
  if (size < 65520) {
    const int exponent = size < 0x1p-14F ? -14 : ilogbf(size);
    bits = (exponent + 14) * 1024 + (int)rintf(ldexpf(size, 10 - exponent));
  }
  return {(uint16_t)(bits | (signbit(value) ? 0x8000 : 0))};
}

#endif
