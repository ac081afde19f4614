#include <math.h>

#include "harness.h"

enum { N = 9, M = 7 };

static const sure_dtype floats[] = {SURE_F32, SURE_F64, SURE_F16};
static const int64_t widths[][2] = {{1, 1}, {3, 5}, {8, 4}, {35, 1}, {50, 6}, {85, 19}};

/* Runs `check` for each dtype and (c, w), with plain and with scrambled views. */
typedef struct {
  sure_dtype dtype;
  int64_t k, c, w;
  bool odd;
} setting;

static void for_each_setting(sure_context *ctx, void (*check)(sure_context *, setting)) {
  for (size_t d = 0; d < sizeof floats / sizeof *floats; d++)
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
      check(ctx, (setting){floats[d], 3, widths[i][0], widths[i][1], (d + i) % 2});
  check(ctx, (setting){SURE_F32, 90, 5, 2, true});
  check(ctx, (setting){SURE_F64, 0, 5, 2, false});
  check(ctx, (setting){SURE_F32, 2, 0, 2, false});
}

/* Small whole numbers, so that every dtype sums them exactly. */
static sure_tensor *whole(sure_dtype dtype, bool odd, int ndim, const int64_t *shape, int low,
                          int high) {
  sure_tensor *t = uniform(dtype, ndim, shape, 0, high - low);
  for (int64_t i = 0; i < count_of(t); i++)
    set(t, i, fmin(floor(get(t, i)) + low, high - 1));
  return odd ? scrambled(t) : t;
}

#define VALUES(s, ...) whole((s).dtype, (s).odd, SHAPE(__VA_ARGS__), -2, 3)
#define RESULT(s, ...) whole((s).dtype, (s).odd, SHAPE(__VA_ARGS__), 7, 8)
#define EXPECTED(...) zeros(SURE_F64, SHAPE(__VA_ARGS__))

static sure_tensor *neighbours(setting s) {
  return whole(s.odd ? SURE_I32 : SURE_I64, s.odd, SHAPE(M, s.k), -1, N);
}

static void check_grouping(sure_context *ctx, setting s) {
  const int64_t dims = s.c % 4, width = dims + s.c;
  const sure_tensor *features = VALUES(s, N, s.c), *index = neighbours(s);
  const sure_tensor *points = dims ? VALUES(s, N, dims) : NULL;
  const sure_tensor *centers = dims ? VALUES(s, M, dims) : NULL, *grad = VALUES(s, M, s.k, width);
  const sure_tensor *want[] = {EXPECTED(M, s.k, width), EXPECTED(N, s.c), EXPECTED(N, dims),
                               EXPECTED(M, dims)};
  for (int64_t i = 0; i < count_of(grad); i++) {
    const int64_t j = i % width, row = (int64_t)get(index, i / width);
    const int64_t center = i / width / s.k * dims + j;
    if (row >= 0 && j >= dims) {
      set(want[0], i, get(features, row * s.c + j - dims));
      add_to(want[1], row * s.c + j - dims, get(grad, i));
    } else if (row >= 0) {
      set(want[0], i, get(points, row * dims + j) - get(centers, center));
      add_to(want[2], row * dims + j, get(grad, i));
      add_to(want[3], center, -get(grad, i));
    }
  }
  sure_tensor got[] = {{0}, *RESULT(s, N, s.c), {0}, {0}};
  CHECK_OK(sure_grouping(ctx, features, index, points, centers, false, &got[0]));
  CHECK_OK(sure_grouping_backward(ctx, grad, index, N, dims, &got[1], &got[2], &got[3]));
  for (int i = 0; i < 4; i++)
    CHECK(all_close(&got[i], want[i], 0));
}

TEST(grouping) { for_each_setting(ctx, check_grouping); }

static void check_subtraction(sure_context *ctx, setting s) {
  const sure_tensor *centers = VALUES(s, M, s.c), *features = VALUES(s, N, s.c);
  const sure_tensor *index = neighbours(s), *grad = VALUES(s, M, s.k, s.c);
  const sure_tensor *want[] = {EXPECTED(M, s.k, s.c), EXPECTED(M, s.c), EXPECTED(N, s.c)};
  for (int64_t i = 0; i < count_of(grad); i++) {
    const int64_t feature = (int64_t)get(index, i / s.c) * s.c + i % s.c;
    const int64_t center = i / s.c / s.k * s.c + i % s.c;
    set(want[0], i, get(centers, center) - (feature < 0 ? 0 : get(features, feature)));
    add_to(want[1], center, get(grad, i));
    if (feature >= 0)
      add_to(want[2], feature, -get(grad, i));
  }
  sure_tensor got[] = {*RESULT(s, M, s.k, s.c), {0}, {0}};
  CHECK_OK(sure_subtraction(ctx, centers, features, index, false, &got[0]));
  CHECK_OK(sure_subtraction_backward(ctx, grad, index, N, &got[1], &got[2]));
  for (int i = 0; i < 3; i++)
    CHECK(all_close(&got[i], want[i], 0));
}

