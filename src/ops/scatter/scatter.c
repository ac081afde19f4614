/* The entry points of sureops/scatter.h. Each checks its arguments, allocates its results and
 * calls one kernel. */
#include "check/shapes.h"
#include "ops/scatter/check.h"
#include "ops/scatter/layout.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

sure_status sure_reduce_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *dim_size,
                              sure_reduce reduce, const sure_tensor *initial, sure_tensor *out,
                              sure_tensor *arg) {
  SURE_BEGIN(ctx, "reduce_slots");
  SURE_TRY(sure_check_reduce_kind(ctx, slots, reduce, arg));
  const unsigned dtypes = reduce == SURE_REDUCE_SUM ? SURE_ANY_DTYPE : SURE_REALS;
  bool bad_index = false;
  const sure_slot_arguments call = {
      src,     index,
      initial, slots,
      dim,     dim_size,
      dtypes,  .bad_index = sure_is_new(out) && sure_is_new(arg) ? &bad_index : NULL};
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
  /* As in torch_scatter, the product of an empty `src` is 0, not 1. */
  if (reduce == SURE_REDUCE_MUL && problem.length == 0 && !initial)
    reduce = SURE_REDUCE_SUM;
  if (src->dtype == SURE_BOOL) { /* Logical or is the maximum of the bytes. */
    problem.src.dtype = problem.out.dtype = problem.initial.dtype = SURE_U8;
    reduce = SURE_REDUCE_MAX;
  }
  sure_split_complex(&problem);
  SURE_TRY(SURE_KERNELS(ctx, scatter, problem.src.dtype)->reduce(ctx, &problem, reduce));
  return bad_index ? sure_report_bad_index(ctx, call, sure_check_reduction) : SURE_OK;
}

sure_status sure_gather_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *length,
                              const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "gather_slots");
  bool bad_index = false;
  const sure_slot_arguments call = {
      src, index,  initial,        slots,
      dim, length, SURE_ANY_DTYPE, .bad_index = sure_is_new(out) ? &bad_index : NULL};
  sure_slot_problem problem;
  SURE_TRY(sure_check_gather(ctx, &call, &problem));
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, problem.length));
  if (sure_numel(out) == 0)
    return SURE_OK;
  sure_split_complex(&problem);
  SURE_TRY(sure_gather_kernels_for(ctx, problem.src.dtype)->gather(ctx, &problem));
  return bad_index ? sure_report_bad_index(ctx, call, sure_check_gather) : SURE_OK;
}

sure_status sure_place_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                               int64_t dim, int64_t length, sure_tensor *out) {
  SURE_BEGIN(ctx, "place_winners");
  sure_slot_problem problem;
  SURE_TRY(sure_check_winner_views(ctx, src, arg, dim, &problem));
  SURE_TRY(sure_check_shape(ctx, "arg", arg, src->ndim, src->shape));
  SURE_TRY(sure_check_at_least(ctx, "length", length, 0));
  problem.length = length;
  bool bad_index = false;
  SURE_TRY(sure_check_winners(ctx, &problem, sure_is_new(out) ? &bad_index : NULL));
  sure_blame_size(ctx, "{length}", length);
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, length));
  if (sure_numel(out) == 0)
    return SURE_OK;
  SURE_TRY(sure_gather_kernels_for(ctx, src->dtype)->place_winners(ctx, &problem));
  return bad_index ? sure_report_bad_winner(ctx, &problem) : SURE_OK;
}

sure_status sure_take_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                              int64_t dim, sure_tensor *out) {
  SURE_BEGIN(ctx, "take_winners");
  sure_slot_problem problem;
  SURE_TRY(sure_check_winner_views(ctx, src, arg, dim, &problem));
  problem.length = src->shape[problem.axis];
  bool bad_index = false;
  SURE_TRY(sure_check_winners(ctx, &problem, sure_is_new(out) ? &bad_index : NULL));
  SURE_TRY(sure_slot_output(ctx, &problem, out, src->dtype, problem.slot_count));
  if (sure_numel(out) == 0)
    return SURE_OK;
  SURE_TRY(sure_gather_kernels_for(ctx, src->dtype)->take_winners(ctx, &problem));
  return bad_index ? sure_report_bad_winner(ctx, &problem) : SURE_OK;
}

static sure_status compute_composite(sure_context *ctx, const sure_slot_arguments *call,
                                     sure_composite op, double parameter, sure_tensor *out) {
  sure_slot_problem problem;
  SURE_TRY(sure_check_reduction(ctx, call, &problem));
  const sure_dtype given = call->src->dtype;
  const sure_dtype dtype = sure_dtype_in(given, SURE_FLOATS) ? given : SURE_F32;
  const bool per_element = op == SURE_SOFTMAX || op == SURE_LOG_SOFTMAX;
  SURE_TRY(sure_slot_output(ctx, &problem, out, dtype,
                            per_element ? problem.length : problem.slot_count));
  if (sure_numel(out) == 0)
    return SURE_OK;
  if (dtype != given)
    SURE_TRY(sure_pack(ctx, call->src, dtype, &problem.src));
  return SURE_KERNELS(ctx, composite, dtype)->compute(ctx, &problem, op, parameter);
}

sure_status sure_softmax_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                               int64_t dim, const int64_t *dim_size, bool logarithm, double eps,
                               sure_tensor *out) {
  SURE_BEGIN(ctx, "softmax_slots");
  const sure_slot_arguments call = {src,         index, NULL, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_FLOATS, false, NULL};
  return compute_composite(ctx, &call, logarithm ? SURE_LOG_SOFTMAX : SURE_SOFTMAX, eps, out);
}

sure_status sure_logsumexp_slots(sure_context *ctx, const sure_tensor *src,
                                 const sure_tensor *index, int64_t dim, const int64_t *dim_size,
                                 double eps, const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "logsumexp_slots");
  const sure_slot_arguments call = {src,         index, initial, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_FLOATS, false, NULL};
  return compute_composite(ctx, &call, SURE_LOGSUMEXP, eps, out);
}

sure_status sure_std_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                           int64_t dim, const int64_t *dim_size, bool unbiased,
                           const sure_tensor *initial, sure_tensor *out) {
  SURE_BEGIN(ctx, "std_slots");
  const sure_slot_arguments call = {src,        index, initial, SURE_SLOTS_SCATTER, dim, dim_size,
                                    SURE_REALS, true,  NULL};
  return compute_composite(ctx, &call, SURE_STD, unbiased, out);
}
