#include "sureops/graph_sampling.h"

#include "algo/bisect.h"
#include "check/csr.h"
#include "check/shapes.h"
#include "ops/graph_sampling/check.h"
#include "ops/graph_sampling/kernels.h"
#include "ops/graph_sampling/results.h"
#include "runtime/copy.h"

enum { ALL = -1 };

static sure_graph_arguments plain_graph(const sure_tensor *rowptr, const sure_tensor *col,
                                        const sure_tensor *seeds) {
  return (sure_graph_arguments){
      .rowptr = sure_list_of(rowptr), .col = sure_list_of(col), .seeds = sure_list_of(seeds)};
}

/* The hops of both neighbour samplers. `counts` receives their numbers of nodes and of edges. */
static sure_status sample_neighbors(sure_context *ctx, sure_sampler *s,
                                    sure_integer_list num_neighbors, bool induced,
                                    int64_t *counts[2], int64_t *hops) {
  int64_t *fanouts;
  SURE_TRY(
      sure_check_counts(ctx, "num_neighbors", num_neighbors, s->edge_type_count, &fanouts, hops));
  SURE_TRY(SURE_SCRATCH(ctx, counts[0], sure_size_mul(s->node_type_count, *hops + 1)));
  SURE_TRY(SURE_SCRATCH(ctx, counts[1], num_neighbors.count));
  SURE_TRY(sure_sample_hops(ctx, s, fanouts, *hops, counts[0], counts[1]));
  for (int64_t r = 0; induced && r < s->edge_type_count; r++)
    SURE_TRY(sure_induce(ctx, s, &s->edge_types[r], ALL));
  return SURE_OK;
}

