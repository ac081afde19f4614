/* The kernel table that the CPU and CUDA back ends fill in, one for each working dtype. */
#ifndef SURE_OPS_POOLING_KERNELS_H
#define SURE_OPS_POOLING_KERNELS_H

#include "runtime/isa.h"
#include "sureops/pooling.h"

enum { SURE_WINNERS_PER_WORD = 64 };

/* A checked call. All tensors here and below are contiguous, and floats have the working dtype.
 * One that is absent has no dtype and no data. */
typedef struct {
  int64_t rows, in_channels, out_channels, groups, words; /* E, K, C, G and ceil(C / 64). */
  sure_tensor input, mean, variance, norm_weight, norm_bias, weight, bias;
  sure_tensor index; /* An int64 snapshot. */
  bool index_is_sorted, zero_ties, batch_statistics;
  double eps, negative_slope;
} sure_mlp_layer;

/* What the forward pass writes. In the backward pass they are read, and `out` is its gradient. */
typedef struct {
  sure_tensor out, winners, counts;
} sure_mlp_results;

typedef struct {
  sure_tensor input, norm_weight, norm_bias, weight, bias;
} sure_mlp_gradients;

typedef struct {
  /* Writes the layer's `mean` and `variance`. */
  sure_status (*moments)(sure_context *ctx, const sure_mlp_layer *layer);
  sure_status (*forward)(sure_context *ctx, const sure_mlp_layer *layer,
                         const sure_mlp_results *results);
  sure_status (*backward)(sure_context *ctx, const sure_mlp_layer *layer,
                          const sure_mlp_results *results, const sure_mlp_gradients *grads);
} sure_pooling_kernels;

extern sure_variants sure_pooling_variants;

#endif
