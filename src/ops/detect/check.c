#include "ops/detect/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/detect.h"

/* Clears the sign of a NaN, which printf would write as "-nan". */
static double unsigned_nan(double value) { return isnan(value) ? fabs(value) : value; }

static sure_text four_values_text(const double *values) {
  sure_text result;
  (void)snprintf(result.text, sizeof result.text, "(%g, %g, %g, %g)", unsigned_nan(values[0]),
                 unsigned_nan(values[1]), unsigned_nan(values[2]), unsigned_nan(values[3]));
  return result;
}

static sure_status check_boxes(sure_context *ctx, const char *name, const sure_tensor *t,
                               int most_axes) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS));
  if ((t->ndim >= 2 && t->ndim <= most_axes && t->shape[t->ndim - 1] == 4) ||
      (t->ndim == 1 && t->shape[0] == 0))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected (N, 4)", name,
                   sure_shape_text(t).text);
}

sure_status sure_check_boxes(sure_context *ctx, const char *name, const sure_tensor *t) {
  return check_boxes(ctx, name, t, 2);
}

/* The size of the axis that is `back` from the end, or 1 if there is none. */
static int64_t size_from_end(const sure_tensor *t, int back) {
  return back <= t->ndim ? t->shape[t->ndim - back] : 1;
}

sure_status sure_check_box_batches(sure_context *ctx, const sure_tensor *boxes1,
                                   const sure_tensor *boxes2, sure_tensor *pairs) {
  SURE_TRY(check_boxes(ctx, "boxes1", boxes1, SURE_MAX_DIMS));
  SURE_TRY(check_boxes(ctx, "boxes2", boxes2, SURE_MAX_DIMS));
  const int ndim = (int)sure_max(2, sure_max(boxes1->ndim, boxes2->ndim));
  *pairs = (sure_tensor){.ndim = ndim};
  pairs->shape[ndim - 2] = boxes1->ndim == 1 ? 0 : size_from_end(boxes1, 2);
  pairs->shape[ndim - 1] = boxes2->ndim == 1 ? 0 : size_from_end(boxes2, 2);
  for (int back = 3; back <= ndim; back++) {
    const int64_t a = size_from_end(boxes1, back), b = size_from_end(boxes2, back);
    if (a != b && a != 1 && b != 1)
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{boxes1} has shape %s, but {boxes2} has shape %s; the axes before their "
                       "last two must broadcast",
                       sure_shape_text(boxes1).text, sure_shape_text(boxes2).text);
    pairs->shape[ndim - back] = a == 1 ? b : a;
  }
  return SURE_OK;
}

sure_status sure_check_per_box(sure_context *ctx, const char *name, const sure_tensor *t,
                               unsigned dtypes, const sure_tensor *boxes) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, dtypes));
  if (sure_has_shape(t, 1, boxes->shape))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s, but {boxes} has shape %s; expected %s",
                   name, sure_shape_text(t).text, sure_shape_text(boxes).text,
                   sure_sizes_text(1, boxes->shape).text);
}

sure_status sure_check_iou_threshold(sure_context *ctx, const char *name, double value) {
  if (value >= 0 && value <= 1)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is %g; it must lie in [0, 1]", name,
                   unsigned_nan(value));
}

sure_status sure_check_variances(sure_context *ctx, const double *variances, int64_t count,
                                 sure_dtype real, double checked[2]) {
  if (!variances || count != 2)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{variances} has length %" PRId64 "; expected two positive numbers",
                     variances ? count : 0);
  for (int i = 0; i < 2; i++) {
    checked[i] = sure_rounded(variances[i], real);
    if (!(checked[i] > 0 && isfinite(checked[i])))
      return sure_fail(
          ctx, SURE_BAD_VALUE, "{variances} is (%g, %g); both must be positive and finite in %s",
          unsigned_nan(variances[0]), unsigned_nan(variances[1]), sure_dtype_name(real));
  }
  return SURE_OK;
}

