/* Turns an index that counts within clouds into rows of the whole batch, on CUDA. */
#include "cuda/arrays.cuh"
extern "C" {
#include "algo/bisect.h"
#include "ops/grouping/batch_kernels.h"
}

namespace sure {
namespace {

sure_status refuse_edge(sure_context *ctx, const fault_details &details) {
  const int64_t *found = details.integers;
  return sure_refuse_local_index(ctx, found[0], found[1], found[2], found[3]);
}

struct stacked_index {
  sure_local_index local;

  SURE_DEVICE int64_t cloud_of(int64_t edge) const {
    return sure_last_at_most(local.starts + local.clouds + 1, local.clouds, edge);
  }
  SURE_DEVICE int64_t size_of(int64_t b) const { return local.starts[b + 1] - local.starts[b]; }
  SURE_DEVICE int64_t row_of(int64_t edge) const {
    const int64_t b = cloud_of(edge);
    return sure_stacked_row(sure_index_at(&local.index, edge), local.starts[b], size_of(b));
  }
};

sure_status to_rows(sure_context *ctx, const sure_local_index *given, int64_t *rows) {
  const int64_t edges = sure_numel(&given->index);
  stacked_index stack = {*given};
  if (!given->starts) {
    const sure_local_index local = *given;
    skip_repeated_checks(ctx);
    return for_each(ctx, edges, [=] __device__(int64_t e) {
      const int64_t value = sure_index_at(&local.index, e);
      rows[e] = sure_in_range(value, local.points) ? e / local.edges * local.points + value : -1;
    });
  }
  SURE_TRY(upload(ctx, &stack.local.starts, given->starts, 2 * (given->clouds + 1)));
  SURE_TRY(check_each(
      ctx, edges, refuse_edge,
      [=] __device__(int64_t e) { return stack.row_of(e) == SURE_BAD_ROW; },
      [=] __device__(int64_t e) {
        const int64_t b = stack.cloud_of(e);
        return fault_details{
            {e / stack.local.k, sure_index_at(&stack.local.index, e), b, stack.size_of(b)}, {}};
      }));
  return for_each(ctx, edges, [=] __device__(int64_t e) { rows[e] = stack.row_of(e); });
}

const sure_batch_rows_kernels kernels = {to_rows};
SURE_CUDA_KERNELS(batch_rows, kernels);

} // namespace
} // namespace sure
