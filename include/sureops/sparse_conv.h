/* Convolution and pooling on the occupied cells (voxels) of a grid with D = 1, 2 or 3 axes.
 *
 * `indices` is [n, 1 + D], int32 or int64: each voxel's sample, in [0, batch_size), and then its
 * coordinates, in [0, spatial_shape[a]). Rows come in any order, and may repeat.
 *
 * A layer first finds its links, also known as a kernel map or rulebook. Link e carries input row
 * source[e] to output row target[e], and tap t of the kernel has the links [ptr[t], ptr[t + 1]).
 * Taps are numbered in row-major order, and a link in none of them is ignored. Links depend on no
 * features, so layers can share them, and swapping `source` and `target` gives the inverse
 * convolution.
 *
 * Float tensors are all float64, or any mix of float32, float16 and bfloat16, which computes in
 * float32. Memory follows the voxels and links, not the grid.
 *
 * Limits: rows, links, extents and settings are below 2^31. A batch has at most 2^62 cells, a
 * kernel 128 taps on an axis and 2^15 in all, and a row 2^24 channels. */
#ifndef SUREOPS_SPARSE_CONV_H
#define SUREOPS_SPARSE_CONV_H

#include "sureops/core.h"

typedef enum sure_pooling {
  SURE_POOLING_SUM,
  SURE_POOLING_MEAN,
  SURE_POOLING_MAX,           /**< NaN if any input is. */
  SURE_POOLING_RECTIFIED_MAX, /**< The greater of that and 0, as in spconv. */
} sure_pooling;

/** The links of a submanifold convolution, whose output voxels are its input voxels.
 *
 * On each axis, tap t of the voxel at o reads the one at o + (t - kernel_size / 2) * dilation. The
 * centre tap reads the row itself, and any other the lowest row at that place.
 *
 * @param kernel_size D odd values. `dilation` has D values too.
 * @param source      [links] int32, as is `target`. Within a tap, links are sorted by the target's
 *                    place and then its row; those of the centre tap by row alone.
 * @param ptr         [taps + 1] int32.
 */
SURE_API sure_status sure_submanifold_links(sure_context *ctx, const sure_tensor *indices,
                                            const int64_t spatial_shape[],
                                            int64_t spatial_shape_count, int64_t batch_size,
                                            const int64_t kernel_size[], int64_t kernel_size_count,
                                            const int64_t dilation[], int64_t dilation_count,
                                            sure_tensor *source, sure_tensor *target,
                                            sure_tensor *ptr);

/** The output voxels and links of an ordinary or transposed convolution, or of pooling.
 *
 * On an axis of extent S, with kernel size k, stride s, padding p and dilation d:
 *
 *                 tap t links input i to output o if    the output's extent
 *     ordinary    i = o * s - p + t * d                 (S + 2p - d (k - 1) - 1) / s + 1
 *     transposed  o = i * s - p + t * d                 (S - 1) s - 2p + k
 *
 * @param out_indices [m, 1 + D] int32: each cell of the output that has a link, sorted.
 * @param source      [links] int32, as is `target`. Within a tap, `source` rises.
 * @param ptr         [taps + 1] int32.
 */
SURE_API sure_status sure_strided_links(sure_context *ctx, const sure_tensor *indices,
                                        const int64_t spatial_shape[], int64_t spatial_shape_count,
                                        int64_t batch_size, const int64_t kernel_size[],
                                        int64_t kernel_size_count, const int64_t stride[],
                                        int64_t stride_count, const int64_t padding[],
                                        int64_t padding_count, const int64_t dilation[],
                                        int64_t dilation_count, bool transposed,
                                        sure_tensor *out_indices, sure_tensor *source,
                                        sure_tensor *target, sure_tensor *ptr);

/** Sets each row of `out` to `bias`, and adds weight[:, t, :] features[source[e]] to
 *  out[target[e]] for each link e of each tap t.
 *
 * @param features [n, in].
 * @param weight   [out, kernel..., in], with one or more axes of taps.
 * @param source   int32 or int64, as are `target` and `ptr`. A tap's links may be in any order.
 * @param bias     [out], or NULL for zeros.
 * @param out      [rows, out], dtype of `features`.
 */
SURE_API sure_status sure_sparse_conv(sure_context *ctx, const sure_tensor *features,
                                      const sure_tensor *weight, const sure_tensor *source,
                                      const sure_tensor *target, const sure_tensor *ptr,
                                      int64_t rows, const sure_tensor *bias, sure_tensor *out);

/** The gradients of sure_sparse_conv(). Each has its tensor's shape and dtype, and may be NULL.
 *
 * @param grad_output [rows, out].
 */
SURE_API sure_status sure_sparse_conv_backward(sure_context *ctx, const sure_tensor *grad_output,
                                               const sure_tensor *features,
                                               const sure_tensor *weight, const sure_tensor *source,
                                               const sure_tensor *target, const sure_tensor *ptr,
                                               const sure_tensor *bias, sure_tensor *grad_features,
                                               sure_tensor *grad_weight, sure_tensor *grad_bias);

/** Reduces, for each row of `out`, the rows of `features` that are linked to it; 0 without any.
 *
 * @param out [rows, channels], dtype of `features`.
 */
SURE_API sure_status sure_sparse_pool(sure_context *ctx, const sure_tensor *features,
                                      const sure_tensor *source, const sure_tensor *target,
                                      const sure_tensor *ptr, int64_t rows, sure_pooling reduce,
                                      sure_tensor *out);

/** The gradient of sure_sparse_pool(). Every input that equals a maximum gets all of its gradient.
 *
 * @param output The forward result. It may be NULL for a sum or mean.
 */
SURE_API sure_status sure_sparse_pool_backward(sure_context *ctx, const sure_tensor *grad_output,
                                               const sure_tensor *features,
                                               const sure_tensor *output, const sure_tensor *source,
                                               const sure_tensor *target, const sure_tensor *ptr,
                                               sure_pooling reduce, sure_tensor *grad_features);

/** Writes each voxel's features into a grid of zeros. Of repeated voxels, the highest row wins.
 *
 * @param out [batch_size, channels, spatial_shape...], or with the channels last.
 */
SURE_API sure_status sure_sparse_to_dense(sure_context *ctx, const sure_tensor *features,
                                          const sure_tensor *indices, const int64_t spatial_shape[],
                                          int64_t spatial_shape_count, int64_t batch_size,
                                          bool channels_first, sure_tensor *out);

/** The gradient of sure_sparse_to_dense(). A row that did not win gets 0.
 *
 * @param grad_features [n, channels], dtype of `grad_output`.
 */
SURE_API sure_status sure_sparse_to_dense_backward(sure_context *ctx,
                                                   const sure_tensor *grad_output,
                                                   const sure_tensor *indices, bool channels_first,
                                                   sure_tensor *grad_features);

#endif
