/* The gradients of the weight and bias. Part of conv.c.
 *
 * For a tap, dW = dY[target]^T X[source]: a GEMM whose inner dimension is the links. A long tap is
 * cut into segments (split-K), whose sums are added in order. The cuts depend only on the links. */

enum { LEAST_SEGMENT = 4096, MOST_CUTS = 64, ROWS_PER_BIAS_BLOCK = 1024 };

/* One factor of the product: the rows `index[e]` of a contiguous matrix. */
typedef struct {
  const sure_real *data;
  const int32_t *index;
  int64_t width, result_stride;
} factor;

typedef struct {
  int64_t tap, first, end;
  sure_real *partial; /* NULL if the segment is all of its tap. */
} segment;

typedef struct {
  sure_context *ctx;
  const sure_gemm_kernels *gemm;
  factor a, b; /* The result of a tap is [a.width, b.width]. */
  int64_t depth, a_stride, sums_stride, sums_size, worker_size;
  segment *segments;
  int64_t segment_count;
  sure_real *work; /* For each worker: sums, then `depth` rows of A and of B. */
  sure_tensor result;
} gradient_job;

static void pack_links(const gradient_job *job, int64_t first, int64_t count, sure_real *a,
                       sure_gemm_matrix b) {
  const factor left = job->a, right = job->b;
  for (int64_t i = 0; i < count; i++) {
    const sure_real *from = right.data + right.index[first + i] * right.width;
    sure_copy_row(a + i * job->a_stride, 1, left.data + left.index[first + i] * left.width, 1,
                  left.width);
    int64_t c = 0;
    for (; c + SURE_LANES <= right.width; c += SURE_LANES)
      sure_store_real(sure_gemm_at(b, i, c), sure_load_real(from + c));
    if (c < right.width)
      sure_store_real(sure_gemm_at(b, i, c), sure_load_real_n(from + c, right.width - c));
  }
}

static void write_tap(const gradient_job *job, int64_t tap, const sure_real *sums) {
  sure_real *to = (sure_real *)job->result.data + tap * job->result.stride[1];
  for (int64_t row = 0; row < job->a.width; row++)
    sure_copy_row(to + row * job->a.result_stride, job->b.result_stride,
                  sums + row * job->sums_stride, 1, job->b.width);
}

static void multiply_segments(const void *arg, int64_t begin, int64_t end, int worker) {
  const gradient_job *job = arg;
  sure_real *own_sums = job->work + worker * job->worker_size, *a = own_sums + job->sums_size;
  sure_pacer pacer = {.ctx = job->ctx, .worker = worker};
  sure_gemm_args args = {
      .m = job->a.width,
      .n = job->b.width,
      .a = a,
      .a_row_stride = 1,
      .a_column_stride = job->a_stride,
      .b = sure_gemm_packed(a + job->depth * job->a_stride, job->depth, job->b.width)};
  for (const segment *part = job->segments + begin; part < job->segments + end; part++) {
    sure_real *sums = part->partial ? part->partial : own_sums;
    args.c = sure_gemm_row_major(sums, job->sums_stride);
    if (part->first == part->end)
      memset(sums, 0, (size_t)job->sums_size * sizeof *sums);
    for (int64_t first = part->first; first < part->end; first += job->depth) {
      args.k = sure_min(job->depth, part->end - first);
      args.accumulate = first > part->first;
      pack_links(job, first, args.k, a, args.b);
      job->gemm->multiply(&args);
      if (sure_must_stop(&pacer, args.k * (1 + job->sums_size / 64)))
        return;
    }
    if (!part->partial)
      write_tap(job, part->tap, sums);
  }
}

static void add_vectors(sure_real *to, const sure_real *from, int64_t count) {
  for (int64_t i = 0; i < count; i += SURE_LANES)
    sure_store_real(to + i, sure_load_real(to + i) + sure_load_real(from + i));
}

/* The first segment of each cut tap collects the others. */
static void merge_segments(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gradient_job *job = arg;
  const segment *parts = job->segments;
  for (int64_t i = begin; i < end; i++) {
    if (!parts[i].partial || (i > 0 && parts[i - 1].tap == parts[i].tap))
      continue;
    for (int64_t j = i + 1; j < job->segment_count && parts[j].tap == parts[i].tap; j++)
      add_vectors(parts[i].partial, parts[j].partial, job->sums_size);
    write_tap(job, parts[i].tap, parts[i].partial);
  }
}

static sure_status cut_segments(sure_context *ctx, const sure_links *links, gradient_job *job) {
  const int64_t longest = sure_max(LEAST_SEGMENT, sure_ceil_div(links->count, MOST_CUTS));
  SURE_TRY(SURE_SCRATCH(ctx, job->segments, links->taps + MOST_CUTS));
  for (int64_t tap = 0; tap < links->taps; tap++) {
    const int64_t first = links->ptr[tap], count = links->ptr[tap + 1] - first;
    const int64_t parts = sure_max(1, sure_ceil_div(count, longest));
    sure_real *partials = NULL;
    if (parts > 1)
      SURE_TRY(SURE_SCRATCH(ctx, partials, parts * job->sums_size));
    for (int64_t i = 0; i < parts; i++)
      job->segments[job->segment_count++] =
          (segment){tap, first + count * i / parts, first + count * (i + 1) / parts,
                    partials ? partials + i * job->sums_size : NULL};
  }
  return SURE_OK;
}

