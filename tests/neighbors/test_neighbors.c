#include <math.h>
#include <stdlib.h>

#include "harness.h"

typedef struct {
  double d2;
  int64_t index;
} member;

static int by_distance(const void *left, const void *right) {
  const member *a = left, *b = right;
  return a->d2 != b->d2 ? (a->d2 > b->d2) - (a->d2 < b->d2) : (int)(a->index - b->index);
}

/* The points with inner <= d2 < outer, or d2 = 0, by index. */
static int64_t members_of(const sure_tensor *x, const sure_tensor *y, int64_t query, double inner,
                          double outer, member *found) {
  const int64_t width = x->shape[1];
  int64_t count = 0;
  for (int64_t j = 0; j < x->shape[0]; j++) {
    double d2 = 0;
    for (int64_t a = 0; a < width; a++) {
      const double gap = get(x, j * width + a) - get(y, query * width + a);
      d2 += gap * gap;
    }
    if (d2 == 0 || (inner <= d2 && d2 < outer))
      found[count++] = (member){d2, j};
  }
  return count;
}

static void check_row(const sure_tensor *index, const sure_tensor *distance, int64_t query,
                      const member *found, int64_t count, bool spread) {
  const int64_t k = index->shape[1];
  for (int64_t s = 0; s < k; s++) {
    const member expected =
        s < count ? found[spread && count > k ? s * count / k : s] : (member){1e10, -1};
    CHECK(get(index, query * k + s) == (double)expected.index);
    CHECK(fabs(get(distance, query * k + s) - sqrt(expected.d2)) < 1e-4);
  }
}

/* Whole coordinates make every distance exact, and many of them tie. */
static sure_tensor *lattice(sure_dtype dtype, int64_t rows, int64_t width, double side) {
  sure_tensor *points = uniform(dtype, SHAPE(rows, width), 0, side);
  for (int64_t i = 0; i < rows * width; i++)
    set(points, i, floor(get(points, i)));
  return points;
}

static void check_searches(sure_context *ctx, const sure_tensor *x, const sure_tensor *y, int64_t k,
                           double r) {
  const int64_t n = x->shape[0], m = y->shape[0];
  sure_tensor *index[4], *distance[4], *backwards = zeros(SURE_I64, SHAPE(n));
  for (int i = 0; i < 4; i++) {
    index[i] = zeros(k % 2 ? SURE_I32 : SURE_I64, SHAPE(m, k));
    distance[i] = zeros(x->dtype, SHAPE(m, k));
  }
  for (int64_t i = 0; i < n; i++)
    set(backwards, i, (double)(n - 1 - i));
  CHECK(!sure_knn_padded(ctx, x, y, NULL, NULL, k, false, 1e5, k % 2, index[0], distance[0]));
  CHECK(!sure_radius_padded(ctx, x, y, NULL, NULL, k, r, 1e5, k % 2, index[1], distance[1]));
  CHECK(!sure_ball_query(ctx, x, y, NULL, NULL, k, r, 2, NULL, 1e5, k % 2, index[2], distance[2]));
  CHECK(!sure_ball_query(ctx, x, y, NULL, NULL, k, r, 2, backwards, 1e5, k % 2, index[3],
                         distance[3]));
  member *found = malloc((size_t)n * sizeof *found);
  CHECK(found);
  for (int64_t query = 0; query < m; query += 1 + m / 5) {
    qsort(found, (size_t)members_of(x, y, query, 0, INFINITY, found), sizeof *found, by_distance);
    check_row(index[0], distance[0], query, found, n, false);
    check_row(index[1], distance[1], query, found, members_of(x, y, query, 0, r * r, found), false);
    const int64_t count = members_of(x, y, query, 4, r * r, found);
    for (int64_t i = 0; i < count / 2; i++) {
      const member first = found[i];
      found[i] = found[count - 1 - i];
      found[count - 1 - i] = first;
    }
    check_row(index[3], distance[3], query, found, count, false);
    qsort(found, (size_t)count, sizeof *found, by_distance);
    check_row(index[2], distance[2], query, found, count, true);
  }
  free(found);
}

TEST(every_walk_matches_the_definition) {
  for (sure_dtype dtype = SURE_F32; dtype <= SURE_F64; dtype++) {
    check_searches(ctx, lattice(dtype, 11, 2, 6), lattice(dtype, 5, 2, 6), 13, 4);
    check_searches(ctx, lattice(dtype, 150, 19, 3), lattice(dtype, 21, 19, 3), 6, 5);
    if (mirrored()) {
      check_searches(ctx, lattice(dtype, 4200, 3, 12), lattice(dtype, 5, 3, 12), 70, 4);
      continue;
    }
    check_searches(ctx, lattice(dtype, 1500, 3, 12), lattice(dtype, 403, 3, 12), 70, 4);
    const sure_tensor *flat = scrambled(lattice(dtype, 3001, 2, 60));
    check_searches(ctx, flat, flat, 3, 3);
    const sure_tensor *line = lattice(dtype, 15000, 1, 9000);
    check_searches(ctx, line, line, dtype == SURE_F32 ? 6 : 1, 5);
  }
}

