/* The backward pass. Per tile: A is computed again; dA = dY W and dW += dY^T A; then dA goes back
 * through the activation and the norm's scale. With pooling dY is sparse, one entry for each bit
 * of `winners`, and both products visit only those. A last pass subtracts what the input owes to
 * its part in the batch's statistics. */

enum { WIDE_VECTORS = SURE_REGISTERS / 4, PARTIALS_BUDGET = 16 << 20 };

/* Where each sum over rows lies in a block's partial sums, and in their total. */
typedef struct {
  int64_t grad_z, grad_z_centred; /* Of dZ, and of dZ * (x - mean). */
  int64_t bias, weight, size;     /* The rows of dW have a tile's stride. */
} sums_layout;

typedef struct {
  tiling t;
  const sure_mlp_results *results;
  const sure_mlp_gradients *grads;
  bool needs_grad_a;
  sure_gemm_matrix weight; /* Packed, or with pooling row-major. */
  int64_t block_rows, blocks;
  sums_layout at;
  sure_real *partials;          /* The first block's become the totals. */
  sure_real *offset, *gradient; /* The last pass subtracts offset + gradient * (x - mean). */
  sure_workspaces spaces;
  int64_t activations_at, grad_a_at, shares_at, wild_at, channels_at, factors_at;
} backward_job;

static void dense_linear_backward(const backward_job *job, int64_t first, int64_t count,
                                  sure_real *a, sure_real *grad_a, sure_real *sums) {
  const tiling *t = &job->t;
  const int64_t in = t->layer->in_channels, out = t->layer->out_channels;
  const sure_real *grad_y = (const sure_real *)job->results->out.data + first * out;
  for (int64_t r = 0; r < count; r++)
    sure_prefetch(grad_y + r * out, out * (int64_t)sizeof *grad_y);
  for (int64_t c = 0; c < out && job->grads->bias.dtype; c += SURE_LANES) {
    sure_vec sum = sure_splat(0);
    for (int64_t r = 0; r < count; r++)
      sum += sure_load_up_to(grad_y + r * out + c, out - c);
    sure_store_real(sums + job->at.bias + c, sure_load_real(sums + job->at.bias + c) + sum);
  }
  if (job->needs_grad_a)
    t->gemm->multiply(&(sure_gemm_args){.m = count,
                                        .n = in,
                                        .k = out,
                                        .a = grad_y,
                                        .a_row_stride = out,
                                        .a_column_stride = 1,
                                        .b = job->weight,
                                        .c = sure_gemm_row_major(grad_a, t->in_stride)});
  if (job->grads->weight.dtype)
    t->gemm->multiply(
        &(sure_gemm_args){.m = out,
                          .n = in,
                          .k = count,
                          .a = grad_y,
                          .a_row_stride = 1,
                          .a_column_stride = out,
                          .b = sure_gemm_row_major(a, t->in_stride),
                          .c = sure_gemm_row_major(sums + job->at.weight, t->in_stride),
                          .accumulate = true});
}

/* What each winner of one group gets. `wild` marks the channels where that is not finite. */
typedef struct {
  int64_t group;
  sure_real *shares;
  uint64_t *wild;
} group_shares;

static void find_shares(const backward_job *job, int64_t group, group_shares *s) {
  const int64_t channels = job->t.layer->out_channels;
  const sure_real *grad = (const sure_real *)job->results->out.data + group * channels;
  const sure_real *counts = (const sure_real *)job->results->counts.data + group * channels;
  s->group = group;
  for (int64_t c = 0; c < channels; c += SURE_LANES) {
    const sure_vec share =
        sure_load_up_to(grad + c, channels - c) / sure_load_up_to(counts + c, channels - c);
    const unsigned finite = sure_bits(sure_lt(sure_abs(share), sure_splat(SURE_REAL_TOP)));
    const int64_t word = c / SURE_WINNERS_PER_WORD, shift = c % SURE_WINNERS_PER_WORD;
    sure_store_real(s->shares + c, share);
    s->wild[word] = (shift ? s->wild[word] : 0) | (uint64_t)(finite ^ SURE_ALL_LANES) << shift;
  }
}

/* One row of dY, in full. */
static void expand_shares(const group_shares *s, const uint64_t *winners, int64_t channels,
                          sure_real *grad_y) {
  const sure_ivec lane_bits = sure_splat_int(1) << sure_iota();
  for (int64_t c = 0; c < channels; c += SURE_LANES) {
    const uint64_t bits = winners[c / SURE_WINNERS_PER_WORD] >> c % SURE_WINNERS_PER_WORD;
    const sure_ivec set = sure_splat_int((sure_int)(bits & SURE_ALL_LANES)) & lane_bits;
    const sure_vec wins = sure_select(sure_eq_int(set, lane_bits), sure_splat(1), sure_splat(0));
    sure_store_real(grad_y + c, wins * sure_load_real(s->shares + c));
  }
}

