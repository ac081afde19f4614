/* Branchless binary search of `count` ascending values. */
#ifndef SURE_ALGO_BISECT_H
#define SURE_ALGO_BISECT_H

#include "runtime/base.h"

/* The last i with values[i] <= value, or 0 if there is none. Over CSR offsets, this is the row
 * that holds entry `value`. */
SURE_INLINE int64_t sure_last_at_most(const int64_t *values, int64_t count, int64_t value) {
  int64_t first = 0;
  for (; count > 1; count -= count / 2)
    first += values[first + count / 2] <= value ? count / 2 : 0;
  return first;
}

/* How many values are <= `value`: C++'s upper_bound. */
SURE_INLINE int64_t sure_count_at_most(const int64_t *values, int64_t count, int64_t value) {
  const int64_t last = sure_last_at_most(values, count, value);
  return last + (count > 0 && values[last] <= value);
}

#endif
