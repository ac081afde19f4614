/* What the CPU kernels of the family share: prefetching of indexed rows, and a reader for strided
 * per-edge tensors. */
#ifndef SURE_OPS_GROUPING_CPU_EDGES_H
#define SURE_OPS_GROUPING_CPU_EDGES_H

#include "ops/grouping/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/prefetch.h"
#include "runtime/rows.h"
#include "simd/ragged.h"
#include "simd/simd.h"

enum {
  PREFETCH_DISTANCE = 16,  /* In edges. */
  PREFETCH_BYTES = 1024,   /* The hardware prefetcher takes over in a longer row. */
  CACHED_BYTES = 1 << 19,  /* A table of this size is not worth prefetching. */
  POLL_ELEMENTS = 1 << 20, /* Elements between two checks for cancellation. */
};

SURE_INLINE void prefetch_row(const void *row, int64_t bytes) {
  bytes = sure_min(bytes, PREFETCH_BYTES);
  sure_prefetch(row, bytes);
  __builtin_prefetch((const char *)row + bytes - 1);
}

SURE_INLINE bool is_worth_prefetching(const sure_tensor *t) {
  return t && sure_numel(t) * sure_dtype_size(t->dtype) > CACHED_BYTES;
}

/* edge / k, as a multiplication by 1 / k. It is exact for any index that fits in memory. */
SURE_INLINE int64_t query_of(int64_t edge, double inverse_k) {
  return (int64_t)(((double)edge + 0.5) * inverse_k);
}

/* The row that padding reads. */
static inline sure_status zero_row(sure_context *ctx, int64_t bytes, const void **row) {
  char *zeros;
  SURE_TRY(SURE_SCRATCH(ctx, zeros, bytes));
  *row = memset(zeros, 0, (size_t)bytes);
  return SURE_OK;
}

/* Reads the rows of a tensor (m, k, c) of any strides and dtype, converting one at a time.
 * Packing it would cost a copy of the largest operand, whose rows are each read once. */
typedef struct {
  const char *data;
  int64_t k, query_bytes, slot_bytes, channels, stride;
  double inverse_k;
  bool is_flat;                       /* Whether edges are evenly spaced. */
  const sure_rows_kernels *converter; /* NULL if the rows can be used where they are. */
} edge_reader;

static inline edge_reader edge_reader_of(const sure_context *ctx, const sure_tensor *t) {
  const int64_t size = sure_dtype_size(t->dtype), k = t->shape[1];
  const int64_t slot_stride = t->stride[k == 1 ? 0 : 1];
  const bool in_place = t->dtype == SURE_REAL_DTYPE && (t->stride[2] == 1 || t->shape[2] == 1);
  return (edge_reader){.data = t->data,
                       .k = k,
                       .query_bytes = t->stride[0] * size,
                       .slot_bytes = slot_stride * size,
                       .channels = t->shape[2],
                       .stride = t->stride[2],
                       .inverse_k = 1 / (double)k,
                       .is_flat = t->stride[0] == k * slot_stride,
                       .converter = in_place ? NULL : SURE_KERNELS(ctx, rows, t->dtype)};
}

SURE_INLINE const void *edge_address(const edge_reader *reader, int64_t edge) {
  if (SURE_LIKELY(reader->is_flat))
    return reader->data + edge * reader->slot_bytes;
  const int64_t query = query_of(edge, reader->inverse_k);
  return reader->data + query * reader->query_bytes +
         (edge - query * reader->k) * reader->slot_bytes;
}

/* `buffer` has room for a row if there is a converter. */
SURE_INLINE const sure_real *edge_row(const edge_reader *reader, int64_t edge, sure_real *buffer) {
  const void *row = edge_address(reader, edge);
  if (SURE_LIKELY(!reader->converter))
    return row;
  reader->converter->read(row, reader->stride, reader->channels, SURE_REAL_DTYPE, buffer);
  return buffer;
}

#endif
