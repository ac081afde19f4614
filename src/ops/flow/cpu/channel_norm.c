/* The channel norm and its gradient on the CPU. A task owns a run of pixels, in all channels. */
#include "ops/flow/kernels.h"
#include "runtime/pacer.h"
#include "simd/tensor_rows.h"

enum { RUN = 512 };
enum { INPUT, NORM, GRAD_OUTPUT, GRAD_INPUT, OPERANDS };

typedef struct {
  sure_context *ctx;
  sure_tensor t[OPERANDS];
  int64_t runs; /* In a row. */
} norm_job;

typedef struct {
  int64_t image, y, x, count;
} run;

static run run_at(const norm_job *job, int64_t item) {
  const int64_t *shape = job->t[INPUT].shape, x = item % job->runs * RUN, row = item / job->runs;
  return (run){row / shape[2], row % shape[2], x, sure_min(RUN, shape[3] - x)};
}

static void fetch(const norm_job *job, int operand, run r, int64_t channel, sure_real *to) {
  const sure_tensor *t = &job->t[operand];
  sure_fetch_row(job->ctx, to, t, sure_offset4(t, r.image, channel, r.y, r.x), r.count);
}

static void put(const norm_job *job, int operand, run r, int64_t channel, const sure_real *from) {
  const sure_tensor *t = &job->t[operand];
  sure_put_row(job->ctx, t, sure_offset4(t, r.image, channel, r.y, r.x), from, r.count);
}

static void norm_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  const norm_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  sure_real values[RUN] = {0}, sums[RUN];
  for (int64_t item = begin; item < end; item++) {
    const run r = run_at(job, item);
    memset(sums, 0, (size_t)sure_round_up(r.count, SURE_LANES) * sizeof *sums);
    for (int64_t c = 0; c < job->t[INPUT].shape[1] && !sure_must_stop(&pace, RUN / 4); c++) {
      fetch(job, INPUT, r, c, values);
      for (int64_t i = 0; i < r.count; i += SURE_LANES) {
        const sure_vec v = sure_load_real(values + i);
        sure_store_real(sums + i, sure_fma(v, v, sure_load_real(sums + i)));
      }
    }
    for (int64_t i = 0; i < r.count; i += SURE_LANES)
      sure_store_real(sums + i, sure_sqrt(sure_load_real(sums + i)));
    put(job, NORM, r, 0, sums);
  }
}

static void gradient_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  const norm_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  sure_real values[RUN] = {0}, factors[RUN] = {0};
  for (int64_t item = begin; item < end; item++) {
    const run r = run_at(job, item);
    fetch(job, NORM, r, 0, values);
    fetch(job, GRAD_OUTPUT, r, 0, factors);
    for (int64_t i = 0; i < r.count; i += SURE_LANES)
      sure_store_real(factors + i, sure_load_real(factors + i) /
                                       (sure_load_real(values + i) + (sure_real)SURE_NORM_EPSILON));
    for (int64_t c = 0; c < job->t[INPUT].shape[1] && !sure_must_stop(&pace, RUN / 4); c++) {
      fetch(job, INPUT, r, c, values);
      for (int64_t i = 0; i < r.count; i += SURE_LANES)
        sure_store_real(values + i, sure_load_real(values + i) * sure_load_real(factors + i));
      put(job, GRAD_INPUT, r, c, values);
    }
  }
}

/* Where the strides of the first `operands` tensors allow it, each plane becomes one row. */
static sure_status for_each_run(norm_job *job, int operands, sure_task task) {
  bool is_flat = true;
  for (const sure_tensor *t = job->t; t < job->t + operands; t++)
    is_flat &= t->shape[3] == 1 || t->stride[2] == sure_size_mul(t->stride[3], t->shape[3]);
  for (sure_tensor *t = job->t; is_flat && t < job->t + operands; t++) {
    t->stride[3] = t->stride[t->shape[3] == 1 ? 2 : 3];
    t->shape[3] *= t->shape[2];
    t->shape[2] = 1;
  }
  const int64_t *shape = job->t[INPUT].shape;
  job->runs = sure_ceil_div(shape[3], RUN);
  const double run_ns = (double)(shape[1] + 1) * (10 + 0.2 * (double)sure_min(RUN, shape[3]));
  return sure_parallel_for(job->ctx, shape[0] * shape[2] * job->runs, run_ns, task, job);
}

static sure_status forward(sure_context *ctx, const sure_tensor *input, const sure_tensor *out) {
  norm_job job = {.ctx = ctx, .t = {*input, *out}};
  return for_each_run(&job, NORM + 1, norm_runs);
}

static sure_status backward(sure_context *ctx, const sure_tensor *grad_output,
                            const sure_tensor *input, const sure_tensor *output,
                            const sure_tensor *grad_input) {
  norm_job job = {.ctx = ctx, .t = {*input, *output, *grad_output, *grad_input}};
  return for_each_run(&job, OPERANDS, gradient_runs);
}

const sure_channel_norm_kernels SURE_VARIANT(channel_norm) = {.forward = forward,
                                                              .backward = backward};