/* The same as a list: where each entry's row of W starts, and its value. */
typedef struct {
  int64_t length, *starts;
  sure_real *values;
} sparse_row;

static void list_shares(const backward_job *job, const group_shares *s, const uint64_t *winners,
                        sparse_row *row, sure_real *grad_bias) {
  const int64_t words = job->t.layer->words, stride = job->t.in_stride;
  int64_t length = 0;
  for (int64_t word = 0; word < words; word++) {
    const uint64_t won = SURE_READ_ONCE(winners + word);
    uint64_t bits =
        (won | s->wild[word]) & (word + 1 < words ? UINT64_MAX : last_word_mask(job->t.layer));
    for (; bits; bits &= bits - 1, length++) {
      const int bit = __builtin_ctzll(bits);
      const int64_t c = word * SURE_WINNERS_PER_WORD + bit;
      const sure_real value = SURE_LIKELY(won >> bit & 1) ? s->shares[c] : (sure_real)NAN;
      row->starts[length] = c * stride;
      row->values[length] = value;
      grad_bias[c] += value;
    }
  }
  row->length = length;
}

/* Both products for `vectors` vectors of one row. The pointers are to their first channel. */
SURE_INLINE void sparse_products(sparse_row row, const sure_real *weight, const sure_real *a,
                                 sure_real *grad_a, sure_real *grad_weight, int64_t vectors) {
  sure_vec own[WIDE_VECTORS], sum[WIDE_VECTORS];
  SURE_UNROLL for (int64_t v = 0; v < vectors; v++) {
    own[v] = sure_load_real(a + v * SURE_LANES);
    sum[v] = sure_splat(0);
  }
  for (int64_t i = 0; i < row.length; i++) {
    const sure_vec value = sure_splat(row.values[i]);
    const int64_t start = row.starts[i];
    SURE_UNROLL for (int64_t v = 0; v < vectors; v++) {
      const int64_t at = start + v * SURE_LANES;
      sum[v] = sure_fma(value, sure_load_real(weight + at), sum[v]);
      sure_store_real(grad_weight + at, sure_fma(value, own[v], sure_load_real(grad_weight + at)));
    }
  }
  SURE_UNROLL for (int64_t v = 0; v < vectors; v++)
      sure_store_real(grad_a + v * SURE_LANES, sum[v]);
}

static void pooled_backward(const backward_job *job, int64_t first, int64_t count,
                            const sure_real *a, sure_real *grad_a, sure_real *sums, int worker) {
  enum { AHEAD = 4, WIDE = WIDE_VECTORS * SURE_LANES };
  const sure_mlp_layer *layer = job->t.layer;
  const int64_t *index = layer->index.data, stride = job->t.in_stride;
  const int64_t in = sure_round_up(layer->in_channels, SURE_LANES), out = layer->out_channels;
  const sure_real *weight = job->weight.data;
  group_shares s = {-1, sure_workspace(&job->spaces, worker, job->shares_at),
                    sure_workspace(&job->spaces, worker, job->wild_at)};
  sparse_row row = {0, sure_workspace(&job->spaces, worker, job->channels_at),
                    sure_workspace(&job->spaces, worker, job->factors_at)};
  for (int64_t e = first; e < first + count; e++, a += stride, grad_a += stride) {
    if (e + AHEAD < layer->rows && index[e + AHEAD] != index[e + AHEAD - 1]) {
      const int64_t later = index[e + AHEAD] * out, bytes = out * (int64_t)sizeof *a;
      sure_prefetch((const sure_real *)job->results->out.data + later, bytes);
      sure_prefetch((const sure_real *)job->results->counts.data + later, bytes);
    }
    if (index[e] != s.group)
      find_shares(job, index[e], &s);
    const uint64_t *winners = (const uint64_t *)job->results->winners.data + e * layer->words;
    if (!weight) {
      expand_shares(&s, winners, out, grad_a);
      continue;
    }
    list_shares(job, &s, winners, &row, sums + job->at.bias);
    sure_real *grad_weight = sums + job->at.weight;
    int64_t k = 0;
    for (; k + WIDE <= in; k += WIDE)
      sparse_products(row, weight + k, a + k, grad_a + k, grad_weight + k, WIDE_VECTORS);
    for (; k + WIDE / 2 <= in; k += WIDE / 2)
      sparse_products(row, weight + k, a + k, grad_a + k, grad_weight + k, WIDE_VECTORS / 2);
    for (; k < in; k += SURE_LANES)
      sparse_products(row, weight + k, a + k, grad_a + k, grad_weight + k, 1);
  }
}

