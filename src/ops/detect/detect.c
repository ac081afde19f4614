/* SSD's matching, loss and decoding, NMS and gather: checks, then dispatch. */
#include <math.h>

#include "check/values.h"
#include "ops/detect/check.h"
#include "ops/detect/nms.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/detect.h"
#include "sureops/scatter.h"

sure_status sure_target_faults(sure_context *ctx, const sure_tensor targets[],
                               int64_t targets_count, int64_t num_classes, bool pixels,
                               sure_tensor *faults) {
  SURE_BEGIN(ctx, "target_faults");
  if (num_classes < 2)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{num_classes} is %" PRId64
                     "; it counts the background, so must be at least 2",
                     num_classes);
  sure_targets all_targets;
  SURE_TRY(sure_join_targets(ctx, targets, targets_count, &all_targets));
  SURE_TRY(sure_output(ctx, "faults", faults, SURE_U8, 1, all_targets.table.shape));
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, faults, SURE_U8, &staged));
  SURE_TRY(SURE_KERNELS(ctx, boxes, SURE_F32)
               ->target_faults(ctx, &all_targets.table, num_classes - 2, !pixels, &staged));
  return sure_unstage(ctx, faults, &staged);
}

sure_status sure_match_priors(sure_context *ctx, const sure_tensor *boxes,
                              const sure_tensor *labels, const sure_tensor *priors,
                              double overlap_threshold, const double variances[],
                              int64_t variances_count, sure_tensor *offsets, sure_tensor *classes) {
  SURE_BEGIN(ctx, "match_priors");
  SURE_TRY(sure_check_boxes(ctx, "boxes", boxes));
  SURE_TRY(sure_check_per_box(ctx, "labels", labels, SURE_REALS, boxes));
  SURE_TRY(sure_check_boxes(ctx, "priors", priors));
  const sure_dtype real = sure_working_dtype(boxes->dtype);
  sure_multibox_problem problem = {.priors = *priors, .overlap_threshold = overlap_threshold};
  SURE_TRY(sure_check_iou_threshold(ctx, "overlap_threshold", overlap_threshold));
  SURE_TRY(sure_check_variances(ctx, variances, variances_count, real, problem.variances));
  SURE_TRY(sure_join_labels(ctx, boxes, labels, &problem.targets));
  SURE_TRY(sure_check_matching(ctx, priors, &problem.targets, 0, real));
  SURE_TRY(sure_output(ctx, "offsets", offsets, real, 2, priors->shape));
  SURE_TRY(sure_output(ctx, "classes", classes, SURE_I64, 1, priors->shape));
  if (boxes->shape[0] == 0) {
    SURE_TRY(sure_zero(ctx, offsets));
    return sure_zero(ctx, classes);
  }
  sure_tensor staged_offsets, staged_classes;
  SURE_TRY(sure_stage(ctx, offsets, real, &staged_offsets));
  SURE_TRY(sure_stage(ctx, classes, SURE_I64, &staged_classes));
  SURE_TRY(
      SURE_KERNELS(ctx, multibox, real)->match(ctx, &problem, &staged_offsets, &staged_classes));
  SURE_TRY(sure_unstage(ctx, offsets, &staged_offsets));
  return sure_unstage(ctx, classes, &staged_classes);
}

sure_status sure_multibox_loss(sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf,
                               const sure_tensor *priors, const sure_tensor targets[],
                               int64_t targets_count, const double variances[],
                               int64_t variances_count, double overlap_threshold,
                               double neg_pos_ratio, bool check_finite, sure_tensor *loc_loss,
                               sure_tensor *conf_loss, sure_tensor *selection) {
  SURE_BEGIN(ctx, "multibox_loss");
  sure_multibox_problem problem;
  SURE_TRY(sure_check_multibox(ctx, loc, conf, priors, targets_count, variances, variances_count,
                               &problem));
  /* The largest block comes first, so that a GPU sizes its arena by it. */
  const sure_dtype real = sure_working_dtype(loc->dtype);
  sure_tensor background, staged;
  SURE_TRY(sure_scratch_tensor(ctx, real, 2, loc->shape, &background));
  SURE_TRY(sure_join_targets(ctx, targets, targets_count, &problem.targets));
  SURE_TRY(sure_check_matching(ctx, priors, &problem.targets, conf->shape[2], real));
  SURE_TRY(sure_check_iou_threshold(ctx, "overlap_threshold", overlap_threshold));
  if (!(neg_pos_ratio >= 0 && isfinite(neg_pos_ratio)))
    return sure_fail(ctx, SURE_BAD_VALUE, "{neg_pos_ratio} is %g; it must be finite and at least 0",
                     neg_pos_ratio);
  problem.overlap_threshold = overlap_threshold;
  problem.neg_pos_ratio = neg_pos_ratio;
  problem.check_finite = check_finite;

  /* This pass reads all of `conf` and so also checks it. It must come before any output. */
  const sure_multibox_kernels *kernels = SURE_KERNELS(ctx, multibox, real);
  bool finite;
  SURE_TRY(sure_pack(ctx, loc, real, &problem.loc));
  SURE_TRY(kernels->background_loss(ctx, &problem, &background, &finite));
  if (!finite && check_finite)
    return sure_refuse_predictions(ctx, loc, conf);

  SURE_TRY(sure_output(ctx, "loc_loss", loc_loss, real, 0, loc->shape));
  SURE_TRY(sure_output(ctx, "conf_loss", conf_loss, real, 0, loc->shape));
  if (selection) {
    SURE_TRY(sure_output(ctx, "selection", selection, SURE_I32, 2, loc->shape));
    SURE_TRY(sure_stage(ctx, selection, SURE_I32, &staged));
  } else {
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I32, 2, loc->shape, &staged));
  }
  SURE_TRY(kernels->loss(ctx, &problem, &background, finite, loc_loss, conf_loss, &staged));
  return selection ? sure_unstage(ctx, selection, &staged) : SURE_OK;
}

