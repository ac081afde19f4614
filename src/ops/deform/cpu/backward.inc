/* The backward pass. Per tile:
 *
 *     backward_data    dCols = dY W (GEMM); dOffset and dMask from dCols and the bilinear
 *                      corners; dX by col2im
 *     backward_weight  dW += dY^T cols (im2col, then GEMM)
 *     backward_bias    dBias = the sum of dY
 *
 * Loading the corners is what limits the sampling. So where it has enough tasks, backward_data also
 * makes `cols` from the corners that it loads, and does the work of backward_weight.
 *
 * Each sum has one owner and a fixed order, so the bits do not depend on the threads. */

enum {
  WEIGHT_TASKS = 64,
  FEWEST_WEIGHT_TASKS = 8,
  TILES_PER_RUN = 4,
  RUNS_PER_SPLIT = 4,
  PARTIAL_SUM_BYTES = 8 << 20
};

typedef struct {
  deform_job job;
  feature_map grad_input, grad_offset, grad_mask;
  bool wants_offset_or_mask;
  sure_real *packed_grad_input;
  /* Split-K: images go round-robin to `image_splits` groups of partial sums of dW, and an image's
   * runs of tiles to the `run_splits` of its group. Both are 0 if dW is not wanted. */
  weight_blocks grad_weights;
  int64_t image_splits, run_splits;
  bool is_fused; /* backward_data computes dW. */
} backward_job;

/* Loads the tile of dY for a slice's filters: channels last for a depthwise layer, else as a row
 * for each filter. */
static void read_grad_output(const deform_job *job, const deform_worker *worker,
                             const sure_deform_slice *slice) {
  const position_range at = worker->at;
  for (int64_t m = 0; m < job->plan.group_filters; m++) {
    sure_real *row = worker->result + m * job->plan.tile;
    if (job->plan.depthwise)
      read_channels_last(&job->result, at, depthwise_tile(job, worker, slice, m));
    else if (job->result.direct)
      copy_reals(row, channel_row(&job->result, at, slice->first_filter + m, NULL), at.count);
    else
      convert_channel(&job->result, at, slice->first_filter + m, row, false);
  }
}

/* dCols = dY W. */
static void compute_grad_cols(const deform_job *job, const deform_worker *worker,
                              const sure_deform_k_block *k_block) {
  const sure_gemm_matrix weights = weight_matrix(job, &job->weights, k_block, 0);
  const int64_t count = worker->at.count, filters = job->plan.group_filters;
  const int64_t pitch = k_block->slice->pitch, columns = columns_of(k_block),
                row = job->cols_stride;
  if (!job->plan.depthwise) {
    job->gemm->multiply(&(sure_gemm_args){.m = count,
                                          .n = columns,
                                          .k = filters,
                                          .a = worker->result,
                                          .a_row_stride = 1,
                                          .a_column_stride = job->plan.tile,
                                          .b = weights,
                                          .c = sure_gemm_row_major(worker->cols, row)});
    return;
  }
  const channel_tile grads = depthwise_tile(job, worker, k_block->slice, 0);
  const int64_t next_filter = job->plan.tile * job->result_stride;
  /* In a narrow slice, each tap overwrites the extra lanes that the one before stored. */
  for (int64_t first = 0; first < columns; first += pitch)
    for (int64_t c = 0; c < pitch; c += SURE_LANES) {
      const sure_real *factors = weights.data + first + c;
      const sure_vec factor = sure_load_real(factors);
      for (int64_t p = 0; p < count; p++) {
        const sure_real *grad = grads.rows + p * grads.pitch + c;
        sure_vec sum = factor * sure_load_real(grad);
        for (int64_t m = 1; m < filters; m++)
          sum = sure_fma(sure_load_real(factors + m * weights.row_stride),
                         sure_load_real(grad + m * next_filter), sum);
        sure_store_real(worker->cols + p * row + first + c, sum);
      }
    }
}

