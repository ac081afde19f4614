/* The entry points of RoIAlign and RoIPool. Each checks its arguments, allocates its results and
 * calls one kernel. */
#include "check/shapes.h"
#include "check/values.h"
#include "ops/regions/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"

sure_status sure_boxes_to_rois(sure_context *ctx, const sure_tensor boxes[], int64_t boxes_count,
                               sure_tensor *rois) {
  SURE_BEGIN(ctx, "boxes_to_rois");
  if (!boxes || boxes_count < 1)
    return sure_fail(ctx, SURE_BAD_VALUE, "{boxes} is an empty list; expected one for each image");
  int64_t shape[] = {0, SURE_ROI_COLUMNS};
  for (int64_t image = 0; image < boxes_count; image++) {
    const sure_tensor *t = &boxes[image];
    SURE_TRY(sure_check_input(ctx, "boxes", t, SURE_ANY_RANK, SURE_REALS));
    if (t->ndim != 2 || t->shape[1] != 4)
      return sure_fail(ctx, SURE_BAD_SHAPE, "{boxes}[%" PRId64 "] has shape %s; expected (k, 4)",
                       image, sure_shape_text(t).text);
    shape[0] = sure_size_add(shape[0], t->shape[0]);
  }
  SURE_TRY(sure_output(ctx, "rois", rois, sure_working_dtype(boxes[0].dtype), 2, shape));
  for (int64_t image = 0, first = 0; image < boxes_count; first += boxes[image++].shape[0]) {
    if (boxes[image].shape[0] == 0)
      continue;
    const sure_tensor rows = sure_narrow(rois, 0, first, boxes[image].shape[0]);
    const sure_tensor numbers = sure_narrow(&rows, 1, 0, 1), corners = sure_narrow(&rows, 1, 1, 4);
    SURE_TRY(SURE_KERNELS(ctx, roi, rois->dtype)->fill(ctx, &numbers, image));
    SURE_TRY(sure_copy(ctx, &corners, &boxes[image]));
  }
  return SURE_OK;
}

typedef struct {
  int64_t of[4];
} pooled_shape;

static pooled_shape result_shape(const sure_roi_problem *p) {
  return (pooled_shape){{p->rois.shape[0], p->channels, p->bins[0], p->bins[1]}};
}

