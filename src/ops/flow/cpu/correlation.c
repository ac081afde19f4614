/* Correlation and its gradients on the CPU, as banded matrix products with x in the vector lanes.
 *
 *     P[v, u, y, x] = sum over c    of input1[c, y, x] * input2[c, y + shift(v), x + shift(u)]
 *     out           = P, summed over each window's taps
 *     G             = grad_output, spread back over those taps
 *     grad_input1   = sum over v, u of G[v, u, y, x] * input2[c, y + shift(v), x + shift(u)]
 *     grad_input2   = the same with input1, the patch mirrored, and G read at the shifted pixel
 *
 * A shifted load crosses cache lines. But rows that lie `step` apart meet the same shifted row
 * under neighbouring v, so one microkernel uses each such load for up to TILE_ROWS rows. */
#include "ops/flow/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/tensor_rows.h"

enum {
  TILE_ROWS = SURE_REGISTERS == 32 ? 7 : 4,
  TILE_COLUMNS = 3,
  PACKED_BYTES = 4 << 20, /* Small images are packed together, up to about this size. */
};

/* sum[r][j] += the sum over k < depth of a[r][k * a_step] * b[j][k * b_step], on vectors. sum[r][j]
 * is at sums[r] + column[j]. Where fewer columns are left, the last one is repeated. */
typedef struct {
  const sure_real *a[TILE_ROWS];
  sure_real *sums[TILE_ROWS];
  int64_t rows, a_step, b_step;
} tile_rows;

typedef struct {
  const sure_real *b[TILE_COLUMNS];
  int64_t column[TILE_COLUMNS];
  int64_t a_start, depth;
} tile_columns;

SURE_INLINE void multiply_rows(const tile_rows *t, const tile_columns *c, int rows) {
  sure_vec sum[TILE_ROWS][TILE_COLUMNS];
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    SURE_UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
      sum[r][j] = sure_load_real(t->sums[r] + c->column[j]);
    }
  }
  const int64_t a_step = t->a_step, b_step = t->b_step, end = c->a_start + c->depth * a_step;
  for (int64_t i = c->a_start, k = 0; i < end; i += a_step, k += b_step) {
    sure_vec b[TILE_COLUMNS];
    SURE_UNROLL for (int j = 0; j < TILE_COLUMNS; j++) b[j] = sure_load_real(c->b[j] + k);
    SURE_UNROLL for (int r = 0; r < rows; r++) {
      const sure_vec a = sure_load_real(t->a[r] + i);
      SURE_UNROLL for (int j = 0; j < TILE_COLUMNS; j++) sum[r][j] = sure_fma(a, b[j], sum[r][j]);
    }
  }
  SURE_UNROLL for (int r = 0; r < rows; r++) {
    sure_real *sums = t->sums[r];
    SURE_UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
      sure_store_real(sums + c->column[j], sum[r][j]);
    }
  }
}

static __attribute__((noinline)) void multiply_tile(const tile_rows *restrict t,
                                                    const tile_columns *restrict c) {
  if (t->rows == TILE_ROWS)
    multiply_rows(t, c, TILE_ROWS);
  else if (TILE_ROWS > 4 && t->rows == TILE_ROWS - 1)
    multiply_rows(t, c, TILE_ROWS - 1);
  else if (TILE_ROWS > 4 && t->rows == TILE_ROWS - 2)
    multiply_rows(t, c, TILE_ROWS - 2);
  else if (TILE_ROWS > 4 && t->rows == 4)
    multiply_rows(t, c, 4);
  else if (t->rows == 3)
    multiply_rows(t, c, 3);
  else if (t->rows == 2)
    multiply_rows(t, c, 2);
  else
    multiply_rows(t, c, 1);
}

/* What both passes know. */
typedef struct {
  sure_context *ctx;
  sure_correlation_problem p;
  bool transposed; /* H and W have changed places. */
  int64_t channels, vectors;
  /* Between rows in scratch memory. Each ends with a vector or more of zeros, for shifted loads,
   * and the number of vectors is odd, so that rows map to different cache sets. */
  int64_t pitch;
  int64_t group, first_image; /* The images that are packed at once. */
  sure_real *packed;
  sure_real *buffers; /* `buffer_size` for each worker. */
  int64_t buffer_size;
} common;

