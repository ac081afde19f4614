/* Message passing over a graph, without a tensor of edges by channels.
 *
 * The graph is in CSR form by target: the edges e in [rowptr[i], rowptr[i + 1]) carry messages from
 * the sources col[e] to target i. `rowptr` [N + 1] rises from 0 to E, and `col` [E] lies in [0, M).
 * Both are int32 or int64.
 *
 * Float tensors are all float64, or any mix of float32, float16 and bfloat16. The working dtype is
 * then float64 or float32. A gradient has the shape and dtype of its tensor, and is not computed if
 * NULL. N, M and E may be 0; heads and channels are at least 1. */
#ifndef SUREOPS_MESSAGES_H
#define SUREOPS_MESSAGES_H

#include "sureops/core.h"

/** How a query q meets a key k and an edge's own features x, in each channel. */
typedef enum sure_edge_score {
  SURE_EDGE_SCORE_DOT,      /**< q * (k + x), as in a Transformer. */
  SURE_EDGE_SCORE_ADDITIVE, /**< leaky_relu(q + k + x), as in GAT and GATv2. */
} sure_edge_score;

/** Attention weights: for each target i and head h, the softmax over its edges of
 *
 *     scale * sum over c of att[h, c] * score(query[i, h, c], key[col[e], h, c], edge[e, h, c])
 *
 * They are all NaN if one of these is NaN or +inf, or if all are -inf.
 *
 * @param query          [N, H, C].
 * @param key            [M, H, C].
 * @param edge           [E, H, C], or NULL for 0.
 * @param att            [H, C], or NULL for 1.
 * @param negative_slope Of the leaky ReLU.
 * @param out            [E, H], dtype of `query`.
 */
SURE_API sure_status sure_edge_attention(sure_context *ctx, const sure_tensor *rowptr,
                                         const sure_tensor *col, const sure_tensor *query,
                                         const sure_tensor *key, const sure_tensor *edge,
                                         const sure_tensor *att, sure_edge_score score,
                                         double scale, double negative_slope, sure_tensor *out);

/** The gradients of sure_edge_attention(), given its result `output` and that one's gradient.
 * `grad_edge` and `grad_att` must be NULL if their tensors are. */
SURE_API sure_status sure_edge_attention_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *output,
    const sure_tensor *rowptr, const sure_tensor *col, const sure_tensor *query,
    const sure_tensor *key, const sure_tensor *edge, const sure_tensor *att, sure_edge_score score,
    double scale, double negative_slope, sure_tensor *grad_query, sure_tensor *grad_key,
    sure_tensor *grad_edge, sure_tensor *grad_att);

/** out[i, c] = the maximum of input[col[e], c] over the edges of target i, by the rules of
 * PyTorch's scatter_reduce: a NaN wins, and ties share the gradient. Without edges it is 0.
 *
 * @param input     [M, C].
 * @param zero_ties Adds 1 to the count of a maximum that is 0, as in sure_shared_mlp_layer().
 * @param out       [N, C], dtype of `input`.
 * @param counts    [N, C] in the working dtype: how many edges bring a value equal to the maximum.
 */
SURE_API sure_status sure_neighbor_max(sure_context *ctx, const sure_tensor *rowptr,
                                       const sure_tensor *col, const sure_tensor *input,
                                       bool zero_ties, sure_tensor *out, sure_tensor *counts);

/** Its gradient, given both results. Each edge gives its source grad_output / counts, times 1 if
 * the source's value equals the maximum, else times 0. */
SURE_API sure_status sure_neighbor_max_backward(sure_context *ctx, const sure_tensor *grad_output,
                                                const sure_tensor *output,
                                                const sure_tensor *counts,
                                                const sure_tensor *rowptr, const sure_tensor *col,
                                                const sure_tensor *input, sure_tensor *grad_input);

#endif
