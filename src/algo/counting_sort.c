/* Counting sort in three passes: a histogram of each part of a row, an exclusive prefix sum in
 * (key, part) order, and a scatter of each position to its key's cursor. */
#include "algo/counting_sort.h"

#include <string.h>

#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { POLL_EVERY = 1 << 18, MAX_PARTS = 16 };
/* From MANY keys and positions on, the lines that the cursors point at leave the cache. */
enum { MANY_KEYS = 1 << 13, MANY_POSITIONS = 1 << 18, AHEAD = 16 };

/* A row is cut into `parts`, which threads count and scatter in parallel. The result does not
 * depend on their number. */
typedef struct {
  sure_context *ctx;
  const sure_keys *keys;
  int64_t parts;
  int64_t *offsets, *order;
  int64_t *cursors; /* [row][part][key] */
} sort_job;

/* The first pass, or with `scatter` the third. An item is one part of one row. */
SURE_INLINE void count_or_scatter(const sort_job *job, int64_t begin, int64_t end, int worker,
                                  bool scatter) {
  const sure_keys *keys = job->keys;
  const sure_tensor index = *keys->index;
  const int64_t stride = keys->stride, least = keys->least;
  const int64_t size = sure_ceil_div(keys->length, job->parts);
  const bool prefetches = scatter && keys->key_count >= MANY_KEYS && keys->length >= MANY_POSITIONS;
  for (int64_t item = begin; item < end; item++) {
    const int64_t row = item / job->parts, start = sure_loop_offsets(&keys->rows, row).of[0];
    const int64_t first = item % job->parts * size, last = sure_min(first + size, keys->length);
    int64_t *cursors = job->cursors + item * keys->key_count;
    int64_t *order = job->order + row * keys->length;
    if (!scatter)
      memset(cursors, 0, (size_t)keys->key_count * sizeof *cursors);
    for (int64_t e = first; e < last; e++) {
      if (SURE_UNLIKELY((e + 1) % POLL_EVERY == 0) && sure_cancelled(job->ctx, worker))
        return;
      if (prefetches && e + 2 * AHEAD < last) {
        const int64_t soon = start + (e + AHEAD) * stride;
        __builtin_prefetch(cursors + (sure_index_at(&index, soon + AHEAD * stride) - least));
        __builtin_prefetch(order + cursors[sure_index_at(&index, soon) - least]);
      }
      const int64_t entry = cursors[sure_index_at(&index, start + e * stride) - least]++;
      if (scatter)
        order[entry] = e;
    }
  }
}

static void count_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  count_or_scatter(arg, begin, end, worker, false);
}

static void scatter_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  count_or_scatter(arg, begin, end, worker, true);
}

static void prefix_sums(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sort_job *job = arg;
  const int64_t key_count = job->keys->key_count, parts = job->parts;
  for (int64_t row = begin; row < end; row++) {
    int64_t *offsets = job->offsets + row * (key_count + 1), total = 0;
    int64_t *cursors = job->cursors + row * parts * key_count;
    for (int64_t key = 0; key < key_count; key++) {
      offsets[key] = total;
      for (int64_t part = 0; part < parts; part++) {
        const int64_t count = cursors[part * key_count + key];
        cursors[part * key_count + key] = total;
        total += count;
      }
    }
    offsets[key_count] = total;
  }
}

sure_status sure_counting_sort(sure_context *ctx, const sure_keys *keys, int64_t *offsets,
                               int64_t *order) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t rows = sure_loop_count(&keys->rows), key_count = keys->key_count;
  /* Each part has a histogram of its own, so it must be long enough to pay for one. */
  const int64_t useful_parts = sure_min(keys->length / (2 * key_count + 8192), MAX_PARTS);
  const int64_t parts = sure_max(1, sure_min(ctx->threads / rows, useful_parts));
  sort_job job = {.ctx = ctx, .keys = keys, .parts = parts, .offsets = offsets, .order = order};
  SURE_TRY(SURE_SCRATCH(ctx, job.cursors, sure_size_mul(rows * parts, key_count)));
  const double part_ns = (double)keys->length / (double)parts + (double)key_count + 10;
  SURE_TRY(sure_parallel_for(ctx, rows * parts, part_ns, count_parts, &job));
  SURE_TRY(sure_parallel_for(ctx, rows, (double)key_count, prefix_sums, &job));
  return sure_parallel_for(ctx, rows * parts, 2 * part_ns, scatter_parts, &job);
}
