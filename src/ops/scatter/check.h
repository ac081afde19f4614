/* Checks that turn the arguments of a public call into a sure_slot_problem. */
#ifndef SURE_OPS_SCATTER_CHECK_H
#define SURE_OPS_SCATTER_CHECK_H

#include "ops/scatter/kernels.h"

typedef struct {
  const sure_tensor *src, *index, *initial;
  sure_slots form;
  int64_t dim;
  const int64_t *size; /* dim_size, or a gather's length. */
  unsigned src_dtypes;
  bool gives_float; /* Integers in, float32 out. */
  bool *bad_index;  /* If not NULL, the kernel may check the index: see sure_slot_problem. */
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

/* `reduce` exists for these `slots`, and has an `arg` if one is asked for. */
SURE_MUST_CHECK sure_status sure_check_reduce_kind(sure_context *ctx, sure_slots slots,
                                                   sure_reduce reduce, const sure_tensor *arg);

/* After a kernel has set `bad_index`: repeats `check` in full, to name the value and position. */
SURE_MUST_CHECK sure_status sure_report_bad_index(sure_context *ctx, sure_slot_arguments call,
                                                  __typeof__(sure_check_gather) check);

/* The dtypes, ranks and axis of place_winners and take_winners. Starts `problem`. */
SURE_MUST_CHECK sure_status sure_check_winner_views(sure_context *ctx, const sure_tensor *src,
                                                    const sure_tensor *arg, int64_t dim,
                                                    sure_slot_problem *problem);

/* The shape of their `arg`, and that it lies in [0, problem->length]. If `bad_index` is not NULL,
 * the second may be left to the kernel. */
SURE_MUST_CHECK sure_status sure_check_winners(sure_context *ctx, sure_slot_problem *problem,
                                               bool *bad_index);

/* As sure_report_bad_index(), for `arg`. */
SURE_MUST_CHECK sure_status sure_report_bad_winner(sure_context *ctx, sure_slot_problem *problem);

#endif
