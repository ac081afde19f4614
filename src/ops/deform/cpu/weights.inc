/* Packs W from [filter, channel, tap] into a GEMM operand for each k-block, whose columns are
 * [tap, channel], and unpacks dW. Both are transposes of SURE_LANES x SURE_LANES patches. */

/* The rows of a depthwise layer are padded, so that a vector may be loaded at any column. */
SURE_INLINE int64_t depthwise_stride(const sure_deform_k_block *k_block) {
  return sure_round_up(columns_of(k_block), SURE_LANES) + SURE_LANES;
}

static sure_status allocate_weights(const deform_job *job, bool transposed, int64_t splits,
                                    weight_blocks *blocks) {
  const sure_deform_plan *plan = &job->plan;
  blocks->transposed = transposed && !plan->depthwise;
  SURE_TRY(SURE_SCRATCH(job->ctx, blocks->starts, plan->k_block_count + 1));
  blocks->starts[0] = 0;
  for (int64_t i = 0; i < plan->k_block_count; i++) {
    const int64_t columns = columns_of(&plan->k_blocks[i]), filters = plan->group_filters;
    blocks->starts[i + 1] =
        blocks->starts[i] + (plan->depthwise ? filters * depthwise_stride(&plan->k_blocks[i])
                             : transposed    ? sure_gemm_packed_size(columns, filters)
                                             : sure_gemm_packed_size(filters, columns));
  }
  return SURE_SCRATCH(job->ctx, blocks->data,
                      sure_size_mul(blocks->starts[plan->k_block_count], splits));
}

static sure_gemm_matrix weight_matrix(const deform_job *job, const weight_blocks *blocks,
                                      const sure_deform_k_block *k_block, int64_t split) {
  const sure_deform_plan *plan = &job->plan;
  sure_real *data = blocks->data + split * blocks->starts[plan->k_block_count] +
                    blocks->starts[k_block - plan->k_blocks];
  if (plan->depthwise)
    return sure_gemm_row_major(data, depthwise_stride(k_block));
  return blocks->transposed ? sure_gemm_packed(data, columns_of(k_block), plan->group_filters)
                            : sure_gemm_packed(data, plan->group_filters, columns_of(k_block));
}

static int64_t block_size(const deform_job *job, const weight_blocks *blocks,
                          const sure_deform_k_block *k_block) {
  const int64_t *start = blocks->starts + (k_block - job->plan.k_blocks);
  return start[1] - start[0];
}

/* Copies between a contiguous weight tensor and blocks. Unpacking adds up the `splits` partial sums
 * of dW, in order. */
typedef struct {
  const deform_job *job;
  const weight_blocks *blocks;
  sure_tensor tensor;
  int64_t splits; /* 0 to pack. */
} weight_copy;

/* Up to a vector of one slice's taps, which are adjacent in the tensor and apart in the blocks. */
typedef struct {
  int64_t count;
  sure_gemm_matrix block[SURE_LANES];
  int64_t first_column[SURE_LANES]; /* In `cols`. */
} tap_run;

static void find_taps(const weight_copy *copy, const sure_deform_slice *slice, int64_t first,
                      tap_run *taps) {
  const sure_deform_k_block *k_blocks = copy->job->plan.k_blocks + slice->first_k_block;
  taps->count = sure_min(SURE_LANES, copy->job->problem->taps - first);
  NO_UNROLL for (int64_t i = 0; i < taps->count; i++) {
    const sure_deform_k_block *k_block = k_blocks + (first + i) / k_blocks->taps;
    taps->block[i] = weight_matrix(copy->job, copy->blocks, k_block, 0);
    taps->first_column[i] = (first + i - k_block->first_tap) * slice->pitch;
  }
}

/* In the tensor, the taps of `count` filters if the blocks are transposed, else of `count`
 * channels. The blocks have room for `width` of them, from `filter` and `channel` on. */
typedef struct {
  sure_real *first;
  int64_t stride, count, width, filter, channel;
} weight_patch;

SURE_INLINE sure_real *patch_in_blocks(const weight_copy *copy, const tap_run *taps,
                                       weight_patch at, int64_t t) {
  const int64_t column = taps->first_column[t] + at.channel;
  return copy->blocks->transposed ? sure_gemm_at(taps->block[t], column, at.filter)
                                  : sure_gemm_at(taps->block[t], at.filter, column);
}