static void swap_axes(sure_tensor *t, int a) {
  const int64_t size = t->shape[a], stride = t->stride[a];
  t->shape[a] = t->shape[a + 1], t->stride[a] = t->stride[a + 1];
  t->shape[a + 1] = size, t->stride[a + 1] = stride;
}

/* An image or a cost volume, with its axes in the job's order. */
static sure_tensor oriented(const common *job, const sure_tensor *t) {
  sure_tensor view = *t;
  for (int a = t->ndim - 2; job->transposed && a > 0; a -= 2)
    swap_axes(&view, a);
  return view;
}

static common plan(sure_context *ctx, const sure_correlation_problem *given) {
  common job = {.ctx = ctx, .p = *given, .channels = given->input1.shape[1]};
  job.transposed = given->x.size < SURE_LANES && given->y.size > 2 * given->x.size;
  if (job.transposed)
    job.p =
        (sure_correlation_problem){oriented(&job, &given->input1), oriented(&job, &given->input2),
                                   given->x, given->y, given->scale};
  job.vectors = sure_ceil_div(job.p.x.size, SURE_LANES);
  job.pitch = ((job.vectors + 1) | 1) * SURE_LANES;
  const int64_t image = sure_size_mul(job.channels * job.p.y.size, job.pitch);
  job.group = sure_max(1, PACKED_BYTES / (int64_t)sizeof(sure_real) / image);
  job.group = sure_min(job.group, given->input1.shape[0]);
  return job;
}

static void clear(sure_real *row, int64_t count) { memset(row, 0, (size_t)count * sizeof *row); }

/* The shifts, of a patch that may be mirrored, under which some pixel of [x, x + count) stays on
 * the image. */
static sure_terms shifts_on_image(const sure_correlation_axis *axis, bool mirrored, int64_t x,
                                  int64_t count) {
  return sure_terms_within(x + sure_first_shift(axis, mirrored), axis->step, axis->patch, 1 - count,
                           axis->size);
}

/* One row of every channel, times the scale, each between zeros. `to` has room for a vector and
 * then `channels` rows. */
static void pack_shifted_rows(const common *job, sure_real *to, const sure_tensor *t, int64_t image,
                              int64_t y) {
  const int64_t width = job->p.x.size;
  const sure_vec scale = sure_splat((sure_real)job->p.scale);
  clear(to, SURE_LANES);
  for (int64_t c = 0; c < job->channels; c++) {
    sure_real *row = to + SURE_LANES + c * job->pitch;
    for (int64_t x = width / SURE_LANES * SURE_LANES; x < job->pitch; x += SURE_LANES)
      sure_store_real(row + x, sure_splat(0));
    sure_fetch_row(job->ctx, row, t, sure_offset4(t, image, c, y, 0), width);
    for (int64_t x = 0; job->p.scale != 1 && x < width; x += SURE_LANES)
      sure_store_real(row + x, sure_load_real(row + x) * scale);
  }
}

/* The outputs whose tap lies in [low, high). */
static sure_terms outputs_within(const sure_correlation_axis *axis, int64_t tap, int64_t low,
                                 int64_t high) {
  return sure_terms_within(sure_tap_pixel(axis, 0, tap), axis->stride, axis->out, low, high);
}

/* to[i * to_step] += from[i * from_step] */
static void add_row(sure_real *to, int64_t to_step, const sure_real *from, int64_t from_step,
                    int64_t count) {
  int64_t i = 0;
  if (to_step == 1 && from_step == 1)
    for (; i + SURE_LANES <= count; i += SURE_LANES)
      sure_store_real(to + i, sure_load_real(to + i) + sure_load_real(from + i));
  for (; i < count; i++)
    to[i * to_step] += from[i * from_step];
}

#include "ops/flow/cpu/correlation_backward.inc"
#include "ops/flow/cpu/correlation_forward.inc"

const sure_correlation_kernels SURE_VARIANT(correlation) = {.forward = forward,
                                                            .backward = backward};
