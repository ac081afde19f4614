/* The kernel tables that the CPU and CUDA back ends fill in. Unless it says otherwise, a float
 * tensor here is contiguous and has the table's dtype, which is float32 or float64. */
#ifndef SURE_OPS_SPLINE_KERNELS_H
#define SURE_OPS_SPLINE_KERNELS_H

#include "runtime/isa.h"

enum { SURE_SPLINE_MAX_AXES = 16, SURE_SPLINE_MAX_SUPPORT = 1 << 16 };
enum { SURE_SPLINE_MAX_MATRICES = 1 << 30, SURE_SPLINE_MAX_COUNT = INT32_MAX - 1 };

/* Where the edges lie in a spline. */
typedef struct {
  sure_tensor pseudo;               /* [E, D]. It may change during the call. */
  sure_tensor kernel_size, is_open; /* Contiguous snapshots, in the dtypes that were given. */
  int64_t degree, support;          /* The support is S. */
  const void *factors;              /* NULL, or a float that scales each edge's basis. */
} sure_spline_points;

typedef struct {
  /* Checks the values of `points`. `matrices` is the number in `weight`, or -1 if there is none.
   * `rank` is that of `pseudo` as the caller gave it. */
  sure_status (*check)(sure_context *ctx, const sure_spline_points *points, int64_t matrices,
                       int rank);
  /* `index` is contiguous, and int32 or int64. */
  sure_status (*forward)(sure_context *ctx, const sure_spline_points *points,
                         const sure_tensor *basis, const sure_tensor *index);
  sure_status (*backward)(sure_context *ctx, const sure_spline_points *points,
                          const sure_tensor *grad_basis, const sure_tensor *grad_pseudo);
  /* Sets factors[e] to 1 / the number of edges whose target is that of e. */
  sure_status (*mean_factors)(sure_context *ctx, const int32_t *target, int64_t nodes,
                              const sure_tensor *factors);
} sure_spline_basis_kernels;

/* The sum that both convolutions compute, with a term for each edge e and each s < support:
 *
 *     out[target[e]] += basis[e, s] x[source[e]] weight[index[e, s]]
 *
 * The indices are checked snapshots. There is at least one term, row, matrix and channel. */
typedef struct {
  int64_t edges, support, rows, matrices; /* `x` and `out` both have `rows` rows. */
  const void *basis;
  const int32_t *index;
  const int32_t *source, *target; /* Both NULL if they are e itself. */
} sure_spline_terms;

/* The terms of the gradient of `x`, which also takes transposed weights. */
static inline sure_spline_terms sure_spline_reversed(const sure_spline_terms *terms) {
  sure_spline_terms reversed = *terms;
  reversed.source = terms->target;
  reversed.target = terms->source;
  return reversed;
}

static inline sure_tensor sure_spline_transposed(const sure_tensor *weight) {
  sure_tensor transposed = *weight;
  for (int d = 1; d < 3; d++) {
    transposed.shape[d] = weight->shape[3 - d];
    transposed.stride[d] = weight->stride[3 - d];
  }
  return transposed;
}

/* A gradient that is not wanted has no dtype. */
typedef struct {
  sure_tensor grad_output, x, weight, basis;
  bool adds_to_x; /* `x` holds the root's share already. */
} sure_spline_gradients;

/* `weight` may have any strides. */
typedef struct {
  /* Without `accumulate`, the sum starts from 0. */
  sure_status (*forward)(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                         const sure_tensor *weight, bool accumulate, const sure_tensor *out);
  sure_status (*backward)(sure_context *ctx, const sure_spline_terms *terms, const sure_tensor *x,
                          const sure_tensor *weight, const sure_spline_gradients *grads);
} sure_spline_weighting_kernels;

extern sure_variants sure_spline_basis_variants, sure_spline_weighting_variants;

#endif
