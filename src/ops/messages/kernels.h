/* The kernel table that the CPU and CUDA back ends fill in, one for each working dtype. All tensors
 * here are contiguous, and floats have that dtype. One that is absent has no dtype and no data. */
#ifndef SURE_OPS_MESSAGES_KERNELS_H
#define SURE_OPS_MESSAGES_KERNELS_H

#include "runtime/isa.h"
#include "sureops/messages.h"

/* `rowptr` and `col` are checked snapshots. */
typedef struct {
  int64_t targets, sources, edges;
  const int64_t *rowptr, *col;
} sure_message_graph;

/* The four inputs of attention, or their gradients. */
typedef struct {
  sure_tensor query, key, edge, att;
} sure_edge_tensors;

typedef struct {
  sure_message_graph graph;
  sure_edge_tensors in;
  int64_t heads, channels;
  sure_edge_score score;
  double scale, negative_slope;
  sure_tensor weights; /* The forward pass writes them, and the backward pass reads them. */
} sure_edge_problem;

typedef struct {
  sure_message_graph graph;
  int64_t channels;
  bool zero_ties;
  sure_tensor input, out, counts; /* Likewise the last two. */
} sure_max_problem;

typedef struct {
  sure_status (*attention)(sure_context *ctx, const sure_edge_problem *problem);
  sure_status (*attention_backward)(sure_context *ctx, const sure_edge_problem *problem,
                                    const sure_tensor *grad_weights,
                                    const sure_edge_tensors *grads);
  sure_status (*maximum)(sure_context *ctx, const sure_max_problem *problem);
  sure_status (*maximum_backward)(sure_context *ctx, const sure_max_problem *problem,
                                  const sure_tensor *grad_out, const sure_tensor *grad_input);
} sure_messages_kernels;

extern sure_variants sure_messages_variants;

#endif
