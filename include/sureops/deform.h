/* Deformable convolution in 2D and 3D.
 *
 * With n spatial axes, K taps in the kernel, G weight groups and Q offset groups:
 *
 *     input  [N, C, size...]         offset [N, Q * K * n, out...]
 *     weight [M, C / G, kernel...]   mask   [N, Q * K, out...], or NULL for ones
 *     bias   [M], or NULL for zeros  result [N, M, out...]
 *
 *     result[i, m, p] = bias[m] + sum over taps k, and channels c of m's group, of
 *         weight[m, c, k] * mask[i, q, k, p]
 *                         * input[i, c](p * stride - padding + k * dilation + offset[i, q, k, p])
 *
 * `out` is that of an ordinary convolution. G divides C and M, and Q divides C. Only N may be 0.
 * The tensors are all float64, or any mix of float32, float16 and bfloat16, computed in float32.
 * (On a GPU, a wide layer whose input and weight share a 16-bit dtype rounds its products to that.)
 * But `bias` may have further axes of size 1, and any real dtype; float64 only with float64.
 *
 * For the channels of offset group q, tap k is displaced on axis a by channel (q * K + k) * n + a
 * of `offset`, and reads `input` by linear interpolation, with zeros beyond the edges. A sample
 * is outside unless -1 <= coordinate < size on every axis, so also if its offset is not finite.
 * It is then 0, and adds to no gradient.
 *
 * Limits: 2^24 channels in or out, 2^30 for C * K, 2^30 cells in one channel of one image, and
 * 2^30 for the length of a padded axis. */
#ifndef SUREOPS_DEFORM_H
#define SUREOPS_DEFORM_H

#include "sureops/core.h"

/** Where a coordinate of exactly -1 lies. Its sample is 0 either way, but not its derivative. */
typedef enum sure_rim {
  SURE_RIM_INSIDE,  /**< As in torchvision. */
  SURE_RIM_OUTSIDE, /**< As in DCNv2 and D3Dnet. */
} sure_rim;

/** A convolution whose taps read the input at fractional displacements.
 *
 * @param axes          n: 2 or 3.
 * @param stride        n values, as have `padding` and `dilation`.
 * @param kernel        No values, or the n sizes that the kernel of `weight` must have.
 * @param groups        G, or NULL to infer it from `weight`.
 * @param offset_groups Q, or NULL to infer it from `offset`.
 * @param out           dtype of `input`.
 */
SURE_API sure_status sure_deform_conv(
    sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
    const sure_tensor *weight, const sure_tensor *bias, const sure_tensor *mask, int64_t axes,
    const int64_t stride[], int64_t stride_count, const int64_t padding[], int64_t padding_count,
    const int64_t dilation[], int64_t dilation_count, const int64_t kernel[], int64_t kernel_count,
    const int64_t *groups, const int64_t *offset_groups, sure_tensor *out);

/** The gradients of sure_deform_conv(). At a whole coordinate they use the right derivative.
 *
 * Each has the dtype and shape of its tensor, and is not computed if NULL.
 *
 * @param grad_output In the shape of the result.
 */
SURE_API sure_status sure_deform_conv_backward(
    sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
    const sure_tensor *weight, const sure_tensor *bias, const sure_tensor *mask, int64_t axes,
    const int64_t stride[], int64_t stride_count, const int64_t padding[], int64_t padding_count,
    const int64_t dilation[], int64_t dilation_count, const int64_t kernel[], int64_t kernel_count,
    const int64_t *groups, const int64_t *offset_groups, const sure_tensor *grad_output,
    sure_rim rim, sure_tensor *grad_input, sure_tensor *grad_offset, sure_tensor *grad_weight,
    sure_tensor *grad_bias, sure_tensor *grad_mask);

#endif
