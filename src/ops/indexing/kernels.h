/* The kernel tables that the CPU and CUDA back ends fill in. */
#ifndef SURE_OPS_INDEXING_KERNELS_H
#define SURE_OPS_INDEXING_KERNELS_H

#include "runtime/isa.h"
#include "sureops/indexing.h"

/* All three are contiguous and not empty. `keys` and `values` are both int32 or both int64. The
 * keys were found in [least, greatest], but may have changed since. The results are private to the
 * call, so the sort may work in them. */
typedef struct {
  sure_tensor keys, values, order;
  int64_t least, greatest;
  bool is_sorted;
} sure_sort_problem;

/* Reached with SURE_I64. */
typedef struct {
  sure_status (*sort)(sure_context *ctx, const sure_sort_problem *problem);
} sure_index_sort_kernels;

/* `rows` has any strides, and at least one row. `index` was checked but may have changed since. It
 * has no dtype if the rows are taken in order. */
typedef struct {
  sure_tensor rows, index;
} sure_sampled_rows;

typedef struct {
  /* `out` is contiguous and not empty. */
  sure_status (*combine)(sure_context *ctx, const sure_sampled_rows *left,
                         const sure_sampled_rows *right, sure_arithmetic op,
                         const sure_tensor *out);
} sure_sampled_op_kernels;

extern sure_variants sure_index_sort_variants, sure_sampled_op_variants;

#endif
