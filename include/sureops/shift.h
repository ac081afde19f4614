/* The learned shift of Shift-GCN: each channel moves by its own fractional position.
 *
 * `input` is [N, C, T, V]: batch, channels, frames, joints. `xpos` (along V) and `ypos` (along T)
 * are [C]. Tensors are all float64, or any mix of float32, float16 and bfloat16, which computes in
 * float32. Any size may be 0. */
#ifndef SUREOPS_SHIFT_H
#define SUREOPS_SHIFT_H

#include "sureops/core.h"

typedef enum sure_position_grad {
  /** Shift-GCN's fixed step. `grad_ypos` is 0.01 with the sign of the true gradient, or 0.0001
   *  where that is 0, and `grad_xpos` is 0. Both are NaN where the true one is not finite. */
  SURE_POSITION_GRAD_SIGN,
  /** The true gradients; at an integer position, the derivative from the right. */
  SURE_POSITION_GRAD_EXACT,
} sure_position_grad;

/** Sets out[n, c, t, v] to plane input[n, c] at (t * stride + ypos[c], v + xpos[c]).
 *
 * Sampling is bilinear, and a plane is 0 beyond its edges. A NaN or infinite position makes its
 * channel NaN. In float32, an `xpos` below 2^-25 in magnitude counts as 0.
 *
 * @param stride     At least 1.
 * @param half_frame Adds 0.5 to `ypos` unless `stride` is 1, as Shift-GCN's layer does.
 * @param out        [N, C, T / stride, V], dtype of `input`.
 */
SURE_API sure_status sure_shift(sure_context *ctx, const sure_tensor *input,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                bool half_frame, sure_tensor *out);

/** The gradients of sure_shift(). Each has its tensor's shape and dtype, and may be NULL.
 *
 * @param grad_output [N, C, T / stride, V].
 * @param output      The forward result, or NULL. It is checked, but never read.
 */
SURE_API sure_status sure_shift_backward(sure_context *ctx, const sure_tensor *grad_output,
                                         const sure_tensor *input, const sure_tensor *output,
                                         const sure_tensor *xpos, const sure_tensor *ypos,
                                         int64_t stride, bool half_frame,
                                         sure_position_grad position_grad, sure_tensor *grad_input,
                                         sure_tensor *grad_xpos, sure_tensor *grad_ypos);

#endif
