/* The checks that spline.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_SPLINE_CHECK_H
#define SURE_OPS_SPLINE_CHECK_H

#include "ops/spline/kernels.h"
#include "runtime/error.h"

/* A vector as a matrix with one column. */
static inline sure_tensor sure_as_columns(const sure_tensor *t) {
  return t->ndim == 1 ? sure_unsqueeze(t, 1) : *t;
}

/* The dtypes and shapes of a spline for `pseudo`, which is a checked matrix or vector. Fills in
 * `points` with the views as they were given. */
SURE_MUST_CHECK sure_status sure_check_spline(sure_context *ctx, const sure_tensor *pseudo,
                                              const sure_tensor *kernel_size,
                                              const sure_tensor *is_open_spline, int64_t degree,
                                              sure_spline_points *points);

/* Puts those views in the form of kernels.h, and checks their values. */
SURE_MUST_CHECK sure_status sure_check_spline_values(sure_context *ctx, sure_spline_points *points,
                                                     int64_t matrices);

/* The dtypes and shapes of sure_spline_weighting(). */
SURE_MUST_CHECK sure_status sure_check_weighting(sure_context *ctx, const sure_tensor *x,
                                                 const sure_tensor *weight,
                                                 const sure_tensor *basis,
                                                 const sure_tensor *weight_index);

/* Points `index` at a snapshot of `weight_index`. */
SURE_MUST_CHECK sure_status sure_check_weight_index(sure_context *ctx,
                                                    const sure_tensor *weight_index,
                                                    int64_t matrices, const int32_t **index);

typedef struct {
  const sure_tensor *x, *edge_index, *pseudo, *weight, *kernel_size, *is_open_spline;
  int64_t degree;
  bool norm;
  const sure_tensor *root_weight, *bias;
} sure_spline_conv_arguments;

/* The dtypes and shapes of sure_spline_conv(). Fills in `points` as sure_check_spline() does. */
SURE_MUST_CHECK sure_status sure_check_spline_conv(sure_context *ctx,
                                                   const sure_spline_conv_arguments *given,
                                                   sure_spline_points *points);

/* Points `ends` at a snapshot of `edge_index`. */
SURE_MUST_CHECK sure_status sure_check_edge_index(sure_context *ctx, const sure_tensor *edge_index,
                                                  int64_t nodes, const int32_t **ends);

/* sure_output() for the gradient of `t`, unless it is NULL. It may be asked for only if `t` is
 * there. */
SURE_MUST_CHECK sure_status sure_spline_gradient(sure_context *ctx, const char *name,
                                                 sure_tensor *gradient, const sure_tensor *t);

#endif
