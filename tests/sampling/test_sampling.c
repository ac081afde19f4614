#include <math.h>

#include "harness.h"

static const double half = 0.5;

/* The coordinates must be small integers, so that every dtype gives the same distances. */
static sure_tensor *sample_plainly(const sure_tensor *points, int64_t count) {
  const int64_t size = points->shape[0], width = points->shape[1];
  sure_tensor *taken = zeros(SURE_I64, 1, &count);
  double *x = zeros(SURE_F64, 2, points->shape)->data, *least = zeros(SURE_F64, 1, &size)->data;
  for (int64_t i = 0; i < size * width; i++)
    x[i] = get(points, i);
  for (int64_t s = 0, last = 0; s < count; s++) {
    set(taken, s, (double)last);
    int64_t best = 0;
    for (int64_t i = 0; i < size; i++) {
      double sum = 0;
      for (int64_t a = 0; a < width; a++)
        sum += (x[i * width + a] - x[last * width + a]) * (x[i * width + a] - x[last * width + a]);
      least[i] = s == 0 || sum < least[i] ? sum : least[i];
      best = least[i] > least[best] ? i : best;
    }
    last = best;
  }
  return taken;
}

static void check_cloud(sure_context *ctx, int64_t size, int64_t width, int64_t count) {
  const sure_tensor *lattice = uniform(SURE_I32, SHAPE(size, width), 0, 12);
  const sure_tensor *expected = sample_plainly(lattice, count);
  const sure_tensor *floats = zeros(SURE_F32, 2, lattice->shape);
  for (int64_t i = 0; i < size * width; i++)
    ((float *)floats->data)[i] = (float)((const int32_t *)lattice->data)[i];
  sure_tensor wide = {0}, *narrow = scrambled(zeros(SURE_I32, 1, &count));
  CHECK_OK(sure_fps_by_count(ctx, lattice, NULL, &count, 1, NULL, false, &wide));
  CHECK_OK(sure_fps_by_count(ctx, floats, NULL, &count, 1, NULL, true, narrow));
  CHECK(all_close(&wide, expected, 0) && all_close(narrow, expected, 0));
}

TEST(sweeps) {
  check_cloud(ctx, 1, 3, 4);
  check_cloud(ctx, 131, 3, 40);
  check_cloud(ctx, 70, 9, 75);
}

TEST(buckets) {
  check_cloud(ctx, 4200, 3, 400);
  check_cloud(ctx, 2100, 2, 400);
}

TEST(shared_sweeps) { check_cloud(ctx, 9000, 250, 3); }

/* A plane in many dimensions is pruned, and a step is still long enough for all threads. */
TEST(shared_steps_in_buckets) {
  if (mirrored())
    return;
  const int64_t size = 20000, width = 128, count = 400;
  const sure_tensor *plane = uniform(SURE_I32, SHAPE(size, 2), 0, 100);
  const sure_tensor *points = zeros(SURE_F32, SHAPE(size, width));
  for (int64_t i = 0; i < 2 * size; i++)
    set(points, i / 2 * width + i % 2, get(plane, i));
  sure_tensor out = {0};
  CHECK_OK(sure_fps_by_count(ctx, points, NULL, &count, 1, NULL, false, &out));
  CHECK(all_close(&out, sample_plainly(plane, count), 0));
}

TEST(ratios_and_random_starts) {
  const sure_tensor *line = TENSOR(SURE_F16, SHAPE(7), 0, 1, 5, 9, 0, 7, 3);
  const sure_tensor *batch = TENSOR(SURE_I32, SHAPE(7), 0, 0, 0, 0, 2, 2, 2);
  const sure_tensor *draws = TENSOR(SURE_F64, SHAPE(3), 0.3, 0, 0.99);
  sure_tensor one = {0}, each = {0}, none = {0};
  CHECK_OK(sure_fps(ctx, line, batch, NULL, NULL, &half, 1, NULL, &one));
  CHECK_VALUES(&one, 0, 0, 3, 4, 5);
  CHECK_OK(sure_fps(ctx, line, batch, NULL, NULL, (double[]){0.75, 1, 0.1}, 3, draws, &each));
  CHECK_VALUES(&each, 0, 1, 3, 2, 6);
  CHECK_OK(sure_fps(ctx, zeros(SURE_F32, SHAPE(0, 3)), NULL, NULL, NULL, &half, 1, NULL, &none));
  CHECK(none.shape[0] == 0);
}

