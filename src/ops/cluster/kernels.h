/* What grid.c, graclus.c and walk.c ask of a back end. */
#ifndef SURE_OPS_CLUSTER_KERNELS_H
#define SURE_OPS_CLUSTER_KERNELS_H

#include "runtime/isa.h"
#include "runtime/prefetch.h"

/* One coordinate of a voxel grid. The reals are exact in the kernel's dtype. */
typedef struct {
  double least, greatest; /* Of the points. */
  double start, size;
  int64_t step; /* What one cell along this axis adds to a voxel's number. */
} sure_grid_axis;

/* `points` is [N, D], contiguous, finite and not empty. `axes` has D entries, on the host. */
typedef struct {
  /* Sets `least` and `greatest`. */
  sure_status (*bound)(sure_context *ctx, const sure_tensor *points, sure_grid_axis *axes);
  /* The first row whose number does not fit int64, or N. Every cell's index fits. */
  sure_status (*find_overflow)(sure_context *ctx, const sure_tensor *points,
                               const sure_grid_axis *axes, int64_t *row);
  /* `out` is contiguous. `small` promises that every cell's index fits int32. */
  sure_status (*number)(sure_context *ctx, const sure_tensor *points, const sure_grid_axis *axes,
                        bool small, const sure_tensor *out);
} sure_voxels_kernels;

/* Either `row` or `rowptr` is given, and the other is zeroed. */
typedef struct {
  int64_t node_count, edge_count;
  sure_tensor row, rowptr, col;
  bool row_is_sorted;
} sure_graph;

SURE_INLINE bool sure_is_edge_list(const sure_graph *graph) { return graph->row.ndim == 1; }

/* A graph in CSR form. The views are 1-D, int32 or int64, with any stride. */
typedef struct {
  sure_tensor rowptr, col;
  sure_tensor origin; /* From sort_by_row(): where each edge stood. Zeroed if none moved. */
} sure_csr;

/* Prefetches entry i of such a view in host memory. */
SURE_INLINE void sure_prefetch_index(const sure_tensor *t, int64_t i) {
  sure_prefetch_index_at(t, i * t->stride[0], 1);
}

/* These take a checked edge list, and put the CSR form in scratch memory. */
typedef struct {
  sure_status (*count_loops)(sure_context *ctx, const sure_graph *graph, int64_t *loops);
  /* Stable. */
  sure_status (*sort_by_row)(sure_context *ctx, const sure_graph *graph, sure_csr *csr);
  sure_status (*sort_by_row_and_col)(sure_context *ctx, const sure_graph *graph, sure_csr *csr);
  /* Drops self-loops, takes the other edges in `order`, then sorts stably by row. */
  sure_status (*shuffle)(sure_context *ctx, const sure_graph *graph, const sure_tensor *order,
                         sure_csr *csr);
  /* Whether each node lists its neighbours in ascending order. */
  sure_status (*neighbors_ascend)(sure_context *ctx, const sure_csr *csr, bool *ascend);
} sure_edges_kernels;

typedef struct {
  /* `weight`, in the kernel's dtype, and `out` are contiguous. `weight` and `order` may be NULL. */
  sure_status (*match)(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                       const sure_tensor *order, const sure_tensor *out);
} sure_graclus_kernels;

typedef struct {
  sure_csr graph; /* Its values may be unchecked. */
  bool neighbors_ascend;
  sure_tensor start, draws; /* `draws` may be zeroed. */
  int64_t length;
  double p, q;
  uint64_t seed;
  sure_tensor nodes, edges; /* Contiguous. `edges` may be zeroed. */
} sure_walk_problem;

typedef struct {
  /* Sets `*sound` to whether every entry that it followed was in range. */
  sure_status (*walk)(sure_context *ctx, const sure_walk_problem *problem, bool *sound);
} sure_walk_kernels;

extern sure_variants sure_voxels_variants, sure_edges_variants, sure_graclus_variants,
    sure_walk_variants;

#endif