sure_status sure_neighbor_sample(
    sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col, const sure_tensor *seeds,
    const int64_t num_neighbors[], int64_t num_neighbors_count, const sure_tensor *node_time,
    const sure_tensor *edge_time, const sure_tensor *seed_time, const sure_tensor *edge_weight,
    bool replace, bool induced, bool disjoint, sure_temporal temporal_strategy,
    const sure_host_tensor *random_seed, sure_tensor *out_row, sure_tensor *out_col,
    sure_tensor *nodes, sure_tensor *edges, sure_tensor *node_counts, sure_tensor *edge_counts) {
  SURE_BEGIN(ctx, "neighbor_sample");
  sure_graph_arguments graph = plain_graph(rowptr, col, seeds);
  graph.node_time = sure_list_of(node_time);
  graph.edge_time = sure_list_of(edge_time);
  graph.seed_time = sure_list_of(seed_time);
  graph.edge_weight = sure_list_of(edge_weight);
  sure_sampler s = {.replace = replace, .disjoint = disjoint, .temporal = temporal_strategy};
  SURE_TRY(sure_check_random_seed(ctx, random_seed, &s.stream));
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  int64_t *counts[2], hops;
  SURE_TRY(sample_neighbors(ctx, &s, (sure_integer_list){num_neighbors, num_neighbors_count},
                            induced, counts, &hops));
  const sure_sample_results results = {
      out_row,
      out_col,
      edges,
      nodes,
      .has_row = true,
      .has_nodes = true,
      .nodes_name_seeds = disjoint,
      .ready = {{"node_counts", node_counts, counts[0], 1, {hops + 1}},
                {"edge_counts", edge_counts, counts[1], 1, {hops}}}};
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_hetero_neighbor_sample(
    sure_context *ctx, const sure_tensor rowptr[], int64_t rowptr_count, const sure_tensor col[],
    int64_t col_count, const int64_t sources[], int64_t sources_count, const int64_t targets[],
    int64_t targets_count, const sure_tensor seeds[], int64_t seeds_count,
    const int64_t num_neighbors[], int64_t num_neighbors_count, const sure_tensor node_time[],
    int64_t node_time_count, const sure_tensor edge_time[], int64_t edge_time_count,
    const sure_tensor seed_time[], int64_t seed_time_count, const sure_tensor edge_weight[],
    int64_t edge_weight_count, bool replace, bool induced, bool disjoint,
    sure_temporal temporal_strategy, const sure_host_tensor *random_seed, sure_tensor *out_row,
    sure_tensor *out_col, sure_tensor *nodes, sure_tensor *edges, sure_tensor *node_ptr,
    sure_tensor *edge_ptr, sure_tensor *node_counts, sure_tensor *edge_counts) {
  SURE_BEGIN(ctx, "hetero_neighbor_sample");
  const sure_graph_arguments graph = {.heterogeneous = true,
                                      .rowptr = {rowptr, rowptr_count},
                                      .col = {col, col_count},
                                      .seeds = {seeds, seeds_count},
                                      .node_time = {node_time, node_time_count},
                                      .edge_time = {edge_time, edge_time_count},
                                      .seed_time = {seed_time, seed_time_count},
                                      .edge_weight = {edge_weight, edge_weight_count},
                                      .sources = {sources, sources_count},
                                      .targets = {targets, targets_count}};
  sure_sampler s = {.replace = replace, .disjoint = disjoint, .temporal = temporal_strategy};
  SURE_TRY(sure_check_random_seed(ctx, random_seed, &s.stream));
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  int64_t *counts[2], hops;
  SURE_TRY(sample_neighbors(ctx, &s, (sure_integer_list){num_neighbors, num_neighbors_count},
                            induced, counts, &hops));
  sure_sample_results results = {
      out_row,
      out_col,
      edges,
      nodes,
      .has_row = true,
      .has_nodes = true,
      .nodes_name_seeds = disjoint,
      .ready = {{"node_counts", node_counts, counts[0], 2, {seeds_count, hops + 1}},
                {"edge_counts", edge_counts, counts[1], 2, {rowptr_count, hops}}}};
  SURE_TRY(sure_find_type_starts(ctx, &s, node_ptr, edge_ptr, &results.ready[2]));
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_hgt_sample(sure_context *ctx, const sure_tensor rowptr[], int64_t rowptr_count,
                            const sure_tensor col[], int64_t col_count, const int64_t sources[],
                            int64_t sources_count, const int64_t targets[], int64_t targets_count,
                            const sure_tensor seeds[], int64_t seeds_count,
                            const int64_t num_samples[], int64_t num_samples_count,
                            const sure_host_tensor *random_seed, sure_tensor *out_row,
                            sure_tensor *out_col, sure_tensor *nodes, sure_tensor *edges,
                            sure_tensor *node_ptr, sure_tensor *edge_ptr) {
  SURE_BEGIN(ctx, "hgt_sample");
  const sure_graph_arguments graph = {.heterogeneous = true,
                                      .rowptr = {rowptr, rowptr_count},
                                      .col = {col, col_count},
                                      .seeds = {seeds, seeds_count},
                                      .sources = {sources, sources_count},
                                      .targets = {targets, targets_count}};
  sure_sampler s = {0};
  SURE_TRY(sure_check_random_seed(ctx, random_seed, &s.stream));
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  int64_t *counts, hops;
  SURE_TRY(sure_check_counts(ctx, "num_samples",
                             (sure_integer_list){num_samples, num_samples_count}, seeds_count,
                             &counts, &hops));
  SURE_TRY(sure_sample_by_budget(ctx, &s, counts, hops));
  sure_sample_results results = {out_row, out_col,         edges,
                                 nodes,   .has_row = true, .has_nodes = true};
  SURE_TRY(sure_find_type_starts(ctx, &s, node_ptr, edge_ptr, results.ready));
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_ego_sample(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                            const sure_tensor *seeds, int64_t depth, int64_t num_neighbors,
                            bool replace, const sure_host_tensor *random_seed,
                            sure_tensor *out_rowptr, sure_tensor *out_col, sure_tensor *nodes,
                            sure_tensor *edges, sure_tensor *ptr, sure_tensor *roots) {
  SURE_BEGIN(ctx, "ego_sample");
  const sure_graph_arguments graph = plain_graph(rowptr, col, seeds);
  sure_sampler s = {.replace = replace, .disjoint = true, .takes_small_rows_whole = true};
  SURE_TRY(sure_check_at_least(ctx, "depth", depth, 0));
  SURE_TRY(sure_check_at_least(ctx, "num_neighbors", num_neighbors, ALL));
  SURE_TRY(sure_check_random_seed(ctx, random_seed, &s.stream));
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  sure_node_map *map = &s.node_types->map;
  const int64_t seed_count = sure_node_count(map);
  int64_t *starts, *local_seeds, drawn;
  SURE_TRY(SURE_SCRATCH(ctx, starts, seed_count + 1));
  SURE_TRY(SURE_SCRATCH(ctx, local_seeds, seed_count));
  memcpy(local_seeds, sure_node_keys(map), (size_t)seed_count * sizeof *local_seeds);

  for (int64_t hop = 0; hop < depth && sure_advance_frontier(s.node_types) > 0; hop++)
    SURE_TRY(sure_expand_frontier(ctx, &s, s.edge_types, num_neighbors, &drawn));
  SURE_TRY(sure_sort_nodes(ctx, map));
  SURE_TRY(sure_induce(ctx, &s, s.edge_types, ALL));

  const int64_t count = sure_node_count(map), *keys = sure_node_keys(map);
  starts[0] = 0;
  for (int64_t i = 0; i < count; i++)
    starts[sure_seed_of(&s, keys[i]) + 1] = i + 1;
  for (int64_t i = 0; i < seed_count; i++)
    local_seeds[i] =
        starts[i] + sure_last_at_most(keys + starts[i], starts[i + 1] - starts[i], local_seeds[i]);
  const sure_sample_results results = {
      NULL,
      out_col,
      edges,
      nodes,
      .has_nodes = true,
      .ready = {{"out_rowptr", out_rowptr, s.edge_types->newest->offsets, 1, {count + 1}},
                {"ptr", ptr, starts, 1, {seed_count + 1}},
                {"roots", roots, local_seeds, 1, {seed_count}}}};
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_sample_adj(sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col,
                            const sure_tensor *seeds, int64_t num_neighbors, bool replace,
                            const int64_t *num_cols, bool sort, const sure_host_tensor *random_seed,
                            sure_tensor *out_rowptr, sure_tensor *out_col, sure_tensor *nodes,
                            sure_tensor *edges) {
  SURE_BEGIN(ctx, "sample_adj");
  sure_graph_arguments graph = plain_graph(rowptr, col, seeds);
  graph.rectangular = true;
  graph.num_cols = num_cols;
  sure_sampler s = {.replace = replace};
  SURE_TRY(sure_check_at_least(ctx, "num_neighbors", num_neighbors, ALL));
  if (random_seed || num_neighbors != ALL)
    SURE_TRY(sure_check_random_seed(ctx, random_seed, &s.stream));
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  const int64_t rows = sure_advance_frontier(s.node_types);
  int64_t drawn, *offsets;
  SURE_TRY(sure_expand_frontier(ctx, &s, s.edge_types, num_neighbors, &drawn));
  if (drawn == 0) {
    SURE_TRY(SURE_SCRATCH(ctx, offsets, rows + 1));
    memset(offsets, 0, (size_t)(rows + 1) * sizeof *offsets);
  } else {
    offsets = s.edge_types->newest->offsets;
    if (sort)
      SURE_TRY(sure_sort_block(ctx, s.edge_types->newest));
  }
  const sure_sample_results results = {
      NULL,  out_col,           edges,
      nodes, .has_nodes = true, .ready = {{"out_rowptr", out_rowptr, offsets, 1, {rows + 1}}}};
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_induced_subgraph(sure_context *ctx, const sure_tensor *rowptr,
                                  const sure_tensor *col, const sure_tensor *nodes,
                                  sure_tensor *out_rowptr, sure_tensor *out_row,
                                  sure_tensor *out_col, sure_tensor *edges) {
  SURE_BEGIN(ctx, "induced_subgraph");
  sure_graph_arguments graph = plain_graph(rowptr, col, nodes);
  graph.seeds_name = "nodes";
  sure_sampler s = {0};
  SURE_TRY(sure_check_sampler(ctx, &graph, &s));
  SURE_TRY(sure_induce(ctx, &s, s.edge_types, ALL));
  const sure_edge_block *block = s.edge_types->newest;
  const sure_sample_results results = {out_row, out_col, edges, .has_row = out_row != NULL,
                                       .ready = {{out_rowptr ? "out_rowptr" : NULL,
                                                  out_rowptr,
                                                  block->offsets,
                                                  1,
                                                  {block->row_count + 1}}}};
  return sure_write_sample(ctx, &s, &results);
}

sure_status sure_relabel(sure_context *ctx, const sure_tensor *col, const sure_tensor *seeds,
                         sure_tensor *out_col, sure_tensor *nodes) {
  SURE_BEGIN(ctx, "relabel");
  sure_tensor targets, first;
  SURE_TRY(sure_check_index_vector(ctx, "col", col, &targets));
  SURE_TRY(sure_check_index_vector(ctx, "seeds", seeds, &first));
  const sure_index_rule rule = {.greatest = INT64_MAX};
  sure_index_summary of_targets, of_seeds;
  SURE_TRY(sure_snapshot_indices(ctx, "col", &targets, &rule, SURE_I64, &targets, &of_targets));
  SURE_TRY(sure_snapshot_indices(ctx, "seeds", &first, &rule, SURE_I64, &first, &of_seeds));
  sure_node_map map = {.key_limit =
                           sure_size_add(sure_max(of_targets.greatest, of_seeds.greatest), 1)};
  SURE_TRY(sure_append_nodes(ctx, &map, first.data, first.shape[0]));
  SURE_TRY(sure_number_nodes(ctx, &map, targets.data, targets.shape[0]));
  const sure_tensor keys =
      sure_view(sure_node_keys(&map), SURE_I64, 1, (int64_t[]){sure_node_count(&map)});
  SURE_TRY(sure_output(ctx, "out_col", out_col, SURE_I64, 1, targets.shape));
  SURE_TRY(sure_output(ctx, "nodes", nodes, SURE_I64, 1, keys.shape));
  SURE_TRY(sure_copy(ctx, out_col, &targets));
  return sure_copy(ctx, nodes, &keys);
}
