"""The extension of DCNv2: 2D deformable convolution with a mask."""

from torch import Tensor

from sureops.compat import _deform_extensions as extensions

__all__ = ["dcn_v2_backward", "dcn_v2_forward"]

_FORWARD = extensions.spelling("dcn_v2_forward", "hw")
_BACKWARD = extensions.spelling("dcn_v2_backward", "hw")


def dcn_v2_forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    offset: Tensor,
    mask: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    deformable_group: int,
) -> Tensor:
    ints = (
        kernel_h, kernel_w, stride_h, stride_w,
        pad_h, pad_w, dilation_h, dilation_w, 1, deformable_group,
    )  # fmt: skip
    return extensions.forward(_FORWARD, (input, offset, weight, bias, mask), ints)


def dcn_v2_backward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    offset: Tensor,
    mask: Tensor,
    grad_output: Tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    deformable_group: int,
) -> list[Tensor]:
    """Return the gradients of input, offset, mask, weight and bias."""
    ints = (
        kernel_h, kernel_w, stride_h, stride_w,
        pad_h, pad_w, dilation_h, dilation_w, 1, deformable_group,
    )  # fmt: skip
    tensors = (input, offset, weight, bias, mask)
    grads = extensions.backward(_BACKWARD, tensors, grad_output, ints)
    return [*grads[:2], grads[4], *grads[2:4]]
