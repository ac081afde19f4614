/* The checks of the scatter family: dtypes and shapes first, then the values of the index. */
#include "ops/scatter/check.h"

#include "check/shapes.h"
#include "check/values.h"
#include "runtime/device.h"
#include "runtime/memory.h"

/* The shape of `t` with `size` entries on `axis`. */
static sure_tensor resized(const sure_tensor *t, int axis, int64_t size) {
  sure_tensor view = *t;
  view.shape[axis] = size;
  return view;
}

/* Kernels compute the start of a batch even if it is empty, and arithmetic on NULL is undefined. */
static void avoid_null_data(sure_tensor *empty) {
  static const int64_t nothing = 0;
  empty->data = (void *)&nothing;
  for (int d = 0; d < empty->ndim; d++)
    empty->stride[d] = 0;
}

static sure_status find_axis(sure_context *ctx, const sure_slot_arguments *call, int *axis) {
  const sure_tensor *src = call->src, *index = call->index;
  if (call->form == SURE_SLOTS_SCATTER || src->ndim == 0)
    return sure_check_axis(ctx, "dim", call->dim, "src", src, axis);
  if (index->ndim < 1 || index->ndim > src->ndim)
    return sure_fail(
        ctx, SURE_BAD_SHAPE,
        "{index} has shape %s, but {src} has shape %s; {index} needs from 1 to %d axes",
        sure_shape_text(index).text, sure_shape_text(src).text, (int)src->ndim);
  *axis = index->ndim - 1;
  return SURE_OK;
}

static sure_status check_initial(sure_context *ctx, const sure_slot_arguments *call,
                                 sure_slot_problem *problem) {
  const sure_tensor *src = call->src, *initial = call->initial;
  const bool converts = call->gives_float && sure_dtype_in(src->dtype, SURE_INTEGERS);
  SURE_TRY(sure_check_input(ctx, "initial", initial, src->ndim,
                            SURE_ONLY(converts ? SURE_F32 : src->dtype)));
  const sure_tensor expected = resized(src, problem->axis, initial->shape[problem->axis]);
  SURE_TRY(sure_check_shape(ctx, "initial", initial, expected.ndim, expected.shape));
  problem->initial = *initial;
  return sure_check_writable(ctx, "initial", initial);
}

static sure_status check_views(sure_context *ctx, const sure_slot_arguments *call,
                               sure_slot_problem *problem) {
  *problem = (sure_slot_problem){.form = call->form};
  SURE_TRY(sure_check_enum(ctx, "slots", (int)call->form, SURE_SLOTS_CSR + 1));
  SURE_TRY(sure_check_input(ctx, "src", call->src, SURE_ANY_RANK, call->src_dtypes));
  if (sure_dtype_in(call->src->dtype, SURE_COMPLEX) && call->src->ndim == SURE_MAX_DIMS)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{src} has %d dimensions, but the limit is %d for %s",
                     SURE_MAX_DIMS, SURE_MAX_DIMS - 1, sure_dtype_name(call->src->dtype));
  /* torch.tensor([]) is float32. */
  const bool is_empty = call->index && call->index->ndim == 1 && call->index->shape[0] == 0;
  SURE_TRY(sure_check_input(ctx, "index", call->index, SURE_ANY_RANK,
                            is_empty ? SURE_REALS : SURE_INDICES));
  SURE_TRY(find_axis(ctx, call, &problem->axis));
  problem->src = *call->src;
  if (sure_numel(call->src) == 0)
    avoid_null_data(&problem->src);
  return call->initial ? check_initial(ctx, call, problem) : SURE_OK;
}

/* The axis of `src` that the first axis of `index` lies along. */
static int leading_axes(const sure_slot_arguments *call, int axis) {
  return call->index->ndim == 1 ? axis : 0;
}

/* Broadcasts `index` to the shape of `src`, but with `size` entries on the axis. */
static sure_status broadcast_index(sure_context *ctx, const sure_slot_arguments *call, int64_t size,
                                   sure_slot_problem *problem) {
  const sure_tensor *index = call->index;
  const int leading = leading_axes(call, problem->axis);
  sure_tensor view = resized(call->src, problem->axis, size);
  view.data = index->data;
  view.dtype = index->dtype == SURE_I32 ? SURE_I32 : SURE_I64; /* An empty one may have any. */
  bool fits = index->ndim <= view.ndim;
  for (int d = 0; d < view.ndim; d++) {
    const bool varies = d >= leading && d - leading < index->ndim && index->shape[d - leading] != 1;
    fits &= !varies || index->shape[d - leading] == view.shape[d];
    view.stride[d] = varies ? index->stride[d - leading] : 0;
  }
  if (!fits)
    return sure_fail(
        ctx, SURE_BAD_SHAPE,
        "{index} has shape %s, which does not broadcast to %s; {src} has shape %s, and "
        "the slots lie along axis %d",
        sure_shape_text(index).text, sure_shape_text(&view).text, sure_shape_text(call->src).text,
        problem->axis);
  problem->index = view;
  return SURE_OK;
}