static sure_status weight_gradient(sure_context *ctx, const sure_links *links,
                                   const sure_tensor *features, const sure_tensor *grad_output,
                                   const sure_tensor *grad_weight) {
  SURE_SCRATCH_SCOPE(ctx);
  gradient_job job = {.ctx = ctx, .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE)};
  sure_tensor x, dy;
  SURE_TRY(sure_pack(ctx, features, SURE_REAL_DTYPE, &x));
  SURE_TRY(sure_pack(ctx, grad_output, SURE_REAL_DTYPE, &dy));
  SURE_TRY(sure_stage(ctx, grad_weight, SURE_REAL_DTYPE, &job.result));
  const factor outputs = {dy.data, links->target, dy.shape[1], job.result.stride[0]};
  const factor inputs = {x.data, links->source, x.shape[1], job.result.stride[2]};
  /* B fills the vector lanes. The inputs suit the result's layout, but a stem has too few. */
  const bool has_few_inputs = inputs.width < SURE_LANES && inputs.width < outputs.width;
  job.a = has_few_inputs ? inputs : outputs;
  job.b = has_few_inputs ? outputs : inputs;
  job.sums_stride = sure_round_up(job.b.width, SURE_LANES);
  job.sums_size = job.a.width * job.sums_stride;
  /* Shallow blocks stay in the L1 cache; deep ones pass less often over large sums. */
  job.depth = job.sums_size <= 128 * 128 ? 64 : 256;
  /* An odd number of vectors, so that the rows of A fall in different cache sets. */
  job.a_stride = (sure_ceil_div(job.a.width, SURE_LANES) | 1) * SURE_LANES;
  job.worker_size =
      job.sums_size + job.depth * job.a_stride + sure_gemm_packed_size(job.depth, job.b.width);
  SURE_TRY(cut_segments(ctx, links, &job));

  const int64_t items = job.segment_count;
  const double item_ns =
      product_ns((16 + (double)links->count / (double)items) * (double)(job.sums_size + 256));
  SURE_TRY(SURE_SCRATCH(ctx, job.work, sure_workers(ctx, items, item_ns) * job.worker_size));
  SURE_TRY(sure_parallel_for(ctx, items, item_ns, multiply_segments, &job));
  if (items > links->taps)
    SURE_TRY(sure_parallel_for(ctx, items, (double)job.sums_size / 4, merge_segments, &job));
  return sure_unstage(ctx, grad_weight, &job.result);
}

typedef struct {
  sure_tensor grad_output;
  sure_real *partials; /* A padded row for each block. */
  int64_t stride;
} bias_job;

static void sum_row_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const bias_job *job = arg;
  const int64_t rows = job->grad_output.shape[0], width = job->grad_output.shape[1];
  for (int64_t block = begin; block < end; block++) {
    sure_real *sums = job->partials + block * job->stride;
    memset(sums, 0, (size_t)job->stride * sizeof *sums);
    const int64_t first = block * ROWS_PER_BIAS_BLOCK;
    for (int64_t row = first; row < sure_min(first + ROWS_PER_BIAS_BLOCK, rows); row++) {
      const sure_real *from = (const sure_real *)job->grad_output.data + row * width;
      for (int64_t c = 0; c < width; c += SURE_LANES)
        sure_store_real(sums + c,
                        sure_load_real(sums + c) +
                            sure_load_strided(from + c, 1, sure_min(SURE_LANES, width - c)));
    }
  }
}

static sure_status bias_gradient(sure_context *ctx, const sure_tensor *grad_output,
                                 const sure_tensor *grad_bias) {
  const int64_t blocks = sure_max(1, sure_ceil_div(grad_output->shape[0], ROWS_PER_BIAS_BLOCK));
  bias_job job = {.stride = sure_round_up(grad_bias->shape[0], SURE_LANES)};
  SURE_TRY(sure_pack(ctx, grad_output, SURE_REAL_DTYPE, &job.grad_output));
  SURE_TRY(SURE_SCRATCH(ctx, job.partials, blocks * job.stride));
  SURE_TRY(sure_parallel_for(ctx, blocks, (double)(ROWS_PER_BIAS_BLOCK * job.stride) / 4,
                             sum_row_blocks, &job));
  for (int64_t block = 1; block < blocks; block++)
    add_vectors(job.partials, job.partials + block * job.stride, job.stride);
  const sure_tensor sums = sure_view(job.partials, SURE_REAL_DTYPE, 1, grad_bias->shape);
  return sure_copy(ctx, grad_bias, &sums);
}
