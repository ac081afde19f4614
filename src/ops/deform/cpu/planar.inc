/* The planar strategy: plain im2col and GEMM for a chunk of images, with X and W read in place.
 *
 *     forward   Y = W cols^T + bias
 *     backward  dW += dY cols;  dCols = dY^T W;  dX, dOffset and dMask from dCols
 *
 * It serves layers with too few positions to repay the packing of W or X. Chunks decide the order
 * of sums, so their size follows from the shapes alone. */

/* One GEMM on row-major B and C for each weight group, cut into blocks that are shared among
 * threads. */
typedef struct {
  sure_context *ctx;
  sure_gemm_args first;           /* Of the first group. */
  int64_t a_step, b_step, c_step; /* From group to group. */
  int64_t m_block, n_block, k_block;
} grouped_gemm;

static void multiply_blocks(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const grouped_gemm *job = arg;
  const sure_gemm_args *all = &job->first;
  const sure_gemm_kernels *gemm = SURE_KERNELS(job->ctx, gemm, SURE_REAL_DTYPE);
  const int64_t down = sure_ceil_div(all->m, job->m_block);
  const int64_t across = sure_ceil_div(all->n, job->n_block);
  for (int64_t item = begin; item < end; item++) {
    const int64_t i = item % down * job->m_block, j = item / down % across * job->n_block;
    const int64_t group = item / down / across;
    sure_gemm_args block = *all;
    block.m = sure_min(job->m_block, all->m - i);
    block.n = sure_min(job->n_block, all->n - j);
    block.c.data += group * job->c_step + i * all->c.row_stride + j;
    for (int64_t k = 0; k < all->k; k += job->k_block) {
      if (k / job->k_block % 32 == 31 && sure_cancelled(job->ctx, worker_id))
        return;
      block.k = sure_min(job->k_block, all->k - k);
      block.a = all->a + group * job->a_step + i * all->a_row_stride + k * all->a_column_stride;
      block.b.data = all->b.data + group * job->b_step + k * all->b.row_stride + j;
      gemm->multiply(&block);
      block.accumulate = true;
    }
  }
}

static sure_status multiply_groups(const grouped_gemm *job, int64_t groups) {
  const sure_gemm_args *all = &job->first;
  const int64_t blocks = sure_ceil_div(all->m, job->m_block) * sure_ceil_div(all->n, job->n_block);
  const double group_ns =
      0.3 * (double)all->m * (double)(all->k + 4) * (double)sure_ceil_div(all->n, SURE_LANES);
  return sure_parallel_for(job->ctx, groups * blocks, 20 + group_ns / (double)blocks,
                           multiply_blocks, job);
}

/* The forward GEMM is vectorised across rows, and all other products across columns. So `cols` is
 * stored by columns for the one, and by rows for the others. */
static sure_status start_planar_job(sure_context *ctx, const sure_deform_problem *problem,
                                    bool by_rows, planar_job *job) {
  const int64_t per_group = problem->channels / problem->groups;
  *job = (planar_job){ctx, problem, sure_deform_planar_chunk(problem),
                      .width = per_group * problem->taps};
  const int64_t rows = job->chunk * problem->positions;
  const int64_t samples = problem->offset_groups * problem->taps;
  job->pitch = padded_stride(rows);
  job->group_columns = by_rows ? sure_round_up(job->width, SURE_LANES) : job->width;
  const int64_t columns = problem->groups * job->group_columns;
  job->row_stride = by_rows ? padded_stride(columns) : 1;
  job->column_stride = by_rows ? 1 : job->pitch;
  SURE_TRY(SURE_SCRATCH(ctx, job->cols, by_rows ? rows * job->row_stride : columns * job->pitch));
  SURE_TRY(SURE_SCRATCH(ctx, job->result, problem->filters * job->pitch));
  SURE_TRY(SURE_SCRATCH(ctx, job->offset, samples * problem->axes * job->pitch));
  if (problem->given.mask)
    SURE_TRY(SURE_SCRATCH(ctx, job->mask, samples * job->pitch));
  SURE_TRY(SURE_SCRATCH(ctx, job->first_column, problem->channels));
  for (int64_t group = 0; group < problem->groups; group++)
    for (int64_t c = 0; c < per_group; c++)
      job->first_column[group * per_group + c] = group * job->group_columns + c * problem->taps;
  return SURE_SCRATCH(ctx, job->workers, ctx->threads);
}

