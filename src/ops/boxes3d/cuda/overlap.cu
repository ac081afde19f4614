/* Overlaps and NMS. Each box's sine, cosine and envelope are worked out once, and the exact
 * formula runs only where two envelopes meet. */
#include "cuda/mask_sweep.cuh"
#include "ops/boxes3d/cuda/common.cuh"

namespace sure::boxes3d {
namespace {

template <class Real> struct solid {
  typename formulas<Real>::sure_envelope envelope;
  box3d<Real> box;
};

template <class Real>
SURE_DEVICE solid<Real> solid_at(const sure_tensor &boxes, int64_t row, sure_overlap_rule rule) {
  using F = formulas<Real>;
  const box3d<Real> box =
      F::sure_solid_box(box_at<Real>(boxes, row, rule.ignore_heading), rule.volumes);
  return {F::sure_envelope_of(&box), box};
}

template <class Real>
SURE_DEVICE Real overlap(const solid<Real> &a, const solid<Real> &b, sure_overlap_rule rule) {
  using F = formulas<Real>;
  return F::sure_envelopes_meet(&a.envelope, &b.envelope)
             ? F::sure_overlap_of(&a.box, &b.box, rule.mode, (Real)rule.eps)
             : 0;
}

template <class Real>
sure_status iou_as(sure_context *ctx, const sure_tensor boxes1, const sure_tensor boxes2,
                   const sure_overlap_rule rule, const sure_tensor *result) {
  const int64_t rows = boxes1.shape[0], columns = boxes2.shape[0];
  Real *out = (Real *)result->data;
  if (result->ndim == 1)
    return for_each(ctx, rows, [=] __device__(int64_t i) {
      out[i] = overlap(solid_at<Real>(boxes1, i, rule), solid_at<Real>(boxes2, i, rule), rule);
    });
  solid<Real> *solids;
  SURE_TRY(scratch(ctx, &solids, rows + columns));
  SURE_TRY(for_each(ctx, rows + columns, [=] __device__(int64_t i) {
    const solid<Real> own =
        i < rows ? solid_at<Real>(boxes1, i, rule) : solid_at<Real>(boxes2, i - rows, rule);
    solids[i] = own;
  }));
  return for_each(ctx, rows * columns, [=] __device__(int64_t pair) {
    const int64_t row = pair / columns;
    out[pair] = overlap(solids[row], solids[rows + pair - row * columns], rule);
  });
}

sure_status iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                sure_overlap_rule rule, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, iou_as, ctx, *boxes1, *boxes2, rule, out);
}

/* The `Rule` of mask_and_sweep(). */
template <class Real> struct suppression {
  using item = solid<Real>;

  sure_tensor boxes;
  sure_overlap_rule rule;
  Real threshold;

  SURE_DEVICE item at(int64_t row) const { return solid_at<Real>(boxes, row, rule); }
  SURE_DEVICE bool may_suppress(const item &a, const item &b) const {
    return formulas<Real>::sure_envelopes_meet(&a.envelope, &b.envelope) | (threshold < 0);
  }
  SURE_DEVICE bool suppresses(const item &a, const item &b) const {
    return formulas<Real>::sure_overlap_of(&a.box, &b.box, SURE_OVERLAP_MODE_IOU, (Real)rule.eps) >
           threshold;
  }
};

template <class Real>
sure_status nms_as(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                   sure_overlap_rule rule, double threshold, int64_t *keep, int64_t *kept) {
  return mask_and_sweep(ctx, suppression<Real>{*boxes, rule, (Real)threshold}, boxes->shape[0],
                        scores, keep, kept);
}

sure_status nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                sure_overlap_rule rule, double threshold, int64_t *keep, int64_t *kept) {
  return SURE_BY_FLOAT(boxes->dtype, nms_as, ctx, boxes, scores, rule, threshold, keep, kept);
}

const sure_rotated_iou_kernels iou_kernels = {iou};
const sure_rotated_nms_kernels nms_kernels = {nms};
SURE_CUDA_KERNELS(rotated_iou, iou_kernels);
SURE_CUDA_KERNELS(rotated_nms, nms_kernels);

} // namespace
} // namespace sure::boxes3d
