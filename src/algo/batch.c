/* Checks a dense or stacked batch, and lists its clouds. See batch.h. */
#include "algo/batch.h"

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/precision.h"

enum { POLL_EVERY = 1 << 16 };

static sure_status copy_lengths(sure_context *ctx, const char *name,
                                const sure_host_tensor *lengths, sure_batch *batch) {
  int64_t *copy, total = 0;
  bool fit = true;
  SURE_TRY(SURE_SCRATCH(ctx, copy, batch->count));
  for (int64_t b = 0; b < batch->count; b++) {
    if (b % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    copy[b] = sure_read_index(lengths, b * lengths->stride[0]);
    if (copy[b] < 0 || (!batch->stacked && copy[b] > batch->slots))
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{%s}[%" PRId64 "] is %" PRId64 ", but {%s} has shape %s; a length must "
                       "lie in [0, %" PRId64 "]",
                       name, b, copy[b], batch->name, sure_shape_text(&batch->points).text,
                       batch->slots);
    total = sure_size_add(total, copy[b]);
    fit &= copy[b] == batch->slots;
  }
  if (batch->stacked && total != batch->slots)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} adds up to %" PRId64 ", but {%s} has %" PRId64
                     " rows; give the size of each cloud, not cumulative ends",
                     name, total, batch->name, batch->slots);
  batch->lengths = fit && !batch->stacked ? NULL : copy;
  return SURE_OK;
}

sure_status sure_check_lengths(sure_context *ctx, const char *name, const sure_host_tensor *lengths,
                               sure_batch *batch) {
  if (!lengths && !batch->stacked)
    return SURE_OK;
  SURE_TRY(sure_check_host_input(ctx, name, lengths, 1, SURE_INDICES));
  if (batch->stacked)
    batch->count = lengths->shape[0];
  if (lengths->shape[0] != batch->count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries, but {%s} has %" PRId64
                     " clouds; each needs a length",
                     name, lengths->shape[0], batch->name, batch->count);
  return copy_lengths(ctx, name, lengths, batch);
}

sure_status sure_check_batch(sure_context *ctx, const char *name, const sure_tensor *points,
                             const char *lengths_name, const sure_host_tensor *lengths,
                             bool may_stack, sure_batch *batch) {
  SURE_TRY(sure_check_input(ctx, name, points, SURE_ANY_RANK, SURE_FLOATS));
  const bool stacked = may_stack && lengths && points->ndim == 2;
  if ((points->ndim != 3 && !stacked) || points->shape[points->ndim - 1] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has shape %s; expected (clouds, points, coordinates), with at least "
                     "one coordinate",
                     name, sure_shape_text(points).text);
  *batch = (sure_batch){.name = name,
                        .points = *points,
                        .stacked = stacked,
                        .count = points->shape[0],
                        .width = points->shape[points->ndim - 1],
                        .slots = points->shape[points->ndim - 2]};
  return sure_check_lengths(ctx, lengths_name, lengths, batch);
}

sure_status sure_check_paired_batches(sure_context *ctx, const sure_batch *a, const sure_batch *b) {
  if (a->stacked == b->stacked && a->count != b->count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " clouds, but {%s} has %" PRId64
                     "; the batch sizes must match",
                     b->name, b->count, a->name, a->count);
  if (a->stacked != b->stacked || a->width != b->width)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has shape %s, but {%s} has shape %s; they need the same rank and "
                     "number of coordinates",
                     b->name, sure_shape_text(&b->points).text, a->name,
                     sure_shape_text(&a->points).text);
  return SURE_OK;
}

sure_status sure_check_partners(sure_context *ctx, const sure_batch *points,
                                const sure_batch *queries) {
  const int64_t distinct =
      points->lengths || queries->lengths ? points->count : sure_min(points->count, 1);
  for (int64_t b = 0; b < distinct; b++)
    if (sure_batch_length(points, b) == 0 && sure_batch_length(queries, b) > 0)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "cloud %" PRId64 " of {%s} is empty, but that of {%s} has %" PRId64
                       " points; each needs a nearest point",
                       b, points->name, queries->name, sure_batch_length(queries, b));
  return SURE_OK;
}

sure_status sure_clear_padding(sure_context *ctx, sure_batch *batch) {
  if (batch->stacked || !batch->lengths)
    return SURE_OK;
  const sure_dtype dtype = sure_working_dtype(batch->points.dtype);
  sure_tensor packed;
  SURE_TRY(sure_pack(ctx, &batch->points, dtype, &packed));
  SURE_TRY(sure_scratch_tensor(ctx, dtype, 3, packed.shape, &batch->points));
  return SURE_KERNELS(ctx, batch, dtype)
      ->clear_padding(ctx, &batch->points, &packed, batch->lengths);
}

sure_status sure_batch_clouds(sure_context *ctx, const sure_batch *batch, int side,
                              sure_clouds *clouds) {
  const int64_t with_rows = batch->slots > 0 ? batch->count : 0;
  const int64_t capacity = batch->lengths ? 2 * with_rows : with_rows;
  int64_t *start, count = 0;
  SURE_TRY(SURE_SCRATCH(ctx, start, 2 * capacity + 1));
  int64_t *number = start + capacity + 1;
  start[0] = 0;
  for (int64_t b = 0; b < with_rows; b++) {
    if (b % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t length = sure_batch_length(batch, b);
    const int64_t sizes[] = {length, batch->stacked ? 0 : batch->slots - length};
    for (int part = 0; part < 2; part++) {
      if (sizes[part] == 0)
        continue;
      number[count] = SURE_BATCH_STEP * b + (part ? 1 + side : 0);
      start[count + 1] = start[count] + sizes[part];
      count++;
    }
  }
  *clouds = (sure_clouds){SURE_BATCH_STEP * batch->count, count, start, number};
  return SURE_OK;
}
