/* The gradients of the distances from queries to their neighbours, on the CPU. For each edge,
 *
 *   term = grad * 2 (y - x), or grad * sign(y - x);   grad_y += term;   grad_x -= term
 *
 * A task owns whole clouds, and sums in float64. The loops over the axes are vectorised. */
#include "ops/neighbors/kernels.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

typedef struct {
  sure_context *ctx;
  const sure_gradient_problem *problem;
  double *sums; /* For each worker: a query's, then those of a cloud's points. */
  int64_t worker_length;
} gradient_job;

SURE_INLINE void differentiate_cloud(const sure_gradient_problem *p, int64_t b, int64_t width,
                                     double *restrict of_query, double *restrict of_points,
                                     sure_pacer *pace) {
  const int64_t points = p->x.shape[1], queries = p->y.shape[1], k = p->k;
  const sure_real *x = (const sure_real *)p->x.data + b * points * width;
  const sure_real *grad = p->grad.data;
  const int32_t *index = p->index.data;
  const bool manhattan = p->manhattan;
  memset(of_points, 0, (size_t)(points * width) * sizeof *of_points);
  for (int64_t i = b * queries; i < (b + 1) * queries && !sure_must_stop(pace, k * width); i++) {
    const sure_real *query = (const sure_real *)p->y.data + i * width;
    for (int64_t a = 0; a < width; a++)
      of_query[a] = 0;
    for (int64_t e = i * k; e < (i + 1) * k; e++) {
      const int64_t at = index[e] * width;
      const sure_real g = grad[e];
      for (int64_t a = 0; at >= 0 && a < width; a++) {
        const sure_real diff = query[a] - x[at + a];
        const double term = manhattan ? (diff > 0 ? g : -g) : 2 * g * diff;
        of_query[a] += term;
        of_points[at + a] -= term;
      }
    }
    for (int64_t a = 0; p->grad_y && a < width; a++)
      ((sure_real *)p->grad_y)[i * width + a] = (sure_real)of_query[a];
  }
  sure_real *grad_x = p->grad_x;
  for (int64_t at = 0; grad_x && at < points * width; at++)
    grad_x[b * points * width + at] = (sure_real)of_points[at];
}

static void differentiate_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  const gradient_job *job = arg;
  const int64_t width = job->problem->x.shape[2];
  double *sums = job->sums + worker * job->worker_length, in_registers[3];
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t b = begin; b < end && !pace.stopped; b++) {
    if (width == 3)
      differentiate_cloud(job->problem, b, 3, in_registers, sums, &pace);
    else
      differentiate_cloud(job->problem, b, width, sums, sums + width, &pace);
  }
}

static sure_status differentiate(sure_context *ctx, const sure_gradient_problem *problem) {
  const int64_t clouds = problem->x.shape[0], points = problem->x.shape[1];
  const int64_t width = problem->x.shape[2];
  const double cloud_ns = (double)(problem->y.shape[1] * problem->k + points) * (double)width;
  gradient_job job = {ctx, problem, NULL, sure_round_up((points + 1) * width, SURE_CACHE_LINE)};
  SURE_TRY(SURE_SCRATCH(ctx, job.sums,
                        sure_size_mul(job.worker_length, sure_workers(ctx, clouds, cloud_ns))));
  return sure_parallel_for(ctx, clouds, cloud_ns, differentiate_clouds, &job);
}

const sure_distance_gradients_kernels SURE_VARIANT(distance_gradients) = {
    .differentiate = differentiate};
