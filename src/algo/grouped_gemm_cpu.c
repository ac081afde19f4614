/* Grouped GEMM on the CPU: the cache blocking and threading around algo/gemm.h.
 *
 * A work item is a block of up to MC x NC results of one product. It packs B itself, KC rows at a
 * time, and reads A where it lies. A product with few blocks and a long sum is also cut along k
 * (split-K), and its parts are added in order. Those cuts depend only on its shape. */
#include "algo/bisect.h"
#include "algo/gemm_pack.h"
#include "algo/grouped_gemm.h"
#include "runtime/pacer.h"
#include "runtime/rows.h"
#include "runtime/workspaces.h"

enum {
  MC = 64 * SURE_GEMM_MR,
  NC = 256,
  /* A panel of B stays in the L1 cache, while a strip of A passes it from the L2. */
  KC = SURE_GEMM_NR * sizeof(sure_real) > 128 ? 128 : 256,
  STRIP = 8 * SURE_GEMM_MR,
  LEAST_PART = 2048,
  WANTED_ITEMS = 32,
};

/* How one product is cut. */
typedef struct {
  int64_t height, down, across, parts;
  int64_t partials; /* Where its [parts][m][padded n] sums start, if it has several parts. */
} cuts;

typedef struct {
  sure_context *ctx;
  const sure_gemm_kernels *gemm;
  const sure_product *products;
  int64_t count;
  cuts *cuts;
  int64_t *first_item; /* Of each product, then the number of items. */
  sure_real *partials;
  sure_workspaces spaces;
  int64_t a, b, packed, sums, bias; /* Offsets in a workspace. */
} gemm_job;

static int64_t padded(int64_t columns) { return sure_round_up(columns, SURE_LANES); }

static sure_matrix real_rows(sure_real *data, int64_t row_stride) {
  return (sure_matrix){data, SURE_REAL_DTYPE, row_stride, 1};
}

static void read_row(const sure_context *ctx, sure_matrix from, int64_t count, sure_real *to) {
  if (from.dtype == SURE_REAL_DTYPE)
    sure_copy_row(to, 1, from.data, from.column_stride, count);
  else
    SURE_KERNELS(ctx, rows, from.dtype)
        ->read(from.data, from.column_stride, count, SURE_REAL_DTYPE, to);
}

static void write_row(const sure_context *ctx, sure_matrix to, int64_t count,
                      const sure_real *from) {
  if (to.dtype == SURE_REAL_DTYPE)
    sure_copy_row(to.data, to.column_stride, from, 1, count);
  else
    SURE_KERNELS(ctx, rows, to.dtype)
        ->write(to.data, to.column_stride, count, SURE_REAL_DTYPE, from);
}

/* A copy in sure_real, which keeps the order of the axes in memory. */
static sure_matrix copy_block(const sure_context *ctx, sure_matrix from, int64_t rows,
                              int64_t columns, sure_real *buffer) {
  const bool by_columns = sure_magnitude(from.row_stride) < sure_magnitude(from.column_stride);
  const sure_matrix lines = by_columns ? sure_matrix_transposed(from) : from;
  const int64_t length = by_columns ? rows : columns, stride = sure_gemm_odd_stride(length);
  for (int64_t i = 0; i < (by_columns ? columns : rows); i++)
    read_row(ctx, sure_matrix_from(lines, i, 0), length, buffer + i * stride);
  const sure_matrix copy = real_rows(buffer, stride);
  return by_columns ? sure_matrix_transposed(copy) : copy;
}

static int64_t copy_size(int64_t rows, int64_t columns) {
  return sure_gemm_odd_stride(rows) * sure_gemm_odd_stride(columns);
}

static sure_matrix left_operand(const gemm_job *job, int worker, sure_matrix a, int64_t m,
                                int64_t k) {
  /* Columns that lie far apart may all fall in the same cache sets. */
  const bool thrashes = m > SURE_GEMM_MR && sure_magnitude(a.column_stride) > 64;
  if (a.dtype == SURE_REAL_DTYPE && !thrashes)
    return a;
  return copy_block(job->ctx, a, m, k, sure_workspace(&job->spaces, worker, job->a));
}

static sure_gemm_matrix right_operand(const gemm_job *job, int worker, sure_matrix b, int64_t m,
                                      int64_t k, int64_t n) {
  if (b.dtype != SURE_REAL_DTYPE)
    b = copy_block(job->ctx, b, k, n, sure_workspace(&job->spaces, worker, job->b));
  const bool packing_pays = m > 4 * SURE_GEMM_MR && sure_magnitude(b.row_stride) > SURE_GEMM_NR;
  if (b.column_stride == 1 && n == padded(n) && !packing_pays)
    return sure_gemm_row_major(b.data, b.row_stride);
  const sure_gemm_matrix packed =
      sure_gemm_packed(sure_workspace(&job->spaces, worker, job->packed), k, n);
  sure_gemm_pack(packed, b.data, b.row_stride, b.column_stride, k, n);
  return packed;
}

