/* The structure of a sparse matrix on a GPU. A thread takes one entry or one row, and finds what it
 * needs of the other by binary search, so that no row's length matters. */
#include "ops/spmm/cuda/sort.cuh"

namespace sure {

/* A position is one key if that fits in 63 bits. Otherwise the columns are sorted first. */
sure_status sort_entries(sure_context *ctx, const sure_coo *matrix, bool by_column,
                         const sure_sorted_entries *results) {
  const sure_coo m = *matrix;
  const sure_sorted_entries out = *results;
  const int64_t rows = sure_max(m.rows, 1), columns = sure_max(m.columns, 1);
  const bool in_one_key = by_column && sure_size_mul(rows, columns) < INT64_MAX;
  const uint64_t scale = in_one_key ? (uint64_t)columns : 1;
  const int64_t *by_col = nullptr, *order = nullptr;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, m.entries));
  if (by_column && !in_one_key && m.entries > 0) {
    SURE_TRY(for_each(ctx, m.entries,
                      [=] __device__(int64_t e) { keys[e] = (uint64_t)sure_index(&m.col, e); }));
    SURE_TRY(sort_keys(ctx, keys, m.entries, (uint64_t)columns - 1, &by_col));
  }
  SURE_TRY(for_each(ctx, m.entries, [=] __device__(int64_t k) {
    const int64_t e = by_col ? by_col[k] : k;
    keys[k] = (uint64_t)sure_index(&m.row, e) * scale +
              (in_one_key ? (uint64_t)sure_index(&m.col, e) : 0);
  }));
  if (m.entries > 0)
    SURE_TRY(sort_keys(ctx, keys, m.entries, (uint64_t)rows * scale - 1, &order));
  return for_each(ctx, sure_max(m.entries, out.rowptr ? m.rows + 1 : 0), [=] __device__(int64_t k) {
    if (out.rowptr && k <= m.rows)
      out.rowptr[k] =
          partition_point(m.entries, [&](int64_t at) { return keys[at] < (uint64_t)k * scale; });
    if (k >= m.entries)
      return;
    const int64_t e = by_col ? by_col[order[k]] : order[k];
    out.order[k] = e;
    if (out.row)
      out.row[k] = sure_index(&m.row, e);
    if (out.col)
      out.col[k] = sure_index(&m.col, e);
  });
}

namespace {

sure_status expand(sure_context *ctx, const int64_t *ptr, int64_t rows, int64_t entries,
                   int64_t *index) {
  return for_each(ctx, entries,
                  [=] __device__(int64_t e) { index[e] = sure_last_at_most(ptr, rows, e); });
}

sure_status compress(sure_context *ctx, const sure_tensor *index, int64_t rows, int64_t *ptr) {
  const sure_tensor sorted = *index;
  return for_each(ctx, rows + 1, [=] __device__(int64_t row) {
    ptr[row] = sure_lower_bound(&sorted, 0, sorted.shape[0], row);
  });
}

sure_status summarise(sure_context *ctx, const sure_coo *matrix, int64_t *summary) {
  const sure_coo m = *matrix;
  SURE_TRY(for_each(ctx, 4, [=] __device__(int64_t i) {
    summary[i] = i == 0 ? m.rows : i == 1 ? m.columns : 1;
  }));
  return for_each_block(ctx, sure_ceil_div(m.entries, BLOCK), [=] __device__(int64_t block) {
    const int64_t e = block * BLOCK + threadIdx.x;
    const int step = e > 0 && e < m.entries ? sure_compare_with_previous(&m, e) : 1;
    const int least = block_reduce(step, minimum());
    if (threadIdx.x == 0 && least < 0)
      atomic_min(&summary[2], 0);
    if (threadIdx.x == 0 && least <= 0)
      atomic_min(&summary[3], 0);
  });
}

sure_status prefix_sum(sure_context *ctx, int64_t *values, int64_t count, int64_t *total) {
  SURE_TRY(exclusive_sum(ctx, values, count));
  return total ? download(ctx, total, values + count) : SURE_OK;
}

sure_status run(sure_context *ctx, sure_pass pass, const sure_pass_operands *given, int64_t count) {
  const sure_pass_operands operands = *given;
  return for_each(ctx, count, [=] __device__(int64_t i) { sure_run_pass(pass, &operands, i); });
}

const sure_sparse_structure_kernels kernels = {expand,       compress,   summarise,
                                               sort_entries, prefix_sum, run};
SURE_CUDA_KERNELS(sparse_structure, kernels);

} // namespace
} // namespace sure
