/* How many bits a number needs. */
#ifndef SURE_RUNTIME_BITS_H
#define SURE_RUNTIME_BITS_H

#include "runtime/base.h"

SURE_INLINE int sure_bit_width(uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll((long long)value);
#else
  return value ? 64 - __builtin_clzll(value) : 0;
#endif
}

#endif