TEST(subtraction) { for_each_setting(ctx, check_subtraction); }

/* With 100 rows none is long. With 2 the streamed sum gives up. */
TEST(large_gradients_are_streamed) {
  enum { QUERIES = 1 << 12, SLOTS = 3, WIDTH = 100, ROWS = 100 };
  if (mirrored())
    return;
  const sure_tensor *grad = whole(SURE_F32, false, SHAPE(QUERIES, SLOTS, WIDTH), 0, 4);
  for (int named = 2; named <= ROWS; named += ROWS - 2) {
    const sure_tensor *index = whole(SURE_I32, false, SHAPE(QUERIES, SLOTS), -1, named);
    const sure_tensor *want = EXPECTED(ROWS, WIDTH);
    for (int64_t e = 0; e < count_of(index); e++)
      for (int64_t j = 0, row = (int64_t)get(index, e); row >= 0 && j < WIDTH; j++)
        add_to(want, row * WIDTH + j, -get(grad, e * WIDTH + j));
    sure_tensor got = {0};
    CHECK_OK(sure_subtraction_backward(ctx, grad, index, ROWS, NULL, &got));
    CHECK(all_close(&got, want, 0));
  }
}

static void check_interpolation(sure_context *ctx, setting s) {
  const sure_tensor *features = VALUES(s, N, s.c), *index = neighbours(s);
  const sure_tensor *distances = uniform(s.dtype, SHAPE(M, s.k), 0, 2), *grad = VALUES(s, M, s.c);
  const sure_tensor *totals = EXPECTED(M), *want[] = {EXPECTED(M, s.c), EXPECTED(N, s.c)};
  const double power = (double)(s.c % 4);
  for (int64_t e = 0; e < M * s.k; e++)
    add_to(totals, e / s.k, get(index, e) < 0 ? 0 : pow(get(distances, e) + 1e-8, -power));
  for (int64_t e = 0; e < M * s.k; e++) {
    for (int64_t j = 0, row = (int64_t)get(index, e); row >= 0 && j < s.c; j++) {
      const double weight = pow(get(distances, e) + 1e-8, -power) / get(totals, e / s.k);
      add_to(want[0], e / s.k * s.c + j, weight * get(features, row * s.c + j));
      add_to(want[1], row * s.c + j, weight * get(grad, e / s.k * s.c + j));
    }
  }
  sure_tensor got[] = {*RESULT(s, M, s.c), {0}};
  CHECK_OK(sure_interpolation(ctx, features, index, distances, power, false, &got[0]));
  CHECK_OK(sure_interpolation_backward(ctx, grad, index, distances, power, N, &got[1]));
  for (int i = 0; i < 2; i++)
    CHECK(all_close(&got[i], want[i], s.dtype == SURE_F16 ? 1e-2 : 1e-5));
}

TEST(interpolation) { for_each_setting(ctx, check_interpolation); }

static void check_aggregation(sure_context *ctx, setting s) {
  const sure_tensor *features = VALUES(s, N, s.c), *weight = VALUES(s, M, s.k, s.w);
  const sure_tensor *position = s.c == 8 ? NULL : VALUES(s, M, s.k, s.c);
  const sure_tensor *index = neighbours(s), *grad = VALUES(s, M, s.c);
  const sure_tensor *want[] = {EXPECTED(M, s.c), EXPECTED(N, s.c), EXPECTED(M, s.k, s.c),
                               EXPECTED(M, s.k, s.w)};
  for (int64_t i = 0; i < M * s.k * s.c; i++) {
    const int64_t e = i / s.c, j = i % s.c, feature = (int64_t)get(index, e) * s.c + j;
    const int64_t out = e / s.k * s.c + j, factor = e * s.w + j % s.w;
    const double value =
        (feature < 0 ? 0 : get(features, feature)) + (position ? get(position, i) : 0);
    add_to(want[0], out, value * get(weight, factor));
    if (feature >= 0)
      add_to(want[1], feature, get(grad, out) * get(weight, factor));
    add_to(want[2], i, get(grad, out) * get(weight, factor));
    add_to(want[3], factor, get(grad, out) * value);
  }
  sure_tensor got[] = {{0}, {0}, *RESULT(s, M, s.k, s.c), *RESULT(s, M, s.k, s.w)};
  CHECK_OK(sure_aggregation(ctx, features, position, weight, index, false, &got[0]));
  CHECK_OK(sure_aggregation_backward(ctx, grad, features, position, weight, index, &got[1], &got[2],
                                     NULL));
  CHECK_OK(
      sure_aggregation_backward(ctx, grad, features, position, weight, index, NULL, NULL, &got[3]));
  for (int i = 0; i < 4; i++)
    CHECK(all_close(&got[i], want[i], 0));
}

