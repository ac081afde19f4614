/* The CPU kernel of batch.h. */
#include "algo/batch.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

typedef struct {
  const sure_tensor *to, *from;
  const int64_t *lengths;
} padding_job;

/* An item is an element. */
static void clear_part(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const padding_job *job = arg;
  const int64_t width = job->to->shape[2], size = job->to->shape[1] * width;
  sure_real *to = job->to->data;
  for (int64_t b = begin / size; begin < end; b++) {
    const int64_t stop = sure_min(end, (b + 1) * size);
    const int64_t kept = sure_max(begin, sure_min(stop, b * size + job->lengths[b] * width));
    memcpy(to + begin, (const sure_real *)job->from->data + begin,
           (size_t)(kept - begin) * sizeof *to);
    memset(to + kept, 0, (size_t)(stop - kept) * sizeof *to);
    begin = stop;
  }
}

static sure_status clear_padding(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                                 const int64_t *lengths) {
  const padding_job job = {to, from, lengths};
  return sure_parallel_for(ctx, sure_numel(to), 0.3, clear_part, &job);
}

const sure_batch_kernels SURE_VARIANT(batch) = {.clear_padding = clear_padding};
