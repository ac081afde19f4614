/* Deformable convolution on CUDA: im2col and a batched GEMM over the weight groups, per tile.
 *
 *     forward   Y = W cols^T + bias
 *     backward  dCols = dY^T W;  dOffset, dMask, dX and cols in one visit;  dW += dY cols
 *
 * Tiles are as large as they can be with scratch memory under three times the input plus 128 MiB.
 */
#include "algo/bilinear.cuh"
#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/deform/formulas.h"
}

#include "ops/deform/cuda/im2col.inc"

namespace sure::deform {
namespace {

constexpr int64_t BASE_BYTES = 126 << 20, MIN_TILE_BYTES = 16 << 20, MAX_TILE_BYTES = 512 << 20;
constexpr int64_t ROW_ALIGNMENT = 8; /* Elements. Tensor cores want this of a matrix's stride. */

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

/* As sure_stage(), but aligned for packs. */
sure_status stage_aligned(sure_context *ctx, const sure_tensor &t, sure_dtype dtype,
                          sure_tensor *staged) {
  return (uintptr_t)t.data % 16 ? sure_scratch_tensor(ctx, dtype, t.ndim, t.shape, staged)
                                : sure_stage(ctx, &t, dtype, staged);
}

sure_status pack_channels_last(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                               sure_tensor *packed) {
  const sure_tensor view = channels_last(t);
  SURE_TRY(stage_aligned(ctx, view, dtype, packed));
  return packed->data == view.data ? SURE_OK : sure_copy(ctx, packed, &view);
}

/* The dtype of the columns and the products. 16 bits round more, so they are kept for layers that
 * have no wider weights, and whose products gain from tensor cores. */
sure_dtype product_dtype(const sure_deform_problem &p) {
  const sure_dtype given = p.given.input->dtype;
  const bool is_wide = p.channels / p.groups * p.taps >= 256 && p.filters / p.groups >= 16;
  return is_wide && p.given.weight->dtype == given && pack_size(p, given) > 1 ? given : p.dtype;
}

sure_tensor transposed(sure_tensor matrices) {
  const sure_tensor given = matrices;
  for (int d = 1; d < 3; d++) {
    matrices.shape[d] = given.shape[3 - d];
    matrices.stride[d] = given.stride[3 - d];
  }
  return matrices;
}

/* A sample gets a thread for each pack of channels up to 8, which read whole sectors together.
 * Beyond that it gets one for every four packs, up to a warp. */
int log2_threads_for(int64_t packs) {
  int bits = 0;
  while ((1 << bits) < WARP && (bits < 3 ? 1 : 4) << bits < packs)
    bits++;
  return bits;
}

/* Owns the buffers of one tile, and moves it along the rows of the batch. */
template <class Real> class tile_loop {
public:
  tile<Real> current = {};
  const sure_dtype dtype;   /* Of the products. */
  sure_tensor results = {}; /* [M, rows]: the tile of the result, or of its gradient. */

  tile_loop(sure_context *context, const sure_deform_problem *given, sure_dtype products)
      : dtype(products), ctx(context), problem(*given) {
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
    t.has_packs = pack_size(problem, dtype) > 1;
    t.log2_threads = log2_threads_for(t.sample_channels / pack_size(problem, dtype));
    t.offset = as_5d(problem.given.offset);
    t.mask = as_5d(problem.given.mask);
    for (int e = 0; e < CORNERS; e++)
      t.corner_offsets[e] = bilinear::corner_offset(e, t.axis[1].size, t.axis[2].size) * t.channels;
  }

  /* Call it first: it makes one allocation for the packed tensors and the sums too. The tiles do
   * not depend on which gradients are wanted, so neither do the bits. */
  sure_status allocate(bool backward) {
    const int64_t real = sizeof(Real), element = sure_dtype_size(dtype);
    const int64_t sort_bytes =
        backward && ctx->deterministic ? (int64_t)sizeof(sample<Real>) + SORT_BYTES : 0;
    const int64_t row_bytes = (problem.channels * problem.taps + problem.filters) * element +
                              problem.offset_groups * problem.taps * sort_bytes;
    const int64_t inputs = sure_numel(problem.given.input);
    const int64_t input_bytes = inputs * sure_dtype_size(problem.given.input->dtype);
    const int64_t fixed = input_bytes + (backward ? inputs * real : 0) +
                          sure_numel(problem.given.weight) * real * (backward ? 2 : 1);
    int64_t bytes =
        sure_min(sure_max(BASE_BYTES + 3 * input_bytes - fixed, MIN_TILE_BYTES), MAX_TILE_BYTES);
    if (ctx->memory_limit > 0)
      bytes = sure_min(bytes, ctx->memory_limit);
    max_rows = sure_ceil_div(all_rows(), sure_ceil_div(all_rows(), sure_max(bytes / row_bytes, 1)));
    const int64_t pitch =
        dtype == problem.dtype ? max_rows : sure_round_up(max_rows, ROW_ALIGNMENT);
    const int64_t columns = max_rows * problem.channels * problem.taps;
    const int64_t shape[] = {problem.filters, pitch};
    SURE_TRY(reserve_scratch(ctx, fixed + pitch * row_bytes));
    SURE_TRY(sure_scratch_tensor(ctx, dtype, 1, &columns, &current.columns));
    return sure_scratch_tensor(ctx, dtype, 2, shape, &results);
  }

  /* Moves to the first tile or the next; false after the last. */
  bool advance() {
    current.first_row += current.rows;
    current.rows = sure_min(max_rows, all_rows() - current.first_row);
    return current.rows > 0;
  }

  bool is_first() const { return current.first_row == 0; }
  bool is_last() const { return current.first_row + current.rows == all_rows(); }
  bool has_one_tile() const { return max_rows == all_rows(); }

  /* One matrix for each group. `packed` is channels last. */
  sure_tensor weight_matrices(const sure_tensor &packed) const {
    return matrices(packed, group_filters(), width());
  }
  sure_tensor column_matrices() const { return matrices(current.columns, current.rows, width()); }
  sure_tensor result_matrices() const {
    const sure_tensor whole = matrices(results, group_filters(), results.shape[1]);
    return sure_narrow(&whole, 2, 0, current.rows);
  }

private:
  sure_context *ctx;
  const sure_deform_problem &problem;
  int64_t max_rows = 0;

  int64_t all_rows() const { return problem.images * problem.positions; }
  int64_t group_filters() const { return problem.filters / problem.groups; }
  int64_t width() const { return problem.taps * current.group_channels; }

  sure_tensor matrices(const sure_tensor &memory, int64_t rows, int64_t columns) const {
    const int64_t shape[] = {problem.groups, rows, columns};
    sure_tensor view = sure_view(memory.data, memory.dtype, 3, shape);
    view.device = ctx->device;
    return view;
  }
};

/* A thread copies several filters of one row, to amortise the divisions in position_of(). */
constexpr int FILTERS_PER_THREAD = 8;

/* Runs body(filter, its row in the tile, its element in `tensor`) over a tile. */
template <class Real, class Body>
sure_status for_each_result(sure_context *ctx, const tile<Real> &t, const sure_tensor &tensor,
                            const Body &body) {
  const int64_t filters = tensor.shape[1];
  return for_each(ctx, sure_ceil_div(filters, FILTERS_PER_THREAD) * t.rows,
                  [=] __device__(int64_t i) {
                    const int64_t row = i % t.rows, first = i / t.rows * FILTERS_PER_THREAD;
                    const output_position at = t.position_of(row);
                    for (int64_t m = first; m < sure_min(first + FILTERS_PER_THREAD, filters); m++)
                      body(m, row, at.in(tensor, m));
                  });
}

template <class Real> struct result_writer {
  sure_tensor results, bias, out;

  SURE_DEVICE void operator()(int64_t filter, int64_t row, int64_t in_out) const {
    const Real base = bias.data ? load_as<Real>(bias, filter * bias.stride[0]) : 0;
    store<Real>(out, in_out, load<Real>(results, filter * results.stride[0] + row) + base);
  }
};

template <class Real> struct gradient_reader {
  sure_tensor results, grad_output;

  SURE_DEVICE void operator()(int64_t filter, int64_t row, int64_t in_grad) const {
    store<Real>(results, filter * results.stride[0] + row, load<Real>(grad_output, in_grad));
  }
};

template <class Real>
sure_status forward_as(sure_context *ctx, const sure_deform_problem *problem,
                       const sure_tensor *out) {
  const sure_deform_tensors &given = problem->given;
  tile_loop<Real> loop(ctx, problem, product_dtype(*problem));
  visit<Real> im2col = {};
  sure_tensor weight;
  im2col.writes_columns = true;
  SURE_TRY(loop.allocate(false));
  SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &im2col.input));
  SURE_TRY(pack_channels_last(ctx, given.weight, loop.dtype, &weight));
  const result_writer<Real> writer = {loop.results, given.bias ? *given.bias : sure_tensor{},
                                      as_5d(out)};
  while (loop.advance()) {
    SURE_TRY(visit_corners<false>(ctx, loop.current, im2col));
    SURE_TRY(multiply(ctx, loop.result_matrices(), loop.weight_matrices(weight),
                      transposed(loop.column_matrices()), false));
    SURE_TRY(for_each_result(ctx, loop.current, writer.out, writer));
  }
  return SURE_OK;
}

