/* The gradients of the weighted sum. Part of weighting.c. With g = grad_output[target]:
 *
 *     grad_x[source]  += basis g weight[k]^T        the sum itself, with the edges reversed
 *     grad_weight[k]  += (basis x[source])^T g      a GEMM whose inner dimension is the terms
 *     grad_basis       = <g weight[k]^T, x[source]>
 */

enum { DEPTH = 96, WANTED_ITEMS = 32, CACHED_SUMS = 256 << 10 };

/* A work item is a range of matrices, whose sums stay in cache, over a block of tiles. The blocks
 * are added in order. They depend only on the sizes, and the ranges change no bits. */
typedef struct {
  term_loop loop;
  int64_t blocks, ranges, stride; /* `stride` is that of a padded row of a matrix. */
  int64_t *cuts;                  /* Where each range starts. */
  sure_real *sums;                /* [block][matrix][in][stride] */
} weight_job;

static void add_outer_products(const weight_job *job, int64_t tile, int64_t k, batch *rows,
                               sure_real *sums, sure_pacer *pacer) {
  const term_loop *loop = &job->loop;
  sure_gemm_args args = {
      .m = loop->x.width,
      .n = loop->y.width,
      .a = rows->rows,
      .a_row_stride = 1,
      .a_column_stride = rows->stride,
      .b = sure_gemm_packed(sure_workspace(&loop->spaces, pacer->worker, loop->other), DEPTH,
                            loop->y.width),
      .c = sure_gemm_row_major(sums, job->stride),
      .accumulate = true};
  const sure_spline_term *term = sure_first_term(loop->plan, tile, k);
  for (const sure_spline_term *end = sure_first_term(loop->plan, tile, k + 1); term < end;) {
    const sure_spline_term *first = term;
    term = gather_batch(term, end, loop->basis, loop->x, &loop->y, DEPTH, rows);
    args.k = rows->count;
    for (int64_t i = 0; i < args.k; i++)
      sure_gemm_pack_row(args.b, i, row_at(loop->y, rows->targets[i]), args.n);
    loop->gemm->multiply(&args);
    if (sure_must_stop(pacer, (term - first) * (1 + args.m * job->stride / 64)))
      return;
  }
}

static void sum_ranges(const void *arg, int64_t begin, int64_t end, int worker) {
  const weight_job *job = arg;
  const sure_spline_plan *plan = job->loop.plan;
  const int64_t size = job->loop.x.width * job->stride;
  int32_t targets[DEPTH];
  batch rows = batch_of(&job->loop, worker, targets);
  sure_pacer pacer = {.ctx = job->loop.ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t block = item / job->ranges, *cut = job->cuts + item % job->ranges;
    sure_real *sums = job->sums + block * plan->matrices * size;
    memset(sums + cut[0] * size, 0, (size_t)((cut[1] - cut[0]) * size) * sizeof *sums);
    const int64_t last = plan->tiles * (block + 1) / job->blocks;
    for (int64_t tile = plan->tiles * block / job->blocks; tile < last; tile++) {
      for (int64_t k = cut[0]; k < cut[1] && !pacer.stopped; k++)
        add_outer_products(job, tile, k, &rows, sums + k * size, &pacer);
    }
  }
}

typedef struct {
  const sure_real *sums; /* [block][row][padded width] */
  rows_view result;
  int64_t rows, blocks;
} merge_job;

static void merge_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const merge_job *job = arg;
  const int64_t width = job->result.width, stride = padded(width);
  for (int64_t row = begin; row < end; row++) {
    for (int64_t c = 0; c < width; c += SURE_LANES) {
      sure_vec sum = sure_splat(0);
      for (int64_t block = 0; block < job->blocks; block++)
        sum += sure_load_real(job->sums + (block * job->rows + row) * stride + c);
      sure_store_strided(row_at(job->result, row) + c, 1, sum, sure_min(SURE_LANES, width - c));
    }
  }
}

static sure_status merge_blocks(sure_context *ctx, const sure_real *sums, int64_t blocks,
                                const sure_tensor *result) {
  const merge_job job = {
      sums, {result->data, result->shape[2]}, result->shape[0] * result->shape[1], blocks};
  return sure_parallel_for(ctx, job.rows, (double)(blocks * padded(result->shape[2])) / 4,
                           merge_rows, &job);
}

