/* Sparse times sparse on the CPU, by Gustavson's method: a row of the product is a sum of rows of
 * the second factor, gathered in a dense accumulator. One pass counts each row's entries, and a
 * second fills them in.
 *
 * A bitmap says which columns the row has touched. A second one, with a bit for each of its words,
 * lets the fill pass read them off in ascending order without a sort. */
#include "algo/radix_sort.h"
#include "ops/spmm/formulas.h"
#include "runtime/copy.h"
#include "runtime/pacer.h"
#include "runtime/workspaces.h"

enum {
  WORD = 64,
  MARKS_AT_ONCE = 3,
  SCAN_PER_ENTRY =
      8, /* A row reads the coarse bitmap if that has at most so many words an entry. */
  WORKSPACE_BUDGET = 1 << 30,
};

/* The second factor's columns as places in the accumulator. */
typedef struct {
  int64_t count;
  const int32_t *of_entry;
  const int64_t *columns; /* The column of each place, or NULL if they are the same. */
  double row_ns;
} places;

typedef struct {
  sure_context *ctx;
  const sure_spspmm_problem *problem;
  const places *places;
  int64_t *rowptr, *col; /* `col` is NULL while counting. */
  sure_tensor value;
  sure_workspaces spaces;
  int64_t fine, coarse, sums, zeroed_bytes, touched, items; /* Offsets in a workspace. */
  bool *is_zeroed;                                          /* For each worker. */
} product_job;

/* Between two rows, both bitmaps and the sums are all 0. */
typedef struct {
  uint64_t *fine, *coarse;
  double *sums;
  int32_t *touched;
  sure_sort_item *items;
} accumulator;

static int64_t coarse_words(const places *all) { return sure_ceil_div(all->count, WORD * WORD); }

static accumulator accumulator_of(const product_job *job, int worker) {
  const sure_workspaces *spaces = &job->spaces;
  if (!job->is_zeroed[worker])
    memset(sure_workspace(spaces, worker, 0), 0, (size_t)job->zeroed_bytes);
  job->is_zeroed[worker] = true;
  return (accumulator){
      sure_workspace(spaces, worker, job->fine), sure_workspace(spaces, worker, job->coarse),
      sure_workspace(spaces, worker, job->sums), sure_workspace(spaces, worker, job->touched),
      sure_workspace(spaces, worker, job->items)};
}

/* Lists the places that a row touches, and returns their number. */
SURE_INLINE int64_t accumulate_row(const product_job *job, const accumulator *acc, int64_t row,
                                   bool with_values, sure_pacer *pace) {
  const sure_spspmm_problem *p = job->problem;
  const int32_t *of_entry = job->places->of_entry;
  const double *value_b = p->value_b;
  const int64_t *rowptr_b = p->b.rowptr;
  int64_t count = 0;
  for (int64_t e = p->a.rowptr[row], end = p->a.rowptr[row + 1]; e < end; e++) {
    const int64_t *bounds = rowptr_b + sure_index(&p->a.col, e);
    const int64_t first = bounds[0], last = bounds[1];
    const double weight = sure_value_at(p->value_a, e);
    for (int64_t f = first; f < last; f++) {
      const uint32_t place = (uint32_t)of_entry[f];
      const uint64_t word = acc->fine[place / WORD];
      acc->touched[count] = (int32_t)place;
      count += (int64_t)(~word >> place % WORD & 1);
      acc->fine[place / WORD] = word | UINT64_C(1) << place % WORD;
      if (with_values)
        acc->sums[place] += weight * sure_value_at(value_b, f);
    }
    if (sure_must_stop(pace, 4 + last - first))
      break;
  }
  return count;
}

static void clear_marks(const accumulator *acc, int64_t count) {
  for (int64_t k = 0; k < count; k++)
    acc->fine[acc->touched[k] / WORD] = 0;
}

/* Lists the marks of a word from `next` on, and clears it. Most words have few, so a fixed number
 * are written at a time, which spares a branch that could not be predicted. */
