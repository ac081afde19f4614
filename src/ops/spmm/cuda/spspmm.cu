/* Sparse times sparse on a GPU, by expanding, sorting and compressing (ESC): list every term, sort
 * the terms by position, and add up each run in order. Its memory follows the number of terms. */
#include "ops/spmm/cuda/sort.cuh"

namespace sure {
namespace {

struct sorted_terms {
  int64_t count;
  sure_sorted_entries entries;
  double *values; /* In the order before the sort. */
  int64_t *ranks; /* The prefix sum of the terms that start a run. */
};

/* starts[e] is the first term of entry e of the first factor. */
sure_status count_terms(sure_context *ctx, const sure_spspmm_problem p, int64_t *starts,
                        int64_t *count) {
  SURE_TRY(for_each(ctx, p.a.entries, [=] __device__(int64_t e) {
    const int64_t *bounds = p.b.rowptr + sure_index(&p.a.col, e);
    starts[e] = bounds[1] - bounds[0];
  }));
  SURE_TRY(exclusive_sum(ctx, starts, p.a.entries));
  return download(ctx, count, starts + p.a.entries);
}

sure_status expand_and_sort(sure_context *ctx, const sure_spspmm_problem p, const int64_t *starts,
                            const sorted_terms terms) {
  int64_t *row, *col;
  SURE_TRY(scratch(ctx, &row, terms.count));
  SURE_TRY(scratch(ctx, &col, terms.count));
  SURE_TRY(for_each(ctx, terms.count, [=] __device__(int64_t t) {
    const int64_t e = sure_last_at_most(starts, p.a.entries, t);
    const int64_t f = p.b.rowptr[sure_index(&p.a.col, e)] + t - starts[e];
    row[t] = sure_row_of(&p.a, e);
    col[t] = sure_index(&p.b.col, f);
    terms.values[t] = sure_value_at(p.value_a, e) * sure_value_at(p.value_b, f);
  }));
  const sure_coo matrix = {p.a.rows,
                           p.b.columns,
                           terms.count,
                           sure_indices_view(ctx, row, terms.count),
                           sure_indices_view(ctx, col, terms.count),
                           true};
  return sort_entries(ctx, &matrix, true, &terms.entries);
}

sure_status count(sure_context *ctx, const sure_spspmm_problem *problem, sure_spspmm_plan *plan) {
  sorted_terms terms = {}, *kept;
  int64_t *starts, *rowptr = plan->rowptr;
  SURE_TRY(scratch(ctx, &starts, problem->a.entries + 1));
  SURE_TRY(count_terms(ctx, *problem, starts, &terms.count));
  SURE_TRY(scratch(ctx, &terms.entries.order, terms.count));
  SURE_TRY(scratch(ctx, &terms.entries.row, terms.count));
  SURE_TRY(scratch(ctx, &terms.entries.col, terms.count));
  SURE_TRY(scratch(ctx, &terms.values, terms.count));
  SURE_TRY(scratch(ctx, &terms.ranks, sure_size_add(terms.count, 1)));
  terms.entries.rowptr = rowptr;
  SURE_TRY(expand_and_sort(ctx, *problem, starts, terms));

  SURE_TRY(for_each(ctx, terms.count, [=] __device__(int64_t t) {
    const int64_t *row = terms.entries.row, *col = terms.entries.col;
    terms.ranks[t] = t == 0 || row[t] != row[t - 1] || col[t] != col[t - 1];
  }));
  SURE_TRY(exclusive_sum(ctx, terms.ranks, terms.count));
  SURE_TRY(for_each(ctx, problem->a.rows + 1,
                    [=] __device__(int64_t row) { rowptr[row] = terms.ranks[rowptr[row]]; }));
  SURE_TRY(SURE_SCRATCH(ctx, kept, 1));
  *kept = terms;
  plan->state = kept;
  return download(ctx, &plan->entries, terms.ranks + terms.count);
}

/* The thread of a run's first term adds up the run. */
sure_status fill(sure_context *ctx, const sure_spspmm_problem *, const sure_spspmm_plan *plan,
                 int64_t *col, const sure_tensor *given) {
  const sorted_terms terms = *(const sorted_terms *)plan->state;
  const sure_tensor value = *given;
  return for_each(ctx, terms.count, [=] __device__(int64_t t) {
    if (!sure_is_marked(terms.ranks, t))
      return;
    const int64_t at = terms.ranks[t];
    col[at] = terms.entries.col[t];
    if (!value.data)
      return;
    double sum = 0;
    for (int64_t k = t; k < terms.count && terms.ranks[k + 1] == at + 1; k++)
      sum += terms.values[terms.entries.order[k]];
    if (value.dtype == SURE_F64)
      ((double *)value.data)[at] = sum;
    else
      ((float *)value.data)[at] = (float)sum;
  });
}

sure_status backward(sure_context *ctx, const sure_spspmm_gradients *problem) {
  const sure_spspmm_gradients p = *problem;
  const int64_t of_a = p.grad_a ? p.factors.a.entries : 0,
                of_b = p.grad_b ? p.factors.b.entries : 0;
  return for_each(ctx, of_a + of_b, [=] __device__(int64_t i) {
    if (i < of_a)
      sure_left_factor_gradient(&p, i);
    else
      sure_right_factor_gradient(&p, i - of_a);
  });
}

const sure_spspmm_kernels kernels = {count, fill, backward};
SURE_CUDA_KERNELS(spspmm, kernels);

} // namespace
} // namespace sure