static sure_status direct_weight_gradient(sure_context *ctx, const sure_spline_terms *terms,
                                          const sure_tensor *x,
                                          const sure_spline_gradients *grads) {
  enum { LEAST_TERMS_PER_MATRIX = 128 };
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t most_blocks =
      terms->edges * terms->support / (LEAST_TERMS_PER_MATRIX * terms->matrices);
  direct_job job = {.ctx = ctx,
                    .terms = *terms,
                    .x = rows_of(x),
                    .y = rows_of(&grads->grad_output),
                    .stride = padded(grads->weight.shape[2]),
                    .size = x->shape[1] * padded(grads->weight.shape[2]),
                    .blocks = sure_max(1, sure_min(WANTED_ITEMS, most_blocks))};
  SURE_TRY(SURE_SCRATCH(ctx, job.matrices, job.blocks * terms->matrices * job.size));
  SURE_TRY(sure_parallel_for(ctx, job.blocks, direct_ns(&job) / (double)job.blocks,
                             add_edges_to_blocks, &job));
  return merge_blocks(ctx, job.matrices, job.blocks, &grads->weight);
}

/* Cuts the matrices into ranges with about equal work. Clearing one counts as a few terms. */
static void cut_ranges(const sure_spline_plan *plan, int64_t ranges, int64_t *cuts) {
  enum { CLEARING = 4 };
  const int64_t share = sure_ceil_div(plan->count + CLEARING * plan->matrices, ranges);
  for (int64_t range = 0, k = 0, done = 0; range <= ranges; range++) {
    for (; k < plan->matrices && done < share * range; k++)
      done += plan->loads[k] + CLEARING;
    cuts[range] = k;
  }
}

static sure_status weight_gradient(sure_context *ctx, const sure_spline_plan *plan,
                                   const void *basis, const sure_tensor *x,
                                   const sure_spline_gradients *grads) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t rows = plan->matrices * x->shape[1], width = grads->grad_output.shape[1];
  weight_job job = {.loop = loop_over(ctx, plan, basis, x, &grads->grad_output, DEPTH),
                    .blocks = sure_min(plan->tiles, sure_ceil_div(WANTED_ITEMS, plan->matrices)),
                    .stride = padded(width),
                    .sums = grads->weight.data};
  job.loop.other =
      sure_reserve(&job.loop.spaces, sure_gemm_packed_size(DEPTH, width), sizeof(sure_real));
  /* Each range reads the rows again, so there are few, and the same number for each thread. */
  const int64_t least_items =
      job.blocks * (1 + rows * job.stride / (CACHED_SUMS / (int64_t)sizeof(sure_real)));
  job.ranges = sure_min(plan->matrices, sure_round_up(least_items, ctx->threads) / job.blocks);
  SURE_TRY(SURE_SCRATCH(ctx, job.cuts, job.ranges + 1));
  cut_ranges(plan, job.ranges, job.cuts);
  const bool merges = job.blocks > 1 || job.stride != width;
  if (merges)
    SURE_TRY(SURE_SCRATCH(ctx, job.sums, sure_size_mul(job.blocks * rows, job.stride)));
  SURE_TRY(run_loop(&job.loop, job.blocks * job.ranges, sum_ranges, &job));
  return merges ? merge_blocks(ctx, job.sums, job.blocks, &grads->weight) : SURE_OK;
}

typedef struct {
  term_loop loop;
  matrix_list transposed;
  sure_real *result;
} basis_job;

/* The padding of `product` may hold NaN, from an infinite gradient. */
SURE_INLINE sure_real dot(const sure_real *product, const sure_real *row, int64_t width) {
  sure_vec sum = sure_splat(0);
  int64_t c = 0;
  for (; c + SURE_LANES <= width; c += SURE_LANES)
    sum = sure_fma(sure_load_real(product + c), sure_load_real(row + c), sum);
  if (c < width)
    sum = sure_fma(sure_load_real_n(product + c, width - c), sure_load_real_n(row + c, width - c),
                   sum);
  return sure_fold_sum(sum)[0];
}

