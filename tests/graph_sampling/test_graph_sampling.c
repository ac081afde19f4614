#include <math.h>

#include "harness.h"

#define INDICES(count, ...) TENSOR(SURE_I64, SHAPE(count), __VA_ARGS__)
#define COUNTS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define ROWPTR INDICES(5, 0, 2, 4, 5, 6)
#define COL TENSOR(SURE_I32, SHAPE(6), 1, 2, 0, 3, 0, 1)

static const int64_t number = 7;
static const sure_tensor seed = {.data = (void *)&number, .dtype = SURE_I64};

typedef struct {
  const sure_tensor *rowptr, *col, *seeds, *node_time, *edge_time, *seed_time, *weight;
  bool replace, induced, disjoint;
  sure_temporal strategy;
  sure_tensor row, local, nodes, edges, node_counts, edge_counts;
} call;

static sure_status sample(sure_context *ctx, call *c, const int64_t *counts, int64_t hops) {
  c->row = c->local = c->nodes = c->edges = c->node_counts = c->edge_counts = (sure_tensor){0};
  return sure_neighbor_sample(ctx, c->rowptr, c->col, c->seeds, counts, hops, c->node_time,
                              c->edge_time, c->seed_time, c->weight, c->replace, c->induced,
                              c->disjoint, c->strategy, &seed, &c->row, &c->local, &c->nodes,
                              &c->edges, &c->node_counts, &c->edge_counts);
}

static call small_graph(void) {
  return (call){.rowptr = ROWPTR, .col = COL, .seeds = INDICES(1, 0)};
}

/* Node 0 has `degree` edges, and edge e leads to node e + 1. */
static call star(int64_t degree, int64_t seeds) {
  sure_tensor *rowptr = zeros(SURE_I64, SHAPE(degree + 2)), *col = zeros(SURE_I64, SHAPE(degree));
  for (int64_t i = 0; i <= degree; i++)
    set(rowptr, i + 1, (double)degree);
  for (int64_t e = 0; e < degree; e++)
    set(col, e, (double)e + 1);
  return (call){.rowptr = rowptr, .col = col, .seeds = zeros(SURE_I64, SHAPE(seeds))};
}

TEST(whole_neighbourhoods_are_numbered_as_met) {
  call c = small_graph();
  CHECK_OK(sample(ctx, &c, COUNTS(-1, 2)));
  CHECK_VALUES(&c.row, 0, 0, 0, 1, 1, 2);
  CHECK_VALUES(&c.local, 0, 1, 2, 0, 3, 0);
  CHECK_VALUES(&c.nodes, 0, 0, 1, 2, 3);
  CHECK_VALUES(&c.edges, 0, 0, 1, 2, 3, 4);
  CHECK_VALUES(&c.node_counts, 0, 1, 2, 1);
  CHECK_VALUES(&c.edge_counts, 0, 2, 3);
}

TEST(disjoint_subgraphs_induce_their_own_edges) {
  call c = small_graph();
  c.seeds = INDICES(2, 2, 3);
  c.disjoint = c.induced = true;
  CHECK_OK(sample(ctx, &c, COUNTS(1)));
  CHECK_VALUES(&c.nodes, 0, 0, 2, 1, 3, 0, 0, 1, 1);
  CHECK_VALUES(&c.row, 0, 0, 1, 2, 3);
  CHECK_VALUES(&c.local, 0, 2, 3, 0, 1);
  CHECK_VALUES(&c.edges, 0, 4, 5, 1, 3);
}

TEST(every_way_to_draw_gives_edges_of_the_row) {
  enum { DEGREE = 400, SEEDS = 11 };
  for (int way = 0; way < 12; way++) {
    call c = star(DEGREE, SEEDS);
    const int64_t count = (int64_t[]){5, 70, 300}[way % 3];
    c.replace = way / 3 % 2;
    c.weight = way / 6 ? uniform(SURE_F32, SHAPE(DEGREE), 0, 1) : NULL;
    CHECK_OK(sample(ctx, &c, &count, 1));
    CHECK(count_of(&c.edges) == SEEDS * count);
    int64_t drawn_by[DEGREE] = {0};
    for (int64_t i = 0; i < SEEDS * count; i++) {
      const int64_t edge = (int64_t)get(&c.edges, i), row = i / count;
      CHECK(get(&c.row, i) == (double)row && edge >= 0 && edge < DEGREE);
      CHECK(get(&c.nodes, (int64_t)get(&c.local, i)) == (double)edge + 1);
      CHECK(c.replace || drawn_by[edge] != row + 1);
      drawn_by[edge] = row + 1;
    }
  }
}

TEST(a_call_reads_only_what_it_samples) {
  call c = star(1, 1);
  sure_tensor col = *c.col;
  col.shape[0] = INT64_C(1) << 55;
  col.stride[0] = 0;
  c.col = &col;
  c.rowptr = INDICES(3, 0, 0x1p55, 0x1p55);
  CHECK_OK(sample(ctx, &c, COUNTS(2)));
  CHECK_VALUES(&c.nodes, 0, 0, 1);
  CHECK(get(&c.edges, 0) > 0x1p32 && get(&c.edges, 0) != get(&c.edges, 1));
}

