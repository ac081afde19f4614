/* The operators of optical-flow networks: correlation, warping and the channel norm.
 *
 * Images are [N, C, H, W]. Tensors are all float64, or any mix of float32, float16 and bfloat16,
 * which computes in float32. A result has the dtype of the first input. A gradient has its tensor's
 * dtype and shape, and is not computed if NULL. */
#ifndef SUREOPS_FLOW_H
#define SUREOPS_FLOW_H

#include "sureops/core.h"

/** Compares windows of `input1` with displaced windows of `input2`: FlowNet's cost volume.
 *
 * On each axis, output o and tap t read `input1` at a = o * stride - padding + t * dilation, and
 * displacement u reads `input2` at a + (u - (patch_size - 1) / 2) * dilation_patch. Both are 0
 * beyond their edges. The result is the sum of the products over channels and taps.
 *
 * Each list has a value for the height and one for the width, from 1 to 2^30. H and W are at most
 * 2^30 too.
 *
 * @param input2  In the shape of `input1`.
 * @param padding Two values of at least 0. Or four: top, bottom, left and right, of which a
 *                negative one leaves out windows at that edge.
 * @param mean    Divides by the number of channels and taps.
 * @param out     [N, patch_size[0], patch_size[1], Ho, Wo], with Ho and Wo as for a convolution.
 *                They must be at least 1.
 */
SURE_API sure_status sure_correlation(sure_context *ctx, const sure_tensor *input1,
                                      const sure_tensor *input2, const int64_t kernel_size[],
                                      int64_t kernel_size_count, const int64_t patch_size[],
                                      int64_t patch_size_count, const int64_t stride[],
                                      int64_t stride_count, const int64_t padding[],
                                      int64_t padding_count, const int64_t dilation[],
                                      int64_t dilation_count, const int64_t dilation_patch[],
                                      int64_t dilation_patch_count, bool mean, sure_tensor *out);

/** The gradients of sure_correlation().
 *
 * @param grad_output In the shape of the result.
 */
SURE_API sure_status sure_correlation_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *input1,
    const sure_tensor *input2, const int64_t kernel_size[], int64_t kernel_size_count,
    const int64_t patch_size[], int64_t patch_size_count, const int64_t stride[],
    int64_t stride_count, const int64_t padding[], int64_t padding_count, const int64_t dilation[],
    int64_t dilation_count, const int64_t dilation_patch[], int64_t dilation_patch_count, bool mean,
    sure_tensor *grad_input1, sure_tensor *grad_input2);

/** Sets out[n, c, y, x] to plane input[n, c] at (y + flow[n, 1, y, x], x + flow[n, 0, y, x]).
 *
 * The border repeats beyond the edges. A NaN flow gives NaN. H and W are at most 2^24, and H * W at
 * most 2^30.
 *
 * @param flow    [N, 2, H, W], in pixels, x first.
 * @param nearest Reads the pixel at floor(coordinate + 0.5), instead of interpolating bilinearly.
 * @param out     Like `input`.
 */
SURE_API sure_status sure_warp(sure_context *ctx, const sure_tensor *input, const sure_tensor *flow,
                               bool nearest, sure_tensor *out);

/** The gradients of sure_warp(). At a whole coordinate the flow gets the slope to its right.
 *
 * @param grad_output In the shape of `input`.
 */
SURE_API sure_status sure_warp_backward(sure_context *ctx, const sure_tensor *grad_output,
                                        const sure_tensor *input, const sure_tensor *flow,
                                        bool nearest, sure_tensor *grad_input,
                                        sure_tensor *grad_flow);

/** The Euclidean norm of each pixel's channels.
 *
 * @param out [N, 1, H, W].
 */
SURE_API sure_status sure_channel_norm(sure_context *ctx, const sure_tensor *input,
                                       sure_tensor *out);

/** Sets `grad_input` to grad_output * input / (output + 1e-9), which is 0 at a zero pixel.
 *
 * @param output The result of sure_channel_norm(). `grad_output` has its shape.
 */
SURE_API sure_status sure_channel_norm_backward(sure_context *ctx, const sure_tensor *grad_output,
                                                const sure_tensor *input, const sure_tensor *output,
                                                sure_tensor *grad_input);

#endif
