/* Terms one by one, for matrices so small that sorting a term costs more than its product. Part of
 * weighting.c. */

enum { MOST_DIRECT_VECTORS = 16, MOST_DIRECT_BYTES = 1 << 20 };

/* Whether a matrix is a few vectors when its rows are padded, and all of them fit the cache. */
static bool is_narrow(const sure_tensor *weight) {
  const int64_t vectors = weight->shape[1] * sure_ceil_div(weight->shape[2], SURE_LANES);
  return vectors <= MOST_DIRECT_VECTORS &&
         weight->shape[0] * vectors * SURE_VECTOR_BYTES <= MOST_DIRECT_BYTES;
}

/* A matrix with few columns is narrow when transposed, and then meets a row by dot products. */
static bool sums_directly(const sure_tensor *weight) {
  const sure_tensor transposed = sure_spline_transposed(weight);
  return is_narrow(weight) || is_narrow(&transposed);
}

typedef struct {
  sure_context *ctx;
  sure_spline_terms terms;
  sure_spline_edges edges;
  rows_view x, y;
  sure_real *matrices; /* [matrix][row][stride], and `size` apart. */
  int64_t stride, size, blocks;
  bool accumulate;
} direct_job;

/* The lanes are the columns from `column` on. With `by_dots` they add up to that one column. */
SURE_INLINE sure_vec term_product(const direct_job *job, const sure_real *from,
                                  const sure_real *matrix, int64_t column, bool by_dots) {
  sure_vec sum = sure_splat(0);
  for (int64_t i = 0; i < job->x.width; i += by_dots ? SURE_LANES : 1) {
    sum = by_dots ? sure_fma(sure_load_strided(from + i, 1, sure_min(SURE_LANES, job->x.width - i)),
                             sure_load_real(matrix + column * job->stride + i), sum)
                  : sure_fma(sure_splat(from[i]), sure_load_real(matrix + i * job->stride + column),
                             sum);
  }
  return sum;
}

/* An edge's own data, and later the row that it names. */
SURE_INLINE void prefetch_entry(const direct_job *job, int64_t entry) {
  const sure_spline_terms *terms = &job->terms;
  const int64_t far = job->edges.order[sure_min(entry + SURE_SPLINE_LOOKAHEAD, terms->edges - 1)];
  const int64_t near =
      job->edges.order[sure_min(entry + SURE_SPLINE_LOOKAHEAD / 2, terms->edges - 1)];
  __builtin_prefetch(terms->index + far * terms->support);
  __builtin_prefetch((const sure_real *)terms->basis + far * terms->support);
  __builtin_prefetch(terms->source + far);
  prefetch_row(job->x, terms->source[near]);
}

SURE_INLINE sure_vec sum_row(const direct_job *job, int64_t row, int64_t column, bool by_dots,
                             sure_pacer *pacer) {
  const sure_spline_terms *terms = &job->terms;
  const sure_real *basis = terms->basis;
  const int64_t *order = job->edges.order, last = sure_first_edge(&job->edges, row + 1);
  sure_vec total = sure_splat(0);
  for (int64_t entry = sure_first_edge(&job->edges, row); entry < last; entry++) {
    const int64_t e = order ? order[entry] : entry;
    const sure_real *from = row_at(job->x, order ? terms->source[e] : e);
    if (order && column == 0)
      prefetch_entry(job, entry);
    sure_vec sum = sure_splat(0);
    for (int64_t at = e * terms->support; at < (e + 1) * terms->support; at++) {
      const sure_real *matrix = job->matrices + terms->index[at] * job->size;
      sum = sure_fma(sure_splat(basis[at]), term_product(job, from, matrix, column, by_dots), sum);
    }
    total += sum;
    if (sure_must_stop(pacer, terms->support))
      break;
  }
  return by_dots ? sure_fold_sum(total) : total;
}

