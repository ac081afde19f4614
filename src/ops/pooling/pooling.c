/* The entry points of sureops/pooling.h. Each checks its arguments, allocates its results, and
 * calls the kernels on contiguous tensors of the working dtype. */
#include "check/shapes.h"
#include "ops/pooling/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static sure_status pack_floats(sure_context *ctx, sure_mlp_layer *layer, sure_dtype dtype) {
  sure_tensor *floats[] = {&layer->input,     &layer->mean,   &layer->variance, &layer->norm_weight,
                           &layer->norm_bias, &layer->weight, &layer->bias};
  for (int i = 0; i < SURE_COUNT_OF(floats); i++)
    if (floats[i]->dtype)
      SURE_TRY(sure_pack(ctx, floats[i], dtype, floats[i]));
  return SURE_OK;
}

/* A result of the caller, which may be NULL, and the contiguous tensor that a kernel writes. */
typedef struct {
  const char *name;
  sure_tensor *given;
  sure_dtype dtype;
  int ndim;
  int64_t shape[2];
  sure_tensor *staged;
} result;

static sure_status stage_results(sure_context *ctx, const result *results, int64_t count) {
  for (const result *r = results; r < results + count; r++)
    if (r->given)
      SURE_TRY(sure_output(ctx, r->name, r->given, r->dtype, r->ndim, r->shape));
  for (const result *r = results; r < results + count; r++) {
    const sure_dtype dtype = r->dtype == SURE_I64 ? SURE_I64 : sure_working_dtype(r->dtype);
    if (r->given)
      SURE_TRY(sure_stage(ctx, r->given, dtype, r->staged));
  }
  return SURE_OK;
}

static sure_status unstage_results(sure_context *ctx, const result *results, int64_t count) {
  for (const result *r = results; r < results + count; r++)
    if (r->given)
      SURE_TRY(sure_unstage(ctx, r->given, r->staged));
  return SURE_OK;
}

sure_status sure_shared_mlp_layer(sure_context *ctx, const sure_tensor *input, bool normalize,
                                  const sure_tensor *mean, const sure_tensor *variance,
                                  const sure_tensor *norm_weight, const sure_tensor *norm_bias,
                                  double eps, double negative_slope, const sure_tensor *weight,
                                  const sure_tensor *bias, const sure_tensor *index,
                                  const int64_t *dim_size, bool zero_ties, sure_tensor *out,
                                  sure_tensor *out_mean, sure_tensor *out_variance,
                                  sure_tensor *winners, sure_tensor *counts) {
  SURE_BEGIN(ctx, "shared_mlp_layer");
  sure_mlp_layer layer = {.eps = eps, .negative_slope = negative_slope, .zero_ties = zero_ties};
  SURE_TRY(sure_mlp_check_linear(ctx, input, weight, bias, &layer));
  SURE_TRY(sure_mlp_check_norm(ctx, normalize, mean, variance, norm_weight, norm_bias, &layer));
  if (!index != !dim_size)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "only one of {index} and {dim_size} was given; expected both or neither");
  if (index) {
    SURE_TRY(sure_check_at_least(ctx, "dim_size", *dim_size, 0));
    SURE_TRY(sure_mlp_check_index(ctx, index, *dim_size, "{dim_size} gives", &layer));
    if (layer.groups > layer.rows)
      sure_blame_size(ctx, "{dim_size}", layer.groups);
  }

  const sure_dtype dtype = sure_working_dtype(input->dtype);
  const int64_t normalized = normalize ? layer.in_channels : 0, channels = layer.out_channels;
  sure_mlp_results staged;
  sure_tensor used_mean, used_variance;
  const result results[] = {
      {"out", out, input->dtype, 2, {index ? layer.groups : layer.rows, channels}, &staged.out},
      {"out_mean", out_mean, dtype, 1, {normalized}, &used_mean},
      {"out_variance", out_variance, dtype, 1, {normalized}, &used_variance},
      {"winners", winners, SURE_I64, 2, {index ? layer.rows : 0, layer.words}, &staged.winners},
      {"counts", counts, dtype, 2, {layer.groups, channels}, &staged.counts},
  };
  for (int i = 0; i < SURE_COUNT_OF(results); i++)
    if (!results[i].given)
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", results[i].name);
  SURE_TRY(stage_results(ctx, results, SURE_COUNT_OF(results)));
  SURE_TRY(pack_floats(ctx, &layer, dtype));

  /* The statistics reach the caller last, so that a failed allocation changes no result. */
  const sure_pooling_kernels *kernels = SURE_KERNELS(ctx, pooling, dtype);
  if (normalize && !mean) {
    SURE_TRY(sure_scratch_tensor(ctx, dtype, 1, &normalized, &layer.mean));
    SURE_TRY(sure_scratch_tensor(ctx, dtype, 1, &normalized, &layer.variance));
    SURE_TRY(kernels->moments(ctx, &layer));
  }
  SURE_TRY(kernels->forward(ctx, &layer, &staged));
  if (normalize) {
    SURE_TRY(sure_copy(ctx, &used_mean, &layer.mean));
    SURE_TRY(sure_copy(ctx, &used_variance, &layer.variance));
  }
  return unstage_results(ctx, results, SURE_COUNT_OF(results));
}

