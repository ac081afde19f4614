"""InternImage's extension. Its caller records the graph. Version 1.0 has no `remove_center`."""

import torch
from torch import Tensor

from sureops._ops.attention import operators
from sureops._ops.attention.functions import center_flag

__all__ = ["dcnv3_backward", "dcnv3_forward"]

_SPELLING = "groups=group kernel_size=kernel"


def dcnv3_forward(
    input: Tensor,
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
    group: int,
    group_channels: int,
    offset_scale: float,
    im2col_step: int,
    remove_center: int = 0,
) -> Tensor:
    with torch.no_grad():
        out: Tensor = operators.dcnv3(
            *(f"dcnv3_forward {_SPELLING}", input, offset, mask),
            *((kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)),
            *(group, group_channels, offset_scale, center_flag(remove_center)),
        )
    return out


def dcnv3_backward(
    input: Tensor,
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
    group: int,
    group_channels: int,
    offset_scale: float,
    grad_output: Tensor,
    im2col_step: int,
    remove_center: int = 0,
) -> list[Tensor]:
    """Return [grad_input, grad_offset, grad_mask]."""
    with torch.no_grad():
        gradients = operators.dcnv3_backward(
            *(f"dcnv3_backward {_SPELLING}", input, offset, mask),
            *((kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)),
            *(group, group_channels, offset_scale, center_flag(remove_center), grad_output),
        )
    return list(gradients)
