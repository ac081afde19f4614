/* Checks that turn the arguments of a public call into a sure_slot_problem. */
#ifndef SURE_OPS_SCATTER_PROBLEM_H
#define SURE_OPS_SCATTER_PROBLEM_H

#include "ops/scatter/kernels.h"

typedef struct {
  const sure_tensor *src, *index, *initial;
  sure_slots form;
  int64_t dim;
  const int64_t *size; /* dim_size, or a gather's length. */
  unsigned src_dtypes;
  bool gives_float; /* Integers in, float32 out. */
  bool *strayed;    /* NULL, or lets the kernel check the index: see sure_slot_problem. */
} sure_slot_arguments;

/* Each fills in all of `problem` but `out` and `arg`. */
SURE_MUST_CHECK sure_status sure_check_reduction(sure_context *ctx, const sure_slot_arguments *call,
                                                 sure_slot_problem *problem);
SURE_MUST_CHECK sure_status sure_check_gather(sure_context *ctx, const sure_slot_arguments *call,
                                              sure_slot_problem *problem);

/* Allocates or checks `out`, which has `size` entries on the axis, and adds it to `problem`. */
SURE_MUST_CHECK sure_status sure_slot_output(sure_context *ctx, sure_slot_problem *problem,
                                             sure_tensor *out, sure_dtype dtype, int64_t size);

/* Views complex tensors as pairs of floats. */
void sure_split_complex(sure_slot_problem *problem);

#endif
