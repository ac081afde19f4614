/* The sampled dense product: a dot product for each entry and head. Threads share out the entries,
 * since each has a result of its own. */

enum { DOT_BLOCK = 1 << 12 }; /* Channels between two polls. */

typedef struct {
  sure_context *ctx;
  const sure_sddmm_problem *problem;
} sddmm_job;

/* Adds the products of `count` elements to the lanes of `even`. */
SURE_INLINE sure_vec add_products(sure_vec even, const sure_elem *a, const sure_elem *b,
                                  int64_t count) {
  sure_vec odd = sure_splat(0);
  int64_t c = 0;
  for (; c + 2 * SURE_LANES <= count; c += 2 * SURE_LANES) {
    even = sure_add(even, sure_mul(sure_load(a + c), sure_load(b + c)));
    odd = sure_add(odd, sure_mul(sure_load(a + c + SURE_LANES), sure_load(b + c + SURE_LANES)));
  }
  if (c + SURE_LANES <= count) {
    even = sure_add(even, sure_mul(sure_load(a + c), sure_load(b + c)));
    c += SURE_LANES;
  }
  if (c < count)
    odd = sure_add(odd, sure_mul(sure_load_n(a + c, count - c), sure_load_n(b + c, count - c)));
  return sure_add(even, odd);
}

static void sample_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  const sddmm_job *job = arg;
  const sure_sddmm_problem *p = job->problem;
  const int64_t heads = p->sizes.heads, channels = p->sizes.channels, width = heads * channels;
  const int64_t rows = p->pattern.rows, columns = p->pattern.columns, *rowptr = p->pattern.rowptr;
  const int64_t ahead = prefetch_distance(columns, width), last_entry = p->pattern.entries - 1;
  const int64_t batches = p->sizes.batches;
  const int32_t *col = p->pattern.col.data;
  const sure_elem *all_a = p->a.data, *all_b = p->b.data;
  sure_real *out = p->out;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t e = begin, row = sure_row_of(&p->pattern, begin); e < end; e++) {
    while (rowptr[row + 1] <= e)
      row++;
    const int64_t next = col[sure_min(e + ahead, last_entry)];
    for (int64_t head = 0; head < heads; head++) {
      sure_vec sum = sure_splat(0);
      for (int64_t batch = 0; batch < batches; batch++) {
        const sure_elem *a = all_a + (batch * rows + row) * width + head * channels;
        const sure_elem *b = all_b + batch * columns * width + head * channels;
        for (int64_t c = 0; c < channels; c += DOT_BLOCK) {
          const int64_t count = sure_min(DOT_BLOCK, channels - c);
          for (int64_t at = 0; ahead && at < count; at += SURE_CACHE_LINE / sizeof(sure_elem))
            prefetch_line(b + next * width + c + at);
          sum = add_products(sum, a + c, b + col[e] * width + c, count);
          if (sure_must_stop(&pace, 4 + count / SURE_LANES))
            return;
        }
      }
      const sure_real dot = sure_fold_sum(sum)[0];
      out[e * heads + head] = p->mean ? dot / (sure_real)(rowptr[row + 1] - rowptr[row]) : dot;
    }
  }
}

static sure_status sddmm(sure_context *ctx, const sure_sddmm_problem *problem) {
  const sure_dense_sizes sizes = problem->sizes;
  const sddmm_job job = {ctx, problem};
  const double entry_ns = (double)(sizes.batches * sizes.heads) * ns_per_entry(sizes.channels);
  return sure_parallel_for(ctx, problem->pattern.entries, entry_ns, sample_entries, &job);
}
