"""The extension of D3Dnet: 3D deformable convolution. `im2col_step` is ignored."""

from torch import Tensor

from sureops.compat import _deform_extensions as extensions

__all__ = ["deform_conv_backward", "deform_conv_forward"]

_FORWARD = extensions.spelling("deform_conv_forward", "dhw")
_BACKWARD = extensions.spelling("deform_conv_backward", "dhw")


def deform_conv_forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    offset: Tensor,
    kernel_d: int,
    kernel_h: int,
    kernel_w: int,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    pad_d: int,
    pad_h: int,
    pad_w: int,
    dilation_d: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    deformable_group: int,
    im2col_step: int,
) -> Tensor:
    ints = (
        kernel_d, kernel_h, kernel_w, stride_d, stride_h, stride_w,
        pad_d, pad_h, pad_w, dilation_d, dilation_h, dilation_w, group, deformable_group,
    )  # fmt: skip
    return extensions.forward(_FORWARD, (input, offset, weight, bias, None), ints)


def deform_conv_backward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    offset: Tensor,
    grad_output: Tensor,
    kernel_d: int,
    kernel_h: int,
    kernel_w: int,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    pad_d: int,
    pad_h: int,
    pad_w: int,
    dilation_d: int,
    dilation_h: int,
    dilation_w: int,
    group: int,
    deformable_group: int,
    im2col_step: int,
) -> list[Tensor]:
    """Return the gradients of input, offset, weight and bias."""
    ints = (
        kernel_d, kernel_h, kernel_w, stride_d, stride_h, stride_w,
        pad_d, pad_h, pad_w, dilation_d, dilation_h, dilation_w, group, deformable_group,
    )  # fmt: skip
    tensors = (input, offset, weight, bias, None)
    return extensions.backward(_BACKWARD, tensors, grad_output, ints)[:4]
