/* The entry points of the focal loss, with their checks. Both kinds of target share one kernel. */
#include <math.h>

#include "check/shapes.h"
#include "check/values.h"
#include "ops/regions/kernels.h"
#include "runtime/copy.h"
#include "runtime/precision.h"

static sure_status check_settings(sure_context *ctx, const sure_tensor *inputs, double alpha,
                                  double gamma, sure_loss_reduction reduction,
                                  sure_focal_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "inputs", inputs, SURE_ANY_RANK, SURE_FLOATS));
  if (!isfinite(alpha))
    return sure_fail(ctx, SURE_BAD_VALUE, "{alpha} is %g; it must be finite", alpha);
  if (!isfinite(gamma) || gamma < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{gamma} is %g; it must be finite and at least 0", gamma);
  SURE_TRY(sure_check_enum(ctx, "reduction", (int)reduction, SURE_LOSS_REDUCTION_MEAN + 1));
  const double mean = sure_numel(inputs) ? 1 / (double)sure_numel(inputs) : (double)NAN;
  *problem = (sure_focal_problem){.inputs = *inputs,
                                  .positive_factor = alpha < 0 ? 1 : alpha,
                                  .negative_factor = alpha < 0 ? 1 : 1 - alpha,
                                  .gamma = gamma,
                                  .reduces = reduction != SURE_LOSS_REDUCTION_NONE,
                                  .scale = reduction == SURE_LOSS_REDUCTION_MEAN ? mean : 1};
  return SURE_OK;
}

static sure_status check_dense_targets(sure_context *ctx, const sure_tensor *targets,
                                       sure_focal_problem *p) {
  SURE_TRY(
      sure_check_input(ctx, "targets", targets, SURE_ANY_RANK, SURE_REALS | SURE_ONLY(SURE_BOOL)));
  if (!sure_has_shape(targets, p->inputs.ndim, p->inputs.shape))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{targets} has shape %s, but {inputs} has shape %s; they must match",
                     sure_shape_text(targets).text, sure_shape_text(&p->inputs).text);
  p->targets = *targets;
  p->targets.dtype = targets->dtype == SURE_BOOL ? SURE_U8 : targets->dtype;
  return SURE_OK;
}

static sure_status check_classes(sure_context *ctx, const sure_tensor *targets,
                                 const sure_tensor *weight, int64_t first_class,
                                 sure_focal_problem *p) {
  SURE_TRY(sure_check_input(ctx, "targets", targets, SURE_ANY_RANK, SURE_INDICES));
  if (p->inputs.ndim != 2 || !sure_has_shape(targets, 1, p->inputs.shape))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{inputs} has shape %s and {targets} has shape %s; expected (n, C) and (n,)",
                     sure_shape_text(&p->inputs).text, sure_shape_text(targets).text);
  if (first_class != 0 && first_class != 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{first_class} is %" PRId64 "; expected 0 or 1",
                     first_class);
  const int64_t classes = p->inputs.shape[1];
  sure_index_rule rule = {.least = INT64_MIN,
                          .greatest = classes,
                          .owner = "{inputs} has",
                          .amount = classes,
                          .unit = " classes"};
  if (weight) {
    SURE_TRY(sure_check_input(ctx, "weight", weight, SURE_ANY_RANK, SURE_FLOATS));
    SURE_TRY(sure_check_shape(ctx, "weight", weight, 1, &classes));
    SURE_TRY(sure_pack(ctx, weight, sure_working_dtype(p->inputs.dtype), &p->weight));
    rule.least = first_class;
    rule.greatest = first_class + classes - 1;
    rule.owner = "{weight} has";
  }
  p->has_classes = true;
  p->first_class = first_class;
  return sure_snapshot_indices(ctx, "targets", targets, &rule, SURE_I64, &p->targets, NULL);
}

static sure_status pack_inputs(sure_context *ctx, sure_focal_problem *p) {
  SURE_TRY(sure_pack(ctx, &p->inputs, p->inputs.dtype, &p->inputs));
  return sure_pack(ctx, &p->targets, p->targets.dtype, &p->targets);
}

