/* k-nearest-neighbour, radius and ball searches.
 *
 * Points are [n, d] with d >= 1, or [n] for d = 1, and finite. float16, bfloat16 and float32
 * compute in float32; float64 and integers in float64. `d2` is the sum of the squared differences.
 * Up to d = 16 it is added up axis by axis and unfused, so every instruction set finds the same
 * neighbours. Points whose d2 could overflow or underflow are first scaled by a power of two, or
 * widened to float64; float64 that spans over 1e290 and reaches 2^64 is refused. Every tie goes to
 * the lowest index. Indices are rows of the whole batch.
 *
 * A query searches only the cloud with its number. Clouds are given by `batch`, each row's number
 * in ascending order, or by `ptr`, boundaries that go from 0 to n and never decrease. `ptr` is
 * int32 or int64, and `batch` has whole numbers of any real dtype, or bool. Both may be NULL; `ptr`
 * overrides `batch`. With neither, all rows are cloud 0, and so must those on the other side be,
 * unless there are none. Clouds past the end of a `ptr` are empty. `batch_size`, unless NULL, must
 * be above every entry of `batch`. A cloud has at most 2^31 - 1 points. */
#ifndef SUREOPS_NEIGHBORS_H
#define SUREOPS_NEIGHBORS_H

#include "sureops/core.h"

/** Which row of a graph's edges holds the neighbours. */
typedef enum sure_flow {
  SURE_FLOW_SOURCE_TO_TARGET, /**< Row 0. */
  SURE_FLOW_TARGET_TO_SOURCE, /**< Row 1. */
} sure_flow;

/** For each query y[i] in turn, the `k` nearest points x[j], or all of a smaller cloud.
 *
 * @param y      dtype and width of `x`.
 * @param cosine Order by 1 - x.y / (|x| |y|) instead, which is 1 if either is zero.
 * @param edges  [2, E], int64: i in row 0 and j in row 1, nearest first.
 */
SURE_API sure_status sure_knn(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                              const sure_tensor *batch_x, const sure_tensor *batch_y,
                              const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                              const int64_t *batch_size, int64_t k, bool cosine,
                              sure_tensor *edges);

/** sure_knn() of `x` in itself. Unless `loop`, a point has `k` neighbours other than itself. */
SURE_API sure_status sure_knn_graph(sure_context *ctx, const sure_tensor *x,
                                    const sure_tensor *batch, const sure_host_tensor *ptr,
                                    const int64_t *batch_size, int64_t k, bool cosine, bool loop,
                                    sure_flow flow, sure_tensor *edges);

/** For each query y[i] in turn, the points x[j] with d2 < r * r: the `max_num_neighbors` lowest j.
 *
 * @param ignore_same_index Leave out j = i, before counting.
 * @param edges             [2, E], int64: i in row 0, and j, ascending, in row 1. E <= 2^34.
 */
SURE_API sure_status sure_radius(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                 const sure_tensor *batch_x, const sure_tensor *batch_y,
                                 const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                 const int64_t *batch_size, double r, int64_t max_num_neighbors,
                                 bool ignore_same_index, sure_tensor *edges);

/** sure_radius() of `x` in itself. Unless `loop`, a point is not its own neighbour. */
SURE_API sure_status sure_radius_graph(sure_context *ctx, const sure_tensor *x,
                                       const sure_tensor *batch, const sure_host_tensor *ptr,
                                       const int64_t *batch_size, double r,
                                       int64_t max_num_neighbors, bool loop, sure_flow flow,
                                       sure_tensor *edges);

/** The point of `y` nearest to each query x[i]. A cloud with queries must have points.
 * `x` and `y` may differ in dtype; they compute in float64 if either would.
 *
 * @param index [rows of x], int64.
 */
SURE_API sure_status sure_nearest(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                  const sure_tensor *batch_x, const sure_tensor *batch_y,
                                  const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                  sure_tensor *index);

