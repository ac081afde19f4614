/* Many matrix products in one call, as the layers of heterogeneous graphs need them.
 *
 * Tensors are all float64, or any mix of float32, float16 and bfloat16, which computes in float32
 * and rounds once. Any size may be 0.
 *
 * `ptr` is int32 or int64, and cuts N rows into B segments: segment b has the rows
 * [ptr[b], ptr[b + 1]). It starts at 0, never decreases and ends at N. */
#ifndef SUREOPS_MATMUL_H
#define SUREOPS_MATMUL_H

#include "sureops/core.h"

/** Multiplies each segment by its own matrix: out[i] = inputs[i] other[b] + bias[b].
 *
 * The gradient of `inputs` is this product with each matrix of `other` transposed.
 *
 * @param inputs [N, K].
 * @param other  [B, K, M].
 * @param bias   [B, M], or NULL.
 * @param out    [N, M], dtype of `inputs`.
 */
SURE_API sure_status sure_segment_matmul(sure_context *ctx, const sure_tensor *inputs,
                                         const sure_host_tensor *ptr, const sure_tensor *other,
                                         const sure_tensor *bias, sure_tensor *out);

/** Sums the outer products of each segment's rows: out[b] = left[segment]^T right[segment].
 *
 * With `inputs` and the gradient of the result, this is the gradient of `other` above.
 *
 * @param left  [N, K].
 * @param right [N, M].
 * @param out   [B, K, M]. It has the dtype of both, or float32 if they differ.
 */
SURE_API sure_status sure_segment_outer(sure_context *ctx, const sure_tensor *left,
                                        const sure_tensor *right, const sure_host_tensor *ptr,
                                        sure_tensor *out);

/** Computes inputs[g] others[g] + biases[g] for each g.
 *
 * @param inputs At least one matrix, each [N_g, K_g].
 * @param others As many, each [K_g, M_g].
 * @param biases None, or as many vectors, each [M_g].
 * @param out    1-D: the results one after another, each in row-major order. It has the dtype of
 *               all `inputs`, or float32 if they differ.
 */
SURE_API sure_status sure_grouped_matmul(sure_context *ctx, const sure_tensor inputs[],
                                         int64_t inputs_count, const sure_tensor others[],
                                         int64_t others_count, const sure_tensor biases[],
                                         int64_t biases_count, sure_tensor *out);

#endif
