/* The kernel tables that the CPU and CUDA back ends fill in.
 *
 * An edge is one entry of an index; in an index (m, k), edge e belongs to query e / k. Kernels
 * exist for float32 and float64. Unless noted, tensors are checked, contiguous and of that dtype
 * (or int32 or int64 for an index), and results have elements. */
#ifndef SURE_OPS_GROUPING_KERNELS_H
#define SURE_OPS_GROUPING_KERNELS_H

#include "runtime/isa.h"

typedef struct {
  /* `features` or both coordinates may be NULL. Without coordinates it only moves bytes, so
   * `features` and `out` may share any dtype. */
  sure_status (*group)(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                       const sure_tensor *points, const sure_tensor *centers,
                       const sure_tensor *out);
  sure_status (*subtract)(sure_context *ctx, const sure_tensor *centers,
                          const sure_tensor *features, const sure_tensor *index,
                          const sure_tensor *out);
  /* Fills `weight` (m, k, 1) with normalised inverse-distance weights, or fails for a negative
   * or NaN distance. `distances` is float32 or float64. */
  sure_status (*idw_weights)(sure_context *ctx, const sure_tensor *index,
                             const sure_tensor *distances, double power, const sure_tensor *weight);
  sure_status (*dilate)(sure_context *ctx, const sure_tensor *index, int64_t dilation,
                        const sure_tensor *out);
} sure_edge_gather_kernels;

/* Sums are taken over blocks of this many edges, which are merged in float64, since adding 1 to
 * a float32 has no effect from 2^24 on. */
enum { SURE_EDGE_BLOCK = 1 << 10 };

/* A generalised sparse-dense product. `out` starts as zeros; then for each edge e in order, and
 * each column j,
 *
 *     out[target[e], j] += (table[source[e], j] + values[e, j]) * weight[e, j / repeat % w]
 *
 * Any operand may be NULL, but not both `table` and `values`. A NULL index reads as e / k. If
 * there is a `target`, only it may hold padding (-1). An edge with padding is skipped; but with
 * `keeps_padding`, a source of -1 reads a row of zeros. */
typedef struct {
  int64_t edges, k;
  const sure_tensor *target, *source;
  const sure_tensor *table;
  const sure_tensor *values; /* (m, k, c), of any strides and real dtype. */
  const sure_tensor *weight; /* Its last axis has size w. */
  int64_t repeat;
  bool keeps_padding; /* Needs `weight`, as does a sum with both `table` and `values`. */
  bool negated;       /* Subtracts the terms. Only without `weight`. */
} sure_edge_sum;

typedef struct {
  sure_status (*sum)(sure_context *ctx, const sure_edge_sum *sum, const sure_tensor *out);
} sure_edge_sum_kernels;

typedef struct {
  sure_tensor features, weight, index;
  const sure_tensor *position; /* NULL, or of any strides and real dtype. */
} sure_aggregation_inputs;

typedef struct {
  sure_tensor query, key, target, source;
  const sure_tensor *weight; /* May be NULL. */
} sure_relation_inputs;

typedef struct {
  /* One of the gradients may be NULL. c is at least 1. */
  sure_status (*aggregation_gradients)(sure_context *ctx, const sure_aggregation_inputs *inputs,
                                       const sure_tensor *grad, const sure_tensor *grad_position,
                                       const sure_tensor *grad_weight);
  /* out[e, h] = the sum of query[target[e], h, j] * key[source[e], h, j] * weight[j]; c >= 1. */
  sure_status (*edge_dot)(sure_context *ctx, const sure_relation_inputs *inputs,
                          const sure_tensor *out);
  /* t[..., j] *= factors[j] */
  sure_status (*scale_columns)(sure_context *ctx, const sure_tensor *t, const sure_tensor *factors);
  /* out[j] = the sum of a[..., j] * b[..., j] */
  sure_status (*dot_columns)(sure_context *ctx, const sure_tensor *a, const sure_tensor *b,
                             const sure_tensor *out);
} sure_edge_product_kernels;

extern sure_variants sure_edge_gather_variants, sure_edge_sum_variants, sure_edge_product_variants;

#endif
