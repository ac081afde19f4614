/* Multi-scale deformable attention and DCNv3: weighted sums of bilinear samples from maps whose
 * channels come last.
 *
 * A sample at (x, y), in pixels, blends the four pixels around it; those beyond the edge are 0. It
 * is outside unless -1 < x < W and -1 < y < H, so also if it is not finite. It is then 0, and adds
 * to no gradient. On a pixel's centre, gradients use the derivative from the right.
 *
 * Float tensors are all float64, or any mix of float32, float16 and bfloat16, which computes in
 * float32. A gradient has the shape and dtype of its tensor, and is not computed if NULL.
 *
 * Limits: 2^30 pixels in one image, 2^24 channels and 2^20 samples in one head or group, and 2^30
 * for the length of a padded axis. */
#ifndef SUREOPS_ATTENTION_H
#define SUREOPS_ATTENTION_H

#include "sureops/core.h"

/** The attention of Deformable DETR. With (x, y) = sampling_locations[n, q, m, l, p],
 *
 *     out[n, q, m * D + d] = sum over l and p of attention_weights[n, q, m, l, p]
 *                            * (level l of value[n, :, m, d]) at (x * W - 0.5, y * H - 0.5)
 *
 * Any size may be 0.
 *
 * @param value              [N, S, M, D]: S pixels of all levels, M heads of D channels.
 * @param spatial_shapes     [L, 2], int32 or int64: each level's H and W, both at least 1.
 * @param level_start_index  [L], likewise. Pixel (j, i) of level l is row
 *                           level_start_index[l] + j * W + i. Levels may overlap or leave gaps.
 * @param sampling_locations [N, Q, M, L, P, 2].
 * @param attention_weights  [N, Q, M, L, P].
 * @param out                [N, Q, M * D], dtype of `value`.
 */
SURE_API sure_status sure_ms_deform_attn(sure_context *ctx, const sure_tensor *value,
                                         const sure_tensor *spatial_shapes,
                                         const sure_tensor *level_start_index,
                                         const sure_tensor *sampling_locations,
                                         const sure_tensor *attention_weights, sure_tensor *out);

/** The gradients of sure_ms_deform_attn(), given `grad_output` in the shape of its result. */
SURE_API sure_status sure_ms_deform_attn_backward(
    sure_context *ctx, const sure_tensor *value, const sure_tensor *spatial_shapes,
    const sure_tensor *level_start_index, const sure_tensor *sampling_locations,
    const sure_tensor *attention_weights, const sure_tensor *grad_output, sure_tensor *grad_value,
    sure_tensor *grad_sampling_locations, sure_tensor *grad_attention_weights);

/** The deformable convolution of InternImage, which has no weight and no bias:
 *
 *     out[n, oy, ox, g * D + d] = sum over taps k of mask[n, oy, ox, g * K + k]
 *                                 * input[n, :, :, g * D + d] at (x, y)
 *     x = ((ox * stride - padding + c) - c * offset_scale)
 *         + (a * dilation + offset[n, oy, ox, (g * K + k) * 2]) * offset_scale
 *
 * Here a is the tap's column and c = dilation * (kernel - 1) / 2, rounded down. y is alike, and
 * takes the next channel of `offset`. The K taps are numbered column by column.
 *
 * @param input          [N, H, W, G * D]. N, H and W may be 0.
 * @param offset         [N, Ho, Wo, G * K * 2], where Ho and Wo are those of a convolution.
 * @param mask           [N, Ho, Wo, G * K].
 * @param kernel_size    Height and width, as are `stride`, `padding` and `dilation`.
 * @param groups         G.
 * @param group_channels D, or NULL to infer it.
 * @param remove_center  1 to drop the tap at half of `kernel_size`, rounded down; else 0.
 * @param out            [N, Ho, Wo, G * D], dtype of `input`.
 */
SURE_API sure_status sure_dcnv3(sure_context *ctx, const sure_tensor *input,
                                const sure_tensor *offset, const sure_tensor *mask,
                                const int64_t kernel_size[], int64_t kernel_size_count,
                                const int64_t stride[], int64_t stride_count,
                                const int64_t padding[], int64_t padding_count,
                                const int64_t dilation[], int64_t dilation_count, int64_t groups,
                                const int64_t *group_channels, double offset_scale,
                                int64_t remove_center, sure_tensor *out);

/** The gradients of sure_dcnv3(), given `grad_output` in the shape of its result. */
SURE_API sure_status sure_dcnv3_backward(
    sure_context *ctx, const sure_tensor *input, const sure_tensor *offset, const sure_tensor *mask,
    const int64_t kernel_size[], int64_t kernel_size_count, const int64_t stride[],
    int64_t stride_count, const int64_t padding[], int64_t padding_count, const int64_t dilation[],
    int64_t dilation_count, int64_t groups, const int64_t *group_channels, double offset_scale,
    int64_t remove_center, const sure_tensor *grad_output, sure_tensor *grad_input,
    sure_tensor *grad_offset, sure_tensor *grad_mask);

#endif
