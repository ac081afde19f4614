/* A sure_edge_sum on the CPU: a sparse-dense product, with one task for each set of output rows.
 *
 *     Strategy   Method                                             Chosen for
 *     by query   row i sums edges [i k, (i + 1) k)                  no `target`
 *     in place   one thread adds into a zeroed `out`                few edges, and far more rows
 *     serial     one thread scatters into float64 totals            narrow rows with scalar weights
 *     streamed   a task adds the edges of its rows, in their order  large inputs, short sums
 *     by target  a counting sort lists each row's edges, as in CSR  the rest
 *
 * Each sum has a fixed order, so the thread count changes no bit. */
#include "algo/counting_sort.h"
#include "ops/grouping/cpu/edges.h"
#include "runtime/copy.h"
#include "runtime/pacer.h"

enum {
  MAX_TERMS = 64,           /* Edges in a batch. */
  BATCH_ELEMENTS = 1 << 13, /* Wide rows get smaller batches, which stay in the cache. */
  TILE = 4,                 /* Vectors of sums that stay in registers. */
  FEW_TERMS = 8,            /* A query with no more edges needs no batch. */
  NARROW = 8,               /* The widest row of the serial strategy. */
};

/* Up to a vector of columns, whose weights come from one load of an edge's weights and a
 * permutation. */
typedef struct {
  sure_ivec lanes; /* The permutation. */
  int64_t column, count, first_weight, weight_count;
} column_block;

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
  const column_block *column_blocks; /* NULL if a term is one row times a scalar. */
  int64_t column_block_count;
  sure_real *buffers, *out;
  int64_t buffer_size;
  double *totals; /* A row for each worker, if a row can have SURE_EDGE_BLOCK edges. */
} sum_job;

/* Pointers to the operands of a batch of one row's edges. Each term is (row + addend) * weight. */
typedef struct {
  int64_t count;
  const sure_real *row[MAX_TERMS], *addend[MAX_TERMS], *weight[MAX_TERMS];
} term_batch;

/* Sums a batch over `vectors` vectors of `n` columns. With `continues`, it adds to `out`. */
SURE_INLINE void add_tile(const term_batch *batch, sure_real *out, int64_t column, bool continues,
                          int vectors, int64_t n) {
  sure_vec sums[TILE];
  SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] =
      continues ? sure_load_up_to(out + column + v * SURE_LANES, n) : (sure_vec){0};
  for (int64_t t = 0; t < batch->count; t++) {
    const sure_vec weight = sure_splat(*batch->weight[t]);
    const sure_real *row = batch->row[t] + column;
    SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] =
        sure_fma(sure_load_up_to(row + v * SURE_LANES, n), weight, sums[v]);
  }
  SURE_UNROLL for (int v = 0; v < vectors; v++)
      sure_store_up_to(out + column + v * SURE_LANES, sums[v], n);
}

