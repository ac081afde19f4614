#include "check/shapes.h"
#include "check/values.h"
#include "ops/scatter/problem.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

static sure_status check_reduce(sure_context *ctx, sure_slots slots, sure_reduce reduce,
                                const sure_tensor *arg) {
  SURE_TRY(sure_check_enum(ctx, "reduce", (int)reduce, SURE_REDUCE_MUL + 1));
  if (reduce == SURE_REDUCE_MUL && slots != SURE_SLOTS_SCATTER)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{reduce} is 'mul', which only scatter has; expected sum, mean, min or max");
  if (arg && reduce != SURE_REDUCE_MIN && reduce != SURE_REDUCE_MAX)
    return sure_fail(ctx, SURE_BAD_VALUE, "{arg} was asked for, but only min and max have one");
  return SURE_OK;
}

static const sure_gather_kernels *gather_kernels(const sure_context *ctx, sure_dtype dtype) {
  const int64_t size = sure_dtype_size(dtype);
  const sure_dtype alike = size == 1   ? SURE_U8
                           : size == 2 ? SURE_I16
                           : size == 4 ? SURE_I32
                                       : SURE_I64;
  return SURE_KERNELS(ctx, gather, alike);
}

/* Words the refusal of an index that a kernel found out of range. */
static sure_status refuse_stray(sure_context *ctx, sure_slot_arguments call,
                                __typeof__(sure_check_gather) check) {
  sure_slot_problem problem;
  call.strayed = NULL;
  SURE_TRY(check(ctx, &call, &problem));
  return sure_fail(ctx, SURE_BAD_VALUE, "{index} changed while it was being checked");
}

sure_status sure_reduce_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *dim_size,
                              sure_reduce reduce, const sure_tensor *initial, sure_tensor *out,
                              sure_tensor *arg) {
  SURE_BEGIN(ctx, "reduce_slots");
  SURE_TRY(check_reduce(ctx, slots, reduce, arg));
  const unsigned dtypes = reduce == SURE_REDUCE_SUM ? SURE_ANY_DTYPE : SURE_REALS;
  bool strayed = false;
  const sure_slot_arguments call = {
      src, index,    initial, slots,
      dim, dim_size, dtypes,  .strayed = sure_is_new(out) && sure_is_new(arg) ? &strayed : NULL};
  sure_slot_problem problem;
  SURE_TRY(sure_check_reduction(ctx, &call, &problem));
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, problem.slot_count));
  if (arg) {
    SURE_TRY(sure_output(ctx, "arg", arg, SURE_I64, out->ndim, out->shape));
    problem.arg = *arg;
  }
  if (sure_numel(out) == 0)
    return SURE_OK;

  if (slots == SURE_SLOTS_CSR)
    problem.initial = (sure_tensor){0};
  if (reduce == SURE_REDUCE_MUL && problem.length == 0 && !initial)
    reduce = SURE_REDUCE_SUM;
  if (src->dtype == SURE_BOOL) { /* Logical or is the maximum of the bytes. */
    problem.src.dtype = problem.out.dtype = problem.initial.dtype = SURE_U8;
    reduce = SURE_REDUCE_MAX;
  }
  sure_split_complex(&problem);
  SURE_TRY(SURE_KERNELS(ctx, scatter, problem.src.dtype)->reduce(ctx, &problem, reduce));
  return strayed ? refuse_stray(ctx, call, sure_check_reduction) : SURE_OK;
}

sure_status sure_gather_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *length,
                              const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "gather_slots");
  bool strayed = false;
  const sure_slot_arguments call = {
      src, index,  initial,        slots,
      dim, length, SURE_ANY_DTYPE, .strayed = sure_is_new(out) ? &strayed : NULL};
  sure_slot_problem problem;
  SURE_TRY(sure_check_gather(ctx, &call, &problem));
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, problem.length));
  if (sure_numel(out) == 0)
    return SURE_OK;
  sure_split_complex(&problem);
  SURE_TRY(gather_kernels(ctx, problem.src.dtype)->gather(ctx, &problem));
  return strayed ? refuse_stray(ctx, call, sure_check_gather) : SURE_OK;
}