static sure_status forward(sure_context *ctx, sure_focal_problem *p, sure_tensor *out) {
  const sure_dtype dtype = p->inputs.dtype;
  SURE_TRY(sure_output(ctx, "out", out, dtype, p->reduces ? 0 : p->inputs.ndim, p->inputs.shape));
  if (sure_numel(&p->inputs) == 0) {
    double total = 0 * p->scale;
    const sure_tensor number = sure_view(&total, SURE_F64, 0, p->inputs.shape);
    return p->reduces ? sure_copy(ctx, out, &number) : SURE_OK;
  }
  sure_tensor staged;
  SURE_TRY(pack_inputs(ctx, p));
  SURE_TRY(sure_stage(ctx, out, dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, focal_loss, sure_working_dtype(dtype))->forward(ctx, p, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* The gradient of a sum or mean taken afterwards is one number, broadcast. */
static sure_status pack_grad_output(sure_context *ctx, const sure_tensor *t, sure_tensor *packed) {
  bool varies = false;
  for (int d = 0; d < t->ndim; d++)
    varies |= t->shape[d] > 1 && t->stride[d] != 0;
  *packed = *t;
  packed->ndim = varies ? t->ndim : 0;
  return sure_pack(ctx, packed, t->dtype, packed);
}

static sure_status backward(sure_context *ctx, sure_focal_problem *p,
                            const sure_tensor *grad_output, sure_tensor *grad_inputs,
                            sure_tensor *grad_targets) {
  const sure_dtype dtype = p->inputs.dtype;
  const int ndim = p->inputs.ndim;
  SURE_TRY(sure_check_input(ctx, "grad_output", grad_output, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(
      sure_check_shape(ctx, "grad_output", grad_output, p->reduces ? 0 : ndim, p->inputs.shape));
  if (grad_inputs || p->has_classes)
    SURE_TRY(sure_output(ctx, "grad_inputs", grad_inputs, dtype, ndim, p->inputs.shape));
  if (grad_targets)
    SURE_TRY(
        sure_output(ctx, "grad_targets", grad_targets, p->targets.dtype, ndim, p->inputs.shape));
  if (sure_numel(&p->inputs) == 0)
    return SURE_OK;

  sure_focal_gradients g = {0};
  SURE_TRY(pack_inputs(ctx, p));
  SURE_TRY(pack_grad_output(ctx, grad_output, &g.grad_output));
  SURE_TRY(grad_inputs ? sure_stage(ctx, grad_inputs, dtype, &g.inputs) : SURE_OK);
  SURE_TRY(grad_targets ? sure_stage(ctx, grad_targets, p->targets.dtype, &g.targets) : SURE_OK);
  SURE_TRY(SURE_KERNELS(ctx, focal_loss, sure_working_dtype(dtype))->backward(ctx, p, &g));
  SURE_TRY(grad_inputs ? sure_unstage(ctx, grad_inputs, &g.inputs) : SURE_OK);
  return grad_targets ? sure_unstage(ctx, grad_targets, &g.targets) : SURE_OK;
}

sure_status sure_sigmoid_focal_loss(sure_context *ctx, const sure_tensor *inputs,
                                    const sure_tensor *targets, double alpha, double gamma,
                                    sure_loss_reduction reduction, sure_tensor *out) {
  SURE_BEGIN(ctx, "sigmoid_focal_loss");
  sure_focal_problem problem;
  SURE_TRY(check_settings(ctx, inputs, alpha, gamma, reduction, &problem));
  SURE_TRY(check_dense_targets(ctx, targets, &problem));
  return forward(ctx, &problem, out);
}

sure_status sure_sigmoid_focal_loss_backward(sure_context *ctx, const sure_tensor *inputs,
                                             const sure_tensor *targets, double alpha, double gamma,
                                             sure_loss_reduction reduction,
                                             const sure_tensor *grad_output,
                                             sure_tensor *grad_inputs, sure_tensor *grad_targets) {
  SURE_BEGIN(ctx, "sigmoid_focal_loss_backward");
  sure_focal_problem problem;
  SURE_TRY(check_settings(ctx, inputs, alpha, gamma, reduction, &problem));
  SURE_TRY(check_dense_targets(ctx, targets, &problem));
  if (grad_targets && !sure_dtype_in(targets->dtype, SURE_FLOATS))
    return sure_fail(ctx, SURE_BAD_DTYPE, "{targets} has dtype %s, and so has no gradient",
                     sure_dtype_name(targets->dtype));
  return backward(ctx, &problem, grad_output, grad_inputs, grad_targets);
}

sure_status sure_class_focal_loss(sure_context *ctx, const sure_tensor *inputs,
                                  const sure_tensor *targets, const sure_tensor *weight,
                                  double alpha, double gamma, int64_t first_class,
                                  sure_loss_reduction reduction, sure_tensor *out) {
  SURE_BEGIN(ctx, "class_focal_loss");
  sure_focal_problem problem;
  SURE_TRY(check_settings(ctx, inputs, alpha, gamma, reduction, &problem));
  SURE_TRY(check_classes(ctx, targets, weight, first_class, &problem));
  return forward(ctx, &problem, out);
}

sure_status sure_class_focal_loss_backward(sure_context *ctx, const sure_tensor *inputs,
                                           const sure_tensor *targets, const sure_tensor *weight,
                                           double alpha, double gamma, int64_t first_class,
                                           sure_loss_reduction reduction,
                                           const sure_tensor *grad_output,
                                           sure_tensor *grad_inputs) {
  SURE_BEGIN(ctx, "class_focal_loss_backward");
  sure_focal_problem problem;
  SURE_TRY(check_settings(ctx, inputs, alpha, gamma, reduction, &problem));
  SURE_TRY(check_classes(ctx, targets, weight, first_class, &problem));
  return backward(ctx, &problem, grad_output, grad_inputs, NULL);
}
