/* Sparse convolution as an implicit GEMM: one kernel covers all taps, and gathers rows straight
 * into the tiles of the product. */
#include "ops/sparse_conv/cuda/link_table.cuh"
#include "ops/sparse_conv/cuda/tile_product.cuh"

namespace sure {
namespace {

/* Makes both factors contiguous, in one dtype. A mix is widened to float32. */
sure_status pack_factors(sure_context *ctx, sure_tensor *a, sure_tensor *b) {
  const sure_dtype dtype = a->dtype == b->dtype ? a->dtype : SURE_F32;
  SURE_TRY(sure_pack(ctx, a, dtype, a));
  return sure_pack(ctx, b, dtype, b);
}

template <class T> bool has_aligned_rows(const sure_tensor &t) {
  return splits_into_packs<PACK<T>>((const T *)t.data, t.shape[t.ndim - 1]);
}

struct conv_job {
  link_table table;
  sure_tensor features, weight, bias, out; /* `bias` is zeroed if there is none. */
  bool is_aligned;
};

/* A block owns TILE_ROWS output rows by N channels, and skips the taps that none of them has. */
template <class T, int N> SURE_DEVICE void convolve_tile(const conv_job &job, int64_t block) {
  using Real = real_of<T>;
  const link_table &table = job.table;
  const int in = (int)job.features.shape[1], width = (int)job.out.shape[1];
  const int panels = (width + N - 1) / N, first_column = (int)(block % panels) * N;
  const int64_t first_row = block / panels * TILE_ROWS, own_row = first_row + threadIdx.x;
  const bool has_row = threadIdx.x < TILE_ROWS && own_row < table.rows;
  __shared__ int sources[TILE_ROWS];
  tile_product<T, N, true> product;
  for (int64_t tap = 0; tap < table.taps; tap++) {
    for (int link = has_row ? table.first_link(tap, own_row) : -1;;) {
      if (threadIdx.x < TILE_ROWS)
        sources[threadIdx.x] = link < 0 ? -1 : table.source[link];
      if (!__syncthreads_or(link >= 0))
        break;
      link = link < 0 ? -1 : table.next[link];
      for (int k = 0; k < in; k += SLAB_DEPTH<T>) {
        const auto input_row = [&](int i) -> line<T> {
          if (sources[i] < 0)
            return {nullptr, 0};
          return {(const T *)job.features.data + (int64_t)sources[i] * in + k, in - k};
        };
        const auto filter = [&](int j) -> line<T> {
          if (first_column + j >= width)
            return {nullptr, 0};
          const int64_t row = (first_column + j) * table.taps + tap;
          return {(const T *)job.weight.data + row * in + k, in - k};
        };
        product.add(input_row, filter, job.is_aligned);
      }
    }
  }
  product.finish([&](int i, int j, Real sum) {
    const int64_t row = first_row + i, column = first_column + j;
    if (row >= table.rows || column >= width)
      return;
    const Real bias = job.bias.ndim ? load<Real>(job.bias, column * job.bias.stride[0]) : 0;
    store<Real>(job.out, row * job.out.stride[0] + column * job.out.stride[1], sum + bias);
  });
}

template <class T, int N> sure_status launch_tiles(sure_context *ctx, const conv_job job) {
  const int64_t blocks =
      sure_ceil_div(job.out.shape[0], TILE_ROWS) * sure_ceil_div(job.out.shape[1], N);
  return for_each_block<TILE_THREADS>(
      ctx, blocks, [=] __device__(int64_t block) { convolve_tile<T, N>(job, block); });
}

template <class T> sure_status convolve_as(sure_context *ctx, conv_job job) {
  job.is_aligned = has_aligned_rows<T>(job.features) && has_aligned_rows<T>(job.weight);
  return job.out.shape[1] <= 32 ? launch_tiles<T, 32>(ctx, job) : launch_tiles<T, 64>(ctx, job);
}

sure_status convolve(sure_context *ctx, const sure_links *links, const sure_tensor *features,
                     const sure_tensor *weight, const sure_tensor *bias, const sure_tensor *out) {
  conv_job job = {{}, *features, *weight, bias ? *bias : sure_tensor{}, *out, false};
  SURE_TRY(pack_factors(ctx, &job.features, &job.weight));
  SURE_TRY(build_link_table(ctx, *links, out->shape[0], &job.table));
  return SURE_BY_STORED_FLOAT(job.features.dtype, convolve_as, ctx, job);
}

/* Sets out[i * stride] to the sum, in order, of partials[part][i]. */
template <class Real>
sure_status add_parts(sure_context *ctx, const Real *partials, int64_t parts, const sure_tensor out,
                      int64_t stride) {
  const int64_t count = sure_numel(&out);
  return for_each(ctx, count, [=] __device__(int64_t i) {
    Real sum = 0;
    for (int64_t part = 0; part < parts; part++)
      sum += partials[part * count + i];
    store<Real>(out, i * stride, sum);
  });
}

struct gradient_job {
  sure_links links;
  sure_tensor features, grad_output;
  sure_tensor sums; /* [parts][out][taps][in], contiguous. */
  int64_t parts, in_tiles, out_tiles;
  bool is_aligned;
};

/* A block owns one square of one tap's gradient, over one part of its links (split-K). */
template <class T> SURE_DEVICE void correlate_tile(const gradient_job &job, int64_t block) {
  const sure_links &links = job.links;
  const int in = (int)job.features.shape[1], width = (int)job.grad_output.shape[1];
  const int first_in = (int)(block % job.in_tiles) * TILE_ROWS;
  const int first_out = (int)(block / job.in_tiles % job.out_tiles) * TILE_ROWS;
  const int64_t segment = block / job.in_tiles / job.out_tiles;
  const int64_t tap = segment % links.taps, part = segment / links.taps;
  const int64_t start = links.ptr[tap], count = links.ptr[tap + 1] - start;
  const int64_t end = start + count * (part + 1) / job.parts;
  tile_product<T, TILE_ROWS, false> product;
  for (int64_t first = start + count * part / job.parts; first < end; first += SLAB_DEPTH<T>) {
    const auto linked = [&](const sure_tensor &t, const int32_t *rows, int column, int k) {
      if (first + k >= end)
        return line<T>{nullptr, 0};
      return line<T>{(const T *)t.data + rows[first + k] * t.shape[1] + column,
                     (int)t.shape[1] - column};
    };
    product.add([&](int k) { return linked(job.grad_output, links.target, first_out, k); },
                [&](int k) { return linked(job.features, links.source, first_in, k); },
                job.is_aligned);
  }
  product.finish([&](int i, int j, real_of<T> sum) {
    const int64_t row = (part * width + first_out + i) * links.taps + tap;
    if (first_out + i < width && first_in + j < in)
      store<real_of<T>>(job.sums, row * in + first_in + j, sum);
  });
}

template <class T>
sure_status weight_gradient_as(sure_context *ctx, gradient_job job, const sure_tensor &result) {
  using Real = real_of<T>;
  constexpr int64_t WANTED_BLOCKS = 2048, LINKS_PER_PART = 256;
  job.is_aligned = has_aligned_rows<T>(job.features) && has_aligned_rows<T>(job.grad_output);
  job.in_tiles = sure_ceil_div(job.features.shape[1], TILE_ROWS);
  job.out_tiles = sure_ceil_div(job.grad_output.shape[1], TILE_ROWS);
  const int64_t tiles = job.links.taps * job.in_tiles * job.out_tiles;
  job.parts = sure_max(
      1, sure_min(WANTED_BLOCKS / tiles, job.links.count / job.links.taps / LINKS_PER_PART));
  job.sums = result;
  const int64_t size = job.parts * sure_numel(&result);
  if (job.parts > 1)
    SURE_TRY(sure_scratch_tensor(ctx, dtype_of<Real>, 1, &size, &job.sums));
  SURE_TRY(for_each_block<TILE_THREADS>(
      ctx, tiles * job.parts, [=] __device__(int64_t block) { correlate_tile<T>(job, block); }));
  return job.parts > 1 ? add_parts(ctx, (Real *)job.sums.data, job.parts, result, 1) : SURE_OK;
}

sure_status weight_gradient(sure_context *ctx, const sure_links *links, const sure_tensor *features,
                            const sure_tensor *grad_output, const sure_tensor *grad_weight) {
  gradient_job job = {*links, *features, *grad_output, {}, 0, 0, 0, false};
  SURE_TRY(pack_factors(ctx, &job.features, &job.grad_output));
  return SURE_BY_STORED_FLOAT(job.features.dtype, weight_gradient_as, ctx, job, *grad_weight);
}

template <class Real>
sure_status bias_gradient_as(sure_context *ctx, const sure_tensor grad, const sure_tensor &result) {
  constexpr int64_t MOST_PARTS = 512, ROWS_PER_PART = 32;
  const int64_t rows = grad.shape[0], width = grad.shape[1];
  const int64_t parts = sure_min(MOST_PARTS, sure_ceil_div(rows, ROWS_PER_PART));
  Real *partials;
  SURE_TRY(scratch(ctx, &partials, parts * width));
  SURE_TRY(for_each(ctx, parts * width, [=] __device__(int64_t i) {
    const int64_t column = i % width * grad.stride[1];
    Real sum = 0;
    for (int64_t row = i / width; row < rows; row += parts)
      sum += load<Real>(grad, row * grad.stride[0] + column);
    partials[i] = sum;
  }));
  return add_parts(ctx, partials, parts, result, result.stride[0]);
}

sure_status bias_gradient(sure_context *ctx, const sure_tensor *grad_output,
                          const sure_tensor *grad_bias) {
  return SURE_BY_FLOAT(grad_output->dtype, bias_gradient_as, ctx, *grad_output, *grad_bias);
}

const sure_sparse_conv_kernels kernels = {convolve, weight_gradient, bias_gradient};
SURE_CUDA_KERNELS(sparse_conv, kernels);

} // namespace
} // namespace sure