/* Moves to the first chunk or the next; false after the last. */
static bool next_chunk(planar_job *job) {
  job->first_image += job->images;
  job->images = sure_min(job->chunk, job->problem->images - job->first_image);
  job->rows = job->images * job->problem->positions;
  return job->images > 0;
}

static sure_tensor chunk_of(const planar_job *job, const sure_tensor *t) {
  return sure_narrow(t, 0, job->first_image, job->images);
}

/* Copies the chunk of a tensor of the result's size, if present, to [channels, rows], or back. */
static sure_status copy_matrix(const planar_job *job, const sure_tensor *t, const sure_real *matrix,
                               bool back) {
  if (!t)
    return SURE_OK;
  const sure_tensor chunk = chunk_of(job, t);
  sure_tensor view = sure_view(matrix, SURE_REAL_DTYPE, chunk.ndim, chunk.shape);
  view.stride[0] = job->problem->positions;
  view.stride[1] = job->pitch;
  return back ? sure_copy(job->ctx, &chunk, &view) : sure_copy(job->ctx, &view, &chunk);
}

static sure_status read_offset_and_mask(const planar_job *job) {
  SURE_TRY(copy_matrix(job, job->problem->given.offset, job->offset, false));
  return copy_matrix(job, job->problem->given.mask, job->mask, false);
}

/* Room for a chunk of X or dX, unless its dtype and strides let it be used in place. */
static sure_status allocate_images(const planar_job *job, const sure_tensor *t, sure_real **copy) {
  *copy = NULL;
  if (!t || (t->dtype == SURE_REAL_DTYPE && feature_map_of(job->ctx, t).axes == 1))
    return SURE_OK;
  return SURE_SCRATCH(job->ctx, *copy, job->chunk * job->problem->channels * job->problem->cells);
}

static sure_tensor staged_chunk(const sure_tensor *chunk, const sure_real *copy) {
  return copy ? sure_view(copy, SURE_REAL_DTYPE, chunk->ndim, chunk->shape) : *chunk;
}

static planar_images images_of(const planar_job *job, const sure_tensor *t) {
  return (planar_images){t->data, t->stride[0], t->stride[1],
                         feature_map_of(job->ctx, t).stride[0]};
}

static sure_status read_input(const planar_job *job, const sure_real *copy, planar_images *input) {
  const sure_tensor chunk = chunk_of(job, job->problem->given.input);
  const sure_tensor staged = staged_chunk(&chunk, copy);
  *input = images_of(job, &staged);
  return copy ? sure_copy(job->ctx, &staged, &chunk) : SURE_OK;
}

static void add_bias(const planar_job *job, const sure_real *bias) {
  for (int64_t m = 0; m < job->problem->filters; m++)
    for (int64_t i = 0; i < job->rows; i += SURE_LANES) {
      sure_real *at = job->result + m * job->pitch + i;
      sure_store_real(at, load_up_to(at, 0, job->rows - i) + bias[m]);
    }
}

/* Y = W cols^T. */
static sure_status planar_product(const planar_job *job, const sure_real *weight) {
  const int64_t filters = job->problem->filters / job->problem->groups;
  const grouped_gemm product = {job->ctx,
                                {.m = filters,
                                 .n = job->rows,
                                 .k = job->width,
                                 .a = weight,
                                 .a_row_stride = job->width,
                                 .a_column_stride = 1,
                                 .b = sure_gemm_row_major(job->cols, job->pitch),
                                 .c = sure_gemm_row_major(job->result, job->pitch)},
                                .a_step = filters * job->width,
                                .b_step = job->width * job->pitch,
                                .c_step = filters * job->pitch,
                                .m_block = 48,
                                .n_block = 128,
                                .k_block = 1024};
  return multiply_groups(&product, job->problem->groups);
}

typedef struct {
  const planar_job *job;
  const sure_real *weight;
} gemv_job;