sure_status sure_multibox_loss_backward(
    sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf, const sure_tensor *priors,
    const sure_tensor targets[], int64_t targets_count, const double variances[],
    int64_t variances_count, const sure_tensor *selection, const sure_tensor *grad_loc_loss,
    const sure_tensor *grad_conf_loss, sure_tensor *grad_loc, sure_tensor *grad_conf) {
  SURE_BEGIN(ctx, "multibox_loss_backward");
  sure_multibox_problem problem;
  SURE_TRY(sure_check_multibox(ctx, loc, conf, priors, targets_count, variances, variances_count,
                               &problem));
  const sure_dtype real = sure_working_dtype(loc->dtype);
  SURE_TRY(sure_join_targets(ctx, targets, targets_count, &problem.targets));
  /* On a GPU no address depends on a prior or a target, so the forward pass's check is enough. */
  if (ctx->device.type == SURE_CPU || ctx->faults != SURE_FAULTS_CHECKED)
    SURE_TRY(sure_check_matching(ctx, priors, &problem.targets, conf->shape[2], real));
  SURE_TRY(sure_check_input(ctx, "selection", selection, 2, SURE_ONLY(SURE_I32)));
  SURE_TRY(sure_check_shape(ctx, "selection", selection, 2, loc->shape));
  SURE_TRY(sure_check_input(ctx, "grad_loc_loss", grad_loc_loss, 0, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "grad_conf_loss", grad_conf_loss, 0, SURE_FLOATS));
  const int64_t rows = problem.targets.table.shape[0];
  const sure_index_rule rule = {SURE_PRIOR_DIVERGED, rows, "{targets} has", rows, .unit = " rows"};
  sure_tensor packed, grad_losses[2];
  SURE_TRY(sure_snapshot_indices(ctx, "selection", selection, &rule, SURE_I32, &packed, NULL));
  SURE_TRY(sure_pack(ctx, grad_loc_loss, real, &grad_losses[0]));
  SURE_TRY(sure_pack(ctx, grad_conf_loss, real, &grad_losses[1]));
  SURE_TRY(sure_output(ctx, "grad_loc", grad_loc, loc->dtype, 3, loc->shape));
  SURE_TRY(sure_output(ctx, "grad_conf", grad_conf, conf->dtype, 3, conf->shape));
  return SURE_KERNELS(ctx, multibox, real)
      ->backward(ctx, &problem, &packed, grad_losses, grad_loc, grad_conf);
}

/* `idxs` in a dtype that kernels read. */
static sure_tensor as_numbers(const sure_tensor *idxs) {
  sure_tensor groups = *idxs;
  groups.dtype = idxs->dtype == SURE_BOOL ? SURE_U8 : idxs->dtype;
  return groups;
}

sure_status sure_check_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                           const sure_tensor *idxs, double iou_threshold) {
  SURE_TRY(sure_check_boxes(ctx, "boxes", boxes));
  SURE_TRY(sure_check_per_box(ctx, "scores", scores, SURE_REALS, boxes));
  if (idxs) /* Detectors often keep the class in a float column beside the box. */
    SURE_TRY(sure_check_per_box(ctx, "idxs", idxs, SURE_REALS | SURE_ONLY(SURE_BOOL), boxes));
  SURE_TRY(sure_check_amount(ctx, "boxes", boxes->shape[0], "rows", SURE_MAX_BOXES));
  SURE_TRY(sure_check_number(ctx, "iou_threshold", iou_threshold));
  SURE_TRY(sure_check_finite(ctx, "boxes", boxes));
  SURE_TRY(sure_check_not_nan(ctx, "scores", scores));
  if (!idxs)
    return SURE_OK;
  const sure_tensor groups = as_numbers(idxs);
  return sure_check_not_nan(ctx, "idxs", &groups);
}