/* Sets `sums`, whose rows are padded, to one block's A B + bias. */
static void sum_block(const gemm_job *job, const sure_product *block, sure_matrix sums,
                      sure_pacer *pacer) {
  const int64_t m = block->m, n = block->n;
  const bool starts_filled = block->bias.data || block->k == 0;
  sure_real *start = sure_workspace(&job->spaces, pacer->worker, job->bias);
  if (starts_filled)
    memset(start, 0, (size_t)padded(n) * sizeof *start);
  if (block->bias.data)
    read_row(job->ctx, block->bias, n, start);
  for (int64_t done = 0; done == 0 || done < block->k; done += KC) {
    sure_gemm_args args = {
        .n = n, .k = sure_min(KC, block->k - done), .accumulate = starts_filled || done > 0};
    sure_matrix a = {0};
    if (args.k > 0) {
      a = left_operand(job, pacer->worker, sure_matrix_from(block->a, 0, done), m, args.k);
      args.b = right_operand(job, pacer->worker, sure_matrix_from(block->b, done, 0), m, args.k, n);
      args.a_row_stride = a.row_stride, args.a_column_stride = a.column_stride;
    }
    for (int64_t row = 0; row < m; row += STRIP) {
      args.m = sure_min(STRIP, m - row);
      args.a = sure_matrix_from(a, row, 0).data;
      args.c = sure_gemm_row_major(sure_matrix_from(sums, row, 0).data, sums.row_stride);
      for (int64_t i = 0; starts_filled && done == 0 && i < args.m; i++)
        sure_copy_row(args.c.data + i * sums.row_stride, 1, start, 1, padded(n));
      if (args.k > 0)
        job->gemm->multiply(&args);
    }
    if (sure_must_stop(pacer, m * (1 + args.k * padded(n) / 64)))
      return;
  }
}

typedef struct {
  sure_product block;
  int64_t part, parts;
  sure_matrix partial; /* Its sums, if there are several parts. */
  int64_t part_size;   /* The distance to those of the next part. */
} work_item;

static work_item item_at(const gemm_job *job, int64_t item) {
  const int64_t which = sure_last_at_most(job->first_item, job->count, item);
  const sure_product *whole = &job->products[which];
  const cuts *cut = &job->cuts[which];
  const int64_t local = item - job->first_item[which], part = local / cut->across / cut->down;
  const int64_t row = local / cut->across % cut->down * cut->height;
  const int64_t column = local % cut->across * NC, stride = padded(whole->n);
  const int64_t depth = sure_ceil_div(whole->k, cut->parts), first = part * depth;
  work_item at = {.block = {.m = sure_min(cut->height, whole->m - row),
                            .n = sure_min(NC, whole->n - column),
                            .k = sure_min(depth, whole->k - first),
                            .a = sure_matrix_from(whole->a, row, first),
                            .b = sure_matrix_from(whole->b, first, column),
                            .c = sure_matrix_from(whole->c, row, column)},
                  .part = part,
                  .parts = cut->parts,
                  .part_size = whole->m * stride};
  if (part == 0)
    at.block.bias = sure_matrix_from(whole->bias, 0, column);
  if (cut->parts > 1)
    at.partial = real_rows(
        job->partials + cut->partials + part * at.part_size + row * stride + column, stride);
  return at;
}

static void write_block(const gemm_job *job, const sure_product *block, sure_matrix sums) {
  for (int64_t row = 0; row < block->m; row++)
    write_row(job->ctx, sure_matrix_from(block->c, row, 0), block->n,
              sure_matrix_from(sums, row, 0).data);
}

static void multiply_items(const void *arg, int64_t begin, int64_t end, int worker) {
  const gemm_job *job = arg;
  sure_pacer pacer = {.ctx = job->ctx, .worker = worker};
  for (int64_t item = begin; item < end && !pacer.stopped; item++) {
    const work_item at = item_at(job, item);
    const sure_product *block = &at.block;
    if (at.parts > 1) {
      sum_block(job, block, at.partial, &pacer);
    } else if (block->c.dtype == SURE_REAL_DTYPE && block->c.column_stride == 1 &&
               block->n == padded(block->n)) {
      sum_block(job, block, block->c, &pacer);
    } else {
      const sure_matrix sums =
          real_rows(sure_workspace(&job->spaces, worker, job->sums), padded(block->n));
      sum_block(job, block, sums, &pacer);
      write_block(job, block, sums);
    }
  }
}

