/* The CPU's kernels for the structure of a sparse matrix.
 *
 * Entries are grouped by a counting sort on their rows, and each row's are then sorted by column on
 * their own. With far more rows than entries a histogram would cost most, so radix sorts take its
 * place. */
#include "algo/counting_sort.h"
#include "algo/radix_sort.h"
#include "check/shapes.h"
#include "ops/spmm/formulas.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "runtime/workspaces.h"

enum { POLL_EVERY = 1 << 20, AHEAD = 64, ROWS_PER_ENTRY = 8, SORT_BUDGET = 1 << 30 };

typedef struct {
  const sure_tensor *index;
  const int64_t *from;
  int64_t *to, rows;
} offsets_job;

/* An item is an entry. */
static void expand_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const offsets_job *job = arg;
  const int64_t *ptr = job->from;
  int64_t *index = job->to;
  for (int64_t row = sure_last_at_most(ptr, job->rows, begin), e = begin; e < end; row++)
    for (const int64_t stop = sure_min(ptr[row + 1], end); e < stop; e++)
      index[e] = row;
}

static sure_status expand(sure_context *ctx, const int64_t *ptr, int64_t rows, int64_t entries,
                          int64_t *index) {
  const offsets_job job = {.from = ptr, .to = index, .rows = rows};
  const double entry_ns = 0.5 + (double)rows / (double)(entries + 1);
  return sure_parallel_for(ctx, entries, entry_ns, expand_entries, &job);
}

/* An item is a row. */
static void compress_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { SHORT_ROW = 256 };
  const offsets_job *job = arg;
  const sure_tensor index = *job->index;
  const int64_t count = index.shape[0];
  for (int64_t row = begin, e = 0; row < end; row++) {
    const int64_t near = sure_min(e + SHORT_ROW, count);
    while (e < near && sure_index(&index, e) < row)
      e++;
    if (e == near)
      e = sure_lower_bound(&index, e, count, row);
    job->to[row] = e;
  }
}

static sure_status compress(sure_context *ctx, const sure_tensor *index, int64_t rows,
                            int64_t *ptr) {
  const offsets_job job = {.index = index, .to = ptr};
  const double row_ns = 1 + (double)sure_min(index->shape[0] / (rows + 1), 256);
  return sure_parallel_for(ctx, rows + 1, row_ns, compress_rows, &job);
}

typedef struct {
  const sure_coo *matrix;
  int64_t *sorted, *distinct;
} summary_job;

static bool is_plain(const sure_tensor *t) { return t->dtype == SURE_I64 && t->stride[0] == 1; }

/* An item is the step from an entry to the next. The rows are known to be sorted. */
static void find_disorder(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const summary_job *job = arg;
  const sure_coo matrix = *job->matrix;
  if (!__atomic_load_n(job->sorted, __ATOMIC_RELAXED))
    return;
  int64_t falls = 0, repeats = 0, e = begin + 1;
  if (is_plain(&matrix.row) && is_plain(&matrix.col)) { /* A loop that vectorises. */
    const int64_t *row = matrix.row.data, *col = matrix.col.data;
    for (; e <= end; e++) {
      falls |= (row[e] == row[e - 1]) & (col[e] < col[e - 1]);
      repeats |= (row[e] == row[e - 1]) & (col[e] == col[e - 1]);
    }
  }
  for (; e <= end; e++) {
    const int step = sure_compare_with_previous(&matrix, e);
    falls |= step < 0;
    repeats |= step == 0;
  }
  if (falls)
    __atomic_store_n(job->sorted, 0, __ATOMIC_RELAXED);
  if (falls || repeats)
    __atomic_store_n(job->distinct, 0, __ATOMIC_RELAXED);
}

static sure_status summarise(sure_context *ctx, const sure_coo *matrix, int64_t *summary) {
  summary[0] = matrix->rows;
  summary[1] = matrix->columns;
  summary[2] = summary[3] = matrix->row_is_sorted;
  const summary_job job = {matrix, &summary[2], &summary[3]};
  return sure_parallel_for(ctx, matrix->entries - 1, 0.7, find_disorder, &job);
}

typedef struct {
  sure_context *ctx;
  const sure_coo *matrix;
  sure_sorted_entries out;
  bool in_order;          /* `order` is yet to be filled, with 0, 1, 2, ... */
  sure_workspaces spaces; /* Each holds twice the longest row's items. */
} sort_job;

static void gather_entries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sort_job *job = arg;
  const sure_tensor row = job->matrix->row, col = job->matrix->col;
  const sure_sorted_entries out = job->out;
  for (int64_t k = begin; job->in_order && k < end; k++)
    out.order[k] = k;
  for (int64_t k = begin; out.row && k < end; k++)
    out.row[k] = sure_index(&row, out.order[k]);
  for (int64_t k = begin; out.col && k < end; k++) {
    sure_prefetch_index_at(&col, out.order[sure_min(k + AHEAD, end - 1)] * col.stride[0], 1);
    out.col[k] = sure_index(&col, out.order[k]);
  }
}

static void sort_rows_by_column(const void *arg, int64_t begin, int64_t end, int worker) {
  const sort_job *job = arg;
  sure_sort_item *items = sure_workspace(&job->spaces, worker, 0);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    const int64_t first = job->out.rowptr[row], count = job->out.rowptr[row + 1] - first;
    int64_t *col = job->out.col + first, *order = job->out.order + first, ascending = 1;
    if (sure_must_stop(&pace, 8 * count))
      return;
    while (ascending < count && col[ascending - 1] <= col[ascending])
      ascending++;
    if (ascending >= count)
      continue;
    for (int64_t k = 0; k < count; k++)
      items[k] = (sure_sort_item){(uint64_t)col[k], order[k]};
    sure_radix_sort(job->ctx, worker, items, items + count, count);
    for (int64_t k = 0; k < count; k++)
      col[k] = (int64_t)items[k].key, order[k] = items[k].index;
  }
}