/* dW += dY^T cols. */
static void add_grad_weight(const deform_job *job, const deform_worker *worker,
                            const sure_deform_k_block *k_block, sure_gemm_matrix sums) {
  const int64_t count = worker->at.count, filters = job->plan.group_filters;
  const int64_t pitch = k_block->slice->pitch, columns = columns_of(k_block),
                row = job->cols_stride;
  if (!job->plan.depthwise) {
    job->gemm->multiply(&(sure_gemm_args){.m = filters,
                                          .n = columns,
                                          .k = count,
                                          .a = worker->result,
                                          .a_row_stride = job->plan.tile,
                                          .a_column_stride = 1,
                                          .b = sure_gemm_row_major(worker->cols, row),
                                          .c = sums,
                                          .accumulate = true});
    return;
  }
  for (int64_t m = 0; m < filters; m++) {
    const channel_tile grads = depthwise_tile(job, worker, k_block->slice, m);
    for (int64_t first = 0; first < columns; first += pitch)
      for (int64_t c = 0; c < pitch; c += SURE_LANES) {
        enum { ACCUMULATORS = 4 };
        const sure_real *grad = grads.rows + c, *value = worker->cols + first + c;
        sure_vec parts[ACCUMULATORS] = {0};
        for (int64_t p = 0; p < count; p += ACCUMULATORS) {
          SURE_UNROLL for (int64_t i = 0; i < ACCUMULATORS; i++) {
            if (p + i < count)
              parts[i] = sure_fma(sure_load_real(grad + (p + i) * grads.pitch),
                                  sure_load_real(value + (p + i) * row), parts[i]);
          }
        }
        sure_real *to = sums.data + m * sums.row_stride + first;
        store_up_to(to, c, pitch,
                    load_up_to(to, c, pitch) + ((parts[0] + parts[1]) + (parts[2] + parts[3])));
      }
  }
}

/* Adds the current tile's part of dW. The first tile of a split finds stale memory there. */
static void add_to_partial_sum(const backward_job *pass, const deform_worker *worker,
                               const sure_deform_k_block *k_block) {
  const deform_job *job = &pass->job;
  const int64_t image = worker->at.image, tile = worker->at.first / job->plan.tile;
  const int64_t run = tile / TILES_PER_RUN;
  const sure_gemm_matrix sums =
      weight_matrix(job, &pass->grad_weights, k_block,
                    image % pass->image_splits * pass->run_splits + run % pass->run_splits);
  if (image < pass->image_splits && run < pass->run_splits && tile % TILES_PER_RUN == 0)
    memset(sums.data, 0, (size_t)block_size(job, &pass->grad_weights, k_block) * sizeof *sums.data);
  add_grad_weight(job, worker, k_block, sums);
}

/* A tap's rows of `offset_mask_grads`: dOffset on each axis, then dMask. */
static sure_real *offset_mask_rows(const deform_job *job, const deform_worker *worker,
                                   int64_t tap) {
  return worker->offset_mask_grads + tap * (job->problem->axes + 1) * job->plan.tile;
}

static void write_offset_mask_grads(const backward_job *pass, const deform_worker *worker,
                                    int64_t offset_group) {
  const deform_job *job = &pass->job;
  const int axes = job->problem->axes;
  for (int64_t tap = 0; tap < job->problem->taps; tap++) {
    const int64_t channel = offset_group * job->problem->taps + tap;
    sure_real *rows = offset_mask_rows(job, worker, tap);
    for (int a = 0; pass->grad_offset.tensor && a < axes; a++)
      write_channel(&pass->grad_offset, worker->at, sure_deform_offset_channel(channel, axes, a),
                    rows + a * job->plan.tile);
    if (pass->grad_mask.tensor)
      write_channel(&pass->grad_mask, worker->at, channel, rows + axes * job->plan.tile);
  }
}

