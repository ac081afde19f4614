/* Gathers and weighted sums over the neighbours of points, as in Point Transformer.
 *
 * `index` (m, k), int32 or int64, lists k rows of a table (n, c) for each of m queries. -1 is
 * padding: it reads a row of zeros, and passes no gradient to the table.
 *
 * Values may be of any integer or float dtype. If all share one float dtype, so does the result.
 * Otherwise, or with `widen`, the result is widened: to float64 if any value is float64, else to
 * float32. Sums are taken in at least float32, and long ones are merged in float64.
 *
 * In a backward pass `grad` is a float tensor in the shape of the result, and a gradient that is
 * NULL is not computed. */
#ifndef SUREOPS_GROUPING_H
#define SUREOPS_GROUPING_H

#include "sureops/core.h"

/** out[i, s] = [points[index[i, s]] - centers[i], features[index[i, s]]], or zeros for padding.
 *
 * @param features (n, c), or NULL for c = 0.
 * @param points   (n, d), floats, or NULL for d = 0.
 * @param centers  (m, d), floats. Given if and only if `points` is.
 * @param out      (m, k, d + c). With `points` it is widened. With neither `points` nor `widen` it
 *                 has the dtype of `features`, which may then be bool too.
 */
SURE_API sure_status sure_grouping(sure_context *ctx, const sure_tensor *features,
                                   const sure_tensor *index, const sure_tensor *points,
                                   const sure_tensor *centers, bool widen, sure_tensor *out);

/** Its gradients, in the dtype of `grad`. `rows` is n and `dims` is d. */
SURE_API sure_status sure_grouping_backward(sure_context *ctx, const sure_tensor *grad,
                                            const sure_tensor *index, int64_t rows, int64_t dims,
                                            sure_tensor *grad_features, sure_tensor *grad_points,
                                            sure_tensor *grad_centers);

/** out[i, s] = centers[i] - features[index[i, s]], for `centers` (m, c). */
SURE_API sure_status sure_subtraction(sure_context *ctx, const sure_tensor *centers,
                                      const sure_tensor *features, const sure_tensor *index,
                                      bool widen, sure_tensor *out);

/** Its gradients, in the dtype of `grad`. `rows` is n. */
SURE_API sure_status sure_subtraction_backward(sure_context *ctx, const sure_tensor *grad,
                                               const sure_tensor *index, int64_t rows,
                                               sure_tensor *grad_centers,
                                               sure_tensor *grad_features);

/** out[i] is the mean of features[index[i, s]], weighted by (distances[i, s] + 1e-8)^-power.
 *
 * Padding and infinite distances have no weight, and a query with no weight at all gives zeros.
 *
 * @param distances (m, k), floats, at least 0 except at padding. They do not affect the dtype.
 * @param power     Finite and at least 0.
 * @param out       (m, c).
 */
SURE_API sure_status sure_interpolation(sure_context *ctx, const sure_tensor *features,
                                        const sure_tensor *index, const sure_tensor *distances,
                                        double power, bool widen, sure_tensor *out);

/** The gradient of its features, in the dtype of `grad`. `rows` is n. */
SURE_API sure_status sure_interpolation_backward(sure_context *ctx, const sure_tensor *grad,
                                                 const sure_tensor *index,
                                                 const sure_tensor *distances, double power,
                                                 int64_t rows, sure_tensor *grad_features);

/** out[i, j] = sum over s of (features[index[i, s], j] + position[i, s, j]) * weight[i, s, j % w].
 *
 * @param position (m, k, c), or NULL for zeros.
 * @param weight   (m, k, w), with w at least 1.
 * @param out      (m, c).
 */
SURE_API sure_status sure_aggregation(sure_context *ctx, const sure_tensor *features,
                                      const sure_tensor *position, const sure_tensor *weight,
                                      const sure_tensor *index, bool widen, sure_tensor *out);

/** Its gradients, in the dtype of `grad`. */
SURE_API sure_status sure_aggregation_backward(
    sure_context *ctx, const sure_tensor *grad, const sure_tensor *features,
    const sure_tensor *position, const sure_tensor *weight, const sure_tensor *index,
    sure_tensor *grad_features, sure_tensor *grad_position, sure_tensor *grad_weight);

/* Gathers from a batch of B clouds, as in PointNet++. An index counts within its cloud. */

/** out[b, j, i] = features[b, j, index[b, i]], for channels that come before the points.
 *
 * @param features (B, c, n).
 * @param index    (B, m) or (B, m, k), without padding.
 * @param weight   NULL, or (B, m, k): each of the k is multiplied by it, and they are added up.
 * @param out      (B, c, m), or (B, c, m, k) for such an index without `weight`.
 */
