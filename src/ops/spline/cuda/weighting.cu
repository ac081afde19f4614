/* The weighted sum of terms on a GPU. The terms are sorted by matrix, and a block multiplies a run
 * of them as one tile of a GEMM. The sum itself then adds by atomics. A small or deterministic one
 * has a thread for each result instead. */
#include "cuda/arrays.cuh"
#include "cuda/gemm_tile.cuh"
extern "C" {
#include "ops/spline/kernels.h"
}

namespace sure {
namespace {

/* Entry j of group g is order[offsets[g] + j]. */
struct groups {
  const int64_t *offsets, *order;
};

sure_status group(sure_context *ctx, const int32_t *values, int64_t count, int64_t bound,
                  groups *result) {
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) { keys[i] = (uint64_t)values[i]; }));
  return group_by_key(ctx, keys, count, bound, &result->offsets, &result->order);
}

/* The sum, or its transpose for the gradient of `x`. */
template <class Real> struct term_sum {
  sure_spline_terms terms;
  const Real *x, *weight;
  Real *y; /* The result, or its gradient. */
  int64_t count, in, width, weight_stride[3];
  groups by_matrix; /* Null until the terms are sorted. */

  term_sum(const sure_spline_terms &given, const sure_tensor &sources, const sure_tensor &matrices,
           const sure_tensor &targets, groups sorted)
      : terms(given), x((const Real *)sources.data), weight((const Real *)matrices.data),
        y((Real *)targets.data), count(given.edges * given.support), in(matrices.shape[1]),
        width(matrices.shape[2]),
        weight_stride{matrices.stride[0], matrices.stride[1], matrices.stride[2]},
        by_matrix(sorted) {}

  SURE_DEVICE int edge_of(int64_t position) const { return (int)position / (int)terms.support; }
  SURE_DEVICE Real basis(int64_t position) const { return ((const Real *)terms.basis)[position]; }
  SURE_DEVICE const Real *source_row(int64_t edge) const {
    return x + (terms.source ? terms.source[edge] : edge) * in;
  }
  SURE_DEVICE Real *target_row(int64_t edge) const {
    return y + (terms.target ? terms.target[edge] : edge) * width;
  }
  SURE_DEVICE Real weight_at(int64_t k, int64_t row, int64_t column) const {
    return weight[k * weight_stride[0] + row * weight_stride[1] + column * weight_stride[2]];
  }

  sure_status sort(sure_context *ctx) {
    return by_matrix.order ? SURE_OK : group(ctx, terms.index, count, terms.matrices, &by_matrix);
  }
};

/* Up to GEMM_TILE consecutive sorted terms, in shared memory. */
template <class Real> struct term_chunk {
  const Real *source[GEMM_TILE];
  Real *target[GEMM_TILE];
  int position[GEMM_TILE];

  /* It ends with a barrier. */
  SURE_DEVICE void load(const term_sum<Real> &sum, int64_t first, int64_t count) {
    const int i = (int)threadIdx.x;
    if (i < count) {
      const int at = (int)sum.by_matrix.order[first + i], edge = sum.edge_of(at);
      const Real *from = sum.source_row(edge);
      Real *to = sum.target_row(edge);
      position[i] = at, source[i] = from, target[i] = to;
    }
    __syncthreads();
  }
};

/* Loads chunk `number`, and calls use(k, first, count) for each of its runs of one matrix. */
template <class Real, class Use>
SURE_DEVICE void each_run(const term_sum<Real> &sum, term_chunk<Real> &chunk, int64_t number,
                          Use use) {
  const int64_t start = number * GEMM_TILE;
  const int count = (int)sure_min(GEMM_TILE, sum.count - start);
  chunk.load(sum, start, count);
  for (int first = 0; first < count;) {
    const int k = sum.terms.index[chunk.position[first]];
    const int end = (int)sure_min(count, sum.by_matrix.offsets[k + 1] - start);
    use(k, first, end - first);
    first = end;
  }
}

