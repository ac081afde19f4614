/* Argument checks of the searches. Each fills in its part of a sure_search. */
#ifndef SURE_OPS_NEIGHBORS_CHECK_H
#define SURE_OPS_NEIGHBORS_CHECK_H

#include "algo/batch.h"
#include "ops/neighbors/kernels.h"
#include "sureops/neighbors.h"

/* The points or the queries, as the caller gave them. */
typedef struct {
  const sure_tensor *points;
  sure_cloud_source source;
} sure_search_input;

/* Checks shapes, clouds and finiteness, and with `one_dtype` that the dtypes match. Sets
 * `points`, `queries`, the dtypes, `scale` and `self_search`. Needs `search->cosine`. */
SURE_MUST_CHECK sure_status sure_check_search(sure_context *ctx, sure_search_input points,
                                              sure_search_input queries, bool one_dtype,
                                              sure_search *search);

/* The same for clouds that `offsets` give, which must outlive `search`. Needs `search->k` and
 * `search->fill` too. */
SURE_MUST_CHECK sure_status sure_check_offset_search(
    sure_context *ctx, const sure_tensor *x, const sure_tensor *y, const sure_tensor *offset_x,
    const sure_tensor *offset_y, sure_cloud_offsets *offsets, sure_search *search);

/* The same for a graph, whose queries are its points. */
SURE_MUST_CHECK sure_status sure_check_graph_search(sure_context *ctx, const sure_tensor *x,
                                                    const sure_tensor *batch,
                                                    const sure_host_tensor *ptr,
                                                    const int64_t *batch_size, sure_flow flow,
                                                    sure_search *search);

/* The same for two batches that have been checked and paired. Their padding is cleared. */
SURE_MUST_CHECK sure_status sure_check_batch_search(sure_context *ctx, sure_batch *points,
                                                    sure_batch *queries, sure_search *search);

SURE_MUST_CHECK sure_status sure_check_norm(sure_context *ctx, int64_t norm);

/* Checks r >= 0, and sets the selection and the radii. */
SURE_MUST_CHECK sure_status sure_check_radius(sure_context *ctx, double r, sure_search *search);

/* Checks 0 <= min_radius < max_radius, and sets the radii. */
SURE_MUST_CHECK sure_status sure_check_ball_radii(sure_context *ctx, double max_radius,
                                                  double min_radius, sure_search *search);

/* `order` has `rows` entries in [0, rows). The kernels check that none repeats. */
SURE_MUST_CHECK sure_status sure_check_search_order(sure_context *ctx, const sure_tensor *order,
                                                    int64_t rows);

/* Every cloud with queries has points. `clouds_name` is the argument that the message blames. */
SURE_MUST_CHECK sure_status sure_check_nearest_exists(sure_context *ctx, const sure_search *search,
                                                      const char *clouds_name);

#endif
