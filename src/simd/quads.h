/* Vectors of four sure_real on any instruction set, for rows as narrow as coordinates. The
 * functions are those of memory.h and transpose.h. */
#ifndef SURE_SIMD_QUADS_H
#define SURE_SIMD_QUADS_H

#include "simd/types.h"

enum { SURE_QUAD = 4 };
typedef sure_real sure_quad __attribute__((vector_size(SURE_QUAD * sizeof(sure_real))));

/* Macros, since a function must not pass a vector that is wider than the registers. */
#define sure_quad_load_real(from) sure_quad_load_real_n(from, SURE_QUAD)
#define sure_quad_store_real(to, v) sure_quad_store_real_n(to, v, SURE_QUAD)
#define sure_quad_store_real_n(to, v, n) memcpy(to, &(v), (size_t)(n) * sizeof(sure_real))
#define sure_quad_load_real_n(from, n)                                                             \
  (*(sure_quad *)memcpy(&(sure_quad){0}, from, (size_t)(n) * sizeof(sure_real)))

#ifdef __clang__
#define SURE_QUAD_PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef sure_int sure_quad_lanes __attribute__((vector_size(sizeof(sure_quad))));
#define SURE_QUAD_PICK(a, b, ...) __builtin_shuffle(a, b, (sure_quad_lanes){__VA_ARGS__})
#endif

SURE_INLINE void sure_quad_transpose(sure_quad square[SURE_QUAD]) {
  const sure_quad low01 = SURE_QUAD_PICK(square[0], square[1], 0, 4, 1, 5);
  const sure_quad low23 = SURE_QUAD_PICK(square[2], square[3], 0, 4, 1, 5);
  const sure_quad high01 = SURE_QUAD_PICK(square[0], square[1], 2, 6, 3, 7);
  const sure_quad high23 = SURE_QUAD_PICK(square[2], square[3], 2, 6, 3, 7);
  square[0] = SURE_QUAD_PICK(low01, low23, 0, 1, 4, 5);
  square[1] = SURE_QUAD_PICK(low01, low23, 2, 3, 6, 7);
  square[2] = SURE_QUAD_PICK(high01, high23, 0, 1, 4, 5);
  square[3] = SURE_QUAD_PICK(high01, high23, 2, 3, 6, 7);
}

#endif