sure_status sure_check_predictions(sure_context *ctx, const sure_tensor *loc, const char *name,
                                   const sure_tensor *per_class, const sure_tensor *priors) {
  SURE_TRY(sure_check_input(ctx, "loc", loc, SURE_ANY_RANK, SURE_FLOATS));
  if (loc->ndim != 3 || loc->shape[2] != 4)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{loc} has shape %s; expected (images, priors, 4)",
                     sure_shape_text(loc).text);
  SURE_TRY(sure_check_input(ctx, name, per_class, SURE_ANY_RANK, SURE_FLOATS));
  if (per_class->ndim != 3 || per_class->shape[0] != loc->shape[0] ||
      per_class->shape[1] != loc->shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has shape %s, but {loc} has shape %s; expected (%" PRId64 ", %" PRId64
                     ", classes)",
                     name, sure_shape_text(per_class).text, sure_shape_text(loc).text,
                     loc->shape[0], loc->shape[1]);
  SURE_TRY(sure_check_amount(ctx, name, per_class->shape[2], "classes", SURE_MAX_CLASSES));
  SURE_TRY(sure_check_boxes(ctx, "priors", priors));
  if (priors->shape[0] == loc->shape[1])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{priors} has shape %s, but {loc} has shape %s; expected (%" PRId64
                   ", 4). Were the priors made for this network and image size?",
                   sure_shape_text(priors).text, sure_shape_text(loc).text, loc->shape[1]);
}

static sure_status check_target(sure_context *ctx, const char *name, const sure_tensor *t) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_ANY_DTYPE));
  if (sure_numel(t) == 0)
    return SURE_OK;
  if (!sure_dtype_in(t->dtype, SURE_REALS))
    return sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS);
  if (t->ndim == 2 && t->shape[1] == 5)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s; expected (boxes, 5), with rows of x1, y1, x2, y2, label",
                   name, sure_shape_text(t).text);
}

/* Repeats a failed check under a name such as "targets[3]". Formatting that name for every
 * target of every call would be slow. */
static sure_status refuse_target_shape(sure_context *ctx, const sure_tensor *targets,
                                       int64_t image) {
  sure_text name;
  (void)snprintf(name.text, sizeof name.text, "targets[%" PRId64 "]", image);
  const int saved_count = ctx->argument_count;
  const sure_status status = check_target(ctx, name.text, &targets[image]);
  ctx->argument_count = saved_count;
  return status;
}

static sure_status new_table(sure_context *ctx, const char *name, const int64_t *starts,
                             int64_t images, sure_targets *joined) {
  SURE_TRY(sure_check_amount(ctx, name, starts[images], "rows", SURE_MAX_BOXES));
  *joined = (sure_targets){.starts = starts, .images = images};
  return sure_scratch_tensor(ctx, SURE_F64, 2, (int64_t[]){starts[images], 5}, &joined->table);
}

sure_status sure_join_targets(sure_context *ctx, const sure_tensor *targets, int64_t count,
                              sure_targets *joined) {
  SURE_TRY(sure_check_at_least(ctx, "targets_count", count, 0));
  if (count > 0 && !targets)
    return sure_fail(ctx, SURE_BAD_VALUE, "{targets} is needed, but was not given");
  int64_t *starts;
  SURE_TRY(SURE_SCRATCH(ctx, starts, sure_size_add(count, 1)));
  starts[0] = 0;
  for (int64_t i = 0; i < count; i++) {
    if (check_target(ctx, "targets", &targets[i]) != SURE_OK)
      return refuse_target_shape(ctx, targets, i);
    starts[i + 1] = sure_size_add(starts[i], sure_numel(&targets[i]) / 5);
  }
  SURE_TRY(new_table(ctx, "targets", starts, count, joined));
  return SURE_KERNELS(ctx, boxes, SURE_F64)->join_targets(ctx, targets, joined);
}

sure_status sure_join_labels(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *labels,
                             sure_targets *joined) {
  int64_t *starts;
  SURE_TRY(SURE_SCRATCH(ctx, starts, 2));
  starts[0] = 0;
  starts[1] = boxes->shape[0];
  SURE_TRY(new_table(ctx, "boxes", starts, 1, joined));
  const sure_tensor corners = sure_narrow(&joined->table, 1, 0, 4);
  const sure_tensor last = sure_narrow(&joined->table, 1, 4, 1), column = sure_unsqueeze(labels, 1);
  SURE_TRY(sure_copy(ctx, &corners, boxes));
  return sure_copy(ctx, &last, &column);
}

static sure_status refuse_label(sure_context *ctx, const char *subject, double label,
                                int64_t classes) {
  const int64_t last_label = sure_last_label(classes);
  sure_text value, cause = {""};
  if (label == trunc(label) && fabs(label) <= 0x1p63)
    (void)snprintf(value.text, sizeof value.text, "%.0f", label);
  else
    (void)snprintf(value.text, sizeof value.text, "%g", unsigned_nan(label));
  if (classes)
    (void)snprintf(cause.text, sizeof cause.text,
                   "{conf} has %" PRId64 " classes with the background, so ", classes);
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "%s %s; %sa label must be a whole number in [0, %" PRId64
                   "]. Labels start at 0, without the background%s",
                   subject, value.text, cause.text, last_label,
                   classes && label == (double)last_label + 1
                       ? ": if yours start at 1 subtract 1, else add 1 to num_classes"
                       : "");
}