static void dot_filters(const void *arg, int64_t begin, int64_t end, int worker_id) {
  (void)worker_id;
  enum { ACCUMULATORS = 4, STEP = ACCUMULATORS * SURE_LANES };
  const gemv_job *gemv = arg;
  const planar_job *job = gemv->job;
  const int64_t width = job->width, filters = job->problem->filters / job->problem->groups;
  for (int64_t m = begin; m < end; m++)
    for (int64_t row = 0; row < job->rows; row++) {
      const sure_real *weights = gemv->weight + m * width;
      const sure_real *cols = job->cols + row * job->row_stride + m / filters * job->group_columns;
      sure_vec sums[ACCUMULATORS] = {0};
      int64_t k = 0;
      for (; k + STEP <= width; k += STEP) {
        SURE_UNROLL for (int64_t i = 0; i < ACCUMULATORS; i++) {
          const int64_t at = k + i * SURE_LANES;
          sums[i] = sure_fma(sure_load_real(weights + at), sure_load_real(cols + at), sums[i]);
        }
      }
      for (; k < width; k += SURE_LANES)
        sums[0] = sure_fma(load_up_to(weights, k, width), sure_load_real(cols + k), sums[0]);
      job->result[m * job->pitch + row] =
          sure_fold_sum((sums[0] + sums[1]) + (sums[2] + sums[3]))[0];
    }
}

/* The same as a GEMV for each row, where rows are too few to fill the GEMM's vectors. */
static sure_status planar_gemv(const planar_job *job, const sure_real *weight) {
  return sure_parallel_for(job->ctx, job->problem->filters,
                           (double)job->rows * (4 + 0.1 * (double)job->width), dot_filters,
                           &(gemv_job){job, weight});
}

static sure_status planar_forward(sure_context *ctx, const sure_deform_problem *problem,
                                  const sure_tensor *out) {
  const bool few_rows = problem->images * problem->positions <= SURE_LANES / 4;
  planar_job job;
  sure_real *input_copy;
  sure_tensor weight, bias = {0};
  SURE_TRY(start_planar_job(ctx, problem, few_rows, &job));
  SURE_TRY(allocate_images(&job, problem->given.input, &input_copy));
  SURE_TRY(sure_pack(ctx, problem->given.weight, SURE_REAL_DTYPE, &weight));
  if (problem->given.bias)
    SURE_TRY(sure_pack(ctx, problem->given.bias, SURE_REAL_DTYPE, &bias));
  while (next_chunk(&job)) {
    SURE_TRY(sure_poll(ctx));
    planar_images input;
    SURE_TRY(read_input(&job, input_copy, &input));
    SURE_TRY(read_offset_and_mask(&job));
    SURE_TRY(planar_im2col(&job, input));
    SURE_TRY(few_rows ? planar_gemv(&job, weight.data) : planar_product(&job, weight.data));
    if (bias.data)
      add_bias(&job, bias.data);
    SURE_TRY(copy_matrix(&job, out, job.result, true));
  }
  return SURE_OK;
}

/* W or dW with rows of `group_columns`: the tensor itself if it has them, else scratch memory. */
static sure_status stage_weights(const planar_job *job, const sure_tensor *t, sure_tensor *staged) {
  if (job->width == job->group_columns)
    return sure_stage(job->ctx, t, SURE_REAL_DTYPE, staged);
  const int64_t size = job->problem->filters * job->group_columns;
  sure_real *data;
  SURE_TRY(SURE_SCRATCH(job->ctx, data, size));
  memset(data, 0, (size_t)size * sizeof *data);
  *staged = sure_view(data, SURE_REAL_DTYPE, t->ndim, t->shape);
  staged->stride[0] = job->group_columns;
  return SURE_OK;
}

