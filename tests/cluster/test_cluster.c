#include <math.h>

#include "harness.h"

#define LIST(...)                                                                                  \
  TENSOR(SURE_I64, SHAPE(sizeof((double[]){__VA_ARGS__}) / sizeof(double)), __VA_ARGS__)

TEST(voxels_of_any_width) {
  for (int64_t width = 1; width <= 5; width++) {
    const sure_dtype dtype = width % 2 ? SURE_F32 : SURE_F64;
    const sure_tensor *pos = uniform(dtype, SHAPE(150, width), 0, 8),
                      *size = zeros(dtype, 1, &width);
    for (int64_t a = 0; a < width; a++) {
      set(size, a, 2);
      set(pos, 40 * width + a, 0);
      set(pos, 149 * width + a, 9);
    }
    const sure_tensor *expected = zeros(SURE_I64, SHAPE(150));
    for (int64_t i = 150 * width - 1; i >= 0; i--)
      set(expected, i / width, 5 * get(expected, i / width) + floor(get(pos, i) / 2));
    sure_tensor *out = scrambled(zeros(SURE_I64, SHAPE(150)));
    CHECK_OK(sure_grid_cluster(ctx, scrambled(pos), size, NULL, NULL, out));
    CHECK(all_close(out, expected, 0));
  }
}

TEST(voxels_far_outside_the_bounds) {
  const sure_tensor *ones = LIST(1, 1), *start = LIST(0, 0), *end = LIST(0x1p31 - 1, 0);
  sure_tensor out = {0}, none = {0};
  CHECK_REFUSED(sure_grid_cluster(ctx, TENSOR(SURE_F64, SHAPE(2, 2), 0, 0, 0, 0x1p32), ones, start,
                                  end, &out),
                SURE_TOO_LARGE, "pos[1]");
  CHECK_REFUSED(
      sure_grid_cluster(ctx, TENSOR(SURE_F64, SHAPE(1, 2), -1e30, 0), ones, start, end, &out),
      SURE_TOO_LARGE, "-1e+30");
  CHECK_OK(
      sure_grid_cluster(ctx, TENSOR(SURE_F64, SHAPE(1, 2), 0, -0x1p32), ones, start, end, &out));
  CHECK_VALUES(&out, 0, -0x1p63);
  CHECK_OK(sure_grid_cluster(ctx, zeros(SURE_F32, SHAPE(0, 2)), ones, NULL, NULL, &none));
}

TEST(bad_grids) {
  const sure_tensor *pos = TENSOR(SURE_F32, SHAPE(2), 0, 1e30), *one = LIST(1);
  sure_tensor out = {0};
  CHECK_REFUSED(sure_grid_cluster(ctx, pos, LIST(1, 1), NULL, NULL, &out), SURE_BAD_SHAPE, "size");
  CHECK_REFUSED(sure_grid_cluster(ctx, pos, LIST(0), NULL, NULL, &out), SURE_BAD_VALUE, "positive");
  CHECK_REFUSED(sure_grid_cluster(ctx, pos, one, TENSOR(SURE_F64, SHAPE(1), 1e99), NULL, &out),
                SURE_BAD_VALUE, "finite in float32");
  CHECK_REFUSED(sure_grid_cluster(ctx, pos, one, one, LIST(0), &out), SURE_BAD_VALUE, "end[0]");
  CHECK_REFUSED(sure_grid_cluster(ctx, pos, one, NULL, NULL, &out), SURE_TOO_LARGE, "overflow");
}

TEST(matching_by_weight) {
  const sure_tensor *row = LIST(1, 0, 0, 0, 0, 3), *col = LIST(3, 0, 1, 2, 3, 1);
  const sure_dtype dtypes[] = {SURE_I8, SURE_F16, SURE_F64};
  for (int i = 0; i < 3; i++) {
    const sure_tensor *weight = TENSOR(dtypes[i], SHAPE(6), -1, 9, 2, 2, 1, -1);
    sure_tensor out = {0};
    CHECK_OK(sure_graclus(ctx, row, NULL, col, weight, NULL, NULL, NULL, &out));
    CHECK_VALUES(&out, 0, 0, 1, 0, 3);
  }
}

