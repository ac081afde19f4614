/* Deformable convolution on CUDA: im2col and a batched GEMM over the weight groups, per tile.
 *
 *     forward   Y = W cols^T + bias
 *     backward  dW += dY cols;  dCols = dY^T W;  dOffset, dMask and dX from dCols
 *
 * Tiles are as large as they can be with scratch memory under three times the input plus 32 MiB. */
#include "algo/bilinear.cuh"
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/deform/formulas.h"
}

#include "ops/deform/cuda/im2col.inc"

namespace sure::deform {
namespace {

constexpr int64_t BASE_BYTES = 30 << 20, MIN_TILE_BYTES = 4 << 20, MAX_TILE_BYTES = 256 << 20;

/* A tensor of the result's size, as 5-D. One that is absent has no data. */
sure_tensor as_5d(const sure_tensor *t) {
  return !t ? sure_tensor{} : t->ndim == 2 + AXES ? *t : sure_unsqueeze(t, 2);
}

sure_tensor channels_last(const sure_tensor *t) {
  sure_tensor view = *t;
  for (int d = 1; d < t->ndim; d++) {
    const int from = d + 1 < t->ndim ? d + 1 : 1;
    view.shape[d] = t->shape[from];
    view.stride[d] = t->stride[from];
  }
  return view;
}

sure_status pack_channels_last(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                               sure_tensor *packed) {
  const sure_tensor view = channels_last(t);
  return sure_pack(ctx, &view, dtype, packed);
}

sure_tensor transposed(sure_tensor matrices) {
  const sure_tensor given = matrices;
  for (int d = 1; d < 3; d++) {
    matrices.shape[d] = given.shape[3 - d];
    matrices.stride[d] = given.stride[3 - d];
  }
  return matrices;
}

/* A sample gets a thread for each channel up to 8, which read a 32-byte sector together. Beyond
 * that it gets one for every four channels, up to a warp. */
int log2_threads_for(int64_t channels) {
  int bits = 0;
  while ((1 << bits) < WARP && (bits < 3 ? 1 : 4) << bits < channels)
    bits++;
  return bits;
}

/* Owns the buffers of one tile, and moves it along the rows of the batch. */
template <class Real> class tile_loop {
public:
  tile<Real> current = {};
  Real *results = nullptr; /* [M, rows]: the tile of the result, or of its gradient. */

  tile_loop(sure_context *context, const sure_deform_problem *given)
      : ctx(context), problem(*given) {
    tile<Real> &t = current;
    t.first_axis = AXES - problem.axes;
    for (int a = 0; a < AXES; a++)
      t.axis[a] =
          a < t.first_axis ? sure_deform_axis{1, 1, 1, 1, 0, 1} : problem.axis[a - t.first_axis];
    t.includes_minus_one = problem.rim == SURE_RIM_INSIDE;
    t.channels = problem.channels;
    t.offset_groups = problem.offset_groups;
    t.taps = problem.taps;
    t.group_channels = problem.channels / problem.groups;
    t.sample_channels = (int)(problem.channels / problem.offset_groups);
    t.log2_threads = log2_threads_for(t.sample_channels);
    for (int e = 0; e < CORNERS; e++)
      t.corner_offsets[e] = bilinear::corner_offset(e, t.axis[1].size, t.axis[2].size) * t.channels;
  }

  /* The tiles do not depend on which gradients are wanted, so neither do the bits. */
  sure_status allocate(bool backward) {
    const int64_t real = sizeof(Real), samples = problem.offset_groups * problem.taps;
    const int64_t sample_bytes =
        (int64_t)sizeof(sample<Real>) + (backward && ctx->deterministic ? SORT_BYTES : 0);
    const int64_t row_bytes =
        (problem.channels * problem.taps + problem.filters) * real + samples * sample_bytes;
    const sure_tensor *input = problem.given.input;
    const int64_t spare =
        sure_numel(input) * (2 * sure_dtype_size(input->dtype) - (backward ? real : 0)) -
        sure_numel(problem.given.weight) * real * (backward ? 2 : 1);
    int64_t bytes = sure_min(sure_max(BASE_BYTES + spare, MIN_TILE_BYTES), MAX_TILE_BYTES);
    if (ctx->memory_limit > 0)
      bytes = sure_min(bytes, ctx->memory_limit);
    max_rows = sure_ceil_div(all_rows(), sure_ceil_div(all_rows(), sure_max(bytes / row_bytes, 1)));
    SURE_TRY(scratch(ctx, &current.samples, max_rows * samples));
    SURE_TRY(scratch(ctx, &current.columns, max_rows * problem.channels * problem.taps));
    return scratch(ctx, &results, max_rows * problem.filters);
  }

  /* Moves to the first tile or the next; false after the last. */
  bool advance() {
    current.first_row += current.rows;
    current.rows = sure_min(max_rows, all_rows() - current.first_row);
    return current.rows > 0;
  }

  sure_status locate_samples() const {
    return locate(ctx, current, as_5d(problem.given.offset), as_5d(problem.given.mask));
  }

  /* One matrix for each group. `packed` is channels last. */
  sure_tensor weight_matrices(const sure_tensor &packed) const {
    return matrices(packed.data, group_filters(), width());
  }
  sure_tensor column_matrices() const { return matrices(current.columns, current.rows, width()); }
  sure_tensor result_matrices() const { return matrices(results, group_filters(), current.rows); }

private:
  sure_context *ctx;
  const sure_deform_problem &problem;
  int64_t max_rows = 0;

  int64_t all_rows() const { return problem.images * problem.positions; }
  int64_t group_filters() const { return problem.filters / problem.groups; }
  int64_t width() const { return problem.taps * current.group_channels; }

  sure_tensor matrices(void *data, int64_t rows, int64_t columns) const {
    const int64_t shape[] = {problem.groups, rows, columns};
    sure_tensor view = sure_view(data, dtype_of<Real>, 3, shape);
    view.device = ctx->device;
    return view;
  }
};

/* A thread copies several filters of one row, to amortise the divisions in position_of(). */
constexpr int FILTERS_PER_THREAD = 8;

/* Runs body(filter, its element in `results`, its element in `maps`) over a tile. */
template <class Real, class Body>
sure_status for_each_result(sure_context *ctx, const tile<Real> &t, const sure_tensor &tensor,
                            const Body &body) {
  const int64_t filters = tensor.shape[1];
  return for_each(ctx, sure_ceil_div(filters, FILTERS_PER_THREAD) * t.rows,
                  [=] __device__(int64_t i) {
                    const int64_t row = i % t.rows, first = i / t.rows * FILTERS_PER_THREAD;
                    const output_position at = t.position_of(row);
                    for (int64_t m = first; m < sure_min(first + FILTERS_PER_THREAD, filters); m++)
                      body(m, m * t.rows + row, at.in(tensor, m));
                  });
}

template <class Real> struct result_writer {
  const Real *results;
  sure_tensor bias, out;

  SURE_DEVICE void operator()(int64_t filter, int64_t in_tile, int64_t in_out) const {
    const Real base = bias.data ? load<Real>(bias, filter * bias.stride[0]) : 0;
    store<Real>(out, in_out, results[in_tile] + base);
  }
};

template <class Real> struct gradient_reader {
  Real *results;
  sure_tensor grad_output;

  SURE_DEVICE void operator()(int64_t, int64_t in_tile, int64_t in_grad) const {
    results[in_tile] = load<Real>(grad_output, in_grad);
  }
};

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_deform_problem *problem,
                       const sure_tensor *out) {
  const sure_deform_tensors &given = problem->given;
  sure_tensor input, weight, bias = {};
  tile_loop<Real> loop(ctx, problem);
  SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &input));
  SURE_TRY(pack_channels_last(ctx, given.weight, problem->dtype, &weight));
  if (given.bias)
    SURE_TRY(sure_pack(ctx, given.bias, problem->dtype, &bias));
  SURE_TRY(loop.allocate(false));
  const result_writer<Real> writer = {loop.results, bias, as_5d(out)};
  while (loop.advance()) {
    SURE_TRY(loop.locate_samples());
    SURE_TRY(im2col(ctx, loop.current, input));
    SURE_TRY(multiply(ctx, loop.result_matrices(), loop.weight_matrices(weight),
                      transposed(loop.column_matrices()), false));
    SURE_TRY(for_each_result(ctx, loop.current, writer.out, writer));
  }
  return SURE_OK;
}

