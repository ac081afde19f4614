/* Warping and its gradients on the CPU. The corners of a run of pixels are computed once, in
 * vectors, and serve all channels. The input's gradient is a scatter, so a task owns whole planes
 * of it. */
#include "ops/flow/kernels.h"
#include "runtime/pacer.h"
#include "simd/tensor_rows.h"

enum { RUN = 128, SCATTERED_PLANES = 4 };

typedef struct {
  sure_context *ctx;
  const sure_warp_problem *p;
  const sure_tensor *grad_output, *out; /* `out` is whichever tensor the task writes. */
  int64_t channels, height, width;
  int64_t runs;  /* In a row. */
  int64_t block; /* Planes of grad_input in a task. */
} warp_job;

/* With `nearest`, only the first corner counts, and `fx` is 0, or NaN for a NaN flow. */
typedef struct {
  int64_t image, y, x, count;
  sure_int corner[4][RUN]; /* Offsets within a plane: top left, top right, bottom left and right. */
  sure_real fx[RUN], fy[RUN];
} run;

typedef struct {
  sure_ivec low, high;
  sure_vec fraction;
} neighbours;

/* Clamping to [-1, size] first changes no value, and keeps an infinity out of the fraction. A NaN
 * stays in the fraction, and gets pixel 0. */
SURE_INLINE neighbours neighbours_of(sure_vec at, int64_t size, int64_t stride, bool nearest) {
  const sure_vec last = sure_splat((sure_real)(size - 1)), zero = sure_splat(0);
  at = sure_vmin(last + 1, sure_vmax(sure_splat(-1), nearest ? at + (sure_real)0.5 : at));
  const sure_vec low = sure_floor(at);
  return (neighbours){sure_to_int(sure_vmin(sure_vmax(low, zero), last)) * (sure_int)stride,
                      sure_to_int(sure_vmin(sure_vmax(low + 1, zero), last)) * (sure_int)stride,
                      (at - low) * (sure_real)!nearest};
}

/* Finds the corners of run number `item`, in planes with the strides of `planes`. */
static void locate(const warp_job *job, int64_t item, const sure_tensor *planes, run *r) {
  const sure_tensor *flow = &job->p->flow;
  const bool nearest = job->p->nearest;
  r->x = item % job->runs * RUN;
  r->y = item / job->runs % job->height;
  r->image = item / job->runs / job->height;
  r->count = sure_min(RUN, job->width - r->x);
  const int64_t tail = (r->count - 1) / SURE_LANES * SURE_LANES;
  sure_store_real(r->fx + tail, sure_splat(0));
  sure_store_real(r->fy + tail, sure_splat(0));
  sure_fetch_row(job->ctx, r->fx, flow, sure_offset4(flow, r->image, 0, r->y, r->x), r->count);
  sure_fetch_row(job->ctx, r->fy, flow, sure_offset4(flow, r->image, 1, r->y, r->x), r->count);
  for (int64_t i = 0; i < r->count; i += SURE_LANES) {
    const sure_vec columns = sure_to_real(sure_iota() + (sure_int)(r->x + i));
    const neighbours x =
        neighbours_of(columns + sure_load_real(r->fx + i), job->width, planes->stride[3], nearest);
    const neighbours y = neighbours_of((sure_real)r->y + sure_load_real(r->fy + i), job->height,
                                       planes->stride[2], nearest);
    sure_store_int(r->corner[0] + i, y.low + x.low);
    sure_store_int(r->corner[1] + i, y.low + x.high);
    sure_store_int(r->corner[2] + i, y.high + x.low);
    sure_store_int(r->corner[3] + i, y.high + x.high);
    sure_store_real(r->fx + i, nearest ? x.fraction + y.fraction : x.fraction);
    sure_store_real(r->fy + i, y.fraction);
  }
}

static __attribute__((noinline)) sure_vec gather(const sure_elem *plane, const sure_int *offsets) {
  sure_elem_vec values = {0};
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) values[i] = plane[offsets[i]];
  return sure_widen(values);
}

SURE_INLINE sure_vec lerp(sure_vec low, sure_vec high, sure_vec fraction) {
  return sure_fma(fraction, high, (1 - fraction) * low);
}

/* Sets values[k] to the run's corner k in one channel, for the first `corners` of them. */
static void gather_run(const warp_job *job, const run *r, int64_t channel, int corners,
                       sure_real values[][RUN]) {
  const sure_tensor *input = &job->p->input;
  const sure_elem *plane =
      (const sure_elem *)input->data + sure_offset4(input, r->image, channel, 0, 0);
  for (int k = 0; k < corners; k++)
    for (int64_t i = 0; i < r->count; i += SURE_LANES)
      sure_store_real(values[k] + i, gather(plane, r->corner[k] + i));
}

static void warp_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  const warp_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  run r;
  sure_real v[4][RUN];
  for (int64_t item = begin; item < end; item++) {
    locate(job, item, &job->p->input, &r);
    for (int64_t c = 0; c < job->channels && !sure_must_stop(&pace, RUN); c++) {
      gather_run(job, &r, c, job->p->nearest ? 1 : 4, v);
      for (int64_t i = 0; i < r.count; i += SURE_LANES) {
        const sure_vec fx = sure_load_real(r.fx + i), first = sure_load_real(v[0] + i);
        sure_store_real(v[0] + i, job->p->nearest ? first + fx
                                                  : lerp(lerp(first, sure_load_real(v[1] + i), fx),
                                                         lerp(sure_load_real(v[2] + i),
                                                              sure_load_real(v[3] + i), fx),
                                                         sure_load_real(r.fy + i)));
      }
      sure_put_row(job->ctx, job->out, sure_offset4(job->out, r.image, c, r.y, r.x), v[0], r.count);
    }
  }
}