SURE_INLINE int32_t *take_marks(uint64_t *fine, int64_t word, int32_t *next) {
  uint64_t marks = fine[word];
  fine[word] = 0;
  do {
    SURE_UNROLL for (int k = 0; k < MARKS_AT_ONCE; k++) {
      *next = (int32_t)(word * WORD + __builtin_ctzll(marks | UINT64_C(1) << (WORD - 1)));
      next += marks != 0;
      marks &= marks - 1;
    }
  } while (marks);
  return next;
}

/* Sorts the touched places, and clears their marks. */
static void sort_places(const product_job *job, const accumulator *acc, int64_t count, int worker) {
  const int64_t words = coarse_words(job->places);
  if (count * SCAN_PER_ENTRY < words) {
    for (int64_t k = 0; k < count; k++)
      acc->items[k] = (sure_sort_item){.key = (uint64_t)acc->touched[k]};
    sure_radix_sort(job->ctx, worker, acc->items, acc->items + count, count);
    for (int64_t k = 0; k < count; k++)
      acc->touched[k] = (int32_t)acc->items[k].key;
    clear_marks(acc, count);
    return;
  }
  int32_t *next = acc->touched;
  if (count >= words * WORD) { /* Few words are empty. */
    for (int64_t word = 0; word * WORD < job->places->count; word++)
      next = take_marks(acc->fine, word, next);
    return;
  }
  for (int64_t k = 0; k < count; k++) {
    const uint32_t word = (uint32_t)acc->touched[k] / WORD;
    acc->coarse[word / WORD] |= UINT64_C(1) << word % WORD;
  }
  for (int64_t w = 0; w < words; w++) {
    for (uint64_t used = acc->coarse[w]; used; used &= used - 1)
      next = take_marks(acc->fine, w * WORD + __builtin_ctzll(used), next);
    acc->coarse[w] = 0;
  }
}

static void count_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const product_job *job = arg;
  const accumulator acc = accumulator_of(job, worker);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t row = begin; row < end && !pace.stopped; row++) {
    job->rowptr[row] = accumulate_row(job, &acc, row, false, &pace);
    clear_marks(&acc, job->rowptr[row]);
  }
}

static void fill_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const product_job *job = arg;
  const accumulator acc = accumulator_of(job, worker);
  const int64_t *columns = job->places->columns;
  void *value = job->value.data;
  const bool wide = job->value.dtype == SURE_F64;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t row = begin; row < end && !pace.stopped; row++) {
    const int64_t count = value ? accumulate_row(job, &acc, row, true, &pace)
                                : accumulate_row(job, &acc, row, false, &pace);
    sort_places(job, &acc, count, worker);
    for (int64_t k = 0, at = job->rowptr[row]; k < count; k++, at++) {
      const int32_t place = acc.touched[k];
      job->col[at] = columns ? columns[place] : place;
      if (!value)
        continue;
      if (wide)
        ((double *)value)[at] = acc.sums[place];
      else
        ((float *)value)[at] = (float)acc.sums[place];
      acc.sums[place] = 0;
    }
  }
}

static sure_status run_pass(product_job *job, sure_task task) {
  const places *all = job->places;
  bool is_zeroed[SURE_MAX_THREADS] = {false};
  product_job pass = *job;
  pass.is_zeroed = is_zeroed;
  pass.fine = sure_reserve(&pass.spaces, sure_ceil_div(all->count, WORD), sizeof(uint64_t));
  pass.coarse = sure_reserve(&pass.spaces, coarse_words(all), sizeof(uint64_t));
  pass.sums = sure_reserve(&pass.spaces, job->value.data ? all->count : 0, sizeof(double));
  pass.zeroed_bytes = pass.spaces.bytes;
  pass.touched = sure_reserve(&pass.spaces, all->count + 1, sizeof(int32_t));
  pass.items =
      sure_reserve(&pass.spaces, 2 * (coarse_words(all) / SCAN_PER_ENTRY), sizeof(sure_sort_item));
  return sure_parallel_for_within(job->ctx, &pass.spaces, WORKSPACE_BUDGET, job->problem->a.rows,
                                  all->row_ns, task, &pass);
}

