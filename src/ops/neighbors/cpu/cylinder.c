/* The cylinder query on the CPU. A task owns centres, and scans each one's cloud a vector of points
 * at a time, until its row is full. */
#include "algo/batch.h"
#include "algo/kd_tree.h"
#include "ops/neighbors/formulas.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

typedef struct {
  sure_context *ctx;
  const sure_cylinder_problem *problem;
  sure_kd_tree points; /* Only its columns. */
} cylinder_job;

SURE_INLINE void store_index(const sure_tensor *index, int64_t at, int64_t value) {
  if (index->dtype == SURE_I64)
    ((int64_t *)index->data)[at] = value;
  else
    ((int32_t *)index->data)[at] = (int32_t)value;
}

static void query_centres(const void *arg, int64_t begin, int64_t end, int worker) {
  const cylinder_job *job = arg;
  const sure_cylinder_problem *p = job->problem;
  const int64_t points = p->x.shape[1], k = p->index.shape[2], stride = job->points.stride;
  const sure_vec r2 = sure_splat((sure_real)p->r2);
  const sure_vec low = sure_splat((sure_real)p->low), high = sure_splat((sure_real)p->high);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t row = begin; row < end && !pace.stopped; row++) {
    const sure_real *cloud = (const sure_real *)job->points.columns + row / p->y.shape[1] * points;
    sure_real centre[3], rotation[9];
    memcpy(centre, (const sure_real *)p->y.data + 3 * row, sizeof centre);
    memcpy(rotation, (const sure_real *)p->rotation.data + 9 * row, sizeof rotation);
    int64_t found = 0, first = -1;
    for (int64_t j = 0; j < points && found < k && !sure_must_stop(&pace, 16); j += SURE_LANES) {
      sure_vec offset[3], v[3];
      SURE_UNROLL for (int a = 0; a < 3; a++) offset[a] =
          sure_load_real(cloud + a * stride + j) - centre[a];
      SURE_UNROLL for (int a = 0; a < 3; a++) v[a] =
          offset[0] * rotation[a] + offset[1] * rotation[3 + a] + offset[2] * rotation[6 + a];
      unsigned inside = sure_bits(sure_lt(v[1] * v[1] + v[2] * v[2], r2) & sure_lt(low, v[0]) &
                                  sure_lt(v[0], high));
      for (; inside && found < k && j + __builtin_ctz(inside) < points; inside &= inside - 1) {
        first = found ? first : j + __builtin_ctz(inside);
        store_index(&p->index, row * k + found++, j + __builtin_ctz(inside));
      }
    }
    for (; found < k && !sure_must_stop(&pace, 1); found++)
      store_index(&p->index, row * k + found, sure_filler(p->fill, found, 0, first));
  }
}

static sure_status query(sure_context *ctx, const sure_cylinder_problem *problem) {
  cylinder_job job = {.ctx = ctx, .problem = problem};
  const sure_tensor rows = sure_as_rows(&problem->x);
  SURE_TRY(sure_kd_columns(ctx, &rows, SURE_REAL_DTYPE, &job.points));
  const double centre_ns =
      20 + 4 * (double)problem->x.shape[1] / SURE_LANES + (double)problem->index.shape[2];
  return sure_parallel_for(ctx, problem->y.shape[0] * problem->y.shape[1], centre_ns, query_centres,
                           &job);
}

const sure_cylinder_kernels SURE_VARIANT(cylinder) = {.query = query};