static void fetch_gradient(const warp_job *job, const run *r, int64_t channel, sure_real *to) {
  const sure_tensor *t = job->grad_output;
  sure_fetch_row(job->ctx, to, t, sure_offset4(t, r->image, channel, r->y, r->x), r->count);
}

static void flow_gradient_runs(const void *arg, int64_t begin, int64_t end, int worker) {
  const warp_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  run r;
  sure_real v[4][RUN], grad[RUN] = {0}, sums[2][RUN];
  for (int64_t item = begin; item < end; item++) {
    locate(job, item, &job->p->input, &r);
    memset(sums, 0, sizeof sums);
    for (int64_t c = 0; c < job->channels && !sure_must_stop(&pace, RUN); c++) {
      gather_run(job, &r, c, 4, v);
      fetch_gradient(job, &r, c, grad);
      for (int64_t i = 0; i < r.count; i += SURE_LANES) {
        sure_vec at[4];
        SURE_UNROLL for (int k = 0; k < 4; k++) at[k] = sure_load_real(v[k] + i);
        const sure_vec slopes[2] = {lerp(at[1] - at[0], at[3] - at[2], sure_load_real(r.fy + i)),
                                    lerp(at[2] - at[0], at[3] - at[1], sure_load_real(r.fx + i))};
        SURE_UNROLL for (int a = 0; a < 2; a++) {
          sure_store_real(sums[a] + i, sure_fma(sure_load_real(grad + i), slopes[a],
                                                sure_load_real(sums[a] + i)));
        }
      }
    }
    for (int a = 0; a < 2; a++)
      sure_put_row(job->ctx, job->out, sure_offset4(job->out, r.image, a, r.y, r.x), sums[a],
                   r.count);
  }
}

static void scatter_run(const warp_job *job, const run *r, int64_t channel, sure_real *plane) {
  sure_real shares[4][RUN];
  sure_store_real(shares[0] + (r->count - 1) / SURE_LANES * SURE_LANES, sure_splat(0));
  fetch_gradient(job, r, channel, shares[0]);
  if (job->p->nearest) {
    for (int64_t i = 0; i < r->count; i++)
      plane[r->corner[0][i]] += shares[0][i] + r->fx[i];
    return;
  }
  for (int64_t i = 0; i < r->count; i += SURE_LANES) {
    const sure_vec fx = sure_load_real(r->fx + i), fy = sure_load_real(r->fy + i);
    const sure_vec grad = sure_load_real(shares[0] + i), rows[2] = {grad * (1 - fy), grad * fy};
    SURE_UNROLL for (int k = 0; k < 4; k++) {
      sure_store_real(shares[k] + i, rows[k / 2] * (k % 2 ? fx : 1 - fx));
    }
  }
  /* Neighbouring pixels share corners. One corner at a time, no add waits for the last. */
  for (int k = 0; k < 4; k++)
    for (int64_t i = 0; i < r->count; i++)
      plane[r->corner[k][i]] += shares[k][i];
}

static void input_gradient_planes(const void *arg, int64_t begin, int64_t end, int worker) {
  const warp_job *job = arg;
  const int64_t blocks = sure_ceil_div(job->channels, job->block), area = job->height * job->width;
  const int64_t runs = job->height * job->runs;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  run r;
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / blocks, first = item % blocks * job->block;
    const int64_t count = sure_min(job->block, job->channels - first);
    sure_real *planes = (sure_real *)job->out->data + (image * job->channels + first) * area;
    for (int64_t row = 0; row < count * job->height && !sure_must_stop(&pace, job->width); row++)
      memset(planes + row * job->width, 0, (size_t)job->width * sizeof *planes);
    for (int64_t i = 0; i < runs && !sure_must_stop(&pace, RUN * count); i++) {
      locate(job, image * runs + i, job->out, &r);
      for (int64_t c = 0; c < count; c++)
        scatter_run(job, &r, first + c, planes + c * area);
    }
  }
}

static warp_job job_for(sure_context *ctx, const sure_warp_problem *problem) {
  const int64_t *shape = problem->input.shape;
  return (warp_job){.ctx = ctx,
                    .p = problem,
                    .channels = shape[1],
                    .height = shape[2],
                    .width = shape[3],
                    .runs = sure_ceil_div(shape[3], RUN)};
}

static sure_status for_each_run(warp_job job, sure_task task, const sure_tensor *out) {
  job.out = out;
  const double run_ns = (double)(job.channels + 1) * (10 + 1.5 * (double)sure_min(RUN, job.width));
  return sure_parallel_for(job.ctx, out->shape[0] * job.height * job.runs, run_ns, task, &job);
}

static sure_status forward(sure_context *ctx, const sure_warp_problem *problem,
                           const sure_tensor *out) {
  return for_each_run(job_for(ctx, problem), warp_runs, out);
}

static sure_status backward(sure_context *ctx, const sure_warp_problem *problem,
                            const sure_tensor *grad_output, const sure_tensor *grad_input,
                            const sure_tensor *grad_flow) {
  warp_job job = job_for(ctx, problem);
  job.grad_output = grad_output;
  if (grad_flow)
    SURE_TRY(for_each_run(job, flow_gradient_runs, grad_flow));
  if (!grad_input)
    return SURE_OK;
  const int64_t images = grad_input->shape[0];
  job.out = grad_input;
  job.block = sure_min(SCATTERED_PLANES, sure_max(1, images * job.channels / (2 * ctx->threads)));
  return sure_parallel_for(ctx, images * sure_ceil_div(job.channels, job.block),
                           3 * (double)(job.block * job.height * job.width), input_gradient_planes,
                           &job);
}

const sure_warp_kernels SURE_VARIANT(warp) = {.forward = forward, .backward = backward};