/* A block owns a filter. `sums` carries it from tile to tile, and the last writes `grad_bias`. */
template <class Real>
sure_status add_to_bias(sure_context *ctx, const tile_loop<Real> &loop, double *sums,
                        const sure_tensor &grad_bias) {
  const sure_tensor results = loop.results;
  const int64_t rows = loop.current.rows;
  const bool is_first = loop.is_first(), is_last = loop.is_last();
  return for_each_block(ctx, results.shape[0], [=] __device__(int64_t filter) {
    double sum = 0;
    for (int64_t row = threadIdx.x; row < rows; row += BLOCK)
      sum += (double)load<Real>(results, filter * results.stride[0] + row);
    sum = block_reduce(sum, plus());
    if (threadIdx.x != 0)
      return;
    sum += is_first ? 0 : sums[filter];
    if (!is_last)
      sums[filter] = sum;
    else if (grad_bias.dtype == SURE_F64)
      store(grad_bias, filter * grad_bias.stride[0], sum);
    else
      store(grad_bias, filter * grad_bias.stride[0], (float)sum);
  });
}

/* dW += dY cols. Several tiles of 16-bit products go through `part`, to be added in float32. */
template <class Real>
sure_status add_to_weight(sure_context *ctx, const tile_loop<Real> &loop, const sure_tensor &sums,
                          const sure_tensor &part) {
  const bool adds = !loop.is_first();
  SURE_TRY(multiply(ctx, loop.weight_matrices(part.data ? part : sums), loop.result_matrices(),
                    loop.column_matrices(), adds && !part.data));
  return for_each(ctx, part.data ? sure_numel(&part) : 0, [=] __device__(int64_t i) {
    Real *sum = (Real *)sums.data + i;
    *sum = load<Real>(part, i) + (adds ? *sum : 0);
  });
}

