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
} sure_fps_cloud;

typedef struct {
  sure_tensor points; /* [N, D], contiguous, finite and in range, in the kernel's dtype. */
  sure_tensor out;    /* 1-D, int32 or int64, with any stride. */
  int64_t cloud_count;
  const sure_fps_cloud *clouds; /* On the host. Only those that give samples; at least one. */
  const sure_clouds *batch;     /* All that have points. */
} sure_fps_problem;

typedef struct {
  sure_status (*sample)(sure_context *ctx, const sure_fps_problem *problem);
} sure_fps_kernels;

extern sure_variants sure_fps_variants;

#endif
