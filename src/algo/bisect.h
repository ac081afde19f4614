/* Binary search of `count` ascending values, with no branch that depends on them. */
#ifndef SURE_ALGO_BISECT_H
#define SURE_ALGO_BISECT_H

#include "runtime/base.h"

/* The last position that holds at most `value`, or 0 if none does. Over the boundaries of runs, it
 * finds the run that holds `value`. */
SURE_INLINE int64_t sure_last_at_most(const int64_t *values, int64_t count, int64_t value) {
  int64_t first = 0;
  for (; count > 1; count -= count / 2)
    first += values[first + count / 2] <= value ? count / 2 : 0;
  return first;
}

SURE_INLINE int64_t sure_count_at_most(const int64_t *values, int64_t count, int64_t value) {
  const int64_t last = sure_last_at_most(values, count, value);
  return last + (count > 0 && values[last] <= value);
}

#endif
