/* Pairwise box IoU and its gradients: checks, then one dispatch for each matrix of a batch. */
#include "ops/detect/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/precision.h"
#include "sureops/detect.h"

/* In matrices. The kernel polls within a large one. */
enum { POLL_EVERY = 16 };

static int64_t batch_size(const sure_tensor *pairs) {
  int64_t count = 1;
  for (int d = 0; d < pairs->ndim - 2; d++)
    count *= pairs->shape[d];
  return count;
}

/* The last two axes of `t`, for matrix `number` of the batch of `pairs`, to which `t` broadcasts.
 */
static sure_tensor matrix_of(const sure_tensor *t, const sure_tensor *pairs, int64_t number) {
  sure_tensor matrix = *t;
  int64_t offset = 0;
  for (int back = 3; back <= t->ndim; back++) {
    const int64_t size = pairs->shape[pairs->ndim - back];
    offset += t->shape[t->ndim - back] == 1 ? 0 : number % size * t->stride[t->ndim - back];
    number /= size;
  }
  matrix.data = (char *)t->data + offset * sure_dtype_size(t->dtype);
  matrix.ndim = 2;
  for (int d = 0; d < 2; d++) {
    matrix.shape[d] = t->shape[t->ndim - 2 + d];
    matrix.stride[d] = t->stride[t->ndim - 2 + d];
  }
  return matrix;
}

/* Memory may run out part of the way through a batch, and the caller's `out` must then be
 * unchanged. */
static sure_status stage_batch(sure_context *ctx, const sure_tensor *out, bool is_new,
                               sure_dtype real, sure_tensor *staged) {
  return is_new || out->ndim == 2 ? sure_stage(ctx, out, real, staged)
                                  : sure_scratch_tensor(ctx, real, out->ndim, out->shape, staged);
}

sure_status sure_box_iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                         sure_tensor *out) {
  SURE_BEGIN(ctx, "box_iou");
  sure_tensor pairs, staged;
  SURE_TRY(sure_check_box_batches(ctx, boxes1, boxes2, &pairs));
  const sure_dtype real = sure_working_dtype(boxes1->dtype);
  const bool is_new = sure_is_new(out);
  SURE_TRY(sure_output(ctx, "out", out, real, pairs.ndim, pairs.shape));
  if (sure_numel(out) == 0)
    return SURE_OK;
  SURE_TRY(stage_batch(ctx, out, is_new, real, &staged));
  for (int64_t i = 0; i < batch_size(&pairs); i++) {
    SURE_SCRATCH_SCOPE(ctx);
    const sure_tensor a = matrix_of(boxes1, &pairs, i), b = matrix_of(boxes2, &pairs, i);
    const sure_tensor result = matrix_of(&staged, &pairs, i);
    SURE_TRY(i % POLL_EVERY == POLL_EVERY - 1 ? sure_poll(ctx) : SURE_OK);
    SURE_TRY(SURE_KERNELS(ctx, boxes, real)->iou(ctx, &a, &b, &result));
  }
  return sure_unstage(ctx, out, &staged);
}

/* The gradient of `own`. IoU is symmetric, so one kernel serves both arguments. */
static sure_status iou_gradient(sure_context *ctx, sure_dtype real, const sure_tensor *own,
                                const sure_tensor *others, const sure_tensor *grad,
                                const sure_tensor *out, bool is_new) {
  if (!out)
    return SURE_OK;
  if (sure_numel(grad) == 0)
    return sure_zero(ctx, out);
  sure_tensor staged;
  SURE_TRY(stage_batch(ctx, out, is_new, real, &staged));
  for (int64_t i = 0; i < batch_size(grad); i++) {
    SURE_SCRATCH_SCOPE(ctx);
    const sure_tensor a = matrix_of(own, grad, i), b = matrix_of(others, grad, i);
    const sure_tensor seed = matrix_of(grad, grad, i), result = matrix_of(&staged, grad, i);
    SURE_TRY(i % POLL_EVERY == POLL_EVERY - 1 ? sure_poll(ctx) : SURE_OK);
    SURE_TRY(SURE_KERNELS(ctx, boxes, real)->iou_backward(ctx, &a, &b, &seed, &result));
  }
  return sure_unstage(ctx, out, &staged);
}

/* A gradient has the batch axes of `pairs`, and then the other axes of its boxes. */
static sure_status gradient_output(sure_context *ctx, const char *name, const sure_tensor *boxes,
                                   sure_tensor pairs, sure_tensor *out) {
  const int axes = (int)sure_min(boxes->ndim, 2), batch_axes = pairs.ndim - 2;
  for (int d = 0; d < axes; d++)
    pairs.shape[batch_axes + d] = boxes->shape[boxes->ndim - axes + d];
  return out ? sure_output(ctx, name, out, boxes->dtype, batch_axes + axes, pairs.shape) : SURE_OK;
}

sure_status sure_box_iou_backward(sure_context *ctx, const sure_tensor *boxes1,
                                  const sure_tensor *boxes2, const sure_tensor *grad,
                                  sure_tensor *grad_boxes1, sure_tensor *grad_boxes2) {
  SURE_BEGIN(ctx, "box_iou_backward");
  sure_tensor pairs;
  SURE_TRY(sure_check_box_batches(ctx, boxes1, boxes2, &pairs));
  SURE_TRY(sure_check_input(ctx, "grad", grad, pairs.ndim, SURE_FLOATS));
  SURE_TRY(sure_check_shape(ctx, "grad", grad, pairs.ndim, pairs.shape));
  const bool are_new = sure_is_new(grad_boxes1) && sure_is_new(grad_boxes2);
  SURE_TRY(gradient_output(ctx, "grad_boxes1", boxes1, pairs, grad_boxes1));
  SURE_TRY(gradient_output(ctx, "grad_boxes2", boxes2, pairs, grad_boxes2));

  sure_tensor transposed = *grad;
  for (int d = 0; d < 2; d++) {
    transposed.shape[pairs.ndim - 2 + d] = grad->shape[pairs.ndim - 1 - d];
    transposed.stride[pairs.ndim - 2 + d] = grad->stride[pairs.ndim - 1 - d];
  }
  const sure_dtype real = sure_working_dtype(boxes1->dtype);
  SURE_TRY(iou_gradient(ctx, real, boxes1, boxes2, grad, grad_boxes1, are_new));
  return iou_gradient(ctx, real, boxes2, boxes1, &transposed, grad_boxes2, are_new);
}
