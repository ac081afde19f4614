/* Sorting an index, and arithmetic on the rows that two indices pick. */
#ifndef SUREOPS_INDEXING_H
#define SUREOPS_INDEXING_H

#include "sureops/core.h"

/** Sorts integers in ascending order, and keeps equal ones in theirs: values = inputs[order].
 *
 * @param inputs    [N], of any integer dtype.
 * @param max_value NULL, or a promise that they lie in [0, *max_value], which is checked. A GPU
 *                  then sorts only the bits that it needs. The CPU finds the range by itself.
 * @param values    [N], dtype of `inputs`.
 * @param order     [N], int64.
 */
SURE_API sure_status sure_index_sort(sure_context *ctx, const sure_tensor *inputs,
                                     const int64_t *max_value, sure_tensor *values,
                                     sure_tensor *order);

typedef enum sure_arithmetic {
  SURE_ARITHMETIC_ADD,
  SURE_ARITHMETIC_SUB,
  SURE_ARITHMETIC_MUL,
  SURE_ARITHMETIC_DIV, /**< Floats only. */
} sure_arithmetic;

/** Sets out[e] = left[left_index[e]] op right[right_index[e]]. Integers wrap.
 *
 * @param left        [N, C]: floats, int32 or int64.
 * @param right       [M, C], of the same dtype.
 * @param left_index  [E], int32 or int64, in [0, N). NULL takes the rows in order, so N is E.
 * @param right_index The same for `right`.
 * @param out         [E, C], of that dtype.
 */
SURE_API sure_status sure_sampled_op(sure_context *ctx, const sure_tensor *left,
                                     const sure_tensor *right, const sure_tensor *left_index,
                                     const sure_tensor *right_index, sure_arithmetic op,
                                     sure_tensor *out);

#endif