/* One tile of slices [first, end), which share an offset group. False if the call is cancelled. */
static bool backward_data_tile(const backward_job *pass, deform_worker *worker, int worker_id,
                               position_range at, const sure_deform_slice *first,
                               const sure_deform_slice *end) {
  const deform_job *job = &pass->job;
  start_tile(job->problem, at, worker);
  memset(worker->offset_mask_grads, 0,
         (size_t)job->offset_mask_size * sizeof *worker->offset_mask_grads);
  for (const sure_deform_slice *slice = first; slice < end; slice++) {
    if (slice == first || slice->first_filter != slice[-1].first_filter)
      read_grad_output(job, worker, slice);
    for (int64_t i = slice->first_k_block; i < slice->end_k_block; i++) {
      const sure_deform_k_block *k_block = &job->plan.k_blocks[i];
      if (sure_cancelled(job->ctx, worker_id))
        return false;
      compute_grad_cols(job, worker, k_block);
      for (int64_t tap = 0; tap < k_block->taps; tap++) {
        locate_tap(job, worker, k_block, tap);
        if (pass->packed_grad_input)
          col2im_add(job, worker, pass->packed_grad_input, k_block, tap);
        if (pass->wants_offset_or_mask)
          job->bilinear->add_coordinate_grads(
              &worker->samples, tap_buffers(job, worker, job->packed_input, k_block, tap),
              offset_mask_rows(job, worker, k_block->first_tap + tap), job->plan.tile,
              pass->is_fused);
      }
      if (pass->is_fused) {
        pad_cols(job, worker, k_block);
        add_to_partial_sum(pass, worker, k_block);
      }
    }
  }
  if (pass->wants_offset_or_mask)
    write_offset_mask_grads(pass, worker, first->offset_group);
  return true;
}

/* dOffset and dMask are sums over the slices of an offset group, dX is a sum over the tiles of an
 * image, and dW over images too. No sum may be shared between tasks. So a task has a whole offset
 * group if dOffset or dMask is wanted, else one slice; all tiles for dX or dW, else one; and for dW
 * all of the chunk's images that add to the same partial sums, else one. */
static int64_t channel_tasks(const backward_job *pass) {
  return pass->wants_offset_or_mask ? pass->job.problem->offset_groups : pass->job.plan.slice_count;
}

static int64_t position_tasks(const backward_job *pass) {
  return pass->packed_grad_input || pass->is_fused ? 1 : pass->job.plan.tiles;
}

static int64_t image_tasks(const backward_job *pass) {
  return pass->is_fused ? sure_min(pass->image_splits, pass->job.images) : pass->job.images;
}

static void backward_data(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const backward_job *pass = arg;
  const deform_job *job = &pass->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t by_channel = channel_tasks(pass), by_position = position_tasks(pass);
  const int64_t tiles = plan->tiles / by_position;
  deform_worker *worker = start_worker(job, worker_id);
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel_task = item / by_position % by_channel;
    const int64_t *starts = plan->offset_group_starts;
    const sure_deform_slice *first =
        plan->slices + (pass->wants_offset_or_mask ? starts[channel_task] : channel_task);
    const sure_deform_slice *stop =
        pass->wants_offset_or_mask ? plan->slices + starts[channel_task + 1] : first + 1;
    const int64_t limit =
        stop < plan->slices + plan->slice_count ? stop->packed_offset : plan->image_size;
    for (int64_t i = item / by_position / by_channel; i < job->images; i += image_tasks(pass)) {
      const int64_t image = job->first_image + i;
      if (pass->packed_grad_input)
        memset(packed_slice(job, pass->packed_grad_input, image, first), 0,
               (size_t)(limit - first->packed_offset) * sizeof(sure_real));
      for (int64_t tile = item % by_position; tile < item % by_position + tiles; tile++)
        if (!backward_data_tile(pass, worker, worker_id, tile_range(job, image, tile), first, stop))
          return;
    }
  }
}

/* A task owns one k-block of one partial sum of dW. */
static void backward_weight(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const backward_job *pass = arg;
  const deform_job *job = &pass->job;
  const sure_deform_plan *plan = &job->plan;
  const int64_t round = pass->run_splits * TILES_PER_RUN;
  deform_worker *worker = start_worker(job, worker_id);
  for (int64_t item = begin; item < end; item++) {
    const int64_t split = item / plan->k_block_count;
    const sure_deform_k_block *k_block = &plan->k_blocks[item % plan->k_block_count];
    for (int64_t i = split / pass->run_splits; i < job->images; i += pass->image_splits)
      for (int64_t run = split % pass->run_splits * TILES_PER_RUN; run < plan->tiles; run += round)
        for (int64_t tile = run; tile < sure_min(run + TILES_PER_RUN, plan->tiles); tile++) {
          if (sure_cancelled(job->ctx, worker_id))
            return;
          start_tile(job->problem, tile_range(job, job->first_image + i, tile), worker);
          read_grad_output(job, worker, k_block->slice);
          im2col(job, worker, k_block);
          add_to_partial_sum(pass, worker, k_block);
        }
  }
}

