/* The checks of a deformable convolution's arguments. */
#ifndef SURE_OPS_DEFORM_CHECK_H
#define SURE_OPS_DEFORM_CHECK_H

#include "ops/deform/kernels.h"

typedef struct {
  const int64_t *values;
  int64_t count;
} sure_per_axis;

/* The arguments as given, before any check. */
typedef struct {
  sure_deform_tensors given;
  int64_t axes;
  sure_per_axis stride, padding, dilation, kernel;
  const int64_t *groups, *offset_groups;
  const sure_tensor *grad_output;
  bool backward;
} sure_deform_arguments;

/* The checks, in the order in which they must run. First: ranks and dtypes. */
SURE_MUST_CHECK sure_status sure_check_deform_tensors(sure_context *ctx,
                                                      const sure_deform_arguments *call);

/* Stride, padding, dilation, kernel and the numbers of groups. */
SURE_MUST_CHECK sure_status sure_check_deform_settings(sure_context *ctx,
                                                       const sure_deform_arguments *call);

/* The shapes agree with each other and with the settings. Fills in `problem`. */
SURE_MUST_CHECK sure_status sure_check_deform_shapes(sure_context *ctx,
                                                     const sure_deform_arguments *call,
                                                     sure_deform_problem *problem);

SURE_MUST_CHECK sure_status sure_check_deform_limits(sure_context *ctx,
                                                     const sure_deform_problem *problem);

/* A bias or its gradient, without any further axes of size 1. */
sure_tensor sure_deform_bias_vector(const sure_tensor *bias);

typedef struct {
  int ndim;
  int64_t sizes[2 + SURE_DEFORM_AXES];
} sure_deform_shape;

/* [N, channels, out...] */
sure_deform_shape sure_deform_result_shape(const sure_deform_problem *problem, int64_t channels);

#endif
