/* Sparse times dense on the CPU.
 *
 * The time goes into random reads of `mat`, so rows of it are prefetched several entries ahead,
 * across the ends of the sparse rows. Threads share out rows + entries evenly (a merge path). A row
 * of more than PIECE entries is cut into pieces, which are reduced separately and merged in order,
 * so no bit depends on the thread count. */
#include "ops/spmm/formulas.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

enum {
  PIECE = 1 << 10,
  CACHED_BYTES = 1 << 20,   /* An operand of this size needs no prefetching. */
  PREFETCH_BYTES = 3 << 13, /* How far ahead to prefetch, within the two limits on entries. */
  LEAST_AHEAD = 8,
  MOST_AHEAD = 64,
};

/* How many entries ahead to prefetch rows of `width` elements, or 0 for none. */
static int64_t prefetch_distance(int64_t rows, int64_t width) {
  const int64_t bytes = width * (int64_t)sizeof(sure_elem);
  if (rows * bytes <= CACHED_BYTES)
    return 0;
  return sure_min(sure_max(PREFETCH_BYTES / bytes, LEAST_AHEAD), MOST_AHEAD);
}

static double ns_per_entry(int64_t width) { return 2 + 0.15 * (double)width; }

/* Into the L2 cache, which can wait for more lines at once than L1. */
SURE_INLINE void prefetch_line(const void *address) { __builtin_prefetch(address, 0, 2); }

#include "ops/spmm/cpu/sddmm.inc"
#include "ops/spmm/cpu/tiles.inc"

typedef struct {
  int64_t row, first, last;
} piece;

typedef struct {
  sure_context *ctx;
  const sure_spmm_problem *problem;
  operands in;
  const piece *pieces; /* Those of one row follow each other. */
  int64_t piece_count;
  sure_real *partials;   /* [batch][piece][width] */
  int64_t *partial_args; /* The same, if winners are wanted. */
} spmm_job;

/* The first row i with i + rowptr[i] >= position. */
static int64_t row_on_merge_path(const sure_pattern *pattern, int64_t position) {
  int64_t low = 0, high = pattern->rows;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (middle + pattern->rowptr[middle] < position)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static operands operands_of_batch(const spmm_job *job, int64_t batch) {
  operands in = job->in;
  in.mat += batch * job->problem->pattern.columns * in.width;
  return in;
}

/* Reduces the segments [offsets[i], offsets[i + 1]) for i in [begin, end), but for long ones, into
 * consecutive rows from `to`. It is the one place where the tiles are inlined. */
static __attribute__((noinline)) void reduce_segments(const operands *shared,
                                                      const int64_t *offsets, int64_t begin,
                                                      int64_t end, destination to,
                                                      sure_pacer *pace) {
  const operands in = *shared;
  for (int64_t i = begin; i < end && !pace->stopped; i++, to.offset += in.width)
    if (SURE_LIKELY(offsets[i + 1] - offsets[i] <= PIECE))
      reduce_segment(&in, offsets[i], offsets[i + 1], &to, pace);
}

/* An item is a row or an entry, of one batch. A task takes the rows that start among its items. */
static void reduce_short_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const spmm_job *job = arg;
  const sure_spmm_problem *p = job->problem;
  const int64_t length = p->pattern.rows + p->pattern.entries;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t batch = begin / length; batch * length < end; batch++) {
    const operands in = operands_of_batch(job, batch);
    const int64_t first = row_on_merge_path(&p->pattern, begin - batch * length);
    const int64_t last = row_on_merge_path(&p->pattern, end - batch * length);
    const destination to = {.values = p->out.data,
                            .args = p->arg.data,
                            .wide_args = p->arg.dtype == SURE_I64,
                            .divides = p->reduce == SURE_REDUCE_MEAN,
                            .offset = (batch * p->pattern.rows + first) * in.width};
    reduce_segments(&in, p->pattern.rowptr, first, last, to, &pace);
  }
}

static void reduce_pieces(const void *arg, int64_t begin, int64_t end, int worker) {
  const spmm_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const operands in = operands_of_batch(job, item / job->piece_count);
    const piece *part = &job->pieces[item % job->piece_count];
    const destination to = {.values = job->partials,
                            .args = job->partial_args,
                            .wide_args = true,
                            .is_partial = true,
                            .offset = item * in.width};
    reduce_segments(&in, (const int64_t[]){part->first, part->last}, 0, 1, to, &pace);
  }
}

/* The sum of `count` partial sums that lie `step` apart, over `divisor`. */
static sure_real merged_sum(const sure_real *partials, int64_t count, int64_t step,
                            int64_t divisor) {
  if (!SURE_IS_FLOAT) {
    uint64_t total = 0;
    for (int64_t k = 0; k < count; k++)
      total += (uint64_t)partials[k * step];
    const int64_t quotient = (int64_t)total / divisor;
    return (sure_real)quotient;
  }
  double total = 0;
  for (int64_t k = 0; k < count; k++)
    total += (double)partials[k * step];
  return (sure_real)(total / (double)divisor);
}

