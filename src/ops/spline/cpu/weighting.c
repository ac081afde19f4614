/* The weighted sum of terms on the CPU, as GEMMs over the terms that share a matrix.
 *
 * A work item is a tile of target rows by a panel of channels, whose sums stay in cache. For each
 * matrix, the source rows are scaled into a batch, and the GEMM adds its products to the sums
 * through pointers. Terms with one target and matrix are added before the product, not after. */
#include "algo/gemm_pack.h"
#include "ops/spline/cpu/plan.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "runtime/workspaces.h"

/* One GEMM takes up to BATCH rows, made of up to MOST_TERMS, so that a node with very many edges
 * cannot hold up a request to stop. PANEL is a multiple of the micro-kernel's width. */
enum { BATCH = 8 * SURE_GEMM_MR, MOST_TERMS = 1024, PANEL = 256 };

static int64_t padded(int64_t columns) { return sure_round_up(columns, SURE_LANES); }

/* A contiguous matrix. */
typedef struct {
  sure_real *data;
  int64_t width;
} rows_view;

static rows_view rows_of(const sure_tensor *t) { return (rows_view){t->data, t->shape[1]}; }

SURE_INLINE sure_real *row_at(rows_view rows, int64_t row) { return rows.data + row * rows.width; }

/* The start of a row. The hardware follows a longer one by itself. */
SURE_INLINE void prefetch_row(rows_view rows, int64_t row) {
  const sure_real *first = row_at(rows, row);
  const int64_t line = SURE_CACHE_LINE / sizeof(sure_real);
  __builtin_prefetch(first);
  __builtin_prefetch(first + sure_min(line, rows.width - 1));
}

/* The matrices as right operands. Matrix k is `first`, moved by k * step. */
typedef struct {
  sure_gemm_matrix first;
  int64_t step;
} matrix_list;

static sure_gemm_matrix matrix_at(matrix_list list, int64_t k, int64_t column) {
  list.first.data = sure_gemm_at(list.first, 0, column) + k * list.step;
  return list.first;
}

typedef struct {
  const sure_tensor *weight;
  const int64_t *loads;
  matrix_list packed;
} pack_job;

static void pack_matrices(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pack_job *job = arg;
  const sure_tensor *weight = job->weight;
  for (int64_t k = begin; k < end; k++)
    if (job->loads[k])
      sure_gemm_pack(matrix_at(job->packed, k, 0),
                     (sure_real *)weight->data + k * weight->stride[0], weight->stride[1],
                     weight->stride[2], weight->shape[1], weight->shape[2]);
}

/* Packs the matrices that have terms, unless they can be read where they lie. */
static sure_status list_matrices(sure_context *ctx, const sure_spline_plan *plan,
                                 const sure_tensor *weight, matrix_list *list) {
  const int64_t in = weight->shape[1], width = weight->shape[2];
  const int64_t row_stride = in > 1 ? weight->stride[1] : 0; /* The GEMM steps once past the end. */
  const bool packing_pays = sure_magnitude(row_stride) > SURE_GEMM_NR && plan->tiles > 2;
  if (weight->stride[2] == 1 && width == padded(width) && !packing_pays) {
    *list = (matrix_list){sure_gemm_row_major(weight->data, row_stride), weight->stride[0]};
    return SURE_OK;
  }
  const int64_t size = sure_gemm_packed_size(in, width);
  sure_real *packed;
  SURE_TRY(SURE_SCRATCH(ctx, packed, sure_size_mul(plan->matrices, size)));
  *list = (matrix_list){sure_gemm_packed(packed, in, width), size};
  const pack_job job = {weight, plan->loads, *list};
  return sure_parallel_for(ctx, plan->matrices, 2 + (double)size / 4, pack_matrices, &job);
}

/* Rows that are ready for a GEMM, each the scaled sum of the sources of one target. */
typedef struct {
  sure_real *rows, *zeros; /* `zeros` is one row. */
  int64_t stride, count;
  int32_t *targets;
} batch;

/* Fills `to` with up to `most` rows, and returns the first term that it leaves. A new row is added
 * to zeros, since a branch on that would often be mispredicted. It prefetches the targets' rows of
 * `y`, unless that is NULL. */