static sure_index_rule index_at_most(int64_t greatest, const char *owner, int64_t amount) {
  return (sure_index_rule){
      .greatest = greatest, .owner = owner, .amount = amount, .unit = " entries on the axis"};
}

/* Whether the kernel's own check of the index is enough: it reads every value, and a failure
 * spoils only a new result. For an index as large as the data, a separate pass would cost a fifth
 * of the call. */
static bool kernel_can_check_index(const sure_slot_arguments *call,
                                   const sure_slot_problem *problem) {
  return call->bad_index && !call->initial && call->src->device.type == SURE_CPU &&
         problem->slot_count > 0 && sure_numel(&problem->index) > 0;
}

/* With one value for each element and short slots, no strategy gains from a sorted index. */
static bool order_is_useless(const sure_slot_problem *problem) {
  const sure_tensor distinct = sure_distinct(&problem->index);
  return sure_has_short_slots(problem) && !sure_dtype_in(problem->src.dtype, SURE_COMPLEX) &&
         sure_numel(&distinct) == sure_numel(&problem->index);
}

/* Checks CSR offsets against `rule`, and derives the number of slots. */
static sure_status check_offsets(sure_context *ctx, const sure_slot_arguments *call,
                                 sure_index_rule rule, sure_slot_problem *problem,
                                 sure_index_summary *summary) {
  const int64_t entries = call->index->shape[problem->axis];
  problem->slot_count = sure_max(entries - 1, 0);
  problem->sorted = rule.sorted = true;
  SURE_TRY(broadcast_index(ctx, call, entries, problem));
  return sure_check_indices(ctx, "index", call->index, &rule, summary);
}

/* Checks a scatter or COO index, and derives N: from `initial`, else from `dim_size`, else from
 * the greatest index. */
static sure_status check_coo_index(sure_context *ctx, const sure_slot_arguments *call,
                                   sure_slot_problem *problem) {
  sure_index_rule rule = {.greatest = INT64_MAX};
  if (call->initial) {
    const int64_t count = call->initial->shape[problem->axis];
    rule = index_at_most(count - 1, "{initial} has", count);
  } else if (call->size) {
    SURE_TRY(sure_check_at_least(ctx, "dim_size", *call->size, 0));
    rule = (sure_index_rule){
        .greatest = *call->size - 1, .owner = "{dim_size} is", .amount = *call->size};
    sure_blame_size(ctx, "{dim_size}", *call->size);
  }
  rule.sorted = call->form == SURE_SLOTS_COO;
  rule.advice = "scatter takes an index in any order";
  sure_index_summary summary = {.sorted = rule.sorted};
  /* If N is known, a GPU need not wait for the summary. */
  const bool skips_summary = ctx->backend && rule.owner;
  SURE_TRY(broadcast_index(ctx, call, problem->length, problem));
  problem->slot_count = rule.amount;
  if (!rule.sorted && order_is_useless(problem) && kernel_can_check_index(call, problem)) {
    problem->bad_index = call->bad_index;
    return SURE_OK;
  }
  SURE_TRY(sure_check_indices(ctx, "index", call->index, &rule, skips_summary ? NULL : &summary));

  const int last_axis = leading_axes(call, problem->axis) + call->index->ndim - 1;
  problem->sorted = summary.sorted && last_axis == problem->axis;
  if (!rule.owner) {
    problem->slot_count = sure_size_add(summary.greatest, 1);
    sure_blame_size(ctx, "the greatest {index}", summary.greatest);
  }
  return SURE_OK;
}

sure_status sure_check_reduction(sure_context *ctx, const sure_slot_arguments *call,
                                 sure_slot_problem *problem) {
  SURE_TRY(check_views(ctx, call, problem));
  const int64_t length = problem->length = call->src->shape[problem->axis];
  if (call->form != SURE_SLOTS_CSR)
    return check_coo_index(ctx, call, problem);
  SURE_TRY(check_offsets(ctx, call, index_at_most(length, "{src} has", length), problem, NULL));
  const sure_tensor out = resized(call->src, problem->axis, problem->slot_count);
  return call->initial ? sure_check_shape(ctx, "initial", call->initial, out.ndim, out.shape)
                       : SURE_OK;
}

static sure_status check_csr_gather(sure_context *ctx, const sure_slot_arguments *call,
                                    sure_slot_problem *problem) {
  const int64_t length = problem->length, entries = call->src->shape[problem->axis];
  const sure_index_rule rule = length < 0 ? (sure_index_rule){.greatest = INT64_MAX}
                                          : index_at_most(length, "{out} has", length);
  sure_index_summary summary;
  SURE_TRY(check_offsets(ctx, call, rule, problem, length < 0 ? &summary : NULL));
  if (entries != problem->slot_count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{src} has %" PRId64 " entries on axis %d, but {index} has %" PRId64
                     " offsets, which make %" PRId64 " slots; they must match",
                     entries, problem->axis, call->index->shape[problem->axis],
                     problem->slot_count);
  if (length < 0) {
    problem->length = sure_max(summary.greatest, 0);
    sure_blame_size(ctx, "the greatest {index}", summary.greatest);
  }
  return SURE_OK;
}

