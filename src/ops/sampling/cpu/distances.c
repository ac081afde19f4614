/* Farthest point sampling from a matrix of distances. A task owns a cloud. Each step streams one
 * row of the matrix, and finds the next sample in the same pass. */
#include "ops/sampling/kernels.h"
#include "runtime/pacer.h"
#include "runtime/workspaces.h"
#include "simd/simd.h"

enum { SPARE_BYTES = 64 << 20 };

typedef struct {
  sure_context *ctx;
  const sure_tensor *distances, *out;
  sure_workspaces spaces;
} sampling_job;

/* For each lane, its greatest distance so far and the first point that has it. */
typedef struct {
  sure_vec distance;
  sure_ivec point;
} farthest;

SURE_INLINE void update(sure_real *least, int64_t first, sure_vec row, farthest *best) {
  const sure_vec lowered = sure_vmin(row, sure_load_real(least + first));
  sure_store_real(least + first, lowered);
  best->point =
      sure_select_int(sure_lt(best->distance, lowered), sure_iota() + (sure_int)first, best->point);
  best->distance = sure_vmax(lowered, best->distance);
}

/* Lowers `least` to one row, and returns the first point at which it is then greatest. */
static int64_t next_sample(const sure_elem *row, int64_t stride, int64_t n, sure_real *least) {
  farthest best = {sure_splat(SURE_REAL_BOTTOM), sure_splat_int(0)};
  int64_t i = 0;
  for (; i + SURE_LANES <= n; i += SURE_LANES)
    update(least, i, sure_load_strided(row + i * stride, stride, SURE_LANES), &best);
  if (i < n)
    update(least, i, sure_load_strided(row + i * stride, stride, n - i), &best);
  const sure_mask wins = sure_eq(best.distance, sure_fold_max(best.distance));
  return sure_fold_min_int(sure_select_int(wins, best.point, sure_splat_int(INT32_MAX)))[0];
}

static void sample_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  const sampling_job *job = arg;
  const sure_tensor matrix = *job->distances, out = *job->out;
  const int64_t n = matrix.shape[1], count = out.shape[1];
  sure_real *least = sure_workspace(&job->spaces, worker, 0);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t cloud = begin; cloud < end; cloud++) {
    const sure_elem *rows = (const sure_elem *)matrix.data + cloud * matrix.stride[0];
    for (int64_t i = 0; i < sure_round_up(n, SURE_LANES); i += SURE_LANES)
      sure_store_real(least + i,
                      sure_select(sure_first_lanes(sure_min(n - i, SURE_LANES)),
                                  sure_splat(SURE_REAL_TOP), sure_splat(SURE_REAL_BOTTOM)));
    for (int64_t s = 0, point = 0; s < count; s++) {
      if (s > 0)
        point = next_sample(rows + point * matrix.stride[1], matrix.stride[2], n, least);
      if (out.dtype == SURE_I32)
        ((int32_t *)out.data)[cloud * count + s] = (int32_t)point;
      else
        ((int64_t *)out.data)[cloud * count + s] = point;
      if (sure_must_stop(&pace, 8 + n / SURE_LANES))
        return;
    }
  }
}

static sure_status sample(sure_context *ctx, const sure_tensor *distances, const sure_tensor *out) {
  sampling_job job = {ctx, distances, out, {0}};
  const int64_t n = distances->shape[1];
  sure_reserve(&job.spaces, n + SURE_LANES, sizeof(sure_real));
  return sure_parallel_for_within(ctx, &job.spaces, SPARE_BYTES, out->shape[0],
                                  (double)out->shape[1] * (30 + 0.3 * (double)n), sample_clouds,
                                  &job);
}

const sure_fps_distances_kernels SURE_VARIANT(fps_distances) = {sample};
