"""Shift-GCN's extension. Its caller adds the half frame and records the graph."""

import torch
from torch import Tensor

from sureops._ops.shift.operators import shift, shift_backward

__all__ = ["backward", "forward"]


def forward(input: Tensor, xpos: Tensor, ypos: Tensor, stride: int) -> Tensor:
    with torch.no_grad():
        out: Tensor = shift("shift_cuda.forward", input, xpos, ypos, stride, position_grad="sign")
    return out


def backward(
    grad_output: Tensor, input: Tensor, output: Tensor, xpos: Tensor, ypos: Tensor, stride: int
) -> list[Tensor]:
    """Return [grad_input, grad_xpos, grad_ypos]."""
    tensors = grad_output, input, output, xpos, ypos
    with torch.no_grad():
        grads = shift_backward("shift_cuda.backward", *tensors, stride, position_grad="sign")
    return list(grads)
