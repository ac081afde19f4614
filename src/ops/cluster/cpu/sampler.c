/* Neighbour sampling. Threads split the start nodes, each of which has its own random stream. */
#include "algo/random.h"
#include "algo/random_sample.h"
#include "check/values.h"
#include "ops/cluster/kernels.h"
#include "runtime/memory.h"

enum { PREFETCH_DISTANCE = 16 };

typedef struct {
  sure_tensor start, rowptr;
  sure_sample_row *rows;
} read_job;

static void read_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const read_job job = *(const read_job *)arg;
  const int64_t stride = job.rowptr.stride[0];
  for (int64_t i = begin; i < end; i++) {
    if (i + PREFETCH_DISTANCE < end)
      sure_prefetch_index(&job.rowptr, sure_index(&job.start, i + PREFETCH_DISTANCE));
    const int64_t node = sure_index(&job.start, i);
    job.rows[i].first = sure_read_index(&job.rowptr, node * stride);
    job.rows[i].end = sure_read_index(&job.rowptr, (node + 1) * stride);
  }
}

sure_status sure_read_sample_rows(sure_context *ctx, const sure_tensor *start,
                                  const sure_tensor *rowptr, sure_sample_row *rows) {
  const read_job job = {*start, *rowptr, rows};
  return sure_parallel_for(ctx, start->shape[0], 3, read_rows, &job);
}

typedef struct {
  sure_context *ctx;
  const sure_sample_row *rows;
  uint64_t seed;
  int64_t *out;
  int64_t *scratch, pitch; /* `pitch` entries for each worker. */
} sample_job;

static void sample_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const sample_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t i = begin; i < end && !pace.stopped; i++) {
    const sure_sample_row *row = &job->rows[i];
    if (row[1].offset == row->offset) /* An empty result has no address. */
      continue;
    uint64_t stream = sure_random_stream(job->seed, i);
    sure_sample_distinct(&pace, &stream, row->first, row->end - row->first,
                         row[1].offset - row->offset, job->scratch + worker * job->pitch,
                         job->out + row->offset);
  }
}

sure_status sure_sample_rows(sure_context *ctx, const sure_sample_row *rows, int64_t count,
                             uint64_t seed, int64_t *out) {
  sample_job job = {.ctx = ctx, .rows = rows, .seed = seed, .out = out};
  for (int64_t i = 0; i < count; i++)
    job.pitch = sure_max(job.pitch, sure_sample_scratch_size(rows[i].end - rows[i].first,
                                                             rows[i + 1].offset - rows[i].offset));
  job.pitch = sure_round_up(job.pitch, SURE_CACHE_LINE);
  const double row_ns = 15 + 3 * (double)rows[count].offset / (double)sure_max(count, 1);
  SURE_TRY(
      SURE_SCRATCH(ctx, job.scratch, sure_size_mul(sure_workers(ctx, count, row_ns), job.pitch)));
  return sure_parallel_for(ctx, count, row_ns, sample_rows, &job);
}