TEST(matching_in_a_given_order) {
  const sure_tensor *row = LIST(0, 2, 2, 2), *col = LIST(1, 2, 0, 1), *order = LIST(2, 1, 0);
  sure_tensor sizes = {0}, shuffled = {0}, *listed = scrambled(zeros(SURE_I64, SHAPE(3)));
  CHECK_OK(sure_graclus_sizes(ctx, row, NULL, col, NULL, NULL, &sizes));
  CHECK_VALUES(&sizes, 0, 3, 3);
  CHECK_OK(sure_graclus(ctx, row, NULL, col, NULL, NULL, order, order, &shuffled));
  CHECK_VALUES(&shuffled, 0, 0, 1, 1);
  CHECK_OK(sure_graclus(ctx, NULL, LIST(0, 1, 1, 4), col, NULL, NULL, order, NULL, listed));
  CHECK_VALUES(listed, 0, 0, 1, 0);
  CHECK_REFUSED(sure_graclus(ctx, row, NULL, col, col, NULL, NULL, order, listed), SURE_BAD_VALUE,
                "edge_order");
  CHECK_REFUSED(sure_graclus(ctx, row, NULL, col, NULL, NULL, LIST(0, 1, 3), NULL, listed),
                SURE_BAD_VALUE, "node_order[2]");
}

TEST(matching_disjoint_pairs) {
  enum { NODES = 100 };
  const sure_tensor *row = zeros(SURE_I32, SHAPE(NODES)), *col = zeros(SURE_I32, SHAPE(NODES));
  for (int i = 0; i < NODES; i++) {
    set(row, i, i * 7 % NODES);
    set(col, i, (i * 7 % NODES) ^ 1);
  }
  sure_tensor out = {0};
  CHECK_OK(sure_graclus(ctx, row, NULL, col, col, NULL, row, NULL, &out));
  for (int i = 0; i < NODES; i++)
    CHECK(get(&out, i) == (i & ~1));
}

TEST(bad_graphs) {
  const sure_tensor *two = LIST(0, 1);
  sure_tensor out = {0};
#define REFUSE_GRAPH(row, rowptr, nodes, status, words)                                            \
  CHECK_REFUSED(sure_graclus_sizes(ctx, row, rowptr, two, NULL, nodes, &out), status, words)
  REFUSE_GRAPH(two, two, NULL, SURE_BAD_VALUE, "both");
  REFUSE_GRAPH(NULL, NULL, NULL, SURE_BAD_VALUE, "row is needed");
  REFUSE_GRAPH(LIST(0), NULL, NULL, SURE_BAD_SHAPE, "row has 1");
  REFUSE_GRAPH(two, NULL, (int64_t[]){1}, SURE_BAD_VALUE, "num_nodes is 1");
  REFUSE_GRAPH(two, NULL, (int64_t[]){INT64_MAX}, SURE_TOO_LARGE, "num_nodes");
  REFUSE_GRAPH(NULL, zeros(SURE_I64, SHAPE(0)), NULL, SURE_BAD_SHAPE, "empty");
  REFUSE_GRAPH(NULL, two, NULL, SURE_BAD_VALUE, "end at 2");
}

TEST(walks_by_given_draws) {
  const sure_tensor *draws = TENSOR(SURE_F32, SHAPE(2, 3), NAN, 0, 7, 0.5, 0, 0);
  const sure_tensor *rows[] = {LIST(1, 0, 0), LIST(0, 0, 1), LIST(0, 0, 1)};
  const sure_tensor *cols[] = {LIST(0, 2, 1), LIST(2, 1, 0), LIST(1, 2, 0)};
  for (int i = 0; i < 3; i++) {
    sure_tensor nodes = {0}, *edges = scrambled(zeros(SURE_I64, SHAPE(2, 3)));
    CHECK_OK(sure_random_walk(ctx, rows[i], NULL, cols[i], LIST(0, 0), 3, 1, 1, true, NULL, draws,
                              0, &nodes, edges));
    CHECK_VALUES(&nodes, 0, 0, 1, 0, 2, 0, 2, 2, 2);
    CHECK_VALUES(edges, 0, 0, 2, 1, 1, -1, -1);
  }
}

/* From 0 to 1, whose edges lead back, to 2 (which links to 0, among many others) and to 3. */
static void check_shares(sure_context *ctx, sure_dtype dtype, bool sort, double p, double q) {
  enum { EDGES = 54, WALKS = 3000 };
  const sure_tensor *row = zeros(dtype, SHAPE(EDGES)), *col = zeros(dtype, SHAPE(EDGES));
  for (int e = 0; e < EDGES; e++) {
    set(row, e, e < 4 ? e > 0 : 2);
    set(col, e, e < 4 ? (double[]){1, 0, 2, 3}[e] : EDGES - 1 - e);
  }
  sure_tensor nodes = {0};
  CHECK_OK(sure_random_walk(ctx, row, NULL, col, zeros(dtype, SHAPE(WALKS)), 2, p, q, sort, NULL,
                            NULL, 7, &nodes, NULL));
  double share[4] = {0};
  for (int i = 0; i < WALKS; i++)
    share[(int)get(&nodes, 3 * i + 2)] += (1 / p + 1 + 1 / q) / WALKS;
  CHECK(fabs(share[0] - 1 / p) + fabs(share[2] - 1) + fabs(share[3] - 1 / q) <
        0.06 * (1 / p + 1 + 1 / q));
}

