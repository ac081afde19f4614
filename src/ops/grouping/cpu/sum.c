/* Weighted sums over edges. A task owns rows of the result, and finds their edges through the
 * inverse of `target`, so every sum has one order. */
#include "algo/counting_sort.h"
#include "ops/grouping/cpu/edges.h"
#include "runtime/copy.h"
#include "runtime/pacer.h"

enum { MOST_TERMS = 64, BATCH_ELEMENTS = 1 << 13, TILE = 4, NARROW = 4 };

/* Up to a vector of columns, whose weights lie within one vector of an edge's weights. */
typedef struct {
  sure_ivec lanes; /* Which of those each column takes. */
  int64_t column, count, first_weight, weight_count;
} strip;

typedef struct {
  sure_context *ctx;
  int64_t edges, k, width, weight_width, batch;
  double inverse_k;
  const int64_t *offsets, *order; /* NULL if there is no `target`. */
  sure_tensor source;
  const sure_real *table, *weight, *zeros;
  edge_reader values;
  int64_t value_bytes; /* To prefetch of each row. */
  bool prefetches_table, keeps_padding;
  sure_real sign;
  const strip *strips; /* NULL if a term is one row times one number. */
  int64_t strip_count;
  sure_real *buffers, *out;
  int64_t buffer_size;
  double *totals; /* A row for each worker, if there are edges enough for a whole block. */
} sum_job;

/* Some of the edges of one row. */
typedef struct {
  int64_t count;
  const sure_real *row[MOST_TERMS], *addend[MOST_TERMS], *weight[MOST_TERMS];
} terms;

SURE_INLINE void add_tile(const terms *batch, sure_real *out, int64_t column, bool continues,
                          int vectors, int64_t n) {
  sure_vec sums[TILE];
  SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] =
      continues ? load_lanes(out + column + v * SURE_LANES, n) : (sure_vec){0};
  for (int64_t t = 0; t < batch->count; t++) {
    const sure_vec weight = sure_splat(*batch->weight[t]);
    const sure_real *row = batch->row[t] + column;
    SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] =
        sure_fma(load_lanes(row + v * SURE_LANES, n), weight, sums[v]);
  }
  SURE_UNROLL for (int v = 0; v < vectors; v++)
      store_lanes(out + column + v * SURE_LANES, sums[v], n);
}

SURE_INLINE void add_scaled_rows(const terms *batch, sure_real *out, int64_t width,
                                 bool continues) {
  int64_t column = 0;
  for (; column + TILE * SURE_LANES <= width; column += TILE * SURE_LANES)
    add_tile(batch, out, column, continues, TILE, SURE_LANES);
  const int64_t vectors = (width - column) / SURE_LANES, rest = width % SURE_LANES;
  if (vectors == 3)
    add_tile(batch, out, column, continues, 3, SURE_LANES);
  else if (vectors == 2)
    add_tile(batch, out, column, continues, 2, SURE_LANES);
  else if (vectors == 1)
    add_tile(batch, out, column, continues, 1, SURE_LANES);
  if (rest)
    add_tile(batch, out, width - rest, continues, 1, rest);
}

SURE_INLINE void add_strip(const terms *batch, const strip *part, sure_real *out, bool continues,
                           bool has_addend, int64_t n) {
  const int64_t column = part->column;
  sure_vec sum = continues ? load_lanes(out + column, n) : (sure_vec){0};
  for (int64_t t = 0; t < batch->count; t++) {
    sure_vec term = load_lanes(batch->row[t] + column, n);
    if (has_addend)
      term += load_lanes(batch->addend[t] + column, n);
    const sure_vec weights = load_lanes(batch->weight[t] + part->first_weight, part->weight_count);
    sum = sure_fma(term, sure_permute(weights, part->lanes), sum);
  }
  store_lanes(out + column, sum, n);
}

SURE_INLINE void add_strips(const sum_job *job, const terms *batch, sure_real *out, bool continues,
                            bool has_addend) {
  for (const strip *part = job->strips; part < job->strips + job->strip_count; part++) {
    if (part->count == SURE_LANES)
      add_strip(batch, part, out, continues, has_addend, SURE_LANES);
    else
      add_strip(batch, part, out, continues, has_addend, part->count);
  }
}

SURE_INLINE int64_t source_of(const sum_job *job, int64_t edge) {
  return job->source.data ? sure_index_at(&job->source, edge) : query_of(edge, job->inverse_k);
}

