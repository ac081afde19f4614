/* The entry points of sureops/spline.h. Each checks its arguments, allocates its results, and
 * calls the kernels on contiguous tensors of the working dtype. */
#include "sureops/spline.h"

#include "algo/grouped_gemm.h"
#include "check/shapes.h"
#include "ops/spline/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

static sure_status pack_floats(sure_context *ctx, const sure_tensor *t, sure_tensor *packed) {
  const sure_tensor matrix = sure_as_columns(t);
  return sure_pack(ctx, &matrix, sure_working_dtype(t->dtype), packed);
}

/* These two skip a result that is NULL. */
static sure_status stage(sure_context *ctx, const sure_tensor *result, sure_tensor *staged) {
  if (!result)
    return SURE_OK;
  const sure_tensor matrix = sure_as_columns(result);
  return sure_stage(ctx, &matrix, sure_working_dtype(result->dtype), staged);
}

static sure_status unstage(sure_context *ctx, const sure_tensor *result,
                           const sure_tensor *staged) {
  if (!result)
    return SURE_OK;
  const sure_tensor matrix = sure_as_columns(result);
  return sure_unstage(ctx, &matrix, staged);
}

sure_status sure_spline_basis(sure_context *ctx, const sure_tensor *pseudo,
                              const sure_tensor *kernel_size, const sure_tensor *is_open_spline,
                              int64_t degree, sure_tensor *basis, sure_tensor *weight_index) {
  SURE_BEGIN(ctx, "spline_basis");
  sure_spline_points points;
  SURE_TRY(sure_check_input(ctx, "pseudo", pseudo, 2, SURE_FLOATS));
  SURE_TRY(sure_check_spline(ctx, pseudo, kernel_size, is_open_spline, degree, &points));
  SURE_TRY(sure_check_spline_values(ctx, &points, -1));
  const int64_t shape[] = {pseudo->shape[0], points.support};
  SURE_TRY(sure_output(ctx, "basis", basis, pseudo->dtype, 2, shape));
  SURE_TRY(sure_output(ctx, "weight_index", weight_index, SURE_I64, 2, shape));

  sure_tensor values, index;
  SURE_TRY(stage(ctx, basis, &values));
  SURE_TRY(sure_stage(ctx, weight_index, SURE_I64, &index));
  SURE_TRY(
      SURE_KERNELS(ctx, spline_basis, points.pseudo.dtype)->forward(ctx, &points, &values, &index));
  SURE_TRY(unstage(ctx, basis, &values));
  return sure_unstage(ctx, weight_index, &index);
}

sure_status sure_spline_basis_backward(sure_context *ctx, const sure_tensor *grad_basis,
                                       const sure_tensor *pseudo, const sure_tensor *kernel_size,
                                       const sure_tensor *is_open_spline, int64_t degree,
                                       sure_tensor *grad_pseudo) {
  SURE_BEGIN(ctx, "spline_basis_backward");
  sure_spline_points points;
  SURE_TRY(sure_check_input(ctx, "pseudo", pseudo, 2, SURE_FLOATS));
  SURE_TRY(sure_check_spline(ctx, pseudo, kernel_size, is_open_spline, degree, &points));
  const int64_t shape[] = {pseudo->shape[0], points.support};
  SURE_TRY(sure_check_companion(ctx, "grad_basis", grad_basis, "pseudo", pseudo, 2, shape));
  SURE_TRY(sure_check_spline_values(ctx, &points, -1));
  SURE_TRY(sure_output(ctx, "grad_pseudo", grad_pseudo, pseudo->dtype, 2, pseudo->shape));

  sure_tensor grad, staged;
  SURE_TRY(pack_floats(ctx, grad_basis, &grad));
  SURE_TRY(stage(ctx, grad_pseudo, &staged));
  SURE_TRY(SURE_KERNELS(ctx, spline_basis, grad.dtype)->backward(ctx, &points, &grad, &staged));
  return unstage(ctx, grad_pseudo, &staged);
}

/* A call in the form that the weighting kernels take. */
typedef struct {
  sure_spline_terms terms;
  sure_tensor x, weight;
} term_sum;

static bool is_empty(const term_sum *sum) {
  return sum->terms.edges * sum->terms.support == 0 || sum->terms.rows == 0 ||
         sure_numel(&sum->weight) == 0;
}

