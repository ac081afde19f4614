/* A stable, threaded radix sort of 64-bit words, each a key above its position.
 *
 * One pass over memory splits the words into buckets by their top digit (MSD). Each bucket then
 * fits the cache, where it is sorted by the remaining digits (LSD). A key that does not fit beside
 * a position is sorted in rounds, low bits first. */
#include <string.h>

#include "check/values.h"
#include "ops/indexing/kernels.h"
#include "runtime/bits.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum {
  BUCKET_BITS = 12, /* A bucket should hold about 2^12 words. */
  MOST_TOP_BITS = 11,
  MOST_DIGIT_BITS = 11,
  MOST_INSERTED = 24,
  LEAST_PART = 1 << 15,
  MOST_PARTS = 256,
  BETWEEN_POLLS = 1 << 20,
};

typedef struct {
  sure_context *ctx;
  const sure_sort_problem *problem;
  int64_t count, parts, buckets;
  int position_bits;
  /* This round sorts by `bits` bits of the keys, from bit `done` on. The top digit starts at bit
   * `low_bits` of those. */
  int done, bits, low_bits;
  bool is_last;
  uint64_t *words, *spare;
  int64_t *cursors; /* [part][bucket] */
  int64_t *starts;  /* Of each bucket, then `count`. */
  int64_t *counts;  /* A histogram for each worker. */
} sort_job;

SURE_INLINE uint64_t low_mask(int bits) { return (UINT64_C(1) << bits) - 1; }

/* Calls body over [first, last) of the part, in pieces between which it polls. */
SURE_INLINE void each_piece(const sort_job *job, int64_t part, int worker,
                            void (*body)(const sort_job *, int64_t, int64_t, int64_t *)) {
  const int64_t size = sure_ceil_div(job->count, job->parts);
  const int64_t last = sure_min((part + 1) * size, job->count);
  for (int64_t first = part * size; first < last; first += BETWEEN_POLLS) {
    if (first > part * size && sure_cancelled(job->ctx, worker))
      return;
    body(job, first, sure_min(first + BETWEEN_POLLS, last), job->cursors + part * job->buckets);
  }
}

/* The words are the snapshot: a key that has changed gives a wrong order, and nothing worse. */
static void pack_and_count(const sort_job *job, int64_t first, int64_t last, int64_t *counts) {
  const sure_tensor keys = job->problem->keys;
  const uint64_t least = (uint64_t)job->problem->least, mask = low_mask(job->bits);
  const int done = job->done, position_bits = job->position_bits, low_bits = job->low_bits;
  const bool has_buckets = job->buckets > 1;
  uint64_t *words = job->words;
  for (int64_t i = first; i < last; i++) {
    const uint64_t position = done ? words[i] & low_mask(position_bits) : (uint64_t)i;
    const uint64_t key =
        ((uint64_t)sure_read_index(&keys, (int64_t)position) - least) >> done & mask;
    words[i] = key << position_bits | position;
    if (has_buckets)
      counts[key >> low_bits]++;
  }
}

static void move_to_buckets(const sort_job *job, int64_t first, int64_t last, int64_t *cursors) {
  const int shift = job->position_bits + job->low_bits;
  const uint64_t *words = job->words;
  uint64_t *spare = job->spare;
  for (int64_t i = first; i < last; i++) {
    const uint64_t word = words[i];
    spare[cursors[word >> shift]++] = word;
  }
}

static void pack_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  for (int64_t part = begin; part < end; part++)
    each_piece(arg, part, worker, pack_and_count);
}

static void move_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  for (int64_t part = begin; part < end; part++)
    each_piece(arg, part, worker, move_to_buckets);
}

static void insertion_sort(uint64_t *words, int64_t count, int shift) {
  for (int64_t i = 1; i < count; i++) {
    const uint64_t word = words[i];
    int64_t at = i;
    for (; at > 0 && words[at - 1] >> shift > word >> shift; at--)
      words[at] = words[at - 1];
    words[at] = word;
  }
}

/* A stable counting sort by the digit `word >> shift & mask`. */
static void sort_by_digit(const uint64_t *from, uint64_t *to, int64_t count, int shift,
                          uint64_t mask, int64_t *next) {
  memset(next, 0, (mask + 1) * sizeof *next);
  for (int64_t i = 0; i < count; i++)
    next[from[i] >> shift & mask]++;
  for (int64_t digit = 0, total = 0; digit <= (int64_t)mask; digit++) {
    const int64_t size = next[digit];
    next[digit] = total;
    total += size;
  }
  for (int64_t i = 0; i < count; i++) {
    const uint64_t word = from[i];
    to[next[word >> shift & mask]++] = word;
  }
}

/* Returns whichever of the two arrays has the sorted words. */
static uint64_t *sort_bucket(const sort_job *job, int worker, uint64_t *from, uint64_t *to,
                             int64_t count) {
  if (count <= MOST_INSERTED) {
    insertion_sort(from, count, job->position_bits);
    return from;
  }
  const int64_t widest = sure_min(MOST_DIGIT_BITS, sure_bit_width((uint64_t)count));
  for (int64_t left = job->low_bits, passes = sure_ceil_div(left, widest); passes > 0; passes--) {
    if (count > BETWEEN_POLLS && sure_cancelled(job->ctx, worker))
      break;
    const int bits = (int)sure_ceil_div(left, passes);
    sort_by_digit(from, to, count, job->position_bits + job->low_bits - (int)left, low_mask(bits),
                  job->counts + ((int64_t)worker << MOST_DIGIT_BITS));
    left -= bits;
    uint64_t *const sorted = to;
    to = from;
    from = sorted;
  }
  return from;
}