/* The searches below give each of the m queries a row of `k` slots. `x` and `y` may differ in
 * dtype; they compute in float64 if either would.
 *
 *   index     [m, k], int64, or int32 with `int32`. Slots that stay empty come last, and hold -1.
 *   distance  NULL, or [m, k] in the compute type: sqrt(d2), or `padding` in an empty slot. */

/** sure_knn() as padded rows. With `cosine`, `distance` is the cosine distance. */
SURE_API sure_status sure_knn_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                     const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                     int64_t k, bool cosine, double padding, bool int32,
                                     sure_tensor *index, sure_tensor *distance);

/** sure_radius() as padded rows, with `k` as the cap. */
SURE_API sure_status sure_radius_padded(sure_context *ctx, const sure_tensor *x,
                                        const sure_tensor *y, const sure_host_tensor *ptr_x,
                                        const sure_host_tensor *ptr_y, int64_t k, double r,
                                        double padding, bool int32, sure_tensor *index,
                                        sure_tensor *distance);

/** Up to `k` of the points with min_radius^2 <= d2 < max_radius^2, or with d2 <= 1e-5.
 *
 * The radii satisfy 0 <= min_radius < max_radius, and are rounded to the compute type before they
 * are squared.
 *
 * @param order NULL to rank the points by distance: if there are `count` > k, slot s takes rank
 *              s * count / k. Otherwise [rows of x], int32 or int64, which lists each row of `x`
 *              once: the slots take the first `k` points in that order.
 */
SURE_API sure_status sure_ball_query(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                     const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                     int64_t k, double max_radius, double min_radius,
                                     const sure_tensor *order, double padding, bool int32,
                                     sure_tensor *index, sure_tensor *distance);

/* The operators below take batches of floats. `x` is [B, n, d], and `y` is [B, m, d]. `lengths_x`
 * and `lengths_y` are NULL, or [B] of int32 or int64: only so many points of each cloud count, and
 * the others may hold anything. Indices count within a cloud, and are int64, or int32 with `int32`.
 *
 * With both lengths, the two searches also take clouds that follow each other: `x` [n, d] and
 * `y` [m, d], with results [m, k]. `batch_wide` makes their indices rows of the whole batch. */

/** What the slots of a row hold that have no neighbour. */
typedef enum sure_fill {
  SURE_FILL_NONE,   /**< -1. */
  SURE_FILL_START,  /**< The cloud's first point. */
  SURE_FILL_REPEAT, /**< The row's first neighbour, or else the cloud's first point. */
  SURE_FILL_MARK,   /**< The same, but a row without neighbours starts with -1. */
} sure_fill;

typedef enum sure_search_kind {
  SURE_SEARCH_KIND_KNN,    /**< sure_knn_padded(). */
  SURE_SEARCH_KIND_COSINE, /**< The same with `cosine`. */
  SURE_SEARCH_KIND_RADIUS, /**< sure_radius_padded(), which reads `r`. */
  SURE_SEARCH_KIND_BALL,   /**< sure_ball_query() without `order`, which reads the other radii. */
} sure_search_kind;

/** A padded search of `x` [n, d] and `y` [m, d], whose clouds are given on their own device. A GPU
 * plans it itself, so with deferred faults the call does not wait, and can be captured.
 *
 * @param offset_x     [B], int32 or int64: where each cloud ends. It never decreases, and ends at
 *                     n. `offset_y` is the same for `y`.
 * @param leading_zero Both are [B + 1] and start with 0, as `ptr_x` and `ptr_y` do.
 * @param fill         Unless it is SURE_FILL_NONE, a cloud with queries must have points.
 * @param squared      `distance` is d2, not its root.
 */
SURE_API sure_status sure_search_by_offset(sure_context *ctx, const sure_tensor *x,
                                           const sure_tensor *y, const sure_tensor *offset_x,
                                           const sure_tensor *offset_y, sure_search_kind kind,
                                           int64_t k, double r, double max_radius,
                                           double min_radius, bool leading_zero, sure_fill fill,
                                           bool squared, double padding, bool int32,
                                           sure_tensor *index, sure_tensor *distance);

