/* The interface between sampling.c and the CPU and CUDA kernels. */
#ifndef SURE_OPS_SAMPLING_KERNELS_H
#define SURE_OPS_SAMPLING_KERNELS_H

#include "check/clouds.h"
#include "runtime/isa.h"

/* So that a position within a cloud, padding included, fits a 32-bit lane. */
#define SURE_FPS_MAX_POINTS (INT64_C(1) << 30)

typedef struct {
  int64_t first_row, size;     /* Its rows of `points`. */
  int64_t first_sample, count; /* Its entries of `out`; at least one. */
  int64_t start;               /* The first sample, counted from `first_row`. */
  int64_t batch_entry;         /* Its entry in sure_fps_problem.batch. */
  int64_t base;                /* What `out` holds for its first row. */
} sure_fps_cloud;

typedef struct {
  sure_tensor points; /* [N, D], contiguous, finite and in range, in the kernel's dtype. */
  sure_tensor out;    /* 1-D, int32 or int64, with any stride. */
  int64_t cloud_count;
  const sure_fps_cloud *clouds; /* On the host. Only those that give samples; at least one. */
  const sure_clouds *batch;     /* All that have points. */
  const double *draws; /* NULL, or on the call's device. Then `start` is a position in these. */
} sure_fps_problem;

/* The first sample of a cloud. Any draw gives a valid one. */
SURE_INLINE int64_t sure_fps_start(const double *draws, const sure_fps_cloud *cloud) {
  if (!draws)
    return cloud->start;
  const double at = *(const volatile double *)(draws + cloud->start) * (double)cloud->size;
  return at >= (double)cloud->size ? cloud->size - 1 : at > 0 ? (int64_t)at : 0;
}

typedef struct {
  sure_status (*sample)(sure_context *ctx, const sure_fps_problem *problem);
} sure_fps_kernels;

/* PointNet++ never takes a point whose squared norm is at most this. */
#define SURE_FPS_ORIGIN_D2 1e-3

/* Those points are hidden on top of the first sample. So they are at distance 0, and the first row
 * comes again only once a cloud has run out. `firsts` is [cloud_count], on the call's device. */
typedef struct {
  /* Changes `points` in place, and finds each cloud's first point that may be taken, or 0. */
  sure_status (*hide)(sure_context *ctx, const sure_fps_problem *problem, int64_t *firsts);
  /* Puts that point in place of each later sample of the first row. */
  sure_status (*replace_repeats)(sure_context *ctx, const sure_fps_problem *problem,
                                 const int64_t *firsts);
} sure_fps_origin_kernels;

/* For each float dtype, so that no matrix is copied. */
typedef struct {
  /* `distances` has any strides. `out` is contiguous, int32 or int64, and has elements. */
  sure_status (*sample)(sure_context *ctx, const sure_tensor *distances, const sure_tensor *out);
} sure_fps_distances_kernels;

extern sure_variants sure_fps_variants, sure_fps_origin_variants, sure_fps_distances_variants;

#endif
