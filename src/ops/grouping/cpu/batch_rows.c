/* Turns an index that counts within clouds into rows of the whole batch, on the CPU. */
#include "algo/bisect.h"
#include "check/values.h"
#include "ops/grouping/batch_kernels.h"
#include "runtime/parallel.h"

typedef struct {
  const sure_local_index *local;
  int64_t *rows;
  bool *faulty; /* Set atomically. */
} rows_job;

static void dense_part(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const rows_job *job = arg;
  const sure_local_index local = *job->local;
  int64_t *restrict rows = job->rows;
  for (int64_t b = begin / local.edges, e = begin; e < end; b++) {
    for (const int64_t stop = sure_min(end, (b + 1) * local.edges); e < stop; e++) {
      const int64_t value = sure_index_at(&local.index, e);
      rows[e] = value < 0 ? -1 : b * local.points + value;
    }
  }
}

static void stacked_part(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const rows_job *job = arg;
  const sure_local_index local = *job->local;
  const int64_t *edges = local.starts + local.clouds + 1;
  bool faulty = false;
  for (int64_t b = sure_last_at_most(edges, local.clouds, begin), e = begin; e < end; b++) {
    const int64_t first = local.starts[b], size = local.starts[b + 1] - first;
    for (const int64_t stop = sure_min(end, edges[b + 1]); e < stop; e++) {
      job->rows[e] = sure_stacked_row(sure_read_index(&local.index, e), first, size);
      faulty |= job->rows[e] == SURE_BAD_ROW;
    }
  }
  if (faulty)
    __atomic_store_n(job->faulty, true, __ATOMIC_RELAXED);
}

static sure_status to_rows(sure_context *ctx, const sure_local_index *local, int64_t *rows) {
  bool faulty = false;
  const rows_job job = {local, rows, &faulty};
  SURE_TRY(sure_parallel_for(ctx, sure_numel(&local->index), 0.7,
                             local->starts ? stacked_part : dense_part, &job));
  if (!faulty)
    return SURE_OK;
  int64_t e = 0;
  while (rows[e] != SURE_BAD_ROW)
    e++;
  const int64_t b = sure_last_at_most(local->starts + local->clouds + 1, local->clouds, e);
  return sure_refuse_local_index(ctx, e / local->k, sure_read_index(&local->index, e), b,
                                 local->starts[b + 1] - local->starts[b]);
}

const sure_batch_rows_kernels SURE_VARIANT(batch_rows) = {.to_rows = to_rows};
