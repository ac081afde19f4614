/* The forward pass. Per tile: A = activation(norm(X)); Y = A W^T (GEMM); then Y + bias is stored,
 * or folded into the maximum of each group that the tile meets. */

typedef struct {
  tiling t;
  const sure_mlp_results *results;
  sure_gemm_matrix weight;
  sure_real *bias;                /* Padded; zeros if there is none. */
  const int64_t *offsets, *order; /* The rows of each group. No `order` if the index is sorted. */
  sure_workspaces spaces;
  int64_t activations_at, outputs_at, maxima_at;
} forward_job;

/* Returns Y for `count` rows from position `first`, without the bias. */
static const sure_real *compute_tile(const forward_job *job, int64_t first, int64_t count,
                                     int worker) {
  const tiling *t = &job->t;
  sure_real *a = sure_workspace(&job->spaces, worker, job->activations_at);
  sure_real *y = sure_workspace(&job->spaces, worker, job->outputs_at);
  activate_rows(t, job->order, first, count, a);
  if (t->layer->weight.dtype)
    t->gemm->multiply(&(sure_gemm_args){.m = count,
                                        .n = t->layer->out_channels,
                                        .k = t->layer->in_channels,
                                        .a = a,
                                        .a_row_stride = t->in_stride,
                                        .a_column_stride = 1,
                                        .b = job->weight,
                                        .c = sure_gemm_row_major(y, t->out_stride)});
  return y;
}

static void map_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const forward_job *job = arg;
  const int64_t channels = job->t.layer->out_channels, stride = job->t.out_stride;
  const sure_real *bias = job->bias;
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t first = tile * job->t.tile_rows;
    const int64_t count = sure_min(job->t.tile_rows, job->t.layer->rows - first);
    const sure_real *y = compute_tile(job, first, count, worker);
    sure_real *out = (sure_real *)job->results->out.data + first * channels;
    for (int64_t r = 0; r < count; r++, y += stride, out += channels)
      for (int64_t c = 0; c < channels; c += SURE_LANES)
        sure_store_up_to(out + c, sure_load_real(y + c) + sure_load_real(bias + c), channels - c);
  }
}

/* The state of one group, for each channel. A segment is the part of a group in one tile. Rows are
 * marked as winners against the maximum so far, so marks made before segment `since` are stale. */
typedef struct {
  sure_real *top, *count, *since;
} group_maxima;

SURE_INLINE uint64_t *winners_of(const forward_job *job, int64_t position) {
  const int64_t row = job->order ? job->order[position] : position;
  return (uint64_t *)job->results->winners.data + row * job->t.layer->words;
}

/* Folds channels [c, c + STRIP) of the `rows` rows at `y`, which start at position `first`. */
SURE_INLINE void pool_strip(const forward_job *job, const group_maxima *group, int64_t segment,
                            const sure_real *y, int64_t first, int64_t rows, int64_t c) {
  const int64_t stride = job->t.out_stride, words = job->t.layer->words;
  const sure_vec zero = sure_splat(0);
  sure_vec top[STRIP_VECTORS], count[STRIP_VECTORS];
  SURE_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
    top[v] =
        segment ? sure_load_real(group->top + c + v * SURE_LANES) : sure_splat(SURE_REAL_BOTTOM);
  }
  for (int64_t r = 0; r < rows; r++) {
    SURE_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
      const sure_vec value = sure_load_real(y + r * stride + c + v * SURE_LANES);
      top[v] = sure_select(sure_eq(value, value), sure_vmax(value, top[v]), value); /* NaN stays. */
    }
  }
  SURE_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
    const int64_t at = c + v * SURE_LANES;
    sure_vec since = count[v] = zero;
    if (segment) {
      const sure_mask stays = sure_eq(top[v], sure_load_real(group->top + at));
      count[v] = sure_select(stays, sure_load_real(group->count + at), zero);
      since = sure_select(stays, sure_load_real(group->since + at), sure_splat((sure_real)segment));
    }
    sure_store_real(group->top + at, top[v]);
    sure_store_real(group->since + at, since);
  }
  const int64_t word = c / SURE_WINNERS_PER_WORD, shift = c % SURE_WINNERS_PER_WORD;
  const uint64_t valid = word == words - 1 ? last_word_mask(job->t.layer) : UINT64_MAX;
  uint64_t *winners = (uint64_t *)job->results->winners.data + word;
  const int64_t *order = job->order;
  for (int64_t r = 0; r < rows; r++) {
    uint64_t bits = 0;
    SURE_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
      const sure_mask wins = sure_eq(sure_load_real(y + r * stride + c + v * SURE_LANES), top[v]);
      count[v] = sure_select(wins, count[v] + 1, count[v]);
      bits |= (uint64_t)sure_bits(wins) << v * SURE_LANES;
    }
    uint64_t *to = winners + (order ? order[first + r] : first + r) * words;
    *to = (shift ? *to : 0) | (bits << shift & valid);
  }
  SURE_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
    sure_store_real(group->count + c + v * SURE_LANES, count[v]);
  }
}

/* Clears the stale marks of one segment, at positions [first, end). */
static void clear_stale_winners(const forward_job *job, const group_maxima *group, int64_t segment,
                                int64_t first, int64_t end) {
  for (int64_t word = 0; word < job->t.layer->words; word++) {
    const sure_real *since = group->since + word * SURE_WINNERS_PER_WORD;
    const int64_t channels =
        sure_min(SURE_WINNERS_PER_WORD, job->t.out_stride - word * SURE_WINNERS_PER_WORD);
    uint64_t kept = 0;
    for (int64_t c = 0; c < channels; c += SURE_LANES)
      kept |=
          (uint64_t)sure_bits(sure_le(sure_load_real(since + c), sure_splat((sure_real)segment)))
          << c;
    for (int64_t p = first; p < end; p++)
      winners_of(job, p)[word] &= kept;
  }
}

