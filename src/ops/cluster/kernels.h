/* The kernel tables that cluster.c dispatches to, on the CPU or a GPU. */
#ifndef SURE_OPS_CLUSTER_KERNELS_H
#define SURE_OPS_CLUSTER_KERNELS_H

#include "algo/csr.h"
#include "runtime/isa.h"

/* One axis of a voxel grid. The doubles are exact in the kernel's dtype. */
typedef struct {
  double least, greatest; /* Of the points. */
  double start, size;
  int64_t stride; /* The product of the cell counts of all earlier axes. */
} sure_grid_axis;

/* `points` is [N, D], contiguous, finite and not empty. `axes` has D entries, on the host. */
typedef struct {
  /* Sets `least` and `greatest`. */
  sure_status (*find_bounds)(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes);
  /* The first point whose voxel id overflows int64, or N. Each cell index is known to fit. */
  sure_status (*find_overflow)(sure_context *ctx, const sure_tensor *points,
                               const sure_grid_axis *axes, int64_t *row);
  /* out[i] = the voxel id of point i. `out` is contiguous. `fits_int32` promises that every cell
   * index does. */
  sure_status (*voxel_ids)(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                           bool fits_int32, const sure_tensor *out);
} sure_grid_kernels;

typedef struct {
  /* Greedy matching, visiting nodes in `order`. `weight`, in the kernel's dtype, and `out` are
   * contiguous. `weight` and `order` may be NULL. `order` and the offsets are private. */
  sure_status (*match)(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                       const sure_tensor *order, const sure_tensor *out);
} sure_graclus_kernels;

typedef struct {
  sure_csr graph;                   /* Its values may be unchecked. */
  bool neighbors_sorted, unchecked; /* `unchecked`: only the entries that are read get a check. */
  sure_tensor start, draws;         /* `start` is a snapshot. `draws` may be zeroed. */
  int64_t length;
  double p, q;
  uint64_t seed;
  sure_tensor nodes, edges; /* Contiguous. `edges` may be zeroed. */
} sure_walk_problem;

typedef struct {
  /* Checks a CSR graph and `problem->start`, as sure_check_graph_values() does or, if
   * `problem->unchecked`, sure_check_graph_ends(). A GPU does not wait for the outcome. */
  sure_status (*check_csr)(sure_context *ctx, sure_graph *graph, sure_walk_problem *problem);
  /* Sets `*in_bounds` to whether every entry of `rowptr` and `col` that it read was valid. A GPU
   * says that they were, and fails the call later if not. */
  sure_status (*walk)(sure_context *ctx, const sure_walk_problem *problem, bool *in_bounds);
} sure_walk_kernels;

/* One start node of the neighbour sampler. */
typedef struct {
  int64_t first, end; /* Its edges, as read from `rowptr`. */
  int64_t offset;     /* Where its samples start in the result. */
} sure_sample_row;

/* The sampler has only these CPU kernels. The first sets each row's edges, unchecked. */
SURE_MUST_CHECK sure_status sure_read_sample_rows(sure_context *ctx, const sure_tensor *start,
                                                  const sure_tensor *rowptr, sure_sample_row *rows);

/* Row i fills out[rows[i].offset] up to out[rows[i + 1].offset] with distinct edges. */
SURE_MUST_CHECK sure_status sure_sample_rows(sure_context *ctx, const sure_sample_row *rows,
                                             int64_t count, uint64_t seed, int64_t *out);

extern sure_variants sure_grid_variants, sure_graclus_variants, sure_walk_variants;

#endif
