/* Sampling without replacement on the CPU, in time and memory proportional to the sample.
 *
 * A sample of a quarter of the population or more, or of a small one, takes a partial Fisher-Yates
 * shuffle. Any other draws with replacement, and rejects repeats through a hash set. */
#ifndef SURE_ALGO_RANDOM_SAMPLE_H
#define SURE_ALGO_RANDOM_SAMPLE_H

#include "runtime/pacer.h"

/* The entries of scratch memory that `count` samples of `population` need. */
SURE_INLINE int64_t sure_sample_scratch_size(int64_t population, int64_t count) {
  return sure_min(population, sure_max(sure_size_mul(count, 4), 32));
}

/* Fills `out` with `count` distinct integers of [first, first + population), where every choice and
 * order is equally likely. `stream` is one of algo/random.h. Returns early if `pace` stops. */
void sure_sample_distinct(sure_pacer *pace, uint64_t *stream, int64_t first, int64_t population,
                          int64_t count, int64_t *scratch, int64_t *out);

#endif
