/* The checks that matmul.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_MATMUL_CHECK_H
#define SURE_OPS_MATMUL_CHECK_H

#include "runtime/error.h"

/* The dtypes and shapes of sure_segment_matmul(). */
SURE_MUST_CHECK sure_status sure_check_segment_operands(sure_context *ctx,
                                                        const sure_tensor *inputs,
                                                        const sure_host_tensor *ptr,
                                                        const sure_tensor *other,
                                                        const sure_tensor *bias);

/* Those of sure_segment_outer(). */
SURE_MUST_CHECK sure_status sure_check_outer_operands(sure_context *ctx, const sure_tensor *left,
                                                      const sure_tensor *right,
                                                      const sure_host_tensor *ptr);

/* `ptr` cuts the rows of the tensor `name` into segments. Points `offsets` at a snapshot of it. */
SURE_MUST_CHECK sure_status sure_check_segments(sure_context *ctx, const sure_host_tensor *ptr,
                                                const char *name, int64_t rows,
                                                const int64_t **offsets);

typedef struct {
  const sure_tensor *inputs, *others, *biases;
  int64_t inputs_count, others_count, biases_count;
} sure_groups;

/* The lists of sure_grouped_matmul(). Gives the dtype and length of its result. */
SURE_MUST_CHECK sure_status sure_check_groups(sure_context *ctx, const sure_groups *groups,
                                              sure_dtype *dtype, int64_t *length);

/* The checked result overlaps none of the lists, which may be too long for sure_output(). */
SURE_MUST_CHECK sure_status sure_check_apart_from_groups(sure_context *ctx, const sure_tensor *out,
                                                         const sure_groups *groups);

#endif
