/* Each tile's samples are written out as columns, which go into a matrix product. Tiles are as
 * large as they can be with scratch memory under three times the input plus 32 MiB. */
#include "ops/deform/cuda/samples.cuh"

namespace sure::deform {
namespace {

constexpr int64_t ALLOWANCE = 30 << 20, LEAST_TILE_BYTES = 4 << 20, MOST_TILE_BYTES = 256 << 20;

/* A tensor of the result's size, as 5-D. One that is absent has no data. */
sure_tensor as_video(const sure_tensor *t) {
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

/* A team is at least a sector of memory wide if it can be, and a thread has four channels. */
int team_bits_for(int64_t channels) {
  int bits = 0;
  while ((1 << bits) < WARP && (bits < 3 ? 1 : 4) << bits < channels)
    bits++;
  return bits;
}

template <class Real> class pass {
public:
  tile<Real> current = {};
  Real *results = nullptr; /* [M, rows]: the tile of the result, or of its gradient. */

  pass(sure_context *context, const sure_deform_problem *given) : ctx(context), problem(*given) {
    tile<Real> &t = current;
    t.first_axis = AXES - problem.axes;
    for (int a = 0; a < AXES; a++)
      t.axis[a] =
          a < t.first_axis ? sure_deform_axis{1, 1, 1, 1, 0, 1} : problem.axis[a - t.first_axis];
    t.rim_inside = problem.rim == SURE_RIM_INSIDE;
    t.channels = problem.channels;
    t.offset_groups = problem.offset_groups;
    t.taps = problem.taps;
    t.group_channels = problem.channels / problem.groups;
    t.sample_channels = (int)(problem.channels / problem.offset_groups);
    t.team_bits = team_bits_for(t.sample_channels);
    for (int e = 0; e < CORNERS; e++)
      t.corner_step[e] =
          (((e >> 2) * t.axis[1].size + (e >> 1 & 1)) * t.axis[2].size + (e & 1)) * t.channels;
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
    int64_t bytes = sure_min(sure_max(ALLOWANCE + spare, LEAST_TILE_BYTES), MOST_TILE_BYTES);
    if (ctx->memory_limit > 0)
      bytes = sure_min(bytes, ctx->memory_limit);
    most_rows =
        sure_ceil_div(all_rows(), sure_ceil_div(all_rows(), sure_max(bytes / row_bytes, 1)));
    SURE_TRY(scratch(ctx, &current.samples, most_rows * samples));
    SURE_TRY(scratch(ctx, &current.columns, most_rows * problem.channels * problem.taps));
    return scratch(ctx, &results, most_rows * problem.filters);
  }

  /* Moves to the first tile or the next; false after the last. */
  bool advance() {
    current.first_row += current.rows;
    current.rows = sure_min(most_rows, all_rows() - current.first_row);
    return current.rows > 0;
  }

  sure_status locate_samples() const {
    return locate(ctx, current, as_video(problem.given.offset), as_video(problem.given.mask));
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
  int64_t most_rows = 0;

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

/* A thread moves this many filters of one row, to repay the divisions that find its place. */
constexpr int FILTER_RUN = 8;

/* Runs body(filter, its element in `results`, its element in `maps`) over a tile. */
template <class Real, class Body>
sure_status for_each_result(sure_context *ctx, const tile<Real> &t, const sure_tensor &maps,
                            const Body &body) {
  const int64_t filters = maps.shape[1];
  return for_each(ctx, sure_ceil_div(filters, FILTER_RUN) * t.rows, [=] __device__(int64_t i) {
    const int64_t row = i % t.rows, first = i / t.rows * FILTER_RUN;
    const place at = t.place_of(row);
    for (int64_t m = first; m < sure_min(first + FILTER_RUN, filters); m++)
      body(m, m * t.rows + row, at.in(maps, m));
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
  sure_tensor input, weight;
  pass<Real> p(ctx, problem);
  SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &input));
  SURE_TRY(pack_channels_last(ctx, given.weight, problem->dtype, &weight));
  SURE_TRY(p.allocate(false));
  const result_writer<Real> writer = {p.results, given.bias ? *given.bias : sure_tensor{},
                                      as_video(out)};
  while (p.advance()) {
    SURE_TRY(p.locate_samples());
    SURE_TRY(fill_columns(ctx, p.current, input));
    SURE_TRY(multiply(ctx, p.result_matrices(), p.weight_matrices(weight),
                      transposed(p.column_matrices()), false));
    SURE_TRY(for_each_result(ctx, p.current, writer.out, writer));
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
struct running_sum {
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
sure_status spread(sure_context *ctx, const tile<Real> &t, const sure_tensor &grad) {
  return ctx->deterministic ? spread_in_order(ctx, t, (Real *)grad.data, sure_numel(&grad))
                            : spread_atomically(ctx, t, (Real *)grad.data);
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_deform_problem *problem,
                        const sure_tensor *grad_output, const sure_deform_tensors *grads) {
  const sure_deform_tensors &given = problem->given;
  const bool wants_slopes = grads->offset || grads->mask;
  const bool traces_back = wants_slopes || grads->input;
  sure_tensor input = {}, weight = {};
  running_sum grad_input, grad_weight, grad_bias;
  pass<Real> p(ctx, problem);
  if (wants_slopes || grads->weight)
    SURE_TRY(pack_channels_last(ctx, given.input, given.input->dtype, &input));
  if (traces_back)
    SURE_TRY(pack_channels_last(ctx, given.weight, problem->dtype, &weight));
  SURE_TRY(p.allocate(true));
  SURE_TRY(grad_input.start(ctx, grads->input, problem->dtype));
  SURE_TRY(grad_weight.start(ctx, grads->weight, problem->dtype));
  SURE_TRY(grad_bias.start(ctx, grads->bias, SURE_F64));

  const gradient_reader<Real> reader = {p.results, as_video(grad_output)};
  const tile<Real> &t = p.current;
  while (p.advance()) {
    SURE_TRY(for_each_result(ctx, t, reader.grad_output, reader));
    if (grads->bias)
      SURE_TRY(
          add_to_bias(ctx, p.results, problem->filters, t.rows, (double *)grad_bias.sums.data));
    if (traces_back || grads->weight)
      SURE_TRY(p.locate_samples());
    if (grads->weight) {
      SURE_TRY(fill_columns(ctx, t, input));
      SURE_TRY(multiply(ctx, p.weight_matrices(grad_weight.sums), p.result_matrices(),
                        p.column_matrices(), true));
    }
    if (traces_back)
      SURE_TRY(multiply(ctx, p.column_matrices(), transposed(p.result_matrices()),
                        p.weight_matrices(weight), false));
    if (wants_slopes)
      SURE_TRY(write_slopes(ctx, t, input, as_video(grads->offset), as_video(grads->mask)));
    if (grads->input)
      SURE_TRY(spread(ctx, t, grad_input.sums));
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
SURE_CUDA_KERNELS(deform, kernels, "deform_conv deform_conv_backward");

} // namespace
} // namespace sure::deform