/* Checks the gradient of the result, and what the forward pass recorded of its pooling. */
static sure_status check_forward_results(sure_context *ctx, const sure_tensor *grad_output,
                                         const sure_tensor *index, const sure_tensor *winners,
                                         const sure_tensor *counts, sure_mlp_layer *layer) {
  SURE_TRY(sure_check_input(ctx, "grad_output", grad_output, 2, SURE_FLOATS));
  const int64_t shape[] = {index ? grad_output->shape[0] : layer->rows, layer->out_channels};
  SURE_TRY(sure_check_companion(ctx, "grad_output", grad_output, "input", &layer->input, 2, shape));
  if (!index)
    return SURE_OK;
  SURE_TRY(sure_check_input(ctx, "winners", winners, 2, SURE_ONLY(SURE_I64)));
  SURE_TRY(sure_check_shape(ctx, "winners", winners, 2, (int64_t[]){layer->rows, layer->words}));
  SURE_TRY(sure_check_companion(ctx, "counts", counts, "grad_output", grad_output, 2, shape));
  return sure_mlp_check_index(ctx, index, shape[0], "{grad_output} has", layer);
}

sure_status sure_shared_mlp_layer_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *input,
    const sure_tensor *mean, const sure_tensor *variance, bool batch_statistics,
    const sure_tensor *norm_weight, const sure_tensor *norm_bias, double eps, double negative_slope,
    const sure_tensor *weight, const sure_tensor *index, const sure_tensor *winners,
    const sure_tensor *counts, sure_tensor *grad_input, sure_tensor *grad_norm_weight,
    sure_tensor *grad_norm_bias, sure_tensor *grad_weight, sure_tensor *grad_bias) {
  SURE_BEGIN(ctx, "shared_mlp_layer_backward");
  sure_mlp_layer layer = {
      .eps = eps, .negative_slope = negative_slope, .batch_statistics = mean && batch_statistics};
  SURE_TRY(sure_mlp_check_linear(ctx, input, weight, NULL, &layer));
  SURE_TRY(sure_mlp_check_norm(ctx, mean, mean, variance, norm_weight, norm_bias, &layer));
  SURE_TRY(check_forward_results(ctx, grad_output, index, winners, counts, &layer));

  /* The parameters of a stage that is absent have no elements. */
  const sure_dtype dtype = sure_working_dtype(input->dtype);
  const int64_t normalized = mean ? layer.in_channels : 0, mapped = weight ? layer.out_channels : 0;
  sure_mlp_gradients grads = {0};
  const result results[] = {
      {"grad_input", grad_input, input->dtype, 2, {layer.rows, layer.in_channels}, &grads.input},
      {"grad_norm_weight", grad_norm_weight, dtype, 1, {normalized}, &grads.norm_weight},
      {"grad_norm_bias", grad_norm_bias, dtype, 1, {normalized}, &grads.norm_bias},
      {"grad_weight", grad_weight, dtype, 2, {mapped, layer.in_channels}, &grads.weight},
      {"grad_bias", grad_bias, dtype, 1, {mapped}, &grads.bias},
  };
  SURE_TRY(stage_results(ctx, results, SURE_COUNT_OF(results)));
  SURE_TRY(pack_floats(ctx, &layer, dtype));
  sure_mlp_results saved = {0};
  SURE_TRY(sure_pack(ctx, grad_output, dtype, &saved.out));
  if (index) {
    SURE_TRY(sure_pack(ctx, winners, SURE_I64, &saved.winners));
    SURE_TRY(sure_pack(ctx, counts, dtype, &saved.counts));
  }
  sure_mlp_gradients wanted = grads;
  if (!mean)
    wanted.norm_weight = wanted.norm_bias = (sure_tensor){0};
  if (!weight)
    wanted.weight = wanted.bias = (sure_tensor){0};
  SURE_TRY(SURE_KERNELS(ctx, pooling, dtype)->backward(ctx, &layer, &saved, &wanted));
  return unstage_results(ctx, results, SURE_COUNT_OF(results));
}