/* These follow from the shapes alone, since they decide the order of sums. Each split is cleared
 * and read once more, so it gets several runs unless that leaves too few tasks. */
static void choose_splits(backward_job *pass) {
  const sure_deform_plan *plan = &pass->job.plan;
  const int64_t images = pass->job.problem->images,
                runs = sure_ceil_div(plan->tiles, TILES_PER_RUN);
  const int64_t size = plan->k_block_count *
                       sure_gemm_packed_size(plan->group_filters, plan->max_columns + SURE_LANES);
  const int64_t fitting = sure_max(1, PARTIAL_SUM_BYTES / (int64_t)sizeof(sure_real) / size);
  const int64_t tiles = sure_size_mul(images, plan->tiles);
  const int64_t repaid = sure_max(tiles / (TILES_PER_RUN * RUNS_PER_SPLIT),
                                  sure_ceil_div(FEWEST_WEIGHT_TASKS, plan->k_block_count));
  const int64_t splits =
      sure_min(sure_min(repaid, fitting), sure_ceil_div(WEIGHT_TASKS, plan->k_block_count));
  /* A power of two shares out evenly among the usual numbers of threads. */
  pass->image_splits =
      images <= splits ? images : INT64_C(1) << (sure_bit_width((uint64_t)splits) - 1);
  pass->run_splits = sure_min(runs, splits / pass->image_splits);
}

/* Whether backward_data would keep the threads as busy with dW as without. */
static bool fusing_pays(const backward_job *pass, int64_t chunk) {
  const int64_t threads = pass->job.ctx->threads;
  const int64_t tasks = sure_min(pass->image_splits, chunk) * channel_tasks(pass);
  return pass->wants_offset_or_mask && (tasks % threads == 0 || tasks >= 4 * threads);
}

static sure_status backward_chunk(backward_job *pass) {
  deform_job *job = &pass->job;
  const double chunk_ns = tile_ns(job) * (double)(job->images * job->plan.tiles);
  if (job->packed_input)
    SURE_TRY(pack_input(job));
  if (pass->image_splits && !pass->is_fused) {
    const int64_t count =
        sure_min(pass->image_splits, job->images) * pass->run_splits * job->plan.k_block_count;
    SURE_TRY(run_workers(job, count, chunk_ns / (double)count, backward_weight, pass));
  }
  if (job->weights.data) {
    const int64_t count = image_tasks(pass) * channel_tasks(pass) * position_tasks(pass);
    SURE_TRY(run_workers(job, count, 2 * chunk_ns / (double)count, backward_data, pass));
  }
  if (!pass->packed_grad_input)
    return SURE_OK;
  return copy_images((image_copy){job, &pass->grad_input, pass->packed_grad_input, true});
}

