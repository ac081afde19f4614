/* What neighbors.c asks of a back end. */
#ifndef SURE_OPS_NEIGHBORS_KERNELS_H
#define SURE_OPS_NEIGHBORS_KERNELS_H

#include "check/clouds.h"
#include "runtime/isa.h"

/* Up to this width, d2 is unfused and added up axis by axis. */
enum { SURE_FEW_DIMENSIONS = 16 };

/* Counting the members of balls stops here, so that an absurd result is refused quickly. */
#define SURE_MAX_EDGES (INT64_C(1) << 34)

/* Which `k` members of its ball a query keeps. */
typedef enum {
  SURE_PICK_NEAREST, /* By (d2, index). The ball holds everything. */
  SURE_PICK_FIRST,   /* By index, or by position in `order`. */
  SURE_PICK_SPREAD,  /* Of `count` > k members by (d2, index), ranks s * count / k. */
} sure_pick;

/* A point is a member if d2 <= reach, unless centre < d2 < inner. All three are values of the
 * compute type. */
typedef struct {
  double reach, inner, centre;
} sure_ball;

/* Points or queries. */
typedef struct {
  const char *name;
  sure_tensor rows; /* [n, width], finite, of any real dtype. */
  sure_clouds clouds;
} sure_point_set;

/* A checked search. */
typedef struct {
  sure_point_set points, queries;
  sure_dtype dtype; /* SURE_F32 or SURE_F64, to compute in. */
  bool on_itself;   /* The queries are the points, in the same clouds. */
  sure_pick pick;
  int64_t k;
  sure_ball ball;
  bool cosine;    /* With SURE_PICK_NEAREST. */
  bool skip_same; /* Row i of the points is no member for query i. Nearest: only `on_itself`. */
  /* NULL, or with SURE_PICK_FIRST as many rows of the points as there are. Kernels refuse it if it
   * repeats one. */
  const sure_tensor *order;
} sure_search;

/* The refusals that only kernels can find. */
static inline sure_status sure_refuse_order(sure_context *ctx, int64_t i, int64_t row) {
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{order}[%" PRId64 "] is %" PRId64
                   ", which came before; it must list each row of {x} once",
                   i, row);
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
   * for SURE_PICK_SPREAD. */
  sure_status (*count_edges)(sure_context *ctx, const sure_search *search, void **state,
                             int64_t *count);
  /* Two contiguous rows of int64, which are not empty. */
  sure_status (*list_edges)(sure_context *ctx, void *state, int64_t *queries, int64_t *neighbors);
} sure_neighbors_kernels;

extern sure_variants sure_neighbors_variants;

#endif
