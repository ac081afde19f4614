/* B-spline convolution on graphs (SplineCNN).
 *
 * Each of E edges has a pseudo-coordinate in [0, 1]^D. The kernel is a tensor-product B-spline over
 * that cube, with kernel_size[d] control points along axis d. A control point is a matrix of
 * `weight`, and they are numbered with axis 0 fastest. S = (degree + 1)^D of them bear on an edge.
 *
 * Floats are all float64, or any mix of float32, float16 and bfloat16, which computes in float32.
 * Indices are int32 or int64. Any size may be 0. S and the number of control points are limited to
 * 2^16 and 2^30; nodes, and E times S, to 2^31 - 2. */
#ifndef SUREOPS_SPLINE_H
#define SUREOPS_SPLINE_H

#include "sureops/core.h"

/** Finds each edge's control points, and the value of their basis functions.
 *
 * Along axis d the edge lies at v = pseudo[e, d] (kernel_size[d] - degree) if the spline is open,
 * and at v = pseudo[e, d] kernel_size[d] if it is closed. It has the control points
 * (floor(v) + j) mod kernel_size[d] for j in [0, degree], with the uniform B-spline's values at
 * v - floor(v). In the results, j of axis 0 runs fastest.
 *
 * @param pseudo         [E, D], in [0, 1].
 * @param kernel_size    [D], at least 1, and at least `degree` where the spline is open.
 * @param is_open_spline [D], bool or any integer. 0 means closed, and so periodic.
 * @param degree         1, 2 or 3.
 * @param basis          [E, S], dtype of `pseudo`.
 * @param weight_index   [E, S], int64.
 */
SURE_API sure_status sure_spline_basis(sure_context *ctx, const sure_tensor *pseudo,
                                       const sure_tensor *kernel_size,
                                       const sure_tensor *is_open_spline, int64_t degree,
                                       sure_tensor *basis, sure_tensor *weight_index);

/** The gradient of `pseudo`, in its shape and dtype. At a knot it is that from the right. */
SURE_API sure_status sure_spline_basis_backward(sure_context *ctx, const sure_tensor *grad_basis,
                                                const sure_tensor *pseudo,
                                                const sure_tensor *kernel_size,
                                                const sure_tensor *is_open_spline, int64_t degree,
                                                sure_tensor *grad_pseudo);

/** Sets out[e] to the sum over s of basis[e, s] x[e] weight[weight_index[e, s]].
 *
 * @param x            [E, in].
 * @param weight       [K, in, out].
 * @param basis        [E, S], for any S.
 * @param weight_index [E, S], in [0, K).
 * @param out          [E, out], dtype of `x`.
 */
SURE_API sure_status sure_spline_weighting(sure_context *ctx, const sure_tensor *x,
                                           const sure_tensor *weight, const sure_tensor *basis,
                                           const sure_tensor *weight_index, sure_tensor *out);

/** Its gradients. Each has its tensor's shape and dtype, and may be NULL. */
SURE_API sure_status sure_spline_weighting_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *x,
    const sure_tensor *weight, const sure_tensor *basis, const sure_tensor *weight_index,
    sure_tensor *grad_x, sure_tensor *grad_weight, sure_tensor *grad_basis);

/** Sums, for each node i, the weighted features of the nodes j with an edge (i, j), and then adds
 *  x[i] root_weight + bias. It is the two operators above, without their [E, channels] tensors.
 *
 * @param x           [N, in], or [N] for one channel.
 * @param edge_index  [2, E]: the receiving nodes i, then the sending nodes j.
 * @param pseudo      [E, D], or [E] for one axis.
 * @param weight      [K, in, out], with at least as many matrices as there are control points.
 * @param norm        Takes the mean over a node's edges instead of the sum.
 * @param root_weight [in, out], or NULL.
 * @param bias        [out], or NULL.
 * @param out         [N, out], dtype of `x`.
 */
SURE_API sure_status sure_spline_conv(sure_context *ctx, const sure_tensor *x,
                                      const sure_tensor *edge_index, const sure_tensor *pseudo,
                                      const sure_tensor *weight, const sure_tensor *kernel_size,
                                      const sure_tensor *is_open_spline, int64_t degree, bool norm,
                                      const sure_tensor *root_weight, const sure_tensor *bias,
                                      sure_tensor *out);

/** Its gradients. Each has its tensor's shape and dtype, and may be NULL. It must be NULL if its
 *  tensor is. */
SURE_API sure_status sure_spline_conv_backward(
    sure_context *ctx, const sure_tensor *grad_output, const sure_tensor *x,
    const sure_tensor *edge_index, const sure_tensor *pseudo, const sure_tensor *weight,
    const sure_tensor *kernel_size, const sure_tensor *is_open_spline, int64_t degree, bool norm,
    const sure_tensor *root_weight, const sure_tensor *bias, sure_tensor *grad_x,
    sure_tensor *grad_pseudo, sure_tensor *grad_weight, sure_tensor *grad_root_weight,
    sure_tensor *grad_bias);

#endif