/* All of `grads` but the bias. */
static sure_status backward_batch(sure_context *ctx, const sure_deform_problem *problem,
                                  const sure_tensor *grad_output, sure_deform_tensors grads,
                                  int64_t max_slice) {
  if (!grads.input && !grads.offset && !grads.mask && !grads.weight)
    return SURE_OK;
  SURE_SCRATCH_SCOPE(ctx);
  backward_job pass = {.grad_input = feature_map_of(ctx, grads.input),
                       .grad_offset = feature_map_of(ctx, grads.offset),
                       .grad_mask = feature_map_of(ctx, grads.mask),
                       .wants_offset_or_mask = grads.offset || grads.mask};
  deform_job *job = &pass.job;
  SURE_TRY(start_job(ctx, problem, grad_output, max_slice, job));
  const int64_t chunk = chunk_size(job, ctx->threads);
  const int64_t chunk_elements = sure_size_mul(chunk, job->plan.image_size);
  if (pass.wants_offset_or_mask)
    job->offset_mask_size = problem->taps * (problem->axes + 1) * job->plan.tile;
  if (pass.wants_offset_or_mask || grads.weight)
    SURE_TRY(SURE_SCRATCH(ctx, job->packed_input, chunk_elements));
  if (grads.input)
    SURE_TRY(SURE_SCRATCH(ctx, pass.packed_grad_input, chunk_elements));
  if (grads.input || pass.wants_offset_or_mask)
    SURE_TRY(pack_weights(job, false));
  if (grads.weight) {
    choose_splits(&pass);
    pass.is_fused = fusing_pays(&pass, chunk);
    SURE_TRY(allocate_weights(job, false, pass.image_splits * pass.run_splits, &pass.grad_weights));
  }
  for (; job->first_image < problem->images; job->first_image += chunk) {
    job->images = sure_min(chunk, problem->images - job->first_image);
    SURE_TRY(backward_chunk(&pass));
  }
  return grads.weight ? reduce_grad_weight(job, &pass.grad_weights,
                                           pass.image_splits * pass.run_splits, grads.weight)
                      : SURE_OK;
}

typedef struct {
  sure_context *ctx;
  const sure_deform_problem *problem;
  feature_map grad_output;
  sure_tensor sums;
} bias_job;

static void sum_grad_output(const void *arg, int64_t begin, int64_t end, int worker_id) {
  enum { PIECE = 4096 / sizeof(sure_real), PIECES_PER_POLL = 256 };
  const bias_job *job = arg;
  const int64_t positions = job->problem->positions;
  for (int64_t m = begin, pieces = 0; m < end; m++) {
    double total = 0;
    for (int64_t image = 0; image < job->problem->images; image++)
      for (int64_t first = 0; first < positions; first += PIECE) {
        if (++pieces % PIECES_PER_POLL == 0 && sure_cancelled(job->ctx, worker_id))
          return;
        sure_real buffer[PIECE];
        const position_range at = {image, first, sure_min(PIECE, positions - first)};
        const sure_real *row = read_channel(&job->grad_output, at, m, buffer);
        sure_vec sum = sure_splat(0);
        for (int64_t p = 0; p < at.count; p += SURE_LANES)
          sum += load_up_to(row, p, at.count);
        total += sure_fold_sum(sum)[0];
      }
    ((sure_real *)job->sums.data)[m] = (sure_real)total;
  }
}

static sure_status backward_bias(sure_context *ctx, const sure_deform_problem *problem,
                                 const sure_tensor *grad_output, const sure_tensor *out) {
  bias_job job = {ctx, problem, feature_map_of(ctx, grad_output), {0}};
  SURE_TRY(sure_stage(ctx, out, SURE_REAL_DTYPE, &job.sums));
  SURE_TRY(sure_parallel_for(ctx, problem->filters,
                             0.2 * (double)(problem->images * problem->positions), sum_grad_output,
                             &job));
  return sure_unstage(ctx, out, &job.sums);
}

/* All of `grads` but the bias. */
static sure_status packed_backward(sure_context *ctx, const sure_deform_problem *problem,
                                   const sure_tensor *grad_output,
                                   const sure_deform_tensors *grads) {
  sure_deform_tensors rest = *grads;
  /* With too few images to occupy the threads, dX gets a pass of its own, split into thinner
   * slices. That computes dCols twice, but changes no bit. */
  if (grads->input && problem->images * problem->offset_groups * 2 <= ctx->threads) {
    const int64_t share = problem->channels * problem->images / ctx->threads;
    const int64_t max_slice =
        sure_min(sure_round_up(sure_max(share, 1), REALS_PER_LINE), SURE_DEFORM_SLICE);
    SURE_TRY(backward_batch(ctx, problem, grad_output, (sure_deform_tensors){.input = grads->input},
                            max_slice));
    rest.input = NULL;
  }
  return backward_batch(ctx, problem, grad_output, rest, SURE_DEFORM_SLICE);
}
