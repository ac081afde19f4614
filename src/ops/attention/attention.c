/* The entry points of sureops/attention.h. Each checks its arguments, allocates its results and
 * calls one kernel. */
#include "sureops/attention.h"

#include "check/shapes.h"
#include "check/values.h"
#include "ops/attention/check.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

enum { VALUE, POINTS, WEIGHTS, OPERANDS };

/* One call of either operator, with its three float inputs in the order above. */
typedef struct {
  sure_attention_problem problem;
  const char *value_name;
  const sure_tensor *inputs[OPERANDS];
  int out_ndim;
  int64_t out_shape[4];
} call;

static const sure_attention_kernels *kernels_for(const sure_context *ctx, const call *c) {
  return SURE_KERNELS(ctx, attention, sure_working_dtype(c->inputs[VALUE]->dtype));
}

static sure_status begin_attention(sure_context *ctx, call *c, const sure_tensor *spatial_shapes,
                                   const sure_tensor *level_start_index) {
  sure_attention_problem *p = &c->problem;
  SURE_TRY(sure_check_attention(ctx, c->inputs[VALUE], spatial_shapes, level_start_index,
                                c->inputs[POINTS], c->inputs[WEIGHTS], p));
  c->value_name = "value";
  c->out_ndim = 3;
  c->out_shape[0] = p->images;
  c->out_shape[1] = p->queries;
  c->out_shape[2] = p->heads * p->channels;
  sure_tensor shapes, starts;
  SURE_TRY(sure_snapshot(ctx, spatial_shapes, SURE_I64, &shapes));
  SURE_TRY(sure_snapshot(ctx, level_start_index, SURE_I64, &starts));
  p->level_shapes = shapes.data;
  p->level_starts = starts.data;
  return kernels_for(ctx, c)->check_levels(ctx, p);
}

static sure_status begin_dcnv3(sure_context *ctx, call *c, const sure_dcnv3_settings *settings) {
  sure_attention_problem *p = &c->problem;
  SURE_TRY(
      sure_check_dcnv3(ctx, c->inputs[VALUE], c->inputs[POINTS], c->inputs[WEIGHTS], settings, p));
  c->value_name = "input";
  c->out_ndim = 4;
  c->out_shape[0] = p->images;
  c->out_shape[1] = p->window[SURE_ATTENTION_Y].out_size;
  c->out_shape[2] = p->window[SURE_ATTENTION_X].out_size;
  c->out_shape[3] = p->heads * p->channels;
  return SURE_OK;
}

/* Whether nothing is sampled, so that every result is 0. */
static bool is_empty(const call *c) {
  return sure_numel(c->inputs[VALUE]) == 0 || sure_numel(c->inputs[WEIGHTS]) == 0;
}

static sure_status pack_inputs(sure_context *ctx, call *c) {
  sure_tensor *packed[] = {&c->problem.value, &c->problem.points, &c->problem.weights};
  for (int i = 0; i < OPERANDS; i++)
    SURE_TRY(sure_pack(ctx, c->inputs[i], c->inputs[i]->dtype, packed[i]));
  return SURE_OK;
}

static sure_status forward(sure_context *ctx, call *c, sure_tensor *out) {
  SURE_TRY(sure_output(ctx, "out", out, c->inputs[VALUE]->dtype, c->out_ndim, c->out_shape));
  if (is_empty(c))
    return sure_zero(ctx, out);
  sure_tensor staged;
  SURE_TRY(pack_inputs(ctx, c));
  SURE_TRY(sure_stage(ctx, out, out->dtype, &staged));
  SURE_TRY(kernels_for(ctx, c)->forward(ctx, &c->problem, &staged));
  return sure_unstage(ctx, out, &staged);
}