/* Takes dA, whose rows are `stride` apart, back through the activation and the scale. */
static void norm_backward(const backward_job *job, int64_t first, int64_t count,
                          const sure_real *grad_a, int64_t stride, sure_real *sums) {
  const tiling *t = &job->t;
  const int64_t channels = t->layer->in_channels;
  const sure_real *x = (const sure_real *)t->layer->input.data + first * channels;
  const sure_real slope = (sure_real)t->layer->negative_slope;
  const bool reads_input = t->layer->mean.dtype || slope != 1;
  sure_real *grad_x = job->grads->input.dtype ? job->grads->input.data : NULL;
  /* A few rows at a time keep the sums in registers, and the stores nearly in order. */
  for (int64_t run = 0; run < count; run += SURE_GEMM_MR) {
    const int64_t run_end = sure_min(run + SURE_GEMM_MR, count);
    for (int64_t k = 0; k < channels; k += SURE_LANES) {
      const sure_vec mean = sure_load_real(t->mean + k), scale = sure_load_real(t->scale + k);
      const sure_vec shift = sure_load_real(t->shift + k);
      sure_vec sum = sure_splat(0), moment = sum;
      for (int64_t r = run; r < run_end; r++) {
        sure_vec grad = sure_load_up_to(grad_a + r * stride + k, channels - k);
        if (reads_input) {
          const sure_vec centred = sure_load_up_to(x + r * channels + k, channels - k) - mean;
          grad = times_slope(grad, sure_fma(centred, scale, shift), slope);
          sum += grad;
          moment = sure_fma(grad, centred, moment);
        }
        if (grad_x)
          sure_store_up_to(grad_x + (first + r) * channels + k, grad * scale, channels - k);
      }
      sure_real *to = sums + job->at.grad_z + k, *to_moment = sums + job->at.grad_z_centred + k;
      sure_store_real(to, sure_load_real(to) + sum);
      sure_store_real(to_moment, sure_load_real(to_moment) + moment);
    }
  }
}

static void differentiate_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job *job = arg;
  const tiling *t = &job->t;
  const sure_mlp_layer *layer = t->layer;
  sure_real *a = sure_workspace(&job->spaces, worker, job->activations_at);
  sure_real *grad_a = sure_workspace(&job->spaces, worker, job->grad_a_at);
  sure_pacer pace = {.ctx = t->ctx, .worker = worker};
  for (int64_t block = begin; block < end; block++) {
    sure_real *sums = job->partials + block * job->at.size;
    memset(sums, 0, (size_t)job->at.size * sizeof *sums);
    const int64_t last = sure_min((block + 1) * job->block_rows, layer->rows);
    for (int64_t first = block * job->block_rows; first < last; first += t->tile_rows) {
      const int64_t count = sure_min(t->tile_rows, last - first);
      if (sure_must_stop(&pace, (int64_t)row_ns(layer, 2) * count))
        return;
      if (layer->weight.dtype)
        activate_rows(t, NULL, first, count, a);
      if (layer->index.dtype)
        pooled_backward(job, first, count, a, grad_a, sums, worker);
      else if (layer->weight.dtype)
        dense_linear_backward(job, first, count, a, grad_a, sums);
      if (!job->needs_grad_a)
        continue;
      if (layer->index.dtype || layer->weight.dtype)
        norm_backward(job, first, count, grad_a, t->in_stride, sums);
      else
        norm_backward(job, first, count,
                      (const sure_real *)job->results->out.data + first * layer->in_channels,
                      layer->in_channels, sums);
    }
  }
}

/* Adds the blocks' sums in order, a strip at a time. */
static void merge_partials(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const backward_job *job = arg;
  for (int64_t at = begin * STRIP; at < end * STRIP; at += STRIP) {
    double total[STRIP] = {0};
    for (int64_t block = 0; block < job->blocks; block++)
      for (int i = 0; i < STRIP; i++)
        total[i] += (double)job->partials[block * job->at.size + at + i];
    for (int i = 0; i < STRIP; i++)
      job->partials[at + i] = (sure_real)total[i];
  }
}

static void subtract_statistics(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const backward_job *job = arg;
  const int64_t channels = job->t.layer->in_channels;
  const sure_real *x = (const sure_real *)job->t.layer->input.data + begin * channels;
  const sure_real *mean = job->t.mean, *gradient = job->gradient, *offset = job->offset;
  sure_real *grad_x = (sure_real *)job->grads->input.data + begin * channels;
  for (int64_t e = begin; e < end; e++, x += channels, grad_x += channels) {
    for (int64_t k = 0; k < channels; k += SURE_LANES) {
      const sure_vec centred = sure_load_up_to(x + k, channels - k) - sure_load_real(mean + k);
      const sure_vec owed =
          sure_fma(centred, sure_load_real(gradient + k), sure_load_real(offset + k));
      sure_store_up_to(grad_x + k, sure_load_up_to(grad_x + k, channels - k) - owed, channels - k);
    }
  }
}