static void transpose_patch(const weight_copy *copy, const tap_run *taps, weight_patch at) {
  const int64_t splits = copy->splits, tap_count = taps->count;
  const int64_t split_size = copy->blocks->starts[copy->job->plan.k_block_count];
  sure_vec v[SURE_LANES];
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) v[i] = sure_splat(0);
  if (splits) {
    NO_UNROLL for (int64_t t = 0; t < tap_count; t++) {
      const sure_real *from = patch_in_blocks(copy, taps, at, t);
      for (int64_t split = 0; split < splits; split++)
        v[t] += load_up_to(from + split * split_size, 0, at.width);
    }
  } else {
    NO_UNROLL for (int64_t i = 0; i < at.count; i++) {
      v[i] = load_up_to(at.first + i * at.stride, 0, tap_count);
    }
  }
  sure_interleave(v, SURE_LANES);
  if (splits) {
    NO_UNROLL for (int64_t i = 0; i < at.count; i++) {
      store_up_to(at.first + i * at.stride, 0, tap_count, v[i]);
    }
  } else {
    NO_UNROLL for (int64_t t = 0; t < tap_count; t++) {
      store_up_to(patch_in_blocks(copy, taps, at, t), 0, at.width, v[t]);
    }
  }
}

/* Zeros the padding after the last tap of a narrow slice, as the GEMM reads whole vectors. */
static void pad_rows(const weight_copy *copy, const sure_deform_slice *slice, int64_t first,
                     int64_t end) {
  const sure_deform_plan *plan = &copy->job->plan;
  for (int64_t i = slice->first_k_block; i < slice->end_k_block; i++) {
    const sure_deform_k_block *k_block = &plan->k_blocks[i];
    const sure_gemm_matrix block = weight_matrix(copy->job, copy->blocks, k_block, 0);
    const int64_t columns = columns_of(k_block);
    const int64_t padded = plan->depthwise ? block.row_stride : sure_round_up(columns, SURE_LANES);
    for (int64_t m = first; padded > columns && m < end; m++)
      memset(sure_gemm_at(block, m, columns), 0, (size_t)(padded - columns) * sizeof *block.data);
  }
}

/* An item is a vector of filters of one slice. */
static void copy_filters(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const weight_copy *copy = arg;
  const sure_deform_plan *plan = &copy->job->plan;
  const int64_t taps = copy->job->problem->taps, filter_size = plan->group_channels * taps;
  const int64_t channel_size = plan->depthwise ? plan->group_filters * taps : taps;
  for (int64_t item = begin; item < end; item++) {
    const sure_deform_slice *slice = &plan->slices[item % plan->slice_count];
    const int64_t first = item / plan->slice_count * SURE_LANES;
    const int64_t filters = sure_min(SURE_LANES, plan->group_filters - first);
    for (int64_t tap = 0; tap < taps; tap += SURE_LANES) {
      tap_run run;
      find_taps(copy, slice, tap, &run);
      sure_real *first_weight = (sure_real *)copy->tensor.data +
                                (slice->first_filter + first) * filter_size +
                                slice->first_channel % plan->group_channels * taps + tap;
      if (copy->blocks->transposed) {
        for (int64_t c = 0; c < slice->pitch; c++)
          transpose_patch(copy, &run,
                          (weight_patch){first_weight + sure_min(c, slice->channels - 1) * taps,
                                         filter_size, c < slice->channels ? filters : 0, SURE_LANES,
                                         first, c});
        continue;
      }
      for (int64_t m = 0; m < filters; m++)
        for (int64_t c = 0; c < slice->pitch; c += SURE_LANES)
          transpose_patch(copy, &run,
                          (weight_patch){first_weight + m * filter_size + c * channel_size,
                                         channel_size, sure_min(SURE_LANES, slice->channels - c),
                                         sure_min(SURE_LANES, slice->pitch), first + m, c});
    }
    if (!copy->splits && !copy->blocks->transposed)
      pad_rows(copy, slice, first, first + filters);
  }
}

static sure_status copy_weights(const weight_copy *copy) {
  const deform_job *job = copy->job;
  const int64_t filters = job->plan.group_filters;
  const int64_t weights = sure_min(filters, SURE_LANES) * job->plan.max_pitch * job->problem->taps;
  return sure_parallel_for(job->ctx, job->plan.slice_count * sure_ceil_div(filters, SURE_LANES),
                           0.4 * (double)weights, copy_filters, copy);
}

static sure_status pack_weights(deform_job *job, bool transposed) {
  SURE_TRY(allocate_weights(job, transposed, 1, &job->weights));
  SURE_SCRATCH_SCOPE(job->ctx);
  weight_copy copy = {.job = job, .blocks = &job->weights};
  SURE_TRY(sure_pack(job->ctx, job->problem->given.weight, SURE_REAL_DTYPE, &copy.tensor));
  return copy_weights(&copy);
}

static sure_status reduce_grad_weight(const deform_job *job, const weight_blocks *blocks,
                                      int64_t splits, const sure_tensor *out) {
  weight_copy copy = {.job = job, .blocks = blocks, .splits = splits};
  SURE_TRY(sure_stage(job->ctx, out, SURE_REAL_DTYPE, &copy.tensor));
  SURE_TRY(copy_weights(&copy));
  return sure_unstage(job->ctx, out, &copy.tensor);
}
