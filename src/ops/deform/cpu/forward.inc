/* The forward pass. Per tile: Y = bias + the sum over k-blocks of cols W^T (im2col, then GEMM).
 *
 * A task owns one tile of one output group. */

typedef struct {
  deform_job job;
  sure_tensor bias; /* Contiguous, or without data. */
} forward_job;

/* Y has one part, or in a depthwise layer one for each filter of a channel. */
static channel_tile result_tile(const deform_job *job, const deform_worker *worker,
                                const sure_deform_slice *slice, int64_t part) {
  if (job->plan.depthwise)
    return depthwise_tile(job, worker, slice, part);
  return (channel_tile){slice->first_filter, 1, job->plan.group_filters, worker->result,
                        job->result_stride};
}

static void fill_with_bias(const sure_real *bias, channel_tile block, int64_t positions) {
  for (int64_t c = 0; c < block.count; c += SURE_LANES) {
    const sure_vec values =
        bias ? sure_load_strided(bias + block.first + c * block.channel_step, block.channel_step,
                                 sure_min(SURE_LANES, block.count - c))
             : sure_splat(0);
    for (int64_t p = 0; p < sure_round_up(positions, SURE_LANES); p++)
      sure_store_real(block.rows + p * block.pitch + c, values);
  }
}

/* Y[p, c] += the sum over taps of W[tap, c] * cols[p, tap, c], for each of a channel's filters. */
static void add_depthwise(const deform_job *job, const deform_worker *worker,
                          const sure_deform_k_block *k_block, sure_gemm_matrix weights) {
  const int64_t pitch = k_block->slice->pitch, columns = columns_of(k_block),
                row = job->cols_stride;
  for (int64_t m = 0; m < job->plan.group_filters; m++) {
    const channel_tile out = depthwise_tile(job, worker, k_block->slice, m);
    for (int64_t c = 0; c < pitch; c += SURE_LANES)
      for (int64_t p = 0; p < worker->at.count; p++) {
        sure_real *to = out.rows + p * out.pitch + c;
        sure_vec sum = sure_load_real(to);
        for (int64_t j = c; j < columns; j += pitch)
          sum = sure_fma(sure_load_real(weights.data + m * weights.row_stride + j),
                         sure_load_real(worker->cols + p * row + j), sum);
        sure_store_real(to, sum);
      }
  }
}

static void add_k_block(const deform_job *job, deform_worker *worker,
                        const sure_deform_k_block *k_block) {
  im2col(job, worker, k_block);
  const sure_gemm_matrix weights = weight_matrix(job, &job->weights, k_block, 0);
  if (job->plan.depthwise)
    add_depthwise(job, worker, k_block, weights);
  else
    job->gemm->multiply(
        &(sure_gemm_args){.m = worker->at.count,
                          .n = job->plan.group_filters,
                          .k = columns_of(k_block),
                          .a = worker->cols,
                          .a_row_stride = job->cols_stride,
                          .a_column_stride = 1,
                          .b = weights,
                          .c = sure_gemm_row_major(worker->result, job->result_stride),
                          .accumulate = true});
}

static void forward_tiles(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const forward_job *pass = arg;
  const deform_job *job = &pass->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t parts = plan->depthwise ? plan->group_filters : 1;
  deform_worker *worker = start_worker(job, worker_id);
  for (int64_t item = begin; item < end; item++) {
    const int64_t group = item / plan->tiles % plan->output_groups;
    const position_range at = tile_range(
        job, job->first_image + item / plan->tiles / plan->output_groups, item % plan->tiles);
    const sure_deform_slice *first = &plan->slices[plan->output_group_starts[group]];
    const sure_deform_slice *last = &plan->slices[plan->output_group_starts[group + 1] - 1];
    start_tile(job->problem, at, worker);
    for (int64_t i = 0; i < parts; i++)
      fill_with_bias(pass->bias.data, result_tile(job, worker, first, i), at.count);
    for (int64_t i = first->first_k_block; i < last->end_k_block; i++) {
      if (i > first->first_k_block && sure_cancelled(job->ctx, worker_id))
        return;
      add_k_block(job, worker, &plan->k_blocks[i]);
    }
    for (int64_t i = 0; i < parts; i++)
      write_channels_last(&job->result, at, result_tile(job, worker, first, i));
  }
}

static sure_status packed_forward(sure_context *ctx, const sure_deform_problem *problem,
                                  const sure_tensor *out) {
  forward_job pass = {.bias = {0}};
  deform_job *job = &pass.job;
  const sure_deform_plan *plan = &job->plan;
  SURE_TRY(start_job(ctx, problem, out, SURE_DEFORM_SLICE, job));
  const int64_t chunk = chunk_size(job, sure_ceil_div(ctx->threads, plan->tiles));
  SURE_TRY(SURE_SCRATCH(ctx, job->packed_input, sure_size_mul(chunk, plan->image_size)));
  SURE_TRY(pack_weights(job, true));
  if (problem->given.bias)
    SURE_TRY(sure_pack(ctx, problem->given.bias, SURE_REAL_DTYPE, &pass.bias));
  /* All memory is taken before the first chunk, so that running out leaves `out` as it was. */
  const int64_t items_per_image = plan->output_groups * plan->tiles;
  const double item_ns = tile_ns(job) / (double)plan->output_groups;
  SURE_TRY(allocate_workers(job, chunk * items_per_image, item_ns));
  for (; job->first_image < problem->images; job->first_image += chunk) {
    job->images = sure_min(chunk, problem->images - job->first_image);
    SURE_TRY(pack_input(job));
    SURE_TRY(sure_parallel_for(ctx, job->images * items_per_image, item_ns, forward_tiles, &pass));
  }
  return SURE_OK;
}