/* Turns the totals into the parameters' gradients, and the last pass's coefficients. */
static void finish_sums(const backward_job *job) {
  const sure_mlp_layer *layer = job->t.layer;
  const sure_mlp_gradients *grads = job->grads;
  const sure_real *totals = job->partials;
  const int64_t in = layer->in_channels, out = layer->out_channels;
  for (int64_t k = 0; k < in && layer->mean.dtype; k++) {
    const double inverse = inverse_deviation(layer, k), sum = totals[job->at.grad_z + k];
    const double moment = (double)totals[job->at.grad_z_centred + k] * inverse;
    const double share = (double)job->t.scale[k] / (double)sure_max(layer->rows, 1);
    job->offset[k] = (sure_real)(share * sum);
    job->gradient[k] = (sure_real)(share * moment * inverse);
    if (grads->norm_weight.dtype)
      ((sure_real *)grads->norm_weight.data)[k] = (sure_real)moment;
    if (grads->norm_bias.dtype)
      ((sure_real *)grads->norm_bias.data)[k] = (sure_real)sum;
  }
  if (grads->bias.dtype)
    sure_copy_row(grads->bias.data, 1, totals + job->at.bias, 1, out);
  for (int64_t c = 0; c < out && grads->weight.dtype; c++)
    sure_copy_row((sure_real *)grads->weight.data + c * in, 1,
                  totals + job->at.weight + c * job->t.in_stride, 1, in);
}

static sure_status prepare_weight(backward_job *job) {
  const sure_mlp_layer *layer = job->t.layer;
  if (!layer->index.dtype)
    return job->needs_grad_a ? pack_weight(&job->t, false, &job->weight) : SURE_OK;
  const int64_t in = layer->in_channels, stride = job->t.in_stride;
  SURE_TRY(zeroed_reals(job->t.ctx, &job->weight.data, sure_size_mul(layer->out_channels, stride)));
  for (int64_t c = 0; c < layer->out_channels; c++)
    sure_copy_row(job->weight.data + c * stride, 1, (const sure_real *)layer->weight.data + c * in,
                  1, in);
  return SURE_OK;
}

static sure_status backward(sure_context *ctx, const sure_mlp_layer *layer,
                            const sure_mlp_results *results, const sure_mlp_gradients *grads) {
  backward_job job = {.results = results, .grads = grads};
  const tiling *t = &job.t;
  SURE_TRY(plan_tiles(ctx, layer, &job.t));
  job.needs_grad_a = grads->input.dtype || grads->norm_weight.dtype || grads->norm_bias.dtype;
  if (layer->weight.dtype)
    SURE_TRY(prepare_weight(&job));

  const int64_t in = t->in_stride, out = t->out_stride, real = sizeof(sure_real);
  job.at = (sums_layout){0, in, 2 * in, 2 * in + out, 2 * in + out};
  if (layer->weight.dtype)
    job.at.size += layer->out_channels * in;
  const int64_t affordable = sure_max(PARTIALS_BUDGET / real / job.at.size, 4);
  job.block_rows = rows_per_block(layer->rows, sure_min(affordable, MOST_BLOCKS));
  job.blocks = sure_max(sure_ceil_div(layer->rows, job.block_rows), 1);
  SURE_TRY(SURE_SCRATCH(ctx, job.partials, sure_size_mul(job.blocks, job.at.size)));
  SURE_TRY(zeroed_reals(ctx, &job.offset, 2 * in));
  job.gradient = job.offset + in;
  job.activations_at = sure_reserve(&job.spaces, t->tile_rows * in, real);
  job.grad_a_at = sure_reserve(&job.spaces, t->tile_rows * in, real);
  job.shares_at = sure_reserve(&job.spaces, out, real);
  job.wild_at = sure_reserve(&job.spaces, layer->words, sizeof(uint64_t));
  job.channels_at = sure_reserve(&job.spaces, out, sizeof(int64_t));
  job.factors_at = sure_reserve(&job.spaces, out, real);

  const double block_ns = row_ns(layer, 2) * (double)sure_min(job.block_rows, layer->rows);
  SURE_TRY(sure_parallel_for_within(ctx, &job.spaces, WORKSPACE_BUDGET, job.blocks, block_ns,
                                    differentiate_blocks, &job));
  SURE_TRY(sure_parallel_for(ctx, job.at.size / STRIP, (double)job.blocks * STRIP / 4,
                             merge_partials, &job));
  finish_sums(&job);
  if (!layer->batch_statistics || !grads->input.dtype)
    return SURE_OK;
  return sure_parallel_for(ctx, layer->rows, 2 + (double)layer->in_channels / 2,
                           subtract_statistics, &job);
}
