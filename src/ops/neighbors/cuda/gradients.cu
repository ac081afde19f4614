/* The gradients of the distances from queries to their neighbours, on CUDA. A thread owns one
 * coordinate of a query, and adds its terms to the points atomically. In deterministic mode, or
 * where a float32 sum could grow long enough to stall, the edges are sorted by point instead. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/neighbors/kernels.h"
}

namespace sure {
namespace {

constexpr int64_t MAX_ATOMIC_EDGES = 1 << 20; /* Of a cloud. */

template <class Real> struct edge_list {
  const Real *grad, *x, *y;
  sure_tensor index;
  int64_t points, queries, width, k;
  bool manhattan;

  /* The row of `x` that an edge leads to, or -1. */
  SURE_DEVICE int64_t point_of(int64_t query, int64_t edge) const {
    const int64_t j = sure_index_at(&index, edge);
    return sure_in_range(j, points) ? query / queries * points + j : -1;
  }

  SURE_DEVICE Real term(int64_t edge, int64_t query, int64_t point, int64_t a) const {
    const Real diff = y[query * width + a] - x[point * width + a], g = grad[edge];
    return manhattan ? (diff > 0 ? g : -g) : 2 * g * diff;
  }
};

template <class Real>
sure_status sum_by_point(sure_context *ctx, const edge_list<Real> edges, int64_t clouds,
                         Real *grad_x) {
  const int64_t count = clouds * edges.queries * edges.k, rows = clouds * edges.points;
  const int64_t *offsets, *order;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t e) {
    const int64_t point = edges.point_of(e / edges.k, e);
    keys[e] = (uint64_t)(point < 0 ? rows : point);
  }));
  SURE_TRY(group_by_key(ctx, keys, count, rows, &offsets, &order));
  return for_each(ctx, rows * edges.width, [=] __device__(int64_t i) {
    const int64_t point = i / edges.width;
    double sum = 0;
    for (int64_t at = offsets[point]; at < offsets[point + 1]; at++)
      sum -= edges.term(order[at], order[at] / edges.k, point, i % edges.width);
    grad_x[i] = (Real)sum;
  });
}

template <class Real>
sure_status differentiate_as(sure_context *ctx, const sure_gradient_problem *p) {
  const int64_t clouds = p->x.shape[0];
  const edge_list<Real> edges = {(const Real *)p->grad.data,
                                 (const Real *)p->x.data,
                                 (const Real *)p->y.data,
                                 p->index,
                                 p->x.shape[1],
                                 p->y.shape[1],
                                 p->x.shape[2],
                                 p->k,
                                 p->manhattan};
  Real *grad_x = (Real *)p->grad_x, *grad_y = (Real *)p->grad_y;
  skip_repeated_checks(ctx);
  if (grad_x && (ctx->deterministic || edges.queries * edges.k > MAX_ATOMIC_EDGES)) {
    SURE_TRY(sum_by_point(ctx, edges, clouds, grad_x));
    grad_x = nullptr;
  }
  if (grad_x)
    SURE_TRY(fill(ctx, grad_x, sure_numel(&p->x), Real(0)));
  return for_each(ctx, grad_x || grad_y ? sure_numel(&p->y) : 0, [=] __device__(int64_t i) {
    const int64_t query = i / edges.width, a = i % edges.width;
    double sum = 0;
    for (int64_t e = query * edges.k; e < (query + 1) * edges.k; e++) {
      const int64_t point = edges.point_of(query, e);
      if (point < 0)
        continue;
      const Real term = edges.term(e, query, point, a);
      sum += term;
      if (grad_x)
        atomic_add(grad_x + point * edges.width + a, -term);
    }
    if (grad_y)
      grad_y[i] = (Real)sum;
  });
}

sure_status differentiate(sure_context *ctx, const sure_gradient_problem *problem) {
  return SURE_BY_FLOAT(problem->x.dtype, differentiate_as, ctx, problem);
}

const sure_distance_gradients_kernels kernels = {differentiate};
SURE_CUDA_KERNELS(distance_gradients, kernels);

} // namespace
} // namespace sure