static sure_status sort_each_row(sure_context *ctx, sort_job *job) {
  const int64_t rows = job->matrix->rows, *rowptr = job->out.rowptr;
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; row++)
    longest = sure_max(longest, rowptr[row + 1] - rowptr[row]);
  SURE_TRY(sure_check_amount(ctx, "row", longest, "entries in one row", UINT32_MAX));
  sure_reserve(&job->spaces, 2 * longest, sizeof(sure_sort_item));
  const double row_ns = 2 + 10 * (double)job->matrix->entries / (double)(rows + 1);
  return sure_parallel_for_within(ctx, &job->spaces, SORT_BUDGET, rows, row_ns, sort_rows_by_column,
                                  job);
}

/* Sorts `items` stably by the element of `keys` that each one's index names. */
static sure_status sort_items_by(sure_context *ctx, const sure_tensor *keys,
                                 sure_sort_item *items) {
  const int64_t count = keys->shape[0];
  for (int64_t k = 0; k < count; k++) {
    if (k % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    items[k].key = (uint64_t)sure_index(keys, items[k].index);
  }
  sure_radix_sort(ctx, 0, items, items + count, count);
  return sure_poll(ctx);
}

static sure_status sort_few_entries(sure_context *ctx, sort_job *job, bool by_column) {
  const sure_coo *matrix = job->matrix;
  const int64_t entries = matrix->entries;
  sure_sort_item *items;
  SURE_TRY(SURE_SCRATCH(ctx, items, 2 * entries));
  if (!job->out.row)
    SURE_TRY(SURE_SCRATCH(ctx, job->out.row, entries));
  for (int64_t k = 0; k < entries; k++)
    items[k].index = k;
  if (by_column)
    SURE_TRY(sort_items_by(ctx, &matrix->col, items));
  SURE_TRY(sort_items_by(ctx, &matrix->row, items));
  for (int64_t k = 0; k < entries; k++)
    job->out.order[k] = items[k].index;
  SURE_TRY(sure_parallel_for(ctx, entries, 5, gather_entries, job));
  const sure_tensor sorted = sure_view(job->out.row, SURE_I64, 1, &entries);
  return job->out.rowptr ? compress(ctx, &sorted, matrix->rows, job->out.rowptr) : SURE_OK;
}

static sure_status sort(sure_context *ctx, const sure_coo *matrix, bool by_column,
                        const sure_sorted_entries *out) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t rows = matrix->rows, entries = matrix->entries;
  sort_job job = {.ctx = ctx, .matrix = matrix, .out = *out};
  if (entries < rows / ROWS_PER_ENTRY && entries < INT32_MAX)
    return sort_few_entries(ctx, &job, by_column);
  if (!out->rowptr)
    SURE_TRY(SURE_SCRATCH(ctx, job.out.rowptr, sure_size_add(rows, 1)));
  const sure_keys keys = {
      .index = &matrix->row, .length = entries, .stride = matrix->row.stride[0], .key_count = rows};
  job.in_order = matrix->row_is_sorted;
  SURE_TRY(job.in_order ? compress(ctx, &matrix->row, rows, job.out.rowptr)
                        : sure_counting_sort(ctx, &keys, job.out.rowptr, out->order));
  job.out.row = NULL; /* Expanding `rowptr` gives it without a gather. */
  SURE_TRY(sure_parallel_for(ctx, entries, out->col ? 3 : 0.5, gather_entries, &job));
  if (by_column)
    SURE_TRY(sort_each_row(ctx, &job));
  return out->row ? expand(ctx, job.out.rowptr, rows, entries, out->row) : SURE_OK;
}

static sure_status prefix_sum(sure_context *ctx, int64_t *values, int64_t count, int64_t *total) {
  int64_t sum = 0;
  for (int64_t first = 0; first < count; first += POLL_EVERY) {
    for (int64_t i = first, last = sure_min(first + POLL_EVERY, count); i < last; i++) {
      const int64_t value = values[i];
      values[i] = sum;
      sum += value;
    }
    SURE_TRY(sure_poll(ctx));
  }
  values[count] = sum;
  if (total)
    *total = sum;
  return SURE_OK;
}

typedef struct {
  sure_pass pass;
  const sure_pass_operands *operands;
} pass_job;

static void run_items(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pass_job *job = arg;
  const sure_pass_operands operands = *job->operands;
  /* Unrolled, so that each pass has a loop of its own. */
  SURE_UNROLL for (int pass = 0; pass <= SURE_COPY_ROWS; pass++) {
    if (pass == (int)job->pass)
      for (int64_t i = begin; i < end; i++)
        sure_run_pass((sure_pass)pass, &operands, i);
  }
}

static sure_status run(sure_context *ctx, sure_pass pass, const sure_pass_operands *operands,
                       int64_t count) {
  const pass_job job = {pass, operands};
  return sure_parallel_for(ctx, count, pass == SURE_PLACE_DIAGONAL ? 60 : 3, run_items, &job);
}

const sure_sparse_structure_kernels SURE_VARIANT(sparse_structure) = {.expand = expand,
                                                                      .compress = compress,
                                                                      .summarise = summarise,
                                                                      .sort = sort,
                                                                      .prefix_sum = prefix_sum,
                                                                      .run = run};
