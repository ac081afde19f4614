/* Scalar versions of part of simd/simd.h, so that a C header of formulas compiles in CUDA
 * kernels too. A function that it declares SURE_GENERIC is called as `function<Real>(...)`. */
#ifndef SURE_CUDA_SCALAR_CUH
#define SURE_CUDA_SCALAR_CUH

#include "cuda/elements.cuh"

#define SURE_GENERIC template <class sure_real, class sure_vec = sure_real> SURE_DEVICE
#define SURE_IS_FLOAT (sure::is_float<sure_real>)
#define SURE_REAL_TOP ((sure_real)INFINITY)
#define SURE_REAL_BOTTOM (-SURE_REAL_TOP)
#define sure_splat(value) ((sure_real)(value))

template <class T> SURE_INLINE bool sure_eq(T a, T b) { return a == b; }
template <class T> SURE_INLINE bool sure_lt(T a, T b) { return a < b; }
template <class T> SURE_INLINE bool sure_le(T a, T b) { return a <= b; }
template <class T> SURE_INLINE T sure_select(bool mask, T yes, T no) { return mask ? yes : no; }
template <class T> SURE_INLINE T sure_vmin(T a, T b) { return a < b ? a : b; }
template <class T> SURE_INLINE T sure_vmax(T a, T b) { return b < a ? a : b; }
template <class T> SURE_INLINE T sure_abs(T x) { return fabs(x); }
template <class T> SURE_INLINE T sure_sqrt(T x) { return sqrt(x); }
template <class T> SURE_INLINE T sure_exp(T x) { return exp(x); }
template <class T> SURE_INLINE T sure_log(T x) { return log(x); }

#endif
