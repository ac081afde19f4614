/* Vectorised passes over one strided row in host memory, for every dtype in SURE_REALS.
 * They let a kernel that is compiled for float32 alone read and write 16-bit tensors. */
#ifndef SURE_RUNTIME_ROWS_H
#define SURE_RUNTIME_ROWS_H

#include "check/values.h"
#include "runtime/isa.h"

typedef struct {
  /* Convert `count` elements to and from a contiguous `buffer` of SURE_F32, SURE_F64 or SURE_I64.
   * A float becomes an int64 by truncating and saturating, NaN as 0; narrower integers wrap. */
  void (*read)(const void *row, int64_t stride, int64_t count, sure_dtype as, void *buffer);
  void (*write)(void *row, int64_t stride, int64_t count, sure_dtype from, const void *buffer);
  /* Copies between rows of this dtype, bit for bit. */
  void (*copy)(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count);
  /* Integers: merges a non-empty row's minimum, maximum and sortedness into `summary`. */
  void (*summarise)(const void *row, int64_t stride, int64_t count, sure_index_summary *summary);
  /* Integers: converts to a contiguous `buffer` of SURE_I64, or of SURE_I32 by saturating. */
  void (*read_indices)(const void *row, int64_t stride, int64_t count, sure_dtype as, void *buffer);
  /* Floats: the position of the first NaN or (unless allowed) infinity, else `count`. */
  int64_t (*find_special)(const void *row, int64_t stride, int64_t count, bool allow_infinity);
} sure_rows_kernels;

extern sure_variants sure_rows_variants;

#endif
