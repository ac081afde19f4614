/* The checks of the pooling family. */
#include "ops/pooling/check.h"

#include "check/shapes.h"
#include "check/values.h"

/* `t` is NULL, or a vector of `length` floats, which becomes `view`. */
static sure_status check_vector(sure_context *ctx, const char *name, const sure_tensor *t,
                                int64_t length, const char *owner_name, const sure_tensor *owner,
                                sure_tensor *view) {
  if (!t)
    return SURE_OK;
  SURE_TRY(sure_check_companion(ctx, name, t, owner_name, owner, 1, &length));
  *view = *t;
  return SURE_OK;
}

sure_status sure_mlp_check_linear(sure_context *ctx, const sure_tensor *input,
                                  const sure_tensor *weight, const sure_tensor *bias,
                                  sure_mlp_layer *layer) {
  SURE_TRY(sure_check_input(ctx, "input", input, 2, SURE_FLOATS));
  if (input->shape[1] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{input} has shape %s; expected at least one channel",
                     sure_shape_text(input).text);
  layer->input = *input;
  layer->rows = input->shape[0];
  layer->in_channels = layer->out_channels = input->shape[1];
  if (weight) {
    SURE_TRY(sure_check_precision(ctx, "weight", weight, "input", input));
    if (weight->ndim != 2 || weight->shape[0] == 0 || weight->shape[1] != input->shape[1])
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{weight} has shape %s, but {input} has %s; expected (C, %" PRId64
                       "), with C at least 1",
                       sure_shape_text(weight).text, sure_shape_text(input).text, input->shape[1]);
    layer->weight = *weight;
    layer->out_channels = weight->shape[0];
  } else if (bias) {
    return sure_fail(ctx, SURE_BAD_VALUE, "{bias} was given without {weight}; expected both");
  }
  layer->words = sure_ceil_div(layer->out_channels, SURE_WINNERS_PER_WORD);
  return check_vector(ctx, "bias", bias, layer->out_channels, "weight", weight, &layer->bias);
}

sure_status sure_mlp_check_norm(sure_context *ctx, bool normalize, const sure_tensor *mean,
                                const sure_tensor *variance, const sure_tensor *norm_weight,
                                const sure_tensor *norm_bias, sure_mlp_layer *layer) {
  if (!mean != !variance)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "only one of {mean} and {variance} was given; expected both or neither");
  const struct {
    const char *name;
    const sure_tensor *given;
    sure_tensor *view;
  } vectors[] = {{"mean", mean, &layer->mean},
                 {"variance", variance, &layer->variance},
                 {"norm_weight", norm_weight, &layer->norm_weight},
                 {"norm_bias", norm_bias, &layer->norm_bias}};
  for (int i = 0; i < SURE_COUNT_OF(vectors); i++) {
    if (vectors[i].given && !normalize)
      return sure_fail(ctx, SURE_BAD_VALUE, "{%s} was given, but batch norm is off",
                       vectors[i].name);
    SURE_TRY(check_vector(ctx, vectors[i].name, vectors[i].given, layer->in_channels, "input",
                          &layer->input, vectors[i].view));
  }
  if (!(layer->eps >= 0))
    return sure_fail(ctx, SURE_BAD_VALUE, "{eps} is %g; it must be at least 0", layer->eps);
  return sure_check_number(ctx, "negative_slope", layer->negative_slope);
}

sure_status sure_mlp_check_index(sure_context *ctx, const sure_tensor *index, int64_t groups,
                                 const char *owner, sure_mlp_layer *layer) {
  SURE_TRY(sure_check_input(ctx, "index", index, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "index", index, 1, &layer->rows));
  const sure_index_rule rule = {
      .greatest = groups - 1, .owner = owner, .amount = groups, .unit = " groups"};
  /* A GPU sorts in any case, and would have to wait for the summary. */
  sure_index_summary summary = {0, -1, false};
  SURE_TRY(sure_snapshot_indices(ctx, "index", index, &rule, SURE_I64, &layer->index,
                                 ctx->backend ? NULL : &summary));
  layer->groups = groups;
  layer->index_is_sorted = summary.sorted;
  return SURE_OK;
}