TEST(aggregation) { for_each_setting(ctx, check_aggregation); }

static void check_attention(sure_context *ctx, setting s) {
  const int64_t edges = 4 * s.k, heads = s.k > 3 ? 40 : s.w % 7, width = heads * s.c;
  const sure_tensor *query = VALUES(s, M, heads, s.c), *key = VALUES(s, N, heads, s.c);
  const sure_tensor *weight = s.c % 3 == 2 && s.odd ? NULL : VALUES(s, s.c);
  const sure_tensor *target = whole(SURE_I64, s.odd, SHAPE(edges), 0, M);
  const sure_tensor *source = whole(SURE_I32, s.odd, SHAPE(edges), 0, N);
  const sure_tensor *grad = VALUES(s, edges, heads);
  const sure_tensor *want[] = {EXPECTED(edges, heads), EXPECTED(M, heads, s.c),
                               EXPECTED(N, heads, s.c), EXPECTED(s.c), EXPECTED(M, heads, s.c)};
  for (int64_t i = 0; i < edges * width; i++) {
    const int64_t q = (int64_t)get(target, i / width) * width + i % width;
    const int64_t k = (int64_t)get(source, i / width) * width + i % width;
    const double factor = weight ? get(weight, i % s.c) : 1, seed = get(grad, i / s.c);
    add_to(want[0], i / s.c, get(query, q) * get(key, k) * factor);
    add_to(want[1], q, seed * get(key, k) * factor);
    add_to(want[2], k, seed * get(query, q) * factor);
    add_to(want[3], i % s.c, seed * get(query, q) * get(key, k));
    add_to(want[4], q, seed * get(key, k));
  }
  sure_tensor got[] = {*RESULT(s, edges, heads), *RESULT(s, M, heads, s.c), {0}, {0}, {0}};
  CHECK_OK(sure_attention_relation(ctx, query, key, weight, target, source, false, &got[0]));
  CHECK_OK(sure_attention_relation_backward(ctx, grad, query, key, weight, target, source, &got[1],
                                            &got[2], NULL));
  CHECK_OK(sure_attention_relation_backward(ctx, grad, query, key, weight, target, source, NULL,
                                            NULL, &got[3]));
  CHECK_OK(sure_attention_fusion(ctx, grad, key, target, source, &(int64_t){M}, false, &got[4]));
  for (int i = 0; i < 5; i++)
    CHECK(all_close(&got[i], want[i], 0));
}

TEST(attention) { for_each_setting(ctx, check_attention); }

TEST(rows_of_several_blocks_of_edges) {
  enum { EDGES = 2500 };
  const sure_tensor *weight = zeros(SURE_F32, SHAPE(EDGES, 1)),
                    *index = zeros(SURE_I32, SHAPE(EDGES));
  for (int64_t e = 0; e < EDGES; e++)
    set(weight, e, (double)(e % 3));
  sure_tensor out = {0};
  CHECK_OK(sure_attention_fusion(ctx, weight, TENSOR(SURE_F32, SHAPE(1, 1, 5), 0, 1, 2, 3, 4),
                                 index, index, NULL, false, &out));
  CHECK_VALUES(&out, 0, 0, 2499, 2 * 2499, 3 * 2499, 4 * 2499);
}

TEST(tables_larger_than_the_cache) {
  const setting s = {SURE_F32, 4, 600, 2, false};
  const sure_tensor *features = zeros(SURE_F32, SHAPE(300, s.c));
  const sure_tensor *index = whole(SURE_I32, false, SHAPE(60, s.k), -1, 300);
  set(index, 239, 299);
  set(features, 300 * s.c - 1, 5);
  sure_tensor grouped = {0}, summed = {0}, mean = {0};
  CHECK_OK(sure_grouping(ctx, features, index, NULL, NULL, true, &grouped));
  CHECK(get(&grouped, 240 * s.c - 1) == 5);
  CHECK_OK(sure_grouping_backward(ctx, &grouped, index, 300, 0, &summed, NULL, NULL));
  CHECK(get(&summed, 300 * s.c - 1) >= 5);
  CHECK_OK(
      sure_interpolation(ctx, features, index, zeros(SURE_F32, 2, index->shape), 1, true, &mean));
  CHECK(get(&mean, 60 * s.c - 1) >= 1.25);
}

