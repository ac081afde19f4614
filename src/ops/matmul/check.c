/* The checks of the matmul family. */
#include "ops/matmul/check.h"

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/memory.h"

static sure_status check_ptr_view(sure_context *ctx, const sure_host_tensor *ptr) {
  SURE_TRY(sure_check_host_input(ctx, "ptr", ptr, 1, SURE_INDICES));
  if (ptr->shape[0] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{ptr} is empty; it needs at least the 0 it starts at");
  return SURE_OK;
}

sure_status sure_check_segment_operands(sure_context *ctx, const sure_tensor *inputs,
                                        const sure_host_tensor *ptr, const sure_tensor *other,
                                        const sure_tensor *bias) {
  SURE_TRY(sure_check_input(ctx, "inputs", inputs, 2, SURE_FLOATS));
  SURE_TRY(check_ptr_view(ctx, ptr));
  SURE_TRY(sure_check_precision(ctx, "other", other, "inputs", inputs));
  const int64_t segments = ptr->shape[0] - 1;
  if (other->ndim != 3 || other->shape[0] != segments || other->shape[1] != inputs->shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{other} has shape %s, but {ptr} has %" PRId64
                     " segments and {inputs} has shape %s; expected (%" PRId64 ", %" PRId64
                     ", columns)",
                     sure_shape_text(other).text, segments, sure_shape_text(inputs).text, segments,
                     inputs->shape[1]);
  const int64_t bias_shape[] = {segments, other->shape[2]};
  return bias ? sure_check_companion(ctx, "bias", bias, "other", other, 2, bias_shape) : SURE_OK;
}

sure_status sure_check_outer_operands(sure_context *ctx, const sure_tensor *left,
                                      const sure_tensor *right, const sure_host_tensor *ptr) {
  SURE_TRY(sure_check_input(ctx, "left", left, 2, SURE_FLOATS));
  SURE_TRY(sure_check_precision(ctx, "right", right, "left", left));
  if (right->ndim != 2 || right->shape[0] != left->shape[0])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{right} has shape %s, but {left} has shape %s; expected (%" PRId64
                     ", columns)",
                     sure_shape_text(right).text, sure_shape_text(left).text, left->shape[0]);
  return check_ptr_view(ctx, ptr);
}

sure_status sure_check_segments(sure_context *ctx, const sure_host_tensor *ptr, const char *name,
                                int64_t rows, const int64_t **offsets) {
  const int64_t count = ptr->shape[0];
  int64_t *copy;
  SURE_TRY(SURE_SCRATCH(ctx, copy, count));
  for (int64_t i = 0; i < count; i++) {
    copy[i] = sure_read_index(ptr, i * ptr->stride[0]);
    if (i > 0 && copy[i] < copy[i - 1])
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{ptr}[%" PRId64 "] is %" PRId64 ", after %" PRId64
                       "; its values must not decrease",
                       i, copy[i], copy[i - 1]);
  }
  if (copy[0] != 0 || copy[count - 1] != rows)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{ptr} runs from %" PRId64 " to %" PRId64 ", but {%s} has %" PRId64
                     " rows; it must start at 0 and end at %" PRId64,
                     copy[0], copy[count - 1], name, rows, rows);
  *offsets = copy;
  return SURE_OK;
}

static sure_status check_counts(sure_context *ctx, const sure_groups *groups) {
  const int64_t count = groups->inputs_count;
  if (count < 1)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{inputs} is empty; it needs at least one matrix");
  if (groups->others_count != count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{others} has %" PRId64 " matrices, but {inputs} has %" PRId64
                     "; expected as many",
                     groups->others_count, count);
  if (groups->biases_count != 0 && groups->biases_count != count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{biases} has %" PRId64 " vectors, but {inputs} has %" PRId64
                     " matrices; expected as many, or none",
                     groups->biases_count, count);
  if (!groups->inputs || !groups->others || (groups->biases_count && !groups->biases))
    return sure_fail(ctx, SURE_BAD_LAYOUT, "{inputs}, {others} or {biases} is NULL");
  return SURE_OK;
}

static sure_status check_entry(sure_context *ctx, const char *name, const sure_tensor *list,
                               int64_t g, int rank, const sure_tensor *first) {
  const sure_tensor *t = &list[g];
  SURE_TRY(sure_check_input(ctx, name, t, SURE_ANY_RANK, SURE_FLOATS));
  if (t->ndim != rank)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s}[%" PRId64 "] has shape %s; expected %d-D", name, g,
                     sure_shape_text(t).text, rank);
  if ((t->dtype == SURE_F64) != (first->dtype == SURE_F64))
    return sure_fail(ctx, SURE_BAD_DTYPE,
                     "{%s}[%" PRId64 "] has dtype %s, but {inputs}[0] has dtype %s; either all or "
                     "none must be float64",
                     name, g, sure_dtype_name(t->dtype), sure_dtype_name(first->dtype));
  return SURE_OK;
}

/* The first size of list[g] is the second of before[g]. */
static sure_status check_chained(sure_context *ctx, const char *name, const sure_tensor *list,
                                 const char *before_name, const sure_tensor *before, int64_t g) {
  if (list[g].shape[0] == before[g].shape[1])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s}[%" PRId64 "] has shape %s, but {%s}[%" PRId64
                   "] has shape %s; its first size must be %" PRId64,
                   name, g, sure_shape_text(&list[g]).text, before_name, g,
                   sure_shape_text(&before[g]).text, before[g].shape[1]);
}

sure_status sure_check_groups(sure_context *ctx, const sure_groups *groups, sure_dtype *dtype,
                              int64_t *length) {
  SURE_TRY(check_counts(ctx, groups));
  const sure_tensor *inputs = groups->inputs, *others = groups->others;
  *dtype = inputs->dtype, *length = 0;
  for (int64_t g = 0; g < groups->inputs_count; g++) {
    SURE_TRY(check_entry(ctx, "inputs", inputs, g, 2, inputs));
    SURE_TRY(check_entry(ctx, "others", others, g, 2, inputs));
    SURE_TRY(check_chained(ctx, "others", others, "inputs", inputs, g));
    if (groups->biases_count) {
      SURE_TRY(check_entry(ctx, "biases", groups->biases, g, 1, inputs));
      SURE_TRY(check_chained(ctx, "biases", groups->biases, "others", others, g));
    }
    *dtype = inputs[g].dtype == *dtype ? *dtype : SURE_F32;
    *length = sure_size_add(*length, sure_size_mul(inputs[g].shape[0], others[g].shape[1]));
  }
  return SURE_OK;
}

sure_status sure_check_apart_from_groups(sure_context *ctx, const sure_tensor *out,
                                         const sure_groups *groups) {
  for (int64_t g = 0; g < groups->inputs_count; g++)
    if (sure_overlap(out, &groups->inputs[g]) || sure_overlap(out, &groups->others[g]) ||
        (groups->biases_count && sure_overlap(out, &groups->biases[g])))
      return sure_fail(
          ctx, SURE_BAD_LAYOUT,
          "{out} overlaps an operand of product %" PRId64 "; it needs memory of its own", g);
  return SURE_OK;
}
