/* Which terms of an arithmetic progression fall in an interval: the taps of a strided or dilated
 * window that lie on the image. */
#ifndef SURE_ALGO_PROGRESSION_H
#define SURE_ALGO_PROGRESSION_H

#include "runtime/base.h"

/* [begin, end), with begin <= end. */
typedef struct {
  int64_t begin, end;
} sure_terms;

/* The i in [0, count) with low <= first + i * step < high. `step` is positive. */
SURE_INLINE sure_terms sure_terms_within(int64_t first, int64_t step, int64_t count, int64_t low,
                                         int64_t high) {
  const int64_t begin = step == 1 ? low - first : sure_ceil_div(low - first, step);
  const int64_t end = step == 1 ? high - first : sure_ceil_div(high - first, step);
  sure_terms terms = {sure_min(sure_max(begin, 0), count), 0};
  terms.end = sure_max(sure_min(end, count), terms.begin);
  return terms;
}

#endif