/** For each query y[b, i], the `k` nearest points of x[b], nearest first.
 *
 * @param norm     2 for d2, or 1 for the sum of the absolute differences.
 * @param fill     Unless it is SURE_FILL_NONE, a cloud with queries must have points.
 * @param distance NULL, or [B, m, k] in the compute type, with `padding` in an empty slot.
 * @param index    [B, m, k].
 */
SURE_API sure_status sure_knn_points(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                     const sure_host_tensor *lengths_x,
                                     const sure_host_tensor *lengths_y, int64_t k, int64_t norm,
                                     sure_fill fill, double padding, bool batch_wide, bool int32,
                                     sure_tensor *distance, sure_tensor *index);

/** For each query y[b, i], the first `k` points of x[b] with d2 < r * r.
 *
 * @param distance NULL, or [B, m, k] in the compute type: d2, or 0 in an empty slot.
 * @param index    [B, m, k].
 */
SURE_API sure_status sure_radius_points(sure_context *ctx, const sure_tensor *x,
                                        const sure_tensor *y, const sure_host_tensor *lengths_x,
                                        const sure_host_tensor *lengths_y, int64_t k, double r,
                                        sure_fill fill, bool batch_wide, bool int32,
                                        sure_tensor *distance, sure_tensor *index);

/** For each query y[b, i], the first `k` points of x[b] with min_radius^2 <= d2 < max_radius^2, or
 *  with d2 = 0. The radii are as for sure_ball_query().
 *
 * @param index [B, m, k].
 */
SURE_API sure_status sure_shell_points(sure_context *ctx, const sure_tensor *x,
                                       const sure_tensor *y, int64_t k, double min_radius,
                                       double max_radius, sure_fill fill, bool int32,
                                       sure_tensor *index);

/** Each point's nearest in the other cloud, both ways: the terms of the Chamfer distance.
 *
 * A point of the padding, or without a partner, gets distance 0 and index -1.
 *
 * @param norm        As for sure_knn_points().
 * @param allow_empty Whether only one cloud of a pair may be empty.
 * @param distance_x  [B, n], in the compute type: from x[b, i] to y[b, index_x[b, i]].
 * @param distance_y  [B, m], likewise with `index_y`.
 */
SURE_API sure_status sure_nearest_points(sure_context *ctx, const sure_tensor *x,
                                         const sure_tensor *y, const sure_host_tensor *lengths_x,
                                         const sure_host_tensor *lengths_y, int64_t norm,
                                         bool allow_empty, bool int32, sure_tensor *distance_x,
                                         sure_tensor *distance_y, sure_tensor *index_x,
                                         sure_tensor *index_y);

/** The gradients of the distances from y[b, i] to x[b, index[b, i, s]].
 *
 * With `norm` 1, a coordinate that the two share has slope -1 in `y`, and 1 in `x`.
 *
 * @param grad   [B, m, k] or [B, m], floats.
 * @param index  The same shape, int32 or int64. -1 passes no gradient.
 * @param grad_x NULL, or the shape and dtype of `x`. Likewise `grad_y`.
 */
SURE_API sure_status sure_point_distances_backward(sure_context *ctx, const sure_tensor *grad,
                                                   const sure_tensor *x, const sure_tensor *y,
                                                   const sure_tensor *index, int64_t norm,
                                                   sure_tensor *grad_x, sure_tensor *grad_y);

/** For each centre y[b, i], the first `k` points of x[b] in its cylinder. d is 3.
 *
 * With v = (point - centre) @ R, a point is inside if v1^2 + v2^2 < r^2 and low < v0 < high.
 * Coordinates are not scaled.
 *
 * @param rotation [B, m, 3, 3] or [B, m, 9], finite floats: each centre's R.
 * @param index    [B, m, k].
 */
SURE_API sure_status sure_cylinder_query(sure_context *ctx, const sure_tensor *x,
                                         const sure_tensor *y, const sure_tensor *rotation,
                                         int64_t k, double r, double low, double high,
                                         sure_fill fill, bool int32, sure_tensor *index);

#endif
