#include "ops/grouping/problem.h"

#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

sure_dtype sure_result_dtype(const sure_tensor *a, const sure_tensor *b, const sure_tensor *c,
                             bool widen) {
  const unsigned dtypes =
      SURE_ONLY(a->dtype) | (b ? SURE_ONLY(b->dtype) : 0) | (c ? SURE_ONLY(c->dtype) : 0);
  if (!widen && dtypes == SURE_ONLY(a->dtype) && (dtypes & SURE_FLOATS))
    return a->dtype;
  return dtypes & SURE_ONLY(SURE_F64) ? SURE_F64 : SURE_F32;
}

sure_status sure_check_agree(sure_context *ctx, const char *what, const char *a_name,
                             const sure_tensor *a, int a_axis, const char *b_name,
                             const sure_tensor *b, int b_axis) {
  if (a->shape[a_axis] == b->shape[b_axis])
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has shape %s, but {%s} has shape %s; they need the same number of %s",
                   a_name, sure_shape_text(a).text, b_name, sure_shape_text(b).text, what);
}

sure_status sure_take_index(sure_context *ctx, const char *name, const sure_tensor *index,
                            int64_t least, const char *owner, int64_t rows, sure_tensor *packed) {
  SURE_TRY(sure_pack(ctx, index, index->dtype, packed));
  const sure_index_rule rule = {
      .least = least, .greatest = rows - 1, .owner = owner, .amount = rows, .unit = " rows"};
  return sure_check_indices(ctx, name, packed, &rule, NULL);
}

sure_status sure_optional_output(sure_context *ctx, const char *name, sure_tensor *out,
                                 sure_dtype dtype, int ndim, const int64_t *shape) {
  return out ? sure_output(ctx, name, out, dtype, ndim, shape) : SURE_OK;
}

sure_status sure_sum_edges(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out) {
  if (!sure_is_wanted(out))
    return SURE_OK;
  if (sum->edges == 0)
    return sure_zero(ctx, out);
  SURE_SCRATCH_SCOPE(ctx);
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, out, sure_working_dtype(out->dtype), &staged));
  SURE_TRY(SURE_KERNELS(ctx, edge_sum, staged.dtype)->sum(ctx, sum, &staged));
  return sure_unstage(ctx, out, &staged);
}