/* Takes the terms of up to BATCH targets, and returns the first that it leaves. */
static const sure_spline_term *dot_batch(const basis_job *job, int64_t k,
                                         const sure_spline_term *term, const sure_spline_term *end,
                                         sure_real *products) {
  const term_loop *loop = &job->loop;
  const rows_view x = loop->x;
  const int64_t stride = sure_gemm_odd_stride(x.width);
  const sure_real *a_rows[BATCH];
  sure_gemm_args args = {.n = x.width,
                         .k = loop->y.width,
                         .a_column_stride = 1,
                         .b = matrix_at(job->transposed, k, 0),
                         .c = sure_gemm_row_major(products, stride),
                         .a_rows = a_rows};
  const sure_spline_term *last = term;
  end = term + sure_min(end - term, MOST_TERMS);
  for (int32_t previous = -1; last < end; previous = last++->target) {
    const bool is_new = last->target != previous;
    if (args.m + is_new > BATCH)
      break;
    args.m += is_new;
    a_rows[args.m - 1] = row_at(loop->y, last->target);
    prefetch_row(x, last->source);
  }
  loop->gemm->multiply(&args);
  for (int32_t previous = term->target; term < last; previous = term++->target) {
    products += term->target != previous ? stride : 0;
    job->result[term->position] = dot(products, row_at(x, term->source), x.width);
  }
  return last;
}

static void dot_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const basis_job *job = arg;
  const term_loop *loop = &job->loop;
  sure_real *products = sure_workspace(&loop->spaces, worker, loop->batch);
  sure_pacer pacer = {.ctx = loop->ctx, .worker = worker};
  const sure_spline_term *term = sure_first_term(loop->plan, begin, 0);
  for (int64_t tile = begin; tile < end; tile++) {
    for (int64_t k = 0; k < loop->plan->matrices; k++) {
      for (const sure_spline_term *last = sure_first_term(loop->plan, tile, k + 1); term < last;) {
        const sure_spline_term *first = term;
        term = dot_batch(job, k, term, last, products);
        if (sure_must_stop(&pacer,
                           (term - first) * (1 + loop->y.width * padded(loop->x.width) / 64)))
          return;
      }
    }
  }
}

static sure_status backward(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                            const sure_tensor *weight, const sure_spline_gradients *grads) {
  SURE_SCRATCH_SCOPE(ctx);
  const sure_tensor transposed = sure_spline_transposed(weight);
  const sure_spline_terms reversed = sure_spline_reversed(terms);
  const bool plans_weight = grads->weight.dtype && !is_narrow(weight);
  const bool plans_x = grads->x.dtype && !sums_directly(weight);
  sure_spline_plan plan = {0};
  matrix_list matrices = {0};
  if (plans_weight || grads->basis.dtype)
    SURE_TRY(plan_for(ctx, terms, weight, &plan));
  if (grads->weight.dtype)
    SURE_TRY(plans_weight ? weight_gradient(ctx, &plan, terms->basis, x, grads)
                          : direct_weight_gradient(ctx, terms, x, grads));
  if (grads->basis.dtype) {
    SURE_TRY(list_matrices(ctx, &plan, &transposed, &matrices));
    basis_job job = {loop_over(ctx, &plan, NULL, x, &grads->grad_output, BATCH), matrices,
                     grads->basis.data};
    SURE_TRY(run_loop(&job.loop, plan.tiles, dot_tiles, &job));
  }
  if (!grads->x.dtype)
    return SURE_OK;
  if (!plans_x)
    return sum_directly(ctx, &reversed, &grads->grad_output, &transposed, grads->adds_to_x,
                        &grads->x);
  if (terms->target || !plan.terms)
    SURE_TRY(plan_for(ctx, &reversed, weight, &plan));
  if (!matrices.first.data)
    SURE_TRY(list_matrices(ctx, &plan, &transposed, &matrices));
  return sum_terms(ctx, &plan, terms->basis, &grads->grad_output, matrices, grads->adds_to_x,
                   &grads->x);
}