static void store_group(const forward_job *job, const group_maxima *group, int64_t g,
                        bool is_empty) {
  const int64_t channels = job->t.layer->out_channels;
  sure_real *out = (sure_real *)job->results->out.data + g * channels;
  sure_real *counts = (sure_real *)job->results->counts.data + g * channels;
  const sure_vec zero = sure_splat(0), extra = sure_splat(job->t.layer->zero_ties);
  for (int64_t c = 0; c < channels; c += SURE_LANES) {
    const sure_vec top =
        is_empty ? zero : sure_load_real(group->top + c) + sure_load_real(job->bias + c);
    const sure_vec count = is_empty ? zero : sure_load_real(group->count + c);
    sure_store_up_to(out + c, top, channels - c);
    sure_store_up_to(counts + c, count + sure_select(sure_eq(top, zero), extra, zero),
                     channels - c);
  }
}

static void pool_groups(const void *arg, int64_t begin, int64_t end, int worker) {
  const forward_job *job = arg;
  const int64_t stride = job->t.out_stride, tile_rows = job->t.tile_rows;
  const int64_t tile_work = (int64_t)row_ns(job->t.layer, 1) * tile_rows;
  sure_real *state = sure_workspace(&job->spaces, worker, job->maxima_at);
  const group_maxima group = {state, state + stride, state + 2 * stride};
  sure_pacer pace = {.ctx = job->t.ctx, .worker = worker};

  /* Nothing else writes the end of the last strip. */
  sure_real *outputs = sure_workspace(&job->spaces, worker, job->outputs_at);
  for (int64_t r = 0; r < sure_min(tile_rows, job->offsets[end] - job->offsets[begin]); r++)
    memset(outputs + (r + 1) * stride - STRIP, 0, STRIP * sizeof *outputs);

  int64_t tile_first = job->offsets[begin], tile_end = tile_first;
  for (int64_t g = begin; g < end; g++) {
    const int64_t first = job->offsets[g], last = job->offsets[g + 1];
    const int64_t first_cut = first == tile_end ? first + tile_rows : tile_end;
    int64_t segments = 0;
    for (int64_t p = first; p < last; p = tile_end, segments++) {
      if (p == tile_end) {
        if (sure_must_stop(&pace, tile_work))
          return;
        tile_first = p;
        tile_end = sure_min(p + tile_rows, job->offsets[end]);
        compute_tile(job, p, tile_end - p, worker);
      }
      for (int64_t c = 0; c < stride; c += STRIP)
        pool_strip(job, &group, segments, outputs + (p - tile_first) * stride, p,
                   sure_min(last, tile_end) - p, c);
    }
    for (int64_t s = 0, cut = first_cut; s + 1 < segments; s++, cut += tile_rows)
      clear_stale_winners(job, &group, s, sure_max(first, cut - tile_rows), cut);
    store_group(job, &group, g, first == last);
  }
}

static sure_status find_groups(sure_context *ctx, const sure_mlp_layer *layer, forward_job *job) {
  int64_t *offsets, *order;
  SURE_TRY(SURE_SCRATCH(ctx, offsets, layer->groups + 1));
  job->offsets = offsets;
  if (layer->index_is_sorted) {
    const int64_t *index = layer->index.data;
    for (int64_t g = 0, row = 0; g <= layer->groups; g++) {
      while (row < layer->rows && index[row] < g)
        row++;
      offsets[g] = row;
    }
    return SURE_OK;
  }
  SURE_TRY(SURE_SCRATCH(ctx, order, layer->rows));
  job->order = order;
  const sure_keys keys = {
      .index = &layer->index, .length = layer->rows, .stride = 1, .key_count = layer->groups};
  return sure_counting_sort(ctx, &keys, offsets, order);
}

static sure_status forward(sure_context *ctx, const sure_mlp_layer *layer,
                           const sure_mlp_results *results) {
  if (sure_numel(&results->out) == 0)
    return SURE_OK;
  forward_job job = {.results = results};
  const tiling *t = &job.t;
  SURE_TRY(plan_tiles(ctx, layer, &job.t));
  SURE_TRY(zeroed_reals(ctx, &job.bias, t->out_stride));
  if (layer->bias.dtype)
    memcpy(job.bias, layer->bias.data, (size_t)layer->out_channels * sizeof *job.bias);
  job.activations_at = sure_reserve(&job.spaces, t->tile_rows * t->in_stride, sizeof(sure_real));
  job.outputs_at = job.activations_at;
  if (layer->weight.dtype) {
    SURE_TRY(pack_weight(t, true, &job.weight));
    job.outputs_at = sure_reserve(&job.spaces, t->tile_rows * t->out_stride, sizeof(sure_real));
  }
  if (!layer->index.dtype)
    return sure_parallel_for_within(ctx, &job.spaces, WORKSPACE_BUDGET,
                                    sure_ceil_div(layer->rows, t->tile_rows),
                                    row_ns(layer, 1) * (double)t->tile_rows, map_tiles, &job);
  SURE_TRY(find_groups(ctx, layer, &job));
  job.maxima_at = sure_reserve(&job.spaces, 3 * t->out_stride, sizeof(sure_real));
  const double group_ns =
      row_ns(layer, 1) * (double)layer->rows / (double)layer->groups + row_ns(layer, 0);
  return sure_parallel_for_within(ctx, &job.spaces, WORKSPACE_BUDGET, layer->groups, group_ns,
                                  pool_groups, &job);
}
