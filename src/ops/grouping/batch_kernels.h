/* The kernel tables of the gathers from a batch of clouds. Tensors are checked, contiguous and not
 * empty. */
#ifndef SURE_OPS_GROUPING_BATCH_KERNELS_H
#define SURE_OPS_GROUPING_BATCH_KERNELS_H

#include "runtime/error.h"
#include "runtime/isa.h"

/* Links a table [B][c][points] to results [B][c][queries]:
 *
 *     result[b, j, i] = sum over s < k of weight[b, i, s] * table[b, j, index[b, i, s]]
 *
 * Without weights, k is 1. */
typedef struct {
  int64_t clouds, channels, points, queries, k;
  sure_dtype dtype;  /* float32 or float64 */
  sure_tensor index; /* An int32 snapshot on the CPU; int32 or int64 on a GPU. */
  const void *weight;
  const void *from; /* The table; or in the backward pass, the results' gradient. */
  void *to;
} sure_point_gather;

typedef struct {
  sure_status (*gather)(sure_context *ctx, const sure_point_gather *problem);
  sure_status (*scatter)(sure_context *ctx, const sure_point_gather *problem);
} sure_point_gather_kernels;

/* An index that counts within clouds. In a dense batch it is a checked snapshot. */
typedef struct {
  sure_tensor index;
  int64_t clouds, k;
  int64_t points, edges; /* Of each cloud of a dense batch. */
  /* NULL, or for stacked clouds [2][clouds + 1] on the host: their first points, then edges. */
  const int64_t *starts;
} sure_local_index;

typedef struct {
  /* Gives the same edges as rows of the whole batch, or refuses one of a stacked cloud. */
  sure_status (*to_rows)(sure_context *ctx, const sure_local_index *local, int64_t *rows);
} sure_batch_rows_kernels;

/* Stands for an index outside its cloud. */
enum { SURE_BAD_ROW = -2 };

SURE_INLINE int64_t sure_stacked_row(int64_t value, int64_t first, int64_t size) {
  if ((uint64_t)value < (uint64_t)size)
    return first + value;
  return value == 0 ? -1 : SURE_BAD_ROW;
}

static inline sure_status sure_refuse_local_index(sure_context *ctx, int64_t row, int64_t value,
                                                  int64_t cloud, int64_t size) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "row %" PRId64 " of {index} holds %" PRId64 ", but its cloud, number %" PRId64
                   ", has %" PRId64 " points; an index counts within its cloud",
                   row, value, cloud, size);
}

extern sure_variants sure_point_gather_variants, sure_batch_rows_variants;

#endif
