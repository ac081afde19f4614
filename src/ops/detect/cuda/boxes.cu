/* Pairwise IoU with its gradient, and the value checks of priors and targets.
 *
 * Forward, a thread owns one column of ROWS_PER_THREAD rows, so stores coalesce. Backward, a
 * warp or a thread owns one row and sums over its columns, without atomics. */
#include "ops/detect/cuda/common.cuh"

namespace sure::detection {
namespace {

constexpr int ROWS_PER_THREAD = 8, MANY_ROWS = 4096;

template <class Real>
sure_status iou_as(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                   void *out) {
  using F = formulas<Real>;
  const int64_t rows = boxes1->shape[0], columns = boxes2->shape[0];
  const quad<Real> *own, *others;
  SURE_TRY(pack_quads<Real>(ctx, *boxes1, &own));
  SURE_TRY(pack_quads<Real>(ctx, *boxes2, &others));
  return for_each(ctx, sure_ceil_div(rows, ROWS_PER_THREAD) * columns, [=] __device__(int64_t i) {
    const int64_t first = i / columns * ROWS_PER_THREAD, column = i % columns;
    const box<Real> b = F::sure_boxes_from(others[column]);
    for (int64_t row = first; row < sure_min(first + ROWS_PER_THREAD, rows); row++) {
      const box<Real> a = F::sure_boxes_from(own[row]);
      ((Real *)out)[row * columns + column] = F::sure_scaled_iou(&a, &b);
    }
  });
}

sure_status iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, iou_as, ctx, boxes1, boxes2, out->data);
}

template <class Real>
sure_status iou_backward_as(sure_context *ctx, const sure_tensor *own_boxes,
                            const sure_tensor *other_boxes, const sure_tensor grad, void *out) {
  using F = formulas<Real>;
  const int64_t rows = grad.shape[0], columns = grad.shape[1];
  const quad<Real> *own, *others;
  SURE_TRY(pack_quads<Real>(ctx, *own_boxes, &own));
  SURE_TRY(pack_quads<Real>(ctx, *other_boxes, &others));
  /* With a transposed `grad`, a thread per row coalesces, if there are enough rows to fill the
   * GPU. */
  const bool column_major = sure_magnitude(grad.stride[0]) < sure_magnitude(grad.stride[1]);
  const bool by_warps = columns >= WARP && !(column_major && rows >= MANY_ROWS);
  return for_each_row(ctx, rows, by_warps, [=] __device__(int64_t row, row_threads threads) {
    const box<Real> a = F::sure_boxes_from(own[row]);
    quad<Real> sum = {};
    for (int64_t j = threads.lane; j < columns; j += threads.size) {
      const box<Real> b = F::sure_boxes_from(others[j]);
      const Real grad_iou = load_as<Real>(grad, row * grad.stride[0] + j * grad.stride[1]);
      F::sure_scaled_iou_backward_add(&a, &b, grad_iou, &sum);
    }
    const auto add = [](quad<Real> p, const quad<Real> &q) {
      SURE_UNROLL for (int c = 0; c < 4; c++) p.of[c] += q.of[c];
      return p;
    };
    sum = warp_reduce(sum, add, threads.size);
    if (threads.lane == 0)
      ((quad<Real> *)out)[row] = sum;
  });
}

sure_status iou_backward(sure_context *ctx, const sure_tensor *own, const sure_tensor *others,
                         const sure_tensor *grad, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, iou_backward_as, ctx, own, others, *grad, out->data);
}

/* Both start at 0 and only grow, so one zeroed buffer and one download serve. The first bad row
 * is stored complemented: the maximum of ~row is the least row, and 0 means -1, or none. */
struct prior_summary {
  uint64_t complement_of_row, in_pixels;
};

template <class Real>
sure_status check_priors_as(sure_context *ctx, const sure_tensor priors, bool *normalised,
                            sure_bad_row *first) {
  prior_summary *on_device, found;
  SURE_TRY(zeroed_scratch(ctx, &on_device, 1));
  SURE_TRY(for_each(ctx, priors.shape[0], [=] __device__(int64_t row) {
    const quad<Real> q = quad_at<Real>(priors, row);
    /* x * 0 is 0 for a finite x, and NaN for any other. */
    const Real zero_if_finite = q.of[0] * 0 + q.of[1] * 0 + q.of[2] * 0 + q.of[3] * 0;
    if (!(zero_if_finite == 0 && q.of[2] > 0 && q.of[3] > 0))
      atomic_max(&on_device->complement_of_row, ~(uint64_t)row);
    if (q.of[0] > 2 || q.of[1] > 2)
      on_device->in_pixels = 1;
  }));
  SURE_TRY(download(ctx, &found, on_device));
  *normalised = !found.in_pixels;
  const int64_t row = (int64_t)~found.complement_of_row;
  *first = {row, 0, {}};
  if (row < 0)
    return SURE_OK;
  double *values;
  SURE_TRY(scratch(ctx, &values, 4));
  SURE_TRY(for_each(ctx, 4, [=] __device__(int64_t c) {
    values[c] = load_as<Real>(priors, row * priors.stride[0] + c * priors.stride[1]);
  }));
  return download(ctx, first->values, values, 4);
}

sure_status check_priors(sure_context *ctx, sure_dtype real, const sure_tensor *priors,
                         bool *normalised, sure_bad_row *first) {
  return SURE_BY_FLOAT(real, check_priors_as, ctx, *priors, normalised, first);
}

template <class Real>
sure_status check_targets_as(sure_context *ctx, const sure_tensor *table, int64_t last_label,
                             bool normalised, uint8_t *faults, sure_bad_row *first) {
  const double *rows = (const double *)table->data;
  *first = {-1, 0, {}};
  if (table->shape[0] == 0)
    return SURE_OK;
  int64_t row;
  SURE_TRY(find_first(ctx, table->shape[0], &row, [=] __device__(int64_t i) {
    const unsigned found =
        formulas<Real>::sure_faults_of_target(rows + 5 * i, last_label, normalised);
    if (faults)
      faults[i] = (uint8_t)found;
    return found != 0;
  }));
  if (row == table->shape[0])
    return SURE_OK;
  SURE_TRY(download(ctx, first->values, rows + 5 * row, 5));
  first->row = row;
  first->faults = formulas<Real>::sure_faults_of_target(first->values, last_label, normalised);
  return SURE_OK;
}

sure_status check_targets(sure_context *ctx, sure_dtype real, const sure_tensor *table,
                          int64_t last_label, bool normalised, const sure_tensor *faults,
                          sure_bad_row *first) {
  return SURE_BY_FLOAT(real, check_targets_as, ctx, table, last_label, normalised,
                       faults ? (uint8_t *)faults->data : nullptr, first);
}

const sure_boxes_kernels kernels = {iou, iou_backward, check_priors, check_targets};
/* gather needs only the scatter family's table. */
SURE_CUDA_KERNELS(boxes, kernels);

} // namespace
} // namespace sure::detection
