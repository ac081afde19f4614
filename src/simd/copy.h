/* Copying rows of bytes in whole vectors. */
#ifndef SURE_SIMD_COPY_H
#define SURE_SIMD_COPY_H

#include "simd/memory.h"

/* An inline memcpy for short rows. The last vector overlaps the one before it. */
SURE_INLINE void sure_copy_bytes(char *to, const char *from, int64_t bytes) {
  if (bytes < SURE_VECTOR_BYTES) {
    sure_store_bytes(to, sure_load_bytes(from, bytes), bytes);
    return;
  }
  const int64_t last = bytes - SURE_VECTOR_BYTES;
  for (int64_t at = 0; at < last; at += SURE_VECTOR_BYTES) {
    sure_ivec piece;
    memcpy(&piece, from + at, sizeof piece);
    memcpy(to + at, &piece, sizeof piece);
  }
  memcpy(to + last, from + last, SURE_VECTOR_BYTES);
}

#endif