TEST(a_large_frontier_keeps_its_order) {
  enum { SEEDS = 300000 };
  call c = star(3, SEEDS);
  CHECK_OK(sample(ctx, &c, COUNTS(1)));
  for (int64_t i = 0; i < SEEDS; i += 997)
    CHECK(get(&c.row, i) == (double)i &&
          get(&c.nodes, (int64_t)get(&c.local, i)) == get(&c.edges, i) + 1);
}

TEST(extreme_weights_are_drawn_in_order) {
  call c = star(4, 1);
  c.weight = TENSOR(SURE_F64, SHAPE(4), 0, 1e200, 1.7e308, 0);
  CHECK_OK(sample(ctx, &c, COUNTS(3)));
  CHECK(get(&c.edges, 0) == 2 && get(&c.edges, 1) == 1 && (int)get(&c.edges, 2) % 3 == 0);
  c.weight = TENSOR(SURE_F32, SHAPE(4), 0, 1, INFINITY, 0);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(3)), SURE_BAD_VALUE, "edge_weight[2] is inf");
  c.weight = TENSOR(SURE_F32, SHAPE(4), NAN, 1, 1, 0);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(3)), SURE_BAD_VALUE, "edge_weight[0] is nan");
}

TEST(only_early_edges_count) {
  call c = star(6, 3);
  c.disjoint = true;
  c.strategy = SURE_TEMPORAL_LAST;
  c.edge_time = INDICES(6, 1, 2, 2, 5, 6, 9);
  c.seed_time = INDICES(3, 5, 0, 9);
  CHECK_OK(sample(ctx, &c, COUNTS(2, 2)));
  CHECK_VALUES(&c.edges, 0, 2, 3, 4, 5);
  c.edge_time = NULL;
  c.node_time = INDICES(7, 2, 9, 1, 6, 2, 5, 2);
  c.seed_time = NULL;
  c.strategy = SURE_TEMPORAL_UNSORTED;
  CHECK_OK(sample(ctx, &c, COUNTS(3, 1)));
  CHECK_VALUES(&c.edges, 0, 1, 3, 5, 1, 3, 5, 1, 3, 5);
  c.strategy = SURE_TEMPORAL_UNIFORM;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(3)), SURE_BAD_VALUE, "node_time gives edge 0 the time 9");
  c.node_time = INDICES(7, 2, 1, 1, 6, 2, 2, 2);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(-1)), SURE_BAD_VALUE, "edge 2 the time 6");
  c.node_time = INDICES(7, 2, 1, 1, 6, 2, 2, 4);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(-1)), SURE_BAD_VALUE, "edge 2 the time 6");
  for (int64_t edge = 0; edge < 6; edge += 1 + edge) {
    c.node_time = INDICES(7, 2, 1, 1, 1, 3, 3, 4);
    c.col = star(6, 1).col;
    set(c.col, edge ? edge + 2 : 0, 7);
    CHECK_REFUSED(sample(ctx, &c, COUNTS(1)), SURE_BAD_VALUE, "is 7, but rowptr describes 7");
  }
}

TEST(bad_graphs_are_refused) {
  call c = small_graph();
  c.rowptr = INDICES(5, 0, 2, 1, 5, 6);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2, 2)), SURE_BAD_VALUE, "rowptr[1:3] is [2, 1]");
  c.rowptr = INDICES(2, 1, 6);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_VALUE, "rowptr runs from 1 to 6");
  c.rowptr = zeros(SURE_I64, SHAPE(0));
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_SHAPE, "rowptr is empty");
  c = small_graph();
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2, -2)), SURE_BAD_VALUE, "has -2 for hop 1");
  CHECK_REFUSED(sample(ctx, &c, NULL, 1), SURE_BAD_VALUE, "num_neighbors is no list");
  c.col = INDICES(6, 1, 2, 0, 4, 0, 1);
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2, 2)), SURE_BAD_VALUE, "col[3] is 4");
  c.induced = true;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_VALUE, "col[3] is 4");
  c.edge_time = COL;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_VALUE, "edge_time was given, but needs");
  c.disjoint = true;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_VALUE, "seed_time is needed");
  c.node_time = COL;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_VALUE, "were both given");
  c.edge_time = NULL;
  CHECK_REFUSED(sample(ctx, &c, COUNTS(2)), SURE_BAD_SHAPE, "node_time describes 6 nodes");
}

/* Authors 0 and 1 write papers {5, 2} and {2}; paper 2 is by both, and paper 5 by author 0. */
#define TYPED_GRAPH(targets)                                                                       \
  (sure_tensor[]){*INDICES(3, 0, 2, 3), *INDICES(7, 0, 0, 0, 2, 2, 2, 3)}, 2,                      \
      (sure_tensor[]){*INDICES(3, 5, 2, 2), *INDICES(3, 0, 1, 0)}, 2, COUNTS(0, 1), targets, 2,    \
      (sure_tensor[]){*INDICES(1, 1), *zeros(SURE_F32, SHAPE(0))}, 2

