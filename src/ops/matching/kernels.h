/* The interface between matching.c and the CPU and CUDA kernels. Tensors are checked, contiguous,
 * not empty and in the kernel's dtype. */
#ifndef SURE_OPS_MATCHING_KERNELS_H
#define SURE_OPS_MATCHING_KERNELS_H

#include "runtime/isa.h"

/* The padding of `x` and `y` is zeros. */
typedef struct {
  sure_dtype dtype;
  int64_t clouds, n, m, width;
  const void *x, *y;
  const int64_t *lengths_x, *lengths_y; /* On the host, or NULL. */
} sure_cloud_pairs;

SURE_INLINE int64_t sure_length_x(const sure_cloud_pairs *p, int64_t b) {
  return p->lengths_x ? p->lengths_x[b] : p->n;
}

SURE_INLINE int64_t sure_length_y(const sure_cloud_pairs *p, int64_t b) {
  return p->lengths_y ? p->lengths_y[b] : p->m;
}

typedef struct {
  sure_status (*match)(sure_context *ctx, const sure_cloud_pairs *pairs, void *match);
  sure_status (*cost)(sure_context *ctx, const sure_cloud_pairs *pairs, const void *match,
                      void *cost);
  sure_status (*differentiate)(sure_context *ctx, const sure_cloud_pairs *pairs, const void *match,
                               const void *grad, void *grad_x, void *grad_y);
  /* `lengths` is on the host, or NULL. */
  sure_status (*mean)(sure_context *ctx, const sure_tensor *distance, const int64_t *lengths,
                      void *mean);
} sure_transport_kernels;

typedef struct {
  sure_status (*assign)(sure_context *ctx, const sure_cloud_pairs *pairs, double eps,
                        int64_t rounds, void *distance, int32_t *assignment);
} sure_auction_kernels;

extern sure_variants sure_transport_variants, sure_auction_variants;

#endif
