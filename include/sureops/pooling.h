/* A layer of PointNet's shared MLP: batch norm, an activation, a linear map and max pooling over
 * groups of rows, in one pass. Each of the four stages is optional.
 *
 *     z[e, k]   = (input[e, k] - mean[k]) / sqrt(variance[k] + eps) * norm_weight[k] + norm_bias[k]
 *     a[e, k]   = z[e, k] if that is positive, else z[e, k] * negative_slope
 *     y[e, c]   = sum over k of a[e, k] * weight[c, k] + bias[c]
 *     out[g, c] = max of y[e, c] over the rows e with index[e] = g
 *
 * Float tensors are all float64, or any mix of float32, float16 and bfloat16. The working dtype is
 * then float64 or float32. K and C are at least 1; E and G may be 0. */
#ifndef SUREOPS_POOLING_H
#define SUREOPS_POOLING_H

#include "sureops/core.h"

/** Computes the layer.
 *
 * An empty group gives 0. A NaN in a group makes its maximum NaN.
 *
 * @param input          [E, K].
 * @param normalize      Whether to apply batch norm. Without it the next four must be NULL.
 * @param mean           [K], as is `variance`. If both are NULL, those of `input` are used: the
 *                       variance is divided by E, and both are 0 if E is.
 * @param norm_weight    [K], or NULL for 1.
 * @param norm_bias      [K], or NULL for 0.
 * @param negative_slope 1 for no activation. 0 is ReLU, which also takes -inf to 0.
 * @param weight         [C, K], or NULL for y = a and C = K.
 * @param bias           [C], or NULL. It needs `weight`.
 * @param index          [E], int32 or int64, in any order; or NULL for out = y.
 * @param dim_size       G. Given if and only if `index` is.
 * @param zero_ties      Adds 1 to the count of a maximum that is 0. PyTorch's scatter_reduce does
 *                       so when it reduces into zeros, even if told not to include them.
 * @param out            [G, C] or [E, C], dtype of `input`.
 * @param out_mean       The mean that was used: [K] in the working dtype, or [0] without
 *                       `normalize`. `out_variance` is alike.
 * @param winners        int64 [E, ceil(C / 64)]. Bit c % 64 of word c / 64 says whether y[e, c]
 *                       equals its group's maximum. It has no rows without `index`.
 * @param counts         [G, C] in the working dtype: how many rows do. Likewise.
 */
SURE_API sure_status sure_shared_mlp_layer(
    sure_context *ctx, const sure_tensor *input, bool normalize, const sure_tensor *mean,
    const sure_tensor *variance, const sure_tensor *norm_weight, const sure_tensor *norm_bias,
    double eps, double negative_slope, const sure_tensor *weight, const sure_tensor *bias,
    const sure_tensor *index, const int64_t *dim_size, bool zero_ties, sure_tensor *out,
    sure_tensor *out_mean, sure_tensor *out_variance, sure_tensor *winners, sure_tensor *counts);

/** The gradients of sure_shared_mlp_layer(). Each may be NULL. `grad_input` has the dtype of
 * `input`, and the others the working dtype.
 *
 * Rows that tie share a maximum's gradient: y[e, c] gets grad_output / counts times its bit of
 * `winners`. If that quotient is not finite, the other rows of the group get NaN, as in PyTorch.
 *
 * @param mean             The forward `out_mean`, or NULL without batch norm. `variance` is alike.
 * @param batch_statistics Whether they were computed from `input`, and so depend on it.
 * @param winners          The forward result, as is `counts`. Read only with `index`.
 */
SURE_API sure_status sure_shared_mlp_layer_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *input,
    const sure_tensor *mean, const sure_tensor *variance, bool batch_statistics,
    const sure_tensor *norm_weight, const sure_tensor *norm_bias, double eps, double negative_slope,
    const sure_tensor *weight, const sure_tensor *index, const sure_tensor *winners,
    const sure_tensor *counts, sure_tensor *grad_input, sure_tensor *grad_norm_weight,
    sure_tensor *grad_norm_bias, sure_tensor *grad_weight, sure_tensor *grad_bias);

#endif
