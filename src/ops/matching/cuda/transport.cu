/* The approximate matching, its cost and the cost's gradients on CUDA. A warp owns a point, and its
 * lanes share the other cloud. Every sum has a fixed order.
 *
 * A level takes two launches. That over x ends the level before, and finds u; that over y finds v.
 * Only u and v are kept, and a last launch adds up the plan. */
#include "ops/matching/cuda/pairs.cuh"
extern "C" {
#include "ops/matching/formulas.h"
}

namespace sure {
namespace {

constexpr int LEVELS = SURE_MATCH_LEVELS;

template <class Real> struct match_job {
  sure_cloud_pairs p;
  Real *left, *right; /* L [clouds][n] and R [clouds][m] */
  Real *u, *v;        /* [LEVELS][clouds][n] and [LEVELS][clouds][m] */
};

template <class Real> SURE_DEVICE Real kernel_of(Real t, Real d2) {
  return t > 0 ? exp(-t * d2) : 1;
}

/* K at the level before one whose K is `next`. It is the fourth power, except before the last. */
template <class Real> SURE_DEVICE Real kernel_before(int level, Real next, Real d2) {
  return level < LEVELS - 1 ? (next * next) * (next * next)
                            : kernel_of((Real)sure_sharpness(LEVELS - 2), d2);
}

template <class Real>
sure_status scale_supply(sure_context *ctx, const match_job<Real> job, int level) {
  const sure_cloud_pairs p = job.p;
  const Real t = (Real)sure_sharpness(level);
  return for_each_warp(ctx, p.clouds * p.n, [=] __device__(int64_t row) {
    const int64_t b = row / p.n, i = row % p.n, n = sure_length_x(&p, b), m = sure_length_y(&p, b);
    const int64_t last = (level - 1) * p.clouds + b;
    const Real mass = level > 0 ? job.left[row] : i < n ? (Real)sure_first_mass(n, m) : 0;
    const Real first_right = (Real)sure_first_mass(m, n);
    const probe<Real> from(point_of_x<Real>(p, b, i), p.width);
    Real taken = 0, reach = 0;
    for (int64_t j = lane_id(); mass > 0 && j < m; j += WARP) {
      const Real d2 = from.d2_to(point_of_y<Real>(p, b, j)), kernel = kernel_of(t, d2);
      reach += kernel * (level > 0 ? job.right[b * p.m + j] : first_right);
      if (level > 0)
        taken += kernel_before(level, kernel, d2) * job.v[last * p.m + j];
    }
    taken = warp_reduce(taken, plus());
    reach = warp_reduce(reach, plus());
    if (lane_id() == 0) {
      const Real rest =
          level > 0 ? (Real)sure_mass_left(mass, (double)job.u[last * p.n + i] * taken) : mass;
      job.left[row] = rest;
      job.u[level * p.clouds * p.n + row] = (Real)sure_supply_scale(rest, reach);
    }
  });
}

template <class Real>
sure_status scale_demand(sure_context *ctx, const match_job<Real> job, int level) {
  const sure_cloud_pairs p = job.p;
  const Real t = (Real)sure_sharpness(level);
  return for_each_warp(ctx, p.clouds * p.m, [=] __device__(int64_t row) {
    const int64_t b = row / p.m, j = row % p.m, n = sure_length_x(&p, b), m = sure_length_y(&p, b);
    const Real mass = level > 0 ? job.right[row] : j < m ? (Real)sure_first_mass(m, n) : 0;
    const Real *u = job.u + (level * p.clouds + b) * p.n;
    const probe<Real> from(point_of_y<Real>(p, b, j), p.width);
    Real dot = 0;
    for (int64_t i = lane_id(); mass > 0 && i < n; i += WARP)
      dot += kernel_of(t, from.d2_to(point_of_x<Real>(p, b, i))) * u[i];
    const double offered = (double)mass * warp_reduce(dot, plus());
    if (lane_id() == 0) {
      job.v[level * p.clouds * p.m + row] = (Real)sure_demand_scale(mass, offered);
      job.right[row] = (Real)sure_mass_left(mass, offered);
    }
  });
}

template <class Real>
sure_status match_as(sure_context *ctx, const sure_cloud_pairs p, void *match) {
  const int64_t of_x = p.clouds * p.n, of_y = p.clouds * p.m;
  match_job<Real> job = {p, nullptr, nullptr, nullptr, nullptr};
  SURE_TRY(scratch(ctx, &job.left, (LEVELS + 1) * (of_x + of_y)));
  job.right = job.left + of_x;
  job.u = job.right + of_y;
  job.v = job.u + LEVELS * of_x;
  for (int level = 0; level < LEVELS; level++) {
    SURE_TRY(scale_supply(ctx, job, level));
    SURE_TRY(scale_demand(ctx, job, level));
  }
  return for_each_warp(ctx, of_y, [=] __device__(int64_t row) {
    const int64_t b = row / p.m;
    const probe<Real> from(point_of_y<Real>(p, b, row % p.m), p.width);
    Real v[LEVELS];
    SURE_UNROLL for (int level = 0; level < LEVELS; level++) v[level] = job.v[level * of_y + row];
    for (int64_t i = lane_id(); i < p.n; i += WARP) {
      const Real d2 = from.d2_to(point_of_x<Real>(p, b, i));
      Real sum = 0;
      SURE_UNROLL for (int level = 0; level < LEVELS; level++) {
        if (v[level] > 0)
          sum += kernel_of((Real)sure_sharpness(level), d2) * v[level] *
                 job.u[level * of_x + b * p.n + i];
      }
      ((Real *)match)[row * p.n + i] = sum;
    }
  });
}

/* A block adds up a row of `values`, and divides by its length or by `divisor`. */
template <class Value, class Real>
sure_status add_rows(sure_context *ctx, const Value *values, int64_t rows, int64_t width,
                     const int64_t *lengths, int64_t divisor, Real *sums) {
  return for_each_block(ctx, rows, [=] __device__(int64_t b) {
    double sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += BLOCK)
      sum += values[b * width + i];
    sum = block_reduce(sum, plus());
    if (threadIdx.x == 0)
      sums[b] = (Real)(sum / (double)sure_max(lengths ? lengths[b] : divisor, 1));
  });
}

template <class Real>
sure_status cost_as(sure_context *ctx, const sure_cloud_pairs p, const void *match, void *cost) {
  Real *of_row;
  SURE_TRY(scratch(ctx, &of_row, p.clouds * p.m));
  SURE_TRY(for_each_warp(ctx, p.clouds * p.m, [=] __device__(int64_t row) {
    const int64_t b = row / p.m, j = row % p.m;
    const int64_t n = j < sure_length_y(&p, b) ? sure_length_x(&p, b) : 0;
    const probe<Real> from(point_of_y<Real>(p, b, j), p.width);
    Real sum = 0;
    for (int64_t i = lane_id(); i < n; i += WARP)
      sum += ((const Real *)match)[row * p.n + i] * from.d2_to(point_of_x<Real>(p, b, i));
    sum = warp_reduce(sum, plus());
    if (lane_id() == 0)
      of_row[row] = sum;
  }));
  return add_rows(ctx, of_row, p.clouds, p.m, nullptr, 1, (Real *)cost);
}

/* Both kernels take up to three axes in one pass over the plan. That for x has a thread per point,
 * so that a warp reads a run of each row. */
template <class Real>
sure_status differentiate_as(sure_context *ctx, const sure_cloud_pairs p, const void *match,
                             const void *grad, void *grad_x, void *grad_y) {
  const Real *plan = (const Real *)match, *factors = (const Real *)grad;
  const int64_t passes = sure_ceil_div(p.width, 3);
  const auto pull_on_x = [=] __device__(int64_t item) {
    const int64_t row = item % (p.clouds * p.n), axis = item / (p.clouds * p.n) * 3;
    const int64_t b = row / p.n, i = row % p.n;
    const int64_t m = i < sure_length_x(&p, b) ? sure_length_y(&p, b) : 0;
    const Real *own = point_of_x<Real>(p, b, i) + axis;
    double sum[3] = {};
#pragma unroll 4
    for (int64_t j = 0; j < m; j++) {
      const Real mass = read_only(plan + (b * p.m + j) * p.n + i);
      const Real *other = point_of_y<Real>(p, b, j) + axis;
      SURE_UNROLL for (int a = 0; a < 3; a++) sum[a] +=
          axis + a < p.width ? mass * (read_only(own + a) - read_only(other + a)) : 0;
    }
    SURE_UNROLL for (int a = 0; a < 3; a++) {
      if (axis + a < p.width)
        ((Real *)grad_x)[row * p.width + axis + a] = m ? (Real)(2 * factors[b] * sum[a]) : 0;
    }
  };
  SURE_TRY(for_each(ctx, passes * p.clouds * p.n, pull_on_x));
  return for_each_warp(ctx, passes * p.clouds * p.m, [=] __device__(int64_t item) {
    const int64_t row = item / passes, axis = item % passes * 3, b = row / p.m, j = row % p.m;
    const int64_t n = j < sure_length_y(&p, b) ? sure_length_x(&p, b) : 0;
    const Real *own = point_of_y<Real>(p, b, j) + axis;
    Real sum[3] = {};
    for (int64_t i = lane_id(); i < n; i += WARP) {
      const Real mass = read_only(plan + row * p.n + i), *other = point_of_x<Real>(p, b, i) + axis;
      SURE_UNROLL for (int a = 0; a < 3; a++) sum[a] +=
          axis + a < p.width ? mass * (read_only(own + a) - read_only(other + a)) : 0;
    }
    SURE_UNROLL for (int a = 0; a < 3; a++) {
      const Real total = warp_reduce(sum[a], plus());
      if (lane_id() == 0 && axis + a < p.width)
        ((Real *)grad_y)[row * p.width + axis + a] = n ? 2 * factors[b] * total : 0;
    }
  });
}

template <class Real>
sure_status mean_as(sure_context *ctx, const sure_tensor *distance, const int64_t *lengths,
                    void *mean) {
  const int64_t clouds = distance->shape[0], n = distance->shape[1];
  if (lengths)
    SURE_TRY(upload(ctx, &lengths, lengths, clouds));
  return add_rows(ctx, (const Real *)distance->data, clouds, n, lengths, n, (Real *)mean);
}

sure_status find_match(sure_context *ctx, const sure_cloud_pairs *pairs, void *match) {
  sure_cloud_pairs p = *pairs;
  SURE_TRY(upload_lengths(ctx, &p));
  return SURE_BY_FLOAT(p.dtype, match_as, ctx, p, match);
}

sure_status add_costs(sure_context *ctx, const sure_cloud_pairs *pairs, const void *match,
                      void *cost) {
  sure_cloud_pairs p = *pairs;
  SURE_TRY(upload_lengths(ctx, &p));
  return SURE_BY_FLOAT(p.dtype, cost_as, ctx, p, match, cost);
}

sure_status differentiate(sure_context *ctx, const sure_cloud_pairs *pairs, const void *match,
                          const void *grad, void *grad_x, void *grad_y) {
  sure_cloud_pairs p = *pairs;
  skip_repeated_checks(ctx);
  SURE_TRY(upload_lengths(ctx, &p));
  return SURE_BY_FLOAT(p.dtype, differentiate_as, ctx, p, match, grad, grad_x, grad_y);
}

sure_status find_means(sure_context *ctx, const sure_tensor *distance, const int64_t *lengths,
                       void *mean) {
  return SURE_BY_FLOAT(distance->dtype, mean_as, ctx, distance, lengths, mean);
}

const sure_transport_kernels kernels = {find_match, add_costs, differentiate, find_means};
SURE_CUDA_KERNELS(transport, kernels);

} // namespace
} // namespace sure