SURE_INLINE const sure_spline_term *gather_batch(const sure_spline_term *term,
                                                 const sure_spline_term *end,
                                                 const sure_real *basis, rows_view x,
                                                 const rows_view *y, int64_t most, batch *to) {
  const int64_t y_bytes =
      y ? sure_min(y->width * (int64_t)sizeof(sure_real), 4 * SURE_CACHE_LINE) : 0;
  const int64_t whole = x.width / SURE_LANES * SURE_LANES, stride = to->stride;
  sure_real *const rows = to->rows, *const zeros = to->zeros;
  int64_t count = 0;
  end = term + sure_min(end - term, MOST_TERMS);
  for (int32_t previous = -1; term < end; previous = term++->target) {
    const bool is_new = term->target != previous;
    if (count + is_new > most)
      break;
    count += is_new;
    to->targets[count - 1] = term->target;
    prefetch_row(x, term[SURE_SPLINE_LOOKAHEAD].source);
    __builtin_prefetch(basis + term[SURE_SPLINE_LOOKAHEAD].position);
    if (y)
      sure_prefetch(row_at(*y, term->target), y_bytes);
    const sure_vec scale = sure_splat(basis[term->position]);
    const sure_real *from = row_at(x, term->source);
    sure_real *row = rows + (count - 1) * stride;
    const sure_real *const choices[] = {row, zeros}, *before = choices[is_new];
    for (int64_t c = 0; c < whole; c += SURE_LANES)
      sure_store_real(row + c,
                      sure_fma(scale, sure_load_real(from + c), sure_load_real(before + c)));
    if (whole < x.width)
      sure_store_real(row + whole, sure_fma(scale, sure_load_real_n(from + whole, x.width - whole),
                                            sure_load_real(before + whole)));
  }
  to->count = count;
  return term;
}

/* What the three loops over a plan have in common. */
typedef struct {
  sure_context *ctx;
  const sure_gemm_kernels *gemm;
  const sure_spline_plan *plan;
  const sure_real *basis;
  rows_view x, y; /* The rows of the sources, and of the targets. */
  sure_workspaces spaces;
  int64_t batch, other; /* Offsets in a workspace. */
} term_loop;

static term_loop loop_over(sure_context *ctx, const sure_spline_plan *plan, const void *basis,
                           const sure_tensor *x, const sure_tensor *y, int64_t batch_rows) {
  term_loop loop = {.ctx = ctx,
                    .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE),
                    .plan = plan,
                    .basis = basis,
                    .x = rows_of(x),
                    .y = rows_of(y)};
  loop.batch = sure_reserve(&loop.spaces, sure_gemm_odd_stride(loop.x.width),
                            (batch_rows + 1) * (int64_t)sizeof(sure_real));
  return loop;
}

static batch batch_of(const term_loop *loop, int worker, int32_t *targets) {
  const int64_t stride = sure_gemm_odd_stride(loop->x.width);
  sure_real *zeros = sure_workspace(&loop->spaces, worker, loop->batch);
  memset(zeros, 0, (size_t)stride * sizeof *zeros);
  return (batch){zeros + stride, zeros, stride, 0, targets};
}

static sure_status run_loop(term_loop *loop, int64_t items, sure_task task, const void *job) {
  const double term_ns =
      5 + sure_gemm_ns((double)(loop->x.width + 8) * (double)padded(loop->y.width));
  const double item_ns =
      (term_ns * (double)loop->plan->count + (double)(loop->plan->tiles * loop->plan->matrices)) /
      (double)items;
  return sure_parallel_for_within(loop->ctx, &loop->spaces, INT64_MAX, items, item_ns, task, job);
}

typedef struct {
  term_loop loop;
  matrix_list matrices;
  int64_t rows, panels;
  bool accumulate;
} sum_job;