static sure_status take_operands(sure_context *ctx, const sure_tensor *x, const sure_tensor *weight,
                                 term_sum *sum) {
  sum->terms.rows = x->shape[0];
  sum->terms.matrices = weight->shape[0];
  sum->weight = *weight;
  if (weight->dtype != sure_working_dtype(weight->dtype))
    SURE_TRY(pack_floats(ctx, weight, &sum->weight));
  return pack_floats(ctx, x, &sum->x);
}

static sure_status add_terms(sure_context *ctx, const term_sum *sum, bool accumulate,
                             const sure_tensor *out) {
  if (is_empty(sum))
    return accumulate ? SURE_OK : sure_zero(ctx, out);
  return SURE_KERNELS(ctx, spline_weighting, sum->x.dtype)
      ->forward(ctx, &sum->terms, &sum->x, &sum->weight, accumulate, out);
}

static sure_status differentiate_terms(sure_context *ctx, const term_sum *sum,
                                       const sure_spline_gradients *grads) {
  if (!is_empty(sum))
    return SURE_KERNELS(ctx, spline_weighting, sum->x.dtype)
        ->backward(ctx, &sum->terms, &sum->x, &sum->weight, grads);
  if (grads->x.dtype && !grads->adds_to_x)
    SURE_TRY(sure_zero(ctx, &grads->x));
  if (grads->weight.dtype)
    SURE_TRY(sure_zero(ctx, &grads->weight));
  return grads->basis.dtype ? sure_zero(ctx, &grads->basis) : SURE_OK;
}

static sure_status weighting_terms(sure_context *ctx, const sure_tensor *x,
                                   const sure_tensor *weight, const sure_tensor *basis,
                                   const sure_tensor *weight_index, term_sum *sum) {
  sure_tensor values;
  sum->terms = (sure_spline_terms){.edges = basis->shape[0], .support = basis->shape[1]};
  SURE_TRY(sure_check_weight_index(ctx, weight_index, weight->shape[0], &sum->terms.index));
  SURE_TRY(pack_floats(ctx, basis, &values));
  sum->terms.basis = values.data;
  return take_operands(ctx, x, weight, sum);
}

sure_status sure_spline_weighting(sure_context *ctx, const sure_tensor *x,
                                  const sure_tensor *weight, const sure_tensor *basis,
                                  const sure_tensor *weight_index, sure_tensor *out) {
  SURE_BEGIN(ctx, "spline_weighting");
  term_sum sum;
  sure_tensor staged;
  SURE_TRY(sure_check_weighting(ctx, x, weight, basis, weight_index));
  SURE_TRY(weighting_terms(ctx, x, weight, basis, weight_index, &sum));
  SURE_TRY(sure_output(ctx, "out", out, x->dtype, 2, (int64_t[]){x->shape[0], weight->shape[2]}));
  SURE_TRY(stage(ctx, out, &staged));
  SURE_TRY(add_terms(ctx, &sum, false, &staged));
  return unstage(ctx, out, &staged);
}

static sure_status check_grad_output(sure_context *ctx, const sure_tensor *grad_output,
                                     const sure_tensor *x, const sure_tensor *weight) {
  const int64_t shape[] = {x->shape[0], weight->shape[2]};
  return sure_check_companion(ctx, "grad_output", grad_output, "x", x, 2, shape);
}

sure_status sure_spline_weighting_backward(sure_context *ctx, const sure_tensor *grad_output,
                                           const sure_tensor *x, const sure_tensor *weight,
                                           const sure_tensor *basis,
                                           const sure_tensor *weight_index, sure_tensor *grad_x,
                                           sure_tensor *grad_weight, sure_tensor *grad_basis) {
  SURE_BEGIN(ctx, "spline_weighting_backward");
  term_sum sum;
  SURE_TRY(sure_check_weighting(ctx, x, weight, basis, weight_index));
  SURE_TRY(check_grad_output(ctx, grad_output, x, weight));
  SURE_TRY(weighting_terms(ctx, x, weight, basis, weight_index, &sum));
  SURE_TRY(sure_spline_gradient(ctx, "grad_x", grad_x, x));
  SURE_TRY(sure_spline_gradient(ctx, "grad_weight", grad_weight, weight));
  SURE_TRY(sure_spline_gradient(ctx, "grad_basis", grad_basis, basis));

  sure_spline_gradients grads = {0};
  SURE_TRY(pack_floats(ctx, grad_output, &grads.grad_output));
  SURE_TRY(stage(ctx, grad_x, &grads.x));
  SURE_TRY(stage(ctx, grad_weight, &grads.weight));
  SURE_TRY(stage(ctx, grad_basis, &grads.basis));
  SURE_TRY(differentiate_terms(ctx, &sum, &grads));
  SURE_TRY(unstage(ctx, grad_x, &grads.x));
  SURE_TRY(unstage(ctx, grad_weight, &grads.weight));
  return unstage(ctx, grad_basis, &grads.basis);
}

