/* The job that both strategies of composite.c share. */
#ifndef SURE_OPS_SCATTER_CPU_COMPOSITE_H
#define SURE_OPS_SCATTER_CPU_COMPOSITE_H

#include "ops/scatter/composite_formulas.h"
#include "ops/scatter/layout.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

typedef struct {
  sure_context *ctx;
  sure_slot_layout layout;
  sure_composite op;
  sure_real parameter;
  bool across_rows; /* A vector holds rows of one channel, not channels of one row. */
  int64_t channel_blocks;
  sure_vec *exponentials; /* Each worker's cache, for the segmented softmax. */
} composite_job;

SURE_INLINE bool has_initial(const composite_job *job) {
  return job->layout.problem->initial.data != NULL;
}

#endif
