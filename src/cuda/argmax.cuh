/* An argmax for warp_reduce() and block_reduce(), in which the lowest index wins a tie. */
#ifndef SURE_CUDA_ARGMAX_CUH
#define SURE_CUDA_ARGMAX_CUH

#include "cuda/collective.cuh"

namespace sure {

template <class Real> struct ranked {
  Real value;
  int index;
};

struct first_greatest {
  template <class T> SURE_DEVICE T operator()(T a, T b) const {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};

} // namespace sure

#endif
