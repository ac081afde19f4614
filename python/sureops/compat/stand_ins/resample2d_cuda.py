"""FlowNet2's warping. `input1` is the image, and `input2` the flow."""

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._ops.flow.operators import warp, warp_backward
from sureops.compat import _out_parameters as out

__all__ = ["backward", "forward"]


def _names(function: str, kernel_size: int) -> str:
    names = f"resample2d_cuda.{function} input=input1 flow=input2"
    if kernel_size != 1:
        raise refusal(names, f"kernel_size is {kernel_size!r}; it must be 1")
    return names


def forward(
    input1: Tensor, input2: Tensor, output: Tensor, kernel_size: int, bilinear: bool = True
) -> int:
    """Fill `output`."""
    names = _names("forward", kernel_size)
    with torch.no_grad():
        result = warp(names, input1, input2, not bilinear)
    out.check(names, "output", output, result, input1=input1)
    out.fill((output, result))
    return 1


def backward(
    input1: Tensor,
    input2: Tensor,
    grad_output: Tensor,
    grad_input1: Tensor,
    grad_input2: Tensor,
    kernel_size: int,
    bilinear: bool = True,
) -> int:
    """Fill `grad_input1` and `grad_input2`."""
    names = _names("backward", kernel_size)
    with torch.no_grad():
        grad1, grad2 = warp_backward(names, grad_output, input1, input2, not bilinear)
    out.check(names, "grad_input1", grad_input1, grad1, input1=input1)
    out.check(names, "grad_input2", grad_input2, grad2, input2=input2)
    out.fill((grad_input1, grad1), (grad_input2, grad2))
    return 1
