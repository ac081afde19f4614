/* The spline's basis on the CPU. The lanes of a vector are the control points of one edge, so the
 * results are stored as they lie. Each lane has its own polynomial along each axis. */
#include "check/values.h"
#include "ops/spline/formulas.h"
#include "ops/spline/refusals.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

typedef struct {
  const sure_real *values;
  int *has_outlier; /* Atomic. */
} range_job;

static void find_outliers(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const range_job *job = arg;
  sure_mask inside = sure_first_lanes(SURE_LANES);
  for (int64_t i = begin; i < end; i += SURE_LANES) {
    const sure_vec v = sure_load_strided(job->values + i, 1, sure_min(SURE_LANES, end - i));
    inside &= sure_le(sure_splat(0), v) & sure_le(v, sure_splat(1));
  }
  if (sure_bits(inside) != SURE_ALL_LANES)
    __atomic_store_n(job->has_outlier, 1, __ATOMIC_RELAXED);
}

static sure_status check(sure_context *ctx, const sure_spline_points *points, int64_t matrices,
                         int rank) {
  const int64_t axes = points->pseudo.shape[1], count = sure_numel(&points->pseudo);
  for (int64_t axis = 0; axis < axes; axis++) {
    const int64_t size = sure_spline_size(points, axis),
                  least = sure_spline_least_size(points, axis);
    if (size < least)
      return sure_refuse_kernel_size(ctx, axis, size, least);
  }
  if (sure_spline_has_too_many(points, matrices))
    return sure_refuse_volume(ctx, sure_spline_volume(points), matrices);
  int has_outlier = 0;
  const range_job job = {points->pseudo.data, &has_outlier};
  SURE_TRY(sure_parallel_for(ctx, count, 0.25, find_outliers, &job));
  for (int64_t i = 0; has_outlier && i < count; i++) {
    const sure_real value = job.values[i];
    if (!(value >= 0 && value <= 1))
      return sure_refuse_pseudo(ctx, i / axes, rank == 1 ? -1 : i % axes, (double)value);
  }
  return SURE_OK;
}

/* sure_spline_piece for one axis and a vector of control points. */
typedef struct {
  sure_vec start, sign, c[4];
  sure_ivec step; /* From the cell to the control point, less than the axis' size. */
} pieces;

typedef struct {
  sure_real cells;
  sure_int size, stride;
} spline_axis;

typedef struct {
  int64_t axes, support;
  spline_axis axis[SURE_SPLINE_MAX_AXES];
  pieces *pieces; /* [vector][axis] */
  const sure_real *pseudo, *factors;
  sure_real *basis, *grad_pseudo; /* In the backward pass, `basis` is its gradient. */
  sure_tensor index;
} basis_job;

static sure_status prepare(sure_context *ctx, const sure_spline_points *points, basis_job *job) {
  const int64_t axes = points->pseudo.shape[1],
                vectors = sure_ceil_div(points->support, SURE_LANES);
  job->axes = axes, job->support = points->support;
  job->pseudo = points->pseudo.data, job->factors = points->factors;
  SURE_TRY(SURE_SCRATCH(ctx, job->pieces, vectors * axes));
  for (int64_t d = 0, stride = 1, period = 1; d < axes; d++, period *= points->degree + 1) {
    const int64_t size = sure_spline_size(points, d);
    job->axis[d] =
        (spline_axis){(sure_real)sure_spline_cells(points, d), (sure_int)size, (sure_int)stride};
    stride *= size;
    for (int64_t s = 0; s < vectors * SURE_LANES; s++) {
      const int64_t j = s / period % (points->degree + 1), lane = s % SURE_LANES;
      const sure_spline_piece piece = sure_spline_piece_of(points->degree, j);
      pieces *to = &job->pieces[s / SURE_LANES * axes + d];
      to->start[lane] = (sure_real)piece.start;
      to->sign[lane] = (sure_real)piece.sign;
      for (int power = 0; power < 4; power++)
        to->c[power][lane] = (sure_real)piece.c[power];
      to->step[lane] = (sure_int)(j % size);
    }
  }
  return SURE_OK;
}

/* The argument of the pieces, and the cell, which lies in [0, size) even if `pseudo` has changed
 * since it was checked. */
SURE_INLINE sure_vec locate(const spline_axis *axis, const pieces *piece, const sure_real *pseudo,
                            sure_int *cell) {
  sure_real position = SURE_READ_ONCE(pseudo) * axis->cells;
  position = position > 0 ? position : 0;
  position = position < axis->cells ? position : axis->cells;
  const sure_int whole = (sure_int)position;
  *cell = whole < axis->size ? whole : whole - axis->size;
  return piece->start + piece->sign * (position - (sure_real)whole);
}

SURE_INLINE sure_vec value_at(const pieces *piece, sure_vec u) {
  return sure_fma(sure_fma(sure_fma(piece->c[3], u, piece->c[2]), u, piece->c[1]), u, piece->c[0]);
}

SURE_INLINE sure_vec slope_at(const pieces *piece, sure_vec u) {
  return piece->sign * sure_fma(sure_fma(3 * piece->c[3], u, 2 * piece->c[2]), u, piece->c[1]);
}

