/* The interface between neighbors.c and the CPU and CUDA kernels. Every operator is one search:
 * find the hits of each query (the points of its cloud that lie in its ball), and select k of
 * them. */
#ifndef SURE_OPS_NEIGHBORS_KERNELS_H
#define SURE_OPS_NEIGHBORS_KERNELS_H

#include "algo/rescale.h"
#include "check/clouds.h"
#include "runtime/isa.h"
#include "sureops/neighbors.h"

/* Up to this width, d2 is unfused and added up axis by axis. */
enum { SURE_LOW_DIMENSIONS = 16 };

/* The count pass stops here, so that an absurd result is refused quickly. */
#define SURE_MAX_EDGES (INT64_C(1) << 34)

/* Which `k` of its hits a query keeps. */
typedef enum {
  SURE_SELECT_NEAREST, /* The least by (d2, index). Every point is a hit. */
  SURE_SELECT_FIRST,   /* The least by index, or by position in `order`. */
  SURE_SELECT_STRIDED, /* Of `count` > k hits sorted by (d2, index), ranks s * count / k. */
} sure_selection;

typedef enum {
  SURE_NO_BALL,
  SURE_OPEN_BALL, /* d < outer */
  SURE_SHELL,     /* inner <= d < outer, and the centre, as in sure_ball_query() */
} sure_ball_kind;

/* As the caller gave them. sure_ball_of() turns them into bounds on d2. */
typedef struct {
  sure_ball_kind kind;
  double inner, outer;
  bool exact_centre; /* The centre of a shell is d2 = 0 alone. */
} sure_radii;

/* Points or queries. */
typedef struct {
  const char *name;
  sure_tensor rows; /* [n, width], finite and contiguous, in the compute type. */
  sure_clouds clouds;
  void **kept_tree; /* NULL, or where the CPU keeps their tree for the call's next search. */
} sure_point_set;

/* Boundaries that stay on a GPU: [B + leading_zero] each, sorted and in range. */
typedef struct {
  sure_tensor of_points, of_queries;
  bool leading_zero;
} sure_cloud_offsets;

SURE_INLINE int64_t sure_offset_clouds(const sure_cloud_offsets *offsets) {
  return offsets->of_points.shape[0] - offsets->leading_zero;
}

/* Where cloud c of one side starts, for c up to B. */
SURE_INLINE int64_t sure_offset_start(const sure_tensor *offset, bool leading_zero, int64_t c) {
  return c == 0 && !leading_zero ? 0 : sure_index(offset, c - !leading_zero);
}

/* A checked search. */
typedef struct {
  sure_point_set points, queries;
  sure_dtype dtype;          /* SURE_F32 or SURE_F64, to compute in. */
  sure_dtype distance_dtype; /* The same, unless the points had to be widened. */
  sure_scale scale;          /* Of `rows`. Kernels divide the distances that they return by it. */
  bool self_search;          /* The queries are the points, in the same clouds. */
  sure_selection selection;
  int64_t k;
  sure_radii radii;
  bool cosine;    /* With SURE_SELECT_NEAREST. */
  bool manhattan; /* Likewise: "d2" is the sum of the absolute differences. */
  bool squared;   /* Return d2 itself, not its root. Always with `manhattan`. */
  bool local;     /* Indices count from the first point of their cloud. */
  sure_fill fill;
  bool skip_same; /* Query i excludes point i. With SURE_SELECT_NEAREST, needs `self_search`. */
  /* NULL, or with SURE_SELECT_FIRST a permutation of the rows of the points. Its range is
   * checked; the kernels check for repeats. */
  const sure_tensor *order;
  /* NULL, or the true clouds of a padded search on a GPU, while `clouds` has all rows as one. The
   * kernels check their ends, and that each cloud with queries has points if `fill` needs them. */
  const sure_cloud_offsets *offsets;
} sure_search;

/* The errors that only kernels can detect. */
static inline sure_status sure_refuse_order(sure_context *ctx, int64_t i, int64_t row) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{order}[%" PRId64 "] is %" PRId64
                   ", which came before; it must list each row of {x} once",
                   i, row);
}

static inline sure_status sure_refuse_offset_ends(sure_context *ctx, bool of_queries, int64_t first,
                                                  int64_t last, int64_t rows) {
  const char *side = of_queries ? "y" : "x";
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{offset_%s} covers rows %" PRId64 " to %" PRId64 ", but {%s} has %" PRId64
                   " points; the clouds must cover them all",
                   side, first, last, side, rows);
}

static inline sure_status sure_refuse_unpartnered(sure_context *ctx, int64_t cloud) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "cloud %" PRId64 " of {x} is empty, but that of {y} is not; each query needs a "
                   "point to pad with",
                   cloud);
}

static inline sure_status sure_refuse_edges(sure_context *ctx, const sure_search *search) {
  return sure_fail(ctx, SURE_TOO_LARGE,
                   "{max_num_neighbors} is %" PRId64 ", so the balls hold over 2^34 edges, "
                   "which is the limit; lower it, or {r}",
                   search->k);
}

/* Kernels are called only if there are queries and k > 0. */
typedef struct {
  /* `index` and `distance` are contiguous [m, k]. `distance` may be NULL. */
  sure_status (*fill_rows)(sure_context *ctx, const sure_search *search, const sure_tensor *index,
                           const sure_tensor *distance, double padding);
  /* Edges come in two steps, with the result allocated in between. `state` is scratch memory. Not
   * for SURE_SELECT_STRIDED. */
  sure_status (*count_edges)(sure_context *ctx, const sure_search *search, void **state,
                             int64_t *count);
  /* Two contiguous rows of int64, which are not empty. */
  sure_status (*list_edges)(sure_context *ctx, void *state, int64_t *queries, int64_t *neighbors);
} sure_neighbors_kernels;

/* Tensors are contiguous, and `index` is not empty. */
typedef struct {
  sure_tensor x, y, rotation, index;
  double r2, low, high;
  sure_fill fill;
} sure_cylinder_problem;

typedef struct {
  sure_status (*query)(sure_context *ctx, const sure_cylinder_problem *problem);
} sure_cylinder_kernels;

/* Tensors are contiguous, and none is empty. On the CPU `index` is an int32 snapshot. */
typedef struct {
  sure_tensor grad, x, y, index;
  int64_t k;
  bool manhattan;
  void *grad_x, *grad_y; /* One may be NULL. */
} sure_gradient_problem;

typedef struct {
  sure_status (*differentiate)(sure_context *ctx, const sure_gradient_problem *problem);
} sure_distance_gradients_kernels;

extern sure_variants sure_neighbors_variants, sure_cylinder_variants,
    sure_distance_gradients_variants;

#endif