/* The first part of each block collects the others. */
static void merge_items(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gemm_job *job = arg;
  for (int64_t item = begin; item < end; item++) {
    const work_item at = item_at(job, item);
    if (at.parts == 1 || at.part > 0)
      continue;
    for (int64_t row = 0; row < at.block.m; row++) {
      sure_real *sums = sure_matrix_from(at.partial, row, 0).data;
      for (int64_t c = 0; c < at.block.n; c += SURE_LANES) {
        sure_vec sum = sure_load_real(sums + c);
        for (int64_t part = 1; part < at.parts; part++)
          sum += sure_load_real(sums + part * at.part_size + c);
        sure_store_real(sums + c, sum);
      }
    }
    write_block(job, &at.block, at.partial);
  }
}

/* Blocks of up to `most_rows` rows, which are all about as high. */
static cuts cut_product(const sure_product *product, int64_t most_rows) {
  if (product->m == 0 || product->n == 0)
    return (cuts){0};
  cuts cut = {.across = sure_ceil_div(product->n, NC)};
  const int64_t blocks = sure_ceil_div(product->m, MC) * cut.across;
  cut.parts = sure_max(1, sure_min(WANTED_ITEMS / blocks, product->k / LEAST_PART));
  const int64_t down = sure_ceil_div(product->m, cut.parts > 1 ? MC : most_rows);
  cut.height = sure_round_up(sure_ceil_div(product->m, down), SURE_GEMM_MR);
  cut.down = sure_ceil_div(product->m, cut.height);
  return cut;
}

static void reserve_buffers(gemm_job *job, int64_t m, int64_t n, int64_t k) {
  const int64_t size = sizeof(sure_real);
  job->a = sure_reserve(&job->spaces, copy_size(m, k), size);
  job->b = sure_reserve(&job->spaces, copy_size(k, n), size);
  job->packed = sure_reserve(&job->spaces, sure_gemm_packed_size(k, n), size);
  job->sums = sure_reserve(&job->spaces, m * padded(n), size);
  job->bias = sure_reserve(&job->spaces, padded(n), size);
}

static sure_status multiply(sure_context *ctx, sure_dtype working, const sure_product *products,
                            int64_t count) {
  (void)working;
  SURE_SCRATCH_SCOPE(ctx);
  gemm_job job = {.ctx = ctx,
                  .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE),
                  .products = products,
                  .count = count};
  int64_t rows = 0, m = 0, n = 0, k = 0, partials = 0;
  double multiply_adds = 0;
  for (const sure_product *p = products; p < products + count; p++) {
    rows += p->m * sure_ceil_div(p->n, NC);
    m = sure_max(m, p->m), n = sure_max(n, p->n), k = sure_max(k, p->k);
    multiply_adds += (double)(p->m + 8) * (double)(p->k + 8) * (double)(p->m ? padded(p->n) : 0);
  }
  const int64_t most_rows = sure_min(MC, sure_max(STRIP, rows / (2 * (int64_t)ctx->threads)));
  SURE_TRY(SURE_SCRATCH(ctx, job.cuts, count));
  SURE_TRY(SURE_SCRATCH(ctx, job.first_item, count + 1));
  job.first_item[0] = 0;
  for (int64_t i = 0; i < count; i++) {
    cuts *cut = &job.cuts[i];
    *cut = cut_product(&products[i], most_rows);
    cut->partials = partials;
    partials += cut->parts > 1 ? cut->parts * products[i].m * padded(products[i].n) : 0;
    job.first_item[i + 1] = job.first_item[i] + cut->parts * cut->down * cut->across;
  }
  const int64_t items = job.first_item[count];
  if (items == 0)
    return SURE_OK;
  if (partials)
    SURE_TRY(SURE_SCRATCH(ctx, job.partials, partials));
  reserve_buffers(&job, sure_min(m, MC), sure_min(n, NC), sure_min(k, KC));
  SURE_TRY(sure_parallel_for_within(ctx, &job.spaces, INT64_MAX, items,
                                    100 + sure_gemm_ns(multiply_adds) / (double)items,
                                    multiply_items, &job));
  return sure_parallel_for(ctx, partials ? items : 0, 50 + (double)partials / (double)items / 4,
                           merge_items, &job);
}

const sure_grouped_gemm_kernels SURE_VARIANT(grouped_gemm) = {.multiply = multiply};