/* A gradient that tiles add to, channels last. Unless wanted it has no data. */
struct gradient_sum {
  sure_tensor result = {}, sums = {};

  sure_status start(sure_context *ctx, const sure_tensor *wanted, sure_dtype dtype) {
    if (!wanted)
      return SURE_OK;
    result = channels_last(wanted);
    return stage_aligned(ctx, result, dtype, &sums);
  }

  sure_status finish(sure_context *ctx) const {
    return sums.data ? sure_unstage(ctx, &result, &sums) : SURE_OK;
  }
};

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_deform_problem *problem,
                        const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  const sure_deform_tensors &given = problem->given;
  const bool is_uniform = grad_output->dtype == given.input->dtype;
  tile_loop<Real> loop(ctx, problem, is_uniform ? product_dtype(*problem) : problem->dtype);
  visit<Real> v = {{}, grads->weight != nullptr, as_5d(grads->offset), as_5d(grads->mask), nullptr};
  const bool needs_grad_cols = v.wants_slopes() || grads->input;
  sure_tensor weight = {}, weight_part = {};
  gradient_sum grad_input, grad_weight;
  double *bias_sums = nullptr;
  SURE_TRY(loop.allocate(true));
  if (v.wants_slopes() || v.writes_columns)
    SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &v.input));
  if (needs_grad_cols)
    SURE_TRY(pack_channels_last(ctx, given.weight, loop.dtype, &weight));
  SURE_TRY(grad_input.start(ctx, grads->input, problem->dtype));
  SURE_TRY(
      grad_weight.start(ctx, grads->weight, loop.has_one_tile() ? loop.dtype : problem->dtype));
  if (grads->weight && grad_weight.sums.dtype != loop.dtype)
    SURE_TRY(sure_scratch_tensor(ctx, loop.dtype, given.weight->ndim, grad_weight.sums.shape,
                                 &weight_part));
  if (grads->bias && !loop.has_one_tile())
    SURE_TRY(scratch(ctx, &bias_sums, problem->filters));
  if (grads->input)
    SURE_TRY(sure_zero(ctx, &grad_input.sums));
  if (!ctx->deterministic)
    v.grad_input = (Real *)grad_input.sums.data;

  const gradient_reader<Real> reader = {loop.results, as_5d(grad_output)};
  const tile<Real> &t = loop.current;
  while (loop.advance()) {
    SURE_TRY(for_each_result(ctx, t, reader.grad_output, reader));
    if (grads->bias)
      SURE_TRY(add_to_bias(ctx, loop, bias_sums, *grads->bias));
    if (needs_grad_cols)
      SURE_TRY(multiply(ctx, loop.column_matrices(), transposed(loop.result_matrices()),
                        loop.weight_matrices(weight), false));
    if (grads->input && ctx->deterministic)
      SURE_TRY(col2im_sorted(ctx, t, (Real *)grad_input.sums.data, sure_numel(given.input)));
    if (v.input.data || v.grad_input)
      SURE_TRY(visit_corners<true>(ctx, t, v));
    if (grads->weight)
      SURE_TRY(add_to_weight(ctx, loop, grad_weight.sums, weight_part));
  }
  SURE_TRY(grad_input.finish(ctx));
  return grad_weight.finish(ctx);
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