/* Checks the arguments, and sets up `out`. */
static sure_status check_forward(sure_context *ctx, sure_roi_problem *problem,
                                 const sure_tensor *input, const sure_tensor *rois,
                                 const int64_t *output_size, int64_t output_size_count,
                                 sure_tensor *out) {
  SURE_TRY(sure_check_input(ctx, "input", input, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_roi_problem(ctx, "input", input->shape, input->ndim, rois, output_size,
                                  output_size_count, problem));
  const pooled_shape shape = result_shape(problem);
  SURE_TRY(SURE_KERNELS(ctx, roi, input->dtype)->check_rois(ctx, problem));
  return sure_output(ctx, "out", out, input->dtype, 4, shape.of);
}

static sure_status forward(sure_context *ctx, sure_roi_problem *problem, const sure_tensor *input,
                           const sure_tensor *rois, const int64_t *output_size,
                           int64_t output_size_count, sure_tensor *out, sure_tensor *argmax) {
  SURE_TRY(check_forward(ctx, problem, input, rois, output_size, output_size_count, out));
  const sure_roi_kernels *kernels = SURE_KERNELS(ctx, roi, input->dtype);
  if (problem->pools)
    SURE_TRY(sure_output(ctx, "argmax", argmax, SURE_I32, 4, out->shape));
  if (sure_numel(input) == 0 || sure_numel(out) == 0) {
    SURE_TRY(problem->pools ? kernels->fill(ctx, argmax, -1) : SURE_OK);
    return sure_zero(ctx, out);
  }

  sure_tensor staged, winners = {0};
  SURE_TRY(sure_stage(ctx, out, out->dtype, &staged));
  SURE_TRY(problem->pools ? sure_stage(ctx, argmax, SURE_I32, &winners) : SURE_OK);
  SURE_TRY(kernels->forward(ctx, problem, input, &staged, &winners));
  SURE_TRY(problem->pools ? sure_unstage(ctx, argmax, &winners) : SURE_OK);
  return sure_unstage(ctx, out, &staged);
}

static sure_status check_backward(sure_context *ctx, sure_roi_problem *problem,
                                  const sure_tensor *grad_output, const sure_tensor *rois,
                                  const int64_t *input_shape, int64_t input_shape_count,
                                  const int64_t *output_size, int64_t output_size_count) {
  SURE_TRY(sure_check_input(ctx, "grad_output", grad_output, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_roi_problem(ctx, "input_shape", input_shape, input_shape_count, rois,
                                  output_size, output_size_count, problem));
  const pooled_shape shape = result_shape(problem);
  SURE_TRY(sure_check_shape(ctx, "grad_output", grad_output, 4, shape.of));
  return SURE_KERNELS(ctx, roi, grad_output->dtype)->check_rois(ctx, problem);
}

static sure_status backward(sure_context *ctx, const sure_roi_problem *p,
                            const sure_tensor *grad_output, const sure_tensor *argmax,
                            sure_tensor *grad_input) {
  const int64_t shape[] = {p->images, p->channels, p->size[0], p->size[1]};
  SURE_TRY(sure_output(ctx, "grad_input", grad_input, grad_output->dtype, 4, shape));
  if (sure_numel(grad_input) == 0 || sure_numel(grad_output) == 0)
    return sure_zero(ctx, grad_input);
  sure_tensor packed, winners = {0}, staged;
  SURE_TRY(sure_pack(ctx, grad_output, grad_output->dtype, &packed));
  SURE_TRY(argmax ? sure_pack(ctx, argmax, argmax->dtype, &winners) : SURE_OK);
  SURE_TRY(sure_stage(ctx, grad_input, grad_input->dtype, &staged));
  SURE_TRY(SURE_KERNELS(ctx, roi, packed.dtype)->backward(ctx, p, &packed, &winners, &staged));
  return sure_unstage(ctx, grad_input, &staged);
}

sure_status sure_roi_align(sure_context *ctx, const sure_tensor *input, const sure_tensor *rois,
                           const int64_t output_size[], int64_t output_size_count,
                           double spatial_scale, int64_t sampling_ratio, bool aligned,
                           sure_tensor *out) {
  SURE_BEGIN(ctx, "roi_align");
  sure_roi_problem problem = {
      .scale = spatial_scale, .aligned = aligned, .sampling_ratio = sampling_ratio};
  return forward(ctx, &problem, input, rois, output_size, output_size_count, out, NULL);
}

sure_status sure_roi_align_backward(sure_context *ctx, const sure_tensor *grad_output,
                                    const sure_tensor *rois, const int64_t input_shape[],
                                    int64_t input_shape_count, const int64_t output_size[],
                                    int64_t output_size_count, double spatial_scale,
                                    int64_t sampling_ratio, bool aligned, sure_tensor *grad_input) {
  SURE_BEGIN(ctx, "roi_align_backward");
  sure_roi_problem problem = {
      .scale = spatial_scale, .aligned = aligned, .sampling_ratio = sampling_ratio};
  SURE_TRY(check_backward(ctx, &problem, grad_output, rois, input_shape, input_shape_count,
                          output_size, output_size_count));
  return backward(ctx, &problem, grad_output, NULL, grad_input);
}

sure_status sure_roi_align_max(sure_context *ctx, const sure_tensor *input, const sure_tensor *rois,
                               const int64_t output_size[], int64_t output_size_count,
                               double spatial_scale, int64_t sampling_ratio, bool aligned,
                               sure_tensor *out, sure_tensor *argmax_y, sure_tensor *argmax_x) {
  SURE_BEGIN(ctx, "roi_align_max");
  sure_roi_problem problem = {
      .scale = spatial_scale, .aligned = aligned, .sampling_ratio = sampling_ratio};
  SURE_TRY(check_forward(ctx, &problem, input, rois, output_size, output_size_count, out));
  const sure_dtype real = sure_working_dtype(input->dtype);
  const sure_roi_kernels *kernels = SURE_KERNELS(ctx, roi, real);
  SURE_TRY(sure_output(ctx, "argmax_y", argmax_y, real, 4, out->shape));
  SURE_TRY(sure_output(ctx, "argmax_x", argmax_x, real, 4, out->shape));
  if (sure_numel(input) == 0 || sure_numel(out) == 0) {
    SURE_TRY(kernels->fill(ctx, argmax_y, -1));
    SURE_TRY(kernels->fill(ctx, argmax_x, -1));
    return sure_zero(ctx, out);
  }

  const sure_tensor *const results[] = {out, argmax_y, argmax_x};
  sure_tensor wide = *input, staged[3];
  SURE_TRY(input->dtype == real ? SURE_OK : sure_pack(ctx, input, real, &wide));
  for (int i = 0; i < 3; i++)
    SURE_TRY(sure_stage(ctx, results[i], real, &staged[i]));
  SURE_TRY(kernels->forward_max(ctx, &problem, &wide, &staged[0], &staged[1]));
  for (int i = 0; i < 3; i++)
    SURE_TRY(sure_unstage(ctx, results[i], &staged[i]));
  return SURE_OK;
}

sure_status sure_roi_align_max_backward(sure_context *ctx, const sure_tensor *grad_output,
                                        const sure_tensor *rois, const sure_tensor *argmax_y,
                                        const sure_tensor *argmax_x, const int64_t input_shape[],
                                        int64_t input_shape_count, const int64_t output_size[],
                                        int64_t output_size_count, sure_tensor *grad_input) {
  SURE_BEGIN(ctx, "roi_align_max_backward");
  sure_roi_problem problem = {.pools = true};
  SURE_TRY(check_backward(ctx, &problem, grad_output, rois, input_shape, input_shape_count,
                          output_size, output_size_count));
  const char *const names[] = {"argmax_y", "argmax_x"};
  const sure_tensor *const given[] = {argmax_y, argmax_x};
  for (int a = 0; a < 2; a++) {
    SURE_TRY(sure_check_input(ctx, names[a], given[a], SURE_ANY_RANK, SURE_FLOATS));
    SURE_TRY(sure_check_shape(ctx, names[a], given[a], 4, grad_output->shape));
  }
  SURE_TRY(sure_output(ctx, "grad_input", grad_input, grad_output->dtype, 4, input_shape));
  if (sure_numel(grad_input) == 0 || sure_numel(grad_output) == 0)
    return sure_zero(ctx, grad_input);

  const sure_dtype real = sure_working_dtype(grad_output->dtype);
  sure_tensor packed, winners[2], staged;
  SURE_TRY(sure_pack(ctx, grad_output, real, &packed));
  for (int a = 0; a < 2; a++)
    SURE_TRY(sure_pack(ctx, given[a], real, &winners[a]));
  SURE_TRY(sure_stage(ctx, grad_input, real, &staged));
  SURE_TRY(SURE_KERNELS(ctx, roi, real)->backward_max(ctx, &problem, &packed, winners, &staged));
  return sure_unstage(ctx, grad_input, &staged);
}

sure_status sure_roi_pool(sure_context *ctx, const sure_tensor *input, const sure_tensor *rois,
                          const int64_t output_size[], int64_t output_size_count,
                          double spatial_scale, bool rounded, sure_tensor *out,
                          sure_tensor *argmax) {
  SURE_BEGIN(ctx, "roi_pool");
  sure_roi_problem problem = {.scale = spatial_scale, .pools = true, .rounded = rounded};
  return forward(ctx, &problem, input, rois, output_size, output_size_count, out, argmax);
}

sure_status sure_roi_pool_backward(sure_context *ctx, const sure_tensor *grad_output,
                                   const sure_tensor *rois, const sure_tensor *argmax,
                                   const int64_t input_shape[], int64_t input_shape_count,
                                   const int64_t output_size[], int64_t output_size_count,
                                   sure_tensor *grad_input) {
  SURE_BEGIN(ctx, "roi_pool_backward");
  sure_roi_problem problem = {.pools = true};
  SURE_TRY(check_backward(ctx, &problem, grad_output, rois, input_shape, input_shape_count,
                          output_size, output_size_count));
  SURE_TRY(sure_check_input(ctx, "argmax", argmax, SURE_ANY_RANK, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "argmax", argmax, 4, grad_output->shape));
  const int64_t pixels = problem.size[0] * problem.size[1];
  const sure_index_rule rule = {.least = -1,
                                .greatest = pixels - 1,
                                .owner = "an image has",
                                .amount = pixels,
                                .unit = " pixels"};
  SURE_TRY(sure_check_indices(ctx, "argmax", argmax, &rule, NULL));
  return backward(ctx, &problem, grad_output, argmax, grad_input);
}