sure_status sure_check_gather(sure_context *ctx, const sure_slot_arguments *call,
                              sure_slot_problem *problem) {
  SURE_TRY(check_views(ctx, call, problem));
  problem->length = -1;
  if (call->initial) {
    problem->length = call->initial->shape[problem->axis];
  } else if (call->size) {
    SURE_TRY(sure_check_at_least(ctx, "length", *call->size, 0));
    sure_blame_size(ctx, "{length}", *call->size);
    problem->length = *call->size;
  }
  if (call->form == SURE_SLOTS_CSR)
    return check_csr_gather(ctx, call, problem);

  const int along = problem->axis - leading_axes(call, problem->axis);
  const int64_t listed = along < call->index->ndim ? call->index->shape[along] : 1;
  if (problem->length < 0 || (call->initial && listed != 1))
    problem->length = listed;
  if (call->initial) {
    const sure_tensor out = resized(call->src, problem->axis, problem->length);
    SURE_TRY(sure_check_shape(ctx, "initial", call->initial, out.ndim, out.shape));
  }
  const int64_t count = problem->slot_count = call->src->shape[problem->axis];
  const sure_index_rule rule = index_at_most(count - 1, "{src} has", count);
  SURE_TRY(broadcast_index(ctx, call, problem->length, problem));
  if (kernel_can_check_index(call, problem)) {
    problem->bad_index = call->bad_index;
    return SURE_OK;
  }
  return sure_check_indices(ctx, "index", call->index, &rule, NULL);
}

sure_status sure_slot_output(sure_context *ctx, sure_slot_problem *problem, sure_tensor *out,
                             sure_dtype dtype, int64_t size) {
  const bool in_place = out && problem->initial.dtype && sure_same_view(&problem->initial, out);
  if (!in_place) {
    const sure_tensor expected = resized(&problem->src, problem->axis, size);
    SURE_TRY(sure_output(ctx, "out", out, dtype, expected.ndim, expected.shape));
  }
  problem->out = *out;
  return SURE_OK;
}

void sure_split_complex(sure_slot_problem *problem) {
  if (!sure_dtype_in(problem->src.dtype, SURE_COMPLEX))
    return;
  const int last = problem->src.ndim;
  problem->src = sure_as_real(&problem->src);
  problem->out = sure_as_real(&problem->out);
  if (problem->initial.data)
    problem->initial = sure_as_real(&problem->initial);
  problem->index = sure_unsqueeze(&problem->index, last);
  problem->index.shape[last] = 2;
}

sure_status sure_check_reduce_kind(sure_context *ctx, sure_slots slots, sure_reduce reduce,
                                   const sure_tensor *arg) {
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_REDUCE_MUL + 1));
  if (reduce == SURE_REDUCE_MUL && slots != SURE_SLOTS_SCATTER)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{reduce} is 'mul', which only scatter has; expected sum, mean, min or max");
  if (arg && reduce != SURE_REDUCE_MIN && reduce != SURE_REDUCE_MAX)
    return sure_fail(ctx, SURE_BAD_VALUE, "{arg} was asked for, but only min and max have one");
  return SURE_OK;
}

sure_status sure_report_bad_index(sure_context *ctx, sure_slot_arguments call,
                                  __typeof__(sure_check_gather) check) {
  sure_slot_problem problem;
  call.bad_index = NULL;
  SURE_TRY(check(ctx, &call, &problem));
  return sure_fail(ctx, SURE_BAD_VALUE, "{index} changed while it was being checked");
}

sure_status sure_check_winner_views(sure_context *ctx, const sure_tensor *src,
                                    const sure_tensor *arg, int64_t dim,
                                    sure_slot_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "src", src, SURE_ANY_RANK, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "arg", arg, src->ndim, SURE_ONLY(SURE_I64)));
  *problem = (sure_slot_problem){.src = *src, .index = *arg, .has_nowhere = true};
  SURE_TRY(sure_check_axis(ctx, "dim", dim, "src", src, &problem->axis));
  problem->slot_count = arg->shape[problem->axis];
  return SURE_OK;
}

sure_status sure_check_winners(sure_context *ctx, sure_slot_problem *problem, bool *bad_index) {
  sure_tensor expected = problem->src;
  expected.shape[problem->axis] = problem->slot_count;
  SURE_TRY(sure_check_shape(ctx, "arg", &problem->index, expected.ndim, expected.shape));
  if (bad_index && problem->src.device.type == SURE_CPU && problem->length > 0) {
    problem->bad_index = bad_index;
    return SURE_OK;
  }
  const sure_index_rule rule = {
      .greatest = problem->length, .owner = "the axis has length", .amount = problem->length};
  return sure_check_indices(ctx, "arg", &problem->index, &rule, NULL);
}

sure_status sure_report_bad_winner(sure_context *ctx, sure_slot_problem *problem) {
  SURE_TRY(sure_check_winners(ctx, problem, NULL));
  return sure_fail(ctx, SURE_BAD_VALUE, "{arg} changed while it was being checked");
}