/* For far more columns than entries: only the columns that occur get a place, in their order. */
static sure_status renumber_columns(sure_context *ctx, const sure_pattern *b, places *all) {
  int32_t *of_entry;
  int64_t *order, *columns;
  SURE_TRY(SURE_SCRATCH(ctx, of_entry, b->entries));
  SURE_TRY(SURE_SCRATCH(ctx, order, b->entries));
  SURE_TRY(SURE_SCRATCH(ctx, columns, b->entries));
  const sure_coo swapped = {.rows = b->columns, .entries = b->entries, .row = b->col};
  const sure_sorted_entries sorted = {.order = order, .row = columns};
  SURE_TRY(SURE_KERNELS(ctx, sparse_structure, SURE_I64)->sort(ctx, &swapped, false, &sorted));
  *all = (places){.of_entry = of_entry, .columns = columns};
  for (int64_t k = 0; k < b->entries; k++) {
    if (k == 0 || columns[k] != columns[all->count - 1])
      columns[all->count++] = columns[k];
    of_entry[order[k]] = (int32_t)(all->count - 1);
  }
  return SURE_OK;
}

static sure_status count(sure_context *ctx, const sure_spspmm_problem *problem,
                         sure_spspmm_plan *plan) {
  const sure_pattern *a = &problem->a, *b = &problem->b;
  places *all;
  SURE_TRY(SURE_SCRATCH(ctx, all, 1));
  plan->state = all;
  if (b->columns > sure_min(8 * b->entries + (1 << 12), INT32_MAX)) {
    SURE_TRY(renumber_columns(ctx, b, all));
  } else {
    sure_tensor narrow;
    SURE_TRY(sure_pack(ctx, &b->col, SURE_I32, &narrow));
    *all = (places){.count = b->columns, .of_entry = narrow.data};
  }
  all->row_ns = 10 + (double)a->entries / (double)(a->rows + 1) *
                         (10 + 5 * (double)b->entries / (double)(b->rows + 1));
  product_job job = {.ctx = ctx, .problem = problem, .places = all, .rowptr = plan->rowptr};
  SURE_TRY(run_pass(&job, count_rows));
  return SURE_KERNELS(ctx, sparse_structure, SURE_I64)
      ->prefix_sum(ctx, plan->rowptr, a->rows, &plan->entries);
}

static sure_status fill(sure_context *ctx, const sure_spspmm_problem *problem,
                        const sure_spspmm_plan *plan, int64_t *col, const sure_tensor *value) {
  product_job job = {.ctx = ctx,
                     .problem = problem,
                     .places = plan->state,
                     .rowptr = plan->rowptr,
                     .col = col,
                     .value = *value};
  return run_pass(&job, fill_rows);
}

typedef struct {
  sure_context *ctx;
  const sure_spspmm_gradients *problem;
  bool of_a;
} gradient_job;

static void sum_gradients(const void *arg, int64_t begin, int64_t end, int worker) {
  const gradient_job *job = arg;
  const sure_spspmm_gradients p = *job->problem;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t e = begin; e < end && !pace.stopped; e++)
    sure_must_stop(&pace, 16 * (job->of_a ? sure_left_factor_gradient(&p, e)
                                          : sure_right_factor_gradient(&p, e)));
}

static sure_status backward(sure_context *ctx, const sure_spspmm_gradients *problem) {
  const sure_pattern *a = &problem->factors.a, *b = &problem->factors.b;
  const double term_ns = 30 / (double)(b->rows + 1);
  const gradient_job of_a = {ctx, problem, true}, of_b = {ctx, problem, false};
  SURE_TRY(sure_parallel_for(ctx, problem->grad_a ? a->entries : 0,
                             5 + term_ns * (double)b->entries, sum_gradients, &of_a));
  return sure_parallel_for(ctx, problem->grad_b ? b->entries : 0, 5 + term_ns * (double)a->entries,
                           sum_gradients, &of_b);
}

const sure_spspmm_kernels SURE_VARIANT(spspmm) = {
    .count = count, .fill = fill, .backward = backward};
