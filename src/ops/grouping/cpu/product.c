/* The CPU kernels that take dot products:
 *
 *     aggregation_gradients  grad_position[e, j] = grad[i, j] * weight[e, j % w]
 *                            grad_weight[e, u]   = sum over j % w == u of
 *                              grad[i, j] * (features[index[e], j] + position[e, j])
 *     edge_dot               one dot product for each edge and head (SDDMM)
 *     scale_columns          t[i, j] *= factors[j]
 *     dot_columns            out[j] = sum over i of a[i, j] * b[i, j], by blocks of rows */
#include "ops/grouping/cpu/edges.h"

enum { MAX_STEPS = 4, BLOCK_ROWS = 256 };

/* A segmented sum within one vector, in log2 shuffle-and-add steps. Each segment's sum ends up
 * in its first lane. */
typedef struct {
  sure_ivec from[MAX_STEPS];
  sure_mask takes[MAX_STEPS];
  int steps;
} segmented_sum;

/* Within each group of `period` lanes, the lanes of a segment are `spacing` apart. */
static segmented_sum plan_segmented_sum(int64_t spacing, int64_t period) {
  segmented_sum plan = {.steps = 0};
  const sure_ivec position = sure_iota() % (sure_int)period;
  for (int64_t shift = spacing; shift < period; shift *= 2) {
    plan.from[plan.steps] = (sure_iota() + (sure_int)shift) & (SURE_LANES - 1);
    plan.takes[plan.steps++] = sure_lt_int(position, sure_splat_int((sure_int)(period - shift)));
  }
  return plan;
}

SURE_INLINE sure_vec sum_segments(const segmented_sum *plan, sure_vec v) {
  SURE_UNROLL for (int step = 0; step < MAX_STEPS; step++) {
    if (step < plan->steps)
      v = sure_select(plan->takes[step], v + sure_permute(v, plan->from[step]), v);
  }
  return v;
}

/* Columns that are a `period` apart share a weight. A period is w, or if that is less than a
 * vector, as many times w as fit in one. */
typedef struct {
  segmented_sum plan;
  sure_ivec weight_lanes;
  sure_tensor index;
  int64_t channels, w, period, buffer_size;
  const sure_real *grad, *features, *weight, *zeros;
  edge_reader position;
  sure_real *grad_position, *grad_weight, *buffers;
  bool prefetches;
} aggregation_job;

SURE_INLINE void backward_edge(const aggregation_job *job, int64_t edge, const sure_real *grad,
                               const sure_real *feature, const sure_real *position) {
  const int64_t channels = job->channels;
  for (int64_t first = 0; first < job->w; first += SURE_LANES) {
    const int64_t weights = sure_min(SURE_LANES, job->w - first);
    const int64_t lanes = sure_min(SURE_LANES, job->period - first);
    const sure_vec weight = sure_permute(
        sure_load_up_to(job->weight + edge * job->w + first, weights), job->weight_lanes);
    sure_vec sum = {0};
    for (int64_t j = first; j < channels; j += job->period) {
      const int64_t n = sure_min(lanes, channels - j);
      const sure_vec dy = sure_load_up_to(grad + j, n);
      if (job->grad_position)
        sure_store_up_to(job->grad_position + edge * channels + j, dy * weight, n);
      if (job->grad_weight)
        sum = sure_fma(dy, sure_load_up_to(feature + j, n) + sure_load_up_to(position + j, n), sum);
    }
    if (job->grad_weight)
      sure_store_up_to(job->grad_weight + edge * job->w + first, sum_segments(&job->plan, sum),
                       weights);
  }
}

static void backward_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  const aggregation_job job = *(const aggregation_job *)arg;
  const int64_t k = job.index.shape[1], channels = job.channels;
  sure_real *buffer = job.buffers ? job.buffers + worker * job.buffer_size : NULL;
  for (int64_t e = begin, query = begin / k; e < end; query++) {
    for (const int64_t last = sure_min(end, (query + 1) * k); e < last; e++) {
      if (job.prefetches && e + PREFETCH_DISTANCE < end)
        prefetch_row(job.features +
                         sure_max(sure_index_at(&job.index, e + PREFETCH_DISTANCE), 0) * channels,
                     channels * (int64_t)sizeof(sure_real));
      const int64_t row = sure_index_at(&job.index, e);
      backward_edge(&job, e, job.grad + query * channels,
                    row < 0 ? job.zeros : job.features + row * channels,
                    job.position.data ? edge_row(&job.position, e, buffer) : job.zeros);
    }
  }
}

