/* Graclus matching for CUDA tensors. Each choice depends on all earlier ones, so the CSR graph
 * is copied to the host and matched by the CPU kernel. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/cluster/kernels.h"
}

namespace sure {
namespace {

sure_status match(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                  const sure_tensor *order, const sure_tensor *out) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_csr graph = {};
  sure_tensor host_weight = {}, host_order = {}, labels;
  SURE_TRY(sure_on_host(ctx, &csr->rowptr, &graph.rowptr));
  SURE_TRY(sure_on_host(ctx, &csr->col, &graph.col));
  if (weight)
    SURE_TRY(sure_on_host(ctx, weight, &host_weight));
  if (weight && csr->edge_ids.data)
    SURE_TRY(sure_on_host(ctx, &csr->edge_ids, &graph.edge_ids));
  if (order)
    SURE_TRY(sure_on_host(ctx, order, &host_order));
  {
    const host_scope on_host(ctx);
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, out->shape, &labels));
    SURE_TRY(SURE_KERNELS(ctx, graclus, weight ? weight->dtype : SURE_I64)
                 ->match(ctx, &graph, weight ? &host_weight : nullptr,
                         order ? &host_order : nullptr, &labels));
  }
  return sure_copy(ctx, out, &labels);
}

const sure_graclus_kernels kernels = {match};
SURE_CUDA_KERNELS(graclus, kernels);

} // namespace
} // namespace sure