/* Fills both results from `first` on. `sorted` may lie in either. */
static void unpack(const sort_job *job, const uint64_t *sorted, int64_t first, int64_t count) {
  const sure_tensor keys = job->problem->keys;
  const uint64_t least = (uint64_t)job->problem->least, mask = low_mask(job->position_bits);
  const int shift = job->position_bits;
  const bool has_whole_keys = job->done == 0;
  void *values = job->problem->values.data;
  int64_t *order = job->problem->order.data;
  for (int64_t i = 0; i < count; i++) {
    const uint64_t word = sorted[i];
    const int64_t position = (int64_t)(word & mask);
    const int64_t key =
        has_whole_keys ? (int64_t)((word >> shift) + least) : sure_index_at(&keys, position);
    order[first + i] = position;
    if (keys.dtype == SURE_I64)
      ((int64_t *)values)[first + i] = key;
    else
      ((int32_t *)values)[first + i] = (int32_t)key;
  }
}

static void sort_buckets(const void *arg, int64_t begin, int64_t end, int worker) {
  const sort_job *job = arg;
  uint64_t *from = job->buckets > 1 ? job->spare : job->words;
  uint64_t *to = job->buckets > 1 ? job->words : job->spare;
  for (int64_t bucket = begin; bucket < end; bucket++) {
    const int64_t first = job->starts[bucket], count = job->starts[bucket + 1] - first;
    const uint64_t *sorted = sort_bucket(job, worker, from + first, to + first, count);
    if (job->is_last)
      unpack(job, sorted, first, count);
    else if (sorted != job->words + first)
      memcpy(job->words + first, sorted, (size_t)count * sizeof *sorted);
  }
}

/* If the top digit can be the whole key, the buckets need no sorting. */
static int top_digit_bits(int64_t count, int bits) {
  const int wanted = sure_bit_width((uint64_t)count - 1) - BUCKET_BITS;
  if (wanted <= 1)
    return 0;
  return (int)(bits <= MOST_TOP_BITS - 2 ? bits : sure_min(sure_min(bits, wanted), MOST_TOP_BITS));
}

static sure_status sort_round(sure_context *ctx, sort_job *job) {
  SURE_SCRATCH_SCOPE(ctx);
  job->low_bits = job->bits - top_digit_bits(job->count, job->bits);
  const int64_t buckets = job->buckets = INT64_C(1) << (job->bits - job->low_bits);
  const double part_ns = 2.0 * (double)job->count / (double)job->parts;
  const double bucket_ns = (2 + job->low_bits / 4.0) * (double)job->count / (double)buckets;
  const int64_t histograms = (int64_t)sure_workers(ctx, buckets, bucket_ns) << MOST_DIGIT_BITS;
  SURE_TRY(SURE_SCRATCH(ctx, job->cursors, (job->parts + 1) * buckets + 1 + histograms));
  job->starts = job->cursors + job->parts * buckets;
  job->counts = job->starts + buckets + 1;
  memset(job->cursors, 0, (size_t)(job->parts * buckets) * sizeof *job->cursors);
  SURE_TRY(sure_parallel_for(ctx, job->parts, part_ns, pack_parts, job));
  for (int64_t bucket = 0, total = 0; bucket < buckets; bucket++) {
    job->starts[bucket] = total;
    for (int64_t *cursor = job->cursors + bucket; cursor < job->starts; cursor += buckets) {
      const int64_t size = *cursor;
      *cursor = total;
      total += size;
    }
  }
  job->starts[buckets] = job->count;
  SURE_TRY(sure_parallel_for(ctx, buckets > 1 ? job->parts : 0, part_ns, move_parts, job));
  return sure_parallel_for(ctx, buckets, bucket_ns, sort_buckets, job);
}

static void number_items(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  for (int64_t i = begin, *order = (int64_t *)arg; i < end; i++)
    order[i] = i;
}

static sure_status sort(sure_context *ctx, const sure_sort_problem *problem) {
  const int64_t count = problem->keys.shape[0];
  if (problem->is_sorted) {
    SURE_TRY(sure_parallel_for(ctx, count, 1, number_items, problem->order.data));
    return sure_copy(ctx, &problem->values, &problem->keys);
  }
  SURE_SCRATCH_SCOPE(ctx);
  sort_job job = {.ctx = ctx,
                  .problem = problem,
                  .count = count,
                  .parts = sure_max(1, sure_min(count / LEAST_PART,
                                                sure_min(4 * (int64_t)ctx->threads, MOST_PARTS))),
                  .position_bits = sure_bit_width((uint64_t)count),
                  .words = problem->order.data,
                  .spare = problem->values.data};
  if (problem->values.dtype != SURE_I64)
    SURE_TRY(SURE_SCRATCH(ctx, job.spare, count));
  const int key_bits = sure_bit_width((uint64_t)problem->greatest - (uint64_t)problem->least);
  for (int64_t rounds = sure_max(1, sure_ceil_div(key_bits, 64 - job.position_bits)); rounds > 0;
       rounds--) {
    job.bits = (int)sure_ceil_div(key_bits - job.done, rounds);
    job.is_last = rounds == 1;
    SURE_TRY(sort_round(ctx, &job));
    job.done += job.bits;
  }
  return SURE_OK;
}

const sure_index_sort_kernels SURE_VARIANT(index_sort) = {.sort = sort};
