/* Weighted sampling on the CPU, with or without replacement, by a sum tree.
 *
 * Building the tree takes one pass, and a draw one descent. A drawn leaf is set to 0 and its
 * ancestors are added up anew, so no rounding error is left where a large weight was. */
#ifndef SURE_ALGO_WEIGHTED_SAMPLE_H
#define SURE_ALGO_WEIGHTED_SAMPLE_H

#include "runtime/pacer.h"

/* Fills `out` with `count` integers of [first, first + population). Each draw is in proportion to
 * the weights that are left, or uniform if those are all 0.
 *
 * `tree` has 2 * population entries, and is overwritten. Its second half holds the weights, which
 * are finite and at least 0. `population` is positive and, without `replace`, at least `count`.
 * `stream` is one of algo/random.h. Returns early if `pace` stops. */
void sure_sample_weighted(sure_pacer *pace, uint64_t *stream, int64_t first, int64_t population,
                          int64_t count, bool replace, double *tree, int64_t *out);

#endif