/* The offset of the first that is the least, or the greatest. */
static int64_t merged_winner(const sure_real *partials, int64_t count, int64_t step, bool least) {
  int64_t best = 0;
  for (int64_t at = step; at < count * step; at += step)
    best = (least ? partials[at] < partials[best] : partials[at] > partials[best]) ? at : best;
  return best;
}

/* The item that is a row's first piece merges them all, into its own partial result. */
static void merge_pieces(const void *arg, int64_t begin, int64_t end, int worker) {
  const spmm_job *job = arg;
  const sure_spmm_problem *p = job->problem;
  const int64_t width = job->in.width;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const piece *part = &job->pieces[item % job->piece_count];
    if (part->first != p->pattern.rowptr[part->row])
      continue;
    const int64_t length = p->pattern.rowptr[part->row + 1] - part->first;
    const int64_t count = sure_ceil_div(length, PIECE);
    const int64_t offset = (item / job->piece_count * p->pattern.rows + part->row) * width;
    sure_real *merged = job->partials + item * width;
    for (int64_t c = 0; c < width && !sure_must_stop(&pace, count); c++) {
      if (!job->in.picks_winners) {
        merged[c] =
            merged_sum(merged + c, count, width, p->reduce == SURE_REDUCE_MEAN ? length : 1);
        continue;
      }
      const int64_t at = c + merged_winner(merged + c, count, width, p->reduce == SURE_REDUCE_MIN);
      merged[c] = merged[at];
      if (p->arg.dtype == SURE_I64)
        ((int64_t *)p->arg.data)[offset + c] = job->partial_args[item * width + at];
      else if (p->arg.data)
        ((int32_t *)p->arg.data)[offset + c] = (int32_t)job->partial_args[item * width + at];
    }
    sure_write_row((sure_elem *)p->out.data + offset, 1, merged, width);
  }
}

/* A long row holds an entry whose number is a multiple of PIECE, so only those are looked up. */
static sure_status cut_long_rows(sure_context *ctx, spmm_job *job) {
  const sure_pattern *pattern = &job->problem->pattern;
  piece *pieces;
  SURE_TRY(SURE_SCRATCH(ctx, pieces, 2 * (pattern->entries / PIECE)));
  job->pieces = pieces;
  for (int64_t probe = 0; probe < pattern->entries;) {
    const int64_t row = sure_row_of(pattern, probe);
    const int64_t first = pattern->rowptr[row], last = pattern->rowptr[row + 1];
    for (int64_t e = first; last - first > PIECE && e < last; e += PIECE)
      pieces[job->piece_count++] = (piece){row, e, sure_min(e + PIECE, last)};
    probe = sure_round_up(last, PIECE);
  }
  if (job->piece_count == 0)
    return SURE_OK;
  const int64_t elements =
      sure_size_mul(job->piece_count, sure_size_mul(job->problem->sizes.batches, job->in.width));
  if (job->problem->arg.data)
    SURE_TRY(SURE_SCRATCH(ctx, job->partial_args, elements));
  return SURE_SCRATCH(ctx, job->partials, elements);
}

static sure_status spmm(sure_context *ctx, const sure_spmm_problem *problem) {
  static const sure_real one = 1;
  const sure_pattern *pattern = &problem->pattern;
  const sure_dense_sizes sizes = problem->sizes;
  const int64_t width = sizes.heads * sizes.channels;
  const int64_t head_bytes = sizes.channels * (int64_t)sizeof(sure_elem);
  const bool weighted = problem->value != NULL;
  spmm_job job = {
      .ctx = ctx,
      .problem = problem,
      .in = {.col = pattern->col.data,
             .index_size = sure_dtype_size(pattern->col.dtype),
             .columns = pattern->columns,
             .saw_bad_column = problem->saw_bad_column,
             .entries = pattern->entries,
             .weights = weighted ? problem->value : &one,
             .weight_step = weighted ? sizes.heads : 0,
             .mat = problem->mat.data,
             .width = width,
             .heads = sizes.heads,
             .channels = sizes.channels,
             .straddles =
                 ((uintptr_t)problem->mat.data | (uintptr_t)head_bytes) % SURE_CACHE_LINE != 0,
             .ahead = prefetch_distance(pattern->columns, width),
             .picks_winners =
                 problem->reduce == SURE_REDUCE_MIN || problem->reduce == SURE_REDUCE_MAX,
             .flip = problem->reduce == SURE_REDUCE_MIN ? order_reversing_bits() : 0}};
  if (pattern->entries > PIECE)
    SURE_TRY(cut_long_rows(ctx, &job));
  const double entry_ns = ns_per_entry(width);
  const int64_t items = sure_size_mul(sizes.batches, pattern->rows + pattern->entries);
  const int64_t pieces = sizes.batches * job.piece_count;
  SURE_TRY(sure_parallel_for(ctx, items, entry_ns, reduce_short_rows, &job));
  SURE_TRY(sure_parallel_for(ctx, pieces, PIECE * entry_ns, reduce_pieces, &job));
  return sure_parallel_for(ctx, pieces, 2 * (double)width, merge_pieces, &job);
}

const sure_spmm_kernels SURE_VARIANT(spmm) = {.spmm = spmm, .sddmm = sddmm};