SURE_INLINE void add_scaled_rows(const term_batch *batch, sure_real *out, int64_t width,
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

SURE_INLINE void add_column_block(const term_batch *batch, const column_block *part, sure_real *out,
                                  bool continues, bool has_addend, int64_t n) {
  const int64_t column = part->column;
  sure_vec sum = continues ? sure_load_up_to(out + column, n) : (sure_vec){0};
  for (int64_t t = 0; t < batch->count; t++) {
    sure_vec term = sure_load_up_to(batch->row[t] + column, n);
    if (has_addend)
      term += sure_load_up_to(batch->addend[t] + column, n);
    const sure_vec weights =
        sure_load_up_to(batch->weight[t] + part->first_weight, part->weight_count);
    sum = sure_fma(term, sure_permute(weights, part->lanes), sum);
  }
  sure_store_up_to(out + column, sum, n);
}

SURE_INLINE void add_column_blocks(const sum_job *job, const term_batch *batch, sure_real *out,
                                   bool continues, bool has_addend) {
  for (const column_block *part = job->column_blocks;
       part < job->column_blocks + job->column_block_count; part++) {
    if (part->count == SURE_LANES)
      add_column_block(batch, part, out, continues, has_addend, SURE_LANES);
    else
      add_column_block(batch, part, out, continues, has_addend, part->count);
  }
}

SURE_INLINE int64_t source_of(const sum_job *job, int64_t edge) {
  return job->source.data ? sure_index_at(&job->source, edge) : query_of(edge, job->inverse_k);
}

SURE_INLINE void prefetch_edge(const sum_job *job, int64_t entry, bool by_target, bool has_table,
                               bool has_values) {
  if (entry >= job->edges)
    return;
  const int64_t edge = by_target ? job->order[entry] : entry;
  if (has_values && job->value_bytes)
    prefetch_row(edge_address(&job->values, edge), job->value_bytes);
  if (!has_table || !job->prefetches_table)
    return;
  prefetch_row(job->table + sure_max(source_of(job, edge), 0) * job->width,
               job->width * (int64_t)sizeof(sure_real));
  if (by_target && job->weight)
    __builtin_prefetch(job->weight + edge * job->weight_width);
}

SURE_INLINE void collect_terms(const sum_job *job, int64_t first, int64_t last, int worker,
                               term_batch *batch, bool by_target, bool has_table, bool has_values) {
  int64_t count = 0;
  for (int64_t entry = first; entry < last; entry++) {
    prefetch_edge(job, entry + PREFETCH_DISTANCE, by_target, has_table, has_values);
    const int64_t edge = by_target ? job->order[entry] : entry;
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

/* Adds the block sum in `out` to the float64 `totals`, and rounds those back into `out`. */
static void merge_block(double *totals, sure_real *out, int64_t width, bool is_first) {
  for (int64_t j = 0; j < width; j++) {
    totals[j] = is_first ? out[j] : totals[j] + out[j];
    out[j] = (sure_real)totals[j];
  }
}

SURE_INLINE void sum_rows_of(const sum_job *shared, int64_t begin, int64_t end, int worker,
                             bool by_target, bool has_table, bool has_values) {
  const sum_job job = *shared;
  term_batch batch;
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  for (int64_t i = begin; i < end; i++) {
    const int64_t first = by_target ? job.offsets[i] : i * job.k;
    const int64_t last = by_target ? job.offsets[i + 1] : first + job.k;
    sure_real *out = job.out + i * job.width;
    if (by_target && first == last) {
      memset(out, 0, (size_t)job.width * sizeof *out);
      continue;
    }
    int64_t entry = first, block = first;
    do {
      const int64_t stop = sure_min(entry + job.batch, last);
      collect_terms(&job, entry, stop, worker, &batch, by_target, has_table, has_values);
      if (has_table && (has_values || job.column_blocks))
        add_column_blocks(&job, &batch, out, entry > block, has_values);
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
  const bool by_target = job->order;
  if (!job->values.data && by_target)
    sum_rows_of(job, begin, end, worker, true, true, false);
  else if (!job->values.data)
    sum_rows_of(job, begin, end, worker, false, true, false);
  else if (job->zeros)
    sum_rows_of(job, begin, end, worker, by_target, true, true);
  else
    sum_rows_of(job, begin, end, worker, by_target, false, true);
}

/* By query, where a term is a row of the table times a scalar, as in interpolation. */
SURE_INLINE void sum_few_of(const sum_job job, int64_t begin, int64_t end, int64_t k) {
  for (int64_t i = begin; i < end; i++) {
    const sure_real *rows[FEW_TERMS];
    sure_real weights[FEW_TERMS], *out = job.out + i * job.width;
    for (int64_t s = 0; s < k; s++) {
      prefetch_edge(&job, i * k + s + 2 * (int64_t)PREFETCH_DISTANCE, false, true, false);
      const int64_t source = sure_index_at(&job.source, i * k + s);
      rows[s] = source < 0 ? job.zeros : job.table + source * job.width;
      weights[s] = source < 0 ? 0 : job.weight[i * k + s];
    }
    for (int64_t j = 0; j < job.width; j += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, job.width - j);
      sure_vec sum = {0};
      for (int64_t s = 0; s < k; s++)
        sum = sure_fma(sure_load_up_to(rows[s] + j, n), sure_splat(weights[s]), sum);
      sure_store_up_to(out + j, sum, n);
    }
  }
}

static void sum_few(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sum_job *job = arg;
  if (job->k == 3)
    sum_few_of(*job, begin, end, 3);
  else
    sum_few_of(*job, begin, end, job->k);
}

#include "ops/grouping/cpu/streamed.inc"

SURE_INLINE void scatter_edges(const sum_job job, const sure_tensor target, int64_t first,
                               int64_t last, int64_t width, double *totals) {
  for (int64_t edge = first; edge < last; edge++) {
    const int64_t i = sure_index_at(&target, edge);
    if (i < 0)
      continue;
    const sure_real *row =
        job.table ? job.table + source_of(&job, edge) * width : edge_address(&job.values, edge);
    const sure_real weight = job.weight ? job.weight[edge] : job.sign;
    for (int64_t j = 0; j < width; j++)
      totals[i * width + j] += row[j] * weight;
  }
}

/* For rows so narrow that one thread adds them up in less time than a sort by target would take. */
static sure_status scatter_serially(const sum_job *job, const sure_tensor *target,
                                    const sure_tensor *out) {
  sure_tensor totals;
  SURE_TRY(sure_stage(job->ctx, out, SURE_F64, &totals));
  SURE_TRY(sure_zero(job->ctx, &totals));
  for (int64_t first = 0; first < job->edges; first += POLL_ELEMENTS / NARROW) {
    const int64_t last = sure_min(first + POLL_ELEMENTS / NARROW, job->edges);
    if (job->width == 1)
      scatter_edges(*job, *target, first, last, 1, totals.data);
    else if (job->width == 3)
      scatter_edges(*job, *target, first, last, 3, totals.data);
    else
      scatter_edges(*job, *target, first, last, job->width, totals.data);
    SURE_TRY(sure_poll(job->ctx));
  }
  return sure_unstage(job->ctx, out, &totals);
}

/* For so few edges that `out` itself is accurate enough, and a sort would mostly visit empty rows.
 */
static sure_status scatter_in_place(const sum_job *job, const sure_tensor *target,
                                    const sure_tensor *out) {
  SURE_TRY(sure_zero(job->ctx, out));
  const int64_t width = job->width;
  sure_pacer pace = {.ctx = job->ctx};
  for (int64_t edge = 0; edge < job->edges && !sure_must_stop(&pace, width); edge++) {
    const int64_t i = sure_index_at(target, edge);
    if (i < 0)
      continue;
    const sure_real *row = job->table ? job->table + source_of(job, edge) * width
                                      : edge_row(&job->values, edge, job->buffers);
    const sure_real weight = job->weight ? job->weight[edge] : job->sign;
    for (int64_t j = 0; j < width; j++)
      job->out[i * width + j] += row[j] * weight;
  }
  return sure_poll(job->ctx);
}

static sure_status plan_column_blocks(sure_context *ctx, sum_job *job, int64_t repeat) {
  const int64_t width = job->width, w = job->weight_width;
  column_block *column_blocks;
  /* A block is cut short only where the weights wrap around, so this many are enough. */
  SURE_TRY(SURE_SCRATCH(ctx, column_blocks, 2 * (width / SURE_LANES + 1)));
  job->column_blocks = column_blocks;
  for (int64_t column = 0; column < width; job->column_block_count++) {
    if ((job->column_block_count + 1) % (POLL_ELEMENTS / SURE_LANES) == 0)
      SURE_TRY(sure_poll(ctx));
    column_block part = {.column = column, .weight_count = sure_min(w, SURE_LANES)};
    part.first_weight = sure_min(column / repeat % w, w - part.weight_count);
    for (; part.count < SURE_LANES && column < width; part.count++, column++) {
      const int64_t lane = column / repeat % w - part.first_weight;
      if (lane < 0)
        break;
      part.lanes[part.count] = (sure_int)lane;
    }
    column_blocks[job->column_block_count] = part;
  }
  return SURE_OK;
}

static sure_status sort_by_target(sure_context *ctx, sum_job *job, const sure_tensor *target,
                                  int64_t rows) {
  const sure_keys keys = {
      .index = target, .length = job->edges, .stride = 1, .least = -1, .key_count = rows + 1};
  int64_t *offsets, *order;
  SURE_TRY(SURE_SCRATCH(ctx, offsets, rows + 2));
  SURE_TRY(SURE_SCRATCH(ctx, order, job->edges));
  job->offsets = offsets + 1; /* Skips the list of key -1, the padding. */
  job->order = order;
  return sure_counting_sort(ctx, &keys, offsets, order);
}

static sure_status sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  const int64_t rows = out->shape[0], width = sure_numel(out) / rows;
  sum_job job = {.ctx = ctx,
                 .edges = sum->edges,
                 .k = sum->k,
                 .width = width,
                 .batch = sure_min(MAX_TERMS, sure_max(4, BATCH_ELEMENTS / width)),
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
      SURE_TRY(plan_column_blocks(ctx, &job, sum->repeat));
  }
  if (sum->values) {
    job.values = edge_reader_of(ctx, sum->values);
    if (job.values.converter && width <= NARROW) { /* Too narrow to convert a row at a time. */
      sure_tensor packed;
      SURE_TRY(sure_pack(ctx, sum->values, SURE_REAL_DTYPE, &packed));
      job.values = edge_reader_of(ctx, &packed);
    }
    if (sum->values->stride[2] == 1 && is_worth_prefetching(sum->values))
      job.value_bytes = width * sure_dtype_size(sum->values->dtype);
    job.buffer_size = sure_round_up(job.batch * width, SURE_CACHE_LINE);
    if (job.values.converter)
      SURE_TRY(SURE_SCRATCH(ctx, job.buffers,
                            sure_size_mul(job.buffer_size, sure_workers(ctx, rows, row_ns))));
    if (sum->table)
      SURE_TRY(zero_row(ctx, width * (int64_t)sizeof(sure_real), (const void **)&job.zeros));
  }
  if (sum->target && !job.column_blocks &&
      job.edges <= sure_min(rows / 4, INT64_C(4) * SURE_EDGE_BLOCK))
    return scatter_in_place(&job, sum->target, out);
  if (sum->target && width <= NARROW && !job.column_blocks)
    return scatter_serially(&job, sum->target, out);
  const bool plain_terms = !job.column_blocks && !job.values.converter;
  if (!sum->target && sum->source && sum->weight && plain_terms && job.k <= FEW_TERMS &&
      !job.keeps_padding && width <= BATCH_ELEMENTS) {
    SURE_TRY(zero_row(ctx, width * (int64_t)sizeof(sure_real), (const void **)&job.zeros));
    return sure_parallel_for(ctx, rows, row_ns, sum_few, &job);
  }
  if (sum->target && !sum->source && plain_terms && is_worth_streaming(sum, out)) {
    bool finished;
    SURE_TRY(sum_streamed(&job, sum->target, rows, row_ns, &finished));
    if (finished)
      return SURE_OK;
  }
  if (sum->target)
    SURE_TRY(sort_by_target(ctx, &job, sum->target, rows));
  if ((sum->target ? job.edges : job.k) >= SURE_EDGE_BLOCK)
    SURE_TRY(SURE_SCRATCH(ctx, job.totals, sure_size_mul(width, sure_workers(ctx, rows, row_ns))));
  return sure_parallel_for(ctx, rows, row_ns, sum_rows, &job);
}

const sure_edge_sum_kernels SURE_VARIANT(edge_sum) = {.sum = sum_edges};