/* A block owns a filter. */
template <class Real>
sure_status add_to_bias(sure_context *ctx, const Real *results, int64_t filters, int64_t rows,
                        double *sums) {
  return for_each_block<128>(ctx, filters, [=] __device__(int64_t filter) {
    double sum = 0;
    for (int64_t row = threadIdx.x; row < rows; row += blockDim.x)
      sum += (double)results[filter * rows + row];
    sum = block_reduce(sum, plus());
    if (threadIdx.x == 0)
      sums[filter] += sum;
  });
}

/* A gradient that tiles add to, channels last if it has channels. Unless wanted it has no data. */
struct gradient_sum {
  sure_tensor result = {}, sums = {};

  sure_status start(sure_context *ctx, const sure_tensor *wanted, sure_dtype dtype) {
    if (!wanted)
      return SURE_OK;
    result = channels_last(wanted);
    SURE_TRY(sure_stage(ctx, &result, dtype, &sums));
    return checked(ctx, cudaMemsetAsync(sums.data, 0,
                                        (size_t)(sure_numel(&sums) * sure_dtype_size(dtype)),
                                        stream_of(ctx)));
  }

  sure_status finish(sure_context *ctx) const {
    return sums.data ? sure_unstage(ctx, &result, &sums) : SURE_OK;
  }
};

