/* The order in which the CPU takes the terms: by tile of target rows, then by matrix, then by
 * target. A tile's rows stay in cache while each matrix meets its terms in one GEMM. */
#ifndef SURE_OPS_SPLINE_CPU_PLAN_H
#define SURE_OPS_SPLINE_CPU_PLAN_H

#include "ops/spline/kernels.h"

/* The terms end with this many of zeros, so that a loop may prefetch for those ahead. */
enum { SURE_SPLINE_LOOKAHEAD = 16 };

/* The edges of target t are order[offsets[t]], ..., order[offsets[t + 1] - 1]. Both are NULL if it
 * has just the edge t. */
typedef struct {
  int64_t *offsets, *order;
} sure_spline_edges;

SURE_INLINE int64_t sure_first_edge(const sure_spline_edges *edges, int64_t target) {
  return edges->offsets ? edges->offsets[target] : target;
}

/* In scratch memory. */
SURE_MUST_CHECK sure_status sure_group_edges(sure_context *ctx, const sure_spline_terms *terms,
                                             sure_spline_edges *edges);

typedef struct {
  int32_t source, target;
  int32_t position; /* In `basis`. */
} sure_spline_term;

typedef struct {
  int64_t tiles, height, matrices, count; /* `height` is a tile's rows, and `count` all terms. */
  sure_spline_term *terms;
  int32_t *bounds; /* [tiles][matrices + 1] */
  int64_t *loads;  /* The number of terms of each matrix. */
} sure_spline_plan;

/* The terms of this tile and matrix end where those of the next matrix start. */
SURE_INLINE const sure_spline_term *sure_first_term(const sure_spline_plan *plan, int64_t tile,
                                                    int64_t matrix) {
  return plan->terms + plan->bounds[tile * (plan->matrices + 1) + matrix];
}

/* `row_bytes` is the size of a source and a target row together. The plan is scratch memory, and
 * does not depend on the number of threads. */
SURE_MUST_CHECK sure_status sure_plan_terms(sure_context *ctx, const sure_spline_terms *terms,
                                            int64_t row_bytes, sure_spline_plan *plan);

#endif