SURE_INLINE void prefetch_edge(const sum_job *job, int64_t entry, bool inverted, bool has_table,
                               bool has_values) {
  if (entry >= job->edges)
    return;
  const int64_t edge = inverted ? job->order[entry] : entry;
  if (has_values && job->value_bytes)
    prefetch_row(edge_address(&job->values, edge), job->value_bytes);
  if (!has_table || !job->prefetches_table)
    return;
  prefetch_row(job->table + sure_max(source_of(job, edge), 0) * job->width,
               job->width * (int64_t)sizeof(sure_real));
  if (inverted && job->weight)
    __builtin_prefetch(job->weight + edge * job->weight_width);
}

SURE_INLINE void collect_terms(const sum_job *job, int64_t first, int64_t last, int worker,
                               terms *batch, bool inverted, bool has_table, bool has_values) {
  int64_t count = 0;
  for (int64_t entry = first; entry < last; entry++) {
    prefetch_edge(job, entry + AHEAD, inverted, has_table, has_values);
    const int64_t edge = inverted ? job->order[entry] : entry;
    const int64_t source = has_table || job->source.data ? source_of(job, edge) : 0;
    if (SURE_UNLIKELY(source < 0) && !job->keeps_padding)
      continue;
    if (has_table)
      batch->row[count] = source < 0 ? job->zeros : job->table + source * job->width;
    if (has_values) {
      sure_real *buffer =
          job->buffers ? job->buffers + worker * job->buffer_size + count * job->width : NULL;
      (has_table ? batch->addend : batch->row)[count] = edge_row(&job->values, edge, buffer);
    }
    batch->weight[count++] = job->weight ? job->weight + edge * job->weight_width : &job->sign;
  }
  batch->count = count;
}

/* Adds the block in `out` to those before it, and leaves their sum there. */
static void merge_block(double *totals, sure_real *out, int64_t width, bool is_first) {
  for (int64_t j = 0; j < width; j++) {
    totals[j] = is_first ? out[j] : totals[j] + out[j];
    out[j] = (sure_real)totals[j];
  }
}

SURE_INLINE void sum_rows_of(const sum_job *shared, int64_t begin, int64_t end, int worker,
                             bool inverted, bool has_table, bool has_values) {
  const sum_job job = *shared;
  terms batch;
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  for (int64_t i = begin; i < end; i++) {
    const int64_t first = inverted ? job.offsets[i] : i * job.k;
    const int64_t last = inverted ? job.offsets[i + 1] : first + job.k;
    sure_real *out = job.out + i * job.width;
    int64_t entry = first, block = first;
    do {
      const int64_t stop = sure_min(entry + job.batch, last);
      collect_terms(&job, entry, stop, worker, &batch, inverted, has_table, has_values);
      if (has_table && (has_values || job.strips))
        add_strips(&job, &batch, out, entry > block, has_values);
      else
        add_scaled_rows(&batch, out, job.width, entry > block);
      if (SURE_UNLIKELY(stop - block >= SURE_EDGE_BLOCK || (block > first && stop == last))) {
        merge_block(job.totals + worker * job.width, out, job.width, block == first);
        block = stop;
      }
      if (sure_must_stop(&pace, (stop - entry) * (sure_ceil_div(job.width, 4) + 4)))
        return;
      entry = stop;
    } while (entry < last);
  }
}

static void sum_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const sum_job *job = arg;
  const bool inverted = job->order;
  if (!job->values.data && inverted)
    sum_rows_of(job, begin, end, worker, true, true, false);
  else if (!job->values.data)
    sum_rows_of(job, begin, end, worker, false, true, false);
  else if (job->zeros)
    sum_rows_of(job, begin, end, worker, inverted, true, true);
  else
    sum_rows_of(job, begin, end, worker, inverted, false, true);
}

SURE_INLINE void add_edges_of(const sum_job job, const sure_tensor target, int64_t first,
                              int64_t last, int64_t width, double *totals) {
  for (int64_t edge = first; edge < last; edge++) {
    const int64_t i = sure_index_at(&target, edge);
    if (i < 0)
      continue;
    sure_real buffer[NARROW];
    const sure_real *row =
        job.table ? job.table + source_of(&job, edge) * width : edge_row(&job.values, edge, buffer);
    const sure_real weight = job.weight ? job.weight[edge] : job.sign;
    for (int64_t j = 0; j < width; j++)
      totals[i * width + j] += row[j] * weight;
  }
}