static sure_status refuse_box(sure_context *ctx, const char *subject, unsigned faults,
                              const double *values) {
  const char *rule = "it seems to be in pixels, but the priors are normalised; divide x by the "
                     "image's width and y by its height";
  if (faults & 1U << SURE_FAULT_NOT_FINITE)
    rule = "its coordinates must be finite";
  else if (faults & 1U << SURE_FAULT_NO_AREA)
    rule = "a box is (x1, y1, x2, y2), with x2 > x1 and y2 > y1";
  return sure_fail(ctx, SURE_BAD_VALUE, "%s %s; %s", subject, four_values_text(values).text, rule);
}

sure_status sure_refuse_prior(sure_context *ctx, int64_t row, const double values[4]) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{priors}[%" PRId64 "] is %s; a prior is (cx, cy, w, h), finite, with w > 0 "
                   "and h > 0",
                   row, four_values_text(values).text);
}

sure_status sure_refuse_target(sure_context *ctx, int64_t image, int64_t row, unsigned faults,
                               int64_t classes, const double values[5]) {
  const bool is_label_fault = faults & 1U << SURE_FAULT_LABEL;
  sure_text subject;
  if (classes)
    (void)snprintf(subject.text, sizeof subject.text,
                   "in {targets}, image %" PRId64 ", row %" PRId64 " has %s", image, row,
                   is_label_fault ? "label" : "box");
  else
    (void)snprintf(subject.text, sizeof subject.text, "{%s}[%" PRId64 "] is",
                   is_label_fault ? "labels" : "boxes", row);
  return is_label_fault ? refuse_label(ctx, subject.text, values[4], classes)
                        : refuse_box(ctx, subject.text, faults, values);
}

sure_status sure_check_matching(sure_context *ctx, const sure_tensor *priors,
                                const sure_targets *targets, int64_t classes, sure_dtype real) {
  if (priors->shape[0] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{priors} has shape %s; expected at least one row",
                     sure_shape_text(priors).text);
  SURE_TRY(sure_check_amount(ctx, "priors", priors->shape[0], "rows", SURE_MAX_BOXES));
  return SURE_KERNELS(ctx, boxes, real)->check_matching(ctx, real, priors, targets, classes);
}

sure_status sure_check_multibox(sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf,
                                const sure_tensor *priors, int64_t targets_count,
                                const double *variances, int64_t variances_count,
                                sure_multibox_problem *problem) {
  SURE_TRY(sure_check_predictions(ctx, loc, "conf", conf, priors));
  if (conf->shape[2] < 2)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{conf} has shape %s; expected at least 2 classes, since the first is the "
                     "background",
                     sure_shape_text(conf).text);
  if (targets_count != loc->shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{targets} has length %" PRId64 ", but {loc} has shape %s; expected %" PRId64
                     ", one tensor for each image",
                     targets_count, sure_shape_text(loc).text, loc->shape[0]);
  *problem = (sure_multibox_problem){.loc = *loc, .conf = *conf, .priors = *priors};
  const sure_dtype real = sure_working_dtype(loc->dtype);
  SURE_TRY(sure_check_amount(ctx, "priors", priors->shape[0], "rows", SURE_MAX_BOXES));
  return sure_check_variances(ctx, variances, variances_count, real, problem->variances);
}

sure_status sure_advise_on_divergence(sure_context *ctx, sure_status status, sure_dtype real) {
  static const char advice[] = ". With {check_finite}=False the loss is NaN instead, so that a "
                               "gradient scaler can skip the step";
  if (status == SURE_OK)
    return sure_fail(ctx, SURE_BAD_VALUE, "{conf} has a value that is not finite in %s%s",
                     sure_dtype_name(real), advice);
  if (status != SURE_BAD_VALUE)
    return status;
  const char *detail = strchr(ctx->message, ' '); /* After the operator's name. */
  return sure_fail(ctx, status, "%s%s", detail ? detail + 1 : "", advice);
}

sure_status sure_refuse_predictions(sure_context *ctx, const sure_tensor *loc,
                                    const sure_tensor *conf) {
  sure_status status = sure_check_finite(ctx, "loc", loc);
  if (status == SURE_OK)
    status = sure_check_finite(ctx, "conf", conf);
  return sure_advise_on_divergence(ctx, status, sure_working_dtype(loc->dtype));
}

