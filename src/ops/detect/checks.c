#include "ops/detect/checks.h"

#include <math.h>
#include <stdio.h>

#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/detect.h"

/* printf would write "-nan" for some. */
static double unsigned_nan(double value) { return isnan(value) ? fabs(value) : value; }

static sure_text four_values_text(const double *values) {
  sure_text result;
  (void)snprintf(result.text, sizeof result.text, "(%g, %g, %g, %g)", unsigned_nan(values[0]),
                 unsigned_nan(values[1]), unsigned_nan(values[2]), unsigned_nan(values[3]));
  return result;
}

sure_status sure_check_boxes(sure_context *ctx, const char *name, const sure_tensor *t) {
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_REALS));
  if (t->ndim == 2 && t->shape[1] == 4)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} has shape %s; expected (N, 4)", name,
                   sure_shape_text(t).text);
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

sure_status sure_check_amount(sure_context *ctx, const char *name, int64_t amount, const char *what,
                              int64_t limit) {
  if (amount <= limit)
    return SURE_OK;
  return sure_fail(ctx, SURE_TOO_LARGE, "{%s} has %s%" PRId64 " %s, but the limit is %" PRId64,
                   name, amount == INT64_MAX ? "over " : "", amount, what, limit);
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

sure_status sure_check_priors(sure_context *ctx, const sure_tensor *priors, sure_dtype real,
                              bool *normalised) {
  if (priors->shape[0] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{priors} has shape (0, 4); expected at least one row");
  SURE_TRY(sure_check_amount(ctx, "priors", priors->shape[0], "rows", SURE_MAX_BOXES));
  sure_offender bad;
  SURE_TRY(SURE_KERNELS(ctx, boxes, real)->survey_priors(ctx, real, priors, normalised, &bad));
  if (bad.row < 0)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{priors}[%" PRId64 "] is %s; a prior is (cx, cy, w, h), finite, with w > 0 "
                   "and h > 0",
                   bad.row, four_values_text(bad.values).text);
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

/* Checks once more under a name such as "targets[3]", which is too slow to print for every call. */
static sure_status refuse_target(sure_context *ctx, const sure_tensor *targets, int64_t image) {
  sure_text name;
  (void)snprintf(name.text, sizeof name.text, "targets[%" PRId64 "]", image);
  const int remembered = ctx->argument_count;
  const sure_status status = check_target(ctx, name.text, &targets[image]);
  ctx->argument_count = remembered;
  return status;
}

static sure_status new_table(sure_context *ctx, const char *name, const int64_t *starts,
                             int64_t images, sure_targets *joined) {
  SURE_TRY(sure_check_amount(ctx, name, starts[images], "rows", SURE_MAX_BOXES));
  joined->starts = starts;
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
      return refuse_target(ctx, targets, i);
    starts[i + 1] = sure_size_add(starts[i], sure_numel(&targets[i]) / 5);
  }
  SURE_TRY(new_table(ctx, "targets", starts, count, joined));
  for (int64_t i = 0; i < count; i++) {
    const sure_tensor rows = sure_narrow(&joined->table, 0, starts[i], starts[i + 1] - starts[i]);
    SURE_TRY(sure_copy(ctx, &rows, &targets[i]));
  }
  return SURE_OK;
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

/* `classes` is 0 if there is no such number. */
static sure_status refuse_label(sure_context *ctx, const char *subject, double label,
                                sure_dtype dtype, int64_t classes, int64_t last_label) {
  sure_text value, cause = {""};
  if (sure_dtype_in(dtype, SURE_INTEGERS))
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

static sure_status refuse_box(sure_context *ctx, const char *subject, const sure_offender *bad) {
  const char *rule = "it seems to be in pixels, but the priors are normalised; divide x by the "
                     "image's width and y by its height";
  if (bad->faults & 1U << SURE_FAULT_NOT_FINITE)
    rule = "its coordinates must be finite";
  else if (bad->faults & 1U << SURE_FAULT_NO_AREA)
    rule = "a box is (x1, y1, x2, y2), with x2 > x1 and y2 > y1";
  return sure_fail(ctx, SURE_BAD_VALUE, "%s %s; %s", subject, four_values_text(bad->values).text,
                   rule);
}

sure_status sure_check_matching(sure_context *ctx, const sure_multibox_problem *problem,
                                sure_dtype real, const sure_tensor *targets,
                                const sure_tensor *labels) {
  bool normalised;
  SURE_TRY(sure_check_priors(ctx, &problem->priors, real, &normalised));
  const int64_t classes = labels ? 0 : problem->conf.shape[2];
  const int64_t last_label = labels ? INT32_MAX : classes - 2;
  sure_offender bad;
  SURE_TRY(
      SURE_KERNELS(ctx, boxes, real)
          ->survey_targets(ctx, real, &problem->targets.table, last_label, normalised, NULL, &bad));
  if (bad.row < 0)
    return SURE_OK;

  const bool of_label = bad.faults & 1U << SURE_FAULT_LABEL;
  int64_t image = 0;
  while (problem->targets.starts[image + 1] <= bad.row)
    image++;
  sure_text subject;
  if (labels)
    (void)snprintf(subject.text, sizeof subject.text, "{%s}[%" PRId64 "] is",
                   of_label ? "labels" : "boxes", bad.row);
  else
    (void)snprintf(subject.text, sizeof subject.text,
                   "in {targets}, image %" PRId64 ", row %" PRId64 " has %s", image,
                   bad.row - problem->targets.starts[image], of_label ? "label" : "box");
  if (!of_label)
    return refuse_box(ctx, subject.text, &bad);
  return refuse_label(ctx, subject.text, bad.values[4], (labels ? labels : &targets[image])->dtype,
                      classes, last_label);
}