/* x[source] weight[k] for a run of terms, from column `left` on. */
template <class Real>
SURE_DEVICE gemm_tile<Real> multiply_run(const term_sum<Real> &sum, const term_chunk<Real> &chunk,
                                         int k, int first, int count, int64_t left) {
  gemm_tile<Real> tile(count, sum.width - left);
  tile.add(
      sum.in, [&](int i, int64_t c) { return chunk.source[first + i][c]; }, true,
      [&](int j, int64_t c) { return sum.weight_at(k, c, left + j); }, sum.weight_stride[1] == 1);
  return tile;
}

template <class Real> sure_status add_by_tiles(sure_context *ctx, const term_sum<Real> sum) {
  const int64_t panels = sure_ceil_div(sum.width, GEMM_TILE);
  const int64_t blocks = sure_ceil_div(sum.count, GEMM_TILE) * panels;
  return for_each_block(ctx, blocks, [=] __device__(int64_t block) {
    __shared__ term_chunk<Real> chunk;
    const int64_t left = block % panels * GEMM_TILE;
    each_run(sum, chunk, block / panels, [&](int k, int first, int count) {
      multiply_run(sum, chunk, k, first, count, left).each([&](int i, int j, Real product) {
        atomic_add(chunk.target[first + i] + left + j,
                   sum.basis(chunk.position[first + i]) * product);
      });
    });
  });
}

template <class Real>
sure_status add_by_results(sure_context *ctx, const term_sum<Real> sum, bool accumulate) {
  groups edges = {};
  if (sum.terms.target)
    SURE_TRY(group(ctx, sum.terms.target, sum.terms.edges, sum.terms.rows, &edges));
  return for_each(ctx, sum.terms.rows * sum.width, [=] __device__(int64_t i) {
    const int64_t row = i / sum.width, column = i - row * sum.width, support = sum.terms.support;
    const int64_t end = edges.order ? edges.offsets[row + 1] : row + 1;
    Real total = accumulate ? sum.y[i] : 0;
    for (int64_t entry = edges.order ? edges.offsets[row] : row; entry < end; entry++) {
      const int64_t edge = edges.order ? edges.order[entry] : entry;
      const Real *from = sum.source_row(edge);
      for (int64_t at = edge * support; at < (edge + 1) * support; at++) {
        const int k = sum.terms.index[at];
        Real product = 0;
        for (int64_t c = 0; c < sum.in; c++)
          product = fma(from[c], sum.weight_at(k, c, column), product);
        total = fma(sum.basis(at), product, total);
      }
    }
    sum.y[i] = total;
  });
}

template <class Real>
sure_status add_terms(sure_context *ctx, term_sum<Real> sum, bool accumulate,
                      const sure_tensor &out) {
  /* A sort costs about as much as this many multiply-adds, and a tile is mostly idle for fewer
   * channels. */
  constexpr int64_t LEAST_WORK = INT64_C(1) << 22, LEAST_CHANNELS = 8;
  const int64_t work = sure_size_mul(sum.count, sum.in * sum.width);
  if (ctx->deterministic || work < LEAST_WORK || sum.in < LEAST_CHANNELS)
    return add_by_results(ctx, sum, accumulate);
  SURE_TRY(sum.sort(ctx));
  if (!accumulate)
    SURE_TRY(sure_zero(ctx, &out));
  return add_by_tiles(ctx, sum);
}

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_spline_terms &terms, const sure_tensor &x,
                       const sure_tensor &weight, bool accumulate, const sure_tensor &out) {
  return add_terms(ctx, term_sum<Real>(terms, x, weight, out, {}), accumulate, out);
}

sure_status forward(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                    const sure_tensor *weight, bool accumulate, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, forward_as, ctx, *terms, *x, *weight, accumulate, *out);
}

/* grad_basis = <x[source] weight[k], grad_output[target]>. */
template <class Real>
sure_status basis_gradient(sure_context *ctx, const term_sum<Real> sum, Real *result) {
  using tile = gemm_tile<Real>;
  const int64_t chunks = sure_ceil_div(sum.count, GEMM_TILE);
  return for_each_block(ctx, chunks, [=] __device__(int64_t number) {
    __shared__ term_chunk<Real> chunk;
    each_run(sum, chunk, number, [&](int k, int first, int count) {
      Real totals[tile::HELD] = {};
      for (int64_t left = 0; left < sum.width; left += GEMM_TILE)
        multiply_run(sum, chunk, k, first, count, left).add_row_dots(totals, [&](int i, int j) {
          return chunk.target[first + i][left + j];
        });
      SURE_UNROLL for (int r = 0; r < tile::HELD; r++) {
        const Real total = warp_reduce(totals[r], plus(), tile::ACROSS);
        if (tile::column(0) == 0 && tile::row(r) < count)
          result[chunk.position[first + tile::row(r)]] = total;
      }
    });
  });
}