/* Checks the values of a convolution's graph and spline, and evaluates its basis. A mean is part
 * of that basis. */
static sure_status convolution_terms(sure_context *ctx, const sure_spline_conv_arguments *given,
                                     sure_spline_points *points, term_sum *sum) {
  const int64_t nodes = given->x->shape[0], edges = given->pseudo->shape[0];
  const int64_t shape[] = {edges, points->support};
  const sure_dtype working = sure_working_dtype(given->x->dtype);
  const sure_spline_basis_kernels *kernels = SURE_KERNELS(ctx, spline_basis, working);
  sum->terms = (sure_spline_terms){.edges = edges, .support = points->support};
  SURE_TRY(sure_check_edge_index(ctx, given->edge_index, nodes, &sum->terms.target));
  SURE_TRY(sure_check_spline_values(ctx, points, given->weight->shape[0]));
  SURE_TRY(take_operands(ctx, given->x, given->weight, sum));
  if (is_empty(sum))
    return SURE_OK;

  sure_tensor factors, basis, index;
  if (given->norm) {
    SURE_TRY(sure_scratch_tensor(ctx, working, 1, shape, &factors));
    SURE_TRY(kernels->mean_factors(ctx, sum->terms.target, nodes, &factors));
    points->factors = factors.data;
  }
  SURE_TRY(sure_scratch_tensor(ctx, working, 2, shape, &basis));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I32, 2, shape, &index));
  sum->terms.source = sum->terms.target + edges;
  sum->terms.basis = basis.data;
  sum->terms.index = index.data;
  return kernels->forward(ctx, points, &basis, &index);
}

static sure_status multiply(sure_context *ctx, const term_sum *sum, const sure_product *products,
                            int64_t count) {
  return SURE_KERNELS(ctx, grouped_gemm, sum->x.dtype)
      ->multiply(ctx, sum->x.dtype, products, count);
}

sure_status sure_spline_conv(sure_context *ctx, const sure_tensor *x, const sure_tensor *edge_index,
                             const sure_tensor *pseudo, const sure_tensor *weight,
                             const sure_tensor *kernel_size, const sure_tensor *is_open_spline,
                             int64_t degree, bool norm, const sure_tensor *root_weight,
                             const sure_tensor *bias, sure_tensor *out) {
  SURE_BEGIN(ctx, "spline_conv");
  const sure_spline_conv_arguments given = {
      x, edge_index, pseudo, weight, kernel_size, is_open_spline, degree, norm, root_weight, bias};
  const bool is_new = sure_is_new(out), has_root = root_weight || bias;
  sure_spline_points points;
  term_sum sum;
  sure_tensor staged;
  SURE_TRY(sure_check_spline_conv(ctx, &given, &points));
  SURE_TRY(convolution_terms(ctx, &given, &points, &sum));
  const int64_t shape[] = {x->shape[0], weight->shape[2]};
  SURE_TRY(sure_output(ctx, "out", out, x->dtype, 2, shape));
  /* The terms may run out of memory once the root is written, which must not change a view. */
  SURE_TRY(is_new || !has_root ? stage(ctx, out, &staged)
                               : sure_scratch_tensor(ctx, sum.x.dtype, 2, shape, &staged));
  const sure_product root = {.m = shape[0],
                             .n = shape[1],
                             .k = root_weight ? weight->shape[1] : 0,
                             .a = sure_matrix_of(&sum.x),
                             .b = sure_matrix_of(root_weight),
                             .c = sure_matrix_of(&staged),
                             .bias = sure_matrix_of(bias)};
  if (has_root)
    SURE_TRY(multiply(ctx, &sum, &root, 1));
  SURE_TRY(add_terms(ctx, &sum, has_root, &staged));
  return unstage(ctx, out, &staged);
}

/* A matrix of ones, of any size, on the call's device. */
static sure_status repeated_one(sure_context *ctx, sure_dtype dtype, sure_matrix *ones) {
  static const double one = 1;
  const sure_tensor on_host = sure_view(&one, SURE_F64, 0, NULL);
  sure_tensor copy;
  SURE_TRY(sure_scratch_tensor(ctx, dtype, 0, on_host.shape, &copy));
  *ones = (sure_matrix){copy.data, dtype, 0, 0};
  return sure_copy(ctx, &copy, &on_host);
}

