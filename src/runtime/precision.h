/* The float dtype that an operator computes in. */
#ifndef SURE_RUNTIME_PRECISION_H
#define SURE_RUNTIME_PRECISION_H

#include "runtime/tensor.h"

/* For features, weights and boxes. */
SURE_INLINE sure_dtype sure_working_dtype(sure_dtype given) {
  return given == SURE_F64 ? SURE_F64 : SURE_F32;
}

/* For points. Integers take float64, since float32 would merge large ones. */
SURE_INLINE sure_dtype sure_point_dtype(sure_dtype given) {
  return sure_dtype_in(given, SURE_HALVES | SURE_ONLY(SURE_F32)) ? SURE_F32 : SURE_F64;
}

/* `value` as a kernel that computes in `dtype` sees it. */
SURE_INLINE double sure_rounded(double value, sure_dtype dtype) {
  return dtype == SURE_F32 ? (double)(float)value : value;
}

#endif