/* dW += dY cols. */
static sure_status planar_grad_weight(const planar_job *job, sure_real *grad_weight) {
  const int64_t filters = job->problem->filters / job->problem->groups;
  const grouped_gemm product = {job->ctx,
                                {.m = filters,
                                 .n = job->width,
                                 .k = job->rows,
                                 .a = job->result,
                                 .a_row_stride = job->pitch,
                                 .a_column_stride = 1,
                                 .b = sure_gemm_row_major(job->cols, job->row_stride),
                                 .c = sure_gemm_row_major(grad_weight, job->group_columns),
                                 .accumulate = job->first_image > 0},
                                .a_step = filters * job->pitch,
                                .b_step = job->group_columns,
                                .c_step = filters * job->group_columns,
                                .m_block = 24,
                                .n_block = 1024,
                                .k_block = 128};
  return multiply_groups(&product, job->problem->groups);
}

/* dCols = dY^T W. The rows of W are far apart, so few are read at a time. */
static sure_status planar_grad_cols(const planar_job *job, sure_real *weight) {
  const int64_t filters = job->problem->filters / job->problem->groups;
  const grouped_gemm product = {job->ctx,
                                {.m = job->rows,
                                 .n = job->width,
                                 .k = filters,
                                 .a = job->result,
                                 .a_row_stride = 1,
                                 .a_column_stride = job->pitch,
                                 .b = sure_gemm_row_major(weight, job->group_columns),
                                 .c = sure_gemm_row_major(job->cols, job->row_stride)},
                                .a_step = filters * job->pitch,
                                .b_step = filters * job->group_columns,
                                .c_step = job->group_columns,
                                .m_block = 48,
                                .n_block = 512,
                                .k_block = 32};
  return multiply_groups(&product, job->problem->groups);
}

static sure_status planar_grad_input(const planar_job *job, const sure_tensor *grad_input,
                                     const sure_real *copy) {
  const sure_tensor chunk = chunk_of(job, grad_input), staged = staged_chunk(&chunk, copy);
  SURE_TRY(sure_zero(job->ctx, &staged));
  SURE_TRY(planar_col2im_add(job, images_of(job, &staged)));
  return sure_unstage(job->ctx, &chunk, &staged);
}

/* All of `grads` but the bias. */
static sure_status planar_backward(sure_context *ctx, const sure_deform_problem *problem,
                                   const sure_tensor *grad_output,
                                   const sure_deform_tensors *grads) {
  const bool wants_offset_or_mask = grads->offset || grads->mask;
  const bool needs_input = wants_offset_or_mask || grads->weight;
  const bool needs_grad_cols = wants_offset_or_mask || grads->input;
  planar_job job;
  sure_real *input_copy, *grad_input_copy;
  sure_tensor weight = {0}, grad_weight = {0};
  SURE_TRY(start_planar_job(ctx, problem, true, &job));
  SURE_TRY(allocate_images(&job, needs_input ? problem->given.input : NULL, &input_copy));
  SURE_TRY(allocate_images(&job, grads->input, &grad_input_copy));
  if (grads->weight)
    SURE_TRY(stage_weights(&job, grads->weight, &grad_weight));
  if (needs_grad_cols) {
    SURE_TRY(stage_weights(&job, problem->given.weight, &weight));
    if (weight.data != problem->given.weight->data)
      SURE_TRY(sure_copy(ctx, &weight, problem->given.weight));
  }
  while (next_chunk(&job)) {
    SURE_TRY(sure_poll(ctx));
    planar_images input = {0};
    SURE_TRY(needs_input ? read_input(&job, input_copy, &input) : SURE_OK);
    SURE_TRY(read_offset_and_mask(&job));
    SURE_TRY(copy_matrix(&job, grad_output, job.result, false));
    if (grads->weight) {
      SURE_TRY(planar_im2col(&job, input));
      SURE_TRY(planar_grad_weight(&job, grad_weight.data));
    }
    if (needs_grad_cols)
      SURE_TRY(planar_grad_cols(&job, weight.data));
    if (grads->input)
      SURE_TRY(planar_grad_input(&job, grads->input, grad_input_copy));
    if (wants_offset_or_mask)
      SURE_TRY(planar_offset_mask_grads(&job, input));
    SURE_TRY(copy_matrix(&job, grads->offset, job.offset, true));
    SURE_TRY(copy_matrix(&job, grads->mask, job.mask, true));
  }
  return grads->weight ? sure_unstage(ctx, grads->weight, &grad_weight) : SURE_OK;
}