static sure_status aggregation_gradients(sure_context *ctx, const sure_aggregation_inputs *inputs,
                                         const sure_tensor *grad, const sure_tensor *grad_position,
                                         const sure_tensor *grad_weight) {
  const int64_t channels = grad->shape[1], w = inputs->weight.shape[2];
  const int64_t edges = sure_numel(&inputs->index), period = w * sure_max(1, SURE_LANES / w);
  aggregation_job job = {.plan = plan_segmented_sum(w, sure_min(period, SURE_LANES)),
                         .weight_lanes = sure_iota() % (sure_int)sure_min(w, SURE_LANES),
                         .index = inputs->index,
                         .channels = channels,
                         .w = w,
                         .period = period,
                         .buffer_size = sure_round_up(channels, SURE_CACHE_LINE),
                         .grad = grad->data,
                         .features = inputs->features.data,
                         .weight = inputs->weight.data,
                         .grad_position = grad_position ? grad_position->data : NULL,
                         .grad_weight = grad_weight ? grad_weight->data : NULL,
                         .prefetches = grad_weight && is_worth_prefetching(&inputs->features)};
  const double edge_ns = 4 + (double)(channels + w) / 4;
  SURE_TRY(zero_row(ctx, channels * (int64_t)sizeof(sure_real), (const void **)&job.zeros));
  if (inputs->position && grad_weight)
    job.position = edge_reader_of(ctx, inputs->position);
  if (job.position.converter)
    SURE_TRY(SURE_SCRATCH(ctx, job.buffers,
                          sure_size_mul(job.buffer_size, sure_workers(ctx, edges, edge_ns))));
  return sure_parallel_for(ctx, edges, edge_ns, backward_edges, &job);
}

/* Heads of at most half a vector are packed several to a vector. */
typedef struct {
  segmented_sum plan;
  sure_ivec first_lanes; /* Of each head. */
  sure_vec narrow_weight;
  const sure_relation_inputs *inputs;
  int64_t heads_per_vector;
  sure_real *out;
  bool prefetches;
} relation_job;

SURE_INLINE void dot_narrow_heads(const relation_job *job, const sure_real *query,
                                  const sure_real *key, int64_t heads, int64_t channels,
                                  sure_real *out) {
  for (int64_t h = 0; h < heads; h += job->heads_per_vector) {
    const int64_t count = sure_min(job->heads_per_vector, heads - h), n = count * channels;
    const sure_vec products = sure_load_up_to(query + h * channels, n) *
                              sure_load_up_to(key + h * channels, n) * job->narrow_weight;
    sure_store_up_to(out + h, sure_permute(sum_segments(&job->plan, products), job->first_lanes),
                     count);
  }
}

SURE_INLINE void dot_wide_heads(const sure_real *weight, const sure_real *query,
                                const sure_real *key, int64_t heads, int64_t channels,
                                sure_real *out) {
  for (int64_t h = 0; h < heads; h++, query += channels, key += channels) {
    sure_vec sum = {0};
    for (int64_t j = 0; j < channels; j += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, channels - j);
      const sure_vec a = sure_load_up_to(query + j, n), b = sure_load_up_to(key + j, n);
      sum = weight ? sure_fma(a * b, sure_load_up_to(weight + j, n), sum) : sure_fma(a, b, sum);
    }
    out[h] = sure_fold_sum(sum)[0];
  }
}

static void dot_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const relation_job job = *(const relation_job *)arg;
  const sure_tensor target = job.inputs->target, source = job.inputs->source;
  const sure_real *queries = job.inputs->query.data, *keys = job.inputs->key.data;
  const sure_real *weight = job.inputs->weight ? job.inputs->weight->data : NULL;
  const int64_t heads = job.inputs->key.shape[1], channels = job.inputs->key.shape[2];
  const int64_t width = heads * channels, bytes = width * (int64_t)sizeof(sure_real);
  for (int64_t e = begin; e < end; e++) {
    if (job.prefetches && e + PREFETCH_DISTANCE < end) {
      prefetch_row(queries + sure_index_at(&target, e + PREFETCH_DISTANCE) * width, bytes);
      prefetch_row(keys + sure_index_at(&source, e + PREFETCH_DISTANCE) * width, bytes);
    }
    const sure_real *query = queries + sure_index_at(&target, e) * width;
    const sure_real *key = keys + sure_index_at(&source, e) * width;
    if (job.heads_per_vector > 1)
      dot_narrow_heads(&job, query, key, heads, channels, job.out + e * heads);
    else
      dot_wide_heads(weight, query, key, heads, channels, job.out + e * heads);
  }
}

