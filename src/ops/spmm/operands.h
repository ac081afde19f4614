/* What the entry points of both kinds of product prepare for their kernels. */
#ifndef SURE_OPS_SPMM_OPERANDS_H
#define SURE_OPS_SPMM_OPERANDS_H

#include <string.h>

#include "ops/spmm/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

/* Sets a pointer of any type to the elements of `t` as contiguous `dtype`, or NULL without `t`. */
static inline sure_status sure_pack_optional(sure_context *ctx, const sure_tensor *t,
                                             sure_dtype dtype, void *pointer) {
  sure_tensor packed = {0};
  if (t)
    SURE_TRY(sure_pack(ctx, t, dtype, &packed));
  memcpy(pointer, (const void *)&packed.data, sizeof packed.data);
  return SURE_OK;
}

/* Lists the entries by column, in scratch memory: `order` has those of column j from colptr[j]. */
static inline sure_status sure_sort_by_column(sure_context *ctx, const sure_pattern *pattern,
                                              const int64_t **colptr, sure_tensor *order) {
  sure_tensor offsets;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, (int64_t[]){pattern->columns + 1}, &offsets));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, &pattern->entries, order));
  *colptr = offsets.data;
  const sure_coo swapped = {
      .rows = pattern->columns, .entries = pattern->entries, .row = pattern->col};
  const sure_sorted_entries sorted = {.order = order->data, .rowptr = offsets.data};
  return SURE_KERNELS(ctx, sparse_structure, SURE_I64)->sort(ctx, &swapped, false, &sorted);
}

#endif
