/* The shim's bfloat16, for mma.h. */
#ifndef SURE_SHIM_CUDA_BF16_H
#define SURE_SHIM_CUDA_BF16_H

#include <cuda_runtime.h>

struct __nv_bfloat16 {
  uint16_t bits;
};

#endif
