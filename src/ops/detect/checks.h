/* Checks that the family's operators share. `real` is the dtype of the arithmetic. */
#ifndef SURE_OPS_DETECT_CHECKS_H
#define SURE_OPS_DETECT_CHECKS_H

#include "check/shapes.h"
#include "ops/detect/kernels.h"

/* `t` is [N, 4]. */
SURE_MUST_CHECK sure_status sure_check_boxes(sure_context *ctx, const char *name,
                                             const sure_tensor *t);

/* `t` is a vector with one entry for each of `boxes`. */
SURE_MUST_CHECK sure_status sure_check_per_box(sure_context *ctx, const char *name,
                                               const sure_tensor *t, unsigned dtypes,
                                               const sure_tensor *boxes);

/* `name` has at most `limit` of `what`. */
SURE_MUST_CHECK sure_status sure_check_amount(sure_context *ctx, const char *name, int64_t amount,
                                              const char *what, int64_t limit);

SURE_MUST_CHECK sure_status sure_check_iou_threshold(sure_context *ctx, const char *name,
                                                     double value);

SURE_MUST_CHECK sure_status sure_check_variances(sure_context *ctx, const double *variances,
                                                 int64_t count, sure_dtype real, double checked[2]);

/* The shapes of `loc` [B, P, 4], of `per_class` [B, P, C] and of `priors` [P, 4]. */
SURE_MUST_CHECK sure_status sure_check_predictions(sure_context *ctx, const sure_tensor *loc,
                                                   const char *name, const sure_tensor *per_class,
                                                   const sure_tensor *priors);

/* The number and values of priors whose shape has passed. */
SURE_MUST_CHECK sure_status sure_check_priors(sure_context *ctx, const sure_tensor *priors,
                                              sure_dtype real, bool *normalised);

/* Checks the shapes of a list of targets, and joins them in scratch memory. */
SURE_MUST_CHECK sure_status sure_join_targets(sure_context *ctx, const sure_tensor *targets,
                                              int64_t count, sure_targets *joined);

/* The same for one image whose shapes have passed. */
SURE_MUST_CHECK sure_status sure_join_labels(sure_context *ctx, const sure_tensor *boxes,
                                             const sure_tensor *labels, sure_targets *joined);

/* The values of the problem's priors and targets. Labels came in the list `targets`, or if that is
 * NULL in `labels`, where no number of classes bounds them. */
SURE_MUST_CHECK sure_status sure_check_matching(sure_context *ctx,
                                                const sure_multibox_problem *problem,
                                                sure_dtype real, const sure_tensor *targets,
                                                const sure_tensor *labels);

#endif