SURE_API sure_status sure_gather_points(sure_context *ctx, const sure_tensor *features,
                                        const sure_tensor *index, const sure_tensor *weight,
                                        bool widen, sure_tensor *out);

/** The gradient of its features. Its dtype follows from `grad` and `weight`. `points` is n. */
SURE_API sure_status sure_gather_points_backward(sure_context *ctx, const sure_tensor *grad,
                                                 const sure_tensor *index,
                                                 const sure_tensor *weight, int64_t points,
                                                 bool widen, sure_tensor *grad_features);

/** out[b, i] = features[b, index[b, i]], or zeros for padding.
 *
 * With both lengths the clouds follow each other instead: `features` is (n, c), `index` is (m) or
 * (m, k), and cloud b has lengths[b] and index_lengths[b] of their rows. There is no padding then,
 * but index 0 of an empty cloud reads zeros.
 *
 * @param features (B, n, c).
 * @param index    (B, m) or (B, m, k).
 * @param out      The shape of `index`, and then c.
 */
SURE_API sure_status sure_gather_rows(sure_context *ctx, const sure_tensor *features,
                                      const sure_tensor *index, const sure_host_tensor *lengths,
                                      const sure_host_tensor *index_lengths, bool widen,
                                      sure_tensor *out);

/** The gradient of its features. Its dtype follows from `grad`. `points` is n. */
SURE_API sure_status sure_gather_rows_backward(sure_context *ctx, const sure_tensor *grad,
                                               const sure_tensor *index,
                                               const sure_host_tensor *lengths,
                                               const sure_host_tensor *index_lengths,
                                               int64_t points, bool widen,
                                               sure_tensor *grad_features);

/* Attention with g heads over a list of e edges, in any order. Edge r leads from row source[r] to
 * row target[r]. Both are int32 or int64, and have no padding. */

/** out[r, h] = sum over j of query[target[r], h, j] * key[source[r], h, j] * weight[j].
 *
 * @param query  (m, g, c).
 * @param key    (n, g, c).
 * @param weight (c), or NULL for ones.
 * @param out    (e, g).
 */
SURE_API sure_status sure_attention_relation(sure_context *ctx, const sure_tensor *query,
                                             const sure_tensor *key, const sure_tensor *weight,
                                             const sure_tensor *target, const sure_tensor *source,
                                             bool widen, sure_tensor *out);

/** Its gradients, in the dtype of `grad`. */
SURE_API sure_status sure_attention_relation_backward(
    sure_context *ctx, const sure_tensor *grad, const sure_tensor *query, const sure_tensor *key,
    const sure_tensor *weight, const sure_tensor *target, const sure_tensor *source,
    sure_tensor *grad_query, sure_tensor *grad_key, sure_tensor *grad_weight);

/** out[i, h] = sum of weight[r, h] * value[source[r], h] over the edges with target[r] = i.
 *
 * The gradient of `value` is this with the indices swapped, and that of `weight` is a relation.
 *
 * @param weight (e, g).
 * @param value  (n, g, c).
 * @param rows   m, or NULL for n.
 * @param out    (m, g, c).
 */
SURE_API sure_status sure_attention_fusion(sure_context *ctx, const sure_tensor *weight,
                                           const sure_tensor *value, const sure_tensor *target,
                                           const sure_tensor *source, const int64_t *rows,
                                           bool widen, sure_tensor *out);

/** out[i, s] = index[i, step * s]: keeps k neighbours, skipping `dilation` after each.
 *
 * `step` is dilation + 1. A row whose `count` entries before the padding are too few for that has
 * step ((count - 1) / (k - 1) - 1) + 1 in float64, and the product is rounded down. So it repeats
 * entries rather than padding, unless it has none.
 *
 * @param index (m, t), with the padding last.
 * @param out   (m, k), dtype of `index`.
 */
SURE_API sure_status sure_dilate_neighbors(sure_context *ctx, const sure_tensor *index, int64_t k,
                                           int64_t dilation, sure_tensor *out);

/** Turns the cumulative ends of B clouds into B + 1 offsets that start with 0.
 *
 * @param offset (B), integers or whole floats that are at least 0 and never decrease.
 * @param points The number of points, at which they must end; NULL for any.
 * @param ptr    (B + 1), int64, on the CPU.
 */
SURE_API sure_status sure_offset_to_ptr(sure_context *ctx, const sure_host_tensor *offset,
                                        const int64_t *points, sure_tensor *ptr);

#endif