static sure_status check_list(sure_context *ctx, const char *name, const void *list, int64_t count,
                              int64_t levels) {
  if (count < 0 || (count > 0 && !list))
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, but was not given", name);
  if (count == levels)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has length %" PRId64 ", but {feature_maps} has length %" PRId64
                   "; each level needs one entry",
                   name, count, levels);
}

static bool is_size(double value) { return value > 0 && isfinite(value); }

static sure_status refuse_size(sure_context *ctx, const char *name, sure_text position,
                               double value) {
  return sure_fail(ctx, SURE_BAD_VALUE, "{%s}%s is %g; it must be positive and finite", name,
                   position.text, value);
}

static sure_text list_position(int64_t i) {
  return sure_position_text(&(sure_tensor){.ndim = 1, .shape = {i + 1}}, i);
}

static sure_status check_sizes(sure_context *ctx, const char *name, const double *list,
                               int64_t count, int64_t levels) {
  SURE_TRY(check_list(ctx, name, list, count, levels));
  for (int64_t k = 0; k < count; k++)
    if (!is_size(list[k]))
      return refuse_size(ctx, name, list_position(k), list[k]);
  return SURE_OK;
}

static sure_status check_ratios(sure_context *ctx, const int64_t *counts, int64_t levels,
                                const double *ratios, int64_t total) {
  SURE_TRY(check_list(ctx, "aspect_ratios", ratios, total, total));
  int64_t used = 0, k = 0;
  for (; k < levels && counts[k] >= 0 && counts[k] <= total - used; used += counts[k++])
    for (int64_t r = 0; r < counts[k]; r++)
      if (!is_size(ratios[used + r]))
        return sure_fail(ctx, SURE_BAD_VALUE,
                         "{aspect_ratios}[%" PRId64 "][%" PRId64
                         "] is %g; it must be positive and finite",
                         k, r, ratios[used + r]);
  if (k == levels && used == total)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{ratio_counts} must be at least 0 and add up to %" PRId64
                   ", the length of {aspect_ratios}",
                   total);
}

static sure_status count_priors(sure_context *ctx, const int64_t *sides,
                                const int64_t *ratio_counts, int64_t levels, int64_t *count) {
  *count = 0;
  for (int64_t k = 0; k < levels; k++) {
    if (sides[k] < 1)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{feature_maps}[%" PRId64 "] is %" PRId64 "; it must be at least 1", k,
                       sides[k]);
    const int64_t cells = sure_size_mul(sides[k], sides[k]);
    *count = sure_size_add(*count, sure_size_mul(cells, 2 + 2 * ratio_counts[k]));
  }
  return sure_check_amount(ctx, "feature_maps", *count, "priors", SURE_MAX_BOXES);
}

sure_status sure_check_prior_config(sure_context *ctx, const sure_prior_config *c, int64_t *count) {
  if (!is_size(c->image_size))
    return refuse_size(ctx, "image_size", (sure_text){""}, c->image_size);
  SURE_TRY(check_list(ctx, "feature_maps", c->feature_maps, c->levels, c->levels));
  SURE_TRY(check_sizes(ctx, "steps", c->steps, c->steps_count, c->levels));
  SURE_TRY(check_sizes(ctx, "min_sizes", c->min_sizes, c->min_sizes_count, c->levels));
  SURE_TRY(check_sizes(ctx, "max_sizes", c->max_sizes, c->max_sizes_count, c->levels));
  SURE_TRY(check_list(ctx, "ratio_counts", c->ratio_counts, c->ratio_counts_count, c->levels));
  SURE_TRY(check_ratios(ctx, c->ratio_counts, c->levels, c->aspect_ratios, c->aspect_ratios_count));
  return count_priors(ctx, c->feature_maps, c->ratio_counts, c->levels, count);
}

sure_status sure_check_gather_shapes(sure_context *ctx, const sure_tensor *src,
                                     const sure_tensor *index, int axis, sure_tensor *cropped) {
  if (index->ndim != src->ndim)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{index} has shape %s, but {src} has shape %s; they must have one rank",
                     sure_shape_text(index).text, sure_shape_text(src).text);
  *cropped = *src;
  for (int d = 0; d < src->ndim; d++) {
    if (d == axis)
      continue;
    if (index->shape[d] > src->shape[d])
      return sure_fail(ctx, SURE_BAD_SHAPE,
                       "{index} has shape %s, but {src} has shape %s; {index} may be larger only "
                       "on axis %d",
                       sure_shape_text(index).text, sure_shape_text(src).text, axis);
    cropped->shape[d] = index->shape[d];
  }
  return SURE_OK;
}