/* Adds a tile's terms to `sums`, which has its rows of the `columns` channels from `column` on. */
static void add_tile(const sum_job *job, int64_t tile, int64_t column, int64_t columns,
                     sure_real *sums, sure_pacer *pacer) {
  const term_loop *loop = &job->loop;
  const int64_t first_row = tile * loop->plan->height, stride = padded(columns);
  int32_t targets[BATCH];
  sure_real *c_rows[BATCH];
  batch rows = batch_of(loop, pacer->worker, targets);
  sure_gemm_args args = {.n = columns,
                         .k = loop->x.width,
                         .a = rows.rows,
                         .a_row_stride = rows.stride,
                         .a_column_stride = 1,
                         .accumulate = true,
                         .c_rows = c_rows};
  const sure_spline_term *term = sure_first_term(loop->plan, tile, 0);
  for (int64_t k = 0; k < loop->plan->matrices; k++) {
    for (const sure_spline_term *end = sure_first_term(loop->plan, tile, k + 1); term < end;) {
      const sure_spline_term *first = term;
      term = gather_batch(term, end, loop->basis, loop->x, NULL, BATCH, &rows);
      for (int64_t i = 0; i < rows.count; i++)
        c_rows[i] = sums + (targets[i] - first_row) * stride;
      args.m = rows.count, args.b = matrix_at(job->matrices, k, column);
      loop->gemm->multiply(&args);
      if (sure_must_stop(pacer, (term - first) * (1 + args.k * stride / 64)))
        return;
    }
  }
}

static void sum_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const sum_job *job = arg;
  const term_loop *loop = &job->loop;
  sure_real *sums = sure_workspace(&loop->spaces, worker, loop->other);
  sure_pacer pacer = {.ctx = loop->ctx, .worker = worker};
  for (int64_t item = begin; item < end && !pacer.stopped; item++) {
    const int64_t tile = item / job->panels, column = item % job->panels * PANEL;
    const int64_t top = tile * loop->plan->height;
    const int64_t rows = sure_min(loop->plan->height, job->rows - top);
    const int64_t columns = sure_min(PANEL, loop->y.width - column), stride = padded(columns);
    if (job->accumulate)
      sure_gemm_pack(sure_gemm_row_major(sums, stride), row_at(loop->y, top) + column,
                     loop->y.width, 1, rows, columns);
    else
      memset(sums, 0, (size_t)(rows * stride) * sizeof *sums);
    add_tile(job, tile, column, columns, sums, &pacer);
    for (int64_t row = 0; row < rows; row++)
      sure_copy_row(row_at(loop->y, top + row) + column, 1, sums + row * stride, 1, columns);
  }
}

static sure_status sum_terms(sure_context *ctx, const sure_spline_plan *plan, const void *basis,
                             const sure_tensor *x, matrix_list matrices, bool accumulate,
                             const sure_tensor *out) {
  sum_job job = {.loop = loop_over(ctx, plan, basis, x, out, BATCH),
                 .matrices = matrices,
                 .rows = out->shape[0],
                 .panels = sure_ceil_div(out->shape[1], PANEL),
                 .accumulate = accumulate};
  job.loop.other = sure_reserve(
      &job.loop.spaces, plan->height * padded(sure_min(PANEL, out->shape[1])), sizeof(sure_real));
  return run_loop(&job.loop, plan->tiles * job.panels, sum_tiles, &job);
}

static sure_status plan_for(sure_context *ctx, const sure_spline_terms *terms,
                            const sure_tensor *weight, sure_spline_plan *plan) {
  const int64_t channels = padded(weight->shape[1]) + padded(weight->shape[2]);
  return sure_plan_terms(ctx, terms, channels * (int64_t)sizeof(sure_real), plan);
}

#include "ops/spline/cpu/direct.inc"

static sure_status forward(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                           const sure_tensor *weight, bool accumulate, const sure_tensor *out) {
  if (sums_directly(weight))
    return sum_directly(ctx, terms, x, weight, accumulate, out);
  SURE_SCRATCH_SCOPE(ctx);
  sure_spline_plan plan;
  matrix_list matrices;
  SURE_TRY(plan_for(ctx, terms, weight, &plan));
  SURE_TRY(list_matrices(ctx, &plan, weight, &matrices));
  return sum_terms(ctx, &plan, terms->basis, x, matrices, accumulate, out);
}

#include "ops/spline/cpu/gradients.inc"

const sure_spline_weighting_kernels SURE_VARIANT(spline_weighting) = {
    .forward = forward,
    .backward = backward,
};