sure_status sure_find_kept_boxes(sure_context *ctx, const sure_tensor *boxes,
                                 const sure_tensor *scores, const sure_tensor *idxs,
                                 double iou_threshold, sure_tensor *found) {
  const sure_tensor groups = idxs ? as_numbers(idxs) : (sure_tensor){0};
  int64_t kept = 0;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, boxes->shape, found));
  if (boxes->shape[0] > 0)
    SURE_TRY(SURE_KERNELS(ctx, nms, sure_working_dtype(boxes->dtype))
                 ->nms(ctx, boxes, scores, idxs ? &groups : NULL, iou_threshold, found, &kept));
  found->shape[0] = kept;
  return SURE_OK;
}

sure_status sure_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                     const sure_tensor *idxs, double iou_threshold, sure_tensor *keep) {
  SURE_BEGIN(ctx, idxs ? "batched_nms" : "nms");
  sure_tensor found;
  SURE_TRY(sure_check_nms(ctx, boxes, scores, idxs, iou_threshold));
  SURE_TRY(sure_find_kept_boxes(ctx, boxes, scores, idxs, iou_threshold, &found));
  SURE_TRY(sure_output(ctx, "keep", keep, SURE_I64, 1, found.shape));
  return sure_copy(ctx, keep, &found);
}

sure_status sure_ssd_detect(sure_context *ctx, const sure_tensor *loc, const sure_tensor *scores,
                            const sure_tensor *priors, int64_t top_k, double conf_threshold,
                            double nms_threshold, const double variances[], int64_t variances_count,
                            sure_tensor *out) {
  SURE_BEGIN(ctx, "ssd_detect");
  SURE_TRY(sure_check_predictions(ctx, loc, "scores", scores, priors));
  const sure_dtype real = sure_working_dtype(loc->dtype);
  sure_detection_problem problem = {*loc, *scores, *priors, {0}, conf_threshold, nms_threshold};
  SURE_TRY(sure_check_at_least(ctx, "top_k", top_k, 1));
  SURE_TRY(sure_check_number(ctx, "conf_threshold", conf_threshold));
  SURE_TRY(sure_check_iou_threshold(ctx, "nms_threshold", nms_threshold));
  SURE_TRY(sure_check_variances(ctx, variances, variances_count, real, problem.variances));
  SURE_TRY(sure_check_matching(ctx, priors, NULL, 0, real));
  SURE_TRY(sure_check_finite(ctx, "loc", loc));
  SURE_TRY(sure_check_not_nan(ctx, "scores", scores));

  sure_blame_size(ctx, "{top_k}", top_k);
  const int64_t shape[] = {loc->shape[0], scores->shape[2], top_k, 5};
  const bool is_callers = !sure_is_new(out);
  SURE_TRY(sure_output(ctx, "out", out, real, 4, shape));
  sure_tensor staged = *out;
  if (is_callers) /* It must stay as it is if the kernel runs out of memory. */
    SURE_TRY(sure_scratch_tensor(ctx, real, 4, shape, &staged));
  SURE_TRY(sure_zero(ctx, &staged));
  sure_blame_size(ctx, NULL, 0);
  if (shape[0] > 0 && shape[1] > 1)
    SURE_TRY(SURE_KERNELS(ctx, nms, real)->detect(ctx, &problem, &staged));
  return sure_unstage(ctx, out, &staged);
}

/* torch.gather's rules, on the scatter family's kernel. */
sure_status sure_gather(sure_context *ctx, const sure_tensor *src, int64_t dim,
                        const sure_tensor *index, sure_tensor *out) {
  SURE_BEGIN(ctx, "gather");
  SURE_TRY(sure_check_input(ctx, "src", src, SURE_ANY_RANK, SURE_ANY_DTYPE));
  SURE_TRY(sure_check_input(ctx, "index", index, SURE_ANY_RANK, SURE_INDICES));
  int axis;
  SURE_TRY(sure_check_axis(ctx, "dim", dim, "src", src, &axis));
  sure_tensor cropped;
  SURE_TRY(sure_check_gather_shapes(ctx, src, index, axis, &cropped));
  return sure_gather_slots(ctx, &cropped, index, SURE_SLOTS_SCATTER, axis, NULL, NULL, out);
}
