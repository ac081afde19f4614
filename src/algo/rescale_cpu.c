/* The CPU kernels of rescale.h, as plain loops that the compiler vectorises. */
#include "algo/rescale.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

typedef struct {
  const sure_real *from;
  sure_real *to, factor;
  sure_magnitudes *found;
} rescale_job;

static void atomic_max(uint64_t *shared, uint64_t value) {
  uint64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
  while (value > seen && !__atomic_compare_exchange_n(shared, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
}

static void measure_part(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const rescale_job *job = arg;
  sure_uint greatest = 0, negated_least = 0;
  for (int64_t i = begin; i < end; i++) {
    sure_uint bits;
    memcpy(&bits, job->from + i, sizeof bits);
    bits &= (sure_uint)-1 >> 1;
    greatest = bits > greatest ? bits : greatest;
    negated_least = 0 - bits > negated_least ? 0 - bits : negated_least;
  }
  atomic_max(&job->found->greatest, greatest);
  atomic_max(&job->found->negated_least, 0 - (uint64_t)(sure_uint)(0 - negated_least));
}

static sure_status measure(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found) {
  const rescale_job job = {.from = t->data, .found = found};
  return sure_parallel_for(ctx, sure_numel(t), 0.15, measure_part, &job);
}

static void multiply_part(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const rescale_job job = *(const rescale_job *)arg;
  for (int64_t i = begin; i < end; i++)
    job.to[i] = job.from[i] * job.factor;
}

static sure_status multiply(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                            sure_scale scale) {
  const rescale_job job = {.from = from->data, .to = to->data, .factor = (sure_real)scale.factor};
  return sure_parallel_for(ctx, sure_numel(to), 0.3, multiply_part, &job);
}

const sure_rescale_kernels SURE_VARIANT(rescale) = {.measure = measure, .multiply = multiply};
