/* Voxel grids, graph coarsening, random walks and neighbour sampling.
 *
 * A graph comes in one of two forms, with int32 or int64 entries. Give `row` or `rowptr`, and NULL
 * for the other:
 *   - Edge e runs from node row[e] to node col[e]. `num_nodes` may be NULL for the greatest node
 *     named + 1.
 *   - CSR: node v has the edges from rowptr[v] up to rowptr[v + 1], which starts at 0, never
 *     decreases and ends at the length of `col`. `num_nodes` is ignored.
 *
 * Random numbers are inputs, so every function here is deterministic. */
#ifndef SUREOPS_CLUSTER_H
#define SUREOPS_CLUSTER_H

#include "sureops/core.h"

/** Numbers the voxel of each point: c[0] + n[0] * (c[1] + n[1] * (c[2] + ...)), where
 *  c[a] = trunc((pos[a] - start[a]) / size[a]) and n[a] = trunc((end[a] - start[a]) / size[a]) + 1.
 *
 * float16, bfloat16 and float32 points compute in float32, the others in float64. Points outside
 * the bounds follow the same formula. The product of all n[a], and every result, must fit int64.
 *
 * @param pos   [N, ...], real and finite. Further axes are a point's D coordinates.
 * @param size  D positive entries of any real dtype.
 * @param start D entries, or NULL for the least coordinates.
 * @param end   D entries, or NULL for the greatest.
 * @param out   [N], int64.
 */
SURE_API sure_status sure_grid_cluster(sure_context *ctx, const sure_tensor *pos,
                                       const sure_host_tensor *size, const sure_host_tensor *start,
                                       const sure_host_tensor *end, sure_tensor *out);

/** Graclus matching: pairs neighbours greedily, and labels both with the smaller node id.
 *
 * Each unmatched node in turn takes its first unmatched neighbour or, with `weight`, the one with
 * the greatest weight >= 0, the last on a tie. Self-loops are skipped. A node that finds no
 * partner is its own label.
 *
 * @param weight     [E], any real dtype, or NULL.
 * @param node_order A permutation of the nodes, in which they take turns. NULL for ascending.
 * @param edge_order A permutation of the edges that are not self-loops, which decides what is
 *                   "first"; or NULL. Only with `row` and without `weight`.
 * @param out        [nodes], int64.
 */
SURE_API sure_status sure_graclus(sure_context *ctx, const sure_tensor *row,
                                  const sure_tensor *rowptr, const sure_tensor *col,
                                  const sure_tensor *weight, const int64_t *num_nodes,
                                  const sure_tensor *node_order, const sure_tensor *edge_order,
                                  sure_tensor *out);

/** Checks a graph as sure_graclus() does, and gives the lengths of its two permutations.
 *
 * @param out [2], int64: the length of `node_order`, and that of `edge_order` or 0 if it takes
 *            none.
 */
SURE_API sure_status sure_graclus_sizes(sure_context *ctx, const sure_tensor *row,
                                        const sure_tensor *rowptr, const sure_tensor *col,
                                        const sure_tensor *weight, const int64_t *num_nodes,
                                        sure_tensor *out);

/** Walks `walk_length` steps from each node of `start`. A node without edges stays put.
 *
 * The first step is uniform. After t -> v, an edge v -> x has the weight 1 / p if x is t, 1 if the
 * edge x -> t exists, and else 1 / q, as in node2vec.
 *
 * Where a CSR graph is far larger than the walks and the results are yet to be allocated, only the
 * ends of `rowptr` and the entries that the walks follow are checked.
 *
 * @param sort  Whether to sort an edge list by (row, col). If not, `row` must be sorted.
 * @param draws [S, walk_length], float32, only if p = q = 1: a step takes its node's edge number
 *              trunc(draw * float32(degree)), clamped. If NULL, random numbers come from `seed`.
 * @param nodes [S, walk_length + 1], int64. Column 0 is `start`.
 * @param edges [S, walk_length], int64, or NULL: positions among the sorted edges, -1 for staying.
 */
SURE_API sure_status sure_random_walk(sure_context *ctx, const sure_tensor *row,
                                      const sure_tensor *rowptr, const sure_tensor *col,
                                      const sure_tensor *start, int64_t walk_length, double p,
                                      double q, bool sort, const int64_t *num_nodes,
                                      const sure_tensor *draws, int64_t seed, sure_tensor *nodes,
                                      sure_tensor *edges);

/** For each node v of `start` in turn, draws min(count, degree, ceil(fraction * degree)) distinct
 *  edges from rowptr[v] up to rowptr[v + 1]. Every choice and order is equally likely, and depends
 *  only on `seed` and the position in `start`.
 *
 * It runs on the CPU. Only the entries of `rowptr` that it reads are checked, so the time does not
 * depend on the size of the graph.
 *
 * @param count    At least 0. INT64_MAX sets no limit.
 * @param fraction Positive. 1 sets no limit.
 * @param out      int64, on the CPU: positions of edges. The data decide its length.
 */
SURE_API sure_status sure_neighbor_sampler(sure_context *ctx, const sure_host_tensor *start,
                                           const sure_host_tensor *rowptr, int64_t count,
                                           double fraction, int64_t seed, sure_tensor *out);

#endif