/* One square of one matrix's gradient, over one of `parts` of its terms (split-K). */
template <class Real>
SURE_DEVICE void sum_outer_products(const term_sum<Real> &sum, int64_t k, int64_t part,
                                    int64_t parts, int64_t top, int64_t left, Real *matrix) {
  __shared__ term_chunk<Real> chunk;
  const int64_t start = sum.by_matrix.offsets[k], count = sum.by_matrix.offsets[k + 1] - start;
  const int64_t end = start + count * (part + 1) / parts;
  gemm_tile<Real> tile(sum.in - top, sum.width - left);
  for (int64_t first = start + count * part / parts; first < end; first += GEMM_TILE) {
    const int64_t depth = sure_min(GEMM_TILE, end - first);
    chunk.load(sum, first, depth);
    tile.add(
        depth,
        [&](int i, int64_t t) { return sum.basis(chunk.position[t]) * chunk.source[t][top + i]; },
        false, [&](int j, int64_t t) { return chunk.target[t][left + j]; }, false);
  }
  tile.each([&](int i, int j, Real total) { matrix[(top + i) * sum.width + left + j] = total; });
}

template <class Real>
sure_status weight_gradient(sure_context *ctx, const term_sum<Real> sum, Real *result) {
  constexpr int64_t WANTED_BLOCKS = 2048, TERMS_PER_PART = 256;
  const int64_t matrices = sum.terms.matrices, size = matrices * sum.in * sum.width;
  const int64_t down = sure_ceil_div(sum.in, GEMM_TILE),
                across = sure_ceil_div(sum.width, GEMM_TILE);
  const int64_t parts = sure_max(1, sure_min(WANTED_BLOCKS / (matrices * down * across),
                                             sum.count / matrices / TERMS_PER_PART));
  Real *partials = result;
  if (parts > 1)
    SURE_TRY(scratch(ctx, &partials, parts * size));
  SURE_TRY(for_each_block(ctx, parts * matrices * down * across, [=] __device__(int64_t block) {
    const int64_t which = block / across / down;
    sum_outer_products(sum, which % matrices, which / matrices, parts,
                       block / across % down * GEMM_TILE, block % across * GEMM_TILE,
                       partials + which * sum.in * sum.width);
  }));
  return for_each(ctx, parts > 1 ? size : 0, [=] __device__(int64_t i) {
    Real total = 0;
    for (int64_t part = 0; part < parts; part++)
      total += partials[part * size + i];
    result[i] = total;
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_spline_terms &terms, const sure_tensor &x,
                        const sure_tensor &weight, const sure_spline_gradients &grads) {
  term_sum<Real> sum(terms, x, weight, grads.grad_output, {});
  if (grads.weight.dtype || grads.basis.dtype)
    SURE_TRY(sum.sort(ctx));
  if (grads.weight.dtype)
    SURE_TRY(weight_gradient(ctx, sum, (Real *)grads.weight.data));
  if (grads.basis.dtype)
    SURE_TRY(basis_gradient(ctx, sum, (Real *)grads.basis.data));
  if (!grads.x.dtype)
    return SURE_OK;
  const term_sum<Real> reversed(sure_spline_reversed(&terms), grads.grad_output,
                                sure_spline_transposed(&weight), grads.x, sum.by_matrix);
  return add_terms(ctx, reversed, grads.adds_to_x, grads.x);
}

sure_status backward(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                     const sure_tensor *weight, const sure_spline_gradients *grads) {
  return SURE_BY_FLOAT(x->dtype, backward_as, ctx, *terms, *x, *weight, *grads);
}

const sure_spline_weighting_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(spline_weighting, kernels);

} // namespace
} // namespace sure