TEST(biased_walks) {
  check_shares(ctx, SURE_I64, true, 4, 0.25);
  check_shares(ctx, SURE_I64, false, 0.5, 8);
  check_shares(ctx, SURE_I32, false, 100, 20);
  check_shares(ctx, SURE_I32, true, 1, 1);
}

TEST(a_large_graph_is_checked_where_it_is_walked) {
  enum { NODES = 40000 };
  const sure_tensor *rowptr = zeros(SURE_I32, SHAPE(NODES + 1)),
                    *col = zeros(SURE_I32, SHAPE(NODES));
  for (int i = 0; i <= NODES; i++)
    set(rowptr, i, i);
  sure_tensor nodes = {0}, *view = zeros(SURE_I64, SHAPE(1, 3));
#define WALK(result)                                                                               \
  sure_random_walk(ctx, NULL, rowptr, col, LIST(5), 2, 1, 1, false, NULL, NULL, 0, result, NULL)
  set(col, 9, -1);
  CHECK_OK(WALK(&nodes));
  CHECK_VALUES(&nodes, 0, 5, 0, 0);
  CHECK_REFUSED(WALK(view), SURE_BAD_VALUE, "col[9]");
  set(col, 5, 9);
  CHECK_REFUSED(WALK(&(sure_tensor){0}), SURE_BAD_VALUE, "col[9]");
  set(rowptr, 6, 1);
  CHECK_REFUSED(WALK(&(sure_tensor){0}), SURE_BAD_VALUE, "rowptr[6]");
  set(rowptr, 0, -1);
  CHECK_REFUSED(WALK(&(sure_tensor){0}), SURE_BAD_VALUE, "rowptr[0]");
}

TEST(bad_walks) {
  const sure_tensor *two = LIST(1, 0), *draws = zeros(SURE_F32, SHAPE(2, 1));
  sure_tensor out = {0};
#define REFUSE_WALK(length, p, sort, draws, status, words)                                         \
  CHECK_REFUSED(                                                                                   \
      sure_random_walk(ctx, two, NULL, two, two, length, p, 1, sort, NULL, draws, 0, &out, NULL),  \
      status, words)
  REFUSE_WALK(1, NAN, true, NULL, SURE_BAD_VALUE, "p is nan");
  REFUSE_WALK(1, 2, true, draws, SURE_BAD_VALUE, "draws");
  REFUSE_WALK(2, 1, true, draws, SURE_BAD_SHAPE, "draws");
  REFUSE_WALK(1, 1, false, NULL, SURE_BAD_VALUE, "sorted");
  REFUSE_WALK(INT64_MAX, 1, true, NULL, SURE_TOO_LARGE, "walk_length");
}

TEST(sampling_neighbors) {
  const sure_tensor *rowptr = LIST(0, 3, 3, 1003), *start = LIST(2, 1, 0, 2);
  const int64_t counts[] = {0, 2, 100, 500, INT64_MAX};
  for (int c = 0; c < 5; c++) {
    const int64_t many = counts[c] < 1000 ? counts[c] : 1000, few = many < 3 ? many : 3;
    sure_tensor out = {0};
    CHECK_OK(sure_neighbor_sampler(ctx, start, rowptr, counts[c], 1, 7, &out));
    CHECK(out.shape[0] == 2 * many + few);
    bool seen[1003] = {false};
    for (int64_t i = 0; i < many + few; i++) {
      const int64_t edge = (int64_t)get(&out, i);
      CHECK(i < many ? edge >= 3 && edge < 1003 : edge >= 0 && edge < 3);
      CHECK(!seen[edge]);
      seen[edge] = true;
    }
  }
  sure_tensor *out = scrambled(zeros(SURE_I64, SHAPE(501)));
  CHECK_OK(sure_neighbor_sampler(ctx, start, rowptr, INT64_MAX, 0.25, 7, out));
  CHECK_REFUSED(sure_neighbor_sampler(ctx, start, rowptr, 1, 0, 7, out), SURE_BAD_VALUE,
                "fraction");
  CHECK_REFUSED(sure_neighbor_sampler(ctx, LIST(3), rowptr, 1, 1, 7, out), SURE_BAD_VALUE,
                "start[0]");
  CHECK_REFUSED(sure_neighbor_sampler(ctx, LIST(1), LIST(0, 3, 2), 1, 1, 7, out), SURE_BAD_VALUE,
                "rowptr[1:3]");
}
