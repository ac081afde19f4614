/* A stable LSD radix sort of (key, index) pairs on the CPU, which serves as an argsort. */
#ifndef SURE_ALGO_RADIX_SORT_H
#define SURE_ALGO_RADIX_SORT_H

#include <string.h>

#include "runtime/context.h"

typedef struct {
  uint64_t key;
  int64_t index;
} sure_sort_item;

/* A key that puts values in descending order, with 0 equal to -0. The magnitude is negated, not
 * complemented, so that the unused low bits of a widened float32 stay 0 and the sort skips them. */
SURE_INLINE uint64_t sure_descending_key(double value) {
  const uint64_t sign = UINT64_C(1) << 63;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & sign ? bits : sign - bits;
}

/* Sets each item's key so that items sort by descending values[item.index]. `values` is a vector
 * of any real dtype, as long as `items`. */
SURE_MUST_CHECK sure_status sure_set_descending_keys(sure_context *ctx, const sure_tensor *values,
                                                     sure_sort_item *items);

/* Sorts fewer than 2^32 items by ascending key, on the calling worker. `spare` is as long as
 * `items`. If the call is cancelled, the items are left in some order. */
void sure_radix_sort(sure_context *ctx, int worker, sure_sort_item *items, sure_sort_item *spare,
                     int64_t count);

#endif
