/* StyleGAN2's operators: resampling with an FIR filter, and a leaky ReLU fused with its bias.
 *
 * Tensors are all float64, or any mix of float32, float16 and bfloat16, which computes in float32.
 * A result has the dtype of the first input. */
#ifndef SUREOPS_FILTERS_H
#define SUREOPS_FILTERS_H

#include "sureops/core.h"

/** Upsamples, filters and downsamples each plane of `input`.
 *
 * On each axis it puts up - 1 zeros after every pixel, adds pad0 zeros in front and pad1 behind,
 * convolves without further padding, and keeps every down-th value from the first:
 *
 *     Ho = (H * up_y + pad_y0 + pad_y1 - kh) / down_y + 1
 *
 * H, W, Ho and Wo are at least 1. H, W, the factors and the padding's magnitude are at most 2^30.
 *
 * The gradient of `input` is this function of the result's gradient, with `up` and `down`
 * exchanged, `flip` negated, pad0' = k - pad0 - 1 and pad1' = (H - 1) * up - Ho * down + pad0 + 1.
 *
 * @param input         [N, C, H, W].
 * @param kernel        [kh, kw], of any float dtype, with 1 to 2^24 elements.
 * @param pad_x0        A negative value crops, as for the other three.
 * @param flip          Whether the kernel is flipped, as in a true convolution.
 * @param channels_last `input` is [N, H, W, C], and `out` is [N, Ho, Wo, C].
 * @param out           [N, C, Ho, Wo].
 */
SURE_API sure_status sure_upfirdn2d(sure_context *ctx, const sure_tensor *input,
                                    const sure_tensor *kernel, int64_t up_x, int64_t up_y,
                                    int64_t down_x, int64_t down_y, int64_t pad_x0, int64_t pad_x1,
                                    int64_t pad_y0, int64_t pad_y1, bool flip, bool channels_last,
                                    sure_tensor *out);

/** With x = input + bias, gives scale * x where x > 0, and scale * negative_slope * x elsewhere.
 *
 * @param input     [N, C, ...], of rank 2 or more.
 * @param bias      [C], or NULL for zeros.
 * @param reference NULL, or a tensor in the shape of `input` whose sign decides in place of x's.
 *                  The result is then linear in x, and serves as a derivative of the activation.
 * @param out       Like `input`.
 */
SURE_API sure_status sure_bias_act(sure_context *ctx, const sure_tensor *input,
                                   const sure_tensor *bias, const sure_tensor *reference,
                                   double negative_slope, double scale, sure_tensor *out);

/** The gradients of sure_bias_act(), in one pass. Either may be NULL.
 *
 * @param reference  That of the forward call. If it had none, its result will do, provided that
 *                   `scale` is positive and `negative_slope` is not negative.
 * @param grad_input Like `grad_output`.
 * @param grad_bias  [C]: float64 for float64, else float32.
 */
SURE_API sure_status sure_bias_act_backward(sure_context *ctx, const sure_tensor *grad_output,
                                            const sure_tensor *reference, double negative_slope,
                                            double scale, sure_tensor *grad_input,
                                            sure_tensor *grad_bias);

#endif