/* Stores `count` lanes as int32 or int64. */
SURE_INLINE void store_indices(const sure_tensor *index, int64_t at, sure_ivec lanes,
                               int64_t count) {
  const int64_t size = sure_dtype_size(index->dtype);
  if (size == sizeof(sure_int)) {
    sure_store_bytes((sure_int *)index->data + at, lanes, count * size);
  } else if (size == 8) {
    for (int64_t i = 0; i < count; i++)
      ((int64_t *)index->data)[at + i] = lanes[i];
  } else {
    for (int64_t i = 0; i < count; i++)
      ((int32_t *)index->data)[at + i] = (int32_t)lanes[i];
  }
}

static void evaluate_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const basis_job job = *(const basis_job *)arg;
  for (int64_t e = begin; e < end; e++) {
    const pieces *piece = job.pieces;
    for (int64_t s = 0; s < job.support; s += SURE_LANES) {
      sure_vec value = sure_splat(job.factors ? job.factors[e] : 1);
      sure_ivec index = {0};
      for (int64_t d = 0; d < job.axes; d++, piece++) {
        const spline_axis *axis = &job.axis[d];
        sure_int cell;
        value *= value_at(piece, locate(axis, piece, job.pseudo + e * job.axes + d, &cell));
        const sure_ivec point = piece->step + cell, size = sure_splat_int(axis->size);
        index += sure_select_int(sure_lt_int(point, size), point, point - size) * axis->stride;
      }
      const int64_t count = sure_min(SURE_LANES, job.support - s);
      sure_store_real_n(job.basis + e * job.support + s, value, count);
      store_indices(&job.index, e * job.support + s, index, count);
    }
  }
}

/* The product rule. The other axes' factors are products from the left and from the right, since
 * dividing by this axis' own would fail where it is 0. */
static void differentiate_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const basis_job job = *(const basis_job *)arg;
  sure_vec sums[SURE_SPLINE_MAX_AXES], values[SURE_SPLINE_MAX_AXES], terms[SURE_SPLINE_MAX_AXES];
  for (int64_t e = begin; e < end; e++) {
    for (int64_t s = 0; s < job.support; s += SURE_LANES) {
      const pieces *piece = job.pieces + s / SURE_LANES * job.axes;
      sure_vec left =
          sure_load_real_n(job.basis + e * job.support + s, sure_min(SURE_LANES, job.support - s));
      for (int64_t d = 0; d < job.axes; d++) {
        sure_int cell;
        const sure_vec u = locate(&job.axis[d], piece + d, job.pseudo + e * job.axes + d, &cell);
        values[d] = value_at(piece + d, u);
        terms[d] = left * slope_at(piece + d, u);
        left *= values[d];
      }
      sure_vec right = sure_splat(job.factors ? job.factors[e] : 1);
      for (int64_t d = job.axes - 1; d >= 0; d--) {
        sums[d] = s ? sure_fma(terms[d], right, sums[d]) : terms[d] * right;
        right *= values[d];
        if (s + SURE_LANES >= job.support)
          job.grad_pseudo[e * job.axes + d] = sure_fold_sum(sums[d])[0] * job.axis[d].cells;
      }
    }
  }
}

static sure_status each_edge(sure_context *ctx, const sure_spline_points *points, basis_job *job,
                             sure_task task) {
  SURE_SCRATCH_SCOPE(ctx);
  SURE_TRY(prepare(ctx, points, job));
  const int64_t steps = sure_ceil_div(job->support, SURE_LANES) * (job->axes + 1);
  return sure_parallel_for(ctx, points->pseudo.shape[0], 4.0 * (double)steps, task, job);
}

static sure_status forward(sure_context *ctx, const sure_spline_points *points,
                           const sure_tensor *basis, const sure_tensor *index) {
  basis_job job = {.basis = basis->data, .index = *index};
  return each_edge(ctx, points, &job, evaluate_edges);
}

static sure_status backward(sure_context *ctx, const sure_spline_points *points,
                            const sure_tensor *grad_basis, const sure_tensor *grad_pseudo) {
  basis_job job = {.basis = grad_basis->data, .grad_pseudo = grad_pseudo->data};
  return each_edge(ctx, points, &job, differentiate_edges);
}

static sure_status mean_factors(sure_context *ctx, const int32_t *target, int64_t nodes,
                                const sure_tensor *factors) {
  enum { BETWEEN_POLLS = 1 << 20 };
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t edges = factors->shape[0];
  int32_t *degrees;
  SURE_TRY(SURE_SCRATCH(ctx, degrees, nodes));
  memset(degrees, 0, (size_t)nodes * sizeof *degrees);
  for (int64_t first = 0; first < edges; first += BETWEEN_POLLS) {
    for (int64_t e = first; e < sure_min(first + BETWEEN_POLLS, edges); e++)
      degrees[target[e]]++;
    SURE_TRY(sure_poll(ctx));
  }
  for (int64_t first = 0; first < edges; first += BETWEEN_POLLS) {
    for (int64_t e = first; e < sure_min(first + BETWEEN_POLLS, edges); e++)
      ((sure_real *)factors->data)[e] = 1 / (sure_real)degrees[target[e]];
    SURE_TRY(sure_poll(ctx));
  }
  return SURE_OK;
}

const sure_spline_basis_kernels SURE_VARIANT(spline_basis) = {
    .check = check,
    .forward = forward,
    .backward = backward,
    .mean_factors = mean_factors,
};
