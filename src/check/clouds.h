/* The clouds of a batch, from a batch vector or from boundaries. */
#ifndef SURE_CHECK_CLOUDS_H
#define SURE_CHECK_CLOUDS_H

#include "algo/bisect.h"
#include "runtime/error.h"

/* Only clouds that have points are listed, so a batch number of 2^60 costs nothing. The arrays are
 * scratch memory on the host, and hold what is said here even if the arguments change during the
 * call. */
typedef struct {
  int64_t total;         /* B, which counts the empty clouds too. It saturates at INT64_MAX. */
  int64_t count;         /* The clouds listed. */
  const int64_t *start;  /* [count + 1]: listed cloud c is rows [start[c], start[c + 1]). */
  const int64_t *number; /* [count], ascending: its number in the batch. */
} sure_clouds;

/* How a call divides `rows` points. Each name is that of an argument. */
typedef struct {
  const char *points_name, *batch_name, *ptr_name;
  int64_t rows;
  const sure_tensor *batch;    /* Each row's cloud, sorted, in any real dtype or bool; or NULL. */
  const sure_host_tensor *ptr; /* B + 1 boundaries from 0 to `rows`; or NULL. Overrides `batch`. */
  const int64_t *batch_size;   /* B, or NULL for the greatest number + 1. Ignored with `ptr`. */
} sure_cloud_source;

/* Checks everything about `batch`, `ptr` and `batch_size`; check the points first. With neither
 * tensor, all rows are cloud 0. */
SURE_MUST_CHECK sure_status sure_find_clouds(sure_context *ctx, const sure_cloud_source *source,
                                             sure_clouds *clouds);

/* The same for two sets of points whose clouds go together by number. One may lack both tensors
 * only if it is empty, or all points of the other are in cloud 0. */
SURE_MUST_CHECK sure_status sure_find_paired_clouds(sure_context *ctx,
                                                    const sure_cloud_source *a_source,
                                                    const sure_cloud_source *b_source,
                                                    sure_clouds *a, sure_clouds *b);

SURE_INLINE int64_t sure_cloud_size(const sure_clouds *clouds, int64_t c) {
  return clouds->start[c + 1] - clouds->start[c];
}

/* The index c for which `number[c]` is `number`, or -1 if that cloud is empty. */
SURE_INLINE int64_t sure_cloud_numbered(const sure_clouds *clouds, int64_t number) {
  const int64_t c = sure_last_at_most(clouds->number, clouds->count, number);
  return clouds->count > 0 && clouds->number[c] == number ? c : -1;
}

#endif
