/* The formulas of softmax, logsumexp and standard deviation. Part of moments_cpu.c. */
#ifndef SURE_OPS_SCATTER_MOMENTS_H
#define SURE_OPS_SCATTER_MOMENTS_H

#include "core/parallel.h"
#include "core/simd.h"
#include "ops/scatter/layout.h"

typedef struct {
  sure_context *ctx;
  sure_slot_layout layout;
  sure_moment moment;
  sure_real parameter;
  bool by_rows; /* Lanes hold rows of one channel; otherwise channels of one row. */
  int64_t strips;
} moments_job;

SURE_INLINE bool is_softmax(const moments_job *job) {
  return job->moment == SURE_SOFTMAX || job->moment == SURE_LOG_SOFTMAX;
}

SURE_INLINE sure_vec zero_if_bottom(sure_vec greatest) {
  return sure_select(sure_eq(greatest, sure_splat(SURE_REAL_BOTTOM)), sure_splat(0), greatest);
}

SURE_INLINE sure_vec softmax_norm(const moments_job *job, sure_vec sum) {
  return job->moment == SURE_LOG_SOFTMAX ? sure_log(sum + job->parameter) : 1 / sum;
}

SURE_INLINE sure_vec softmax_of(const moments_job *job, sure_vec centred, sure_vec norm) {
  return job->moment == SURE_LOG_SOFTMAX ? centred - norm : sure_exp(centred) * norm;
}

/* The greater of the two, or NaN if either is. */
SURE_INLINE sure_vec with_initial(sure_vec greatest, sure_vec old) {
  return sure_select(sure_eq(old, old), sure_vmax(old, greatest), old);
}

/* `old` is -inf where there is no `initial`. */
SURE_INLINE sure_vec logsumexp_of(const moments_job *job, sure_vec greatest, sure_vec sum,
                                  sure_vec old) {
  if (job->layout.problem->initial.data)
    sum += sure_exp(old - greatest);
  return sure_select(sure_lt(sure_abs(greatest), sure_splat(SURE_REAL_TOP)),
                     greatest + sure_log(sum + job->parameter), greatest);
}

SURE_INLINE sure_vec deviation_of(const moments_job *job, sure_vec squares, sure_vec count) {
  return sure_sqrt(squares / (sure_vmax(count - job->parameter, sure_splat(1)) + (sure_real)1e-6));
}

#endif
