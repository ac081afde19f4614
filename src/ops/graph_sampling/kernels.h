/* The steps of sampling, which graph_sampling.c puts together. They exist only for the CPU. */
#ifndef SURE_OPS_GRAPH_SAMPLING_KERNELS_H
#define SURE_OPS_GRAPH_SAMPLING_KERNELS_H

#include "ops/graph_sampling/sampler.h"

/* cpu/hops.c: draws up to `fanout` edges for each node of the source's frontier, numbers their
 * ends, and adds them to the type's blocks. `*drawn` is how many. */
SURE_MUST_CHECK sure_status sure_expand_frontier(sure_context *ctx, sure_sampler *s,
                                                 sure_edge_type *type, int64_t fanout,
                                                 int64_t *drawn);

/* Makes the nodes that are new since the last call the frontier, and returns how many they are. */
int64_t sure_advance_frontier(sure_node_type *type);

/* All hops. `fanouts` and `edge_counts` are [edge types][hops], and `node_counts` is
 * [node types][hops + 1]. */
SURE_MUST_CHECK sure_status sure_sample_hops(sure_context *ctx, sure_sampler *s,
                                             const int64_t *fanouts, int64_t hops,
                                             int64_t *node_counts, int64_t *edge_counts);

/* Numbers the nodes anew, by ascending key. */
SURE_MUST_CHECK sure_status sure_sort_nodes(sure_context *ctx, sure_node_map *map);

/* cpu/edges.c: sorts each row by its targets. */
SURE_MUST_CHECK sure_status sure_sort_block(sure_context *ctx, const sure_edge_block *block);

/* out[e * stride] = the local row of the block's edge e. */
SURE_MUST_CHECK sure_status sure_write_rows(sure_context *ctx, const sure_edge_block *block,
                                            int64_t *out, int64_t stride);

/* cpu/induce.c: replaces the type's blocks by one of all edges between sampled nodes. A row looks
 * only at `most` random edges, unless that is -1. */
SURE_MUST_CHECK sure_status sure_induce(sure_context *ctx, sure_sampler *s, sure_edge_type *type,
                                        int64_t most);

/* cpu/hgt.c: the nodes and edges of sure_hgt_sample(). `counts` is [node types][hops]. */
SURE_MUST_CHECK sure_status sure_sample_by_budget(sure_context *ctx, sure_sampler *s,
                                                  const int64_t *counts, int64_t hops);

#endif