static sure_status backward(sure_context *ctx, call *c, const sure_tensor *grad_output,
                            const char *const names[OPERANDS],
                            sure_tensor *const results[OPERANDS]) {
  SURE_TRY(sure_check_precision(ctx, "grad_output", grad_output, c->value_name, c->inputs[VALUE]));
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, c->out_ndim, c->out_shape));
  for (int i = 0; i < OPERANDS; i++) {
    const sure_tensor *input = c->inputs[i];
    if (results[i])
      SURE_TRY(sure_output(ctx, names[i], results[i], input->dtype, input->ndim, input->shape));
  }
  if (is_empty(c)) {
    for (int i = 0; i < OPERANDS; i++)
      SURE_TRY(results[i] ? sure_zero(ctx, results[i]) : SURE_OK);
    return SURE_OK;
  }

  sure_attention_gradients grads = {0};
  sure_tensor *staged[] = {&grads.value, &grads.points, &grads.weights};
  SURE_TRY(pack_inputs(ctx, c));
  SURE_TRY(sure_pack(ctx, grad_output, grad_output->dtype, &grads.grad_output));
  for (int i = 0; i < OPERANDS; i++)
    SURE_TRY(results[i] ? sure_stage(ctx, results[i], results[i]->dtype, staged[i]) : SURE_OK);
  SURE_TRY(kernels_for(ctx, c)->backward(ctx, &c->problem, &grads));
  for (int i = 0; i < OPERANDS; i++)
    SURE_TRY(results[i] ? sure_unstage(ctx, results[i], staged[i]) : SURE_OK);
  return SURE_OK;
}

sure_status sure_ms_deform_attn(sure_context *ctx, const sure_tensor *value,
                                const sure_tensor *spatial_shapes,
                                const sure_tensor *level_start_index,
                                const sure_tensor *sampling_locations,
                                const sure_tensor *attention_weights, sure_tensor *out) {
  SURE_BEGIN(ctx, "ms_deform_attn");
  call c = {.inputs = {value, sampling_locations, attention_weights}};
  SURE_TRY(begin_attention(ctx, &c, spatial_shapes, level_start_index));
  return forward(ctx, &c, out);
}

sure_status sure_ms_deform_attn_backward(
    sure_context *ctx, const sure_tensor *value, const sure_tensor *spatial_shapes,
    const sure_tensor *level_start_index, const sure_tensor *sampling_locations,
    const sure_tensor *attention_weights, const sure_tensor *grad_output, sure_tensor *grad_value,
    sure_tensor *grad_sampling_locations, sure_tensor *grad_attention_weights) {
  SURE_BEGIN(ctx, "ms_deform_attn_backward");
  static const char *const names[] = {"grad_value", "grad_sampling_locations",
                                      "grad_attention_weights"};
  sure_tensor *const results[] = {grad_value, grad_sampling_locations, grad_attention_weights};
  call c = {.inputs = {value, sampling_locations, attention_weights}};
  SURE_TRY(begin_attention(ctx, &c, spatial_shapes, level_start_index));
  return backward(ctx, &c, grad_output, names, results);
}

/* The parameters that both of DCNv3's functions have. */
#define DCNV3_SETTINGS                                                                             \
  {{kernel_size, kernel_size_count},                                                               \
   {stride, stride_count},                                                                         \
   {padding, padding_count},                                                                       \
   {dilation, dilation_count},                                                                     \
   groups,                                                                                         \
   group_channels,                                                                                 \
   offset_scale,                                                                                   \
   remove_center}

sure_status sure_dcnv3(sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
                       const sure_tensor *mask, const int64_t kernel_size[],
                       int64_t kernel_size_count, const int64_t stride[], int64_t stride_count,
                       const int64_t padding[], int64_t padding_count, const int64_t dilation[],
                       int64_t dilation_count, int64_t groups, const int64_t *group_channels,
                       double offset_scale, int64_t remove_center, sure_tensor *out) {
  SURE_BEGIN(ctx, "dcnv3");
  const sure_dcnv3_settings settings = DCNV3_SETTINGS;
  call c = {.inputs = {input, offset, mask}};
  SURE_TRY(begin_dcnv3(ctx, &c, &settings));
  return forward(ctx, &c, out);
}

sure_status
sure_dcnv3_backward(sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
                    const sure_tensor *mask, const int64_t kernel_size[], int64_t kernel_size_count,
                    const int64_t stride[], int64_t stride_count, const int64_t padding[],
                    int64_t padding_count, const int64_t dilation[], int64_t dilation_count,
                    int64_t groups, const int64_t *group_channels, double offset_scale,
                    int64_t remove_center, const sure_tensor *grad_output, sure_tensor *grad_input,
                    sure_tensor *grad_offset, sure_tensor *grad_mask) {
  SURE_BEGIN(ctx, "dcnv3_backward");
  static const char *const names[] = {"grad_input", "grad_offset", "grad_mask"};
  sure_tensor *const results[] = {grad_input, grad_offset, grad_mask};
  const sure_dcnv3_settings settings = DCNV3_SETTINGS;
  call c = {.inputs = {input, offset, mask}};
  SURE_TRY(begin_dcnv3(ctx, &c, &settings));
  return backward(ctx, &c, grad_output, names, results);
}