static sure_status edge_dot(sure_context *ctx, const sure_relation_inputs *inputs,
                            const sure_tensor *out) {
  const int64_t heads = inputs->key.shape[1], channels = inputs->key.shape[2];
  relation_job job = {.inputs = inputs,
                      .heads_per_vector = SURE_LANES / channels,
                      .out = out->data,
                      .prefetches = is_worth_prefetching(&inputs->query) ||
                                    is_worth_prefetching(&inputs->key)};
  if (job.heads_per_vector > 1) {
    job.plan = plan_segmented_sum(1, channels);
    job.first_lanes = (sure_iota() * (sure_int)channels) & (SURE_LANES - 1);
    job.narrow_weight = inputs->weight
                            ? sure_permute(sure_load_up_to(inputs->weight->data, channels),
                                           sure_iota() % (sure_int)channels)
                            : sure_splat(1);
  }
  const double edge_ns = 3 + (double)heads * (1 + (double)channels / 8);
  return sure_parallel_for(ctx, out->shape[0], edge_ns, dot_edges, &job);
}

typedef struct {
  const sure_real *a, *b;
  sure_real *out;
  int64_t rows, columns;
} column_job;

static void scale_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const column_job job = *(const column_job *)arg;
  for (int64_t i = begin; i < end; i++) {
    for (int64_t j = 0; j < job.columns; j += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, job.columns - j);
      sure_real *at = job.out + i * job.columns + j;
      sure_store_up_to(at, sure_load_up_to(at, n) * sure_load_up_to(job.a + j, n), n);
    }
  }
}

static sure_status scale_columns(sure_context *ctx, const sure_tensor *t,
                                 const sure_tensor *factors) {
  const column_job job = {.a = factors->data, .out = t->data, .columns = factors->shape[0]};
  return sure_parallel_for(ctx, sure_numel(t) / job.columns, 2 + (double)job.columns / 8,
                           scale_rows, &job);
}

/* An item is a vector of columns in one block of rows. Without `b`, it sums `a` alone. */
static void dot_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const column_job job = *(const column_job *)arg;
  const int64_t vectors = sure_ceil_div(job.columns, SURE_LANES);
  for (int64_t item = begin; item < end; item++) {
    const int64_t block = item / vectors, j = item % vectors * SURE_LANES;
    const int64_t n = sure_min(SURE_LANES, job.columns - j);
    sure_vec sum = {0};
    for (int64_t i = block * BLOCK_ROWS; i < sure_min((block + 1) * BLOCK_ROWS, job.rows); i++) {
      const sure_vec a = sure_load_up_to(job.a + i * job.columns + j, n);
      sum = job.b ? sure_fma(a, sure_load_up_to(job.b + i * job.columns + j, n), sum) : sum + a;
    }
    sure_store_up_to(job.out + block * job.columns + j, sum, n);
  }
}

static sure_status dot_columns(sure_context *ctx, const sure_tensor *a, const sure_tensor *b,
                               const sure_tensor *out) {
  const int64_t columns = out->shape[0];
  column_job job = {a->data, b->data, NULL, sure_numel(a) / columns, columns};
  for (;;) {
    const int64_t blocks = sure_ceil_div(job.rows, BLOCK_ROWS);
    job.out = out->data;
    if (blocks > 1)
      SURE_TRY(SURE_SCRATCH(ctx, job.out, blocks * columns));
    SURE_TRY(sure_parallel_for(ctx, blocks * sure_ceil_div(columns, SURE_LANES),
                               2 * (double)sure_min(job.rows, BLOCK_ROWS), dot_blocks, &job));
    if (blocks == 1)
      return SURE_OK;
    job = (column_job){job.out, NULL, NULL, blocks, columns};
  }
}

const sure_edge_product_kernels SURE_VARIANT(edge_product) = {
    .aggregation_gradients = aggregation_gradients,
    .edge_dot = edge_dot,
    .scale_columns = scale_columns,
    .dot_columns = dot_columns};
