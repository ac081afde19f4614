/* Sampling subgraphs around seed nodes, on the CPU.
 *
 * A graph is in CSR form, with int32 or int64 entries: node v has the edges from rowptr[v] up to
 * rowptr[v + 1], and edge e leads to node col[e]. `rowptr` starts at 0, never decreases and ends at
 * the length of `col`. Entries are checked as they are read, so a call costs what it samples, not
 * the size of the graph.
 *
 * A subgraph's nodes get local numbers in the order in which they are first met, starting with the
 * seeds. A repeated seed keeps each of its places, and edges lead to the first. Results are int64,
 * and the data decide their lengths:
 *   - nodes[i] is the graph's node with the local number i.
 *   - Edge j of the subgraph is the graph's edge edges[j], from local node out_row[j] to
 * out_col[j].
 *
 * `random_seed` is a 0-D integer tensor. With the other arguments it decides the result. */
#ifndef SUREOPS_GRAPH_SAMPLING_H
#define SUREOPS_GRAPH_SAMPLING_H

#include "sureops/core.h"

/** Which edges to draw among those that are no later than their seed. */
typedef enum sure_temporal {
  SURE_TEMPORAL_UNIFORM,  /**< Any. Each row must be sorted by time. */
  SURE_TEMPORAL_LAST,     /**< The latest. Each row must be sorted by time. */
  SURE_TEMPORAL_UNSORTED, /**< Any, by a scan of the whole row. It takes no weights. */
} sure_temporal;

/** GraphSAGE's neighbour sampling. In hop h, each node that the hop before added draws
 *  num_neighbors[h] of its edges, and their ends join the subgraph.
 *
 * A count of -1, or without `replace` one of at least the degree, takes all edges in stored order.
 * Otherwise each subset is equally likely or, with weights, each draw is in proportion to the
 * weights that are left. Edges of weight 0 are drawn only when no others are left.
 *
 * @param node_time   [N], int32 or int64, or NULL. An edge has the time of the node it leads to.
 * @param edge_time   [E], int32 or int64, or NULL. Only one of the two, and only with `disjoint`.
 * @param seed_time   [S]: later edges do not count for that seed. NULL for the seeds' `node_time`.
 * @param edge_weight [E], real, finite and at least 0; or NULL.
 * @param induced     Whether to give all edges between the subgraph's nodes, whatever their times,
 *                    instead of those drawn.
 * @param disjoint    Whether each seed has a subgraph of its own. `nodes` is then [n, 2]: the
 *                    seed's position, and the node.
 * @param node_counts [hops + 1]: the number of seeds, then of the nodes that each hop added.
 * @param edge_counts [hops]: the number of edges that each hop drew.
 */
SURE_API sure_status sure_neighbor_sample(
    sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col, const sure_tensor *seeds,
    const int64_t num_neighbors[], int64_t num_neighbors_count, const sure_tensor *node_time,
    const sure_tensor *edge_time, const sure_tensor *seed_time, const sure_tensor *edge_weight,
    bool replace, bool induced, bool disjoint, sure_temporal temporal_strategy,
    const sure_host_tensor *random_seed, sure_tensor *out_row, sure_tensor *out_col,
    sure_tensor *nodes, sure_tensor *edges, sure_tensor *node_counts, sure_tensor *edge_counts);

/** sure_neighbor_sample() for T types of node and R types of edge. Each type of node is numbered by
 *  itself. In a hop, the types of edge take turns. With `disjoint`, seeds are counted across types.
 *
 * A list of times or weights is empty, or has an entry for each type, which is empty for none.
 *
 * @param rowptr, col   R graphs. Graph r leads from nodes of type sources[r] to those of
 * targets[r].
 * @param seeds         T vectors.
 * @param num_neighbors [R][hops].
 * @param node_ptr      [T + 1]: where each type starts in `nodes`.
 * @param edge_ptr      [R + 1]: where each type starts in `out_row`, `out_col` and `edges`.
 * @param node_counts   [T, hops + 1].
 * @param edge_counts   [R, hops].
 */
