/* The checks of detect.c, iou.c and priors.c. `real` is the dtype of the arithmetic. */
#ifndef SURE_OPS_DETECT_CHECK_H
#define SURE_OPS_DETECT_CHECK_H

#include "check/shapes.h"
#include "ops/detect/kernels.h"

/* `t` is [N, 4], or [0] for no boxes. */
SURE_MUST_CHECK sure_status sure_check_boxes(sure_context *ctx, const char *name,
                                             const sure_tensor *t);

/* Both are [..., N, 4] or [0], and their batch axes broadcast. Sets the rank and shape of `pairs`
 * to those of their IoU, [..., N, M]. */
SURE_MUST_CHECK sure_status sure_check_box_batches(sure_context *ctx, const sure_tensor *boxes1,
                                                   const sure_tensor *boxes2, sure_tensor *pairs);

/* `t` is a vector with one entry for each of `boxes`. */
SURE_MUST_CHECK sure_status sure_check_per_box(sure_context *ctx, const char *name,
                                               const sure_tensor *t, unsigned dtypes,
                                               const sure_tensor *boxes);

/* `value` lies in [0, 1]. */
SURE_MUST_CHECK sure_status sure_check_iou_threshold(sure_context *ctx, const char *name,
                                                     double value);

/* Two numbers that are positive and finite once rounded to `real`, as `checked` receives them. */
SURE_MUST_CHECK sure_status sure_check_variances(sure_context *ctx, const double *variances,
                                                 int64_t count, sure_dtype real, double checked[2]);

/* The shapes of `loc` [B, P, 4], of `per_class` [B, P, C] and of `priors` [P, 4]. */
SURE_MUST_CHECK sure_status sure_check_predictions(sure_context *ctx, const sure_tensor *loc,
                                                   const char *name, const sure_tensor *per_class,
                                                   const sure_tensor *priors);

/* Checks the shapes of a list of targets, and concatenates them in scratch memory. */
SURE_MUST_CHECK sure_status sure_join_targets(sure_context *ctx, const sure_tensor *targets,
                                              int64_t count, sure_targets *joined);

/* Makes the same table from one image's boxes and labels, whose shapes have been checked. */
SURE_MUST_CHECK sure_status sure_join_labels(sure_context *ctx, const sure_tensor *boxes,
                                             const sure_tensor *labels, sure_targets *joined);

/* The number and values of priors whose shape has been checked, then the values of `targets`,
 * which may be NULL. `classes` is that of `conf`, or 0 for the table of sure_join_labels(). */
SURE_MUST_CHECK sure_status sure_check_matching(sure_context *ctx, const sure_tensor *priors,
                                                const sure_targets *targets, int64_t classes,
                                                sure_dtype real);

/* The messages of that check. `row` counts within its image, and `faults` has bits of sure_fault.
 */
SURE_MUST_CHECK sure_status sure_refuse_prior(sure_context *ctx, int64_t row,
                                              const double values[4]);
SURE_MUST_CHECK sure_status sure_refuse_target(sure_context *ctx, int64_t image, int64_t row,
                                               unsigned faults, int64_t classes,
                                               const double values[5]);

/* The shapes that the loss and its backward pass share. Fills `problem`, except for its targets. */
SURE_MUST_CHECK sure_status sure_check_multibox(sure_context *ctx, const sure_tensor *loc,
                                                const sure_tensor *conf, const sure_tensor *priors,
                                                int64_t targets_count, const double *variances,
                                                int64_t variances_count,
                                                sure_multibox_problem *problem);

/* Adds the advice about {check_finite} to a failure of sure_check_finite() or sure_refuse_float().
 * With SURE_OK, it refuses `conf` for a value that overflows only in `real`. */
SURE_MUST_CHECK sure_status sure_advise_on_divergence(sure_context *ctx, sure_status status,
                                                      sure_dtype real);

/* Always fails, naming the first value of `loc` or `conf`, on the host, that is not finite. */
SURE_MUST_CHECK sure_status sure_refuse_predictions(sure_context *ctx, const sure_tensor *loc,
                                                    const sure_tensor *conf);

/* The arguments of sure_ssd_priors(). */
typedef struct {
  double image_size;
  int64_t levels;
  const int64_t *feature_maps;
  const double *steps, *min_sizes, *max_sizes;
  const int64_t *ratio_counts;
  const double *aspect_ratios;
  int64_t steps_count, min_sizes_count, max_sizes_count, ratio_counts_count, aspect_ratios_count;
} sure_prior_config;

/* Each list has an entry per level, and sizes are positive and finite. Also counts the priors. */
SURE_MUST_CHECK sure_status sure_check_prior_config(sure_context *ctx, const sure_prior_config *c,
                                                    int64_t *count);

/* `index` has the rank of `src`, and is larger only on `axis`. `cropped` is `src`, cut down to the
 * sizes of `index` on the other axes. */
SURE_MUST_CHECK sure_status sure_check_gather_shapes(sure_context *ctx, const sure_tensor *src,
                                                     const sure_tensor *index, int axis,
                                                     sure_tensor *cropped);

#endif