/* Rows so narrow that one thread adds them up sooner than the index could be inverted. */
static sure_status add_edges_in_turn(const sum_job *job, const sure_tensor *target,
                                     const sure_tensor *out) {
  sure_tensor totals;
  SURE_TRY(sure_stage(job->ctx, out, SURE_F64, &totals));
  SURE_TRY(sure_zero(job->ctx, &totals));
  for (int64_t first = 0; first < job->edges; first += POLL_ELEMENTS / NARROW) {
    const int64_t last = sure_min(first + POLL_ELEMENTS / NARROW, job->edges);
    if (job->width == 1)
      add_edges_of(*job, *target, first, last, 1, totals.data);
    else if (job->width == 3)
      add_edges_of(*job, *target, first, last, 3, totals.data);
    else
      add_edges_of(*job, *target, first, last, job->width, totals.data);
    SURE_TRY(sure_poll(job->ctx));
  }
  return sure_unstage(job->ctx, out, &totals);
}

static sure_status plan_strips(sure_context *ctx, sum_job *job, int64_t repeat) {
  const int64_t width = job->width, w = job->weight_width;
  strip *strips;
  /* A strip is cut short only where long weights start over. */
  SURE_TRY(SURE_SCRATCH(ctx, strips, 2 * (width / SURE_LANES + 1)));
  job->strips = strips;
  for (int64_t column = 0; column < width; job->strip_count++) {
    if ((job->strip_count + 1) % (POLL_ELEMENTS / SURE_LANES) == 0)
      SURE_TRY(sure_poll(ctx));
    strip part = {.column = column, .weight_count = sure_min(w, SURE_LANES)};
    part.first_weight = sure_min(column / repeat % w, w - part.weight_count);
    for (; part.count < SURE_LANES && column < width; part.count++, column++) {
      const int64_t lane = column / repeat % w - part.first_weight;
      if (lane < 0)
        break;
      part.lanes[part.count] = (sure_int)lane;
    }
    strips[job->strip_count] = part;
  }
  return SURE_OK;
}

static sure_status invert_target(sure_context *ctx, sum_job *job, const sure_tensor *target,
                                 int64_t rows) {
  const sure_keys keys = {
      .index = target, .length = job->edges, .stride = 1, .least = -1, .key_count = rows + 1};
  int64_t *offsets, *order;
  SURE_TRY(SURE_SCRATCH(ctx, offsets, rows + 2));
  SURE_TRY(SURE_SCRATCH(ctx, order, job->edges));
  job->offsets = offsets + 1; /* Past the padding. */
  job->order = order;
  return sure_counting_sort(ctx, &keys, offsets, order);
}

static sure_status sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t rows = out->shape[0], width = sure_numel(out) / rows;
  sum_job job = {.ctx = ctx,
                 .edges = sum->edges,
                 .k = sum->k,
                 .width = width,
                 .batch = sure_min(MOST_TERMS, sure_max(4, BATCH_ELEMENTS / width)),
                 .inverse_k = 1 / (double)sum->k,
                 .table = sum->table ? sum->table->data : NULL,
                 .prefetches_table = is_worth_prefetching(sum->table),
                 .keeps_padding = sum->keeps_padding,
                 .sign = sum->negated ? -1 : 1,
                 .out = out->data};
  const double row_ns = (1 + (double)sum->edges / (double)rows) * (3 + (double)width / 8);
  if (sum->source)
    job.source = *sum->source;
  if (sum->weight) {
    job.weight = sum->weight->data;
    job.weight_width = sum->weight->shape[sum->weight->ndim - 1];
    if (job.weight_width > 1 || sum->values)
      SURE_TRY(plan_strips(ctx, &job, sum->repeat));
  }
  if (sum->values) {
    job.values = read_edges(ctx, sum->values);
    if (sum->values->stride[2] == 1 && is_worth_prefetching(sum->values))
      job.value_bytes = width * sure_dtype_size(sum->values->dtype);
    job.buffer_size = sure_round_up(job.batch * width, SURE_CACHE_LINE);
    if (job.values.converter)
      SURE_TRY(SURE_SCRATCH(ctx, job.buffers,
                            sure_size_mul(job.buffer_size, sure_workers(ctx, rows, row_ns))));
    if (sum->table)
      SURE_TRY(zero_row(ctx, width * (int64_t)sizeof(sure_real), (const void **)&job.zeros));
  }
  if (sum->target && width <= NARROW && !job.strips)
    return add_edges_in_turn(&job, sum->target, out);
  if (sum->target)
    SURE_TRY(invert_target(ctx, &job, sum->target, rows));
  if ((sum->target ? job.edges : job.k) >= SURE_EDGE_BLOCK)
    SURE_TRY(SURE_SCRATCH(ctx, job.totals, sure_size_mul(width, sure_workers(ctx, rows, row_ns))));
  return sure_parallel_for(ctx, rows, row_ns, sum_rows, &job);
}

const sure_edge_sum_kernels SURE_VARIANT(edge_sum) = {.sum = sum_edges};
