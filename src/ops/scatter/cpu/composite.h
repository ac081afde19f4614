/* What the two ways to compute moments have in common. Part of moments.c. */
#ifndef SURE_OPS_SCATTER_CPU_MOMENTS_H
#define SURE_OPS_SCATTER_CPU_MOMENTS_H

#include "ops/scatter/formulas.h"
#include "ops/scatter/layout.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

typedef struct {
  sure_context *ctx;
  sure_slot_layout layout;
  sure_moment moment;
  sure_real parameter;
  bool by_rows; /* Lanes hold rows of one channel; otherwise channels of one row. */
  int64_t strips;
} moments_job;

SURE_INLINE bool has_initial(const moments_job *job) {
  return job->layout.problem->initial.data != NULL;
}

#endif
