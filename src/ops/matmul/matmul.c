/* The entry points of sureops/matmul.h. Each checks its arguments, allocates its result and lists
 * its products for the grouped GEMM. */
#include "sureops/matmul.h"

#include "algo/grouped_gemm.h"
#include "check/shapes.h"
#include "ops/matmul/check.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static sure_status multiply_into(sure_context *ctx, const sure_tensor *out,
                                 const sure_product *products, int64_t count) {
  const sure_dtype working = sure_working_dtype(out->dtype);
  if (sure_numel(out) == 0)
    return SURE_OK;
  return SURE_KERNELS(ctx, grouped_gemm, working)->multiply(ctx, working, products, count);
}

sure_status sure_segment_matmul(sure_context *ctx, const sure_tensor *inputs,
                                const sure_host_tensor *ptr, const sure_tensor *other,
                                const sure_tensor *bias, sure_tensor *out) {
  SURE_BEGIN(ctx, "segment_matmul");
  const int64_t *offsets;
  sure_product *products;
  SURE_TRY(sure_check_segment_operands(ctx, inputs, ptr, other, bias));
  SURE_TRY(sure_check_segments(ctx, ptr, "inputs", inputs->shape[0], &offsets));
  const int64_t segments = other->shape[0], shape[] = {inputs->shape[0], other->shape[2]};
  SURE_TRY(sure_output(ctx, "out", out, inputs->dtype, 2, shape));
  SURE_TRY(SURE_SCRATCH(ctx, products, segments));

  const sure_matrix a = sure_matrix_of(inputs), b = sure_matrix_of(other), c = sure_matrix_of(out);
  const sure_matrix biases = sure_matrix_of(bias);
  int64_t count = 0;
  for (int64_t s = 0; s < segments; s++)
    if (offsets[s] < offsets[s + 1])
      products[count++] =
          (sure_product){.m = offsets[s + 1] - offsets[s],
                         .n = shape[1],
                         .k = inputs->shape[1],
                         .a = sure_matrix_from(a, offsets[s], 0),
                         .b = sure_matrix_moved(b, b.data ? s * other->stride[0] : 0),
                         .c = sure_matrix_from(c, offsets[s], 0),
                         .bias = sure_matrix_from(biases, s, 0)};
  return multiply_into(ctx, out, products, count);
}

sure_status sure_segment_outer(sure_context *ctx, const sure_tensor *left, const sure_tensor *right,
                               const sure_host_tensor *ptr, sure_tensor *out) {
  SURE_BEGIN(ctx, "segment_outer");
  const int64_t *offsets;
  sure_product *products;
  SURE_TRY(sure_check_outer_operands(ctx, left, right, ptr));
  SURE_TRY(sure_check_segments(ctx, ptr, "left", left->shape[0], &offsets));
  const int64_t segments = ptr->shape[0] - 1, shape[] = {segments, left->shape[1], right->shape[1]};
  const sure_dtype dtype = left->dtype == right->dtype ? left->dtype : SURE_F32;
  SURE_TRY(sure_output(ctx, "out", out, dtype, 3, shape));
  if (sure_numel(out) == 0)
    return SURE_OK;
  SURE_TRY(SURE_SCRATCH(ctx, products, segments));

  const sure_matrix a = sure_matrix_transposed(sure_matrix_of(left)), b = sure_matrix_of(right);
  const sure_matrix c = sure_matrix_of(out);
  for (int64_t s = 0; s < segments; s++) {
    const int64_t rows = offsets[s + 1] - offsets[s], first = rows ? offsets[s] : 0;
    products[s] = (sure_product){.m = shape[1],
                                 .n = shape[2],
                                 .k = rows,
                                 .a = sure_matrix_from(a, 0, first),
                                 .b = sure_matrix_from(b, first, 0),
                                 .c = sure_matrix_moved(c, s * out->stride[0])};
  }
  return multiply_into(ctx, out, products, segments);
}

sure_status sure_grouped_matmul(sure_context *ctx, const sure_tensor inputs[], int64_t inputs_count,
                                const sure_tensor others[], int64_t others_count,
                                const sure_tensor biases[], int64_t biases_count,
                                sure_tensor *out) {
  SURE_BEGIN(ctx, "grouped_matmul");
  const sure_groups groups = {inputs, others, biases, inputs_count, others_count, biases_count};
  const bool is_new = sure_is_new(out);
  sure_dtype dtype;
  int64_t length, count = 0, done = 0;
  sure_product *products;
  SURE_TRY(sure_check_groups(ctx, &groups, &dtype, &length));
  SURE_TRY(sure_output(ctx, "out", out, dtype, 1, &length));
  if (!is_new)
    SURE_TRY(sure_check_apart_from_groups(ctx, out, &groups));
  SURE_TRY(SURE_SCRATCH(ctx, products, inputs_count));

  for (int64_t g = 0; g < inputs_count; g++) {
    const int64_t m = inputs[g].shape[0], n = others[g].shape[1];
    if (m == 0 || n == 0)
      continue;
    sure_matrix c = sure_matrix_from(sure_matrix_of(out), 0, done);
    c.row_stride = n * c.column_stride;
    products[count++] = (sure_product){.m = m,
                                       .n = n,
                                       .k = inputs[g].shape[1],
                                       .a = sure_matrix_of(&inputs[g]),
                                       .b = sure_matrix_of(&others[g]),
                                       .c = c,
                                       .bias = sure_matrix_of(biases_count ? &biases[g] : NULL)};
    done += m * n;
  }
  return multiply_into(ctx, out, products, count);
}
