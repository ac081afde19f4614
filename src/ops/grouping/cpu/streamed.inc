/* The strategy "streamed" of sum.c. Sorting by target would read the terms at random, and they are
 * many times the size of the result. Here each task owns a range of the result's rows, scans every
 * target, and adds the terms of its own as they lie in memory.
 *
 * A row's terms are added in the order that the sort gives, so the bits are the same. */

enum {
  SCAN_BLOCK = 1024,        /* Edges. */
  STREAMED_BYTES = 1 << 22, /* Fewer terms stay in the cache. */
  WIDEST_ROW = 512,         /* Bytes. Longer rows are as fast to read at random. */
};

typedef struct {
  sum_job sum;
  sure_tensor target;
  int64_t rows, parts;
  uint16_t *counts;   /* [rows]: the terms so far. */
  bool *has_long_row; /* Its sum would need float64, so all tasks give up. */
} stream_job;

static bool is_worth_streaming(const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t terms = sure_numel(sum->table ? sum->table : sum->values);
  return terms >= STREAMED_BYTES / (int64_t)sizeof(sure_real) && terms >= 2 * sure_numel(out) &&
         sum->edges / out->shape[0] < SURE_EDGE_BLOCK / 4 && out->shape[0] <= INT32_MAX &&
         sure_numel(out) / out->shape[0] <= WIDEST_ROW / (int64_t)sizeof(sure_real);
}

SURE_INLINE const sure_real *term_of(const sum_job *job, int64_t edge) {
  return job->table ? job->table + query_of(edge, job->inverse_k) * job->width
                    : edge_address(&job->values, edge);
}

/* Adds the edges of [first, last) whose target lies in [low, high). */
SURE_INLINE bool add_own_edges(const stream_job *job, int64_t first, int64_t last, int64_t low,
                               int64_t high) {
  const sum_job *sum = &job->sum;
  const int64_t width = sum->width, bytes = width * (int64_t)sizeof(sure_real);
  int32_t targets[SCAN_BLOCK + 1];
  uint16_t places[SCAN_BLOCK + 1];
  int64_t count = 0;
  for (int64_t edge = first; edge < last; edge++) {
    const int64_t i = sure_index_at(&job->target, edge);
    targets[count] = (int32_t)i;
    places[count] = (uint16_t)(edge - first);
    count += (uint64_t)(i - low) < (uint64_t)(high - low);
  }
  bool is_short = true;
  for (int64_t t = -PREFETCH_DISTANCE; t < count; t++) {
    const int64_t ahead = t + PREFETCH_DISTANCE;
    if (ahead < count) {
      prefetch_row(sum->out + targets[ahead] * width, bytes);
      prefetch_row(term_of(sum, first + places[ahead]), bytes);
    }
    if (t < 0)
      continue;
    const int64_t edge = first + places[t];
    const sure_real *row = term_of(sum, edge);
    const sure_vec weight = sure_splat(sum->weight ? sum->weight[edge] : sum->sign);
    sure_real *out = sum->out + targets[t] * width;
    for (int64_t j = 0; j < width; j += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, width - j);
      sure_store_up_to(
          out + j, sure_fma(sure_load_up_to(row + j, n), weight, sure_load_up_to(out + j, n)), n);
    }
    is_short &= ++job->counts[targets[t]] < SURE_EDGE_BLOCK;
  }
  return is_short;
}

static void stream_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  const stream_job job = *(const stream_job *)arg;
  const int64_t low = job.rows * begin / job.parts, high = job.rows * end / job.parts;
  const int64_t width = job.sum.width, step = POLL_ELEMENTS / width;
  sure_pacer pace = {.ctx = job.sum.ctx, .worker = worker};
  memset(job.counts + low, 0, (size_t)(high - low) * sizeof *job.counts);
  for (int64_t i = low; i < high; i += step) {
    const int64_t count = sure_min(step, high - i) * width;
    memset(job.sum.out + i * width, 0, (size_t)count * sizeof(sure_real));
    if (sure_must_stop(&pace, count))
      return;
  }
  for (int64_t first = 0; first < job.sum.edges; first += SCAN_BLOCK) {
    if (!add_own_edges(&job, first, sure_min(first + SCAN_BLOCK, job.sum.edges), low, high))
      __atomic_store_n(job.has_long_row, true, __ATOMIC_RELAXED);
    if (__atomic_load_n(job.has_long_row, __ATOMIC_RELAXED) ||
        sure_must_stop(&pace, SCAN_BLOCK * width))
      return;
  }
}

static sure_status sum_streamed(const sum_job *sum, const sure_tensor *target, int64_t rows,
                                double row_ns, bool *finished) {
  sure_context *ctx = sum->ctx;
  bool has_long_row = false;
  stream_job job = {*sum, *target, rows, sure_workers(ctx, rows, row_ns), NULL, &has_long_row};
  SURE_TRY(SURE_SCRATCH(ctx, job.counts, rows));
  SURE_TRY(sure_parallel_for(ctx, job.parts, row_ns * (double)rows / (double)job.parts,
                             stream_parts, &job));
  *finished = !has_long_row;
  return SURE_OK;
}
