/* Grouped GEMM on a GPU. One launch computes the tiles of all products, but one that is large
 * enough to pay for a launch of its own goes to the host program's GEMM, if there is one. */
#include "cuda/arrays.cuh"
#include "cuda/gemm_tile.cuh"
extern "C" {
#include "algo/grouped_gemm.h"
}

namespace sure {
namespace {

struct listed_product {
  sure_product product;
  int64_t first_tile;
};

/* Enough of a tensor for load() and store(). */
SURE_DEVICE sure_tensor storage_of(const sure_matrix &matrix) {
  sure_tensor t = {};
  t.data = matrix.data, t.dtype = matrix.dtype;
  return t;
}

template <class Real> SURE_DEVICE Real element(const sure_matrix &matrix, int64_t i, int64_t j) {
  return load<Real>(storage_of(matrix), i * matrix.row_stride + j * matrix.column_stride);
}

template <class Real> SURE_DEVICE void multiply_tile(const sure_product &p, int64_t number) {
  const int64_t across = sure_ceil_div(p.n, GEMM_TILE);
  const int64_t top = number / across * GEMM_TILE, left = number % across * GEMM_TILE;
  gemm_tile<Real> tile(p.m - top, p.n - left);
  tile.add(
      p.k, [&](int i, int64_t k) { return element<Real>(p.a, top + i, k); }, p.a.column_stride == 1,
      [&](int j, int64_t k) { return element<Real>(p.b, k, left + j); }, p.b.row_stride == 1);
  tile.each([&](int i, int j, Real sum) {
    store<Real>(storage_of(p.c), (top + i) * p.c.row_stride + (left + j) * p.c.column_stride,
                p.bias.data ? sum + element<Real>(p.bias, 0, left + j) : sum);
  });
}

template <class Real>
sure_status multiply_tiles(sure_context *ctx, const listed_product *list, int64_t count,
                           int64_t tiles) {
  return for_each_block(ctx, tiles, [=] __device__(int64_t tile) {
    const int64_t after =
        partition_point(count, [&](int64_t i) { return list[i].first_tile <= tile; });
    const listed_product own = list[after - 1];
    multiply_tile<Real>(own.product, tile - own.first_tile);
  });
}

/* A long sum counts as large, since one block would have to walk all of it. */
bool suits_host_gemm(const sure_context *ctx, const sure_product &p) {
  constexpr int64_t LARGE = INT64_C(1) << 27, LONG = 8192;
  return ctx->multiply && p.a.dtype == p.c.dtype && p.b.dtype == p.c.dtype &&
         (p.k >= LONG || sure_size_mul(p.m * p.n, p.k) >= LARGE);
}

sure_status multiply_by_host(sure_context *ctx, const sure_product &p) {
  const auto view = [&](const sure_matrix &matrix, int64_t rows, int64_t columns) {
    const int64_t shape[] = {1, rows, columns};
    sure_tensor t = sure_view(matrix.data, matrix.dtype, 3, shape);
    t.device = ctx->device;
    t.stride[1] = matrix.row_stride, t.stride[2] = matrix.column_stride;
    return t;
  };
  const sure_tensor c = view(p.c, p.m, p.n);
  if (p.bias.data) {
    sure_tensor bias = view(p.bias, p.m, p.n);
    bias.stride[1] = 0;
    SURE_TRY(sure_copy(ctx, &c, &bias));
  }
  return multiply(ctx, c, view(p.a, p.m, p.k), view(p.b, p.k, p.n), p.bias.data != nullptr);
}

sure_status multiply_all(sure_context *ctx, sure_dtype working, const sure_product *products,
                         int64_t count) {
  listed_product *list;
  SURE_TRY(SURE_SCRATCH(ctx, list, count));
  int64_t listed = 0, tiles = 0;
  for (const sure_product *p = products; p < products + count; p++) {
    if (p->m == 0 || p->n == 0)
      continue;
    if (suits_host_gemm(ctx, *p)) {
      SURE_TRY(multiply_by_host(ctx, *p));
      continue;
    }
    list[listed++] = {*p, tiles};
    tiles += sure_ceil_div(p->m, GEMM_TILE) * sure_ceil_div(p->n, GEMM_TILE);
  }
  if (listed == 0)
    return SURE_OK;
  const listed_product *on_device;
  SURE_TRY(upload(ctx, &on_device, list, listed));
  return SURE_BY_FLOAT(working, multiply_tiles, ctx, on_device, listed, tiles);
}

const sure_grouped_gemm_kernels kernels = {multiply_all};
SURE_CUDA_KERNELS(grouped_gemm, kernels);

} // namespace
} // namespace sure