SURE_INLINE void sum_rows(const void *arg, int64_t begin, int64_t end, int worker, bool by_dots) {
  const direct_job job = *(const direct_job *)arg;
  sure_pacer pacer = {.ctx = job.ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    for (int64_t column = 0; column < job.y.width; column += by_dots ? 1 : SURE_LANES) {
      const int64_t count = by_dots ? 1 : sure_min(SURE_LANES, job.y.width - column);
      sure_real *out = row_at(job.y, row) + column;
      const sure_vec sum = sum_row(&job, row, column, by_dots, &pacer);
      sure_store_strided(out, 1, job.accumulate ? sum + sure_load_strided(out, 1, count) : sum,
                         count);
    }
  }
}

static void sum_rows_by_columns(const void *arg, int64_t begin, int64_t end, int worker) {
  sum_rows(arg, begin, end, worker, false);
}

static void sum_rows_by_dots(const void *arg, int64_t begin, int64_t end, int worker) {
  sum_rows(arg, begin, end, worker, true);
}

static double direct_ns(const direct_job *job) {
  return (2 + (double)job->size / (2 * SURE_LANES)) *
         (double)(job->terms.edges * job->terms.support);
}

static sure_status sum_directly(sure_context *ctx, const sure_spline_terms *terms,
                                const sure_tensor *x, const sure_tensor *weight, bool accumulate,
                                const sure_tensor *out) {
  SURE_SCRATCH_SCOPE(ctx);
  const bool by_dots = !is_narrow(weight);
  const sure_tensor lines = by_dots ? sure_spline_transposed(weight) : *weight;
  direct_job job = {.ctx = ctx,
                    .terms = *terms,
                    .x = rows_of(x),
                    .y = rows_of(out),
                    .stride = padded(lines.shape[2]),
                    .size = lines.shape[1] * padded(lines.shape[2]),
                    .accumulate = accumulate};
  SURE_TRY(SURE_SCRATCH(ctx, job.matrices, terms->matrices * job.size));
  SURE_TRY(sure_group_edges(ctx, terms, &job.edges));
  for (int64_t k = 0; k < terms->matrices; k++)
    sure_gemm_pack(sure_gemm_row_major(job.matrices + k * job.size, job.stride),
                   (sure_real *)lines.data + k * lines.stride[0], lines.stride[1], lines.stride[2],
                   lines.shape[1], lines.shape[2]);
  return sure_parallel_for(ctx, terms->rows, 5 + direct_ns(&job) / (double)terms->rows,
                           by_dots ? sum_rows_by_dots : sum_rows_by_columns, &job);
}

/* Each block of edges has its own copy of the weight's gradient. */
static void add_edges_to_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const direct_job job = *(const direct_job *)arg;
  const sure_spline_terms *terms = &job.terms;
  const sure_real *basis = terms->basis;
  sure_pacer pacer = {.ctx = job.ctx, .worker = worker};
  for (int64_t block = begin; block < end; block++) {
    sure_real *sums = job.matrices + block * terms->matrices * job.size;
    memset(sums, 0, (size_t)(terms->matrices * job.size) * sizeof *sums);
    const int64_t last = terms->edges * (block + 1) / job.blocks;
    for (int64_t e = terms->edges * block / job.blocks;
         e < last && !sure_must_stop(&pacer, terms->support); e++) {
      const sure_real *from = row_at(job.x, terms->source ? terms->source[e] : e);
      const sure_real *grads = row_at(job.y, terms->target ? terms->target[e] : e);
      if (terms->source && e + SURE_SPLINE_LOOKAHEAD < last) {
        prefetch_row(job.x, terms->source[e + SURE_SPLINE_LOOKAHEAD]);
        prefetch_row(job.y, terms->target[e + SURE_SPLINE_LOOKAHEAD]);
      }
      for (int64_t column = 0; column < job.y.width; column += SURE_LANES) {
        const sure_vec grad =
            sure_load_strided(grads + column, 1, sure_min(SURE_LANES, job.y.width - column));
        for (int64_t at = e * terms->support; at < (e + 1) * terms->support; at++) {
          const sure_vec scaled = grad * basis[at];
          sure_real *to = sums + terms->index[at] * job.size + column;
          for (int64_t i = 0; i < job.x.width; i++, to += job.stride)
            sure_store_real(to, sure_fma(sure_splat(from[i]), scaled, sure_load_real(to)));
        }
      }
    }
  }
}