SURE_API sure_status sure_hetero_neighbor_sample(
    sure_context *ctx, const sure_tensor rowptr[], int64_t rowptr_count, const sure_tensor col[],
    int64_t col_count, const int64_t sources[], int64_t sources_count, const int64_t targets[],
    int64_t targets_count, const sure_tensor seeds[], int64_t seeds_count,
    const int64_t num_neighbors[], int64_t num_neighbors_count, const sure_tensor node_time[],
    int64_t node_time_count, const sure_tensor edge_time[], int64_t edge_time_count,
    const sure_tensor seed_time[], int64_t seed_time_count, const sure_tensor edge_weight[],
    int64_t edge_weight_count, bool replace, bool induced, bool disjoint,
    sure_temporal temporal_strategy, const sure_host_tensor *random_seed, sure_tensor *out_row,
    sure_tensor *out_col, sure_tensor *nodes, sure_tensor *edges, sure_tensor *node_ptr,
    sure_tensor *edge_ptr, sure_tensor *node_counts, sure_tensor *edge_counts);

/** The sampler of the Heterogeneous Graph Transformer, for a graph as above.
 *
 * For each type of edge, a node of the subgraph shares a budget of 1 equally among its neighbours,
 * or among 50 random ones if it has more. Each hop then adds a number of nodes of each type, drawn
 * without replacement in proportion to the square of their budgets. The edges are all those between
 * the subgraph's nodes, again among at most 50 random ones for a node and a type of edge.
 *
 * @param num_samples [T][hops]. -1 adds every node that has a budget.
 */
SURE_API sure_status sure_hgt_sample(
    sure_context *ctx, const sure_tensor rowptr[], int64_t rowptr_count, const sure_tensor col[],
    int64_t col_count, const int64_t sources[], int64_t sources_count, const int64_t targets[],
    int64_t targets_count, const sure_tensor seeds[], int64_t seeds_count,
    const int64_t num_samples[], int64_t num_samples_count, const sure_host_tensor *random_seed,
    sure_tensor *out_row, sure_tensor *out_col, sure_tensor *nodes, sure_tensor *edges,
    sure_tensor *node_ptr, sure_tensor *edge_ptr);

/** ShaDow's ego networks: for each seed, the subgraph induced by `depth` hops of neighbour
 *  sampling, with its nodes in ascending order. Even with `replace`, a node that has no more than
 *  `num_neighbors` edges takes them all.
 *
 * @param out_rowptr [n + 1]. With `out_col`, all the subgraphs as one graph in CSR form.
 * @param ptr        [S + 1]: where each subgraph starts in `nodes`.
 * @param roots      [S]: each seed's local number.
 */
SURE_API sure_status sure_ego_sample(sure_context *ctx, const sure_tensor *rowptr,
                                     const sure_tensor *col, const sure_tensor *seeds,
                                     int64_t depth, int64_t num_neighbors, bool replace,
                                     const sure_host_tensor *random_seed, sure_tensor *out_rowptr,
                                     sure_tensor *out_col, sure_tensor *nodes, sure_tensor *edges,
                                     sure_tensor *ptr, sure_tensor *roots);

/** One hop of neighbour sampling, as a matrix in CSR form with a row for each seed.
 *
 * @param num_cols    The matrix need not be square: `col` lies below this. NULL sets no limit.
 * @param sort        Whether to sort each row by local number.
 * @param random_seed May be NULL if `num_neighbors` is -1.
 * @param out_rowptr  [S + 1].
 */
SURE_API sure_status sure_sample_adj(sure_context *ctx, const sure_tensor *rowptr,
                                     const sure_tensor *col, const sure_tensor *seeds,
                                     int64_t num_neighbors, bool replace, const int64_t *num_cols,
                                     bool sort, const sure_host_tensor *random_seed,
                                     sure_tensor *out_rowptr, sure_tensor *out_col,
                                     sure_tensor *nodes, sure_tensor *edges);

/** All edges between `nodes`, by row and then in stored order, as GraphSAINT takes them.
 *
 * @param out_rowptr [n + 1], or NULL.
 * @param out_row    May be NULL too.
 */
SURE_API sure_status sure_induced_subgraph(sure_context *ctx, const sure_tensor *rowptr,
                                           const sure_tensor *col, const sure_tensor *nodes,
                                           sure_tensor *out_rowptr, sure_tensor *out_row,
                                           sure_tensor *out_col, sure_tensor *edges);

/** Gives local numbers to `seeds` and then to `col`, so that nodes[out_col[e]] = col[e]. Both hold
 *  any numbers from 0 up. */
SURE_API sure_status sure_relabel(sure_context *ctx, const sure_tensor *col,
                                  const sure_tensor *seeds, sure_tensor *out_col,
                                  sure_tensor *nodes);

#endif