/* The gradients of x root_weight + bias. That of the bias is a product with a row of ones. */
static sure_status differentiate_root(sure_context *ctx, const term_sum *sum,
                                      const sure_tensor *root_weight,
                                      const sure_spline_gradients *grads,
                                      const sure_tensor *grad_root_weight,
                                      const sure_tensor *grad_bias) {
  const int64_t nodes = sum->terms.rows, in = sum->weight.shape[1], width = sum->weight.shape[2];
  const sure_matrix grad = sure_matrix_of(&grads->grad_output);
  sure_product products[3];
  int64_t count = 0;
  if (grads->adds_to_x)
    products[count++] = (sure_product){.m = nodes,
                                       .n = in,
                                       .k = width,
                                       .a = grad,
                                       .b = sure_matrix_transposed(sure_matrix_of(root_weight)),
                                       .c = sure_matrix_of(&grads->x)};
  if (grad_root_weight)
    products[count++] = (sure_product){.m = in,
                                       .n = width,
                                       .k = nodes,
                                       .a = sure_matrix_transposed(sure_matrix_of(&sum->x)),
                                       .b = grad,
                                       .c = sure_matrix_of(grad_root_weight)};
  if (grad_bias) {
    sure_matrix ones;
    SURE_TRY(repeated_one(ctx, sum->x.dtype, &ones));
    products[count++] = (sure_product){
        .m = 1, .n = width, .k = nodes, .a = ones, .b = grad, .c = sure_matrix_of(grad_bias)};
  }
  return count ? multiply(ctx, sum, products, count) : SURE_OK;
}

sure_status sure_spline_conv_backward(sure_context *ctx, const sure_tensor *grad_output,
                                      const sure_tensor *x, const sure_tensor *edge_index,
                                      const sure_tensor *pseudo, const sure_tensor *weight,
                                      const sure_tensor *kernel_size,
                                      const sure_tensor *is_open_spline, int64_t degree, bool norm,
                                      const sure_tensor *root_weight, const sure_tensor *bias,
                                      sure_tensor *grad_x, sure_tensor *grad_pseudo,
                                      sure_tensor *grad_weight, sure_tensor *grad_root_weight,
                                      sure_tensor *grad_bias) {
  SURE_BEGIN(ctx, "spline_conv_backward");
  const sure_spline_conv_arguments given = {
      x, edge_index, pseudo, weight, kernel_size, is_open_spline, degree, norm, root_weight, bias};
  sure_spline_points points;
  term_sum sum;
  SURE_TRY(sure_check_spline_conv(ctx, &given, &points));
  SURE_TRY(check_grad_output(ctx, grad_output, x, weight));
  SURE_TRY(convolution_terms(ctx, &given, &points, &sum));
  SURE_TRY(sure_spline_gradient(ctx, "grad_x", grad_x, x));
  SURE_TRY(sure_spline_gradient(ctx, "grad_pseudo", grad_pseudo, pseudo));
  SURE_TRY(sure_spline_gradient(ctx, "grad_weight", grad_weight, weight));
  SURE_TRY(sure_spline_gradient(ctx, "grad_root_weight", grad_root_weight, root_weight));
  SURE_TRY(sure_spline_gradient(ctx, "grad_bias", grad_bias, bias));

  const int64_t basis_shape[] = {sum.terms.edges, sum.terms.support};
  sure_spline_gradients grads = {.adds_to_x = grad_x && root_weight};
  sure_tensor slopes;
  SURE_TRY(pack_floats(ctx, grad_output, &grads.grad_output));
  SURE_TRY(stage(ctx, grad_x, &grads.x));
  SURE_TRY(stage(ctx, grad_weight, &grads.weight));
  SURE_TRY(stage(ctx, grad_pseudo, &slopes));
  if (grad_pseudo)
    SURE_TRY(sure_scratch_tensor(ctx, sum.x.dtype, 2, basis_shape, &grads.basis));
  SURE_TRY(differentiate_root(ctx, &sum, root_weight, &grads, grad_root_weight, grad_bias));
  SURE_TRY(differentiate_terms(ctx, &sum, &grads));
  if (grad_pseudo)
    SURE_TRY(SURE_KERNELS(ctx, spline_basis, sum.x.dtype)
                 ->backward(ctx, &points, &grads.basis, &slopes));
  SURE_TRY(unstage(ctx, grad_x, &grads.x));
  SURE_TRY(unstage(ctx, grad_weight, &grads.weight));
  return unstage(ctx, grad_pseudo, &slopes);
}
