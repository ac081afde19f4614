/* Squared distances from one point to a vector of another cloud's points. */
#include "algo/kd_tree.h"
#include "ops/matching/kernels.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/simd.h"

/* A batch as [width][stride]. A vector can be read anywhere, but may run into the next cloud. */
typedef struct {
  const sure_real *data;
  int64_t width, stride;
} columns;

static sure_status to_columns(sure_context *ctx, const void *points, int64_t rows, int64_t width,
                              columns *out) {
  const sure_tensor view = sure_view(points, SURE_REAL_DTYPE, 2, (const int64_t[]){rows, width});
  sure_kd_tree transposed;
  SURE_TRY(sure_kd_columns(ctx, &view, SURE_REAL_DTYPE, &transposed));
  *out = (columns){transposed.columns, width, transposed.stride};
  return SURE_OK;
}

/* One point, and the cloud that it is measured against. */
typedef struct {
  columns cloud;
  const sure_real *point;
  sure_real first[3]; /* Its coordinates if it has three, so that they stay in registers. */
} probe;

SURE_INLINE probe probe_of(columns batch, int64_t first_row, const sure_real *point) {
  probe p = {{batch.data + first_row, batch.width, batch.stride}, point, {0}};
  if (batch.width == 3)
    memcpy(p.first, point, sizeof p.first);
  return p;
}

/* Unfused and in axis order, so that an auction ends the same way on every instruction set. */
SURE_INLINE sure_vec d2_at(const probe *p, int64_t i) {
  const sure_real *at = p->cloud.data + i;
  if (SURE_LIKELY(p->cloud.width == 3)) {
    const sure_vec x = sure_load_real(at) - p->first[0];
    const sure_vec y = sure_load_real(at + p->cloud.stride) - p->first[1];
    const sure_vec z = sure_load_real(at + 2 * p->cloud.stride) - p->first[2];
    return x * x + y * y + z * z;
  }
  sure_vec sum = {0};
  for (int64_t a = 0; a < p->cloud.width; a++) {
    const sure_vec diff = sure_load_real(at + a * p->cloud.stride) - p->point[a];
    sum += diff * diff;
  }
  return sum;
}