template <class Real>
sure_status col2im_add(sure_context *ctx, const tile<Real> &t, const sure_tensor &grad) {
  return ctx->deterministic ? col2im_sorted(ctx, t, (Real *)grad.data, sure_numel(&grad))
                            : col2im_atomic(ctx, t, (Real *)grad.data);
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_deform_problem *problem,
                        const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  const sure_deform_tensors &given = problem->given;
  const bool wants_offset_or_mask = grads->offset || grads->mask;
  const bool needs_grad_cols = wants_offset_or_mask || grads->input;
  sure_tensor input = {}, weight = {};
  gradient_sum grad_input, grad_weight, grad_bias;
  tile_loop<Real> loop(ctx, problem);
  if (wants_offset_or_mask || grads->weight)
    SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &input));
  if (needs_grad_cols)
    SURE_TRY(pack_channels_last(ctx, given.weight, problem->dtype, &weight));
  SURE_TRY(loop.allocate(true));
  SURE_TRY(grad_input.start(ctx, grads->input, problem->dtype));
  SURE_TRY(grad_weight.start(ctx, grads->weight, problem->dtype));
  SURE_TRY(grad_bias.start(ctx, grads->bias, SURE_F64));

  const gradient_reader<Real> reader = {loop.results, as_5d(grad_output)};
  const tile<Real> &t = loop.current;
  while (loop.advance()) {
    SURE_TRY(for_each_result(ctx, t, reader.grad_output, reader));
    if (grads->bias)
      SURE_TRY(
          add_to_bias(ctx, loop.results, problem->filters, t.rows, (double *)grad_bias.sums.data));
    if (needs_grad_cols || grads->weight)
      SURE_TRY(loop.locate_samples());
    if (grads->weight) {
      SURE_TRY(im2col(ctx, t, input));
      SURE_TRY(multiply(ctx, loop.weight_matrices(grad_weight.sums), loop.result_matrices(),
                        loop.column_matrices(), true));
    }
    if (needs_grad_cols)
      SURE_TRY(multiply(ctx, loop.column_matrices(), transposed(loop.result_matrices()),
                        loop.weight_matrices(weight), false));
    if (wants_offset_or_mask)
      SURE_TRY(write_offset_mask_grads(ctx, t, input, as_5d(grads->offset), as_5d(grads->mask)));
    if (grads->input)
      SURE_TRY(col2im_add(ctx, t, grad_input.sums));
  }
  SURE_TRY(grad_input.finish(ctx));
  SURE_TRY(grad_weight.finish(ctx));
  return grad_bias.finish(ctx);
}

sure_status forward(sure_context *ctx, const sure_deform_problem *problem, const sure_tensor *out) {
  return SURE_BY_FLOAT(problem->dtype, forward_as, ctx, problem, out);
}

sure_status backward(sure_context *ctx, const sure_deform_problem *problem,
                     const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  return SURE_BY_FLOAT(problem->dtype, backward_as, ctx, problem, grad_output, grads);
}

const sure_deform_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(deform, kernels);

} // namespace
} // namespace sure::deform
