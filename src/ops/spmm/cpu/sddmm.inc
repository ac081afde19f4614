/* The sampled dense product: a dot product for each entry and head. Threads share out the entries,
 * since each has a result of its own. */

enum { DOT_BLOCK = 1 << 12 }; /* Channels between two polls. */

typedef struct {
  sure_context *ctx;
  const sure_sddmm_problem *problem;
} sddmm_job;

SURE_INLINE sure_vec add_product(sure_vec sum, const sure_elem *a, const sure_elem *b, int64_t n) {
  return sure_add(sum, sure_mul(sure_load_strided(a, 1, n), sure_load_strided(b, 1, n)));
}

/* Adds the products of `count` elements to the lanes of `even`, and prefetches as many of `next`
 * unless that is NULL. */
SURE_INLINE sure_vec add_products(sure_vec even, const sure_elem *a, const sure_elem *b,
                                  const sure_elem *next, int64_t count) {
  enum { PER_LINE = SURE_CACHE_LINE / sizeof(sure_elem), PAIR = 2 * SURE_LANES };
  sure_vec odd = sure_splat(0);
  int64_t c = 0;
  for (; c + PAIR <= count; c += PAIR) {
    SURE_UNROLL for (int at = 0; at < PAIR; at += PER_LINE) if (next) prefetch_line(next + c + at);
    even = add_product(even, a + c, b + c, SURE_LANES);
    odd = add_product(odd, a + c + SURE_LANES, b + c + SURE_LANES, SURE_LANES);
  }
  if (next && c < count) {
    prefetch_line(next + c);
    prefetch_line(next + count - 1);
  }
  if (c + SURE_LANES <= count) {
    even = add_product(even, a + c, b + c, SURE_LANES);
    c += SURE_LANES;
  }
  return sure_add(even, c < count ? add_product(odd, a + c, b + c, count - c) : odd);
}

/* With `is_short`, there is one batch, and an entry's work needs no poll. */
SURE_INLINE void sample_entries_of(const sddmm_job *job, int64_t begin, int64_t end, int worker,
                                   bool is_short) {
  const sure_sddmm_problem p = *job->problem;
  const int64_t heads = p.sizes.heads, channels = p.sizes.channels, width = heads * channels;
  const int64_t rows = p.pattern.rows, columns = p.pattern.columns, *rowptr = p.pattern.rowptr;
  const int64_t ahead = prefetch_distance(columns, width), batches = is_short ? 1 : p.sizes.batches;
  const int32_t *col = p.pattern.col.data;
  sure_real *out = p.out;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t e = begin, row = sure_row_of(&p.pattern, begin); e < end; e++) {
    while (rowptr[row + 1] <= e)
      row++;
    const int64_t own = col[e] * width, later = col[sure_min(e + ahead, end - 1)] * width;
    for (int64_t head = 0; head < heads; head++) {
      sure_vec sum = sure_splat(0);
      for (int64_t batch = 0; batch < batches; batch++) {
        const sure_elem *a = (sure_elem *)p.a.data + (batch * rows + row) * width + head * channels;
        const sure_elem *b = (sure_elem *)p.b.data + batch * columns * width + head * channels;
        if (is_short)
          sum = add_products(sum, a, b + own, ahead ? b + later : NULL, channels);
        for (int64_t c = 0; !is_short && c < channels; c += DOT_BLOCK) {
          const int64_t count = sure_min(DOT_BLOCK, channels - c);
          sum = add_products(sum, a + c, b + own + c, ahead ? b + later + c : NULL, count);
          if (sure_must_stop(&pace, 4 + count / SURE_LANES))
            return;
        }
      }
      const sure_real dot = sure_fold_sum(sum)[0];
      out[e * heads + head] = p.mean ? dot / (sure_real)(rowptr[row + 1] - rowptr[row]) : dot;
    }
  }
}

static void sample_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  const sure_dense_sizes sizes = ((const sddmm_job *)arg)->problem->sizes;
  if (sizes.batches == 1 && sizes.heads * sizes.channels <= DOT_BLOCK)
    sample_entries_of(arg, begin, end, worker, true);
  else
    sample_entries_of(arg, begin, end, worker, false);
}

static sure_status sddmm(sure_context *ctx, const sure_sddmm_problem *problem) {
  const sure_dense_sizes sizes = problem->sizes;
  const sddmm_job job = {ctx, problem};
  const double entry_ns = (double)(sizes.batches * sizes.heads) * ns_per_entry(sizes.channels);
  return sure_parallel_for(ctx, problem->pattern.entries, entry_ns, sample_entries, &job);
}