static sure_status check_winner_views(sure_context *ctx, const sure_tensor *src,
                                      const sure_tensor *arg, int64_t dim,
                                      sure_slot_problem *problem) {
  SURE_TRY(sure_check_input(ctx, "src", src, SURE_ANY_RANK, SURE_REALS));
  SURE_TRY(sure_check_input(ctx, "arg", arg, src->ndim, SURE_ONLY(SURE_I64)));
  *problem = (sure_slot_problem){.src = *src, .index = *arg};
  SURE_TRY(sure_check_axis(ctx, "dim", dim, "src", src, &problem->axis));
  problem->slot_count = arg->shape[problem->axis];
  return SURE_OK;
}

static sure_status check_winners(sure_context *ctx, const sure_slot_problem *problem) {
  sure_tensor expected = problem->src;
  expected.shape[problem->axis] = problem->slot_count;
  SURE_TRY(sure_check_shape(ctx, "arg", &problem->index, expected.ndim, expected.shape));
  const sure_index_rule rule = {
      .greatest = problem->length, .owner = "the axis has length", .amount = problem->length};
  return sure_check_indices(ctx, "arg", &problem->index, &rule, NULL);
}

sure_status sure_place_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                               int64_t dim, int64_t length, sure_tensor *out) {
  SURE_BEGIN(ctx, "place_winners");
  sure_slot_problem problem;
  SURE_TRY(check_winner_views(ctx, src, arg, dim, &problem));
  SURE_TRY(sure_check_shape(ctx, "arg", arg, src->ndim, src->shape));
  SURE_TRY(sure_check_at_least(ctx, "length", length, 0));
  problem.length = length;
  SURE_TRY(check_winners(ctx, &problem));
  sure_blame_size(ctx, "{length}", length);
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, length));
  if (sure_numel(out) == 0)
    return SURE_OK;
  return gather_kernels(ctx, src->dtype)->place_winners(ctx, &problem);
}

sure_status sure_take_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                              int64_t dim, sure_tensor *out) {
  SURE_BEGIN(ctx, "take_winners");
  sure_slot_problem problem;
  SURE_TRY(check_winner_views(ctx, src, arg, dim, &problem));
  problem.length = src->shape[problem.axis];
  SURE_TRY(check_winners(ctx, &problem));
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, problem.slot_count));
  if (sure_numel(out) == 0)
    return SURE_OK;
  return gather_kernels(ctx, src->dtype)->take_winners(ctx, &problem);
}

static sure_status compute_moment(sure_context *ctx, const sure_slot_arguments *call,
                                  sure_moment moment, double parameter, sure_tensor *out) {
  sure_slot_problem problem;
  SURE_TRY(sure_check_reduction(ctx, call, &problem));
  const sure_dtype given = call->src->dtype;
  const sure_dtype dtype = sure_dtype_in(given, SURE_FLOATS) ? given : SURE_F32;
  const bool per_element = moment == SURE_SOFTMAX || moment == SURE_LOG_SOFTMAX;
  SURE_TRY(sure_slot_output(ctx, &problem, out, dtype,
                            per_element ? problem.length : problem.slot_count));
  if (sure_numel(out) == 0)
    return SURE_OK;
  if (dtype != given)
    SURE_TRY(sure_pack(ctx, call->src, dtype, &problem.src));
  return SURE_KERNELS(ctx, moments, dtype)->compute(ctx, &problem, moment, parameter);
}

sure_status sure_softmax_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                               int64_t dim, const int64_t *dim_size, bool logarithm, double eps,
                               sure_tensor *out) {
  SURE_BEGIN(ctx, "softmax_slots");
  const sure_slot_arguments call = {src,         index, NULL, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_FLOATS, false, NULL};
  return compute_moment(ctx, &call, logarithm ? SURE_LOG_SOFTMAX : SURE_SOFTMAX, eps, out);
}

sure_status sure_logsumexp_slots(sure_context *ctx, const sure_tensor *src,
                                 const sure_tensor *index, int64_t dim, const int64_t *dim_size,
                                 double eps, const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "logsumexp_slots");
  const sure_slot_arguments call = {src,         index, initial, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_FLOATS, false, NULL};
  return compute_moment(ctx, &call, SURE_LOGSUMEXP, eps, out);
}

sure_status sure_std_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                           int64_t dim, const int64_t *dim_size, bool unbiased,
                           const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "std_slots");
  const sure_slot_arguments call = {src,        index, initial, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_REALS, true,  NULL};
  return compute_moment(ctx, &call, SURE_STD, unbiased, out);
}