TEST(refusals) {
  const sure_tensor *line = TENSOR(SURE_F32, SHAPE(3), 0, 1, 5);
  const sure_tensor *ptr = TENSOR(SURE_I64, SHAPE(3), 0, 0, 3);
  sure_tensor out = {0}, huge = *line;
  huge.shape[0] = INT64_C(1) << 31;
  huge.stride[0] = 0;
#define REFUSE_RATIO(src, ratio, length, draws, status, words)                                     \
  CHECK_REFUSED(sure_fps(ctx, src, NULL, NULL, NULL, ratio, length, draws, &out), status, words)
  REFUSE_RATIO(zeros(SURE_F32, SHAPE(3, 0)), &half, 1, NULL, SURE_BAD_SHAPE, "(3, 0)");
  REFUSE_RATIO(TENSOR(SURE_F32, SHAPE(2), 0, NAN), &half, 1, NULL, SURE_BAD_VALUE, "src[1]");
  REFUSE_RATIO(&huge, &half, 1, NULL, SURE_TOO_LARGE, "2^30");
  REFUSE_RATIO(line, NULL, 1, NULL, SURE_BAD_VALUE, "ratio is needed");
  REFUSE_RATIO(line, &half, 0, NULL, SURE_BAD_SHAPE, "ratio has 0");
  REFUSE_RATIO(line, (double[]){8}, 1, NULL, SURE_BAD_VALUE, "fps_by_count");
  REFUSE_RATIO(line, &half, 1, zeros(SURE_F64, SHAPE(2)), SURE_BAD_SHAPE, "draws has 2");
  REFUSE_RATIO(line, &half, 1, TENSOR(SURE_F64, SHAPE(1), 1), SURE_BAD_VALUE, "draws[0] is 1");
  CHECK_REFUSED(sure_fps_by_count(ctx, line, ptr, (int64_t[]){0, -1}, 2, NULL, false, &out),
                SURE_BAD_VALUE, "count[1] is -1");
  CHECK_REFUSED(sure_fps_by_count(ctx, line, ptr, (int64_t[]){2}, 1, NULL, false, &out),
                SURE_BAD_VALUE, "cloud 0, which is empty");
  CHECK_REFUSED(sure_fps_by_count(ctx, &huge, TENSOR(SURE_I64, SHAPE(3), 0, 0x1p30, 0x1p31),
                                  (int64_t[]){1}, 1, NULL, true, &out),
                SURE_TOO_LARGE, "int32");
}

static bool always(void *user) { return user == NULL; }

TEST(cancelling) {
  const sure_tensor *points = uniform(SURE_F32, SHAPE(40000, 9), 0, 1);
  sure_tensor out = {0};
  sure_set_poll(ctx, always, NULL);
  CHECK_REFUSED(sure_fps(ctx, points, NULL, NULL, NULL, &half, 1, NULL, &out), SURE_CANCELLED,
                "cancelled");
}

TEST(distances_between_points_on_a_line) {
  sure_tensor *distances = zeros(SURE_F32, SHAPE(1, 21, 21)), wide = {0}, narrow = {0};
  for (int64_t row = 0; row < 21; row++)
    for (int64_t column = 0; column < 21; column++)
      set(distances, row * 21 + column, (double)((row - column) * (row - column)));
  CHECK_OK(sure_fps_distances(ctx, distances, 5, false, &wide));
  CHECK_VALUES(&wide, 0, 0, 20, 10, 5, 15);
  CHECK_OK(sure_fps_distances(ctx, scrambled(distances), 5, true, &narrow));
  CHECK(narrow.dtype == SURE_I32 && all_close(&narrow, &wide, 0));
  CHECK_REFUSED(sure_fps_distances(ctx, zeros(SURE_F32, SHAPE(1, 0, 0)), 5, true, &narrow),
                SURE_BAD_VALUE, "no points");
}