static const sure_tensor *six_points(void) { return TENSOR(SURE_F32, SHAPE(6), 0, 1, 3, 0, 2, 3); }
static const sure_tensor *two_clouds(void) { return TENSOR(SURE_I64, SHAPE(6), 0, 0, 0, 2, 2, 2); }

TEST(edges_stay_within_clouds) {
  const sure_tensor *x = six_points(), *batch = two_clouds();
  const sure_tensor *y = TENSOR(SURE_F32, SHAPE(3), 2, 2, 2);
  const sure_tensor *ptr_y = TENSOR(SURE_I32, SHAPE(4), 0, 1, 2, 3);
  sure_tensor nearest = {0}, inside = {0}, none = {0}, graph = {0};
  CHECK_OK(sure_knn(ctx, x, y, batch, NULL, NULL, ptr_y, NULL, 2, false, &nearest));
  CHECK_VALUES(&nearest, 0, 0, 0, 2, 2, 1, 2, 4, 5);
  CHECK_OK(sure_radius(ctx, x, y, batch, NULL, NULL, ptr_y, NULL, 1.5, 9, false, &inside));
  CHECK(all_close(&inside, &nearest, 0));
  CHECK_OK(sure_radius(ctx, x, y, NULL, NULL, NULL, NULL, NULL, 0, 9, true, &none));
  CHECK(none.shape[1] == 0);
  CHECK_OK(sure_knn_graph(ctx, x, batch, NULL, &(int64_t){3}, 1, false, false,
                          SURE_FLOW_SOURCE_TO_TARGET, &graph));
  CHECK_VALUES(&graph, 0, 1, 0, 1, 4, 5, 4, 0, 1, 2, 3, 4, 5);
  sure_tensor *strided = scrambled(zeros(SURE_I64, SHAPE(2, 4)));
  CHECK_OK(sure_radius_graph(ctx, x, batch, NULL, NULL, 2, 9, false, SURE_FLOW_TARGET_TO_SOURCE,
                             strided));
  CHECK_VALUES(strided, 0, 0, 1, 4, 5, 1, 0, 5, 4);
}

TEST(nearest_and_cosine) {
  sure_tensor index = {0};
  const sure_tensor *x = TENSOR(SURE_F32, SHAPE(2), 2, 1);
  CHECK_OK(sure_nearest(ctx, x, six_points(), TENSOR(SURE_I64, SHAPE(2), 0, 2), two_clouds(), NULL,
                        NULL, &index));
  CHECK_VALUES(&index, 0, 1, 3);
  for (sure_dtype dtype = SURE_F32; dtype <= SURE_F64; dtype++) {
    const sure_tensor *points = TENSOR(dtype, SHAPE(3, 2), -3, 0, 0, 0, 3, 4);
    sure_tensor rows = {0}, distance = {0};
    CHECK_OK(sure_knn_padded(ctx, points, TENSOR(dtype, SHAPE(1, 2), 9, 0), NULL, NULL, 4, true, 7,
                             false, &rows, &distance));
    CHECK_VALUES(&rows, 0, 2, 1, 0, -1);
    CHECK_VALUES(&distance, 1e-6, 0.4, 1, 2, 7);
  }
}

TEST(trees_survive_failed_allocations) {
  const int64_t points = mirrored() ? 20 : 2500;
  const sure_tensor *x = uniform(SURE_F16, SHAPE(points, 2), 0, 1);
  sure_tensor graph = {0}, balls = {0}, index = {0};
  CHECK_OK(sure_knn_graph(ctx, x, NULL, NULL, NULL, 2, false, false, SURE_FLOW_SOURCE_TO_TARGET,
                          &graph));
  CHECK_OK(sure_radius(ctx, x, x, NULL, NULL, NULL, NULL, NULL, 9, 2, true, &balls));
  CHECK(graph.shape[1] == 2 * points && balls.shape[1] == 2 * points);
  CHECK_OK(sure_ball_query(ctx, six_points(), six_points(), NULL, NULL, 1, 2, 0,
                           TENSOR(SURE_I32, SHAPE(6), 5, 4, 3, 2, 1, 0), 0, true, &index, NULL));
  CHECK_VALUES(&index, 0, 3, 4, 5, 3, 5, 5);
}

