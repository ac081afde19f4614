/* Each channel's mean and variance in one pass over memory: two passes over each run of rows in
 * the cache, and then Chan's pairwise update in float64. */

enum { RUN_ROWS = 48 };

typedef struct {
  sure_context *ctx;
  const sure_mlp_layer *layer;
  int64_t block_rows, stride;
  double *partials; /* For each block, `stride` sums and as many sums of squared deviations. */
} moments_job;

/* Merges the moments of `added` rows into those of `had` rows. */
SURE_INLINE void merge_moments(double *sum, double *squares, double had, double added_sum,
                               double added_squares, double added) {
  const double gap = added_sum * had - *sum * added;
  *squares += added_squares + gap * gap * (had > 0 ? 1 / (had * added * (had + added)) : 0);
  *sum += added_sum;
}

static void measure_run(const moments_job *job, int64_t first, int64_t count, int64_t had,
                        double *sums) {
  const int64_t channels = job->layer->in_channels;
  const sure_real *x = (const sure_real *)job->layer->input.data + first * channels;
  const int64_t ahead = sure_min(count, job->layer->rows - first - count) * channels;
  for (int64_t k = 0; k < channels; k += SURE_LANES) {
    sure_vec sum = sure_splat(0), squares = sum;
    for (int64_t r = 0; r < count; r++) {
      __builtin_prefetch(x + ahead + r * channels + k, 0, 2);
      sum += sure_load_up_to(x + r * channels + k, channels - k);
    }
    const sure_vec mean = sum / (sure_real)count;
    for (int64_t r = 0; r < count; r++) {
      const sure_vec centred = sure_load_up_to(x + r * channels + k, channels - k) - mean;
      squares = sure_fma(centred, centred, squares);
    }
    sure_real lanes[2][SURE_LANES];
    sure_store_real(lanes[0], sum);
    sure_store_real(lanes[1], squares);
    double *restrict total = sums + k, *restrict total_squares = total + job->stride;
    for (int i = 0; i < SURE_LANES; i++)
      merge_moments(total + i, total_squares + i, (double)had, lanes[0][i], lanes[1][i],
                    (double)count);
  }
}

static void measure_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const moments_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t block = begin; block < end; block++) {
    double *sums = job->partials + block * 2 * job->stride;
    memset(sums, 0, 2 * (size_t)job->stride * sizeof *sums);
    const int64_t first = block * job->block_rows;
    const int64_t rows = sure_min(job->block_rows, job->layer->rows - first);
    for (int64_t done = 0; done < rows; done += RUN_ROWS) {
      measure_run(job, first + done, sure_min(RUN_ROWS, rows - done), done, sums);
      if (sure_must_stop(&pace, RUN_ROWS * job->stride / SURE_LANES))
        return;
    }
  }
}

static sure_status moments(sure_context *ctx, const sure_mlp_layer *layer) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t rows = layer->rows, channels = layer->in_channels;
  moments_job job = {ctx, layer, rows_per_block(rows, MOST_BLOCKS),
                     sure_round_up(channels, SURE_LANES), NULL};
  const int64_t blocks = sure_ceil_div(rows, job.block_rows);
  SURE_TRY(SURE_SCRATCH(ctx, job.partials, sure_size_mul(2 * blocks, job.stride)));
  const double block_ns = (double)job.block_rows * (double)job.stride / 4;
  SURE_TRY(sure_parallel_for(ctx, blocks, block_ns, measure_blocks, &job));
  for (int64_t k = 0; k < channels; k++) {
    double sum = 0, squares = 0;
    for (int64_t block = 0, had = 0; block < blocks; block++, had += job.block_rows) {
      const double *partial = job.partials + block * 2 * job.stride + k;
      merge_moments(&sum, &squares, (double)had, partial[0], partial[job.stride],
                    (double)sure_min(job.block_rows, rows - had));
    }
    ((sure_real *)layer->mean.data)[k] = (sure_real)(sum / (double)sure_max(rows, 1));
    ((sure_real *)layer->variance.data)[k] = (sure_real)(squares / (double)sure_max(rows, 1));
  }
  return SURE_OK;
}
