/* Reads a cloud, takes well-spread samples of it and finds their nearest neighbours.
 *
 *     sample_cloud CLOUD [SAMPLES [NEIGHBOURS]]
 *
 * CLOUD is a KITTI .bin file, or text with "x y z" at the start of each line. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <sureops.h>

#include "cloud.h"

static void print_neighbours(const sure_tensor *rows, const sure_tensor *index,
                             const sure_tensor *distance) {
  const int64_t k = index->shape[1], *neighbours = index->data;
  for (int64_t i = 0; i < rows->shape[0]; i++) {
    printf("%" PRId64 ":", ((const int64_t *)rows->data)[i]);
    for (int64_t at = i * k; at < (i + 1) * k && neighbours[at] >= 0; at++)
      printf(" %" PRId64 " (%.3g)", neighbours[at], ((const double *)distance->data)[at]);
    printf("\n");
  }
}

static sure_status sample(sure_context *ctx, const cloud *c, int64_t samples, int64_t k) {
  const sure_tensor points = sure_view(c->points, SURE_F64, 2, (int64_t[]){c->count, 3});
  /* Zeroed, so the operators allocate them. */
  sure_tensor rows = {0}, centres = {0}, index = {0}, distance = {0};
  sure_status status = sure_fps_by_count(ctx, &points, NULL, &samples, 1, NULL, false, &rows);
  if (status == SURE_OK)
    status = sure_gather_slots(ctx, &points, &rows, SURE_SLOTS_SCATTER, 0, NULL, NULL, &centres);
  if (status == SURE_OK)
    status =
        sure_knn_padded(ctx, &points, &centres, NULL, NULL, k, false, 0, false, &index, &distance);
  if (status == SURE_OK)
    print_neighbours(&rows, &index, &distance);
  else
    (void)fprintf(stderr, "%s\n", sure_message(ctx));
  sure_free(ctx, &rows);
  sure_free(ctx, &centres);
  sure_free(ctx, &index);
  sure_free(ctx, &distance);
  return status;
}

static bool read_number(const char *text, int64_t *value) {
  char *end;
  *value = strtoll(text, &end, 10);
  return end != text && *end == '\0';
}

int main(int argc, char **argv) {
  int64_t samples = 8, k = 4;
  if (argc < 2 || argc > 4 || (argc > 2 && !read_number(argv[2], &samples)) ||
      (argc > 3 && !read_number(argv[3], &k))) {
    (void)fprintf(stderr, "usage: sample_cloud CLOUD [SAMPLES [NEIGHBOURS]]\n");
    return 2;
  }
  cloud c = {0};
  sure_context *ctx = sure_context_create();
  const bool done = read_cloud(argv[1], &c) && sample(ctx, &c, samples, k) == SURE_OK;
  sure_context_destroy(ctx);
  free(c.points);
  return done ? 0 : 1;
}