TEST(types_of_node_are_numbered_apart) {
  const int64_t targets[] = {1, 0};
  const sure_tensor times[] = {*zeros(SURE_I64, SHAPE(0)), *INDICES(6, 0, 0, 8, 0, 0, 3)};
  const sure_tensor limits[] = {*INDICES(1, 8), times[0]};
  sure_tensor r[8] = {0};
  CHECK_OK(sure_hetero_neighbor_sample(ctx, TYPED_GRAPH(targets), COUNTS(9, 9, 9, 9, 9, 9), times,
                                       2, NULL, 0, limits, 2, NULL, 0, false, false, true,
                                       SURE_TEMPORAL_UNIFORM, &seed, &r[0], &r[1], &r[2], &r[3],
                                       &r[4], &r[5], &r[6], &r[7]));
  CHECK_VALUES(&r[0], 0, 0, 1, 1, 0, 0);
  CHECK_VALUES(&r[1], 0, 0, 1, 0, 1, 0);
  CHECK_VALUES(&r[2], 0, 0, 1, 0, 0, 0, 2, 0, 5);
  CHECK_VALUES(&r[3], 0, 2, 0, 1, 0, 1);
  CHECK_VALUES(&r[4], 0, 0, 2, 4);
  CHECK_VALUES(&r[5], 0, 0, 3, 5);
  CHECK_VALUES(&r[6], 0, 1, 0, 1, 0, 0, 1, 0, 1);
  CHECK_VALUES(&r[7], 0, 1, 0, 2, 0, 2, 0);
}

TEST(hgt_adds_neighbours_by_budget) {
  const int64_t targets[] = {1, 0}, wrong[] = {2, 0};
  sure_tensor r[6] = {0};
#define HGT(targets, counts)                                                                       \
  sure_hgt_sample(ctx, TYPED_GRAPH(targets), counts, &seed, &r[0], &r[1], &r[2], &r[3], &r[4],     \
                  &r[5])
  CHECK_REFUSED(HGT(wrong, COUNTS(1, 1)), SURE_BAD_VALUE, "targets[0] is 2");
  CHECK_REFUSED(HGT(targets, COUNTS(1, 1, 1)), SURE_BAD_SHAPE, "same number of hops");
  CHECK_OK(HGT(targets, COUNTS(1, -1, 1, 1, 1, 0)));
  CHECK_VALUES(&r[2], 0, 1, 0, 2);
  CHECK_VALUES(&r[3], 0, 2, 1, 0, 1);
  CHECK_VALUES(&r[4], 0, 0, 2, 3);
}

TEST(ego_networks_are_sorted_and_induced) {
  sure_tensor r[6] = {0};
  CHECK_OK(sure_ego_sample(ctx, ROWPTR, COL, INDICES(2, 3, 2), 1, 2, true, &seed, &r[0], &r[1],
                           &r[2], &r[3], &r[4], &r[5]));
  CHECK_VALUES(&r[0], 0, 0, 1, 2, 3, 4);
  CHECK_VALUES(&r[1], 0, 1, 0, 3, 2);
  CHECK_VALUES(&r[2], 0, 1, 3, 0, 2);
  CHECK_VALUES(&r[3], 0, 3, 5, 1, 4);
  CHECK_VALUES(&r[4], 0, 0, 2, 4);
  CHECK_VALUES(&r[5], 0, 1, 3);
}

TEST(sample_adj_sorts_short_and_long_rows) {
  for (int64_t degree = 5; degree < 600; degree *= 10) {
    const call c = star(degree, 0);
    sure_tensor r[4] = {0};
    CHECK_OK(sure_sample_adj(ctx, c.rowptr, c.col, INDICES(2, 0, 4), -1, false, NULL, true, NULL,
                             &r[0], &r[1], &r[2], &r[3]));
    CHECK_VALUES(&r[0], 0, 0, (double)degree, (double)degree);
    for (int64_t e = 0; e < degree; e++)
      CHECK(get(&r[1], e) == (double)e + 1 && get(&r[2], e + 1) == get(&r[3], e) + 1);
  }
}

TEST(a_subgraph_fills_strided_results) {
  sure_tensor *row = scrambled(zeros(SURE_I64, SHAPE(4))), col = {0}, edges = {0};
  CHECK_OK(sure_induced_subgraph(ctx, ROWPTR, COL, INDICES(3, 3, 1, 0), NULL, row, &col, &edges));
  CHECK_VALUES(row, 0, 0, 1, 1, 2);
  CHECK_VALUES(&col, 0, 1, 2, 0, 1);
  CHECK_VALUES(&edges, 0, 5, 2, 3, 0);
}

TEST(a_repeated_seed_is_known_by_its_first_place) {
  sure_tensor local = {0}, nodes = {0};
  CHECK_OK(sure_relabel(ctx, INDICES(3, 1e15, 9, 1e15), INDICES(2, 9, 9), &local, &nodes));
  CHECK_VALUES(&local, 0, 2, 0, 2);
  CHECK_VALUES(&nodes, 0, 9, 9, 1e15);
}
