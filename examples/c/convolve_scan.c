/* Voxelises a lidar scan, and runs a 3 x 3 x 3 submanifold convolution over its voxels.
 *
 *     convolve_scan CLOUD [VOXEL_SIZE]
 *
 * CLOUD is a KITTI .bin file, or text with "x y z" at the start of each line. The filters are
 * set by hand: they give the local density of points, and tell floors from ceilings. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <sureops.h>

#include "cloud.h"

/* The grid is centred on the sensor. Its 2^48 cells cost nothing. */
enum { SIDE = 1 << 16, MAX_POINTS = 32, TAPS = 27, SHOWN = 10 };
enum { IN_ONE, IN_POINTS, IN_CHANNELS };
enum { OUT_VOXELS, OUT_POINTS, OUT_BALANCE, OUT_CHANNELS };

/* The operators allocate these, since they start zeroed. */
enum { VOXELS, CELLS, COUNTS, SOURCE, TARGET, PTR, OUT, RESULTS };

/* Taps run over z, y and x, as cells do. */
static void set_filters(float weight[OUT_CHANNELS][TAPS][IN_CHANNELS]) {
  for (int tap = 0; tap < TAPS; tap++) {
    const int above = tap / 9 - 1;
    weight[OUT_VOXELS][tap][IN_ONE] = 1;
    weight[OUT_POINTS][tap][IN_POINTS] = 1;
    weight[OUT_BALANCE][tap][IN_ONE] = above > 0 ? 1.0F : above < 0 ? -1.0F : 0;
  }
}

/* `rows` has each voxel's sample, z, y and x. */
static sure_status convolve(sure_context *ctx, int64_t count, int32_t (*rows)[4],
                            float (*inputs)[IN_CHANNELS], sure_tensor *results) {
  float filters[OUT_CHANNELS][TAPS][IN_CHANNELS] = {0};
  set_filters(filters);
  const int64_t shape[] = {SIDE, SIDE, SIDE}, kernel[] = {3, 3, 3}, dilation[] = {1, 1, 1};
  const sure_tensor indices = sure_view(rows, SURE_I32, 2, (int64_t[]){count, 4});
  const sure_tensor features = sure_view(inputs, SURE_F32, 2, (int64_t[]){count, IN_CHANNELS});
  const sure_tensor weight =
      sure_view(filters, SURE_F32, 3, (int64_t[]){OUT_CHANNELS, TAPS, IN_CHANNELS});
  /* Further layers of this kernel size would share the links. */
  const sure_status status =
      sure_submanifold_links(ctx, &indices, shape, 3, 1, kernel, 3, dilation, 3, &results[SOURCE],
                             &results[TARGET], &results[PTR]);
  if (status != SURE_OK)
    return status;
  return sure_sparse_conv(ctx, &features, &weight, &results[SOURCE], &results[TARGET],
                          &results[PTR], count, NULL, &results[OUT]);
}

static void print_voxels(const cloud *c, const sure_tensor *results) {
  const int64_t count = results[CELLS].shape[0];
  printf("%" PRId64 " points, %" PRId64 " voxels, %" PRId64 " links\n", c->count, count,
         results[SOURCE].shape[0]);
  printf("x y z, points, points per voxel nearby, voxels above less those below\n");
  for (int64_t v = 0; v < count && v < SHOWN; v++) {
    const int32_t *cell = (const int32_t *)results[CELLS].data + 3 * v;
    const float *out = (const float *)results[OUT].data + OUT_CHANNELS * v;
    printf("%d %d %d %d %.3g %g\n", cell[2] - SIDE / 2, cell[1] - SIDE / 2, cell[0] - SIDE / 2,
           ((const int32_t *)results[COUNTS].data)[v], (double)(out[OUT_POINTS] / out[OUT_VOXELS]),
           (double)out[OUT_BALANCE]);
  }
}

/* Returns what went wrong, or NULL. */
static const char *run(sure_context *ctx, const cloud *c, double size, sure_tensor *results) {
  const double reach = size * SIDE / 2, range[] = {-reach, -reach, -reach, reach, reach, reach};
  const sure_tensor points = sure_view(c->points, SURE_F64, 2, (int64_t[]){c->count, 3});
  if (sure_voxelize(ctx, &points, (double[]){size, size, size}, 3, range, 6, MAX_POINTS, INT64_MAX,
                    false, &results[VOXELS], &results[CELLS], &results[COUNTS], NULL) != SURE_OK)
    return sure_message(ctx);

  const int64_t count = results[CELLS].shape[0];
  int32_t (*rows)[4] = calloc((size_t)count + 1, sizeof *rows);
  float (*inputs)[IN_CHANNELS] = calloc((size_t)count + 1, sizeof *inputs);
  const char *problem = rows && inputs ? NULL : "out of memory";
  for (int64_t v = 0; v < count && !problem; v++) {
    for (int axis = 0; axis < 3; axis++)
      rows[v][1 + axis] = ((const int32_t *)results[CELLS].data)[3 * v + axis];
    inputs[v][IN_ONE] = 1;
    inputs[v][IN_POINTS] = (float)((const int32_t *)results[COUNTS].data)[v];
  }
  if (!problem && convolve(ctx, count, rows, inputs, results) != SURE_OK)
    problem = sure_message(ctx);
  free(rows);
  free(inputs);
  return problem;
}

int main(int argc, char **argv) {
  char *end = NULL;
  const double size = argc > 2 ? strtod(argv[2], &end) : 0.1;
  if (argc < 2 || argc > 3 || (end && (end == argv[2] || *end))) {
    (void)fprintf(stderr, "usage: convolve_scan CLOUD [VOXEL_SIZE]\n");
    return 2;
  }
  cloud c = {0};
  sure_tensor results[RESULTS] = {0};
  sure_context *ctx = sure_context_create();
  bool done = read_cloud(argv[1], &c);
  const char *problem = done ? run(ctx, &c, size, results) : NULL;
  if (problem) {
    (void)fprintf(stderr, "%s\n", problem);
    done = false;
  }
  if (done)
    print_voxels(&c, results);
  for (int i = 0; i < RESULTS; i++)
    sure_free(ctx, &results[i]);
  sure_context_destroy(ctx);
  free(c.points);
  return done ? 0 : 1;
}