TEST(bad_clouds_are_refused) {
  const sure_tensor *x = six_points();
  sure_tensor out = {0};
#define KNN(batch_x, ptr_x, batch_size)                                                            \
  sure_knn(ctx, x, x, batch_x, NULL, ptr_x, NULL, batch_size, 1, false, &out)
  CHECK_REFUSED(KNN(two_clouds(), NULL, NULL), SURE_BAD_VALUE, "batch_y is needed");
  CHECK_REFUSED(KNN(two_clouds(), NULL, &(int64_t){2}), SURE_BAD_VALUE, "batch_size is 2");
  CHECK_REFUSED(KNN(zeros(SURE_I64, SHAPE(5)), NULL, NULL), SURE_BAD_SHAPE, "5 entries");
  CHECK_REFUSED(KNN(NULL, zeros(SURE_I64, SHAPE(0)), NULL), SURE_BAD_SHAPE, "ptr_x is empty");
  CHECK_REFUSED(KNN(NULL, TENSOR(SURE_I64, SHAPE(2), 1, 6), NULL), SURE_BAD_VALUE, "[0] is 1");
  CHECK_REFUSED(KNN(NULL, TENSOR(SURE_I64, SHAPE(2), 0, 5), NULL), SURE_BAD_VALUE, "[1] is 5");
  CHECK_REFUSED(KNN(NULL, TENSOR(SURE_I64, SHAPE(2), 0, 7), NULL), SURE_BAD_VALUE, "[1] is 7");
  CHECK_REFUSED(KNN(NULL, TENSOR(SURE_I64, SHAPE(3), 0, 6, 2), NULL), SURE_BAD_VALUE, "sorted");
  CHECK_REFUSED(KNN(NULL, TENSOR(SURE_I64, SHAPE(3), 0, 2, 6), NULL), SURE_BAD_VALUE, "ptr_y is");
  CHECK_REFUSED(sure_nearest(ctx, x, zeros(SURE_F32, SHAPE(0)), NULL, NULL, NULL, NULL, &out),
                SURE_BAD_VALUE, "cloud 0");
}

TEST(bad_points_and_parameters_are_refused) {
  const sure_tensor *x = six_points();
  sure_tensor out = {0}, huge = *x;
  huge.shape[0] = INT64_C(1) << 31;
  huge.stride[0] = 0;
#define SEARCH(y, r, k) sure_radius(ctx, x, y, NULL, NULL, NULL, NULL, NULL, r, k, false, &out)
  CHECK_REFUSED(SEARCH(NULL, 1, 1), SURE_BAD_VALUE, "y is needed");
  CHECK_REFUSED(SEARCH(&huge, 1, 1), SURE_TOO_LARGE, "2147483648 points");
  CHECK_REFUSED(SEARCH(zeros(SURE_F32, SHAPE(1, 1, 1)), 1, 1), SURE_BAD_SHAPE, "3-D");
  CHECK_REFUSED(SEARCH(zeros(SURE_F32, SHAPE(1, 2)), 1, 1), SURE_BAD_SHAPE, "width 2");
  CHECK_REFUSED(SEARCH(TENSOR(SURE_F32, SHAPE(1), NAN), 1, 1), SURE_BAD_VALUE, "finite");
  CHECK_REFUSED(SEARCH(x, NAN, 1), SURE_BAD_VALUE, "r is");
  CHECK_REFUSED(SEARCH(x, 1, -1), SURE_BAD_VALUE, "max_num_neighbors is -1");
  CHECK_REFUSED(sure_knn_graph(ctx, x, NULL, NULL, NULL, 1, false, false, (sure_flow)2, &out),
                SURE_BAD_VALUE, "flow is 2");
#define BALL(k, min_radius, order)                                                                 \
  sure_ball_query(ctx, x, x, NULL, NULL, k, 1, min_radius, order, 0, false, &out, NULL)
  CHECK_REFUSED(BALL(1, 1, NULL), SURE_BAD_VALUE, "min_radius is 1");
  CHECK_REFUSED(BALL(1, 0, two_clouds()), SURE_BAD_VALUE, "order[1] is 0");
  CHECK_REFUSED(BALL(INT64_C(1) << 50, 0, NULL), SURE_TOO_LARGE, "k is");
}

TEST(empty_points_need_no_memory) {
  const sure_tensor x = sure_view(NULL, SURE_F32, SHAPE(0, 3));
  for (int64_t k = 1; k < 200; k *= 5) {
    sure_tensor index = {0}, distance = {0};
    CHECK_OK(sure_knn_padded(ctx, &x, zeros(SURE_F32, SHAPE(1, 3)), NULL, NULL, k, false, 9, false,
                             &index, &distance));
    CHECK(get(&index, k - 1) == -1 && get(&distance, 0) == 9);
  }
}

TEST(a_shell_holds_its_centre_but_nothing_near_that) {
  const sure_tensor *x = TENSOR(SURE_F32, SHAPE(1, 5, 1), 1e-4, 2, 0, 1, 1.5);
  sure_tensor index = {0};
  CHECK_OK(sure_shell_points(ctx, x, zeros(SURE_F32, SHAPE(1, 1, 1)), 4, 1, 2, SURE_FILL_REPEAT,
                             true, &index));
  CHECK_VALUES(&index, 0, 2, 3, 4, 2);
}
