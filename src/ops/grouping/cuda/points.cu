/* The channels-first gather and its gradient on CUDA. A thread owns one query in a group of
 * channels, so it reads its index once for them all, and a warp's results are adjacent.
 *
 * The gradient adds atomically. In deterministic mode, or where a float32 sum could grow long
 * enough to stall, the edges are sorted by point instead. */
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/grouping/batch_kernels.h"
}

namespace sure {
namespace {

constexpr int CHANNELS = 8;
constexpr int64_t MAX_ATOMIC_EDGES = 1 << 20; /* Of a cloud. */

struct work_item {
  int64_t query, first_edge, first_channel; /* The last two count over all clouds. */
  int channels;
};

SURE_INLINE int64_t groups_of(const sure_point_gather &p) {
  return sure_ceil_div(p.channels, CHANNELS);
}

SURE_DEVICE work_item item_at(const sure_point_gather &p, int64_t i) {
  const int64_t group = i / p.queries, query = i - group * p.queries;
  const int64_t b = group / groups_of(p), channel = (group - b * groups_of(p)) * CHANNELS;
  return {query, (b * p.queries + query) * p.k, b * p.channels + channel,
          (int)sure_min(CHANNELS, p.channels - channel)};
}

SURE_DEVICE int64_t point_at(const sure_point_gather &p, int64_t edge) {
  return sure_clamp_index(sure_index_at(&p.index, edge), p.points);
}

template <class Real> sure_status gather_as(sure_context *ctx, const sure_point_gather p) {
  return for_each(ctx, p.clouds * groups_of(p) * p.queries, [=] __device__(int64_t i) {
    const work_item item = item_at(p, i);
    const Real *table = (const Real *)p.from + item.first_channel * p.points;
    Real sum[CHANNELS] = {};
    for (int64_t e = item.first_edge; e < item.first_edge + p.k; e++) {
      const Real *from = table + point_at(p, e);
      const Real weight = p.weight ? read_only((const Real *)p.weight + e) : 1;
      SURE_UNROLL for (int c = 0; c < CHANNELS; c++) {
        const Real term = (c < item.channels ? read_only(from + c * p.points) : 0) * weight;
        sum[c] = e == item.first_edge ? term : sum[c] + term;
      }
    }
    SURE_UNROLL for (int c = 0; c < CHANNELS; c++) {
      if (c < item.channels)
        ((Real *)p.to)[(item.first_channel + c) * p.queries + item.query] = sum[c];
    }
  });
}

template <class Real> sure_status scatter_atomically(sure_context *ctx, const sure_point_gather p) {
  SURE_TRY(fill(ctx, (Real *)p.to, p.clouds * p.channels * p.points, Real(0)));
  return for_each(ctx, p.clouds * groups_of(p) * p.queries, [=] __device__(int64_t i) {
    const work_item item = item_at(p, i);
    const Real *from = (const Real *)p.from + item.first_channel * p.queries + item.query;
    Real grad[CHANNELS];
    SURE_UNROLL for (int c = 0; c < CHANNELS; c++) grad[c] =
        c < item.channels ? read_only(from + c * p.queries) : 0;
    for (int64_t e = item.first_edge; e < item.first_edge + p.k; e++) {
      Real *to = (Real *)p.to + item.first_channel * p.points + point_at(p, e);
      const Real weight = p.weight ? read_only((const Real *)p.weight + e) : 1;
      SURE_UNROLL for (int c = 0; c < CHANNELS; c++) {
        if (c < item.channels)
          atomic_add(to + c * p.points, grad[c] * weight);
      }
    }
  });
}

template <class Real> sure_status scatter_sorted(sure_context *ctx, const sure_point_gather p) {
  const int64_t per_cloud = p.queries * p.k, edges = p.clouds * per_cloud, *offsets, *order;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, edges));
  SURE_TRY(for_each(ctx, edges, [=] __device__(int64_t e) {
    keys[e] = (uint64_t)(e / per_cloud * p.points + point_at(p, e));
  }));
  SURE_TRY(group_by_key(ctx, keys, edges, p.clouds * p.points, &offsets, &order));
  return for_each(ctx, p.clouds * p.channels * p.points, [=] __device__(int64_t i) {
    const int64_t channel = i / p.points, b = channel / p.channels;
    const int64_t point = b * p.points + i % p.points;
    const Real *grad = (const Real *)p.from + channel * p.queries;
    double sum = 0;
    for (int64_t at = offsets[point]; at < offsets[point + 1]; at++) {
      const int64_t e = order[at];
      sum += grad[(e - b * per_cloud) / p.k] * (p.weight ? ((const Real *)p.weight)[e] : 1);
    }
    ((Real *)p.to)[i] = (Real)sum;
  });
}

sure_status gather(sure_context *ctx, const sure_point_gather *p) {
  skip_repeated_checks(ctx);
  return SURE_BY_FLOAT(p->dtype, gather_as, ctx, *p);
}

sure_status scatter(sure_context *ctx, const sure_point_gather *p) {
  skip_repeated_checks(ctx);
  if (ctx->deterministic || p->queries * p->k > MAX_ATOMIC_EDGES)
    return SURE_BY_FLOAT(p->dtype, scatter_sorted, ctx, *p);
  return SURE_BY_FLOAT(p->dtype, scatter_atomically, ctx, *p);
}

const sure_point_gather_kernels kernels = {gather, scatter};
SURE_CUDA_KERNELS(point_gather, kernels);

} // namespace
} // namespace sure
