/* Pooling along links. A thread owns one element of the result, and walks the links of its row. */
#include "ops/sparse_conv/cuda/link_table.cuh"

namespace sure {
namespace {

SURE_DEVICE int64_t offset_in(const sure_tensor &t, int64_t row, int64_t column) {
  return row * t.stride[0] + column * t.stride[1];
}

template <class Visit>
SURE_DEVICE void for_each_source(const link_table &table, int64_t row, Visit visit) {
  for (int64_t tap = 0; tap < table.taps; tap++) {
    for (int link = table.first_link(tap, row); link >= 0; link = table.next[link])
      visit(table.source[link]);
  }
}

template <class Real>
sure_status forward_as(sure_context *ctx, const link_table table, sure_pooling reduce,
                       const sure_tensor features, const sure_tensor out) {
  return for_each(ctx, sure_numel(&out), [=] __device__(int64_t i) {
    const int64_t row = i / out.shape[1], column = i - row * out.shape[1];
    Real result = 0;
    int count = 0;
    for_each_source(table, row, [&](int source) {
      const Real value = load<Real>(features, offset_in(features, source, column));
      if (!sure_pools_maximum(reduce))
        result += value;
      else if (value > result || value != value || (count == 0 && reduce == SURE_POOLING_MAX))
        result = value;
      count++;
    });
    if (reduce == SURE_POOLING_MEAN && count > 0)
      result /= (Real)count;
    store<Real>(out, offset_in(out, row, column), result);
  });
}

sure_status forward(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                    const sure_tensor *features, const sure_tensor *out) {
  link_table table;
  SURE_TRY(build_link_table(ctx, *links, out->shape[0], &table));
  return SURE_BY_FLOAT(features->dtype, forward_as, ctx, table, reduce, *features, *out);
}

struct backward_job {
  link_table table;
  sure_tensor features, output, grad_output, result; /* `output` is zeroed but for a maximum. */
  int *counts;                                       /* Null but for a mean. */
};

template <class Real> sure_status backward_as(sure_context *ctx, const backward_job job) {
  return for_each(ctx, sure_numel(&job.result), [=] __device__(int64_t i) {
    const int64_t row = i / job.result.shape[1], column = i - row * job.result.shape[1];
    const Real own = load<Real>(job.features, offset_in(job.features, row, column));
    Real sum = 0;
    for_each_source(job.table, row, [&](int pooled) {
      if (job.output.ndim && load<Real>(job.output, offset_in(job.output, pooled, column)) != own)
        return;
      const Real grad = load<Real>(job.grad_output, offset_in(job.grad_output, pooled, column));
      sum += job.counts ? grad / (Real)job.counts[pooled] : grad;
    });
    store<Real>(job.result, offset_in(job.result, row, column), sum);
  });
}

sure_status count_links(sure_context *ctx, const sure_links links, int *counts) {
  return for_each(ctx, links.count, [=] __device__(int64_t e) {
    if (e >= links.ptr[0] && e < links.ptr[links.taps])
      atomic_add(&counts[links.target[e]], 1);
  });
}

sure_status backward(sure_context *ctx, const sure_links *links, sure_pooling reduce,
                     const sure_tensor *features, const sure_tensor *output,
                     const sure_tensor *grad_output, const sure_tensor *grad_features) {
  backward_job job = {{},           *features,      output ? *output : sure_tensor{},
                      *grad_output, *grad_features, nullptr};
  if (reduce == SURE_POOLING_MEAN) {
    SURE_TRY(zeroed_scratch(ctx, &job.counts, grad_output->shape[0]));
    SURE_TRY(count_links(ctx, *links, job.counts));
  }
  SURE_TRY(build_link_table(ctx, sure_reversed_links(*links), features->shape[0], &job.table));
  return SURE_BY_FLOAT(features->dtype, backward_as, ctx, job);
}

const sure_sparse_pool_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(sparse_pool, kernels);

} // namespace
} // namespace sure