TEST(dilation) {
  for (sure_dtype dtype = SURE_I32; dtype <= SURE_I64; dtype++) {
    const sure_tensor *index =
        TENSOR(dtype, SHAPE(3, 5), 9, 8, 7, 6, 5, 4, 3, -1, -1, -1, -1, -1, -1, -1, -1);
    sure_tensor out = {0}, spread = {0};
    CHECK_OK(sure_dilate_neighbors(ctx, index, 3, 1, &out));
    CHECK_VALUES(&out, 0, 9, 7, 5, 4, 4, 3, -1, -1, -1);
    CHECK_OK(sure_dilate_neighbors(ctx, index, 2, INT64_MAX, &spread));
    CHECK_VALUES(&spread, 0, 9, 5, 4, 3, -1, -1);
  }
}

TEST(offsets) {
  sure_tensor ptr = {0};
  const int64_t nine = 9;
  const struct {
    const sure_tensor *offset;
    const char *words;
  } mistakes[] = {
      {TENSOR(SURE_I32, SHAPE(2), 4, 5), "ends at 5, but points has 9 points"},
      {TENSOR(SURE_I32, SHAPE(2), 5, 4), "Got offset = [5, 4]. These look like counts."},
      {TENSOR(SURE_I8, SHAPE(2), -1, 9), "offset[0] is -1, which is negative"},
      {TENSOR(SURE_F32, SHAPE(2), 2.5, 9), "offset[0] is 2.5"},
      {TENSOR(SURE_F64, SHAPE(1), INFINITY), "whole number"},
      {zeros(SURE_I64, SHAPE(9)), "0, ...]. It has an entry for each point"},
  };
  for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
    CHECK_REFUSED(sure_offset_to_ptr(ctx, mistakes[i].offset, &nine, &ptr), SURE_BAD_VALUE,
                  mistakes[i].words);
  CHECK_REFUSED(sure_offset_to_ptr(ctx, mistakes[1].offset, NULL, &ptr), SURE_BAD_VALUE, "[n]");
  sure_tensor elsewhere = *zeros(SURE_I64, SHAPE(3));
  elsewhere.device.type = SURE_CUDA;
  CHECK_REFUSED(sure_offset_to_ptr(ctx, mistakes[0].offset, NULL, &elsewhere), SURE_BAD_DEVICE,
                "expected cpu");
  CHECK_OK(sure_offset_to_ptr(ctx, TENSOR(SURE_F16, SHAPE(3), 4, 4, 9), &nine, &ptr));
  CHECK_VALUES(&ptr, 0, 0, 4, 4, 9);
}

TEST(refusals_leave_the_result_alone) {
  const sure_tensor *table = zeros(SURE_F32, SHAPE(2, 1)), *grad = zeros(SURE_F32, SHAPE(1, 2, 1));
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(1, 2), 0, 1);
  const sure_tensor *distances = TENSOR(SURE_F32, SHAPE(1, 2), 1, -3);
  sure_tensor *out = TENSOR(SURE_F32, SHAPE(1, 1), 7);
  CHECK_REFUSED(sure_interpolation(ctx, table, index, distances, 1, false, out), SURE_BAD_VALUE,
                "distances[0, 1] is -3");
  CHECK_REFUSED(sure_interpolation(ctx, table, index, distances, NAN, false, out), SURE_BAD_VALUE,
                "power");
  CHECK_REFUSED(sure_interpolation(ctx, table, index, table, 1, false, out), SURE_BAD_SHAPE,
                "same number of rows");
  CHECK_REFUSED(sure_grouping_backward(ctx, grad, index, 1, 0, out, NULL, NULL), SURE_BAD_VALUE,
                "index[0, 1] is 1");
  CHECK_REFUSED(sure_grouping_backward(ctx, grad, index, 2, 2, out, NULL, NULL), SURE_BAD_VALUE,
                "dims is 2");
  CHECK_REFUSED(
      sure_aggregation(ctx, table, NULL, zeros(SURE_F32, SHAPE(1, 2, 0)), index, false, out),
      SURE_BAD_SHAPE, "at least one weight");
  CHECK_REFUSED(sure_grouping(ctx, NULL, index, NULL, NULL, false, out), SURE_BAD_VALUE,
                "features is needed");
  CHECK_VALUES(out, 0, 7);
}
