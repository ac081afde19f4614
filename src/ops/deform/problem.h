/* The checks of a deformable convolution's arguments. */
#ifndef SURE_OPS_DEFORM_PROBLEM_H
#define SURE_OPS_DEFORM_PROBLEM_H

#include "ops/deform/kernels.h"

typedef struct {
  const int64_t *values;
  int64_t count;
} sure_per_axis;

typedef struct {
  sure_deform_tensors given;
  int64_t axes;
  sure_per_axis stride, padding, dilation, kernel;
  const int64_t *groups, *offset_groups;
  const sure_tensor *grad_output;
  bool backward;
} sure_deform_arguments;

SURE_MUST_CHECK sure_status sure_check_deform(sure_context *ctx, const sure_deform_arguments *call,
                                              sure_deform_problem *problem);

typedef struct {
  int ndim;
  int64_t sizes[2 + SURE_DEFORM_AXES];
} sure_deform_shape;

/* [N, channels, out...] */
sure_deform_shape sure_deform_result_shape(const sure_deform_problem *problem, int64_t channels);

#endif
